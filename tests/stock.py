"""A table under a seeded write load, and what must be true of its topic."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg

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
INSERT = "INSERT INTO stock VALUES (nextval('ids'), 0, note(%(id)s))"
DELETE = "DELETE FROM stock WHERE id = %(id)s"
WRITES = [
    UPDATE, INSERT, DELETE,
    "UPDATE stock SET version = version + 1, note = reverse(note) WHERE id = %(id)s",
    "UPDATE stock SET id = nextval('ids') WHERE id = %(id)s",
    "UPDATE stock SET id = -id WHERE id = %(id)s",
]


def create(db, rows, key="PRIMARY KEY"):
    db.sql(SCHEMA.format(key=key, rows=rows))


@contextmanager
def writers(db, rows, statements=WRITES, pause=0.002):
    """Two sessions write transactions with savepoints, through any restart of the server."""
    done = threading.Event()

    def write(seed):
        rng, commits = random.Random(seed), 0
        while not done.wait(0.01):
            with suppress(psycopg.OperationalError), db.connect() as session:
                while not done.wait(pause):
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
