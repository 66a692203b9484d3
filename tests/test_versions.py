"""From one version of cdc_decoder to the next; docs/development.md says what a release adds."""

import json
import re
import socket
import struct
import subprocess
from pathlib import Path

import psycopg
import pytest

import crates
from copies import trouble
from harness.system import provided_path, run

pytestmark = pytest.mark.embedded_broker

REPO = Path(__file__).resolve().parents[1]
RELEASES = REPO / "tests/releases"
VERSION = re.search(r"default_version = '(.*)'",
                    (REPO / "control/cdc_decoder.control").read_text())[1]

# It is this version under an earlier number, so that there is always something to update from.
REHEARSAL = "0.0.0"

# All that the extension consists of, with who may use it.
DEFINITION = """
    SELECT pg_describe_object(d.classid, d.objid, 0), obj_description(d.objid),
           pg_get_functiondef(p.oid), pg_get_viewdef(c.oid), p.proacl::text, c.relacl::text,
           ARRAY(SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), attnotnull,
                                  attcollation, pg_get_expr(adbin, adrelid))
                 FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                 WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attname)
               AS columns,
           ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid
                 UNION SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid
                 UNION SELECT pg_get_triggerdef(oid) FROM pg_trigger
                 WHERE tgrelid = c.oid AND NOT tgisinternal ORDER BY 1) AS rules,
           e.extcondition[array_position(e.extconfig, c.oid)]
    FROM pg_extension e JOIN pg_depend d ON d.refobjid = e.oid AND d.deptype = 'e'
    LEFT JOIN pg_proc p ON d.classid = 'pg_proc'::regclass AND p.oid = d.objid
    LEFT JOIN pg_class c ON d.classid = 'pg_class'::regclass AND c.oid = d.objid
    WHERE e.extname = 'cdc_decoder' ORDER BY 1"""


def directory(option):
    return Path(run(provided_path("CDC_BINDIR") / "pg_config", option).strip())


@pytest.fixture(scope="module", autouse=True)
def earlier_versions():
    """Makes each installable in the tests' own copy of PostgreSQL."""
    scripts = directory("--sharedir") / "extension"
    for script in RELEASES.glob("cdc_decoder--*.sql"):
        (scripts / script.name).write_text(script.read_text())
    (scripts / f"cdc_decoder--{REHEARSAL}.sql").write_text(
        (scripts / f"cdc_decoder--{VERSION}.sql").read_text())
    (scripts / f"cdc_decoder--{REHEARSAL}--{VERSION}.sql").write_text("")


@pytest.mark.parametrize("stored", sorted(RELEASES.glob("*.data.sql")), ids=lambda path: path.name)
def test_an_update_keeps_what_was_stored_and_equals_a_new_installation(server, db, stored):
    release = stored.name.removesuffix(".data.sql")
    db.sql(f"CREATE EXTENSION cdc_decoder VERSION '{REHEARSAL if release == VERSION else release}'")
    db.sql(stored.read_text())
    db.sql("ALTER EXTENSION cdc_decoder UPDATE")

    fresh = server.create_database("fresh")
    fresh.sql("CREATE EXTENSION cdc_decoder")
    assert db.sql(DEFINITION) == fresh.sql(DEFINITION)
    db.sql("ALTER TABLE cdc._run ADD forgotten int")
    assert db.sql(DEFINITION) != fresh.sql(DEFINITION)

    assert db.sql("TABLE cdc.schemas") == [("shop", "sales", ["drafts"])]
    assert db.value("SELECT options FROM cdc.tables") == {"history": "on"}
    db.sql("SELECT cdc.set_hash_salt('shop', 'pepper'); INSERT INTO people VALUES (1, 'a@b', '1')")
    assert json.loads(db.column("SELECT value FROM cdc.preview('shop', 'people')")[0])["after"] == {
        "id": 1, "email": db.value("SELECT cdc.hash('shop', 'a@b'::text)")}


def test_a_running_pipeline_waits_for_the_update_and_loses_nothing(server, db, pipeline):
    """The earlier version has another name for a column that the controller reads."""
    pretend = "UPDATE pg_extension SET extversion = '{}' WHERE extname = 'cdc_decoder'".format
    db.sql(pretend("9.10.0"))
    trouble(pipeline, "Install version 9.10.0, and restart")
    db.sql(f"{pretend(REHEARSAL)}; ALTER TABLE cdc._run RENAME left_at TO earlier")
    server.restart()
    crates.insert(db, [1])
    trouble(pipeline, "Run ALTER EXTENSION cdc_decoder UPDATE")
    assert db.column("SELECT item FROM cdc.check() WHERE NOT ok") == ["version"]
    assert "cdc_decoder_retained_wal_bytes" in db.value("SELECT cdc.metrics()")
    with pytest.raises(psycopg.Error, match=f"version {REHEARSAL} in this database"):
        pipeline.call("pause")
    db.sql("ALTER TABLE cdc._run RENAME earlier TO left_at; ALTER EXTENSION cdc_decoder UPDATE")
    assert crates.delivered(pipeline) == {0, 1}
    assert "does not exist" not in server.log()


def test_each_shipper_refuses_a_worker_of_another_version():
    hello, failed = 1, 2
    shippers = list(directory("--pkglibdir").glob("cdc_shipper_*"))
    assert shippers
    for shipper in shippers:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(struct.pack("II", hello, 14) + b"version\x009.9.9\0")
            subprocess.run([shipper], stdin=theirs, timeout=60)
            answer = ours.recv(4096)
        assert struct.unpack("I", answer[:4]) == (failed,)
        assert f"has version {VERSION}, but the server has loaded 9.9.9".encode() in answer


def test_every_file_that_names_the_version_agrees():
    meta = json.loads((REPO / "META.json").read_text())
    assert meta["version"] == meta["provides"]["cdc_decoder"]["version"] == VERSION
    assert (REPO / "debian/changelog").read_text().startswith(f"cdc-decoder ({VERSION})")
    assert re.search(r"^## (\S+)", (REPO / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == VERSION
    assert (RELEASES / f"{VERSION}.data.sql").exists()
