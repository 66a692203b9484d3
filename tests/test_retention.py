"""A slot is given up, after a warning, rather than exceed its budget or fill the disk."""

import time

import pytest

import consumer
import crates
from harness.pipeline import Pipeline
from harness.system import wait_until

pytestmark = pytest.mark.embedded_broker

# With these, WAL that no slot needs takes little room.
SMALL_WAL = {"min_wal_size": "32MB", "max_wal_size": "32MB"}


def write_segments(db, count):
    for _ in range(count):
        db.sql("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
    db.sql("CHECKPOINT")


def pause(pipeline):
    pipeline.call("pause")


def fail(pipeline):
    pipeline.db.sql("INSERT INTO crates VALUES (1, 1, repeat('x', 2000000))")
    wait_until("it has failed", lambda: pipeline.status().state == "FAILED")
    pipeline.db.sql("DELETE FROM crates WHERE id = 1")


def lose_broker(pipeline):
    pipeline.broker.down()


def assert_given_up_and_recovers(pipeline, why):
    db = pipeline.db
    wait_until("the loss shows", lambda: "was given up" in (pipeline.status().last_error or ""))
    assert pipeline.status().state == "FAILED" and why in pipeline.status().last_error
    wait_until("the slot is gone", lambda: not db.sql("TABLE pg_replication_slots"))
    assert 0 < db.server.log().index("may soon be lost") < db.server.log().index("giving up")

    pipeline.broker.up()
    pipeline.call("start")
    assert {row["id"] for row in consumer.swept(pipeline, "crates")} == {0, 2}


@pytest.mark.parametrize("hold_up", [pause, fail, lose_broker])
def test_budget_holds_also_after_a_restart(hold_up, server, db, pipeline):
    pipeline.call("set_option", "max_retained_wal", "160 MB")
    hold_up(pipeline)
    crates.insert(db, [2])
    server.restart()
    write_segments(db, 9)
    wait_until("it warns", lambda: "max_retained_wal" in (pipeline.status().warning or ""))
    assert db.sql("TABLE pg_replication_slots")

    write_segments(db, 2)
    assert_given_up_and_recovers(pipeline, "max_retained_wal is 160 MB")


@pytest.fixture
def small_disk(preload):
    preload("small_disk", CDC_DISK_MB="256")


@pytest.mark.settings(**SMALL_WAL)
def test_slot_is_given_up_before_the_disk_fills(small_disk, db, pipeline):
    def megabytes():
        return db.value("SELECT sum(size) FROM pg_ls_waldir()") / 2**20

    pause(pipeline)
    crates.insert(db, [2])
    while pipeline.status().state == "PAUSED":
        assert megabytes() < 256 - 16
        write_segments(db, 1)
        time.sleep(0.7)
    wait_until("the WAL is freed", lambda: megabytes() < 100)
    assert_given_up_and_recovers(pipeline, "its disk has only")


@pytest.mark.settings(**SMALL_WAL)
def test_slot_is_kept_if_another_is_the_cause(small_disk, server, db, broker):
    db.sql("SELECT pg_create_physical_replication_slot('forgotten', true)")
    pipeline = Pipeline(db, broker, "crates")
    pause(pipeline)
    write_segments(db, 14)
    time.sleep(3)
    assert (pipeline.status().state, pipeline.status().warning) == ("PAUSED", None)
    db.sql("SELECT pg_drop_replication_slot('forgotten')")
    wait_until("it is blamed", lambda: pipeline.status().state == "FAILED")
