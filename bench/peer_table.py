"""A native library loads clicks into a new Iceberg table.

Usage: peer_table.py LIBRARY INPUT WAREHOUSE [--job-only]

With --job-only its time leaves out Python's start, the imports and the creation of the table.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from create_table import CLICKS, create_table

# isort: split
import pyarrow.json
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.table import Table

CLICKHOUSE_COLUMNS = """
  event_id String, event_time DateTime64(6, 'UTC'), user_id Int64, visit_id String,
  event_type String, url String, referrer Nullable(String), user_agent String, country String,
  is_mobile Bool, duration_ms Int64, amount Nullable(Float64),
  geo Tuple(city String, lat Float64, lon Float64), tags Array(String)
"""


def folder_of(table: Table) -> Path:
    return Path(table.location().removeprefix("file://"))


def with_duckdb(table: Table, source: str) -> None:
    """Its Iceberg extension writes only through a REST catalog, so PyIceberg commits its files."""
    import peer_duckdb

    data = folder_of(table) / "data"
    peer_duckdb.main(source, str(data))
    table.add_files([path.as_uri() for path in data.iterdir()])


def with_chdb(table: Table, source: str) -> None:
    import chdb.session

    folder = folder_of(table)
    os.chdir(os.path.commonpath([folder, source]))  # It opens only what lies below.
    session = chdb.session.Session()
    session.query("""
        SET allow_insert_into_iceberg = 1, date_time_input_format = 'best_effort',
            output_format_parquet_compression_method = 'zstd', output_format_compression_level = 1
    """)
    session.query(f"CREATE TABLE clicks ENGINE = IcebergLocal($${folder}/$$)")
    rows = f"file($${source}$$, JSONEachRow, $${CLICKHOUSE_COLUMNS}$$)"
    session.query(f"INSERT INTO clicks FROM {rows} SELECT *")
    session.close()
    # It commits to the folder alone.
    newest = max(folder.glob("metadata/*.json"), key=lambda path: path.stat().st_mtime)
    table.catalog.drop_table(table.name())
    table.catalog.register_table(table.name(), newest.as_uri())


def with_polars(table: Table, source: str) -> None:
    import polars

    schema = polars.Schema(schema_to_pyarrow(table.schema(), include_field_ids=False))
    rows = polars.scan_ndjson(source, schema=schema)
    rows.sink_iceberg(table, mode="append", compression_level=1, maintain_order=False)


def with_pyiceberg(table: Table, source: str) -> None:
    blocks = pyarrow.json.ReadOptions(block_size=4 << 20)
    types = pyarrow.json.ParseOptions(explicit_schema=pyarrow.schema(CLICKS))
    table.append(pyarrow.json.read_json(source, blocks, types))


LIBRARIES: dict[str, Callable[[Table, str], None]] = {
    "duckdb": with_duckdb,
    "chdb": with_chdb,
    "polars": with_polars,
    "pyiceberg": with_pyiceberg,
}


def main(library: str, source: str, warehouse: str, *flags: str) -> None:
    importlib.import_module(library)
    table = create_table(Path(warehouse), "clicks")
    start = time.perf_counter()
    LIBRARIES[library](table, source)
    seconds = time.perf_counter() - start
    if "--job-only" in flags:
        from measure import report_own

        report_own(Path(warehouse), seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
