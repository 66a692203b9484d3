"""Seeded random faults under write load, on three Kafka nodes.  scripts/chaos runs this."""

import argparse
import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress

import consumer
import faults
import stock
from harness.cluster import Cluster
from harness.pipeline import Pipeline
from harness.server import Server
from harness.system import wait_until

ROWS = 20_000

# Each update of a key adds one to its version, so a lost or doubled one shows.
WRITES = [stock.UPDATE] * 8 + [stock.INSERT, stock.DELETE]


def freeze(pids, rng):
    try:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        time.sleep(rng.uniform(0.2, 5))
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def freeze_worker(pipeline, rng):
    freeze([pipeline.worker_pid()], rng)


def freeze_shipper(pipeline, rng):
    freeze([pipeline.shipper_pid()], rng)


def freeze_server(pipeline, rng):
    server = pipeline.db.server
    postmaster = int((server.dir / "data/postmaster.pid").read_text().split()[0])
    freeze([postmaster, *server.admin.column("SELECT pid FROM pg_stat_activity")], rng)


def freeze_broker(pipeline, rng):
    freeze([rng.choice(pipeline.broker.nodes).pid()], rng)


def lose(node, seconds):
    node.down()
    time.sleep(seconds)
    node.up()


def kill_broker(pipeline, rng):
    lose(rng.choice(pipeline.broker.nodes), 0)


def lose_leader(pipeline, rng):
    """For long enough that another is elected."""
    lose(pipeline.broker.nodes[pipeline.broker.leader(pipeline.topic("stock"))], 5)


def without_chance(fault):
    def strike(pipeline, rng):
        fault(pipeline)

    strike.__name__ = fault.__name__
    return strike


FAULTS = [freeze_worker, freeze_shipper, freeze_server, freeze_broker, kill_broker, lose_leader,
          *map(without_chance, [faults.terminate_worker, faults.terminate_controller,
                                faults.kill_worker, faults.kill_shipper, faults.restart_server,
                                faults.crash_server])]


def verify(pipeline, exactly_once):
    """Returns how many messages there are, and how many of them are repeats."""
    records = pipeline.records("stock")
    stock.assert_converges(pipeline.db, consumer.replay(records))
    stock.assert_no_read_is_stale(records)

    events = defaultdict(dict)
    for record in records:
        if record.value:
            events[record.key_text].setdefault(record.id, record.value)
    repeats = sum(bool(record.value) for record in records) - sum(map(len, events.values()))
    for key, by_id in events.items():
        assert list(by_id) == sorted(by_id), f"{key} is out of order"
        versions = [value["after"]["version"] for value in by_id.values() if value["op"] == "u"]
        assert versions == list(range(1, len(versions) + 1)), f"{key} lacks an update"
        repeats += max(sum(value["op"] == "r" for value in by_id.values()) - 1, 0)

    # The table is the judge of how many updates there should be.
    for id, version in pipeline.db.sql("SELECT id, version FROM stock WHERE version > 0"):
        assert sum(value["op"] == "u" for value in events[f'{{"id":{id}}}'].values()) == version
    assert not (exactly_once and repeats), f"{repeats} messages are doubled"
    return len(records), repeats


def run(seed, count, outage):
    """One more fault comes halfway, if `outage` is not zero: all of Kafka is down for so long."""
    rng = random.Random(seed)
    struck = Counter()
    with closing(Cluster()) as cluster, closing(Server()) as server:
        db = server.create_database("shop")
        stock.create(db, ROWS)
        # The backfills last through most of the faults.
        pipelines = {delivery: Pipeline(db, cluster, "stock", delivery=delivery, schemas=False,
                                        topic_partitions=3, backfill_rate=ROWS // count // 3)
                     for delivery in ["at_least_once", "exactly_once"]}
        wait_until("both deliver", lambda: db.value("SELECT min(rows_done) FROM cdc.backfills"))
        plan = [fault for _ in range(0, count, len(FAULTS))
                for fault in rng.sample(FAULTS, len(FAULTS))][:count]
        with stock.writers(db, ROWS, WRITES, pause=0.02):
            for number, fault in enumerate(plan):
                time.sleep(rng.uniform(0.2, 2))
                if outage and number == count // 2:
                    lose(cluster, outage)
                print(f"fault {number + 1}: {fault.__name__}", flush=True)
                fault(rng.choice(list(pipelines.values())), rng)
                struck[fault.__name__] += 1

        print(f"seed {seed}, an outage of {outage} s, and {count} faults: {dict(struck)}")
        for delivery, pipeline in pipelines.items():
            pipeline.call("set_option", "backfill_rate", "0")
            messages, repeats = verify(pipeline, delivery == "exactly_once")
            print(f"{delivery}: {messages:,} messages, none lost, in order, {repeats:,} repeats")
        assert not server.crashes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults")
    parser.add_argument("--faults", type=int, default=200, help="how many")
    parser.add_argument("--outage", type=int, default=330, metavar="SECONDS",
                        help="of all nodes; the longest timeout of Kafka's clients is 300 s")
    arguments = parser.parse_args()
    run(arguments.seed, arguments.faults, arguments.outage)
