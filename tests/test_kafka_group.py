"""Several processes on one topic, with every kind of failure."""

import contextlib
import itertools
import json
import os
import signal
import sqlite3
import threading

from support.broker import own_broker
from support.kafka import Kafka
from support.streams import follow, ids, numbered
from support.waiting import wait_until

PARTITIONS = 8
# The group notices a dead process sooner than by default, to keep the tests short.
IMPATIENT = "PROPERTIES = ('session.timeout.ms' = '2000', 'heartbeat.interval.ms' = '200')"


class LiveProducer(threading.Thread):
    """Sends until it is stopped. One message in fifty is no JSON."""

    def __init__(self, kafka, topic):
        super().__init__(daemon=True)
        self.topic = topic
        self.producer = kafka.producer()
        self.stopping = threading.Event()
        self.sent = {}
        self.errors = []
        self.start()

    def run(self):
        for n in itertools.count():
            value = json.dumps({"id": n}) if n % 50 else f"bad {n}"
            self.producer.produce(self.topic, value, partition=n % PARTITIONS, callback=self.note)
            self.producer.poll(0)
            if n % 10 == 0 and self.stopping.wait(0.02):
                return

    def note(self, error, message):
        if error:
            self.errors.append(error)
        else:
            self.sent[message.partition(), message.offset()] = message.value()

    def finish(self):
        self.stopping.set()
        self.join()
        assert self.producer.flush(120) == 0 and not self.errors
        return self.sent


def test_kills_suspensions_and_a_broker_restart(frazil, tmp_path):
    with own_broker(tmp_path / "broker") as broker:
        kafka = Kafka(broker.folder)
        topic = kafka.new_topic(PARTITIONS)
        statements = kafka.pipeline(
            topic,
            format="FORMAT JSON INCLUDE PARTITION, OFFSET",
            sink="COMMIT INTERVAL = '500ms'",
            connection=f"BROKER = '{kafka.address}', {IMPATIENT}",
        )
        frazil.write("p.sql", statements)
        producer = LiveProducer(kafka, topic)
        a, b, c = (frazil.start("run", "p.sql") for _ in range(3))

        def settles(shares):
            """The group has these shares, and then every partition gets further."""
            c.until(lambda: kafka.shares(topic) == shares)
            ends = [kafka.end(topic, n) for n in range(PARTITIONS)]

            def has_passed():
                offsets = kafka.group_offsets(topic)
                return all(offsets.get(n, 0) > end for n, end in enumerate(ends))

            c.until(has_passed)

        settles([2, 3, 3])
        a.kill()
        settles([4, 4])
        a = frazil.start("run", "p.sql")
        settles([2, 3, 3])

        # It wakes with rows in hand that others have since committed. It is stopped at a moment
        # when it does not hold the embedded catalog's lock.
        with contextlib.closing(sqlite3.connect(frazil.lake.sqlite, timeout=60)) as catalog:
            catalog.execute("BEGIN EXCLUSIVE")
            b.signal(signal.SIGSTOP)
            os.waitpid(b.popen.pid, os.WUNTRACED)
        settles([4, 4])
        b.signal(signal.SIGCONT)
        settles([2, 3, 3])

        broker.close()
        a.stop()  # It does not wait for the broker.
        a = frazil.start("run", "p.sql")
        broker.start()
        kafka = Kafka(broker.folder)
        settles([2, 3, 3])
        b.stop()
        settles([4, 4])

        sent = producer.finish()
        c.until(lambda: frazil.count("n.t") + frazil.count("n.t_dead_letters") >= len(sent))
        a.stop()
        c.stop()

    found = [
        ((row["partition"], row["offset"]), json.dumps({"id": row["id"]}).encode())
        for row in frazil.rows("n.t")
    ]
    for letter in frazil.rows("n.t_dead_letters"):
        place = tuple(int(part.split()[1]) for part in letter["position"].split(", "))
        found.append((place, letter["record"]))
    assert sorted(found) == sorted(sent.items())


def test_a_handover_commits_first(frazil, kafka):
    """Rows in hand land when a second process joins, long before their interval is up."""
    topic = kafka.new_topic(2)
    for partition in (0, 1):
        kafka.produce(topic, [{"id": partition}], partition=partition)
    connection = f"BROKER = '{kafka.address}', {IMPATIENT}"
    frazil.write(
        "p.sql", kafka.pipeline(topic, sink="COMMIT INTERVAL = '1h'", connection=connection)
    )
    first = frazil.start("run", "p.sql", "--status-interval", "100ms")
    first.until(lambda: "lag 0 records" in first.stderr)
    second = frazil.start("run", "p.sql")
    wait_until(lambda: kafka.shares(topic) == [1, 1])
    assert frazil.rows("n.t", order_by="id") == [{"id": 0}, {"id": 1}]
    assert "going on from what the table holds" not in first.stop().stderr + second.stop().stderr
    assert ids(frazil) == [0, 1]
    assert kafka.shares(topic) == []


def test_a_process_that_was_suspended_past_the_poll_interval_joins_again(frazil, kafka):
    topic = kafka.new_topic()
    impatient = IMPATIENT.removesuffix(")") + ", 'max.poll.interval.ms' = '2000')"
    connection = f"BROKER = '{kafka.address}', {impatient}"
    kafka.produce(topic, numbered(0, 3))
    sink = follow(frazil, kafka.pipeline(topic, connection=connection))
    sink.until(lambda: ids(frazil) == list(range(3)))
    sink.signal(signal.SIGSTOP)
    wait_until(lambda: kafka.shares(topic) == [])
    kafka.produce(topic, numbered(3, 6))
    sink.signal(signal.SIGCONT)
    sink.until(lambda: ids(frazil) == list(range(6)))


def test_a_long_outage_ends_with_a_new_client(frazil, tmp_path):
    with own_broker(tmp_path / "broker") as broker:
        kafka = Kafka(broker.folder)
        topic = kafka.new_topic()
        kafka.produce(topic, numbered(0, 3))
        sink = follow(frazil, kafka.pipeline(topic, "TOPIC METADATA REFRESH INTERVAL = '1s'"))
        sink.until(lambda: ids(frazil) == list(range(3)))
        broker.close()
        sink.until(lambda: "connecting to Kafka anew" in sink.stderr, timeout=180)
        broker.start()
        kafka.produce(topic, numbered(3, 6))
        sink.until(lambda: ids(frazil) == list(range(6)))
        assert "starting again" not in sink.stop().stderr


def test_a_log_that_is_cut_back_and_refilled_under_a_running_sink(frazil, tmp_path):
    with own_broker(tmp_path / "broker") as broker:
        kafka = Kafka(broker.folder)
        topic = kafka.new_topic()
        segment = broker.folder / f"logs/{topic}-0/{0:020}.log"
        kafka.produce(topic, numbered(0, 3))
        kept = segment.stat().st_size
        kafka.produce(topic, numbered(3, 6))
        sink = follow(frazil, kafka.pipeline(topic))
        sink.until(lambda: ids(frazil) == list(range(6)))

        sink.signal(signal.SIGSTOP)
        broker.close()
        os.truncate(segment, kept)
        broker.start()
        kafka.produce(topic, numbered(10, 20))
        sink.signal(signal.SIGCONT)
        assert "cut back to offset 3, but it has been read up to 6" in sink.wait(1).stderr
        assert ids(frazil) == list(range(6))
