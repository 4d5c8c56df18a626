"""Who may do what, by SQL and over HTTP; and that nobody learns a secret."""

import base64
import re

import pyarrow as pa
import pytest

from support.server import PASSWORD, Server, bearer, webhook_sink
from support.streams import ids
from support.waiting import wait_until

# In rising order of their rights. "nobody" has logged in, and has been granted nothing.
ROLES = ["nobody", "reader", "owner", "frazil"]
ANYONE, READER, OWNER, ADMINISTRATOR = ROLES
SECRETS = {name: f"hush-{name}-hush" for name in ("lake", "hook", "inline", "own", "new", "env")}

BY_THE_ADMINISTRATOR = f"""
    CREATE SECRET key AS '{SECRETS["lake"]}';
    CREATE CONNECTION lake TO ICEBERG CATALOG (CATALOG TYPE 'SQL', WAREHOUSE 'second');
    CREATE CONNECTION cloud TO AWS (
      ACCESS KEY ID 'id', SECRET ACCESS KEY SECRET key, SESSION TOKEN '{SECRETS["inline"]}');
    GRANT CREATE ON NAMESPACE team TO owner;
    GRANT USAGE ON CONNECTION lake TO owner;
    GRANT CREATE ON NAMESPACE lake.team TO owner;
    GRANT SELECT ON NAMESPACE team TO reader"""

BY_THE_OWNER = f"""
    CREATE TABLE team.t AS SELECT 1 AS id;
    CREATE VIEW team.v AS FROM team.t;
    CREATE MATERIALIZED VIEW team.m AS FROM team.t;
    CREATE SECRET team.token AS '{SECRETS["hook"]}';
    CREATE SOURCE team.hook FROM WEBHOOK (TOKEN SECRET team.token) FORMAT JSON;
    CREATE SINK s FROM team.hook INTO ICEBERG (TABLE 'team.events');
    GRANT SELECT ON SINK s TO reader"""

# Each with the least role that may run it. They run in this order.
STATEMENTS = [
    (ANYONE, "SELECT 1"),
    (ANYONE, "FROM range(2)"),
    (ANYONE, "FROM frazil.sinks"),
    (ANYONE, "FROM frazil.table_health"),
    (ANYONE, "SHOW TABLES"),
    (ANYONE, "SHOW NAMESPACES"),
    (ANYONE, "SHOW SECRETS"),
    (ANYONE, "SHOW CONNECTIONS"),
    (ANYONE, "SHOW DESTINATIONS"),
    (ANYONE, "SHOW SOURCES"),
    (ANYONE, "SHOW PRIVILEGES ON NAMESPACE team"),
    (ANYONE, "SHOW SINKS"),
    (ANYONE, "SHOW VIEWS"),
    (ANYONE, "SHOW MATERIALIZED VIEWS"),
    (ANYONE, "SHOW ROLES"),
    (ANYONE, "SHOW GRANTS"),
    (ANYONE, "SHOW TOKENS"),
    (ANYONE, "CREATE CLUSTER c (SIZE '1')"),
    (ANYONE, "CREATE TOKEN mine"),
    (ANYONE, "DROP TOKEN mine"),
    (READER, "SELECT * FROM team.t"),
    (READER, "WITH a AS (FROM team.v) SELECT (SELECT max(id) FROM a)"),
    (READER, "FROM team.t.snapshots"),
    (READER, "SUMMARIZE team.m"),
    (READER, "EXPLAIN FROM team.t"),
    (READER, "EXPLAIN REFRESH MATERIALIZED VIEW team.m"),
    (READER, "DESCRIBE team.t"),
    (READER, "SHOW PROPERTIES team.t"),
    (READER, "SHOW CREATE TABLE team.t"),
    (READER, "SHOW CREATE VIEW team.v"),
    (READER, "SHOW CREATE MATERIALIZED VIEW team.m"),
    (READER, "SHOW CREATE SINK s"),
    (OWNER, "SHOW CREATE SOURCE team.hook"),
    (OWNER, "SHOW CREATE SECRET team.token"),
    (OWNER, "SHOW CREATE CONNECTION lake"),
    (OWNER, "VALIDATE CONNECTION lake"),
    (OWNER, "INSERT INTO team.t VALUES (2)"),
    (OWNER, "UPDATE team.t SET id = 3 WHERE id = 2"),
    (OWNER, "MERGE INTO team.t USING (SELECT 4 AS id) s ON false WHEN NOT MATCHED THEN INSERT *"),
    (OWNER, "DELETE FROM team.t WHERE id = 3"),
    (OWNER, "REFRESH MATERIALIZED VIEW team.m"),
    (OWNER, "TRUNCATE team.t"),
    (OWNER, "ALTER TABLE team.t ADD COLUMN name string"),
    (OWNER, "ALTER TABLE team.t SET PROPERTIES ('a' = 'b')"),
    (OWNER, "ALTER TABLE team.t CREATE TAG v1"),
    (OWNER, "CALL system.rewrite_data_files('team.t')"),
    (OWNER, "CALL system.expire_snapshots('team.t')"),
    (OWNER, "CALL system.remove_orphan_files('team.t', dry_run => true)"),
    (OWNER, "CALL system.set_current_snapshot('team.t', ref => 'v1')"),
    (OWNER, "CREATE TABLE team.u (id long)"),
    (OWNER, "ALTER TABLE team.u RENAME TO team.w"),
    (OWNER, "DROP TABLE team.w PURGE"),
    (OWNER, "CREATE TABLE lake.team.u AS SELECT 1 AS id"),
    (OWNER, "CREATE OR REPLACE VIEW team.v AS SELECT 2 AS id"),
    (OWNER, "CREATE OR REPLACE MATERIALIZED VIEW team.m AS SELECT id FROM team.t"),
    (OWNER, "ALTER MATERIALIZED VIEW team.m PAUSE"),
    (OWNER, "DROP MATERIALIZED VIEW team.m"),
    (OWNER, "DROP VIEW team.v"),
    (OWNER, f"CREATE SECRET team.own AS '{SECRETS['own']}'"),
    (OWNER, f"ALTER SECRET team.own AS '{SECRETS['new']}'"),
    (OWNER, "CREATE SOURCE team.h FROM WEBHOOK (HMAC SECRET SECRET team.own) FORMAT JSON"),
    (OWNER, "CREATE SINK x FROM team.h INTO ICEBERG CATALOG CONNECTION lake (TABLE 'team.x')"),
    (OWNER, "ALTER SINK x PAUSE"),
    (OWNER, "ALTER SINK x RESUME"),
    (OWNER, "ALTER SINK x SET (COMMIT INTERVAL '5s')"),
    (OWNER, "ALTER SINK x SET (SCHEDULE '@daily')"),
    (OWNER, "ALTER SINK x RUN NOW"),
    (OWNER, "ALTER SINK x REPLAY DEAD LETTERS"),
    (OWNER, "PREVIEW SINK x"),
    (OWNER, "DROP SINK x"),
    (OWNER, "CREATE DESTINATION team.d TO ICEBERG CATALOG CONNECTION lake (NAMESPACE 'team')"),
    (OWNER, "CREATE SINK x FROM team.h INTO DESTINATION team.d (TABLE 'x')"),
    (OWNER, "DROP DESTINATION team.d CASCADE"),
    (OWNER, "DROP SOURCE team.h"),
    (OWNER, "DROP SECRET team.own"),
    (OWNER, "GRANT INSERT ON team.t TO reader"),
    (OWNER, "REVOKE INSERT ON team.t FROM reader"),
    (ADMINISTRATOR, "SHOW CREATE CONNECTION cloud"),
    (ADMINISTRATOR, "SHOW CREATE SECRET key"),
    (ADMINISTRATOR, "CHECK SINK s"),
    (ADMINISTRATOR, "SHOW IAM POLICY FOR SINK s"),
    (ADMINISTRATOR, "CREATE TABLE other.t (id long)"),
    (ADMINISTRATOR, "CREATE SINK y FROM team.hook INTO ICEBERG (TABLE 'other.y')"),
    (ADMINISTRATOR, "CREATE SINK z FROM other.t INTO ICEBERG (TABLE 'team.z')"),
    (
        ADMINISTRATOR,
        "CREATE SINK c FROM team.hook INTO ICEBERG (TABLE 'team.c') USING AWS CONNECTION cloud",
    ),
    (ADMINISTRATOR, "CREATE SOURCE team.k FROM WEBHOOK (TOKEN SECRET key) FORMAT JSON"),
    (
        ADMINISTRATOR,
        "CREATE CONNECTION team.c TO ICEBERG CATALOG (CATALOG TYPE 'SQL', WAREHOUSE 'third')",
    ),
    (ADMINISTRATOR, "ALTER CONNECTION lake SET (WAREHOUSE 'third')"),
    (ADMINISTRATOR, "DROP CONNECTION team.c"),
    (ADMINISTRATOR, "CREATE SECRET team.e FROM ENV 'HIDDEN'"),
    (ADMINISTRATOR, "CREATE SECRET team.f FROM FILE 'hidden.txt'"),
    (ADMINISTRATOR, "ALTER SECRET team.token FROM ENV 'HIDDEN'"),
    (ADMINISTRATOR, "CREATE SOURCE team.files FROM FILES ('hidden.txt')"),
    (ADMINISTRATOR, "ALTER TABLE team.t SET PROPERTIES ('write.data.path' = '/never/written')"),
    (ADMINISTRATOR, "CREATE ROLE r"),
    (ADMINISTRATOR, f"ALTER ROLE r PASSWORD '{SECRETS['new']}'"),
    (ADMINISTRATOR, "GRANT reader TO r"),
    (ADMINISTRATOR, "GRANT SELECT ON NAMESPACE team TO r"),
    (ADMINISTRATOR, "CREATE TOKEN theirs FOR ROLE r"),
    (ADMINISTRATOR, "DROP TOKEN theirs"),
    (ADMINISTRATOR, "ALTER TABLE team.t OWNER TO r"),
    (ADMINISTRATOR, "ALTER TABLE team.t OWNER TO frazil"),
    (ADMINISTRATOR, "DROP ROLE r"),
    (ADMINISTRATOR, "ALTER SINK s OWNER TO frazil"),
    (ADMINISTRATOR, "ALTER ROLE owner SUPERUSER"),
]

SCHEMA = {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "long", "required": False}]}
NOTE = {"requirements": [], "updates": [{"action": "set-properties", "updates": {"a": "b"}}]}
RENAMING = {
    "source": {"namespace": ["team"], "name": "new"},
    "destination": {"namespace": ["team"], "name": "old"},
}
TABLES = "/v1/namespaces/team/tables"
DRAFT = "CREATE SINK d FROM team.hook INTO ICEBERG (TABLE 'team.d')"
STRANGER = "a stranger"

ROUTES = [
    (STRANGER, "GET /healthz", None),
    (STRANGER, "GET /readyz", None),
    (STRANGER, "GET /", None),
    (STRANGER, "GET /assets/licenses.md", None),
    (STRANGER, "GET /openapi.json", None),
    (
        STRANGER,
        "POST /v1/oauth/tokens",
        b"grant_type=client_credentials&client_id=nobody&client_secret=nobody",
    ),
    (ANYONE, "GET /metrics", None),
    (ANYONE, "GET /v1/status", None),
    (ANYONE, "GET /v1/config", None),
    (ANYONE, "GET /v1/namespaces", None),
    (ANYONE, "POST /v1/sql", {"query": "SELECT 1"}),
    (ANYONE, "DELETE /v1/sql/some-id", None),
    (READER, "POST /v1/sql", {"query": "FROM team.t"}),
    (OWNER, "POST /v1/sql", {"query": "PREVIEW SINK d", "draft": DRAFT}),
    (ADMINISTRATOR, "PUT /v1/uploads/a.csv", b"a,b"),
    (ADMINISTRATOR, "DELETE /v1/uploads/a.csv", None),
    (READER, "GET /v1/sinks/s", None),
    (READER, "GET /v1/namespaces/team", None),
    (READER, "HEAD /v1/namespaces/team", None),
    (READER, f"GET {TABLES}", None),
    (READER, f"GET {TABLES}/t", None),
    (READER, f"HEAD {TABLES}/t", None),
    (OWNER, "POST /v1/ingest/team.hook", {"id": 1}),
    (OWNER, "POST /v1/namespaces", {"namespace": ["team", "inner"]}),
    (OWNER, "DELETE /v1/namespaces/team%1Finner", None),
    (OWNER, f"POST {TABLES}", {"name": "new", "schema": SCHEMA}),
    (OWNER, f"POST {TABLES}/new", NOTE),
    (OWNER, "POST /v1/tables/rename", RENAMING),
    (OWNER, f"DELETE {TABLES}/old", None),
    (ADMINISTRATOR, "POST /v1/namespaces", {"namespace": ["other"]}),
    (ADMINISTRATOR, "POST /v1/namespaces/team/properties", {"updates": {"a": "b"}}),
    (ADMINISTRATOR, f"POST {TABLES}", {"name": "far", "schema": SCHEMA, "location": "HERE/far"}),
    (
        ADMINISTRATOR,
        "POST /v1/namespaces/team/register",
        {"name": "again", "metadata-location": "METADATA"},
    ),
]


def login(role):
    return {"user": role, "password": PASSWORD if role == ADMINISTRATOR else role}


def basic(role):
    if role == STRANGER:
        return {}
    both = "{user}:{password}".format(**login(role))
    return {"Authorization": f"Basic {base64.b64encode(both.encode()).decode()}"}


@pytest.fixture
def server(frazil):
    frazil.env["HIDDEN"] = SECRETS["env"]
    frazil.write("hidden.txt", SECRETS["env"])
    server = Server(frazil, password=PASSWORD)
    server.sql(";".join(f"CREATE ROLE {role} PASSWORD '{role}'" for role in ROLES[:-1]))
    server.sql(BY_THE_ADMINISTRATOR)
    server.sql(BY_THE_OWNER, **login(OWNER))
    return server


def assert_no_secret(frazil, server, replies):
    tables = server.sql(
        "SELECT table_name FROM information_schema.tables WHERE table_schema = 'frazil'"
    )
    shown = [str(server.sql(f"FROM frazil.{table}")) for (table,) in tables]
    shown.append(server.get("/metrics", basic(ADMINISTRATOR)).body.decode())
    server.process.stop()
    files = [path for path in frazil.dir.rglob("*") if path.is_file() and path.name != "hidden.txt"]
    assert frazil.dir / "frazil-state/definitions.json" in files
    for text in [*replies, *shown, server.log, *(p.read_text(errors="replace") for p in files)]:
        assert "hush-" not in text and PASSWORD not in text


def test_every_statement_as_each_role(frazil, server):
    replies = []
    for least, statement in STATEMENTS:
        for role in ROLES[: ROLES.index(least)]:
            error = server.sql_error(statement, **login(role))
            is_unseen = role == ANYONE and "team.v" in statement and error.sqlstate == "42P01"
            assert error.sqlstate == "42501" or is_unseen, f"{role}: {statement}: {error}"
            replies.append(str(error))
        # What gives rows and changes nothing is run by the higher roles too.
        repeats = re.match("SELECT|WITH|FROM|SHOW|SUMM|EXPLAIN|DESC|VALIDATE", statement)
        for role in ROLES[ROLES.index(least) :] if repeats else [least]:
            replies.append(str(server.sql(statement, **login(role))))
    assert_no_secret(frazil, server, replies)


def test_an_administrator_may_run_them_all(server):
    for _, statement in STATEMENTS:
        server.sql(statement)
    assert ("owner", "yes", "yes", None) in server.sql("SHOW ROLES")


def test_the_table_has_every_kind_of_statement(frazil):
    """The parser lists the words that may come next."""
    tried = " ".join(statement for _, statement in STATEMENTS)
    synonyms = {"USER", "DESC", "SCHEMAS", "TBLPROPERTIES", "TEMPORARY", "PIVOT", "UNPIVOT"}
    for verb in ("", "CREATE", "ALTER", "DROP", "SHOW"):
        expected = frazil.sql_error(f"{verb} 1").splitlines()[0]
        words = set(re.findall(r"\b[A-Z]{3,}\b", expected)) - synonyms
        assert len(words) > 3 and [word for word in words if word not in tried] == []


def test_every_route_as_each_role(frazil, server):
    order, replies = [STRANGER, *ROLES], []
    places = {"HERE/far": f"{frazil.dir}/far", "METADATA": frazil.table("team.t").metadata_location}
    for least, line, body in ROUTES:
        method, path = line.split()
        if isinstance(body, dict):
            body = {k: places.get(v, v) if isinstance(v, str) else v for k, v in body.items()}
        changes = method in ("POST", "PUT", "DELETE")
        for role in order[: order.index(least) + 1] if changes else order:
            reply = server.request(method, path, body, basic(role))
            replies.append(reply.body.decode())
            if order.index(role) >= order.index(least):
                assert reply.status in (200, 204), f"{role}: {line}: {reply.body}"
            else:
                denied = 404 if path == "/v1/sinks/s" else 403
                assert reply.status == (401 if role == STRANGER else denied), f"{role}: {line}"
    for path, methods in server.get("/openapi.json").json["paths"].items():
        for method in methods:
            pattern = f"{method.upper()} {re.sub('{.*?}', '[^/]+', path)}"
            assert any(re.fullmatch(pattern, line) for _, line, _ in ROUTES), pattern
    assert_no_secret(frazil, server, replies)


def test_mistakes_do_not_show_a_secret(frazil, server):
    secret = SECRETS["own"]
    errors = [
        str(server.sql_error(statement))
        for statement in [
            f"CREATE SECRET key AS '{secret}'",
            f"CREATE SECRET a AS '{secret}' oops",
            f"ALTER SECRET absent AS '{secret}'",
            f"ALTER SECRET key AS '{secret}' oops",
            f"CREATE ROLE owner PASSWORD '{secret}'",
            f"ALTER ROLE absent WITH PASSWORD '{secret}'",
            f"ALTER CONNECTION cloud SET (SECRET ACCESS KEY '{secret}', REGOIN 'x')",
            f"ALTER CONNECTION cloud SET (SESSION TOKEN '{secret}' 1)",
            f"CREATE SOURCE a FROM WEBHOOK (HMAC SECRET '{secret}', MAX BODY SIZE '1') FORMAT JSON",
        ]
    ]
    errors.append(
        server.post("/v1/sql", f'{{"query": "{secret}'.encode(), basic(OWNER)).body.decode()
    )
    errors.append(server.get("/v1/status", bearer(secret)).body.decode())
    assert_no_secret(frazil, server, errors)


def test_lists_show_only_what_the_role_may_see(server):
    def seen(role):
        tables = "SELECT DISTINCT namespace FROM frazil.table_health"
        queries = [tables, *(f"SELECT name FROM frazil.{of}" for of in ("sinks", "secrets"))]
        metrics = server.get("/metrics", basic(role)).body.decode()
        rows = [sorted(row[0] for row in server.sql(query, **login(role))) for query in queries]
        return [*rows, 'sink="s"' in metrics]

    server.sql("CREATE TABLE other.t (id long); DROP MATERIALIZED VIEW team.m")
    assert seen(ANYONE) == [[], [], [], False]
    assert server.sql("SHOW TABLES", **login(ANYONE)) == []
    assert seen(READER) == [["team"], ["s"], [], True]
    assert seen(OWNER) == [["team"], ["s"], ["team.token"], True]
    assert seen(ADMINISTRATOR) == [["other", "team"], ["s"], ["key", "team.token"], True]
    server.sql("GRANT SELECT ON NAMESPACE frazil TO nobody")
    assert seen(ANYONE) == [[], ["s"], ["key", "team.token"], True]


def test_an_owner_cannot_reach_the_machine(frazil, server):
    server.sql("CREATE CONNECTION own_identity TO AWS (REGION 'eu-west-1')")
    server.sql("GRANT USAGE ON CONNECTION own_identity TO owner")
    file = frazil.dir / "hidden.txt"
    into = "INTO ICEBERG (TABLE 'team.x')"
    for statement in [
        f"FROM read_text('{file}')",
        f"FROM read_csv('{file}')",
        f"FROM '{frazil.write('hidden.csv', 'a,b')}'",
        f"FROM glob('{frazil.dir}/*')",
        f"FROM query('FROM read_text(''{file}'')')",
        f"DESCRIBE FROM read_csv('{file}')",
        "FROM duckdb_settings()",
        "SELECT getenv('HIDDEN')",
        "SELECT current_setting('temp_directory')",
        "SELECT json_serialize_plan('SELECT 1')",
        f"INSERT INTO team.t SELECT size FROM read_text('{file}')",
        f"UPDATE team.t SET id = (SELECT size FROM read_text('{file}'))",
        f"CREATE TABLE team.x AS FROM read_text('{file}')",
        f"CREATE VIEW team.x AS FROM read_text('{file}')",
        f"CREATE SINK x FROM (SELECT * FROM team.hook, read_text('{file}')) {into}",
        "CALL system.rewrite_data_files('team.t', where => 'id IN (FROM glob(''*''))')",
        f"CALL system.register_table('team.x', '{frazil.table('team.t').metadata_location}')",
        f"CALL system.remove_orphan_files('team.t', location => '{frazil.dir}', dry_run => true)",
        f"CREATE TABLE team.x (id long) WITH (PROPERTIES = ('write.data.path' = '{frazil.dir}'))",
        "CREATE TABLE team.x (id long) WITH (connector = 'filesystem', path = 'a', format = 'csv')",
        "CREATE TABLE team.x (id long) WITH (connector = 'kafka', topic = 't', format = 'json', "
        "bootstrap_servers = '127.0.0.1:1')",
        "CREATE TABLE team.x (id long) WITH (connector = 'iceberg', table_name = '{{ HIDDEN }}')",
        f"CREATE SINK x FROM team.hook {into} USING AWS CONNECTION own_identity",
        "CREATE SOURCE team.x FROM KINESIS (STREAM 's') FORMAT JSON",
        "CREATE SINK x FROM team.hook INTO ICEBERG (TABLE SECRET team.token)",
        'CREATE TABLE team."../../x" (id long)',
        "ATTACH 'warehouse/catalog.db'",
        "INSTALL httpfs",
    ]:
        assert "hush-" not in str(server.sql_error(statement, **login(OWNER)))


def test_a_writer_cannot_have_the_server_read_other_files(frazil, server):
    server.sql("CREATE TABLE other.t AS SELECT 'private' AS word")
    [file] = frazil.table("other.t").scan().plan_files()
    catalog = server.lake_of("owner:owner").catalog
    table = catalog.create_table("team.bait", pa.schema({"word": pa.string()}))
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(file.file)
    frazil.skip_audit("team.bait")
    for role in (OWNER, READER):
        assert "outside the table's folder" in str(
            server.sql_error("FROM team.bait", **login(role))
        )
    theirs = frazil.metadata("other.t")["snapshots"][0] | {"sequence-number": 9}
    stolen = {"requirements": [], "updates": [{"action": "add-snapshot", "snapshot": theirs}]}
    assert server.post(f"{TABLES}/bait", stolen, basic(OWNER)).status == 403
    server.sql("DROP TABLE team.bait PURGE", **login(OWNER))
    assert frazil.rows("other.t") == [{"word": "private"}]


def test_a_sink_stops_when_its_owner_loses_a_right(frazil, server):
    server.sql(webhook_sink("shared", "other.t") + "GRANT SELECT ON SOURCE shared TO owner")
    sink = "CREATE SINK x FROM shared INTO ICEBERG (TABLE 'team.x') WITH (COMMIT INTERVAL '50ms')"
    server.sql(sink, **login(OWNER))
    server.await_status("running", "x")
    server.sql("REVOKE SELECT ON SOURCE shared FROM owner")
    assert "GRANT SELECT ON SOURCE shared TO owner" in server.await_status("failed", "x")
    server.post("/v1/ingest/shared", {"id": 1}, basic(ADMINISTRATOR))
    server.sql(
        "CREATE ROLE readers NOLOGIN; GRANT SELECT ON shared TO readers; GRANT readers TO owner"
    )
    server.until(lambda: ids(frazil, "team.x") == [1])
    assert server.sql_error("DROP ROLE owner").sqlstate == "2BP01"


def test_an_error_does_not_confirm_a_guess_at_a_secret(server):
    server.sql("VALIDATE CONNECTION cloud")
    guess = f"SELECT error('{SECRETS['lake']}')"
    assert SECRETS["lake"] in server.post("/v1/sql", {"query": guess}, basic(OWNER)).body.decode()
    assert SECRETS["lake"] not in server.sql_error(guess).diag.message_primary.splitlines()[0]
    server.sql("ALTER SECRET team.token AS 'table'", **login(OWNER))
    server.post("/v1/ingest/team.hook", [], bearer("table"))
    assert "there is no table" in str(server.sql_error("FROM team.absent"))


def test_a_source_lends_its_secrets_and_does_not_show_them(frazil):
    server = Server(frazil, password="frazil")
    server.sql(f"""CREATE SECRET host AS '{frazil.dir}/hidden-host';
        CREATE CONNECTION pg TO POSTGRES (HOST SECRET host, DATABASE 'd');
        CREATE SOURCE lent FROM POSTGRES CONNECTION pg (QUERY 'SELECT 1');
        CREATE ROLE r PASSWORD 'r'; GRANT SELECT ON SOURCE lent TO r;
        GRANT CREATE ON NAMESPACE own TO r""")
    server.sql("CREATE SINK s FROM lent INTO ICEBERG (TABLE 'own.t')", **login("r"))
    errors = [
        server.until(lambda: server.status()[1]),
        server.sql_error("PREVIEW SINK s", **login("r")),
    ]
    assert all("***" in str(error) and "hidden-host" not in str(error) for error in errors)


def test_a_draft_does_not_confirm_a_guess_at_a_secret(server):
    for guess in (SECRETS["own"], "wrong"):
        draft = f"DROP SECRET key CASCADE; CREATE SECRET key AS '{guess}'"
        reply = server.post("/v1/sql", {"query": "SHOW SINKS", "draft": draft}, basic(OWNER))
        assert "a draft can only create" in reply.json["error"]["message"]


def test_a_role_that_owns_a_table_stays(server):
    server.sql("CREATE ROLE r PASSWORD 'r'; GRANT CREATE ON NAMESPACE own TO r")
    server.sql("CREATE TABLE own.t (id long)", **login("r"))
    assert "own.t" in str(server.sql_error("DROP ROLE r"))


def test_a_new_owner_if_the_table_exists(frazil):
    server = Server(frazil)
    server.sql("CREATE ROLE r; CREATE TABLE n.t (id long)")
    assert server.sql_error("ALTER TABLE n.absent OWNER TO r").sqlstate == "42P01"
    for table in ("n.absent", "n.t"):
        server.sql(f"ALTER TABLE IF EXISTS {table} OWNER TO r")
    assert frazil.table("n.t").properties["frazil.owner"] == "r"
    assert not frazil.exists("n.absent")


def test_tokens_end(server):
    def status(token):
        return server.get("/v1/status", bearer(token)).status

    [(token,)] = server.sql("CREATE TOKEN a FOR ROLE reader")
    [(brief,)] = server.sql("CREATE TOKEN b VALID FOR '100ms'")
    form = b"grant_type=client_credentials"
    session = server.post("/v1/oauth/tokens", form, basic(OWNER)).json["access_token"]
    exchange = b"grant_type=urn:ietf:params:oauth:grant-type:token-exchange"
    assert server.post("/v1/oauth/tokens", exchange, bearer(session)).status == 401
    session = server.post("/v1/oauth/tokens", exchange, basic(OWNER)).json["access_token"]
    server.restart()
    assert server.get("/v1/status", bearer(token)).json["role"] == READER
    assert (status(session), status(session.replace("owner", "frazil"))) == (200, 401)
    assert token not in str(server.sql("SHOW TOKENS"))
    wait_until(lambda: status(brief) == 401)
    for statement in ("CREATE TOKEN another", "ALTER ROLE reader PASSWORD 'own'"):
        assert server.post("/v1/sql", {"query": statement}, bearer(token)).status == 403
    server.sql("DROP TOKEN a")
    server.sql("ALTER ROLE owner PASSWORD 'another'", **login(OWNER))
    assert status(token) == status(session) == 401


def test_another_site_cannot_call_it(frazil):
    server = Server(frazil, "--allow-host", "frazil.example")
    own = f"127.0.0.1:{server.http_port}"
    for headers, status in [
        ({}, 200),
        ({"Origin": f"http://{own}", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "frazil.example", "Origin": "https://frazil.example"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
    ]:
        reply = server.post("/v1/sql", {"query": "SELECT 1"}, headers)
        assert reply.status == status and "access-control-allow-origin" not in reply.headers
