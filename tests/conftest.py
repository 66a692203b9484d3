"""Fixtures: one broker for the run, and a new server for each test."""

from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

import crates
from harness.broker import EmbeddedBroker, Kafka
from harness.pipeline import Pipeline
from harness.server import Server
from harness.warehouse import MariaDB, Postgres


def pytest_addoption(parser):
    parser.addoption("--kafka", type=Path, metavar="DIR",
                     help="use the real Kafka that scripts/kafka runs in DIR")


def pytest_collection_modifyitems(config, items):
    other_broker = "embedded_broker" if config.getoption("kafka") else "real_kafka"
    deselected = [item for item in items if item.get_closest_marker(other_broker)]
    config.hook.pytest_deselected(items=deselected)
    items[:] = [item for item in items if item not in deselected]


@pytest.fixture(scope="session")
def shared_broker(pytestconfig, worker_id):
    directory = pytestconfig.getoption("kafka")
    if directory and worker_id not in ("master", "gw0"):
        directory = directory.with_name(f"{directory.name}.{worker_id}")
    with closing(Kafka(directory) if directory else EmbeddedBroker()) as broker:
        yield broker


@pytest.fixture
def broker(shared_broker):
    """The broker, up however the previous test left it."""
    shared_broker.up()
    return shared_broker


@pytest.fixture
def server(request):
    marker = request.node.get_closest_marker("settings")
    with closing(Server(**(marker.kwargs if marker else {}))) as server:
        yield server
        # pytest shows this if the test has failed.
        print("\n".join(server.log().splitlines()[-60:]))
        assert not server.crashes()


@pytest.fixture
def db(server):
    """A database with an empty table, crates."""
    return crates.create_database(server, "shop")


@pytest.fixture
def pipeline(db, broker):
    """A pipeline on crates that has delivered row 0, so it is connected and has its topic."""
    pipeline = Pipeline(db, broker, "crates")
    crates.insert(db, [0])
    pipeline.wait()
    return pipeline


@pytest.fixture(scope="session")
def warehouses():
    """Each is started when it is first asked for."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(closing(kind())))


@pytest.fixture(params=[Postgres, MariaDB], ids=["postgresql", "mysql"])
def warehouse(request, warehouses):
    """An empty database of each dialect in turn."""
    warehouse = warehouses(request.param)
    warehouse.up()
    warehouse.renew()
    return warehouse
