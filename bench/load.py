"""The benchmarks of `frazil load` on local files."""

from importlib.metadata import version
from pathlib import Path

import shapes
from measure import Bar, Bench, Command, Loader, Run, at_least, at_most, script

DUCKDB = f"DuckDB {version('duckdb')}"


def frazil(bench: Bench, table: str = "clicks") -> Loader:
    return lambda source, output: bench.load(source, table, output)


def duckdb(source: Path, output: Path) -> Command:
    shape = shapes.SHAPES.get(shapes.name_of(source.name))
    return script("peer_duckdb.py", source, output, *([str(shape.types)] if shape else []))


def pyiceberg(source: Path, output: Path) -> Command:
    return script("peer_table.py", "pyiceberg", source, output)


def against_duckdb(bench: Bench, suffix: str) -> list[Run]:
    source = bench.clicks(bench.rows, suffix)
    return bench.in_turn(
        f"{bench.rows:,} clicks, {suffix}",
        {"Frazil": (frazil(bench), source), DUCKDB: (duckdb, source)},
    )


def json_lines(bench: Bench) -> list[Bar]:
    ours, theirs = against_duckdb(bench, ".jsonl")
    return [
        at_least("JSON: speed, in times DuckDB's", theirs.seconds / ours.seconds, 1.8),
        at_most("JSON: size, in times DuckDB's", ours.output_mib / theirs.output_mib, 1.1),
        at_most("JSON: peak memory, MiB", ours.peak_mib, 512),
    ]


def csv(bench: Bench) -> list[Bar]:
    ours, theirs = against_duckdb(bench, ".csv")
    return [
        at_least("CSV: speed, in times DuckDB's", theirs.seconds / ours.seconds, 1),
        at_most("CSV: peak memory, MiB", ours.peak_mib, 512),
    ]


def other_shapes(bench: Bench) -> list[Bar]:
    bars = []
    for name, shape in shapes.SHAPES.items():
        rows = int(bench.rows / shape.clicks_in_a_row)
        source = bench.generated("shapes.py", name, rows, ".jsonl")
        ours, theirs = bench.in_turn(
            f"{rows:,} {name} rows, {source.stat().st_size / 1e6:.0f} MB",
            {"Frazil": (frazil(bench, name), source), DUCKDB: (duckdb, source)},
        )
        speed = theirs.seconds / ours.seconds
        bars.append(at_least(f"JSON, {name}: speed, in times DuckDB's", speed, 1))
        bars.append(at_most(f"JSON, {name}: peak memory, MiB", ours.peak_mib, 512))
    return bars


def scale(bench: Bench) -> list[Bar]:
    sizes = [bench.rows, 10 * bench.rows]
    small, large = bench.in_turn(
        "Ten times the rows",
        {f"Frazil, {rows:,}": (frazil(bench), bench.clicks(rows, ".jsonl")) for rows in sizes},
    )
    return [
        at_most("Ten times the rows: growth of peak memory", large.peak_mib / small.peak_mib, 1.2),
        at_most("Ten times the rows: growth of time", large.seconds / small.seconds, 11),
    ]


def startup(bench: Bench) -> list[Bar]:
    source = bench.clicks(10, ".jsonl")
    ours, theirs = bench.in_turn(
        "Ten rows",
        {
            "Frazil": (frazil(bench), source),
            f"PyIceberg {version('pyiceberg')}": (pyiceberg, source),
        },
    )
    return [at_least("Ten rows: speed, in times PyIceberg's", theirs.seconds / ours.seconds, 10)]
