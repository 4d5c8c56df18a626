"""Times whole processes, and holds results against bars.

A child's peak memory starts from its parent's. So this process stays small: it imports no data
library, and generates inputs and checks outputs in children.
"""

import contextlib
import hashlib
import itertools
import json
import os
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

from workload import totals_path

HERE = Path(__file__).resolve().parent
LONGER = 4  # For a warm cost, the longer run has so many times the rows.
OWN_FIGURES = "own-figures.json"

Command = list[str | Path]
Loader = Callable[[Path, Path], Command]  # From an input file and an empty output folder.
Finished = Callable[[Path], bool]  # From the output folder.


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output_mib: float


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float  # Of the longer run.
    warm_cpu_seconds: float  # For a million rows.
    peak_mib: float


class Costs:
    """Prints a table. What a longer run adds leaves out start-up, and most of a JVM's compiling."""

    def __init__(self, title: str, fewer: int, more: int) -> None:
        self.added_rows = more - fewer
        heading = f"{title}, CPU seconds"
        print(f"\n{heading:<22}{fewer:>12,}{more:>12,}   warm, for a million  peak MiB")

    def add(self, name: str, short: list[Run], long: list[Run]) -> Cost:
        cpu = [statistics.median(run.cpu_seconds for run in runs) for runs in (short, long)]
        warm = (cpu[1] - cpu[0]) / self.added_rows * 1e6
        peak = statistics.median(run.peak_mib for run in long)
        print(f"  {name:<20}{cpu[0]:>12.2f}{cpu[1]:>12.2f}{warm:>22.2f}{peak:>10.0f}", flush=True)
        return Cost(cpu[1], warm, peak)


@dataclass(frozen=True)
class Bar:
    name: str
    value: float
    limit: float
    higher_is_better: bool

    @property
    def met(self) -> bool:
        return self.value >= self.limit if self.higher_is_better else self.value <= self.limit

    def __str__(self) -> str:
        bar = f"{'at least' if self.higher_is_better else 'at most'} {self.limit:g}"
        return f"{self.name:<52}{self.value:>8.2f}  {bar:<14}{'met' if self.met else 'MISSED'}"


def at_least(name: str, value: float, limit: float) -> Bar:
    return Bar(name, value, limit, higher_is_better=True)


def at_most(name: str, value: float, limit: float) -> Bar:
    return Bar(name, value, limit, higher_is_better=False)


def script(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, HERE / name, *arguments]


def split(source: Path, count: int, folder: Path) -> list[Path]:
    """Cuts a file into so many of whole lines."""
    folder.mkdir()
    parts = [folder / f"{number:03}{source.suffix}" for number in range(count)]
    with source.open("rb") as file:
        lines = -(-sum(1 for _ in file) // count)
        file.seek(0)
        for part in parts:
            with part.open("wb") as piece:
                piece.writelines(itertools.islice(file, lines))
    return parts


def newest_metadata(warehouse: Path, table: str = "orders") -> Path | None:
    query = "SELECT metadata_location FROM iceberg_tables WHERE table_name = ?"
    try:
        address = f"file:{warehouse}/catalog.db?mode=ro"
        with contextlib.closing(sqlite3.connect(address, timeout=60, uri=True)) as catalog:
            row = catalog.execute(query, [table]).fetchone()
    except sqlite3.OperationalError:  # There is no catalog yet.
        return None
    return Path(row[0].removeprefix("file://").removeprefix("file:")) if row else None


def snapshots_of(warehouse: Path, table: str = "orders") -> dict[int, dict[str, str]]:
    """Their summaries by id, oldest first."""
    path = newest_metadata(warehouse, table)
    snapshots = json.loads(path.read_text()).get("snapshots", []) if path else []
    return {each["snapshot-id"]: each["summary"] for each in snapshots}


def kill_when(finished: Finished, process: int, output: Path) -> bool:
    """For a program that never ends. False if it has ended all the same. It is left unreaped."""
    try:
        while not finished(output):
            if os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                return False
            time.sleep(0.25)
        return True
    finally:
        os.kill(process, signal.SIGKILL)


def report_own(output: Path, **figures: float) -> None:
    """For an entrant that measures itself: these fields of its Run replace those from outside."""
    (output / OWN_FIGURES).write_text(json.dumps(figures))


def time_process(command: Command, output: Path, until: Finished | None = None) -> Run:
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        was_killed = until is not None and kill_when(until, process.pid, output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0 and not was_killed:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read()}")
    size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    run = Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, size / 2**20)
    own = output / OWN_FIGURES
    return replace(run, **json.loads(own.read_text())) if own.exists() else run


@dataclass(frozen=True)
class Bench:
    frazil: Path
    data: Path
    rows: int
    rounds: int

    def generated(self, generator: str, table: str, rows: int, suffix: str) -> Path:
        """Generates the file, unless this version of the generator has done so before."""
        version = hashlib.sha256((HERE / generator).read_bytes()).hexdigest()[:8]
        path = self.data / f"{table}-{rows}-{version}{suffix}"
        if not (path.exists() and totals_path(path).exists()):
            print(f"Generating {path}", file=sys.stderr)
            self.data.mkdir(parents=True, exist_ok=True)
            for outdated in self.data.glob(f"{table}-{rows}-*{suffix}*"):
                outdated.unlink()
            subprocess.run(script(generator, str(rows), path), check=True)
            os.sync()  # Or the first loads would share the disk with this file's writing.
        return path

    def clicks(self, rows: int, suffix: str) -> Path:
        return self.generated("workload.py", "clicks", rows, suffix)

    def orders(self, changes: int) -> Path:
        return self.generated("orders.py", "orders", changes, ".jsonl")

    def load(self, source: str | Path, table: str, output: Path, *flags: str) -> Command:
        target: Command = ["--table", f"bench.{table}", "--warehouse", output]
        return [self.frazil, "load", source, *target, *flags]

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        self.data.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.data) as folder:
            yield Path(folder).resolve()

    def totals(self, output: Path, table: str, columns: Iterable[str]) -> Any:
        command = script("totals.py", self.frazil, output, table, *columns)
        return json.loads(subprocess.check_output(command))

    def check(self, output: Path, source: Path) -> None:
        expected = json.loads(totals_path(source).read_text())
        found = self.totals(output, source.name.partition("-")[0], expected.keys() - {"rows"})
        if found != expected:
            sys.exit(f"{source} has the totals {expected}, but what was loaded has {found}")

    def run_once(self, loader: Loader, source: Path, until: Finished | None = None) -> Run:
        with self.scratch() as output:
            run = time_process(loader(source, output), output, until)
            self.check(output, source)
        return run

    def repeat(self, loader: Loader, source: Path) -> list[Run]:
        return [self.run_once(loader, source) for _ in range(self.rounds)]

    def in_turn(self, title: str, entrants: Mapping[str, tuple[Loader, Path]]) -> list[Run]:
        """Each entrant's medians. A first round fills the page cache, and does not count."""
        rounds = [
            [self.run_once(loader, source) for loader, source in entrants.values()]
            for _ in range(1 + self.rounds)
        ]
        print(f"\n{title:<32}seconds  (fastest, slowest)  CPU seconds  peak MiB  output MiB")
        medians = []
        for name, runs in zip(entrants, zip(*rounds[1:], strict=True), strict=True):
            run = Run(*map(statistics.median, zip(*map(astuple, runs), strict=True)))
            times = [each.seconds for each in runs]
            print(
                f"  {name:<30}{run.seconds:>7.3f}  ({min(times):>7.3f}, {max(times):>7.3f})"
                f"{run.cpu_seconds:>13.2f}{run.peak_mib:>10.0f}{run.output_mib:>12.1f}",
                flush=True,
            )
            medians.append(run)
        return medians
