"""Views, materialized views, sinks from tables, and lookups. See also test_view_model.py."""

import pytest

from support.streams import ids, once
from support.upkeep import head, load_each

SETUP = """CREATE TABLE n.t (id bigint PRIMARY KEY, g string, x int);
    INSERT INTO n.t VALUES (1, 'a', 1), (2, 'a', 2), (3, 'b', 3);"""
SUMS = "CREATE MATERIALIZED VIEW n.v AS SELECT g, sum(x)::int AS s FROM n.t GROUP BY g;"
CHANGE = """UPDATE n.t SET x = 10 WHERE id = 1; DELETE FROM n.t WHERE id = 3;
    INSERT INTO n.t VALUES (4, 'c', 4);"""
FAST = "WITH (COMMIT INTERVAL = '100ms')"


def rows(frazil, table, reader="pyiceberg"):
    if not frazil.exists(table):
        return None
    return sorted((tuple(row.values()) for row in frazil.rows(table, reader)), key=repr)


def refresh(frazil, mode=""):
    return frazil.run("sql", f"REFRESH MATERIALIZED VIEW n.v {mode}").stderr


def sink(source, clauses=""):
    return f"CREATE SINK s FROM {source} INTO ICEBERG (NAMESPACE 'out', TABLE 't') {clauses};"


class TestViews:
    def test_both_kinds_are_saved_in_the_catalog(self, frazil):
        frazil.sql(
            SETUP + SUMS + "CREATE VIEW big AS SELECT g, count(*) FROM n.t WHERE x > 1 GROUP BY g"
        )
        frazil.sql(
            "CREATE VIEW n.both (k, total) AS SELECT g, s + count FROM n.v JOIN big USING (g)"
        )
        assert frazil.sql("FROM n.both ORDER BY k") == [
            {"k": "a", "total": 4},
            {"k": "b", "total": 4},
        ]
        assert [row["name"] for row in frazil.sql("DESCRIBE big")] == ["g", "count"]
        assert [row["name"] for row in frazil.sql("SHOW VIEWS")] == ["both", "big"]
        assert frazil.sql("SHOW MATERIALIZED VIEWS") == [{"namespace": "n", "name": "v"}]
        assert [row["name"] for row in frazil.sql("SHOW TABLES")] == ["t", "v"]
        assert "GROUP BY g" in frazil.sql("SHOW CREATE MATERIALIZED VIEW n.v")[0]["create_sql"]
        assert "n.both reads it" in frazil.sql_error("DROP MATERIALIZED VIEW n.v")
        frazil.sql("DROP MATERIALIZED VIEW n.v CASCADE; DROP VIEW IF EXISTS n.both")
        assert [row["name"] for row in frazil.sql("SHOW VIEWS; SHOW MATERIALIZED VIEWS")] == ["big"]

    @pytest.mark.parametrize(
        ("statement", "message"),
        [
            ("CREATE MATERIALIZED VIEW n.t AS SELECT 1 AS a", "is a table"),
            ("CREATE MATERIALIZED VIEW n.v AS FROM n.t", "OR REPLACE"),
            ("CREATE OR REPLACE MATERIALIZED VIEW n.v AS SELECT nothing FROM n.t", "nothing"),
            ("CREATE VIEW n.w AS FROM n.absent", "absent"),
            ("CREATE OR REPLACE VIEW n.w AS FROM n.w", "itself"),
            ("DELETE FROM n.v", "is a view"),
            ("DROP TABLE n.v", "DROP MATERIALIZED VIEW"),
            ("DROP VIEW n.v", "DROP MATERIALIZED VIEW"),
            ("REFRESH MATERIALIZED VIEW n.t", "no materialized view"),
        ],
    )
    def test_mistakes_change_nothing(self, frazil, statement, message):
        frazil.sql(SETUP + SUMS)
        assert message in frazil.sql_error(statement)
        assert "nothing has changed" in refresh(frazil)
        assert rows(frazil, "n.t") == [(1, "a", 1), (2, "a", 2), (3, "b", 3)]

    def test_every_engine_sees_only_the_querys_columns(self, frazil, reader):
        frazil.sql(SETUP + "CREATE MATERIALIZED VIEW n.v AS SELECT g, avg(x) FROM n.t GROUP BY g")
        frazil.sql(CHANGE)
        assert "2 rows added and 2 removed (merge" in refresh(frazil)
        assert frazil.types("n.v") == {"g": "string", "avg": "double"}
        assert rows(frazil, "n.v", reader) == [("a", 6.0), ("c", 4.0)]

    def test_a_merge_reads_no_old_file_even_after_compaction(self, frazil):
        frazil.sql(SETUP + SUMS)
        frazil.sql("CALL system.rewrite_data_files('n.v', options => map('rewrite-all', 'true'))")
        (old,) = (frazil.warehouse / "n/t/data").iterdir()
        frazil.sql("INSERT INTO n.t VALUES (9, 'a', 100)")
        hidden = old.rename(frazil.dir / "hidden")
        refresh(frazil, "INCREMENTAL")
        hidden.rename(old)
        assert rows(frazil, "n.v") == [("a", 103), ("b", 3)]

    def test_another_engine_may_compact_a_view_or_write_to_it(self, frazil, spark):
        frazil.sql(SETUP + SUMS)
        spark.sql(
            frazil.lake,
            "CALL system.rewrite_data_files('n.v', options => map('rewrite-all', 'true'))",
        )
        frazil.sql(CHANGE)
        assert "(merge" in refresh(frazil)
        assert rows(frazil, "n.v") == [("a", 12), ("c", 4)]
        frazil.java.append("n.v", [{"g": "stranger", "s": 0}])
        assert "table has been changed" in refresh(frazil)
        assert rows(frazil, "n.v") == [("a", 12), ("c", 4)]

    def test_what_is_not_incremental_says_why_and_writes_the_difference(self, frazil):
        query = "SELECT id FROM n.t WHERE x >= (SELECT percentile(x, 0.5) FROM n.t)"
        frazil.sql(
            f"{SETUP} CREATE MATERIALIZED VIEW n.v AS {query}; INSERT INTO n.t VALUES (4, 'c', 4)"
        )
        error = frazil.sql_error("REFRESH MATERIALIZED VIEW n.v INCREMENTAL")
        assert "because a subquery" in error
        assert "1 row added and 1 removed" in refresh(frazil)
        assert rows(frazil, "n.v") == [(3,), (4,)]

    def test_an_expired_or_undone_snapshot(self, frazil):
        frazil.sql(SETUP + SUMS)
        start = head(frazil)
        frazil.sql(CHANGE)
        refresh(frazil)
        frazil.sql(f"CALL system.rollback_to_snapshot('n.t', {start})")
        refresh(frazil)
        assert rows(frazil, "n.v") == [("a", 3), ("b", 3)]
        frazil.sql("DELETE FROM n.t WHERE id = 1; CALL system.expire_snapshots('n.t', now())")
        log = refresh(frazil, "INCREMENTAL")
        assert "has expired" in log
        assert "1 row added and 1 removed" in log
        assert rows(frazil, "n.v") == [("a", 2), ("b", 3)]

    def test_the_columns_follow_the_query(self, frazil):
        frazil.sql(SETUP + "CREATE MATERIALIZED VIEW n.v AS FROM n.t WHERE id = 1")
        frazil.sql(
            "ALTER TABLE n.t ADD y int; ALTER TABLE n.t ALTER x TYPE string; UPDATE n.t SET y = 5"
        )
        refresh(frazil)
        assert rows(frazil, "n.v") == [(1, "a", "1", 5)]
        frazil.sql(
            "CREATE OR REPLACE MATERIALIZED VIEW n.v AS SELECT max(id) AS top, 'x' AS g FROM n.t"
        )
        assert frazil.rows("n.v") == [{"top": 3, "g": "x"}]

    def test_no_view_reads_itself_through_another(self, frazil):
        frazil.sql("CREATE VIEW a AS SELECT 1 AS x; CREATE VIEW b AS FROM a")
        assert "itself" in frazil.sql_error("CREATE OR REPLACE VIEW a AS FROM b")
        assert frazil.sql("FROM b") == [{"x": 1}]

    def test_a_stream_does_not_land_among_other_rows(self, frazil):
        frazil.sql("CREATE TABLE t AS SELECT 1 AS x")
        frazil.write("in.jsonl", [{"x": 2}])
        text = "CREATE SOURCE t FROM FILES ('in.jsonl'); CREATE MATERIALIZED VIEW v AS FROM t"
        assert "has other rows" in once(frazil, text, status=1).stderr
        assert rows(frazil, "public.t") == [(1,)]

    def test_streams_land_and_views_follow_by_themselves(self, frazil):
        frazil.write("in/a.jsonl", [{"g": "a", "x": 1}])
        pipeline = f"""CREATE SOURCE events FROM FILES ('in/*.jsonl') FORMAT JSON;
            CREATE VIEW odd AS FROM events WHERE x % 2 = 1;
            CREATE MATERIALIZED VIEW n.v AS SELECT g, count(*) FROM odd GROUP BY g;
            {sink("n.v", f"KEY (g) {FAST}")}"""
        running = frazil.start("run", frazil.write("p.sql", pipeline))
        running.until(lambda: rows(frazil, "out.t") == [("a", 1)])
        frazil.write("in/b.jsonl", [{"g": "a", "x": 3}, {"g": "b", "x": 2}, {"g": "c", "x": 5}])
        running.until(lambda: rows(frazil, "out.t") == [("a", 2), ("c", 1)])
        running.stop()
        idle = head(frazil, "n.v")
        once(frazil, pipeline)
        assert head(frazil, "n.v") == idle
        frazil.write("in/c.jsonl", [{"g": "c", "x": 7}])
        frazil.run("sql", "-f", "p.sql", "REFRESH MATERIALIZED VIEW n.v")
        assert rows(frazil, "n.v") == [("a", 2), ("c", 2)]
        assert frazil.count("public.events") == 5

    def test_two_paths_to_one_table_never_mix_its_snapshots(self, frazil):
        pipeline = f"""CREATE MATERIALIZED VIEW n.total {FAST} AS
              SELECT 1 AS k, sum(x) AS s FROM n.t;
            CREATE MATERIALIZED VIEW n.many WITH (COMMIT INTERVAL '1h') AS
              SELECT 1 AS k, count(*) AS n FROM n.t;
            CREATE MATERIALIZED VIEW n.v AS
              SELECT s::int AS s, n FROM n.total JOIN n.many USING (k)"""
        load_each(frazil, [[{"x": 1}]])
        running = frazil.start("run", frazil.write("p.sql", pipeline))
        for count in range(1, 5):
            running.until(lambda count=count: rows(frazil, "n.v") == [(count, count)])
            load_each(frazil, [[{"x": 1}]])
        running.stop()
        table = frazil.table("n.v")
        for snapshot in table.snapshots():
            (row,) = table.scan(snapshot_id=snapshot.snapshot_id).to_arrow().to_pylist()
            assert row["s"] == row["n"]


class TestSinks:
    @pytest.mark.parametrize(
        "clauses",
        ["", "ENVELOPE UPSERT", "KEY (id) ENFORCED", "KEY (id) WITH (DELETES 'none')"],
    )
    def test_every_change_arrives_also_after_expiry(self, frazil, clauses):
        frazil.sql(SETUP)
        once(frazil, sink("n.t", clauses))
        frazil.sql(CHANGE + "ALTER TABLE n.t ADD y int; UPDATE n.t SET y = 1 WHERE id = 2")
        assert "recomputing" not in once(frazil, sink("n.t", clauses)).stderr
        assert rows(frazil, "out.t", "java") == rows(frazil, "n.t")
        frazil.sql("DELETE FROM n.t WHERE id = 4; CALL system.expire_snapshots('n.t', now())")
        assert "has expired" in once(frazil, sink("n.t", clauses)).stderr
        assert rows(frazil, "out.t") == [(1, "a", 10, None), (2, "a", 2, 1)]
        assert (
            frazil.table("out.t").current_snapshot().summary.operation.value == "delete"
            or "none" in clauses
        )

    def test_a_log_of_changes(self, frazil):
        frazil.sql(SETUP + SUMS)
        once(frazil, sink("n.v", "ENVELOPE NONE"))
        frazil.sql(
            CHANGE + "REFRESH MATERIALIZED VIEW n.v; CALL system.expire_snapshots('n.v', now())"
        )
        once(frazil, sink("n.v", "ENVELOPE NONE"))
        log = [(int(position), op, g, s) for g, s, op, position in rows(frazil, "out.t")]
        assert sorted(log) == [
            (1, "c", "a", 3),
            (1, "c", "b", 3),
            (2, "c", "c", 4),
            (2, "d", "b", 3),
            (2, "u", "a", 12),
        ]

    @pytest.mark.parametrize(
        ("query", "key", "is_proved"),
        [
            ("FROM n.t WHERE x > 0", "id", True),
            ("FROM n.t", "g", False),
            ("SELECT id AS k, x FROM n.t", "k, x", True),
            ("SELECT id + 1 AS k FROM n.t", "k", False),
            ("SELECT upper(g) AS k, count(*) FROM n.t GROUP BY 1", "k", True),
            ("SELECT g, count(*) FROM n.t GROUP BY g, x", "g", False),
            ("SELECT DISTINCT g FROM n.t", "g", True),
            ("SELECT a.id, b.x FROM n.t a LEFT JOIN n.t b ON b.id = a.x", "id", True),
            ("SELECT a.id, b.x FROM n.t a JOIN n.t b USING (g)", "id", False),
            (
                "SELECT g, x FROM n.t QUALIFY row_number() OVER (PARTITION BY g ORDER BY x) = 1",
                "g",
                True,
            ),
            ("FROM n.t UNION ALL FROM n.t", "id", False),
            ("SELECT k FROM (SELECT id AS k FROM n.t) JOIN n.t ON id = x", "k", False),
            ("SELECT a.id FROM n.t a JOIN n.t b ON b.id = a.x::double", "id", False),
        ],
    )
    def test_a_key_is_proved(self, frazil, query, key, is_proved):
        frazil.sql(f"{SETUP} CREATE MATERIALIZED VIEW n.v AS {query}")
        result = once(frazil, sink("n.v", f"KEY ({key}) ENFORCED"), status=0 if is_proved else 1)
        assert is_proved or "NOT ENFORCED" in result.stderr
        assert rows(frazil, "out.t") == (rows(frazil, "n.v") if is_proved else None)

    def test_a_key_that_is_not_enforced_keeps_the_last_row(self, frazil):
        load_each(frazil, [[{"k": 1, "v": 1}, {"k": 2, "v": 1}], [{"k": 1, "v": 2}]])
        once(frazil, sink("n.t", "KEY (k) NOT ENFORCED"))
        frazil.sql("DELETE FROM n.t WHERE k = 2; CALL system.expire_snapshots('n.t', now())")
        once(frazil, sink("n.t", "KEY (k) NOT ENFORCED"))
        assert rows(frazil, "out.t") == [(1, 2)]

    def test_a_key_that_loses_a_row_keeps_its_others(self, frazil):
        frazil.sql(SETUP)
        for change, left in (("false", [("a", 2, 2), ("b", 3, 3)]), ("id > 1", [("a", 1, 1)])):
            frazil.sql(f"DELETE FROM n.t WHERE {change}")
            once(frazil, sink("n.t", "KEY (g) NOT ENFORCED"))
            assert rows(frazil, "out.t") == left

    def test_a_routed_row_moves_with_its_column(self, frazil):
        text = "CREATE SINK s FROM n.t INTO ICEBERG (NAMESPACE 'out', TABLE '{g}') KEY (id)"
        frazil.sql(SETUP)
        once(frazil, text)
        frazil.sql("UPDATE n.t SET g = 'b' WHERE id = 1; UPDATE n.t SET x = 9 WHERE id = 2")
        once(frazil, text)
        assert rows(frazil, "out.a") == [(2, "a", 9)]
        assert rows(frazil, "out.b") == [(1, "b", 1), (3, "b", 3)]

    @pytest.mark.parametrize("is_first", [True, False])
    def test_it_never_removes_the_rows_of_others(self, frazil, is_first):
        frazil.sql(SETUP + "CREATE TABLE out.t (id bigint, g string, x int)")
        if not is_first:
            once(frazil, sink("n.t"))
        frazil.sql("INSERT INTO out.t VALUES (9, 'z', 9)")
        for number in (1, 2):
            frazil.sql(f"DELETE FROM n.t WHERE id = {number}")
            once(frazil, sink("n.t"))
        frazil.sql("UPDATE n.t SET x = 0; CALL system.expire_snapshots('n.t', now())")
        assert "other writers' rows" in once(frazil, sink("n.t"), status=1).stderr
        assert rows(frazil, "out.t") == [(3, "b", 3), (9, "z", 9)]
        once(frazil, sink("n.t", "WITH (WRITE MODE 'replace')"))
        frazil.sql("UPDATE n.t SET x = 1; CALL system.expire_snapshots('n.t', now())")
        once(frazil, sink("n.t"))
        assert rows(frazil, "out.t") == [(3, "b", 1)]

    def test_a_plain_view_is_refused_and_a_query_is_not(self, frazil):
        view = "CREATE VIEW n.w AS SELECT g, max(x) FROM n.t GROUP BY g;"
        frazil.sql(SETUP + view)
        for text, status in ((view + sink("n.w"), 2), (sink("n.w"), 1)):
            assert "CREATE MATERIALIZED VIEW" in once(frazil, text, status=status).stderr
        once(frazil, sink("(FROM n.w)"))
        frazil.sql(CHANGE)
        once(frazil, sink("(FROM n.w)"))
        assert rows(frazil, "out.t") == [("a", 10), ("c", 4)]

    def test_from_another_catalog_whose_table_is_made_anew(self, frazil):
        text = """CREATE CONNECTION far TO ICEBERG CATALOG (CATALOG TYPE 'SQL', WAREHOUSE 'far');
            CREATE SOURCE raw FROM ICEBERG CATALOG CONNECTION far (NAMESPACE 'n', TABLE 't');"""
        frazil.sql(SETUP, "--warehouse", "far")
        once(frazil, text + sink("raw"))
        frazil.sql("DROP TABLE n.t; CREATE TABLE n.t (id bigint)", "--warehouse", "far")
        assert "from another table" in once(frazil, text + sink("raw"), status=1).stderr
        assert ids(frazil, "out.t") == [1, 2, 3]

    def test_a_lookup_follows_its_table(self, frazil):
        frazil.sql(SETUP)
        frazil.write("in/0.jsonl", [{"n": 0, "id": 1}, {"n": 0, "id": 7}])
        query = "(SELECT e.n, e.id, t.x FROM events e LEFT JOIN n.t ON t.id = e.id)"
        text = f"CREATE SOURCE events FROM FILES ('in/*.jsonl') FORMAT JSON; {sink(query, FAST)}"
        running = frazil.start("run", frazil.write("p.sql", text))
        running.until(lambda: rows(frazil, "out.t") == [(0, 1, 1), (0, 7, None)])
        frazil.sql(CHANGE)
        numbers = iter(range(1, 1000))

        def sees_the_change():
            n = next(numbers)
            frazil.write(f"in/{n}.jsonl", [{"n": n, "id": 1}])
            running.until(lambda: frazil.count("out.t") == n + 2)
            return (n, 1, 10) in rows(frazil, "out.t")

        running.until(sees_the_change)
        running.stop()
