"""SELECT in frazil sql, and so the scan, on tables that other libraries wrote."""

import math
import random
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.paths import local_path
from support.values import convert


@pytest.fixture(autouse=True)
def unaudited(frazil):
    """The audit is of what Frazil writes."""
    frazil.skip_audit("n.t")


def ids(frazil, rest):
    return [row["id"] for row in frazil.sql(f"SELECT id FROM {rest} ORDER BY id")]


def from_text(kind, value):
    match kind:
        case "float" | "double":
            return float(value)
        case "date" | "time":
            return {"date": date, "time": time}[kind].fromisoformat(value)
        case "timestamp" | "timestamptz":
            return datetime.fromisoformat(value)
        case "uuid":
            return UUID(value)
        case "fixed" | "binary":
            return bytes.fromhex(value.removeprefix("\\x"))
    return value


def assert_as_java_at_every_snapshot(frazil):
    """All rows have different ids."""
    metadata = frazil.metadata("n.t")
    schemas = {schema["schema-id"]: schema for schema in metadata["schemas"]}
    snapshots = {snapshot["snapshot-id"]: snapshot for snapshot in metadata["snapshots"]}
    statements = [f"SELECT {id} AS version, * FROM n.t VERSION AS OF {id}" for id in snapshots]
    rows = frazil.sql(";".join([*statements, "SELECT NULL AS version, * FROM n.t"]))
    for id in [*snapshots, None]:
        schema = schemas[snapshots[id]["schema-id"] if id else metadata["current-schema-id"]]
        ours = [convert(schema, row, from_text) for row in rows if row["version"] == id]
        theirs = frazil.java.rows("n.t", snapshot=id)
        assert sorted(ours, key=lambda row: row["id"]) == sorted(theirs, key=lambda row: row["id"])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_type_through_changes_of_schema_and_partitioning(frazil, version):
    java = frazil.java
    values = {
        "b": ("boolean", True),
        "i": ("int", -7),
        "f": ("float", 1.5),
        "d": ("decimal(4,2)", Decimal("-1.25")),
        "wide": ("decimal(30,2)", Decimal("1234567890123456789012.50")),
        "born": ("date", date(1969, 12, 31)),
        "t": ("time", time(1, 2, 3, 4)),
        "ts": ("timestamp", datetime(2024, 1, 2, 3, 4, 5, 6)),
        "tz": ("timestamptz", datetime(1960, 1, 2, tzinfo=UTC)),
        "s": ("string", "é" * 20),
        "u": ("uuid", UUID(int=2**127 + 5)),
        "x": ("fixed[2]", b"ab"),
        "y": ("binary", b"\0\xff"),
        "geo": ({"lat": "float", "old": "string"}, {"lat": 0.5, "old": "o"}),
        "gone": ({"only": "int"}, {"only": 1}),
        "items": ([{"n": "int", "old": "uuid"}], [{"n": 1, "old": UUID(int=1)}, None]),
        "m": (("string", {"a": "int", "z": ["int"]}), {"k": {"a": 1, "z": [2, None]}}),
    }
    columns = {"id": "long not null"} | {name: kind for name, (kind, _) in values.items()}
    row = {name: value for name, (_, value) in values.items()}
    java.create("n.t", columns, ["i", "month(tz)"], version=version)
    java.append("n.t", [{"id": 1, **row}, {"id": 2}])

    for name, kind in [("i", "long"), ("geo.lat", "double"), ("d", "decimal(20,2)")]:
        java.widen_column("n.t", name, kind)
    java.widen_column("n.t", "items.n", "long")
    java.add_column("n.t", "new", "int", parent="gone")
    for name in ["geo.old", "items.old", "m.value.a", "gone.only", "s"]:
        java.drop_column("n.t", name)
    java.add_column("n.t", "s", "string")
    java.add_column("n.t", "old", "string", parent="geo")
    java.rename_column("n.t", "b", "flag")
    java.move_first("n.t", "m")
    if version == 3:
        java.add_column("n.t", "level", "int not null default 9")
        java.add_column("n.t", "price", 'decimal(9,2) default "1.50"', parent="items")
    java.drop_partition("n.t", "month(tz)")
    java.add_partition("n.t", "bucket(4, id)")
    java.append("n.t", [{"id": 3, "i": 2**40, "s": "new", "level": 1, "gone": {"new": 2}}])

    assert_as_java_at_every_snapshot(frazil)
    assert ids(frazil, "n.t WHERE i = -7 AND geo.lat = 0.5 AND d = -1.25 AND s IS NULL") == [1]


@pytest.mark.parametrize("first_version", [2, 3])
def test_every_kind_of_delete(frazil, first_version):
    java, rng = frazil.java, random.Random(first_version)
    columns = {"id": "long not null", "key": "int", "tag": "string", "geo": {"zone": "int"}}
    small_groups = {"write.parquet.row-group-size-bytes": "1"}
    java.create("n.t", columns, version=first_version, properties=small_groups)
    serials = iter(range(10**6))

    def new_rows(count):
        return [
            {
                "id": next(serials),
                "key": rng.choice([None, *range(30)]),
                "tag": rng.choice(["a", "b", "", None]),
                "geo": {"zone": rng.randrange(40)},
            }
            for _ in range(count)
        ]

    def delete_somehow():
        last = next(serials)
        for per_partition in (True, False):
            where = f"id in {tuple(rng.sample(range(last), 40))}"
            java.delete_positions("n.t", where, per_partition)
        upserts = [*new_rows(3), {"id": next(serials), "key": None, "tag": "a"}]
        java.delete_keys("n.t", ["key", "tag"], upserts, inserts=upserts)
        java.delete_keys("n.t", ["geo.zone"], new_rows(2), spec=0)

    java.append("n.t", new_rows(350))
    java.append("n.t", new_rows(50))
    delete_somehow()
    java.add_partition("n.t", "tag")
    java.append("n.t", new_rows(200))
    java.append("n.t", new_rows(50))
    delete_somehow()
    java.set_properties("n.t", {"format-version": "3"})
    java.widen_column("n.t", "key", "long")
    java.append("n.t", new_rows(100))
    delete_somehow()
    java.rewrite_manifests("n.t")

    assert_as_java_at_every_snapshot(frazil)
    kinds = frazil.sql("SELECT DISTINCT content, file_format FROM n.t.delete_files")
    assert len(kinds) == (3 if first_version == 2 else 2)
    left = java.rows("n.t", lineage=True)
    assert frazil.sql("SELECT count(*) AS n FROM n.t") == [{"n": len(left)}]
    wanted = sorted(row["id"] for row in left if row["tag"] == "a" and row["id"] > 220)
    assert ids(frazil, "n.t WHERE tag = 'a' AND id > 220") == wanted
    names = ["id", "_row_id", "_last_updated_sequence_number"]
    lineage = sorted(tuple(row[name] for name in names) for row in left)
    ours = frazil.sql(f"SELECT {', '.join(names)} FROM n.t ORDER BY id")
    assert [tuple(row.values()) for row in ours] == lineage

    java.drop_column("n.t", "key")
    assert ids(frazil, "n.t") == sorted(row["id"] for row in left)


def test_files_without_field_ids_or_partition_columns(frazil):
    frazil.catalog.create_namespace("n")
    schema = pa.schema(
        {
            "id": pa.int64(),
            "tags": pa.large_list(pa.large_string()),
            "geo": pa.struct({"city": pa.string()}),
            "region": pa.string(),
        }
    )
    table = frazil.catalog.create_table("n.t", schema)
    with table.update_spec() as spec:
        spec.add_identity("region")
    path = frazil.dir / "hive.parquet"
    rows = [{"id": 1, "tags": ["a"], "geo": {"city": "X"}, "region": "eu"}]
    data = pa.Table.from_pylist(rows, schema)
    pq.write_table(data, path)
    table.add_files([f"file://{path}"])
    # Hive keeps the value in the folder's name alone. The padding keeps the file's size.
    size, bare = path.stat().st_size, data.drop_columns("region")
    pq.write_table(bare, path)
    content = path.read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    path.write_bytes(content[:footer] + bytes(size - len(content)) + content[footer:])
    with table.update_schema() as update:
        update.rename_column("geo.city", "town")

    assert frazil.sql("FROM n.t") == [rows[0] | {"geo": {"town": "X"}}]
    table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    assert "have no field ids" in frazil.sql_error("FROM n.t", status=1)


@pytest.mark.parametrize(
    "partitions",
    [["day(ts)", "bucket(3, id)"], ["truncate(1, s)", "truncate(50, d)"], ["f", "month(dt)"]],
)
def test_filters_never_lose_a_row(frazil, partitions):
    rng, epoch = random.Random(len(partitions[0])), datetime(1970, 1, 1, tzinfo=UTC)
    choices = {
        "id": ("long", list(range(-5, 25))),
        "i": ("int", [-(2**31), -1, 0, 3, 2**31 - 1]),
        "ts": ("timestamptz", [epoch + timedelta(hours=h) for h in (-25, -24, -1, 0, 23, 24, 30)]),
        "dt": ("date", [date(1969, 12, 31), date(1970, 1, 1), date(1970, 1, 2), date(1970, 2, 1)]),
        "s": ("string", ["", "a", "ab", "b" * 30, "é"]),
        "d": ("decimal(9,2)", [Decimal(n) / 100 for n in (-51, -50, 0, 49, 50, 100)]),
        "f": ("double", [-0.0, 0.0, 1.5, math.nan]),
        "u": ("uuid", [UUID(int=n) for n in (1, 2**126, 2**127 + 1)]),
        "b": ("boolean", [True, False]),
    }
    columns = {name: kind for name, (kind, _) in choices.items()} | {"geo": {"n": "int"}}
    rows = [
        {name: rng.choice([*values, None]) for name, (_, values) in choices.items()}
        | {"geo": rng.choice([None, {"n": None}, {"n": 1}, {"n": 2}]), "serial": serial}
        for serial in range(40)
    ]
    frazil.java.create("n.t", columns | {"serial": "long"}, partitions)
    for start in range(0, 40, 10):
        frazil.java.append("n.t", rows[start : start + 10])

    def test():
        name = rng.choice(list(choices))
        a, b, c = (f"'{rng.choice(choices[name][1])}'" for _ in range(3))
        sign = rng.choice(["=", "<", "<=", ">", ">=", "<>"])
        special = [
            f"ts::date {sign} '1970-01-01'",
            f"dt {sign} TIMESTAMP '1970-01-01 {rng.choice(['00', '12'])}:00:00'",
            f"geo.n {rng.choice(['IS NULL', f'{sign} 1'])}",
            f"i {sign} {rng.choice([2**40, 2.5, 3])}",
            f"d {sign} {rng.choice([0, 0.495, 0.5])}",
            rng.choice(["b", "NOT b", "s LIKE 'a%'", "f > 1", "id IN (1, 3, 5, 7, 9, 11, 13)"]),
        ]
        plain = [f"{sign} {a}"] * 3 + [f"BETWEEN {a} AND {b}", f"IN ({a}, {b}, {c})", "IS NULL"]
        plain += [f"NOT IN ({a}, {b})", "IS NOT NULL"]
        return rng.choice(special) if rng.random() < 0.3 else f"{name} {rng.choice(plain)}"

    shapes = ["{}", "{}", "{} AND {}", "{} OR {}", "NOT ({} AND {})"]
    filters = [rng.choice(shapes).format(test(), test()) for _ in range(120)]
    parts = [f"SELECT {n} AS n, serial FROM n.t WHERE {where}" for n, where in enumerate(filters)]
    unions = [" UNION ALL ".join(parts[start : start + 20]) for start in range(0, 120, 20)]
    found = frazil.sql(";".join(unions))

    oracle = duckdb.connect()
    oracle.execute(
        """SET TimeZone = 'UTC'; PRAGMA disable_optimizer;
           CREATE TABLE t (id long, i int, ts timestamptz, dt date, s text, d decimal(9,2),
                           f text, u uuid, b boolean, geo struct(n int), serial long)"""
    )
    texts = [row | {"f": None if row["f"] is None else str(row["f"])} for row in rows]
    oracle.executemany(
        f"INSERT INTO t VALUES ({', '.join('?' * 11)})", [list(r.values()) for r in texts]
    )
    oracle.execute("ALTER TABLE t ALTER f TYPE double")
    for n, where in enumerate(filters):
        wanted = sorted(
            serial for (serial,) in oracle.sql(f"SELECT serial FROM t WHERE {where}").fetchall()
        )
        assert sorted(row["serial"] for row in found if row["n"] == n) == wanted, where


def test_explain_shows_the_files_that_java_would_skip(frazil):
    columns = {
        "id": "long",
        "ts": "timestamp",
        "u": "uuid",
        "d": "decimal(9,2)",
        "geo": {"c": "string"},
    }
    frazil.java.create("n.t", columns, ["day(ts)", "bucket(4, id)"])
    for day in (1, 2, 3):
        row = {"ts": datetime(2024, 3, day, 12), "geo": {"c": f"c{day}"}}
        row |= {"u": UUID(int=day), "d": Decimal(day)}
        frazil.java.append("n.t", [row | {"id": i} for i in range(day * 10, day * 10 + 10)])
    same = ["id = 12", "id in (10, 11, 12, 13, 14, 17, 18)", "geo.c = 'c1' or id > 38"]
    cases = {where: where for where in [*same, f"u = '{UUID(int=2)}'"]} | {
        "ts::date = '2024-03-02' AND id % 2 = 0": "ts = '2024-03-02T12:00:00'",
        "ts < DATE '2024-03-02'": "ts < '2024-03-02T00:00:00'",
        "ts > now() - INTERVAL 1 HOUR": "id < 0",
        "d > 2": "d > '2.00'",
        "geo.c LIKE 'c3%'": "geo.c = 'c3'",
    }
    statements = [f"EXPLAIN SELECT count(*) FROM (FROM n.t) WHERE {where}" for where in cases]
    plans = "\n".join(row["plan"] for row in frazil.sql(";".join(statements)))
    total = len(frazil.java.files("n.t"))
    read = [len(frazil.java.files("n.t", where)) for where in cases.values()]
    counts = re.findall(r"data files: (\d+) read, (\d+) skipped", plans)
    assert counts == [(str(count), str(total - count)) for count in read]
    assert "manifests: 1 read, 2 skipped" in plans and "filter: id = 12" in plans

    # What is skipped is never opened, and each use of a table has its own filter.
    for path in frazil.java.files("n.t", "id >= 30"):
        local_path(path).unlink()
    assert ids(frazil, "n.t a JOIN n.t b USING (id) WHERE a.id = 12") == [12]
    twice = "WITH c AS (FROM n.t) FROM c WHERE id = 10 UNION ALL FROM c WHERE id = 20"
    assert ids(frazil, f"({twice})") == [10, 20]
    assert ".parquet" in frazil.sql_error("SELECT id FROM n.t", status=1)
    assert "Total Time" in frazil.run("sql", "EXPLAIN ANALYZE FROM n.t WHERE id = 12").stdout


def test_large_files_are_shared_among_threads_and_sorts_spill(frazil):
    text = "SELECT i AS id, md5(i::text) AS s FROM range(900000) r(i)"
    duckdb.sql(f"COPY ({text}) TO '{frazil.dir}/a.parquet'")
    groups = "write.parquet.row-group-size-bytes=4000000"
    frazil.load("a.parquet", "--table", "n.t", "--property", groups)
    assert frazil.sql("SELECT sum(id) AS total, bool_and(id = _pos) AS placed FROM n.t") == [
        {"total": sum(range(900000)), "placed": True}
    ]
    ranked = "SELECT id, row_number() OVER (ORDER BY id DESC) AS n, repeat(s, 6) AS wide FROM n.t"
    query = f"SELECT bool_and(id + n = 900000) AS sorted, max(length(wide)) AS n FROM ({ranked})"
    assert frazil.sql(query, "--memory", "192MiB") == [{"sorted": True, "n": 192}]


def test_time_travel(frazil):
    java = frazil.java
    java.create("n.t", {"id": "long"})
    assert ids(frazil, "n.t") == []
    first = java.append("n.t", [{"id": 1}])
    frazil.catalog.load_table("n.t").manage_snapshots().create_tag(first, "v1").commit()
    java.add_column("n.t", "note", "string")
    java.append("n.t", [{"id": 3}], branch="audit")
    java.append("n.t", [{"id": 2}])
    then = frazil.metadata("n.t")["snapshot-log"][0]["timestamp-ms"]

    assert frazil.sql("FROM n.t VERSION AS OF 'v1'") == [{"id": 1}]
    assert ids(frazil, "n.t FOR SYSTEM_VERSION AS OF 'audit'") == [1, 3]
    assert ids(frazil, f"n.t FOR TIMESTAMP AS OF epoch_ms({then})") == [1]
    oldest = "(SELECT arg_min(snapshot_id, committed_at) FROM n.t.snapshots)"
    assert ids(frazil, f"n.t VERSION AS OF {oldest}") == [1]
    added = f"""n.t TIMESTAMP AS OF now() + INTERVAL 1 HOUR later
                ANTI JOIN n.t VERSION AS OF {first} AS earlier ON later.id = earlier.id"""
    assert ids(frazil, added) == [2]
    assert "no snapshot that was current at" in frazil.sql_error(
        f"FROM n.t FOR TIMESTAMP AS OF epoch_ms({then - 1})"
    )
    assert 'no snapshot, branch or tag "7"' in frazil.sql_error("FROM n.t VERSION AS OF 7")


def test_metadata_tables_are_those_of_pyiceberg(frazil):
    java = frazil.java
    java.create("n.t", {"id": "long", "region": "string"}, ["region"])
    first = java.append("n.t", [{"id": 1, "region": "eu"}, {"id": 2}])
    java.append("n.t", [{"id": 3, "region": "eu"}])
    java.rollback("n.t", first)
    java.append("n.t", [{"id": 4, "region": "eu"}, {"id": 5, "region": "eu"}])
    java.delete_positions("n.t", "id = 4")
    compared = {
        "snapshots": "snapshot_id parent_id operation manifest_list",
        "history": "snapshot_id parent_id is_current_ancestor",
        "refs": "name type snapshot_id",
        "files": "content file_path file_format spec_id partition record_count file_size_in_bytes",
        "manifests": "content path length added_snapshot_id added_data_files_count "
        "added_delete_files_count partition_summaries",
        "partitions": "partition record_count file_count total_data_file_size_in_bytes "
        "position_delete_record_count last_updated_snapshot_id",
    }
    for name, columns in compared.items():
        theirs = getattr(frazil.table("n.t").inspect, name)().select(columns.split()).to_pylist()
        ours = frazil.sql(f"SELECT {', '.join(columns.split())} FROM n.t.{name}")
        assert sorted(ours, key=str) == sorted(theirs, key=str), name
    assert frazil.sql(
        f"""SELECT sum(value_counts[1]) AS n FROM n.t.data_files VERSION AS OF {first};
            SELECT summary['added-records'] AS n FROM n.t.snapshots WHERE snapshot_id = {first}""",
    ) == [{"n": 2}, {"n": "2"}]


def test_names(frazil):
    frazil.write("a.jsonl", [{"id": 1, "a": {"b": {"c": {"d": 5}}}}])
    for name in ["plain", "eu.shop.orders", "n.files", "n.Mixed"]:
        frazil.load("a.jsonl", "--table", name, "--partition-by", "bucket(2, id)")
    lake = f"CATALOG TYPE = 'SQL', URL = 'sqlite:///{frazil.warehouse}/catalog.db', WAREHOUSE = '.'"
    statements = [
        "SELECT id FROM plain",
        "SELECT id FROM PUBLIC.PLAIN",
        "SELECT id FROM n.files",
        'SELECT "a b".* EXCLUDE (a) FROM n.Mixed "a b"',
        "SELECT eu.shop.orders.id FROM eu.shop.orders WHERE a.b.c.d = 5",
        "SELECT count(*) AS id FROM eu.shop.orders.files",
        "WITH plain AS (SELECT id FROM plain) FROM plain",
        "SELECT id FROM 'a.jsonl'",
        f"CREATE CONNECTION lake TO ICEBERG CATALOG ({lake}); SELECT id FROM lake.eu.shop.orders",
    ]
    assert frazil.sql(";".join(statements)) == [{"id": 1}] * len(statements)
    assert list(frazil.sql("SELECT *, _pos FROM plain")[0]) == ["id", "a", "_pos"]

    spaces = [row["namespace"] for row in frazil.sql("SHOW NAMESPACES")]
    assert spaces == ["eu", "eu.shop", "n", "public"]
    assert len(frazil.sql("SHOW TABLES")) == 4
    assert frazil.sql("SHOW TABLES IN eu") == [{"namespace": "eu.shop", "name": "orders"}]
    described = [list(row.values())[:4] for row in frazil.sql("DESCRIBE plain")]
    assert described[0] == ["id", "long", "yes", "bucket[2]"]
    assert described[-1] == ["a.b.c.d", "long", "yes", None]
    assert frazil.sql("DESCRIBE SELECT id / 2 AS h FROM plain")[0]["type"] == "double"

    assert "Did you mean public.plain?" in frazil.sql_error("FROM plane")
    assert '"idd" not found' in frazil.sql_error("SELECT idd FROM plain")
    broken = frazil.sql_error("SELECT 1;\nSELECT * FROM plain VERSION AS OF 1 x\nWHERE FROM")
    assert broken.endswith("3 | WHERE FROM\n    |       ^^^^\n")
    assert "Could not convert" in frazil.sql_error("SELECT ('x' || id)::int FROM plain", status=1)


def test_damaged_files_are_errors_that_name_them(frazil):
    frazil.java.create("n.t", {"id": "long"}, version=3)
    frazil.java.append("n.t", [{"id": i} for i in range(9)])
    frazil.java.delete_positions("n.t", "id < 3")
    for pattern, offset in [("*.puffin", 30), ("*.parquet", -6)]:
        [path] = frazil.warehouse.rglob(pattern)
        whole = path.read_bytes()
        damaged = bytearray(whole)
        damaged[offset] ^= 0xFF
        for content in (damaged, whole[:20]):
            path.write_bytes(content)
            assert path.name in frazil.sql_error("FROM n.t", status=1)
        path.write_bytes(whole)
    assert ids(frazil, "n.t") == list(range(3, 9))


def test_tables_of_one_last_name_are_told_apart(frazil):
    frazil.load("-", "--table", "a.t", input='{"id": 1}\n{"id": 2}\n')
    frazil.load("-", "--table", "b.t", input='{"id": 2}\n')
    exists = "SELECT id FROM a.t WHERE EXISTS (SELECT 1 FROM b.t WHERE b.t.id = a.t.id)"
    assert frazil.sql(exists) == [{"id": 2}]
    assert frazil.sql("SELECT a.t.id FROM a.t JOIN b.t ON a.t.id = b.t.id") == [{"id": 2}]


def test_a_bound_that_truncation_wraps_skips_nothing(frazil):
    flags = ("--schema", "id int", "--partition-by", "truncate(10, id)")
    frazil.load("-", "--table", "n.t", *flags, input='{"id": 5}\n')
    assert frazil.sql("FROM n.t WHERE id BETWEEN -2147483647 AND 2147483647") == [{"id": 5}]
