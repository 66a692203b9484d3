"""A server program on loopback, which keeps its port and its data while it is down."""

import socket
import subprocess
from pathlib import Path

from .system import free_port, scratch_directory, wait_until


class Daemon:
    def __init__(self, name: str) -> None:
        self.dir = scratch_directory(name)
        self.port = free_port()
        self.command: list[str | Path] = []
        self._process: subprocess.Popen[bytes] | None = None

    def _listens(self) -> bool:
        assert self._process and self._process.poll() is None, (self.dir / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def pids(self) -> list[int]:
        return [self.pid()]

    def up(self) -> None:
        if self._process is None:
            with open(self.dir / "log", "a") as log:
                self._process = subprocess.Popen(self.command, stdout=log, stderr=log)
            (self.dir / "daemon.pid").write_text(str(self.pid()))
            wait_until(f"{self.command[0]} listens", self._listens)

    def down(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            (self.dir / "daemon.pid").unlink()
        self._process = None

    def close(self) -> None:
        self.down()
