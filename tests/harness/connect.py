"""A standalone Kafka Connect with Debezium, from the jars that scripts/kafka has fetched."""

import json
import socket
import subprocess
import urllib.request
from typing import Any

from .broker import Broker
from .server import Database
from .system import PATIENCE, SCRIPTS, scratch_directory, wait_until

CLASSPATH = f"{SCRIPTS.parent}/build/kafka/jars/*"
CONVERTER = "org.apache.kafka.connect.json.JsonConverter"
PASSWORD = "only-for-tests"


class Connect:
    def __init__(self, broker: Broker, java: tuple[str, ...] = ("-Xmx1g",),
                 flush_ms: int = 500) -> None:
        self._dir = scratch_directory("connect")
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self._url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        settings = {
            "bootstrap.servers": broker.address, "listeners": self._url,
            "key.converter": CONVERTER, "value.converter": CONVERTER,
            "offset.storage.file.filename": self._dir / "offsets",
            "offset.flush.interval.ms": flush_ms, "plugin.discovery": "service_load",
        }
        properties = self._dir / "worker.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        with (self._dir / "log").open("w") as log:
            self._process = subprocess.Popen(
                ["java", *java, "-Duser.timezone=UTC", "-cp", CLASSPATH,
                 "org.apache.kafka.connect.cli.ConnectStandalone", str(properties)],
                stdout=log, stderr=log)
        wait_until("Kafka Connect answers", self._answers)

    def _request(self, method: str, path: str, body: object = None) -> Any:
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(self._url + path, data,
                                         {"Content-Type": "application/json"}, method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE) as response:
            return json.loads(response.read() or "null")

    def _answers(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError((self._dir / "log").read_text()[-3000:])
        try:
            return bool(self._request("GET", "/health")["status"] == "healthy")
        except OSError:
            return False

    def pid(self) -> int:
        return self._process.pid

    def add_debezium(self, name: str, db: Database, settings: dict[str, str]) -> None:
        """The name is that of its slot, and its topic prefix."""
        db.sql(f"ALTER ROLE postgres PASSWORD '{PASSWORD}'")
        self._request("PUT", f"/connectors/{name}/config", {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1", "database.port": str(db.server.port),
            "database.user": "postgres", "database.password": PASSWORD, "database.dbname": db.name,
            "plugin.name": "pgoutput", "slot.name": name, "publication.name": name,
            "publication.autocreate.mode": "filtered", "topic.prefix": name,
            "snapshot.mode": "no_data", "poll.interval.ms": "50",
            "topic.creation.default.replication.factor": "1",
            "topic.creation.default.partitions": "3", **settings})

    def start_debezium(self, name: str, db: Database, settings: dict[str, str]) -> None:
        """Returns once it is streaming."""
        self.add_debezium(name, db, settings)
        wait_until("Debezium is streaming", lambda: self.is_running(name) and db.sql(
            "SELECT 1 FROM pg_stat_replication JOIN pg_replication_slots ON active_pid = pid "
            "WHERE slot_name = %s AND state = 'streaming'", name))

    def is_running(self, name: str) -> bool:
        """Raises an error if its task has failed."""
        tasks = self._request("GET", f"/connectors/{name}/status")["tasks"]
        if tasks and tasks[0]["state"] == "FAILED":
            raise RuntimeError(tasks[0]["trace"])
        return bool(tasks and tasks[0]["state"] == "RUNNING")

    def stop_debezium(self, name: str, db: Database) -> None:
        self._request("DELETE", f"/connectors/{name}")
        wait_until("Debezium has left its slot", lambda: not db.value(
            "SELECT active FROM pg_replication_slots WHERE slot_name = %s", name))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
