"""From the first visit to rows that PyIceberg reads, by the console alone."""

import json
from datetime import date
from decimal import Decimal

from playwright.sync_api import expect

from support.aws import Aws
from support.catalogs import java_rest_lake, new_namespace
from support.glue import GlueProxy
from support.minio import ACCESS_KEY, AWS_ENV, ROLE, SECRET_KEY
from support.postgres import PASSWORD, USER
from support.proxy import Proxy
from support.rest import TokenService
from support.server import Server
from support.snowplow import IgluServer, event, publish, record
from support.streams import ids, numbered


def add_connection(console, kind, values):
    console.open("connections")
    console.click("New connection")
    console.click(kind)
    expect(console.button(kind)).to_have_attribute("aria-current", "page")
    console.fill(values)


def passes_its_test(console):
    console.click("Test")
    console.sees("It works.")


def save(console):
    console.page.get_by_role("button", name="Save").click()
    expect(console.page).not_to_have_title("New connection · Frazil")


def test_a_dropped_csv_file(frazil, visit):
    server = Server(frazil)
    console = visit(server)
    console.sees("Welcome to Frazil")
    console.audit("welcome")
    console.drop(
        frazil.write(
            "Sales (March).csv", "code;city;sold\n007;Köln;2026-03-01\n012;Pune;2026-03-02\n"
        )
    )
    assert console.rows("Records") == [["007", "Köln", "2026-03-01"], ["012", "Pune", "2026-03-02"]]
    console.sees("codestringcitystringsolddate", console.card("Preview"))
    assert not frazil.exists("raw.sales_march")
    console.click("Add a field")
    console.sees("PARTITION BY = (day(sold))", console.card("SQL"))
    console.audit("new-flow")
    console.click("Create flow")
    console.click("raw.sales_march")
    console.sees("Köln", console.card("Sample rows"))
    assert frazil.rows("raw.sales_march", order_by="code") == [
        {"code": "007", "city": "Köln", "sold": date(2026, 3, 1)},
        {"code": "012", "city": "Pune", "sold": date(2026, 3, 2)},
    ]
    assert len(frazil.table("raw.sales_march").inspect.partitions()) == 2

    console.click("sales_march")
    console.click("Edit")
    console.click("edit its SQL")
    console.sees("CREATE OR REPLACE SINK sales_march")
    console.open("new-flow?type=demo")
    console.fill({"Table": "sales_march"})
    console.sees("has 2 rows, and is written by sales_march. They stay")
    console.open("flow?name=sales_march")
    console.click("Delete")
    console.sees("raw.sales_march keeps its rows", console.top)
    console.click("Delete")
    console.sees("Welcome to Frazil")
    assert list((frazil.dir / "frazil-state/uploads").iterdir()) == []
    assert sorted(row["code"] for row in frazil.rows("raw.sales_march")) == ["007", "012"]


def test_kafka_to_a_rest_catalog_after_a_wrong_password(frazil, visit, kafka, minio):
    topics, namespace = [kafka.new_topic(), kafka.new_topic()], new_namespace()
    kafka.produce(topics[0], [{"id": 1, "plan": "free"}, {"id": 1, "plan": "pro"}])
    kafka.produce(topics[1], [{"plan": "team", "id": 2}])
    frazil.use(java_rest_lake(minio))
    server = Server(frazil)
    with Proxy(frazil.lake.properties["uri"]) as catalog:
        TokenService(catalog).scope = "PRINCIPAL_ROLE:ALL"
        console = visit(server)
        console.page.get_by_role("link", name="Connect a catalog").click()
        console.fill({"URL": catalog.url, "Namespace": namespace, "User name": "frazil"})
        console.fill({"Password": "not-the-password", "Region": "us-east-1", "Endpoint": minio.url})
        console.fill({"Access key ID": ACCESS_KEY, "Secret access key": "not-the-key"})
        console.click("Test")
        console.sees("The step “login” has failed")
        expect(console.page.locator("[aria-invalid]")).to_have_count(1)
        expect(console.field("Password")).to_have_attribute("aria-invalid", "true")
        console.sees("Fix:", console.card("Test"))
        assert "not-the-password" not in console.page.locator("body").inner_text()
        console.audit("new-connection")

        console.fill({"Password": TokenService.SECRET})
        console.click("Test")
        expect(console.field("Secret access key")).to_have_attribute("aria-invalid", "true")
        console.fill({"Secret access key": SECRET_KEY})
        passes_its_test(console)
        assert server.sql("SHOW SECRETS") == []
        save(console)

        console.click("Add one")
        console.fill({"Brokers": kafka.address})
        passes_its_test(console)
        save(console)
        console.fill({"Topic": topics[0]})
        assert console.rows("Records") == [["1", "free"], ["1", "pro"]]
        console.click("Add a source")
        console.fill({"Topic": topics[1]}, console.page.get_by_role("group", name="Source 2"))
        console.sees("team", console.card("Preview"))
        console.choose("upsert")
        console.fill({"Table": "users", "Key": "id", "Commit interval": "100ms"})
        console.sees("INTO DESTINATION lake (TABLE = 'users')")
        console.click("Create flow")
        wanted = [{"id": 1, "plan": "pro"}, {"id": 2, "plan": "team"}]
        table = f"{namespace}.users"
        server.until(lambda: frazil.exists(table) and frazil.rows(table, order_by="id") == wanted)

        console.click(f"lake.{table}")
        console.sees("team", console.card("Sample rows"))
        console.click("Destinations")
        assert console.rows("Destinations")[0][:4] == ["lake", "lake", namespace, "1"]
        console.audit("destinations")
        console.click("Connections")
        console.click("Test", console.card("lake"))
        console.sees("It works.")
        console.audit("connections")
        console.click("Delete", console.card("lake"))
        for going in ("The destination lake", "The flow users", "The secret lake_credential"):
            console.sees(going, console.top)
        console.audit("delete-connection")
        console.click("Delete")
        expect(console.card("lake")).to_have_count(0)
    assert server.sql("SHOW SINKS") == [] and ids(frazil, table) == [1, 2]
    assert TokenService.SECRET not in server.log


def test_a_scheduled_truncate_insert_from_postgres(frazil, visit, postgres):
    database = postgres.new_database()
    postgres.run(database, "CREATE TABLE prices AS SELECT 1 AS id, 9.50::numeric(5,2) AS price")
    frazil.sql(
        "CREATE TABLE raw.prices (id int, price decimal(5,2));"
        "INSERT INTO raw.prices VALUES (7, 1), (8, 1)"
    )
    server = Server(frazil)
    console = visit(server)
    place = {"Host": "127.0.0.1", "Port": postgres.port, "Database": "absent"}
    add_connection(console, "Postgres", place | {"User name": USER, "Password": PASSWORD})
    console.click("Test")
    expect(console.field("Database")).to_have_attribute("aria-invalid", "true")
    console.fill({"Database": database})
    passes_its_test(console)
    save(console)

    console.fill({"Query": "SELECT * FROM prices WHERE 'it''s' > ''"})
    assert console.rows("Records") == [["1", "9.50"]]
    console.choose("On a schedule")
    expect(console.page.get_by_role("radio", name="truncate_insert")).to_be_checked()
    console.fill({"Schedule": "0 3 1 1 *", "Time zone": "Europe/Paris"})
    console.sees("raw.prices has 2 rows. The first run replaces them.")
    console.click("Create flow")
    console.sees("Replace the table’s rows?")
    assert ids(frazil, "raw.prices") == [7, 8]
    console.click("Create and replace")
    console.sees("done", console.card("Run history"))
    assert frazil.rows("raw.prices") == [{"id": 1, "price": Decimal("9.50")}]

    postgres.run(database, "ALTER TABLE prices RENAME TO gone")
    console.click("Run now")
    console.sees("does not exist", console.card("Run history"))
    console.sees("run failed")
    console.audit("scheduled-flow")
    assert ids(frazil, "raw.prices") == [1]

    postgres.run(database, "CREATE TABLE prices AS SELECT 2 AS id, price FROM gone")
    console.click("Edit")
    console.fill({"Schedule": "* * * * * *"})
    console.sees("ALTER SINK prices SET (SCHEDULE = '* * * * * *')", console.top)
    console.audit("edit-flow")
    console.click("Save")
    server.until(lambda: ids(frazil, "raw.prices") == [2])


def test_a_snowplow_loader_on_glue(frazil, visit, minio, glue, kinesis):
    """With no more rights than the policies that the pages show."""
    streams = {"Enriched events": kinesis.new_stream(), "Failed events": kinesis.new_stream()}
    cart = publish(frazil.dir / "iglu", "com.acme/cart/1-0-0", record(sku="string"))
    streams["Enriched events"].put(event(n, None, [(cart, {"sku": f"s{n}"})]) for n in range(3))
    streams["Failed events"].put([event(9)])
    database = new_namespace()
    glue.client.create_database(DatabaseInput={"Name": database})
    with GlueProxy(glue) as lake:
        frazil.use(lake.lake())
    with (
        Proxy(glue.url) as tables,
        Proxy(kinesis.url) as shards,
        Aws(minio, tables, shards) as aws,
        IgluServer(frazil.dir / "iglu", "the-api-key") as iglu,
    ):
        frazil.env |= AWS_ENV | {"AWS_ENDPOINT_URL": aws.url}
        server = Server(frazil)
        console = visit(server)

        def allow_what_is_shown(resource):
            console.sees(resource, console.card("IAM policy"))
            shown = json.loads(console.card("IAM policy").locator("pre").inner_text())
            shown["Statement"] += aws.policy["Statement"] if aws.policy else []
            aws.policy = shown

        account = {"Account ID": "123456789012", "Role ARN": ROLE}
        add_connection(
            console, "Glue", account | {"Bucket": f"{lake.bucket}/lake", "Database": database}
        )
        allow_what_is_shown(f"table/{database}/*")
        passes_its_test(console)
        console.audit("glue")
        save(console)
        add_connection(console, "Iglu", {"URL": iglu.uri, "API key": "another"})
        console.click("Test")
        expect(console.field("API key")).to_have_attribute("aria-invalid", "true")
        console.fill({"API key": "the-api-key"})
        passes_its_test(console)
        save(console)

        for events, stream in streams.items():
            console.open("new-flow")
            console.choose("Kinesis")
            console.fill({"Stream": stream.name, "Format": "Snowplow", "Events": events})
            console.fill({"Commit interval": "100ms"})
            allow_what_is_shown(f"stream/{stream.name}")
            console.click("Refresh")
            console.sees("page_view", console.card("Preview"))
            console.click("Create flow")
            console.sees("Status and errors")
        server.until(
            lambda: [frazil.count(f"{database}.{t}") for t in ("events", "failed_events")] == [3, 1]
        )
        console.context.close()
        server.process.stop()
    rows = frazil.rows(f"{database}.events", order_by="txn_id")
    assert [row["contexts_com_acme_cart_1"][0]["sku"] for row in rows] == ["s0", "s1", "s2"]
    assert [row["txn_id"] for row in frazil.rows(f"{database}.failed_events")] == [9]


def test_the_demo_stream_by_keyboard(frazil, visit):
    server = Server(frazil)
    console = visit(server)
    console.sees("Welcome to Frazil")
    for name in ("Start a demo stream", "Create flow"):
        target = console.page.locator("a, button").filter(has_text=name)
        while not target.evaluate("element => element === document.activeElement"):
            console.page.keyboard.press("Tab")
        console.page.keyboard.press("Enter")
    server.until(lambda: frazil.count("raw.demo_clicks") > 0)
    console.click("Pause")
    console.sees("paused", console.page.locator("header"))
    before = ids(frazil, "raw.demo_clicks")
    console.click("Resume")
    server.until(lambda: frazil.count("raw.demo_clicks") > len(before))
    found = ids(frazil, "raw.demo_clicks")
    assert [{"id": number} for number in found] == numbered(0, len(found))
    console.audit("flow")
