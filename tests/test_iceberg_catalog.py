"""Iceberg's own catalog: other writers, faults in commits, and logging in."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import crates
import faults
from copies import each, failure, trouble
from harness.lake import ReaderError
from harness.pipeline import Pipeline
from lakes import TYPES, assert_mirrored, create_typed, scanned

pytestmark = [pytest.mark.java, pytest.mark.lake]


@pytest.fixture
def pipeline(db, reference):
    crates.insert(db, [1, 2, 3])
    pipeline = Pipeline(db, reference, "crates", flush_interval="50ms")
    pipeline.wait()
    return pipeline


def test_java_reads_every_type(db, reference):
    create_typed(db)
    Pipeline(db, reference, "typed").wait()
    values, nulls = (list(row.values())[1:] for row in reference.java_rows("typed"))
    in_java = {"double precision": "Infinity", "timestamp": "0001-01-01T00:00:00.000001",
               "timestamptz": "2027-01-01T00:00Z", "numeric(18,9)": "100000000.100000000",
               "bytea": "java.nio.HeapByteBuffer[pos=0 lim=22 cap=22]", "numeric(5,2)[]": "[1.50]",
               "integer[]": "[1, null, 3]", "text[]": "[, null, a, and more than twelve]"}
    assert values == [in_java.get(type, value if isinstance(value, int) else str(value))
                      for type, _, _, value in TYPES]
    assert nulls == [None] * len(TYPES)


def test_a_commit_that_meets_another_writers_is_made_anew(db, reference, pipeline):
    reference.fault("hold", "crates").touch()
    db.sql("UPDATE crates SET qty = 2 WHERE id = 1")
    held = reference.await_held("crates")
    reference.pyiceberg("append", "crates", [{"id": 7, "qty": 7, "note": "theirs"}])
    held.unlink()
    assert scanned(pipeline, columns="id qty") == [(1, 2), (2, 1), (3, 1), (7, 7)]
    assert "ERROR" not in db.server.log()


def test_a_second_writer_and_maintenance_under_load_lose_nothing(db, reference, pipeline):
    def update():
        while not done.wait(0.02):
            # The slower writer would otherwise never get its turn on a busy machine.
            if len(conflicts) < 5:
                db.sql("UPDATE crates SET qty = qty + 1 WHERE id = 1 + qty % 3")
                db.sql("UPDATE crates SET qty = qty + 1")

    done, theirs, conflicts = threading.Event(), [], []
    pipeline.call("set_option", "flush_interval", "200ms")
    pipeline.call("set_option", "maintenance_interval", "500ms")
    with ThreadPoolExecutor() as pool:
        updates = pool.submit(update)
        try:
            while len(theirs) < 10:
                row = {"id": 100 + len(theirs), "qty": 0, "note": "theirs"}
                try:
                    reference.pyiceberg("append", "crates", [row])
                    theirs.append(tuple(row.values()))
                    conflicts.clear()
                except ReaderError as error:
                    conflicts.append(error)
                    assert "CommitFailed" in str(error) and len(conflicts) < 200
        finally:
            done.set()
    updates.result()
    pipeline.call("set_option", "maintenance_interval", "0")
    assert scanned(pipeline) == sorted([*map(tuple, db.sql("TABLE crates")), *theirs], key=str)


@pytest.mark.parametrize("fault", ["refuse", "forget"])
def test_a_flush_of_two_tables_reaches_both_once(db, reference, fault):
    for table in ["one", "two"]:
        db.sql(f"CREATE TABLE {table} (n int); ALTER TABLE {table} REPLICA IDENTITY FULL")
    pipeline = Pipeline(db, reference, "one", "two", flush_interval="50ms")
    pipeline.wait()
    for n, table in enumerate(["one", "two"]):
        reference.fault(fault, table).touch()
        reference.fault("hide", table).touch()
        db.sql(f"INSERT INTO one VALUES ({n}); INSERT INTO two SELECT generate_series(1, 200000)"
               if n == 0 else "INSERT INTO one VALUES (1); DELETE FROM two WHERE n > 3")
        if fault == "refuse":
            trouble(pipeline, "refused on purpose")
            db.server.stop("immediate")
            # A worker may have met the first, and been killed before it said so.
            reference.fault("hide", table).touch()
            db.server.start()
            reference.fault(fault, table).unlink()
        pipeline.wait()
    assert_mirrored(pipeline, "one")
    assert_mirrored(pipeline, "two")
    assert db.server.log().count("on purpose") >= 2 <= db.server.log().count("status 404")
    assert len(list(reference.daemon.dir.glob(f"*/*/pipeline_{pipeline.name}_*/data/*"))) <= 1


@pytest.mark.parametrize("comes_first", [False, True])
def test_the_late_commit_of_a_killed_shipper_doubles_nothing(db, reference, comes_first):
    db.sql("CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL")
    pipeline = Pipeline(db, reference, "log", flush_interval="50ms")
    pipeline.wait()
    reference.fault("hold", "log").touch()
    db.sql("INSERT INTO log VALUES (1)")
    held = reference.await_held("log")
    if comes_first:
        pipeline.call("set_option", "flush_interval", "1h")
    faults.kill_shipper(pipeline)
    if not comes_first:
        pipeline.wait()
    held.unlink()
    db.sql("INSERT INTO log VALUES (2)")
    assert_mirrored(pipeline, "log")


def test_a_catalog_outage_shows_and_loses_nothing(db, reference, pipeline):
    reference.daemon.down()
    db.sql("DELETE FROM crates WHERE id = 1")
    trouble(pipeline, "cannot reach")
    assert db.value("SELECT verdict FROM cdc.table_health") == "UNKNOWN"
    reference.daemon.up()
    assert_mirrored(pipeline)


@pytest.mark.parametrize("login", ["first", "loader:open%20sesame"])
def test_a_token_or_client_credentials_log_in(db, reference, login):
    token = reference.daemon.dir / "token"
    url = reference.url
    try:
        token.write_text("first")
        reference.url = url.replace("://", f"://{login}x@")
        pipeline = Pipeline(db, reference, "crates")
        trouble(pipeline, "status 401")
        pipeline.call("set_destination", url.replace("://", f"://{login}@"))
        pipeline.wait()
        shipper = pipeline.shipper_pid()
        if ":" in login:
            token.write_text("second")
        crates.insert(db, [1])
        pipeline.wait()
        assert pipeline.shipper_pid() == shipper
    finally:
        token.unlink()
    assert_mirrored(pipeline)
    assert login[-5:] not in db.value("SELECT destination FROM cdc.pipelines")


def test_names_and_values_stay_data(db, reference):
    db.sql('''CREATE TABLE "a b'*%?" ("i'd" int PRIMARY KEY, pos text, file_path text,
                                      "x"") --" text, file_row_number int, "é.f1" int)''')
    pipeline = Pipeline(db, reference, '''"a b'*%?"''')
    for qty in [1, 2]:
        each(db, f'''INSERT INTO "a b'*%?" VALUES (1, $$')--$$, '"', 'x', 1, 3), ({qty} + 1, '',
                     '', '', 0, 0) ON CONFLICT ("i'd") DO UPDATE SET file_row_number = {qty}''')
        pipeline.wait()
    pipeline.call("maintain")
    assert sorted(tuple(row.values()) for row in reference.java_rows("a b'*%?")) == sorted(
        map(tuple, db.sql('''TABLE "a b'*%?"''')))


def test_only_a_superusers_catalog_may_name_the_servers_disk(db, reference):
    db.sql("CREATE EXTENSION cdc_decoder; CREATE ROLE ops IN ROLE cdc_admin;"
           "GRANT SELECT ON crates TO ops")
    each(db, "SET ROLE ops", f"SELECT cdc.create_pipeline('theirs', '{reference.url}')")
    assert "the server's disk" in db.value(
        "SELECT string_agg(detail, '') FROM cdc.check('theirs') WHERE NOT ok")


def test_dead_letters_go_into_a_table(db, reference, pipeline):
    each(db, "ALTER TABLE crates ADD closes time",
         "UPDATE crates SET closes = '24:00' WHERE id = 1")
    assert "24:00" in failure(pipeline)
    pipeline.call("set_option", "on_error", "dead_letter")
    pipeline.call("resume")
    pipeline.wait()
    (copy,) = db.column("SELECT copy FROM cdc.table_health WHERE tbl IS NULL")
    reference.namespace, name = copy.split(".")
    ((_, letter),) = scanned(pipeline, name)
    assert "closes" in letter
