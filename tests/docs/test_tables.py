"""The pages on files and tables."""

import gzip
import json
import re
from datetime import UTC, datetime
from decimal import Decimal

from docs.following import follows
from docs.pipelines import EVENTS, LOCAL_LAKE, file_source, load, run_once, topic_with, values
from support.lake import Lake
from support.paths import ROOT, local_path
from support.server import ADDRESSES, Server, send
from support.streams import follow, ids


def make_two_days_old(frazil, table):
    path = local_path(frazil.table(table).metadata_location)
    pattern = r'("(?:timestamp|last-updated)-ms": ?)(\d+)'
    path.write_text(re.sub(pattern, lambda m: f"{m[1]}{int(m[2]) - 172_800_000}", path.read_text()))


def insert_one_by_one(frazil, count):
    inserts = (f"INSERT INTO shop.orders VALUES ({n}, 'r{n}', now());" for n in range(count))
    create = 'CREATE TABLE shop.orders (id bigint, region text, "at" timestamptz);'
    frazil.sql(create + "".join(inserts))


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

    words = {"INPUT...": "events.jsonl logs/", "NS.NAME": "n.t", "[FLAGS]": "--json"}
    page.sh("INPUT...", words)
    assert ids(frazil, "n.t") == [1, 2, 3]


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
def test_run(page, frazil, kafka):
    frazil.write("logs/a.jsonl", EVENTS)
    frazil.write("pipeline.sql", page.text("CREATE SOURCE logs", {"10s": "100ms"}))
    check, run = page.steps("frazil check")
    check.run()
    run.run_until(lambda: ids(frazil, "ops.logs") == [1, 2])

    for prices in ([{"id": 1}], [{"id": 2}]):
        run_once(frazil, file_source(frazil, "price_files", prices), page.text("SCHEDULE"))
        assert frazil.rows("shop.prices") == prices

    pipeline = kafka.pipeline(topic_with(kafka, EVENTS)).replace("SINK out", "SINK clicks")
    status_line = re.sub(r"\d[\d,]*", r"[\\d,]+", re.escape(page.text("records/s").strip()))
    running = follow(frazil, pipeline, "--status-interval", "100ms")
    running.until(lambda: re.search(f"(?m)^{status_line}$", running.stderr))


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

    frazil.sql("DROP TABLE shop.orders; CREATE TABLE shop.orders (id bigint, part bigint)")
    frazil.sql("ALTER TABLE shop.orders ADD PARTITION FIELD part")
    for first in (0, 12, 24):
        rows = [{"id": n, "part": n // 3} for n in range(first, first + 12)]
        load(frazil, "shop.orders", rows)
    table = frazil.table("shop.orders")
    (task,) = table.scan("id = 12").plan_files()
    size = f"{task.file.file_size_in_bytes} B"
    facts = {"7304129481126573012": table.current_snapshot().snapshot_id, "1.4 KiB": size}
    plan = frazil.sql("EXPLAIN FROM shop.orders WHERE id = 12")
    assert page.text("Scan", facts) in "\n".join(row["plan"] for row in plan)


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
