"""The pages on Kafka, Kinesis, Postgres and Snowplow."""

import json
import re
from base64 import b64encode
from datetime import UTC, datetime

import pytest

from docs.following import follows
from docs.pipelines import EVENTS, LOCAL_LAKE, load, run_once, topic_with, values
from support.aws import Aws
from support.catalogs import new_namespace
from support.docs import adapt
from support.glue import GlueProxy
from support.minio import AWS_ENV
from support.paths import ROOT
from support.postgres import PASSWORD
from support.proxy import Proxy
from support.registry import API, start_registry
from support.snowplow import event, lines, publish, record, resolver
from support.streams import ids


@follows("docs/kafka.md")
def test_kafka(page, frazil, kafka):
    topic = f"TOPIC = '{topic_with(kafka, EVENTS)}'"
    places = {"localhost:9092": kafka.address, "TOPIC = 'clicks'": topic}
    run_once(frazil, page.text("CREATE SINK", places))
    frazil.run("check", "pipeline.sql")
    assert frazil.rows("web.clicks", order_by="id") == EVENTS


@follows("docs/message-formats.md", "`INCLUDE`")
def test_include(page, frazil, kafka):
    sent = datetime.now(UTC).replace(microsecond=0)
    message = {"key": "ada", "headers": {"trace": "t1"}, "timestamp": int(sent.timestamp()) * 1000}
    topic = topic_with(kafka, [{"id": 1}], **message)
    source = page.text("INCLUDE", {"'clicks'": f"'{topic}'"})
    sink = "CREATE SINK s FROM clicks INTO ICEBERG (TABLE 'n.t')"
    connection = f"CREATE CONNECTION kafka TO KAFKA (BROKER = '{kafka.address}');"
    run_once(frazil, connection, source, sink)
    columns = ("id", "user_id", "offset", "sent_at", "trace_id")
    assert values(frazil, "n.t", *columns) == [(1, "ada", 0, sent, "t1")]


@follows("docs/message-formats.md", "Schema registries")
def test_a_schema_registry(page, frazil):
    with Proxy(start_registry()) as registry:
        places = {"https://…": registry.url + API, "'…'": "'ada'"}
        connection = page.text("REGISTRY", places)
        steps = frazil.sql(f"CREATE SECRET pw AS 'pw'; {connection} VALIDATE CONNECTION registry")
    assert {step["outcome"] for step in steps} == {"ok"}
    logins = {request.headers["authorization"] for request in registry.requests}
    assert logins == {f"Basic {b64encode(b'ada:pw').decode()}"}


@follows("docs/upserts.md")
def test_upserts(page, frazil, kafka):
    changes = [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}, {"id": 1, "name": "c"}]
    frazil.write("customers.jsonl", changes)
    page.sh("frazil load")
    assert values(frazil, "shop.customers", "id", "name") == [(1, "c"), (2, "b")]

    topic = topic_with(kafka, changes[::2], key='{"id": 1}')
    kafka.produce(topic, [changes[1], None], key='{"id": 2}')
    places = {"localhost:9092": kafka.address, "TOPIC = 'users'": f"TOPIC = '{topic}'"}
    run_once(frazil, page.text("CREATE SINK", places))
    assert values(frazil, "shop.users", "id", "name") == [(1, "c")]


@follows("docs/debezium.md")
def test_debezium(page, frazil, kafka):
    source = {"source": {"schema": "crm", "table": "people"}}
    changes = [source | {"op": op, "after": {"id": 1, "total": n}} for n, op in enumerate("cu")]
    server = new_namespace()
    kafka.produce(kafka.new_topic(name=f"{server}.crm.people"), changes, key='{"id": 1}')
    run_once(
        frazil, page.text("CREATE SINK", {"localhost:9092": kafka.address, "'shop": f"'{server}"})
    )
    assert frazil.rows("crm.people") == [{"id": 1, "total": 1}]

    frazil.write("changes.jsonl", changes)
    page.sh("frazil load")
    assert frazil.rows("shop.orders") == [{"id": 1, "total": 1}]


@follows("docs/views.md")
def test_views(page, frazil, kafka):
    load(frazil, "shop.customers", [{"customer_id": 7, "region": "north"}])
    orders = [
        {"customer_id": 7, "ordered_at": f"2026-03-01T09:{n}:00Z", "amount": n} for n in (10, 20)
    ]
    places = {"localhost:9092": kafka.address, "'orders'": f"'{topic_with(kafka, orders)}'"}
    run_once(frazil, LOCAL_LAKE, page.text("MATERIALIZED", places), page.text("CREATE SINK"))
    for table in ("shop.revenue", "finance.revenue"):
        expected = [("north", datetime(2026, 3, 1, 9, tzinfo=UTC), 30)]
        assert values(frazil, table, "region", "hour", "revenue") == expected


@follows("docs/connectors.md")
def test_connector_tables(page, frazil, kafka, rest):
    clicks, namespace = [{"id": 1, "url": "/"}], new_namespace()
    places = {"localhost:9092": kafka.address, "http://localhost:8181": rest.url}
    places["topic = 'clicks'"] = f"topic = '{topic_with(kafka, clicks)}'"
    frazil.env["TOKEN"] = "made-up"
    run_once(frazil, page.text("INSERT INTO", places | {"'web'": f"'{namespace}'"}))
    assert rest.real.rows(f"{namespace}.clicks") == clicks
    assert {each.headers["authorization"] for each in rest.seen("/tables")} == {"Bearer made-up"}


@follows("docs/kinesis.md")
def test_kinesis(page, frazil, kinesis):
    frazil.env |= AWS_ENV | {"AWS_ENDPOINT_URL": kinesis.url}
    stream = kinesis.new_stream(shards=2)
    stream.put(EVENTS)
    pipeline = page.text("CREATE SINK", {"STREAM = 'clicks'": f"STREAM = '{stream.name}'"})
    run_once(frazil, pipeline)
    assert frazil.rows("web.clicks", order_by="id") == EVENTS

    sooner = "ALTER SINK clicks_to_lake SET (COMMIT INTERVAL = '100ms')"
    frazil.write("pipeline.sql", sooner, append=True)
    for shard in (1, 0):
        stream.put([{"id": 3 + shard}], shard=shard)
    (first_half,) = page.steps("--shards")
    first_half.run_until(lambda: 3 in ids(frazil, "web.clicks"))
    assert ids(frazil, "web.clicks") == [1, 2, 3]


@follows("docs/postgres.md")
def test_postgres(page, frazil, postgres):
    database, role = postgres.new_database(), new_namespace()
    tables = """
        CREATE TABLE orders (id int PRIMARY KEY, region text, total int);
        CREATE TABLE customers (id int PRIMARY KEY);
        INSERT INTO orders VALUES (1, 'north', 5), (2, 'north', 7);
        INSERT INTO customers VALUES (3)"""
    postgres.run(database, tables)
    postgres.run(database, page.text("CREATE ROLE", {"frazil": role, "…": PASSWORD}))
    frazil.env["PGPASSWORD"] = PASSWORD
    places = {"'db'": f"'127.0.0.1', PORT = {postgres.port}", "'frazil'": f"'{role}'"}
    places["DATABASE = 'shop'"] = f"DATABASE = '{database}'"
    run_once(frazil, page.text("CREATE SINK mirror", places), page.text("CREATE SINK nightly"))
    assert (ids(frazil, "shop.orders"), ids(frazil, "shop.customers")) == ([1, 2], [3])
    assert values(frazil, "shop.report", "region", "sum") == [("north", 12)]


@pytest.fixture
def cart_event(frazil):
    """Makes events whose schema resolver.json leads to."""
    cart = publish(frazil.dir / "iglu", "com.acme/cart/1-0-0", record(n="integer"))
    frazil.write("resolver.json", resolver({"connection": {"embedded": {"path": "iglu"}}}))
    return lambda n: event(n, None, [(cart, {"n": n})], event_fingerprint=f"f{n}")


def carts(lake, table):
    return sorted(row["contexts_com_acme_cart_1"][0]["n"] for row in lake.rows(table))


@follows("docs/snowplow.md")
def test_snowplow(page, frazil, kafka, cart_event):
    frazil.write("enriched/part-0", lines(cart_event(1)))
    page.sh("frazil load")
    topic = topic_with(kafka, map(cart_event, (2, 2, 3)))
    places = {"localhost:9092": kafka.address, "'enriched'": f"'{topic}'"}
    run_once(frazil, page.text("CREATE SINK", places))
    assert carts(frazil, "atomic.events") == [1, 2, 3]


@follows("docs/snowplow-on-aws.md")
def test_snowplow_on_aws(page, frazil, minio, glue, kinesis, cart_event):
    enriched, failed, database = kinesis.new_stream(), kinesis.new_stream(), new_namespace()
    glue.client.create_database(DatabaseInput={"Name": database})
    with GlueProxy(glue) as catalog:
        frazil.use(catalog.lake())
    names = {"my-bucket": catalog.bucket, "my_database": database, "'1m'": "'100ms'"}
    names |= {"enriched-stream": enriched.name, "failed-stream": failed.name}
    pipeline = adapt((ROOT / "examples/snowplow/aws.sql").read_text(), names)
    frazil.write("pipeline.sql", pipeline)
    enriched.put([cart_event(1)])
    with (
        Proxy(glue.url) as tables,
        Proxy(kinesis.url) as streams,
        Aws(minio, tables, streams) as aws,
    ):
        frazil.env |= AWS_ENV | {"AWS_ENDPOINT_URL": aws.url}
        page.sh("--policy")
        aws.policy = json.loads((frazil.dir / "policy.json").read_text())
        check, run = page.steps("frazil run")
        assert "warning" in check.run()
        run.run_until(lambda: frazil.count(f"{database}.events"))

        # The first sink stands for the Lake Loader, which leaves no progress that Frazil can read.
        enriched.put([cart_event(2)])
        start = {"enriched-stream": enriched.name, "2026-03-01T12:00:00Z": "2020-01-01T00:00:00Z"}
        source = page.text("START TIMESTAMP", start)
        successor = re.sub("CREATE SOURCE enriched[^;]*;", source, pipeline)
        forget = (
            f"ALTER TABLE lake.{database}.events UNSET PROPERTIES ('frazil.progress.main.events');"
        )
        run_once(frazil, successor.replace("SINK events", "SINK successor"), forget)
    assert carts(frazil, f"{database}.events") == [1, 2]
