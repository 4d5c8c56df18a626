"""Postgres through logical replication, and through a query."""

import contextlib
import json
import os
import random
import shutil
import subprocess
import tempfile
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest

from support.postgres import PASSWORD, USER, Postgres, accepts, launch, programs
from support.services import Service


class Database:
    """A database whose publication `p` goes to the namespace n."""

    def __init__(self, frazil, postgres):
        self.frazil, self.postgres, self.name = frazil, postgres, postgres.new_database()
        self.declare()

    def __call__(self, statement, *parameters):
        return self.postgres.run(self.name, statement, *parameters)

    def declare(
        self,
        source="(PUBLICATION = 'p') FOR ALL TABLES",
        table="{table}",
        sink="",
        options="",
        user=USER,
    ):
        self.frazil.write(
            "p.sql",
            f"""CREATE CONNECTION pg TO POSTGRES (HOST = '127.0.0.1', PORT = {self.postgres.port},
                  USER = '{user}', PASSWORD = '{PASSWORD}', DATABASE = '{self.name}');
                CREATE SOURCE s FROM POSTGRES CONNECTION pg {source};
                CREATE SINK out FROM s INTO ICEBERG (NAMESPACE 'n', TABLE '{table}') {sink}
                  WITH (COMMIT INTERVAL = '100ms' {options and ","} {options});""",
        )

    def sync(self, *flags, **options):
        return self.frazil.run("run", "p.sql", "--once", "--json", *flags, **options)

    def follow(self):
        return self.frazil.start("run", "p.sql")

    def mirrored(self, table="t", order_by="id"):
        return [tuple(row.values()) for row in self.frazil.rows(f"n.{table}", order_by=order_by)]

    def slots(self, what="slot_name"):
        return [
            row[0]
            for row in self(
                f"SELECT {what} FROM pg_replication_slots WHERE database = current_database() AND "
                "NOT temporary"
            )
        ]


@pytest.fixture
def db(frazil, postgres):
    return Database(frazil, postgres)


PUBLISH = "; CREATE PUBLICATION p FOR ALL TABLES"

TYPES = {
    "boolean": ("true", "boolean", True),
    "smallint": ("-2", "int", -2),
    "bigint": ("9007199254740993", "long", 9007199254740993),
    "real": ("1.5", "float", 1.5),
    "float8": ("'-Infinity'", "double", float("-inf")),
    "numeric(10,2)": ("-0.05", "decimal(10,2)", Decimal("-0.05")),
    "numeric(3,-2)": ("12300", "decimal(5,0)", Decimal(12300)),
    "numeric": ("1e40 + 0.5", "string", "1" + "0" * 40 + ".5"),
    "char(3)": ("'é'", "string", "é  "),
    "text": ("'2024-03-01'", "string", "2024-03-01"),
    "bytea": (r"'\x00ff'", "binary", b"\x00\xff"),
    "date": ("'1969-12-31'", "date", date(1969, 12, 31)),
    "time": ("'23:59:59.5'", "time", time(23, 59, 59, 500000)),
    "timestamp": (
        "'1999-12-31 23:59:59.999999'",
        "timestamp",
        datetime(1999, 12, 31, 23, 59, 59, 999999),
    ),
    "timestamptz": ("'2024-03-01 12:00+02'", "timestamptz", datetime(2024, 3, 1, 10, tzinfo=UTC)),
    "uuid": (f"'{uuid.UUID(int=7)}'", "uuid", uuid.UUID(int=7)),
    "jsonb": ("""'{"a":[1]}'""", "string", '{"a": [1]}'),
    "inet": ("'10.0.0.1'", "string", "10.0.0.1"),
    "interval": ("'1 day 2 hours'", "string", "P1DT2H"),
    "mood": ("'good'", "string", "good"),
    "price": ("1.5", "decimal(5,1)", Decimal("1.5")),
    "int[]": ("'{1,NULL}'", ["int"], [1, None]),
    "text[]": ("""ARRAY['a "b",\\', 'NULL', '']""", ["string"], ['a "b",\\', "NULL", ""]),
}


def test_the_copy_and_the_stream_give_the_same_values(db, frazil):
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(TYPES))
    values = ", ".join(text for text, _, _ in TYPES.values())
    db("CREATE TYPE mood AS ENUM ('good'); CREATE DOMAIN price AS numeric(5,1)")
    db(
        f"CREATE TABLE t (id int PRIMARY KEY, {columns}); "
        f"INSERT INTO t VALUES (1, {values}), (2{', NULL' * len(TYPES)})" + PUBLISH
    )
    assert db.sync()["rows_written"] == 2
    db(f"INSERT INTO t VALUES (3, {values})")
    db.sync()
    expected = [value for _, _, value in TYPES.values()]
    assert db.mirrored() == [(1, *expected), (2, *[None] * len(TYPES)), (3, *expected)]
    assert list(frazil.types("n.t").values()) == ["int", *[kind for _, kind, _ in TYPES.values()]]
    assert db.sync().stdout == ""


def test_values_that_iceberg_cannot_hold_are_rescued(db, frazil):
    moments = ["infinity", "-infinity", "0044-03-15 12:00:00.5+00 BC", "20000-01-01 00:00:00+00"]
    insert = (
        "INSERT INTO t SELECT {} + n, at::timestamptz, 'NaN', '{{{{1}},{{2}}}}' FROM "
        "unnest(%s::text[]) WITH ORDINALITY m (at, n)"
    )
    db("CREATE TABLE t (id int PRIMARY KEY, at timestamptz, n numeric(5,1), grid int[])" + PUBLISH)
    db.declare(table="t", options="PARTITION BY = (day(at))")
    for first in (0, 4):
        db(insert.format(first), moments)
        db.sync()
    rescued = [json.loads(row["_rescued"]) for row in frazil.rows("n.t", "java", order_by="id")]
    assert rescued == [{"at": at, "n": "NaN", "grid": "{{1},{2}}"} for at in moments * 2]


def test_a_delete_and_a_new_key_with_the_default_identity(db):
    db(
        "CREATE TABLE t (id int PRIMARY KEY, placed_at date NOT NULL); "
        "INSERT INTO t VALUES (7, '2024-03-01'), (8, '2024-03-02')" + PUBLISH
    )
    db.declare(table="t", sink="KEY (id)", options="PARTITION BY = (day(placed_at))")
    db.sync()
    db("DELETE FROM t WHERE id = 7; UPDATE t SET id = 9")
    db.sync()
    assert db.mirrored() == [(9, date(2024, 3, 2))]


def test_a_large_value_that_did_not_change_is_kept(db):
    text = random.Random(1).randbytes(100_000).hex()
    db("CREATE TABLE t (id int PRIMARY KEY, n int, body text)" + PUBLISH)
    db.sync()
    db("INSERT INTO t VALUES (1, 0, %s)", text)
    for step, (change, id) in enumerate([("", 1), ("", 1), (", id = 2", 2)], start=1):
        db(f"UPDATE t SET n = n + 1 {change}")
        db.sync()
        assert db.mirrored() == [(id, step, text)]
        compact = "CALL system.rewrite_data_files('n.t', options => map('rewrite-all', 'true'))"
        assert db.frazil.sql(compact)[0]["added_data_files_count"] == 1


def test_a_truncate_within_a_transaction(db):
    db("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10)" + PUBLISH)
    db.sync()
    db(
        "BEGIN; INSERT INTO t VALUES (11), (12); TRUNCATE t; "
        "INSERT INTO t VALUES (1), (13), (14); COMMIT"
    )
    db.sync()
    assert db.mirrored() == [(1,), (13,), (14,)]


def test_columns_and_tables_that_come_later(db, frazil):
    db(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY); "
        "CREATE PUBLICATION p FOR TABLE t"
    )
    db("INSERT INTO t VALUES (1); INSERT INTO u VALUES (1)")
    db.sync()
    db("ALTER TABLE t ALTER id TYPE bigint, ADD v text; INSERT INTO t VALUES (5000000000, 'a')")
    db("ALTER PUBLICATION p ADD TABLE u; INSERT INTO u VALUES (2)")
    db.sync()
    assert (db.mirrored(), db.mirrored("u")) == ([(1, None), (5000000000, "a")], [(1,), (2,)])
    db("ALTER TABLE u ADD n int DEFAULT 7")
    db.sync()
    assert db.mirrored("u") == [(1, 7), (2, 7)]
    db("ALTER PUBLICATION p DROP TABLE u")
    db("DELETE FROM u WHERE id = 1")
    db("ALTER PUBLICATION p ADD TABLE u")
    db.sync()
    assert db.mirrored("u") == [(2, 7)]


def test_a_partitioned_table_and_one_without_a_key(db, frazil):
    db(
        "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); "
        "CREATE TABLE a PARTITION OF t FOR VALUES FROM (0) TO (9)"
    )
    db(
        "CREATE TABLE b PARTITION OF t DEFAULT; CREATE TABLE bag (v int); "
        "ALTER TABLE bag REPLICA IDENTITY FULL"
    )
    db(
        "INSERT INTO t VALUES (1), (2); INSERT INTO bag VALUES (1)"
        + PUBLISH
        + " WITH (publish_via_partition_root)"
    )
    db.sync()
    db("UPDATE t SET id = 10 WHERE id = 1; INSERT INTO bag VALUES (2); DELETE FROM bag WHERE v = 1")
    db.sync()
    assert db.mirrored() == [(2,), (10,)]
    assert [(row["v"], row["_op"]) for row in frazil.rows("n.bag", order_by="_position")] == [
        (1, "r"),
        (2, "c"),
        (1, "d"),
    ]


def test_a_transaction_larger_than_memory_is_one_commit(db, frazil):
    db("CREATE TABLE t (id int PRIMARY KEY, pad text)" + PUBLISH)
    db.sync()
    db(
        "BEGIN; INSERT INTO t SELECT n, repeat('x', 500) FROM generate_series(1, 50000) n; "
        "DELETE FROM t WHERE id > 3; COMMIT"
    )
    assert db.sync("--memory", "16MiB")["snapshots"] == 1
    assert [row[0] for row in db.mirrored()] == [1, 2, 3]


def test_the_slot_moves_while_idle_and_never_past_what_is_uncommitted(db, frazil):
    db(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int); "
        "CREATE PUBLICATION p FOR TABLE t"
    )
    follower = db.follow()
    follower.until(lambda: frazil.exists("n.t"))
    db("INSERT INTO t VALUES (1)")
    follower.until(lambda: db.mirrored() == [(1,)])
    snapshots = len(frazil.table("n.t").snapshots())
    ((end,),) = db("INSERT INTO other VALUES (1) RETURNING pg_current_wal_insert_lsn()::text")
    follower.until(lambda: db.slots(f"confirmed_flush_lsn >= '{end}'") == [True])
    assert len(frazil.table("n.t").snapshots()) == snapshots
    follower.stop()

    frazil.write("p.sql", (frazil.dir / "p.sql").read_text().replace("100ms", "1h"))
    follower = db.follow()
    ((before,),) = db("INSERT INTO t VALUES (2) RETURNING pg_current_wal_insert_lsn()::text")
    db("INSERT INTO other VALUES (2)")
    sent = f"(SELECT sent_lsn > '{before}' FROM pg_stat_replication WHERE pid = active_pid)"
    follower.until(lambda: db.slots(sent) == [True])
    follower.kill()
    db.sync()
    assert db.mirrored() == [(1,), (2,)]


@pytest.mark.parametrize("loss", ["slot", "rollback"])
def test_lost_changes_are_an_error_until_the_tables_are_copied_again(db, frazil, loss):
    db("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)" + PUBLISH)
    db.declare(table="t")
    db.sync()
    first = frazil.table("n.t").current_snapshot().snapshot_id
    db("UPDATE t SET id = 2")
    if loss == "slot":
        db("SELECT pg_drop_replication_slot(%s)", *db.slots())
    else:
        db.sync()
        frazil.java.rollback("n.t", first)
    assert "ON LOST SLOT = 'copy_again'" in db.sync(status=1).stderr
    db.declare("(PUBLICATION = 'p', ON LOST SLOT = 'copy_again')", table="t")
    assert [db.sync()["rows_written"] for _ in range(2)] == [1, 0]
    assert (db.mirrored(), len(db.slots())) == ([(2,)], 1)


@pytest.mark.parametrize("how", ["restored", "promoted"])
def test_a_server_that_has_gone_back_is_noticed(frazil, how):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Service(Path(folder) / "own", launch, accepts)) as server,
    ):
        data, copy = server.folder / "data", server.folder / "copy"
        db = Database(frazil, Postgres(server.port))

        def restart(meanwhile=lambda: None, is_promoted=False):
            server.close()
            meanwhile()
            if is_promoted:
                (data / "standby.signal").touch()
            server.start()
            assert not is_promoted or db("SELECT pg_promote()") == [(True,)]

        db("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)" + PUBLISH)
        db.sync()
        restart(lambda: subprocess.run(["cp", "-a", data, copy], check=True), is_promoted=True)
        db("INSERT INTO t SELECT generate_series(2, 5000)")
        assert db.sync()["rows_written"] == 4999

        restart(lambda: (shutil.rmtree(data), copy.rename(data)))
        if how == "promoted":
            restart(is_promoted=True)
            restart(is_promoted=True)
            db("INSERT INTO t SELECT -generate_series(2, 20000); DELETE FROM t WHERE id < 0")
        assert "has lost changes that were copied" in db.sync(status=1).stderr
        db.declare("(PUBLICATION = 'p', ON LOST SLOT = 'copy_again') FOR ALL TABLES")
        db.sync()
        assert db.mirrored() == [(1,)]


@pytest.mark.parametrize("other", ["archive.t", '"T"'])
def test_two_tables_do_not_share_a_name(db, frazil, other):
    db(f"CREATE SCHEMA archive; CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE {other} (LIKE t)")
    db(PUBLISH)
    assert "would go to the same table. Put {schema}" in db.sync(status=1).stderr
    assert not frazil.exists("n.t") and db.slots() == []


def test_two_tables_do_not_share_a_name_that_the_pattern_joins(db):
    db("CREATE SCHEMA a; CREATE TABLE a.b_c (id int PRIMARY KEY)")
    db("CREATE SCHEMA a_b; CREATE TABLE a_b.c (id int PRIMARY KEY)" + PUBLISH)
    db.declare(table="{schema}_{table}")
    assert "would go to the same table" in db.sync(status=1).stderr


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_a_dropped_table_gets_its_last_changes(db, identity):
    for name in ("t", "again"):
        db(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1), (2)")
    db(f"ALTER TABLE t REPLICA IDENTITY {identity}" + PUBLISH)
    db.declare(sink="KEY (id)" * (identity == "FULL"))
    db.sync()
    for name in ("t", "again"):
        db(f"UPDATE {name} SET id = 3 WHERE id = 2; DROP TABLE {name}")
    db("CREATE TABLE again (id int PRIMARY KEY); INSERT INTO again VALUES (7)")
    for _ in range(2):
        db.sync()
        assert (db.mirrored(), db.mirrored("again")) == ([(1,), (3,)], [(7,)])


def test_a_schema_that_left_the_publication_for_a_while_is_copied_again(db):
    db("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLES IN SCHEMA public")
    db.sync()
    db("ALTER PUBLICATION p DROP TABLES IN SCHEMA public")
    db("INSERT INTO t VALUES (1)")
    db("ALTER PUBLICATION p ADD TABLES IN SCHEMA public")
    db.sync()
    assert db.mirrored() == [(1,)]


def test_a_row_that_comes_into_a_filter_without_its_large_value(db, frazil):
    db("CREATE TABLE t (id int PRIMARY KEY, v text); ALTER TABLE t ALTER v SET STORAGE EXTERNAL")
    db("INSERT INTO t VALUES (1, repeat('x', 9000)), (5, 'y')")
    db("CREATE PUBLICATION p FOR TABLE t WHERE (id > 1)")
    db.declare(table="t")
    db.sync()
    db("UPDATE t SET id = 2 WHERE id = 1")
    db.sync()
    [letter] = frazil.rows("n.t_dead_letters")
    assert db.mirrored() == [(5, "y")] and "REPLICA IDENTITY FULL" in letter["error"]


def test_a_user_with_some_columns_and_short_timeouts_copies_a_large_table(db, postgres):
    user = postgres.new_user()
    db(f"""CREATE TABLE t (id int PRIMARY KEY, hidden text); INSERT INTO t VALUES (1, 'x');
           CREATE PUBLICATION p FOR TABLE t (id); GRANT SELECT (id) ON t TO {user};
           ALTER ROLE {user} REPLICATION; ALTER ROLE {user} SET lock_timeout = 1;
           UPDATE pg_class SET relpages = 100000 WHERE relname = 't'""")
    db.declare(user=user)
    db.sync("--threads", 2)
    assert db.mirrored() == [(1,)]


def test_check_explains_privileges_and_publications(db, frazil, postgres):
    db("CREATE TABLE t (id int)")
    user = postgres.new_user()
    db.declare(user=user)
    for fix, mend in [
        ("CREATE PUBLICATION", PUBLISH),
        ("GRANT SELECT", f"GRANT SELECT ON t TO {user}"),
        (f'ALTER ROLE "{user}" REPLICATION', f"ALTER ROLE {user} REPLICATION"),
    ]:
        output = frazil.run("check", "p.sql", status=1).stdout
        assert fix in output and PASSWORD not in output
        db(mend)
    assert "REPLICA IDENTITY FULL" in frazil.run("check", "p.sql").stdout
    assert db.slots() == []


def test_a_query_replaces_the_table(db):
    db("CREATE TABLE t (id int, v numeric(3,1)); INSERT INTO t VALUES (1, 1.5), (2, 2.5)")
    db.declare(
        "(QUERY = 'SELECT id, v FROM t WHERE id > 1;')",
        table="t",
        options="WRITE MODE = 'truncate_insert'",
    )
    db.sync()
    assert db.mirrored() == [(2, Decimal("2.5"))]
    db("DELETE FROM t")
    db.sync()
    assert db.mirrored() == []


def test_pgbench_while_the_sink_is_killed_again_and_again(db, frazil, postgres):
    pgbench = [programs() / "pgbench", postgres.url(db.name)]
    subprocess.run(
        [*pgbench, "--initialize", "--scale=2", "--quiet"], check=True, capture_output=True
    )
    db(PUBLISH)
    keys = {"accounts": "aid", "branches": "bid", "tellers": "tid"}

    def files():
        return sum(len(names) for _, _, names in os.walk(frazil.warehouse))

    rng = random.Random(1)
    with subprocess.Popen(
        [*pgbench, "--no-vacuum", "--client=2", "--rate=200", "--time=600"],
        stdout=subprocess.DEVNULL,
    ) as load:
        try:
            for _ in range(10):
                limit = files() + rng.randrange(1, 70)
                follower = db.follow()
                follower.until(lambda limit=limit: files() >= limit)
                follower.kill()
        finally:
            load.terminate()
    db.sync()
    for name, key in keys.items():
        assert db.mirrored(f"pgbench_{name}", key) == db(f"SELECT * FROM pgbench_{name} ORDER BY 1")
    history = [row[:5] for row in db.mirrored("pgbench_history", "mtime")]
    assert history and sorted(history) == sorted(
        db("SELECT tid, bid, aid, delta, mtime FROM pgbench_history")
    )
