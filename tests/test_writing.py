"""Data files, table properties and modes, as docs/tables.md states them."""

import math
import random
import re
from datetime import date

import pyarrow.parquet as pq
import pytest
from pyiceberg.conversions import from_bytes

from support.duck import connection
from support.every_type import LONGER_THAN_A_BOUND, VALUES, literal
from support.inputs import json_lines
from support.parquet_pages import DATA_PAGE, DATA_PAGE_V2, page_kinds
from support.paths import local_path

each_version = pytest.mark.parametrize("version", [2, 3])

COLUMNS = {f"c{i}": kind for i, kind in enumerate(VALUES)}
SCHEMA = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
# Row N has the Nth value of each type, or null.
ROWS = [
    {"id": i} | {name: [*VALUES[kind], *[None] * 8][i] for name, kind in COLUMNS.items()}
    for i in range(8)
]


def load(frazil, rows, *flags, **options):
    return frazil.load("-", "--table", "n.t", *flags, input=json_lines(rows), **options)


def properties(settings):
    return [f"--property=write.{key}={value}" for key, value in settings.items()]


def data_files(frazil):
    files = [task.file for task in frazil.table("n.t").scan().plan_files()]
    return sorted(files, key=lambda file: file.file_path)


def path_of(file):
    return str(local_path(file.file_path))


def row_groups(file):
    footer = pq.read_metadata(path_of(file))
    return [footer.row_group(i) for i in range(footer.num_row_groups)]


def ids(rows):
    return sorted(row["id"] for row in rows)


def noise(count):
    """Rows that take some 25 bytes each in a file."""
    chance = random.Random(5)
    return [{"id": i, "text": chance.randbytes(20).hex()} for i in range(count)]


@each_version
def test_every_type(frazil, reader, version):
    result = load(frazil, ROWS, "--schema", SCHEMA, "--format-version", version)
    assert result["rescued"] == 0
    assert frazil.metadata("n.t")["format-version"] == version
    assert frazil.types("n.t") == COLUMNS | {"id": "long"}
    assert frazil.rows("n.t", reader) == ROWS


@each_version
def test_every_type_at_depth(frazil, reader, version):
    struct = f"struct<id: long, {SCHEMA}>"
    rows = [
        {"s": ROWS[1], "l": [ROWS, [None], []], "m": {"a": ROWS[2], "": None}},
        {"s": None, "l": [], "m": {}},
        {"s": ROWS[7], "l": None, "m": None},
    ]
    if reader == "pyiceberg":
        rows.pop()  # It reads a null list or map of structs as an empty one.
    schema = f"s {struct}, l list<list<{struct}>>, m map<string, {struct}>"
    load(frazil, rows, "--schema", schema, "--format-version", version)
    assert frazil.rows("n.t", reader) == rows


def test_the_types_of_version_3(frazil):
    rows = [{"t": "1969-12-31T23:59:59.999999999", "z": "2024-03-01T05:30:00.000000001+05:30"}]
    flags = ("--schema", "t timestamp_ns, z timestamptz_ns, u unknown")
    assert "--format-version 3" in load(frazil, rows, *flags, status=2).stderr
    load(frazil, rows, *flags, "--format-version", "3")
    for reader in ("java", "pyiceberg"):
        assert frazil.rows("n.t", reader) == [{"t": -1, "z": 1709251200 * 10**9 + 1, "u": None}]


@each_version
@pytest.mark.parametrize("reader", ["java", "pyiceberg"])
def test_bounds_never_hide_a_row(frazil, reader, version):
    flags = (
        "--schema",
        SCHEMA,
        "--format-version",
        version,
        *properties({"parquet.row-group-limit": 2}),
    )
    for part in (ROWS[:1], ROWS[1:4], ROWS[4:]):
        load(frazil, part, *flags)
    table = frazil.table("n.t")

    def found(where):
        if reader == "java":
            return ids(frazil.java.rows("n.t", where))
        return sorted(table.scan(where, ("id",)).to_arrow()["id"].to_pylist())

    for name, kind in COLUMNS.items():
        if (reader, kind) == ("java", "uuid"):
            continue  # See test_java_finds_every_uuid.
        values = VALUES[kind]
        assert found(f"{name} is null") == list(range(len(values), 8)), kind
        if isinstance(values[0], bytes):
            continue  # A filter has no way to spell them. The audit checks their bounds.
        for number, value in enumerate(values):
            assert found(f"{name} = {literal(value)}") == [number], (kind, value)
        if kind not in ("boolean", "uuid"):
            assert found(f"{name} < {literal(values[1])}") == [0], kind
            assert found(f"{name} > {literal(values[1])}") == list(range(2, len(values))), kind
            assert len(frazil.java.files("n.t", f"{name} = {literal(values[0])}")) == 1, kind


@pytest.mark.xfail(reason="Java compares UUIDs as signed numbers, and fails on its own files too")
def test_java_finds_every_uuid(frazil):
    load(frazil, [{"u": value} for value in VALUES["uuid"]], "--schema", "u uuid")
    for value in VALUES["uuid"]:
        assert frazil.java.rows("n.t", f"u = '{value}'") == [{"u": value}]


def test_pyiceberg_finds_a_nan_beside_a_number(frazil):
    load(frazil, [{"x": math.nan}, {"x": 1.5}])
    assert len(frazil.rows("n.t", where="x is nan")) == 1


def test_nan_infinity_and_the_two_zeros(frazil):
    load(frazil, [{"x": math.nan}, {"x": -0.0}])
    load(frazil, [{"x": math.nan}])
    load(frazil, [{"x": -math.inf}, {"x": math.inf}])
    for reader in ("java", "pyiceberg"):
        found = sorted(repr(row["x"]) for row in frazil.rows("n.t", reader))
        assert found == ["-0.0", "-inf", "inf", "nan", "nan"]
        assert frazil.rows("n.t", reader, where="x < -1.5") == [{"x": -math.inf}]
    assert (
        len(frazil.java.rows("n.t", "x is nan")) == len(frazil.java.files("n.t", "x is nan")) == 2
    )


@pytest.mark.parametrize("group_bytes", [50_000, 10**8])
def test_files_roll_at_the_target_size(frazil, group_bytes):
    rows = noise(50_000)
    sizes = {"target-file-size-bytes": 200_000, "parquet.row-group-size-bytes": group_bytes}
    load(frazil, rows, *properties(sizes))
    *full, last = files = data_files(frazil)
    assert len(full) >= 4
    assert all(160_000 <= file.file_size_in_bytes <= 240_000 for file in full)
    assert last.file_size_in_bytes <= 240_000
    assert [row for file in files for row in pq.read_table(path_of(file)).to_pylist()] == rows


def test_row_groups_end_at_their_size_or_their_rows(frazil):
    load(frazil, noise(20_000), *properties({"parquet.row-group-size-bytes": 100_000}))
    *full, _ = row_groups(*data_files(frazil))
    sizes = [sum(group.column(i).total_compressed_size for i in (0, 1)) for group in full]
    assert len(sizes) >= 3 and all(40_000 <= size <= 120_000 for size in sizes)

    load(frazil, noise(2500), "--mode", "replace", *properties({"parquet.row-group-limit": 1000}))
    assert [group.num_rows for group in row_groups(*data_files(frazil))] == [1000, 1000, 500]


@pytest.mark.parametrize(
    ("settings", "kind", "least", "most"),
    [
        ({}, DATA_PAGE, 1, 1),
        ({"parquet.page-row-limit": 2500}, DATA_PAGE, 4, 5),
        # The column has 440,000 bytes.
        ({"parquet.page-size-bytes": 50_000, "parquet.dict-size-bytes": 1000}, DATA_PAGE, 5, 12),
        ({"parquet.page-size-bytes": 50_000}, DATA_PAGE, 5, 12),
        ({"parquet.page-version": "v2"}, DATA_PAGE_V2, 1, 1),
    ],
)
def test_pages(frazil, settings, kind, least, most):
    rows = noise(10_000)
    load(frazil, rows, *properties(settings))
    [file] = data_files(frazil)
    [group] = row_groups(file)
    pages = page_kinds(path_of(file), group.column(1))
    assert set(pages) == {kind} and least <= len(pages) <= most
    assert frazil.rows("n.t", "java") == frazil.rows("n.t") == rows


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_nulls_and_small_integers_keep_their_places_across_pages(frazil, share):
    chance = random.Random(3)
    makers = {
        "count": lambda: chance.choice([-1, 0, 7, 2**15 - 1, 2**15, 2**40]),
        "word": lambda: chance.choice(["a", "bb", ""]),
        "flag": lambda: chance.random() < 0.5,
        "list": lambda: [chance.randrange(9) for _ in range(chance.randrange(7))],
    }
    rows = [
        {"id": i}
        | {name: make() if chance.random() < share else None for name, make in makers.items()}
        for i in range(5000)
    ]
    load(
        frazil, rows, *properties({"parquet.page-row-limit": 777, "parquet.row-group-limit": 2001})
    )
    assert frazil.rows("n.t", "java", order_by="id") == frazil.rows("n.t", order_by="id") == rows


def test_only_repeated_values_get_a_dictionary(frazil):
    rows = [row | {"colour": f"colour {row['id'] % 500}"} for row in noise(10_000)]
    load(frazil, rows)
    [group] = row_groups(*data_files(frazil))
    assert [group.column(i).has_dictionary_page for i in (1, 2)] == [False, True]

    load(frazil, rows, "--mode", "replace", *properties({"parquet.dict-size-bytes": 100}))
    assert frazil.rows("n.t", "java") == frazil.rows("n.t") == rows


@pytest.mark.parametrize(
    "codec", [None, "snappy", "gzip", "brotli", "lz4", "lz4_raw", "uncompressed"]
)
def test_codecs(frazil, codec):
    rows = noise(100)
    load(frazil, rows, *properties({"parquet.compression-codec": codec} if codec else {}))
    query = "SELECT DISTINCT lower(compression) FROM parquet_metadata(?)"
    [file] = data_files(frazil)
    assert connection().execute(query, [path_of(file)]).fetchall() == [(codec or "zstd",)]
    assert frazil.rows("n.t") == rows
    if codec not in ("brotli", "lz4"):  # Java needs further libraries for these.
        assert frazil.rows("n.t", "java") == rows


def test_a_higher_level_makes_a_smaller_file(frazil):
    chance = random.Random(2)
    words = [chance.randbytes(3).hex() for _ in range(300)]
    rows = [{"text": " ".join(chance.choices(words, k=10))} for _ in range(3000)]
    sizes = []
    for level in (-5, 15):
        load(frazil, rows, "--mode", "replace", *properties({"parquet.compression-level": level}))
        sizes += [file.file_size_in_bytes for file in data_files(frazil)]
    assert sizes[1] < sizes[0] * 0.8


def metrics(frazil):
    """For each column that has any: its count of values, and its bounds."""
    [file] = data_files(frazil)
    schema = frazil.table("n.t").schema()
    return {
        schema.find_column_name(id): (
            count,
            *(
                from_bytes(schema.find_type(id), bounds[id])
                for bounds in (file.lower_bounds, file.upper_bounds)
                if id in (bounds or {})
            ),
        )
        for id, count in (file.value_counts or {}).items()
    }


def test_metrics_modes(frazil):
    modes = {"a": "none", "b": "counts", "c": "truncate(2)", "o.d": "full"}
    text = LONGER_THAN_A_BOUND
    row = dict.fromkeys(["a", "b", "c", "usual"], text) | {"o": {"d": text}}
    load(frazil, [row], *properties({f"metadata.metrics.column.{k}": v for k, v in modes.items()}))
    assert metrics(frazil) == {
        "b": (1,),
        "c": (1, "si", "sj"),
        "o.d": (1, text, text),
        "usual": (1, "sixteen letters,", "sixteen letters-"),
    }
    assert frazil.java.rows("n.t", " and ".join(f"{name} = '{text}'" for name in modes)) == [row]


def test_a_wide_table_has_metrics_for_its_first_and_its_sorted_columns(frazil):
    row = {f"c{i}": i for i in range(110)}
    load(frazil, [row], "--sort-by", "c105")
    assert metrics(frazil) == {f"c{i}": (1, i, i) for i in [*range(100), 105]}
    load(frazil, [row], "--mode", "replace", *properties({"metadata.metrics.default": "counts"}))
    assert metrics(frazil) == dict.fromkeys(row, (1,)) | {"c105": (1, 105, 105)}


def test_statistics_can_be_left_out_of_the_footer(frazil):
    load(frazil, noise(10), *properties({"parquet.stats-enabled.column.text": "false"}))
    frazil.skip_audit("n.t")  # It would miss the bounds.
    [group] = row_groups(*data_files(frazil))
    assert [group.column(i).is_stats_set for i in (0, 1)] == [True, False]


def test_bloom_filters_pass_what_is_there_and_stop_the_rest(frazil):
    rows = noise(5000)
    settings = {"parquet.bloom-filter-enabled.column.text": "true", "parquet.row-group-limit": 2500}
    load(frazil, rows, *properties(settings))
    [file] = data_files(frazil)

    def excluded(column, value):
        query = (
            "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, ?, ?) ORDER BY row_group_id"
        )
        return [
            hit for (hit,) in connection().execute(query, [path_of(file), column, value]).fetchall()
        ]

    assert not any(excluded("text", row["text"])[row["id"] // 2500] for row in rows[::100])
    assert sum(sum(excluded("text", f"absent {i}")) for i in range(50)) >= 95
    assert excluded("id", -1) == [False, False]


def test_bloom_filters_of_every_type_hide_no_row_from_java(frazil):
    settings = {f"parquet.bloom-filter-enabled.column.{name}": "true" for name in COLUMNS}
    load(frazil, ROWS[:2], "--schema", SCHEMA, *properties(settings))
    for name, kind in COLUMNS.items():
        if not isinstance(value := VALUES[kind][1], bytes):
            assert frazil.java.rows("n.t", f"{name} = {literal(value)}") == [ROWS[1]], kind


def test_bloom_filters_take_their_size_from_the_properties(frazil):
    def size(settings):
        settings = {f"parquet.bloom-filter-{key}": value for key, value in settings.items()}
        load(frazil, noise(10_000), "--mode", "replace", *properties(settings))
        query = "SELECT max(bloom_filter_length) FROM parquet_metadata(?)"
        return connection().execute(query, [path_of(*data_files(frazil))]).fetchone()[0]

    usual = size({"enabled.column.id": "true"})
    assert size({"fpp.column.id": 0.00001}) > usual
    assert size({"ndv.column.id": 100}) < usual
    assert 4096 <= size({"ndv.column.id": 10**6, "max-bytes": 4096}) < 4200


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ({"data.path": "{}/out/"}, r"/out/k=1/[^/]+"),
        ({"object-storage.enabled": "true"}, r"/warehouse/n/t/data/([01]{4}/){3}[01]{8}/k=1/[^/]+"),
        (
            {
                "object-storage.enabled": "true",
                "object-storage.partitioned-paths": "false",
                "data.path": "{}/out",
            },
            r"/out/([01]{4}/){3}[01]{8}/n/t/[^/]+",
        ),
    ],
)
def test_where_files_go(frazil, settings, pattern):
    settings = {key: value.format(f"file://{frazil.dir}") for key, value in settings.items()}
    load(frazil, [{"k": 1}], "--partition-by", "k", *properties(settings))
    assert re.fullmatch(pattern, path_of(*data_files(frazil)).removeprefix(str(frazil.dir)))
    assert frazil.rows("n.t", "java") == [{"k": 1}]


@pytest.mark.parametrize(
    "setting",
    [
        "write.target-file-size-bytes=0",
        "write.parquet.compression-codec=lzo",
        "write.parquet.compression-level=99",
        "write.parquet.bloom-filter-fpp.column.id=2",
        "write.metadata.metrics.default=all",
        "write.format.default=orc",
        "write.data.path=relative",
        "write.avro.compression-codec=xz",
        "write.metadata.compression-codec=zstd",
        "write.metadata.previous-versions-max=many",
        "write.metadata.path=relative",
        "write.summary.partition-limit=all",
        "commit.retry.num-retries=often",
    ],
)
def test_a_wrong_property_is_named_and_never_stored(frazil, setting):
    key = setting.split("=")[0]
    assert key in load(frazil, [{"id": 1}], "--property", setting, status=2).stderr
    assert not frazil.exists("n.t")
    load(frazil, [{"id": 2}])
    assert key in load(frazil, [{"id": 3}], "--property", setting, status=2).stderr
    load(frazil, [{"id": 4}])
    assert ids(frazil.rows("n.t")) == [2, 4]


def test_no_committed_file_ever_changes(frazil):
    seen = {}
    for number in range(3):
        load(frazil, [{"id": number, "k": "same"}], "--partition-by", "k")
        files = (frazil.warehouse / "n/t").rglob("*.*")
        now = {path: path.read_bytes() for path in files if path.name != "version-hint.text"}
        assert seen.items() < now.items()
        seen = now
    assert ids(frazil.rows("n.t")) == [0, 1, 2]


@each_version
def test_replace_is_one_snapshot_and_keeps_the_history(frazil, reader, version):
    load(
        frazil,
        [{"id": 1, "k": 1}, {"id": 2, "k": 2}],
        "--partition-by",
        "k",
        "--format-version",
        version,
    )
    rows = [{"id": i, "k": 2 + i % 2} for i in range(3, 20_000)]
    result = load(
        frazil, rows, "--mode", "replace", "--commit-interval", "1ms", "--memory", "16MiB"
    )
    assert result["snapshots"] == 1
    assert frazil.rows("n.t", reader, order_by="id") == rows
    before, after = frazil.metadata("n.t")["snapshots"]
    assert (after["summary"]["operation"], after["summary"]["deleted-records"]) == (
        "overwrite",
        "2",
    )
    assert ids(frazil.java.rows("n.t", snapshot=before["snapshot-id"])) == [1, 2]


def test_replace_with_no_rows_empties_the_table(frazil, reader):
    load(frazil, [{"id": 1}])
    frazil.write("none.csv", "id\n")
    frazil.load("none.csv", "--table", "n.t", "--mode", "replace")
    assert frazil.rows("n.t", reader) == []


def test_a_failed_replace_leaves_the_table_as_it_was(frazil):
    load(frazil, [{"id": 1}])
    before = set(frazil.warehouse.rglob("*.parquet"))
    frazil.write("in.jsonl", json_lines(noise(30_000)) + "{broken\n")
    flags = ("--mode", "replace", "--on-bad-record", "fail", "--memory", "16MiB")
    frazil.load("in.jsonl", "--table", "n.t", *flags, status=1)
    assert frazil.rows("n.t") == [{"id": 1}]
    assert set(frazil.warehouse.rglob("*.parquet")) == before


@each_version
def test_a_branch_starts_from_main_and_leaves_it_alone(frazil, reader, version):
    load(frazil, [{"id": 1}], "--format-version", version)
    load(frazil, [{"id": 2}], "--branch", "audit")
    load(frazil, [{"id": 3}])
    assert ids(frazil.rows("n.t", reader, branch="audit")) == [1, 2]
    load(frazil, [{"id": 4}], "--branch", "audit", "--mode", "replace")
    assert ids(frazil.rows("n.t", reader, branch="audit")) == [4]
    assert ids(frazil.rows("n.t", reader)) == [1, 3]


def test_a_new_table_may_start_on_a_branch(frazil):
    load(frazil, [{"id": 1}], "--branch", "audit")
    assert frazil.java.rows("n.t") == frazil.rows("n.t") == []
    assert frazil.rows("n.t", "java", branch="audit") == [{"id": 1}]


def test_each_row_of_version_3_has_its_own_id(frazil):
    def batch(numbers):
        return [{"id": i, "k": i % 3} for i in numbers]

    load(frazil, batch(range(10)), "--partition-by", "k", "--format-version", "3")
    first = frazil.java.rows("n.t", lineage=True)
    load(frazil, batch(range(10, 15)))
    rows = frazil.java.rows("n.t", lineage=True)
    assert sorted(row["_row_id"] for row in rows) == list(range(15))
    assert all(row in rows for row in first)
    sequences = {row["id"]: row["_last_updated_sequence_number"] for row in rows}
    assert sequences == {i: 1 + i // 10 for i in range(15)}
    assert frazil.metadata("n.t")["next-row-id"] == 15


def test_a_default_fills_a_missing_field_but_not_a_null(frazil):
    frazil.java.create("n.t", {"id": "long", "n": "int default 9"}, version=3)
    load(frazil, [{"id": 1, "n": None}, {"id": 2, "n": 9}, {"id": 3}])
    frazil.java.add_column("n.t", "day", 'date not null default "2024-03-01"')
    frazil.write("a.csv", "id,n\n4,\n5\n")
    frazil.load("a.csv", "--table", "n.t")
    for reader in ("java", "pyiceberg"):
        assert frazil.rows("n.t", reader, order_by="id") == [
            {"id": id, "n": n, "day": date(2024, 3, 1)}
            for id, n in enumerate([None, 9, 9, None, 9], 1)
        ]
