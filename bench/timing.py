"""What the benchmarks share: a quiet server, taking turns, and the table of results."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median
from typing import TypeVar

from harness.server import Server

T = TypeVar("T")


def quiet_server() -> Server:
    """Its own housekeeping stays out of the timed part."""
    return Server(autovacuum="off", max_wal_size="16GB", checkpoint_timeout="1h",
                  synchronous_commit="off", max_replication_slots="20")


def in_turn(contenders: Sequence[T], round_number: int) -> list[T]:
    """Each round begins with another contender, so that none gains from its place."""
    first = round_number % len(contenders)
    return [*contenders[first:], *contenders[:first]]


class Results:
    """The times that contenders took for the same events.  Rounds below zero only warm up."""

    def __init__(self, events: int) -> None:
        self.events = events
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def time(self, name: str, round_number: int, work: Callable[[], object],
             delivered: Callable[[], int]) -> None:
        began = time.perf_counter()
        work()
        seconds = time.perf_counter() - began
        if (count := delivered()) != self.events:
            sys.exit(f"{name}: delivered {count:,} of {self.events:,} events")
        label = f"round {round_number + 1}" if round_number >= 0 else "warming up"
        print(f"{label}: {name}: {seconds:.2f} s", file=sys.stderr)
        if round_number >= 0:
            self.seconds[name].append(seconds)

    def print(self, title: str, baseline: str) -> None:
        line = "{:<40}{:>10}{:>16}{:>12}{:>13}".format
        print(f"\n{self.events:,} {title}")
        print(line("", "median s", "range s", "events/s", f"vs {baseline.partition(',')[0]}"))
        for name, seconds in self.seconds.items():
            middle = median(seconds)
            print(line(name, f"{middle:.2f}", f"{min(seconds):.2f} - {max(seconds):.2f}",
                       f"{self.events / middle:,.0f}",
                       f"{median(self.seconds[baseline]) / middle:.2f}x"), flush=True)
