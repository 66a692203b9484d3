"""What the benchmarks share: a quiet server, taking turns, and the table of results."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import TypeVar

from harness.broker import EmbeddedBroker, Kafka
from harness.connect import Connect
from harness.server import Server
from harness.system import cpu_used, machine_cpu_used

T = TypeVar("T")


@dataclass
class Bench:
    """One run.  Rounds below zero only warm up."""

    broker: EmbeddedBroker | Kafka
    connect: Connect | None
    rounds: range
    seed: float
    against_debezium: dict[str, float] = field(default_factory=dict)


def quiet_server() -> Server:
    """Its own housekeeping stays out of the timed part."""
    return Server(autovacuum="off", max_wal_size="16GB", checkpoint_timeout="1h",
                  synchronous_commit="off", max_replication_slots="30", wal_sender_timeout="1h",
                  wal_receiver_timeout="1h",
                  max_locks_per_transaction="256")


def in_turn(contenders: Sequence[T], round_number: int) -> list[T]:
    """Each round begins with another contender, so that none gains from its place."""
    first = round_number % len(contenders)
    return [*contenders[first:], *contenders[:first]]


class Results:
    """What contenders took for the same events."""

    def __init__(self, bench: Bench, events: int) -> None:
        self.bench = bench
        self.events = events
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.cpu: dict[str, list[float]] = defaultdict(list)
        self.memory: dict[str, float] = defaultdict(float)

    def _cpu_used(self) -> float:
        return machine_cpu_used() - cpu_used([self.bench.broker.pid()])

    def time(self, name: str, round_number: int, work: Callable[[], object]) -> None:
        cpu, began = self._cpu_used(), time.perf_counter()
        work()
        seconds, cpu = time.perf_counter() - began, self._cpu_used() - cpu
        label = f"round {round_number + 1}" if round_number >= 0 else "warming up"
        print(f"{label}: {name}: {seconds:.2f} s", file=sys.stderr)
        if round_number >= 0:
            self.seconds[name].append(seconds)
            self.cpu[name].append(cpu)

    def check(self, name: str, delivered: int, expected: int, megabytes: float = 0) -> None:
        if delivered != expected:
            sys.exit(f"{name}: delivered {delivered:,} of {expected:,} events")
        self.memory[name] = max(self.memory[name], megabytes)

    def print(self, title: str) -> None:
        """Rates are compared to the first contender's, in the order in which they were named."""
        line = "{:<42}{:>9}{:>16}{:>11}{:>8}{:>7}{:>6}".format
        baseline = median(next(iter(self.seconds.values())))
        print(f"\n{self.events:,} {title}")
        print(line("", "median s", "range s", "events/s", "ratio", "CPU s", "MB"))
        for name, seconds in self.seconds.items():
            middle = median(seconds)
            if next(iter(self.seconds)).startswith("Debezium") and name.startswith("cdc_decoder"):
                self.bench.against_debezium[name.partition(", ")[2]] = baseline / middle
            print(line(name, f"{middle:.2f}", f"{min(seconds):.2f} - {max(seconds):.2f}",
                       f"{self.events / middle:,.0f}", f"{baseline / middle:.2f}x",
                       f"{median(self.cpu[name]):.2f}",
                       f"{self.memory[name]:.0f}" if self.memory[name] else ""), flush=True)
