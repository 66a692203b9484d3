"""Random tables, values and DML, from a seed."""

import random

from psycopg.sql import Literal

from . import catalogue


def literal(value):
    return Literal(value).as_string(None)


class Column:
    def __init__(self, rng, name, is_key):
        self.name = name
        self.type = rng.choice([t for t in catalogue.ALL if t.can_be_key or not is_key])
        self.is_key = is_key
        self.is_array = not is_key and rng.random() < 0.2
        self.not_null = is_key or (not self.is_array and rng.random() < 0.3)
        self.default = None if self.is_array or rng.random() < 0.6 else self.type.default

    def definition(self):
        return (f"{self.name} {self.type.name}{'[]' * self.is_array}{' NOT NULL' * self.not_null}"
                + (f" DEFAULT {self.default}" if self.default else ""))

    def value(self, rng):
        if not self.not_null and rng.random() < 0.2:
            return "NULL"
        if self.is_array:
            items = [literal(self.type.draw(rng)) if rng.random() < 0.9 else "NULL"
                     for _ in range(rng.randrange(4))]
            return f"ARRAY[{', '.join(f'{item}::{self.type.name}' for item in items)}]" \
                   f"::{self.type.name}[]"
        if self.type.lost and not self.not_null and rng.random() < 0.1:
            return literal(rng.choice(self.type.lost))
        if self.type.name == "text" and not self.is_key and rng.random() < 0.3:
            return literal(rng.randbytes(6000).hex())
        return literal(self.type.draw(rng))


class Table:
    """The column n finds a row, and makes its key unique."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.name = f"t{seed}"
        self.identity = rng.choice(["DEFAULT", "DEFAULT", "FULL", "INDEX", "KEYLESS"])
        keys = 0 if self.identity == "KEYLESS" else rng.randrange(3)
        self.columns = [Column(rng, f"k{i}", True) for i in range(keys)]
        self.columns += [Column(rng, f'"c {i}é"' if rng.random() < 0.1 else f"c{i}", False)
                         for i in range(rng.randint(1, 8))]
        rng.shuffle(self.columns)

    def create(self):
        key = ["n"] + [column.name for column in self.columns if column.is_key]
        self.rng.shuffle(key)
        columns = ", ".join(["n serial"] + [column.definition() for column in self.columns])
        yield f"CREATE TABLE {self.name} ({columns})"
        if self.identity == "INDEX":
            yield f"CREATE UNIQUE INDEX {self.name}_key ON {self.name} ({', '.join(key)})"
            yield f"ALTER TABLE {self.name} REPLICA IDENTITY USING INDEX {self.name}_key"
        elif self.identity != "KEYLESS":
            yield f"ALTER TABLE {self.name} ADD PRIMARY KEY ({', '.join(key)})"
        if self.identity in ("FULL", "KEYLESS"):
            yield f"ALTER TABLE {self.name} REPLICA IDENTITY FULL"

    def changes(self):
        rng = self.rng
        for step in range(12):
            row = f"n % 1000 = {rng.randint(1, 4)}"
            action = "insert" if step < 4 else rng.choice(
                ["insert", "update", "update", "update", "rekey", "delete"])
            if action == "insert":
                values = ", ".join(column.value(rng) for column in self.columns)
                yield f"INSERT INTO {self.name} VALUES (DEFAULT, {values})"
            elif action == "update":
                column = rng.choice(self.columns)
                yield f"UPDATE {self.name} SET {column.name} = {column.value(rng)} WHERE {row}"
            elif action == "rekey":
                yield f"UPDATE {self.name} SET n = n + 1000 WHERE {row}"
            else:
                yield f"DELETE FROM {self.name} WHERE {row}"
