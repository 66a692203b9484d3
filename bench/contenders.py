"""The ways to drain a backlog that the benchmark compares."""

from abc import ABC, abstractmethod
from functools import partial

from harness.broker import Broker
from harness.pipeline import Pipeline
from harness.server import Database
from harness.system import run

# The output plugins that contenders name themselves, which the server must allow.
PLUGINS = ["null_plugin", "pgoutput"]


class Contender(ABC):
    """It is made while the tables are empty, and holds that place in the WAL until drained."""

    name: str

    @abstractmethod
    def drain(self, end: str) -> None:
        """Consume the WAL up to `end`.  Only this is timed."""

    @abstractmethod
    def delivered(self) -> int:
        """How many row changes the drain delivered."""


class NullPlugin(Contender):
    name = "a plugin that emits nothing"

    def __init__(self, db: Database) -> None:
        self.db = db
        self.notices: list[str] = []
        db.sql("SELECT pg_create_logical_replication_slot('null_plugin', 'null_plugin')")

    def drain(self, end: str) -> None:
        with self.db.connect() as session:
            session.add_notice_handler(lambda n: self.notices.append(n.message_primary or ""))
            session.execute(
                "SELECT count(*) FROM pg_logical_slot_get_changes('null_plugin', %s, NULL)", [end])

    def delivered(self) -> int:
        return int(self.notices[-1].split()[0])


class Pgoutput(Contender):
    name = "pgoutput, pg_recvlogical to /dev/null"

    def __init__(self, db: Database, tables: list[str]) -> None:
        self.db = db
        db.sql(f"CREATE PUBLICATION bench FOR TABLE {', '.join(tables)}")
        db.sql("SELECT pg_create_logical_replication_slot('pgoutput', 'pgoutput')")
        db.sql("SELECT pg_copy_logical_replication_slot('pgoutput', 'pgoutput_twin')")

    def drain(self, end: str) -> None:
        run(*self.db.client(
            "pg_recvlogical", "--slot=pgoutput", "--start", "--no-loop", f"--endpos={end}",
            "--file=/dev/null", "--option=proto_version=1", "--option=publication_names=bench"))

    def delivered(self) -> int:
        """The output is gone, so a twin slot counts the rows up to where the client confirmed."""
        return int(self.db.value("""
            SELECT count(*)
            FROM pg_replication_slots,
                 pg_logical_slot_peek_binary_changes('pgoutput_twin', confirmed_flush_lsn, NULL,
                     'proto_version', '1', 'publication_names', 'bench')
            WHERE slot_name = 'pgoutput' AND chr(get_byte(data, 0)) IN ('I', 'U', 'D')"""))


class CdcDecoder(Contender):
    """The time includes starting the worker and the shipper, and creating the topics."""

    def __init__(self, db: Database, tables: list[str], broker: Broker, label: str,
                 rules: dict[str, str] | None = None, **options: str) -> None:
        self.name = f"cdc_decoder, {label}"
        self.tables = tables
        self.pipeline = Pipeline(db, broker, *tables, backfill=False, **options)
        self.pipeline.call("set_hash_salt", "salt")
        self.pipeline.call("set_encryption_key", db.value("SELECT cdc.generate_encryption_key()"))
        for rule, column in (rules or {}).items():
            self.pipeline.call(f"{rule}_columns", tables[0], f"{{{column}}}")
        self.pipeline.call("pause")

    def drain(self, end: str) -> None:
        self.pipeline.call("resume")
        self.pipeline.wait()

    def delivered(self) -> int:
        self.pipeline.call("pause")
        return sum(self.pipeline.broker.count(self.pipeline.topic(t)) for t in self.tables)


# The contender to whose rate the others' are compared.
BASELINE = Pgoutput.name


RULES = {"exclude": "email", "hash": "email", "encrypt": "email", "compress": "details"}
OPTIONS = {"message_compression": "gzip", "history": "on", "row_filter": "id > 0",
           "system_columns": "all", "compaction": "on"}


def line_up(db: Database, tables: list[str], broker: Broker, features: bool) -> list[Contender]:
    ours = partial(CdcDecoder, db, tables, broker)
    common = [Pgoutput(db, tables), ours("schemas off", schemas="off")]
    if not features:
        return [NullPlugin(db), *common, ours("schemas on", schemas="on")]
    return [*common,
            *(ours(f"{rule} {column}", {rule: column}, schemas="off")
              for rule, column in RULES.items()),
            *(ours(name, None, schemas="off", **{name: value}) for name, value in OPTIONS.items())]
