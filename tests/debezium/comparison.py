"""Compares our messages with Debezium's, byte for byte but for the deliberate differences."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from . import differences, truth
from .differences import ABSENT, Cell
from .side_by_side import Message, round_trip

# Clocks, positions and the version.  The members' names cannot occur unescaped within a string.
MASKS = [(r'"(ts_ms|ts_us|ts_ns|lsn)":\d+', r'"\1":0'),
         (r'"version":"[^"]*"', '"version":""'),
         (r'"sequence":"(\\"|[^"])*"', '"sequence":""'),
         (r'"id":"(\d+):\d+"', r'"id":"\1"')]
JAVA_LABEL = re.compile(r"io\.debezium\.[\w.$]+LogicalDecodingMessageId@\w+")


def masked(text):
    """The rows of an envelope stay as they are."""
    if text is None:
        return None
    rows = text.rpartition('"source":{"version"')[0] if '"after":' in text else ""
    rest = text[len(rows):]
    for pattern, replacement in MASKS:
        rest = re.sub(pattern, replacement, rest)
    return rows + rest


def parse(text):
    """Keeps what json.loads would hide: how each float is written, and what is escaped."""
    visible = re.sub(r'\\([^"\\])|\\.', lambda m: f"\\\\{m[1]}" if m[1] else m[0], text)
    return json.loads(visible, parse_float=differences.Float)


def same(a, b):
    """Also in the order of members."""
    return json.dumps(a, default=repr) == json.dumps(b, default=repr)


@dataclass
class Document:
    """A value, taken apart into its row images and the rest."""

    images: dict  # name: (each column's schema, the values or None)
    rest: object

    @classmethod
    def of(cls, text, flat):
        document = parse(masked(text))
        has_schema = "schema" in document and "payload" in document
        schema = document["schema"] if has_schema else None
        payload = document["payload"] if has_schema else document
        if flat:
            return cls({"after": (cls._fields(schema), payload)}, schema)
        if not isinstance(payload, dict) or "before" not in payload:
            return cls({}, document)
        images = {name: (cls._fields(schema and schema["fields"][index]), payload.pop(name))
                  for index, name in enumerate(["before", "after"])}
        return cls(images, document)

    @staticmethod
    def _fields(schema):
        return {field.pop("field"): field for field in schema.pop("fields")} if schema else {}


class Comparison:
    def __init__(self, flat=False):
        self.flat = flat
        self.messages = 0
        self.explained = Counter()
        self.failures = []

    def _explain(self, where, cell, texts):
        names = differences.explain(cell)
        if cell.ours not in (ABSENT, cell.theirs) and not any(
                truth.agrees(cell.value(), cell.our_schema, text) for text in texts):
            self.failures.append(f"{where}: {str(cell.ours)[:300]} is not {str(texts)[:300]}")
        if names is None:
            self.failures.append(f"{where}: {str(cell)[:900]}")
        self.explained.update(names or [])

    def _images(self, where, name, ours, theirs, wal):
        (our_fields, our_row), (their_fields, their_row) = ours, theirs
        if (our_row is None) != (their_row is None):
            self.failures.append(f"{where}: {name} is {our_row} and not {their_row}")
            return
        our_columns = list(our_fields or our_row or [])
        their_columns = list(their_fields or their_row or [])
        if [column for column in our_columns if column in their_columns] != their_columns:
            self.failures.append(f"{where}: columns {our_columns} and not {their_columns}")
            return
        for column in our_columns:
            self._explain(f"{where}, {name}.{column}", Cell(
                name, column in their_columns, our_fields.get(column), their_fields.get(column),
                (our_row or {}).get(column, ABSENT), (their_row or {}).get(column, ABSENT)),
                wal.get(column, [None]))

    def _values(self, where, ours, theirs, wal):
        if masked(ours) == masked(theirs):
            return
        if ours is None or theirs is None:
            self.failures.append(f"{where}: value {ours} and not {theirs}")
            return
        if JAVA_LABEL.search(theirs):
            # Its hash, which also sets the order, is another on each run.
            theirs = JAVA_LABEL.sub("LOGICAL_DECODING_MESSAGE", theirs)
            self.explained["message_collection"] += 1
            pieces = [sorted(re.split(r"[][{}]", masked(text))) for text in (ours, theirs)]
            if pieces[0] == pieces[1]:
                return
        before = self.explained.total() + len(self.failures)
        ours, theirs = Document.of(ours, self.flat), Document.of(theirs, self.flat)
        if not same(ours.rest, theirs.rest):
            self.failures.append(f"{where}: {ours.rest} and not {theirs.rest}")
        for name in ours.images:
            self._images(where, name, ours.images[name], theirs.images[name],
                         wal[name] if wal else {})
        if self.explained.total() + len(self.failures) == before:
            self.failures.append(f"{where}: the bytes differ")

    def _keyless(self, messages):
        """Debezium spreads these at random, so their order has to be found again."""
        def is_truncate(message):
            return message.value and re.search(r'"op":"t","ts_ms"', message.value)

        copies = Counter(message.value for message in messages if is_truncate(message))
        if set(copies.values()) == {3}:
            self.explained["truncate"] += 1
            messages = [m for m in messages if not is_truncate(m) or m.partition == 0]
        return sorted(messages, key=Message.lsn)

    def topic(self, name, ours, theirs):
        def by_key(messages):
            groups = defaultdict(list)
            for message in messages:
                groups[masked(message.key)].append(message)
            return groups

        ours, theirs = by_key(ours), by_key(theirs)
        if ours.keys() != theirs.keys():
            self.failures.append(f"{name}: keys {list(ours.keys() - theirs.keys())[:1]} "
                                 f"and not {list(theirs.keys() - ours.keys())[:1]}")
            return
        for key in ours:
            mine, other = ours[key], theirs[key]
            if key is None:
                mine, other = self._keyless(mine), self._keyless(other)
            elif name.endswith(".transaction"):
                mine, other = (sorted(ms, key=lambda m: '"END"' in m.value) for ms in (mine, other))
            if len(mine) != len(other):
                self.failures.append(f"{name}: {len(mine)} and not {len(other)} messages for {key}")
                continue
            for a, b in zip(mine, other):
                self.messages += 1
                if key is not None and a.key == b.key and a.partition != b.partition:
                    self.failures.append(f"{name}: partition {a.partition} for {key}")
                self._values(name, a.value, b.value, a.truth)

    def check(self, ours, theirs):
        assert ours.keys() == theirs.keys()
        for name in ours:
            self.topic(name, ours[name], theirs[name])
        print(f"{self.messages} messages in {len(ours)} topics; {dict(self.explained)}")
        assert not self.failures, "\n".join(dict.fromkeys(self.failures))
        assert self.messages > 0
        return self


def check_readable(topics):
    """A stock JsonConverter reads each key and value, and has the same payload afterwards."""
    def normal(value):
        if isinstance(value, dict):
            return {key: normal(item) for key, item in value.items()}
        if isinstance(value, list):
            items = [normal(item) for item in value]
            is_map = all(isinstance(item, list) and len(item) == 2 for item in items)
            return sorted(items, key=repr) if is_map else items
        return value

    documents = list({text: None for messages in topics.values() for message in messages
                      for text in (message.key, message.value) if text})
    understood = round_trip(documents)
    assert len(understood) == len(documents) > 0
    for written, read in zip(documents, understood):
        written, read = (normal(json.loads(text)["payload"]) for text in (written, read))
        assert written == read
