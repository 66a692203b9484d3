"""Beside a running application: how soon a consumer has a change, and what capture costs it."""

import subprocess
import time
from collections import defaultdict
from contextlib import closing
from statistics import median, quantiles

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from harness.server import Database, Server
from harness.system import PATIENCE, run, scratch_directory
from senders import DEBEZIUM_FOR_LATENCY, CdcDecoder, Debezium, Sender
from timing import Bench, in_turn
from workloads import INSERT_ORDERS, WORKLOADS

SECONDS = 10
EVENTS_PER_SECOND = 10_000
PER_TRANSACTION = 10
PGBENCH_TABLES = [f"pgbench_{name}" for name in ["accounts", "branches", "tellers", "history"]]


def senders(bench: Bench, db: Database, tables: list[str],
            of_debezium: dict[str, str] | None = None) -> list[Sender]:
    return [Debezium(bench, db, tables, "off", of_debezium),
            CdcDecoder(bench, db, tables, "schemas off", schemas="off")]


def milliseconds_at(value: bytes, member: int) -> float:
    start = member + len(b'"ts_us":')
    return int(value[start:start + 16]) / 1e3


def delays(sender: Sender) -> list[tuple[float, float]]:
    """Milliseconds from each commit until this process has its message, and until that was made."""
    script = scratch_directory("live") / "script.sql"
    script.write_text(INSERT_ORDERS.replace(
        "generate_series(low, high) AS id",
        f"(SELECT nextval('ids')::int FROM generate_series(1, {PER_TRANSACTION})) AS fresh (id)"))
    sender.consumer.assign([TopicPartition(sender.topic("orders"), partition, OFFSET_BEGINNING)
                            for partition in range(sender.partitions)])
    sender.consumer.poll(1)
    rate, found = EVENTS_PER_SECOND // PER_TRANSACTION, list[tuple[float, float]]()
    with subprocess.Popen(sender.db.client(
            "pgbench", "--no-vacuum", "--protocol=prepared", f"--file={script}", f"--rate={rate}",
            "--client=4", f"--transactions={rate * SECONDS // 4}"), stdout=subprocess.DEVNULL):
        while len(found) < EVENTS_PER_SECOND * SECONDS:
            value = sender.consumer.poll(PATIENCE).value()
            commit = milliseconds_at(value, value.index(b'"ts_us":'))
            found.append((time.time() * 1e3 - commit,
                          milliseconds_at(value, value.rindex(b'"ts_us":')) - commit))
    return found


def latency(bench: Bench) -> None:
    figures = defaultdict(list)
    with closing(Server(max_wal_size="16GB")) as server:
        db = server.create_database("bench")
        WORKLOADS["inserts"].create_tables(db, 0, bench.seed)
        db.sql("CREATE SEQUENCE ids")
        for number in bench.rounds:
            for sender in in_turn(senders(bench, db, ["orders"], DEBEZIUM_FOR_LATENCY), number):
                with closing(sender):
                    sender.start()
                    whole, made = (quantiles(each, n=100) for each in zip(*delays(sender)))
                if number >= 0:
                    figures[sender.name].append((whole[49], whole[98], made[98]))

    print(f"\nFrom commit to consumer at {EVENTS_PER_SECOND:,} events a second")
    for name, rounds in figures.items():
        middle, tail, until_made = map(median, zip(*rounds))
        print(f"{name:<42}p50 {middle:.1f} ms, p99 {tail:.1f} ms;"
              f" until the message is made, p99 {until_made:.1f} ms", flush=True)


def cost(bench: Bench) -> None:
    """A sender that falls behind costs less, so each must also be seen to deliver everything."""
    def pgbench() -> tuple[float, int]:
        db.sql("CHECKPOINT")
        report = run(*db.client("pgbench", "--no-vacuum", "--client=4", "--protocol=prepared",
                                f"--time={SECONDS}"))
        return (float(report.partition("tps = ")[2].split()[0]),
                int(report.partition("actually processed: ")[2].split()[0]))

    kept = defaultdict(list)
    with closing(Server(max_wal_size="16GB")) as server:
        db = server.create_database("bench")
        run(*db.client("pgbench", "--initialize", "--scale=10"))
        db.sql("ALTER TABLE pgbench_history ADD hid bigserial PRIMARY KEY")
        for number in bench.rounds:
            for sender in in_turn(senders(bench, db, PGBENCH_TABLES), number):
                alone, _ = pgbench()
                with closing(sender):
                    sender.start()
                    rate, transactions = pgbench()
                    sender.await_count(PGBENCH_TABLES, 4 * transactions)
                if number >= 0:
                    kept[sender.name].append((alone, rate / alone))

    print("\npgbench with four clients, beside a sender that captures all its tables")
    for name, rounds in kept.items():
        alone, share = median(each[0] for each in rounds), median(each[1] for each in rounds)
        print(f"{name:<42}loses {1 - share:.0%} of {alone:,.0f} transactions a second", flush=True)
