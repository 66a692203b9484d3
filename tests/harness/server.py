"""A scratch PostgreSQL server, controlled through scripts/server, and its databases."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row

from .system import PATIENCE, SCRIPTS, provided_path, run, scratch_directory


@cache
def _empty_cluster(programs: Path) -> Path:
    """Copying it is much faster than initdb."""
    directory = scratch_directory("server")
    run(SCRIPTS / "server", "create", directory)
    return directory / "data"


class Server:
    """A running server, on a copy of the data.  Settings add to those that a pipeline needs."""

    def __init__(self, data: Path | None = None, **settings: str) -> None:
        self.dir = scratch_directory("server")
        run("cp", "--archive", data or _empty_cluster(provided_path("CDC_BINDIR")),
            self.dir / "data")
        self._control("create", *(f"{name}={value}" for name, value in settings.items()))
        self.port = int((self.dir / "port").read_text())
        self.admin = Database(self, "postgres")
        self.start()

    def _control(self, action: str, *arguments: str, timeout: float = PATIENCE) -> None:
        run(SCRIPTS / "server", action, self.dir, *arguments, timeout=timeout)

    def start(self) -> None:
        self._control("start")

    def stop(self, mode: str = "fast", timeout: float = PATIENCE) -> None:
        self._control("stop", mode, timeout=timeout)

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def close(self) -> None:
        if (self.dir / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.dir)

    def set(self, **settings: str) -> None:
        for name, value in settings.items():
            self.admin.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.admin.sql("SELECT pg_reload_conf()")

    def base_backup(self, *arguments: str, **settings: str) -> "Server":
        """A running copy; with --write-recovery-conf, a standby."""
        data = scratch_directory("backup") / "copy"
        run(*self.admin.client("pg_basebackup", "--checkpoint=fast", "--no-sync",
                               f"--pgdata={data}", *arguments))
        return Server(data, **settings)

    def upgrade_from(self, old: "Server") -> None:
        old.stop()
        self.stop()
        self._control("upgrade", str(old.dir))
        self.start()

    def log(self) -> str:
        return (self.dir / "log").read_text(errors="replace")

    def crashes(self) -> list[str]:
        """A pipeline recovers from one, which would let it pass unnoticed."""
        return [line for line in self.log().splitlines()
                if "was terminated by signal" in line and "signal 9" not in line
                and "shipper" not in line]

    def create_database(self, name: str) -> "Database":
        self.admin.sql(f"CREATE DATABASE {name}")
        return Database(self, name)

    def pids(self, backend_type: str) -> list[int]:
        return self.admin.column(
            "SELECT pid FROM pg_stat_activity WHERE backend_type = %s", backend_type)

    def all_pids(self) -> list[int]:
        postmaster = int((self.dir / "data/postmaster.pid").read_text().split()[0])
        return [postmaster, *self.admin.column("SELECT pid FROM pg_stat_activity")]

    def allow_plugins(self, *plugins: str) -> None:
        """Let new sessions use these output plugins, where the server has an allow-list."""
        if self.admin.sql("SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'"):
            self.admin.sql(
                f"ALTER ROLE postgres SET output_plugin_libraries = {', '.join(plugins)}")


@dataclass
class Database:
    """Each call has its own connection, so that it works across restarts."""

    server: Server
    name: str

    @property
    def conninfo(self) -> str:
        return f"host={self.server.dir} port={self.server.port} user=postgres dbname={self.name}"

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.conninfo, autocommit=True, row_factory=namedtuple_row,
                               options=f"-c statement_timeout={2 * PATIENCE}s")

    def sql(self, statement: str, *parameters: object) -> list[Any]:
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self.sql(query, *parameters)]

    def value(self, query: str, *parameters: object) -> Any:
        (value,) = self.column(query, *parameters)
        return value

    def client(self, program: str, *arguments: str) -> list[str | Path]:
        """The command that runs one of PostgreSQL's client programs on this database."""
        # pgbench's -d means "debug" before version 17.
        target = [self.conninfo] if program == "pgbench" else ["--dbname", self.conninfo]
        return [provided_path("CDC_BINDIR") / program, *arguments, *target]

    def wal_position(self) -> str:
        return str(self.value("SELECT pg_current_wal_flush_lsn()"))

    def slot_reached(self, slot: str, lsn: str, column: str = "confirmed_flush_lsn") -> bool:
        return bool(self.value(
            f"SELECT {column} >= %s::pg_lsn FROM pg_replication_slots WHERE slot_name = %s",
            lsn, slot))
