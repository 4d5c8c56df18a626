"""From Snowplow's Lake Loader to Frazil: its table, and its place between Kinesis and Glue."""

import random
import time

import pytest

from support.aws import Aws
from support.catalogs import new_namespace
from support.docs import adapt
from support.glue import GlueProxy
from support.lake import Lake
from support.minio import AWS_ENV
from support.paths import ROOT
from support.proxy import Proxy
from support.snowplow import batch, event, lines, publish, record, resolver
from support.waiting import wait_until

CART = "contexts_com_acme_cart_1"
RECOVERED = f"{CART}_recovered_1_0_2_0badcafe"
LOADER_PROPERTIES = {
    "write.spark.accept-any-schema": "true",
    "write.object-storage.enabled": "true",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.compression-codec": "gzip",
    "write.metadata.metrics.max-inferred-column-defaults": "0",
    "write.metadata.metrics.column.load_tstamp": "full",
}
ITEMS = {"type": "array", "items": record("sku", sku="string")}


@pytest.fixture
def carts(frazil):
    """Three versions, of which the last breaks the series."""
    schemas = {
        "1-0-0": record("n", n="integer", lineItems=ITEMS),
        "1-0-1": record("n", n="integer", lineItems=ITEMS, coupon="string"),
        "1-0-2": record("n", n="string"),
    }
    return [publish(frazil.dir / "iglu", f"com.acme/cart/{v}", s) for v, s in schemas.items()]


def test_a_table_of_the_lake_loader_goes_on_with_its_columns(frazil, spark, carts):
    """Spark makes it in the loader's default catalog, with its properties and partitions."""
    frazil.load("-", "--iglu", "iglu", "--table", "n.model", input=event(0))
    spelling = {"timestamptz": "timestamp"}
    atomic = ", ".join(
        f"{field.name} {spelling.get(str(field.field_type), field.field_type)}"
        + " NOT NULL" * field.required
        for field in frazil.table("n.model").schema().fields
    )
    version = "_schema_version: string NOT NULL"
    cart = f"{version}, line_items: array<struct<sku: string NOT NULL>>, n: long NOT NULL"
    old = Lake([], {}, {"type": "hadoop", "warehouse": f"file://{frazil.dir}/old"}, "old")
    spark.sql(
        old,
        f"""CREATE TABLE atomic.events ({atomic}, unstruct_event_com_acme_old_1 struct<x: int>,
              {RECOVERED} array<struct<{version}, n: string NOT NULL>>,
              {CART} array<struct<{cart}, coupon: string>>)
            USING iceberg PARTITIONED BY (days(load_tstamp), event_name)""",
    )
    spark.sql(
        old,
        """INSERT INTO atomic.events (txn_id, event_id, collector_tstamp, load_tstamp, v_collector,
             v_etl, unstruct_event_com_acme_old_1)
           VALUES (1, 'e', now(), now(), 'c', 'e', struct(7))""",
    )
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in LOADER_PROPERTIES.items())
    spark.sql(old, f"ALTER TABLE atomic.events SET TBLPROPERTIES ({properties})")
    (metadata,) = (frazil.dir / "old").rglob("v3.gz.metadata.json")
    frazil.sql(f"CALL register_table('atomic.events', '{metadata}')")
    before = frazil.metadata("atomic.events")

    data = [{"n": 2, "lineItems": [{"sku": "a"}]}, {"n": 3, "coupon": "c"}, {"n": "four"}]
    for number, entity in enumerate(zip(carts, data, strict=True), 2):
        line = lines(event(number, None, [entity]))
        frazil.load("-", "--iglu", "iglu", "--table", "atomic.events", input=line)
    frazil.sql("CALL rewrite_data_files('atomic.events', options => map('rewrite-all', 'true'))")

    after = frazil.metadata("atomic.events")
    assert all(after[part] == before[part] for part in ("schemas", "partition-specs"))
    assert frazil.table("atomic.events").metadata_location.endswith(".gz.metadata.json")
    query = f"""SELECT unstruct_event_com_acme_old_1.x, {CART}[0].line_items[0].sku AS sku,
                  {CART}[0].coupon AS coupon, {RECOVERED}[0].n AS n
                FROM atomic.events ORDER BY txn_id"""
    nothing = dict.fromkeys(["x", "sku", "coupon", "n"])
    wanted = [nothing | row for row in ({"x": 7}, {"sku": "a"}, {"coupon": "c"}, {"n": "four"})]
    assert [nothing | row for row in spark.sql(frazil.lake, query)] == wanted


def test_an_overlap_with_the_old_loader_doubles_nothing(frazil, kinesis, carts):
    """As docs/snowplow-on-aws.md has it. A load of the first four stands for the old loader."""
    events = [event(n, event_fingerprint=f"f{n}") for n in range(6)]
    stream = kinesis.new_stream()
    stream.put(events[:2])
    noted = time.time_ns() // 10**6 + 1
    wait_until(lambda: time.time() * 1000 > noted)
    stream.put(events[2:])
    frazil.load("-", "--iglu", "iglu", "--table", "n.t", input=lines(*events[:4]))
    format = "FORMAT SNOWPLOW WITH (DEDUPLICATE WITHIN = '1h')"
    frazil.write("p.sql", stream.pipeline(f"START TIMESTAMP = {noted}", format))
    assert frazil.run("run", "p.sql", "--once", "--json")["duplicates"] == 2
    assert sorted(row["txn_id"] for row in frazil.rows("n.t")) == list(range(6))


def test_from_kinesis_to_glue_through_a_role_with_resharding_and_kills(
    frazil, minio, glue, kinesis, spark, carts
):
    """Runs examples/snowplow/aws.sql, with no more rights than `check --policy` asks for."""
    enriched, failed = kinesis.new_stream(2), kinesis.new_stream()
    database = new_namespace()
    glue.client.create_database(DatabaseInput={"Name": database})
    with GlueProxy(glue) as lake:
        frazil.use(lake.lake())
    names = {"my-bucket": lake.bucket, "my_database": database, "'1m'": "'100ms'"}
    names |= {"enriched-stream": enriched.name, "failed-stream": failed.name}
    frazil.write("p.sql", adapt((ROOT / "examples/snowplow/aws.sql").read_text(), names))
    frazil.write("resolver.json", resolver({"connection": {"embedded": {"path": "iglu"}}}))
    events = f"{database}.events"

    def cart_event(n):
        return event(n, None, [(carts[n // 450], {"n": n, "lineItems": [{"sku": f"s{n}"}]})])

    def send(start):
        enriched.put(cart_event(n) for n in range(start, start + 50))
        enriched.put([batch(map(cart_event, range(start + 50, start + 100))), f"broken {start}"])

    with (
        Proxy(glue.url) as tables,
        Proxy(kinesis.url) as streams,
        Aws(minio, tables, streams) as aws,
    ):
        frazil.env |= AWS_ENV | {"AWS_ENDPOINT_URL": aws.url}
        aws.policy = frazil.run("check", "p.sql", "--policy").json
        assert aws.requests == []
        frazil.run("check", "p.sql")

        failed.put([event(1)])
        rng = random.Random(9)
        reshards = {200: lambda: enriched.split(0), 500: lambda: enriched.merge(3, 1)}
        for start in range(0, 900, 100):
            process = frazil.start("run", "p.sql")
            send(start)
            reshards.get(start, lambda: None)()
            # Each kill comes at another point of reading, writing and committing.
            calls = len(aws.requests) + rng.randrange(5, 25)
            process.until(lambda: len(aws.requests) >= calls)  # noqa: B023
            if start % 200:
                process.until(lambda: frazil.count(events) > start - 100)  # noqa: B023
            process.kill()
        frazil.run("run", "p.sql", "--once")
    granted = {action for each in aws.policy["Statement"] for action in each["Action"]}
    assert {action for action in granted if not action.startswith("s3:")} == aws.used

    wanted = [(n, f"1-0-{n // 450}", f"s{n}") for n in range(900)]
    carts = [row[CART][0] for row in frazil.rows(events, order_by="txn_id")]
    assert [(c["n"], c["_schema_version"], c["line_items"][0]["sku"]) for c in carts] == wanted
    query = f"""SELECT cart.n, cart._schema_version, cart.line_items[0].sku FROM {events}
                LATERAL VIEW explode({CART}) AS cart ORDER BY 1"""
    assert [tuple(row.values()) for row in spark.sql(frazil.lake, query)] == wanted
    letters = sorted(row["record"] for row in frazil.rows(f"{events}_dead_letters"))
    assert letters == [f"broken {start}".encode() for start in range(0, 900, 100)]
    assert [row["txn_id"] for row in frazil.rows(f"{database}.failed_events")] == [1]
