"""For benchmarks: a broker, and the jars of the peers.

Each line that it reads is a JSON array of a method's name and its arguments. It prints the result.
"""

import json
import sqlite3
import sys
import tempfile
import threading
import time
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from support.broker import own_broker
from support.frazil import Frazil
from support.installs import maven_jars
from support.kafka import Kafka
from support.paths import local_path
from support.services import Service
from support.waiting import wait_until

PARTITIONS = 4


class Methods:
    def __init__(self, broker: Service) -> None:
        self.folder = broker.folder.parent
        self.kafka = Kafka(broker.folder)
        self.kafka.new_topic(name="control-iceberg")  # Kafka Connect's sink needs it.

    def address(self) -> str:
        return self.kafka.address

    def jars(self, pom: str) -> str:
        return str(maven_jars(Path(pom)))

    def load(self, file: str) -> str:
        """A new topic with a message for each line."""
        topic = self.kafka.new_topic(PARTITIONS)
        producer = self.kafka.producer(linger_ms=50)
        with open(file, "rb") as lines:
            for n, line in enumerate(lines):
                producer.produce(topic, line.rstrip(), partition=n % PARTITIONS)
                if n % 50_000 == 0:
                    producer.flush()
        producer.flush()
        return topic

    def delays(self, file: str, rate: int, seconds: int) -> dict[str, float]:
        """Percentiles of the seconds from a record's sending until the catalog shows its row."""
        topic = self.kafka.new_topic(PARTITIONS)
        frazil = Frazil(Path(tempfile.mkdtemp(dir=self.folder)))
        format = "FORMAT JSON INCLUDE TIMESTAMP AS sent_at, PARTITION AS part, OFFSET AS place"
        statements = self.kafka.pipeline(topic, format=format, sink="COMMIT INTERVAL = '1s'")
        process = frazil.start("run", frazil.write("p.sql", statements))
        seen: dict[str, float] = {}
        try:
            process.until(lambda: self.kafka.shares(topic) == [PARTITIONS])
            threading.Thread(target=watch, args=[frazil, process, seen], daemon=True).start()
            sent = self.send_steadily(topic, file, rate, seconds)
            process.until(lambda: frazil.count("n.t") == sent)
            wait_until(lambda: frazil.table("n.t").metadata_location in seen)
        finally:
            process.stop()
        delays = sorted(delays_of(frazil.table("n.t"), seen))
        assert len(delays) == sent
        return {f"{p}%": delays[(sent - 1) * p // 100] for p in (50, 99, 100)}

    def send_steadily(self, topic: str, file: str, rate: int, seconds: int) -> int:
        with open(file, "rb") as lines:
            values = [line.rstrip() for line in islice(lines, rate * seconds)]
        producer = self.kafka.producer()
        # A new producer keeps its first records for a second, while it gets an id and finds topics.
        self.kafka.produce(self.kafka.new_topic(1), ["warm-up"], producer)
        producer.list_topics(topic)
        start = time.monotonic()
        for n, value in enumerate(values):
            producer.produce(topic, value, partition=n % PARTITIONS)
            if n % 100 == 0:
                producer.poll(0)
                time.sleep(max(start + n / rate - time.monotonic(), 0))
        assert time.monotonic() - start < 1.02 * len(values) / rate, "the producer fell behind"
        producer.flush()
        return len(values)


def watch(frazil, process, seen):
    """Notes when each metadata file is first the table's."""
    while not frazil.exists("n.t"):
        time.sleep(0.01)
    catalog = sqlite3.connect(frazil.lake.sqlite, timeout=60)
    while process.running:
        for (location,) in catalog.execute("SELECT metadata_location FROM iceberg_tables"):
            seen.setdefault(location, time.time())
        time.sleep(0.01)


def delays_of(table, seen):
    """A record's first file counts, since compaction brings it again in another."""
    files, delays = set(), {}
    for location, seen_at in seen.items():
        snapshot = json.loads(local_path(location).read_text())
        for task in table.scan(snapshot_id=snapshot["current-snapshot-id"]).plan_files():
            if (path := local_path(task.file.file_path)) not in files:
                files.add(path)
                rows = pq.read_table(path, columns=["part", "place", "sent_at"])
                records = zip(rows[0].to_pylist(), rows[1].to_pylist(), strict=True)
                for record, sent in zip(records, rows[2].cast(pa.int64()).to_pylist(), strict=True):
                    delays.setdefault(record, seen_at - sent / 1e6)
    return delays.values()


def main(parent: str) -> None:
    with (
        tempfile.TemporaryDirectory(dir=parent) as folder,
        own_broker(Path(folder) / "broker", flags=("-Xmx1g", "-XX:+UseParallelGC")) as broker,
    ):
        methods = Methods(broker)
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            print(json.dumps(getattr(methods, method)(*arguments)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
