"""CREATE TABLE, INSERT, UPDATE, DELETE, MERGE, TRUNCATE, table_changes() and the transforms."""

from datetime import date
from decimal import Decimal

import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.proxy import Hold
from support.rest import COMMIT, RestProxy
from support.upkeep import head, load_each

KEYED = (
    "CREATE TABLE n.t (id bigint PRIMARY KEY, v string); INSERT INTO n.t VALUES (1, 'a'), (2, 'b')"
)


def pairs(frazil, table="n.t", reader="pyiceberg"):
    return [tuple(row.values()) for row in frazil.rows(table, reader, order_by="id")]


@pytest.mark.parametrize(
    "properties",
    ["'format-version' = 2", "'format-version' = 3", "'write.delete.mode' = 'copy-on-write'"],
)
def test_each_statement_is_one_snapshot(frazil, properties):
    frazil.sql(
        "CREATE TABLE n.t (id bigint, v string NOT NULL COMMENT 'it', day date, PRIMARY KEY (id)) "
        f"PARTITIONED BY (bucket(id, 2)) WITH ({properties})"
    )
    assert frazil.types("n.t") == {"id": "long", "v": "string", "day": "date"}
    assert frazil.table("n.t").schema().identifier_field_names() == {"id"}
    march = date(2026, 3, 1)
    steps = {
        "INSERT INTO n.t VALUES (1, 'a', '2026-03-01'), (2, 'b', NULL)": [(1, "a"), (2, "b")],
        "INSERT INTO n.t (v, id) SELECT v || v, id + 2 FROM n.t": (
            [(1, "a"), (2, "b"), (3, "aa"), (4, "bb")]
        ),
        "UPDATE n.t SET v = upper(v), id = id * 10 WHERE id IN (2, 3) -- a comment": (
            [(1, "a"), (4, "bb"), (20, "B"), (30, "AA")]
        ),
        "DELETE FROM n.t AS x USING (VALUES (4), (4)) s(n) WHERE x.id = s.n": (
            [(1, "a"), (20, "B"), (30, "AA")]
        ),
        "WITH s AS (SELECT 20 AS id, 'c' AS v) UPDATE n.t SET v = s.v FROM s WHERE s.id = t.id": (
            [(1, "a"), (20, "c"), (30, "AA")]
        ),
        """MERGE INTO n.t t USING (VALUES (1, 'x'), (20, NULL), (5, 'y'), (6, 'no')) s(id, v)
           ON t.id = s.id
           WHEN MATCHED AND s.v IS NULL THEN DELETE
           WHEN MATCHED THEN UPDATE SET v = CASE WHEN t.v = 'a' THEN s.v END
           WHEN NOT MATCHED AND v <> 'no' THEN INSERT (id, v) VALUES (id, v)
           WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = 'old'""": (
            [(1, "x"), (5, "y"), (30, "old")]
        ),
    }
    for number, (statement, expected) in enumerate(steps.items(), 1):
        frazil.sql(statement)
        rows = [(id, v, march if id == 1 else None) for id, v in expected]
        assert pairs(frazil, reader="java") == rows, statement
        assert len(frazil.table("n.t").snapshots()) == number
    frazil.sql("DELETE FROM n.t WHERE id = 99; TRUNCATE n.t")
    assert (pairs(frazil), len(frazil.table("n.t").snapshots())) == ([], len(steps) + 1)


def test_a_primary_key_stays_unique(frazil):
    frazil.sql(KEYED)
    for statement in (
        "INSERT INTO n.t VALUES (3, 'c'), (1, 'd')",
        "INSERT INTO n.t VALUES (3, 'c'), (3, 'd')",
        "UPDATE n.t SET id = 2 WHERE id = 1",
    ):
        assert "two rows would have the primary key" in frazil.sql_error(statement, status=1)
    assert '"id" may not be null' in frazil.sql_error("INSERT INTO n.t (v) VALUES ('x')", status=1)
    frazil.sql(
        "UPDATE n.t SET id = 3 - id;"
        "INSERT OR IGNORE INTO n.t VALUES (1, 'no'), (3, 'c'), (3, 'no');"
        "INSERT OR REPLACE INTO n.t VALUES (2, 'no'), (2, 'x'), (4, 'd');"
        "INSERT OR REPLACE INTO n.t (id) VALUES (3);"
        "INSERT INTO n.t VALUES (4, '!') ON CONFLICT (id) DO UPDATE SET v = t.v || excluded.v"
    )
    assert pairs(frazil) == [(1, "b"), (2, "x"), (3, "c"), (4, "d!")]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("INSERT INTO n.t VALUES (1)", "1 values for 2 columns"),
        ("UPDATE n.t SET vv = 1", 'no column "vv"'),
        ("UPDATE n.t SET v = 1 +", "line 1"),
        ("DELETE FROM n.t WHERE id = 1) OR (true", "line 1"),
        ("DELETE FROM n.t WHERE", "an expression"),
        ("DELETE FROM n.t RETURNING id", "table_changes"),
        ("DELETE FROM n.t.files", "metadata table"),
        ("CREATE TABLE n.t (id int)", "exists already"),
        ("CREATE TABLE n.u (id double PRIMARY KEY)", "double"),
        ("CREATE TABLE n.u AS SELECT 1 + 1", "no name"),
        ("CREATE TABLE n.u AS SELECT id, id FROM n.t", "two columns"),
    ],
)
def test_mistakes_change_nothing(frazil, statement, message):
    frazil.sql(KEYED)
    assert message in frazil.sql_error(statement)
    assert pairs(frazil) == [(1, "a"), (2, "b")]
    assert not frazil.exists("n.u")


def test_a_row_that_matches_twice_is_not_updated(frazil):
    frazil.sql(KEYED)
    twice = """MERGE INTO n.t USING (VALUES (1, 'x'), (1, 'y')) s(id, v) USING (id)
        WHEN MATCHED THEN UPDATE"""
    assert "matches several" in frazil.sql_error(twice, status=1)


def test_a_table_from_a_query_and_from_an_old_snapshot(frazil):
    load_each(frazil, [[{"id": 1, "geo": {"lat": 1.5}}, {"id": 2}], [{"id": "three"}]])
    first = frazil.table("n.t").snapshots()[0].snapshot_id
    frazil.sql(
        f"CREATE TABLE n.old AS FROM n.t VERSION AS OF {first}; CREATE TABLE n.copy AS FROM n.t;"
        "CREATE TABLE n.none PARTITIONED BY (n) AS SELECT count(*) AS n FROM n.t HAVING false;"
        "CREATE TABLE n.typed (id decimal(4,1) PRIMARY KEY) AS SELECT id FROM n.old"
    )
    assert pairs(frazil, "n.old") == [(1, {"lat": 1.5}), (2, None)]
    assert pairs(frazil, "n.copy") == pairs(frazil)
    assert pairs(frazil, "n.typed") == [(Decimal(1),), (Decimal(2),)]
    assert (frazil.types("n.none"), frazil.rows("n.none")) == ({"n": "long"}, [])
    (shown,) = frazil.sql("SHOW CREATE TABLE n.t")
    frazil.sql(shown["create_sql"].replace('"t"', '"again"'))
    assert frazil.types("n.again") == frazil.types("n.t")


def test_an_update_keeps_row_ids_and_what_was_rescued(frazil):
    load_each(frazil, [[{"id": 1, "n": 1}], [{"id": 2, "n": "x"}]], "--format-version", "3")
    query = "SELECT id, _row_id, _rescued FROM n.t ORDER BY id"
    before = frazil.sql(query)
    frazil.sql("UPDATE n.t SET n = 7")
    assert frazil.sql(query) == before
    assert [row["n"] for row in frazil.rows("n.t", "java")] == [7, 7]


@pytest.mark.parametrize(
    ("held", "rival", "expected"),
    [
        (
            "UPDATE {} SET v = v || 'x'",
            "UPDATE {} SET v = 'r' WHERE id = 1",
            [(1, "rx"), (2, "bx")],
        ),
        ("UPDATE {} SET v = 'x'", "DELETE FROM {} WHERE id = 1", [(2, "x")]),
        ("DELETE FROM {} WHERE id = 1", "DELETE FROM {} WHERE id = 2", []),
        (
            "DELETE FROM {} WHERE id = 1",
            "CALL system.rewrite_data_files('{}', options => map('rewrite-all', 'true'))",
            [(2, "b")],
        ),
        (
            "MERGE INTO {} t USING (SELECT 3 AS id, 'x' AS v) s ON t.id = s.id "
            "WHEN MATCHED THEN UPDATE SET v = t.v || s.v WHEN NOT MATCHED THEN INSERT",
            "INSERT INTO {} VALUES (3, 'r')",
            [(1, "a"), (2, "b"), (3, "rx")],
        ),
    ],
)
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_statement_that_is_overtaken_loses_nothing(frazil, held, rival, expected, key):
    table = f"{new_namespace()}.t"
    hold = Hold()
    with RestProxy(java_rest_lake()) as catalog:
        frazil.use(catalog.lake())
        frazil.sql(KEYED.replace("n.t", table).replace("PRIMARY KEY", key))
        catalog.on(COMMIT, hold, times=1)
        first = frazil.start("sql", held.format(table), *frazil.lake.flags)
        hold.await_request()
        frazil.sql(rival.format(table))
        hold.release()
        first.wait()
    assert pairs(frazil, table, "java") == expected


def changes(frazil, *versions):
    rows = frazil.sql(f"FROM table_changes('n.t', {', '.join(map(str, versions))}) ORDER BY ALL")
    return [tuple(row.values()) for row in rows]


@pytest.mark.parametrize("deletes", ["position", "equality", "none"])
def test_the_changes_between_two_snapshots(frazil, deletes):
    flags = ("--key", "id", "--deletes", deletes, "--maintenance", "off")
    load_each(frazil, [[{"id": n, "v": "a"} for n in (1, 2, 3)]], *flags)
    first = head(frazil)
    load_each(frazil, [[{"id": 2, "v": "b"}, {"id": 4, "v": "a"}]], *flags)
    second = head(frazil)
    frazil.sql("CALL system.rewrite_data_files('n.t', options => map('rewrite-all', 'true'))")
    assert changes(frazil, second) == []
    frazil.sql("DELETE FROM n.t WHERE id = 1")
    since = [(2, "a", "update_before"), (2, "b", "update_after"), (4, "a", "insert")]
    assert changes(frazil, first, second) == since
    assert changes(frazil, first) == [(1, "a", "delete"), *since]
    assert changes(frazil, "NULL", first) == [(n, "a", "insert") for n in (1, 2, 3)]
    assert changes(frazil, second, first)[-1] == (4, "a", "delete")


def test_a_later_equality_delete_does_not_reach_into_an_earlier_stretch(frazil):
    flags = ("--key", "id", "--deletes", "equality", "--maintenance", "off")
    load_each(frazil, [[{"id": 0, "v": "a"}]], *flags)
    first = head(frazil)
    for ids, value in [((1, 2), "b"), ((2, 3), "c")]:
        load_each(frazil, [[{"id": n, "v": "a"} for n in ids], [{"id": 2, "v": value}]], *flags)
        frazil.sql("CALL system.rewrite_manifests('n.t')")
    load_each(frazil, [[{"id": 9, "v": "a"}], [{"id": 1, "v": "z"}]], *flags)
    expected = [(1, "z"), (2, "c"), (3, "a"), (9, "a")]
    assert changes(frazil, first) == [(*row, "insert") for row in expected]


def test_the_changes_of_another_writer(frazil):
    frazil.java.create("n.t", {"id": "long not null", "v": "string"})
    first = frazil.java.append("n.t", [{"id": n, "v": "a"} for n in (1, 1, 2, 3)])
    frazil.java.delete_positions("n.t", "id = 1")
    frazil.java.delete_keys("n.t", ["id"], [{"id": 3}])
    assert changes(frazil, first) == [(1, "a", "delete"), (1, "a", "delete"), (3, "a", "delete")]


def test_transforms_give_the_tables_own_partition_values(frazil):
    terms = {
        "bucket(i, 16)": "bucket(16, i)",
        "bucket(7, s)": "bucket(s, 7)",
        "bucket(5, d)": "ice_bucket(d, 5)",
        "truncate(10, j)": "truncate(10, j)",
        "truncate(2, s)": "truncate(2, s)",
        "truncate(50, d)": "iceberg_truncate(50, d)",
        "identity(b)": "identity(b)",
        "year(t1)": "iceberg_year(t1)",
        "month(t2)": "ice_month(t2)",
        "day(t3)": "iceberg_day(t3)",
        "hour(t4)": "iceberg_hour(t4)",
    }
    times = "t1 date, t2 timestamp, t3 timestamptz, t4 timestamptz"
    moments = ", ".join(["'1969-12-31 23:30:00'"] * 4)
    frazil.sql(
        f"CREATE TABLE n.t (i bigint, j int, s string, d decimal(9,2), b boolean, {times}) "
        f"PARTITIONED BY ({', '.join(terms)});"
        f"INSERT INTO n.t VALUES (34, -1, 'äöü', -10.65, true, {moments})"
    )
    (stored,) = frazil.sql("SELECT partition FROM n.t.files")
    (computed,) = frazil.sql(f"SELECT {', '.join(terms.values())} FROM n.t")
    assert list(computed.values()) == list(stored["partition"].values())
    assert frazil.sql(
        "SELECT bucket(4, NULL::int) AS b, percentile(range, 0.5) AS p FROM range(4)"
    ) == [{"b": None, "p": Decimal("1.5")}]
    assert "no transform hour of date" in frazil.sql_error("SELECT ice_hour(t1) FROM n.t", status=1)
