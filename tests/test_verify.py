"""`frazil verify` on tables that are damaged on purpose. The harness runs it on sound ones."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.avro import edit_avro
from support.paths import local_path


def findings(frazil, *flags, status=1):
    frazil.skip_audit("n.t")
    result = frazil.run("verify", "n.t", "--json", *flags, status=status)
    return [(one["check"], one["place"], one["problem"]) for one in result["findings"]]


def load(frazil, name, ids, *flags):
    frazil.write(name, [{"id": id, "side": id % 2, "note": f"n{id}"} for id in ids])
    frazil.load(name, "--table", "n.t", "--maintenance", "off", *flags)


def data_files(frazil):
    return sorted(task.file.file_path for task in frazil.table("n.t").scan().plan_files())


def edit_list(frazil, edit):
    edit_avro(local_path(frazil.table("n.t").current_snapshot().manifest_list), edit)


def edit_entry(frazil, edit):
    def edit_manifest(manifests):
        path = local_path(manifests[0]["manifest_path"])
        manifests[0]["manifest_length"] = edit_avro(path, lambda all: edit(all[0]["data_file"]))

    edit_list(frazil, edit_manifest)


def edit_metadata(frazil, edit):
    path = local_path(frazil.table("n.t").metadata_location)
    metadata = json.loads(path.read_text())
    edit(metadata)
    path.write_text(json.dumps(metadata))


def set_metric(name, field, value):
    def edit(file):
        next(pair for pair in file[name] if pair["key"] == field)["value"] = value

    return edit


def test_says_what_it_has_checked(frazil):
    load(frazil, "a.jsonl", [1, 2, 3], "--key", "id")
    load(frazil, "b.jsonl", [3, 4], "--key", "id")
    assert frazil.run("verify", "n.t").stdout == (
        "n.t: checked 2 snapshots, 3 manifests, 3 files, 4 rows, the key (id), "
        "the progress of 1 sink. All is well.\n"
    )
    assert frazil.run("verify", "--namespace", "n", "--metadata-only", "--json")["rows"] is None


def test_finds_a_missing_file_and_one_of_another_size(frazil):
    load(frazil, "a.jsonl", [1, 2], "--partition-by", "side")
    gone, grown = data_files(frazil)
    local_path(gone).unlink()
    local_path(grown).write_bytes(local_path(grown).read_bytes() + b"x")
    found = {place: problem for _, place, problem in findings(frazil, "--metadata-only")}
    assert found.keys() == {gone, grown}
    assert "is missing" in found[gone] and "bytes, and is recorded with" in found[grown]


def test_finds_a_file_that_only_time_travel_needs(frazil):
    load(frazil, "a.jsonl", [1])
    (old,) = data_files(frazil)
    load(frazil, "b.jsonl", [2], "--mode", "replace")
    local_path(old).unlink()
    assert [place for _, place, _ in findings(frazil)] == [old]


def test_finds_a_broken_page(frazil):
    load(frazil, "a.jsonl", range(1000))
    (path,) = data_files(frazil)
    content = local_path(path).read_bytes()
    local_path(path).write_bytes(content[:4] + bytes(60) + content[64:])
    assert [found[:2] for found in findings(frazil)] == [("data", path)]


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (set_metric("lower_bounds", 1, (3).to_bytes(8, "little")), "id has a value below"),
        (set_metric("upper_bounds", 3, b"n3"), "note has a value above"),
        (set_metric("null_value_counts", 3, 2), "note has 0 nulls"),
        (lambda file: file.update(record_count=3), "2 rows"),
        (lambda file: file["partition"].update(side=1), "rows of another partition"),
        (lambda file: file["partition"].update(side=1), "outside the range of manifest"),
    ],
)
def test_finds_a_manifest_that_disagrees_with_the_rows(frazil, edit, problem):
    load(frazil, "a.jsonl", [2, 4], "--partition-by", "side")
    edit_entry(frazil, lambda file: None)
    assert findings(frazil, status=0) == []
    edit_entry(frazil, edit)
    assert any(problem in found for _, _, found in findings(frazil))


def test_finds_a_file_that_is_listed_twice(frazil):
    load(frazil, "a.jsonl", [1])
    edit_list(frazil, lambda manifests: manifests.append(manifests[0]))
    problems = [problem for _, _, problem in findings(frazil)]
    assert any("lists it twice" in problem for problem in problems)
    assert "its summary has total-records 1, and its manifests have 2" in problems


def test_names_the_keys_that_are_there_twice(frazil):
    load(frazil, "a.jsonl", range(100))
    assert findings(frazil, "--key", "id", status=0) == []
    load(frazil, "b.jsonl", [7, 7, 100])
    ((check, place, problem),) = findings(frazil, "--key", "note,id")
    assert (check, place) == ("keys", "note = n7, id = 7") and problem.startswith("3 rows have")
    load(frazil, "c.jsonl", range(50))
    assert findings(frazil, "--key", "id")[-1][1] == "40 more keys"


def test_finds_a_repeat_among_more_keys_than_fit_in_memory(frazil):
    ids = pa.concat_arrays([pa.array(range(2_500_000)), pa.array([5, 2_000_000])])
    pq.write_table(pa.table({"id": ids}), frazil.dir / "a.parquet")
    frazil.load("a.parquet", "--table", "n.t")
    found = findings(frazil, "--key", "id", "--memory", "64MiB")
    assert sorted(place for _, place, _ in found) == ["id = 2000000", "id = 5"]


def test_finds_a_gap_in_a_sinks_commits(frazil):
    for id in range(3):
        load(frazil, f"{id}.jsonl", [id])
    edit_metadata(
        frazil, lambda table: table["snapshots"][1]["summary"].pop("frazil.progress.load")
    )
    ((check, place, problem),) = findings(frazil)
    assert (check, place) == ("progress", "sink load") and "was not built on" in problem


@pytest.mark.parametrize(
    ("snapshot", "record", "words"), [(2, None, "has lost its record"), (1, "x", "is damaged")]
)
def test_finds_a_lost_or_damaged_record(frazil, snapshot, record, words):
    def edit(table):
        summary = table["snapshots"][snapshot]["summary"]
        del summary["frazil.progress.load"]
        summary.update({"frazil.progress.load": record} if record else {})

    for id in range(3):
        load(frazil, f"{id}.jsonl", [id])
    edit_metadata(frazil, edit)
    ((check, _, problem),) = findings(frazil)
    assert check == "progress" and words in problem


def test_a_tag_is_read_with_the_columns_of_its_time(frazil):
    load(frazil, "a.jsonl", [1, 2])
    frazil.sql("ALTER TABLE n.t CREATE TAG v; ALTER TABLE n.t ALTER COLUMN id TYPE string")
    assert frazil.run("verify", "n.t", "--branch", "v", "--key", "id", "--json")["rows"] == 2


def test_finds_that_archived_positions_are_gone(frazil):
    for id in range(400):
        frazil.write(f"in/a-file-with-a-long-name-{id}.jsonl", [{"id": id}])
    frazil.load("in", "--table", "n.t")
    assert findings(frazil, status=0) == []
    frazil.catalog.drop_table("n.t_positions")
    ((check, _, problem),) = findings(frazil)
    assert check == "progress" and "is missing" in problem


def test_refuses_what_it_cannot_check(frazil):
    frazil.write("a.jsonl", [{"id": 1, "tags": ["x"]}])
    frazil.load("a.jsonl", "--table", "n.t")
    for flags, error in [
        ([], "name the tables"),
        (["n.u"], "n.u"),
        (["n.t", "--key", "name"], "no column name"),
        (["n.t", "--key", "tags"], "cannot be in a key"),
        (["n.t", "--branch", "dev"], "dev"),
    ]:
        assert error in frazil.run("verify", *flags, status=2).stderr
