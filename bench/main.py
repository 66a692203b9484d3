"""Times cdc_decoder and its peers on the same data, and prints medians and ratios."""

import argparse
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import backfill
import backlog
import chart
import destinations
import files
import libraries
import live
from harness.broker import EmbeddedBroker, Kafka
from harness.connect import Connect
from harness.system import provided_path, run, scratch_directory
from senders import JAVA, OFFSET_FLUSH_MS
from timing import Bench
from workloads import WORKLOADS

INSERTS = WORKLOADS["inserts"]


def backfills(bench: Bench, size: int) -> None:
    backfill.compare(bench, INSERTS, size if bench.connect else 10 * size)


def debezium(bench: Bench, size: int) -> None:
    for schemas in ["off", "on"]:
        backlog.compare(bench, INSERTS, size, backlog.against_debezium(schemas))


def workload(name: str) -> Callable[[Bench, int], None]:
    return lambda bench, size: backlog.compare(bench, WORKLOADS[name], size,
                                               backlog.against_debezium("off"))


# Each part, with whether it needs Apache Kafka and Debezium.
PARTS: dict[str, tuple[bool, Callable[[Bench, int], None]]] = {
    "plugins": (False, lambda bench, size: backlog.compare(bench, INSERTS, size,
                                                           backlog.against_plugins)),
    "copy": (False, backfills),
    "libraries": (False, libraries.compare),
    "postgresql": (False, destinations.into_postgres),
    "mariadb": (False, destinations.into_mariadb),
    "nats": (False, destinations.into_nats),
    "parquet": (False, files.parquet),
    "iceberg_updates": (False, files.updates),
    "maintenance": (False, files.maintenance),
    "jsonl": (True, files.jsonl),
    "inserts": (True, debezium),
    **{name: (True, workload(name)) for name in WORKLOADS if name != "inserts"},
    "snapshot": (True, backfills),
    "features": (True, lambda bench, size: backlog.compare(bench, INSERTS, size,
                                                           backlog.with_features)),
    "latency": (True, lambda bench, size: live.latency(bench)),
    "cost": (True, lambda bench, size: live.cost(bench)),
}


AT_ONE_SIZE = {"latency", "cost", "iceberg_updates", "maintenance"}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART",
                        help="the parts to run")
    parser.add_argument("--rows", type=positive, nargs="+", default=[100_000, 1_000_000],
                        help="sizes of a backlog; workloads with large rows take a share of each,"
                             " and copy takes ten times as many")
    parser.add_argument("--rounds", type=positive, default=5, help="turns of each contender")
    parser.add_argument("--warm-up", type=int, choices=range(10), default=1, metavar="ROUNDS",
                        help="before each part that has a JVM in it")
    parser.add_argument("--seed", type=positive, default=1, help="of the data")
    parser.add_argument("--chart", type=Path, metavar="FILE",
                        help="for an SVG of the ratios to Debezium, at the last size")
    parser.add_argument("--parse-only", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if arguments.parse_only:
        print("go on")
        return
    version = run(provided_path("CDC_BINDIR") / "postgres", "--version").split()[2]
    print(f"PostgreSQL {version}, {os.cpu_count()} CPUs, {arguments.rounds} rounds")
    ratios: dict[str, float] = {}
    for on_kafka in [False, True]:
        parts = [name for name in arguments.only if PARTS[name][0] == on_kafka]
        if not parts:
            continue
        print(f"\n== {'Into' if on_kafka else 'Without'} Apache Kafka", flush=True)
        with ExitStack() as stack:
            broker: EmbeddedBroker | Kafka = (
                Kafka(scratch_directory("kafka")) if on_kafka else EmbeddedBroker())
            stack.callback(broker.close)
            connect = Connect(broker, JAVA, OFFSET_FLUSH_MS) if on_kafka else None
            bench = Bench(broker, connect and stack.enter_context(closing(connect)),
                          range(-arguments.warm_up if on_kafka else 0, arguments.rounds),
                          1 / arguments.seed)
            for name in parts:
                for size in arguments.rows[-1:] if name in AT_ONE_SIZE else arguments.rows:
                    PARTS[name][1](bench, size)
                    ratios.update({f"{name}, {label}".removesuffix(", schemas off"): ratio
                                   for label, ratio in bench.against_debezium.items()})
                    bench.against_debezium.clear()
    if arguments.chart:
        arguments.chart.write_text(chart.draw(ratios))


if __name__ == "__main__":
    main()
