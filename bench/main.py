"""Drains the same backlog with each contender in turn, and prints medians and ratios."""

import argparse
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from statistics import median

from contenders import BASELINE, PLUGINS, line_up
from harness.broker import Broker, EmbeddedBroker, Kafka
from harness.server import Server
from harness.system import provided_path, run
from workloads import WORKLOADS, Workload

# Keep the server's own housekeeping out of the timed part.
SETTINGS = {"autovacuum": "off", "max_wal_size": "16GB", "checkpoint_timeout": "1h",
            "synchronous_commit": "off", "max_replication_slots": "20"}

# A new broker takes this long to have its code compiled.
KAFKA_WARM_UP_ROUNDS = 3


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--kafka", action="store_true",
                        help="deliver to a real Kafka, not to the embedded broker")
    parser.add_argument("--features", action="store_true",
                        help="time each column rule and row option, with schemas off")
    parser.add_argument("--rows", type=positive, default=1_000_000, help="size of the backlog")
    parser.add_argument("--rounds", type=positive, default=5, help="drains by each contender")
    parser.add_argument("--workload", choices=WORKLOADS, default="inserts", help="its contents")
    return parser.parse_args()


def run_round(number: int, workload: Workload, rows: int, broker: Broker,
              features: bool) -> Iterator[tuple[str, float]]:
    """Write a backlog on a new server, and yield each contender's name and seconds."""
    with closing(Server(**SETTINGS)) as server:
        server.allow_plugins(*PLUGINS)
        db = server.create_database("bench")
        for table, columns in workload.tables.items():
            db.sql(f"CREATE TABLE {table} ({columns})")
        contenders = line_up(db, list(workload.tables), broker, features)
        workload.write(db, rows)
        db.sql("CHECKPOINT")
        end = db.wal_position()

        # Each round begins with another contender, so that none gains from its place.
        first = number % len(contenders)
        for contender in contenders[first:] + contenders[:first]:
            began = time.perf_counter()
            contender.drain(end)
            seconds = time.perf_counter() - began
            if (delivered := contender.delivered()) != rows:
                sys.exit(f"{contender.name}: delivered {delivered:,} of {rows:,} events")
            yield contender.name, seconds


def print_table(times: dict[str, list[float]], rows: int) -> None:
    line = "{:<40}{:>10}{:>16}{:>12}{:>13}".format
    print(line("", "median s", "range s", "events/s", "vs pgoutput"))
    for name, seconds in times.items():
        middle = median(seconds)
        print(line(name, f"{middle:.2f}", f"{min(seconds):.2f} - {max(seconds):.2f}",
                   f"{rows / middle:,.0f}", f"{median(times[BASELINE]) / middle:.2f}x"))


def main() -> None:
    arguments = parse_arguments()
    workload = WORKLOADS[arguments.workload]
    times = defaultdict(list)

    broker = Kafka(provided_path("CDC_SCRATCH") / "kafka") if arguments.kafka else EmbeddedBroker()
    with closing(broker):
        for number in range(-KAFKA_WARM_UP_ROUNDS if arguments.kafka else 0, arguments.rounds):
            for name, seconds in run_round(number, workload, arguments.rows, broker,
                                           arguments.features):
                label = f"round {number + 1}" if number >= 0 else "warming up"
                print(f"{label}: {name}: {seconds:.2f} s", file=sys.stderr)
                if number >= 0:
                    times[name].append(seconds)

    version = run(provided_path("CDC_BINDIR") / "postgres", "--version").split()[2]
    print(f"\n{arguments.rows:,} {workload.description}")
    print(f"PostgreSQL {version}, {'Apache Kafka' if arguments.kafka else 'embedded broker'}, "
          f"{os.cpu_count()} CPUs, {arguments.rounds} rounds\n")
    print_table(times, arguments.rows)


if __name__ == "__main__":
    main()
