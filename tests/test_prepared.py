"""One load on several machines: --list, --prepare and --commit-prepared."""

import gzip
import json

import pytest

from support.paths import local_path
from support.streams import ids

TABLE = ("--table", "n.t")


def listed(frazil, *inputs):
    return frazil.run("load", *inputs, *TABLE, "--list").stdout


def prepare(frazil, *inputs, **options):
    lines = listed(frazil, *inputs)
    return frazil.load("-", *TABLE, "--from-list", "--prepare", input=lines, **options).stdout


def commit(frazil, *batches, **options):
    return frazil.load("-", *TABLE, "--commit-prepared", input="".join(batches), **options)


@pytest.fixture(autouse=True)
def table(frazil):
    frazil.write("first", [{"id": 0}])
    frazil.load("first", *TABLE, "--partition-by", "bucket(2, id)")
    for name, id in zip("abc", (1, 2, 3), strict=True):
        frazil.write(name, [{"id": id}])


def test_batches_land_in_one_snapshot_and_count_as_loaded(frazil):
    frazil.write("b", "broken\n", append=True)
    frazil.write("c", "broken too\n", append=True)
    batches = [prepare(frazil, "first", "a"), prepare(frazil, "b"), prepare(frazil, "c")]
    assert ids(frazil) == [0]
    result = commit(frazil, *batches)
    assert (result["rows_written"], result["dead_letters"], result["snapshots"]) == (3, 2, 1)
    assert ids(frazil) == [0, 1, 2, 3]
    letters = frazil.rows("n.t_dead_letters", order_by="record")
    assert [letter["record"] for letter in letters] == [b"broken", b"broken too"]
    assert frazil.load("a", "b", "c", *TABLE)["files_skipped"] == 3
    assert [json.loads(line)["loaded"] for line in listed(frazil, "a").splitlines()] == [True]


def test_a_repeated_task_or_commit_doubles_nothing(frazil):
    one, again, other = prepare(frazil, "a"), prepare(frazil, "a", "b"), prepare(frazil, "c")
    assert commit(frazil, one, again, one, other)["batches_left_out"] == 2
    assert commit(frazil, one, other)["snapshots"] == 0
    assert ids(frazil) == [0, 1, 3]


def test_commits_of_the_same_batch_race(frazil):
    frazil.write("batches", prepare(frazil, "a") + prepare(frazil, "b"))
    racers = [frazil.start_load("batches", *TABLE, "--commit-prepared") for _ in range(6)]
    assert sum(racer.wait()["rows_written"] for racer in racers) == 2
    assert ids(frazil) == [0, 1, 2]


def test_a_batch_whose_file_a_plain_load_has_taken_is_left_out(frazil):
    batches = [prepare(frazil, "a"), prepare(frazil, "b")]
    frazil.load("a", *TABLE)
    assert (
        "Batches left out: 1"
        in frazil.run("load", "-", *TABLE, "--commit-prepared", input="".join(batches)).stdout
    )
    assert ids(frazil) == [0, 1, 2]


def test_batches_with_different_new_columns_need_only_one_more_pass(frazil, reader):
    for name, id in zip("abc", (1, 2, 3), strict=True):
        frazil.write(name, [{"id": id, name: name, "nested": {name: id}}])
    assert commit(frazil, *(prepare(frazil, name) for name in "abc"))["batches_left_out"] == 2
    assert commit(frazil, *(prepare(frazil, name) for name in "abc"))["batches_left_out"] == 0
    nothing = dict.fromkeys("abc")
    assert frazil.rows("n.t", reader, order_by="id") == (
        [{"id": 0, **nothing, "nested": None}]
        + [
            {"id": id, **nothing, name: name, "nested": nothing | {name: id}}
            for name, id in zip("abc", (1, 2, 3), strict=True)
        ]
    )


def test_a_batch_that_is_left_out_brings_back_no_column(frazil):
    frazil.sql("ALTER TABLE n.t ADD COLUMN gone int")
    frazil.write("a", [{"id": 1, "new": 1}])
    frazil.write("b", [{"id": 2, "other": 1}])
    stale = prepare(frazil, "a")
    frazil.sql("ALTER TABLE n.t DROP COLUMN gone")
    assert commit(frazil, prepare(frazil, "b"), stale)["batches_left_out"] == 1
    assert list(frazil.types("n.t")) == ["id", "other", "new"]


def test_a_rotated_log_is_refused_and_not_doubled(frazil):
    frazil.write("in/app.log", [{"id": 1}])
    frazil.load("in", *TABLE)
    (frazil.dir / "in/app.log").rename(frazil.dir / "in/app.log.2")
    frazil.write("in/app.log.1", [{"id": 2}])
    frazil.write("in/app.log", [{"id": 3}])
    batches = [prepare(frazil, f"in/app.log{end}", status=None) for end in ("", ".1", ".2")]
    assert [json.loads(batch)["files_refused"] for batch in batches] == [1, 0, 0]
    commit(frazil, *batches)
    frazil.load("in", *TABLE)
    assert ids(frazil) == [0, 1, 2, 3]


def test_a_task_that_is_stopped_prepares_nothing(frazil):
    with gzip.open(frazil.dir / "a", "wb", compresslevel=1) as file:
        file.writelines(b'{"id": 1}\n' * 1_000_000 for _ in range(30))
    frazil.write("list", listed(frazil, "a"))
    before = set(frazil.warehouse.rglob("*"))
    small = ["--memory", "16MiB", "--threads", "1"]
    task = frazil.start_load("list", *TABLE, "--from-list", "--prepare", *small)
    task.until(lambda: set(frazil.warehouse.rglob("*")) > before)
    result = task.stop(status=1)
    assert result.stdout == "" and "nothing is prepared" in result.stderr


def test_a_batch_whose_files_are_gone_is_refused(frazil):
    batch = prepare(frazil, "a")
    local_path(json.loads(batch)["files"][0]["path"]).unlink()
    assert "does not exist. Prepare its batch again" in commit(frazil, batch, status=1).stderr
    assert ids(frazil) == [0]


def test_a_batch_for_a_table_that_was_dropped_is_refused(frazil):
    batch = prepare(frazil, "a")
    frazil.sql("DROP TABLE n.t")
    frazil.load("first", *TABLE)
    assert "line 1: the batch was prepared for another" in commit(frazil, batch, status=2).stderr


def test_a_refused_file_does_not_hold_the_others_back(frazil):
    frazil.write("b", b"PK\x03\x04")
    batch = prepare(frazil, "a", "b", status=1)
    assert json.loads(batch)["files_refused"] == 1
    commit(frazil, batch)
    assert ids(frazil) == [0, 1]


def test_names_keep_their_bytes_and_their_partition_folders(frazil):
    frazil.write("in/day=5/100%[*]\udcff.jsonl", [{"id": 7}])
    commit(frazil, prepare(frazil, "in"))
    assert frazil.rows("n.t", order_by="id")[-1] == {"id": 7, "day": 5}
    assert frazil.load("in", *TABLE)["files_skipped"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--prepare", "--prepare needs --from-list"),
        ("--list --key id", "--key"),
        ("--from-list --force", "--force"),
        ("--commit-prepared --mode replace", "only appends"),
        ("--list --commit-prepared", "--commit-prepared"),
    ],
)
def test_what_cannot_be_divided_is_refused(frazil, flags, message):
    assert message in frazil.load("a", *TABLE, *flags.split(), status=2).stderr


def test_text_that_is_no_list_or_batch_is_refused_with_its_line(frazil):
    for step in ("--from-list", "--commit-prepared"):
        assert "a, line 1: the record is damaged" in frazil.load("a", *TABLE, step, status=1).stderr
    newer = prepare(frazil, "a").replace('"version":1', '"version":2')
    assert "Use a newer release" in commit(frazil, newer, status=1).stderr
