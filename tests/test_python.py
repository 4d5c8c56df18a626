"""The Python module. test_package.py tries it as the wheel installs it."""

import logging
from datetime import date

import duckdb
import pyarrow as pa
import pytest

import frazil as module

pytestmark = pytest.mark.usefixtures("python_module")


def test_files_are_loaded_once_and_queried(frazil):
    frazil.write("-a.csv", "1;01/02/2026;?\n2;02/02/2026;x\n")
    options = {"schema": "id long, day date, note string", "header": False, "null": ["?", "-"]}
    options |= {"date_order": "dmy", "properties": {"owner": "a=b"}, "threads": None}
    assert module.load("-a.csv", table="n.t", **options)["rows_written"] == 2
    assert module.load([frazil.dir / "-a.csv"], table="n.t", **options)["files_skipped"] == 1
    rows = [
        {"id": 1, "day": date(2026, 2, 1), "note": None},
        {"id": 2, "day": date(2026, 2, 2), "note": "x"},
    ]
    assert frazil.rows("n.t", order_by="id") == rows
    assert module.sql("SELECT 1; FROM n.t ORDER BY id").to_pylist() == rows
    assert frazil.table("n.t").properties["owner"] == "a=b"


def test_any_arrow_stream_is_loaded(frazil):
    options = {"table": "n.t", "key": ["id", "shop"]}
    module.load(pa.table({"id": [1, 2], "shop": ["a", "a"], "n": [1, 1]}), **options)
    module.load(duckdb.sql("SELECT 2::bigint AS id, 'a' AS shop, 5::bigint AS n"), **options)
    assert [row["n"] for row in frazil.rows("n.t", order_by="id")] == [1, 5]


def test_a_stream_that_raises_loads_nothing(frazil):
    batch = pa.record_batch({"id": range(100_000)})

    def batches():
        yield batch
        raise ValueError("the export broke")

    with pytest.raises(Exception, match="the export broke"):
        module.load(pa.RecordBatchReader.from_batches(batch.schema, batches()), table="n.t")
    assert not frazil.exists("n.t")


def test_a_failure_is_the_programs_message_even_if_it_reads_no_input():
    with pytest.raises(module.FrazilError, match="--memory") as caught:
        module.load(pa.table({"id": range(1_000_000)}), table="n.t", memory="much")
    assert caught.value.status == 2
    with pytest.raises(module.FrazilError, match="missing"):
        module.sql("FROM n.missing")
    with pytest.raises(TypeError, match="Did you mean 'partition_by'"):
        module.load("a", table="n.t", partitioned_by="id")


def test_warnings_are_logged(frazil, caplog):
    frazil.write("a.jsonl", '{"id": 1}\n{"id": 100%s}\n')
    with caplog.at_level(logging.WARNING, "frazil"):
        assert module.load("a.jsonl", table="n.t")["dead_letters"] == 1
    assert "a.jsonl, line 2" in caplog.text


def test_a_statement_without_rows_gives_an_empty_table(frazil):
    assert module.sql("CREATE TABLE n.t (id int)", warehouse=frazil.warehouse).num_columns == 0
    assert frazil.types("n.t") == {"id": "int"}
