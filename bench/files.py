"""Files and Iceberg: beside Kafka and DuckDB, and what updates and maintenance cost."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from statistics import median

from destinations import paused, take_turns
from harness.lake import Directory, Iceberg, ReferenceCatalog, SeaweedFS
from harness.pipeline import Pipeline
from harness.server import Database
from harness.system import provided_path, run, scratch_directory
from senders import CdcDecoder
from timing import Bench, Results, in_turn, quiet_server
from workloads import INSERT_ORDERS, WORKLOADS

ORDERS = WORKLOADS["inserts"]
IN_DUCKDB = {"id": "BIGINT", "customer_id": "INT", "reference": "UUID", "status": "TEXT",
             "email": "TEXT", "amount": "DECIMAL(12,2)", "weight": "DOUBLE", "paid": "BOOL",
             "due": "DATE", "created_at": "TIMESTAMPTZ", "details": "TEXT"}
UPDATES = 25_000
SMALL_COMMITS, ROWS_IN_EACH = 52, 28


@cache
def duckdb_program() -> Path:
    program, duckdb = scratch_directory("duckdb") / "duckdb_sql", provided_path("DUCKDB")
    run("gcc", "-O2", f"-I{duckdb}/include", "-o", program,
        Path(__file__).with_name("duckdb_sql.c"), f"{duckdb}/lib/libduckdb.so",
        f"-Wl,-rpath,{duckdb}/lib")
    return program


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def count_lines(path: Path) -> int:
    return path.read_bytes().count(b"\n")


def jsonl(bench: Bench, size: int) -> None:
    """Files are synced to disk before they count, which Kafka's messages are not."""
    for schemas in ["off", "on"]:
        results = Results(bench, ORDERS.events(size))
        for number in bench.rounds:
            with closing(quiet_server()) as server, closing(Directory()) as directory:
                db = server.create_database("bench")
                ORDERS.create_tables(db, size, bench.seed)
                with closing(CdcDecoder(bench, db, ["orders"], "", schemas=schemas)) as kafka:
                    kafka.start()
                    contenders = {
                        "into Kafka": paused(kafka.pipeline),
                        "into JSONL": paused(Pipeline(db, directory, "orders", schemas=schemas,
                                                      backfill=False))}
                    ORDERS.write(db, size, bench.seed)
                    db.sql("CHECKPOINT")
                    take_turns(results, number, contenders, partial(run, "sync"))
                    results.check("into Kafka", kafka.delivered(), results.events)
                    results.check("into JSONL", sum(map(
                        count_lines, directory.path.rglob("*.jsonl"))), results.events)
        results.print(f"{ORDERS.description}, schemas {schemas}")


def copy_and_convert(db: Database, directory: Path) -> None:
    run(*db.client("psql", "-Xc", f"\\copy orders to {directory}/orders.csv csv"))
    run(duckdb_program(), f"COPY (FROM read_csv('{directory}/orders.csv', header = false,"
        f" auto_detect = false, escape = '\"', columns = {IN_DUCKDB}))"
        f" TO '{directory}/orders.parquet' (COMPRESSION zstd, COMPRESSION_LEVEL 1)")


def backfill(db: Database, destination: object) -> None:
    pipeline = Pipeline(db, destination, "orders", file_format="parquet", maintenance_interval=0)
    pipeline.wait()
    pipeline.call("drop_pipeline")


def parquet(bench: Bench, size: int) -> None:
    """All three write to the same disk.  A first round warms the catalog's JVM up."""
    results = Results(bench, ORDERS.events(size))
    with closing(quiet_server()) as server, closing(ReferenceCatalog()) as catalog:
        db = server.create_database("bench")
        ORDERS.load(db, size, bench.seed)
        duckdb_program()
        for number in [-1, *bench.rounds]:
            theirs, ours, lake = Directory(), Directory(), Iceberg(catalog)
            contenders = {
                "\\copy, and DuckDB": (partial(copy_and_convert, db, theirs.path), theirs.path),
                "cdc_decoder, Parquet": (partial(backfill, db, ours), ours.path),
                "cdc_decoder, Iceberg": (partial(backfill, db, lake),
                                         catalog.dir / "warehouse" / lake.namespace)}
            for name in in_turn(list(contenders), max(number, 0)):
                work, path = contenders[name]
                run("sync")
                results.time(name, number, work)
                results.check(name, int(run(
                    duckdb_program(), f"SELECT count(*) FROM '{path}/**/*.parquet'")), size)
                shutil.rmtree(path)
    results.print("rows that are in a table already")


def updates(bench: Bench, size: int) -> None:
    """Each flush has updates from all over the table, so no file can be passed over."""
    def flush(number: int) -> float:
        db.sql(f"UPDATE orders SET status = 'seen' WHERE id = ANY (ARRAY(SELECT generate_series("
               f"1 + {number % step}, {rows}, {step})))")
        return seconds_of(pipeline.wait)

    for rows in [size, 10 * size]:
        step = max(rows // UPDATES, 1)
        with closing(quiet_server()) as server, closing(SeaweedFS()) as store:
            db, lake = server.create_database("bench"), Iceberg(store)
            ORDERS.load(db, rows, bench.seed)
            pipeline = Pipeline(db, lake, "orders", maintenance_interval=0, flush_interval="1h")
            pipeline.wait()
            (packing,) = db.sql("SELECT * FROM cdc.maintain(%s)", pipeline.name)
            first, *later = map(flush, range(21))
            seen = lake.pyiceberg("count", "orders", row_filter="status == 'seen'")
            assert seen == db.value("SELECT count(*) FROM orders WHERE status = 'seen'")
            print(f"\n{rows:,} rows in Iceberg, packed from {packing.files_before} files into "
                  f"{packing.files_after} in {packing.duration.total_seconds():.1f} s.\nA flush of "
                  f"{rows // step:,} updates: the first {first:.2f} s, the median of 20 more "
                  f"{median(later):.2f} s, the last {later[-1]:.2f} s", flush=True)


def maintenance(bench: Bench, size: int) -> None:
    def report(when: str) -> None:
        seconds = median(seconds_of(partial(lake.pyiceberg, "count", "orders")) for _ in range(21))
        (health,) = db.sql("TABLE cdc.table_health")
        print(f"{when:<8}{health.data_files:>3} files, {health.bytes:>7,} bytes; pyiceberg reads "
              f"{lake.pyiceberg('count', 'orders'):,} rows in {seconds * 1e3:.0f} ms", flush=True)

    print(f"\n{SMALL_COMMITS} commits of {ROWS_IN_EACH} rows, and cdc.maintain()")
    with closing(quiet_server()) as server, closing(SeaweedFS()) as store:
        db, lake = server.create_database("bench"), Iceberg(store)
        ORDERS.create_tables(db, 0, bench.seed)
        pipeline = Pipeline(db, lake, "orders", backfill=False, maintenance_interval=0)
        for low in range(0, SMALL_COMMITS * ROWS_IN_EACH, ROWS_IN_EACH):
            db.sql(INSERT_ORDERS.replace("low, high", f"{low + 1}, {low + ROWS_IN_EACH}"))
            pipeline.wait()
        report("before")
        pipeline.call("maintain")
        report("after")
