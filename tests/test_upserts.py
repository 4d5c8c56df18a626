"""--key: one row for each key, in each way to delete."""

import pyarrow.parquet as pq
import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.proxy import Hold
from support.rest import COMMIT, RestProxy
from support.upkeep import Stream

TABLE = ("--table", "n.t")
KEY = (*TABLE, "--key", "id")
MODES = ["position", "equality", "none"]


def load(frazil, records, *flags, **options):
    frazil.write("in.jsonl", records, append=True)
    return frazil.load("in.jsonl", *flags, **options)


def rows(frazil, reader="java", order_by="id"):
    return [tuple(row.values()) for row in frazil.rows("n.t", reader, order_by=order_by)]


def totals(frazil):
    summary = frazil.table("n.t").current_snapshot().summary
    return tuple(
        int(summary[f"total-{name}"])
        for name in ("data-files", "delete-files", "position-deletes", "equality-deletes")
    )


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("mode", MODES)
def test_the_last_record_of_a_key_wins(frazil, mode, version):
    flags = (
        *KEY,
        "--deletes",
        mode,
        "--format-version",
        version,
        "--partition-by",
        "truncate(1, v)",
    )
    load(frazil, [{"id": n, "v": "a"} for n in range(5)] + [{"id": 0, "v": "a2"}], *flags)
    load(frazil, [{"id": 1, "v": "b"}, {"id": 5, "v": "b"}], *flags)
    load(frazil, [{"id": 2, "v": "c"}], *flags)
    expected = [(0, "a2"), (1, "b"), (2, "c"), (3, "a"), (4, "a"), (5, "b")]
    assert rows(frazil) == rows(frazil, "duckdb") == expected
    if mode != "equality":
        assert rows(frazil, "pyiceberg") == expected
    # The first file's two deletes are merged into one delete file.
    assert (
        totals(frazil)
        == {"position": (3, 1, 2, 0), "equality": (3, 2, 0, 3), "none": (3, 0, 0, 0)}[mode]
    )
    assert frazil.table("n.t").schema().identifier_field_names() == {"id"}


@pytest.mark.parametrize("mode", ["position", "equality", "none"])
def test_a_delayed_commit_does_not_undo_the_next_batch(frazil, mode):
    table = f"{new_namespace()}.t"
    hold = Hold()
    with RestProxy(java_rest_lake()) as catalog:
        frazil.use(catalog.lake())
        stream = Stream(frazil, table, "--key", "id", "--deletes", mode)
        stream.commit([{"id": 5, "v": "old"}])
        catalog.on(COMMIT, hold, times=1)
        stream.process.feed('{"id": 5, "v": "red"}\n')
        hold.await_request()
        stream.process.feed('{"id": 5, "v": "blue"}\n')
        hold.release()
        assert stream.process.wait()["snapshots"] == 3
    assert frazil.rows(table, "java") == [{"id": 5, "v": "blue"}]


def test_a_file_without_live_rows_leaves_the_table(frazil):
    for value in "abc":
        load(frazil, [{"id": 1, "v": value}, {"id": 2, "v": value}], *KEY)
    assert (rows(frazil), totals(frazil)) == ([(1, "c"), (2, "c")], (1, 0, 0, 0))
    assert len(list(frazil.warehouse.glob("n/t/data/*"))) == 3


KEYS = {
    "boolean": [True, False],
    "int": [-1, 2**31 - 1],
    "long": [-(2**63), 2**63 - 1],
    "decimal(20,2)": ["1.50", "-1.50"],
    "date": ["1969-12-31", "2024-02-29"],
    "time": ["00:00:00", "23:59:59.5"],
    "timestamptz": ["2024-03-01T12:00:00Z", "2024-03-01T12:00:00.000001Z"],
    "string": ["", "a\u0000b" * 20],
    "uuid": ["f79c3e09-677c-4bbd-a479-3f349cb785e7", "079c3e09-677c-4bbd-a479-3f349cb785e7"],
    "binary": ["AA==", "AAA="],
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_key_of_any_type(frazil, kind):
    first, second = KEYS[kind]
    flags = (*KEY, "--schema", f"id {kind}")
    load(frazil, [{"id": first, "v": 1}, {"id": second, "v": 2}], *flags)
    load(frazil, [{"id": first, "v": 3}], *flags)
    assert [row["v"] for row in frazil.rows("n.t", "java", order_by="v")] == [2, 3]


@pytest.mark.parametrize("mode", MODES)
def test_a_key_of_several_and_nested_columns(frazil, mode):
    flags = (*TABLE, "--key", "a, b.c", "--deletes", mode)
    load(
        frazil,
        [
            {"a": a, "b": {"c": c, "d": 0}, "v": v}
            for v, (a, c) in enumerate([("x", "yz"), ("xy", "z")])
        ],
        *flags,
    )
    load(frazil, [{"a": "xy", "b": {"c": "z", "d": 1}, "v": 2}], *flags)
    assert rows(frazil, order_by="v") == [
        ("x", {"c": "yz", "d": 0}, 0),
        ("xy", {"c": "z", "d": 1}, 2),
    ]


@pytest.mark.parametrize("together", [True, False])
def test_an_upsert_brings_a_new_column(frazil, together):
    first, second = {"id": 1, "a": 1}, {"id": 1, "a": 2, "b": "x"}
    for records in [[first, second]] if together else [[first], [second]]:
        load(frazil, records, *KEY)
    assert rows(frazil) == [(1, 2, "x")]


def test_a_key_that_is_promoted_still_matches(frazil):
    load(frazil, [{"id": 1, "v": "a"}], *KEY, "--schema", "id int")
    load(frazil, [{"id": 1, "v": "b"}, {"id": 2**40, "v": "c"}], *KEY)
    assert rows(frazil) == [(1, "b"), (2**40, "c")]


def test_a_record_without_its_key_is_a_dead_letter(frazil):
    load(frazil, [{"id": 1}, {"id": None}, {"v": 1}], *KEY)
    load(frazil, [{"id": "one"}], *KEY)
    errors = [row["error"] for row in frazil.rows("n.t_dead_letters", order_by="position")]
    assert errors == [
        'the key "id" is null',
        'the key "id" is missing',
        'the key "id" is long but the record has "one"',
    ]


@pytest.mark.parametrize("mode", MODES)
def test_a_late_older_record_does_not_win(frazil, mode):
    flags = (*KEY, "--version-column", "n", "--deletes", mode)
    load(
        frazil,
        [
            {"id": 1, "n": 5, "v": "new"},
            {"id": 1, "n": 4, "v": "old"},
            {"id": 2, "n": 5, "v": "old"},
        ],
        *flags,
    )
    load(frazil, [{"id": 1, "n": 3, "v": "older"}, {"id": 2, "n": 5, "v": "same"}], *flags)
    assert rows(frazil) == [(1, 5, "new"), (2, 5, "same")]


def test_rows_that_others_appended_twice_are_both_replaced(frazil):
    load(
        frazil,
        [{"id": 1, "v": "a"}, {"id": 1, "v": "b"}, {"id": None, "v": "none"}, {"id": 2, "v": "c"}],
        *TABLE,
    )
    load(frazil, [{"id": 1, "v": "d"}, {"id": -(2**63), "v": "least"}], *KEY)
    assert rows(frazil, order_by="v") == [(2, "c"), (1, "d"), (-(2**63), "least"), (None, "none")]


@pytest.mark.parametrize("mode", MODES)
def test_more_changes_than_fit_in_memory(frazil, mode):
    flags = (*KEY, "--deletes", mode, "--memory", "64MiB")
    model = {}
    for step in range(2):
        records = [
            {"id": n * 7919 % 30_000, "v": step * 100_000 + n, "pad": "x" * 300}
            for n in range(70_000 - step * 50_000)
        ]
        model |= {record["id"]: record["v"] for record in records}
        load(frazil, records, *flags)
    assert [row[:2] for row in rows(frazil, "duckdb")] == sorted(model.items())


@pytest.mark.parametrize("version", [2, 3])
def test_processes_upsert_into_one_table_at_once(frazil, version):
    flags = (*KEY, "--format-version", version, "--commit-interval", "1ms")
    load(frazil, [{"id": n, "v": -1} for n in range(30)], *flags)
    for part in range(3):
        for step in range(8):
            frazil.write(
                f"{part}/{step}.jsonl",
                [{"id": n, "v": step} for n in range(part, 30 - 3 * step, 3)],
            )
    for process in [frazil.start_load(part, *flags) for part in range(3)]:
        process.wait()
    assert rows(frazil) == [(n, min(7, 9 - n // 3)) for n in range(30)]


def test_the_index_follows_a_rollback_and_another_writers_delete(frazil):
    def upsert(value, *ids):
        before = frazil.table("n.t").current_snapshot().snapshot_id
        frazil.write("in.jsonl", [{"id": n, "v": value} for n in ids], append=True)
        follower.until(lambda: any(row[1] == value for row in rows(frazil, "pyiceberg")))
        return before

    load(frazil, [{"id": n, "v": "a"} for n in range(4)], *KEY)
    follower = frazil.start_load("in.jsonl", *KEY, "--follow", "--commit-interval", "1ms")
    upsert("b", 0)
    frazil.catalog.load_table("n.t").delete("id == 1")
    before = upsert("c", 2)
    frazil.catalog.load_table("n.t").manage_snapshots().rollback_to_snapshot(before).commit()
    upsert("d", 3)
    follower.stop()
    assert rows(frazil) == [(0, "b"), (2, "c"), (3, "d")]


def test_routed_tables_are_upserted(frazil):
    flags = ("--table", "n.{v}", "--key", "id")
    load(
        frazil,
        [{"id": 1, "v": "t", "n": 1}, {"id": 2, "v": "t", "n": 1}, {"id": 1, "v": "u", "n": 1}],
        *flags,
    )
    load(frazil, [{"id": 1, "v": "t", "n": 2}], *flags)
    assert rows(frazil) == [(1, "t", 2), (2, "t", 1)]
    assert frazil.rows("n.u") == [{"id": 1, "v": "u", "n": 1}]


def test_copy_on_write_keeps_row_ids(frazil):
    flags = (*KEY, "--deletes", "none", "--format-version", 3)
    load(frazil, [{"id": n} for n in range(3)], *flags)
    load(frazil, [{"id": 1}], *flags)
    files = [pq.read_table(path) for path in frazil.warehouse.glob("n/t/data/*")]
    (copy,) = [file for file in files if "_row_id" in file.column_names]
    assert [tuple(row.values()) for row in copy.to_pylist()] == [(0, 0, 1), (2, 2, 1)]


@pytest.mark.parametrize(
    ("record", "flags", "words"),
    [
        ({"id": 1.5}, KEY, "Iceberg allows in no key"),
        ({"ident": 1}, KEY, 'no record has a value for the key "id"'),
        ({"id": 1, "n": "x"}, (*KEY, "--version-column", "n"), "has to be a whole number"),
        ({"id": 1}, (*TABLE, "--deletes", "none"), "needs --key"),
        ({"id": 1}, (*TABLE, "--envelope", "upsert"), "Name them with --key"),
    ],
)
def test_a_key_that_cannot_work_is_refused(frazil, record, flags, words):
    assert words in load(frazil, [record], *flags, status=2).stderr
    assert not frazil.exists("n.t")


def test_another_key_than_the_tables_is_refused(frazil):
    load(frazil, [{"id": 1, "v": 1}], *KEY)
    assert (
        "the table's key is (id), not (v)"
        in load(frazil, [{"id": 1, "v": 2}], *TABLE, "--key", "v", status=2).stderr
    )
    frazil.load("in.jsonl", *TABLE, "--envelope", "upsert")
    assert rows(frazil) == [(1, 2)]
