"""A copy of a database has its configuration, but never publishes or touches the slot."""

from contextlib import closing

import psycopg
import pytest

import consumer
import crates
from harness.pipeline import Pipeline
from harness.server import Database, Server
from harness.system import provided_path, run, wait_until


def assert_is_an_idle_copy(copy, pipeline):
    assert copy.sql("SELECT pipeline, state FROM cdc.status") == [(pipeline.name, "READY")]
    assert copy.column("SELECT tbl::text FROM cdc.tables") == ["crates"]
    crates.insert(copy, [1])
    copy.sql("SELECT cdc.drop_pipeline(%s)", pipeline.name)

    crates.insert(pipeline.db, [2])
    assert crates.delivered(pipeline) == {0, 2}


def test_restored_dump(server, db, pipeline, tmp_path):
    db.sql("CREATE TABLE dropped (id int PRIMARY KEY)")
    pipeline.call("add_table", "dropped")
    db.sql("DROP TABLE dropped")
    run(*db.client("pg_dump", "--format=custom", f"--file={tmp_path}/dump"))
    copy = server.create_database("restored")
    run(*copy.client("pg_restore", "--exit-on-error", f"{tmp_path}/dump"))

    assert_is_an_idle_copy(copy, pipeline)


def test_restored_dump_starts_again_with_its_rules(server, db, pipeline, tmp_path):
    pipeline.call("exclude_columns", "crates", "{note}")
    pipeline.call("set_table_option", "crates", "alias", "boxes")
    run(*db.client("pg_dump", f"--file={tmp_path}/dump"))
    pipeline.call("drop_pipeline")
    pipeline.db = server.create_database("restored")
    run(*pipeline.db.client("psql", "-X", "--set=ON_ERROR_STOP=1", f"--file={tmp_path}/dump"))
    pipeline.call("start")
    crates.insert(pipeline.db, [1])
    assert sorted(consumer.swept(pipeline, "boxes"), key=str) == [
        {"id": 0, "qty": 1}, {"id": 1, "qty": 1}]


def test_template_copy(server, db, pipeline):
    pipeline.call("pause")
    server.admin.sql(f"CREATE DATABASE copied TEMPLATE {db.name}")
    pipeline.call("resume")

    assert_is_an_idle_copy(Database(server, "copied"), pipeline)


@pytest.mark.embedded_broker
def test_base_backup_that_is_started_as_a_primary(server, db, broker, pipeline):
    with closing(server.base_backup()) as clone:
        copy = Database(clone, db.name)
        crates.insert(copy, [1])
        wait_until("it has failed", lambda: copy.value("SELECT state FROM cdc.status") == "FAILED")
        assert not copy.sql("TABLE pg_replication_slots")
    assert crates.delivered(pipeline) == {0}


@pytest.mark.embedded_broker
def test_one_setting_turns_publishing_off_and_on(server, db, broker, pipeline):
    server.set(**{"cdc_decoder.publish": "off"})
    wait_until("the worker has left", lambda: not server.pids("cdc_decoder worker"))
    crates.insert(db, [1])
    server.restart()
    with pytest.raises(psycopg.Error, match="cdc_decoder.publish is off"):
        pipeline.call("wait", "1s")
    assert broker.count(pipeline.topic("crates")) == 1

    server.set(**{"cdc_decoder.publish": "on"})
    assert crates.delivered(pipeline) == {0, 1}


@pytest.mark.embedded_broker
def test_drop_database_takes_a_running_pipeline_with_it(server, db, broker, pipeline):
    broker.down()
    crates.insert(db, [1])
    server.admin.sql(f"DROP DATABASE {db.name}")
    assert not server.admin.sql("TABLE pg_replication_slots")
    assert not server.pids("cdc_decoder worker")


@pytest.mark.embedded_broker
def test_pg_upgrade_keeps_the_rules_and_reports_the_slot_lost(server, db, broker, pipeline):
    pipeline.call("set_hash_salt", "salt")
    pipeline.call("hash_columns", "crates", "{note}")
    hashed = db.value("SELECT cdc.hash(%s, 'a note'::text)", pipeline.name)
    if int(db.value("SHOW server_version_num")) >= 170000:
        # Its pg_upgrade refuses the slot, and advises dropping it.
        pipeline.call("pause")
        db.sql("SELECT pg_drop_replication_slot(slot_name) FROM cdc.status")
    with closing(Server()) as new:
        new.upgrade_from(server)
        pipeline.db = Database(new, db.name)
        wait_until("it has failed", lambda: pipeline.status().state == "FAILED")
        assert "cdc.start()" in pipeline.status().last_error
        pipeline.call("start")
        assert consumer.swept(pipeline, "crates") == [{"id": 0, "qty": 1, "note": hashed}]


@pytest.mark.newest
def test_pg_upgrade_from_the_oldest_version_as_documented(broker, monkeypatch):
    with monkeypatch.context() as oldest:
        oldest.setenv("CDC_BINDIR", str(provided_path("CDC_OLD_BINDIR")))
        old = Server()
    with closing(old), closing(Server()) as new:
        db = crates.create_database(old, "shop")
        pipeline = Pipeline(db, broker, "crates", history=True)
        pipeline.call("set_hash_salt", "salt")
        pipeline.call("hash_columns", "crates", "{note}")
        hashed = db.value("SELECT cdc.hash(%s, 'a note'::text)", pipeline.name)
        version = int(db.value("SHOW server_version_num"))
        pipeline.wait()
        crates.insert(db, [1])
        pipeline.call("stop")

        new.upgrade_from(old)
        pipeline.db = db = Database(new, "shop")
        assert int(db.value("SHOW server_version_num")) // 10000 > version // 10000
        pipeline.call("set_option", "backfill", "off")
        pipeline.call("start")
        db.sql("SELECT cdc.set_option(%s, 'backfill', NULL)", pipeline.name)
        crates.insert(db, [2])
        for table in ["crates", "crates__history"]:
            assert sorted((record.value["after"]["id"], record.value["after"]["note"])
                          for record in pipeline.records(table)) == [(1, hashed), (2, hashed)]
