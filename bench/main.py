"""Times cdc_decoder and its peers on the same data, and prints medians and ratios."""

import argparse
import os
from contextlib import closing

import backfill
import backlog
from harness.broker import EmbeddedBroker, Kafka
from harness.system import provided_path, run
from workloads import WORKLOADS

# A new broker takes this long to have its code compiled.
KAFKA_WARM_UP_ROUNDS = 3


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--only", choices=["backlog", "backfill"], help="run just one part")
    parser.add_argument("--kafka", action="store_true",
                        help="deliver to a real Kafka, not to the embedded broker")
    parser.add_argument("--features", action="store_true",
                        help="time each column rule and row option, with schemas off")
    parser.add_argument("--rows", type=positive, default=1_000_000,
                        help="size of the backlog; a backfill reads these, and ten times as many")
    parser.add_argument("--rounds", type=positive, default=5, help="drains by each contender")
    parser.add_argument("--workload", choices=WORKLOADS, default="inserts", help="its contents")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    workload = WORKLOADS[arguments.workload]
    rounds = range(-KAFKA_WARM_UP_ROUNDS if arguments.kafka else 0, arguments.rounds)
    version = run(provided_path("CDC_BINDIR") / "postgres", "--version").split()[2]
    print(f"PostgreSQL {version}, {'Apache Kafka' if arguments.kafka else 'embedded broker'}, "
          f"{os.cpu_count()} CPUs, {arguments.rounds} rounds")

    broker = Kafka(provided_path("CDC_SCRATCH") / "kafka") if arguments.kafka else EmbeddedBroker()
    with closing(broker):
        if arguments.only != "backfill":
            backlog.compare(workload, arguments.rows, rounds, broker, arguments.features)
        if arguments.only != "backlog" and not arguments.features:
            for rows in [arguments.rows, 10 * arguments.rows]:
                backfill.compare(workload, rows, rounds, broker)


if __name__ == "__main__":
    main()
