"""Topics of changes: tombstones, and Debezium's events with their keys."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from support.avro import record
from support.registry import API, start_registry


def send(kafka, topic, *messages):
    producer = kafka.producer(enable_idempotence=False, max_in_flight=1)
    for key, value, *headers in messages:
        key = json.dumps(key) if isinstance(key, dict) else key
        kafka.produce(topic, [value], producer, key=key, headers=headers)


def run(frazil, kafka, topic, format, sink="", table="t", prelude="", **options):
    script = kafka.pipeline(topic, format=format, table=table).replace(
        ") WITH (", f") {sink} WITH ("
    )
    frazil.write("p.sql", prelude + script)
    return frazil.run("run", "p.sql", "--once", **options)


@pytest.mark.parametrize(
    ("format", "sink", "key"),
    [
        ("FORMAT JSON ENVELOPE UPSERT", "", lambda n: {"id": n}),
        ("FORMAT JSON", "KEY (id) ENVELOPE UPSERT", lambda n: {"id": n}),
        ("FORMAT JSON", "KEY (id) NOT ENFORCED ENVELOPE UPSERT", str),
        ("FORMAT JSON INCLUDE KEY AS id ENVELOPE UPSERT", "KEY (id)", str),
    ],
)
def test_a_tombstone_deletes(frazil, kafka, format, sink, key):
    topic = kafka.new_topic()
    send(kafka, topic, *[(key(n), {"v": "a"}) for n in range(3)], (key(0), None))
    run(frazil, kafka, topic, format, sink)
    send(kafka, topic, (key(1), None), (key(2), {"v": "b"}), (None, None))
    run(frazil, kafka, topic, format, sink)
    assert frazil.rows("n.t") == [{"id": "2" if "INCLUDE" in format else 2, "v": "b"}]
    assert [row["position"] for row in frazil.rows("n.t_dead_letters")] == ["partition 0, offset 6"]


def test_an_enforced_key_has_to_be_the_messages(frazil, kafka):
    topic = kafka.new_topic()
    send(kafka, topic, ({"id": 1}, {"id": 1, "email": "a"}))
    error = run(
        frazil, kafka, topic, "FORMAT JSON", "KEY (email) ENVELOPE UPSERT", status=None
    ).stderr
    assert "unique key is (id)" in error and "NOT ENFORCED" in error
    assert not frazil.exists("n.t")


def test_debezium_brings_its_tables_and_keys(frazil, kafka):
    def event(table, op, **after):
        return {
            "op": op,
            "before": None,
            "after": after or None,
            "source": {"schema": "s", "table": table},
        }

    topic = kafka.new_topic()
    send(
        kafka,
        topic,
        ({"id": 1}, event("a", "r", id=1, big="text")),
        ({"code": "x"}, event("b", "r", code="x")),
    )
    run(frazil, kafka, topic, "FORMAT JSON ENVELOPE DEBEZIUM", table="{table}")
    moved = event("a", "c", id=2, big="__debezium_unavailable_value")
    send(
        kafka,
        topic,
        ({"id": 1}, event("a", "d")),
        ({"id": 1}, None),
        ({"id": 2}, moved, ("__debezium.oldkey", '{"id":1}')),
    )
    run(frazil, kafka, topic, "FORMAT JSON ENVELOPE DEBEZIUM", table="{table}")
    assert (frazil.rows("n.a"), frazil.rows("n.b")) == ([{"id": 2, "big": "text"}], [{"code": "x"}])
    assert not frazil.exists("n.table_dead_letters")


def test_debezium_as_avro(frazil, kafka):
    price = {
        "type": "bytes",
        "logicalType": "decimal",
        "precision": 9,
        "scale": 2,
        "connect.name": "org.apache.kafka.connect.data.Decimal",
        "connect.parameters": {"scale": "2", "connect.decimal.precision": "9"},
    }
    at = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    zoned = {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"}
    row = record("Value", id="int", price=price, at=at, zoned=["null", zoned])
    envelope = record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    url, topic = start_registry() + API, kafka.new_topic()
    client = SchemaRegistryClient({"url": url})

    def message(id, op):
        after = {"id": id, "price": Decimal("1.50"), "at": 1, "zoned": "1970-01-01T00:00:00Z"}
        value = {"op": op, "before": None, "after": None if op == "d" else after}
        return [
            AvroSerializer(client, json.dumps(schema))(data, SerializationContext(topic, side))
            for side, schema, data in [
                ("key", record("Key", id="int"), {"id": id}),
                ("value", envelope, value),
            ]
        ]

    send(
        kafka, topic, message(1, "c"), message(2, "c"), message(1, "d"), [message(1, "d")[0], None]
    )
    prelude = f"CREATE CONNECTION r TO CONFLUENT SCHEMA REGISTRY (URL = '{url}');"
    run(
        frazil,
        kafka,
        topic,
        "FORMAT AVRO USING CONFLUENT SCHEMA REGISTRY CONNECTION r ENVELOPE DEBEZIUM",
        prelude=prelude,
    )
    epoch = datetime(1970, 1, 1)
    assert frazil.rows("n.t") == [
        {
            "id": 2,
            "price": Decimal("1.50"),
            "at": epoch.replace(microsecond=1),
            "zoned": epoch.replace(tzinfo=UTC),
        }
    ]
