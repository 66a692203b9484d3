"""Prints the new rows in a topic, with all compression undone: consume.py BROKERS TOPIC"""

import base64
import gzip
import json
import sys
import uuid
from typing import Any

from confluent_kafka import Consumer, KafkaException


def new_row(value: bytes, headers: dict[str, bytes]) -> Any:
    if headers.get("__cdc.encoding") == b"gzip":
        value = gzip.decompress(value)
    message = json.loads(value)
    row = message.get("payload", message)["after"]

    unavailable = json.loads(headers.get("__cdc.unavailable", b"[]"))
    for column in json.loads(headers.get("__cdc.compressed", b"[]")):
        if row and row[column] is not None and column not in unavailable:
            # For a bytea column, keep the bytes instead of decoding them.
            row[column] = gzip.decompress(base64.b64decode(row[column])).decode()
    return row


def main(brokers: str, topic: str) -> None:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": f"example-{uuid.uuid4()}",
                         "auto.offset.reset": "earliest", "enable.auto.commit": False})
    consumer.subscribe([topic])
    while True:
        message = consumer.poll(1)
        if message is not None and message.error():
            raise KafkaException(message.error())
        if message is None or message.value() is None:
            continue
        if row := new_row(message.value(), dict(message.headers())):
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
