"""Steady loads on Kafka, Postgres and a webhook, and the rows that each should leave in its tables.

What Kafka and Postgres hold is read back from them at the end, so a write whose outcome the load
never learned does not matter. Each row has `at`, the millisecond at which it was made.
"""

import contextlib
import http.client
import itertools
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import psycopg
from confluent_kafka import Consumer, Message, TopicPartition

from support.kafka import Kafka
from support.server import send

TICK = 0.1
PARTITIONS = 3
KEYS = 20_000

Rows = dict[str, tuple[list[str], Counter[tuple[Any, ...]]]]  # By table: its columns, and its rows.


def now() -> int:
    return time.time_ns() // 1_000_000


class Load(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.ending = threading.Event()
        self.random = random.Random(1)
        self.numbers = itertools.count()

    def run(self) -> None:
        while not self.ending.wait(TICK):
            self.step()

    def end(self) -> None:
        assert self.is_alive(), f"{type(self).__name__} has failed"
        self.ending.set()
        self.join()

    def step(self) -> None:
        raise NotImplementedError

    def expected(self) -> Rows:
        raise NotImplementedError


class KafkaLoad(Load):
    """Events to append, a few of them broken; and changes by key, a tenth of them deletes."""

    def __init__(self, kafka: Kafka) -> None:
        super().__init__()
        self.kafka = kafka
        for topic in ("events", "states"):
            kafka.new_topic(PARTITIONS, topic)
        self.producer = kafka.producer(message_timeout_ms=0)

    def step(self) -> None:
        for number in itertools.islice(self.numbers, 40):
            event = {"id": number, "kind": f"k{number % 7}", "amount": number % 100, "at": now()}
            value = f"{{broken {number}" if number % 1000 == 7 else json.dumps(event)
            self.producer.produce("events", value, partition=number % PARTITIONS)
        for number in itertools.islice(self.numbers, 10):
            key = self.random.randrange(KEYS)
            value = json.dumps({"id": key, "version": number, "at": now()})
            is_delete = self.random.random() < 0.1
            self.producer.produce("states", None if is_delete else value, json.dumps({"id": key}))
        self.producer.poll(0)

    def end(self) -> None:
        super().end()
        assert self.producer.flush(120) == 0

    def _messages(self, topic: str) -> Iterator[Message]:
        settings = {"bootstrap.servers": self.kafka.address, "group.id": "audit"}
        with contextlib.closing(Consumer(settings | {"enable.auto.commit": False})) as consumer:
            consumer.assign([TopicPartition(topic, number, 0) for number in range(PARTITIONS)])
            left = sum(self.kafka.end(topic, number) for number in range(PARTITIONS))
            while left > 0:
                messages = consumer.consume(10_000, 1)
                left -= len(messages)
                yield from messages

    def expected(self) -> Rows:
        events: Counter[tuple[Any, ...]] = Counter()
        letters: Counter[tuple[Any, ...]] = Counter()
        totals: Counter[str] = Counter()
        for message in self._messages("events"):
            if message.value().startswith(b"{broken"):
                letters[(message.value(),)] += 1
            else:
                event = json.loads(message.value())
                events[(*event.values(), message.partition(), message.offset())] += 1
                totals[event["kind"]] += event["amount"]
        last = {message.key(): message.value() for message in self._messages("states")}
        states = Counter(tuple(json.loads(value).values()) for value in last.values() if value)
        return {
            "events": (["id", "kind", "amount", "at", "partition", "offset"], events),
            "events_dead_letters": (["record"], letters),
            "totals": (["kind", "total"], Counter(totals.items())),
            "states": (["id", "version", "at"], states),
        }


class PostgresLoad(Load):
    """Transactions that insert, update and delete. Updates leave some large values out."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = url
        self.connection = psycopg.connect(url, autocommit=True)
        self.connection.execute("""
            CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint, at bigint, note text);
            ALTER TABLE accounts ALTER note SET STORAGE EXTERNAL;
            CREATE PUBLICATION p FOR TABLE accounts""")

    def step(self) -> None:
        with contextlib.suppress(psycopg.OperationalError):
            if self.connection.closed:
                self.connection = psycopg.connect(self.url, autocommit=True)
            keys = self.random.sample(range(KEYS), 11)
            with self.connection.transaction():
                self.connection.execute(
                    """INSERT INTO accounts
                       SELECT id, 1, %s,
                         repeat(id::text, CASE WHEN id %% 50 = 0 THEN 3000 ELSE 1 END)
                       FROM unnest(%s::bigint[]) id
                       ON CONFLICT (id) DO UPDATE
                       SET balance = accounts.balance + 1, at = excluded.at""",
                    [now(), keys[1:]],
                )
                self.connection.execute("DELETE FROM accounts WHERE id = %s", keys[:1])

    def expected(self) -> Rows:
        with psycopg.connect(self.url) as connection:
            rows = connection.execute("SELECT id, balance, at, note FROM accounts").fetchall()
        return {"accounts": (["id", "balance", "at", "note"], Counter(rows))}


class WebhookLoad(Load):
    """It sends each request, under one key, until it is acknowledged."""

    def __init__(self, port: int) -> None:
        super().__init__()
        self.port = port
        self.acknowledged: Counter[tuple[Any, ...]] = Counter()

    def step(self) -> None:
        records = [{"id": number, "at": now()} for number in itertools.islice(self.numbers, 10)]
        key = {"Idempotency-Key": str(records[0]["id"])}
        while True:
            with contextlib.suppress(OSError, http.client.HTTPException):
                if send(self.port, "POST", "/v1/ingest/hooks", records, key).status == 200:
                    break
            time.sleep(TICK)
        self.acknowledged.update(tuple(record.values()) for record in records)

    def expected(self) -> Rows:
        return {"hooks": (["id", "at"], self.acknowledged)}
