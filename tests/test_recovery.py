"""A pipeline comes back by itself, and loses nothing, when any part of it is ended."""

import os
import signal
import time
from collections import defaultdict
from contextlib import suppress

import pytest

import crates
import faults
from harness.pipeline import Pipeline
from harness.system import wait_until


@pytest.mark.parametrize("fault", faults.ALL)
def test_delivery_goes_on_after(fault, db, pipeline):
    crates.insert(db, range(1, 1000))
    fault(pipeline)
    crates.insert(db, range(1000, 2000))

    assert crates.delivered(pipeline) == set(range(2000))
    assert pipeline.status().state == "RUNNING"


@pytest.mark.parametrize(
    "fault", [faults.terminate_worker, faults.kill_worker, faults.kill_shipper,
              faults.crash_server])
def test_unacknowledged_rows_survive(fault, db, broker, pipeline):
    broker.down()
    crates.insert(db, range(1, 1000))
    wait_until("the outage shows", lambda: pipeline.status().last_error)
    fault(pipeline)
    broker.up()

    assert crates.delivered(pipeline) == set(range(1000))


def test_shipper_segfault_disturbs_no_session(db, pipeline):
    with db.connect() as session, session.transaction():
        session.execute("INSERT INTO crates VALUES (1)")
        faults.kill_shipper(pipeline, signal.SIGSEGV)
        session.execute("INSERT INTO crates VALUES (2)")

    assert crates.delivered(pipeline) == {0, 1, 2}
    assert "terminating any other active server processes" not in db.server.log()


@pytest.mark.parametrize("fault", [faults.terminate_worker, faults.crash_server])
def test_restart_within_a_copy_skips_no_row_and_keeps_event_ids(fault, db, broker):
    """Rows of a COPY share LSNs, so a position that is only an LSN cannot tell them apart."""
    rows = 100_000
    pipeline = Pipeline(db, broker, "crates", schemas=False, queue_size="1MB")
    crates.insert(db, [0])
    pipeline.wait()
    topic = pipeline.topic("crates")
    shipper = pipeline.shipper_pid()

    def delivered_in_short_steps():
        os.kill(shipper, signal.SIGCONT)
        time.sleep(0.005)
        os.kill(shipper, signal.SIGSTOP)
        return broker.count(topic) - 1

    os.kill(shipper, signal.SIGSTOP)
    try:
        with db.connect() as session, session.cursor().copy("COPY crates (id) FROM STDIN") as copy:
            copy.write("".join(f"{id}\n" for id in range(1, rows + 1)))
        assert wait_until("delivery has begun", delivered_in_short_steps) < rows
        fault(pipeline)
    finally:
        with suppress(ProcessLookupError):
            os.kill(shipper, signal.SIGCONT)

    records = pipeline.records("crates")
    event_ids = defaultdict(set)
    for record in records:
        event_ids[record.key["id"]].add(record.id)

    assert event_ids.keys() == set(range(rows + 1))
    # A new worker resumes within the transaction, but a new server has to send it all again.
    if fault is faults.crash_server:
        assert len(records) > len(event_ids)
    assert all(len(ids) == 1 for ids in event_ids.values())
    in_source_order = [event_ids[id].pop() for id in range(rows + 1)]
    assert in_source_order == sorted(set(in_source_order))


@pytest.mark.embedded_broker
def test_frozen_shipper_is_replaced(db, pipeline):
    frozen = pipeline.shipper_pid()
    os.kill(frozen, signal.SIGSTOP)
    crates.insert(db, [1])

    assert crates.delivered(pipeline) == {0, 1}
    assert pipeline.shipper_pid() != frozen


def test_transaction_metadata_is_the_same_after_a_restart_within_the_transaction(db, broker):
    pipeline = Pipeline(db, broker, "crates", transaction_metadata=True, queue_size="64kB",
                        schemas=False, **{"kafka.linger.ms": 20})
    crates.insert(db, range(1, 5001))
    wait_until("some have arrived", lambda: pipeline.status().events > 0)
    faults.terminate_worker(pipeline)

    assert {(r.key["id"], r.value["transaction"]["total_order"])
            for r in pipeline.records("crates")} == {(n, n) for n in range(1, 5001)}
    assert sorted((r.id[-12:], r.value["status"], r.value["event_count"])
                  for r in broker.read(f"{pipeline.name}.transaction")) == [
        ("0000000000-0", "BEGIN", None), (f"{5001:010X}-0", "END", 5000)]
