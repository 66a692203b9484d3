"""PostgreSQL and MariaDB as destinations, behind one interface.  Both quote names as SQL does."""

import secrets
import socket
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import pymysql

from .daemon import Daemon
from .server import Server
from .system import wait_until

PASSWORD = "open sesame"


class Warehouse(ABC):
    """`renew` makes a new database, to which `url` and `sql` then lead."""

    url: str
    database: str
    schema: str  # where the copies of the schema public are

    @abstractmethod
    def renew(self) -> None:
        """Its user is named like it, and has all privileges on it."""

    @abstractmethod
    def connect(self) -> Any:
        """A session of the administrator, which commits each statement."""

    @abstractmethod
    def pids(self) -> list[int]: ...

    @abstractmethod
    def down(self) -> None:
        """Without warning."""

    @abstractmethod
    def up(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def sql(self, statement: str) -> list[tuple[Any, ...]]:
        with self.connect() as session, session.cursor() as cursor:
            cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def tables(self) -> list[str]:
        return sorted(name for (name,) in self.sql(
            f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{self.schema}'"
        ) if not name.startswith("__cdc_"))

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.sql(
            f"SELECT column_name FROM information_schema.columns WHERE table_name = '{table}'"
            f" AND table_schema = '{self.schema}' ORDER BY ordinal_position")]

    def _name(self, scheme: str, port: int) -> None:
        self.database = f"w{secrets.token_hex(4)}"
        self.url = (f"{scheme}://{self.database}:{PASSWORD.replace(' ', '%20')}"
                    f"@127.0.0.1:{port}/{self.database}")


class Postgres(Warehouse):
    schema = "public"

    def __init__(self, server: Server | None = None) -> None:
        self.server = server or Server()
        self.renew()

    def renew(self) -> None:
        self._name("postgresql", self.server.port)
        self.server.admin.sql(f"CREATE ROLE {self.database} LOGIN PASSWORD '{PASSWORD}'")
        self.db = self.server.create_database(self.database)
        self.db.sql(f"ALTER DATABASE {self.database} OWNER TO {self.database}")

    def connect(self) -> Any:
        return self.db.connect()

    def pids(self) -> list[int]:
        return self.server.all_pids()

    def down(self) -> None:
        self.server.stop("immediate")

    def up(self) -> None:
        if not (self.server.dir / "data/postmaster.pid").exists():
            self.server.start()

    def close(self) -> None:
        self.server.close()


class MariaDB(Warehouse):
    def __init__(self, *arguments: str) -> None:
        self.daemon = daemon = Daemon("mariadb")
        program = ["mariadbd", "--no-defaults", f"--datadir={daemon.dir}/data",
                   f"--user={daemon.dir.owner()}", f"--tmpdir={daemon.dir}"]
        (daemon.dir / "data").mkdir()
        scripts = [next(Path("/usr/share").glob(f"*/m*_system_tables{part}.sql")).read_text()
                   for part in ["", "_data"]]
        subprocess.run([*program, "--bootstrap"], check=True, capture_output=True, text=True,
                       input="".join(["CREATE DATABASE mysql;\nUSE mysql;\n"
                                      "SET @auth_root_socket = NULL, @skip_auth_anonymous = 1;\n",
                                      *scripts]))
        daemon.command = [*program, "--bind-address=127.0.0.1", f"--port={daemon.port}",
                          f"--socket={daemon.dir}/socket", "--skip-name-resolve", *arguments]
        self.up()
        self.database = "mysql"
        self.sql("DROP USER IF EXISTS root@'127.0.0.1', root@'::1'")
        self.renew()

    def renew(self) -> None:
        with self.connect() as session, session.cursor() as cursor:
            self._name("mysql", self.daemon.port)
            self.schema = name = self.database
            cursor.execute(f"CREATE DATABASE {name}")
            cursor.execute(f"GRANT ALL ON {name}.* TO {name} IDENTIFIED BY '{PASSWORD}'")

    def connect(self) -> Any:
        return pymysql.connect(unix_socket=f"{self.daemon.dir}/socket", user="root",
                               database=self.database, autocommit=True, charset="utf8mb4",
                               sql_mode="ANSI_QUOTES,STRICT_ALL_TABLES")

    def pids(self) -> list[int]:
        return [self.daemon.pid()]

    def down(self) -> None:
        self.daemon.down()

    def _has_socket(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(f"{self.daemon.dir}/socket") == 0

    def up(self) -> None:
        self.daemon.up()
        wait_until("MariaDB has its socket", self._has_socket)

    def close(self) -> None:
        self.daemon.close()
