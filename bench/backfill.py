"""Copies the same tables with a backfill, and with psql's \\copy or Debezium's snapshot."""

from contextlib import closing
from functools import partial

from harness.server import Database
from harness.system import run
from senders import CdcDecoder, Debezium
from timing import Bench, Results, in_turn, quiet_server
from workloads import Workload


def copy(bench: Bench, db: Database, tables: list[str], results: Results, number: int) -> None:
    name = "\\copy to /dev/null"
    tags: list[str] = []
    command = db.client("psql", "-X", *(f"-c\\copy {table} to /dev/null" for table in tables))
    results.time(name, number, lambda: tags.extend(run(*command).splitlines()))
    results.check(name, sum(int(tag.removeprefix("COPY ")) for tag in tags), results.events)


def snapshot(bench: Bench, db: Database, tables: list[str], results: Results, number: int) -> None:
    """The time runs from its first message, so it leaves out the connector's start."""
    with closing(Debezium(bench, db, tables, "off")) as debezium:
        debezium.start(backfill=True)
        debezium.await_count(tables, 1)
        results.time(debezium.name, number, partial(debezium.await_count, tables, results.events))
        results.check(debezium.name, debezium.delivered(), results.events)


def backfill(bench: Bench, db: Database, tables: list[str], results: Results, number: int) -> None:
    """The time runs from create_pipeline() until wait() returns."""
    def work() -> None:
        ours.start(backfill=True)
        with ours.memory_watched():
            ours.pipeline.wait()

    with closing(CdcDecoder(bench, db, tables, "schemas off", schemas="off")) as ours:
        results.time(ours.name, number, work)
        results.check(ours.name, ours.delivered(), results.events, ours.peak_megabytes)


def compare(bench: Bench, workload: Workload, size: int) -> None:
    results = Results(bench, workload.events(size))
    peer = snapshot if bench.connect else copy
    with closing(quiet_server()) as server:
        db = server.create_database("bench")
        workload.load(db, size, bench.seed)
        for number in bench.rounds:
            for contender in in_turn([peer, backfill], max(number, 0)):
                contender(bench, db, list(workload.tables), results, number)
    results.print("rows that are in a table already")
