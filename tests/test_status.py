"""What a server tells of its sinks: tables, metrics and the JSON API."""

import re
import subprocess
from datetime import UTC, datetime

import jsonschema
import yaml

from support.installs import debian_program
from support.paths import ROOT
from support.server import Server, send, webhook_sink
from support.streams import numbered

ALERTS = ROOT / "examples/serve/alerts.yml"


def promtool(*arguments, text=None):
    command = [debian_program("promtool", "prometheus"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def metrics_of(port):
    text = send(port, "GET", "/metrics").body.decode()
    promtool("check", "metrics", text=text)
    lines = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in lines}


def row_of(server, query):
    with server.connect() as connection:
        cursor = connection.execute(query)
        [row] = cursor.fetchall()
        return {column.name: value for column, value in zip(cursor.description, row, strict=True)}


def has(row, **expected):
    return {name: row[name] for name in expected} == expected


def test_a_kafka_sink_in_frazil_s_tables_and_materialize_s(frazil, kafka):
    topic, start = kafka.new_topic(), datetime.now(UTC)
    kafka.produce(topic, [*numbered(0, 4), "{broken"])
    server = Server(frazil)
    server.sql(f"""
        CREATE CONNECTION k TO KAFKA (BROKER '{kafka.address}');
        CREATE SOURCE events FROM KAFKA CONNECTION k (TOPIC '{topic}') FORMAT JSON;
        CREATE SINK s IN CLUSTER c FROM events INTO ICEBERG (NAMESPACE 'n', TABLE 't')
          WITH (COMMIT INTERVAL '50ms')""")
    statistics = "FROM frazil.sink_statistics"
    server.until(lambda: has(row_of(server, statistics), records_committed=5, lag_records=0))
    counts = row_of(server, statistics)
    assert has(counts, records_read=5, rows_written=4, dead_letters=1, committed_offset=5)
    assert counts["bytes_committed"] > 0 and start < counts["last_commit_at"] < datetime.now(UTC)
    assert server.sql("SELECT sum(committed_offset) FROM frazil.sink_positions") == [(5,)]
    assert has(row_of(server, "FROM frazil.sources"), name="events", type="kafka")
    assert has(row_of(server, "FROM frazil.connections"), name="k", type="kafka")
    assert server.sql("FROM frazil.dependencies ORDER BY name") == [
        ("source", "events", "connection", "k"),
        ("sink", "s", "source", "events"),
    ]
    assert server.sql("""
        SELECT s.name, s.type, cluster_id, status, error, namespace, table, offset,
               messages_committed, bytes_committed > 0
        FROM mz_sinks s JOIN mz_internal.mz_sink_statuses USING (id)
        JOIN mz_internal.mz_sink_statistics USING (id) JOIN mz_catalog.mz_iceberg_sinks USING (id)
        WHERE table = 't' ORDER BY table LIMIT 1 OFFSET 0""") == [
        ("s", "iceberg", "c", "running", None, "n", "t", 5, 5, True)
    ]
    server.restart()
    server.until(lambda: has(row_of(server, statistics), committed_offset=5, records_read=0))


def test_upkeep_and_health(frazil):
    server = Server(frazil)
    server.sql(webhook_sink())
    sent = 0
    while not server.sql("FROM frazil.upkeep_runs WHERE files_compacted > files_written"):
        server.ingest({"id": (sent := sent + 1)})
        server.until(lambda sent=sent: frazil.count("n.t") == sent)
    server.sql("ALTER SINK s PAUSE; DELETE FROM n.t WHERE id = 1")
    health, table = row_of(server, "FROM frazil.table_health"), frazil.table("n.t")
    files = [task.file for task in table.scan().plan_files()]
    assert has(health, table_name="t", data_files=len(files), snapshots=len(table.snapshots()))
    assert health["data_bytes"] == sum(file.file_size_in_bytes for file in files)
    assert health["stored_rows"] - health["deleted_rows"] == sent - 1


def test_each_run_of_a_scheduled_sink_is_listed(frazil):
    frazil.write("a.jsonl", numbered(0, 3))
    server, start = Server(frazil), datetime.now(UTC)
    server.sql("""
        CREATE SOURCE a FROM FILES ('a.jsonl');
        CREATE SINK s FROM a INTO ICEBERG (TABLE 'n.t') WITH (SCHEDULE '* * * * * *')""")
    runs = "SELECT name, rows_written, error FROM frazil.sink_runs ORDER BY started_at LIMIT 2"
    server.until(lambda: len(server.sql(runs)) == 2)
    assert server.sql(runs) == [("s", 3, None), ("s", 0, None)]
    first = row_of(server, "FROM frazil.sink_runs ORDER BY started_at LIMIT 1")
    assert first["id"] == row_of(server, "FROM frazil.sinks")["id"]
    assert 0 < first["seconds"] < (datetime.now(UTC) - start).total_seconds()
    assert start < first["started_at"] < datetime.now(UTC)


def test_metrics_and_alerts(frazil):
    server = Server(frazil)
    server.sql(webhook_sink() + webhook_sink('"a ""b"" \\"', "n.odd"))
    server.ingest(numbered(0, 3))
    server.until(lambda: metrics_of(server.http_port)['frazil_sink_rows_total{sink="s"}'] == 3)
    metrics = metrics_of(server.http_port)
    assert metrics['frazil_sink_status{sink="s",status="running"}'] == 1
    assert metrics['frazil_sink_status{sink="s",status="failed"}'] == 0
    assert metrics['frazil_webhook_records_total{source="s"}'] == 3
    assert metrics[r'frazil_sink_rows_total{sink="a \"b\" \\"}'] == 0

    promtool("check", "rules", ALERTS)
    names = {name.partition("{")[0] for name in metrics}
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"frazil_\w+", rule["expr"])}
    assert used - names <= {"frazil_sink_lag_seconds"}  # Only Kinesis knows that.
    manual = (ROOT / "docs/status.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_run_serves_metrics_too(frazil):
    frazil.write("a.jsonl", numbered(0, 3))
    frazil.write(
        "p.sql",
        """
        CREATE SOURCE s FROM FILES ('a.jsonl');
        CREATE SINK s FROM s INTO ICEBERG (TABLE 'n.t') WITH (COMMIT INTERVAL '50ms')""",
    )
    process = frazil.start("run", "p.sql", "--http-port", 0)
    port = int(process.until(lambda: re.search(r":(\d+)/metrics", process.stderr))[1])
    process.until(lambda: metrics_of(port)['frazil_sink_rows_total{sink="s"}'] == 3)
    statuses = [send(port, "GET", path).status for path in ("/healthz", "/readyz", "/v1/status")]
    assert statuses == [200, 200, 404]
    process.stop()


def test_the_json_api_keeps_to_its_description(frazil):
    server = Server(frazil)
    description = server.get("/openapi.json").json

    def call(method, path, body=None, route=None):
        reply = server.request(method, path, body)
        replies = description["paths"][route or path][method.lower()]["responses"]
        content = replies["2XX" if reply.status == 200 else "default"]["content"]
        jsonschema.validate(reply.json, description | content["application/json"]["schema"])
        return reply.json

    def sql(query, **more):
        return call("POST", "/v1/sql", {"query": query} | more)

    assert [each["tag"] for each in sql(webhook_sink())["results"]] == [
        "CREATE SOURCE",
        "CREATE SINK",
    ]
    call("POST", "/v1/ingest/s", numbered(0, 3), "/v1/ingest/{name}")
    server.until(lambda: call("GET", "/v1/sinks/s", route="/v1/sinks/{name}")["rows_written"] == 3)
    status = call("GET", "/v1/status")
    assert has(status["sinks"][0], name="s", status="running", error=None, table_name="t")
    assert has(status["webhooks"][0], name="s", records_received=3)

    query = "SELECT id, $1 AS word, [id] AS list FROM n.t WHERE id >= $2 ORDER BY id"
    [result] = sql(query, parameters=["it's", 1], max_rows=1)["results"]
    assert [tuple(column.values()) for column in result["columns"]] == [
        ("id", "int8"),
        ("word", "text"),
        ("list", "json"),
    ]
    assert has(result, rows=[[1, "it's", [1]]], truncated=True)
    assert sql("DELETE FROM n.t WHERE id < 2")["results"][0]["changed_rows"] == 2
    error = sql("SELECT 1; FROM n.absent")["error"]
    assert has(error, code=404, sqlstate="42P01") and "statement 2 of 2" in error["message"]


def test_the_manual_has_every_column(frazil):
    manual = (ROOT / "docs/status.md").read_text()
    columns = Server(frazil).sql("""
        SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema IN ('frazil', 'mz_catalog', 'mz_internal')""")
    assert len(columns) > 100
    assert {word for pair in columns for word in pair if f"{word}`" not in manual} == set()
