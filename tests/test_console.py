"""The console's pages: what they show, what they let a role do, and that text stays text."""

import csv
import gzip
import re
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from support.server import PASSWORD, Server, webhook_sink
from support.streams import ids, numbered

MARKUP = "<img src=x onerror=alert(1)>'\"&<b>"
TABS = ("Rows", "Schema", "Snapshots", "Files", "Upkeep", "Read")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def table_page(name="t", tab=""):
    return "table?" + urlencode({"namespace": "n", "name": name, "tab": tab})


def run_sql(console, text):
    editor = console.page.get_by_role("textbox", name="Statements")
    editor.press("Control+a")
    console.page.keyboard.insert_text(text)
    editor.press("Control+Enter")


def test_markup_stays_text_on_every_page(frazil, visit):
    server, name = Server(frazil), quoted(MARKUP)
    literal = MARKUP.replace("'", "''")
    server.sql(f"""
        CREATE TABLE n.{name} ({name} string, id long NOT NULL) PARTITIONED BY ({name});
        CREATE CONNECTION {name} TO ICEBERG CATALOG (CATALOG TYPE 'SQL', WAREHOUSE 'second');
        CREATE DESTINATION {name} TO ICEBERG (NAMESPACE 'n');
        CREATE SOURCE s FROM WEBHOOK FORMAT JSON;
        CREATE SINK {name} FROM s INTO DESTINATION {name} (TABLE '{literal}')
          WITH (COMMIT INTERVAL '50ms');
        CREATE MATERIALIZED VIEW n.broken AS SELECT error({name}) AS x FROM n.{name}""")
    server.ingest([{MARKUP: MARKUP, "id": 1}, {"id": MARKUP}])
    server.until(lambda: frazil.exists(("n", f"{MARKUP}_dead_letters")))
    server.sql("ALTER MATERIALIZED VIEW n.broken PAUSE; ALTER MATERIALIZED VIEW n.broken RESUME")
    server.await_status("failed", "n.broken")
    console = visit(server)
    pages = {"flows": "", "diagram": "?tab=Diagram", "failed-flow": "flow?name=n.broken"}
    pages |= {"webhook-flow": "flow?" + urlencode({"name": MARKUP})}
    pages |= {page: page for page in ("tables", "dead-letters", "connections", "destinations")}
    pages |= {f"table-{tab}": table_page(MARKUP, tab) for tab in TABS}
    for title, place in pages.items():
        console.open(place)
        console.sees(MARKUP, console.page.locator("main"))
        console.audit(f"markup-{title}")
        expect(console.page.locator("main img, main b")).to_have_count(0)
        if "flow" not in title:
            expect(console.page.get_by_role("alert")).to_have_count(0)
    console.click("Upkeep")
    console.click("Compact now")
    console.sees("There was nothing to compact")
    console.click("Query")
    console.click("Run")
    assert console.rows("Result") == [[MARKUP, "1"]]
    run_sql(console, f"SELECT error('{literal}')")
    console.sees(MARKUP, console.page.get_by_role("alert"))

    policy = server.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and not re.search(r"unsafe|\*|http|data:", policy)


def test_a_table_s_history_files_and_upkeep(frazil, visit):
    server = Server(frazil)
    server.sql("""
        CREATE TABLE n.t (id int, old string) PARTITIONED BY (truncate(10, id));
        INSERT INTO n.t VALUES (1, 'a'), (2, 'b'), (11, 'c');
        ALTER TABLE n.t RENAME COLUMN old TO word; ALTER TABLE n.t ADD COLUMN day date;
        INSERT INTO n.t (id) VALUES (3); DELETE FROM n.t WHERE id = 2""")
    first = frazil.table("n.t").snapshots()[0].snapshot_id
    console = visit(server, "tables")
    console.sees("tidy")
    assert console.rows("Tables")[0][2::3] == ["3", "25%"]
    console.audit("tables")
    console.click("n.t")
    console.click("Schema")
    changes = [row[2] for row in console.rows("Schemas")]
    assert changes == ["Added day (date)", "Renamed old to word", "Began with id, old"]
    console.audit("schema")

    console.click("Files")
    partitions = sorted(row[:4] for row in console.rows("Partitions"))
    assert partitions == [["id_trunc = 0", "3", "33%", "2"], ["id_trunc = 10", "1", "0%", "1"]]
    expect(console.page.get_by_role("img", name="Data files: 3 of < 4 KiB")).to_be_visible()
    console.audit("files")
    console.click("Upkeep")
    console.click("Compact now")
    console.sees("Rewrote 2 files as 1")
    assert (frazil.count("n.t"), ids(frazil)) == (3, [1, 3, 11])

    console.click("Read")
    scope = {}
    exec(console.card("PyIceberg").locator("pre").inner_text(), scope)
    assert sorted(scope["rows"]["id"].to_pylist()) == [1, 3, 11]
    console.audit("read")

    console.click("Snapshots")
    oldest = console.page.get_by_role("row", name=str(first))
    console.click("Tag", oldest)
    console.fill({"Tag": "First one"})
    console.click("Tag")
    console.sees("First one", oldest)
    console.audit("snapshots")
    console.click("Roll back", oldest)
    console.sees("written in 3 snapshots", console.top)
    console.page.keyboard.press("Escape")
    assert ids(frazil) == [1, 3, 11]
    console.click("Roll back", oldest)
    console.click("Roll back")
    console.sees("main", oldest)
    assert ids(frazil) == [1, 2, 11]
    console.click("Query", console.page.get_by_role("row", name="compaction"))
    console.click("Run")
    assert sorted(int(row[0]) for row in console.rows("Result")) == [1, 3, 11]


def test_dead_letters_by_cause_and_their_replay(frazil, visit):
    server = Server(frazil)
    console = visit(server, "dead-letters")
    console.sees("No dead letters")
    server.sql("CREATE TABLE n.t (id long, plan string NOT NULL);" + webhook_sink())
    server.ingest(b'{"id":1}\n{"id":2}\n{"id":\n')
    expect(console.page.locator("summary .badge")).to_have_text(["2", "1"])
    assert sorted(row[2] for row in console.rows("Records")) == ['{"id":1}', '{"id":2}']
    console.audit("dead-letters")
    server.sql("ALTER TABLE n.t ALTER COLUMN plan DROP NOT NULL")
    console.click("Replay")
    console.sees("Wrote 2 rows")
    expect(console.page.locator("summary .badge")).to_have_text(["1"])
    assert ids(frazil) == [1, 2]


def test_the_sql_page(frazil, visit):
    server = Server(frazil)
    server.sql(
        "CREATE TABLE n.orders AS SELECT range AS id, 'r' || range % 3 AS region FROM range(9)"
    )
    console = visit(server, "sql")
    editor = console.page.get_by_role("textbox", name="Statements")
    for typed, offered in (("FROM n.ord", "n.orders"), (" SELECT regi", "region")):
        editor.press_sequentially(typed)
        console.page.get_by_role("option", name=offered).click()
    editor.press_sequentially(", sum(id) AS total GROUP BY ALL ORDER BY 1")
    editor.press("Control+Enter")
    assert console.rows("Result") == [["r0", "9"], ["r1", "12"], ["r2", "15"]]
    console.audit("sql")
    console.choose("Chart")
    expect(console.page.get_by_role("img", name="Chart of the result")).to_be_visible()
    console.audit("sql-chart")

    run_sql(
        console,
        """SELECT '=1+1' AS "@a", '007' AS b, 'x,"y"' AS c, -5, 9007199254740993, NULL""",
    )
    console.sees("9007199254740993", console.card("1 row"))
    with console.page.expect_download() as download:
        console.click("Export CSV")
    lines = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert next(csv.reader(lines))[0] == "'@a"
    assert lines[1] == '"\'=1+1","007","x,""y""",-5,9007199254740993,'

    run_sql(console, "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1")
    console.click("Stop")
    console.sees("cancelled")
    run_sql(console, "SELECT 'drop; delete'; /* first */ DELETE FROM n.orders WHERE id > 0")
    expect(console.page.get_by_role("dialog").locator("pre")).to_have_text(
        "DELETE FROM n.orders WHERE id > 0"
    )
    assert ids(frazil, "n.orders") == list(range(9))
    console.click("Run")
    console.sees("DELETE: 8 rows")


def test_a_role_is_offered_only_what_it_may_do(frazil, visit):
    server = Server(frazil, password=PASSWORD)
    server.sql(f"""CREATE TABLE n.t AS SELECT 1 AS id; CREATE TABLE hidden.t (id long);
        {webhook_sink()}
        CREATE ROLE reader PASSWORD 'reader'; GRANT SELECT ON NAMESPACE n TO reader;
        GRANT SELECT ON SINK s TO reader""")
    console = visit(server, "flow?name=s")
    console.fill({"Role": "reader", "Password": "wrong"})
    console.click("Log in")
    console.sees("The role or its password is wrong")
    console.audit("login")
    console.fill({"Password": "reader"})
    console.click("Log in")

    def offered(place, sign):
        console.open(place)
        console.sees(sign)
        console.settle()
        names = ["New flow", "Pause", "Edit", "Delete", "Tag", "Compact now", "New connection"]
        return [name for name in names if console.button(name).count()]

    pages = {
        "flow?name=s": "Status and errors",
        "": "Rows written",
        "connections": "No connections",
    }
    pages |= {table_page(tab="Snapshots"): "append", table_page(tab="Upkeep"): "What upkeep did"}
    assert [offered(*page) for page in pages.items()] == [[]] * 5
    console.open("tables")
    assert [row[0] for row in console.rows("Tables")] == ["n.t"]

    server.sql("GRANT ALTER ON SINK s TO reader; GRANT CREATE ON NAMESPACE own TO reader")
    console.open("flow?name=s")
    console.click("Pause")
    server.await_status("paused")
    expect(console.button("Delete")).to_have_count(0)
    console.click("Flows")
    console.click("New flow")
    expect(console.page.get_by_role("radio", name="Upload")).to_have_count(0)
    console.choose("Demo")
    expect(console.page.get_by_role("columnheader", name="country")).to_be_visible()
    console.fill({"Commit interval": "100ms"})
    console.click("Create flow")
    server.until(lambda: frazil.count("own.demo_clicks") > 0)

    console.click("Log out")
    console.fill({"Role": "frazil", "Password": PASSWORD})
    console.click("Log in")
    console.sees("Status and errors")
    assert [len(offered(*page)) for page in pages.items()] == [2, 1, 1, 1, 1]


def test_a_failed_form_leaves_nothing_behind(frazil, visit):
    server = Server(frazil)
    console = visit(server, "new-flow?type=webhook")
    console.fill({"Token": "some-token", "Commit interval": "soon"})
    console.click("Create flow")
    console.sees("soon", console.page.get_by_role("alert"))
    assert server.sql("SHOW SOURCES") == server.sql("SHOW SECRETS") == []
    console.fill({"Commit interval": "50ms"})
    console.click("Create flow")
    console.sees("/v1/ingest/webhook_source")
    server.post("/v1/ingest/webhook_source", numbered(0, 2), {"Authorization": "Bearer some-token"})
    server.until(lambda: ids(frazil, "raw.webhook") == [0, 1])


def test_the_first_page_is_small_and_all_its_own(frazil, visit):
    server = Server(frazil)
    console = visit(server)
    console.sees("Welcome to Frazil")
    loads = console.page.evaluate("""performance.getEntries().filter(each => 'transferSize' in each)
        .map(each => [each.name, each.transferSize])""")
    assert all(url.startswith(f"{server.url}/") for url, _ in loads)
    assert 10_000 < sum(size for _, size in loads) <= 300_000
    assert (
        gzip.decompress(server.get("/", {"Accept-Encoding": "gzip"}).body) == server.get("/").body
    )


def test_the_other_forms_write_sql_that_the_server_takes(frazil, visit):
    server = Server(frazil)
    console = visit(server)
    nowhere = "http://127.0.0.1:1"
    for kind, values in {
        "s3tables": {"Table bucket ARN": "arn:aws:s3tables:us-east-1:123456789012:bucket/b"},
        "registry": {"URL": nowhere, "User name": "u", "Password": "it's"},
        "aws": {"Access key ID": "id", "Secret access key": "key", "Endpoint": nowhere},
        "kafka": {"Brokers": "127.0.0.1:1, 127.0.0.1:2", "Security": "SASL_SSL"}
        | {"User name": "u", "Password": "p"},
        "rest": {"URL": nowhere, "Method": "Bearer token", "Token": "t"},
    }.items():
        console.open(f"new-connection?kind={kind}")
        console.fill(values)
        console.click("Save and continue")
        console.sees("1. Sources")
    assert [name for name, _ in server.sql("SHOW CONNECTIONS")] == [
        "aws",
        "kafka",
        "lake",
        "registry",
        "s3_tables",
    ]
    console.click("Destinations")
    console.click("New destination")
    console.fill({"Name": "Our own", "Catalog": "This server’s warehouse", "Namespace": "a.b"})
    console.click("Save")
    console.sees("Our ownThis server’s warehousea.b")
