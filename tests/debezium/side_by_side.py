"""Has Debezium and a pipeline read the same changes, and collects what each wrote."""

import re
import secrets
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness.connect import CLASSPATH
from harness.pipeline import Pipeline
from harness.system import PATIENCE, wait_until

from . import truth

# Both use one topic prefix, since it is part of each key.  Debezium's topics are then renamed.
THEIRS = "debezium."


@dataclass
class Message:
    partition: int
    key: str | None
    value: str | None
    headers: dict
    truth: dict | None = None

    def lsn(self):
        found = re.findall(r'"lsn":(\d+)', self.value or "")
        return int(found[-1]) if found else 0


def _text(data):
    return None if data is None else data.decode()


def read_topics(broker, prefix):
    """Each topic's messages, in order within each partition."""
    topics = defaultdict(list)
    for record in broker.raw(prefix):
        topics[record.topic()].append(Message(
            record.partition(), _text(record.key()), _text(record.value()),
            {name: _text(value) for name, value in record.headers() or []}))
    return dict(topics)


def round_trip(documents):
    """What Kafka's JsonConverter writes for each document after reading it."""
    result = subprocess.run(["java", "-cp", CLASSPATH, Path(__file__).with_name("RoundTrip.java")],
                            input="".join(f"{document}\n" for document in documents),
                            capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert result.returncode == 0, result.stderr
    return result.stdout.split("\n")[:-1]


class SideBySide:
    """Both begin to capture the public schema, whose tables must exist by now."""

    def __init__(self, connect, db, broker, options=None, settings=None, prepare=None):
        self.connect, self.db, self.broker = connect, db, broker
        self.prefix = f"x{secrets.token_hex(4)}"
        db.sql("CREATE SCHEMA finish; CREATE TABLE finish.line (id int PRIMARY KEY)")

        self.pipeline = Pipeline(db, broker, topic_prefix=self.prefix, topic_partitions=3,
                                 topic_per_partition=True, backfill=False, **(options or {}))
        if prepare:
            prepare(self)
        self.pipeline.call("add_schema", "public")
        self.pipeline.call("add_table", "finish.line")

        settings = {"schema.include.list": "public,finish", "skipped.operations": "none",
                    "publication.autocreate.mode": "all_tables",
                    "transforms.rename.type": "org.apache.kafka.connect.transforms.RegexRouter",
                    "transforms.rename.regex": ".*", "transforms.rename.replacement": THEIRS + "$0",
                    **{name: value.replace("PREFIX", self.prefix)
                       for name, value in (settings or {}).items()}}
        settings["transforms"] = ",".join(filter(None, [settings.get("transforms"), "rename"]))
        truth.open_slot(db)
        connect.start_debezium(self.prefix, db, settings)

    def finish(self):
        """Our topics and theirs, by the same names, once both have delivered everything."""
        self.db.sql("INSERT INTO finish.line VALUES (1)")
        end = self.db.value("SELECT pg_current_wal_flush_lsn()")
        self.db.sql("INSERT INTO finish.line VALUES (2), (3)")
        self.pipeline.wait()

        # Connect confirms a position only after Kafka has all that came before it.
        wait_until("Debezium has delivered everything", lambda: self.connect.is_running(self.prefix)
                   and self.db.slot_reached(self.prefix, end))
        self.connect.stop_debezium(self.prefix, self.db)

        topics = read_topics(self.broker, self.prefix)
        changes = truth.read(self.db)
        for message in (message for messages in topics.values() for message in messages):
            message.truth = changes.get(message.lsn())
        return ({name: messages for name, messages in topics.items()
                 if not name.startswith(THEIRS)},
                {name.removeprefix(THEIRS): messages for name, messages in topics.items()
                 if name.startswith(THEIRS)})
