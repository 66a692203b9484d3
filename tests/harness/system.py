"""Running programs, watching processes, and waiting for conditions."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"

# Seconds after which something is taken to hang.  It says nothing about speed.
PATIENCE = 120


def provided_path(variable: str) -> Path:
    if variable not in os.environ:
        raise RuntimeError(f"{variable} is not set: use scripts/test or bench/run")
    return Path(os.environ[variable])


def free_port() -> int:
    return int(run("bash", "-c", 'source "$0"; free_port', SCRIPTS / "lib/common.sh"))


def scratch_directory(prefix: str) -> Path:
    """What runs in it is ended along with the script that made CDC_SCRATCH."""
    return Path(tempfile.mkdtemp(prefix=f"{prefix}.", dir=provided_path("CDC_SCRATCH")))


def run(*command: str | Path, timeout: float = PATIENCE) -> str:
    """Run a command that must succeed, and return its output."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    if result.returncode != 0:
        raise RuntimeError(f"{command} exited with {result.returncode}: {result.stderr}")
    return result.stdout


def wait_until(what: str, condition: Callable[[], T | None], timeout: float = PATIENCE) -> T:
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s until {what}")
        time.sleep(0.05)
    return value


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat, from the third on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def is_alive(pid: int) -> bool:
    try:
        return _stat(pid)[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def cpu_used(pids: list[int]) -> float:
    """Seconds, since the processes began."""
    return sum(int(field) for pid in pids for field in _stat(pid)[11:13]) / os.sysconf("SC_CLK_TCK")


def machine_cpu_used() -> float:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(pids: list[int], window: float) -> float:
    """The CPU time that the processes use in the next `window` seconds."""
    before = cpu_used(pids)
    time.sleep(window)
    return cpu_used(pids) - before


def _memory_mb(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def peak_memory_mb(pid: int) -> float:
    return _memory_mb(pid, "VmHWM")


def private_memory_mb(pid: int) -> float:
    return _memory_mb(pid, "RssAnon")


def shared_memory_mb(pid: int) -> float:
    return _memory_mb(pid, "RssShmem")
