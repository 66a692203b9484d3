"""JSONL, CSV and Parquet, in a directory and in S3."""

import gzip

import pytest

import crates
import faults
from copies import each, failure, trouble
from harness.lake import KEY, Bucket, Directory
from harness.pipeline import Pipeline
from harness.system import wait_until
from lakes import LARGE, assert_typed, create_typed, stored

pytestmark = pytest.mark.embedded_broker
row_formats = pytest.mark.parametrize("file_format", ["csv", "parquet"])


def ids(pipeline):
    return [line["payload"]["after"]["id"] for line in stored(pipeline)]


def test_jsonl_has_one_envelope_a_line(db, place):
    crates.insert(db, [1])
    pipeline = Pipeline(db, place, "crates")
    pipeline.wait()
    (shown,) = db.column("SELECT value::jsonb FROM cdc.preview(%s, 'crates')", pipeline.name)
    each(db, "UPDATE crates SET note = E'two\\nlines'", "DELETE FROM crates", "TRUNCATE crates")

    lines = stored(pipeline)
    assert [line["payload"]["op"] for line in lines] == list("rudt")
    assert lines[0]["schema"] == shown["schema"]
    assert lines[1]["payload"]["after"] == {"id": 1, "qty": 1, "note": "two\nlines"}
    assert all(name.endswith(".jsonl") for name in place.names() if not name.startswith("_cdc/"))
    assert db.value("SELECT bool_and(ok) FROM cdc.check(%s)", pipeline.name)
    assert not [name for name in place.names() if "staged" in name or "probe" in name]


@pytest.mark.lake
@row_formats
def test_rows_have_operation_and_position_and_keep_null_from_empty(db, place, file_format):
    notes = [None, "", 'a,"b"\r\nc', "\\.", "NULL"]
    pipeline = Pipeline(db, place, "crates", file_format=file_format, file_compression="gzip",
                        backfill=False)
    db.sql("INSERT INTO crates SELECT id, NULL, note"
           " FROM unnest(%s::text[]) WITH ORDINALITY AS given (note, id)", notes)
    each(db, f"UPDATE crates SET note = {LARGE} WHERE id = 1",
         "UPDATE crates SET qty = 2 WHERE id = 1", "UPDATE crates SET id = 9 WHERE id = 2",
         "TRUNCATE crates")
    large = db.value(f"SELECT {LARGE}")

    rows = stored(pipeline)
    assert [(row["__artie_operation"], row["id"], row["note"]) for row in rows[:6]] == [
        *(("c", id, note) for id, note in enumerate(notes, 1)), ("u", 1, large)]
    assert rows[6]["note"] == large or rows[6]["__artie_unavailable"] == '["note"]'
    assert [(row["__artie_operation"], row["id"]) for row in rows[7:]] == [
        ("d", 2), ("c", 9), ("t", None)]
    positions = [row["__artie_position"] for row in rows]
    assert positions == sorted(set(positions))


@pytest.mark.lake
def test_parquet_has_faithful_types(db):
    create_typed(db)
    pipeline = Pipeline(db, Directory(), "typed", file_format="parquet")
    assert_typed(stored(pipeline, pipeline.topic("typed")))


@pytest.mark.lake
@row_formats
def test_another_set_of_columns_begins_another_file(db, file_format):
    pipeline = Pipeline(db, Directory(), "crates", file_format=file_format, backfill=False)
    each(db, "INSERT INTO crates VALUES (1); ALTER TABLE crates RENAME qty TO amount;"
             "INSERT INTO crates VALUES (2)")
    assert [list(row)[1] for row in stored(pipeline)] == ["qty", "amount"]


@pytest.mark.lake
def test_a_value_that_parquet_cannot_hold_is_named_and_can_be_set_aside(db):
    db.sql("ALTER TABLE crates ADD price numeric(5,2)")
    pipeline = Pipeline(db, Directory(), "crates", file_format="parquet", backfill=False)
    db.sql("INSERT INTO crates (id, price) VALUES (1, 'NaN'), (2, 1)")
    assert "price" in failure(pipeline)
    pipeline.call("set_option", "on_error", "dead_letter")
    pipeline.call("resume")
    assert [row["id"] for row in stored(pipeline)] == [2]
    (letters,) = {name.split("/")[0] for name in pipeline.broker.names() if "dead" in name}
    assert len(stored(pipeline, letters)) == 1


def test_gzip_is_one_stream_a_file(db):
    pipeline = Pipeline(db, Directory(), "crates", file_compression="gzip", backfill=False)
    crates.insert_wide(db, 3000)
    pipeline.wait()
    (file,) = pipeline.broker.path.rglob("*.jsonl.gz")
    assert gzip.decompress(file.read_bytes()).count(b"\n") == 3000


@pytest.mark.parametrize("backfill", [False, True])
def test_files_rotate_by_rows(db, backfill):
    place = Directory()
    crates.insert(db, range(25 * backfill))
    pipeline = Pipeline(db, place, "crates", flush_rows=10, flush_interval="1h", backfill=backfill,
                        backfill_markers=False, backfill_chunk_rows=3)
    crates.insert(db, range(0 if backfill else 25))
    wait_until("two are full", lambda: len(place.files(pipeline.topic("crates"))) >= 2)
    assert ids(pipeline) == list(range(25))
    assert list(map(len, place.files(pipeline.topic("crates")))) == [10, 10, 5]


def test_files_rotate_by_bytes_and_by_time(db):
    place = Directory()
    pipeline = Pipeline(db, place, "crates", flush_bytes="10kB", flush_interval="1s", schemas=False,
                        backfill=False)
    crates.insert_wide(db, 30)
    wait_until("all are there", lambda: sum(map(len, place.files(pipeline.topic("crates")))) == 30)
    sizes = [path.stat().st_size for path in sorted(place.path.rglob("*.jsonl"))]
    assert len(sizes) == 3 and all(9000 < size < 12000 for size in sizes[:2])


@pytest.mark.short
def test_a_crash_between_two_files_of_a_flush_doubles_and_loses_nothing(db):
    place = Directory()
    db.sql("CREATE TABLE lids (id int PRIMARY KEY)")
    pipeline = Pipeline(db, place, "crates", "lids", backfill=False, flush_interval="100ms")
    obstacle = place.path / pipeline.topic("lids")
    obstacle.touch()
    db.sql("INSERT INTO crates VALUES (1); INSERT INTO lids VALUES (1)")
    trouble(pipeline, "Not a directory")
    assert len(place.files(pipeline.topic("crates"))) == 1
    faults.crash_server(pipeline)
    obstacle.unlink()
    assert ids(pipeline) == [1]
    assert len(stored(pipeline, pipeline.topic("lids"))) == 1


def test_a_shipper_that_was_replaced_cannot_commit(db):
    place = Directory()
    pipeline = Pipeline(db, place, "crates", backfill=False)
    pipeline.wait()
    (ledger,) = place.path.rglob("ledger")
    ledger.write_text(ledger.read_text().replace("\n0 ", "\n1 "))
    crates.insert(db, [1])
    assert ids(pipeline) == [1]
    assert "another worker has taken the destination over" in db.server.log()
    assert not list(place.path.rglob("staged-*"))


def test_no_name_leaves_the_directory(db):
    place = Directory()
    db.sql('CREATE TABLE "/../../x" (id int PRIMARY KEY)')
    place.url += "/inner"
    pipeline = Pipeline(db, place, '"/../../x"', backfill=False, topic_prefix="..x")
    db.sql('INSERT INTO "/../../x" VALUES (1)')
    pipeline.wait()
    assert [name.split("/")[:2] for name in place.names() if name.endswith("jsonl")] == [
        ["inner", "%2E.x.public._.._.._x"]]


def test_a_full_disk_shows_and_loses_nothing(db, preload):
    place = Directory()
    preload("full_disk", CDC_DISK=str(place.path))
    pipeline = Pipeline(db, place, "crates", backfill=False, flush_interval="100ms")
    pipeline.wait()
    (place.path / "full").touch()
    crates.insert(db, range(100))
    trouble(pipeline, "No space left on device")
    (place.path / "full").unlink()
    assert ids(pipeline) == list(range(100))


@pytest.mark.lake
def test_a_wrong_key_a_missing_bucket_and_an_outage_show_and_lose_nothing(db, seaweedfs):
    place = Bucket(seaweedfs)
    pipeline = Pipeline(db, Bucket(seaweedfs, "missing"), "crates", backfill=False,
                        flush_interval="100ms")
    crates.insert(db, [1])
    trouble(pipeline, "NoSuchBucket")
    pipeline.call("set_secret", "s3.secret_access_key", "wrong", "true")
    pipeline.broker = place
    pipeline.call("set_destination", place.url, "false")
    trouble(pipeline, "SignatureDoesNotMatch")
    assert not db.value("SELECT bool_and(ok) FROM cdc.check(%s)", pipeline.name)
    pipeline.call("set_secret", "s3.secret_access_key", f" {KEY}\n", "true")
    assert ids(pipeline) == [1]
    seaweedfs.down()
    crates.insert(db, [2])
    trouble(pipeline, "cannot reach")
    seaweedfs.up()
    assert ids(pipeline) == [1, 2]
    assert KEY not in db.server.log()


@pytest.mark.lake
def test_an_endpoint_that_is_no_store_fails_the_check(db, seaweedfs):
    place = Bucket(seaweedfs)
    place.url = place.url.replace(seaweedfs.endpoint, seaweedfs.catalog)
    pipeline = Pipeline(db, place, "crates")
    trouble(pipeline, "status 404")
    assert not db.value("SELECT ok FROM cdc.check(%s) WHERE item ~ 'destination'", pipeline.name)
