"""The other destinations: PostgreSQL beside its own replication, and the rest beside a loader."""

import os
import signal
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.nats import Nats
from harness.pipeline import Pipeline
from harness.server import Database
from harness.system import run, scratch_directory, wait_until
from harness.warehouse import MariaDB, Postgres
from timing import Bench, Results, in_turn, quiet_server
from workloads import WORKLOADS, Workload

OURS = "cdc_decoder"
SUMS = "SELECT count(*), sum(amount) FROM orders"
AS_MYSQL_READS_THEM = ("SELECT id, customer_id, reference, status, email, amount, weight,"
                       " paid::int, due, created_at AT TIME ZONE 'UTC', details FROM orders")
SCATTERED = replace(
    WORKLOADS["updates"], description="updates of the 11-column row, at random",
    statements="""UPDATE orders SET paid = true, amount = amount + 1 WHERE id = ANY (ARRAY(
                      SELECT 1 + floor(random() * (SELECT max(id) FROM orders))::bigint
                      FROM generate_series(low, high)))""")


def take_turns(results: Results, number: int, contenders: Mapping[str, Callable[[], object]],
               before_each: Callable[[], object]) -> None:
    for name in in_turn(list(contenders), number):
        before_each()
        results.time(name, number, contenders[name])


def paused(pipeline: Pipeline) -> Callable[[], None]:
    """Returns what drains it.  That includes starting the worker and the shipper."""
    def drain() -> None:
        pipeline.call("resume")
        pipeline.wait()

    pipeline.wait()
    pipeline.call("pause")
    return drain


def subscription(db: Database, copy: Database, workload: Workload) -> Callable[[], None]:
    """Returns what drains it.  It stayed connected, so that includes no start."""
    def await_value(where: Database, query: str) -> None:
        with where.connect() as session:
            wait_until("the copy is there", lambda: session.execute(query).fetchall())

    def drain() -> None:
        os.kill(sender, signal.SIGCONT)
        await_value(copy, "TABLE finish")

    for side in [db, copy]:
        side.sql("CREATE TABLE finish (id int PRIMARY KEY)")
    replace(workload, before="").create_tables(copy, 0, 0)
    db.sql("CREATE PUBLICATION bench FOR TABLE orders, finish")
    copy.sql(f"CREATE SUBSCRIPTION bench CONNECTION '{db.conninfo}' PUBLICATION bench"
             " WITH (binary = true)")
    await_value(copy, "SELECT FROM pg_subscription_rel HAVING bool_and(srsubstate = 'r')")
    sender = db.value("SELECT active_pid FROM pg_replication_slots WHERE slot_name = 'bench'")
    os.kill(sender, signal.SIGSTOP)
    return drain


def into_postgres(bench: Bench, size: int) -> None:
    for workload in [WORKLOADS["inserts"], WORKLOADS["updates"], SCATTERED]:
        results = Results(bench, workload.events(size))
        for number in bench.rounds:
            with closing(quiet_server()) as server, closing(Postgres(quiet_server())) as ours:
                db, theirs = server.create_database("bench"), ours.server.create_database("theirs")
                workload.create_tables(db, size, bench.seed)
                drain = paused(Pipeline(db, ours, "orders"))
                contenders = {"logical replication": subscription(db, theirs, workload),
                              OURS: drain}
                workload.write(db, size, bench.seed)
                db.sql("INSERT INTO finish VALUES (1); CHECKPOINT")
                take_turns(results, number, contenders, partial(theirs.sql, "CHECKPOINT"))
                assert ours.sql(SUMS) == theirs.sql(SUMS) == db.sql(SUMS), "a copy differs"
        results.print(f"{workload.description}, into PostgreSQL")


def into_mariadb(bench: Bench, size: int) -> None:
    """LOAD DATA reads the same rows from a file that is ready on the server."""
    workload = WORKLOADS["inserts"]
    results = Results(bench, workload.events(size))
    for number in bench.rounds:
        with (closing(quiet_server()) as server, closing(
                MariaDB("--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G")) as mariadb):
            db, file = server.create_database("bench"), mariadb.daemon.dir / "orders"
            workload.create_tables(db, size, bench.seed)
            drain = paused(Pipeline(db, mariadb, "orders"))
            workload.write(db, size, bench.seed)
            run(*db.client("psql", "-Xc", f"\\copy ({AS_MYSQL_READS_THEM}) to {file}"))
            mariadb.sql("CREATE TABLE loaded LIKE orders")
            take_turns(results, number, {
                "LOAD DATA": partial(mariadb.sql, f"LOAD DATA INFILE '{file}' INTO TABLE loaded"),
                OURS: drain}, partial(db.sql, "CHECKPOINT"))
            for query in [SUMS, SUMS.replace("orders", "loaded")]:
                assert mariadb.sql(query) == db.sql(SUMS), "a copy differs"
    results.print(f"{workload.description}, into MariaDB")


def into_nats(bench: Bench, size: int) -> None:
    """The loader publishes one of our messages over and over, each time with a new id."""
    workload, loader = WORKLOADS["inserts"], scratch_directory("loader") / "loader"
    results = Results(bench, workload.events(size))
    run("gcc", "-O2", "-o", loader, Path(__file__).with_name("nats_loader.c"), "-lnats")
    for number in bench.rounds:
        with closing(quiet_server()) as server, closing(Nats()) as nats:
            db = server.create_database("bench")
            workload.create_tables(db, size, bench.seed)
            pipeline = Pipeline(db, nats, "orders", schemas=False, backfill=False)
            drain = paused(pipeline)
            workload.write(db, size, bench.seed)
            value = db.value("SELECT value FROM cdc.preview(%s, 'orders')", pipeline.name)
            nats.request("STREAM.CREATE.loaded", name="loaded")
            take_turns(results, number, {
                "libnats alone": partial(run, loader, nats.url, str(results.events), value),
                OURS: drain}, partial(db.sql, "CHECKPOINT"))
            for name, stream in [("libnats alone", "loaded"), (OURS, pipeline.name)]:
                results.check(name, nats.request(f"STREAM.INFO.{stream}")["state"]["messages"],
                              results.events)
    results.print(f"{workload.description}, into NATS")
