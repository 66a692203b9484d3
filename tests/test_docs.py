"""The reference pages list exactly what the extension has, and the first examples work."""

import re
from pathlib import Path

import pytest

from debezium import differences
from harness.system import run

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


def test_each_function_and_view_is_described(db):
    db.sql("CREATE EXTENSION cdc_decoder")
    described = db.sql("""
        SELECT proname, obj_description(oid) FROM pg_proc WHERE pronamespace = 'cdc'::regnamespace
        UNION SELECT relname, obj_description(oid) FROM pg_class
        WHERE relnamespace = 'cdc'::regnamespace AND relkind = 'v'""")
    page = (DOCS / "sql.md").read_text()
    assert [name for name, comment in described
            if name[0] != "_" and not (comment and re.search(f"`{name}[`(]", page))] == []


def test_each_link_leads_to_a_page_and_a_heading():
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (name or page.name)).read_text(),
                                  re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
                                            for each in headings], f"{page.name}: {name}#{anchor}"


def run_examples(page, db, broker, tmp_path):
    """Returns what psql prints."""
    examples = "".join(re.findall(r"```sql\n(.*?)```", page.read_text(), re.DOTALL))
    (tmp_path / "examples.sql").write_text(examples.replace("localhost:9092", broker.address))
    return run(*db.client("psql", "-XAt", "--set=ON_ERROR_STOP=1", f"-f{tmp_path}/examples.sql"))


@pytest.mark.short
def test_sql_of_the_readme(db, broker, tmp_path):
    db.sql("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (7)")
    assert "shop|RUNNING" in run_examples(DOCS.parent / "README.md", db, broker, tmp_path)
    db.sql("SELECT cdc.wait('shop')")
    assert broker.read("shop.public.orders")[-1].value["after"] == {"id": 7}


@pytest.mark.short
def test_sql_of_the_quick_start(db, broker, tmp_path):
    output = run_examples(DOCS / "quickstart.md", db, broker, tmp_path)
    assert "shop: " not in output and "RUNNING" in output
    after = broker.read("shop.public.customers")[-1].value["after"]
    assert list(after) == ["id", "name", "email"]
    assert (after["name"], len(after["email"])) == ("Anne", 64)
    assert db.sql("TABLE pg_replication_slots") == []
