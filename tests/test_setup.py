"""What works on a server that has not been prepared for pipelines."""

import json

import psycopg
import pytest

import crates
from harness.pipeline import Pipeline
from harness.system import run, wait_until


def unprepared(preloaded):
    settings = pytest.mark.settings(wal_level="replica", shared_preload_libraries=preloaded)
    return pytest.param(preloaded, marks=settings, id=preloaded or "nothing")


@pytest.mark.short
@pytest.mark.parametrize("preloaded", [unprepared(""), unprepared("pg_stat_statements")])
def test_fixes_from_check_and_one_restart_are_all_the_setup(preloaded, server, db, broker):
    def fixes():
        return db.column("SELECT fix FROM cdc.check() WHERE NOT ok")

    db.sql("CREATE EXTENSION cdc_decoder")
    assert len(fixes()) == 2
    for fix in fixes():
        db.sql(fix)
    assert db.value("SELECT count(*) FROM cdc.check() WHERE detail ~ 'awaits a restart'") == 2
    server.restart()

    assert fixes() == []
    assert preloaded in db.value("SHOW shared_preload_libraries")
    pipeline = Pipeline(db, broker, "crates")
    crates.insert(db, [1])
    assert crates.delivered(pipeline) == {1}


@pytest.mark.settings(shared_preload_libraries="")
def test_pg_recvlogical_needs_neither_extension_nor_preloading(server, db):
    def pg_recvlogical(*arguments):
        return run(*db.client("pg_recvlogical", "--slot=alone", *arguments))

    server.allow_plugins("cdc_decoder")
    pg_recvlogical("--create-slot", "--plugin=cdc_decoder")
    db.sql("INSERT INTO crates VALUES (1, 5, 'pears')")
    db.sql("UPDATE crates SET qty = 6")
    db.sql("DELETE FROM crates")
    output = pg_recvlogical("--start", "--no-loop", "--file=-", "--option=schemas=off",
                            f"--endpos={db.wal_position()}")

    events = [json.loads(line) for line in output.splitlines()]
    assert [(event["source"]["table"], event["op"], event["after"]) for event in events] == [
        ("crates", "c", {"id": 1, "qty": 5, "note": "pears"}),
        ("crates", "u", {"id": 1, "qty": 6, "note": "pears"}),
        ("crates", "d", None),
    ]


@pytest.mark.settings(max_worker_processes="2")
def test_lack_of_worker_slots_shows_in_the_status(db, broker):
    pipeline = Pipeline(db, broker, "crates")
    assert "max_worker_processes" in wait_until("it shows", lambda: pipeline.status().last_error)


def test_an_error_has_the_callers_context_and_not_ours(db, pipeline):
    with pytest.raises(psycopg.Error, match="unrecognized option") as raised:
        db.sql(f"DO $$ BEGIN PERFORM cdc.set_option('{pipeline.name}', 'shemas', 1); END $$")
    assert "inline_code_block" in raised.value.diag.context
    assert "cdc._" not in raised.value.diag.context
