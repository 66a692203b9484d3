"""A backfill and the stream line up, whatever is written or killed meanwhile."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest

import consumer
import crates
import faults
from harness.pipeline import Pipeline
from harness.system import wait_until

# Versions only grow, and no key is used twice. Every hundredth note is stored out of line.
SCHEMA = """
    CREATE SEQUENCE ids;
    CREATE TABLE stock (id int {key}, version int NOT NULL DEFAULT 0, note text);
    ALTER TABLE stock ALTER note SET STORAGE EXTERNAL;
    CREATE FUNCTION note(id bigint) RETURNS text
        RETURN CASE WHEN id % 100 = 0 THEN repeat(md5(id::text), 80) END;
    INSERT INTO stock SELECT id, 0, note(id)
    FROM (SELECT nextval('ids') FROM generate_series(1, {rows})) fresh (id);
"""
UPDATE = "UPDATE stock SET version = version + 1 WHERE id = %(id)s"
WRITES = [
    UPDATE,
    "UPDATE stock SET version = version + 1, note = reverse(note) WHERE id = %(id)s",
    "UPDATE stock SET id = nextval('ids') WHERE id = %(id)s",
    "UPDATE stock SET id = -id WHERE id = %(id)s",
    "DELETE FROM stock WHERE id = %(id)s",
    "INSERT INTO stock VALUES (nextval('ids'), 0, note(%(id)s))",
]


@contextmanager
def writers(db, rows, statements=WRITES):
    """Two sessions write transactions with savepoints, through any restart of the server."""
    done = threading.Event()

    def write(seed):
        rng, commits = random.Random(seed), 0
        while not done.wait(0.01):
            with suppress(psycopg.OperationalError), db.connect() as session:
                while not done.wait(0.002):
                    with session.transaction():
                        for _ in range(rng.randint(1, 4)):
                            step = rng.choice([1, 100])
                            with session.transaction(force_rollback=rng.random() < 0.1):
                                session.execute(rng.choice(statements),
                                                {"id": rng.randrange(step, rows, step)})
                    commits += 1
        return commits

    with ThreadPoolExecutor() as pool:
        sessions = [pool.submit(write, seed) for seed in (1, 2)]
        try:
            yield
        finally:
            done.set()
    assert all(session.result() > 0 for session in sessions)


def rows_done(db):
    return db.value("SELECT rows_done FROM cdc.backfills ORDER BY id LIMIT 1")


def assert_no_read_is_stale(records):
    versions = {}
    for record in records:
        if record.value:
            key, after = record.key_text, record.value["after"]
            version = after["version"] if after else float("inf")
            assert record.value["op"] != "r" or version >= versions.get(key, 0), record
            versions[key] = max(version, versions.get(key, 0))


def assert_converges(db, rows):
    def by_id(rows):
        return sorted((row["id"], row["version"], row["note"]) for row in rows)

    assert by_id(rows) == by_id(row._asdict() for row in db.sql("SELECT * FROM stock"))


@pytest.mark.parametrize("rows, options", [
    pytest.param(1_000_000, {"backfill_rate": 200_000}, marks=pytest.mark.real_kafka, id="million"),
    pytest.param(10_000, {"backfill_rate": 4000, "backfill_chunk_rows": 100},
                 marks=pytest.mark.embedded_broker, id="crowded")])
def test_topic_converges_although_the_worker_is_killed_twice(rows, options, db, broker):
    db.sql(SCHEMA.format(key="PRIMARY KEY", rows=rows))
    with writers(db, rows):
        pipeline = Pipeline(db, broker, "stock", schemas=False, topic_partitions=4, **options)
        for part, fault in [(0.25, faults.terminate_worker), (0.5, faults.kill_worker)]:
            wait_until("the backfill is under way", lambda: rows_done(db) > part * rows)
            fault(pipeline)
            assert rows_done(db) < rows * 0.9
        pipeline.wait()

    records = pipeline.records("stock")
    assert_no_read_is_stale(records)
    assert_converges(db, consumer.replay(records))
    reads = sum(record.value["op"] == "r" for record in records if record.value)
    assert reads < rows * 1.2, "it did not go on from where it was"


@pytest.mark.embedded_broker
@pytest.mark.settings(shared_buffers="1MB")
def test_large_table_with_scattered_keys_is_read_by_address_and_converges(db, broker):
    db.sql(SCHEMA.format(key="PRIMARY KEY", rows=10_000))
    db.sql("CREATE INDEX shuffled ON stock (hashint4(id)); CLUSTER stock USING shuffled;"
           "DELETE FROM stock WHERE ctid < '(10,0)'")
    db.sql("VACUUM stock")
    with writers(db, 10_000):
        pipeline = Pipeline(db, broker, "stock", schemas=False, backfill_rate=5000)
        wait_until("the backfill is under way", lambda: rows_done(db) > 2000)
        faults.terminate_worker(pipeline)
        pipeline.wait()

    records = pipeline.records("stock")
    reads = [r.key["id"] for r in records if r.value and r.value["op"] == "r" and r.partition == 0]
    assert reads[:100] != sorted(reads[:100])
    assert_no_read_is_stale(records)
    assert_converges(db, consumer.replay(records))


@pytest.mark.embedded_broker
def test_keyless_table_loses_no_row_to_updates_that_move_it(db, broker):
    db.sql(SCHEMA.format(key="", rows=4000) + "ALTER TABLE stock REPLICA IDENTITY FULL")
    db.sql("CREATE INDEX ON stock (id); DELETE FROM stock WHERE id < 1000")
    db.sql("VACUUM stock")
    with writers(db, 4000, [UPDATE]):
        pipeline = Pipeline(db, broker, "stock", schemas=False, backfill_rate=3000)
        pipeline.wait()

    in_order = sorted(pipeline.records("stock"), key=lambda record: record.id)
    assert_converges(db, {r.value["after"]["id"]: r.value["after"] for r in in_order}.values())


@pytest.mark.embedded_broker
@pytest.mark.parametrize("statement", [
    "VACUUM FULL stock", "REINDEX TABLE CONCURRENTLY stock", "TRUNCATE stock",
    "ALTER TABLE stock ALTER id TYPE bigint, ALTER version TYPE bigint USING version + 1"],
    ids=["vacuum_full", "reindex", "truncate", "rewrite"])
def test_topic_converges_after_ddl_in_the_middle(statement, db, broker):
    db.sql(SCHEMA.format(key="PRIMARY KEY", rows=2000))
    pipeline = Pipeline(db, broker, "stock", schemas=False, backfill_rate=500)
    wait_until("the backfill is under way", lambda: rows_done(db))
    db.sql(statement)
    assert rows_done(db) < 2000
    pipeline.call("set_option", "backfill_rate", "0")
    assert_converges(db, consumer.replay(pipeline.records("stock")))


@pytest.mark.embedded_broker
@pytest.mark.settings(synchronous_standby_names="absent", synchronous_commit="local")
def test_no_stale_row_follows_a_commit_that_waits_for_a_standby(db, pipeline):
    def waiters():
        return db.column("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'")

    crates.insert(db, [1])
    with ThreadPoolExecutor() as pool:
        pool.submit(db.sql, "SET synchronous_commit = on; UPDATE crates SET qty = 9 WHERE id = 0;"
                            "DELETE FROM crates WHERE id = 1")
        try:
            wait_until("the commit waits", waiters)
            assert db.value("SELECT sum(qty) FROM crates") == 2
            pipeline.call("backfill", "crates")
            with pytest.raises(psycopg.Error, match="timed out"):
                pipeline.call("wait", "1500ms")
        finally:
            db.sql("SELECT pg_cancel_backend(unnest(%s::int[]))", waiters())

    reads = [record.value["after"] for record in pipeline.records("crates")
             if record.value and record.value["op"] == "r"]
    assert reads == [{"id": 0, "qty": 9, "note": "a note"}]
