"""Drains the same backlog with each contender in turn, on a new server each round."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

import plugins
from harness.server import Database
from plugins import Plugin
from senders import FINISH, CdcDecoder, Debezium, Discarding, Sender
from timing import Bench, Results, in_turn, quiet_server
from workloads import Workload

# The first of a line-up is the one to which the others are compared.
LineUp = Callable[[Bench, Database, list[str]], list[Sender | Plugin]]

RULES = {"exclude": "email", "hash": "email", "encrypt": "email", "compress": "details"}
OPTIONS = {"message_compression": "gzip", "history": "on", "row_filter": "id > 0",
           "system_columns": "all", "compaction": "on", "delivery": "exactly_once"}


def against_plugins(bench: Bench, db: Database, tables: list[str]) -> list[Sender | Plugin]:
    ours = [CdcDecoder(bench, db, tables, f"schemas {schemas}", schemas=schemas)
            for schemas in ["off", "on"]]
    return [plugins.pgoutput(db, [*tables, FINISH]), *plugins.others(db),
            Discarding(bench, db, tables, "with no destination", schemas="off"), *ours]


def against_debezium(schemas: str) -> LineUp:
    return lambda bench, db, tables: [
        Debezium(bench, db, tables, schemas),
        CdcDecoder(bench, db, tables, f"schemas {schemas}", schemas=schemas)]


def with_features(bench: Bench, db: Database, tables: list[str]) -> list[Sender | Plugin]:
    ours = partial(CdcDecoder, bench, db, tables, schemas="off")
    return [ours("plain"),
            *(ours(f"{rule} {column}", {rule: column}) for rule, column in RULES.items()),
            *(ours(name, None, **{name: value}) for name, value in OPTIONS.items())]


def compare(bench: Bench, workload: Workload, size: int, line_up: LineUp) -> None:
    results = Results(bench, workload.events(size))
    for number in bench.rounds:
        with closing(quiet_server()) as server:
            server.allow_plugins(*plugins.NAMES)
            db = server.create_database("bench")
            workload.create_tables(db, size, bench.seed)
            contenders = line_up(bench, db, list(workload.tables) if workload.captured else [])
            # Plugins come last, or they would see the others being set up.
            for contender in sorted(contenders, key=lambda each: isinstance(each, Plugin)):
                contender.start()
                if isinstance(contender, Sender):
                    contender.pause()
            workload.write(db, size, bench.seed)
            db.sql(f"INSERT INTO {FINISH} VALUES (1)")
            db.sql("CHECKPOINT")
            end = db.wal_position()

            for contender in in_turn(contenders, max(number, 0)):
                drain = partial(results.time, contender.name, number, partial(contender.drain, end))
                if isinstance(contender, Plugin):
                    drain()
                    results.check(contender.name, contender.delivered(), results.events)
                    continue
                with closing(contender):
                    with contender.memory_watched():
                        drain()
                    assert contender.has_finished(), f"{contender.name} did not reach the end"
                    results.check(contender.name, contender.delivered(),
                                  results.events if workload.captured else 0,
                                  contender.peak_megabytes)
    results.print(workload.description)
