"""What the tests of files and Iceberg share."""

import math
from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID

LARGE = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 400) g)"

# PostgreSQL's type, a literal, Iceberg's type, and what Python should read.
TYPES = [
    ("boolean", "true", "boolean", True),
    ("smallint", "-32768", "int", -32768),
    ("integer", "-2147483648", "int", -2 ** 31),
    ("bigint", "9223372036854775807", "long", 2 ** 63 - 1),
    ("oid", "4294967295", "long", 2 ** 32 - 1),
    ("real", "-1.5", "float", -1.5),
    ("double precision", "Infinity", "double", math.inf),
    ("numeric(4,2)", "-0.05", "decimal(4, 2)", Decimal("-0.05")),
    ("numeric(9)", "999999999", "decimal(9, 0)", Decimal(999999999)),
    ("numeric(18,9)", "100000000.1", "decimal(18, 9)", Decimal("100000000.1")),
    ("numeric(38,1)", "-" + "9" * 37 + ".9", "decimal(38, 1)", Decimal("-" + "9" * 37 + ".9")),
    ("numeric", "1.50", "string", "1.50"),
    ("numeric(39)", "7", "string", "7"),
    ("numeric(2,-2)", "1200", "string", "1200"),
    ("date", "1969-12-31", "date", date(1969, 12, 31)),
    ("time", "23:59:59.999999", "time", time(23, 59, 59, 999999)),
    ("timestamp", "0001-01-01 00:00:00.000001", "timestamp", datetime(1, 1, 1, 0, 0, 0, 1)),
    ("timestamptz", "2027-01-01 01:00+01", "timestamptz",
     datetime(2027, 1, 1, tzinfo=timezone.utc)),
    ("uuid", "f0000000-0000-4000-8000-000000000001", "uuid",
     UUID("f0000000-0000-4000-8000-000000000001")),
    ("bytea", r"\x00ff" + "80" * 20, "binary", b"\0\xff" + b"\x80" * 20),
    ("text", 'longer than twelve, "é" 🙂\n', "string", 'longer than twelve, "é" 🙂\n'),
    ("varchar(5)", "", "string", ""),
    ("jsonb", '{"b": [1.0, "é\\n🙂\\u0001"], "a":null}', "string",
     '{"a": null, "b": [1.0, "é\\n🙂\\u0001"]}'),
    ("interval", "1 mon 2 hours", "string", "1 mon 02:00:00"),
    ("integer[]", "{1,NULL,3}", ["int"], [1, None, 3]),
    ("text[]", '{"",NULL,"a, and more than twelve"}', ["string"],
     ["", None, "a, and more than twelve"]),
    ("numeric(5,2)[]", "{1.5}", ["decimal(5, 2)"], [Decimal("1.50")]),
    ("date[]", "{}", ["date"], []),
    ("integer[][]", "{{1},{2}}", "string", "{{1},{2}}"),
]


def create_typed(db):
    """Row 1 has a value of each type, and row 2 has only nulls."""
    db.sql("CREATE TABLE typed (id int PRIMARY KEY, {})".format(
        ", ".join(f"c{number} {each[0]}" for number, each in enumerate(TYPES))))
    db.sql(f"INSERT INTO typed VALUES (1{', %s' * len(TYPES)})", *(each[1] for each in TYPES))
    db.sql("INSERT INTO typed VALUES (2)")


def assert_typed(rows):
    values = {row["id"]: [row[f"c{number}"] for number in range(len(TYPES))] for row in rows}
    assert values == {1: [each[3] for each in TYPES], 2: [None] * len(TYPES)}


def stored(pipeline, directory=None):
    """The rows of all its files, once they are up to date."""
    pipeline.wait()
    return [row for file in pipeline.broker.files(directory or pipeline.topic("crates"))
            for row in file]


def scanned(pipeline, table="crates", columns=None):
    """As sorted tuples, once the table is up to date.  In Iceberg's own catalog, Java agrees."""
    def tuples(rows):
        return sorted((tuple(row[name] for name in columns.split()) if columns
                       else tuple(row.values()) for row in rows), key=str)

    pipeline.wait()
    lake = pipeline.broker
    rows = tuples(lake.pyiceberg("scan", table))
    assert hasattr(lake, "secrets") or tuples(lake.java_rows(table)) == rows
    return rows


def assert_mirrored(pipeline, table="crates"):
    assert scanned(pipeline, table) == sorted(
        map(tuple, pipeline.db.sql(f"TABLE {table}")), key=str)


def fields(lake, table="crates"):
    """Each one's id and type, by its name."""
    metadata = lake.pyiceberg("metadata", table)
    (schema,) = [each for each in metadata["schemas"]
                 if each["schema-id"] == metadata["current-schema-id"]]
    return {field["name"]: (field["id"], field["type"]) for field in schema["fields"]}
