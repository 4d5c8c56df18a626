"""Partitioning and sorting, as docs/tables.md states them."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.every_type import VALUES, literal
from support.inputs import json_lines
from support.paths import local_path
from support.waiting import wait_until

each_version = pytest.mark.parametrize("version", [2, 3])

TEMPORAL = ["date", "timestamp", "timestamptz"]
TRANSFORMS = {
    "{}": [kind for kind in VALUES if kind != "fixed[3]"],
    "bucket(7, {})": [kind for kind in VALUES if kind not in ("boolean", "float", "double")],
    "truncate(3, {})": [k for k in VALUES if k.startswith(("int", "long", "dec", "str", "bin"))],
    "year({})": TEMPORAL,
    "month({})": TEMPORAL,
    "day({})": TEMPORAL,
    "hour({})": TEMPORAL[1:],
    "void({})": ["long", "string"],
}


def load(frazil, rows, *flags, **options):
    return frazil.load("-", "--table", "n.t", *flags, input=json_lines(rows), **options)


def data_files(frazil):
    return [task.file for task in frazil.table("n.t").scan().plan_files()]


def read(file):
    return pq.ParquetFile(local_path(file.file_path)).read()


def ids(rows):
    return sorted(row["id"] for row in rows)


@each_version
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_every_transform_of_every_type(frazil, transform, version):
    columns = {f"c{i}": kind for i, kind in enumerate(TRANSFORMS[transform])}
    cells = [(name, value) for name, kind in columns.items() for value in VALUES[kind]]
    nulls = dict.fromkeys(columns)
    rows = [{"id": i} | nulls | {name: value} for i, (name, value) in enumerate(cells)]
    load(
        frazil,
        rows,
        *("--schema", ", ".join(f"{name} {kind}" for name, kind in columns.items())),
        *("--partition-by", ", ".join(transform.format(name) for name in columns)),
        *("--format-version", version),
        # Without bounds, only its partition can rule a file out.
        *("--property", "write.metadata.metrics.default=none"),
    )
    for reader in ("java", "pyiceberg", "duckdb"):
        assert frazil.rows("n.t", reader, order_by="id") == rows, reader

    table = frazil.table("n.t")
    for number, (name, value) in enumerate(cells):
        if isinstance(value, bytes):
            continue  # A filter has no way to spell them. The audit checks their partitions.
        where = f"{name} = {literal(value)}"
        # Java compares UUIDs as signed numbers, so it misreads the range of a manifest.
        if (transform, columns[name]) != ("{}", "uuid"):
            assert ids(frazil.java.rows("n.t", where)) == [number], where
        # PyIceberg's filters miss these partitions in Java's tables too.
        if transform != "{}" or columns[name] not in ("double", "uuid"):
            assert table.scan(where, ("id",)).to_arrow()["id"].to_pylist() == [number], where
    if transform != "void({})":
        assert len(frazil.java.files("n.t", f"c1 = {literal(VALUES[columns['c1']][-1])}")) == 1


def test_truncation_counts_letters_and_rounds_down(frazil):
    rows = [{"s": "żółwie", "n": -1, "d": Decimal("-0.01")}]
    by = "truncate(3, s), truncate(10, n), truncate(50, d)"
    load(frazil, rows, "--schema", "d decimal(4,2)", "--partition-by", by)
    [file] = data_files(frazil)
    assert [file.partition[i] for i in range(3)] == ["żół", -10, Decimal("-0.50")]


@pytest.mark.parametrize("transform", ["t", "bucket(7, t)", "year(t)", "day(t)", "hour(t)"])
def test_nanosecond_timestamps(frazil, transform):
    moments = {
        "1969-12-31T23:59:59.999999999": -1,
        "2024-03-01T00:00:00.000000001": 1709251200 * 10**9 + 1,
    }
    flags = ("--schema", "t timestamp_ns", "--format-version", "3", "--partition-by", transform)
    load(frazil, [{"t": text} for text in moments], *flags)
    for text, ticks in moments.items():
        assert len(frazil.java.files("n.t", f"t = '{text}'")) == 1
        if transform != "t":  # Neither library reads these rows, even where Java wrote them.
            assert frazil.java.rows("n.t", f"t = '{text}'") == [{"t": ticks}]
            assert {"t": ticks} in frazil.rows("n.t")


def test_folders_name_the_partition_and_stay_inside_the_table(frazil, reader):
    rows = [
        {"id": 1, "at": datetime(2024, 3, 1, 23, tzinfo=UTC), "geo": {"a b": "../x y"}},
        {"id": 2, "at": None, "geo": {"a b": None}},
        {"id": 3, "at": datetime(1969, 12, 31, 1, tzinfo=UTC), "geo": {"a b": "é" * 500}},
    ]
    load(frazil, rows, "--partition-by", 'hours(at), geo."a b" as place')
    assert frazil.rows("n.t", reader, order_by="id") == rows
    data = frazil.warehouse / "n/t/data"
    long, *others = sorted(str(file.parent.relative_to(data)) for file in data.rglob("*.parquet"))
    assert long.startswith("at_hour=1969-12-31-01/place=%C3%A9")
    assert others == ["at_hour=2024-03-01-23/place=..%2Fx%20y", "at_hour=null/place=null"]


def test_a_rescued_value_goes_to_the_null_partition(frazil):
    rows = [{"id": 1, "day": "2024-03-01"}, {"id": 2, "day": "soon"}]
    load(frazil, rows, "--schema", "day date", "--partition-by", "month(day)")
    assert frazil.rows("n.t", "java", where="day is null") == [
        {"day": None, "id": 2, "_rescued": '{"day":"soon"}'}
    ]


def test_a_partition_column_may_widen(frazil):
    load(frazil, [{"n": 1}], "--schema", "n int", "--partition-by", "n, bucket(4, n)")
    load(frazil, [{"n": 1}, {"n": 2**40}])
    for reader in ("java", "pyiceberg"):
        assert frazil.rows("n.t", reader, where="n = 1") == [{"n": 1}] * 2
        assert frazil.rows("n.t", reader, where="n > 1") == [{"n": 2**40}]


@pytest.mark.parametrize(
    ("flag", "terms", "words"),
    [
        ("--partition-by", "day(att)", 'did you mean "at"'),
        ("--partition-by", "hour(at)", "needs a timestamp column"),
        ("--partition-by", "day(at), month(at)", "keep the finer one"),
        ("--partition-by", "bucket(0, id)", "a number from 1"),
        ("--partition-by", "day(at) as id", "is taken"),
        ("--partition-by", "code", "partition by a bucket"),
        ("--sort-by", "tags.element", "inside a list"),
    ],
)
def test_a_wrong_term_makes_no_table(frazil, flag, terms, words):
    rows = [{"id": 1, "at": date(2024, 3, 1), "tags": ["a"]}]
    assert words in load(frazil, rows, flag, terms, "--schema", "code fixed[2]", status=2).stderr
    assert not frazil.exists("n.t")


def test_later_loads_follow_the_table_and_cannot_change_it(frazil):
    load(frazil, [{"id": 1, "k": 1}], "--partition-by", "k, bucket(1, id)", "--sort-by", "id desc")
    load(frazil, [{"id": 2, "k": 2}], "--partition-by", "bucket(id, 1), K")
    load(frazil, [{"id": 3, "k": 3}, {"id": 4, "k": 3}])
    error = load(frazil, [{"id": 5}], "--partition-by", "id", status=2).stderr
    assert "partitioned by k, bucket(1, id)" in error
    assert "sorted by id desc" in load(frazil, [{"id": 5}], "--sort-by", "id", status=2).stderr
    found = {file.partition[0]: read(file)["id"].to_pylist() for file in data_files(frazil)}
    assert found == {1: [1], 2: [2], 3: [4, 3]}


@pytest.mark.parametrize(
    ("direction", "descending", "nulls_first"),
    [
        ("", False, True),
        ("desc", True, False),
        ("nulls last", False, False),
        ("desc nulls first", True, True),
    ],
)
def test_sorts_by_every_type(frazil, direction, descending, nulls_first):
    columns = {f"c{i}": kind for i, kind in enumerate(VALUES)}
    cells = [(name, value) for name, kind in columns.items() for value in VALUES[kind]]
    rows = [dict.fromkeys(columns) | {name: value} for name, value in cells]
    random.Random(1).shuffle(rows)
    load(
        frazil,
        rows,
        *("--schema", ", ".join(f"{name} {kind}" for name, kind in columns.items())),
        *("--sort-by", ", ".join(f"{name} {direction}" for name in columns)),
    )

    def rank(name, value):
        if value is None:
            return -100 if nulls_first else 100
        return VALUES[columns[name]].index(value) * (-1 if descending else 1)

    rows.sort(key=lambda row: [rank(*cell) for cell in row.items()])
    assert frazil.rows("n.t", "java") == rows
    assert [file.sort_order_id for file in data_files(frazil)] == [1]


def test_sorts_by_a_transform_and_keeps_the_order_of_ties(frazil):
    rows = [{"id": i, "o": {"n": n}} for i, n in enumerate([15, 3, 11, -1, 7])]
    load(frazil, rows, "--sort-by", "truncate(10, o.n)")
    assert [row["o"]["n"] for row in frazil.rows("n.t")] == [-1, 3, 7, 15, 11]


def scattered(frazil, count, partitions):
    """Writes rows of about 1 KiB whose `k` comes in random order, and returns `k` of each id."""
    keys = random.Random(3).choices(range(partitions), k=count)
    table = pa.table({"id": range(count), "k": keys, "text": pa.repeat("x" * 1000, count)})
    pq.write_table(table, frazil.dir / "in.parquet")
    return keys


def peak_memory(frazil, *arguments):
    """Loads into n.t, and returns the most bytes that the process held, apart from its code."""
    process = frazil.start_load(*arguments, "--table", "n.t")
    wait_until(lambda: not process.note_memory())
    process.wait()
    return process.peak_memory - process.mapped_files


@pytest.mark.measures_memory
@pytest.mark.parametrize("flags", [(), ("--sort-by", "id desc")], ids=["unsorted", "sorted"])
def test_scattered_partitions_make_one_file_each_within_the_memory(frazil, flags):
    keys = scattered(frazil, 300_000, partitions=300)
    peak = peak_memory(frazil, "in.parquet", "--partition-by", "k", "--memory", "128MiB", *flags)
    assert peak <= 128 << 20

    expected = {}
    for number, key in enumerate(keys):
        expected.setdefault(key, []).append(number)
    files = data_files(frazil)
    assert len(files) == 300
    for file in files:
        assert read(file)["id"].to_pylist() == expected[file.partition[0]][:: -1 if flags else 1]


def test_sorted_files_do_not_overlap(frazil):
    keys = scattered(frazil, 40_000, partitions=10**9)
    small = ("--memory", "16MiB", "--property", "write.target-file-size-bytes=50000")
    frazil.load("in.parquet", "--table", "n.t", "--sort-by", "k", *small)
    files = sorted(read(file)["k"].to_pylist() for file in data_files(frazil))
    assert len(files) > 2
    assert [key for file in files for key in file] == sorted(keys)
    assert len(frazil.java.files("n.t", f"k = {keys[0]}")) == 1


def test_a_spill_that_fails_names_its_folder_and_commits_nothing(frazil):
    scattered(frazil, 40_000, partitions=100)
    flags = ("--table", "n.t", "--partition-by", "k", "--memory", "16MiB")
    error = frazil.load("in.parquet", *flags, env={"TMPDIR": "/proc"}, status=1).stderr
    assert "/proc" in error and "TMPDIR" in error
    assert frazil.count("n.t") == 0
