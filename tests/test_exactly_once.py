"""A consumer that reads committed messages sees each once, and whole source transactions."""

import os
import signal

import pytest
from confluent_kafka import KafkaException, Producer

import crates
import faults
from harness.pipeline import Pipeline
from harness.system import PATIENCE, wait_until

pytestmark = pytest.mark.real_kafka


def exactly_once(db, broker, *tables, **options):
    pipeline = Pipeline(db, broker, *tables, delivery="exactly_once", schemas=False, **options)
    pipeline.wait()
    return pipeline


def test_crash_repeats_nothing_although_the_slot_goes_back(server, db, broker):
    pipeline = exactly_once(db, broker, "crates", transaction_metadata=True)
    for id in range(5):
        crates.insert(db, [id])
    pipeline.wait()
    server.restart("immediate")
    crates.insert(db, [5])

    assert [record.key["id"] for record in pipeline.records("crates")] == list(range(6))
    assert len(broker.read(f"{pipeline.name}.transaction")) == 12


@pytest.mark.parametrize("frozen", [0, 11], ids=["whole", "split_after_ten_seconds"])
def test_large_transaction_that_is_cut_off_arrives_once(frozen, db, broker):
    rows = 100_000
    pipeline = exactly_once(db, broker, "crates", queue_size="64kB")
    crates.insert(db, [0])
    pipeline.wait()
    topic = pipeline.topic("crates")
    shipper = pipeline.shipper_pid()
    db.sql("INSERT INTO crates SELECT generate_series(1, %s::int)", rows)
    wait_until("it is under way", lambda: db.value("SELECT inserts FROM cdc.table_status") > 1000)
    os.kill(shipper, signal.SIGSTOP)
    assert len(broker.read(topic)) == 1
    if frozen:
        db.sql("SELECT pg_sleep(%s)", frozen)
        os.kill(shipper, signal.SIGCONT)
        wait_until("a part is committed", lambda: pipeline.status().events > 1000)
    assert pipeline.status().events < rows
    faults.kill_worker(pipeline)

    assert [record.key["id"] for record in pipeline.records("crates")] == list(range(rows + 1))


def test_kafka_transactions_end_where_source_transactions_do(db, broker):
    pipeline = exactly_once(db, broker, "crates", queue_size="64kB")
    pipeline.call("pause")
    db.sql("""DO $$ BEGIN FOR low IN 0..29999 BY 300 LOOP
                  INSERT INTO crates SELECT generate_series(low, low + 299); COMMIT;
              END LOOP; END $$""")
    pipeline.call("resume")
    pipeline.wait()

    # The marker of each commit takes an offset.
    offsets = [message.offset() for message in broker.raw(pipeline.topic("crates"))]
    ends = [count for count in range(1, len(offsets)) if offsets[count] > offsets[count - 1] + 1]
    assert len(offsets) == 30_000
    assert ends and all(count % 300 == 0 for count in ends)


def test_backfill_repeats_no_row_after_crashes(server, db, broker):
    crates.insert(db, range(3000))
    pipeline = Pipeline(db, broker, "crates", delivery="exactly_once", backfill_rate=2000)
    for rows, fault in [(500, faults.kill_shipper), (1500, faults.crash_server)]:
        wait_until("it is under way", lambda: db.value(
            "SELECT rows_done FROM cdc.backfills") > rows)
        fault(pipeline)

    assert [record.key["id"] for record in pipeline.records("crates")] == list(range(3000))
    assert [marker.value["status"] for marker in broker.read(f"{pipeline.name}.backfill")
            ] == ["BEGIN", "END"]


def test_compacted_table_does_not_hold_up_or_double_another(server, db, broker):
    db.sql("CREATE TABLE boxes (id int PRIMARY KEY)")
    pipeline = exactly_once(db, broker, "crates", "boxes", flush_interval="1h")
    pipeline.call("set_table_option", "crates", "compaction", "on")
    db.sql("INSERT INTO crates VALUES (1); INSERT INTO boxes VALUES (1)")
    wait_until("both are delivered", lambda: db.value(
        "SELECT sum(inserts) FROM cdc.table_status") == 2 and pipeline.status().events == 6)
    server.restart("immediate")

    assert [len(pipeline.records(table)) for table in ["crates", "boxes"]] == [1, 1]


def test_new_worker_fences_an_older_producer_and_voids_its_messages(db, broker):
    pipeline = exactly_once(db, broker, "crates")
    crates.insert(db, [1])
    pipeline.wait()
    pipeline.call("pause")
    older = Producer({"bootstrap.servers": broker.address, "transactional.id": db.value(
        "SELECT format('cdc_decoder.%%s.%%s.%%s', %s::text, system_identifier, oid)"
        " FROM pg_control_system(), pg_database WHERE datname = current_database()",
        pipeline.name)})
    older.init_transactions(PATIENCE)
    older.begin_transaction()
    older.produce(pipeline.topic("crates"), b"{}", b'{"id":-1}')
    older.flush(PATIENCE)

    pipeline.call("resume")
    crates.insert(db, [2])
    pipeline.wait()
    with pytest.raises(KafkaException, match="(?i)fenced"):
        older.commit_transaction(PATIENCE)
    assert crates.delivered(pipeline) == {1, 2}


def test_failure_within_a_transaction_leaves_none_open_in_kafka(db, broker):
    pipeline = exactly_once(db, broker, "crates")
    crates.insert(db, [0])
    pipeline.wait()
    db.sql("INSERT INTO crates VALUES (1, 1, ''), (2, 1, repeat('x', 2000000))")
    wait_until("it has failed", lambda: pipeline.status().state == "FAILED")
    pipeline.call("set_option", "delivery", "at_least_once")
    pipeline.call("skip_event", pipeline.status().failed_event)

    assert [record.key["id"] for record in pipeline.records("crates")] == [0, 1]
