"""After random changes to its inputs, each view equals its query run afresh by plain DuckDB."""

import os
import random
import time

import duckdb
import pytest

from support.bags import bag

TABLES = {
    "o": "id bigint NOT NULL, u int, g string, x int, d decimal(9,2), f double, ts timestamp",
    "u": "u int, name string, tier int",
    "e": "u int, x int, tags string[]",
}
TRANSFORM, MERGE = "transform the changed rows", "merge partial aggregates"
REGROUP, RECOMPUTE = "recompute the groups that changed", "recompute all"
NUMBERED = "SELECT *, row_number() OVER (PARTITION BY g ORDER BY x DESC, id) AS n FROM n.o"
LATEST = "FROM n.o QUALIFY row_number() OVER (PARTITION BY u ORDER BY ts DESC, id) = 1"
TOTALS = "SELECT u, sum(x) AS s, count(*) AS c FROM n.o GROUP BY u"
SHAPES = {
    "copy": (TRANSFORM, "SELECT * FROM n.e"),
    "filter": (TRANSFORM, "SELECT id, x * 2 AS y FROM n.o WHERE y > 4 OR g IS NULL"),
    "repeats": (TRANSFORM, "SELECT g, x % 2 AS odd FROM n.o"),
    "unnested": (TRANSFORM, "SELECT u, tag FROM n.e, unnest(tags) AS t(tag)"),
    "inner_join": (TRANSFORM, "SELECT o.id, u.name FROM n.o o JOIN n.u u ON o.u = u.u"),
    "unmatched": (
        MERGE,
        "SELECT tier, count(u) AS a, count(o.u) AS b FROM n.u LEFT JOIN n.o o USING (u) GROUP BY 1",
    ),
    "outer_sum": (RECOMPUTE, "SELECT (SELECT sum(x) FROM range(1)) AS s FROM n.o"),
    "own_sum": (TRANSFORM, "SELECT id, (SELECT sum(range * x) FROM range(3)) AS s FROM n.o"),
    "left_join": (TRANSFORM, "SELECT * FROM n.o LEFT JOIN n.u USING (u)"),
    "right_join": (TRANSFORM, "SELECT e.x, name FROM n.u RIGHT JOIN n.e ON e.u = u.u AND tier > 0"),
    "three": (
        TRANSFORM,
        "SELECT id, name, e.x FROM n.o JOIN n.u ON o.u = u.u LEFT JOIN n.e ON e.u = u.u",
    ),
    "self_join": (TRANSFORM, "SELECT a.id, b.id AS other FROM n.o a, n.o b WHERE a.x = b.u"),
    "anti_join": (TRANSFORM, "SELECT name FROM n.u ANTI JOIN n.o USING (u)"),
    "both": (TRANSFORM, "SELECT u, x FROM n.o UNION ALL SELECT u, tier FROM n.u WHERE tier < 2"),
    "named": (
        TRANSFORM,
        "WITH big AS (FROM n.o WHERE x > 1) SELECT a.id, b.g FROM big a JOIN big b ON a.u = b.x",
    ),
    "sums": (MERGE, "SELECT g, count(*) AS n, count(x) AS c, sum(x) AS s FROM n.o GROUP BY g"),
    "means": (MERGE, "SELECT g, u, avg(x) AS a, sum(d) AS s, avg(d) AS b FROM n.o GROUP BY ALL"),
    "floats": (MERGE, "SELECT u, sum(f) AS s, avg(f) AS a FROM n.o GROUP BY 1"),
    "ends": (MERGE, "SELECT u, min(x) AS lo, max(ts) AS hi, max(g) AS g FROM n.o GROUP BY u"),
    "whole": (MERGE, "SELECT count(*) AS n, sum(x) AS s, max(d) AS hi FROM n.o WHERE g = 'a'"),
    "crowded": (MERGE, "SELECT g, sum(x) AS s FROM n.o GROUP BY g HAVING count(*) > 3 AND s > 2"),
    "shares": (
        MERGE,
        "SELECT upper(g) AS k, count(*) FILTER (x > 2) * 10 + max(x) AS r FROM n.o GROUP BY k",
    ),
    "hours": (MERGE, "SELECT date_trunc('hour', ts) AS h, max(x) AS m FROM n.o GROUP BY h"),
    "buckets": (
        MERGE,
        "SELECT time_bucket(INTERVAL 90 MINUTES, ts) AS ts, g, sum(d) AS s FROM n.o GROUP BY 1, 2",
    ),
    "by_tier": (
        MERGE,
        "SELECT tier, count(*) AS n, max(x) AS m FROM n.o LEFT JOIN n.u USING (u) GROUP BY tier",
    ),
    "of_union": (
        MERGE,
        "SELECT u, sum(x) AS s FROM (SELECT u, x FROM n.o UNION ALL SELECT u, x FROM n.e) "
        "GROUP BY u",
    ),
    "of_totals": (MERGE, f"SELECT c, count(*) AS n, sum(s) AS s FROM ({TOTALS}) GROUP BY c"),
    "of_latest": (MERGE, f"SELECT g, count(*) AS n FROM ({LATEST}) GROUP BY g"),
    "uniques": (REGROUP, "SELECT g, count(DISTINCT u) AS n, median(x) AS m FROM n.o GROUP BY g"),
    "distinct_rows": (REGROUP, "SELECT DISTINCT g, u FROM n.o"),
    "distinct_on": (REGROUP, "SELECT DISTINCT ON (u) u, id FROM n.o ORDER BY u, ts DESC, id"),
    "latest": (REGROUP, LATEST),
    "top": (REGROUP, f"SELECT g, id, n FROM ({NUMBERED}) WHERE n <= 2"),
    "top_sums": (
        REGROUP,
        "SELECT g, u, sum(x) AS s, rank() OVER (PARTITION BY g ORDER BY sum(x) DESC) AS r "
        "FROM n.o GROUP BY g, u QUALIFY r <= 2",
    ),
    "wrapped": (REGROUP, f"SELECT u, s + c AS t FROM ({TOTALS}) WHERE s > 1"),
    "keyless": (TRANSFORM, "SELECT count(*) AS n FROM n.o GROUP BY g"),
    "joined_totals": (TRANSFORM, f"SELECT name, s FROM n.u LEFT JOIN ({TOTALS}) t USING (u)"),
    "above": (RECOMPUTE, "SELECT id FROM n.o WHERE x >= (SELECT quantile_cont(x, 0.8) FROM n.o)"),
    "first_few": (RECOMPUTE, "SELECT id, x FROM n.o ORDER BY x DESC, id LIMIT 3"),
    "full_join": (RECOMPUTE, "SELECT name, e.x FROM n.u FULL JOIN n.e USING (u)"),
    "rolled_up": (RECOMPUTE, "SELECT g, u, count(*) AS n FROM n.o GROUP BY ROLLUP (g, u)"),
    "of_view": (MERGE, "SELECT n, count(*) AS groups FROM n.sums GROUP BY n"),
    "diamond": (
        TRANSFORM,
        "SELECT id, x * 100 // nullif(s, 0) AS percent FROM n.o JOIN n.sums USING (g)",
    ),
}


class Changes:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.last_id = 0

    def maybe(self, value):
        return "NULL" if self.rng.random() < 0.15 else str(value)

    def row(self, table):
        rng = self.rng
        user, number = self.maybe(rng.randrange(5)), self.maybe(rng.randrange(-1, 6))
        if table == "u":
            return f"({user}, '{rng.choice('pq')}', {self.maybe(rng.randrange(3))})"
        if table == "e":
            return f"({user}, {number}, {self.maybe(rng.sample('abc', rng.randrange(3)))})"
        self.last_id += 1
        moment = f"TIMESTAMP '2026-03-01 0{rng.randrange(5)}:{rng.randrange(10, 60)}:00'"
        rest = [repr(rng.choice("abc")), number, rng.randrange(999) / 100, rng.randrange(99) / 4]
        return f"({self.last_id}, {user}, {', '.join(map(self.maybe, [*rest, moment]))})"

    def insert(self, table, count):
        return f"INSERT INTO n.{table} VALUES {', '.join(self.row(table) for _ in range(count))}"

    def any(self):
        rng = self.rng
        table, user = rng.choice("ooue"), rng.randrange(5)
        return rng.choice(
            [
                self.insert(table, rng.randrange(1, 6)),
                self.insert("o", 4),
                f"DELETE FROM n.{table} WHERE u = {user}",
                f"DELETE FROM n.o WHERE g = '{rng.choice('abc')}'",
                f"UPDATE n.{table} SET u = {self.maybe(rng.randrange(5))} WHERE u = {user}",
                f"UPDATE n.o SET x = x - 2, g = 'b' WHERE id % 3 = {user % 3}",
                f"DELETE FROM n.{table}" if rng.random() < 0.3 else self.insert("u", 2),
            ]
        )


def refreshes(names):
    mode = {name: "" if SHAPES[name][0] == RECOMPUTE else "INCREMENTAL" for name in names}
    return ";".join(f"REFRESH MATERIALIZED VIEW n.{name} {mode[name]}" for name in names)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FRAZIL_VIEW_SEEDS", "3"))))
def test_views_follow_random_changes(frazil, seed):
    changes, model = Changes(seed), duckdb.connect()
    rng = changes.rng
    model.execute("CREATE SCHEMA n")

    def apply(*statements):
        for statement in statements:
            model.execute(statement)
        frazil.sql(";".join(statements))

    flavour = [
        "'format-version' = 2",
        "'format-version' = 3",
        "'write.delete.mode' = 'copy-on-write'",
    ]
    for table, columns in TABLES.items():
        model.execute(f"CREATE TABLE n.{table} ({columns})")
        frazil.sql(f"CREATE TABLE n.{table} ({columns}) WITH ({flavour[seed % 3]})")
    apply(changes.insert("o", 20), changes.insert("u", 5))
    for name, (_, query) in SHAPES.items():
        model.execute(f"CREATE VIEW n.{name} AS {query}")
    frazil.sql(";".join(f"CREATE MATERIALIZED VIEW n.{n} AS {q}" for n, (_, q) in SHAPES.items()))
    explained = frazil.sql(";".join(f"EXPLAIN MATERIALIZED VIEW n.{name}" for name in SHAPES))
    plans = [row["plan"] for row in explained if row["plan"].startswith("Plan: ")]
    for (name, (expected, _)), plan in zip(SHAPES.items(), plans, strict=True):
        assert expected in plan, name

    for step in range(5):
        apply(*(changes.any() for _ in range(rng.randrange(1, 4))))
        if step % 2 == 1:
            everything = "options => map('rewrite-all', 'true')"
            for table in (rng.choice("oue"), "sums", "ends", "left_join"):
                frazil.sql(f"CALL system.rewrite_data_files('n.{table}', {everything})")
            apply(changes.any())
            doomed = frazil.start("sql", refreshes(rng.sample(list(SHAPES), 20)))
            time.sleep(rng.uniform(0.1, 0.6))  # Varies where the kill falls.
            doomed.kill()
        log = frazil.run("sql", refreshes(SHAPES)).stderr
        assert "recomputing" not in log
        for name in SHAPES:
            expected = model.execute(f"FROM n.{name}").to_arrow_table().to_pylist()
            assert bag(frazil.rows(f"n.{name}")) == bag(expected), f"{name}, step {step}"
