"""What a backfill sends, what it costs the server, and what it tells the user."""

import pytest

import consumer
import crates
from debezium import catalogue
from harness.pipeline import Pipeline
from harness.system import peak_memory_mb, wait_until

pytestmark = pytest.mark.embedded_broker


def test_backfilled_row_equals_streamed_one_for_every_type(db, broker):
    db.sql(catalogue.SETUP + "CREATE SCHEMA typed")
    pipeline = Pipeline(db, broker, schemas=False, backfill=False)
    pipeline.call("add_schema", "typed")
    rows = 0
    with db.connect() as session:
        for number, kind in enumerate(catalogue.ALL):
            session.execute(f"CREATE TABLE typed.t{number} "
                            f"(id serial PRIMARY KEY, one {kind.name}, many {kind.name}[])")
            for value in [None, *kind.values, *kind.lost]:
                session.execute(f"INSERT INTO typed.t{number} (one) VALUES (%s)", [value])
                rows += 1
            session.execute(f"UPDATE typed.t{number} SET many = ARRAY[one, NULL]")
    db.sql("SELECT cdc.backfill(pipeline, tbl) FROM cdc.tables")
    pipeline.wait()

    sent = {b"u": {}, b"r": {}, b"c": {}}
    for message in broker.raw(f"{pipeline.name}.typed."):
        after, _, rest = message.value().partition(b'"after":')[2].rpartition(b',"source":')
        sent[rest.partition(b'"op":"')[2][:1]][message.topic(), message.key()] = after
    assert len(sent[b"r"]) == rows
    assert sent[b"r"] == sent[b"u"]


@pytest.mark.settings(shared_buffers="16MB")
def test_memory_does_not_grow_with_wide_rows(db, broker):
    db.sql("INSERT INTO crates SELECT id, 1, repeat('x', 500000) FROM generate_series(1, 1000) id")
    pipeline = Pipeline(db, broker, "crates")
    pipeline.wait()
    assert broker.count(pipeline.topic("crates")) == 1000
    assert max(map(peak_memory_mb, [pipeline.worker_pid(), pipeline.shipper_pid()])) < 80


def test_stalled_backfill_holds_no_lock_and_no_snapshot(db, broker, pipeline):
    crates.insert_wide(db, 2000)
    pipeline.call("set_option", "queue_size", "64kB")
    pipeline.wait()
    broker.down()
    pipeline.call("backfill", "crates")
    wait_until("delivery is held up", lambda: pipeline.status().last_error)

    db.sql("SET lock_timeout = '10s'; ALTER TABLE crates ADD weight int")
    wait_until("the worker has no snapshot", lambda: db.value(
        "SELECT backend_xmin IS NULL FROM pg_stat_activity WHERE pid = %s", pipeline.worker_pid()))
    assert db.value("SELECT rows_done FROM cdc.backfills ORDER BY id DESC LIMIT 1") == 0

    broker.up()
    assert len(consumer.swept(pipeline, "crates")) == 2001


def test_locked_table_holds_up_only_its_own_backfill(db, broker, pipeline):
    db.sql("CREATE TABLE boxes (id int PRIMARY KEY); INSERT INTO boxes VALUES (1)")
    pipeline.call("set_option", "backfill_tables", "1")
    with db.connect() as session:
        pipeline.call("pause")
        pipeline.call("backfill", "crates")
        pipeline.call("add_table", "boxes")
        session.execute("BEGIN; LOCK crates")
        pipeline.call("resume")
        wait_until("boxes is done, and crates says why it is not", lambda: db.sql(
            "SELECT state, problem FROM cdc.backfills ORDER BY id DESC LIMIT 2")
            == [("FINISHED", None), ("RUNNING", "It waits for a lock on table crates.")])
    assert len(consumer.swept(pipeline, "crates")) == 1


def test_tables_are_read_at_once_and_progress_is_reported(server, db, broker):
    crates.insert(db, range(1000))
    db.sql("CREATE TABLE boxes (LIKE crates INCLUDING ALL); INSERT INTO boxes TABLE crates;"
           "ANALYZE")
    pipeline = Pipeline(db, broker, "crates", "boxes", schemas=False, backfill_rate=600,
                        report_interval="500ms")
    notices = []
    with db.connect() as session:
        session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        session.execute("SELECT cdc.wait(%s)", [pipeline.name])

    for table in ["crates", "boxes"]:
        report = f"backfill of public.{table}: "
        assert any(n.startswith(report) and "rows of about 1000" in n for n in notices)
        assert f'LOG:  pipeline "{pipeline.name}": {report}' in server.log()


def test_states_survive_a_crash(server, db, broker):
    crates.insert(db, [1, 2])
    pipelines = {"FINISHED": Pipeline(db, broker, "crates", mode="load"),
                 "EVENT_LIMIT_REACHED": Pipeline(db, broker, "crates", event_limit=1),
                 "TIME_LIMIT_REACHED": Pipeline(db, broker, "crates", time_limit=1),
                 "STOPPED": Pipeline(db, broker, "crates"),
                 "PAUSED": Pipeline(db, broker, "crates")}
    pipelines["STOPPED"].call("stop", "true")
    pipelines["PAUSED"].call("pause")

    def are_as_named():
        return all(pipeline.status().state == state for state, pipeline in pipelines.items())

    wait_until("each has reached its state", are_as_named)
    server.restart("immediate")
    assert are_as_named()
    wait_until("only the paused one has a slot", lambda: db.column(
        "SELECT slot_name FROM pg_replication_slots") == [pipelines["PAUSED"].status().slot_name])


def test_event_limit_counts_across_a_restart(server, db, broker):
    pipeline = Pipeline(db, broker, "crates", event_limit=3)
    crates.insert(db, [1, 2])
    pipeline.wait()
    server.restart()
    crates.insert(db, [3])
    crates.insert(db, [4])
    assert crates.delivered(pipeline) == {1, 2, 3}
    assert pipeline.status().state == "EVENT_LIMIT_REACHED"
