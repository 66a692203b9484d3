"""A standby never publishes, and a failover loses nothing, or says that it has."""

from contextlib import closing

import pytest

import consumer
import crates
from harness.pipeline import Pipeline
from harness.server import Database
from harness.system import wait_until


@pytest.fixture
def standby(server, db):
    """From PostgreSQL 17 on, it can keep copies of the primary's slots."""
    with closing(server.base_backup("--write-recovery-conf", "--create-slot", "--slot=standby",
                                    hot_standby_feedback="on", cluster_name="standby")) as standby:
        yield Database(standby, db.name)


def catch_up(standby, db):
    end = db.wal_position()
    wait_until("the standby has caught up",
               lambda: standby.value("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", end))


def fail_over(pipeline, standby):
    pipeline.db.server.stop("immediate")
    standby.sql("SELECT pg_promote()")
    pipeline.db = standby


def copy_slot(standby, db):
    def is_copied():
        db.sql("SELECT pg_log_standby_snapshot()")
        catch_up(standby, db)
        standby.sql("SELECT pg_sync_replication_slots()")
        return standby.sql("SELECT 1 FROM pg_replication_slots WHERE synced AND NOT temporary")

    wait_until("the standby has the slot", is_copied)


@pytest.mark.embedded_broker
def test_failover_without_a_slot_is_loud_and_a_new_run_mends_it(standby, db, broker, pipeline):
    broker.down()
    crates.insert(db, [1])
    catch_up(standby, db)
    assert "is a standby" in standby.value("SELECT last_error FROM cdc.status")
    assert not standby.server.pids("cdc_decoder worker")

    fail_over(pipeline, standby)
    broker.up()
    wait_until("it has failed", lambda: pipeline.status().state == "FAILED")
    assert "changes have been lost" in pipeline.status().last_error
    pipeline.call("start")
    assert {row["id"] for row in consumer.swept(pipeline, "crates")} == {0, 1}


@pytest.mark.embedded_broker
def test_changes_wait_for_the_synchronous_standby(standby, server, db, broker, pipeline):
    server.set(synchronous_standby_names="standby", synchronous_commit="local")
    crates.insert(db, [1])
    assert crates.delivered(pipeline) == {0, 1}

    standby.server.stop()
    crates.insert(db, [2])
    wait_until("it says why it waits", lambda: "standbys" in (pipeline.status().last_error or ""))
    assert broker.count(pipeline.topic("crates")) == 2
    standby.server.start()
    assert crates.delivered(pipeline) == {0, 1, 2}
    wait_until("the error clears", lambda: pipeline.status().last_error is None)


@pytest.mark.newest
def test_failover_slot_loses_and_repeats_nothing(standby, server, db, broker):
    server.set(synchronized_standby_slots="standby")
    pipeline = Pipeline(db, broker, "crates", delivery="exactly_once")
    crates.insert(db, [0])
    pipeline.wait()
    copy_slot(standby, db)
    crates.insert(db, [1])
    pipeline.wait()
    pipeline.call("pause")
    crates.insert(db, [2])
    catch_up(standby, db)

    fail_over(pipeline, standby)
    pipeline.call("resume")
    crates.insert(standby, [3])
    assert [record.key["id"] for record in pipeline.records("crates")] == [0, 1, 2, 3]


@pytest.mark.newest
def test_standby_that_lacks_delivered_changes_does_not_go_on(standby, db, broker):
    pipeline = Pipeline(db, broker, "crates", delivery="exactly_once")
    pipeline.wait()
    copy_slot(standby, db)
    standby.server.stop()
    crates.insert(db, [1])
    pipeline.wait()
    db.server.stop("immediate")

    standby.server.start()
    standby.sql("SELECT pg_promote()")
    pipeline.db = standby
    wait_until("it has failed", lambda: pipeline.status().state == "FAILED")
    assert "has changes that this server does not" in pipeline.status().last_error
