"""Copies the same tables with a backfill and with psql's \\copy, in turn."""

from contextlib import closing

from harness.broker import Broker
from harness.pipeline import Pipeline
from harness.server import Database
from harness.system import private_memory_mb, run
from timing import Results, in_turn, quiet_server
from workloads import Workload


class Copy:
    name = "\\copy, to /dev/null"

    def __init__(self, db: Database, tables: list[str]) -> None:
        self.command = db.client("psql", "-X", *(f"-c\\copy {t} to /dev/null" for t in tables))

    def copy(self) -> None:
        self.tags = run(*self.command).splitlines()

    def delivered(self) -> int:
        return sum(int(tag.removeprefix("COPY ")) for tag in self.tags)


class Backfill:
    """The time runs from create_pipeline() until wait() returns."""

    name = "backfill, schemas off"

    def __init__(self, db: Database, tables: list[str], broker: Broker) -> None:
        self.db, self.tables, self.broker = db, tables, broker
        self.memory_mb = 0.0

    def copy(self) -> None:
        self.pipeline = Pipeline(self.db, self.broker, *self.tables, schemas=False)
        self.pipeline.wait()

    def delivered(self) -> int:
        pipeline = self.pipeline
        self.memory_mb = max(self.memory_mb, sum(
            map(private_memory_mb, [pipeline.worker_pid(), pipeline.shipper_pid()])))
        pipeline.call("drop_pipeline")
        return sum(self.broker.count(pipeline.topic(table)) for table in self.tables)


def compare(workload: Workload, rows: int, rounds: range, broker: Broker) -> None:
    results = Results(rows)
    with closing(quiet_server()) as server:
        db = server.create_database("bench")
        workload.create_tables(db)
        workload.write(db, rows)
        db.sql("VACUUM ANALYZE")
        db.sql("CHECKPOINT")
        backfill = Backfill(db, list(workload.tables), broker)
        contenders: list[Copy | Backfill] = [Copy(db, list(workload.tables)), backfill]
        for number in rounds:
            for contender in in_turn(contenders, number):
                results.time(contender.name, number, contender.copy, contender.delivered)
    results.print(f"rows, from {workload.description}", Copy.name)
    print(f"Worker and shipper ended with at most {backfill.memory_mb:.0f} MB of private memory.")
