"""Drains the same backlog with each contender in turn, on a new server each round."""

from contextlib import closing
from functools import partial

from contenders import BASELINE, PLUGINS, line_up
from harness.broker import Broker
from timing import Results, in_turn, quiet_server
from workloads import Workload


def compare(workload: Workload, rows: int, rounds: range, broker: Broker, features: bool) -> None:
    results = Results(rows)
    for number in rounds:
        with closing(quiet_server()) as server:
            server.allow_plugins(*PLUGINS)
            db = server.create_database("bench")
            workload.create_tables(db)
            contenders = line_up(db, list(workload.tables), broker, features)
            workload.write(db, rows)
            db.sql("CHECKPOINT")
            end = db.wal_position()
            for contender in in_turn(contenders, number):
                results.time(contender.name, number, partial(contender.drain, end),
                             contender.delivered)
    results.print(workload.description, BASELINE)
