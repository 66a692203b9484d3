"""A compacted stream gives the same table as an uncompacted one, and loses nothing by waiting."""

import os
import random
import signal

import pytest

import consumer
import crates
from harness.pipeline import Pipeline
from harness.system import wait_until


def random_statement(chance):
    id, other, qty = chance.randrange(12), chance.randrange(12), chance.randrange(100)
    note = chance.choice(["NULL", "'short'", f"repeat('{qty}', 3000)", f"repeat('{id}', 4000)"])
    return chance.choices([
        f"INSERT INTO crates VALUES ({id}, {qty}, {note}) ON CONFLICT DO NOTHING",
        f"UPDATE crates SET qty = {qty} WHERE id BETWEEN {id} AND {other}",
        f"UPDATE crates SET note = {note} WHERE id = {id}",
        f"UPDATE crates SET id = {other} WHERE id = {id}"
        f" AND NOT EXISTS (SELECT FROM crates WHERE id = {other})",
        f"DELETE FROM crates WHERE id = {id}",
        "TRUNCATE crates"], weights=[60, 40, 20, 15, 15, 1])[0]


def table_of(records):
    return sorted(consumer.replay(records), key=lambda row: row["id"])


@pytest.mark.parametrize("seed", range(4))
def test_compacted_stream_gives_the_same_table(db, broker, seed):
    chance = random.Random(seed)
    db.sql("ALTER TABLE crates ALTER note SET STORAGE EXTERNAL,"
           f" REPLICA IDENTITY {'FULL' if seed == 3 else 'DEFAULT'}")
    plain = Pipeline(db, broker, "crates", schemas=False)
    compacted = Pipeline(db, broker, "crates", schemas=False, compaction=True,
                         flush_rows=[5, 1000][seed % 2], flush_bytes=["25MB", "40kB"][seed // 2])

    with db.connect() as connection:
        for _ in range(3):
            for _ in range(50):
                connection.execute(
                    ";".join(random_statement(chance) for _ in range(chance.randint(1, 4))))
            table = db.column("SELECT to_json(crates) FROM crates ORDER BY id")
            few, many = compacted.records("crates"), plain.records("crates")
            assert table_of(few) == table_of(many) == table
    assert len(few) < len(many)


def test_time_flushes(db, broker):
    pipeline = Pipeline(db, broker, "crates", compaction=True, flush_interval="200ms")
    crates.insert(db, [1])
    wait_until("the row arrives", lambda: broker.raw(pipeline.name))


@pytest.mark.parametrize("fault", ["crash", "shipper"])
def test_held_changes_outlast_a_fault(server, db, broker, fault):
    pipeline = Pipeline(db, broker, "crates", compaction=True, flush_interval="1h")
    db.sql("CREATE TABLE others (id int PRIMARY KEY)")
    pipeline.call("add_table", "others")
    pipeline.call("set_table_option", "others", "compaction", "off")
    pipeline.wait()

    # What follows a held change is delivered, and must not carry the slot past it.
    db.sql("INSERT INTO crates VALUES (1); INSERT INTO others VALUES (1)")
    db.sql("INSERT INTO others VALUES (2)")
    wait_until("the others arrive", lambda: len(broker.raw(pipeline.topic("others"))) == 2)
    assert not broker.raw(pipeline.topic("crates"))
    if fault == "crash":
        db.sql("CHECKPOINT")
        server.restart("immediate")
    else:
        os.kill(pipeline.shipper_pid(), signal.SIGKILL)

    assert crates.delivered(pipeline) == {1}
