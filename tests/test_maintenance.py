"""The health of Iceberg tables, packing their files, and expiring their snapshots."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import crates
from harness.pipeline import Pipeline
from harness.system import wait_until
from lakes import assert_mirrored

pytestmark = pytest.mark.lake


def after_commits(db, lake, count, **options):
    pipeline = Pipeline(db, lake, "crates", backfill=False, **options)
    for number in range(count):
        crates.insert(db, range(28 * number, 28 * (number + 1)))
        pipeline.wait()
    return pipeline


def health(db):
    (row,) = db.sql("SELECT * FROM cdc.table_health WHERE tbl = 'crates'::regclass")
    return row


def maintain(pipeline):
    (row,) = pipeline.db.sql("SELECT * FROM cdc.maintain(%s, 'crates')", pipeline.name)
    return row


def on_disk(lake):
    location = Path(lake.pyiceberg("metadata", "crates")["location"])
    return {str(path) for path in location.rglob("*") if path.suffix in (".avro", ".parquet")}


@pytest.mark.embedded_broker
def test_52_small_commits_become_one_file(db, lake):
    pipeline = after_commits(db, lake, 52, snapshot_retention=0)
    before = health(db)
    assert (before.data_files, before.snapshots, before.verdict) == (52, 52, "SMALL_FILES")

    run = maintain(pipeline)
    assert (run.files_before, run.files_after, run.snapshots_after) == (52, 1, 1)
    assert run.bytes_before == before.bytes and run.bytes_after == health(db).bytes < before.bytes
    assert run.files_removed == 3 * 52 and run.duration.total_seconds() > 0
    assert health(db).verdict == "HEALTHY" and len(lake.pyiceberg("planned", "crates")) == 1
    assert db.sql("TABLE cdc.maintenance_runs") == [run]
    assert_mirrored(pipeline)
    db.sql("UPDATE crates SET qty = 2 WHERE id % 2 = 0")
    assert_mirrored(pipeline)
    assert health(db).verdict == "MANY_DELETES"
    maintain(pipeline)
    assert list(lake.pyiceberg("planned", "crates").values()) == [0]
    assert_mirrored(pipeline)


@pytest.mark.embedded_broker
def test_the_schedule_packs_small_files_and_spares_large_ones(db, lake):
    db.sql("INSERT INTO crates SELECT id, 1, md5(id::text) FROM generate_series(1, 5000) id")
    pipeline = Pipeline(db, lake, "crates", target_file_size="50kB")
    pipeline.wait()
    (large,) = lake.pyiceberg("planned", "crates")
    for id in range(1, 4):
        db.sql(f"UPDATE crates SET qty = 2 WHERE id = {id}")
        pipeline.wait()
    pipeline.call("set_option", "maintenance_interval", "100ms")
    (run,) = wait_until("it has run", lambda: db.sql("TABLE cdc.maintenance_runs"))
    assert (run.is_scheduled, run.files_before, run.files_after) == (True, 7, 3)
    assert large in lake.pyiceberg("planned", "crates")
    assert_mirrored(pipeline)

    pipeline.call("set_secret", "s3.secret_access_key", "wrong", "true")
    wait_until("the failure is recorded", lambda: db.sql(
        "SELECT 1 FROM cdc.maintenance_runs WHERE error LIKE '%SignatureDoesNotMatch%'"))


@pytest.mark.embedded_broker
def test_files_are_packed_toward_the_target_size_over_several_commits(db, lake):
    db.sql("INSERT INTO crates SELECT id, 1, md5(id::text) FROM generate_series(1, 12000) id")
    pipeline = Pipeline(db, lake, "crates", flush_rows=200, target_file_size="15kB")
    pipeline.wait()
    maintain(pipeline)
    assert 16 < health(db).data_files <= 30 and health(db).average_file_bytes < 15 * 1024
    assert_mirrored(pipeline)


@pytest.mark.java
def test_maintenance_that_is_killed_halfway_is_finished_by_the_next(db, reference):
    pipeline = after_commits(db, reference, 52, snapshot_retention=0)
    reference.fault("hold", "crates").touch()
    with ThreadPoolExecutor() as pool, db.connect() as session:
        run = pool.submit(session.execute, "SELECT cdc.maintain(%s)", [pipeline.name])
        held = reference.await_held("crates")
        backend = session.info.backend_pid
        os.kill(int(Path(f"/proc/{backend}/task/{backend}/children").read_text()), signal.SIGKILL)
        with pytest.raises(psycopg.OperationalError, match="ended unexpectedly"):
            run.result()
    assert_mirrored(pipeline)
    assert maintain(pipeline).files_after == 1
    held.unlink()
    assert_mirrored(pipeline)
    assert len(list((db.server.dir / "data/base/pgsql_tmp").iterdir())) == 1


@pytest.mark.java
def test_rows_that_change_during_maintenance_stay_changed(db, reference):
    pipeline = after_commits(db, reference, 3)
    db.sql("DELETE FROM crates WHERE id % 5 = 0")
    pipeline.wait()
    reference.fault("hold", "crates").touch()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(maintain, pipeline)
        held = reference.await_held("crates")
        db.sql("UPDATE crates SET qty = 2 WHERE id % 7 = 0; DELETE FROM crates WHERE id % 11 = 0")
        pipeline.wait()
        held.unlink()
    assert run.result().files_after == 3
    assert_mirrored(pipeline)


@pytest.mark.java
def test_only_files_that_nothing_refers_to_are_removed(db, reference):
    pipeline = after_commits(db, reference, 2)
    tagged = reference.pyiceberg("tag", "crates")
    db.sql("DELETE FROM crates WHERE id > 3")
    pipeline.wait()
    run = maintain(pipeline)
    assert (run.snapshots_after, run.files_removed) == (4, 0)

    (packed,) = map(Path, reference.pyiceberg("planned", "crates"))
    prefix, long_ago = packed.name[:14], "8000-8000-000000000000"
    old, young, foreign = map(packed.with_stem, [
        prefix + long_ago, packed.stem[:-8] + "0" * 8, "00000000-0000-" + long_ago])
    for path in [old, young, foreign]:
        path.touch()
    pipeline.call("set_option", "snapshot_retention", "0")
    reference.pyiceberg("set_property", "crates", "gc.enabled", "false")
    assert maintain(pipeline).files_removed == 0
    reference.pyiceberg("set_property", "crates", "gc.enabled", "true")
    assert maintain(pipeline).snapshots_after == 2
    assert on_disk(reference) == {
        *reference.pyiceberg("referenced", "crates"), str(young), str(foreign)}
    assert len(reference.pyiceberg("scan", "crates", snapshot_id=tagged)) == 56
    assert_mirrored(pipeline)


@pytest.mark.java
def test_a_broken_table_keeps_no_other_from_its_turn(db, reference):
    pipeline = after_commits(db, reference, 2, history=True)
    Path(reference.pyiceberg("metadata", "crates")["snapshots"][-1]["manifest-list"]).unlink()
    assert db.sql("SELECT verdict, error ~ 'No such file' FROM cdc.table_health ORDER BY copy") == [
        ("UNKNOWN", True), ("HEALTHY", None)]
    assert db.column("SELECT files_after FROM cdc.maintain(%s)", pipeline.name) == [None, 1]
