"""What a column rule adds to decoding, beside what its library alone takes on the same bytes."""

import subprocess
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

from harness.system import run, scratch_directory
from timing import Bench, in_turn, quiet_server
from workloads import inserts

RULES = ["hash", "encrypt", "compress"]

# It is short enough to be stored as it is.
WORKLOAD = inserts("values of 1.8 kB", [
    ("text", "(SELECT string_agg(md5(random()::text || g), ' ')"
             " FROM generate_series(1, 55 + id * 0) g)")], scale=0.1)


def compare(bench: Bench, size: int) -> None:
    """A hash is short, so it is measured against leaving the column out.  Nothing is delivered."""
    directory = scratch_directory("bare")
    run("gcc", "-O2", "-o", directory / "bare", Path(__file__).with_name("bare.c"),
        "-lcrypto", "-ldeflate")
    ours, bare = defaultdict(list), defaultdict(list)
    with closing(quiet_server()) as server:
        server.allow_plugins("cdc_decoder")
        db = server.create_database("bench")
        WORKLOAD.create_tables(db, size, bench.seed)
        db.sql("CREATE EXTENSION cdc_decoder")
        for rule in [*RULES, "exclude", "reset"]:
            db.sql(f"""SELECT cdc.create_pipeline('{rule}', 'kafka://localhost'),
                              cdc.set_option('{rule}', 'schemas', false),
                              cdc.set_hash_salt('{rule}', 'salt'),
                              cdc.set_encryption_key('{rule}', cdc.generate_encryption_key()),
                              cdc.add_table('{rule}', 't'),
                              cdc.{rule}_columns('{rule}', 't', '{{c0}}')""")
        db.sql("SELECT pg_create_logical_replication_slot('s', 'cdc_decoder')")
        WORKLOAD.write(db, size, bench.seed)
        db.sql("CHECKPOINT")
        db.sql("ALTER ROLE postgres SET work_mem = '1GB'")
        values = "".join(f"{value}\n" for value in db.column("SELECT c0 FROM t"))

        for number in bench.rounds:
            for rule in in_turn([*RULES, "exclude", "reset"], number):
                began = time.perf_counter()
                count = db.value("SELECT count(*) FROM pg_logical_slot_peek_binary_changes("
                                 "'s', NULL, NULL, 'pipeline', %s)", rule)
                ours[rule].append(time.perf_counter() - began)
                assert count == WORKLOAD.events(size)
            for rule in RULES:
                bare[rule].append(float(subprocess.run([directory / "bare", rule], input=values,
                                                       text=True, capture_output=True,
                                                       check=True).stdout))

    print(f"\n{WORKLOAD.events(size):,} {WORKLOAD.description}")
    for rule in RULES:
        added = median(ours[rule]) - median(ours["exclude" if rule == "hash" else "reset"])
        print(f"{rule:<10}adds {added:.3f} s; its library takes {median(bare[rule]):.3f} s: "
              f"{added / median(bare[rule]):.2f}x", flush=True)
