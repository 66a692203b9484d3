"""A consumer rebuilds the tables exactly, although everything was killed under load."""

from datetime import datetime, timedelta

import pytest

import consumer
import faults
import pgbench
from harness.pipeline import Pipeline


def as_debezium(value):
    if isinstance(value, datetime):
        return (value - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    return value


def by_key(rows, key):
    indexed = {row[key]: row for row in rows}
    assert len(indexed) == len(rows), "a key is in more than one partition"
    return indexed


@pytest.mark.real_kafka
def test_pgbench_tables_are_rebuilt_exactly(db, broker):
    pgbench.create_tables(db)
    pipeline = Pipeline(db, broker, *pgbench.TABLES, topic_partitions=3)
    # Rows that only the load's TRUNCATE removes.
    db.sql("INSERT INTO pgbench_accounts (aid) SELECT generate_series(-20, -1)")
    pgbench.fill_tables(db)

    for fault in faults.ALL:
        with pgbench.running(db):
            pgbench.wait_for_new_rows(db, "pgbench_history")
            fault(pipeline)
        db.sql("DELETE FROM pgbench_history WHERE hid % 10 = 0")
        pipeline.wait()

    for table, key in pgbench.TABLES.items():
        source = [{name: as_debezium(value) for name, value in row._asdict().items()}
                  for row in db.sql(f"SELECT * FROM {table}")]
        assert source
        assert by_key(consumer.replay(pipeline.records(table)), key) == by_key(source, key)
