"""CREATE TABLE … WITH (connector = …) and INSERT INTO from a stream, as in Arroyo and Flink."""

import re
from base64 import b64encode
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support.broker import PASSWORD, USER
from support.catalogs import java_rest_lake, new_namespace
from support.glue import GlueProxy
from support.lake import Lake
from support.minio import AWS_ENV, REGION
from support.paths import local_path
from support.proxy import Proxy
from support.registry import API, proto_classes, start_registry
from support.rest import RestProxy, TokenService
from support.streams import follow, ids, once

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


def declare(name, columns, options):
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({listed});"


class TestIcebergOptions:
    ROWS = ({"a": 1, "b": "x"},)

    def fill(self, frazil, lake, name, options):
        frazil.write("in.jsonl", self.ROWS)
        sink = declare("sink", "a bigint, b text", {"connector": "iceberg"} | options)
        once(frazil, f"{FILES} {sink} INSERT INTO sink FROM events")
        assert lake.rows(name) == [*self.ROWS]
        return lake.table(name)

    def test_flinks_names_of_a_catalog(self, frazil):
        namespace = new_namespace()
        with RestProxy(java_rest_lake()) as rest:
            TokenService(rest).scope = "PRINCIPAL_ROLE:ALL"
            options = {"catalog-type": "rest", "uri": rest.url, "warehouse": "lake"}
            options |= {"credential": TokenService.CREDENTIAL, "catalog-name": "any"}
            options |= {"catalog-database": namespace, "catalog-table": "t", "write.own": "kept"}
            table = self.fill(frazil, rest.real, f"{namespace}.t", options)
        assert rest.seen("/config")[-1].query == {"warehouse": "lake"}
        assert table.properties["write.own"] == "kept"

    def test_flinks_token_and_the_default_namespace(self, frazil):
        name = new_namespace()
        with RestProxy(java_rest_lake()) as rest:
            options = {"uri": rest.url, "token": "made-up", "catalog-table": name}
            self.fill(frazil, rest.real, f"default.{name}", options)
        logins = {each.headers["authorization"] for each in rest.seen("/namespaces")}
        assert logins == {"Bearer made-up"}

    @pytest.mark.parametrize("spelling", ["Arroyo's", "Flink's", "any property"])
    def test_storage(self, frazil, minio, spelling):
        given = {"s3.endpoint": minio.url, "s3.region": REGION} | minio.temporary_keys()
        rename = {
            "Arroyo's": lambda key: f"storage.aws_{key[3:].replace('-', '_')}",
            "Flink's": lambda key: key,
            "any property": lambda key: f"storage.{key}",
        }[spelling]
        uri, warehouse = f"sqlite:///{frazil.dir}/lake.db", f"s3://{minio.new_bucket()}/w"
        frazil.use(Lake([], {"uri": uri} | minio.properties))
        options = {"catalog.type": "sql", "uri": uri, "catalog.warehouse": warehouse}
        options |= {rename(key): value for key, value in given.items()} | {"namespace": "n"}
        assert self.fill(frazil, frazil.lake, "n.sink", options).location().startswith(warehouse)

    def test_glue(self, frazil, glue, minio):
        database = new_namespace()
        with GlueProxy(glue) as catalog:
            frazil.env |= AWS_ENV | {"AWS_REGION": REGION, "AWS_ENDPOINT_URL": minio.url}
            frazil.env["AWS_ENDPOINT_URL_GLUE"] = catalog.url
            frazil.use(catalog.lake())
            options = {"catalog.type": "glue", "warehouse": catalog.warehouse}
            self.fill(frazil, frazil.lake, f"{database}.sink", options | {"namespace": database})

    def test_files_and_what_has_no_effect(self, frazil):
        options = {"namespace": "n", "parquet.compression": "gzip", "parquet.row_group_size": "2MB"}
        options |= {"file_naming.prefix": "web", "multipart.max_parts": 9, "sink.version": 2}
        options |= dict.fromkeys(
            ["rolling_policy.watermark_expiration", "shuffle_by_partition.enabled"], "true"
        )
        table = self.fill(frazil, frazil.lake, "n.sink", options)
        (path,) = (local_path(task.file.file_path) for task in table.scan().plan_files())
        assert path.name.startswith("web-")
        assert pq.read_metadata(path).row_group(0).column(0).compression == "GZIP"
        assert table.properties["write.parquet.row-group-size-bytes"] == "2000000"


class TestKafkaOptions:
    @pytest.fixture
    def topic(self, kafka):
        return kafka.new_topic()

    @staticmethod
    def pipeline(options, columns="id bigint"):
        source = declare("messages", columns, {"connector": "kafka"} | options)
        sink = table(", table_name = 't', 'rolling_policy.interval' = '100ms'", columns)
        return f"{source} {sink}; INSERT INTO sink SELECT * FROM messages"

    @pytest.fixture
    def place(self, kafka, topic):
        return {"bootstrap_servers": kafka.address, "topic": topic}

    @pytest.mark.parametrize(
        ("option", "column", "message", "value"),
        [
            ({"value.format": "csv"}, "v bigint", "7", 7),
            ({"format": "raw_string"}, "value text", "a,b", "a,b"),
            ({"format": "raw_bytes"}, "v bytea", b"\xff", b"\xff"),
        ],
    )
    def test_plain_formats(self, frazil, kafka, topic, place, option, column, message, value):
        kafka.produce(topic, [message])
        once(frazil, self.pipeline(place | option, column))
        assert frazil.rows("n.t") == [{column.split()[0]: value}]

    def test_cells_go_to_the_columns_in_their_order(self, frazil, kafka, topic, place):
        kafka.produce(topic, ["007,7"])
        once(frazil, self.pipeline(place | {"format": "csv"}, '"the code" text, n int'))
        assert frazil.rows("n.t") == [{"the code": "007", "n": 7}]

    def test_default_names_pick_their_cells(self, frazil, kafka, topic, place):
        kafka.produce(topic, ["a,b,c"])
        once(frazil, self.pipeline(place | {"format": "csv"}, "column3 text, column1 text"))
        assert frazil.rows("n.t") == [{"column3": "c", "column1": "a"}]

    def test_no_default_name_ends_in_zero(self, frazil, kafka, topic, place):
        kafka.produce(topic, ["a,b"])
        once(frazil, self.pipeline(place | {"format": "csv"}, "column0 text, column1 text"))
        assert frazil.rows("n.t") == [{"column0": "a", "column1": "b"}]

    @pytest.mark.parametrize("has_keys", [True, False])
    def test_debezium(self, frazil, kafka, topic, place, has_keys):
        for op, side, number in [("c", "after", 1), ("c", "after", 2), ("d", "before", 1)]:
            key = f'{{"id": {number}}}' if has_keys else None
            kafka.produce(topic, [{"op": op, side: {"id": number}}], key=key)
        once(frazil, self.pipeline(place | {"format": "debezium_json"}, "id bigint PRIMARY KEY"))
        assert ids(frazil) == [2]

    @pytest.mark.parametrize(
        ("format", "url"),
        [
            ("avro", "schema_registry.endpoint"),
            ("protobuf", "schema_registry.endpoint"),
            ("avro-confluent", "avro-confluent.url"),
        ],
    )
    def test_a_registry(self, frazil, kafka, topic, place, format, url):
        client = SchemaRegistryClient({"url": start_registry() + API})
        context = SerializationContext(topic, MessageField.VALUE)
        if format == "protobuf":
            kind = proto_classes({"r.proto": 'syntax = "proto3"; message R { int64 id = 1; }'})["R"]
            message = ProtobufSerializer(kind, client)(kind(id=7), context)
        else:
            schema = '{"type": "record", "name": "R", "fields": [{"name": "id", "type": "long"}]}'
            message = AvroSerializer(client, schema)({"id": 7}, context)
        kafka.produce(topic, [message])
        login = {"schema_registry.api_key": "ada", "schema_registry.api_secret": "hunter2"}
        with Proxy(start_registry()) as registry:
            once(frazil, self.pipeline(place | login | {"format": format, url: registry.url + API}))
        assert ids(frazil) == [7]
        logins = {request.headers["authorization"] for request in registry.requests}
        assert logins == {f"Basic {b64encode(b'ada:hunter2').decode()}"}

    @pytest.mark.parametrize(
        ("start", "group"),
        [
            ({"source.offset": "latest"}, "source.group_id"),
            ({"source.offset": "latest"}, "source.group_id_prefix"),
            ({"scan.startup.mode": "latest-offset"}, "properties.group.id"),
        ],
    )
    def test_the_start_and_the_group(self, frazil, kafka, topic, place, start, group):
        kafka.produce(topic, [{"id": 1}])
        running = follow(frazil, self.pipeline(place | start | {group: topic}))
        running.until(lambda: frazil.exists("n.t"))
        kafka.produce(topic, [{"id": 2}])
        running.until(lambda: kafka.group_offsets(topic) == {0: 2})
        assert ids(frazil) == [2]

    @pytest.mark.parametrize(
        "names",
        [
            ("auth.protocol", "auth.mechanism", "client_configs"),
            (
                "properties.security.protocol",
                "properties.sasl.mechanism",
                "properties.ssl.ca.location",
            ),
            (
                "properties.security.protocol",
                "properties.sasl.mechanisms",
                "properties.ssl.ca.location",
            ),
        ],
    )
    def test_a_login(self, frazil, kafka, topic, names):
        start = "client.id=own, ssl.ca.location=" if "client_configs" in names else ""
        security = ("SASL_SSL", "SCRAM-SHA-256", f"{start}{kafka.certificate}")
        options = {"bootstrap_servers": kafka.addresses["SASL_SSL"], "topic": topic}
        family = "auth" if "client_configs" in names else "properties.sasl"
        options |= {f"{family}.username": USER, f"{family}.password": PASSWORD}
        kafka.produce(topic, [{"id": 1}])
        once(frazil, self.pipeline(options | dict(zip(names, security, strict=True))))
        assert ids(frazil) == [1]

    def test_a_login_for_java_is_refused_and_not_shown(self, frazil, place):
        jaas = {"properties.sasl.jaas.config": 'Module required username="a" password="hunter2";'}
        said = once(frazil, self.pipeline(place | jaas), status=2).stderr
        assert "'properties.sasl.password'" in said and "hunter2" not in said

    def test_a_pattern_and_what_has_no_effect(self, frazil, kafka, topic):
        for number, name in enumerate([topic, kafka.new_topic(name=f"{topic}-more")]):
            kafka.produce(name, [{"id": number}])
        options = {"bootstrap_servers": kafka.address, "topic-pattern": f"{topic}.*"}
        options |= {"event_time_field": "id", "watermark_field": "id", "idle_micros": 1}
        options |= {"source.read_mode": "read_committed", "value.subject": "any"}
        once(frazil, self.pipeline(options))
        assert ids(frazil) == [0, 1]

    def test_bad_data(self, frazil, kafka, topic, place):
        kafka.produce(topic, ["{broken", {"id": 1}])
        failed = once(frazil, self.pipeline(place | {"bad_data": "fail"}), status=1)
        assert "not valid JSON" in failed.stderr and ids(frazil) == []
        once(frazil, self.pipeline(place | {"bad_data": "drop"}))
        assert ids(frazil) == [1]
        assert [letter["record"] for letter in frazil.rows("n.t_dead_letters")] == [b"{broken"]
