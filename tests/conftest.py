"""Fixtures: one broker for the run, and a new server for each test."""

import os
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

import crates
from harness.broker import EmbeddedBroker, Kafka
from harness.lake import Bucket, Directory, Iceberg, ReferenceCatalog, SeaweedFS
from harness.pipeline import Pipeline
from harness.server import Server
from harness.system import run, scratch_directory
from harness.warehouse import MariaDB, Postgres

pytest.register_assert_rewrite("lakes")


def pytest_addoption(parser):
    parser.addoption("--kafka", type=Path, metavar="DIR",
                     help="use the real Kafka that scripts/kafka runs in DIR")


def pytest_collection_modifyitems(config, items):
    def belongs_elsewhere(item):
        if item.get_closest_marker("real_kafka") or item.get_closest_marker("java"):
            return not config.getoption("kafka")
        return config.getoption("kafka") and item.get_closest_marker("embedded_broker")

    deselected = list(filter(belongs_elsewhere, items))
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


@pytest.fixture
def seaweedfs(warehouses):
    warehouses(SeaweedFS).up()
    return warehouses(SeaweedFS)


@pytest.fixture(params=["directory", pytest.param("bucket", marks=pytest.mark.lake)])
def place(request):
    """An empty one for files, of each kind in turn."""
    if request.param == "directory":
        return Directory()
    return Bucket(request.getfixturevalue("seaweedfs"))


@pytest.fixture
def reference(warehouses):
    """An empty namespace in Iceberg's own catalog."""
    warehouses(ReferenceCatalog).up()
    return Iceberg(warehouses(ReferenceCatalog))


@pytest.fixture
def lake(seaweedfs):
    """The same in SeaweedFS's."""
    return Iceberg(seaweedfs)


@pytest.fixture
def preload(server, monkeypatch):
    """Restarts the server with the library of that name from this directory, and an environment."""
    def restart(name, **environment):
        library = scratch_directory(name) / f"{name}.so"
        library.parent.chmod(0o755)
        run("gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name(f"{name}.c"))
        environment["CDC_PRELOAD"] = f"{os.environ.get('CDC_PRELOAD', '')} {library}"
        for variable, value in environment.items():
            monkeypatch.setenv(variable, value)
        server.restart()

    return restart
