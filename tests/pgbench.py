"""pgbench's tables, and its transactions as a write load."""

import subprocess
from contextlib import contextmanager

from harness.system import run, wait_until

# Each table, with its key.
TABLES = {"pgbench_accounts": "aid", "pgbench_branches": "bid", "pgbench_tellers": "tid",
          "pgbench_history": "hid"}


def create_tables(db):
    run(*db.client("pgbench", "--initialize", "--init-steps=dtp"))
    db.sql("ALTER TABLE pgbench_history ADD hid bigserial PRIMARY KEY")


def fill_tables(db):
    """Truncate the tables and load them, in one transaction."""
    run(*db.client("pgbench", "--initialize", "--init-steps=g"))


@contextmanager
def running(db, *arguments):
    """Write in the background, until the block ends or the server does."""
    command = db.client("pgbench", "--no-vacuum", "--client=2", "--rate=300", "--time=3600",
                        *arguments)
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()
    wait_until("pgbench's sessions have ended", lambda: not db.sql(
        "SELECT 1 FROM pg_stat_activity WHERE application_name = 'pgbench'"))


def wait_for_new_rows(db, table):
    def count():
        return db.value(f"SELECT count(*) FROM {table}")

    target = count() + 50
    wait_until(f"the writers have added to {table}", lambda: count() >= target)
