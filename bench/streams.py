"""The benchmarks of `frazil run` on Kafka, against Kafka Connect's Iceberg sink and Flink."""

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jvm
from jvm import JAVA, PEERS
from measure import (
    LONGER,
    Bar,
    Bench,
    Command,
    Cost,
    Costs,
    at_least,
    at_most,
    script,
    snapshots_of,
)
from stores import serving

RATE = 20_000
SECONDS = 30


@dataclass
class Broker:
    """Talks to tests/support/bench_broker.py, and makes the entrants' commands."""

    bench: Bench
    ask: Callable[..., Any]
    topics: dict[Path, str] = field(default_factory=dict)

    def render(self, name: str, source: Path, output: Path, **more: Path) -> str:
        if source not in self.topics:
            self.topics[source] = self.ask("load", source)
            os.sync()  # Or the first run would share the disk with the topic's writing.
        values = {"broker": self.ask("address"), "topic": self.topics[source], "run": output.name}
        return jvm.render(name, output=output, **values, **more)

    def write(self, name: str, source: Path, output: Path, **more: Path) -> Path:
        path = output / Path(name).name
        path.write_text(self.render(name, source, output, **more))
        return path

    def frazil(self, source: Path, output: Path) -> Command:
        pipeline = self.write("frazil.sql", source, output)
        return [self.bench.frazil, "run", pipeline, "--once", "--warehouse", output]

    def flink(self, source: Path, output: Path) -> Command:
        subprocess.run(script("create_table.py", output, "clicks"), check=True)
        return jvm.flink(self.render("flink/clicks.sql", source, output), output)

    def connect(self, source: Path, output: Path) -> Command:
        subprocess.run(script("create_table.py", output, "clicks"), check=True)
        plugins = output / "plugins"
        (plugins / "iceberg").mkdir(parents=True)
        for jar in Path(self.ask("jars", PEERS / "connect/plugin.xml")).glob("*.jar"):
            (plugins / "iceberg" / jar.name).symlink_to(jar)
        return [
            *(*JAVA, "-cp", self.ask("jars", PEERS / "connect/worker.xml") + "/*"),
            "org.apache.kafka.connect.cli.ConnectStandalone",
            self.write("connect/worker.properties", source, output, plugins=plugins),
            self.write("connect/sink.properties", source, output),
        ]


@contextlib.contextmanager
def running_broker(bench: Bench) -> Iterator[Broker]:
    bench.data.mkdir(parents=True, exist_ok=True)
    environment = {"FRAZIL_BINARY": str(bench.frazil)}
    with serving("bench_broker", bench.data.resolve(), environment=environment) as ask:
        yield Broker(bench, ask)


def has_rows(rows: int) -> Callable[[Path], bool]:
    def check(output: Path) -> bool:
        summaries = snapshots_of(output, "clicks").values()
        return any(int(each["total-records"]) >= rows for each in summaries)

    return check


def compare(name: str, ours: Cost, theirs: Cost, times: int) -> list[Bar]:
    speed = theirs.warm_cpu_seconds / ours.warm_cpu_seconds
    return [
        at_least(f"Kafka: warm rows a CPU second, in times {name}'s", speed, times),
        at_most(f"Kafka: peak memory, in times {name}'s", ours.peak_mib / theirs.peak_mib, 0.25),
    ]


def kafka(bench: Bench) -> list[Bar]:
    sources = {rows: bench.clicks(rows, ".jsonl") for rows in (bench.rows, LONGER * bench.rows)}
    costs = Costs("Kafka", *sources)
    with running_broker(bench) as broker:
        ours = (bench.repeat(broker.frazil, source) for source in sources.values())
        frazil = costs.add("Frazil", *ours)
        runs = ([bench.run_once(broker.flink, source)] for source in sources.values())
        flink = costs.add("Flink", *runs)
        runs = (
            [bench.run_once(broker.connect, source, until=has_rows(rows))]
            for rows, source in sources.items()
        )
        connect = costs.add("Kafka Connect", *runs)
    return compare("Connect", frazil, connect, 8) + compare("Flink", frazil, flink, 4)


def freshness(bench: Bench) -> list[Bar]:
    source = bench.clicks(bench.rows, ".jsonl")
    with running_broker(bench) as broker:
        delays = broker.ask("delays", source, RATE, SECONDS)
    shown = ", ".join(f"{share} within {seconds:.2f} s" for share, seconds in delays.items())
    print(f"\n{RATE:,} records a second, committed each second: {shown}")
    return [at_most("Kafka: seconds until 99% of records can be read", delays["99%"], 2)]
