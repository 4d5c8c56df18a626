"""The contract that every catalog keeps.

To add a catalog, write a fixture that gives its `Lake`, and list it in CATALOGS with what the
server here cannot do. A test that is marked `needs` with one of those is skipped for it.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from support.catalogs import (
    append_with_pyiceberg,
    check_contract,
    java_rest_lake,
    new_namespace,
    seaweedfs_lake,
)
from support.glue import GlueProxy
from support.lake import Lake
from support.rest import RestProxy, refuse_staging

CATALOGS = {
    "sqlite": set(),
    "postgres_catalog": set(),
    "glue_catalog": {"nested namespaces", "any name"},
    "java_rest": set(),
    "rest_without_staging": {"staging"},
    "seaweedfs": {"races", "java", "nested namespaces", "any name", "rename"},
}

needs = pytest.mark.needs


@pytest.fixture
def sqlite(frazil):
    return Lake.embedded(frazil.warehouse)


@pytest.fixture
def postgres_catalog(postgres, frazil):
    return postgres.lake(postgres.new_database(), frazil.warehouse)


@pytest.fixture
def glue_catalog(glue):
    with GlueProxy(glue) as proxy:
        yield proxy.lake()


@pytest.fixture
def java_rest():
    with RestProxy(java_rest_lake()) as proxy:
        yield proxy.lake()


@pytest.fixture
def rest_without_staging():
    """As S3 Tables and Glue's REST endpoint are."""
    with RestProxy(java_rest_lake()) as proxy:
        proxy.on("POST .*/tables$", refuse_staging)
        yield proxy.lake()


@pytest.fixture
def seaweedfs():
    return seaweedfs_lake()


@pytest.fixture(params=CATALOGS, autouse=True)
def gaps(request, frazil):
    """Points `frazil` at each catalog in turn."""
    for mark in request.node.iter_markers("needs"):
        if lacking := CATALOGS[request.param] & set(mark.args):
            pytest.skip(f"{request.param} lacks {', '.join(lacking)}")
    frazil.use(request.getfixturevalue(request.param))
    return CATALOGS[request.param]


@pytest.fixture
def namespace():
    return new_namespace()


@pytest.fixture
def table(namespace):
    return f"{namespace}.t"


def numbered(numbers):
    return [{"id": n} for n in numbers]


def test_the_first_load_creates_the_namespace_and_the_table(frazil, table, gaps):
    rows = [{"a": {"b": [{"c": n}]}, "d": n % 2, "e": f"text {n}"} for n in range(4)]
    frazil.write("a.jsonl", rows)
    flags = ["--partition-by", "d", "--sort-by", "e", "--property", "owner-team=data"]
    assert frazil.load("a.jsonl", "--table", table, *flags)["snapshots"] == 1

    for reader in {"pyiceberg", "java"} - gaps:
        assert frazil.rows(table, reader, order_by="e") == rows
    created = frazil.table(table)
    column = created.schema().find_column_name
    assert [column(field.source_id) for field in created.spec().fields] == ["d"]
    assert [column(field.source_id) for field in created.sort_order().fields] == ["e"]
    assert created.properties["owner-team"] == "data"
    assert "frazil.placeholder" not in created.properties


def test_later_loads_add_only_new_rows_and_their_columns(frazil, table):
    frazil.write("a.jsonl", [{"id": 1}])
    frazil.load("a.jsonl", "--table", table)
    assert frazil.load("a.jsonl", "--table", table)["snapshots"] == 0

    frazil.write("a.jsonl", [{"id": 2, "geo": {"lat": 0.5}}], append=True)
    frazil.write("a.jsonl", "{oops\n", append=True)
    frazil.load("a.jsonl", "--table", table)
    assert frazil.rows(table, order_by="id") == [
        {"id": 1, "geo": None},
        {"id": 2, "geo": {"lat": 0.5}},
    ]
    assert [row["record"] for row in frazil.rows(f"{table}_dead_letters")] == [b"{oops"]


def test_a_type_may_change_until_the_first_commit(frazil, table, gaps):
    frazil.write("in/a.jsonl", [{"id": 1, "v": 1}])
    frazil.write("in/b.jsonl", [{"id": 2, "v": "two"}])
    frazil.load("in", "--table", table, "--partition-by", "v", "--threads", 1)
    assert frazil.types(table) == {"id": "long", "v": "string"}
    for reader in {"pyiceberg", "java"} - gaps:
        assert frazil.rows(table, reader, order_by="id") == [
            {"id": 1, "v": "1"},
            {"id": 2, "v": "two"},
        ]
        assert frazil.rows(table, reader, where="v = 'two'") == [{"id": 2, "v": "two"}]


def test_a_load_that_fails_first_fixes_no_types(frazil, table, gaps):
    frazil.write("in/a.jsonl", [{"v": 1}])
    frazil.write("in/b.jsonl", "{oops\n")
    frazil.load("in", "--table", table, "--on-bad-record", "fail", "--mode", "replace", status=1)
    assert frazil.count(table) == 0
    assert "staging" in gaps or not frazil.exists(table)

    frazil.write("c.jsonl", [{"v": "text"}])
    frazil.load("c.jsonl", "--table", table)
    assert frazil.rows(table) == [{"v": "text"}]


def test_replace_and_branches(frazil, table):
    for name, number in [("a", 1), ("b", 2), ("c", 3)]:
        frazil.write(f"{name}.jsonl", numbered([number]))
    frazil.load("a.jsonl", "--table", table)
    frazil.load("b.jsonl", "--table", table, "--branch", "audit")
    frazil.load("c.jsonl", "--table", table, "--mode", "replace")
    assert frazil.rows(table) == numbered([3])
    assert frazil.rows(table, branch="audit", order_by="id") == numbered([1, 2])


def test_version_3(frazil, table):
    for number in (1, 2):
        frazil.write("a.jsonl", numbered([number]), append=True)
        frazil.load("a.jsonl", "--table", table, "--format-version", 3)
    assert frazil.rows(table, order_by="id") == numbered([1, 2])
    assert (frazil.table(table).format_version, frazil.metadata(table)["next-row-id"]) == (3, 2)


def test_takes_turns_with_pyiceberg_on_a_table_of_its_making(frazil, namespace, table):
    frazil.catalog.create_namespace(namespace)
    frazil.catalog.create_table(table, pa.schema([("id", pa.int64())]))
    for number in (0, 2):
        frazil.write("a.jsonl", numbered([number]), append=True)
        frazil.load("a.jsonl", "--table", table)
        append_with_pyiceberg(frazil.lake, table, number + 1)
    assert frazil.rows(table, order_by="id") == numbered(range(4))


@needs("races")
def test_pyiceberg_appends_at_the_same_time(frazil, table):
    load = frazil.start_load("-", "--table", table, "--commit-interval", "1ms")
    load.feed('{"id": 0}\n')
    load.until(lambda: frazil.count(table) == 1)
    total = 1
    with ThreadPoolExecutor() as pool:
        for rival in range(-1, -7, -1):
            append = pool.submit(append_with_pyiceberg, frazil.lake, table, rival)
            # A bounded burst, or PyIceberg would never get its turn.
            for _ in range(3):
                load.feed(json.dumps({"id": total}) + "\n")
                total += 1
                load.until(lambda: frazil.count(table) >= total - rival - 1)  # noqa: B023
            append.result()
    load.wait()
    assert frazil.rows(table, order_by="id") == numbered(range(-6, total))


@needs("races")
def test_loads_race_to_create_one_table(frazil, table):
    for part in range(3):
        frazil.write(f"{part}.jsonl", [{f"c{part}": part, "id": part}])
    for load in [frazil.start_load(f"{part}.jsonl", "--table", table) for part in range(3)]:
        assert load.wait()["rows_written"] == 1
    assert frazil.rows(table, order_by="id") == [
        {"id": part} | {f"c{n}": n if n == part else None for n in range(3)} for part in range(3)
    ]


@needs("java")
def test_the_last_snapshot_of_a_running_load_expires(frazil, table):
    load = frazil.start_load("-", "--table", table, "--commit-interval", "1ms")
    load.feed('{"id": 0}\n')
    load.until(lambda: frazil.count(table) == 1)
    frazil.java.append(table, numbered([1]))
    frazil.java.expire_snapshots(table)
    load.feed('{"id": 2}\n')
    load.wait()
    assert frazil.rows(table, order_by="id") == numbered(range(3))


def test_a_table_that_is_made_again_under_a_load_is_refused(frazil, table):
    load = frazil.start_load("-", "--table", table, "--commit-interval", "1ms")
    load.feed('{"a": 1, "b": 2}\n')
    load.until(lambda: frazil.count(table) == 1)
    old = frazil.table(table).metadata.table_uuid
    frazil.catalog.drop_table(table)
    frazil.catalog.create_table(table, pa.schema([("b", pa.int64()), ("a", pa.int64())]))
    load.feed('{"a": 3, "b": 4}\n')
    assert f"dropped and created again before the commit: its UUID was {old}" in load.wait(1).stderr
    assert frazil.rows(table) == []


@needs("nested namespaces")
def test_nested_namespaces(frazil, namespace):
    frazil.write("a.jsonl", numbered([1]))
    frazil.load("a.jsonl", "--table", f"{namespace}.eu.shop.t")
    assert frazil.rows(f"{namespace}.eu.shop.t") == numbered([1])
    assert frazil.catalog.list_namespaces(namespace) == [(namespace, "eu")]


@needs("any name")
def test_names_stay_text(frazil, namespace):
    frazil.write("a.jsonl", numbered([1]))
    table = f"{namespace}&é.it's+A=b"
    frazil.load("a.jsonl", "--table", table)
    assert frazil.load("a.jsonl", "--table", table)["files_skipped"] == 1
    assert frazil.rows(table) == numbered([1])


def test_a_dry_run_and_a_namespace_with_white_space_create_nothing(frazil, namespace, table):
    frazil.write("a.jsonl", numbered([1]))
    frazil.load("a.jsonl", "--table", table, "--dry-run")
    refused = frazil.run(
        "load", "a.jsonl", f"--table={namespace} x.t", *frazil.lake.flags, status=2
    )
    assert f'Try "{namespace}_x.t"' in refused.stderr
    assert not [name for name in frazil.catalog.list_namespaces() if namespace in name[0]]


def test_check_passes_and_changes_nothing(frazil, namespace, table):
    def check(*flags):
        steps = frazil.run("check", "--json", *flags, *frazil.lake.flags)["steps"]
        assert {step["outcome"] for step in steps} <= {"ok", "skipped"}, steps
        assert [step["outcome"] for step in steps[-6:]] == ["ok"] * 6

    check()
    check("--table", table)
    assert (namespace,) not in frazil.catalog.list_namespaces()
    frazil.write("a.jsonl", numbered([1]))
    frazil.load("a.jsonl", "--table", table)
    before = frazil.table(table).metadata_location
    check("--table", table)
    check("--table", f"{namespace}.other")
    assert frazil.table(table).metadata_location == before
    assert frazil.catalog.list_tables(namespace) == [(namespace, "t")]
    assert list(frazil.dir.rglob("frazil_check_*")) == []


def test_what_no_command_reaches(frazil):
    """Listing, dropping and stale commits."""
    check_contract(frazil.lake, frazil.env)


def test_a_table_is_altered(frazil, table, gaps):
    frazil.load("-", "--table", table, input='{"id": 1, "v": 1}\n')
    changes = ["ADD COLUMN w string FIRST", "ALTER COLUMN v TYPE double", "WRITE ORDERED BY id"]
    changes += ["SET PARTITION BY (bucket(2, id))", "CREATE TAG one", "DROP TAG one"]
    frazil.sql(";".join(f"ALTER TABLE {table} {change}" for change in changes))
    frazil.load("-", "--table", table, input='{"id": 2, "v": 2.5, "w": "x"}\n')
    rows = [{"w": None, "id": 1, "v": 1}, {"w": "x", "id": 2, "v": 2.5}]
    for reader in {"pyiceberg", "java"} - gaps:
        assert frazil.rows(table, reader, order_by="id") == rows


@needs("rename")
def test_a_table_is_renamed_dropped_and_registered(frazil, namespace, table):
    for name in (table, f"{namespace}.taken"):
        frazil.load("-", "--table", name, input='{"id": 1}\n')
    assert "exists already" in frazil.sql_error(f"ALTER TABLE {table} RENAME TO taken", status=1)
    renamed = f"{new_namespace()}.u"
    frazil.sql(f"ALTER TABLE {table} RENAME TO {renamed}")
    assert not frazil.exists(table)
    location = frazil.table(renamed).metadata_location
    frazil.sql(f"DROP TABLE {renamed}; CALL system.register_table('{table}', '{location}')")
    assert not frazil.exists(renamed)
    assert frazil.rows(table) == numbered([1])
