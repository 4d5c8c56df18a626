"""Backfills on a Spark cluster. Its tasks write files, and the driver commits them."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from frazil._options import AppendOptions, Path, Summary, flags_of, paths_of
from frazil._program import FrazilError, run

if TYPE_CHECKING:
    from pyspark.sql import SparkSession
    from typing_extensions import Unpack

__all__ = ["load"]

MIB = 1 << 20
SAMPLE_FILES, SAMPLE_BYTES = 32, 128 * MIB
# A smaller task would leave small files, and a larger one would be dear to repeat.
MIN_TASK_BYTES, MAX_TASK_BYTES = 128 * MIB, 2048 * MIB
# A wave is one job and one commit. A driver that dies loses the work of one.
MIN_TASKS_IN_WAVE, TASKS_IN_WAVE_PER_CORE = 256, 2
MAX_FRUITLESS_PASSES = 5
COUNTS = ("records", "rows_written", "dead_letters", "rescued", "snapshots")


@dataclass(frozen=True)
class _File:
    line: bytes  # As `--list` has printed it.
    size: int


@dataclass(frozen=True)
class _Outcome:
    output: bytes
    failure: str = ""  # Of inputs that it had to leave out.


def load(
    spark: SparkSession,
    inputs: Path | Iterable[Path],
    *,
    table: str,
    task_bytes: int | None = None,
    **options: Unpack[AppendOptions],
) -> Summary:
    """Appends the files that the table lacks. It may be called again after any failure.

    Each executor needs this package, and has to reach the inputs, the catalog and the table under
    the same names as the driver. `task_bytes` is about how much input one task gets.
    """
    start = time.monotonic()
    if task_bytes is not None and task_bytes < 1:
        raise ValueError("task_bytes has to be at least 1")
    settings = _for_executors(options, int(spark.conf.get("spark.task.cpus", "1") or 1))
    command = ["load", "--json", f"--table={table}", *flags_of(settings, AppendOptions)]
    backfill = _Backfill(spark, command, [_absolute(path) for path in paths_of(inputs)])
    backfill.run(task_bytes)
    counts = {name: backfill.counts[name] for name in (*COUNTS, "files_skipped", "files_refused")}
    return cast(Summary, {"table": table, **counts, "seconds": time.monotonic() - start})


class _Backfill:
    def __init__(self, spark: SparkSession, command: list[str], inputs: list[str]) -> None:
        self.context, self.command, self.inputs = spark.sparkContext, command, inputs
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []

    def run(self, task_bytes: int | None) -> None:
        files = self._list()
        if not files:
            return
        self._settle_schema(files)
        fruitless = 0
        while fruitless < MAX_FRUITLESS_PASSES:
            self.failures.clear()  # Each pass meets those files again.
            before = self.counts["records"]
            if self._load(self._list(), task_bytes):
                break
            fruitless = fruitless + 1 if self.counts["records"] == before else 0
        else:
            raise FrazilError("other writers keep changing the table. Load again to go on")
        if self.failures:
            raise FrazilError("\n".join(self.failures) + "\nThe other files are loaded.")

    def _list(self) -> list[_File]:
        lines = run([*self.command, "--list", "--", *self.inputs]).splitlines(keepends=True)
        listed = [(line, json.loads(line)) for line in lines]
        self.counts.setdefault("files_skipped", sum(file["loaded"] for _, file in listed))
        return [_File(line, file["size"]) for line, file in listed if not file["loaded"]]

    def _settle_schema(self, files: list[_File]) -> None:
        """Loads samples as one process does, until one has rows."""
        while files and not self.counts["rows_written"]:
            sample = _sample(files)
            # One commit, so that all of the sample has a say in the types.
            command = [*self.command, "--from-list", "--commit-interval=24h", "--maintenance=off"]
            [output] = self._on_executors(command, [sample])
            self._count(output)
            files = [file for file in files if file not in sample]

    def _load(self, files: list[_File], task_bytes: int | None) -> bool:
        """False if the files of some task have to be written again."""
        cores = self.context.defaultParallelism
        share = sum(file.size for file in files) // cores
        tasks = _divide(files, task_bytes or min(max(share, MIN_TASK_BYTES), MAX_TASK_BYTES))
        wave = max(MIN_TASKS_IN_WAVE, cores * TASKS_IN_WAVE_PER_CORE)
        prepare, left_out = [*self.command, "--from-list", "--prepare"], 0
        for first in range(0, len(tasks), wave):
            batches = self._on_executors(prepare, tasks[first : first + wave])
            output = run([*self.command, "--commit-prepared", "-"], b"".join(batches))
            left_out += self._count(output)["batches_left_out"]
        return not left_out

    def _on_executors(self, command: list[str], tasks: Sequence[Iterable[_File]]) -> list[bytes]:
        lists = [b"".join(file.line for file in files) for files in tasks]
        outcomes = self.context.parallelize(lists, len(lists)).map(_task(command)).collect()
        self.failures += [outcome.failure for outcome in outcomes if outcome.failure]
        return [outcome.output for outcome in outcomes]

    def _count(self, output: bytes) -> Any:
        summary = json.loads(output)
        self.counts.update({name: summary[name] for name in COUNTS})
        return summary


def _task(command: list[str]) -> Callable[[bytes], _Outcome]:
    def load_files(files: bytes) -> _Outcome:
        try:
            return _Outcome(run([*command, "-"], files))
        except FrazilError as error:
            # Spark tries again after an exception, which does not mend a damaged file.
            with contextlib.suppress(ValueError):
                if json.loads(error.output)["files_refused"]:
                    return _Outcome(error.output, str(error))
            raise

    return load_files


def _sample(files: Sequence[_File]) -> dict[_File, None]:
    """In order, from all over the input, since fields come and go with time."""
    step = max(1, len(files) // SAMPLE_FILES)
    spread = list(files[::-step][:SAMPLE_FILES][::-1])
    while len(spread) > 1 and sum(file.size for file in spread) > SAMPLE_BYTES:
        spread = spread[::-2][::-1]
    return dict.fromkeys(spread)


def _divide(files: Sequence[_File], task_bytes: int) -> list[list[_File]]:
    """Into runs of about equal size. Neighbours stay together, as they tend to share partitions."""
    total = sum(file.size for file in files) or 1
    count = max(1, round(total / task_bytes))
    ends = itertools.accumulate(file.size for file in files)
    tasks: dict[int, list[_File]] = {}
    for file, end in zip(files, ends, strict=True):
        middle = end - (file.size + 1) // 2
        tasks.setdefault(min(middle * count // total, count - 1), []).append(file)
    return list(tasks.values())


def _absolute(path: Path) -> str:
    """Executors start in other folders."""
    text = os.fspath(path)
    return text if "://" in text or text.startswith("file:") else os.path.join(os.getcwd(), text)


def _for_executors(options: AppendOptions, threads: int) -> dict[str, object]:
    settings: dict[str, object] = {"threads": threads, **options}
    if not options.get("catalog"):  # With one, the warehouse may be a mere name.
        default = os.environ.get("FRAZIL_WAREHOUSE") or "warehouse"
        settings["warehouse"] = _absolute(options.get("warehouse") or default)
    if iglu := options.get("iglu"):
        settings["iglu"] = _absolute(iglu)
    return settings
