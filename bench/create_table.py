"""Creates a table for the peers that do not infer a schema. Usage: create_table.py FOLDER NAME."""

import sys
from pathlib import Path

from warehouse import open_catalog

# isort: split
import pyarrow as pa
from pyiceberg.table import Table

TEXT = pa.string()
CLICKS = {
    "event_id": TEXT,
    "event_time": pa.timestamp("us", "UTC"),
    "user_id": pa.int64(),
    "visit_id": TEXT,
    "event_type": TEXT,
    "url": TEXT,
    "referrer": TEXT,
    "user_agent": TEXT,
    "country": TEXT,
    "is_mobile": pa.bool_(),
    "duration_ms": pa.int64(),
    "amount": pa.float64(),
    "geo": pa.struct({"city": TEXT, "lat": pa.float64(), "lon": pa.float64()}),
    "tags": pa.list_(TEXT),
}
ORDERS = [
    pa.field("order_id", pa.int64(), nullable=False),
    ("customer_id", pa.int64()),
    ("status", TEXT),
    ("total_cents", pa.int64()),
    ("note", TEXT),
    ("updated_at", pa.timestamp("us", "UTC")),
]
PROPERTIES = {
    "write.parquet.compression-codec": "zstd",
    "write.parquet.compression-level": "1",
    "write.merge.mode": "merge-on-read",
}


def create_table(folder: Path, name: str) -> Table:
    catalog = open_catalog(folder)
    catalog.create_namespace("bench")
    schema = pa.schema(CLICKS if name == "clicks" else ORDERS)
    table = catalog.create_table(f"bench.{name}", schema, properties=PROPERTIES)
    if name == "orders":
        with table.update_schema() as change:
            change.set_identifier_fields("order_id")
    return table


if __name__ == "__main__":
    create_table(Path(sys.argv[1]), sys.argv[2])
