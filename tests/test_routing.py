"""{column} in a table's name: each row once, in the table that its value names."""

import json
import os
import random
import signal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.streams import once

TABLE = ("--table", "n.e_{kind}")
OFTEN = ("--commit-interval", "1ms")


def routed(frazil):
    """The ids in each routed table."""
    names = [name for _, name in frazil.lake.embedded_tables() if not name.startswith("e_kind_")]
    return {
        name.removeprefix("e_"): [row["id"] for row in frazil.rows(f"n.{name}", order_by="id")]
        for name in names
    }


def by_kind(records):
    kinds = {}
    for record in records:
        kinds.setdefault(record["kind"], []).append(record["id"])
    return kinds


def dead_letters(frazil):
    return {row["position"]: row for row in frazil.rows("n.e_kind_dead_letters")}


def test_each_table_gets_its_own_columns_and_types(frazil):
    click = {"kind": "click", "id": 1, "v": 2, "at": {"x": 3}}
    sale = {"kind": "sale", "id": 2, "v": "two", "tags": ["a"]}
    frazil.write("a.jsonl", [click, sale])
    assert "n.e_sale: 1 row" in frazil.run("load", "a.jsonl", *TABLE).stdout
    frazil.write("a.jsonl", [{"kind": "sale", "id": 3, "new": True}], append=True)
    assert frazil.load("a.jsonl", *TABLE)["rows_written"] == 1
    assert frazil.load("a.jsonl", *TABLE)["snapshots"] == 0

    assert frazil.rows("n.e_click", "java") == [click]
    assert frazil.rows("n.e_sale", order_by="id") == [
        sale | {"new": None},
        {"kind": "sale", "id": 3, "v": None, "tags": None, "new": True},
    ]


def test_a_value_that_is_no_safe_name_is_a_dead_letter(frazil):
    unsafe = ["../../x", "a/b", "", None, ".", "a..b", "é", "x" * 129, ["a"], "kind_routes"]
    kinds = [*unsafe, "Page View", "page.view", 404]
    frazil.write("a.jsonl", [{"kind": kind, "id": n} for n, kind in enumerate(kinds)])
    frazil.write("a.jsonl", '{"id": 13}\n{broken\n', append=True)
    assert frazil.load("a.jsonl", *TABLE)["dead_letters"] == 12

    assert routed(frazil) == {"page_view": [10, 11], "404": [12]}
    letters = dead_letters(frazil)
    assert set(letters) == {f"line {n}" for n in [*range(1, 11), 14, 15]}
    assert json.loads(letters["line 1"]["record"]) == {"kind": "../../x", "id": 0}
    assert "cannot name a table" in letters["line 1"]["error"]
    assert sorted(path.name for path in frazil.dir.iterdir()) == ["a.jsonl", "warehouse"]


def test_a_tables_own_rejection_names_the_line_in_the_input(frazil):
    frazil.write("a.jsonl", [{"kind": "a", "id": 1}, {"kind": "b", "id": 2}, {"kind": "b"}])
    frazil.load("a.jsonl", *TABLE, "--schema", "id long not null")
    assert routed(frazil) == {"a": [1], "b": [2]}
    assert "n.e_b" in dead_letters(frazil)["line 3"]["error"]


def test_csv_and_parquet_are_routed_too(frazil):
    frazil.write("in/a.csv", 'id,kind,note\r\n1,a,"two\nlines"\r\n2,b,x\r\n3,a,y\r\n')
    pq.write_table(
        pa.table({"id": [4, 5, 6, 7], "kind": ["a", "b", "a", None]}), frazil.dir / "in/b.parquet"
    )
    frazil.load("in", *TABLE, "--partition-by", "bucket(2, id), kind")
    assert routed(frazil) == {"a": [1, 3, 4, 6], "b": [2, 5]}
    assert frazil.rows("n.e_a", order_by="id")[0]["note"] == "two\nlines"
    assert json.loads(dead_letters(frazil)["row 4"]["record"]) == {"id": 7, "kind": None}


def test_a_late_fraction_retypes_only_its_table(frazil):
    records = [{"kind": "ab"[n % 2], "id": n, "v": 1, "pad": "x" * 200} for n in range(20_000)]
    frazil.write("a.jsonl", [*records, {"kind": "a", "id": 20_000, "v": 0.5}])
    assert frazil.load("a.jsonl", *TABLE)["rescued"] == 0
    assert (frazil.types("n.e_a")["v"], frazil.types("n.e_b")["v"]) == ("double", "long")
    assert routed(frazil) == {"a": list(range(0, 20_001, 2)), "b": list(range(1, 20_000, 2))}


def test_the_namespace_can_be_routed(frazil):
    frazil.write("a.jsonl", [{"region": "eu", "id": 1}, {"region": "us", "id": 2}, {"id": 3}])
    frazil.load("a.jsonl", "--table", "{region}.orders")
    assert frazil.rows("us.orders") == [{"region": "us", "id": 2}]
    assert frazil.rows("public.region_orders_dead_letters")[0]["record"] == b'{"id": 3}'


def test_replace_empties_a_table_that_has_no_rows_now(frazil):
    frazil.write("a.jsonl", [{"kind": "a", "id": 1}, {"kind": "b", "id": 2}])
    frazil.load("a.jsonl", *TABLE)
    frazil.write("a.jsonl", [{"kind": "a", "id": 3}])
    frazil.load("a.jsonl", *TABLE, "--mode", "replace")
    assert routed(frazil) == {"a": [3], "b": []}


def test_a_dropped_table_is_created_anew(frazil):
    frazil.write("a.jsonl", [{"kind": "a", "id": 1}])
    follower = frazil.start_load("a.jsonl", *TABLE, "--follow", *OFTEN)
    follower.until(lambda: frazil.count("n.e_a") == 1)
    frazil.catalog.drop_table("n.e_a")
    frazil.write("a.jsonl", [{"kind": "a", "id": 2}], append=True)
    follower.until(lambda: frazil.count("n.e_a") == 1)
    follower.stop()
    assert routed(frazil) == {"a": [2]}


@pytest.mark.parametrize("seed", [1, 2])
def test_loads_that_race_and_are_killed(frazil, seed):
    def files():
        return sum(1 for _ in frazil.warehouse.glob("n/*/*/*"))

    rng = random.Random(seed)
    records = []
    for step in range(15):
        more = [
            {"kind": f"k{rng.randrange(2 + step)}", "id": len(records) + n, f"c{step // 4}": n}
            for n in range(30)
        ]
        frazil.write(f"in/{step}.jsonl", more)
        records += more
        limit = files() + rng.randrange(1, 8 * (2 + step))
        loads = [frazil.start_load("in", *TABLE, *OFTEN) for _ in range(2)]
        loads[0].spin_until(lambda limit=limit: files() >= limit)
        assert {load.kill().status for load in loads} <= {0, -signal.SIGKILL}
    frazil.load("in", *TABLE)
    assert routed(frazil) == by_kind(records)


def test_a_topic_routed_to_200_tables_keeps_its_memory_and_survives_a_kill(frazil, kafka):
    """The kill comes between two tables' commits, when the one batch has been at its largest."""
    rng = random.Random(1)
    records = [
        {"kind": f"k{n % 200}", "id": n} | {f"c{c}": rng.randbytes(100).hex() for c in range(10)}
        for n in range(50_000)
    ]
    topic = kafka.new_topic(partitions=2)
    kafka.produce(topic, records[::2], partition=0)
    kafka.produce(topic, records[1::2], partition=1)
    frazil.write("p.sql", kafka.pipeline(topic, table="e_{kind}", sink="COMMIT INTERVAL = '1h'"))
    command = ("run", "p.sql", "--once", "--memory", "1GiB")

    def delivered():
        return len(list(frazil.warehouse.glob("n/e_k[0-9]*/metadata/snap-*")))

    sink = frazil.start(*command)
    sink.spin_until(lambda: not sink.note_memory() or delivered() >= 10)
    sink.kill()
    assert 0 < delivered() < 200, sink.describe()
    assert 0 < sink.peak_memory <= 1 << 30 or "FRAZIL_SANITIZER" in os.environ

    records.append(records[0] | {"id": len(records)})
    kafka.produce(topic, records[-1:])
    frazil.run(*command)
    for n in range(200):
        assert frazil.rows(f"n.e_k{n}", order_by="id") == records[n::200]


def test_rescued_values_stay_with_their_rows_through_a_query(frazil):
    frazil.write(
        "a.jsonl", [{"kind": "ab"[n % 2], "id": n, "v": "x" if n == 3 else n} for n in range(5)]
    )
    frazil.write(
        "p.sql",
        """CREATE SOURCE s (v long) FROM FILES ('a.jsonl');
           CREATE SINK k FROM (SELECT kind, id, v FROM s)
           INTO ICEBERG (NAMESPACE 'n', TABLE 'e_{kind}');""",
    )
    frazil.run("run", "p.sql", "--once")
    assert "_rescued" not in frazil.types("n.e_a")
    assert [(row["id"], row["_rescued"]) for row in frazil.rows("n.e_b")] == [
        (1, None),
        (3, '{"v":"x"}'),
    ]


def test_the_companion_s_snapshots_expire(frazil):
    for number in range(4):
        frazil.write("a.jsonl", [{"kind": "a", "id": number}], append=True)
        frazil.load("a.jsonl", "--table", "n.{kind}")
        frazil.sql("ALTER TABLE n.kind_routes SET PROPERTIES ('frazil.upkeep.max-snapshots' = '1')")
    assert len(frazil.table("n.kind_routes").snapshots()) == 1
    assert [row["id"] for row in frazil.rows("n.a", order_by="id")] == [0, 1, 2, 3]


def test_a_check_of_a_query_finds_the_progress_in_the_companion(frazil):
    frazil.write("a.jsonl", [{"kind": "a", "id": 1}])
    frazil.load("a.jsonl", "--table", "source.t")
    sink = "CREATE SINK s FROM {} INTO ICEBERG (TABLE 'n.e_{{kind}}') ENVELOPE NONE"
    frazil.write("table.sql", sink.format("source.t"))
    frazil.run("check", "table.sql")

    # A position in a file is none in a table, which only the stored progress can tell.
    once(frazil, "CREATE SOURCE files FROM FILES ('a.jsonl');" + sink.format("files"))
    steps = frazil.run("check", "table.sql", "--json", status=1)["steps"]
    (failed,) = (step for step in steps if step["outcome"] == "failed")
    assert failed["step"] == "query" and "its position" in failed["cause"]
