"""A protected value appears nowhere outside the server, whatever is done to its table."""

import base64
import gzip
import json

import psycopg
import pytest

from harness.pipeline import Pipeline
from harness.system import run, wait_until

# The server makes the marker from halves, so that no statement in its log has it.
MARKER = "TOPSECRET"
SECRET = "('TOP' || 'SECRET' || random())"
RULES = ["hash", *(pytest.param(rule, marks=pytest.mark.embedded_broker)
                   for rule in ["exclude", "include", "encrypt"])]


class Scene:
    """A partitioned table and a plain one, with histories, in a schema that is covered."""

    def __init__(self, db, broker, rule):
        self.db, self.broker, self.rule = db, broker, rule
        db.sql("CREATE TABLE people (id serial PRIMARY KEY, gone int, seen text, private text);"
               "ALTER TABLE people DROP gone;"
               "CREATE TABLE visits (LIKE people INCLUDING ALL) PARTITION BY RANGE (id);"
               "CREATE TABLE visits_1 PARTITION OF visits FOR VALUES FROM (0) TO (1000);"
               "ALTER TABLE people REPLICA IDENTITY FULL, ALTER private SET STORAGE EXTERNAL;"
               "ALTER TABLE visits_1 REPLICA IDENTITY FULL")
        self.pipeline = Pipeline(db, broker, history=True, system_columns="all")
        self.set_secrets()
        self.pipeline.call("add_schema", "public")
        self.pipeline.call("add_table", "visits")
        self.pipeline.call("compress_columns", "people", "{seen}")
        self.written = 0

    def set_secrets(self):
        self.pipeline.call("set_hash_salt", "pepper")
        self.pipeline.call("set_encryption_key", base64.b64encode(b"k" * 32).decode())

    def protect(self, table):
        self.pipeline.call(f"{self.rule}_columns", table,
                           "{id,seen}" if self.rule == "include" else "{private}")

    def write(self, table, column="private", id="DEFAULT", sent=True):
        """Each kind of change, to a row whose public column says which call made it."""
        self.written += sent
        label = f"visible-{self.written}." if sent else "held"
        self.db.sql(
            f"INSERT INTO {table} (id, seen, {column}) VALUES ({id}, '{label}', {SECRET});"
            f"UPDATE {table} SET {column} = repeat({SECRET}, 200) WHERE seen = '{label}';"
            f"UPDATE {table} SET id = id + 100 WHERE seen = '{label}';"
            f"DELETE FROM {table} WHERE seen = '{label}'")

    def outside(self):
        """All that has left the server, with compression undone."""
        texts = []
        for message in self.broker.raw(self.pipeline.name):
            headers = dict(message.headers())
            value = message.value()
            if "__cdc.encoding" in headers:
                value = gzip.decompress(value)
            texts += [message.topic(), str(message.key()), str(headers), str(value)]
            for column in json.loads(headers.get("__cdc.compressed", "[]")):
                payload = json.loads(value)["payload"]
                texts += [str(gzip.decompress(base64.b64decode(row[column])))
                          for row in (payload["before"], payload["after"]) if row and row[column]]

        views = self.db.column("SELECT oid::regclass::text FROM pg_class WHERE relkind IN"
                               " ('r', 'v') AND relnamespace = 'cdc'::regnamespace")
        texts += [str(self.db.sql(f"TABLE {view}")) for view in [*views, "pg_stat_activity"]]
        texts += [run(*self.db.client("pg_dump", "--exclude-table-data=public.*")),
                  self.db.server.log()]
        return "\n".join(texts)

    def assert_private(self):
        self.pipeline.wait()
        outside = self.outside()
        assert MARKER not in outside
        assert [n for n in range(1, self.written + 1) if f"visible-{n}." not in outside] == []


@pytest.fixture(params=RULES)
def scene(request, db, broker):
    return Scene(db, broker, request.param)


def test_the_search_finds_an_unprotected_marker_even_compressed(db, broker):
    scene = Scene(db, broker, "compress")
    scene.protect("people")
    scene.write("people")
    scene.pipeline.wait()
    assert all(MARKER.encode() not in (m.value() or b"") for m in broker.raw(scene.pipeline.name))
    assert MARKER in scene.outside()


@pytest.mark.parametrize("behind", [False, True], ids=["live", "behind"])
def test_changes_of_the_table(scene, behind):
    db = scene.db
    scene.protect("people")
    scene.protect("visits")
    if behind:
        scene.pipeline.call("pause")

    scene.write("people")
    db.sql("ALTER TABLE people RENAME private TO renamed")
    scene.write("people", "renamed")
    db.sql("ALTER TABLE people RENAME TO persons")
    scene.write("persons", "renamed")
    db.sql("ALTER TABLE persons ALTER renamed TYPE varchar USING renamed || ''")
    scene.write("persons", "renamed")
    db.sql("ALTER TABLE persons DROP renamed; ALTER TABLE persons ADD private text")
    scene.write("persons")

    db.sql("CREATE TABLE visits_2 PARTITION OF visits FOR VALUES FROM (1000) TO (2000);"
           "ALTER TABLE visits_2 REPLICA IDENTITY FULL")
    scene.write("visits", id=1000)
    db.sql("CREATE TABLE visits_3 (private text, seen text, id int PRIMARY KEY);"
           "ALTER TABLE visits_3 REPLICA IDENTITY FULL")
    scene.write("visits_3", id=2000, sent=False)
    db.sql("ALTER TABLE visits ATTACH PARTITION visits_3 FOR VALUES FROM (2000) TO (3000)")
    scene.write("visits_3", id=2000)
    db.sql("ALTER TABLE visits DETACH PARTITION visits_1")
    scene.write("visits_1", id=1, sent=False)
    db.sql("CREATE TABLE copied (LIKE persons INCLUDING ALL); DROP TABLE persons CASCADE;"
           "ALTER TABLE copied RENAME TO persons")
    scene.write("persons", id=1, sent=False)

    if behind:
        scene.pipeline.call("resume")
    scene.assert_private()


def test_rule_added_while_changes_wait(scene):
    scene.pipeline.call("pause")
    scene.write("people")
    scene.write("visits")
    scene.db.sql("ALTER TABLE people DROP private; ALTER TABLE people ADD earlier text")
    scene.write("people", "earlier")
    scene.db.sql("ALTER TABLE people RENAME earlier TO private")
    scene.protect("people")
    scene.protect("visits")
    scene.pipeline.call("resume")
    scene.assert_private()


def test_rule_added_while_the_broker_is_down(scene):
    scene.pipeline.wait()
    scene.broker.down()
    scene.write("people")
    scene.protect("people")
    scene.broker.up()
    scene.assert_private()


def test_rule_added_while_compaction_holds_changes(scene):
    scene.pipeline.call("set_option", "flush_interval", "1h")
    for option, value in [("history", "off"), ("compaction", "on")]:
        scene.pipeline.call("set_table_option", "people", option, value)
    # A backfill would flush them.
    scene.pipeline.wait()
    scene.write("people")
    scene.db.sql("INSERT INTO visits (seen) VALUES ('later')")
    wait_until("it has passed them", lambda: scene.broker.raw(scene.pipeline.topic("visits")))
    scene.protect("people")
    scene.assert_private()


@pytest.mark.parametrize("option, value", [("format", "flat"), ("soft_delete", "on")])
def test_other_forms(scene, option, value):
    scene.pipeline.call("reset_columns", "people", "{seen}")
    scene.pipeline.call("set_option", "message_compression", "gzip")
    scene.pipeline.call("set_table_option", "people", option, value)
    scene.protect("people")
    scene.write("people")
    scene.assert_private()


def test_heirs_and_generated_columns(scene):
    scene.db.sql("ALTER TABLE visits ADD copy text; CREATE TABLE heirs () INHERITS (people);"
                 "ALTER TABLE heirs ADD PRIMARY KEY (id)")
    scene.protect("people")
    scene.protect("visits")
    scene.db.sql("ALTER TABLE people ADD copy text GENERATED ALWAYS AS (private || '') STORED")
    scene.write("heirs")
    scene.write("people")

    # From version 16 on, a partition cannot have a generated column of its own.
    if int(scene.db.value("SHOW server_version_num")) < 160000:
        scene.db.sql("CREATE TABLE visits_2 (id int PRIMARY KEY, seen text, private text,"
                     " copy text GENERATED ALWAYS AS (private || '') STORED);"
                     "ALTER TABLE visits ATTACH PARTITION visits_2 DEFAULT")
        scene.write("visits_2", id=5000)
    scene.assert_private()


def test_column_becomes_the_key(scene):
    scene.protect("people")
    scene.db.sql("ALTER TABLE people DROP CONSTRAINT people_pkey, ADD PRIMARY KEY (private)")
    scene.db.sql(f"INSERT INTO people (private) VALUES ({SECRET});"
                 f"UPDATE people SET private = {SECRET}; DELETE FROM people")
    if scene.rule == "hash":
        scene.assert_private()
        assert len(scene.pipeline.records("people")) == 6
    else:
        with pytest.raises(psycopg.Error, match="part of the message key"):
            scene.pipeline.wait()
        assert MARKER not in scene.outside()


def test_row_filter_that_fails_on_a_protected_value(scene):
    scene.protect("people")
    scene.pipeline.call("set_table_option", "people", "row_filter", "private::int > 0")
    scene.write("people")
    with pytest.raises(psycopg.Error, match="row_filter"):
        scene.pipeline.wait()
    assert MARKER not in scene.outside()


@pytest.mark.parametrize("steps", [[["--jobs=2"]], [["-s"], ["-a", "--disable-triggers"]]],
                         ids=["parallel", "data_only"])
def test_restore(scene, server, tmp_path, steps):
    scene.protect("people")
    scene.protect("visits")
    # After this, the columns have other numbers in a restored database.
    scene.db.sql("ALTER TABLE people DROP private; ALTER TABLE people ADD private text;"
                 "ALTER TABLE people RENAME private TO renamed")
    run(*scene.db.client("pg_dump", "--format=custom", f"--file={tmp_path}/dump"))
    scene.pipeline.call("drop_pipeline")
    scene.db = scene.pipeline.db = server.create_database("restored")
    for step in steps:
        run(*scene.db.client("pg_restore", "--exit-on-error", *step, f"{tmp_path}/dump"))

    if scene.rule in ("hash", "encrypt"):
        with pytest.raises(psycopg.Error, match="lacks a secret"):
            scene.pipeline.call("start")
    scene.set_secrets()
    scene.pipeline.call("start")
    scene.write("people", "renamed")
    scene.write("visits")
    scene.assert_private()
