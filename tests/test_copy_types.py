"""Each type's values in a database's table."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import psycopg
import pytest

from copies import copied, failure, only_mysql, only_postgres
from debezium import catalogue
from harness.pipeline import Pipeline

pytestmark = pytest.mark.embedded_broker


def fill(db, types):
    """Returns the names of the tables, one for each type."""
    rng = random.Random(8)
    db.sql(catalogue.SETUP)
    with db.connect() as session:
        for number, kind in enumerate(types):
            session.execute(f"CREATE TABLE t{number} (id serial PRIMARY KEY, v {kind.name},"
                            f" a {kind.name}[], n int)")
            drawn = [kind.random(rng) for _ in range(10)] if kind.random else []
            for value in [*kind.values, *kind.lost, *drawn, None]:
                typed = f"{psycopg.sql.quote(value)}::{kind.name}"
                array = "NULL" if "vector" in kind.name else f"ARRAY[{typed}, NULL]"
                session.execute(f"INSERT INTO t{number} (v, a) VALUES ({typed}, {array})")
    return [f"t{number}" for number in range(len(types))]


def texts(session, table):
    session.execute("SET TimeZone = UTC; SET search_path = pg_catalog")
    return session.execute(
        f"SELECT id, format('%s', v) v, format('%s', a) a, n FROM public.{table} ORDER BY 1"
    ).fetchall()


@only_postgres
@pytest.mark.parametrize("has_user_types", [True, False])
def test_every_type_makes_the_round_trip(db, warehouse, has_user_types):
    tables = fill(db, catalogue.ALL)
    if has_user_types:
        warehouse.sql(catalogue.SETUP)
    pipeline = Pipeline(db, warehouse)
    pipeline.call("add_schema", "public")
    pipeline.wait()
    db.sql(";".join(f"UPDATE {table} SET n = 1 WHERE id % 2 = 0" for table in tables))
    pipeline.wait()

    declared = ("SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
                " WHERE attrelid = '{}'::regclass AND attname = 'v'")
    others = {}
    with db.connect() as source, warehouse.connect() as copy:
        for table, kind in zip(tables, catalogue.ALL):
            ((ours,), (theirs,)) = (side.execute(declared.format(f"public.{table}")).fetchone()
                                    for side in [source, copy])
            assert texts(copy, table) == texts(source, table), kind.name
            if ours != theirs:
                others[kind.name] = theirs
    domains = {"price": "numeric(8,2)", "moment": "timestamp(3) without time zone",
               "code": "character varying(5)"}
    user_types = {"hstore", "citext", "ltree", "isbn", "mood", "odd_mood", "pair", "floatrange"}
    assert others == {**domains, **{
        kind.name: "text" for kind in catalogue.ALL
        if kind.name.startswith(("reg", "aclitem"))
        or (kind.name in user_types and not has_user_types)}}


@only_postgres
def test_keys_that_compare_equal_and_differ(db, warehouse):
    for side in [db, warehouse]:
        side.sql("CREATE EXTENSION citext")
    db.sql("CREATE TABLE t (name citext PRIMARY KEY); INSERT INTO t VALUES ('a')")
    pipeline = Pipeline(db, warehouse, "t")
    pipeline.wait()
    db.sql("UPDATE t SET name = 'A'")
    assert copied(pipeline, "SELECT name::text FROM t") == [("A",)]


MYSQL = [
    ("bool", "true", "tinyint", 1),
    ("int2", "-32768", "smallint", -32768),
    ("int4", "2147483647", "int", 2147483647),
    ("int8", "-9223372036854775808", "bigint", -9223372036854775808),
    ("float4", "0.1", "double", 0.1),
    ("float8", "1.7976931348623157e308", "double", 1.7976931348623157e308),
    ("numeric(65,30)", "1e-30", "decimal", Decimal("1e-30")),
    ("numeric(66,0)", "1e65", "longtext", "1" + "0" * 65),
    ("numeric", "NaN", "longtext", "NaN"),
    ("varchar(3)", "😀é ", "varchar", "😀é "),
    ("char(3)", "a", "varchar", "a  "),
    ("bytea", "\\x0027ff", "longblob", b"\x00'\xff"),
    ("date", "0001-01-01", "date", date(1, 1, 1)),
    ("timestamp", "9999-12-31 23:59:59.999999", "datetime", datetime.max),
    ("timestamptz", "2027-01-01 00:00:00.5+02", "datetime",
     datetime(2026, 12, 31, 22, 0, 0, 500000)),
    ("time", "24:00", "time", timedelta(hours=24)),
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "varchar",
     "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("jsonb", '{"n":1.000000000000000000001}', "longtext", '{"n": 1.000000000000000000001}'),
    ("interval", "1 mon -2 days", "longtext", "1 mon -2 days"),
    ("int[]", "{1,NULL}", "longtext", "{1,NULL}"),
]


@only_mysql
def test_mysql_has_the_documented_types(db, warehouse):
    db.sql("CREATE TABLE t (k1 text, k2 bytea, k3 uuid, PRIMARY KEY (k1, k2, k3), "
           + ", ".join(f"c{n} {source}" for n, (source, *_) in enumerate(MYSQL)) + ")")
    pipeline = Pipeline(db, warehouse, "t")
    db.sql("INSERT INTO t VALUES ('', '', gen_random_uuid(), "
           + ", ".join(psycopg.sql.quote(text) for _, text, *_ in MYSQL) + ")")
    for _ in ["inserted", "merged"]:
        assert [row[3:] for row in copied(pipeline, "SELECT * FROM t")] == [
            tuple(value for *_, value in MYSQL)]
        db.sql("UPDATE t SET c0 = c0")
    assert warehouse.sql(
        "SELECT data_type FROM information_schema.columns WHERE table_schema = database()"
        " AND table_name = 't' ORDER BY ordinal_position")[3:] == [(row[2],) for row in MYSQL]


@only_mysql
@pytest.mark.parametrize("kind, value", [
    ("float8", "'Infinity'"), ("numeric(5,2)", "'NaN'"), ("date", "'0001-01-01 BC'"),
    ("timestamptz", "'infinity'"), ("timestamp", "'10000-01-01'"),
    ("text", "repeat(chr(39), 9000000)")])
def test_value_that_mysql_lacks_stops_the_pipeline_or_becomes_a_dead_letter(
        db, warehouse, kind, value):
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, v {kind})")
    pipeline = Pipeline(db, warehouse, "t", flush_interval="10ms")
    pipeline.wait()
    db.sql(f"INSERT INTO t VALUES (1, NULL), (2, {value}), (3, NULL)")
    assert 'with key {"id":"2"}' in failure(pipeline)
    pipeline.call("set_option", "on_error", "dead_letter")
    pipeline.call("resume")
    assert copied(pipeline, "SELECT id FROM t") == [(1,), (3,)]
    assert len(warehouse.sql("SELECT * FROM __cdc_dead_letters")) == 1


@only_mysql
def test_key_that_mysql_would_cut_short_is_refused(db, warehouse):
    db.sql("CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES (rpad('a', 800))")
    assert "Data truncated for column 'id'" in failure(Pipeline(db, warehouse, "t"))


@only_mysql
def test_many_short_strings_fit_a_row_of_mysql(db, warehouse):
    db.sql(f"CREATE TABLE t ({', '.join(f'c{n} varchar(50)' for n in range(100))});"
           "ALTER TABLE t ADD PRIMARY KEY (c0); INSERT INTO t VALUES ('a')")
    assert copied(Pipeline(db, warehouse, "t"), "SELECT c0, c99 FROM t") == [("a", None)]
