"""A pipeline, driven through the extension's SQL calls."""

import json
import secrets
from typing import Any

from .broker import Record
from .server import Database
from .system import PATIENCE, wait_until


class Pipeline:
    """A started pipeline.  Its name is new, so that its topics are too.

    `broker` is any destination with a `url`, and perhaps `options` and `secrets`.
    """

    def __init__(self, db: Database, broker: Any, *tables: str, **options: object) -> None:
        self.db = db
        self.broker = broker
        self.name = f"p{secrets.token_hex(4)}"
        db.sql("CREATE EXTENSION IF NOT EXISTS cdc_decoder")
        self.call("create_pipeline", broker.url,
                  json.dumps(getattr(broker, "options", {}) | options))
        for name, value in getattr(broker, "secrets", {}).items():
            self.call("set_secret", name, value)
        for table in tables:
            self.call("add_table", table)
        self.call("start")

    def call(self, function: str, *arguments: str) -> None:
        self.db.sql(f"SELECT cdc.{function}(%s{', %s' * len(arguments)})", self.name, *arguments)

    def wait(self) -> None:
        self.call("wait", f"{PATIENCE}s")

    def status(self) -> Any:
        (row,) = self.db.sql("SELECT * FROM cdc.status WHERE pipeline = %s", self.name)
        return row

    def worker_pid(self) -> int:
        return wait_until("the worker runs", lambda: int(self.status().worker_pid or 0))

    def shipper_pid(self) -> int:
        return wait_until("the shipper runs", lambda: int(self.status().shipper_pid or 0))

    def topic(self, table: str) -> str:
        return f"{self.name}.public.{table}"

    def records(self, table: str) -> list[Record]:
        """The table's topic, once all that has been committed is in it."""
        self.wait()
        return list(self.broker.read(self.topic(table)))
