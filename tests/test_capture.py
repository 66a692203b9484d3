"""Capture beside other sessions and other pipelines."""

import pytest

import crates
import pgbench
from harness.pipeline import Pipeline
from harness.system import cpu_seconds


def test_adding_forty_tables_stalls_no_writer(db, pipeline, tmp_path):
    tables = [f"t{n}" for n in range(40)]
    for table in tables:
        db.sql(f"CREATE TABLE {table} (id serial PRIMARY KEY, writer text)")

    def insert_everywhere(writer):
        return "".join(f"INSERT INTO {table} (writer) VALUES ('{writer}');\n" for table in tables)

    script = tmp_path / "load.sql"
    script.write_text(f"BEGIN;\n{insert_everywhere('load')}COMMIT;\n")

    with pgbench.running(db, f"--file={script}", "--rate=50"), \
            db.connect() as slow_writer, db.connect() as admin:
        with slow_writer.transaction():
            slow_writer.execute(insert_everywhere("slow"))
            with admin.transaction():
                # Waiting for the open transaction would queue every other writer behind us.
                admin.execute("SET LOCAL lock_timeout = '10s'")
                for table in tables:
                    admin.execute("SELECT cdc.add_table(%s, %s)", [pipeline.name, table])
                pgbench.wait_for_new_rows(db, tables[-1])
        committed_before = db.value(f"SELECT max(id) FROM {tables[-1]}")
        pgbench.wait_for_new_rows(db, tables[-1])

    for table in tables:
        # The load has two clients, whose transactions may straddle the addition.
        expected = db.column(f"SELECT id FROM {table} WHERE writer = 'slow' OR id > %s",
                             committed_before + 2)
        assert len(expected) > 1
        assert set(expected) <= {record.key["id"] for record in pipeline.records(table)}


@pytest.mark.settings(logical_decoding_work_mem="64kB")
def test_rollback_to_savepoint_keeps_the_rest_of_a_spilled_transaction(db, pipeline):
    db.sql("""BEGIN;
              INSERT INTO crates SELECT generate_series(1, 3000);
              SAVEPOINT s;
              INSERT INTO crates SELECT generate_series(10001, 13000);
              ROLLBACK TO s;
              INSERT INTO crates SELECT generate_series(3001, 3007);
              COMMIT""")

    assert sorted(record.key["id"] for record in pipeline.records("crates")) == list(range(3008))


def test_pipelines_in_several_databases_are_independent(server, db, broker):
    depot = crates.create_database(server, "depot")
    first, second = Pipeline(db, broker, "crates"), Pipeline(db, broker, "crates")
    third = Pipeline(depot, broker, "crates")
    crates.insert(db, [1])
    crates.insert(depot, [101])
    assert [crates.delivered(p) for p in (first, second, third)] == [{1}, {1}, {101}]

    first.call("drop_pipeline")
    server.restart()
    crates.insert(db, [2])
    crates.insert(depot, [102])
    assert [crates.delivered(p) for p in (second, third)] == [{1, 2}, {101, 102}]
    assert broker.count(first.topic("crates")) == 1
    assert db.value("SELECT count(*) FROM pg_replication_slots") == 2


def test_idle_pipeline_burns_no_cpu(server, pipeline):
    processes = [pipeline.worker_pid(), pipeline.shipper_pid(),
                 *server.pids("cdc_decoder controller"), *server.pids("cdc_decoder launcher")]
    assert len(processes) >= 4

    # The kernel counts in steps of 0.01 s, and each process may just cross one.
    assert cpu_seconds(processes, window=3) <= 0.05
