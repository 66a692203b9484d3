"""Messages are UTF-8, whatever the database's encoding."""

import pytest

from harness.pipeline import Pipeline
from harness.server import Database


@pytest.mark.parametrize("encoding, stored, expected", [
    ("LATIN1", b"caf\xe9", "café"),
    ("EUC_JP", "日本語".encode("euc_jp") * 2000, "日本語" * 2000),
    ("WIN1252", b"\x80 \x81", "€ \x81"),
    ("SQL_ASCII", "café ".encode() + b"\xe9 \xf0", "café é ð"),
], ids=["LATIN1", "EUC_JP", "WIN1252", "SQL_ASCII"])
def test_values_and_names_arrive_as_utf8(server, broker, encoding, stored, expected):
    server.admin.sql(f"CREATE DATABASE other ENCODING {encoding} TEMPLATE template0")
    server.admin.sql("ALTER DATABASE other SET client_encoding = 'UTF8'")
    db = Database(server, "other")
    db.sql('CREATE TABLE notes (id int PRIMARY KEY, "°" text)')
    pipeline = Pipeline(db, broker, "notes")
    db.sql("INSERT INTO notes VALUES (1, convert_from(%s, %s))", stored, encoding)

    (record,) = pipeline.records("notes")
    assert record.value["after"] == {"id": 1, "°": expected}
