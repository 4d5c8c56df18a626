"""CALL system.* and frazil maintain. test_spark.py runs them on Spark's tables."""

import json
import random
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from support.paths import local_path
from support.upkeep import age, files_in, head, load_each, totals

OFF = ("--maintenance", "off")
ALL = "options => map('rewrite-all', 'true')"


def call(frazil, procedure, *arguments):
    (row,) = frazil.sql(f"CALL system.{procedure}({', '.join(["'n.t'", *arguments])})")
    return row


def file_rows(frazil):
    paths = (task.file.file_path for task in frazil.table("n.t").scan().plan_files())
    return [pq.ParquetFile(local_path(path)).read().to_pylist() for path in paths]


def by_id(frazil, reader="pyiceberg"):
    return frazil.rows("n.t", reader, order_by="id")


def test_bin_packing_takes_the_files_that_are_asked_for(frazil):
    batches = [[{"id": 2 * n, "p": "a"}, {"id": 2 * n + 1, "p": "b"}] for n in range(5)]
    load_each(frazil, batches, "--partition-by", "p", *OFF)
    rows = by_id(frazil)
    tasks = frazil.table("n.t").scan(row_filter="p = 'a'").plan_files()
    size = sum(task.file.file_size_in_bytes for task in tasks)
    for idle in ("min_file_size_bytes => 1", "options => map('min-input-files', 6)"):
        assert call(frazil, "rewrite_data_files", idle)["rewritten_data_files_count"] == 0
    assert call(frazil, "rewrite_data_files", "where => 'p = ''a'''") == {
        "rewritten_data_files_count": 5,
        "added_data_files_count": 1,
        "rewritten_bytes_count": size,
        "failed_data_files_count": 0,
        "removed_delete_files_count": 0,
    }
    assert sorted(map(len, file_rows(frazil))) == [1, 1, 1, 1, 1, 5]
    snapshots = totals(frazil, "n.t")["snapshots"]
    parts = "options => map('rewrite-all', 'true', 'partial-progress.enabled', 'true')"
    assert call(frazil, "rewrite_data_files", parts)["added_data_files_count"] == 2
    assert totals(frazil, "n.t")["snapshots"] == snapshots + 2
    assert by_id(frazil) == rows


def rewrite(frazil, options, *arguments):
    """How many data files it has read, and how many it has written."""
    pairs = ", ".join(f"'{key}', '{value}'" for key, value in options.items())
    counts = call(frazil, "rewrite_data_files", f"options => map({pairs})", *arguments)
    return counts["rewritten_data_files_count"], counts["added_data_files_count"]


def test_sizes_choose_the_files_and_their_groups(frazil):
    rows = [{"id": n} for n in range(6)]
    load_each(frazil, ([row] for row in rows), *OFF)
    size = max(task.file.file_size_in_bytes for task in frazil.table("n.t").scan().plan_files())
    assert rewrite(frazil, {"min-file-size-bytes": 1}) == (0, 0)
    pairs = {"max-file-group-size-bytes": 2 * size, "min-input-files": 2}
    parts = {"partial-progress.enabled": "true", "partial-progress.max-commits": 2}
    assert rewrite(frazil, pairs | parts) == (6, 3)
    assert totals(frazil, "n.t")["snapshots"] == 6 + 2
    assert rewrite(frazil, {"min-file-size-bytes": 0}, "max_file_size_bytes => 1000000") == (0, 0)
    assert rewrite(frazil, {"min-file-size-bytes": 0, "max-file-size-bytes": 10}) == (3, 1)
    assert rewrite(frazil, {"min-file-size-bytes": 0}, "max_file_size_bytes => 10") == (1, 1)
    assert by_id(frazil) == rows


@pytest.mark.parametrize(
    ("option", "too_high", "reached"),
    [("delete-file-threshold", 2, 1), ("delete-ratio-threshold", 0.21, 0.2)],
)
def test_deletes_choose_the_files(frazil, option, too_high, reached):
    load_each(frazil, [[{"id": n} for n in range(10)]], *OFF)
    frazil.sql("DELETE FROM n.t WHERE id < 2")
    assert rewrite(frazil, {option: too_high}) == (0, 0)
    assert rewrite(frazil, {option: reached}) == (1, 1)
    assert file_rows(frazil) == [[{"id": n} for n in range(2, 10)]]


def test_what_only_tunes_spark_is_taken(frazil):
    rows = [{"id": n} for n in range(5)]
    load_each(frazil, ([row] for row in rows), *OFF)
    numbers = """max-concurrent-file-group-rewrites partial-progress.max-failed-commits
        compression-factor shuffle-partitions-per-file var-length-contribution max-output-size"""
    options = dict.fromkeys(numbers.split(), 2) | {"rewrite-job-order": "bytes-asc"}
    options |= {"use-starting-sequence-number": "false", "remove-dangling-deletes": "true"}
    assert rewrite(frazil, options, "strategy => 'binpack'") == (5, 1)
    call(frazil, "rewrite_manifests", "use_caching => true")
    tuning = "max_concurrent_deletes => 2, stream_results => true, clean_expired_metadata => true"
    call(frazil, "expire_snapshots", "older_than => now()", tuning)
    assert (totals(frazil, "n.t")["snapshots"], file_rows(frazil)) == (1, [rows])


def test_sorting_and_z_order(frazil):
    rng = random.Random(7)
    rows = [{"id": n, "x": rng.random(), "y": f"{rng.randrange(10**6):06}"} for n in range(60_000)]
    load_each(frazil, [rows[:30_000], rows[30_000:]], *OFF)
    call(frazil, "rewrite_data_files", "'sort'", "'x DESC'", ALL)
    assert file_rows(frazil) == [sorted(rows, key=lambda row: -row["x"])]

    frazil.sql("ALTER TABLE n.t SET PROPERTIES ('write.parquet.row-group-size-bytes' = 16384)")
    small = "options => map('rewrite-all', 'true', 'target-file-size-bytes', '40000')"
    call(frazil, "rewrite_data_files", "strategy => 'sort'", "sort_order => 'zorder(x, y)'", small)
    files = len(frazil.java.files("n.t"))
    assert files >= 8
    for where in ("x < 0.1", "y < '100000'"):
        assert len(frazil.java.files("n.t", where)) <= files * 0.6
    assert by_id(frazil) == rows


def test_equality_deletes_are_applied(frazil):
    batches = [[{"id": n, "v": v} for n in range(v, 4)] for v in range(3)]
    load_each(frazil, batches, "--key", "id", "--deletes", "equality", *OFF)
    rows = by_id(frazil, "java")
    assert call(frazil, "rewrite_data_files")["removed_delete_files_count"] >= 2
    assert totals(frazil, "n.t")["deletes"] == 0
    assert by_id(frazil) == rows


def test_position_deletes_and_manifests_are_gathered(frazil):
    load_each(frazil, [[{"id": n} for n in range(first, first + 5)] for first in (0, 5)], *OFF)
    for where in ("id < 2", "id = 2 or id = 7"):
        frazil.java.delete_positions("n.t", where, per_partition=True)
    counts = call(frazil, "rewrite_position_delete_files")
    assert (counts["rewritten_delete_files_count"], counts["added_delete_files_count"]) == (2, 2)
    assert call(frazil, "rewrite_position_delete_files")["rewritten_delete_files_count"] == 0
    assert call(frazil, "rewrite_manifests")["rewritten_manifests_count"] >= 2
    assert totals(frazil, "n.t")["manifests"] == 2
    assert by_id(frazil, "java") == [{"id": n} for n in (3, 4, 5, 6, 8, 9)]


def test_expiry_deletes_what_its_dry_run_says(frazil):
    load_each(frazil, ([{"id": n}] for n in range(4)), "--mode", "replace", *OFF)
    second = frazil.table("n.t").snapshots()[1].snapshot_id
    before = files_in(frazil.warehouse)
    assert set(call(frazil, "expire_snapshots").values()) == {0}
    arguments = ("older_than => now() + INTERVAL 1 DAY", "retain_last => 3")
    planned = call(frazil, "expire_snapshots", *arguments, "dry_run => true")
    assert files_in(frazil.warehouse) == before
    assert call(frazil, "expire_snapshots", *arguments) == planned
    assert planned["deleted_data_files_count"] == planned["deleted_manifest_lists_count"] == 1
    assert len(before - files_in(frazil.warehouse)) == sum(planned.values())
    call(frazil, "expire_snapshots", f"snapshot_ids => array({second})")
    assert totals(frazil, "n.t")["snapshots"] == 2
    assert by_id(frazil) == [{"id": n} for n in range(4)]


def test_orphans_are_listed_and_removed(frazil):
    load_each(frazil, [[{"id": 1}]])
    old, young = (frazil.write(f"warehouse/n/t/data/{name}.parquet", "") for name in "ab")
    age(files_in(frazil.warehouse) - {young}, days=2)
    assert frazil.sql("CALL system.remove_orphan_files('n.t')") == []
    assert "under way" in frazil.sql_error("CALL system.remove_orphan_files('n.t', now())")
    for is_dry in (True, False):
        arguments = ("older_than => now() - INTERVAL 36 HOURS", f"dry_run => {is_dry}")
        found = call(frazil, "remove_orphan_files", *arguments)["orphan_file_location"]
        assert local_path(found) == old
        assert old.exists() == is_dry
    assert young.exists()
    assert by_id(frazil) == [{"id": 1}]


def test_rollbacks(frazil):
    load_each(frazil, ([{"id": n}] for n in range(3)))
    first, second, third = frazil.table("n.t").snapshots()
    time = datetime.fromtimestamp(second.timestamp_ms / 1000, UTC)
    assert call(frazil, "rollback_to_timestamp", f"TIMESTAMPTZ '{time}'") == {
        "previous_snapshot_id": third.snapshot_id,
        "current_snapshot_id": second.snapshot_id,
    }
    forward = f"CALL system.rollback_to_snapshot('n.t', {third.snapshot_id})"
    assert "set_current_snapshot" in frazil.sql_error(forward)
    frazil.sql(f"ALTER TABLE n.t CREATE TAG newest AS OF VERSION {third.snapshot_id}")
    call(frazil, "set_current_snapshot", "ref => 'newest'")
    assert head(frazil) == third.snapshot_id
    call(frazil, "rollback_to_snapshot", f"snapshot_id => {first.snapshot_id}")
    assert by_id(frazil) == [{"id": 0}]
    assert frazil.load("a.jsonl", "--table", "n.t")["records"] == 2


def test_a_procedure_reaches_a_table_through_a_connection(frazil):
    load_each(frazil, [[{"id": 1}], [{"id": 2}]])
    connection = f"""CREATE CONNECTION lake TO ICEBERG CATALOG (CATALOG TYPE = 'SQL',
        URL = 'sqlite:///{frazil.warehouse}/catalog.db', WAREHOUSE = '{frazil.warehouse}');"""
    statements = f"""{connection} ALTER TABLE lake.n.t ADD COLUMN v int;
        CALL lake.system.rewrite_data_files(table => 'n.t', {ALL})"""
    frazil.sql(statements, "--warehouse", "elsewhere")
    assert file_rows(frazil) == [[{"id": 1, "v": None}, {"id": 2, "v": None}]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rewrite_datafiles('n.t')", "Did you mean rewrite_data_files?"),
        ("rewrite_data_files(tabel => 'n.t')", "Did you mean table?"),
        ("rewrite_data_files()", "needs the argument table"),
        ("rewrite_data_files(table => 'n.t', 'sort')", "needs a name"),
        ("rewrite_data_files('n.t', table => 'n.t')", "twice"),
        ("rewrite_data_files('n.t', 'sort')", "no order to sort by"),
        ("rewrite_data_files('n.t', 'zorder')", "zorder(a, b)"),
        ("rewrite_data_files('n.t', 'sort', 'zorder(di)')", "no column"),
        ("rewrite_data_files('n.t', options => map('rewrite_all', 'true'))", "rewrite-all?"),
        ("rewrite_data_files('n.t', options => map('min-input-files', 'x'))", "min-input-files"),
        ("rewrite_data_files('n.t', where => 'absent > 1')", "absent"),
        ("rewrite_data_files('n.t', where => 'id % 2 = 0')", "no file can be ruled out"),
        ("rewrite_data_files('n.t', where => 'true); SELECT (1')", "where"),
        ("rewrite_data_files('n.t', branch => 'b')", "no branch or tag"),
        ("expire_snapshots('n.t', 'yesterday-ish')", "expected a time"),
        ("expire_snapshots('n.t', retain_last => 0)", "at least 1"),
        ("rollback_to_snapshot('n.t', NULL)", "it is null"),
        ("rollback_to_timestamp('n.t', '2001-01-01')", "no snapshot is that old"),
        ("set_current_snapshot('n.t')", "either snapshot_id or ref"),
    ],
)
def test_a_wrong_call_says_why(frazil, text, words):
    load_each(frazil, [[{"id": 1}]])
    assert words in frazil.sql_error(f"CALL system.{text}")


def make_untidy(frazil, table):
    frazil.java.create(
        table, {"id": "long"}, properties={"history.expire.max-snapshot-age-ms": "0"}
    )
    for number in range(8):
        frazil.java.append(table, [{"id": number}])


def test_maintain_tidies_a_table_that_another_engine_wrote(frazil):
    make_untidy(frazil, "n.t")
    before = files_in(frazil.warehouse)
    assert "would have compacted 8 data files" in frazil.run("maintain", "n.t", "--dry-run").stdout
    assert files_in(frazil.warehouse) == before
    lines = [line.split() for line in frazil.run("maintain", "n.t").stdout.splitlines()]
    assert ["data", "files", "8", "1"] in lines and ["snapshots", "8", "1"] in lines
    assert by_id(frazil, "java") == [{"id": n} for n in range(8)]
    assert "nothing is due" in frazil.run("maintain", "n.t").stdout
    assert "Did you mean n.t?" in frazil.run("maintain", "n.tt", status=2).stderr


def test_maintain_comes_back_to_a_namespace_and_passes_a_broken_table(frazil):
    for table in ("n.a", "n.inner.t", "other.t"):
        make_untidy(frazil, table)
    frazil.skip_audit("n.a")
    local_path(frazil.table("n.a").current_snapshot().manifest_list).unlink()
    keeper = frazil.start("maintain", "--namespace", "n", "--every", "100ms", "--json")
    keeper.until(lambda: totals(frazil, "n.inner.t")["data"] == 1)
    make_untidy(frazil, "n.late")
    keeper.until(lambda: totals(frazil, "n.late")["data"] == 1)
    result = keeper.stop()
    assert "n.a" in result.stderr
    first = json.loads(result.stdout.splitlines()[0])
    assert (first["before"]["data_files"], first["after"]["data_files"]) == (8, 1)
    assert totals(frazil, "other.t")["data"] == 8
    tidy = frazil.table("n.late").metadata_location
    frazil.run("maintain", "n.late")
    assert frazil.table("n.late").metadata_location == tidy


def test_a_second_name_deletes_nothing_of_the_first(frazil):
    load_each(frazil, [[{"id": 1}]])
    first = frazil.table("n.t").metadata_location
    frazil.sql(f"CALL system.register_table('n.copy', '{first}')")
    assert "second name" in frazil.sql_error("DROP TABLE n.copy PURGE")
    load_each(frazil, [[{"id": 2}]])
    age(files_in(frazil.warehouse / "n"), days=9)
    assert "second name" in frazil.run("maintain", "--namespace", "n").stdout
    frazil.sql("ALTER TABLE n.t RENAME TO m.u")
    assert "a later state" in frazil.sql_error("CALL system.remove_orphan_files('n.copy')")
    assert frazil.rows("m.u", order_by="id") == [{"id": 1}, {"id": 2}]


def test_the_file_that_a_table_was_registered_from_stays(frazil):
    load_each(frazil, [[{"id": 1}]], "--property", "write.metadata.previous-versions-max=1")
    saved = local_path(frazil.table("n.t").metadata_location).read_bytes()
    backup = frazil.write("backup/00000-saved.metadata.json", saved)
    frazil.sql(f"DROP TABLE n.t; CALL system.register_table('n.t', '{backup}')")
    load_each(frazil, [[{"id": n}] for n in (2, 3, 4)])
    assert backup.read_bytes() == saved


def test_expiry_does_not_hide_a_rollback(frazil):
    load_each(frazil, [[{"id": 1}], [{"id": 2}]], *OFF)
    target = head(frazil)
    load_each(frazil, [[{"id": 3}]], *OFF)
    call(frazil, "rollback_to_snapshot", str(target))
    call(frazil, "rewrite_data_files", ALL)
    call(frazil, "expire_snapshots", "older_than => now()")
    frazil.load("a.jsonl", "--table", "n.t")
    assert by_id(frazil) == [{"id": 1}, {"id": 2}, {"id": 3}]
