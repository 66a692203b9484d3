"""A database that is down, full, locked or not ours shows in the status, and nothing is lost."""

import os
import signal
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

import certificates
import crates
from copies import assert_equal, copied, failure, only_postgres, trouble
from harness.pipeline import Pipeline
from harness.system import scratch_directory, wait_until
from harness.warehouse import PASSWORD, MariaDB, Postgres

pytestmark = pytest.mark.embedded_broker


@pytest.fixture
def pipeline(db, warehouse):
    crates.insert(db, [0])
    pipeline = Pipeline(db, warehouse, "crates", history=True, flush_interval="10ms")
    pipeline.wait()
    return pipeline


def assert_recovers(pipeline):
    assert_equal(pipeline, "crates")
    assert pipeline.broker.sql(
        "SELECT count(*) FROM crates__history WHERE __artie_operation = 'c'"
    ) == [(pipeline.db.value("SELECT count(*) FROM crates WHERE id > 0"),)]
    wait_until("the status is clear", lambda: pipeline.status().last_error is None)


def test_outage_shows_even_while_idle(db, warehouse, pipeline):
    assert all(db.column("SELECT ok FROM cdc.check()"))
    warehouse.down()
    trouble(pipeline, "cannot connect")
    assert "cannot connect" in db.value(
        "SELECT detail FROM cdc.check() WHERE item LIKE '%destination' AND NOT ok")
    crates.insert(db, [1])
    warehouse.up()
    assert_recovers(pipeline)


def test_missing_privilege(db, warehouse, pipeline):
    user = warehouse.database
    on = "crates" if isinstance(warehouse, Postgres) else f"{user}.*"
    pipeline.call("pause")
    warehouse.sql(f"REVOKE INSERT ON {on} FROM {user}")
    crates.insert(db, [1])
    pipeline.call("resume")
    trouble(pipeline, "Grant that")
    warehouse.sql(f"GRANT INSERT ON {on} TO {user}")
    assert_recovers(pipeline)


@only_postgres
def test_full_disk_of_postgresql(db, warehouse):
    pipeline = Pipeline(db, warehouse, "crates", history=True, flush_interval="10ms")
    pipeline.wait()
    pipeline.call("pause")
    warehouse.server.stop()
    warehouse.server.start()
    file = warehouse.server.dir / "data" / warehouse.db.value(
        "SELECT pg_relation_filepath('crates')")
    kept = file.rename(file.with_suffix(".kept"))
    file.symlink_to("/dev/full")
    crates.insert(db, [1])
    pipeline.call("resume")
    trouble(pipeline, "could not extend file")
    kept.replace(file)
    assert_recovers(pipeline)


def test_full_disk_of_mysql(db):
    limit = "--innodb-data-file-path=ibdata1:12M:autoextend:max:12M"
    with closing(MariaDB("--skip-innodb-file-per-table", limit)) as warehouse:
        pipeline = Pipeline(db, warehouse, "crates", history=True, flush_interval="10ms")
        pipeline.wait()
        crates.insert_wide(db, 20_000)
        trouble(pipeline, "is full")
        warehouse.down()
        warehouse.daemon.command.remove(limit)
        warehouse.up()
        assert_recovers(pipeline)


def test_lock_shows_and_does_not_hold_the_server_up(db, warehouse, pipeline):
    with warehouse.connect() as session, session.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute("SELECT * FROM crates FOR UPDATE")
        db.sql("UPDATE crates SET qty = 2")
        trouble(pipeline, "waits for a lock")
        db.server.restart()
        cursor.execute("ROLLBACK")
    assert_recovers(pipeline)


def test_replaced_worker_is_fenced(db, warehouse, pipeline):
    """The epoch is raised as a worker on another server would, while the shipper is frozen."""
    checkpoints = ("cdc_destination.checkpoints" if isinstance(warehouse, Postgres)
                   else "__cdc_checkpoints")
    shipper = pipeline.shipper_pid()
    os.kill(shipper, signal.SIGSTOP)
    crates.insert(db, [1])
    warehouse.sql(f"UPDATE {checkpoints} SET epoch = epoch + 1")
    os.kill(shipper, signal.SIGCONT)
    wait_until("it is refused", lambda: "another worker has taken" in db.server.log())
    assert_recovers(pipeline)
    assert pipeline.shipper_pid() != shipper


def test_table_of_another_is_left_alone_unless_it_is_taken_over(db, warehouse, pipeline):
    second = Pipeline(db, warehouse, "crates")
    assert f"it belongs to cdc_decoder.{pipeline.name}." in failure(second)

    db.sql("CREATE TABLE boxes (id int PRIMARY KEY); INSERT INTO boxes VALUES (1)")
    warehouse.sql("CREATE TABLE boxes AS SELECT 9 AS id")
    if isinstance(warehouse, Postgres):
        warehouse.sql(f"ALTER TABLE boxes OWNER TO {warehouse.database}")
    pipeline.call("add_table", "boxes")
    assert "rows that no pipeline wrote" in failure(pipeline)
    assert warehouse.sql("SELECT * FROM boxes") == [(9,)]
    pipeline.call("set_table_option", "boxes", "take_over_tables", "on")
    pipeline.call("resume")
    assert_equal(pipeline, "boxes")


def test_same_database_causes_no_loop(server, db):
    class Itself:
        url = f"postgresql:///shop?host={server.dir}&port={server.port}&user=postgres"
        sql = db.sql

    crates.insert(db, [1])
    pipeline = Pipeline(db, Itself, history=True, flush_interval="10ms")
    pipeline.call("add_schema", "public")
    assert "the pipeline's own database" in failure(pipeline)

    pipeline.call("set_option", "destination_schema", "copies")
    pipeline.call("resume")
    pipeline.wait()
    db.sql("UPDATE crates SET qty = 2")
    assert copied(pipeline, "TABLE copies.crates") == db.sql("TABLE crates")
    position = db.sql("TABLE cdc_destination.checkpoints")
    assert copied(pipeline, "TABLE cdc_destination.checkpoints") == position
    assert db.value("SELECT count(*) FROM copies.crates__history") == 2


def test_only_a_superuser_can_do_without_a_password(server, db):
    db.sql("CREATE EXTENSION cdc_decoder; CREATE ROLE ann IN ROLE cdc_admin")
    with db.connect() as session:
        session.execute("SET ROLE ann")
        session.execute("SELECT cdc.create_pipeline('p', %s)", [
            f"postgresql://postgres:any@/postgres?host={server.dir}&port={server.port}"])
        assert ("p: destination", "the destination asked for no password") in session.execute(
            "SELECT item, detail FROM cdc.check('p') WHERE NOT ok").fetchall()
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="needs a password"):
            session.execute("SELECT cdc.set_destination('p', 'postgresql://ann@localhost:1/mine')")


@pytest.mark.settings(log_statement="all", log_min_duration_statement="0")
def test_password_in_the_url_is_a_secret(server, db, warehouse, pipeline):
    secret = PASSWORD.split()[1]
    for url in [warehouse.url, warehouse.url + "?sslmode=maybe", warehouse.url.replace("//", "/"),
                warehouse.url.split("@")[0], f"postgresql://localhost:1/x?password={secret}"]:
        try:
            db.sql(f"SELECT cdc.create_pipeline('other', '{url}')")
        except psycopg.Error as error:
            assert secret not in str(error).partition("LINE")[0]
    relations = db.column("SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v')"
                          " AND relnamespace = 'cdc'::regnamespace")
    assert secret not in str([db.sql(f"TABLE {relation}") for relation in relations])
    assert secret not in Path(f"/proc/{pipeline.shipper_pid()}/cmdline").read_text()
    assert "CREATE TABLE crates" in server.log() and secret not in server.log()

    pipeline.call("set_secret", "destination.password", "wrong")
    trouble(pipeline, "cannot connect")
    pipeline.call("set_destination", warehouse.url)
    crates.insert(db, [1])
    assert_recovers(pipeline)


def with_tls(kind, directory, name):
    files = {"cert": directory / f"{name}.crt", "key": directory / f"{name}.key"}
    if kind is MariaDB:
        return MariaDB(*(f"--ssl-{part}={file}" for part, file in files.items()))
    warehouse = Postgres()
    for part, file in files.items():
        own = warehouse.server.dir / "data" / file.name
        own.write_text(file.read_text())
        own.chmod(0o600)
        os.chown(own, own.parent.stat().st_uid, -1)
        warehouse.server.set(**{f"ssl_{part}_file": str(own)})
    warehouse.server.set(ssl="on")
    return warehouse


@pytest.mark.parametrize("kind", [Postgres, MariaDB])
def test_certificate_and_host_name_are_verified(db, kind):
    def login(warehouse, authority):
        db.sql("SELECT cdc.drop_pipeline('p'), cdc.create_pipeline('p', %s), "
               "cdc.set_option('p', 'destination.ca.pem', %s::text)",
               warehouse.url, (directory / f"{authority}.crt").read_text())
        return db.value("SELECT detail FROM cdc.check('p') WHERE item = 'p: destination'")

    directory = scratch_directory("tls")
    certificates.create(directory)
    db.sql("CREATE EXTENSION cdc_decoder")
    with closing(with_tls(kind, directory, "server")) as warehouse:
        assert "answers over TLS" in login(warehouse, "authority")
        assert "certificate" in login(warehouse, "stranger").partition("cannot connect")[2]
    with closing(with_tls(kind, directory, "misnamed")) as warehouse:
        assert "certificate" in login(warehouse, "authority").partition("cannot connect")[2]


def test_destination_without_tls_is_refused_where_that_is_asked_for(db, warehouse):
    warehouse.url += "?sslmode=require"
    trouble(Pipeline(db, warehouse), "SSL" if isinstance(warehouse, Postgres) else "has no TLS")
