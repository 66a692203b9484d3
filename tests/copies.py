"""What the tests of database destinations share."""

import pytest

from harness.system import wait_until
from harness.warehouse import MariaDB, Postgres

only_postgres = pytest.mark.parametrize("warehouse", [Postgres], indirect=True, ids=["postgresql"])
only_mysql = pytest.mark.parametrize("warehouse", [MariaDB], indirect=True, ids=["mysql"])


def copied(pipeline, query):
    """The destination's answer, once it is up to date."""
    pipeline.wait()
    return pipeline.broker.sql(query)


def assert_equal(pipeline, table, columns="*"):
    query = f"SELECT {columns} FROM {table}"
    assert sorted(copied(pipeline, query), key=str) == sorted(
        map(tuple, pipeline.db.sql(query)), key=str)


def failure(pipeline):
    wait_until("it has failed", lambda: pipeline.status().state == "FAILED")
    return pipeline.status().last_error


def trouble(pipeline, text):
    """Returns once the status says so, of a pipeline that goes on trying."""
    wait_until(f"the status says {text}", lambda: text in (pipeline.status().last_error or ""))
    assert pipeline.status().state == "RUNNING"


def each(db, *statements):
    """Each in a transaction of its own."""
    with db.connect() as session:
        for statement in statements:
            session.execute(statement)
