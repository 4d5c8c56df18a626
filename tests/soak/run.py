"""Runs `frazil serve` on Kafka, Postgres, MinIO and a REST catalog, while each is mistreated."""

import argparse
import contextlib
import functools
import itertools
import random
import shutil
import sqlite3  # noqa: F401 (see conftest.py)
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from soak.gauges import SLACK, Gauges
from soak.loads import KafkaLoad, PostgresLoad, Rows, WebhookLoad
from support import broker, minio, postgres
from support.catalogs import launch_java_rest, set_flags
from support.frazil import NO_MACHINE_IDENTITY
from support.kafka import Kafka
from support.lake import Lake
from support.paths import BINARY, ROOT
from support.servers import answers, listens
from support.services import Service
from support.waiting import wait_until

OUTPUT = ROOT / "build/soak"
# Short enough that expiry and the removal of orphans reach their steady state.
RETENTION = """PROPERTIES (
    'frazil.upkeep.max-snapshots' = '50', 'frazil.upkeep.keep-replaced-ms' = '60000',
    'frazil.upkeep.orphan-age-ms' = '600000', 'write.metadata.previous-versions-max' = '20')"""
OPTIONS = f"WITH (COMMIT INTERVAL = '2s', {RETENTION})"
SIDE_TABLES = ["soak.events_dead_letters", "soak.table_routes"]
# Only a process that lives long shows a leak, so after this share of the run it is not killed.
FRAZIL_IS_KILLED_UNTIL = 0.4


def pipeline(kafka: Kafka, postgres_port: int) -> str:
    return f"""
        CREATE CONNECTION k TO KAFKA (BROKER '{kafka.address}');
        CREATE SOURCE event_topic FROM KAFKA CONNECTION k (TOPIC 'events') FORMAT JSON
          INCLUDE PARTITION, OFFSET;
        CREATE SINK events FROM event_topic INTO ICEBERG (TABLE 'soak.events') {OPTIONS};
        CREATE MATERIALIZED VIEW soak.totals {OPTIONS} AS
          SELECT kind, sum(amount)::bigint AS total FROM soak.events GROUP BY kind;
        CREATE SOURCE state_topic FROM KAFKA CONNECTION k (TOPIC 'states')
          FORMAT JSON ENVELOPE UPSERT;
        CREATE SINK states FROM state_topic INTO ICEBERG (TABLE 'soak.states') KEY (id) {OPTIONS};
        CREATE SECRET pw AS '{postgres.PASSWORD}';
        CREATE CONNECTION pg TO POSTGRES (HOST '127.0.0.1', PORT {postgres_port},
          USER '{postgres.USER}', PASSWORD SECRET pw, DATABASE 'postgres');
        CREATE SOURCE bank FROM POSTGRES CONNECTION pg (PUBLICATION 'p') FOR ALL TABLES;
        CREATE SINK bank FROM bank INTO ICEBERG (NAMESPACE 'soak', TABLE '{{table}}') {OPTIONS};
        CREATE SOURCE hooks FROM WEBHOOK FORMAT JSON;
        CREATE SINK hooks FROM hooks INTO ICEBERG (TABLE 'soak.hooks') {OPTIONS};"""


class Soak:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self.stack = folder, stack
        self.services: list[Service] = []
        self.minio = minio.Minio(self.serve("minio", minio.launch, minio.READY_PATH, minio.ENV).url)
        rest = self.serve("catalog", functools.partial(launch_java_rest, self.minio), "/v1/config")
        flags = ["--catalog", rest.url, *set_flags(self.minio.properties)]
        self.lake = Lake(flags, {"uri": rest.url} | self.minio.properties)
        kafka = Kafka(self.serve("kafka", broker.launch, listens).folder)
        port = self.serve("postgres", postgres.launch, postgres.accepts).port
        self.loads = [KafkaLoad(kafka), PostgresLoad(postgres.url_of(port, "postgres"))]
        (folder / "soak.sql").write_text(pipeline(kafka, port))
        env = NO_MACHINE_IDENTITY | {"HOME": str(folder)}
        self.frazil = self.serve("frazil", self.launch_frazil, "/healthz", env)
        self.loads.append(WebhookLoad(self.frazil.port))

    def serve(self, name, launch, readiness, env=None) -> Service:
        def is_ready(port: int) -> bool:
            return (
                readiness(port)
                if callable(readiness)
                else answers(f"http://127.0.0.1:{port}{readiness}")
            )

        self.services.append(Service(self.folder / name, launch, is_ready, env))
        self.stack.callback(self.services[-1].close)
        return self.services[-1]

    def launch_frazil(self, port: int, _: Path) -> list[object]:
        ports = ["--http-port", port, "--sql-port", 0]
        return [BINARY, "serve", self.folder / "soak.sql", *ports, *self.lake.flags]

    def mistreat(self, seconds: float, seed: int) -> Counter[str]:
        """Gives how often each fault was caused."""
        dice, start = random.Random(seed), time.monotonic()
        faults: Counter[str] = Counter()
        while (elapsed := time.monotonic() - start) < seconds:
            time.sleep(dice.uniform(3, 11))
            service = dice.choice([*self.services, self.frazil])
            is_spared = service is self.frazil and elapsed > seconds * FRAZIL_IS_KILLED_UNTIL
            fault = dice.choice(
                [service.suspend, service.slow] + [service.kill] * 2 * (not is_spared)
            )
            # A few outlast the timeouts of sessions and requests.
            length = dice.uniform(40, 70) if dice.random() < 0.02 else dice.uniform(0.5, 6)
            print(
                f"{time.strftime('%T')} {fault.__name__} {service.name} for {length:.1f} s",
                flush=True,
            )
            self.frazil.check()
            fault(length)
            faults[f"{fault.__name__} {service.name}"] += 1
        return faults

    def difference(self, name: str, expected: Rows) -> str:
        columns, wanted = expected[name]
        table = self.lake.table(f"soak.{name}").scan().to_arrow()
        found = Counter(zip(*(table[column].to_pylist() for column in columns), strict=True))
        if found == wanted:
            return ""
        lost, extra = wanted - found, found - wanted
        examples = [list(itertools.islice(rows, 3)) for rows in (lost, extra)]
        return f"lacks {lost.total()} rows and has {extra.total()} too many, such as {examples}"

    def check_rows(self) -> bool:
        expected = {name: rows for load in self.loads for name, rows in load.expected().items()}
        deadline, is_right = time.monotonic() + 300, True
        for name in expected:
            while (wrong := self.difference(name, expected)) and time.monotonic() < deadline:
                time.sleep(2)
            print(f"{name}: {wrong or f'all {expected[name][1].total():,} rows are right'}")
            is_right = is_right and not wrong
        self.frazil.check()
        verify = subprocess.run([BINARY, "verify", "--namespace", "soak", *self.lake.flags])
        return is_right and verify.returncode == 0

    def run(self, minutes: float, seed: int) -> bool:
        gauges = Gauges(self.frazil, self.lake, self.minio)
        for thread in [*self.loads, gauges]:
            thread.start()
        for table in SIDE_TABLES:
            wait_until(functools.partial(self.lake.exists, table))
            alter = [BINARY, "sql", f"ALTER TABLE {table} SET {RETENTION}", *self.lake.flags]
            subprocess.run(alter, check=True)
        faults = self.mistreat(minutes * 60, seed)
        gauges.ending.set()
        for load in self.loads:
            load.end()
        print(f"{faults.total()} faults: {dict(sorted(faults.items()))}")
        gauges.plot(OUTPUT / "soak.png")
        for name in SLACK:
            medians = ", ".join(f"{value:,.0f}" for value in gauges.quarters(name))
            verdict = "" if gauges.has_levelled_off(name) else " STILL GROWING"
            print(f"{name} by quarter: {medians}{verdict}")
        return self.check_rows() and all(map(gauges.has_levelled_off, SLACK))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1, help="of the faults")
    arguments = parser.parse_args()
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="frazil-soak-") as folder,
        contextlib.ExitStack() as stack,
    ):
        try:
            return 0 if Soak(Path(folder), stack).run(arguments.minutes, arguments.seed) else 1
        finally:
            for log in Path(folder).glob("*.log"):
                shutil.copy(log, OUTPUT)
            print(f"The logs and the plot are in {OUTPUT}")


if __name__ == "__main__":
    sys.exit(main())
