"""The embedded broker and the real Kafka behind one interface, read with kcat."""

import json
import signal
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from .system import PATIENCE, SCRIPTS, provided_path, run


@dataclass
class Record:
    """A message.  Key and value are parsed, and stripped of any embedded schema."""

    partition: int
    id: str
    key_text: str | None
    key: Any
    value: Any
    headers: dict[str, str]


def _payload(text: str | None) -> Any:
    document = json.loads(text) if text else None
    if document and document.keys() == {"schema", "payload"}:
        return document["payload"]
    return document


def record_of(partition: int, headers: dict[str, str], key: str | None,
              value: str | None) -> Record:
    return Record(partition, headers.get("__cdc.id", ""), key, _payload(key), _payload(value),
                  headers)


def _record(message: dict[str, Any]) -> Record:
    pairs = message.get("headers", [])
    return record_of(message["partition"], dict(zip(pairs[::2], pairs[1::2])), message["key"],
                     message["payload"])


class Broker(ABC):
    """A running broker, which keeps its address and its data while it is down."""

    address: str

    @property
    def url(self) -> str:
        return f"kafka://{self.address}"

    @abstractmethod
    def down(self) -> None:
        """Break every connection, without warning, and accept no more."""

    @abstractmethod
    def up(self) -> None:
        """Return once it accepts connections, also if it already does."""

    @abstractmethod
    def close(self) -> None:
        """End it for good."""

    def _kcat(self, *arguments: str) -> str:
        return run("kcat", "-b", self.address, "-q", *arguments)

    def partitions(self, topic: str) -> int:
        (description,) = json.loads(self._kcat("-L", "-J", "-t", topic))["topics"]
        return len(description["partitions"])

    def leader(self, topic: str) -> int:
        """The id of the node that leads the first partition."""
        (description,) = json.loads(self._kcat("-L", "-J", "-t", topic))["topics"]
        return int(description["partitions"][0]["leader"])

    def count(self, topic: str) -> int:
        """How many records were ever written: the sum of the end offsets."""
        ends = [f"-t{topic}:{partition}:-1" for partition in range(self.partitions(topic))]
        return sum(int(line.split()[-1]) for line in self._kcat("-Q", *ends).splitlines())

    def read(self, topic: str) -> list[Record]:
        """Every record, in order within each partition."""
        lines = self._kcat("-C", "-t", topic, "-e", "-J", "-X", "fetch.wait.max.ms=10")
        return [_record(json.loads(line)) for line in lines.splitlines()]

    def raw(self, part: str) -> list[Any]:
        """Every message of the topics with this in their names, as confluent_kafka gives it."""
        consumer = Consumer({"bootstrap.servers": self.address, "group.id": "tests",
                             "enable.partition.eof": True, "enable.auto.commit": False,
                             "fetch.wait.max.ms": 10})
        places = [TopicPartition(name, partition, OFFSET_BEGINNING)
                  for name, topic in consumer.list_topics(timeout=PATIENCE).topics.items()
                  if part in name for partition in topic.partitions]
        consumer.assign(places)
        messages = []
        ended: set[tuple[str, int]] = set()
        while len(ended) < len(places):
            message = consumer.poll(PATIENCE)
            if message.error() is None:
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                ended.add((message.topic(), message.partition()))
            else:
                raise RuntimeError(message.error())
        consumer.close()
        return messages


class EmbeddedBroker(Broker):
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            provided_path("CDC_EMBEDDED_BROKER"), stdout=subprocess.PIPE, text=True)
        self.address = self._reply()

    def pid(self) -> int:
        return self._process.pid

    def _reply(self) -> str:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError("the embedded broker has exited")
        return line.strip()

    def down(self) -> None:
        self._process.send_signal(signal.SIGUSR1)
        self._reply()

    def up(self) -> None:
        self._process.send_signal(signal.SIGUSR2)
        self._reply()

    def stumble(self) -> None:
        """From now on it answers slowly, and it refuses the next batch as a new leader would."""
        self._process.send_signal(signal.SIGHUP)
        self._reply()

    def close(self) -> None:
        self._process.terminate()
        self._process.communicate()


class Kafka(Broker):
    """The node in a directory of scripts/kafka, which is started if need be."""

    def __init__(self, directory: Path) -> None:
        self._dir = directory
        self.up()

    def pid(self) -> int:
        return int((self._dir / "kafka.pid").read_text())

    def down(self) -> None:
        run(SCRIPTS / "kafka", "kill", "--dir", self._dir)

    def up(self) -> None:
        # The first start downloads Kafka.
        self.address = run(SCRIPTS / "kafka", "start", "--dir", self._dir, timeout=900).strip()

    def close(self) -> None:
        self.down()
