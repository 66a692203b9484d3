"""Compressed columns and messages, read back by other programs than ours."""

import base64
import json
import random
import subprocess
import sys

import pytest

from harness.connect import CLASSPATH
from harness.pipeline import Pipeline
from harness.system import SCRIPTS

EXAMPLES = SCRIPTS.parent / "examples"
CONSUMERS = {"python": [sys.executable, EXAMPLES / "consume.py"],
             "java": ["java", "-cp", CLASSPATH, EXAMPLES / "Consume.java"]}


def gunzip(data):
    return subprocess.run("gunzip", input=data, capture_output=True, check=True).stdout


def document(size):
    """JSON of at least this size, which compresses about as well as real documents do."""
    chance = random.Random(1)
    return json.dumps([
        {"sku": chance.randrange(100), "state": chance.choice(["packed", "shipped", "zurück"]),
         "carrier": {"name": chance.choice(["road", "rail"]), "tracked": True, "insured": False}}
        for _ in range(size // 90)], ensure_ascii=False)


def test_gunzip_reads_a_compressed_column(db, broker):
    pipeline = Pipeline(db, broker, "crates")
    pipeline.call("compress_columns", "crates", "{note}")
    notes = ["", "ä\"\\\n😀", document(50_000)]
    db.sql("INSERT INTO crates SELECT n, 1, note FROM unnest(%s::text[]) WITH ORDINALITY"
           " u (note, n)", notes)

    sent = {record.key["id"]: record.value["after"]["note"]
            for record in pipeline.records("crates")}
    assert [gunzip(base64.b64decode(sent[n], validate=True)).decode() for n in (1, 2, 3)] == notes


@pytest.mark.real_kafka
@pytest.mark.parametrize("kind", ["column", "message"])
@pytest.mark.parametrize("language", CONSUMERS)
def test_example_gets_a_5_mb_document_through_a_1_mb_limit(db, broker, kind, language):
    pipeline = Pipeline(db, broker, "crates", schemas=kind == "message", topic_partitions=1,
                        message_compression="gzip" if kind == "message" else "none")
    if kind == "column":
        pipeline.call("compress_columns", "crates", "{note}")
    note = document(5 * 2**20)
    assert len(note.encode()) > 5 * 2**20
    db.sql("INSERT INTO crates VALUES (1, 1, %s)", note)
    db.sql("UPDATE crates SET qty = 2; DELETE FROM crates; INSERT INTO crates VALUES (2)")
    pipeline.wait()
    assert max(map(len, broker.raw(pipeline.name))) < 2**20

    command = [*CONSUMERS[language], broker.address, pipeline.topic("crates")]
    with subprocess.Popen(["timeout", "120", *command], stdout=subprocess.PIPE) as consumer:
        rows = [json.loads(consumer.stdout.readline()) for _ in range(3)]
        consumer.terminate()
    assert rows == [{"id": 1, "qty": 1, "note": note},
                    {"id": 1, "qty": 2, "note": "__debezium_unavailable_value"},
                    {"id": 2, "qty": None, "note": None}]
