"""Parquet and Avro files as input."""

import io
import json
import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.avro import logical, record

ID = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
NOON = datetime(2024, 3, 1, 12)
INSTANT = NOON.replace(tzinfo=UTC)
WIDE = "-0." + "0" * 30 + "1" * 15


def parquet(columns, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, **options)
    return out.getvalue()


def avro(schema, records, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, records, **options)
    return out.getvalue()


def rescued(frazil):
    return [json.loads(row["_rescued"] or "{}") for row in frazil.rows("n.t")]


def load(frazil, content, *flags, **options):
    name = f"input-{len(list(frazil.dir.glob('input-*')))}"  # The content tells the format.
    frazil.write(name, content)
    return frazil.load(name, "--table", "n.t", *flags, **options)


# The Arrow type, a value, the Iceberg type and, if it differs, the value that is read back.
PARQUET_TYPES = {
    "bool": (pa.bool_(), True, "boolean"),
    "i8": (pa.int8(), -128, "int"),
    "u16": (pa.uint16(), 65535, "int"),
    "i32": (pa.int32(), -(2**31), "int"),
    "u32": (pa.uint32(), 2**32 - 1, "long"),
    "i64": (pa.int64(), 2**63 - 1, "long"),
    "u64": (pa.uint64(), 2**64 - 1, "decimal(20,0)"),
    "f16": (pa.float16(), 1.5, "float"),
    "f32": (pa.float32(), -math.inf, "float"),
    "f64": (pa.float64(), 0.1, "double"),
    "d32": (pa.decimal32(5, 2), Decimal("-1.25"), "decimal(5,2)"),
    "d128": (pa.decimal128(38, 2), Decimal("9" * 36 + ".99"), "decimal(38,2)"),
    "d256": (pa.decimal256(20, 9), Decimal("-0.000000001"), "decimal(20,9)"),
    "wide": (pa.decimal256(50, 45), Decimal(WIDE), "string", WIDE),
    "date": (pa.date32(), date(1969, 12, 31), "date"),
    "date64": (pa.date64(), date(2024, 3, 1), "date"),
    "time_ms": (pa.time32("ms"), time(1, 2, 3, 4000), "time"),
    "time_ns": (pa.time64("ns"), 1999, "time", time(microsecond=1)),
    "ts_ms": (pa.timestamp("ms"), NOON, "timestamp"),
    "ts_zone": (pa.timestamp("us", "Asia/Tokyo"), INSTANT, "timestamptz"),
    "duration": (pa.duration("ms"), timedelta(seconds=2), "long", 2000),
    "code": (pa.string(), "2024-03-01", "string"),
    "large": (pa.large_string(), "żółw", "string"),
    "view": (pa.string_view(), "longer than twelve bytes", "string"),
    "json": (pa.json_(), '{"a": 1}', "string"),
    "dictionary": (pa.dictionary(pa.int8(), pa.string()), "red", "string"),
    "binary": (pa.binary(), b"\xff\x00", "binary"),
    "fixed": (pa.binary(3), b"abc", "fixed[3]"),
    "uuid": (pa.uuid(), ID.bytes, "uuid", ID),
    "list": (pa.list_(pa.int32()), [1, None], ["int"]),
    "large_list": (pa.large_list(pa.uint8()), [255], ["int"]),
    "map": (pa.map_(pa.int32(), pa.string()), {1: "a", 2: None}, ("int", "string")),
    "small_map": (pa.map_(pa.int8(), pa.list_(pa.int8())), {1: [2]}, ("int", ["int"])),
    "struct": (pa.struct({"a": pa.list_(pa.int64())}), {"a": [1]}, {"a": ["long"]}),
    "small_struct": (pa.struct({"a": pa.int16()}), {"a": 1}, {"a": "int"}),
}


def test_every_parquet_type(frazil, reader):
    columns = {name: pa.array([case[1], None], case[0]) for name, case in PARQUET_TYPES.items()}
    columns["pair"] = pa.array([[1, 2], [3, 4]], pa.list_(pa.int64(), 2))
    columns["nothing"] = pa.nulls(2)
    assert load(frazil, parquet(columns))["rescued"] == 0

    types = {name: case[2] for name, case in PARQUET_TYPES.items()}
    values = {name: case[3] if case[3:] else case[1] for name, case in PARQUET_TYPES.items()}
    assert frazil.types("n.t") == types | {"pair": ["long"]}
    assert frazil.rows("n.t", reader, order_by="i8") == [
        values | {"pair": [1, 2]},
        dict.fromkeys(values) | {"pair": [3, 4]},
    ]


def test_nanoseconds_are_rounded_down_in_version_2_and_kept_in_3(frazil):
    ticks = [1709294400123456789, -1]
    load(frazil, parquet({"t": pa.array(ticks, pa.timestamp("ns", "UTC"))}))
    assert [row["t"] for row in frazil.rows("n.t")] == [
        INSTANT.replace(microsecond=123456),
        datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
    ]
    frazil.load("input-0", "--table", "n.v3", "--format-version", "3")
    assert frazil.types("n.v3") == {"t": "timestamptz_ns"}
    assert [row["t"] for row in frazil.rows("n.v3", "java")] == ticks


def test_int96_is_an_instant_of_any_year(frazil):
    far = datetime(9999, 12, 31, tzinfo=UTC)
    columns = {"n": [{"a": 1, "t": [far]}], "t": [datetime(1, 1, 1, tzinfo=UTC)]}
    load(frazil, parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False))
    assert frazil.types("n.t") == {"n": {"a": "long", "t": ["timestamptz"]}, "t": "timestamptz"}
    assert frazil.rows("n.t") == pa.table(columns).to_pylist()


def test_nan_is_a_value_and_no_bound(frazil):
    load(frazil, parquet({"x": [math.nan, 1.0, None]}))
    assert repr([row["x"] for row in frazil.rows("n.t")]) == "[nan, 1.0, None]"
    assert len(frazil.rows("n.t", "java", where="x is nan")) == 1


@pytest.mark.parametrize(
    ("kind", "values", "stored", "kept"),
    [
        ("long", [3.0, 2.5], 3, 2.5),
        ("long", [1.0, math.nan], 1, "NaN"),
        ("long", pa.array([1, 2**63], pa.uint64()), 1, 2**63),
        ("int", [7, 2**31], 7, 2**31),
        ("int", ["7", "seven"], 7, "seven"),
        ("double", [2**53, 2**53 + 1], 2.0**53, 2**53 + 1),
        ("decimal(4,1)", [Decimal("1.50"), Decimal("1.55")], Decimal("1.5"), 1.55),
        ("decimal(4,1)", [999, 1000], Decimal(999), 1000),
        ("date", [datetime(2024, 3, 1), NOON], date(2024, 3, 1), "2024-03-01T12:00:00"),
        ("timestamp", [None, 20240301], None, 20240301),
        (
            "timestamp",
            pa.array([0, 2**62], pa.timestamp("ms")),
            datetime(1970, 1, 1),
            "4611686018427387.904000000",
        ),
        ("time", pa.array([0, -1], pa.int64()).view(pa.time64("us")), time(), "-0.000001000"),
        ("string", pa.array([b"a", b"\xff"]).view(pa.string()), "a", "/w=="),
        ("string", [b"a", b"\xff"], "a", "/w=="),
        ("uuid", [ID.bytes, b"short"], ID, "c2hvcnQ="),
        ("boolean", [None, 1], None, 1),
        ("long", [None, {"a": [date(2024, 3, 1)]}], None, {"a": ["2024-03-01"]}),
    ],
)
def test_a_value_is_exact_or_rescued(frazil, kind, values, stored, kept):
    assert load(frazil, parquet({"v": values}), "--schema", f"v {kind}")["rescued"] == 1
    assert [row["v"] for row in frazil.rows("n.t")] == [stored, None]
    assert rescued(frazil) == [{}, {"v": kept}]


def test_later_files_evolve_the_table(frazil):
    load(frazil, parquet({"n": pa.array([1], pa.int32()), "s": [{"a": 1}], "text": ["x"]}))
    load(frazil, parquet({"S": [{"b": "x", "A": 2}], "n": [2**40], "text": [[1.5]], "new": [True]}))
    assert frazil.rows("n.t", order_by="n") == [
        {"n": 1, "s": {"a": 1, "b": None}, "text": "x", "new": None},
        {"n": 2**40, "s": {"a": 2, "b": "x"}, "text": "[1.5]", "new": True},
    ]


def test_files_of_one_load_may_disagree(frazil):
    frazil.write("in/a.parquet", parquet({"id": [1], "v": [1]}))
    frazil.write("in/b.avro", avro(record("r", id="int", v="double"), [{"id": 2, "v": 2.5}]))
    frazil.write("in/c.csv", "PAR1,id\nx,3\n")
    frazil.load("in", "--table", "n.t")
    assert frazil.rows("n.t", order_by="id") == [
        {"id": 1, "v": 1.0, "PAR1": None},
        {"id": 2, "v": 2.5, "PAR1": None},
        {"id": 3, "v": None, "PAR1": "x"},
    ]


def test_maps_and_structs_fill_each_other(frazil):
    pairs = pa.array([{"1": 5, "x": 6}], pa.map_(pa.string(), pa.int64()))
    columns = {"m": [{"a": 1}], "s": pairs, "k": pairs}
    load(frazil, parquet(columns), "--schema", "m map<string,int>, s struct<x:int>, k map<int,int>")
    assert frazil.rows("n.t") == [
        {"m": {"a": 1}, "s": {"x": 6, "1": 5}, "k": {1: 5}, "_rescued": '{"k.x":6}'}
    ]


def test_repeated_and_surplus_columns_are_rescued(frazil):
    table = pa.table([[1], [2], [3], [4]], names=["a", "A", "b", "c"])
    load(frazil, parquet(table), "--max-columns", "2")
    assert frazil.rows("n.t") == [{"a": 1, "b": 3, "_rescued": '{"A":2,"c":4}'}]


def test_a_null_in_a_required_column_is_a_dead_letter(frazil):
    content = parquet({"id": [1, None, 3], "v": ["a", "b", "c"]})
    load(frazil, content, "--schema", "id long not null")
    assert frazil.rows("n.t") == [{"id": 1, "v": "a"}, {"id": 3, "v": "c"}]
    [letter] = frazil.rows("n.t_dead_letters")
    assert (letter["position"], letter["record"]) == ("row 2", b'{"id":null,"v":"b"}')


def test_a_narrow_file_fills_a_wide_table(frazil):
    wide = ", ".join(f"c{i} decimal(38,0)" for i in range(300))
    rows = [{"id": i, "s": {"l": [i] * (i % 3)} if i % 5 else None} for i in range(12_000)]
    load(frazil, parquet(pa.Table.from_pylist(rows)), "--schema", wide)
    assert frazil.table("n.t").scan(selected_fields=("id", "s")).to_arrow().to_pylist() == rows


ADDRESS = record("geo.Address", city="string")
PAIR = record("pair", key="int", value="string")
NODE = record("Node", n="int", next=["null", "Node"])
AVRO_TYPES = {
    "boolean": ("boolean", True, "boolean"),
    "int": ("int", -(2**31), "int"),
    "long": ("long", 2**63 - 1, "long"),
    "float": ("float", 1.5, "float"),
    "double": ("double", 0.1, "double"),
    "bytes": ("bytes", b"\xff", "binary"),
    "string": ("string", "007", "string"),
    "fixed": ({"type": "fixed", "name": "f", "size": 2}, b"ab", "fixed[2]"),
    "enum": ({"type": "enum", "name": "e", "symbols": ["A", "B"]}, "B", "string"),
    "decimal": (
        logical("bytes", "decimal", precision=9, scale=2),
        Decimal("-1.29"),
        "decimal(9,2)",
    ),
    "fixed_decimal": (
        {"type": "fixed", "name": "d", "size": 20, "logicalType": "decimal", "precision": 38},
        Decimal(-5),
        "decimal(38,0)",
    ),
    "wide": (logical("bytes", "decimal", precision=77, scale=45), Decimal(WIDE), "string", WIDE),
    "uuid": (logical("string", "uuid"), ID, "uuid"),
    "fixed_uuid": (logical("fixed", "uuid", name="u", size=16), ID.bytes, "uuid", ID),
    "date": (logical("int", "date"), date(1969, 12, 31), "date"),
    "time_ms": (logical("int", "time-millis"), time(1, 2, 3, 4000), "time"),
    "time_us": (logical("long", "time-micros"), time(1, 2, 3, 4), "time"),
    "ts_ms": (logical("long", "timestamp-millis"), INSTANT, "timestamptz"),
    "ts_ns": (logical("long", "timestamp-nanos"), 1709294400 * 10**9 + 999, "timestamptz", INSTANT),
    "local": (logical("long", "local-timestamp-micros"), 1709294400 * 10**6, "timestamp", NOON),
    "strange": (logical("long", "fortnights"), 3, "long"),
    "array": ({"type": "array", "items": ["null", "long"]}, [1, None], ["long"]),
    "map": ({"type": "map", "values": "int"}, {"a": 1}, ("string", "int")),
    "pairs": (
        logical("array", "map", items=PAIR),
        [{"key": 1, "value": "a"}],
        ("int", "string"),
        {1: "a"},
    ),
    "record": (ADDRESS, {"city": "Oslo"}, {"city": "string"}),
    "number": (["int", "long"], 1, "long"),
    "choice": (
        ["long", "geo.Address"],
        5,
        {"long": "long", "Address": {"city": "string"}},
        {"long": 5, "Address": None},
    ),
    "recursive": (
        NODE,
        {"n": 1, "next": {"n": 2, "next": None}},
        {"n": "int", "next": "string"},
        {"n": 1, "next": '{"n":2,"next":null}'},
    ),
}


def test_every_avro_type(frazil, reader):
    fields = {
        name: ["null", *(case[0] if isinstance(case[0], list) else [case[0]])]
        for name, case in AVRO_TYPES.items()
    }
    given = {name: case[1] for name, case in AVRO_TYPES.items()}
    assert load(frazil, avro(record("r", **fields), [given, dict.fromkeys(given)]))["rescued"] == 0

    values = {name: case[3] if case[3:] else case[1] for name, case in AVRO_TYPES.items()}
    assert frazil.types("n.t") == {name: case[2] for name, case in AVRO_TYPES.items()}
    assert frazil.rows("n.t", reader, order_by="int") == [values, dict.fromkeys(values)]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2"])
def test_avro_codecs(frazil, codec):
    load(frazil, avro("long", range(5000), codec=codec, sync_interval=1000))
    assert frazil.rows("n.t") == [{"value": i} for i in range(5000)]


def test_avro_values_that_break_their_logical_type_are_rescued(frazil):
    fields = {"u": logical("string", "uuid"), "d": logical("bytes", "decimal", precision=2)}
    load(
        frazil,
        avro(record("r", **fields), [{"u": "none", "d": b"\x7f"}]),
        "--schema",
        "d decimal(2,0)",
    )
    assert rescued(frazil) == [{"u": "none", "d": 127}]


ROWS = [{"id": i, "tags": [str(i)] * (i % 3), "o": {"x": i / 2}} for i in range(3000)]
ROW = record("r", id="long", tags={"type": "array", "items": "string"}, o=record("o", x="double"))
FILES = {
    "parquet": lambda: parquet(pa.Table.from_pylist(ROWS), row_group_size=700),
    "avro": lambda: avro(ROW, ROWS, sync_interval=2000),
}
each_format = pytest.mark.parametrize("kind", FILES)


@each_format
def test_loads_once_and_from_standard_input(frazil, kind):
    load(frazil, FILES[kind]())
    assert frazil.load("input-0", "--table", "n.t")["records"] == 0
    frazil.load("-", "--table", "n.piped", input=FILES[kind]())
    assert frazil.rows("n.t") == frazil.rows("n.piped") == ROWS


@each_format
def test_a_file_that_is_cut_short_is_an_error(frazil, kind):
    result = load(frazil, FILES[kind]()[:-9], status=1)
    assert "input-0" in result.stderr and kind in result.stderr.lower()
    assert frazil.count("n.t") == 0


def test_an_unknown_avro_codec_is_named(frazil):
    assert '"xz"' in load(frazil, avro("long", [1], codec="xz"), status=1).stderr


@each_format
def test_damage_never_crashes(frazil, kind):
    chance = random.Random(7)
    whole = FILES[kind]()
    for _ in range(25):
        damaged = bytearray(whole)
        for _ in range(3):  # Schemas and offsets lie at the two ends.
            damaged[chance.randrange(-1500, 400)] ^= 1 << chance.randrange(8)
        assert load(frazil, bytes(damaged), "--dry-run", status=None).status in (0, 1, 2)
