"""The benchmarks of `frazil serve`: webhooks, sinks that have nothing to do, and the console."""

import contextlib
import http.client
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import load
from measure import HERE, Bar, Bench, at_least, at_most
from stores import TEST_PYTHON

BATCH = 500
CLIENTS = 8
IDLE_SINKS = 100
IDLE_SECONDS = 60


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def connect(self) -> contextlib.closing[http.client.HTTPConnection]:
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port))

    def sql(self, query: str) -> Any:
        with self.connect() as connection:
            reply = post(connection, "/v1/sql", json.dumps({"query": query}).encode())
        return reply["results"][-1].get("rows")

    def sinks(self) -> Any:
        with self.connect() as connection:
            connection.request("GET", "/v1/status")
            return json.load(connection.getresponse())["sinks"]

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def post(connection: http.client.HTTPConnection, path: str, body: bytes) -> Any:
    connection.request("POST", path, body)
    reply = connection.getresponse()
    if reply.status != 200:
        sys.exit(f"{path}: {reply.read()!r}")
    return json.load(reply)


@contextlib.contextmanager
def serving(bench: Bench, folder: Path) -> Iterator[Server]:
    """Stops it at the end, which commits."""
    log = folder / "log"
    places = ["--warehouse", folder, "--state", folder / "state", "--key-file", folder / "key"]
    command = [bench.frazil, "serve", "--sql-port", "0", "--http-port", "0", *places]
    with log.open("w") as output, subprocess.Popen(list(map(str, command)), stderr=output) as child:
        try:
            while not (found := re.search(r"HTTP at \S+:(\d+)", log.read_text())):
                if child.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.01)
            yield Server(child, int(found[1]))
        finally:
            child.terminate()


def batch_ranges(source: Path) -> list[tuple[int, int]]:
    with source.open("rb") as file:
        sizes = [sum(map(len, lines)) for lines in itertools.batched(file, BATCH)]
    return list(zip(itertools.accumulate(sizes, initial=0), sizes, strict=False))


def send(server: Server, source: Path, ranges: list[tuple[int, int]]) -> None:
    with server.connect() as connection, source.open("rb") as file:
        for start, size in ranges:
            post(connection, "/v1/ingest/clicks", os.pread(file.fileno(), size, start))


def ingest(bench: Bench, source: Path, ranges: list[tuple[int, int]]) -> list[float]:
    """The seconds until all is acknowledged and until all is committed, and the peak memory."""
    with bench.scratch() as folder:
        with serving(bench, folder) as server, ThreadPoolExecutor(CLIENTS) as pool:
            server.sql("""
                CREATE SOURCE clicks FROM WEBHOOK FORMAT JSON;
                CREATE SINK clicks FROM clicks INTO ICEBERG (TABLE 'bench.clicks')""")
            start = time.perf_counter()
            list(pool.map(lambda n: send(server, source, ranges[n::CLIENTS]), range(CLIENTS)))
            acknowledged = time.perf_counter() - start
            while server.sinks()[0]["records_read"] < bench.rows:
                time.sleep(0.02)
            peak = server.memory_mib("VmHWM")
        committed = time.perf_counter() - start
        bench.check(folder, source)
    return [acknowledged, committed, peak]


def webhooks(bench: Bench) -> list[Bar]:
    source = bench.clicks(bench.rows, ".jsonl")
    ranges = batch_ranges(source)
    rounds = [
        [*ingest(bench, source, ranges), bench.run_once(load.frazil(bench), source).seconds]
        for _ in range(1 + bench.rounds)
    ]
    acknowledged, committed, peak, loaded = map(statistics.median, zip(*rounds[1:], strict=True))
    print(f"\n{bench.rows:,} clicks from {CLIENTS} clients, in batches of {BATCH}; {peak:.0f} MiB")
    for name, seconds in {
        "acknowledged": acknowledged,
        "committed": committed,
        "load": loaded,
    }.items():
        print(f"  {name:<16}{seconds:>7.2f} s{bench.rows / seconds:>12,.0f} a second", flush=True)
    bar = min(200, round(bench.rows / loaded / 2000))
    return [at_least("Webhooks: thousands committed a second", bench.rows / committed / 1000, bar)]


def idle(bench: Bench) -> list[Bar]:
    """Half of the sinks follow a folder, and half a webhook. Each has committed once."""
    with bench.scratch() as folder, serving(bench, folder) as server:
        for number in range(IDLE_SINKS):
            name, files = f"s{number}", folder / f"in-{number}"
            kind = "WEBHOOK" if number % 2 else f"FILES ('{files}/*.jsonl')"
            files.mkdir()
            (files / "a.jsonl").write_text('{"id": 1}\n')
            server.sql(f"""
                CREATE SOURCE {name} FROM {kind} FORMAT JSON;
                CREATE SINK {name} FROM {name} INTO ICEBERG (TABLE 'bench.{name}')
                  WITH (COMMIT INTERVAL '10s')""")
            if number % 2:
                with server.connect() as connection:
                    post(connection, f"/v1/ingest/{name}", b'{"id": 1}')
        while not all(sink["last_commit_at"] for sink in server.sinks()):
            time.sleep(1)
        time.sleep(30)  # For the upkeep that follows a commit.
        before = server.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = (server.cpu_seconds() - before) / IDLE_SECONDS
        memory = server.memory_mib("VmRSS")
        if {sink["status"] for sink in server.sinks()} != {"running"}:
            sys.exit("not all the sinks are running")
    return [
        at_most(f"{IDLE_SINKS} idle sinks: percent of a core", 100 * share, 2),
        at_most(f"{IDLE_SINKS} idle sinks: resident memory, MiB", memory, 300),
    ]


def console(bench: Bench) -> list[Bar]:
    command = [str(TEST_PYTHON), "-m", "support.bench_console", str(bench.rounds)]
    environment = os.environ | {"FRAZIL_BINARY": str(bench.frazil)}
    found = json.loads(subprocess.check_output(command, cwd=HERE.parent / "tests", env=environment))
    return [
        at_most("Console: the first page, kB", found["bytes"] / 1000, 300),
        *(at_most(f"Console: {page}, s", seconds, 1) for page, seconds in found["seconds"].items()),
    ]
