"""While the broker is away, nothing is lost and the database comes first."""

from contextlib import closing

import psycopg
import pytest

import crates
from harness.broker import EmbeddedBroker
from harness.pipeline import Pipeline
from harness.system import cpu_seconds, is_alive, peak_memory_mb, wait_until


def fill_queue(pipeline, rows):
    """With the broker down, write more than fits, and return once the worker is held back."""
    pipeline.broker.down()
    crates.insert_wide(pipeline.db, rows)
    wait_until("the outage shows", lambda: pipeline.status().last_error)
    wait_until("the worker rests", lambda: cpu_seconds([pipeline.worker_pid()], 0.5) == 0)


def test_outage_shows_in_status_and_loses_nothing(db, broker, pipeline):
    assert pipeline.status().last_error is None
    broker.down()
    crates.insert(db, [1])
    written = db.wal_position()

    error = wait_until("the outage shows", lambda: pipeline.status().last_error, timeout=15)
    assert broker.address in error
    with pytest.raises(psycopg.Error, match=pipeline.name):
        pipeline.call("wait", "1s")
    assert not db.slot_reached(pipeline.status().slot_name, written)
    assert pipeline.status().lag_bytes > 0

    broker.up()
    assert crates.delivered(pipeline) == {0, 1}
    wait_until("the error clears", lambda: pipeline.status().last_error is None)
    wait_until("the slot moves on", lambda: db.slot_reached(pipeline.status().slot_name, written))


@pytest.mark.settings(logical_decoding_work_mem="4MB")
def test_huge_transaction_is_held_back_in_bounded_memory(broker, pipeline):
    """The rows take 200 MB, and their messages five times that."""
    rows = 400_000
    processes = [pipeline.worker_pid(), pipeline.shipper_pid()]
    fill_queue(pipeline, rows)
    broker.up()
    pipeline.wait()

    assert broker.count(pipeline.topic("crates")) >= 1 + rows
    assert [pipeline.worker_pid(), pipeline.shipper_pid()] == processes
    assert max(map(peak_memory_mb, processes)) < 100


@pytest.mark.parametrize("rows", [10, 20_000], ids=["queue_has_room", "queue_is_full"])
def test_fast_shutdown_does_not_wait_for_the_broker(rows, server, broker, pipeline):
    shipper = pipeline.shipper_pid()
    fill_queue(pipeline, rows)

    server.stop("fast", timeout=15)
    wait_until("the shipper has exited", lambda: not is_alive(shipper), timeout=15)

    server.start()
    broker.up()
    assert crates.delivered(pipeline) == set(range(rows + 1))


@pytest.mark.parametrize("queue_is_full", [False, True], ids=["idle", "queue_is_full"])
def test_drop_database_is_not_held_up(queue_is_full, server, pipeline):
    """DROP DATABASE waits until every process has answered a signal barrier."""
    if queue_is_full:
        fill_queue(pipeline, 20_000)
    worker = pipeline.worker_pid()
    server.create_database("spare")

    with server.admin.connect() as session:
        session.execute("SET statement_timeout = '30s'")
        session.execute("DROP DATABASE spare")

    assert "spare" not in server.admin.column("SELECT datname FROM pg_database")
    assert pipeline.worker_pid() == worker


@pytest.mark.embedded_broker
def test_first_batch_of_a_partition_is_not_overtaken(db):
    with closing(EmbeddedBroker()) as broker:
        pipeline = Pipeline(db, broker, "crates", backfill=False, schemas=False,
                            **{"kafka.batch.size": 2000})
        pipeline.wait()
        broker.stumble()
        crates.insert(db, range(40))
        assert sorted(record.key["id"] for record in pipeline.records("crates")) == list(range(40))
