"""Each format of messages. Confluent's serializers write those that use a real registry."""

import json
import struct
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support.avro import logical, record
from support.proxy import Proxy, answer, lose_request
from support.registry import API, proto_classes, start_registry

NOON = datetime(2026, 3, 1, 12, 0, 0, 250_000, tzinfo=UTC)
USING = "USING CONFLUENT SCHEMA REGISTRY CONNECTION csr"


class Stream:
    """One topic, on its way to the table n.t."""

    def __init__(self, frazil, kafka):
        self.frazil, self.kafka = frazil, kafka
        self.topic = kafka.new_topic()
        self.prelude = ""

    def send(self, *values, **message):
        self.kafka.produce(self.topic, values, **message)

    def write(self, format, **options):
        self.frazil.write(
            "p.sql", self.prelude + self.kafka.pipeline(self.topic, format=format, **options)
        )

    def rows(self, format, order_by="id", **options):
        self.write(format, **options)
        self.frazil.run("run", "p.sql", "--once")
        return self.frazil.rows("n.t", order_by=order_by)

    def dead_letters(self):
        letters = self.frazil.rows("n.t_dead_letters", order_by="position")
        assert {letter["source"] for letter in letters} == {self.topic}
        return [(letter["record"], letter["error"]) for letter in letters]

    def expect_dead_letters(self, *expected):
        letters = self.dead_letters()
        assert [record for record, _ in letters] == [record for record, _ in expected]
        for (_, error), (_, words) in zip(letters, expected, strict=True):
            assert words in error


class RegisteredStream(Stream):
    def __init__(self, frazil, kafka):
        super().__init__(frazil, kafka)
        self.origin = start_registry()
        self.client = SchemaRegistryClient({"url": self.origin + API})
        self.use(self.origin + API)

    def use(self, url, more=""):
        self.prelude = f"CREATE CONNECTION csr TO CONFLUENT SCHEMA REGISTRY (URL = '{url}'{more});"

    def encode(self, serializer, value, field=MessageField.VALUE):
        return serializer(value, SerializationContext(self.topic, field))

    def avro(self, schema, value, field=MessageField.VALUE, references=()):
        text = Schema(json.dumps(schema), "AVRO", list(references))
        return self.encode(AvroSerializer(self.client, text), value, field)

    def reference(self, name, schema, kind, references=()):
        subject = f"{self.topic} {name}"
        self.client.register_schema(subject, Schema(json.dumps(schema), kind, list(references)))
        return SchemaReference(name, subject, 1)


@pytest.fixture
def stream(frazil, kafka):
    return Stream(frazil, kafka)


@pytest.fixture
def registered(frazil, kafka):
    return RegisteredStream(frazil, kafka)


class TestPlain:
    def test_json(self, stream):
        stream.send(
            {"id": 1},
            b'{\n  "id": 2,\n  "a": {"b": [1]}\n}\n',
            b'{"id":',
            b"",
            None,
            b"[1]",
            b"{} {}",
        )
        assert stream.rows("FORMAT JSON") == [{"id": 1, "a": None}, {"id": 2, "a": {"b": [1]}}]
        stream.expect_dead_letters(
            (b'{"id":', "not valid JSON"),
            (b"", "not valid JSON"),
            (b"", "tombstone"),
            (b"[1]", "not a JSON object"),
            (b"{} {}", "the end of the record"),
        )

    def test_csv(self, stream):
        stream.send(
            '1;"a;""b""\nc";2026-03-01\r\n', "2;;", "3", "4;a;;b", '5;"a', "6\n7", b"8;\xff"
        )
        columns = "(id int, note text, day date)"
        assert stream.rows("FORMAT CSV DELIMITED BY ';'", columns=columns) == [
            {"id": 1, "note": 'a;"b"\nc', "day": date(2026, 3, 1)},
            {"id": 2, "note": None, "day": None},
            {"id": 3, "note": None, "day": None},
        ]
        stream.expect_dead_letters(
            (b"4;a;;b", "has 4 cells"),
            (b'5;"a', "never closed"),
            (b"6\n7", "more than one"),
            (b"8;\xff", "UTF-8"),
        )

    def test_csv_without_names(self, stream):
        stream.send("1,a", "2,b,0.5")
        assert stream.rows("FORMAT CSV", "column1") == [
            {"column1": 1, "column2": "a", "column3": None},
            {"column1": 2, "column2": "b", "column3": 0.5},
        ]

    def test_text(self, stream):
        stream.send("2026-03-01", "", b"\xff")
        assert stream.rows("FORMAT TEXT", "text") == [{"text": ""}, {"text": "2026-03-01"}]
        stream.expect_dead_letters((b"\xff", "FORMAT BYTES"))

    def test_bytes(self, stream):
        stream.send(b"\xff\x00", key=b"\xfe")
        rows = stream.rows("KEY FORMAT BYTES VALUE FORMAT BYTES INCLUDE KEY", "data")
        assert rows == [{"data": b"\xff\x00", "key": b"\xfe"}]


class TestInclude:
    def test_every_part(self, stream):
        millis = int(NOON.timestamp() * 1000)
        headers = [("h", b"old"), ("none", None), ("h", b"new")]
        stream.send("no row")
        stream.send({"id": 1}, key="2026-03-01", timestamp=millis, headers=headers)
        stream.send({"id": 2}, timestamp=millis)
        parts = "KEY, PARTITION AS p, OFFSET, TIMESTAMP, HEADERS"
        parts += ", HEADER 'h' AS h, HEADER 'h' AS b BYTES"
        first, second = stream.rows(f"FORMAT JSON INCLUDE {parts}")
        common = {"p": 0, "timestamp": NOON}
        listed = [{"key": key, "value": value} for key, value in headers]
        assert first == common | {
            "id": 1,
            "key": "2026-03-01",
            "offset": 1,
            "headers": listed,
            "h": "new",
            "b": b"new",
        }
        assert second == common | {
            "id": 2,
            "key": None,
            "offset": 2,
            "headers": [],
            "h": None,
            "b": None,
        }
        types = stream.frazil.types("n.t")
        assert list(types) == ["id", "key", "p", "offset", "timestamp", "headers", "h", "b"]
        assert (types["p"], types["offset"], types["timestamp"]) == ("int", "long", "timestamptz")

    def test_a_key_that_is_no_text_is_rescued(self, stream):
        stream.send({"id": 1}, key=b"\xff")
        assert stream.rows("FORMAT JSON INCLUDE KEY") == [
            {"id": 1, "key": None, "_rescued": '{"key":"/w=="}'}
        ]

    def test_a_field_of_the_same_name(self, stream):
        stream.send({"id": 1, "offset": "mine"}, {"id": 2})
        assert stream.rows("FORMAT JSON INCLUDE OFFSET") == [{"id": 2, "offset": 1}]
        stream.expect_dead_letters((b'{"id": 1, "offset": "mine"}', "another name with AS"))


class TestAvro:
    def test_a_bare_decimal_has_no_length(self, registered):
        schema = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
        registered.send(registered.avro(schema, b"\x02\x05"))
        assert registered.rows(f"FORMAT AVRO {USING}", "value") == [{"value": Decimal("5.17")}]

    def test_logical_types(self, registered):
        cases = {
            "id": ("int", 1, "int"),
            "price": (
                logical("bytes", "decimal", precision=9, scale=2),
                Decimal("-12.30"),
                "decimal(9,2)",
            ),
            "day": (logical("int", "date"), NOON.date(), "date"),
            "at": (logical("long", "timestamp-millis"), NOON, "timestamptz"),
            "local": (
                logical("long", "local-timestamp-micros"),
                NOON.replace(tzinfo=None),
                "timestamp",
            ),
            "clock": (logical("int", "time-millis"), NOON.time(), "time"),
            "uuid": (logical("string", "uuid"), uuid.uuid4(), "uuid"),
            "colour": ({"type": "enum", "name": "C", "symbols": ["RED"]}, "RED", "string"),
            "never": (["null", "double"], None, "double"),
            "tags": ({"type": "array", "items": "string"}, ["a"], ["string"]),
            "counts": ({"type": "map", "values": "long"}, {"a": 1}, ("string", "long")),
        }
        row = {name: case[1] for name, case in cases.items()}
        registered.send(registered.avro(record("R", **{n: c[0] for n, c in cases.items()}), row))
        assert registered.rows(f"FORMAT AVRO {USING}") == [row]
        assert registered.frazil.types("n.t") == {name: case[2] for name, case in cases.items()}

    def test_many_versions_in_one_batch_and_the_next(self, registered):
        versions = [
            (record("R", id="int", old="string"), {"old": "a"}),
            (record("R", geo=record("G", lat="float"), id="int"), {"geo": {"lat": 0.5}}),
            (
                record("R", id="long", geo=record("G", lat="double", city="string")),
                {"geo": {"lat": 0.1, "city": "Bonn"}},
            ),
        ]

        def send(n, version):
            schema, value = versions[version]
            registered.send(registered.avro(schema, value | {"id": n}))

        for n in range(4):
            send(n, n % 2)
        registered.rows(f"FORMAT AVRO {USING}")
        send(2**40, 2)
        send(4, 0)
        old, new = {"old": "a", "geo": None}, {"old": None, "geo": {"lat": 0.5, "city": None}}
        assert registered.rows(f"FORMAT AVRO {USING}") == [
            *((new if n % 2 else old) | {"id": n} for n in range(5)),
            {"id": 2**40, "old": None} | versions[2][1],
        ]

    def test_references_and_keys(self, registered):
        city = registered.reference("x.City", record("x.City", name="string"), "AVRO")
        address = registered.reference(
            "x.Address", record("x.Address", city="x.City"), "AVRO", [city]
        )
        value = {"id": 1, "home": {"city": {"name": "Bonn"}}}
        encoded = registered.avro(
            record("x.R", id="int", home="x.Address"), value, references=[address]
        )
        registered.send(encoded, key=registered.avro({"type": "long"}, 7, MessageField.KEY))
        registered.send(encoded, key="plain")
        rows = registered.rows(f"KEY FORMAT AVRO {USING} VALUE FORMAT AVRO {USING} INCLUDE KEY")
        assert rows == [value | {"key": 7}]
        registered.expect_dead_letters((encoded, "the key: it does not begin with a schema's id"))

    def test_bad_messages_among_many_good_ones(self, registered):
        schema = record("R", id="int", text="string")
        serializer = AvroSerializer(registered.client, json.dumps(schema))
        rows = [{"id": n, "text": "x" * 500} for n in range(3000)]
        good = [registered.encode(serializer, row) for row in rows]
        other = registered.reference(
            "other", {"$schema": "http://json-schema.org/draft-07/schema#"}, "JSON"
        )
        other_id = registered.client.get_latest_version(other.subject).schema_id
        bad = [
            (good[0][:-1], "runs past the end"),
            (good[0] + b"!", "1 bytes are left"),
            (b"{}", "does not begin with a schema's id"),
            (b"\0\x7f\0\0\0", "schema 2130706432: the registry does not have it"),
            (b"\0" + struct.pack(">i", other_id), "it is JSON"),
        ]
        registered.send(*good[:1500], *(message for message, _ in bad), *good[1500:])
        assert registered.rows(f"FORMAT AVRO {USING}") == rows
        registered.expect_dead_letters(*bad)


class TestProtobuf:
    @staticmethod
    def encode(registered, message):
        serializer = ProtobufSerializer(type(message), registered.client)
        return registered.encode(serializer, message)

    def test_types(self, registered):
        text = """syntax = "proto3";
            import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
            import "google/protobuf/struct.proto"; import "google/type/date.proto";
            import "google/type/timeofday.proto"; import "confluent/meta.proto";
            import "confluent/type/decimal.proto";
            message Row {
              enum Colour { NONE = 0; RED = 1; }
              message Item { sint64 n = 1; }
              int32 id = 1; uint64 big = 2; optional string note = 3; bytes raw = 4;
              Colour colour = 5; repeated Item items = 6; map<int32, string> names = 7;
              oneof choice { bool flag = 8; float ratio = 9; }
              google.protobuf.Timestamp at = 10; google.protobuf.Int64Value maybe = 11;
              google.protobuf.Struct free = 12; google.type.Date day = 13;
              google.type.TimeOfDay clock = 14; Row parent = 15;
              confluent.type.Decimal price = 16 [(confluent.field_meta) = {
                params: [{key: "precision", value: "9"}, {key: "scale", value: "2"}]}];
            }"""
        row = proto_classes({"row.proto": text})["Row"]
        same = {
            "id": 1,
            "big": 2**64 - 1,
            "note": "",
            "raw": b"\xff",
            "colour": "RED",
            "items": [{"n": -1}],
            "names": {7: "a"},
            "ratio": 0.5,
        }
        full = row(
            **same,
            at={"seconds": int(NOON.timestamp()), "nanos": 250_000_999},
            maybe={"value": 0},
            free={"a": [True]},
            day={"year": 2026, "month": 3, "day": 1},
            clock={"hours": 12, "minutes": 5},
            parent={"id": 9},
            price={"value": (-1230).to_bytes(2, signed=True), "scale": 2},
        )
        registered.send(self.encode(registered, full), self.encode(registered, row(id=2, colour=5)))
        first, second = registered.rows(f"FORMAT PROTOBUF {USING}")
        assert first == same | {
            "flag": None,
            "at": NOON,
            "maybe": 0,
            "free": '{"a":[true]}',
            "day": NOON.date(),
            "clock": time(12, 5),
            "parent": '{"id":9}',
            "price": Decimal("-12.30"),
        }
        present = {name: value for name, value in second.items() if value is not None}
        assert present == {"id": 2, "big": 0, "raw": b"", "colour": "5", "items": [], "names": {}}

    def test_references_indexes_and_bad_messages(self, registered):
        shared = f"{registered.topic}.proto"
        classes = proto_classes(
            {
                shared: 'syntax = "proto3"; package geo; message Point { double lat = 1; }',
                "main.proto": f"""syntax = "proto3"; import "{shared}";
                message First {{ int32 id = 1; }}
                message Second {{ message Inner {{ int32 id = 1; geo.Point at = 2; }} }}""",
            }
        )
        first = self.encode(registered, classes["First"](id=1))
        inner = self.encode(registered, classes["Second"].Inner(id=2, at={"lat": 0.5}))
        assert inner[5:8] == b"\x04\x02\x00"
        bad = [
            (first[:-1], "not a valid First"),
            (first[:5] + b"\x02\x08", "no message at the index"),
        ]
        registered.send(first + b"\x78\x01", inner, *(message for message, _ in bad))
        unknown = '{"_unknown_fields":[{"message":"First","bytes":"eAE="}]}'
        assert registered.rows(f"FORMAT PROTOBUF {USING}") == [
            {"id": 1, "at": None, "_rescued": unknown},
            {"id": 2, "at": {"lat": 0.5}, "_rescued": None},
        ]
        registered.expect_dead_letters(*bad)


def test_json_schema(registered):
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    point = draft | {"type": "object", "properties": {"lat": {"type": "number"}}}
    reference = registered.reference("point.json", point, "JSON")
    schema = draft | {
        "title": "Row",
        "type": "object",
        "definitions": {"moment": {"type": "string", "format": "date-time"}},
        "properties": {
            "id": {"type": "integer"},
            "code": {"type": "string"},
            "at": {"$ref": "#/definitions/moment"},
            "geo": {"$ref": "point.json"},
            "never": {"oneOf": [{"type": "null"}, {"type": "boolean"}]},
            "counts": {"type": "object", "additionalProperties": {"type": ["integer", "null"]}},
            "children": {"type": "array", "items": {"$ref": "#"}},
        },
    }
    serializer = JSONSerializer(Schema(json.dumps(schema), "JSON", [reference]), registered.client)
    value = {"id": 1, "code": "2026-03-01", "geo": {"lat": 3}, "counts": {"a": 1}, "more": True}
    registered.send(registered.encode(serializer, value | {"at": NOON.isoformat()}))
    assert registered.rows(f"FORMAT JSON {USING}") == [value | {"at": NOON, "never": None}]
    assert registered.frazil.types("n.t") == {
        "id": "long",
        "code": "string",
        "at": "timestamptz",
        "geo": {"lat": "double"},
        "never": "boolean",
        "counts": ("string", "long"),
        "more": "boolean",
    }


class TestRegistry:
    SCHEMA = record("R", id="int")

    def test_an_outage_delays_records(self, registered, frazil):
        registered.send(registered.avro(self.SCHEMA, {"id": 1}))
        with Proxy(registered.origin) as proxy:
            not_yet = answer(404, {"error_code": 40403})  # As from a replica that lags.
            rules = [proxy.on("", fault, times=1) for fault in (not_yet, answer(503), lose_request)]
            registered.use(proxy.url + API, ", USERNAME = 'me', PASSWORD = 'pw'")
            assert registered.rows(f"FORMAT AVRO {USING}") == [{"id": 1}]
            assert [rule.hits for rule in rules] == [1, 1, 1]
            assert proxy.seen()[-1].headers["authorization"] == "Basic bWU6cHc="
        assert not frazil.exists("n.t_dead_letters")

    def test_a_stop_during_an_outage_loses_nothing(self, registered, frazil):
        registered.send(registered.avro(self.SCHEMA, {"id": 1}))
        with Proxy(registered.origin) as proxy:
            proxy.on("", answer(500))
            registered.use(proxy.url + API)
            registered.write(f"FORMAT AVRO {USING}")
            process = frazil.start("run", "p.sql")
            process.until(lambda: "records wait" in process.stderr)
            process.stop(status=None)
        registered.use(registered.origin + API)
        assert registered.rows(f"FORMAT AVRO {USING}") == [{"id": 1}]

    def test_a_wrong_setting_makes_no_dead_letter(self, registered, frazil):
        registered.send(registered.avro(self.SCHEMA, {"id": 1}))
        with Proxy(registered.origin) as proxy:
            proxy.on("", answer(401))
            for url, fix in [(registered.origin, "Check URL"), (proxy.url, "PASSWORD")]:
                registered.use(url)
                registered.write(f"FORMAT AVRO {USING}")
                assert fix in frazil.run("run", "p.sql", "--once", status=1).stderr
                assert fix in frazil.run("check", "p.sql", status=1).stdout
        assert not frazil.exists("n.t_dead_letters")

    def test_a_guid_in_a_header(self, registered):
        """This registry has no GUIDs, so a proxy gives the schema one."""
        guid = str(uuid.uuid4())
        reply = {"id": 1, "guid": guid, "schema": json.dumps(self.SCHEMA)}
        with Proxy(registered.origin) as proxy:
            proxy.on(f"POST /subjects/|GET /schemas/guids/{guid}", answer(200, reply))
            client = SchemaRegistryClient({"url": proxy.url})
            in_header = {"schema.id.serializer": header_schema_id_serializer}
            serializer = AvroSerializer(client, reply["schema"], conf=in_header)
            context = SerializationContext(registered.topic, MessageField.VALUE, [])
            registered.send(serializer({"id": 1}, context), headers=context.headers)
            registered.use(proxy.url)
            assert registered.rows(f"FORMAT AVRO {USING}") == [{"id": 1}]
