"""Each fenced block of the manual is run from its own text, or is listed in EXEMPT.

Tests put in their own addresses, names and secrets, and shorter commit intervals.
"""

import contextlib
import functools
import gzip
import json
import re
import shlex
from base64 import b64encode
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from support import duck
from support.aws import Aws
from support.catalogs import java_rest_lake, new_namespace, set_flags
from support.docs import PAGES, adapt, blocks, find_block
from support.glue import GlueProxy
from support.inputs import json_lines
from support.lake import Lake
from support.minio import ACCESS_KEY, AWS_ENV, REGION, ROLE, SECRET_KEY
from support.page import Page
from support.paths import ROOT, local_path
from support.postgres import PASSWORD, USER
from support.proxy import Proxy, answer
from support.registry import API, start_registry
from support.rest import RestProxy, TokenService, require_sigv4
from support.server import ADDRESSES, Server, bearer, send, webhook_sink
from support.servers import free_ports
from support.snowplow import event, lines, publish, record, resolver
from support.stores import S3, Azure, Google
from support.streams import ids
from support.tls import self_signed, server_context

BUILD = "It builds. test_the_build_commands_exist checks its target."
CLOUD = "It needs a cloud account."
ENGINE = "It is for an engine that is not here."
OUTPUT = "It is sample output."

# A page, and words that only one of its commands or blocks has.
EXEMPT = {
    ("README.md", "make demo"): BUILD,
    ("README.md", "make test"): BUILD,
    ("docs/architecture.md", "DecodeQueue"): "It is a diagram.",
    ("docs/catalogs.md", "arn:aws:s3tables"): CLOUD,
    ("docs/check.md", '"steps"'): OUTPUT,
    ("docs/development.md", "export CONDA_PREFIX"): BUILD,
    ("docs/development.md", "cmake --preset"): BUILD,
    ("docs/install.md", "make package"): BUILD,
    ("docs/load.md", "INPUT..."): "It is a synopsis of the commands below it.",
    ("docs/performance.md", "# all of it"): BUILD,
    ("docs/performance.md", "BENCH="): BUILD,
    ("docs/readers.md", "connector.name"): ENGINE,
    ("docs/readers.md", "SELECT * FROM web.events"): ENGINE,
    ("docs/readers.md", "CREATE CATALOG INTEGRATION"): ENGINE,
    ("docs/readers.md", "icebergS3"): ENGINE,
    ("docs/run.md", "records/s"): OUTPUT,
    ("docs/select.md", "Scan shop.orders"): OUTPUT,
    ("docs/snowplow-on-aws.md", "aws iam"): CLOUD,
    ("docs/spark.md", "frazil.spark.load"): "tests/test_backfill.py runs it.",
    ("docs/storage.md", "access is denied"): OUTPUT,
}
FOLLOWED = set()

EVENTS = [{"id": 1, "page": "/"}, {"id": 2, "page": "/cart"}]
LOCAL_LAKE = (
    "CREATE CONNECTION lake TO ICEBERG CATALOG (CATALOG TYPE 'SQL', WAREHOUSE 'warehouse');"
)


def steps_with(page, words):
    return [step for block in blocks(page) for step in block.steps if words in step]


def exempt_steps(page):
    return {step for name, words in EXEMPT if name == page for step in steps_with(page, words)}


def follows(name, *headings):
    """The test has to take each step under those headings, or else on the whole page."""
    claimed = [block for block in blocks(name) if not headings or block.heading in headings]
    FOLLOWED.update(claimed)

    def decorate(test):
        @pytest.mark.parametrize("page", [name], indirect=True)
        @functools.wraps(test)
        def checked(page, **fixtures):
            test(page, **fixtures)
            assert claimed, f"{name} has no block under {headings}"
            assert [step for block in claimed for step in page.left_out(block)] == []

        return checked

    return decorate


@pytest.fixture
def page(request, frazil):
    page = Page(request.param, frazil, exempt_steps(request.param))
    frazil.write("events.jsonl", EVENTS)
    yield page
    page.close()


def test_each_block_is_followed_or_exempt():
    unclaimed = [block for name in PAGES for block in blocks(name) if block not in FOLLOWED]
    assert [block for block in unclaimed if set(block.steps) - exempt_steps(block.page)] == []


def test_no_exemption_is_stale():
    assert [key for key in EXEMPT if len(steps_with(*key)) != 1] == []


def test_the_build_commands_exist():
    manual = "\n".join((ROOT / name).read_text() for name in PAGES)
    phony = " ".join(re.findall(r"^\.PHONY:(.*)", (ROOT / "Makefile").read_text(), re.MULTILINE))
    code = "\n".join(block.text for name in PAGES for block in blocks(name))
    targets = re.findall(r"`make ([\w-]+)", manual) + re.findall(r"(?m)^make ([\w-]+)", code)
    assert {"demo"} <= set(targets) <= set(phony.split())
    presets = json.loads((ROOT / "CMakePresets.json").read_text())
    for kind in ("configurePresets", "buildPresets"):
        known = {preset["name"] for preset in presets[kind]}
        assert {"debug"} <= set(re.findall(r"--preset (\w+)", code)) <= known


def values(lake, table, *columns):
    return sorted(tuple(row[column] for column in columns) for row in lake.rows(table))


def load(frazil, table, records, *flags):
    frazil.load("-", "--table", table, *flags, input=json_lines(records))


def run_once(frazil, *statements):
    frazil.run("run", frazil.write("pipeline.sql", "\n".join(statements)), "--once")


def file_source(frazil, name, records):
    frazil.write(f"{name}.jsonl", records)
    return f"CREATE SOURCE {name} FROM FILES ('{name}.jsonl') FORMAT JSON;"


def topic_with(kafka, messages, **message):
    topic = kafka.new_topic()
    kafka.produce(topic, messages, **message)
    return topic


def make_two_days_old(frazil, table):
    path = local_path(frazil.table(table).metadata_location)
    pattern = r'("(?:timestamp|last-updated)-ms": ?)(\d+)'
    path.write_text(re.sub(pattern, lambda m: f"{m[1]}{int(m[2]) - 172_800_000}", path.read_text()))


def insert_one_by_one(frazil, count):
    inserts = (f"INSERT INTO shop.orders VALUES ({n}, 'r{n}', now());" for n in range(count))
    create = 'CREATE TABLE shop.orders (id bigint, region text, "at" timestamptz);'
    frazil.sql(create + "".join(inserts))


# Files and tables


@follows("README.md")
def test_readme(page, frazil):
    (frazil.dir / "examples").symlink_to(ROOT / "examples")
    for _ in range(2):
        assert "/cart" in page.sh("frazil load")
        assert values(frazil, "web.events", "id", "page") == [(1, "/"), (2, "/cart"), (3, "/pay")]

    (serve,) = page.steps("frazil serve", {"serve": "serve --sql-port 0 --http-port 0"})
    server = serve.start()
    port = int(server.until(lambda: ADDRESSES.search(server.stderr))[2])
    assert send(port, "GET", "/").headers["content-type"].startswith("text/html")
    assert ids(Lake([], {"uri": f"http://127.0.0.1:{port}"}), "web.events") == [1, 2, 3]


@follows("docs/load.md")
def test_load(page, frazil):
    orders = b"id,total,placed_at\n1,19.90,2026-03-01T09:00:00Z\n"
    frazil.write("exports/2026/03/a.csv.gz", gzip.compress(orders))
    frazil.write("logs/app.log", [{"id": 3}])
    frazil.write("report.sh", "#!/bin/sh\necho id,total; echo 4,5\n").chmod(0o755)
    load(frazil, "shop.report", [{"id": 0}])
    events, exports, logs, report = page.steps(
        "report.sh", {"/var/log/app/": "logs/", "10s": "100ms"}
    )
    events.run()
    assert frazil.rows("web.events", order_by="id") == EVENTS
    exports.run()
    assert values(frazil, "shop.orders", "id", "total") == [(1, Decimal("19.90"))]
    logs.run_until(lambda: ids(frazil, "ops.logs") == [3])
    report.run()
    assert frazil.rows("shop.report") == [{"id": 4, "total": 5}]


@follows("docs/tables.md")
def test_tables(page, frazil):
    at = "2026-03-01T09:00:00Z"
    frazil.write(
        "events.jsonl", [{"at": at, "user": {"id": 1}, "country": c} for c in ("US", "DE")]
    )
    page.sh("frazil load")
    assert [row["country"] for row in frazil.rows("web.events")] == ["DE", "US"]
    table = frazil.table("web.events")
    assert table.format_version == 3
    assert [str(field.transform) for field in table.spec().fields] == ["day", "bucket[16]"]


@follows("docs/types.md")
def test_types(page, frazil):
    items = [{"price": 1}, {"price": 2}, {"price": [1]}]
    schema = "total long, items list<struct<price: long>>, tags map<string, boolean>"
    misfit = {"total": "n/a", "items": items, "tags": {"colour": 7}}
    load(frazil, "n.t", [misfit], "--schema", schema)
    assert values(frazil, "n.t", "_rescued") == [(page.text("n/a").strip(),)]


@follows("docs/python.md")
def test_python(page, frazil, python_module, capsys):
    frazil.write("events.jsonl", (ROOT / "examples/events/events.jsonl").read_text())
    page.python("import frazil")
    assert "[[2]]" in capsys.readouterr().out
    assert values(frazil, "web.users", "id", "name") == [(1, "Ada"), (2, "Grace")]


@follows("docs/spark.md")
def test_a_backfill_without_spark(page, frazil):
    load(frazil, "web.events", [{"id": 0}])
    for number in range(1, 103):
        frazil.write(f"archive/{number}.jsonl", [{"id": number}])
    page.sh("--commit-prepared")
    assert ids(frazil, "web.events") == list(range(103))
    assert len(frazil.table("web.events").snapshots()) == 2


@follows("docs/routing.md")
def test_routing(page, frazil):
    source = file_source(frazil, "events", [{"id": 1, "type": "click"}, {"id": 2, "type": "view"}])
    run_once(frazil, source, page.text("CREATE SINK"))
    assert [ids(frazil, f"web.events_{kind}") for kind in ("click", "view")] == [[1], [2]]

    frazil.env["FRAZIL_WAREHOUSE"] = "other"
    frazil.use(Lake.embedded(frazil.dir / "other"))
    page.sh("frazil load")
    assert [ids(frazil, f"web.events_{kind}") for kind in ("click", "view")] == [[1], [2]]


@follows("docs/run.md")
def test_run(page, frazil):
    frazil.write("logs/a.jsonl", EVENTS)
    frazil.write("pipeline.sql", page.text("CREATE SOURCE logs", {"10s": "100ms"}))
    check, run = page.steps("frazil check")
    check.run()
    run.run_until(lambda: ids(frazil, "ops.logs") == [1, 2])

    for prices in ([{"id": 1}], [{"id": 2}]):
        run_once(frazil, file_source(frazil, "price_files", prices), page.text("SCHEDULE"))
        assert frazil.rows("shop.prices") == prices


@follows("docs/queries.md")
def test_queries(page, frazil):
    click = {"user_id": 1, "geo": {"country": "DE"}, "amount": 2.5}
    click["items"] = [{"sku": "a"}, {"sku": "b"}]
    clicks = [click | {"event_type": kind} for kind in ("purchase", "view")]
    load(frazil, "shop.customers", [{"customer_id": 7, "tier": "gold"}])
    run_once(
        frazil,
        file_source(frazil, "clicks", clicks),
        file_source(frazil, "web_orders", [{"id": 1, "total": 10}]),
        file_source(frazil, "till_exports", [{"order_id": 2, "amount": 20}]),
        file_source(frazil, "orders", [{"id": 1, "customer_id": 7}, {"id": 2, "customer_id": 8}]),
        *(page.text(f"CREATE SINK {sink}") for sink in ("purchases", "orders", "enriched")),
    )
    purchases = values(frazil, "web.purchases", "user_id", "country", "amount", "sku")
    assert purchases == [(1, "de", Decimal("2.50"), sku) for sku in "ab"]
    orders = values(frazil, "shop.orders", "id", "total", "channel")
    assert orders == [(1, 10, "web"), (2, 20, "shop")]
    assert values(frazil, "shop.enriched", "id", "tier") == [(1, "gold"), (2, None)]


@follows("docs/select.md")
def test_select(page, frazil):
    load(frazil, "shop.orders", [{"id": 1, "country": "DE", "total": 5, "ts": "2000-01-01T00:00Z"}])
    frazil.sql("ALTER TABLE shop.orders CREATE TAG audit")
    make_two_days_old(frazil, "shop.orders")
    frazil.sql("INSERT INTO shop.orders VALUES (2, 'US', 37, now())")
    first, second = (each.snapshot_id for each in frazil.table("shop.orders").snapshots())

    printed = page.sh("frazil sql")
    assert re.search(r"US\W+37", printed) and "DE" not in printed
    exported = (frazil.dir / "orders.csv").read_text().splitlines()
    assert sorted(line.split(",")[1] for line in exported) == ["DE", "US", "country"]

    snapshots = {"7304129481126573012": first}
    assert [row["id"] for row in frazil.sql(page.text("VERSION AS OF", snapshots))] == [1, 1, 2]
    changes = frazil.sql(page.text("table_changes", snapshots | {"118273645509182736": second}))
    assert [(row["id"], row["_change_type"]) for row in changes] == [(2, "insert")]


@follows("docs/statements.md")
def test_statements(page, frazil):
    load(frazil, "shop.orders", [{"id": 1}])
    make_two_days_old(frazil, "shop.orders")
    load(frazil, "shop.orders", [{"id": 2}])
    frazil.sql(page.text("INSERT INTO"))
    assert frazil.rows("shop.customers") == [{"id": 1, "name": "Ada", "tier": "silver"}]
    assert ids(frazil, "shop.yesterday") == [1]

    create = """
        CREATE TABLE IF NOT EXISTS n.t (id bigint NOT NULL COMMENT 'c', PRIMARY KEY (id))
          PARTITIONED BY (bucket(2, id)) SORTED BY (id) COMMENT 't' WITH ('a' = 'b')
          AS FROM shop.orders"""
    frazil.sql(page.examples_of("[AS query]", create))
    assert ids(frazil, "n.t") == [1, 2]


@follows("docs/alter.md")
def test_alter(page, frazil):
    load(frazil, "shop.orders", [{"id": 1, "total": 20}])
    load(frazil, "shop.orders", [{"id": 2, "total": 1.5}])
    frazil.sql(page.text("TYPE double"))
    assert values(frazil, "shop.orders", "id", "total") == [(1, 20), (2, 1.5)]

    frazil.write("new.jsonl", [{"id": 3, "total": -1}])
    stage, inspect, publish = page.steps("--branch audit")
    stage.run()
    assert "1" in inspect.run().split()
    assert ids(frazil, "shop.orders") == [1, 2]
    publish.run()
    assert ids(frazil, "shop.orders") == [1, 2, 3]

    first = frazil.table("shop.orders").snapshots()[0].snapshot_id
    refs = f"""
        ALTER TABLE shop.orders CREATE TAG IF NOT EXISTS old AS OF VERSION {first} RETAIN 7 DAYS;
        ALTER TABLE shop.orders CREATE OR REPLACE BRANCH b
          WITH SNAPSHOT RETENTION 5 SNAPSHOTS 2 DAYS;
        ALTER TABLE shop.orders DROP BRANCH IF EXISTS b"""
    frazil.sql(page.examples_of("RETAIN", refs))
    assert frazil.table("shop.orders").refs().keys() == {"main", "old"}
    assert frazil.rows("shop.orders", branch="old") == [{"id": 1, "total": 20}]


@follows("docs/procedures.md")
def test_procedures(page, frazil):
    insert_one_by_one(frazil, 5)
    second = frazil.table("shop.orders").snapshots()[1]
    time = datetime.fromtimestamp((second.timestamp_ms + 0.5) / 1000, UTC).strftime("%F %T.%f")
    calls = page.text("CALL", {"2026-03-01 12:00:00": time})
    rewritten, expired, _ = frazil.sql(LOCAL_LAKE + calls)
    assert rewritten["rewritten_data_files_count"] == 5
    assert set(expired.values()) == {0}
    assert ids(frazil, "shop.orders") == [0, 1]


@follows("docs/upkeep.md")
def test_upkeep(page, frazil):
    def files():
        return len(frazil.table("shop.orders").scan().plan_files())

    insert_one_by_one(frazil, 8)
    dry_run, regularly = page.steps("frazil maintain")
    assert "shop.orders" in dry_run.run()
    assert files() == 8
    regularly.run_until(lambda: files() == 1)
    assert ids(frazil, "shop.orders") == list(range(8))


@follows("docs/verify.md")
def test_verify(page, frazil):
    load(frazil, "shop.orders", EVENTS)
    load(frazil, "web.events", [{"event_id": "a"}, {"event_id": "b"}])
    table, keys, namespace = page.steps("frazil verify")
    assert "shop.orders" in table.run()
    assert "event_id" in keys.run()
    report = json.loads(namespace.run())
    assert (report["table"], report["findings"]) == ("shop.orders", [])


@follows("docs/exactly-once.md")
def test_replaying_dead_letters(page, frazil):
    """Each record lacks another required column, so each command has one to bring in."""
    required = ", ".join(f"{name} int NOT NULL" for name in "abc")
    frazil.sql(f"CREATE TABLE shop.orders (id int, {required})")
    orders = [{"id": n, "a": 0, "b": 0, "c": 0} | {name: None} for n, name in enumerate("abc")]
    sink = "CREATE SINK orders FROM orders INTO ICEBERG (TABLE 'shop.orders')"
    run_once(frazil, file_source(frazil, "orders", orders), sink)
    server = Server(frazil, "pipeline.sql")
    replays = page.steps("--replay", {"--replay SINK": "--replay orders", "6875": server.sql_port})
    for number, (name, replay) in enumerate(zip("abc", replays, strict=True)):
        frazil.sql(f"ALTER TABLE shop.orders ALTER COLUMN {name} DROP NOT NULL")
        replay.run()
        assert ids(frazil, "shop.orders") == list(range(number + 1))


# The SQL reference


@follows("docs/sql.md", "SQL reference", "`frazil sql`", "Text")
def test_the_references_pipeline(page, frazil, kafka, rest):
    rest.mount("/api/catalog")
    TokenService(rest).scope = "PRINCIPAL_ROLE:ALL"
    frazil.env["LAKE_SECRET"] = TokenService.SECRET
    namespace, topic = new_namespace(), topic_with(kafka, EVENTS)
    places = {"localhost:9092": kafka.address, "https://lake.example.com": rest.url}
    places |= {"TOPIC = 'clicks'": f"TOPIC = '{topic}'", "'web'": f"'{namespace}'"}
    pipeline = page.text("LAKE_SECRET", places)
    run_once(frazil, pipeline)
    assert ids(rest.real, f"{namespace}.clicks") == [1, 2]
    assert re.search(r"login\W+ok", page.sh("frazil sql -f"))

    frazil.write("pipeline.sql", pipeline.replace("COMMIT", "COMIT"))
    assert frazil.run("run", "pipeline.sql", status=2).stderr == page.text("COMIT")


@follows("docs/sql.md", "Secrets")
def test_secrets(page, frazil):
    """Each holds "text", which shows as a table's name."""
    frazil.env["VARIABLE"] = "text"
    secrets = page.text("decode(", {"/run/secrets/name": frazil.write("secret", "text\n")})
    for number, secret in enumerate(secrets.splitlines()):
        sink = f"CREATE SINK s FROM s INTO ICEBERG (NAMESPACE 'n{number}', TABLE SECRET name)"
        run_once(frazil, secret, file_source(frazil, "s", EVENTS), sink)
        assert ids(frazil, f"n{number}.text") == [1, 2]


# Words of a synopsis, and the clauses of sources that spell it out.
SOURCES = {
    "FROM FILES": [
        "(id bigint) FROM FILES ('a', 'b') FORMAT JSON ENVELOPE NONE",
        "FROM FILES ('s3://b/a') USING AWS CONNECTION aws FORMAT CSV WITH (DELIMITER = ';')",
        "FROM FILES ('gs://b/a') USING GCP CONNECTION gcp FORMAT PARQUET ENVELOPE UPSERT",
        "FROM FILES ('a') FORMAT JSON ENVELOPE DEBEZIUM",
        *(f"FROM FILES ('a') FORMAT {name}" for name in ("AVRO", "ARROW", "SNOWPLOW")),
    ],
    "KEY FORMAT": [
        """FROM KAFKA CONNECTION k (TOPIC = 't') KEY FORMAT TEXT VALUE FORMAT JSON
           INCLUDE KEY AS id ENVELOPE UPSERT""",
        "FROM KAFKA CONNECTION k (TOPIC = 't') FORMAT JSON ENVELOPE DEBEZIUM",
        """(id bigint) FROM KAFKA CONNECTION k (TOPIC = 't') FORMAT CSV ENVELOPE NONE
           WITH (DATE ORDER 'dmy', DELIMITER ';', DECIMAL MARK ',', NULL ('-'))""",
    ],
    "FROM KINESIS": ["(id bigint) FROM KINESIS CONNECTION aws (STREAM = 's') FORMAT JSON"],
    "FROM POSTGRES": [
        "FROM POSTGRES CONNECTION pg (PUBLICATION = 'p') FOR ALL TABLES",
        "FROM POSTGRES CONNECTION pg (PUBLICATION = 'p') FOR TABLES (a, s.b)",
        "FROM POSTGRES CONNECTION pg (QUERY = 'SELECT 1 AS n')",
    ],
    "FROM WEBHOOK": [
        "(id bigint) FROM WEBHOOK (TOKEN = 't') FORMAT JSON INCLUDE OFFSET, TIMESTAMP"
    ],
    "FROM LOAD GENERATOR": ["FROM LOAD GENERATOR CLICKS (RECORDS PER SECOND = 50)"],
    "FROM ICEBERG": ["FROM ICEBERG CATALOG CONNECTION lake (NAMESPACE = 'n', TABLE = 't')"],
}


@follows("docs/sql.md", *(f"`{words}`" for words in SOURCES), "`FROM KAFKA`")
def test_the_synopses_of_sources(page, frazil):
    """They are only defined: a source without a sink contacts nobody."""
    (port,) = free_ports(1)
    server = Server(frazil)
    server.sql(f"""{LOCAL_LAKE}
        CREATE CONNECTION aws TO AWS (REGION = '{REGION}', ENDPOINT = 'http://127.0.0.1:{port}');
        CREATE CONNECTION gcp TO GCP ();
        CREATE CONNECTION k TO KAFKA (BROKER = '127.0.0.1:{port}');
        CREATE CONNECTION pg TO POSTGRES (HOST = '127.0.0.1', PORT = {port}, DATABASE = 'd')""")
    created = []
    for words, clauses in SOURCES.items():
        more = [f"CREATE SOURCE s{n} {each}" for n, each in enumerate(clauses, len(created))]
        server.sql(page.examples_of(words, ";".join(more)))
        created += more
    saved = server.sql("SELECT name FROM frazil.sources")
    assert sorted(saved) == sorted((f"s{n}",) for n in range(len(created)))


@follows("docs/sql.md", "Connections", "Destinations", "Sinks")
def test_the_synopses_of_connections_destinations_and_sinks(page, frazil, minio):
    load(frazil, "n.origin", EVENTS)
    connections = f"""{LOCAL_LAKE.removesuffix(";")} WITH (VALIDATE = true);
        VALIDATE CONNECTION lake;
        CREATE CONNECTION aws TO AWS (
          ACCESS KEY ID = '{ACCESS_KEY}', SECRET ACCESS KEY = '{SECRET_KEY}',
          REGION = '{REGION}', ENDPOINT = '{minio.url}');"""
    destination = "CREATE DESTINATION d TO ICEBERG CATALOG CONNECTION lake (NAMESPACE = 'n');"
    sinks = """
        CREATE SINK a IN CLUSTER c FROM s INTO ICEBERG CATALOG CONNECTION lake
          (NAMESPACE = 'n', TABLE = 'a') USING AWS CONNECTION aws FORMAT PARQUET ENVELOPE NONE;
        CREATE SINK b FROM (SELECT id FROM s) INTO DESTINATION d (TABLE = 'b')
          KEY (id) NOT ENFORCED ENVELOPE UPSERT WITH (FORMAT VERSION = 3);
        CREATE SINK c FROM n.origin INTO DESTINATION d (TABLE = 'c')
          KEY (id) NOT ENFORCED ENVELOPE DEBEZIUM;
        CREATE SINK d FROM s INTO DESTINATION d (TABLE = 'd') MODE APPEND"""
    run_once(
        frazil,
        page.examples_of("TO kind", connections),
        page.examples_of("CREATE DESTINATION", destination),
        file_source(frazil, "s", EVENTS),
        page.examples_of("IN CLUSTER", sinks),
    )
    assert [ids(frazil, f"n.{name}") for name in "abcd"] == [[1, 2]] * 4


# Streams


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


# The server


@follows("docs/serve.md")
def test_serve(page, frazil):
    sql_port, http_port = free_ports(2)
    ports = {"6875": sql_port, "6876": http_port}
    ports["frazil serve"] = f"frazil serve --sql-port {sql_port} --http-port {http_port}"
    serve, create, post, pause, query = page.steps("frazil serve", ports)
    server = serve.start()
    server.until(lambda: ADDRESSES.search(server.stderr))
    for step in (create, post, pause):
        step.run()
    server.until(lambda: ids(frazil, "app.hooks") == [1])
    assert re.search(r"(?s)hooks \| running.*id\W+1\n", query.run())


@follows("docs/webhooks.md")
def test_webhooks(page, frazil):
    server = Server(frazil)
    server.sql(page.text("CREATE SINK", {"…": "made-up", "10s": "100ms"}))
    frazil.env["TOKEN"] = "made-up"
    page.console("curl", {"localhost:6876": f"127.0.0.1:{server.http_port}"})
    server.until(lambda: frazil.count("app.signups"))
    assert values(frazil, "app.signups", "plan") == [("pro",)]


@follows("docs/roles.md")
def test_roles(page, frazil):
    load(frazil, "web.events", EVENTS)
    load(frazil, "shop.orders", EVENTS)
    server = Server(frazil)
    server.sql("CREATE SOURCE clicks FROM WEBHOOK FORMAT JSON")
    server.sql(page.text("CREATE ROLE", {"…": "made-up"}))
    team = {"user": "web_team", "password": "made-up"}
    server.sql("CREATE TABLE web.copy AS FROM web.events", **team)
    assert ids(frazil, "web.copy") == [1, 2]
    assert server.sql("SHOW PRIVILEGES ON SOURCE clicks", **team)[0][-1] == "SELECT"
    assert server.sql_error("FROM shop.orders", **team).sqlstate == "42501"


@follows("docs/status.md")
def test_status(page, frazil):
    server = Server(frazil, password="made-up")
    server.sql(webhook_sink())
    server.await_status("running")
    assert [row[:3] for row in server.sql(page.text("JOIN"))] == [("s", "running", None)]
    token = server.sql(page.text("CREATE TOKEN"))[0][-1]
    assert server.get("/metrics").status == 401
    assert b'frazil_sink_rows_total{sink="s"}' in server.get("/metrics", bearer(token)).body


@follows("docs/http.md", "Statements and status")
def test_statements_by_http(page, frazil):
    page.console("curl", {"localhost:6876": f"127.0.0.1:{Server(frazil).http_port}"})


@pytest.fixture
def duckdb():
    """Its own database, since the recipes attach catalogs and keep secrets."""
    with duck.connection.__wrapped__() as database:
        yield database


def run_spark_sql(spark, command):
    """The tests' Spark has no such command, so it takes the settings and the statement."""
    pom = (ROOT / "tests/java/spark/pom.xml").read_text()
    words = shlex.split(command.replace("\\\n", ""))
    for package in words[words.index("--packages") + 1].split(","):
        _, artifact, version = package.split(":")
        assert f">{artifact}<" in pom and f">{version}<" in pom
    assert "spark.sql.catalog.lake=org.apache.iceberg.spark.SparkCatalog" in words
    settings = dict(re.findall(r"--conf spark\.sql\.catalog\.lake\.(\w+)=(\S+)", command))
    rows = spark.sql(Lake([], {}, settings, "lake"), words[words.index("-e") + 1])
    return sorted(rows, key=lambda row: row["id"])


@follows("docs/http.md", "The REST catalog")
def test_the_servers_catalog(page, frazil, duckdb, spark):
    load(frazil, "web.events", EVENTS)
    server = Server(frazil, password="made-up")
    login = {"http://localhost:6876": server.url, "frz_…": server.sql("CREATE TOKEN t")[0][-1]}
    catalog = page.python("load_catalog", login)["catalog"]
    assert catalog.load_table("web.events").scan().to_arrow().to_pylist() == EVENTS
    duckdb.execute(page.text("ATTACH", login))
    assert duckdb.execute("FROM lake.web.events").to_arrow_table().to_pylist() == EVENTS
    recipe = find_block("docs/readers.md", "spark-sql").text.strip()
    recipe = re.sub(r"--conf \S+:8181", "", recipe)
    assert run_spark_sql(spark, page.text("spark-sql", login | {"spark-sql …": recipe})) == EVENTS


# Catalogs, stores and readers


@pytest.fixture
def rest():
    with RestProxy(java_rest_lake()) as proxy:
        yield proxy


@pytest.fixture
def s3(frazil):
    """The environment leads to it, as it would to AWS."""
    store = S3()
    frazil.env |= AWS_ENV | {"AWS_ENDPOINT_URL": store.proxy.url, "AWS_REGION": REGION}
    yield store
    store.close()


@pytest.fixture
def token_service(frazil):
    """Stands for Google's, which key.json names, and for Entra's."""
    with Proxy("") as service:
        service.on("POST .*/token", answer(200, {"access_token": "issued", "expires_in": 3600}))
        key = {"type": "authorized_user", "refresh_token": "r", "token_uri": f"{service.url}/token"}
        frazil.write("key.json", [key])
        frazil.env["AZURE_AUTHORITY_HOST"] = service.url
        yield service


def loads_events(page, lake, words, substitutions, namespace="web"):
    """The catalog is shared, so the table goes in a new namespace."""
    table = f"{new_namespace()}.events"
    page.sh(words, substitutions | {f"{namespace}.events": table})
    assert lake.rows(table, order_by="id") == EVENTS


@follows("docs/catalogs.md", "REST catalogs", "Nessie")
def test_catalogs_without_a_login(page, rest):
    loads_events(page, rest.real, ":8181", {"http://localhost:8181": rest.real.properties["uri"]})
    rest.mount("/iceberg/main")
    loads_events(page, rest.real, ":19120", {"http://HOST:19120": rest.url})


CREDENTIAL = shlex.quote(TokenService.CREDENTIAL)


@follows("docs/catalogs.md", "Polaris", "Named catalogs")
def test_polaris_by_url_and_by_name(page, frazil, rest):
    rest.mount("/api/catalog")
    TokenService(rest).scope = "PRINCIPAL_ROLE:ALL"
    places = {"https://HOST": rest.url, "CLIENT_ID:SECRET": CREDENTIAL}
    loads_events(page, rest.real, "HOST/api/catalog", places)
    frazil.write(".pyiceberg.yaml", page.text("prod:", {"https://lake.example.com": rest.url}))
    loads_events(page, rest.real, "--catalog prod", {"ID:SECRET": CREDENTIAL})


@follows("docs/catalogs.md", "Lakekeeper")
def test_lakekeeper(page, rest):
    rest.mount("/catalog")
    with Proxy("") as provider:
        TokenService(rest, provider).scope = "SCOPE"
        places = {"https://HOST": rest.url, "https://PROVIDER": provider.url}
        loads_events(page, rest.real, "PROVIDER", places | {"CLIENT_ID:SECRET": CREDENTIAL})


@follows("docs/catalogs.md", "Unity Catalog")
def test_unity(page, rest):
    rest.mount("/api/2.1/unity-catalog/iceberg-rest")
    TokenService(rest).scope = "all-apis"
    places = {"https://WORKSPACE": rest.url, "CLIENT_ID:SECRET": CREDENTIAL}
    loads_events(page, rest.real, "unity-catalog", places, "SCHEMA")


def playing(product, url):
    """The vendor's host would have told Frazil the product."""
    return f"{url} --set rest.product={product}"


@follows("docs/catalogs.md", "BigLake")
def test_biglake(page, frazil, rest, token_service):
    path = "/iceberg/v1/restcatalog"
    rest.mount(path)
    frazil.env["GOOGLE_APPLICATION_CREDENTIALS"] = "key.json"
    places = {f"https://biglake.googleapis.com{path}": playing("biglake", rest.url + path)}
    loads_events(page, rest.real, "biglake", places)
    logins = {(r.headers["authorization"], r.headers["x-goog-user-project"]) for r in rest.requests}
    assert logins == {("Bearer issued", "PROJECT")}


@follows("docs/catalogs.md", "OneLake")
def test_onelake(page, frazil, rest, token_service):
    rest.mount("/iceberg")
    frazil.env |= {f"AZURE_{name}": "a" for name in ("TENANT_ID", "CLIENT_ID", "CLIENT_SECRET")}
    url = "https://onelake.table.fabric.microsoft.com/iceberg"
    loads_events(page, rest.real, url, {url: playing("onelake", f"{rest.url}/iceberg")}, "dbo")
    assert {request.headers["authorization"] for request in rest.requests} == {"Bearer issued"}


@follows("docs/catalogs.md", "Glue's REST endpoint")
def test_glues_rest_endpoint(page, rest, s3):
    rest.mount("/iceberg")
    rest.on("", require_sigv4("glue"))
    url = "https://glue.REGION.amazonaws.com"
    loads_events(page, rest.real, url, {url: playing("glue", rest.url), "ACCOUNT": "123456789012"})


@follows("docs/catalogs.md", "AWS Glue")
def test_glue(page, frazil, glue, s3):
    with GlueProxy(glue) as catalog:
        frazil.env["AWS_ENDPOINT_URL_GLUE"] = catalog.url
        loads_events(page, catalog.lake(), "--catalog glue", {"BUCKET": s3.bucket})


@follows("docs/catalogs.md", "Postgres")
def test_the_postgres_catalog(page, frazil, postgres, s3):
    database = postgres.new_database()
    frazil.use(Lake([], postgres.lake(database, frazil.dir).properties | s3.properties))
    places = {"SECRET": PASSWORD, "USER": USER, "HOST:5432": f"127.0.0.1:{postgres.port}"}
    places |= {"DATABASE": database, "BUCKET": s3.bucket}
    loads_events(page, frazil.lake, "postgresql://", places)


@follows("docs/check.md")
def test_check(page, frazil):
    certificate, key = self_signed(frazil.dir)
    tls = server_context(certificate, key)
    frazil.env |= {"SSL_CERT_FILE": str(certificate), "ID": "frazil", "SECRET": TokenService.SECRET}
    with RestProxy(java_rest_lake(), tls) as catalog:
        catalog.mount("/api/catalog")
        TokenService(catalog)
        places = {"lake.example.com": catalog.url.removeprefix("https://")}
        page.console(
            "frazil check",
            places | {"name        lake.example.com": "name        127.0.0.1"},
            status=1,
        )


def warehouse_in(store, frazil):
    """The audit would open a `catalog.db` without the store's address, so it is renamed."""
    frazil.use(store.lake(frazil.dir))
    return {"catalog.db": "lake.db"}


@follows("docs/storage.md", "As a warehouse, and as input", "Google Cloud Storage")
def test_stores_as_warehouses_and_inputs(page, frazil, s3, token_service):
    embedded = frazil.lake
    s3.put("logs/a.jsonl", b'{"id": 3}\n')
    with contextlib.closing(Google()) as google:
        google.put("exports/2026/a.csv.gz", gzip.compress(b"id,total\n4,5\n"))
        endpoint = f"--set gcs.service.host={google.proxy.url}"
        frazil.env["GOOGLE_APPLICATION_CREDENTIALS"] = "key.json"
        places = {"s3://lake": s3.root, "s3://bucket": s3.root, "gs://bucket": google.root}
        places["--follow"] = f"--follow --commit-interval 100ms {endpoint}"
        events, logs, exports = page.steps("--follow", places | warehouse_in(s3, frazil))
        events.run()
        assert frazil.rows("web.events", order_by="id") == EVENTS
        logs.run()
        assert ids(embedded, "ops.logs") == [3]
        exports.run_until(lambda: ids(embedded, "shop.orders") == [4])

        del frazil.env["GOOGLE_APPLICATION_CREDENTIALS"]
        places = {"gs://lake/warehouse": f"{google.root}/warehouse {endpoint}"}
        places |= warehouse_in(google, frazil)
        loads_events(page, frazil.lake, "GOOGLE_APPLICATION", places)


@follows("docs/storage.md", "S3")
def test_s3_with_the_least_policy(page, frazil, minio):
    with contextlib.closing(S3()) as s3:
        policy = page.text("Statement", {":::lake": f":::{s3.bucket}"})
        reply = minio.client("sts").assume_role(RoleArn=ROLE, RoleSessionName="test", Policy=policy)
        keys = reply["Credentials"]
        frazil.env["AWS_SESSION_TOKEN"] = keys["SessionToken"]
        places = {
            "ID=...": f"ID={keys['AccessKeyId']}",
            "KEY=...": f"KEY={keys['SecretAccessKey']}",
        }
        places |= {"s3://lake": s3.root, "http://localhost:9000": minio.url}
        places |= warehouse_in(s3, frazil)
        loads_events(page, frazil.lake, "s3.endpoint", places)


@follows("docs/storage.md", "Azure")
def test_azure(page, frazil, token_service):
    def sign(request, forward):
        assert request.headers["authorization"] == "Bearer issued"
        return forward(azure.signed(request))

    with contextlib.closing(Azure()) as azure:
        azure.proxy.on("", sign)
        address = {name: value for name, value in azure.settings.items() if "key" not in name}
        warehouse = shlex.join([f"{azure.root}/warehouse", *set_flags(address)])
        places = {"abfss://lake@account.dfs.core.windows.net/warehouse": warehouse, "...": "a"}
        places |= warehouse_in(azure, frazil)
        loads_events(page, frazil.lake, "AZURE_TENANT_ID", places)


@follows("docs/readers.md")
def test_readers(page, frazil, s3, duckdb, spark, monkeypatch, capsys):
    catalog, bucket, table = java_rest_lake(), s3.lake(frazil.dir), f"{new_namespace()}.events"
    for lake, name in ((frazil.lake, "web.events"), (bucket, "web.events"), (catalog, table)):
        frazil.use(lake)
        load(frazil, name, EVENTS)
    places = {"http://localhost:8181": catalog.properties["uri"], "web.events": table}
    look_alike = f"'{s3.minio.url.removeprefix('http://')}', URL_STYLE 'path', USE_SSL false"
    secret = {"ID '...'": f"ID '{ACCESS_KEY}'", "SECRET '...'": f"SECRET '{SECRET_KEY}'"}
    secret["'eu-west-1'"] = f"'{REGION}', ENDPOINT {look_alike}"
    file = "s3://lake/warehouse/web/events/metadata/00001-....metadata.json"
    scans = page.text("iceberg_scan", {file: bucket.table("web.events").metadata_location})
    monkeypatch.chdir(frazil.dir)
    for statements in (page.text("ATTACH", places | secret), *scans.splitlines()):
        assert duckdb.execute(statements).to_arrow_table().to_pylist() == EVENTS

    page.python("load_catalog", places)
    assert 'page: [["/","/cart"]]' in capsys.readouterr().out
    assert run_spark_sql(spark, page.text("spark-sql", places)) == EVENTS
