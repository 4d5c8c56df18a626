"""CREATE TABLE … WITH (connector = …) and INSERT INTO from a stream, as in Arroyo and Flink."""

import re
from pathlib import Path

import pytest

from support.streams import once

FILES = "CREATE SOURCE events (a bigint, b text) FROM FILES ('in.jsonl') FORMAT JSON;"


def table(options="", columns="id int, name text"):
    return f"CREATE TABLE sink ({columns}) WITH (connector = 'iceberg', namespace = 'n' {options})"


@pytest.mark.parametrize(
    "insert",
    [
        "SELECT * FROM events",
        "SELECT a, lower(b) FROM events WHERE a > 0",
        "(name, id) SELECT b, a FROM events",
        "BY NAME SELECT b AS name, a AS id FROM events",
        "SELECT * FROM positive",
    ],
)
def test_an_insert_from_a_stream_is_a_sink(frazil, insert):
    frazil.write("in.jsonl", [{"b": "x", "a": 1}])
    text = f"""{FILES} CREATE VIEW positive AS SELECT * FROM events WHERE a > 0;
        {table(", table_name = 't', type = 'sink', format = 'parquet'")}
        PARTITIONED BY (bucket(id, 4));
        INSERT INTO sink {insert}"""
    once(frazil, text)
    frazil.write("in.jsonl", [{"b": "y", "a": 2}], append=True)
    once(frazil, text)
    assert frazil.rows("n.t", order_by="id") == [{"id": 1, "name": "x"}, {"id": 2, "name": "y"}]
    assert frazil.types("n.t") == {"id": "int", "name": "string"}
    assert str(frazil.table("n.t").spec().fields[0].transform) == "bucket[4]"


@pytest.mark.parametrize("key", ["", "PRIMARY KEY NOT ENFORCED"])
def test_an_aggregate_is_kept_up_to_date(frazil, key):
    text = f"""{FILES} {table(columns=f"name text {key}, n int")};
        INSERT INTO sink SELECT b, count(*) FROM events GROUP BY b"""
    for records in ([{"b": "x"}, {"b": "y"}], [{"b": "x"}]):
        frazil.write("in.jsonl", records, append=True)
        once(frazil, text)
    assert frazil.rows("n.sink", order_by="name") == [{"name": "x", "n": 2}, {"name": "y", "n": 1}]


@pytest.mark.parametrize(
    ("strategy", "shape"),
    [
        ("serial", r"[-0-9a-f]{36}-00001"),
        ("uuid", r"[-0-9a-f]{14}4[-0-9a-f]{21}"),
        ("uuid_v7", r"[-0-9a-f]{14}7[-0-9a-f]{21}"),
        ("ulid", r"[0-9A-Z]{26}"),
    ],
)
def test_file_names_and_rolling(frazil, strategy, shape):
    frazil.write("in.jsonl", [{"a": 1}])
    options = f""", 'filename.prefix' = 'web', 'filename.suffix' = 'pq',
        'filename.strategy' = '{strategy}',
        'rolling_policy.file_size' = '64MB', 'rolling_policy.interval' = interval '1 hour',
        'rolling_policy.inactivity_interval' = interval '100 milliseconds'"""
    text = f"{FILES} {table(options)}; INSERT INTO sink SELECT * FROM events"
    running = frazil.start("run", frazil.write("p.sql", text))
    running.until(lambda: frazil.count("n.sink") == 1)
    running.stop()
    loaded = frazil.table("n.sink")
    (task,) = loaded.scan().plan_files()
    assert re.fullmatch(rf"web-{shape}\.pq", Path(task.file.file_path).name)
    assert loaded.properties["write.target-file-size-bytes"] == "64000000"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(", format = 'json'"), "has to be parquet"),
        (table(", 'catalog.rest.urll' = 'x'"), "Did you mean catalog.rest.url"),
        (table(", 'catalog.type' = 'rest'"), "needs 'catalog.rest.url'"),
        (table(", 'filename.prefix' = '../x'"), "letters, digits"),
        (table(", 'catalog.rest.url' = 'ftp://x', 'catalog.rest.token' = 'hunter2'"), "https://"),
        (f"{FILES} {table()}; INSERT INTO sink SELECT a FROM events", "1 columns for 2"),
        ("CREATE TABLE k (a int) WITH (connector = 'kafka', type = 'sink')", "only to Iceberg"),
        (f"{FILES} INSERT INTO sink SELECT a FROM events", "needs its table declared"),
        (f"{FILES} {table()};" + "INSERT INTO sink BY NAME FROM events;" * 2, "UNION ALL"),
        ("CREATE TABLE k (a int) WITH ('catalog.rest.token' = 'hunter2')", "add connector"),
        ("CREATE TABLE k (a int) WITH (conector = 'iceberg')", "add connector"),
        ("CREATE TABLE k (a int) WITH (connector = 'pulsar')", "iceberg or kafka"),
    ],
)
def test_mistakes(frazil, text, message):
    error = frazil.sql_error(text)
    assert message in error
    assert "hunter2" not in error


def test_a_token_is_never_shown(frazil):
    text = table(", 'catalog.rest.url' = 'http://127.0.0.1:1', 'catalog.rest.token' = 'hunter2'")
    (shown,) = frazil.sql(f"{text}; SHOW CREATE TABLE sink")
    assert "catalog.rest.token" in shown["create_sql"]
    assert "hunter2" not in shown["create_sql"]


def test_flinks_spelling_of_a_topic(frazil, kafka):
    topic = kafka.new_topic()
    kafka.produce(topic, [{"id": 1, "at": "2026-03-01 10:00:00"}])
    once(
        frazil,
        f"""CREATE TEMPORARY TABLE clicks (
              id BIGINT, `at` TIMESTAMP(3), WATERMARK FOR `at` AS `at` - INTERVAL '5' SECOND
            ) WITH ('connector' = 'kafka', 'topic' = '{topic}', 'format' = 'json',
              'properties.bootstrap.servers' = '{kafka.address}',
              'scan.startup.mode' = 'earliest-offset');
            CREATE TABLE n.t (id BIGINT, hour INT);
            INSERT INTO n.t SELECT id, hour("at") FROM clicks""",
    )
    assert frazil.rows("n.t") == [{"id": 1, "hour": 10}]
