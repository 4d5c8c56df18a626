"""The benchmark of Snowplow's enriched events."""

import json
import subprocess
from pathlib import Path
from typing import Any

import events
import jvm
import load
from measure import Bar, Bench, Command, Costs, Loader, at_least, at_most, newest_metadata

MANY_SCHEMAS = 500


def load_events(bench: Bench, source: str | Path, output: Path) -> Command:
    return bench.load(source, "events", output, "--iglu", str(output / "iglu"))


def create_empty_table(bench: Bench, output: Path, schemas: int) -> None:
    events.write_schemas(output / "iglu", schemas)
    line = events.line_with_schemas(schemas).encode()
    subprocess.run(load_events(bench, "-", output), input=line, check=True, capture_output=True)
    empty: Command = [bench.frazil, "sql", "DELETE FROM bench.events", "--warehouse", output]
    subprocess.run(empty, check=True, capture_output=True)


def frazil(bench: Bench, schemas: int) -> Loader:
    def command(source: Path, output: Path) -> Command:
        create_empty_table(bench, output, schemas)
        return load_events(bench, source, output)

    return command


def spark_type(kind: Any) -> str:
    if isinstance(kind, str):
        return kind.replace("timestamptz", "timestamp")
    if kind["type"] == "list":
        return f"array<{spark_type(kind['element'])}>"
    return f"struct<{', '.join(f'{f["name"]} {spark_type(f["type"])}' for f in kind['fields'])}>"


def spark(bench: Bench) -> Loader:
    def command(source: Path, output: Path) -> Command:
        create_empty_table(bench, output, events.IN_USE)
        metadata = newest_metadata(output, "events")
        assert metadata
        fields = json.loads(metadata.read_text())["schemas"][-1]["fields"]
        values = (
            "now() AS load_tstamp" if f["name"] == "load_tstamp" else f["name"] for f in fields
        )
        script = jvm.render(
            "spark/events.sql",
            source=source,
            columns=", ".join(f"{field['name']} {spark_type(field['type'])}" for field in fields),
            values=", ".join(values),
        )
        return jvm.spark(script.split(";")[:-1], output)

    return command


def snowplow(bench: Bench) -> list[Bar]:
    counts = (bench.rows // 8, bench.rows // 2)
    few, many = (bench.generated("events.py", "events", count, ".tsv") for count in counts)
    clicks = bench.clicks(bench.rows, ".jsonl")
    usual = frazil(bench, events.IN_USE)
    plain, narrow, wide = bench.in_turn(
        "Snowplow",
        {
            f"{bench.rows:,} clicks": (load.frazil(bench), clicks),
            f"{counts[1]:,} events": (usual, many),
            f"The same, {MANY_SCHEMAS} schemas": (frazil(bench, MANY_SCHEMAS), many),
        },
    )
    speed = (many.stat().st_size / narrow.seconds) / (clicks.stat().st_size / plain.seconds)

    costs = Costs("Snowplow", *counts)
    ours = costs.add("Frazil", bench.repeat(usual, few), [narrow])
    rows = [bench.generated("events.py", "events", count, ".jsonl") for count in counts]
    theirs = costs.add("Spark", *([bench.run_once(spark(bench), source)] for source in rows))
    thrift = theirs.warm_cpu_seconds / ours.warm_cpu_seconds
    return [
        at_least("Snowplow: bytes a second, in times those of clicks", speed, 0.6),
        at_least("Snowplow: events a warm CPU second, in times Spark's", thrift, 4),
        at_most("Snowplow, 500 schemas: growth of time", wide.seconds / narrow.seconds, 1.3),
        at_most("Snowplow, 500 schemas: peak memory, MiB", wide.peak_mib, 512),
    ]
