"""The slot retains no WAL that it need not, and its loss is never silent."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

import consumer
import crates
from harness.system import wait_until


@pytest.mark.parametrize("place", ["another_database", "an_uncaptured_table"])
def test_slot_advances_on_writes_to(place, server, db, broker, pipeline):
    other = server.create_database("other") if place == "another_database" else db
    other.sql("CREATE TABLE scratch AS SELECT generate_series(1, 100000)")
    written = db.wal_position()
    slot = pipeline.status().slot_name

    def wal_is_released():
        # restart_lsn moves only at the records of running transactions that this writes.
        db.sql("CHECKPOINT")
        return db.slot_reached(slot, written, "restart_lsn")

    wait_until("the slot is confirmed", lambda: db.slot_reached(slot, written))
    wait_until("the slot releases the WAL", wal_is_released)
    assert broker.count(pipeline.topic("crates")) == 1


def drop_slot(db, slot):
    db.sql("SELECT pg_drop_replication_slot(%s)", slot)


def recreate_slot(db, slot):
    drop_slot(db, slot)
    db.server.allow_plugins("cdc_decoder")
    db.sql("SELECT pg_create_logical_replication_slot(%s, 'cdc_decoder')", slot)


def recreate_slot_and_restart(db, slot):
    wait_until("the controller has left", lambda: not db.server.pids("cdc_decoder controller"))
    recreate_slot(db, slot)
    db.server.restart()


def invalidate_slot(db, slot):
    def is_lost():
        db.sql("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
        db.sql("CHECKPOINT")
        return db.value(
            "SELECT wal_status = 'lost' FROM pg_replication_slots WHERE slot_name = %s", slot)

    db.sql("ALTER SYSTEM SET max_slot_wal_keep_size = '1MB'")
    db.sql("SELECT pg_reload_conf()")
    wait_until("the slot is invalidated", is_lost)


@pytest.mark.parametrize("lose", [drop_slot, invalidate_slot, recreate_slot,
                                  recreate_slot_and_restart])
def test_pipeline_stays_failed_until_a_new_run_after(lose, server, db, broker, pipeline):
    slot = pipeline.status().slot_name
    pipeline.call("pause")
    crates.insert(db, [1])
    lose(db, slot)

    def resume():
        # It is refused once the loss has been noticed.
        with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
            pipeline.call("resume")

    for attempt, id in [(resume, 2), (resume, 3), (server.restart, 4)]:
        attempt()
        crates.insert(db, [id])
        wait_until("the pipeline has failed", lambda: pipeline.status().state == "FAILED")
        assert slot in pipeline.status().last_error
        with pytest.raises(psycopg.Error, match="has failed"):
            pipeline.wait()

    assert broker.count(pipeline.topic("crates")) == 1

    db.sql("DELETE FROM crates WHERE id = 0")
    pipeline.call("start")
    assert {row["id"] for row in consumer.swept(pipeline, "crates")} == {1, 2, 3, 4}
    assert pipeline.status().warning is None


def test_start_waits_for_writers_that_run_ddl_and_configure(db, broker):
    def wait_until_start_waits_for(session):
        wait_until("start waits", lambda: db.sql(
            "SELECT 1 FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))",
            session.info.backend_pid))

    db.sql("CREATE EXTENSION cdc_decoder")
    db.sql("SELECT cdc.create_pipeline('p', %s)", f"kafka://{broker.address}")
    with db.connect() as first, db.connect() as second, ThreadPoolExecutor() as pool:
        first.execute("BEGIN; INSERT INTO crates VALUES (1)")
        start = pool.submit(db.sql, "SELECT cdc.start('p')")
        wait_until_start_waits_for(first)
        second.execute("BEGIN; INSERT INTO crates VALUES (2)")
        first.execute("SELECT cdc.add_table('p', 'crates'); COMMIT")
        wait_until_start_waits_for(second)
        second.execute("CREATE TEMP TABLE scratch (); COMMIT")
        start.result()

    db.sql("SELECT cdc.wait('p')")
