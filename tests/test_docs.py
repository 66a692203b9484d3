"""The reference pages list exactly what the extension has."""

import re
from pathlib import Path

from debezium import differences

DOCS = Path(__file__).resolve().parents[1] / "docs"


def test_options_page_has_every_option_with_its_default(db):
    db.sql("CREATE EXTENSION cdc_decoder")
    rows = re.findall(r"^\| `([a-z_.]+)` \|(?: `([^`]*)` |[^|]*)\|",
                      (DOCS / "options.md").read_text(), re.MULTILINE)
    assert dict(rows) == dict(
        db.sql("SELECT name, coalesce(default_value, '') FROM cdc._option_specs()"))


def test_debezium_page_has_every_deliberate_difference():
    listed = re.findall(r"^\| `(\w+)` \|", (DOCS / "debezium.md").read_text().partition(
        "## Deliberate differences")[2].partition("\n## ")[0], re.MULTILINE)
    assert set(listed) == differences.NAMES


def test_sql_page_has_every_function(db):
    db.sql("CREATE EXTENSION cdc_decoder")
    listed = re.findall(r"^\| `(\w+)\(", (DOCS / "sql.md").read_text(), re.MULTILINE)
    assert set(listed) == set(db.column(
        "SELECT proname FROM pg_proc WHERE pronamespace = 'cdc'::regnamespace AND proname !~ '^_'"))
