"""What a column rule adds to the worker's CPU, beside what its library alone takes."""

import subprocess
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

from harness.server import Database
from harness.system import cpu_used, run, scratch_directory
from senders import CdcDecoder
from timing import Bench, in_turn, quiet_server
from workloads import inserts

RULES = ["hash", "encrypt", "compress"]

# It is short enough to be stored as it is.
WORKLOAD = inserts("values of 1.8 kB", [
    ("text", "(SELECT string_agg(md5(random()::text || g), ' ')"
             " FROM generate_series(1, 55 + id * 0) g)")], scale=0.2)


def worker_seconds(bench: Bench, db: Database, rule: str, rows: int) -> float:
    with closing(CdcDecoder(bench, db, ["t"], rule, {rule: "c0"}, schemas="off")) as sender:
        sender.start()
        worker = [sender.pipeline.worker_pid()]
        before = cpu_used(worker)
        sender.pipeline.call("backfill", "t")
        sender.pipeline.wait()
        assert sender.delivered() == rows
        return cpu_used(worker) - before


def compare(bench: Bench, size: int) -> None:
    """A hash is short, so it is measured against leaving the column out."""
    directory = scratch_directory("bare")
    run("gcc", "-O2", "-o", directory / "bare", Path(__file__).with_name("bare.c"),
        "-lcrypto", "-ldeflate")
    ours, bare = defaultdict(list), defaultdict(list)
    with closing(quiet_server()) as server:
        db = server.create_database("bench")
        WORKLOAD.load(db, size, bench.seed)
        values = "".join(f"{value}\n" for value in db.column("SELECT c0 FROM t"))

        for number in bench.rounds:
            for rule in in_turn([*RULES, "exclude", "reset"], number):
                ours[rule].append(worker_seconds(bench, db, rule, WORKLOAD.events(size)))
            for rule in RULES:
                bare[rule].append(float(subprocess.run([directory / "bare", rule], input=values,
                                                       text=True, capture_output=True,
                                                       check=True).stdout))

    print(f"\n{WORKLOAD.events(size):,} {WORKLOAD.description}")
    for rule in RULES:
        added = median(ours[rule]) - median(ours["exclude" if rule == "hash" else "reset"])
        print(f"{rule:<10}adds {added:.3f} s; its library takes {median(bare[rule]):.3f} s: "
              f"{added / median(bare[rule]):.2f}x", flush=True)
