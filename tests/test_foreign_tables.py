"""Loading into tables that Java or PyIceberg created, evolved or repartitioned."""

import contextlib
import json
import math
import sqlite3
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.inputs import json_lines
from support.paths import local_path

each_version = pytest.mark.parametrize("version", [1, 2, 3])


def load(frazil, rows, *flags, **options):
    name = f"{len(list(frazil.dir.glob('*.jsonl')))}.jsonl"
    frazil.write(name, json_lines(rows))
    return frazil.load(name, "--table", "n.t", *flags, **options)


def with_ids(*ids):
    return [{"id": number} for number in ids]


def ids(frazil, reader="java", **options):
    return sorted(row["id"] for row in frazil.rows("n.t", reader, **options))


def head(frazil):
    metadata = frazil.metadata("n.t")
    return next(
        s for s in metadata["snapshots"] if s["snapshot-id"] == metadata["current-snapshot-id"]
    )


def read_avro(location):
    with local_path(location).open("rb") as file:
        reader = fastavro.reader(file)
        return reader, list(reader)


@contextlib.contextmanager
def edited_metadata(frazil):
    """Stands in for a writer that is not at hand."""
    metadata = frazil.metadata("n.t")
    yield metadata
    path = local_path(metadata["location"]) / "metadata/00050-edited.metadata.json"
    path.write_text(json.dumps(metadata))
    with contextlib.closing(sqlite3.connect(frazil.warehouse / "catalog.db")) as database, database:
        database.execute("UPDATE iceberg_tables SET metadata_location = ?", [f"file://{path}"])


@each_version
def test_takes_turns_with_java(frazil, version):
    frazil.java.create("n.t", {"id": "long not null"}, ["bucket(2, id)"], version=version)
    load(frazil, with_ids(1, 2, 3))
    frazil.java.append("n.t", with_ids(4, 5))
    frazil.java.rewrite_manifests("n.t")
    load(frazil, with_ids(6))
    frazil.java.append("n.t", with_ids(7))
    frazil.java.expire_snapshots("n.t")
    load(frazil, with_ids(8))
    for reader in ("java", "pyiceberg", "duckdb"):
        assert ids(frazil, reader) == [1, 2, 3, 4, 5, 6, 7, 8]
        assert ids(frazil, reader, where="id = 6") == [6]
    assert frazil.metadata("n.t")["format-version"] == version
    assert head(frazil)["summary"]["total-records"] == "8"


@pytest.mark.parametrize("version", ["1", "2"])
def test_takes_turns_with_pyiceberg(frazil, version):
    rows = pa.Table.from_pylist(with_ids(1, 2))
    frazil.catalog.create_namespace("n")
    frazil.catalog.create_table("n.t", rows.schema, properties={"format-version": version}).append(
        rows
    )
    load(frazil, with_ids(3, 4))
    frazil.catalog.load_table("n.t").delete("id = 1 or id = 3")
    load(frazil, with_ids(5))
    assert ids(frazil) == ids(frazil, "pyiceberg") == [2, 4, 5]


@each_version
def test_follows_an_evolved_schema(frazil, version):
    columns = {"id": "int", "old": "string", "gone": "long", "geo": {"lat": "float"}}
    frazil.java.create("n.t", columns, version=version)
    frazil.java.append("n.t", [{"id": 1, "old": "a", "gone": 7, "geo": {"lat": 0.5}}])
    frazil.java.rename_column("n.t", "old", "new")
    frazil.java.drop_column("n.t", "gone")
    frazil.java.widen_column("n.t", "id", "long")
    frazil.java.move_first("n.t", "geo")
    load(frazil, [{"id": 2**40, "new": "b", "gone": "back", "geo": {"lat": 1.5, "lon": 2}}])
    assert frazil.rows("n.t", "java", order_by="id") == [
        {"geo": {"lat": 0.5, "lon": None}, "id": 1, "new": "a", "gone": None},
        {"geo": {"lat": 1.5, "lon": 2}, "id": 2**40, "new": "b", "gone": "back"},
    ]
    assert frazil.metadata("n.t")["last-column-id"] == 7


@each_version
def test_follows_a_new_partitioning_and_replaces_across_all(frazil, version):
    def row(number):
        return {"id": number, "kind": "ab"[number % 2], "day": date(2024, 3, number)}

    columns = {"id": "long", "kind": "string", "day": "date"}
    frazil.java.create("n.t", columns, ["kind"], version=version)
    load(frazil, [row(1), row(2)])
    frazil.java.add_partition("n.t", "day(day)")
    frazil.java.append("n.t", [row(3)])
    frazil.java.drop_partition("n.t", "kind")
    load(frazil, [row(4), row(5)])
    assert ids(frazil, where="kind = 'b'") == [1, 3, 5]
    assert len(frazil.java.files("n.t", "day = '2024-03-05'")) == 1

    before = head(frazil)
    load(frazil, [row(6)], "--mode", "replace")
    assert ids(frazil) == ids(frazil, "pyiceberg") == [6]
    assert len(frazil.java.rows("n.t", snapshot=before["snapshot-id"])) == 5
    summary = head(frazil)["summary"]
    assert (summary["operation"], summary["deleted-records"]) == ("overwrite", "5")
    assert summary["removed-files-size"] == before["summary"]["total-files-size"]

    load(frazil, [row(7)])
    assert len(read_avro(head(frazil)["manifest-list"])[1]) == 2  # The emptied manifests are gone.
    frazil.java.expire_snapshots("n.t")
    assert len(list(frazil.warehouse.rglob("*.parquet"))) == 2
    assert ids(frazil) == [6, 7]


def test_replaces_files_partitioned_by_a_dropped_column(frazil):
    frazil.java.create("n.t", {"id": "long", "price": "decimal(9,2)"}, ["price"])
    frazil.java.append("n.t", [{"id": 1, "price": Decimal("-1.50")}])
    frazil.java.drop_partition("n.t", "price")
    frazil.java.drop_column("n.t", "price")
    load(frazil, with_ids(2), "--mode", "replace")
    assert ids(frazil, "pyiceberg") == [2]
    _, [entry] = read_avro(read_avro(head(frazil)["manifest-list"])[1][1]["manifest_path"])
    assert (entry["status"], entry["data_file"]["partition"]) == (2, {"price": Decimal("-1.50")})


def test_replace_keeps_javas_partition_values_of_every_type(frazil):
    # But for fixed: Java puts a length before such a value, so its manifest is not valid Avro.
    values = {
        "boolean": True,
        "int": -1,
        "long": 2**40,
        "float": 1.5,
        "double": -math.inf,
        "decimal(38,2)": Decimal("-1.29"),
        "date": date(1969, 12, 31),
        "time": time(1, 2, 3),
        "timestamp": datetime(2024, 3, 1),
        "timestamptz": datetime(2024, 3, 1, tzinfo=UTC),
        "string": "żółw",
        "uuid": UUID(int=2**127 + 1),
        "binary": b"\xff",
    }
    columns = {f"{i} c-é": kind for i, kind in enumerate(values)}
    frazil.java.create("n.t", {"id": "long"} | columns, list(columns))
    frazil.java.append("n.t", [{"id": 1} | dict(zip(columns, values.values(), strict=True))])
    [theirs] = read_avro(head(frazil)["manifest-list"])[1]
    load(frazil, with_ids(2), "--mode", "replace")
    ours = read_avro(head(frazil)["manifest-list"])[1][1]

    def stored(manifest):
        file = read_avro(manifest["manifest_path"])[1][0]["data_file"]
        return file | {"partition": list(file["partition"].values())}, manifest["partitions"]

    assert stored(ours) == stored(theirs)
    assert ids(frazil) == [2]


def test_defaults_fill_only_what_is_absent(frazil):
    columns = {"id": "long", "n": "int default 9", "s": {"d": 'date default "2024-03-01"'}}
    frazil.java.create("n.t", columns, version=3)
    [schema] = frazil.metadata("n.t")["schemas"]
    load(frazil, [{"id": 1, "s": {}}, {"id": 2, "n": None, "more": 1}])
    pq.write_table(pa.table({"id": [3], "s": [{"x": 1}]}), frazil.dir / "a.parquet")
    frazil.load("a.parquet", "--table", "n.t")
    rows = frazil.rows("n.t", "java", order_by="id")
    assert [(row["n"], row["s"] and row["s"]["d"]) for row in rows] == [
        (9, date(2024, 3, 1)),
        (None, None),
        (9, date(2024, 3, 1)),
    ]
    assert frazil.metadata("n.t")["schemas"][1]["fields"][:3] == schema["fields"]


def test_row_ids_are_unique_and_stay(frazil):
    def lineage():
        rows = frazil.java.rows("n.t", lineage=True)
        return {row["id"]: (row["_row_id"], row["_last_updated_sequence_number"]) for row in rows}

    frazil.java.create("n.t", {"id": "long"}, version=1)
    frazil.java.append("n.t", with_ids(1))
    frazil.java.set_properties("n.t", {"format-version": "2"})
    load(frazil, with_ids(2))
    frazil.java.set_properties("n.t", {"format-version": "3"})
    load(frazil, with_ids(3, 4))
    first = lineage()
    assert first == {3: (0, 2), 4: (1, 2), 2: (2, 1), 1: (3, 0)}

    load(frazil, with_ids(0), "--branch", "side")
    frazil.java.append("n.t", with_ids(5))
    load(frazil, with_ids(6))
    assert lineage() == first | {5: (5, 4), 6: (6, 5)}
    load(frazil, with_ids(7), "--mode", "replace")
    assert lineage() == {7: (7, 6)}
    assert frazil.metadata("n.t")["next-row-id"] == 8


def test_branches_keep_their_retention_and_tags_stay(frazil):
    frazil.java.create("n.t", {"id": "long"})
    first = frazil.java.append("n.t", with_ids(1))
    with frazil.catalog.load_table("n.t").manage_snapshots() as refs:
        refs.create_tag(first, "v1").create_branch(first, "audit", min_snapshots_to_keep=3)
    frazil.java.append("n.t", with_ids(2))
    load(frazil, with_ids(3), "--branch", "audit")
    load(frazil, with_ids(4), "--branch", "fresh")
    load(frazil, with_ids(5), "--branch", "other", "--mode", "replace")
    assert "is a tag" in load(frazil, with_ids(6), "--branch", "v1", status=2).stderr

    found = {ref: ids(frazil, branch=ref) for ref in ("main", "v1", "audit", "fresh", "other")}
    assert found == {"main": [1, 2], "v1": [1], "audit": [1, 3], "fresh": [1, 2, 4], "other": [5]}
    metadata = frazil.metadata("n.t")
    assert metadata["refs"]["audit"]["min-snapshots-to-keep"] == 3
    assert len(metadata["snapshot-log"]) == 2


def test_keeps_members_that_it_does_not_know(frazil):
    def places(metadata):
        schema = metadata["schemas"][-1]
        spec, order = metadata["partition-specs"][0], metadata["sort-orders"][-1]
        return [
            *(metadata, metadata["refs"]["main"], schema, spec, order),
            *(parent["fields"][-1] for parent in (spec, order)),
            *(schema["fields"][1], schema["fields"][1]["type"]),
            *(metadata[key][0] for key in ("snapshots", "snapshot-log", "metadata-log")),
        ]

    frazil.java.create("n.t", {"id": "long", "tags": ["string"]}, ["id"], ["id"])
    frazil.java.append("n.t", [{"id": 1, "tags": None}])
    future = {"big": 2**63 + 1, "list": [None, 0.1, "é"]}
    with edited_metadata(frazil) as metadata:
        for place in places(metadata):
            place["x-future"] = future
    load(frazil, [{"id": 2, "new": True}])
    assert [place.get("x-future") for place in places(frazil.metadata("n.t"))] == [future] * 12
    assert ids(frazil) == [1, 2]


def test_counts_totals_that_the_parent_lacks(frazil):
    frazil.java.create("n.t", {"id": "long"}, version=1)
    frazil.java.append("n.t", with_ids(1, 2))
    with edited_metadata(frazil) as metadata:  # As the first releases of Iceberg wrote it.
        [snapshot] = metadata["snapshots"]
        listed = read_avro(snapshot.pop("manifest-list"))[1]
        snapshot["manifests"] = [manifest["manifest_path"] for manifest in listed]
        del snapshot["summary"], metadata["refs"], metadata["schemas"], metadata["partition-specs"]
    load(frazil, with_ids(3))
    frazil.skip_audit("n.t")  # PyIceberg cannot read a snapshot that has no list.
    assert sorted(row["id"] for row in frazil.java.rows("n.t")) == [1, 2, 3]


def test_extends_the_name_mapping_of_imported_files(frazil):
    rows = pa.Table.from_pylist(with_ids(1))
    pq.write_table(rows, frazil.dir / "plain.parquet")
    frazil.catalog.create_namespace("n")
    frazil.catalog.create_table("n.t", rows.schema).add_files(
        [f"file://{frazil.dir}/plain.parquet"]
    )
    load(frazil, [{"id": 2, "tags": ["a"]}])
    assert json.loads(frazil.metadata("n.t")["properties"]["schema.name-mapping.default"]) == [
        {"field-id": 1, "names": ["id"]},
        {"field-id": 2, "names": ["tags"], "fields": [{"field-id": 3, "names": ["element"]}]},
    ]
    assert ids(frazil, "pyiceberg") == [1, 2]


@pytest.mark.parametrize(
    ("setting", "codec"), [("zstd", "zstandard"), ("snappy", "snappy"), ("uncompressed", "null")]
)
def test_honours_the_properties_of_metadata(frazil, setting, codec):
    folder = frazil.dir / "warehouse/n/t/elsewhere"  # Nothing outside the table is ever deleted.
    properties = {
        "write.avro.compression-codec": setting,
        "write.metadata.compression-codec": "gzip",
        "write.metadata.path": f"file://{folder}/",
        "write.metadata.previous-versions-max": "1",
        "write.metadata.delete-after-commit.enabled": "true",
        "write.summary.partition-limit": "5",
    }
    frazil.java.create("n.t", {"id": "long"}, ["id"], properties=properties)
    frazil.java.append("n.t", with_ids(1))
    load(frazil, with_ids(2))
    load(frazil, with_ids(3))
    assert ids(frazil) == [1, 2, 3]
    assert sorted(path.name[:5] for path in folder.glob("0*.gz.metadata.json")) == [
        "00002",
        "00003",
    ]
    snapshot = head(frazil)
    assert local_path(snapshot["manifest-list"]).parent == folder
    assert read_avro(snapshot["manifest-list"])[0].codec == codec
    assert "added-records=1" in snapshot["summary"]["partitions.id=3"]


def test_a_damaged_manifest_list_stops_the_commit(frazil):
    load(frazil, with_ids(1))
    path = local_path(head(frazil)["manifest-list"])
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    error = load(frazil, with_ids(2), status=1).stderr
    assert path.name in error and error.count("table n.t") == 1
    path.write_bytes(whole)
    assert ids(frazil) == [1]
