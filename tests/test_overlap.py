"""Two large flushes are written to PostgreSQL at once, with the result of one after the other."""

import os
import random
from contextlib import closing, contextmanager

import pytest

import crates
import faults
from copies import assert_equal, copied, each, only_postgres, trouble
from harness.daemon import Daemon
from harness.pipeline import Pipeline
from harness.system import wait_until
from harness.warehouse import PASSWORD

pytestmark = [pytest.mark.embedded_broker, only_postgres]

LARGE = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g)"
PASS_GATE = "UPDATE gate SET passed = passed + 1"
SESSIONS = ("SELECT coalesce(nullif(wait_event_type, 'Client'), query) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name LIKE 'cdc_decoder%'"
            " ORDER BY backend_start")


def start(db, warehouse, **options):
    """Each transaction of 1,500 rows is a flush, and the copy has rows 0 to 3,999."""
    db.sql("CREATE TABLE gate (id int PRIMARY KEY, passed int); INSERT INTO gate VALUES (1, 0)")
    crates.insert(db, range(4000))
    pipeline = Pipeline(db, warehouse, "crates", "gate", flush_rows=1500, **options)
    pipeline.wait()
    each(db, f"{PASS_GATE}; UPDATE crates SET note = {LARGE} WHERE id % 500 = 1")
    pipeline.wait()
    return pipeline


@contextmanager
def locked(warehouse, rows):
    with warehouse.connect() as session, session.transaction():
        session.execute(f"SELECT FROM {rows} FOR UPDATE")
        yield


def await_sessions(warehouse, *states):
    wait_until(f"its sessions are {states}",
               lambda: [state for (state,) in warehouse.sql(SESSIONS)] == list(states))


def pooler(warehouse):
    """With one session, to which the warehouse's URL then leads."""
    daemon = Daemon("pgbouncer")
    (daemon.dir / "users").write_text(f'"{warehouse.database}" "{PASSWORD}"\n')
    (daemon.dir / "ini").write_text("\n".join([
        "[databases]", f"* = host=127.0.0.1 port={warehouse.server.port}", "[pgbouncer]",
        "listen_addr = 127.0.0.1", f"listen_port = {daemon.port}", "unix_socket_dir =",
        "auth_type = plain", f"auth_file = {daemon.dir}/users", "default_pool_size = 1"]))
    daemon.command = ["pgbouncer", *["--user=nobody"] * (os.geteuid() == 0), f"{daemon.dir}/ini"]
    daemon.up()
    warehouse.url = warehouse.url.replace(f":{warehouse.server.port}/", f":{daemon.port}/")
    return daemon


def insert(low):
    return f"INSERT INTO crates (id) SELECT generate_series({low}, {low} + 1499)"


def write_two_flushes(db):
    """The first waits at the gate before it has written anything.  Only the second has row 3999."""
    each(db, f"{PASS_GATE}; UPDATE crates SET qty = 2 WHERE id < 1500; {insert(5000)};"
             f" UPDATE crates SET note = {LARGE} || 'x' WHERE id = 1;"
             " DELETE FROM crates WHERE id = 2",
         "UPDATE crates SET qty = 3 WHERE id IN (1, 5001) OR id BETWEEN 1400 AND 3999;"
         f" DELETE FROM crates WHERE id IN (3, 1600, 5000); {insert(7000)};"
         " INSERT INTO crates VALUES (2, 4, 'back'); UPDATE crates SET id = -1 WHERE id = 5002")


def assert_each_change_once(pipeline):
    assert_equal(pipeline, "crates")
    assert copied(pipeline, "SELECT count(*) AS n, count(DISTINCT id) FROM crates__history"
                            " WHERE id >= 7000") == [(1500, 1500)]


def test_rows_with_the_leaders_keys_wait_for_it(db, warehouse):
    pipeline = start(db, warehouse, history=True)
    with locked(warehouse, "crates WHERE id = 3999"), locked(warehouse, "gate"):
        write_two_flushes(db)
        await_sessions(warehouse, "Lock", "Lock")
        assert warehouse.sql("SELECT count(*), max(qty) FROM crates") == [(4000, 1)]
    assert_each_change_once(pipeline)
    assert pipeline.status().last_error is None
    wait_until("the second session is closed", lambda: len(warehouse.sql(SESSIONS)) == 1)


def test_follower_makes_way_for_a_leader_that_is_held_up(db, warehouse):
    pipeline = start(db, warehouse, history=True)
    shipper = pipeline.shipper_pid()
    with locked(warehouse, "gate"):
        with locked(warehouse, "crates WHERE id = 3999"):
            write_two_flushes(db)
            await_sessions(warehouse, "Lock", "Lock")
        warehouse.sql("CREATE INDEX ON crates (qty)")
        await_sessions(warehouse, "Lock")
    assert_each_change_once(pipeline)
    assert pipeline.shipper_pid() == shipper


@pytest.mark.parametrize("victim", ["leader", "follower", "shipper"])
def test_losing_either_applies_each_change_once(db, warehouse, victim):
    pipeline = start(db, warehouse, history=True)
    with locked(warehouse, "crates WHERE id = 3999"), locked(warehouse, "gate"):
        write_two_flushes(db)
        await_sessions(warehouse, "Lock", "Lock")
        if victim == "shipper":
            faults.kill_shipper(pipeline)
        else:
            warehouse.sql(f"SELECT pg_terminate_backend(pid) FROM {SESSIONS.split(' FROM ')[1]}"
                          f" OFFSET {int(victim == 'follower')} LIMIT 1")
    assert_each_change_once(pipeline)


def test_one_connection_is_enough(db, warehouse):
    warehouse.sql(f"ALTER ROLE {warehouse.database} CONNECTION LIMIT 1")
    pipeline = start(db, warehouse, history=True)
    shipper = pipeline.shipper_pid()
    with locked(warehouse, "gate"):
        write_two_flushes(db)
        wait_until("it has asked for another", lambda: f'too many connections for role'
                   f' "{warehouse.database}"' in warehouse.server.log())
    assert_each_change_once(pipeline)
    assert pipeline.shipper_pid() == shipper


def test_pooler_that_has_no_second_session(db, warehouse):
    with closing(pooler(warehouse)):
        pipeline = start(db, warehouse, history=True)
        with locked(warehouse, "gate"):
            write_two_flushes(db)
            trouble(pipeline, "waits for a lock")
        pipeline.call("wait", "30s")
        assert_each_change_once(pipeline)


def test_lock_stays_in_the_status_while_more_arrives(db, warehouse):
    pipeline = start(db, warehouse, flush_interval="1h")
    with locked(warehouse, "gate"):
        each(db, f"{PASS_GATE}; {insert(5000)}")
        trouble(pipeline, "waits for a lock")
        each(db, insert(7000))
        wait_until("it has followed", lambda: len(warehouse.sql(SESSIONS)) == 2)
        assert "waits for a lock" in pipeline.status().last_error
    assert_equal(pipeline, "crates")


@pytest.mark.parametrize("numbering", [
    "ALTER TABLE crates ALTER n SET DEFAULT nextval('public.numbers')",
    "CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql"
    " AS $$ BEGIN new.n := nextval('public.numbers'); RETURN new; END $$;"
    " CREATE TRIGGER number BEFORE INSERT ON crates FOR EACH ROW EXECUTE FUNCTION number()"],
    ids=["default", "trigger"])
def test_table_that_could_tell_gets_its_flushes_in_order(db, warehouse, numbering):
    pipeline = start(db, warehouse)
    warehouse.sql("CREATE SEQUENCE numbers; GRANT ALL ON numbers TO PUBLIC;"
                  f" ALTER TABLE crates ADD n int; {numbering}")
    with locked(warehouse, "gate"):
        each(db, f"{PASS_GATE}; {insert(5001)}", insert(6501))
        await_sessions(warehouse, "Lock", "ROLLBACK")
    assert copied(pipeline, "SELECT count(*) FROM crates WHERE n = id - 5000") == [(3000,)]


def test_equal_keys_with_other_bytes_keep_their_order(db, warehouse):
    db.sql("ALTER TABLE crates ALTER id TYPE numeric")
    pipeline = start(db, warehouse)
    with locked(warehouse, "gate"):
        each(db, f"UPDATE crates SET qty = 2 WHERE id < 1500; {PASS_GATE}",
             f"DELETE FROM crates WHERE id = 7; INSERT INTO crates VALUES (7.00); {insert(5000)}")
        await_sessions(warehouse, "Lock", "ROLLBACK")
    assert_equal(pipeline, "crates")


@pytest.mark.parametrize("seed", [1, 2])
def test_random_backlog(db, warehouse, seed):
    rng = random.Random(seed)
    db.sql("CREATE TABLE log (n int); ALTER TABLE log REPLICA IDENTITY FULL")
    pipeline = start(db, warehouse)
    pipeline.call("add_table", "log")
    pipeline.wait()
    pipeline.call("pause")
    for number in range(60):
        low = rng.randrange(8000)
        some = f"id BETWEEN {low} AND {low + rng.randrange(4000)}"
        db.sql(rng.choice([
            f"{insert(low)} ON CONFLICT (id) DO UPDATE SET qty = {number}",
            f"UPDATE crates SET qty = {number} WHERE {some}",
            f"UPDATE crates SET note = {LARGE} || {number} WHERE {some} AND id % 100 = 1",
            f"DELETE FROM crates WHERE {some} AND id % 2 = {number % 2}",
            f"UPDATE crates SET id = -id - {number} * 20000 WHERE {some} AND id % 3 = 0",
            f"INSERT INTO log SELECT generate_series({low}, {low + 1500})",
            f"DELETE FROM log WHERE n % 1000 = {low % 1000}"]))
    pipeline.call("resume")
    assert_equal(pipeline, "crates")
    assert_equal(pipeline, "log")
    assert pipeline.status().last_error is None
