"""DuckDB with its Iceberg extension, as a reader."""

import functools
import sysconfig

import duckdb


@functools.cache
def connection() -> duckdb.DuckDBPyConnection:
    """One connection for each pytest process. It never downloads an extension."""
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    for name in ("avro", "httpfs", "iceberg"):
        folder = f"{sysconfig.get_path('purelib')}/duckdb_extension_{name}/extensions"
        database.load_extension(f"{folder}/v{duckdb.__version__}/{name}.duckdb_extension")
    database.execute("SET TimeZone = 'UTC'")
    return database
