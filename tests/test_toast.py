"""Reading an unchanged value back never waits, and never returns a part of it."""

from contextlib import closing

from harness.pipeline import Pipeline
from harness.system import wait_until

NUMBERS = list(range(5000))


def paused_with_an_update_waiting(db, broker):
    db.sql("CREATE TABLE docs (id int PRIMARY KEY, n int, numbers int[]);"
           "ALTER TABLE docs ALTER numbers SET STORAGE EXTERNAL")
    db.sql("INSERT INTO docs VALUES (1, 0, %s)", NUMBERS)
    pipeline = Pipeline(db, broker, "docs", backfill=False)
    pipeline.call("pause")
    db.sql("UPDATE docs SET n = 1")
    return pipeline


def table_state(db):
    return db.value("SELECT state FROM cdc.table_status")


def test_value_that_was_replaced_and_vacuumed_is_settled_by_the_later_change(db, broker):
    pipeline = paused_with_an_update_waiting(db, broker)
    db.sql("UPDATE docs SET numbers = '{1}'")
    db.sql("VACUUM docs")
    pipeline.call("resume")

    first, second = pipeline.records("docs")
    assert first.headers["__cdc.unavailable"] == '["numbers"]'
    assert second.value["after"]["numbers"] == [1]
    assert table_state(db) == "OK"


def test_locked_table_does_not_stall_decoding_and_its_key_is_read_again(server, db, broker):
    pipeline = paused_with_an_update_waiting(db, broker)
    with closing(db.connect()) as session:
        session.execute("BEGIN; REINDEX TABLE docs")
        pipeline.call("resume")
        wait_until("the update is delivered", lambda: pipeline.status().events)
        assert table_state(db) == "INCOMPLETE"
        server.restart("immediate")

    first, *_, last = pipeline.records("docs")
    assert first.headers["__cdc.unavailable"] == '["numbers"]'
    assert last.value["after"] == {"id": 1, "n": 1, "numbers": NUMBERS}
    assert table_state(db) == "OK"
