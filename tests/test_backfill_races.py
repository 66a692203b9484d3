"""A backfill and the stream line up, whatever is written or killed meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import consumer
import crates
import faults
import stock
from harness.pipeline import Pipeline
from harness.system import wait_until


def rows_done(db):
    return db.value("SELECT rows_done FROM cdc.backfills ORDER BY id LIMIT 1")


@pytest.mark.parametrize("rows, options", [
    pytest.param(1_000_000, {"backfill_rate": 200_000}, id="million",
                 marks=[pytest.mark.real_kafka, pytest.mark.long]),
    pytest.param(10_000, {"backfill_rate": 4000, "backfill_chunk_rows": 100},
                 marks=pytest.mark.embedded_broker, id="crowded")])
def test_topic_converges_although_the_worker_is_killed_twice(rows, options, db, broker):
    stock.create(db, rows)
    with stock.writers(db, rows):
        pipeline = Pipeline(db, broker, "stock", schemas=False, topic_partitions=4, **options)
        for part, fault in [(0.25, faults.terminate_worker), (0.5, faults.kill_worker)]:
            wait_until("the backfill is under way", lambda: rows_done(db) > part * rows)
            fault(pipeline)
            assert rows_done(db) < rows * 0.9
        pipeline.wait()

    records = pipeline.records("stock")
    stock.assert_no_read_is_stale(records)
    stock.assert_converges(db, consumer.replay(records))
    reads = sum(record.value["op"] == "r" for record in records if record.value)
    assert reads < rows * 1.2, "it did not go on from where it was"


@pytest.mark.embedded_broker
@pytest.mark.settings(shared_buffers="1MB")
def test_large_table_with_scattered_keys_is_read_by_address_and_converges(db, broker):
    stock.create(db, 10_000)
    db.sql("CREATE INDEX shuffled ON stock (hashint4(id)); CLUSTER stock USING shuffled;"
           "DELETE FROM stock WHERE ctid < '(10,0)'")
    db.sql("VACUUM stock")
    with stock.writers(db, 10_000):
        pipeline = Pipeline(db, broker, "stock", schemas=False, backfill_rate=5000)
        wait_until("the backfill is under way", lambda: rows_done(db) > 2000)
        faults.terminate_worker(pipeline)
        pipeline.wait()

    records = pipeline.records("stock")
    reads = [r.key["id"] for r in records if r.value and r.value["op"] == "r" and r.partition == 0]
    assert reads[:100] != sorted(reads[:100])
    stock.assert_no_read_is_stale(records)
    stock.assert_converges(db, consumer.replay(records))


@pytest.mark.embedded_broker
@pytest.mark.parametrize("skip", ["none", "update,delete"])
def test_keyless_table_loses_no_row_to_updates_that_move_it(skip, db, broker):
    stock.create(db, 4000, key="")
    db.sql("ALTER TABLE stock REPLICA IDENTITY FULL; CREATE INDEX ON stock (id);"
           "DELETE FROM stock WHERE id < 1000")
    db.sql("VACUUM stock")
    with stock.writers(db, 4000, [stock.UPDATE]):
        pipeline = Pipeline(db, broker, "stock", schemas=False, backfill_rate=3000, skip=skip)
        pipeline.wait()

    assert {(r.value["after"]["id"], r.value["after"]["note"]) for r in pipeline.records("stock")
            } == set(db.sql("SELECT id, note FROM stock"))


@pytest.mark.embedded_broker
def test_crash_does_not_repeat_a_change_after_the_backfill_that_replaced_it(server, db, pipeline):
    crates.insert(db, [1])
    db.sql("ALTER TABLE crates ALTER qty TYPE bigint USING qty * 100")
    pipeline.wait()
    server.restart("immediate")
    assert [row["qty"] for row in consumer.replay(pipeline.records("crates"))] == [100, 100]


@pytest.mark.embedded_broker
@pytest.mark.parametrize("statement", [
    "VACUUM FULL stock", "REINDEX TABLE CONCURRENTLY stock", "TRUNCATE stock",
    "ALTER TABLE stock ALTER id TYPE bigint, ALTER version TYPE bigint USING version + 1"],
    ids=["vacuum_full", "reindex", "truncate", "rewrite"])
def test_topic_converges_after_ddl_in_the_middle(statement, db, broker):
    stock.create(db, 2000)
    pipeline = Pipeline(db, broker, "stock", schemas=False, backfill_rate=500)
    wait_until("the backfill is under way", lambda: rows_done(db))
    db.sql(statement)
    assert rows_done(db) < 2000
    pipeline.call("set_option", "backfill_rate", "0")
    stock.assert_converges(db, consumer.replay(pipeline.records("stock")))


@pytest.mark.embedded_broker
@pytest.mark.settings(synchronous_commit="local")
def test_commit_that_waits_for_a_standby_is_not_sent_nor_overtaken(server, db, broker, pipeline):
    def waiters():
        return db.column("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'")

    crates.insert(db, [1])
    server.set(synchronous_standby_names="absent")
    # The checkpointer is who tells the others.
    db.sql("CHECKPOINT")
    with ThreadPoolExecutor() as pool:
        pool.submit(db.sql, "SET synchronous_commit = on; UPDATE crates SET qty = 9 WHERE id = 0;"
                            "DELETE FROM crates WHERE id = 1")
        try:
            wait_until("the commit waits", waiters)
            assert db.value("SELECT sum(qty) FROM crates") == 2
            pipeline.call("backfill", "crates")
            with pytest.raises(psycopg.Error, match="timed out"):
                pipeline.call("wait", "2500ms")
            assert "synchronous standbys" in pipeline.status().last_error
            assert all(r.value["op"] == "c" for r in broker.read(pipeline.topic("crates")))
        finally:
            server.set(synchronous_standby_names="")

    reads = [record.value["after"] for record in pipeline.records("crates")
             if record.value and record.value["op"] == "r"]
    assert reads == [{"id": 0, "qty": 9, "note": "a note"}]
