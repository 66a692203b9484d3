"""A copy follows its table's definition, and loses nothing by that."""

from decimal import Decimal

import psycopg
import pytest

import crates
from copies import assert_equal, copied, each, failure, only_postgres
from harness.pipeline import Pipeline
from harness.system import wait_until
from harness.warehouse import Postgres

pytestmark = pytest.mark.embedded_broker


@pytest.fixture
def pipeline(db, warehouse):
    crates.insert(db, [1, 2])
    pipeline = Pipeline(db, warehouse, "crates", history=True, flush_interval="50ms")
    pipeline.wait()
    return pipeline


def test_columns_are_added(db, pipeline):
    each(db, "ALTER TABLE crates ADD colour text", "UPDATE crates SET colour = 'red' WHERE id = 1",
         "ALTER TABLE crates ADD size int DEFAULT 7")
    assert_equal(pipeline, "crates")
    assert pipeline.broker.columns("crates") == ["id", "qty", "note", "colour", "size"]


def test_renames_are_followed_within_one_transaction(db, pipeline):
    db.sql("""UPDATE crates SET qty = 5 WHERE id = 1;
              ALTER TABLE crates RENAME qty TO spare; ALTER TABLE crates RENAME note TO qty;
              ALTER TABLE crates RENAME spare TO note; INSERT INTO crates VALUES (3, 3, 'new')""")
    assert_equal(pipeline, "crates", "id, note, qty")
    assert pipeline.broker.columns("crates") == ["id", "note", "qty"]
    assert pipeline.broker.sql("SELECT sum(note) FROM crates__history") == [(10,)]


def test_types_are_widened(db, warehouse):
    db.sql("""CREATE TABLE t (id smallint PRIMARY KEY, price numeric(5,2), code varchar(2), n int,
                              big bigint, day date, ratio real);
              INSERT INTO t VALUES (1, 999.99, 'ab', 7, 5000000000, '2027-01-02', 0.5)""")
    pipeline = Pipeline(db, warehouse, "t", skip="delete")
    pipeline.wait()
    each(db, "DELETE FROM t",
         """ALTER TABLE t ALTER id TYPE bigint, ALTER price TYPE numeric(5,4), ALTER code TYPE text,
            ALTER n TYPE text, ALTER big TYPE int, ALTER day TYPE timestamp,
            ALTER ratio TYPE float8""",
         "INSERT INTO t VALUES (1e10, 1.2345, 'longer', 'x', 1, '2027-01-02 03:04', 0.1)")
    assert [(*row[:5], str(row[5]), row[6])
            for row in copied(pipeline, "SELECT * FROM t ORDER BY id")] == [
        (1, Decimal("999.99"), "ab", "7", 5000000000, "2027-01-02 00:00:00", 0.5),
        (10**10, Decimal("1.2345"), "longer", "x", 1, "2027-01-02 03:04:00", 0.1)]


def test_change_that_would_lose_data_stops_until_the_table_is_made_anew(db, warehouse, pipeline):
    db.sql("""UPDATE crates SET note = 'before';
              ALTER TABLE crates ALTER qty TYPE date USING date '2027-01-01' + qty;
              INSERT INTO crates VALUES (3, '2027-01-01')""")
    assert 'column "qty" has type int' in failure(pipeline)
    assert warehouse.sql("SELECT qty FROM crates") == [(1,), (1,)]
    for table in ["crates", "crates__history"]:
        warehouse.sql(f"ALTER TABLE {table} RENAME TO old_{table}")
    pipeline.call("resume")
    assert_equal(pipeline, "crates")


def test_dropped_column_stays_unless_asked_and_then_for_a_while(db, warehouse, pipeline):
    each(db, "ALTER TABLE crates DROP note", "INSERT INTO crates VALUES (3, 3)")
    assert copied(pipeline, "SELECT note FROM crates ORDER BY id") == [
        ("a note",), ("a note",), (None,)]

    warehouse.sql("ALTER TABLE crates ADD mine int")
    pipeline.call("set_option", "drop_columns", "on")
    db.sql("UPDATE crates SET qty = 4")
    pipeline.wait()
    assert "note" in warehouse.columns("crates")

    pipeline.call("set_option", "drop_columns_after", "2s")
    wait_until("it is dropped", lambda: db.sql("UPDATE crates SET qty = qty + 1")
               or warehouse.columns("crates") == ["id", "qty", "mine"])
    assert_equal(pipeline, "crates", "id, qty")


def test_new_column_does_not_inherit_the_values_of_its_namesake(db, warehouse, pipeline):
    name = "note" if isinstance(warehouse, Postgres) else '"Note"'
    each(db, "ALTER TABLE crates DROP note", f"ALTER TABLE crates ADD {name} int",
         "INSERT INTO crates VALUES (3, 3, 3)")
    assert_equal(pipeline, "crates", f"id, {name}")
    (kept,) = [name for name in warehouse.columns("crates") if name.startswith("__cdc_dropped")]
    assert warehouse.sql(f"SELECT count({kept}) FROM crates") == [(2,)]


def test_key_is_followed(db, pipeline):
    each(db, "UPDATE crates SET qty = id * 10",
         "ALTER TABLE crates DROP CONSTRAINT crates_pkey, ADD PRIMARY KEY (qty)",
         "ALTER TABLE crates ALTER id DROP NOT NULL",
         "INSERT INTO crates VALUES (1, 11), (NULL, 12)", "DELETE FROM crates WHERE qty = 10")
    assert_equal(pipeline, "crates")


@pytest.mark.parametrize("damage", ["DROP TABLE crates", "ALTER TABLE crates DROP COLUMN note"])
def test_what_is_dropped_in_the_destination_is_made_anew_and_filled(db, pipeline, damage):
    pipeline.broker.sql(damage)
    crates.insert(db, [3])
    assert_equal(pipeline, "crates", "id, qty, note")


def test_key_that_one_transaction_fills_and_moves_to(db, pipeline):
    db.sql("""ALTER TABLE crates ADD code text; UPDATE crates SET code = 'c' || id;
              ALTER TABLE crates DROP CONSTRAINT crates_pkey, ADD PRIMARY KEY (code);
              INSERT INTO crates VALUES (1, 1, '', 'new')""")
    assert_equal(pipeline, "crates")
    for key in ["id, code, note", "code"]:
        db.sql(f"""ALTER TABLE crates DROP CONSTRAINT crates_pkey, ADD PRIMARY KEY ({key});
                   UPDATE crates SET qty = qty + 1""")
        assert_equal(pipeline, "crates")


@pytest.mark.parametrize("call, query, expected", [
    ("set_table_option(%s, 'crates', 'alias', 'boxes')", "SELECT id FROM boxes", [1, 2]),
    ("set_option(%s, 'soft_delete', true)",
     "SELECT id FROM crates WHERE NOT __artie_delete", [1, 2]),
    ("set_table_option(%s, 'crates', 'row_filter', 'id > 1')", "SELECT id FROM crates", [2]),
    ("reset_columns(%s, 'crates', '{qty}')", "SELECT qty FROM crates", [5, 5]),
    ("hash_columns(%s, 'crates', '{id}')", "SELECT length(id) FROM crates", [64, 64])])
def test_copy_follows_the_configuration(db, pipeline, call, query, expected):
    pipeline.call("set_hash_salt", "salt")
    pipeline.call("exclude_columns", "crates", "{qty}")
    db.sql("UPDATE crates SET qty = 5")
    pipeline.wait()
    assert db.value("SELECT count(*) FROM cdc.backfills") == 1
    db.sql(f"SELECT cdc.{call}", pipeline.name)
    assert sorted(value for (value,) in copied(pipeline, query)) == expected
    assert pipeline.status().warning is None


def test_new_salt_is_applied_or_without_backfills_shows_in_the_status(db, pipeline):
    pipeline.call("set_hash_salt", "salt")
    pipeline.call("hash_columns", "crates", "{id}")
    pipeline.wait()
    pipeline.call("set_hash_salt", "pepper", "true")
    assert sorted(copied(pipeline, "SELECT id FROM crates")) == sorted(
        db.sql("SELECT cdc.hash(%s, id) FROM crates", pipeline.name))
    pipeline.call("set_option", "backfill", "off")
    pipeline.call("set_hash_salt", "paprika", "true")
    assert db.value("SELECT state FROM cdc.table_status") == "INCOMPLETE"


def test_type_that_is_changed_in_the_destination_meanwhile(db, warehouse):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n bigint)")
    pipeline = Pipeline(db, warehouse, "t")
    pipeline.wait()
    warehouse.sql("ALTER TABLE t ALTER n TYPE float8" if isinstance(warehouse, Postgres)
                  else "ALTER TABLE t MODIFY n double")
    db.sql("INSERT INTO t VALUES (1, 1)")
    assert 'column "n" has type double' in failure(pipeline)
    assert warehouse.sql("SELECT * FROM t") == []


@only_postgres
def test_type_that_is_widened_in_the_destination_meanwhile(db, warehouse):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n bigint); INSERT INTO t VALUES (1, 1)")
    pipeline = Pipeline(db, warehouse, "t")
    pipeline.wait()
    warehouse.sql("ALTER TABLE t ALTER n TYPE numeric")
    db.sql("INSERT INTO t VALUES (2, 70000)")
    assert_equal(pipeline, "t")


@pytest.mark.parametrize("migration", [
    "TRUNCATE t; ALTER TABLE t ADD PRIMARY KEY (a); INSERT INTO t VALUES (5, 5)",
    "DELETE FROM t WHERE b = 1; ALTER TABLE t ADD PRIMARY KEY (a); TRUNCATE t"])
def test_new_key_beside_a_truncate(db, warehouse, migration):
    db.sql("""CREATE TABLE t (a int, b int); ALTER TABLE t REPLICA IDENTITY FULL;
              INSERT INTO t VALUES (1, 1), (1, 2)""")
    pipeline = Pipeline(db, warehouse, "t")
    pipeline.wait()
    db.sql(migration)
    assert_equal(pipeline, "t")


@only_postgres
def test_transaction_after_a_new_type_stays_whole(db, warehouse, pipeline):
    db.sql("CREATE TABLE boxes (id int PRIMARY KEY); INSERT INTO boxes VALUES (1)")
    pipeline.call("add_table", "boxes")
    each(db, "UPDATE crates SET qty = 2", "ALTER TABLE crates ALTER note TYPE varchar")
    pipeline.wait()
    db.sql("UPDATE boxes SET id = id; UPDATE crates SET qty = 3")
    assert len(copied(pipeline, "SELECT xmin::text FROM boxes UNION"
                                " SELECT xmin::text FROM crates")) == 1


def test_copy_that_keeps_deleted_rows_is_not_spoiled_by_a_rule(db, warehouse):
    db.sql("CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL;"
           "INSERT INTO log VALUES (1)")
    pipeline = Pipeline(db, warehouse, "crates", "log", skip="update,delete")
    pipeline.call("set_hash_salt", "salt")
    pipeline.wait()
    with pytest.raises(psycopg.Error, match="under its present key"):
        pipeline.call("hash_columns", "crates", "{id}")
    pipeline.call("set_table_option", "log", "history", "on")
    assert_equal(pipeline, "log")
    assert "log is INCOMPLETE" in pipeline.status().warning


def test_bytes_are_hashed_and_a_text_becomes_a_number_in_the_key(db, warehouse):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, c text, raw bytea);"
           "INSERT INTO t VALUES (1, '1', 'x')")
    pipeline = Pipeline(db, warehouse, "t")
    pipeline.call("set_hash_salt", "salt")
    pipeline.wait()
    pipeline.call("hash_columns", "t", "{raw}")
    each(db, "ALTER TABLE t ALTER c TYPE int USING c::int", "INSERT INTO t VALUES (2, 2, 'y')",
         "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (c)")
    assert copied(pipeline, "SELECT length(raw) FROM t") == [(64,), (64,)]
