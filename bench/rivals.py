"""Frazil beside the programs that load the same files into an Iceberg table."""

import subprocess
from importlib.metadata import version
from pathlib import Path

import jvm
import load
from measure import (
    HERE,
    LONGER,
    Bar,
    Bench,
    Command,
    Costs,
    Loader,
    at_least,
    at_most,
    script,
    split,
)
from stores import CACHE, TEST_PYTHON

FILES_OF_A_MILLION = 8
LIBRARIES = {
    f"DuckDB {version('duckdb')}": "duckdb",
    f"ClickHouse {version('chdb-core')}": "chdb",
    f"Polars {version('polars')}": "polars",
    f"PyIceberg {version('pyiceberg')}": "pyiceberg",
}


def job_of(library: str) -> Loader:
    return lambda source, output: script("peer_table.py", library, source, output, "--job-only")


def libraries(bench: Bench) -> list[Bar]:
    few, many = (bench.clicks(rows, ".jsonl") for rows in (bench.rows, LONGER * bench.rows))
    loaders = {"Frazil": load.frazil(bench)} | {n: job_of(each) for n, each in LIBRARIES.items()}
    short = bench.in_turn("Into a table", {name: (each, few) for name, each in loaders.items()})
    long = bench.in_turn("More rows", {name: (each, many) for name, each in loaders.items()})
    costs = Costs("Tables", bench.rows, LONGER * bench.rows)
    for name, short_run, long_run in zip(loaders, short, long, strict=True):
        costs.add(name, [short_run], [long_run])
    speed = min(run.seconds for run in short[1:]) / short[0].seconds
    return [at_least("JSON: speed, in times the fastest peer's", speed, 2.5)]


def spark_itself(folders: dict[Path, Path]) -> Loader:
    def command(source: Path, output: Path) -> Command:
        subprocess.run(script("create_table.py", output, "clicks"), check=True)
        statements = jvm.render("spark/clicks.sql", source=folders[source]).split(";")[:-1]
        return jvm.spark(statements, output)

    return command


def frazil_on_spark(bench: Bench, folders: dict[Path, Path]) -> Loader:
    environment = {
        "FRAZIL_BINARY": bench.frazil,
        "JAVA_HOME": (CACHE / "env/bin/java").resolve().parents[1],
        "PYSPARK_PYTHON": TEST_PYTHON,
        "PYTHONPATH": HERE.parent / "python",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    python: Command = ["env", *(f"{k}={v}" for k, v in environment.items()), TEST_PYTHON]
    return lambda source, output: [*python, HERE / "peer_backfill.py", folders[source], output]


def backfill(bench: Bench) -> list[Bar]:
    sources = {rows: bench.clicks(rows, ".jsonl") for rows in (bench.rows, 10 * bench.rows)}
    with bench.scratch() as scratch:
        folders = {source: scratch / str(rows) for rows, source in sources.items()}
        for rows, source in sources.items():
            split(source, max(2, FILES_OF_A_MILLION * rows // 10**6), folders[source])
        costs = Costs("Backfill", *sources)
        ours, theirs = (
            costs.add(name, *(bench.repeat(loader, source) for source in folders))
            for name, loader in (
                ("Frazil on Spark", frazil_on_spark(bench, folders)),
                ("Spark", spark_itself(folders)),
            )
        )
    share = ours.warm_cpu_seconds / theirs.warm_cpu_seconds
    return [at_most("Backfill: warm CPU time, in times Spark's own", share, 0.25)]
