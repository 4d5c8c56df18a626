"""Every record once, whatever happens to the process, the disk or the table."""

import contextlib
import hashlib
import json
import random
import resource
import signal
import sqlite3
import subprocess

import pytest

from support.catalogs import append_with_pyiceberg
from support.duck import connection
from support.lake import Lake
from support.upkeep import head

TABLE = ("--table", "n.t")
OFTEN = ("--commit-interval", "1ms")


def write(frazil, name, numbers, bad=()):
    lines = [f'{{"id": {n}, oops}}' if n in bad else json.dumps({"id": n}) for n in numbers]
    frazil.write(name, "".join(line + "\n" for line in lines))


def ids(frazil, **options):
    return [row["id"] for row in frazil.rows("n.t", order_by="id", **options)]


def rejected(frazil):
    records = [row["record"] for row in frazil.rows("n.t_dead_letters")]
    return sorted(int(record.split()[1].rstrip(b",")) for record in records)


def ids_by_folder(frazil):
    query = "SELECT id FROM iceberg_scan(?) ORDER BY id"
    return [row[0] for row in connection().execute(query, [f"{frazil.warehouse}/n/t"]).fetchall()]


def stored_files(frazil):
    return {path for path in frazil.warehouse.glob("n/*/*/[!.]*") if path.suffix != ".text"}


def test_the_same_command_again_loads_nothing(frazil):
    write(frazil, "in/a.jsonl", range(5), bad={3})
    assert frazil.load("in", *TABLE)["snapshots"] == 1
    before = stored_files(frazil)

    again = frazil.load("in", *TABLE)
    assert (again["records"], again["snapshots"], again["files_skipped"]) == (0, 0, 1)
    assert stored_files(frazil) == before
    assert (ids(frazil), rejected(frazil)) == ([0, 1, 2, 4], [3])


def test_input_with_only_bad_records_is_rejected_once(frazil):
    write(frazil, "a.jsonl", range(2), bad={0, 1})
    for _ in range(2):
        frazil.load("a.jsonl", *TABLE)
    assert rejected(frazil) == [0, 1]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_load_that_is_killed_again_and_again(frazil, seed):
    rng = random.Random(seed)
    total, bad = 0, set(rng.sample(range(3000), 60))
    for _ in range(15):
        for _ in range(4):
            write(frazil, f"in/{total:05}-{'x' * 150}.jsonl", range(total, total + 50), bad)
            total += 50
        # Each step of a commit writes a file, so counting them spreads the kills over the steps.
        limit = len(stored_files(frazil)) + rng.randrange(1, 12)
        load = frazil.start_load("in", *TABLE, *OFTEN)
        load.spin_until(lambda limit=limit: len(stored_files(frazil)) >= limit)
        assert load.kill().status in (0, -signal.SIGKILL)

    frazil.load("in", *TABLE)
    assert ids(frazil) == ids_by_folder(frazil) == sorted(set(range(total)) - bad)
    assert rejected(frazil) == sorted(bad)


def test_four_loads_race_to_create_one_table(frazil):
    expected = []
    for part in range(4):
        # Each brings its own columns, so all but the first have to write their rows again.
        rows = [{f"c{part}": n, "id": n} for n in range(part * 100, part * 100 + 100)]
        expected += [{f"c{other}": None for other in range(4)} | row for row in rows]
        frazil.write(f"{part}.jsonl", rows)
        frazil.write(f"{part}.jsonl", f'{{"id": {part}, oops\n', append=True)

    for load in [frazil.start_load(f"{part}.jsonl", *TABLE) for part in range(4)]:
        assert load.wait()["rows_written"] == 100
    assert frazil.rows("n.t", order_by="id") == expected
    assert rejected(frazil) == [0, 1, 2, 3]
    assert ids_by_folder(frazil) == list(range(400))
    assert len(list(frazil.warehouse.glob("n/t/data/*"))) == 4


def test_four_loads_of_the_same_files_load_each_once(frazil):
    bad = set(range(5, 2000, 97))
    for start in range(0, 2000, 10):
        write(frazil, f"in/{start:04}.jsonl", range(start, start + 10), bad)
    results = [load.wait() for load in [frazil.start_load("in", *TABLE, *OFTEN) for _ in range(4)]]
    assert sum(result["records"] for result in results) == 2000
    assert ids(frazil) == sorted(set(range(2000)) - bad)
    assert rejected(frazil) == sorted(bad)


def test_pyiceberg_appends_at_the_same_time(frazil):
    write(frazil, "in/0.jsonl", [0])
    follower = frazil.start_load("in", *TABLE, "--follow", *OFTEN)
    follower.until(lambda: frazil.count("n.t") == 1)
    for number in range(1, 21, 2):
        write(frazil, f"in/{number}.jsonl", [number])
        append_with_pyiceberg(frazil.lake, "n.t", number + 1)
    follower.until(lambda: frazil.count("n.t") >= 21)
    follower.stop()
    assert frazil.load("in", *TABLE)["records"] == 0
    assert ids(frazil) == ids_by_folder(frazil) == list(range(21))


# The limits stop, in turn, the data file, a manifest and the catalog's database.
@pytest.mark.parametrize("limit", [200, 2000, 8000])
def test_a_disk_that_takes_no_more_leaves_the_table_whole(frazil, limit):
    write(frazil, "in/a.jsonl", [0])
    frazil.load("in", *TABLE)
    before = stored_files(frazil)
    write(frazil, "in/b.jsonl", [1])

    load = frazil.start_load(
        "in",
        *TABLE,
        stderr=subprocess.PIPE,  # The limit would cut a file short.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    message = load.popen.communicate()[1].decode()
    assert load.popen.returncode == 1
    assert str(frazil.warehouse) in message
    assert "File too large" in message
    assert ids(frazil) == [0]
    assert stored_files(frazil) == before

    frazil.load("in", *TABLE)
    assert ids(frazil) == [0, 1]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_progress_follows_rollback_and_outlives_expiry(frazil, version):
    frazil.java.create("n.t", {"id": "long"}, version=version)
    write(frazil, "in/a.jsonl", [0])
    frazil.load("in", *TABLE)
    first = head(frazil)
    write(frazil, "in/b.jsonl", [1])
    frazil.load("in", *TABLE)

    frazil.java.rollback("n.t", first)
    again = frazil.load("in", *TABLE)
    assert (again["records"], again["files_skipped"]) == (1, 1)

    frazil.java.append("n.t", [{"id": 2}])
    frazil.java.expire_snapshots("n.t")
    assert len(frazil.table("n.t").snapshots()) == 1
    write(frazil, "in/c.jsonl", [3])
    assert frazil.load("in", *TABLE)["records"] == 1
    assert ids(frazil, reader="java") == [0, 1, 2, 3]


def test_progress_outlives_expiry_by_pyiceberg(frazil):
    write(frazil, "a.jsonl", [0, 1], bad={1})
    frazil.load("a.jsonl", *TABLE)
    first = head(frazil)
    append_with_pyiceberg(frazil.lake, "n.t", 2)
    frazil.catalog.load_table("n.t").maintenance.expire_snapshots().by_id(first).commit()
    assert frazil.load("a.jsonl", *TABLE)["records"] == 0
    assert (ids(frazil), rejected(frazil)) == ([0, 2], [1])


def test_a_rollback_to_before_what_has_expired_stops_the_load(frazil):
    write(frazil, "in/a.jsonl", [0])
    frazil.load("in", *TABLE)
    first = head(frazil)
    append_with_pyiceberg(frazil.lake, "n.t", 9)
    second = head(frazil)
    write(frazil, "in/b.jsonl", [1])
    frazil.load("in", *TABLE)
    frazil.java.rollback("n.t", second)
    frazil.catalog.load_table("n.t").maintenance.expire_snapshots().by_id(first).commit()

    assert "--mode replace" in frazil.load("in", *TABLE, status=1).stderr
    frazil.load("in", *TABLE, "--mode", "replace")
    assert frazil.load("in", *TABLE)["records"] == 0
    assert ids(frazil) == [0, 1]


def test_each_branch_has_its_own_progress(frazil):
    write(frazil, "in/a.jsonl", [0])
    frazil.load("in", *TABLE)
    write(frazil, "in/b.jsonl", [1])
    assert frazil.load("in", *TABLE, "--branch", "audit")["records"] == 1
    assert frazil.load("in", *TABLE, "--branch", "audit")["records"] == 0
    assert (ids(frazil), ids(frazil, branch="audit")) == ([0], [0, 1])
    assert frazil.load("in", *TABLE)["records"] == 1
    assert ids(frazil) == [0, 1]


def test_replace_forgets_the_files_that_it_did_not_load(frazil):
    for number, name in enumerate("ab"):
        write(frazil, f"in/{name}.jsonl", [number])
    frazil.load("in", *TABLE)
    assert frazil.load("in/b.jsonl", *TABLE, "--mode", "replace")["snapshots"] == 1
    assert ids(frazil) == [1]
    assert frazil.load("in", *TABLE)["records"] == 1
    assert ids(frazil) == [0, 1]


def write_many(frazil, numbers):
    for number in numbers:
        write(frazil, f"in/{number:05}.jsonl", [number])


def test_a_long_list_of_files_moves_to_the_companion(frazil):
    write_many(frazil, range(1000))
    frazil.load("in", *TABLE)
    first = head(frazil)
    for numbers in (range(1000, 2000), range(2000, 2100), range(2100, 2200)):
        write_many(frazil, numbers)
        frazil.load("in", *TABLE)
    assert len(frazil.table("n.t").properties["frazil.progress.main.load"]) < 42_000

    # Another engine compacts the companion into one file.
    companion = frazil.catalog.load_table("n.t_positions")
    companion.overwrite(companion.scan().to_arrow())
    frazil.java.expire_snapshots("n.t_positions")
    assert frazil.load("in", *TABLE)["files_skipped"] == 2200

    frazil.java.rollback("n.t", first)
    assert frazil.load("in", *TABLE)["records"] == 1200
    assert ids(frazil) == list(range(2200))


def test_a_missing_companion_is_an_error(frazil):
    write_many(frazil, range(1000))
    frazil.load("in", *TABLE)
    frazil.catalog.drop_table("n.t_positions")
    message = frazil.load("in", *TABLE, status=1).stderr
    assert "n.t_positions" in message
    assert "--mode replace" in message

    frazil.load("in", *TABLE, "--mode", "replace")
    assert frazil.load("in", *TABLE)["records"] == 0
    assert ids(frazil) == list(range(1000))


def test_dead_letters_left_pending_are_added_by_the_next_run(frazil):
    write(frazil, "in/a.jsonl", [0, 1], bad={1})
    frazil.load("in", *TABLE)
    write(frazil, "in/b.jsonl", [2, 3], bad={3})
    with contextlib.closing(sqlite3.connect(frazil.warehouse / "catalog.db")) as database:
        database.execute(
            "CREATE TRIGGER refuse BEFORE UPDATE ON iceberg_tables"
            " WHEN old.table_name = 't_dead_letters' BEGIN SELECT RAISE(FAIL, 'not now'); END"
        )
        assert "The dead letters are kept" in frazil.load("in", *TABLE).stderr
        assert "not now" in frazil.load("in", *TABLE, status=1).stderr
        assert (ids(frazil), rejected(frazil)) == ([0, 2], [1])
        database.execute("DROP TRIGGER refuse")

    for _ in range(2):
        assert frazil.load("in", *TABLE)["records"] == 0
        assert rejected(frazil) == [1, 3]


def test_dead_letters_survive_the_expiry_and_the_drop_of_their_table(frazil):
    write(frazil, "in/a.jsonl", [0, 1], bad={1})
    frazil.load("in", *TABLE)
    frazil.java.rewrite_manifests("n.t_dead_letters")
    frazil.java.add_column("n.t_dead_letters", "note", "string")
    frazil.java.add_partition("n.t_dead_letters", "day(rejected_at)")
    frazil.java.expire_snapshots("n.t_dead_letters")
    write(frazil, "in/b.jsonl", [2, 3], bad={3})
    frazil.load("in", *TABLE)
    assert rejected(frazil) == [1, 3]

    frazil.catalog.drop_table("n.t_dead_letters")
    write(frazil, "in/c.jsonl", [4, 5], bad={5})
    frazil.load("in", *TABLE)
    assert (ids(frazil), rejected(frazil)) == ([0, 2, 4], [5])


def test_no_committed_file_ever_changes(frazil):
    seen = {}
    for number in range(3):
        frazil.write(f"{number}.jsonl", [{"id": number, "part": "p"}])
        frazil.load(f"{number}.jsonl", *TABLE, "--partition-by", "part")
        files = [path for path in frazil.warehouse.glob("n/**/*.*") if path.suffix != ".text"]
        now = {path: hashlib.sha256(path.read_bytes()).digest() for path in files}
        assert now.items() > seen.items()
        seen = now


def test_a_stale_version_hint_is_mended_but_not_by_a_dry_run(frazil):
    hint = frazil.warehouse / "n/t/metadata/version-hint.text"
    write(frazil, "in/a.jsonl", [0])
    frazil.load("in", *TABLE, "--dry-run")
    assert not frazil.warehouse.exists()
    frazil.load("in", *TABLE, "--property", "write.metadata.compression-codec=gzip")
    old = hint.read_text()
    write(frazil, "in/b.jsonl", [1])
    frazil.load("in", *TABLE)

    hint.write_text(old)  # As a kill right after the commit leaves it.
    frazil.load("in", *TABLE, "--dry-run")
    assert ids_by_folder(frazil) == [0]
    assert frazil.load("in", *TABLE)["records"] == 0
    assert ids_by_folder(frazil) == [0, 1]


@pytest.mark.parametrize("folder", ["my lake", "żółw", "top #1"])
def test_other_engines_read_a_warehouse_with_an_odd_name(frazil, folder, reader):
    frazil.use(Lake.embedded(frazil.dir / folder))
    write(frazil, "a.jsonl", [0])
    frazil.load("a.jsonl", *TABLE)
    assert ids(frazil, reader=reader) == [0]
