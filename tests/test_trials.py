"""What forms need of SQL: destinations, drafts, CHECK, PREVIEW, uploads and the generator."""

from pathlib import Path

from support.server import Server, webhook_sink
from support.streams import ids, numbered, once
from support.upkeep import age

FLOW = """
    CREATE DESTINATION d TO ICEBERG (NAMESPACE 'n');
    CREATE SOURCE s FROM FILES ('a.jsonl');
    CREATE SINK s FROM s INTO DESTINATION d (TABLE 't');"""


def test_a_destination_is_a_catalog_and_a_namespace(frazil):
    frazil.write("a.jsonl", numbered(0, 2))
    once(frazil, FLOW)
    assert ids(frazil) == [0, 1]
    assert "CASCADE" in frazil.sql_error(FLOW + "DROP DESTINATION d")
    assert "Did you mean" in frazil.sql_error(FLOW.replace("DESTINATION d (", "DESTINATION e ("))
    steps = frazil.sql(FLOW + "CHECK DESTINATION d")
    assert {(step["name"], step["outcome"]) for step in steps} == {("d", "ok"), ("d", "skipped")}
    assert "write" in {step["step"] for step in steps}


def test_a_preview_reads_a_little_and_commits_nothing(frazil):
    frazil.write("a.jsonl", numbered(0, 200_000))
    frazil.env["TMPDIR"] = str(frazil.write("tmp/keep", "").parent)
    assert frazil.sql(FLOW + "PREVIEW SINK s") == numbered(0, 100)
    assert not frazil.exists("n.t") and not list(frazil.dir.glob("tmp/frazil-preview-*"))


def test_a_preview_leaves_no_trace_at_the_source(frazil, kafka, postgres):
    topic = kafka.new_topic()
    kafka.produce(topic, numbered(0, 3))
    assert frazil.sql(f"""
        CREATE CONNECTION k TO KAFKA (BROKER '{kafka.address}');
        CREATE SOURCE s FROM KAFKA CONNECTION k (TOPIC '{topic}') FORMAT JSON;
        CREATE SINK {topic} FROM s INTO ICEBERG (TABLE 'n.t'); PREVIEW SINK {topic}""") == numbered(
        0, 3
    )
    assert kafka.groups(f"frazil-{topic}") == []
    assert "replication slot" in frazil.sql_error(f"""
        CREATE CONNECTION pg TO POSTGRES (HOST '127.0.0.1', PORT {postgres.port}, DATABASE 'd');
        CREATE SOURCE s FROM POSTGRES CONNECTION pg (PUBLICATION 'p');
        CREATE SINK s FROM s INTO ICEBERG (TABLE 'n.t'); PREVIEW SINK s""")


def test_a_draft_is_never_saved(frazil):
    frazil.write("a.jsonl", '{"id": 1}\n{"id":\n')
    server = Server(frazil)
    [result] = server.post("/v1/sql", {"draft": FLOW, "query": "PREVIEW SINK s"}).json["results"]
    assert result["columns"] == [{"name": "id", "type": "int8", "iceberg_type": "long"}]
    assert result["rows"] == [[1]] and "line 2" in result["warnings"][0]
    for query in ("CREATE SECRET x AS 'text'", "ALTER SINK s PAUSE", "CREATE TABLE n.u (id long)"):
        assert server.post("/v1/sql", {"draft": FLOW, "query": query}).status == 400
    assert server.sql("SHOW SOURCES") == server.sql("SHOW TABLES") == []


def test_a_secret_that_was_only_tried_garbles_no_later_error(frazil):
    server = Server(frazil)
    draft = f"""CREATE SECRET tried AS 'table';
        CREATE CONNECTION pg TO POSTGRES
          (HOST '{frazil.dir}', DATABASE 'd', PASSWORD SECRET tried)"""
    assert server.post("/v1/sql", {"query": "CHECK CONNECTION pg", "draft": draft}).status == 200
    assert "there is no table" in str(server.sql_error("FROM n.absent"))


def test_a_sink_is_replaced_in_one_step_or_not_at_all(frazil):
    server = Server(frazil)
    server.sql(f"{webhook_sink()} CREATE ROLE r; ALTER SINK s OWNER TO r; ALTER SINK s PAUSE")
    new = "CREATE OR REPLACE SINK s FROM s INTO ICEBERG (TABLE 'n.other') WITH "
    assert "COMMIT INTERVAL" in str(server.sql_error(new + "(COMIT INTERVAL '1s')"))
    assert "keeps no records" in str(server.sql_error(new + "(WRITE MODE 'truncate_insert')"))
    shown = "SELECT table_name, owner, status FROM frazil.sinks"
    assert server.sql(shown) == [("t", "r", "paused")]
    server.sql(new + "(COMMIT INTERVAL '1s')")
    assert server.sql(shown) == [("other", "r", "paused")]


def test_a_source_that_starts_at_its_end_cannot_replace_rows(frazil):
    assert "starts at its end in each run" in frazil.sql_error("""
        CREATE CONNECTION k TO KAFKA (BROKER '127.0.0.1:1');
        CREATE SOURCE s FROM KAFKA CONNECTION k (TOPIC 't', START AT 'latest') FORMAT JSON;
        CREATE SINK s FROM s INTO ICEBERG (TABLE 'n.t') WITH (WRITE MODE 'truncate_insert')""")


def test_only_the_console_s_unused_uploads_are_cleared_away(frazil):
    server = Server(frazil)
    names = ["console-unused.csv", "console-used.csv", "own.csv"]
    paths = [Path(server.request("PUT", f"/v1/uploads/{n}", b"a\n1").json["path"]) for n in names]
    server.sql(f"CREATE SOURCE s FROM FILES ('{paths[1]}')")
    age(paths, days=2)
    server.request("PUT", "/v1/uploads/next.csv", b"a")
    assert [path.exists() for path in paths] == [False, True, True]


def test_an_upload_appears_only_when_it_is_whole(frazil):
    server = Server(frazil)

    def put(place, body):
        return server.request("PUT", f"/v1/uploads/{place}", body)

    path = frazil.dir / "frazil-state/uploads/a.csv"
    assert put("a.csv?more=true", b"id\n1").status == 200 and not path.exists()
    assert put("a.csv?offset=3", b"2\n").status == 400
    assert put("a.csv?offset=4", b"2\n").json == {"path": str(path), "bytes": 6}
    assert put("a.csv", b"other").status == 409 and path.read_text() == "id\n12\n"
    for name in ("..", "..%2Fdefinitions.json", "%2Ftmp%2Fa", ".a", "a%00b", "a*", "a" * 201):
        assert (
            put(name, b"x").status == server.request("DELETE", f"/v1/uploads/{name}").status == 400
        )


def test_the_generator_counts_on(frazil):
    for _ in range(2):
        once(
            frazil,
            """
            CREATE SOURCE s FROM LOAD GENERATOR CLICKS (RECORDS PER SECOND 7);
            CREATE SINK s FROM s INTO ICEBERG (TABLE 'n.t')""",
        )
    assert ids(frazil) == list(range(14))
    assert frazil.types("n.t")["occurred_at"] == "timestamptz"
