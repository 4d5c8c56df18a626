"""The harness itself: its readers agree, and its audit passes good tables and catches bad ones."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from support.avro import edit_avro
from support.paths import local_path

COLUMNS = {
    "id": "long not null",
    "flag": "boolean",
    "small": "int",
    "single": "float",
    "double": "double",
    "price": "decimal(9,2)",
    "day": "date",
    "clock": "time",
    "local": "timestamp",
    "instant": "timestamptz",
    "text": "string",
    "uid": "uuid",
    "code": "fixed[2]",
    "blob": "binary",
    "geo": {"lat": "double"},
    "tags": ["string"],
    "counts": ("string", "int"),
}
FULL = {
    "id": 1,
    "flag": True,
    "small": -1,
    "single": 0.5,
    "double": -0.0,
    "price": Decimal("-14.20"),
    "day": date(1969, 12, 31),
    "clock": time(22, 31, 8, 1),
    "local": datetime(1969, 12, 31, 23, 59, 59, 999999),
    "instant": datetime(2024, 3, 1, 6, 30, tzinfo=UTC),
    "text": "żółwie" * 5,
    "uid": UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7"),
    "code": b"\x00\xff",
    "blob": b"\xff" * 20,
    "geo": {"lat": 1.5},
    "tags": ["a", None],
    "counts": {"a": 1},
}
ROWS = [FULL, dict.fromkeys(COLUMNS) | {"id": 2}]
PARTITIONS = ["bucket(4, uid)", "truncate(3, text)", "hour(local)", "price", "bucket(3, day)"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_readers_agree_on_what_java_wrote(frazil, reader, version):
    frazil.java.create("n.t", COLUMNS, PARTITIONS, version=version)
    frazil.java.append("n.t", ROWS)
    assert frazil.types("n.t") == COLUMNS | {"id": "long"}
    assert frazil.rows("n.t", reader, order_by="id") == ROWS
    where = "single > 0.25 AND instant >= '2024-01-01T00:00:00+00:00' AND price = '-14.20'"
    assert frazil.rows("n.t", reader, where=where) == [FULL]


def test_the_audit_passes_a_table_that_java_evolved(frazil):
    java = frazil.java
    java.create("n.t", {"id": "int", "old": "string"}, ["old"], version=1)
    java.append("n.t", [{"id": 1, "old": "a"}])
    java.set_properties("n.t", {"format-version": "3"})
    java.widen_column("n.t", "id", "long")
    java.rename_column("n.t", "old", "new")
    java.add_column("n.t", "n", "int default 9")
    java.add_column("n.t", "at", "timestamptz_ns")
    java.drop_partition("n.t", "new")
    java.add_partition("n.t", "day(at)")
    java.append("n.t", [{"id": 2, "n": 3, "at": -1}])
    java.rewrite_manifests("n.t")
    expected = [{"id": 1, "new": "a", "n": 9, "at": None}, {"id": 2, "new": None, "n": 3, "at": -1}]
    assert frazil.rows("n.t", "java", order_by="id") == expected
    assert frazil.rows("n.t", order_by="id") == expected
    assert {row["_row_id"] for row in java.rows("n.t", lineage=True)} == {0, 1}
    assert len(java.files("n.t", "id = 2")) == 1


def test_the_audit_passes_a_table_that_pyiceberg_overwrote(frazil):
    rows = pa.table({"id": [1, 2], "text": ["a", None]})
    frazil.catalog.create_namespace("n")
    table = frazil.catalog.create_table("n.t", rows.schema)
    table.append(rows)
    table.overwrite(rows.slice(1))
    assert frazil.rows("n.t") == [{"id": 2, "text": None}]


def set_metric(name, value):
    return lambda file: file[name][0].update(value=value)


DAMAGE_TO_FILES = {
    "size": lambda file: file.update(file_size_in_bytes=9),
    "column size": set_metric("column_sizes", 1),
    "values": set_metric("value_counts", 9),
    "nulls": set_metric("null_value_counts", 1),
    "NaNs": set_metric("nan_value_counts", 0),
    "wrong bound": set_metric("lower_bounds", (2).to_bytes(8, "little")),
    "loose bound": set_metric("upper_bounds", (9).to_bytes(8, "little")),
    "no bounds": lambda file: file.update(lower_bounds=None),
    "split offsets": lambda file: file.update(split_offsets=[5]),
    "partition": lambda file: file["partition"].update(id_trunc=10),
    "row ids": lambda file: file.update(first_row_id=7),
}
DAMAGE_TO_LISTS = {
    "twice": lambda manifests: manifests.append(manifests[0]),
    "lost": lambda manifests: manifests.clear(),
    "rows": lambda manifests: manifests[0].update(added_rows_count=9),
    "sequence": lambda manifests: manifests[0].update(sequence_number=2),
    "summary": lambda manifests: manifests[0]["partitions"][0].update(contains_null=True),
}


@pytest.mark.parametrize("damage", DAMAGE_TO_FILES | DAMAGE_TO_LISTS)
def test_the_audit_catches(frazil, damage):
    frazil.java.create("n.t", {"id": "long", "x": "double"}, ["truncate(10, id)"], version=3)
    frazil.java.append("n.t", [{"id": 1, "x": float("nan")}, {"id": 2, "x": 1.0}])
    table = frazil.table("n.t")
    snapshot = table.current_snapshot()
    listing = local_path(snapshot.manifest_list)
    manifest = local_path(snapshot.manifests(table.io)[0].manifest_path)

    def change_file(change):
        size = edit_avro(manifest, lambda entries: change(entries[0]["data_file"]))
        edit_avro(listing, lambda manifests: manifests[0].update(manifest_length=size))

    change_file(lambda file: None)
    frazil.audit()
    if damage in DAMAGE_TO_FILES:
        change_file(DAMAGE_TO_FILES[damage])
    else:
        edit_avro(listing, DAMAGE_TO_LISTS[damage])
    with pytest.raises(AssertionError):
        frazil.audit()
    frazil.skip_audit("n.t")
