"""Rows reach a database's tables as the source has them."""

import json
import re
from datetime import datetime
from pathlib import Path

import psycopg
import pytest

import crates
import faults
from copies import assert_equal, copied, each, failure, only_mysql, only_postgres
from harness.pipeline import Pipeline
from harness.system import wait_until

pytestmark = pytest.mark.embedded_broker

LARGE = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g)"


@pytest.mark.parametrize("flushes", [{"flush_rows": 1}, {}, {"flush_rows": 1, "merge_steps": 50}],
                         ids=["each", "one", "steps"])
def test_changes_keep_the_copy_equal(db, warehouse, flushes):
    crates.insert(db, range(5))
    pipeline = Pipeline(db, warehouse, "crates", **flushes)
    pipeline.call("compress_columns", "crates", "{note}")
    assert_equal(pipeline, "crates")
    each(db, f"UPDATE crates SET note = {LARGE} WHERE id < 3")
    assert_equal(pipeline, "crates")
    each(db, "UPDATE crates SET qty = 2", "UPDATE crates SET qty = 3 WHERE id = 0",
         f"INSERT INTO crates VALUES (5, 1, {LARGE}), (6, NULL, '')",
         "UPDATE crates SET qty = 4 WHERE id = 5", "UPDATE crates SET id = 7 WHERE id = 1",
         "DELETE FROM crates WHERE id IN (3, 4, 6)", "INSERT INTO crates VALUES (4, 9, NULL)")
    assert_equal(pipeline, "crates")
    each(db, "UPDATE crates SET qty = 5", "TRUNCATE crates; INSERT INTO crates VALUES (0, 1, 'x')")
    assert copied(pipeline, "SELECT * FROM crates") == [(0, 1, "x")]
    assert pipeline.status().warning is None


def test_flush_comes_by_itself_and_holds_whole_transactions(db, warehouse):
    pipeline = Pipeline(db, warehouse, "crates", flush_rows=10, flush_interval="1h")
    pipeline.wait()
    crates.insert(db, range(25))
    crates.insert(db, range(25, 28))
    wait_until("a flush is there", lambda: warehouse.sql("SELECT * FROM crates"))
    assert warehouse.sql("SELECT count(*) FROM crates") == [(25,)]
    pipeline.call("set_option", "flush_interval", "10ms")
    crates.insert(db, [28])
    wait_until("the rest is there", lambda: len(warehouse.sql("SELECT * FROM crates")) == 29)


@only_postgres
def test_small_flushes_do_not_pile_up_behind_a_slow_one(db, warehouse):
    pipeline = Pipeline(db, warehouse, "crates", flush_interval="1ms")
    pipeline.wait()
    with warehouse.connect() as session, session.transaction():
        session.execute("LOCK crates")
        for number in range(1, 21):
            crates.insert(db, [number])
            wait_until("it is decoded", lambda: db.value(
                "SELECT inserts FROM cdc.table_status") == number)
    wait_until("all arrive unasked", lambda: len(warehouse.sql("TABLE crates")) == 20)
    assert warehouse.sql("SELECT count(DISTINCT xmin::text) <= 4 FROM crates") == [(True,)]


def test_transaction_beyond_the_limit_is_split_and_applied_once(db, warehouse):
    pipeline = Pipeline(db, warehouse, "crates", flush_bytes="20kB", history=True)
    pipeline.wait()
    crates.insert_wide(db, 2000)
    wait_until("it has begun", lambda: warehouse.sql("SELECT * FROM crates LIMIT 1"))
    faults.crash_server(pipeline)
    assert_equal(pipeline, "crates")
    assert warehouse.sql("SELECT count(*) FROM crates__history") == [(2000,)]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_soft_delete_keeps_the_values(db, warehouse, identity):
    db.sql(f"ALTER TABLE crates REPLICA IDENTITY {identity}")
    crates.insert(db, [1, 2, 3])
    pipeline = Pipeline(db, warehouse, "crates", soft_delete=True)
    pipeline.wait()
    each(db, "DELETE FROM crates WHERE id = 1", "UPDATE crates SET qty = 7 WHERE id = 2",
         "DELETE FROM crates WHERE id = 2", "UPDATE crates SET id = 4")
    assert copied(pipeline, "SELECT * FROM crates ORDER BY id") == [
        (1, 1, "a note", True), (2, 7, "a note", True), (3, 1, "a note", True),
        (4, 1, "a note", False)]
    db.sql("INSERT INTO crates VALUES (1, 5, NULL)")
    assert copied(pipeline, "SELECT * FROM crates WHERE id = 1") == [(1, 5, None, False)]


def test_table_options_apply(db, warehouse):
    schema = warehouse.database
    pipeline = Pipeline(db, warehouse, destination_schema=schema, skip="delete",
                        system_columns="operation", static_columns={"shop": "north"})
    db.sql("SELECT cdc.add_table(%s, 'crates', alias => 'boxes', exclude => '{note}')",
           pipeline.name)
    pipeline.wait()
    each(db, "INSERT INTO crates VALUES (1, 1), (2, 2)", "UPDATE crates SET qty = 3 WHERE id = 2",
         "DELETE FROM crates")
    pipeline.call("backfill", "crates")
    assert copied(pipeline, f"SELECT * FROM {schema}.boxes ORDER BY id") == [
        (1, 1, "north", "c"), (2, 3, "north", "u")]
    assert db.value("SELECT topic FROM cdc.tables") == f"{schema}.boxes"


def test_documented_query_gives_the_table_as_of_a_time(db, warehouse):
    manual = (Path(__file__).parents[1] / "docs/databases.md").read_text()
    (query,) = re.findall(r"```sql\n(SELECT[^`]*__history[^`]*);\n```", manual)
    crates.insert(db, [1, 2])
    pipeline = Pipeline(db, warehouse, "crates", history=True)
    pipeline.wait()
    states = []
    for statement in ["UPDATE crates SET qty = 2", "DELETE FROM crates WHERE id = 1",
                      "UPDATE crates SET id = 3", "TRUNCATE crates",
                      "INSERT INTO crates VALUES (1, 8, 'again')"]:
        db.sql(statement)
        states.append((db.value("SELECT (now() AT TIME ZONE 'UTC')::text"),
                       db.sql("SELECT * FROM crates ORDER BY id")))
    assert "".join(letter for (letter,) in copied(
        pipeline, "SELECT __artie_operation FROM crates__history ORDER BY __artie_position"
    )) == "rruuddctc"
    for moment, rows in states:
        assert sorted(warehouse.sql(query.replace("2027-01-01 12:00", moment))) == rows


@pytest.mark.parametrize("soft_delete", [False, True])
def test_full_backfill_sweeps_what_the_source_no_longer_has(db, warehouse, soft_delete):
    db.sql("""CREATE TABLE parts (id int PRIMARY KEY, qty int) PARTITION BY RANGE (id);
              CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
              CREATE TABLE high PARTITION OF parts DEFAULT;
              INSERT INTO parts SELECT generate_series(0, 39), 0""")
    pipeline = Pipeline(db, warehouse, "parts", soft_delete=soft_delete)
    pipeline.wait()
    db.sql("DROP TABLE low")
    pipeline.call("set_option", "backfill_rate", "20")
    pipeline.call("backfill", "parts")
    wait_until("it is under way", lambda: db.value(
        "SELECT rows_done FROM cdc.backfills ORDER BY id DESC LIMIT 1"))
    each(db, "UPDATE parts SET qty = 1 WHERE id = 39", "INSERT INTO parts VALUES (5, 5), (40, 0)")
    faults.kill_shipper(pipeline)
    live = "WHERE NOT __artie_delete" if soft_delete else ""
    assert copied(pipeline, f"SELECT id, qty FROM parts {live} ORDER BY id") == db.sql(
        "SELECT * FROM parts ORDER BY id")
    assert len(warehouse.sql("SELECT * FROM parts")) == (41 if soft_delete else 32)


def test_table_without_a_key_stays_equal_through_a_backfill(db, warehouse):
    db.sql("""CREATE TABLE log (n int, doc json, note text); ALTER TABLE log REPLICA IDENTITY FULL;
              INSERT INTO log SELECT g % 10, '{}', NULL FROM generate_series(1, 30) g""")
    pipeline = Pipeline(db, warehouse, "log")
    each(db, "UPDATE log SET note = 'a' WHERE n < 3", "INSERT INTO log VALUES (1, '{}', 'a')",
         "DELETE FROM log WHERE ctid = (SELECT min(ctid) FROM log WHERE n = 5)")
    assert_equal(pipeline, "log", "n, note")

    pipeline.call("set_option", "backfill_rate", "20")
    with db.connect() as session, session.transaction():
        session.execute("INSERT INTO log VALUES (77, '{}', 'under way')")
        pipeline.call("backfill", "log")
        wait_until("it has begun", lambda: len(warehouse.sql("SELECT * FROM log")) < 30)
    assert_equal(pipeline, "log", "n, note")


def test_backfill_does_not_double_a_table_without_a_key(db, warehouse):
    db.sql("CREATE TABLE log (n int); INSERT INTO log VALUES (1)")
    pipeline = Pipeline(db, warehouse, "log", skip="update,delete")
    assert_equal(pipeline, "log")
    pipeline.call("backfill", "log")
    assert "double rows or lose some" in failure(pipeline)
    warehouse.sql("DELETE FROM log")
    pipeline.call("resume")
    assert_equal(pipeline, "log")


def events(db, warehouse, identity="FULL", **options):
    db.sql(f"""CREATE TABLE events (id int PRIMARY KEY, at timestamp NOT NULL, note text);
               CREATE UNIQUE INDEX both_columns ON events (id, at);
               ALTER TABLE events REPLICA IDENTITY {identity};
               INSERT INTO events VALUES (1, '2027-01-31 23:59', {LARGE}), (2, '2027-02-01', '')""")
    pipeline = Pipeline(db, warehouse)
    db.sql("SELECT cdc.add_table(%s, 'events', options => %s)", pipeline.name, json.dumps(options))
    pipeline.wait()
    return pipeline


@pytest.mark.parametrize("identity", ["FULL", "USING INDEX both_columns"])
def test_row_moves_between_soft_partitions(db, warehouse, identity):
    pipeline = events(db, warehouse, identity, soft_partition_column="AT", soft_delete=True,
                      history=True)
    each(db, "UPDATE events SET at = '2027-03-05' WHERE id = 1", "ALTER TABLE events ADD qty int",
         "ALTER TABLE events RENAME note TO remark", "UPDATE events SET qty = 1 WHERE id = 2")
    assert_equal(pipeline, "events", "id, at, remark, qty")
    assert {table: [id for (id,) in warehouse.sql(f"SELECT id FROM {table}")]
            for table in warehouse.tables() if re.match("events_[^_]", table)} == {
        "events_2027_01": [], "events_2027_02": [2], "events_2027_03": [1], "events_default": []}
    assert warehouse.sql("SELECT __artie_operation FROM events__history WHERE id = 1"
                         " ORDER BY __artie_position") == [("r",), ("u",)]

    warehouse.sql("DROP TABLE events_2027_03 CASCADE")
    db.sql("UPDATE events SET qty = 2 WHERE id = 2")
    assert copied(pipeline, "SELECT id, qty FROM events") == [(2, 2)]

    db.sql("TRUNCATE events")
    assert copied(pipeline, "SELECT * FROM events") == []


@pytest.mark.parametrize("merge_steps", [1, 2])
def test_deleted_key_comes_back_in_its_soft_partition(db, warehouse, merge_steps):
    pipeline = events(db, warehouse, soft_partition_column="at", soft_delete=True)
    pipeline.call("set_option", "merge_steps", str(merge_steps))
    db.sql("""INSERT INTO events VALUES (3, '2027-02-01', 'a'), (4, '2027-02-01', 'a');
              DELETE FROM events WHERE id > 1;
              INSERT INTO events SELECT generate_series(2, 4), '2027-02-05', 'b';
              UPDATE events SET note = 'c' WHERE id IN (2, 3); DELETE FROM events WHERE id = 4""")
    assert copied(pipeline, "SELECT id, note, __artie_delete FROM events WHERE id > 1"
                            " ORDER BY id") == [(2, "c", False), (3, "c", False), (4, "b", True)]


def test_soft_partitions_by_day_cannot_change_their_period(db, warehouse):
    pipeline = events(db, warehouse, soft_partition_column="at", soft_partition_period="Daily")
    assert warehouse.tables() == [
        "events", "events_2027_01_31", "events_2027_02_01", "events_default"]
    pipeline.call("set_table_option", "events", "soft_partition_period", "monthly")
    db.sql("UPDATE events SET note = 'x'")
    with pytest.raises(psycopg.Error, match="split in another way"):
        pipeline.wait()


def test_view_and_partitions_come_back(db, warehouse):
    pipeline = events(db, warehouse, soft_partition_column="at")
    db.sql("ALTER TABLE events ADD qty int")
    for call in ["exclude_columns", "reset_columns"]:
        pipeline.call(call, "events", "{note}")
        db.sql("UPDATE events SET qty = 1")
        pipeline.wait()
    for table in warehouse.tables()[1:]:
        warehouse.sql(f"DROP TABLE {table} CASCADE")
    db.sql("UPDATE events SET qty = 2 WHERE id = 2")
    assert_equal(pipeline, "events")


def test_update_of_a_row_that_was_never_copied_brings_its_large_value(db, warehouse):
    db.sql(f"INSERT INTO crates VALUES (1, 1, {LARGE})")
    pipeline = Pipeline(db, warehouse, "crates", backfill=False)
    db.sql("UPDATE crates SET qty = 2")
    assert_equal(pipeline, "crates")


@only_postgres
def test_merge_predicates_go_by_the_order_of_the_copy(db, warehouse):
    for side in [db, warehouse]:
        side.sql("CREATE TYPE stage AS ENUM ('new', 'done')")
    # A server without ICU has only the enum to show it.
    ((collation,),) = warehouse.sql(
        "SELECT max(collname) FROM pg_collation WHERE collname IN ('C', 'und-x-icu')")
    warehouse.sql(f"""SET ROLE {warehouse.database};
                      CREATE TABLE jobs (id int, s stage, name text COLLATE "{collation}")""")
    db.sql("""CREATE TABLE jobs (id int PRIMARY KEY, s stage NOT NULL, name text NOT NULL);
              ALTER TABLE jobs REPLICA IDENTITY FULL;
              INSERT INTO jobs VALUES (1, 'new', 'a'), (2, 'done', 'B')""")
    pipeline = Pipeline(db, warehouse, "jobs")
    pipeline.call("set_table_option", "jobs", "merge_predicates", "s, name")
    assert_equal(pipeline, "jobs")
    db.sql("DELETE FROM jobs")
    assert copied(pipeline, "TABLE jobs") == []


@only_postgres
@pytest.mark.parametrize("options", [{}, {"merge_predicates": "day"}], ids=["range", "predicate"])
def test_stale_statistics_do_not_make_a_merge_quadratic(db, warehouse, options):
    warehouse.sql(f"""
        ALTER ROLE {warehouse.database} SET session_preload_libraries = auto_explain;
        ALTER ROLE {warehouse.database} SET auto_explain.log_min_duration = 0;
        ALTER ROLE {warehouse.database} SET auto_explain.log_analyze = on;
        SET ROLE {warehouse.database};
        CREATE TABLE visits (id int, day int, n int) WITH (autovacuum_enabled = off)""")
    db.sql("""CREATE TABLE visits (id int PRIMARY KEY, day int NOT NULL, n int);
              ALTER TABLE visits REPLICA IDENTITY FULL;
              INSERT INTO visits SELECT g * 100000, g FROM generate_series(1, 20000) g""")
    pipeline = Pipeline(db, warehouse, "visits")
    for name, value in options.items():
        pipeline.call("set_table_option", "visits", name, value)
    pipeline.wait()
    warehouse.sql("ANALYZE visits")
    db.sql("INSERT INTO visits SELECT g, g FROM generate_series(50000001, 50003000) g")
    pipeline.wait()
    before = len(warehouse.server.log())
    db.sql("""INSERT INTO visits VALUES (50003001, 50003001);
              UPDATE visits SET n = 1 WHERE day > 1e6;
              DELETE FROM visits WHERE id > 5e7 AND day > 1e6 AND id % 2 = 0""")
    assert_equal(pipeline, "visits")
    steps = re.findall(r"rows=([\d.]+) loops=(\d+)", warehouse.server.log()[before:])
    assert 1000 < max(float(rows) * int(loops) for rows, loops in steps) < 30_000


@only_postgres
def test_triggers_of_a_copy_are_planned_as_usual(db, warehouse):
    crates.insert(db, range(2000))
    pipeline = Pipeline(db, warehouse, "crates")
    pipeline.wait()
    warehouse.sql("""
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN new.note := current_setting('enable_nestloop'); RETURN new; END $$;
        CREATE TRIGGER note BEFORE UPDATE ON crates FOR EACH ROW EXECUTE FUNCTION note()""")
    db.sql("UPDATE crates SET qty = 2")
    assert copied(pipeline, "SELECT DISTINCT note FROM crates") == [("on",)]


@only_postgres
@pytest.mark.parametrize("soft_delete", [False, True])
@pytest.mark.parametrize("options", [{}, {"merge_predicates": "day"}, {"merge_steps": 9}], ids=str)
def test_key_that_becomes_an_equal_one(db, warehouse, options, soft_delete):
    db.sql("""CREATE TABLE visits (id numeric PRIMARY KEY, day int NOT NULL, n int);
              ALTER TABLE visits REPLICA IDENTITY FULL;
              INSERT INTO visits VALUES (7, 1, 1)""")
    pipeline = Pipeline(db, warehouse, "visits", flush_rows=1, soft_delete=soft_delete,
                        merge_steps=options.get("merge_steps", 1))
    if "merge_predicates" in options:
        pipeline.call("set_table_option", "visits", "merge_predicates", "day")
    pipeline.wait()
    db.sql("""INSERT INTO visits VALUES (8, 1, 1), (9, 1, 1); UPDATE visits SET id = id + 0.0;
              UPDATE visits SET id = id + 0.00; UPDATE visits SET n = 2;
              DELETE FROM visits WHERE id = 9""")
    live = "NOT __artie_delete" if soft_delete else "true"
    assert copied(pipeline, f"SELECT id::text, n FROM visits WHERE {live} ORDER BY 1") == [
        ("7.00", 2), ("8.00", 2)]


def merge_by_predicate(db, warehouse):
    pipeline = events(db, warehouse, merge_predicates="at")
    each(db, "UPDATE events SET at = '2027-02-02' WHERE id = 1")
    assert copied(pipeline, "SELECT id, at FROM events ORDER BY id") == [
        (1, datetime(2027, 2, 2)), (2, datetime(2027, 2, 1))]
    db.sql("UPDATE events SET note = 'pruned'")
    assert_equal(pipeline, "events")


@only_postgres
def test_merge_predicate_prunes_on_postgresql(db, warehouse):
    warehouse.sql(f"""
        ALTER ROLE {warehouse.database} SET session_preload_libraries = auto_explain;
        ALTER ROLE {warehouse.database} SET auto_explain.log_min_duration = 0;
        SET ROLE {warehouse.database};
        CREATE TABLE events (id int, at timestamp, note text) PARTITION BY RANGE (at);
        CREATE TABLE january PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2027-02-01');
        CREATE TABLE february PARTITION OF events FOR VALUES FROM ('2027-02-01') TO (MAXVALUE)""")
    merge_by_predicate(db, warehouse)
    plan = re.findall(r"Update on events t.*?(?=\n\S|\Z)", warehouse.server.log(), re.DOTALL)[-1]
    assert "february" in plan and "january" not in plan


@only_mysql
def test_merge_predicate_prunes_on_mysql(db, warehouse):
    warehouse.sql("""
        CREATE TABLE events (id int, at datetime(6), note longtext, PRIMARY KEY (id, at))
        PARTITION BY RANGE COLUMNS (at) (PARTITION january VALUES LESS THAN ('2027-02-01'),
                                         PARTITION february VALUES LESS THAN (MAXVALUE))""")
    warehouse.sql("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1")
    merge_by_predicate(db, warehouse)
    warehouse.sql("SET GLOBAL general_log = 0")

    # The shipper's last merge, once more.
    said = [text for (text,) in warehouse.sql("SELECT argument FROM mysql.general_log")]
    update = [text for text in said if text.startswith("UPDATE cdc_staged")][-1]
    with warehouse.connect() as session, session.cursor() as cursor:
        for statement in [text for text in said if f" {update.split()[1]} (" in text]:
            cursor.execute(statement)
        cursor.execute(f"EXPLAIN PARTITIONS {update}")
        assert [row[3] for row in cursor.fetchall() if row[2] == "t"] == ["february"]


def test_multi_step_merge_that_is_killed_between_steps(db, warehouse):
    pipeline = Pipeline(db, warehouse, "crates", flush_rows=1, merge_steps=4, flush_interval="1h",
                        history=True)
    pipeline.wait()
    each(db, f"INSERT INTO crates VALUES (1, 1, {LARGE}), (2, 1, '')", "UPDATE crates SET qty = 2",
         "DELETE FROM crates WHERE id = 2")
    wait_until("three steps are taken", lambda: db.value(
        "SELECT deletes FROM cdc.table_status"))
    assert warehouse.sql("SELECT * FROM crates") == []
    faults.kill_shipper(pipeline)
    assert warehouse.sql("SELECT * FROM crates") == []

    db.sql("UPDATE crates SET qty = 3")
    wait_until("the fourth merges them", lambda: warehouse.sql("SELECT * FROM crates"))
    assert warehouse.sql("SELECT * FROM crates") == db.sql("SELECT * FROM crates")
    assert warehouse.sql("SELECT count(*) FROM crates__history") == [(6,)]


def test_hostile_names_and_values_stay_data(db, warehouse):
    table, column = """t"; DROP TABLE crates; -- '`%s\\""", """c'"); %n `日本` \\"""
    values = ["'); DROP TABLE crates; --", "\\", "\\N", "\\.", "a\tb\r\n", "NULL", "😀", "a", "A",
              "a ", "__debezium_unavailable_value", "%s %n", ""]
    table, column = ('"' + name.replace('"', '""') + '"' for name in [table, column])
    db.sql(f"CREATE TABLE {table} ({column} text PRIMARY KEY, kind text, lacks text, c0 int)")
    pipeline = Pipeline(db, warehouse, table, history=True)
    pipeline.wait()
    db.sql(f"INSERT INTO {table.replace('%', '%%')} SELECT v, v, v FROM unnest(%s::text[]) v",
           values)
    assert_equal(pipeline, table)
    each(db, f"UPDATE {table} SET kind = kind || lacks", f"DELETE FROM {table} WHERE lacks = 'a'",
         f"ALTER TABLE {table} RENAME c0 TO \"'\"", f"UPDATE {table} SET \"'\" = 1")
    assert_equal(pipeline, table)
    assert len(warehouse.sql(f"SELECT {column} FROM {table}")) == len(values) - 1
