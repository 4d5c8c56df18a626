"""ALTER TABLE and DROP TABLE, and sinks that run meanwhile."""

import json
import re
import shutil
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.inputs import json_lines
from support.paths import local_path
from support.rest import COMMIT, RestProxy
from support.upkeep import Stream, files_in, head, load_each, totals

OFF = ("--maintenance", "off")


def alter(frazil, *changes):
    frazil.sql(";".join(f"ALTER TABLE n.t {change}" for change in changes))


def rescued(rows):
    return [row | {"_rescued": json.loads(row["_rescued"] or "null")} for row in rows]


def test_columns_change_at_any_depth_and_no_file_does(frazil, reader):
    frazil.java.create(
        "n.t",
        {"id": "int not null", "geo": {"lat": "float", "old": "int"}, "items": [{"n": "int"}]},
    )
    frazil.java.append("n.t", [{"id": 1, "geo": {"lat": 0.5, "old": 7}, "items": [{"n": 2}]}])
    before = head(frazil)
    alter(
        frazil,
        "ADD COLUMNS (Price decimal(9,2) COMMENT 'net' AFTER id, geo.tags map<string, long> FIRST)",
        "ADD items.element.sku string",
        "ADD COLUMN IF NOT EXISTS price int",
        "DROP COLUMN geo.old",
        "DROP COLUMN IF EXISTS absent",
        "ADD COLUMN geo.old int",
        "RENAME COLUMN items.n TO count",
        'RENAME COLUMN geo TO "the place"',
        "ALTER COLUMN id TYPE bigint",
        "ALTER COLUMN id DROP NOT NULL",
        'ALTER COLUMN "the place".lat SET DATA TYPE double precision',
        "ALTER COLUMN items FIRST",
    )
    assert head(frazil) == before
    assert list(frazil.types("n.t").items()) == [
        ("items", [{"count": "int", "sku": "string"}]),
        ("id", "long"),
        ("Price", "decimal(9,2)"),
        ("the place", {"tags": ("string", "long"), "lat": "double", "old": "int"}),
    ]
    assert frazil.table("n.t").schema().find_field("Price").doc == "net"
    load_each(frazil, [[{"Price": 1.5, "items": []}]])
    place = {"tags": None, "lat": 0.5, "old": None}
    assert frazil.rows("n.t", reader, order_by="id") == [
        {"items": [{"count": 2, "sku": None}], "id": 1, "Price": None, "the place": place},
        {"items": [], "id": None, "Price": Decimal("1.50"), "the place": None},
    ]


def test_what_would_harm_the_table_is_refused(frazil):
    columns = "id long, ts timestamp, name string, geo.lat double, m map<string, long>"
    flags = ("--schema", columns, "--key", "id", "--partition-by", "day(ts)", "--sort-by", "name")
    load_each(frazil, [[{"id": 1}]], *flags)
    alter(frazil, "CREATE TAG one")
    before = frazil.table("n.t").metadata_location
    for change, words in {
        "ADD COLUMN NAME int": "already",
        "ADD COLUMN ts_day int": "partition field",
        "ADD COLUMN name.x int": "no fields",
        "ADD COLUMN x int NOT NULL": "is null in the rows",
        "ADD COLUMN x strng": "did you mean string",
        "ADD COLUMN x timestamp_ns": "version",
        "ADD COLUMNS x int, y int AFTER z": 'no column "z"',
        "DROP COLUMN nane": 'Did you mean "name"',
        "DROP COLUMN id": "key",
        "DROP COLUMN ts": "partitioned by",
        "DROP COLUMN name": "WRITE UNORDERED",
        "DROP COLUMN geo.lat": "last column",
        "DROP COLUMN m.value": "Name that list or map",
        "ALTER COLUMN m.key TYPE long": "keys of a map",
        "ALTER COLUMN id TYPE string": "key",
        "ALTER COLUMN id DROP NOT NULL": "key",
        "RENAME COLUMN name TO id": "already",
        "SET PARTITION BY (hour(name))": "needs a timestamp",
        "DROP PARTITION FIELD month(ts)": "It is partitioned by day(ts)",
        "SET PROPERTIES ('write.parquet.compression-codec' = 'zip')": "compression-codec",
        "SET PROPERTIES ('format-version' = 1)": "from format version 2 to 1",
        "CREATE TAG one": "OR REPLACE",
        "CREATE BRANCH b AS OF VERSION 5": "no snapshot 5",
        "DROP BRANCH one": "is a tag",
        "DROP BRANCH main": "other than main",
        "WRITE ORDERD BY id": "ORDERED BY",
    }.items():
        assert words in frazil.sql_error(f"ALTER TABLE n.t {change}"), change
    assert "Did you mean n.t?" in frazil.sql_error("ALTER TABLE n.tt WRITE UNORDERED")
    frazil.sql("ALTER TABLE IF EXISTS n.tt WRITE UNORDERED; DROP TABLE IF EXISTS n.tt")
    assert frazil.table("n.t").metadata_location == before


@pytest.mark.parametrize("version", [1, 2, 3])
def test_partitioning_changes_for_new_files(frazil, version):
    frazil.java.create("n.t", {"id": "long", "d": "date"}, ["bucket(2, id)"], version=version)
    changes = {
        "SET PARTITION BY (bucket(4, id), month(d))": ["bucket[4]", "month"],
        "REPLACE PARTITION FIELD d_month WITH day(d) AS dd": ["bucket[4]", "day"],
        "DROP PARTITION FIELD bucket(4, id)": ["day"],
        "ADD PARTITION FIELD bucket(2, id)": ["day", "bucket[2]"],
        "SET PARTITION BY ()": [],
    }
    rows = [{"id": n, "d": date(2024, 1 + n, 1)} for n in range(len(changes))]
    for row, (change, transforms) in zip(rows, changes.items(), strict=True):
        alter(frazil, change)
        found = [str(field.transform) for field in frazil.table("n.t").spec().fields]
        assert [name for name in found if name != "void"] == transforms
        load_each(frazil, [[row | {"d": str(row["d"])}]])
    assert frazil.rows("n.t", "java", order_by="id") == frazil.rows("n.t", order_by="id") == rows
    assert frazil.rows("n.t", "java", where="id = 3") == [rows[3]]


def test_properties_the_order_and_the_format_version(frazil):
    load_each(frazil, [[{"id": 1, "v": 0}, {"id": 2, "v": 0}], [{"id": 1, "v": 1}]], "--key", "id")
    alter(
        frazil,
        "SET PROPERTIES ('a' = 'x', 'b' = 2, 'format-version' = 3)",
        "UNSET TBLPROPERTIES ('a', 'absent')",
        "WRITE ORDERED BY id DESC",
    )
    shown = {row["key"]: row["value"] for row in frazil.sql("SHOW PROPERTIES n.t")}
    assert shown == frazil.table("n.t").properties | {"format-version": "3"}
    assert "a" not in shown and shown["b"] == "2"
    load_each(frazil, [[{"id": n, "v": 2} for n in (2, 4, 3)]], "--key", "id")
    rows = frazil.java.rows("n.t", lineage=True)
    assert [row["id"] for row in rows if row["v"] == 2] == [4, 3, 2]
    assert len({row["_row_id"] for row in rows}) == len(rows) == 4


def test_a_branch_is_written_inspected_and_published(frazil):
    load_each(frazil, [[{"id": 1}]])
    alter(
        frazil,
        "CREATE TAG before RETAIN 7 DAYS",
        "CREATE BRANCH audit WITH SNAPSHOT RETENTION 2 SNAPSHOTS 1 HOURS",
    )
    refs = frazil.table("n.t").refs()
    assert refs["before"].max_ref_age_ms == 7 * 24 * 3600_000
    assert (refs["audit"].min_snapshots_to_keep, refs["audit"].max_snapshot_age_ms) == (2, 3600_000)
    load_each(frazil, [[{"id": 2}]], "--branch", "audit")
    assert frazil.sql("SELECT max(id) AS id FROM n.t VERSION AS OF 'audit'") == [{"id": 2}]
    old, new = head(frazil), frazil.table("n.t").refs()["audit"].snapshot_id
    assert frazil.sql("CALL system.fast_forward('n.t', 'main', 'audit')") == [
        {"branch_updated": "main", "previous_ref": old, "updated_ref": new}
    ]
    alter(frazil, "DROP BRANCH audit", "DROP TAG before", "DROP TAG IF EXISTS before")
    assert set(frazil.table("n.t").refs()) == {"main"}
    # No snapshot of the sink's is left to say how far it has come.
    frazil.java.append("n.t", [{"id": 9}])
    frazil.java.expire_snapshots("n.t")
    load_each(frazil, [[{"id": 3}]])
    assert frazil.rows("n.t", order_by="id") == [{"id": n} for n in (1, 2, 3, 9)]

    alter(frazil, "CREATE BRANCH late")
    load_each(frazil, [[{"id": 4}]])
    assert "has commits that" in frazil.sql_error("CALL system.fast_forward('n.t', 'main', 'late')")


def test_a_renamed_table_keeps_its_progress_and_its_dead_letters(frazil):
    for number in range(200):  # So many that their positions move to the companion.
        frazil.write(f"in/{'long-' * 40}{number}.jsonl", f'{{"id": {number}}}\n')
    frazil.write("in/bad.jsonl", '{"id": 200}\n{\n')
    frazil.load("in", "--table", "n.t")
    alter(frazil, "RENAME TO m.u")
    names = {".".join(name) for name in frazil.lake.embedded_tables()}
    assert names == {"m.u", "m.u_positions", "m.u_dead_letters"}
    assert frazil.load("in", "--table", "m.u")["records"] == 0
    assert frazil.rows("m.u", order_by="id") == [{"id": n} for n in range(201)]

    frazil.sql("DROP TABLE m.u PURGE")
    assert frazil.lake.embedded_tables() == [("m", "u_dead_letters")]
    assert not files_in(frazil.warehouse / "n/t") | files_in(frazil.warehouse / "n/t_positions")


def test_a_dropped_table_can_be_registered_again(frazil):
    load_each(frazil, [[{"id": 1}, {"id": 2}]], "--property", "gc.enabled=false")
    location, snapshot = frazil.table("n.t").metadata_location, head(frazil)
    assert "gc.enabled" in frazil.sql_error("DROP TABLE n.t PURGE")
    frazil.sql("DROP TABLE n.t")
    assert not frazil.exists("n.t")
    call = f"CALL system.register_table('m.u', '{local_path(location)}')"
    assert frazil.sql(call) == [
        {"current_snapshot_id": snapshot, "total_records_count": 2, "total_data_files_count": 1}
    ]
    assert "exists already" in frazil.sql_error(call, status=1)
    assert frazil.rows("m.u", "java") == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize(
    ("first", "later", "wanted"),
    [
        ({"v": 2}, {"v": 2.5}, [{"v": 2.0}, {"v": 2.5}]),
        ({"v": 2}, {"v": "n/a"}, [{"v": "2"}, {"v": "n/a"}]),
        ({"v": 2}, {"v": 10**20}, [{"v": 2}, {"v": 10**20}]),
        ({"v": {"a": 1}}, {"v": [1]}, [{"v": '{"a":1}'}, {"v": "[1]"}]),
        ({'a "b': {"c d": 1}}, {'a "b': {"c d": 0.5}}, [{'a "b': {"c d": n}} for n in (1, 0.5)]),
        (
            {"v": [{"p": 1, "q": 7}, None]},
            {"v": [None, {"p": 2, "q": 8}, {"p": 0.5}]},
            [
                {"v": [{"p": 1, "q": 7}, None]},
                {"v": [None, {"p": 2, "q": 8}, {"p": 0.5, "q": None}]},
            ],
        ),
    ],
)
def test_the_warning_gives_the_statement_that_takes_the_values_back(frazil, first, later, wanted):
    log = load_each(frazil, [[{"id": 0} | first], [{"id": 1} | later]])
    snapshots = totals(frazil, "n.t")["snapshots"]
    frazil.sql(re.search("ALTER TABLE .*", log)[0])
    assert totals(frazil, "n.t")["snapshots"] == snapshots + 1
    rows = [{"id": n} | row | {"_rescued": None} for n, row in enumerate(wanted)]
    assert frazil.rows("n.t", "java", order_by="id") == frazil.rows("n.t", order_by="id") == rows


def test_a_new_type_loses_no_value(frazil):
    records = [{"v": v, "m": {"a": v, "b": "1"}} for v in ("7", "2.5", None)]
    load_each(frazil, [records], "--schema", "m map<string, string>")
    alter(frazil, "ALTER COLUMN v TYPE int", "ALTER COLUMN m.value TYPE long")
    assert rescued(frazil.rows("n.t")) == [
        {"m": {"a": 7, "b": 1}, "v": 7, "_rescued": None},
        {"m": {"a": None, "b": 1}, "v": None, "_rescued": {"v": "2.5", 'm["a"]': "2.5"}},
        {"m": {"a": None, "b": 1}, "v": None, "_rescued": None},
    ]
    alter(frazil, "ALTER COLUMN m[] TYPE decimal(3, 1)")
    assert rescued(frazil.rows("n.t", "java"))[1] == {
        "m": {"a": Decimal("2.5"), "b": 1},
        "v": None,
        "_rescued": {"v": "2.5"},
    }


def test_a_typed_column_can_become_text_and_come_back(frazil):
    values = {
        "boolean": True,
        "decimal(9,2)": "1.50",
        "double": 0.1,
        "date": "2024-03-01",
        "time": "22:31:08.5",
        "timestamptz": "2024-03-01T12:00:00.123456Z",
        "uuid": "f79c3e09-677c-4bbd-a479-3f349cb785e7",
    }
    columns = {f"c{n}": kind for n, kind in enumerate(values)}
    schema = ", ".join(f"{name} {kind}" for name, kind in columns.items())
    load_each(frazil, [[dict(zip(columns, values.values(), strict=True)), {}]], "--schema", schema)
    before = frazil.rows("n.t")
    alter(frazil, *(f"ALTER COLUMN {name} TYPE string" for name in columns))
    assert frazil.rows("n.t")[0]["c6"] == values["uuid"]
    alter(frazil, *(f"ALTER COLUMN {name} TYPE {kind}" for name, kind in columns.items()))
    assert frazil.rows("n.t") == before


def test_dates_that_read_both_ways_follow_those_that_do_not(frazil):
    load_each(frazil, [[{"d": "01/02/2024"}, {"d": "13/02/2024"}]], "--schema", "d string")
    alter(frazil, "ALTER COLUMN d TYPE date")
    assert frazil.rows("n.t") == [{"d": date(2024, 2, day)} for day in (1, 13)]


def test_widening_rewrites_only_the_files_with_values_to_take_back(frazil):
    load_each(frazil, [[{"v": 1}], [{"v": 2**40}]], "--schema", "v int")
    before = set(frazil.java.files("n.t"))
    alter(frazil, "ALTER COLUMN v TYPE long")
    assert len(before & set(frazil.java.files("n.t"))) == 1
    assert frazil.rows("n.t", order_by="v") == [{"v": v, "_rescued": None} for v in (1, 2**40)]


def test_a_type_change_that_cannot_be_done_leaves_nothing(frazil):
    load_each(frazil, [[{"v": "1"}], [{"v": "x"}]], "--schema", "v string not null")
    before = files_in(frazil.warehouse)
    assert "DROP NOT NULL" in frazil.sql_error("ALTER TABLE n.t ALTER COLUMN v TYPE long")
    assert files_in(frazil.warehouse) == before
    alter(frazil, "CREATE BRANCH b")
    assert 'branch "b" would lose' in frazil.sql_error("ALTER TABLE n.t ALTER v TYPE binary")


def test_a_rollback_brings_the_old_type_back(frazil):
    load_each(frazil, [[{"v": 1}]])
    as_long = head(frazil)
    alter(frazil, "ALTER COLUMN v TYPE double", "ALTER COLUMN v TYPE string", "RENAME v TO w")
    as_text = head(frazil)
    frazil.sql(f"CALL system.rollback_to_snapshot('n.t', {as_long})")
    assert (frazil.types("n.t"), frazil.rows("n.t", "java")) == ({"w": "long"}, [{"w": 1}])
    frazil.sql(f"CALL system.set_current_snapshot('n.t', {as_text})")
    assert [float(row["w"]) for row in frazil.rows("n.t")] == [1]
    assert frazil.types("n.t") == {"w": "string"}


@pytest.mark.parametrize(
    ("version", "deletes"), [(2, "position"), (2, "equality"), (3, "position")]
)
def test_upserts_that_land_during_a_type_change_are_converted_too(frazil, minio, version, deletes):
    table = f"{new_namespace()}.t"
    flags = (
        "-",
        "--table",
        table,
        "--key",
        "id",
        "--deletes",
        deletes,
        "--format-version",
        version,
    )

    def upsert(values):
        frazil.load(*flags, input=json_lines({"id": key, "v": v} for key, v in values.items()))

    with RestProxy(java_rest_lake(minio)) as catalog:
        frazil.use(catalog.lake(minio.properties))
        upsert({1: 1, 2: 2, 3: 3})
        upsert({3: 3.5})
        pending = [{2: 20.5, 4: 4}]

        def overtake(request, forward):
            if pending:
                upsert(pending.pop())
            return forward(request)

        catalog.on(COMMIT, overtake)
        frazil.sql(f"ALTER TABLE {table} ALTER COLUMN v TYPE double")
        upsert({1: 1.5})
    rows = frazil.rows(table, "java", order_by="id")
    assert [(row["v"], row["_rescued"]) for row in rows] == [(v, None) for v in (1.5, 20.5, 3.5, 4)]


def test_a_running_sink_follows_every_change(frazil):
    flags = ("--schema", "v long", "--partition-by", "p", "--format-version", 2, *OFF)
    stream = Stream(frazil, "n.t", *flags)
    stream.commit([{"id": 1, "p": "a", "v": 1, "x": "gone"}])
    alter(frazil, "ALTER COLUMN v TYPE double", "DROP COLUMN x", "SET PARTITION BY (bucket(2, id))")
    alter(frazil, "SET PROPERTIES ('format-version' = 3)")
    stream.commit([{"id": 2, "p": "a", "v": 2.5}])
    frazil.java.add_column("n.t", "price", "decimal(9,2)")
    frazil.java.rename_column("n.t", "p", "q")
    stream.commit([{"id": 3, "q": "b", "price": 1.1}])
    stream.finish()
    assert frazil.rows("n.t", "java", order_by="id") == [
        {"v": 1, "id": 1, "q": "a", "price": None},
        {"v": 2.5, "id": 2, "q": "a", "price": None},
        {"v": None, "id": 3, "q": "b", "price": Decimal("1.10")},
    ]
    assert sorted(task.file.spec_id for task in frazil.table("n.t").scan().plan_files()) == [
        0,
        1,
        1,
    ]
    frazil.load("-", "--table", "n.t", *flags, input='{"id": 4}\n')
    assert frazil.rows("n.t", where="id = 4") == [{"v": None, "id": 4, "q": None, "price": None}]


def test_a_sink_whose_key_is_renamed_stops(frazil):
    stream = Stream(frazil, "n.t", "--key", "id")
    stream.commit([{"id": 1}])
    alter(frazil, "RENAME COLUMN id TO k")
    stream.process.feed('{"id": 1}\n')
    assert "the table's key is (k)" in stream.process.wait(status=2).stderr
    assert frazil.rows("n.t") == [{"k": 1}]


@pytest.mark.parametrize("is_idle", [True, False])
def test_a_running_sink_reads_again_after_a_rollback(frazil, is_idle):
    frazil.write("in/a.jsonl", [{"id": 1}])
    sink = frazil.start_load("in", "--table", "n.t", "--follow", "--commit-interval", "1ms")
    sink.until(lambda: frazil.count("n.t") == 1)
    first = head(frazil)
    frazil.write("in/b.jsonl", [{"id": 2}])
    sink.until(lambda: frazil.count("n.t") == 2)
    frazil.sql(f"CALL system.rollback_to_snapshot('n.t', {first})")
    if not is_idle:
        frazil.write("in/c.jsonl", [{"id": 3}])
    wanted = [{"id": n} for n in range(1, 3 if is_idle else 4)]
    sink.until(lambda: frazil.rows("n.t", order_by="id") == wanted)
    assert "rolled back" in sink.stop().stderr


def test_a_sink_that_routes_stops_if_one_of_its_tables_is_rolled_back(frazil):
    def load(number, **options):
        frazil.write(f"in/{number}.jsonl", [{"kind": "t", "id": number}])
        return frazil.load("in", "--table", "n.{kind}", **options)

    load(1)
    first = head(frazil)
    load(2)
    frazil.sql(f"CALL system.rollback_to_snapshot('n.t', {first})")
    key = re.search(r"rolled back.* property (\S+)", load(3, status=1).stderr)[1]
    alter(frazil, f"UNSET PROPERTIES ('{key}')")
    load(4)
    assert sorted(row["id"] for row in frazil.rows("n.t")) == [1, 3, 4]


def test_no_branch_crosses_a_change_of_type(frazil):
    load_each(frazil, [[{"x": 1}]], *OFF)
    before = head(frazil)
    alter(frazil, "ALTER COLUMN x TYPE double")
    older = f"ALTER TABLE n.t CREATE BRANCH b AS OF VERSION {before}"
    assert "another type" in frazil.sql_error(older)
    alter(frazil, "CREATE BRANCH b")
    rollback = f"CALL system.rollback_to_snapshot('n.t', {before})"
    assert 'branch "b" would lose' in frazil.sql_error(rollback)
    alter(frazil, "DROP BRANCH b")

    frazil.catalog.load_table("n.t").manage_snapshots().rollback_to_snapshot(before).commit()
    compact = "CALL system.rewrite_data_files('n.t', options => map('rewrite-all', 'true'))"
    assert "set_current_snapshot" in frazil.sql_error(compact, status=1)
    frazil.sql(f"CALL system.set_current_snapshot('n.t', {before}); {compact}")
    assert frazil.rows("n.t") == [{"x": 1}]


def test_files_without_ids_outlast_a_change_of_type(frazil):
    rows = pa.table({"x": [1]})
    pq.write_table(rows, frazil.dir / "old.parquet")
    frazil.catalog.create_namespace("n")
    frazil.catalog.create_table("n.t", rows.schema).add_files([f"file://{frazil.dir}/old.parquet"])
    before = head(frazil)
    alter(frazil, "ALTER COLUMN x TYPE double")
    assert frazil.sql(f"FROM n.t VERSION AS OF {before}") == [{"x": 1}]
    frazil.sql(f"CALL system.rollback_to_snapshot('n.t', {before})")
    assert frazil.rows("n.t") == [{"x": 1}]


def test_a_table_whose_folder_is_gone_can_be_dropped(frazil):
    load_each(frazil, [[{"x": 1}]])
    shutil.rmtree(frazil.warehouse / "n/t")
    frazil.sql("DROP TABLE n.t")
    frazil.load("a.jsonl", "--table", "n.t")
    assert frazil.rows("n.t") == [{"x": 1}]


def test_a_new_name_may_have_the_connection(frazil):
    load_each(frazil, [[{"x": 1}]])
    lake = "CREATE CONNECTION lake TO ICEBERG CATALOG (CATALOG TYPE 'SQL', WAREHOUSE '{}');"
    frazil.sql(lake.format(frazil.warehouse) + "ALTER TABLE lake.n.t RENAME TO lake.n.u")
    assert frazil.rows("n.u") == [{"x": 1}]
    elsewhere = lake.format("other") + "ALTER TABLE n.u RENAME TO lake.n.u"
    assert "another catalog" in frazil.sql_error(elsewhere)
