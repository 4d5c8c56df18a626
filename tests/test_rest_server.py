"""Other engines use the embedded warehouse through the server's REST catalog."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyiceberg import exceptions
from pyiceberg.transforms import BucketTransform, IdentityTransform
from pyiceberg.types import StringType

from support import duck
from support.catalogs import append_with_pyiceberg, check_contract, java_rest_lake, set_flags
from support.server import PASSWORD, Server, bearer, webhook_sink
from support.spark import SparkError
from support.streams import ids, numbered

IDS = pa.schema({"id": pa.int64()})


@contextlib.contextmanager
def a_sink_writes(frazil, server):
    """To n.t, whose rows from 0 up are then checked."""
    server.sql(webhook_sink(options="(TOKEN 'hook-token')"))
    is_over = threading.Event()

    def send():
        for number in itertools.count():
            assert server.post("/v1/ingest/s", {"id": number}, bearer("hook-token")).status == 200
            if is_over.wait(0.3):
                return number + 1

    with ThreadPoolExecutor(1) as pool:
        sent = pool.submit(send)
        try:
            server.until(lambda: frazil.exists("n.t"))
            yield
        finally:
            is_over.set()
    server.process.stop()
    assert [number for number in ids(frazil) if number >= 0] == list(range(sent.result()))


def test_pyiceberg(frazil):
    server = Server(frazil, password=PASSWORD)
    lake = server.lake_of(f"frazil:{PASSWORD}")
    catalog = lake.catalog
    with a_sink_writes(frazil, server):
        catalog.create_namespace("own", {"team": "a"})
        catalog.create_namespace(("own", "inner"))
        catalog.update_namespace_properties("own", {"team"}, {"note": "ż"})
        assert catalog.load_namespace_properties("own") == {"note": "ż"}
        assert sorted(catalog.list_namespaces()) == [("n",), ("own",)]
        assert catalog.list_namespaces("own") == [("own", "inner")]

        table = catalog.create_table("own.inner.a b", IDS)
        table.append(pa.table({"id": [1, 2, 3]}))
        table.update_schema().add_column("name", StringType()).commit()
        table.update_spec().add_field("id", BucketTransform(2)).commit()
        table.append(pa.table({"id": [4], "name": ["d"]}))
        table.delete("id = 2")
        table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "v1").commit()
        catalog.rename_table("own.inner.a b", "own.t")
        expected = [(1, None), (3, None), (4, "d")]
        assert [tuple(row.values()) for row in lake.rows("own.t", order_by="id")] == expected
        assert server.sql("FROM own.t VERSION AS OF 'v1' ORDER BY id") == expected

        with catalog.create_table_transaction("own.staged", IDS) as transaction:
            transaction.append(pa.table({"id": [7]}))
            assert not catalog.table_exists("own.staged")
        assert frazil.rows("own.staged") == [{"id": 7}]
        append_with_pyiceberg(lake, "n.t", -1)
        assert lake.rows("n.t", where="id < 0") == [{"id": -1}]

        location = catalog.load_table("own.t").metadata_location
        catalog.drop_table("own.t")
        catalog.register_table("own.back", location)
        assert ids(frazil, "own.back") == [1, 3, 4]
        catalog.purge_table("own.staged")
        assert list((frazil.warehouse / "own/staged").rglob("*.parquet")) == []
        catalog.drop_namespace(("own", "inner"))
        assert catalog.list_tables("own") == [("own", "back")]


def test_pyiceberg_is_told_what_is_wrong(frazil):
    server = Server(frazil)
    catalog = server.lake().catalog
    catalog.create_namespace("n")
    stale = catalog.create_table("n.t", IDS)
    catalog.load_table("n.t").update_schema().add_column("a", StringType()).commit()
    for error, call in [
        (exceptions.NoSuchTableError, lambda: catalog.load_table("n.absent")),
        (exceptions.NoSuchNamespaceError, lambda: catalog.list_tables("absent")),
        (exceptions.NamespaceAlreadyExistsError, lambda: catalog.create_namespace("n")),
        (exceptions.TableAlreadyExistsError, lambda: catalog.create_table("n.t", IDS)),
        (exceptions.NamespaceNotEmptyError, lambda: catalog.drop_namespace("n")),
        (
            exceptions.CommitFailedException,
            lambda: stale.update_schema().add_column("b", StringType()).commit(),
        ),
    ]:
        with pytest.raises(error):
            call()
    for body in [
        {"updates": [{"action": "explode"}], "requirements": []},
        {"updates": [{"action": "set-current-schema", "schema-id": 99}], "requirements": []},
        {"updates": [{"action": "add-snapshot", "snapshot": {}}], "requirements": []},
        {"updates": 1},
    ]:
        assert server.post("/v1/namespaces/n/tables/t", body).status == 400, body
    assert frazil.types("n.t") == {"id": "long", "a": "string"}


def test_no_commit_leaves_a_table_that_java_cannot_load(frazil):
    server = Server(frazil)
    lake = server.lake()
    lake.catalog.create_namespace("n")
    table = lake.catalog.create_table("n.t", pa.schema({"id": pa.int64(), "x": pa.int64()}))
    table.append(pa.table({"id": [1]}))
    table.overwrite(pa.table({"id": [2]}))
    first, _, last = table.snapshots()
    assert [one.snapshot_id for one in table.history()] == [first.snapshot_id, last.snapshot_id]

    def commit(*updates):
        return server.post("/v1/namespaces/n/tables/t", {"requirements": [], "updates": updates})

    def main_at(snapshot, type="branch"):
        return {
            "action": "set-snapshot-ref",
            "ref-name": "main",
            "type": type,
            "snapshot-id": snapshot,
        }

    late = last.model_dump(mode="json") | {
        "snapshot-id": 7,
        "sequence-number": 9,
        "timestamp-ms": 1,
    }
    assert commit({"action": "add-snapshot", "snapshot": late}, main_at(7)).status == 200
    assert commit(main_at(7, "tag")).status == 400
    stale = lake.catalog.load_table("n.t")
    lake.catalog.load_table("n.t").update_schema().delete_column("x").commit()
    with pytest.raises(exceptions.BadRequestError, match="field 2, which it lacks"):
        stale.update_sort_order().asc("x", IdentityTransform()).commit()
    frazil.skip_audit("n.t")
    assert lake.rows("n.t", reader="java") == [{"id": 2}]


def test_requests_that_the_specification_refuses(frazil):
    server = Server(frazil)
    server.sql("CREATE TABLE n.t (id int)")
    both = {"removals": ["a"], "updates": {"a": "1"}}
    assert server.post("/v1/namespaces/n/properties", both).status == 422
    names = {
        "source": {"namespace": ["n"], "name": "t"},
        "destination": {"namespace": ["m"], "name": "t"},
    }
    assert server.post("/v1/tables/rename", names).status == 404


def test_spark(frazil, spark):
    server = Server(frazil, password=PASSWORD)
    server.sql("CREATE ROLE etl; GRANT CREATE ON NAMESPACE own TO etl; GRANT SELECT ON n.t TO etl")
    [(token,)] = server.sql("CREATE TOKEN spark FOR ROLE etl")
    lake = server.lake(token=token)
    with a_sink_writes(frazil, server):
        for statement in [
            "CREATE NAMESPACE own",
            "CREATE TABLE own.t (id bigint, day date) PARTITIONED BY (day) "
            "TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')",
            "INSERT INTO own.t VALUES (1, DATE '2026-03-01'), (2, DATE '2026-03-01'), (3, NULL)",
            "ALTER TABLE own.t ADD COLUMN name string",
            "ALTER TABLE own.t WRITE ORDERED BY id",
            "UPDATE own.t SET name = 'c' WHERE id = 3",
            "DELETE FROM own.t WHERE id = 2",
            "CALL system.expire_snapshots('own.t', current_timestamp())",
            "CREATE TABLE own.copy AS SELECT id FROM n.t WHERE id = 0",
            "ALTER TABLE own.copy RENAME TO own.first",
        ]:
            spark.sql(lake, statement)
        rows = spark.sql(lake, "SELECT id, name FROM own.t ORDER BY id")
        assert rows == [{"id": 1, "name": None}, {"id": 3, "name": "c"}]
        assert server.sql("SELECT id, name FROM own.t ORDER BY id") == [(1, None), (3, "c")]
        spark.sql(lake, "CREATE OR REPLACE TABLE own.t AS SELECT 'new' AS word")
        assert frazil.rows("own.t") == [{"word": "new"}]
        with pytest.raises(SparkError, match="GRANT INSERT"):
            spark.sql(lake, "INSERT INTO n.t VALUES (0)")
        spark.sql(lake, "DROP TABLE own.t")
        assert server.sql("FROM own.first") == [(0,)] and not frazil.exists("own.t")


def test_duckdb(frazil):
    server = Server(frazil, password=PASSWORD)
    server.sql("CREATE TABLE n.t AS SELECT range AS id FROM range(3)")
    [(token,)] = server.sql("CREATE TOKEN duck")
    with duck.connection().cursor() as cursor:
        cursor.execute(
            f"ATTACH '' AS served (TYPE iceberg, ENDPOINT '{server.url}', TOKEN '{token}')"
        )
        try:
            cursor.execute("INSERT INTO served.n.t VALUES (3)")
            assert cursor.execute("SELECT sum(id) FROM served.n.t").fetchall() == [(6,)]
        finally:
            cursor.execute("DETACH served")
    frazil.skip_audit("n.t")  # DuckDB states no counts for its file.
    assert ids(frazil) == [0, 1, 2, 3]


def test_it_keeps_the_contract_of_a_catalog(frazil):
    check_contract(Server(frazil).lake(), frazil.env)


def test_clients_learn_where_the_store_is_but_not_its_keys(frazil, minio):
    warehouse = f"s3://{minio.new_bucket()}/warehouse"
    place = ("--catalog", f"sqlite:///{frazil.dir}/lake.db", "--warehouse", warehouse)
    server = Server(frazil, *place, *set_flags(minio.properties))
    server.sql("CREATE TABLE n.t AS SELECT range AS id FROM range(3)")
    keys = {name: value for name, value in minio.properties.items() if "access-key" in name}
    assert server.lake(**keys).rows("n.t", order_by="id") == numbered(0, 3)
    for path in ("/v1/config", "/v1/namespaces/n/tables/t"):
        assert keys["s3.secret-access-key"].encode() not in server.get(path).body


def test_a_server_on_another_catalog_serves_none(frazil):
    reply = Server(frazil, *java_rest_lake().flags).get("/v1/namespaces")
    assert reply.status == 400 and "another catalog" in reply.json["error"]["message"]
