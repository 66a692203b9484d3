"""Long runs at the sizes of a production primary.  scripts/soak runs this."""

import argparse
import threading
import time
from contextlib import closing, contextmanager
from statistics import median

import crates
import pgbench
from harness.broker import EmbeddedBroker
from harness.pipeline import Pipeline
from harness.server import Server
from harness.system import private_memory_mb, run, wait_until

WORK_MEM_MB = 64


def memory_of(pipeline):
    processes = [pipeline.worker_pid(), pipeline.shipper_pid()]
    return lambda: sum(map(private_memory_mb, processes))


@contextmanager
def sampled(measure):
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.02):
            samples.append(measure())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def without_timeout(db, statement):
    with db.connect() as session:
        session.execute("SET statement_timeout = 0")
        session.execute(statement)


def huge_transaction(db, broker):
    """The broker is down for a while, in the middle of it."""
    rows = 6_000_000
    pipeline = Pipeline(db, broker, "crates", backfill=False)
    with sampled(memory_of(pipeline)) as megabytes:
        without_timeout(db, "INSERT INTO crates SELECT g, 1, repeat('x', 500)"
                            f" FROM generate_series(1, {rows}) g")
        wait_until("it is under way", lambda: pipeline.status().events > rows / 10)
        broker.down()
        time.sleep(5)
        broker.up()
        pipeline.wait()
    assert pipeline.status().events == rows
    size = db.value("SELECT pg_size_pretty(pg_relation_size('crates'))")
    print(f"One transaction of {size}: at most {max(megabytes):.0f} MB of private memory, "
          f"of which logical_decoding_work_mem may take {WORK_MEM_MB}.")
    assert max(megabytes) < WORK_MEM_MB + 64


def many_transactions(db, broker):
    """Half are on a table that is not captured, and some create and drop one."""
    db.sql("CREATE TABLE scratch (id int)")
    pipeline = Pipeline(db, broker, "crates", backfill=False, schemas=False)
    memory, megabytes = memory_of(pipeline), []
    for million in range(10):
        without_timeout(db, f"""DO $$ BEGIN
            FOR id IN {million * 500_000 + 1}..{(million + 1) * 500_000} LOOP
                INSERT INTO crates VALUES (id, 1, 'a note'); COMMIT;
                INSERT INTO scratch VALUES (id);
                IF id % 1000 = 0 THEN CREATE TABLE passing (id int); DROP TABLE passing; END IF;
                COMMIT;
            END LOOP; END $$""")
        pipeline.wait()
        megabytes.append(memory())
    assert pipeline.status().events == 5_000_000
    print("Private memory after each million transactions, in MB:", *map(round, megabytes))
    assert max(megabytes[5:]) < max(megabytes[:5]) + 4


def many_tables(db, broker):
    tables = 10_000
    pipeline = Pipeline(db, broker, schemas=False)

    def for_each(statement):
        began = time.perf_counter()
        without_timeout(db, f"""DO $$ BEGIN FOR n IN 1..{tables} LOOP
                                    EXECUTE format($s${statement}$s$, n);
                                    IF n % 500 = 0 THEN COMMIT; END IF;
                                END LOOP; END $$""")
        pipeline.call("wait", "10min")
        return time.perf_counter() - began

    for_each("CREATE TABLE t%1$s (id int PRIMARY KEY); INSERT INTO t%1$s VALUES (1)")
    adding = for_each(f"SELECT cdc.add_table('{pipeline.name}', 't%s')")
    changing = for_each("INSERT INTO t%s VALUES (2)")
    began = time.perf_counter()
    assert db.value("SELECT count(*) FROM cdc.table_status WHERE state = 'OK' AND inserts = 1"
                    ) == db.value("SELECT sum(rows_sent) FROM cdc.backfills") == tables
    print(f"{tables:,} tables: added and backfilled in {adding:.0f} s, a change of each delivered "
          f"in {changing:.1f} s, their status read in {time.perf_counter() - began:.1f} s; "
          f"{memory_of(pipeline)():.0f} MB of private memory.")


def broker_down(db, broker):
    def commits_per_second():
        report = run(*db.client("pgbench", "--no-vacuum", "--time=5"))
        return float(report.partition("tps = ")[2].split()[0])

    pgbench.create_tables(db)
    pgbench.fill_tables(db)
    pipeline = Pipeline(db, broker, *pgbench.TABLES, backfill=False)
    broker.down()
    ratios = []
    for _ in range(5):
        held_up = commits_per_second()
        pipeline.call("pause")
        ratios.append(held_up / commits_per_second())
        pipeline.call("resume")
    wait_until("it is held up", lambda: pipeline.status().last_error)
    db.sql("CHECKPOINT")
    began = time.perf_counter()
    db.server.stop("fast")
    print(f"With the broker down, pgbench commits at {median(ratios):.2f} times its rate with no "
          f"worker, and a fast shutdown takes {time.perf_counter() - began:.2f} s.")


RUNS = {each.__name__: each
        for each in [huge_transaction, many_transactions, many_tables, broker_down]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--only", choices=RUNS)
    only = parser.parse_args().only
    for name in [only] if only else RUNS:
        with closing(EmbeddedBroker()) as broker, closing(Server(
                synchronous_commit="off", max_wal_size="4GB",
                logical_decoding_work_mem=f"{WORK_MEM_MB}MB")) as server:
            RUNS[name](crates.create_database(server, "shop"), broker)
            assert not server.crashes()
