"""What monitoring systems read and listen to."""

import json
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

import crates
from harness.pipeline import Pipeline
from harness.system import wait_until


@pytest.mark.embedded_broker
def test_prometheus_reads_the_metrics(db, pipeline):
    odd = 'public."a ""b"" \\\n"'
    db.sql(f"CREATE TABLE {odd} (id int PRIMARY KEY)")
    pipeline.call("add_table", odd)
    crates.insert(db, range(1, 100))
    pipeline.wait()

    samples = {(sample.name, *sorted(sample.labels.values())): sample.value
               for family in text_string_to_metric_families(db.value("SELECT cdc.metrics()"))
               for sample in family.samples}

    def value(name, *labels):
        return samples[f"cdc_decoder_{name}", *sorted([pipeline.name, *labels])]

    assert (value("state", "RUNNING"), value("state", "FAILED"), value("error")) == (1, 0, 0)
    assert value("table_changes_total", "public.crates", "insert") == 100
    assert value("table_ok", odd) == 1
    assert value("events_total") == pipeline.status().events
    assert value("retained_wal_bytes") >= value("lag_bytes") >= 0


@pytest.mark.embedded_broker
def test_rates_rise_with_delivery_and_fade(db, pipeline):
    crates.insert(db, range(1, 1001))
    pipeline.wait()
    first = pipeline.status()
    time.sleep(0.5)
    assert 0 < pipeline.status().events_per_second < first.events_per_second <= 101
    assert first.bytes_per_second > 1000 * first.events_per_second


@pytest.mark.embedded_broker
def test_each_change_of_state_is_notified(db, broker):
    heard = []
    with db.connect() as session:
        session.add_notify_handler(lambda notice: heard.append(json.loads(notice.payload)))
        session.execute("LISTEN cdc_decoder")
        pipeline = Pipeline(db, broker, "crates")
        for call in ["pause", "pause", "resume"]:
            pipeline.call(call)
        db.sql("INSERT INTO crates VALUES (1, 1, repeat('x', 2000000))")
        wait_until("the failure is heard", lambda: session.execute("SELECT") and len(heard) > 3)

    assert heard == [{"pipeline": pipeline.name, "state": state}
                     for state in ["RUNNING", "PAUSED", "RUNNING", "FAILED"]]


@pytest.mark.newest
def test_wait_events_have_names(db, pipeline):
    wait_until("all three wait", lambda: db.column(
        "SELECT wait_event FROM pg_stat_activity WHERE backend_type ~ '^cdc_decoder'"
        " ORDER BY backend_type") == ["CdcDecoderIdle", "CdcDecoderIdle", "CdcDecoderWal"])
