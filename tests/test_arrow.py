"""Arrow's IPC streams and files as input, and as the output of `frazil sql`."""

import io
import random
import subprocess
from decimal import Decimal

import pyarrow as pa
import pytest

from support.paths import BINARY

ROWS = [
    {"id": n, "name": f"é{n % 3}", "tags": ["a"] * (n % 3), "price": Decimal(n) / 4}
    for n in range(1000)
]
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "name": pa.dictionary(pa.int8(), pa.string()),
        "tags": pa.large_list(pa.string_view()),
        "price": pa.decimal128(9, 2),
    }
)


def ipc(new_writer=pa.ipc.new_stream, rows=ROWS, **options):
    out = io.BytesIO()
    with new_writer(out, SCHEMA, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(pa.Table.from_pylist(rows, SCHEMA), max_chunksize=300)
    return out.getvalue()


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("new_writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_a_file_is_known_by_its_content_and_loaded_once(frazil, new_writer, compression):
    frazil.write("input", ipc(new_writer, compression=compression))
    assert frazil.load("input", "--table", "n.t")["records"] == len(ROWS)
    assert frazil.load("input", "--table", "n.t")["files_skipped"] == 1
    assert frazil.rows("n.t", order_by="id") == ROWS


def test_a_pipe(frazil):
    frazil.load("-", "--table", "n.t", input=ipc())
    assert frazil.rows("n.t", order_by="id") == ROWS


def test_a_load_goes_on_in_the_middle_of_a_batch(frazil):
    rows = [{"id": None if n == 70_000 else n} for n in range(200_000)]
    with pa.ipc.new_stream(frazil.dir / "input", pa.schema({"id": pa.int64()})) as writer:
        writer.write_table(pa.Table.from_pylist(rows))
    flags = ["input", "--table", "n.t", "--schema", "id long not null", "--commit-interval", "0s"]
    frazil.load(*flags, "--on-bad-record", "fail", status=1)
    assert 0 < frazil.count("n.t") <= 70_000
    frazil.load(*flags)
    assert frazil.rows("n.t", order_by="id") == [row for row in rows if row["id"] is not None]
    assert [row["position"] for row in frazil.rows("n.t_dead_letters")] == ["row 70001"]


def test_a_stream_that_is_cut_between_batches_loads_nothing(frazil):
    result = frazil.load("-", "--table", "n.t", input=ipc()[:-8], status=1)
    assert "the stream lacks its end" in result.stderr
    assert not frazil.exists("n.t")


def test_a_second_stream_in_a_file_is_not_passed_over(frazil):
    frazil.write("input", ipc() + ipc())
    assert "more follows the end" in frazil.load("input", "--table", "n.t", status=1).stderr


@pytest.mark.parametrize("new_writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_damage_crashes_nothing(frazil, new_writer):
    dice, whole = random.Random(1), ipc(new_writer, ROWS[:20])
    for number in range(300):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] = dice.choice([0, 1, 0x7F, 0xFF])
        frazil.write(f"in/{number}", bytes(damaged))
    result = frazil.load("in", "--table", "n.t", "--format", "arrow", "--dry-run", status=1)
    assert 0 < result["files_refused"] < 300


def test_each_statement_with_rows_prints_a_stream(frazil):
    statements = "SELECT 1.5 AS a, [1] AS b; CREATE TABLE n.t (id bigint); SELECT id FROM n.t"
    command = [BINARY, "sql", statements, "--output", "arrow"]
    done = subprocess.run(command, cwd=frazil.dir, env=frazil.env, capture_output=True, check=True)
    output = pa.BufferReader(done.stdout)
    assert pa.ipc.open_stream(output).read_all().to_pylist() == [{"a": Decimal("1.5"), "b": [1]}]
    empty = pa.ipc.open_stream(output).read_all()
    assert (empty.num_rows, empty.schema.types, output.read()) == (0, [pa.int64()], b"")
