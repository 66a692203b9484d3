"""A copy of a database has its configuration, but never publishes or touches the slot."""

import crates
from harness.server import Database
from harness.system import run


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


def test_template_copy(server, db, pipeline):
    pipeline.call("pause")
    server.admin.sql(f"CREATE DATABASE copied TEMPLATE {db.name}")
    pipeline.call("resume")

    assert_is_an_idle_copy(Database(server, "copied"), pipeline)
