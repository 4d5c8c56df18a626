"""Runs Frazil and its peers in turn, and fails if Frazil misses a bar. See docs/performance.md."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

import load
import rivals
import serve
import snowplow
import stores
import streams
import threads
import upkeep
import upserts
import views
from measure import Bar, Bench

BENCHMARKS: dict[str, Callable[[Bench], list[Bar]]] = {
    "json": load.json_lines,
    "csv": load.csv,
    "shapes": load.other_shapes,
    "libraries": rivals.libraries,
    "backfill": rivals.backfill,
    "threads": threads.threads,
    "scale": load.scale,
    "startup": load.startup,
    "snowplow": snowplow.snowplow,
    "latency": stores.latency,
    "requests": stores.requests,
    "kafka": streams.kafka,
    "freshness": streams.freshness,
    "upserts": upserts.upserts,
    "keys": upserts.many_keys,
    "postgres": upserts.postgres,
    "commits": upkeep.many_commits,
    "leveling": upkeep.leveling,
    "compaction": upkeep.compaction,
    "query": upkeep.query,
    "views": views.refreshes,
    "webhooks": serve.webhooks,
    "idle": serve.idle,
    "console": serve.console,
}


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, os.uname().machine)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=BENCHMARKS, help="default: all")
    parser.add_argument("--frazil", type=Path, required=True, help="the binary")
    parser.add_argument("--data", type=Path, required=True, help="where inputs are kept")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cores", type=int, default=2, help="how many cores all may use")
    arguments = parser.parse_args()

    cores = sorted(os.sched_getaffinity(0))[: arguments.cores]
    os.sched_setaffinity(0, cores)
    print(f"{len(cores)} cores of {processor()}; medians of {arguments.rounds} rounds")
    bench = Bench(arguments.frazil.resolve(), arguments.data, arguments.rows, arguments.rounds)
    bars = [bar for name in arguments.names or BENCHMARKS for bar in BENCHMARKS[name](bench)]
    print("", *bars, sep="\n")
    return 0 if all(bar.met for bar in bars) else 1


if __name__ == "__main__":
    sys.exit(main())
