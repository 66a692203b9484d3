"""Many changed rows with neighbouring keys are deleted and loaded anew, where that is safe."""

import pytest

import crates
from copies import assert_equal, copied, each, only_postgres
from harness.pipeline import Pipeline
from harness.server import Database
from harness.system import wait_until

pytestmark = [pytest.mark.embedded_broker, only_postgres]


def updated_and_deleted(pipeline):
    """By the copy's statistics, which a session reports at the latest when it ends."""
    pipeline.wait()
    pipeline.call("pause")
    return wait_until("they are counted", lambda: pipeline.broker.sql(
        "SELECT n_tup_upd, n_tup_del FROM pg_stat_user_tables"
        " WHERE relname = 'crates' AND n_tup_upd + n_tup_del > 0"))[0]


@pytest.mark.parametrize("kind, low, is_binary", [
    ("smallint", -2 ** 15, True), ("int", -1500, True), ("int", -1500, False),
    ("bigint", -2 ** 63, True), ("bigint", 2 ** 63 - 3001, True), ("bigint", -2 ** 63, False)])
def test_only_the_changed_rows_of_the_range_are_replaced(db, warehouse, kind, low, is_binary):
    db.sql(f"ALTER TABLE crates ALTER id TYPE {kind}")
    if not is_binary:
        db.sql("CREATE TYPE pair AS (a int, b int); ALTER TABLE crates ADD size pair")
    db.sql(f"INSERT INTO crates SELECT ({low}) + g, g FROM generate_series(0, 2999) g")
    pipeline = Pipeline(db, warehouse, "crates")
    pipeline.wait()
    db.sql("UPDATE crates SET note = qty WHERE qty % 3 <> 1; DELETE FROM crates WHERE qty % 10 = 0;"
           "UPDATE crates SET id = id + 1 WHERE qty = 2999")
    assert_equal(pipeline, "crates")
    assert updated_and_deleted(pipeline) == (0, 2100)


@pytest.mark.parametrize("in_copy", [
    "ALTER TABLE crates SET (fillfactor = 50)", "CREATE PUBLICATION onward FOR TABLE crates",
    "SELECT pg_create_logical_replication_slot('onward', 'pgoutput')",
    "CREATE TABLE labels (crate int REFERENCES crates ON DELETE CASCADE)"])
def test_rows_are_updated_where_the_difference_could_show(db, warehouse, in_copy):
    crates.insert(db, range(2000))
    pipeline = Pipeline(db, warehouse, "crates")
    pipeline.wait()
    admin = Database(warehouse.server, warehouse.database)
    admin.sql(in_copy)
    db.sql("UPDATE crates SET qty = 2")
    assert updated_and_deleted(pipeline) == (2000, 0)
    admin.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")


def test_a_column_that_was_just_added_to_the_copy_keeps_its_values(db, warehouse):
    crates.insert(db, range(2000))
    pipeline = Pipeline(db, warehouse, "crates")
    pipeline.wait()
    warehouse.sql("ALTER TABLE crates ADD mine int; UPDATE crates SET mine = 1")
    db.sql("UPDATE crates SET qty = 2")
    assert copied(pipeline, "SELECT sum(qty * mine) FROM crates") == [(4000,)]


def test_a_large_value_that_was_left_alone_stays(db, warehouse):
    crates.insert(db, range(2000))
    each(db, "ALTER TABLE crates ALTER note SET STORAGE EXTERNAL",
         "UPDATE crates SET note = repeat('x', 9000) WHERE id = 7")
    pipeline = Pipeline(db, warehouse, "crates")
    pipeline.wait()
    db.sql("UPDATE crates SET qty = 2")
    assert_equal(pipeline, "crates")
