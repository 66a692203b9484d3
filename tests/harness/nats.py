"""A NATS server with JetStream, and as much of a client as it takes to read a stream."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from .broker import Record, record_of
from .daemon import Daemon
from .system import PATIENCE


def _next_message(wire: IO[bytes]) -> tuple[dict[str, str], bytes]:
    while (words := wire.readline().split())[0] not in (b"MSG", b"HMSG"):
        assert words[0] in (b"INFO", b"PING", b"+OK"), words
    whole = wire.read(int(words[-1]) + 2)[:-2]
    split = int(words[-2]) if words[0] == b"HMSG" else 0
    lines = whole[:split].decode().split("\r\n")[1:-2]
    return dict(line.split(": ", 1) for line in lines), whole[split:]


def _send(wire: IO[bytes], subject: str, reply: str, body: object) -> None:
    text = json.dumps(body) if body else ""
    wire.write(f"PUB {subject} {reply} {len(text)}\r\n{text}\r\n".encode())
    wire.flush()


class Nats(Daemon):
    """`login` is what this client says when it connects."""

    def __init__(self, configuration: str = "", **login: str) -> None:
        super().__init__("nats")
        self.login = login
        self.url = f"nats://127.0.0.1:{self.port}"
        (self.dir / "conf").write_text(
            f'listen: "127.0.0.1:{self.port}"\njetstream {{store_dir: "{self.dir}"}}\n'
            + configuration)
        self.command = ["nats-server", "--config", self.dir / "conf"]
        self.up()

    @contextmanager
    def _session(self) -> Iterator[IO[bytes]]:
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection:
            wire: Any = connection.makefile("rwb")
            greeting = json.dumps({"verbose": False, "headers": True, **self.login})
            wire.write(f"CONNECT {greeting}\r\nSUB reply 1\r\n".encode())
            yield wire

    def request(self, call: str, **body: object) -> Any:
        with self._session() as wire:
            _send(wire, f"$JS.API.{call}", "reply", body)
            answer = json.loads(_next_message(wire)[1])
        assert "error" not in answer, answer
        return answer

    def read(self, topic: str) -> list[Record]:
        """Every message of the subject, in order."""
        (stream,) = self.request("STREAM.NAMES", subject=topic)["streams"]
        consumer = self.request(f"CONSUMER.CREATE.{stream}", stream_name=stream,
                                config={"ack_policy": "none", "filter_subject": topic})
        records: list[Record] = []
        with self._session() as wire:
            while count := min(consumer["num_pending"] - len(records), 1000):
                _send(wire, f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer['name']}", "reply",
                      {"batch": count})
                for headers, value in (_next_message(wire) for _ in range(count)):
                    records.append(record_of(0, headers, headers.get("__cdc.key"), value.decode()))
        return records
