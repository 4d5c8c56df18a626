"""The Kafka source against a real broker: where it starts and ends, and what it refuses."""

import base64
import json
import signal
import time
import uuid

import pytest

from support.broker import PASSWORD, USER
from support.proxy import Proxy, answer
from support.servers import free_port
from support.streams import follow, ids, numbered, once
from support.waiting import wait_until

WITH_PLACE = "FORMAT JSON INCLUDE PARTITION, OFFSET"
QUICK_REFRESH = "TOPIC METADATA REFRESH INTERVAL = '200ms'"


def test_each_run_takes_what_is_new(frazil, kafka):
    topic = kafka.new_topic(3)
    pipeline = kafka.pipeline(topic, format=WITH_PLACE)
    once(frazil, pipeline)
    assert not frazil.exists("n.t")

    kafka.produce(topic, numbered(0, 2))
    kafka.produce(topic, numbered(2, 3), partition=2)
    once(frazil, pipeline)
    kafka.produce(topic, numbered(3, 4), partition=2)
    once(frazil, pipeline)
    assert frazil.rows("n.t", order_by="id") == [
        {"id": 0, "partition": 0, "offset": 0},
        {"id": 1, "partition": 0, "offset": 1},
        {"id": 2, "partition": 2, "offset": 0},
        {"id": 3, "partition": 2, "offset": 1},
    ]
    assert kafka.group_offsets(topic) == {0: 2, 1: 0, 2: 2}

    before = frazil.metadata("n.t")
    once(frazil, pipeline)
    assert frazil.metadata("n.t") == before


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_batches_and_a_start_inside_one(frazil, kafka, codec):
    topic = kafka.new_topic()
    kafka.produce(topic, numbered(0, 500), kafka.producer(compression_type=codec, linger_ms=1000))
    once(frazil, kafka.pipeline(topic, "START OFFSET = (123)"))
    assert ids(frazil) == list(range(123, 500))


def test_a_type_that_changes_late_in_a_batch(frazil, kafka):
    """The sink seeks back, past far more than one fetch."""
    topic = kafka.new_topic(2)
    for partition in (0, 1):
        values = [{"id": 2 * n + partition, "v": n, "pad": "x" * 1000} for n in range(4000)]
        kafka.produce(topic, values, partition=partition)
    kafka.produce(topic, [{"id": 8000, "v": "text"}])
    frazil.write("p.sql", kafka.pipeline(topic, sink="COMMIT INTERVAL = '1h'"))
    frazil.run("run", "p.sql", "--once", "--memory", "64MiB")
    assert ids(frazil) == list(range(8001))
    assert frazil.types("n.t")["v"] == "string"


def test_a_message_larger_than_a_fetch(frazil, kafka):
    topic = kafka.new_topic(max_message_bytes=str(20 << 20))
    values = [{"id": 0, "v": "x" * (9 << 20)}, {"id": 1, "v": ""}]
    kafka.produce(topic, values, kafka.producer(message_max_bytes=20 << 20))
    once(frazil, kafka.pipeline(topic))
    assert frazil.rows("n.t", order_by="id") == values


class TestStart:
    def test_latest_is_fixed_by_the_first_commit(self, frazil, kafka):
        topic = kafka.new_topic(2)
        for partition in (0, 1):
            kafka.produce(topic, numbered(-5, 0), partition=partition)
        pipeline = kafka.pipeline(topic, "START AT = 'latest'")
        process = follow(frazil, pipeline)
        process.until(lambda: kafka.group_offsets(topic) == {0: 5, 1: 5})
        kafka.produce(topic, numbered(0, 1))
        process.until(lambda: ids(frazil) == [0])
        process.kill()

        # Neither a quiet partition nor a new one loses what came meanwhile.
        kafka.add_partitions(topic, 3)
        kafka.produce(topic, numbered(1, 2), partition=1)
        kafka.produce(topic, numbered(2, 3), partition=2)
        once(frazil, pipeline)
        assert ids(frazil) == [0, 1, 2]

    def test_a_time(self, frazil, kafka):
        topic = kafka.new_topic(2)
        for n in range(4):
            kafka.produce(topic, [{"id": n}], timestamp=1_700_000_000_000 + n)
        kafka.produce(topic, [{"id": -1}], partition=1, timestamp=1_600_000_000_000)
        once(frazil, kafka.pipeline(topic, "START TIMESTAMP = '2023-11-14T22:13:20.002Z'"))
        assert ids(frazil) == [2, 3]

    def test_offsets(self, frazil, kafka):
        topic = kafka.new_topic(3)
        for partition in range(3):
            kafka.produce(topic, numbered(10 * partition, 10 * partition + 3), partition=partition)
        refused = once(frazil, kafka.pipeline(topic, "START OFFSET = (1, 4)"), status=1)
        assert "4 for partition 1" in refused.stderr and "ends at 3" in refused.stderr
        once(frazil, kafka.pipeline(topic, "START OFFSET = (1, 3)"))
        assert ids(frazil) == [1, 2, 20, 21, 22]


def test_topics_and_partitions_that_appear_later(frazil, kafka):
    stem = f"p{uuid.uuid4().hex[:12]}"
    pipeline = kafka.pipeline(f"{stem}-\\d+", QUICK_REFRESH, table="{topic}", is_pattern=True)
    process = follow(frazil, pipeline)
    process.until(lambda: "no topic matches" in process.stderr)
    first, other = kafka.new_topic(name=f"{stem}-1"), kafka.new_topic(name=f"{stem}-1x")
    kafka.produce(other, numbered(9, 10))
    kafka.produce(first, numbered(0, 1))
    process.until(lambda: ids(frazil, f"n.{first}") == [0])

    second = kafka.new_topic(name=f"{stem}-22")
    kafka.produce(second, numbered(1, 2))
    process.until(lambda: ids(frazil, f"n.{second}") == [1])
    kafka.add_partitions(first, 2)
    kafka.produce(first, numbered(2, 3), partition=1)
    process.until(lambda: ids(frazil, f"n.{first}") == [0, 2])
    process.stop()
    assert not frazil.exists(f"n.{other}")


class TestHoles:
    def test_only_committed_transactions(self, frazil, kafka):
        topic = kafka.new_topic()
        producer = kafka.producer(transactional_id=topic)
        producer.init_transactions()
        for start, end in [(0, producer.commit_transaction), (2, producer.abort_transaction)]:
            producer.begin_transaction()
            kafka.produce(topic, numbered(start, start + 2), producer)
            end()
        producer.begin_transaction()
        kafka.produce(topic, numbered(4, 6), producer)
        dirty = kafka.pipeline(topic, "ISOLATION LEVEL = 'read_uncommitted'")
        assert "read_committed" in once(frazil, dirty, status=2).stderr
        for option in ("", "ISOLATION LEVEL = 'read_committed'"):
            once(frazil, kafka.pipeline(topic, option))
            assert ids(frazil) == [0, 1]

        producer.commit_transaction()
        process = follow(frazil, kafka.pipeline(topic))
        process.until(lambda: kafka.group_offsets(topic) == {0: 9})  # Past the last marker.
        process.stop()
        kafka.trim(topic, 9)
        once(frazil, kafka.pipeline(topic))
        assert ids(frazil) == [0, 1, 4, 5]

    def test_log_compaction(self, frazil, kafka):
        compacted = {"cleanup_policy": "compact", "min_cleanable_dirty_ratio": "0"}
        topic = kafka.new_topic(**compacted, segment_ms="1")
        kafka.produce(topic, numbered(0, 1), key="first")
        once(frazil, kafka.pipeline(topic))
        kafka.produce(topic, numbered(1, 10), key="same")
        later = int(time.time() * 1000) + 1000
        kafka.produce(topic, numbered(10, 11), key="last", timestamp=later)  # It rolls the log.

        def is_compacted():
            table = f"probe_{uuid.uuid4().hex}"
            once(frazil, kafka.pipeline(topic, table=table))
            return ids(frazil, f"n.{table}") == [0, 9, 10]

        wait_until(is_compacted)
        once(frazil, kafka.pipeline(topic))
        assert ids(frazil) == [0, 9, 10]

    def test_records_deleted_before_they_were_read(self, frazil, kafka):
        topic = kafka.new_topic()
        kafka.produce(topic, numbered(0, 10))
        once(frazil, kafka.pipeline(topic))
        kafka.produce(topic, numbered(10, 100))
        kafka.trim(topic, 50)
        error = once(frazil, kafka.pipeline(topic), status=1).stderr
        assert "offsets 10 to 49" in error and "ON MISSING RECORDS = 'skip'" in error
        assert ids(frazil) == list(range(10))

        warning = once(frazil, kafka.pipeline(topic, "ON MISSING RECORDS = 'skip'")).stderr
        assert "offsets 10 to 49" in warning
        assert ids(frazil) == [*range(10), *range(50, 100)]

    def test_a_new_sink_starts_where_the_log_does(self, frazil, kafka):
        topic = kafka.new_topic()
        kafka.produce(topic, numbered(0, 10))
        kafka.trim(topic, 8)
        once(frazil, kafka.pipeline(topic))
        assert ids(frazil) == [8, 9]


class TestRecreatedTopic:
    START_OVER = "ON RECREATED TOPIC = 'start_over'"

    @pytest.mark.parametrize("count", [20, 800])
    def test_between_runs(self, frazil, kafka, count):
        topic = kafka.new_topic()
        kafka.produce(topic, numbered(0, 500))
        once(frazil, kafka.pipeline(topic))
        kafka.delete_topic(topic)
        kafka.produce(kafka.new_topic(name=topic), numbered(500, 500 + count))
        error = once(frazil, kafka.pipeline(topic), status=1).stderr
        assert "is a different one" in error and self.START_OVER in error
        assert ids(frazil) == list(range(500))

        once(frazil, kafka.pipeline(topic, self.START_OVER))
        assert ids(frazil) == list(range(500 + count))

    def test_while_it_is_suspended(self, frazil, kafka):
        """It wakes to a topic that holds the very offset that it is about to read."""
        topic = kafka.new_topic()
        kafka.produce(topic, numbered(0, 5))
        process = follow(frazil, kafka.pipeline(topic))
        process.until(lambda: kafka.group_offsets(topic) == {0: 5})
        process.signal(signal.SIGSTOP)
        suspended_at = time.monotonic()
        kafka.delete_topic(topic)
        kafka.produce(kafka.new_topic(name=topic), numbered(5, 15))
        wait_until(lambda: time.monotonic() > suspended_at + 2)  # How long it trusts an id.
        process.signal(signal.SIGCONT)
        assert "is a different one" in process.wait(status=1).stderr
        assert ids(frazil) == list(range(5))

    def test_while_it_runs(self, frazil, kafka):
        topic = kafka.new_topic()
        kafka.produce(topic, numbered(0, 5))
        process = follow(frazil, kafka.pipeline(topic, f"{self.START_OVER}, {QUICK_REFRESH}"))
        process.until(lambda: ids(frazil) == list(range(5)))
        kafka.delete_topic(topic)
        kafka.produce(kafka.new_topic(name=topic), numbered(5, 15))
        process.until(lambda: ids(frazil) == list(range(15)))
        process.stop()


def test_after_another_engine_compacts_and_expires(frazil, kafka):
    topic = kafka.new_topic(2)
    for n in range(3):
        kafka.produce(topic, numbered(10 * n, 10 * n + 10), partition=n % 2)
        once(frazil, kafka.pipeline(topic))
    table = frazil.catalog.load_table("n.t")
    table.overwrite(table.scan().to_arrow())
    frazil.java.expire_snapshots("n.t")
    (snapshot,) = frazil.table("n.t").snapshots()
    assert not any(key.startswith("frazil") for key in snapshot.summary.additional_properties)

    kafka.produce(topic, numbered(30, 40), partition=1)
    once(frazil, kafka.pipeline(topic))
    assert ids(frazil) == list(range(40))


class TestConnection:
    @staticmethod
    def sasl(kafka, mechanism, password=PASSWORD):
        return f"""BROKER = '{kafka.addresses["SASL_SSL"]}', SASL MECHANISMS = '{mechanism}',
            SASL USERNAME = '{USER}', SASL PASSWORD = '{password}',
            SSL CERTIFICATE AUTHORITY = '{kafka.certificate}'"""

    @staticmethod
    def loads(frazil, kafka, connection):
        topic = kafka.new_topic()
        kafka.produce(topic, numbered(0, 3))
        process = follow(frazil, kafka.pipeline(topic, connection=connection))
        process.until(lambda: ids(frazil) == [0, 1, 2])
        process.stop()

    @pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
    def test_a_password(self, frazil, kafka, mechanism):
        self.loads(frazil, kafka, self.sasl(kafka, mechanism))

    def test_a_token_service(self, frazil, kafka):
        claims = [{"alg": "none"}, {"sub": USER, "exp": int(time.time()) + 3600}]
        parts = [base64.urlsafe_b64encode(json.dumps(c).encode()).rstrip(b"=") for c in claims]
        token = {"access_token": b".".join([*parts, b""]).decode()}
        with Proxy(f"http://127.0.0.1:{free_port()}") as service:
            service.on("POST /token", answer(200, token, {"content-type": "application/json"}))
            oauth = f", SASL TOKEN URL = '{service.url}/token', SASL SCOPE = 'read'"
            self.loads(frazil, kafka, self.sasl(kafka, "OAUTHBEARER") + oauth)
            request = service.seen()[0]
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        assert request.headers["authorization"] == f"Basic {login}"
        assert b"scope=read" in request.body

    def test_a_client_certificate_as_text(self, frazil, kafka):
        pem = kafka.certificate.read_text()
        connection = f"""BROKER = '{kafka.addresses["SSL"]}', SSL CERTIFICATE AUTHORITY = '{pem}',
            SSL CERTIFICATE = '{pem}', SSL KEY = '{kafka.key.read_text()}'"""
        self.loads(frazil, kafka, connection)

    def test_each_fault_names_its_fix(self, frazil, kafka):
        broker = f"BROKER = '{kafka.address}'"
        faults = {
            self.sasl(kafka, "SCRAM-SHA-256", "hunter2"): "SASL PASSWORD",
            f"BROKER = '{kafka.addresses['SSL']}', SECURITY PROTOCOL = 'SSL'": "AUTHORITY",
            f"BROKER = '127.0.0.1:{free_port()}'": "Check BROKER",
            f"{broker}, PROPERTIES = ('no.such' = 'hunter2')": 'no property "no.such"',
            f"{broker}, PROPERTIES = ('auto.offset.reset' = 'latest')": "Leave it out",
            f"{broker}, PROPERTIES = ('topic.auto.offset.reset' = 'latest')": "Leave it out",
            f"{broker}, PROPERTIES = ('isolation.level' = 'read_uncommitted')": "Leave it out",
            broker: "topic nowhere does not exist",
        }
        processes = []
        for n, connection in enumerate(faults):
            frazil.write(f"{n}.sql", kafka.pipeline("nowhere", connection=connection))
            processes.append(frazil.start("run", f"{n}.sql", "--once", "--warehouse", f"w{n}"))
        for process, fix in zip(processes, faults.values(), strict=True):
            result = process.wait(status=None)
            assert result.status > 0 and fix in result.stderr and "hunter2" not in result.stderr

    def test_check(self, frazil, kafka):
        topic = kafka.new_topic(2)
        kafka.produce(topic, numbered(0, 3))
        frazil.write("p.sql", kafka.pipeline(topic))
        assert "2 partitions and 3 records" in frazil.run("check", "p.sql").stdout
        frazil.write("p.sql", kafka.pipeline(topic[:-1]))
        assert f"Did you mean {topic}?" in frazil.run("check", "p.sql", status=1).stdout


def test_a_kill_between_the_commits_of_routed_tables(frazil, kafka):
    topic = kafka.new_topic(2)
    kinds = 40
    for partition in (0, 1):
        values = [{"id": n, "kind": f"k{n % kinds}"} for n in range(400) if n // 200 == partition]
        kafka.produce(topic, values, partition=partition)
    pipeline = kafka.pipeline(topic, table="{kind}", sink="COMMIT INTERVAL = '1h'")
    process = frazil.start("run", frazil.write("p.sql", pipeline), "--once")
    process.spin_until(lambda: len(list(frazil.warehouse.glob("n/k[0-9]*/metadata/snap-*"))) >= 2)
    process.kill()
    once(frazil, pipeline)
    for kind in range(kinds):
        assert ids(frazil, f"n.k{kind}") == list(range(kind, 400, kinds))
