"""The examples and the demo do what they say."""

import json
import re
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support.bags import bag
from support.catalogs import java_rest_lake, new_namespace
from support.docs import adapt
from support.paths import BINARY, ROOT
from support.registry import API, proto_classes, start_registry
from support.rest import RestProxy, TokenService
from support.server import Server, bearer


def run_example(frazil, name):
    return frazil.run_script(ROOT / "examples" / name / "run.sh")


def values(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_every_example_has_a_test_here():
    names = {path.name for path in (ROOT / "examples").iterdir() if path.is_dir()}
    assert {f"test_{name.replace('-', '_')}" for name in names} <= globals().keys()


def test_events(frazil):
    run_example(frazil, "events")
    assert values(frazil.rows("web.events", order_by="id"), "at", "geo", "tags", "amount") == [
        (datetime(2026, 3, 1, 9, 15, tzinfo=UTC), {"country": "DE"}, ["new"], None),
        (datetime(2026, 3, 2, 4, 59, 30, tzinfo=UTC), {"country": "US"}, [], None),
        (datetime(2026, 3, 2, 8, tzinfo=UTC), {"country": "US"}, None, 19.9),
    ]
    assert len(frazil.table("web.events").inspect.partitions()) == 2


def test_spreadsheet(frazil):
    run_example(frazil, "spreadsheet")
    rows = frazil.rows("shop.sales", order_by="Article")
    assert values(rows, "Article", "City", "Sold on", "Price") == [
        ("007", "Köln", date(2026, 3, 13), Decimal("1234.50")),
        ("012", "Zürich", date(2026, 3, 14), Decimal("19.90")),
    ]


def test_snowplow(frazil):
    output = run_example(frazil, "snowplow")
    rows = frazil.rows("atomic.events", "duckdb", order_by="collector_tstamp")
    assert [row["event_name"] for row in rows] == ["page_view", "page_view", "checkout"]
    assert [row["contexts_com_example_product_1"][0]["colour"] for row in rows] == [
        None,
        "red",
        None,
    ]
    assert rows[2]["unstruct_event_com_example_checkout_1"]["order_total"] == Decimal("59.80")
    assert "iglu:com.example/unpublished/jsonschema/1-0-0" in output


def test_changing_schema(frazil):
    run_example(frazil, "changing-schema")
    rows = frazil.rows("shop.orders", order_by="id")
    assert values(rows, "id", "total", "coupon", "_rescued") == [
        (1, 20, None, None),
        (2, 35, "SPRING", None),
        (3, None, None, '{"total":"n/a"}'),
        (5, 12, None, None),
    ]
    assert values(frazil.rows("shop.orders_dead_letters"), "record") == [(b'{"id":4,"total":',)]


def test_serve(frazil):
    frazil.env["HOOK_TOKEN"] = "choose-one"
    server = Server(frazil, ROOT / "examples/serve/pipeline.sql")
    for count in (1, 2):
        server.post("/v1/ingest/signups", {"plan": "pro"}, bearer("choose-one"))
        server.until(lambda: frazil.exists("app.signups_by_plan"))
        query = "FROM app.signups_by_plan"
        server.until(lambda: server.sql(query, user="analyst") == [("pro", count)])  # noqa: B023
        server.restart()
    server.until(lambda: frazil.count("app.signups") == 2)
    assert values(frazil.rows("app.signups"), "plan") == [("pro",), ("pro",)]


def with_avro(client, context):
    schema = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}
    return AvroSerializer(client, json.dumps(schema))({"id": 1}, context)


def with_protobuf(client, context):
    text = 'syntax = "proto3"; message Shipment { int64 id = 1; }'
    shipment = proto_classes({"shipment.proto": text})["Shipment"]
    return ProtobufSerializer(shipment, client)(shipment(id=1), context)


def with_json_schema(client, context):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Refund"}
    schema["properties"] = {"id": {"type": "integer"}}
    return JSONSerializer(json.dumps(schema), client)({"id": 1}, context)


# The table, which is named like its topic; a message; and what its row has.
KAFKA_EXAMPLES = {
    "json": ("web.clicks", {"at": "2026-03-01"}, {"at": date(2026, 3, 1), "offset": 0}),
    "csv": ("plant.readings", "007;21.5", {"sensor": "007", "celsius": Decimal("21.5")}),
    "text": ("ops.logs_web", "GET /", {"text": "GET /", "host": "key"}),
    "bytes": ("archive.uploads", b"\xff", {"data": b"\xff", "key": b"key", "headers": []}),
    "avro": ("shop.orders", with_avro, {"id": 1}),
    "protobuf": ("shop.shipments", with_protobuf, {"id": 1}),
    "json-schema": ("shop.refunds", with_json_schema, {"id": 1}),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "examples/kafka").iterdir()))
def test_kafka(frazil, kafka, name):
    table, message, expected = KAFKA_EXAMPLES[name]
    topic = kafka.new_topic(name=table.partition(".")[2])
    statements = (ROOT / f"examples/kafka/{name}.sql").read_text()
    if callable(message):
        url = start_registry() + API
        statements = statements.replace("http://localhost:8081", url)
        context = SerializationContext(topic, MessageField.VALUE)
        message = message(SchemaRegistryClient({"url": url}), context)
    kafka.produce(topic, [message], key="key")
    statements = statements.replace("localhost:9092", kafka.address)
    assert "localhost" not in statements
    frazil.run("run", frazil.write("example.sql", statements), "--once")
    assert values(frazil.rows(table), *expected) == [tuple(expected.values())]


def test_the_demo(frazil):
    output = frazil.run_script(sys.executable, ROOT / "bench/demo.py", BINARY, ".")
    assert frazil.count("web.clicks") == 100_000
    assert all(f"2026-03-0{day}" in output for day in range(1, 5))


def test_order_analytics(frazil, kafka):
    folder = ROOT / "examples/order-analytics"
    text = (folder / "pipeline.sql").read_text().replace("localhost:9092", kafka.address)
    frazil.write("profiles.jsonl", (folder / "profiles.jsonl").read_text())
    topic = kafka.new_topic(name="placed-orders")
    model = duckdb.connect()
    model.execute("SET TimeZone = 'UTC'")
    model.execute("CREATE SCHEMA analytics; CREATE MACRO percentile(x, p) AS quantile_cont(x, p)")
    views = re.findall(r"VIEW (analytics\.\w+).*? AS\n(.*?);", text, re.DOTALL)
    assert len(views) == 4
    for first in (0, 300):
        orders = [
            {"order_id": n, "user_id": n % 5, "product": f"p{n % 7}", "quantity": 1}
            | {"amount": n * 37 % 1000 / 4, "ordered_at": f"2026-03-01T{n % 11:02}:30:00Z"}
            for n in range(first + 300)
        ]
        kafka.produce(topic, orders[first:])
        result = frazil.run("run", frazil.write("example.sql", text), "--once")
        assert "recomputing" not in result.stderr

        profiles = frazil.table("analytics.user_profiles").scan().to_arrow()
        model.register("profiles", profiles)
        model.execute(f"""
            CREATE OR REPLACE TABLE analytics.user_profiles AS FROM profiles;
            CREATE OR REPLACE TABLE orders AS
            SELECT * REPLACE (amount::decimal(9,2) AS amount, ordered_at::timestamptz AS ordered_at)
            FROM '{frazil.write("orders.jsonl", orders)}'""")
        for name, query in views:
            model.execute(f"CREATE OR REPLACE TABLE {name} AS {query}")
            expected = model.execute(f"FROM {name}").to_arrow_table().to_pylist()
            assert expected
            assert bag(frazil.rows(name)) == bag(expected), name
        moved = {"user_id": 1, "name": "user-1", "region": "north", "tier": "gold"}
        frazil.write("profiles.jsonl", [moved], append=True)


@pytest.mark.parametrize("spelling", ["materialize", "arroyo"])
def test_user_activity(frazil, kafka, minio, spelling):
    topic, namespace, lake = kafka.new_topic(), new_namespace(), java_rest_lake(minio)
    with RestProxy(lake) as catalog:
        if spelling == "materialize":
            TokenService(catalog).scope = "PRINCIPAL_ROLE:ALL"
        text = (ROOT / f"examples/user-activity/{spelling}.sql").read_text()
        places = {
            "localhost:9092": kafka.address,
            "user-events": topic,
            "'analytics'": f"'{namespace}'",
            "http://localhost:8181": catalog.url,
            "http://localhost:9000": minio.properties["s3.endpoint"],
            "minioadmin": minio.properties["s3.access-key-id"],
        }
        text = adapt(text, places)
        secrets = {"CATALOG_SECRET": TokenService.SECRET, "CATALOG_TOKEN": "token"}
        secrets["STORAGE_SECRET"] = minio.properties["s3.secret-access-key"]
        for events in ([(1, 5), (2, 1)], [(1, 3), (2, 2), (3, 1)]):
            seen = [{"user_id": n, "last_seen": f"2026-03-0{day}T00:00:00Z"} for n, day in events]
            kafka.produce(topic, seen)
            frazil.run("run", frazil.write("example.sql", text), "--once", env=secrets)
    rows = lake.rows(f"{namespace}.user_activity", "java", order_by="user_id")
    assert [(row["user_id"], row["events"], row["last_seen"].day) for row in rows] == [
        (1, 2, 5),
        (2, 2, 2),
        (3, 1, 1),
    ]
