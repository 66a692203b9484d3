"""Seeded random faults under write load, into any destination.  scripts/chaos runs this."""

import argparse
import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from copy import copy

import consumer
import faults
import lakes
import stock
from harness.cluster import Cluster
from harness.lake import Bucket, Directory, Iceberg, ReferenceCatalog, SeaweedFS
from harness.nats import Nats
from harness.pipeline import Pipeline
from harness.server import Server
from harness.system import wait_until
from harness.warehouse import MariaDB, Postgres

ROWS = 20_000
PLACEHOLDER = "__debezium_unavailable_value"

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
    freeze(pipeline.db.server.all_pids(), rng)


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


def server_of(pipeline):
    return getattr(pipeline.broker, "daemon", pipeline.broker)


def freeze_destination(pipeline, rng):
    freeze(server_of(pipeline).pids(), rng)


def kill_destination(pipeline, rng):
    lose(server_of(pipeline), rng.uniform(0, 2))


def without_chance(fault):
    def strike(pipeline, rng):
        fault(pipeline)

    strike.__name__ = fault.__name__
    return strike


OF_SOURCE = [freeze_worker, freeze_shipper, freeze_server,
             *map(without_chance, [faults.terminate_worker, faults.terminate_controller,
                                   faults.kill_worker, faults.kill_shipper, faults.restart_server,
                                   faults.crash_server])]


def verify_events(db, events):
    """Takes each id's events, as (operation, version) in their order.  Returns the repeats."""
    for id, changes in events.items():
        versions = [version for operation, version in changes if operation == "u"]
        assert versions == list(range(1, len(versions) + 1)), f"{id} lacks an update"

    # The table is the judge of how many updates there should be.
    for id, version in db.sql("SELECT id, version FROM stock WHERE version > 0"):
        assert sum(operation == "u" for operation, _ in events[id]) == version
    others = Counter((id, operation) for id, changes in events.items()
                     for operation, _ in changes if operation != "u")
    return others.total() - len(others)


def verify_topic(pipeline):
    """Returns how many messages there are, and how many of them are repeats."""
    records = pipeline.records("stock")
    stock.assert_converges(pipeline.db, consumer.replay(records))
    stock.assert_no_read_is_stale(records)

    values = defaultdict(dict)
    for record in records:
        if record.value:
            values[record.key["id"]].setdefault(record.id, record.value)
    assert all(list(by_id) == sorted(by_id) for by_id in values.values()), "a key is out of order"
    repeats = sum(bool(record.value) for record in records) - sum(map(len, values.values()))
    return len(records), repeats + verify_events(pipeline.db, {
        id: [(value["op"], (value["after"] or {}).get("version")) for value in by_id.values()]
        for id, by_id in values.items()})


def verify_copy(pipeline, rows, history):
    """The same, of a history of (id, operation, version)."""
    stock.assert_converges(pipeline.db, [dict(zip(["id", "version", "note"], row)) for row in rows])
    events = defaultdict(list)
    for id, *change in history:
        events[id].append(tuple(change))
    assert {id for id, changes in events.items() if changes[-1][0] != "d"} == set(
        pipeline.db.column("SELECT id FROM stock"))
    return len(history), verify_events(pipeline.db, events)


def verify_tables(pipeline):
    pipeline.wait()
    return verify_copy(
        pipeline, pipeline.broker.sql("SELECT id, version, note FROM stock"), pipeline.broker.sql(
            "SELECT id, __artie_operation, version FROM stock__history ORDER BY __artie_position"))


def verify_iceberg(pipeline):
    pipeline.wait()
    assert pipeline.db.sql("SELECT 1 FROM cdc.maintenance_runs WHERE files_after < files_before"
                           " AND pipeline = %s", pipeline.name), "maintenance never ran"
    pipeline.call("set_option", "maintenance_interval", "0")
    rows = lakes.scanned(pipeline, "stock", "id version note")
    if "history" not in pipeline.db.value(
            "SELECT options FROM cdc.pipelines WHERE pipeline = %s", pipeline.name):
        assert rows == sorted(map(tuple, pipeline.db.sql("TABLE stock")), key=str)
        return len(rows), 0
    history = lakes.scanned(pipeline, "stock__history",
                            "__artie_position id __artie_operation version")
    return verify_copy(pipeline, rows, [change[1:] for change in history])


def verify_files(pipeline):
    """The files are read in the order of their names."""
    table, history = {}, []
    for change in lakes.stored(pipeline, pipeline.topic("stock")):
        row = change.get("after") or change.get("before") or change
        operation = change.get("op") or change["__artie_operation"]
        history.append((row["id"], operation, row["version"]))
        is_kept = row["note"] == PLACEHOLDER or change.get("__artie_unavailable")
        table[row["id"]] = (row["id"], row["version"],
                            table.get(row["id"], [None] * 3)[2] if is_kept else row["note"])
        if operation == "d":
            del table[row["id"]]
    return verify_copy(pipeline, table.values(), history)


def itself(destination):
    return destination


def renewed(warehouse):
    warehouse.renew()
    return copy(warehouse)


# Each destination: its class, what a pipeline gets of it, its own faults, how it is checked, and
# its pipelines' options.
OF_ONE_NODE = [freeze_destination, kill_destination]
INTO_TABLES = {name: {"history": True, "flush_interval": "200ms", "merge_steps": steps}
               for name, steps in [("in one step", 1), ("in three steps", 3)]}
INTO_FILES = {name: {"file_format": name, "flush_interval": "200ms"}
              for name in ["jsonl", "csv", "parquet"]}
MAINTAINED = {"flush_interval": "500ms", "maintenance_interval": "1s", "snapshot_retention": "30s"}
DESTINATIONS = {
    "kafka": (Cluster, itself, [freeze_broker, kill_broker, lose_leader], verify_topic, {
        delivery: {"delivery": delivery, "topic_partitions": 3}
        for delivery in ["at_least_once", "exactly_once"]}),
    "nats": (Nats, itself, OF_ONE_NODE, verify_topic, {"at_least_once": {}}),
    "postgresql": (Postgres, renewed, OF_ONE_NODE, verify_tables, INTO_TABLES),
    "mysql": (MariaDB, renewed, OF_ONE_NODE, verify_tables, INTO_TABLES),
    "directory": (Directory, itself, [], verify_files, INTO_FILES),
    "s3": (SeaweedFS, Bucket, OF_ONE_NODE, verify_files, INTO_FILES),
    "iceberg": (ReferenceCatalog, Iceberg, OF_ONE_NODE, verify_iceberg, {
        "one table": MAINTAINED,
        "with history, in two steps": {**MAINTAINED, "history": True, "merge_steps": 2}}),
}


def run(kind, seed, count=None, outage=0):
    """Without a count, each fault strikes once.  Halfway, the destination is down for `outage`."""
    create, place_in, own_faults, verify, options = DESTINATIONS[kind]
    kinds = OF_SOURCE + own_faults
    count = count or len(kinds)
    rng = random.Random(seed)
    struck = Counter()
    with closing(create()) as destination, closing(Server()) as server:
        db = server.create_database("shop")
        stock.create(db, ROWS)
        # The backfills last through most of the faults.
        pipelines = {name: Pipeline(db, place_in(destination), "stock", schemas=False,
                                    backfill_rate=ROWS // count // 3, **given)
                     for name, given in options.items()}
        wait_until("all deliver", lambda: db.value("SELECT min(rows_done) FROM cdc.backfills"))
        plan = [fault for _ in range(0, count, len(kinds))
                for fault in rng.sample(kinds, len(kinds))][:count]
        with stock.writers(db, ROWS, WRITES, pause=0.02):
            for number, fault in enumerate(plan):
                time.sleep(rng.uniform(0.2, 2))
                if outage and own_faults and number == count // 2:
                    lose(destination, outage)
                print(f"fault {number + 1}: {fault.__name__}", flush=True)
                fault(rng.choice(list(pipelines.values())), rng)
                struck[fault.__name__] += 1

        print(f"{kind}, seed {seed}, an outage of {outage} s, and {count} faults: {dict(struck)}")
        for name, pipeline in pipelines.items():
            pipeline.call("set_option", "backfill_rate", "0")
            events, repeats = verify(pipeline)
            print(f"{name}: {events:,} events, none lost, in order, {repeats:,} repeats")
            assert name == "at_least_once" or repeats == 0
        assert not server.crashes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--into", choices=DESTINATIONS, default="kafka",
                        help="the destination; Kafka has three nodes")
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults")
    parser.add_argument("--faults", type=int, default=200, help="how many")
    parser.add_argument("--outage", type=int, default=330, metavar="SECONDS",
                        help="of the destination; the longest timeout of Kafka's clients is 300 s")
    arguments = parser.parse_args()
    run(arguments.into, arguments.seed, arguments.faults, arguments.outage)
