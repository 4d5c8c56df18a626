"""DuckDB turns a file into zstd Parquet. Usage: peer_duckdb.py INPUT OUTPUT_FOLDER [COLUMNS].

It gets every advantage: it is told the types, need not keep the order, writes a file for each
thread at zstd's level 1, and makes no Iceberg table.
"""

import sys

import duckdb

COMMON_COLUMNS = """
  event_id: 'VARCHAR', event_time: 'TIMESTAMPTZ', user_id: 'BIGINT', visit_id: 'VARCHAR',
  event_type: 'VARCHAR', url: 'VARCHAR', referrer: 'VARCHAR', user_agent: 'VARCHAR',
  country: 'VARCHAR', is_mobile: 'BOOLEAN', duration_ms: 'BIGINT', amount: 'DOUBLE'
"""
JSON_COLUMNS = "geo: 'STRUCT(city VARCHAR, lat DOUBLE, lon DOUBLE)', tags: 'VARCHAR[]'"
CSV_COLUMNS = "city: 'VARCHAR', lat: 'DOUBLE', lon: 'DOUBLE', tags: 'VARCHAR'"
CSV_DIALECT = """auto_detect = false, header = true, quote = '"', escape = '"'"""
SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "preserve_insertion_order": False,
}


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def main(source: str, output: str, columns: str = f"{{{COMMON_COLUMNS}, {JSON_COLUMNS}}}") -> None:
    if source.endswith(".csv"):
        columns = f"{{{COMMON_COLUMNS}, {CSV_COLUMNS}}}"
        rows = f"read_csv({quoted(source)}, {CSV_DIALECT}, columns = {columns})"
    else:
        rows = f"read_ndjson({quoted(source)}, columns = {columns})"
    duckdb.connect(config=SETTINGS).execute(f"""
        COPY (FROM {rows}) TO {quoted(output)}
        (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PER_THREAD_OUTPUT, OVERWRITE)
    """)


if __name__ == "__main__":
    main(*sys.argv[1:])
