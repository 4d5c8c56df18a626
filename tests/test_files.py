"""Which files a load reads, and that each record arrives once however often it runs."""

import gzip
import io
import os
import random
import shutil

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.inputs import json_lines
from support.streams import ids

TABLE = ("--table", "n.t")
CODECS = {"gzip": gzip.compress, "zstd": lambda data: pa.compress(data, "zstd", asbytes=True)}


def lines(*numbers):
    return "".join(f'{{"id":{number}}}\n' for number in numbers).encode()


def bulky_lines(count):
    """Several chunks' worth, which does not compress to nothing."""
    noise = random.Random(1)
    records = ({"id": number, "noise": noise.randbytes(50).hex()} for number in range(count))
    return json_lines(records).encode()


def snapshots(frazil):
    return len(frazil.metadata("n.t")["snapshots"])


def parquet(*numbers):
    file = io.BytesIO()
    pq.write_table(pa.table({"id": numbers}), file)
    return file.getvalue()


def test_folder_is_read_in_natural_order_without_markers(frazil):
    for number, name in enumerate(["in/_day=1/a", "in/p2.json", "in/p10.json", "in/sub/deep/b"]):
        frazil.write(name, lines(number))
    for name in ["_SUCCESS", ".hidden", "_tmp/a.json", ".git/a.json", "a.json.tmp", "p2.json~"]:
        frazil.write(f"in/{name}", lines(99))
    frazil.write("in/empty.json", "")
    (frazil.dir / "in/sub/circle").symlink_to(frazil.dir / "in")
    frazil.load("in", *TABLE)
    assert [row["id"] for row in frazil.rows("n.t")] == [0, 1, 2, 3]


def test_warehouse_is_never_its_own_input(frazil):
    frazil.write("a.json", lines(1))
    frazil.load(".", *TABLE)
    assert frazil.load(".", "**/*", *TABLE)["records"] == 0
    assert "warehouse itself" in frazil.load("warehouse", *TABLE, status=1).stderr
    assert ids(frazil) == [1]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("in/*.json", [1]),
        ("in/**/*.json", [1, 2, 3]),
        ("in/**", [1, 2, 3, 4]),
        ("*/x/?.json", [2]),
        ("in/[x]*", [2, 3]),
        ("in/_*", [5]),
        ("i?/x/../a.json", [1]),
    ],
)
def test_globs(frazil, pattern, expected):
    for number, name in enumerate(["a.json", "x/b.json", "x/y/c.json", "d.txt", "_e.json"], 1):
        frazil.write(f"in/{name}", lines(number))
    frazil.load(pattern, *TABLE)
    assert ids(frazil) == expected


def test_odd_names_are_taken_as_they_are(frazil):
    names = ["a[1]*.json", "100%25 żółw.json", os.fsdecode(b"caf\xe9.json"), "-x.json"]
    for number, name in enumerate(names):
        frazil.write(name, lines(number))
    frazil.run("load", *TABLE, "--", *names)
    assert frazil.load(".", *TABLE)["files_skipped"] == 4
    assert ids(frazil) == [0, 1, 2, 3]


def test_missing_input_loads_nothing(frazil):
    frazil.write("events.json", lines(1))
    result = frazil.load("events.json", "evnts.json", *TABLE, status=1)
    assert "evnts.json: No such file or directory. Did you mean events.json?" in result.stderr
    assert "no file matches *.csv" in frazil.load("*.csv", *TABLE, status=1).stderr
    assert not frazil.warehouse.exists()


def test_empty_folder_is_a_warning_but_replaces_nothing(frazil):
    frazil.write("a.json", lines(1))
    frazil.load("a.json", *TABLE)
    (frazil.dir / "in").mkdir()
    assert "holds no files" in frazil.load("in", *TABLE).stderr
    frazil.load("in", *TABLE, "--mode", "replace", status=1)
    assert ids(frazil) == [1]


def test_nothing_loads_twice_however_it_is_spelt(frazil):
    path = frazil.write("in/a.json", lines(1, 2))
    (frazil.dir / "link").symlink_to("in")
    spellings = ["in/a.json", "./in/../in//a.json", path, f"file://{path}", "link/a.json", "in/"]
    assert frazil.load(*spellings, *TABLE)["records"] == 2
    for spelling in spellings:
        result = frazil.load(spelling, *TABLE)
        assert (result["records"], result["files_skipped"]) == (0, 1)
    os.utime(path, (1, 1))
    assert frazil.load("in", *TABLE)["files_skipped"] == 1
    assert snapshots(frazil) == 1
    os.link(path, frazil.dir / "hard.json")
    assert frazil.load("hard.json", "in", *TABLE)["records"] == 0
    assert ids(frazil) == [1, 2]


def test_renamed_moved_and_compressed_files_are_recognised(frazil):
    path = frazil.write("in/a.json", lines(1))
    frazil.load("in", *TABLE)
    path = path.rename(frazil.dir / "in/b.json")
    frazil.write("in/b.json", lines(2), append=True)
    assert frazil.load("in", *TABLE)["records"] == 1
    shutil.copytree(frazil.dir / "in", frazil.dir / "moved")
    shutil.rmtree(frazil.dir / "in")
    assert frazil.load("moved", *TABLE)["records"] == 0
    frazil.write("moved/b.json.gz", gzip.compress(lines(1, 2)))
    (frazil.dir / "moved/b.json").unlink()
    assert frazil.load("moved", *TABLE)["files_skipped"] == 1
    assert ids(frazil) == [1, 2]


def test_other_files_with_the_same_content_are_loaded(frazil):
    first = frazil.write("in/2024-01-01.json", lines(1))
    frazil.write("in/copy.json", lines(1))
    frazil.load("in", *TABLE)
    first.unlink()
    frazil.write("in/2024-01-02.json", lines(1))
    frazil.load("in", *TABLE)
    assert ids(frazil) == [1, 1, 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_grown_csv_keeps_its_header(frazil, encoding):
    text = "id;name\r\n1;Zoë\r\n"
    frazil.write("a.csv", text.encode(encoding))
    frazil.load("a.csv", *TABLE)
    frazil.write("a.csv", (text + '2;"René\r\nJr"\r\n').encode(encoding))
    assert frazil.load("a.csv", *TABLE)["records"] == 1
    assert frazil.rows("n.t", order_by="id") == [
        {"id": 1, "name": "Zoë"},
        {"id": 2, "name": "René\r\nJr"},
    ]


def test_line_numbers_go_on_where_the_last_load_ended(frazil):
    frazil.write("a.json", bulky_lines(30_000))
    frazil.load("a.json", *TABLE)
    frazil.write("a.json", lines(-1) + b"broken\n", append=True)
    assert frazil.load("a.json", *TABLE)["records"] == 2
    [letter] = frazil.rows("n.t_dead_letters")
    assert "30002" in str(letter["position"])


def test_unfinished_last_line_waits_for_a_later_run(frazil):
    frazil.write("a.json", lines(1) + b'{"id":2')
    assert "line 2 is unfinished" in frazil.load("a.json", *TABLE).stderr
    frazil.write("a.json", b"3}", append=True)
    frazil.load("a.json", *TABLE)
    frazil.write("a.json", b"\n" + lines(4), append=True)
    frazil.load("a.json", *TABLE)
    assert ids(frazil) == [1, 4, 23]
    assert not frazil.exists("n.t_dead_letters")


def test_last_line_without_an_end_is_loaded_and_must_not_grow(frazil):
    frazil.write("a.csv", "id\n1\n2")
    frazil.load("a.csv", *TABLE)
    assert frazil.load("a.csv", *TABLE)["files_skipped"] == 1
    frazil.write("a.csv", "\r\n3", append=True)
    frazil.load("a.csv", *TABLE)
    frazil.write("a.csv", "4\n5\n", append=True)
    assert "line 4 was loaded while it had no" in frazil.load("a.csv", *TABLE, status=1).stderr
    assert ids(frazil) == [1, 2, 3]


def test_file_that_ends_inside_a_long_record_fails(frazil):
    frazil.write("a.json", '{\n "id": 1\n}\n{\n "id": 2,\n "more": [\n')
    assert "record that starts on line" in frazil.load("a.json", *TABLE, status=1).stderr
    frazil.write("a.json", "]\n}\n", append=True)
    frazil.load("a.json", *TABLE)
    assert ids(frazil) == [1, 2]


@pytest.mark.parametrize("changed", [(1, 7, 3), (7, 2, 3), (1, 2), (1, 7, 3, 4), ()])
def test_changed_file_is_reported_while_others_load(frazil, changed):
    frazil.write("in/a.json", lines(1, 2, 3))
    frazil.load("in", *TABLE)
    frazil.write("in/a.json", lines(*changed))
    os.utime(frazil.dir / "in/a.json", (1, 1))
    frazil.write("in/b.json", lines(9))
    result = frazil.load("in", *TABLE, status=1)
    assert "in/a.json: it has changed" in result.stderr
    assert "--force" in result.stderr
    assert "--mode replace" in result.stderr
    assert result["files_refused"] == 1
    assert ids(frazil) == [1, 2, 3, 9]
    frazil.load("in", *TABLE, "--mode", "replace")
    assert frazil.load("in", *TABLE)["records"] == 0
    assert ids(frazil) == sorted([*changed, 9])


def test_backup_beside_an_edited_file_is_no_rotation(frazil):
    frazil.write("a.json", lines(1, 2))
    frazil.load("a.json", *TABLE)
    (frazil.dir / "a.json").rename(frazil.dir / "a.json.bak")
    frazil.write("a.json", lines(7, 2))
    frazil.load("a.json", *TABLE, status=1)
    assert ids(frazil) == [1, 2]


def test_force_loads_again_each_time(frazil):
    frazil.write("a.json", lines(1))
    for _ in range(3):
        frazil.load("a.json", *TABLE, "--force")
    frazil.write("a.json", lines(2))
    frazil.load("a.json", *TABLE, "--force")
    assert frazil.load("a.json", *TABLE)["files_skipped"] == 1
    assert ids(frazil) == [1, 1, 1, 2]


@pytest.mark.parametrize("codec", CODECS)
def test_compression_is_found_by_content_and_may_grow_by_members(frazil, codec):
    compress = CODECS[codec]
    frazil.write("data", compress(lines(1)) + compress(b'{"id"') + compress(b":2}\n") + bytes(9))
    frazil.load("data", *TABLE)
    frazil.write("data", compress(lines(3)), append=True)
    frazil.load("data", *TABLE)
    frazil.load("-", *TABLE, input=compress(lines(4)))
    assert ids(frazil) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("codec", "fault"), [("gzip", "truncated"), ("zstd", "truncated"), ("gzip", "damaged")]
)
def test_broken_compressed_file_loads_once_when_mended(frazil, codec, fault):
    whole = CODECS[codec](bulky_lines(40_000))
    broken = bytearray(whole)
    if fault == "truncated":
        del broken[-1000:]
    else:
        broken[len(broken) // 10] ^= 1
    frazil.write("in/a", bytes(broken))
    frazil.write("in/b", lines(-1))
    result = frazil.load("in", *TABLE, "--commit-interval", "1ms", status=1)
    assert f"in/a: the {codec} data is {fault}" in result.stderr
    assert ids(frazil) == [-1]
    frazil.load("in", *TABLE, "--mode", "replace", status=1)
    frazil.write("in/a", whole)
    frazil.load("in", *TABLE)
    assert ids(frazil) == list(range(-1, 40_000))


def test_other_packing_is_named(frazil):
    frazil.write("a.json.bz2", b"BZh91AY&SY" + bytes(40))
    assert "bzcat" in frazil.load("a.json.bz2", *TABLE, status=1).stderr


def test_record_past_the_limit_is_refused(frazil):
    frazil.write("a.json", lines(1) + b'{"id":2,"s":"' + b"x" * (65 << 20) + b'"}\n')
    result = frazil.load("a.json", *TABLE, status=1)
    assert "a.json: the record that starts on line 2 is longer than 64 MiB" in result.stderr
    assert ids(frazil) == [1]


def test_record_larger_than_a_chunk(frazil):
    records = [{"id": 1, "s": "a"}, {"id": 2, "s": "x" * (5 << 20)}, {"id": 3, "s": "b"}]
    frazil.write("a.json", records)
    frazil.load("a.json", *TABLE)
    assert frazil.rows("n.t", order_by="id") == records


def test_parquet_is_loaded_once_from_anywhere(frazil):
    frazil.write("in/a", parquet(1, 2))
    frazil.write("in/b.parquet.gz", gzip.compress(parquet(3)))
    frazil.load("in", "-", *TABLE, input=parquet(4))
    os.utime(frazil.dir / "in/a", (1, 1))
    assert frazil.load("in", *TABLE)["files_skipped"] == 2
    frazil.write("in/a", parquet(1, 5))
    assert "has changed" in frazil.load("in", *TABLE, status=1).stderr
    assert ids(frazil) == [1, 2, 3, 4]


def test_grown_avro_file_gives_its_new_rows(frazil):
    schema = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}
    for number in (1, 2):
        with (frazil.dir / "a.avro").open("a+b") as file:
            fastavro.writer(file, schema, [{"id": number}])
        frazil.load("a.avro", *TABLE)
    assert ids(frazil) == [1, 2]


def test_standard_input_is_replayed_when_a_type_widens(frazil):
    data = bulky_lines(60_000) + b'{"id":0.5}'
    frazil.load("-", *TABLE, "--memory", "64MiB", input=data)
    assert frazil.types("n.t")["id"] == "double"
    assert ids(frazil) == sorted([0.5, *range(60_000)])


def test_standard_input_has_no_memory_and_ends_for_good(frazil):
    for _ in range(2):
        assert frazil.load("-", *TABLE, input=lines(1) + b'{"id":')["dead_letters"] == 1
    assert ids(frazil) == [1, 1]


def test_named_pipes_take_turns(frazil):
    for name in "ab":
        os.mkfifo(frazil.dir / name)
    load = frazil.start_load("a", "b", *TABLE)
    frazil.write("b", bulky_lines(20_000))
    frazil.write("a", lines(-1))
    load.wait()
    assert ids(frazil) == list(range(-1, 20_000))


def test_many_small_files(frazil):
    for number in range(1500):
        frazil.write(f"in/{number % 7}/{number}.json", lines(number))
    assert frazil.load("in", *TABLE)["snapshots"] == 1
    frazil.write("in/0/0.json", lines(1500), append=True)
    assert frazil.load("in", *TABLE)["files_skipped"] == 1499
    assert ids(frazil) == list(range(1501))


@pytest.mark.parametrize(
    "log", ["_delta_log/0.json", ".hoodie/1.commit", "metadata/1.metadata.json"]
)
def test_the_folder_of_a_table_is_not_loaded_as_loose_files(frazil, log):
    frazil.write(f"in/table/{log}", "{}")
    pq.write_table(pa.table({"id": [2]}), frazil.dir / "in/table/old.parquet")
    frazil.write("in/metadata/a.jsonl", lines(1))
    assert "'in/table/**/*.parquet'" in frazil.load("in", *TABLE, status=1).stderr
    assert ids(frazil) == [1]
    frazil.load("in/table/**/*.parquet", *TABLE)
    assert ids(frazil) == [1, 2]
