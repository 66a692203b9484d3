"""The two that deliver to Kafka, set up alike: format, partitions, acknowledgements and lz4."""

import os
import secrets
import shutil
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from harness.broker import Kafka
from harness.connect import CONVERTER
from harness.pipeline import Pipeline
from harness.server import Database
from harness.system import (PATIENCE, private_memory_mb, provided_path, run, shared_memory_mb,
                            wait_until)
from timing import Bench

PARTITIONS = 4

# A table that every sender captures.  Its row says that a backlog ends there.
FINISH = "finish"

JAVA = ("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+UseCompactObjectHeaders")
OFFSET_FLUSH_MS = 60_000
DEBEZIUM = {"max.batch.size": "8192", "max.queue.size": "32768", "poll.interval.ms": "5",
            "max.queue.size.in.bytes": "268435456", "snapshot.fetch.size": "20000",
            "producer.override.acks": "all", "producer.override.compression.type": "lz4",
            "producer.override.batch.size": "524288", "producer.override.linger.ms": "5",
            "producer.override.buffer.memory": "134217728",
            "key.converter": CONVERTER, "value.converter": CONVERTER}

# It waits as long as we do.
DEBEZIUM_FOR_LATENCY = {"producer.override.linger.ms": "1", "poll.interval.ms": "1"}

# With a thousand topics, a batch of that size for each would exhaust the producer's memory.
MANY_TOPICS = 100
DEBEZIUM_FOR_MANY_TOPICS = {"producer.override.batch.size": "32768"}


class Sender(ABC):
    """It is made with its topics, and sends nothing until it is started."""

    name: str
    peak_megabytes = 0.0

    def __init__(self, bench: Bench, db: Database, tables: list[str]) -> None:
        self.bench, self.db, self.tables = bench, db, tables
        self.prefix = f"b{secrets.token_hex(4)}"
        self.partitions = PARTITIONS if len(tables) < MANY_TOPICS else 1
        db.sql(f"CREATE TABLE IF NOT EXISTS {FINISH} (id int PRIMARY KEY)")
        self.admin = AdminClient({"bootstrap.servers": bench.broker.address})
        self.consumer = Consumer({"bootstrap.servers": bench.broker.address, "group.id": "bench",
                                  "enable.auto.commit": False})
        if isinstance(bench.broker, Kafka):
            for topic in self.admin.create_topics([
                    *(NewTopic(self.topic(table), self.partitions, 1) for table in tables),
                    NewTopic(self.topic(FINISH), 1, 1)]).values():
                topic.result()

    def topic(self, table: str) -> str:
        return f"{self.prefix}.public.{table}"

    def count(self, tables: list[str]) -> int:
        partitions = 1 if tables == [FINISH] and self.bench.connect else self.partitions
        return sum(self.consumer.get_watermark_offsets(
            TopicPartition(self.topic(table), partition), PATIENCE)[1]
            for table in tables for partition in range(partitions))

    def await_count(self, tables: list[str], count: int) -> None:
        wait_until(f"{self.name} has delivered", lambda: self.count(tables) >= count, 5 * PATIENCE)

    def delivered(self) -> int:
        return self.count(self.tables)

    def has_finished(self) -> bool:
        return self.count([FINISH]) > 0

    @contextmanager
    def memory_watched(self) -> Iterator[None]:
        """Leaves the most that was seen in `peak_megabytes`."""
        def watch() -> None:
            while not done.wait(0.2):
                self.peak_megabytes = max(self.peak_megabytes, self.megabytes())

        done = threading.Event()
        with ThreadPoolExecutor() as pool:
            watcher = pool.submit(watch)
            try:
                yield
            finally:
                done.set()
        watcher.result()
        self.peak_megabytes = max(self.peak_megabytes, self.megabytes())

    @abstractmethod
    def start(self, backfill: bool = False) -> None:
        """Returns once it is streaming, or with `backfill` once it has been told to begin."""

    @abstractmethod
    def pause(self) -> None:
        """Holds its place in the WAL."""

    @abstractmethod
    def drain(self, end: str) -> None:
        """Goes on, and returns once the row in the finish table is stored."""

    @abstractmethod
    def megabytes(self) -> float:
        """The memory that its processes have to themselves."""

    def close(self) -> None:
        self.consumer.close()
        if isinstance(self.bench.broker, Kafka):
            for topic in self.admin.delete_topics(
                    [self.topic(table) for table in [*self.tables, FINISH]]).values():
                topic.result()


class CdcDecoder(Sender):
    def __init__(self, bench: Bench, db: Database, tables: list[str], label: str,
                 rules: dict[str, str] | None = None, **options: str) -> None:
        super().__init__(bench, db, tables)
        self.name = f"cdc_decoder, {label}"
        self.rules, self.options = rules or {}, options

    def start(self, backfill: bool = False) -> None:
        self.pipeline = pipeline = Pipeline(
            self.db, self.bench.broker, *self.tables, FINISH, topic_prefix=self.prefix,
            backfill=backfill, backfill_markers=False, tombstones=False,
            topic_partitions=self.partitions, **self.options)
        if backfill:
            return
        pipeline.call("set_hash_salt", "salt")
        pipeline.call("set_encryption_key", self.db.value("SELECT cdc.generate_encryption_key()"))
        for rule, column in self.rules.items():
            pipeline.call(f"{rule}_columns", self.tables[0], f"{{{column}}}")
        pipeline.wait()

    def pause(self) -> None:
        self.pipeline.call("pause")

    def drain(self, end: str) -> None:
        """The time includes starting the worker and the shipper."""
        self.pipeline.call("resume")
        self.pipeline.wait()

    def delivered(self) -> int:
        if "delivery" in self.options:
            # The markers of transactions take offsets too.
            return len(run("kcat", "-qCe", "-b", self.bench.broker.address, "-f", ".",
                           "-X", "isolation.level=read_committed",
                           "-t", self.topic(self.tables[0])))
        if "history" in self.options:
            return min(super().delivered(), self.count([f"{self.tables[0]}__history"]))
        return super().delivered()

    @cached_property
    def _pids(self) -> tuple[int, int]:
        return self.pipeline.worker_pid(), self.pipeline.shipper_pid()

    def megabytes(self) -> float:
        worker, shipper = self._pids
        return private_memory_mb(worker) + private_memory_mb(shipper) + shared_memory_mb(shipper)

    def close(self) -> None:
        self.pipeline.call("drop_pipeline")
        super().close()


class Discarding(CdcDecoder):
    """While it drains, the benchmark's copy of the server has a shipper that stores nothing."""

    def drain(self, end: str) -> None:
        shipper = Path(run(provided_path("CDC_BINDIR") / "pg_config", "--pkglibdir").strip(),
                       "cdc_shipper_kafka")
        kept = shipper.rename(shipper.with_suffix(".kept"))
        try:
            shutil.copy(provided_path("CDC_NULL_SHIPPER"), shipper)
            super().drain(end)
        finally:
            kept.replace(shipper)

    def delivered(self) -> int:
        return int(self.pipeline.status().events) - 1

    def has_finished(self) -> bool:
        return self.delivered() >= 0


class Debezium(Sender):
    def __init__(self, bench: Bench, db: Database, tables: list[str], schemas: str,
                 settings: dict[str, str] | None = None) -> None:
        super().__init__(bench, db, tables)
        assert bench.connect
        self.connect = bench.connect
        self.name = f"Debezium, schemas {schemas}"
        self.settings = {
            **DEBEZIUM, **(DEBEZIUM_FOR_MANY_TOPICS if len(tables) >= MANY_TOPICS else {}),
            **{f"{part}.converter.schemas.enable": str(schemas == "on").lower()
               for part in ["key", "value"]},
            "tombstones.on.delete": "false", "publication.autocreate.mode": "disabled",
            **(settings or {})}
        db.sql(f"CREATE PUBLICATION {self.prefix} FOR TABLE {', '.join([*tables, FINISH])}")

    def start(self, backfill: bool = False) -> None:
        if backfill:
            self.connect.add_debezium(self.prefix, self.db,
                                      {**self.settings, "snapshot.mode": "initial"})
        else:
            self.connect.start_debezium(self.prefix, self.db, self.settings)

    def pause(self) -> None:
        """A connector that is paused would go on reading until its queue is full."""
        os.kill(self.walsender, signal.SIGSTOP)

    def drain(self, end: str) -> None:
        """It stayed connected, so the time includes no start."""
        os.kill(self.walsender, signal.SIGCONT)
        self.await_count([FINISH], 1)

    def delivered(self) -> int:
        """Other partitions can be behind the finish line, which is to its advantage."""
        before, count = -1, super().delivered()
        while count > before:
            time.sleep(2)
            before, count = count, super().delivered()
        return count

    def megabytes(self) -> float:
        return private_memory_mb(self.connect.pid()) + private_memory_mb(self.walsender)

    @cached_property
    def walsender(self) -> int:
        return int(self.db.value(
            "SELECT active_pid FROM pg_replication_slots WHERE slot_name = %s", self.prefix))

    def close(self) -> None:
        self.connect.stop_debezium(self.prefix, self.db)
        self.db.sql("SELECT pg_drop_replication_slot(%s)", self.prefix)
        super().close()
