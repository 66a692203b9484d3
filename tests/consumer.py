"""What a consumer makes of a topic."""

import json
from collections import defaultdict


def replay(records):
    """The rows that a consumer of each partition ends up with."""
    partitions = defaultdict(dict)
    for record in records:
        rows = partitions[record.partition]
        if record.value is None or record.value["op"] == "d":
            rows.pop(record.key_text, None)
        elif record.value["op"] == "t":
            rows.clear()
        else:
            row = rows[record.key_text] = rows.get(record.key_text, {}).copy()
            unavailable = json.loads(record.headers.get("__cdc.unavailable", "[]"))
            row.update((name, value) for name, value in record.value["after"].items()
                       if name not in unavailable or name not in row)
    return [row for rows in partitions.values() for row in rows.values()]


def swept(pipeline, table):
    """The same, less the keys that the last full backfill shows to be stale."""
    records = pipeline.records(table)
    end = max(pipeline.broker.read(f"{pipeline.name}.backfill"), key=lambda marker: marker.id).value
    assert end["status"] == "END" and end["topics"] == [pipeline.topic(table)]
    fresh = {record.key_text for record in records if record.id >= end["stale_before"]}
    return replay(record for record in records if record.key_text in fresh)
