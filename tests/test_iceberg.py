"""Iceberg tables in S3, as pyiceberg reads them."""

import json
import random

import pytest

import crates
from copies import each, failure, trouble
from harness.lake import KEY
from harness.pipeline import Pipeline
from harness.system import wait_until
from lakes import LARGE, TYPES, assert_mirrored, assert_typed, create_typed, fields, scanned

pytestmark = [pytest.mark.embedded_broker, pytest.mark.lake]


@pytest.fixture
def pipeline(db, lake):
    crates.insert(db, [1, 2, 3])
    pipeline = Pipeline(db, lake, "crates")
    pipeline.wait()
    return pipeline


def test_changes_become_position_deletes_in_one_commit_a_flush(db, lake, pipeline):
    before = len(lake.pyiceberg("metadata", "crates")["snapshots"])
    each(db, "UPDATE crates SET qty = 2 WHERE id = 1", "UPDATE crates SET qty = 3 WHERE id = 1",
         "DELETE FROM crates WHERE id = 2", "UPDATE crates SET id = 9 WHERE id = 3")
    assert_mirrored(pipeline)

    (snapshot,) = lake.pyiceberg("metadata", "crates")["snapshots"][before:]
    summary = snapshot["summary"]
    assert (summary["total-position-deletes"], summary["total-equality-deletes"]) == ("3", "0")
    assert summary["cdc.source-table"] == "public.crates"
    assert json.loads(summary["cdc.checkpoint"])["lsn"] > 0
    each(db, "TRUNCATE crates; INSERT INTO crates VALUES (4)")
    assert_mirrored(pipeline)
    assert db.value("SELECT bool_and(ok) FROM cdc.check(%s)", pipeline.name)


def test_types_are_faithful_also_after_updates_and_maintenance(db, lake):
    create_typed(db)
    pipeline = Pipeline(db, lake, "typed")
    pipeline.wait()
    assert [type if isinstance(type, str) else [type["element"]]
            for _, type in fields(lake, "typed").values()][1:] == [each[2] for each in TYPES]
    assert_typed(lake.pyiceberg("scan", "typed"))
    db.sql("UPDATE typed SET id = id WHERE id = 2")
    pipeline.wait()
    pipeline.call("maintain", "typed")
    assert_typed(lake.pyiceberg("scan", "typed"))


@pytest.mark.parametrize("key", ["text", "uuid", "numeric(20,2)", "timestamptz", "date"])
def test_rows_are_found_by_any_key(db, lake, key):
    values = {"uuid": "md5(n::text)", "timestamptz": "to_timestamp(n)",
              "date": "CASE n WHEN 5 THEN 'infinity' WHEN 1 THEN '-infinity'"
                      " ELSE current_date + n END"}
    db.sql(f"CREATE TABLE keyed (k {key}, n int, version int, PRIMARY KEY (k, n))")
    db.sql(f"INSERT INTO keyed SELECT ({values.get(key, 'n')})::{key}, n, 0"
           " FROM generate_series(1, 5) n")
    pipeline = Pipeline(db, lake, "keyed", flush_rows=2)
    for n in [1, 3, 5]:
        pipeline.wait()
        db.sql(f"UPDATE keyed SET version = 1 WHERE n = {n}")
    pipeline.wait()
    rows = lake.pyiceberg("scan", "keyed", selected_fields=("n", "version"))
    assert sorted(tuple(row.values()) for row in rows) == [(n, n % 2) for n in range(1, 6)]


def test_bounds_let_a_reader_pass_over_files(db, lake, pipeline):
    crates.insert(db, [-5, 100])
    pipeline.wait()
    assert len(lake.pyiceberg("planned", "crates")) == 2
    assert len(lake.pyiceberg("planned", "crates", row_filter="id < 0")) == 1
    assert lake.pyiceberg("planned", "crates", row_filter="id > 100") == {}


@pytest.mark.parametrize("key, steps", [("", 1), ("", 4), ("PRIMARY KEY", 4)])
def test_seeded_changes_converge(db, lake, key, steps):
    rng = random.Random(steps)
    db.sql(f"CREATE TABLE bag (id int {key}, n int); ALTER TABLE bag REPLICA IDENTITY FULL")
    pipeline = Pipeline(db, lake, "bag", merge_steps=steps, flush_rows=8)
    pipeline.wait()
    one = "ctid = (SELECT min(ctid) FROM bag WHERE id = {0})"
    statements = ["INSERT INTO bag VALUES ({0}, NULL) ON CONFLICT DO NOTHING"] * 2 + [
        f"DELETE FROM bag WHERE {one}", f"UPDATE bag SET n = {{0}} % 2 WHERE {one}",
        "UPDATE bag SET n = n WHERE id = {0}"]
    for _ in range(4):
        each(db, *(rng.choice(statements).format(rng.randrange(12)) for _ in range(40)))
        assert_mirrored(pipeline, "bag")


def test_the_steps_of_a_merge_are_one_commit(db, lake):
    pipeline = Pipeline(db, lake, "crates", merge_steps=3, flush_rows=1, backfill=False)
    each(db, *(f"INSERT INTO crates VALUES ({id})" for id in range(6)))
    assert_mirrored(pipeline)
    assert len(lake.pyiceberg("metadata", "crates")["snapshots"]) == 2


def test_soft_delete_keeps_values_and_history_appends(db, lake):
    db.sql(f"INSERT INTO crates VALUES (1, 1, {LARGE}), (2, 1, 'short')")
    large = db.value(f"SELECT {LARGE}")
    pipeline = Pipeline(db, lake, "crates", soft_delete=True, history=True, merge_steps=2,
                        flush_rows=1, system_columns="operation")
    pipeline.wait()
    pipeline.call("pause")
    each(db, "UPDATE crates SET qty = 2 WHERE id = 1", "DELETE FROM crates")
    pipeline.call("resume")
    assert scanned(pipeline) == [(1, 2, large, "d", True), (2, 1, "short", "d", True)]
    assert scanned(pipeline, "crates__history", "id __artie_operation") == [
        (1, "d"), (1, "r"), (1, "u"), (2, "d"), (2, "r")]
    assert set(lake.pyiceberg("planned", "crates__history").values()) == {0}


def test_columns_evolve_by_field_id(db, lake, pipeline):
    before = fields(lake)
    each(db, "ALTER TABLE crates RENAME qty TO amount", "ALTER TABLE crates DROP note",
         "ALTER TABLE crates ADD note date, ADD tags text[]",
         "INSERT INTO crates VALUES (4, 4, NULL, '{a}')", "ALTER TABLE crates ALTER id TYPE bigint",
         "UPDATE crates SET id = 1::bigint << 40 WHERE id = 1")
    assert scanned(pipeline, columns="id amount note tags") == sorted(
        map(tuple, db.sql("TABLE crates")), key=str)
    after = fields(lake)
    assert after["id"] == (before["id"][0], "long") and after["amount"] == before["qty"]
    assert after["__cdc_dropped_3"] == before["note"] and after["note"][1] == "date"

    pipeline.call("set_option", "drop_columns_after", "0")
    pipeline.call("set_option", "drop_columns", "on")
    db.sql("UPDATE crates SET amount = 7 WHERE id = 2")
    pipeline.wait()
    pipeline.call("maintain", "crates")
    assert_mirrored(pipeline)


def test_a_type_that_cannot_be_widened_stops_until_the_table_is_dropped(db, lake, pipeline):
    db.sql("ALTER TABLE crates ALTER qty TYPE text")
    assert 'column "qty" has type int there and now needs string' in failure(pipeline)
    lake.pyiceberg("drop", "crates")
    pipeline.call("resume")
    assert_mirrored(pipeline)


def test_a_table_that_is_dropped_is_made_anew_and_backfilled(db, lake, pipeline):
    lake.pyiceberg("drop", "crates")
    crates.insert(db, [4])
    assert_mirrored(pipeline)


@pytest.mark.parametrize("soft_delete", [False, True])
def test_a_backfill_sweeps_stale_rows_also_across_maintenance(db, lake, soft_delete):
    crates.insert(db, range(10))
    pipeline = Pipeline(db, lake, "crates", soft_delete=soft_delete, flush_rows=2, skip="delete")
    pipeline.wait()
    db.sql("DELETE FROM crates WHERE id IN (0, 9)")
    pipeline.wait()
    pipeline.call("set_option", "skip", "none")
    pipeline.call("set_option", "backfill_rate", "4")
    pipeline.call("backfill", "crates")
    wait_until("it is under way", lambda: db.value(
        "SELECT rows_done >= 2 FROM cdc.backfills ORDER BY id DESC LIMIT 1"))
    pipeline.call("maintain", "crates")
    pipeline.call("set_option", "backfill_rate", "0")
    kept = [(id, 1, "a note") for id in range(10)]
    assert scanned(pipeline) == (
        [(*row, row[0] in (0, 9)) for row in kept] if soft_delete else kept[1:9])


def test_a_table_of_someone_elses_is_refused_unless_it_is_given(db, lake):
    lake.pyiceberg("create", "crates", [{"id": 7, "qty": 7, "note": "theirs"}])
    crates.insert(db, [1])
    pipeline = Pipeline(db, lake, "crates")
    assert "it has rows that no pipeline wrote" in failure(pipeline)
    pipeline.call("set_option", "take_over_tables", "on")
    pipeline.call("resume")
    assert_mirrored(pipeline)
    assert "it belongs to" in failure(Pipeline(db, lake, "crates"))


def test_a_wrong_key_shows_and_loses_nothing(db, lake, pipeline):
    pipeline.call("set_option", "flush_interval", "100ms")
    pipeline.call("set_secret", "s3.secret_access_key", "wrong", "true")
    db.sql("DELETE FROM crates WHERE id = 1")
    trouble(pipeline, "SignatureDoesNotMatch")
    pipeline.call("set_secret", "s3.secret_access_key", KEY, "true")
    assert_mirrored(pipeline)


def test_wide_rows_are_delivered_and_packed(db, lake):
    db.sql("INSERT INTO crates SELECT id, 1, id || repeat('x', 10000)"
           " FROM generate_series(1, 50000) id")
    db.sql("INSERT INTO crates VALUES (0, 1, repeat('x', 200000000))")
    pipeline = Pipeline(db, lake, "crates", merge_steps=10)
    pipeline.wait()
    assert db.value("SELECT files_after FROM cdc.maintain(%s)", pipeline.name) == 1
    assert lake.pyiceberg("count", "crates", selected_fields=("id",)) == 50001


def test_a_quiet_table_outlasts_the_expiry_of_the_snapshot_that_its_shipper_knew(db, pipeline):
    pipeline.call("set_option", "snapshot_retention", "0")
    for qty in [2, 3]:
        db.sql("UPDATE crates SET qty = %s", qty)
        pipeline.wait()
        pipeline.call("maintain")
    assert_mirrored(pipeline)
    assert "ERROR" not in db.server.log()
