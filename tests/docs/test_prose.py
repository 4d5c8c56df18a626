"""What the manual shows in its sentences and tables alone."""

import hmac
import json

import pytest

from support.inputs import json_lines
from support.server import PASSWORD, Server, webhook_sink


def test_other_spellings_of_time_travel(frazil):
    frazil.sql("CREATE TABLE t AS SELECT 1 AS id; INSERT INTO t VALUES (2)")
    first = frazil.table("public.t").snapshots()[0].snapshot_id
    for clause in (f"FOR SYSTEM_VERSION AS OF {first}", f"AT (VERSION => {first})"):
        assert frazil.sql(f"FROM t {clause}") == [{"id": 1}]
    assert frazil.sql("FROM t FOR SYSTEM_TIME AS OF now() ORDER BY id") == [{"id": 1}, {"id": 2}]


def test_other_spellings_in_a_pipeline(frazil):
    frazil.write("in/a.csv", "1,old\n1,new\n")
    frazil.write(
        "p.sql",
        """CREATE SOURCE s FROM FILES ('in') FORMAT CSV WITH 2 COLUMNS;
           CREATE SINK k FROM s INTO ICEBERG (TABLE 'n.t') KEY (column_1) NOT ENFORCED MODE UPSERT
             WITH (SCHEDULE = '@weekly');""",
    )
    frazil.run("run", "p.sql", "--once")
    assert frazil.rows("n.t") == [{"column_1": 1, "column_2": "new"}]


def test_a_folders_null_and_unfinished_files(frazil):
    folder = "in/day=__HIVE_DEFAULT_PARTITION__"
    for number, ending in enumerate(["", ".crdownload", ".inprogress", "._COPYING_"]):
        frazil.write(f"{folder}/a.jsonl{ending}", json_lines([{"id": number}]))
    frazil.write("in/day=monday/a.jsonl", json_lines([{"id": 9}]))
    frazil.load("in", "--table", "n.t")
    assert frazil.rows("n.t", order_by="id") == [{"id": 0, "day": None}, {"id": 9, "day": "monday"}]


def test_other_spellings_of_roles(frazil):
    server = Server(frazil, "--password-file", frazil.write("password", PASSWORD + "\n"))
    server.password = PASSWORD
    server.sql("""CREATE TABLE web.t AS SELECT 1 AS id;
                  CREATE ROLE readers; CREATE USER ann PASSWORD 'her own'; GRANT readers TO ann;
                  GRANT SELECT ON ALL TABLES IN SCHEMA web TO readers""")
    ann = {"user": "ann", "password": "her own"}
    assert server.sql("FROM web.t", **ann) == [(1,)]
    assert server.sql("SELECT key FROM json_each('{\"a\": 1}')", **ann) == [("a",)]
    [grant] = server.sql("SHOW GRANTS FOR readers")
    assert {"readers", "SELECT", "NAMESPACE web"} <= set(grant)
    assert "OWNERSHIP" in str(server.sql("SHOW PRIVILEGES ON web.t"))
    # What \du asks for before version 16 of psql.
    groups = """SELECT b.rolname FROM pg_catalog.pg_auth_members m
                JOIN pg_catalog.pg_roles b ON (m.roleid = b.oid) WHERE m.member = r.oid"""
    query = f"SELECT ARRAY({groups})[1] FROM pg_catalog.pg_roles r WHERE rolname = 'ann'"
    assert server.sql(query) == [("readers",)]


def test_a_failure_can_come_with_status_200(frazil):
    reply = Server(frazil).post("/v1/sql", {"query": "FROM absent"}, {"Frazil-Errors": "inline"})
    assert (reply.status, json.loads(reply.body)["error"]["code"]) == (200, 404)


def test_a_draft_that_is_no_text_saves_nothing(frazil):
    server = Server(frazil)
    reply = server.post("/v1/sql", {"query": webhook_sink(), "draft": True})
    assert reply.status == 400 and server.sql("SHOW SOURCES") == []


@pytest.mark.parametrize(("header", "status"), [("X-Signature-256", 200), ("X-Other", 401)])
def test_the_usual_header_of_a_signature(frazil, header, status):
    server = Server(frazil)
    server.sql("CREATE SECRET k AS 'the key';" + webhook_sink(options="(HMAC SECRET SECRET k)"))
    signature = hmac.new(b"the key", b'{"id": 1}', "sha256").hexdigest()
    assert server.post("/v1/ingest/s", b'{"id": 1}', {header: signature}).status == status


def test_a_local_destination_needs_no_policy(frazil):
    server = Server(frazil)
    server.sql("CREATE DESTINATION d TO ICEBERG (NAMESPACE 'n')")
    [(policy, notes)] = server.sql("SHOW IAM POLICY FOR DESTINATION d")
    assert not policy and "needs no policy" in notes
