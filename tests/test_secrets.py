"""Salts and keys: what they compute, where they come from, and where they never appear."""

import base64
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import crates
from harness.pipeline import Pipeline
from harness.server import Database
from harness.system import run, wait_until

SALT = "a salt that nobody may see"
KEY = bytes(range(100, 132))
KEY_TEXT = base64.b64encode(KEY).decode()
NOTES = ["", "hello world", "ä\"\\\n😀", "x" * 100_000]


def openssl_hmac(salt, text):
    return subprocess.run(["openssl", "dgst", "-sha256", "-r", "-hmac", salt], input=text.encode(),
                          capture_output=True, check=True).stdout.split()[0].decode()


def decrypt(key, text):
    data = base64.b64decode(text, validate=True)
    return AESGCM(key).decrypt(data[:12], data[12:], None).decode()


def send(pipeline, notes):
    ids = [pipeline.db.value("INSERT INTO crates SELECT count(*) + 1, 1, %s FROM crates"
                             " RETURNING id", note) for note in notes]
    sent = {r.key["id"]: r.value["after"]["note"] for r in pipeline.records("crates")}
    return [sent[id] for id in ids]


def test_openssl_gives_the_same_hashes(pipeline):
    pipeline.call("set_hash_salt", SALT)
    pipeline.call("hash_columns", "crates", "{note}")
    assert send(pipeline, NOTES) == [openssl_hmac(SALT, note) for note in NOTES]

    pipeline.call("set_hash_salt", "another", "true")
    assert send(pipeline, ["a"]) == [openssl_hmac("another", "a")]


def test_another_library_decrypts(pipeline):
    pipeline.call("set_encryption_key", KEY_TEXT)
    pipeline.call("encrypt_columns", "crates", "{note}")
    sent = send(pipeline, NOTES + NOTES)
    assert [decrypt(KEY, text) for text in sent] == NOTES + NOTES
    assert len({text[:16] for text in sent}) == len(sent)


def test_hashes_are_those_of_utf8_in_any_encoding(server, broker):
    server.admin.sql("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    db = Database(server, "latin")
    db.sql("CREATE TABLE crates (id int PRIMARY KEY, qty int, note text)")
    pipeline = Pipeline(db, broker, "crates")
    pipeline.call("set_hash_salt", "sälz")
    pipeline.call("hash_columns", "crates", "{note}")
    assert send(pipeline, ["grüß"]) == [openssl_hmac("sälz", "grüß")]


def test_secret_from_a_file(server, pipeline):
    file = server.dir / "salt"
    file.write_text(SALT + "\n")
    pipeline.call("set_secret_file", "hash_salt", str(file))
    pipeline.call("hash_columns", "crates", "{note}")
    assert send(pipeline, ["a"]) == [openssl_hmac(SALT, "a")]

    # Without its file, or with another salt in it, the pipeline waits.
    for spoil, error in [(file.unlink, "Could not read"), (lambda: file.write_text("b"), "rotate")]:
        spoil()
        server.restart()
        wait_until("it says why", lambda: error in (pipeline.status().last_error or ""))
    crates.insert(pipeline.db, [10])
    assert 10 not in {r.key["id"] for r in pipeline.broker.read(pipeline.topic("crates"))}

    file.write_text(SALT)
    assert 10 in crates.delivered(pipeline)


@pytest.mark.settings(log_statement="all", log_min_duration_statement="0",
                      log_parameter_max_length_on_error="-1")
def test_secrets_appear_nowhere(server, db, pipeline):
    server.allow_plugins("test_decoding", "cdc_decoder")
    for plugin in ("test_decoding", "cdc_decoder"):
        db.sql("SELECT pg_create_logical_replication_slot(%s, %s)", plugin, plugin)
    pipeline.call("set_hash_salt", SALT)
    db.sql(f"SELECT cdc.set_encryption_key('{pipeline.name}', '{KEY_TEXT}')")
    pipeline.call("hash_columns", "crates", "{qty}")
    pipeline.call("encrypt_columns", "crates", "{note}")
    crates.insert(db, [1])
    pipeline.wait()

    for failing in [f"SELECT cdc.set_hash_salt('{pipeline.name}', '{SALT}!')",
                    f"SELECT cdc.set_hash_salt('{SALT}', '{pipeline.name}')",
                    f"SELECT cdc.set_hash_salt('{SALT}')",
                    f"SELECT cdc.set_hash_salt('{pipeline.name}', \"{SALT}\")",
                    f"SELECT cdc.set_hash_salt('{pipeline.name}', 'hash_salt', '{SALT}')",
                    f"SELECT cdc.set_hash_salt('{pipeline.name}' '{SALT}')",
                    f"SELECT CDC.SET_ENCRYPTION_KEY('{pipeline.name}', '{KEY_TEXT}!')",
                    f"SELECT cdc.set_secret('{pipeline.name}', 'hash_salt', '{SALT}'); SELECT 1/0",
                    f"DO $$BEGIN PERFORM cdc.set_secret('none', 'hash_salt', '{SALT}'); END$$"]:
        with pytest.raises(psycopg.Error):
            db.sql(failing)

    relations = db.column("SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v')"
                          " AND relnamespace = 'cdc'::regnamespace")
    places = {
        "views": str([db.sql(f"TABLE {relation}") for relation in relations]),
        "check": str(db.sql("SELECT * FROM cdc.check()")),
        "dump": run(*db.client("pg_dump")),
        "slots": str(db.sql("SELECT data FROM pg_replication_slots, pg_logical_slot_get_changes("
                            "slot_name, NULL, NULL) WHERE slot_name = plugin")),
        "topics": str([(m.key(), m.value(), m.headers())
                       for m in pipeline.broker.raw(pipeline.name)]),
        "log": server.log()}
    assert "a note" in places["slots"] and "CREATE TABLE crates" in places["log"]
    assert [name for name, text in places.items() if SALT in text or KEY_TEXT in text] == []


@pytest.mark.settings(log_statement="all")
def test_other_statements_are_still_logged(server, db):
    db.sql("CREATE TABLE resets (reset_secret text); CREATE ROLE clerk")
    with db.connect() as session:
        session.execute("SET ROLE clerk")
        session.execute("SELECT 'a clerk was here' /* cdc.set_secret() */")
    assert "reset_secret" in server.log() and "a clerk was here" in server.log()


@pytest.mark.settings(log_statement="all", log_min_duration_statement="0")
def test_administrators_secret_is_not_logged(server, db, pipeline):
    db.sql("CREATE ROLE ann IN ROLE cdc_admin; GRANT SELECT ON crates TO ann")
    call = f"SELECT cdc.set_secret('{pipeline.name}', 'kafka.sasl.password', '{SALT}')"
    create = "SELECT cdc.create_pipeline('other', 'kafka://localhost',"
    options = f'{{"schemas": false, "kafka.sasl.password": "{SALT}"}}'
    with db.connect() as session:
        session.execute("SET ROLE ann")
        for statement in [f"SELECT 1/0; {call}", call.replace("set_secret", "set_option"), call,
                          f"{create} '{options}')", f"{create} $${options}$$)",
                          "SET lock_timeout = '5s';" + call.replace("set_secret", '"set_secret"'),
                          call.replace(", ", ", -- the broker's\n", 1),
                          f"/* a /* b */ it's */ {create} $é$mysql://a:{SALT}@b/c$é$)",
                          f"WITH u AS (SELECT 'host=a password={SALT}') {create} '{{}}')",
                          "PREPARE q AS SELECT cdc.create_pipeline('q', $1)",
                          f"EXECUTE q('mysql://a:{SALT}@localhost/c')",
                          f"DO $body$BEGIN PERFORM {call.removeprefix('SELECT')}; END$body$"]:
            with suppress(psycopg.Error):
                session.execute(statement)
    assert "SELECT 1/0; SELECT cdc.set_secret(" in server.log() and SALT not in server.log()


def test_deadlock_does_not_log_a_secret(server, db, pipeline):
    def deadlock(session, statement):
        with suppress(psycopg.errors.DeadlockDetected):
            session.execute(statement)
        session.execute("ROLLBACK")

    with db.connect() as first, db.connect() as second, ThreadPoolExecutor() as pool:
        first.execute("BEGIN; SELECT pg_advisory_xact_lock(1)")
        second.execute(f"BEGIN; SELECT cdc.set_option('{pipeline.name}', 'schemas', false)")
        pool.submit(deadlock, first, f"SELECT cdc.set_hash_salt('{pipeline.name}', '{SALT}')")
        deadlock(second, "SELECT pg_advisory_xact_lock(1)")
    assert "deadlock detected" in server.log() and SALT not in server.log()


def test_old_snapshot_does_not_hide_a_table_from_the_check(db, pipeline):
    db.sql("CREATE ROLE ann IN ROLE cdc_admin; GRANT SELECT ON crates TO ann;"
           "CREATE TABLE salaries (id int PRIMARY KEY)")
    with db.connect() as session:
        session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        session.execute("SET ROLE ann; SELECT FROM crates")
        pipeline.call("add_table", "salaries")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="salaries"):
            session.execute("SELECT cdc.pause(%s)", [pipeline.name])
