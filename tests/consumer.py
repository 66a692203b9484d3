"""What a consumer makes of a topic."""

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
            rows[record.key_text] = record.value["after"]
    return [row for rows in partitions.values() for row in rows.values()]
