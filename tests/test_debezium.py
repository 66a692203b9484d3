"""A real Debezium and a pipeline read the same changes, and write the same messages."""

import json
import random
import re
from contextlib import closing

import pytest

import consumer
import pgbench
from debezium import catalogue, generator
from debezium.comparison import Comparison, check_readable, masked
from debezium.generator import literal
from debezium.side_by_side import SideBySide, round_trip
from harness.connect import CONVERTER, Connect
from harness.pipeline import Pipeline
from harness.system import wait_until

pytestmark = pytest.mark.real_kafka

GENERATED_TABLES = 200
WITHOUT_SCHEMAS = {"key.converter": CONVERTER, "key.converter.schemas.enable": "false",
                   "value.converter": CONVERTER, "value.converter.schemas.enable": "false"}


@pytest.fixture(scope="module")
def connect(shared_broker):
    shared_broker.up()
    with closing(Connect(shared_broker)) as connect:
        yield connect


@pytest.fixture
def db(server):
    return server.create_database("shop")


@pytest.fixture
def both(connect, db, broker):
    """Runs statements, each in a transaction of its own, and returns what each side wrote."""
    def run(statements, options=None, settings=None, prepare=None):
        sides = SideBySide(connect, db, broker, options, settings, prepare)
        with db.connect() as session:
            for statement in statements:
                session.execute(statement)
        return sides.finish()

    return run


def compare(topics, readable=True):
    comparison = Comparison().check(*topics)
    if readable:
        check_readable(topics[0])
    return comparison


def type_tables(db, types, identity="DEFAULT"):
    """Makes a table for each type, and yields the changes that put its values through it."""
    tables = {f"t{index}_{re.sub('[^a-z0-9]', '', kind.name.lower())}": kind
              for index, kind in enumerate(types)}
    for table, kind in tables.items():
        db.sql(f"""CREATE TABLE {table} (
                id serial PRIMARY KEY, v {kind.name}, a {kind.name}[],
                required {kind.name} NOT NULL DEFAULT {kind.default or literal(kind.values[0])});
            ALTER TABLE {table} REPLICA IDENTITY {identity}""")

    def changes():
        for table, kind in tables.items():
            values = [f"{literal(value)}::{kind.name}" for value in kind.values + kind.lost]
            arrays = [f"ARRAY[{value}]" for value in values] + [
                "'{}'", f"ARRAY[{values[0]}, NULL]", f"array_fill({values[0]}, '{{1}}', '{{0}}')",
                f"array_fill({values[0]}, '{{2,2}}')"]
            for value in values + ["NULL"]:
                yield f"INSERT INTO {table} (v) VALUES ({value})"
            for array in arrays if "vector" not in kind.name[3:] else []:
                yield f"INSERT INTO {table} (a) VALUES ({array})"
            yield f"DELETE FROM {table} WHERE id = 1"

    return changes()


def test_every_type(db, both):
    db.sql(catalogue.SETUP + "; CREATE EXTENSION postgis")
    comparison = compare(both(type_tables(db, catalogue.ALL + catalogue.POSTGIS)))
    assert set(comparison.explained) >= {
        "dropped_column", "enum_comma", "invented_before", "not_finite_float", "out_of_range",
        "nested_array", "lost_value", "trailing_zeros", "negative_scale", "interval_rounding"}


def test_floats_have_the_digits_that_java_gives_them(db, broker):
    """Short decimals are those that can lie halfway between two floats."""
    rng = random.Random(1)
    db.sql("CREATE TABLE floats (id serial PRIMARY KEY, single float4[], double float8[])")
    for column, least, most, digits in [("single", -44, 37, 9), ("double", -323, 307, 17)]:
        exponents = [*range(least, most), *list(range(5, 30)) * 20]
        values = [f"{rng.choice([1, -1]) * rng.uniform(1, 10):.{length}f}e{exponent}"
                  for exponent in exponents for length in range(digits)]
        values += [str(2 ** power) for power in range(100)]
        db.sql(f"INSERT INTO floats ({column}) VALUES (%s)", f"{{{','.join(values)}}}")
    pipeline = Pipeline(db, broker, "floats")
    written = db.column("SELECT value FROM cdc.preview(%s, 'floats', 2)", pipeline.name)
    ours, javas = ([json.loads(text, parse_float=str)["payload"]["after"] for text in texts]
                   for texts in (written, round_trip(written)))
    assert ours == javas and len(ours) == 2


@pytest.mark.newest
def test_pgvector(db, both):
    db.sql("CREATE EXTENSION vector")
    db.sql("CREATE TABLE embeddings (id int PRIMARY KEY, n int, v vector(1536))")
    # Debezium stops at a delete for which it has to invent a sparsevec.
    changes = [*type_tables(db, catalogue.PGVECTOR, identity="FULL"),
               "INSERT INTO embeddings SELECT 1, 0, array_agg(random()) "
               "FROM generate_series(1, 1536)",
               "UPDATE embeddings SET n = 1"]
    ours, theirs = both(changes)
    compare((ours, theirs))

    # The update leaves a TOASTed vector untouched.
    inserted, updated = (json.loads(message.value)["payload"]["after"]["v"] for name in ours
                         if name.endswith(".embeddings") for message in ours[name])
    assert updated == inserted and len(updated) == 1536


MODES = [
    *((catalogue.NUMBERS, "decimal_handling", "decimal.handling.mode", mode)
      for mode in ["double", "string"]),
    *((catalogue.TIMES, "time_precision", "time.precision.mode", mode)
      for mode in ["adaptive_time_microseconds", "microseconds", "nanoseconds", "connect",
                   "isostring"]),
    *((catalogue.BINARIES, "binary_handling", "binary.handling.mode", mode)
      for mode in ["base64", "base64-url-safe", "hex"]),
    (catalogue.HSTORES, "hstore_handling", "hstore.handling.mode", "map"),
    (catalogue.INTERVALS, "interval_handling", "interval.handling.mode", "string"),
]


@pytest.mark.parametrize("types, option, setting, mode", MODES,
                         ids=[f"{option}={mode}" for _, option, _, mode in MODES])
def test_mode(db, both, types, option, setting, mode):
    db.sql(catalogue.SETUP)
    # In nanoseconds, Debezium stops at a delete for which it has to invent a timestamp.
    changes = type_tables(db, types, identity="FULL" if mode == "nanoseconds" else "DEFAULT")
    compare(both(changes, {option: mode}, {setting: mode}))


def test_generated_tables(db, both):
    tables = [generator.Table(seed) for seed in range(GENERATED_TABLES)]
    db.sql(catalogue.SETUP)
    db.sql(";".join(statement for table in tables for statement in table.create()))
    compare(both(";".join(table.changes()) for table in tables))


CRATES = """
    CREATE TABLE crates (id serial PRIMARY KEY, qty int NOT NULL, note text, tags int[]);
    ALTER TABLE crates ALTER note SET STORAGE EXTERNAL, ALTER tags SET STORAGE EXTERNAL;
    CREATE TABLE "Größe 😀" ("x""y" text PRIMARY KEY, n int);
    CREATE TABLE events (id int, day int, PRIMARY KEY (day, id)) PARTITION BY LIST (day);
    CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
    CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2);
"""
CRATE_CHANGES = [
    "INSERT INTO crates (qty, note) SELECT g, 'a' FROM generate_series(1, 1000) g",
    """INSERT INTO "Größe 😀" VALUES ('é😀', 1); UPDATE crates SET qty = 0 WHERE id < 4;
       INSERT INTO events VALUES (1, 1), (2, 2); DELETE FROM crates WHERE id = 1""",
    "UPDATE crates SET id = -id WHERE id = 2",
    "UPDATE events SET day = 2 WHERE id = 1",
]
TOAST_CHANGES = [
    "UPDATE crates SET note = repeat('x', 9000), tags = array_fill(7, '{3000}') WHERE id = 3",
    "UPDATE crates SET qty = 1 WHERE id = 3",
    "UPDATE crates SET id = -id WHERE id = 3",
    # A value can be read back only while its table still has it.
    "SELECT cdc.wait(pipeline) FROM cdc.pipelines",
]


def test_keys_toast_and_truncate(db, both):
    db.sql(CRATES)
    ours, theirs = both(CRATE_CHANGES + TOAST_CHANGES + ["TRUNCATE crates, events"])
    assert set(compare((ours, theirs)).explained) == {"invented_before", "toast_filled", "truncate"}

    def key_headers(topics):
        return sorted((name, value) for messages in topics.values() for message in messages
                      for name, value in message.headers.items() if name.endswith("key"))

    assert key_headers(ours) == key_headers(theirs) != []


def test_comparison_finds_forged_values(db, both):
    """In these, Debezium is wrong or silent, and so cannot be the judge."""
    db.sql("""CREATE TYPE pair AS (a int, b int);
              CREATE TABLE t (id int PRIMARY KEY, d int DEFAULT 5, p pair, n name, m int[])""")
    ours, theirs = both(["INSERT INTO t VALUES (1, 5, (1, 2), 'abc', '{{1,2},{3,4}}')"])
    compare((ours, theirs))

    (message,) = next(ours[name] for name in ours if name.endswith(".t"))
    value = message.value
    for good, forged in [('"d":5', '"d":null'), ('"(1,2)"', '"(1,3)"'), ('"(1,2)"', "null"),
                         ('"abc"', '"abd"'), ("[3,4]", "[3,5]"), (",[3,4]", "")]:
        assert good in value
        message.value = value.replace(good, forged)
        with pytest.raises(AssertionError, match="is not"):
            Comparison().check(ours, theirs)


def test_inexact_keys_stay_apart(db, both):
    rows = {"interval": ["1 mon", "30 days 10:30:00"], "timetz": ["12:00+01", "11:00+00"],
            "varbit": ["01", "001"]}
    for kind in rows:
        db.sql(f"CREATE TABLE t_{kind} (id {kind} PRIMARY KEY)")
    sides = both(f"INSERT INTO t_{kind} VALUES ('{value}')"
                 for kind in rows for value in rows[kind])
    assert [[len({message.key for message in topics[name]}) for name in topics if ".t_" in name]
            for topics in sides] == [[2, 2, 2], [1, 1, 1]]


@pytest.mark.parametrize("skip, letters", [("delete,truncate", "d,t"), ("update", "u")])
def test_skip(db, both, skip, letters):
    db.sql(CRATES)
    changes = [change for change in CRATE_CHANGES if "id = -id" not in change]
    compare(both(changes + ["TRUNCATE crates"], {"skip": skip}, {"skipped.operations": letters}))


def test_without_schemas_or_tombstones(db, both):
    db.sql(CRATES)
    compare(both(CRATE_CHANGES, {"schemas": False, "tombstones": False},
                 {**WITHOUT_SCHEMAS, "tombstones.on.delete": "false"}), readable=False)


def test_key_columns(db, both):
    db.sql("CREATE TABLE crates (id int PRIMARY KEY, a text, b int NOT NULL DEFAULT 1);"
           "ALTER TABLE crates REPLICA IDENTITY FULL")
    compare(both(
        ["INSERT INTO crates VALUES (1, 'x', 1), (2, NULL, 2)", "UPDATE crates SET id = id + 5",
         "UPDATE crates SET a = 'y'", "DELETE FROM crates"],
        settings={"message.key.columns": "public.crates:b,a"},
        prepare=lambda sides: sides.db.sql(
            """SELECT cdc.add_table(%s, 'crates', options => '{"key_columns": ["b", "a"]}')""",
            sides.pipeline.name)))


MESSAGES = [
    "SELECT pg_logical_emit_message(true, 'audit é', '\\x00fffe'::bytea)",
    "INSERT INTO crates (qty) VALUES (1); SELECT pg_logical_emit_message(true, 'audit', 'b')",
]


@pytest.mark.parametrize("mode", ["bytes", "hex"])
def test_logical_messages(db, both, mode):
    db.sql(CRATES)
    ours, theirs = both(MESSAGES + ["SELECT pg_logical_emit_message(false, 'alone', 'c')"],
                        {"binary_handling": mode}, {"binary.handling.mode": mode})
    compare((ours, theirs))
    assert [len(ours[name]) for name in ours if name.endswith(".message")] == [3]


def test_transaction_metadata(db, both):
    db.sql(CRATES)
    ours, theirs = both(CRATE_CHANGES + MESSAGES, {"transaction_metadata": True},
                        {"provide.transaction.metadata": "true"})
    compare((ours, theirs))
    assert [len(ours[name]) for name in ours if name.endswith(".transaction")] == [16]


def test_heartbeats(db, both):
    db.sql(CRATES)
    ours, theirs = both(["SELECT pg_sleep(1)"], {"heartbeat_interval": "100ms"},
                        {"heartbeat.interval.ms": "100"})

    def heartbeats(topics):
        return {(name, message.partition, message.key, masked(message.value))
                for name in topics if "heartbeat" in name for message in topics[name]}

    assert heartbeats(ours) == heartbeats(theirs) != set()
    check_readable(ours)


@pytest.mark.parametrize("schemas, deletes", [
    (True, "delete-to-tombstone"), (True, "tombstone"), (False, "tombstone")])
def test_flat_format(db, both, schemas, deletes):
    db.sql(CRATES)
    options = {"format": "flat", "schemas": schemas, "tombstones": deletes != "tombstone"}
    ours, theirs = both(CRATE_CHANGES, options, {
        **({} if schemas else WITHOUT_SCHEMAS), "transforms": "flat",
        "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.flat.delete.tombstone.handling.mode": deletes})
    assert not Comparison(flat=True).check(ours, theirs).explained


def test_outbox(db, both):
    db.sql("CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(),"
           "aggregatetype text NOT NULL, aggregateid text NOT NULL, type text, payload jsonb)")

    def prepare(sides):
        options = {"format": "outbox", "outbox_topic_prefix": f"{sides.prefix}.out."}
        sides.db.sql("SELECT cdc.add_table(%s, 'outbox', options => %s)", sides.pipeline.name,
                     json.dumps(options))

    ours, theirs = both(
        ["INSERT INTO outbox SELECT gen_random_uuid(), 'kind' || g % 2, g, 't', "
         "nullif(jsonb_build_object('n', g), '{\"n\": 3}') FROM generate_series(1, 20) g",
         "UPDATE outbox SET type = 'u'", "DELETE FROM outbox"],
        settings={"transforms": "outbox", "predicates": "outbox",
                  "predicates.outbox.type":
                      "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
                  "predicates.outbox.pattern": ".*outbox", "transforms.outbox.predicate": "outbox",
                  "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
                  "transforms.outbox.route.topic.replacement": "PREFIX.out.${routedByValue}"},
        prepare=prepare)
    assert not compare((ours, theirs)).explained

    def ids(topics):
        return {m.key: m.headers["id"] for name in topics if ".out." in name for m in topics[name]}

    assert ids(ours) == ids(theirs) and len(ids(ours)) == 20


@pytest.mark.parametrize("in_migration", [False, True])
def test_cutover_under_write_load_converges(connect, db, broker, in_migration, tmp_path):
    slot = f"cut{int(in_migration)}"
    db.sql("""CREATE TABLE items (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
              CREATE TABLE items_a PARTITION OF items FOR VALUES FROM (0) TO (500);
              CREATE TABLE items_b PARTITION OF items DEFAULT;
              CREATE TABLE log (id serial PRIMARY KEY)""")
    (tmp_path / "load").write_text("""
        \\set id random(1, 1000)
        INSERT INTO items VALUES (:id, 0) ON CONFLICT (id) DO UPDATE SET n = items.n + 1;
        DELETE FROM items WHERE id = 1001 - :id AND id % 3 = 0;
        INSERT INTO log DEFAULT VALUES;""")
    connect.start_debezium(slot, db, {"publication.autocreate.mode": "all_tables"})

    with pgbench.running(db, f"--file={tmp_path}/load"):
        pgbench.wait_for_new_rows(db, "log")
        position = db.wal_position()
        wait_until("Debezium has confirmed some", lambda: db.slot_reached(slot, position))
        connect.stop_debezium(slot, db)
        pgbench.wait_for_new_rows(db, "log")

        configure = f"""CREATE EXTENSION cdc_decoder;
                        SELECT cdc.create_pipeline('{slot}', 'kafka://{broker.address}');
                        SELECT cdc.add_schema('{slot}', 'public')"""
        start = f"SELECT cdc.start('{slot}', from_slot => '{slot}')"
        for statement in [f"{configure}; {start}"] if in_migration else [configure, start]:
            db.sql(statement)
        pgbench.wait_for_new_rows(db, "log")
    db.sql(f"SELECT cdc.wait('{slot}')")

    for table in ["items_a", "items_b", "log"]:
        records = broker.read(f"{slot}.public.{table}")
        assert {bool(record.id) for record in records} == {False, True}, "both sides have written"
        assert sorted(consumer.replay(records), key=lambda row: row["id"]) == [
            row._asdict() for row in db.sql(f"SELECT * FROM {table} ORDER BY id")]
