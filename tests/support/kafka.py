"""A real broker, driven by Confluent's Python client.

def test_streams(frazil, kafka):
    topic = kafka.new_topic(partitions=2)
    kafka.produce(topic, [{"id": 1}, b"raw bytes"], partition=1)
    frazil.write("p.sql", kafka.pipeline(topic))    # Into the table n.t.
    frazil.run("run", "p.sql", "--once")
"""

import functools
import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from support import broker, tls
from support.servers import RUN_FOLDER, listens, shared_server
from support.waiting import TIMEOUT, wait_until


def only(futures: dict[Any, Any]) -> Any:
    (future,) = futures.values()
    return future.result(TIMEOUT)


class Kafka:
    """What the `kafka` fixture gives."""

    def __init__(self, folder: Path) -> None:
        ports = json.loads((folder / "ports.json").read_text())
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        self.certificate, self.key = folder / tls.CERTIFICATE, folder / tls.KEY
        self._settings = {
            "bootstrap.servers": self.address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 500,
        }
        self.admin = AdminClient(self._settings)

    @classmethod
    def shared(cls) -> Self:
        shared_server("kafka", functools.partial(broker.launch, secure=True), is_ready=listens)
        return cls(Path(os.environ[RUN_FOLDER]) / "kafka")

    def new_topic(self, partitions: int = 1, name: str = "", **config: str) -> str:
        """`config` has the topic's settings, with "_" for "."."""
        name = name or f"t{uuid.uuid4().hex[:12]}"
        settings = {key.replace("_", "."): value for key, value in config.items()}
        only(self.admin.create_topics([NewTopic(name, partitions, config=settings)]))
        self._await_leaders(name, partitions)
        return name

    def add_partitions(self, topic: str, total: int) -> None:
        only(self.admin.create_partitions([NewPartitions(topic, total)]))
        self._await_leaders(topic, total)

    def _await_leaders(self, topic: str, partitions: int) -> None:
        def has_leaders() -> bool:
            if len(self.admin.list_topics(topic, TIMEOUT).topics[topic].partitions) < partitions:
                return False
            try:
                return self.end(topic, partitions - 1) >= 0
            except KafkaException:
                return False

        wait_until(has_leaders, f"the leaders of {topic}")

    def delete_topic(self, topic: str) -> None:
        only(self.admin.delete_topics([topic]))
        wait_until(lambda: topic not in self.admin.list_topics(timeout=TIMEOUT).topics)
        self.admin = AdminClient(self._settings)  # The old one remembers the topic's leaders.

    def trim(self, topic: str, before: int, partition: int = 0) -> None:
        """Deletes the start of the log, as retention does."""
        only(self.admin.delete_records([TopicPartition(topic, partition, before)]))

    def end(self, topic: str, partition: int = 0) -> int:
        latest = {TopicPartition(topic, partition): OffsetSpec.latest()}
        return only(self.admin.list_offsets(latest, request_timeout=5)).offset

    def producer(self, **settings: Any) -> Producer:
        """`settings` are librdkafka's, with "_" for "."."""
        own = {key.replace("_", "."): value for key, value in settings.items()}
        return Producer(self._settings | {"enable.idempotence": True} | own)

    def produce(
        self, topic: str, values: Iterable[Any], producer: Producer | None = None, **message: Any
    ) -> None:
        """Sends bytes, text and None as they are, and anything else as JSON, to partition 0."""
        errors = []
        if producer is None:
            producer = self.producer(enable_idempotence=False, max_in_flight=1)
        message = {"partition": 0, "on_delivery": lambda error, _: errors.append(error)} | message
        for value in values:
            is_raw = isinstance(value, bytes | str | None)
            producer.produce(topic, value if is_raw else json.dumps(value), **message)
        assert producer.flush(TIMEOUT) == 0 and not any(errors), errors

    def groups(self, prefix: str) -> list[str]:
        listed = self.admin.list_consumer_groups().result(TIMEOUT).valid
        return [group.group_id for group in listed if group.group_id.startswith(prefix)]

    def group_offsets(self, prefix: str) -> dict[int, int]:
        """By partition, of the group whose name begins with `prefix`."""
        for group in self.groups(prefix):
            request = [ConsumerGroupTopicPartitions(group)]
            found = only(self.admin.list_consumer_group_offsets(request)).topic_partitions
            return {item.partition: item.offset for item in found}
        return {}

    def shares(self, prefix: str) -> list[int]:
        """How many partitions each member of that group has, least first."""
        for group in self.groups(prefix):
            members = only(self.admin.describe_consumer_groups([group])).members
            return sorted(len(member.assignment.topic_partitions) for member in members)
        return []

    def pipeline(
        self,
        topic: str,
        source: str = "",
        format: str = "FORMAT JSON",
        table: str = "t",
        sink: str = "COMMIT INTERVAL = '100ms'",
        connection: str = "",
        columns: str = "",
        is_pattern: bool = False,
    ) -> str:
        """Statements that sink `topic` into n.`table`. The group's name begins with `topic`."""
        which = f"TOPIC {'PATTERN' * is_pattern} = '{topic}', GROUP ID PREFIX = '{topic}'"
        return f"""
            CREATE CONNECTION k TO KAFKA ({connection or f"BROKER = '{self.address}'"});
            CREATE SOURCE s {columns} FROM KAFKA CONNECTION k ({which}{source and ", "}{source})
              {format};
            CREATE SINK out FROM s INTO ICEBERG (NAMESPACE 'n', TABLE '{table}') WITH ({sink});
        """
