"""Runs the fuzzers of targets.cc. Each keeps its corpus in the cache, and goes on from there."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.seeds import MAX_BYTES, write_seeds
from support.paths import CACHE, ROOT

CORPUS = CACHE / "fuzz"
OUTPUT = ROOT / "build/fuzz"
TARGETS = re.findall(r'Target\{"(\w+)"', Path(__file__).with_name("targets.cc").read_text())


def fuzz(program: Path, target: str, seconds: int) -> bool:
    log = OUTPUT / f"{target}.log"
    limits = [
        f"-max_total_time={seconds}",
        f"-max_len={MAX_BYTES}",
        "-timeout=20",
        "-rss_limit_mb=3000",
    ]
    with log.open("w") as output:
        done = subprocess.run(
            [program, *limits, f"-artifact_prefix={OUTPUT}/{target}-", CORPUS / target],
            env=os.environ | {"FRAZIL_FUZZ_TARGET": target},
            stderr=output,
        )
    text = log.read_text(errors="replace")
    if done.returncode == 0:
        runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", text)[-1]
        print(f"{target}: {int(runs):,} inputs, {int(edges):,} edges, nothing found", flush=True)
    else:
        print(f"{target}: FOUND A FAULT. See {log}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("targets", nargs="*", choices=TARGETS, help="default: all")
    parser.add_argument("--seconds", type=int, default=600, help="for each")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_intermixed_args()
    if not all((CORPUS / target).exists() for target in TARGETS):
        write_seeds(CORPUS)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = pool.map(
            lambda target: fuzz(arguments.program, target, arguments.seconds),
            arguments.targets or TARGETS,
        )
        return 0 if all(list(results)) else 1


if __name__ == "__main__":
    sys.exit(main())
