"""A server's life: its definitions, their store, and the sinks that it keeps running."""

import json
import signal
from pathlib import Path

import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.drivers import DRIVERS, SqlError
from support.paths import ROOT
from support.proxy import Hold, Proxy, answer
from support.rest import TokenService
from support.server import PASSWORD, Server, webhook_sink
from support.streams import ids, numbered

STATE_OF_RELEASE_1 = Path(__file__).with_name("stored") / "server-state-1"


def names(server, table):
    return [name for (name,) in server.sql(f"SELECT name FROM frazil.{table} ORDER BY name")]


def refused_start(frazil, *flags, status=1, env=None):
    ports = ("--sql-port", 0, "--http-port", 0)
    return frazil.run("serve", *ports, *flags, status=status, env=env).stderr


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_pipeline_is_made_broken_mended_and_killed(frazil, driver):
    server = Server(frazil, password=PASSWORD)
    lake, namespace = java_rest_lake(), new_namespace()
    frazil.use(lake)

    def sql(statement):
        return DRIVERS[driver](server, statement)

    def status():
        return sql("SELECT status, error FROM frazil.sinks")[0]

    def produce(start, end):
        frazil.write("in.jsonl", numbered(start, end), append=True)

    def await_rows(end):
        server.until(lambda: ids(frazil, f"{namespace}.t") == list(range(end)))
        server.until(lambda: status() == ["running", None])

    with Proxy(lake.properties["uri"]) as catalog:
        TokenService(catalog).scope = "PRINCIPAL_ROLE:ALL"
        produce(0, 3)
        sql(f"CREATE SECRET login AS '{TokenService.CREDENTIAL}'")
        sql(f"""CREATE CONNECTION lake TO ICEBERG CATALOG
                (URL '{catalog.url}', CREDENTIAL SECRET login)""")
        sql("CREATE SOURCE files FROM FILES ('in.jsonl') FORMAT JSON")
        sql(f"""CREATE SINK s FROM files INTO ICEBERG CATALOG CONNECTION lake
                (NAMESPACE '{namespace}', TABLE 't') WITH (COMMIT INTERVAL '50ms')""")
        await_rows(3)

        outage = catalog.on("", answer(503, {"error": {"message": "down for repairs"}}))
        produce(3, 5)
        server.until(lambda: status()[0] == "stalled")
        assert "down for repairs" in status()[1]
        outage.times = 0
        await_rows(5)

        sql("ALTER SECRET login AS 'frazil:another-secret'")
        produce(5, 7)
        [_, error] = server.until(lambda: (now := status())[0] == "failed" and now)
        assert "CREDENTIAL" in error and "another-secret" not in error
        sql(f"ALTER SECRET login AS '{TokenService.CREDENTIAL}'")
        await_rows(7)
        history = sql("SELECT status, occurred_at FROM frazil.sink_history ORDER BY occurred_at")
        assert {"starting", "running", "stalled", "failed"} <= {row[0] for row in history}

        server.restart()
        produce(7, 9)
        await_rows(9)
        assert sql(f"SELECT sum(id), max(id) FROM lake.{namespace}.t") == [["36", "8"]]
        with pytest.raises(SqlError, match="CASCADE") as refusal:
            sql("DROP CONNECTION lake")
        assert refusal.value.sqlstate == "2BP01"
        server.process.stop()
    assert TokenService.SECRET not in server.log


def test_pause_resume_and_set(frazil):
    server = Server(frazil)
    server.sql(webhook_sink() + "ALTER SINK s PAUSE")
    assert server.status() == ("paused", None)
    server.ingest(numbered(0, 2))
    server.restart()
    assert server.status() == ("paused", None)
    assert ids(frazil) == []

    server.sql("ALTER SINK s SET (COMMIT INTERVAL '1h'); ALTER SINK s RESUME")
    server.until(lambda: server.sql("SELECT records_read FROM frazil.sink_statistics") == [(2,)])
    assert ids(frazil) == []
    server.sql("ALTER SINK s SET (COMMIT INTERVAL '50ms', PROPERTIES = ('team' = 'web'))")
    assert ids(frazil) == [0, 1]
    server.ingest(numbered(2, 3))
    server.until(lambda: ids(frazil) == [0, 1, 2])
    assert frazil.table("n.t").properties["team"] == "web"

    assert "not known here" in str(server.sql_error("ALTER SINK s SET (COMIT INTERVAL '1s')"))
    assert "is not" in str(server.sql_error("ALTER SINK s SET (COMMIT INTERVAL 'soon')"))
    server.sql("ALTER SINK s RESET (COMMIT INTERVAL)")
    server.restart()
    assert server.sql("SELECT commit_interval_seconds FROM frazil.sinks") == [(60,)]


def test_dropping(frazil):
    server = Server(frazil)
    server.sql("CREATE SECRET key AS 'some-token';" + webhook_sink(options="(TOKEN SECRET key)"))
    server.post("/v1/ingest/s", {"id": 0}, {"Authorization": "Bearer some-token"})
    server.until(lambda: ids(frazil) == [0])
    for statement in ("DROP SECRET key", "DROP SOURCE s", "DROP TABLE n.t"):
        error = server.sql_error(statement)
        assert error.sqlstate == "2BP01" and "CASCADE" in str(error)
    assert server.sql_error("ALTER TABLE n.t RENAME TO u").sqlstate == "2BP01"
    server.sql("DROP SECRET key CASCADE")
    server.restart()
    assert names(server, "sinks") == names(server, "sources") == names(server, "secrets") == []
    assert server.sql("SELECT id FROM n.t") == [(0,)]
    assert list((frazil.dir / "frazil-state/spools").iterdir()) == []

    server.sql(webhook_sink())
    server.ingest({"id": 1})
    server.until(lambda: ids(frazil) == [0, 1])
    server.sql("DROP TABLE n.t CASCADE")
    assert names(server, "sinks") == [] and not frazil.exists("n.t")


def test_a_secret_file_is_read_again(frazil):
    server = Server(frazil)
    lake, namespace = java_rest_lake(), new_namespace()
    with Proxy(lake.properties["uri"]) as catalog:
        TokenService(catalog).scope = "PRINCIPAL_ROLE:ALL"
        frazil.write("login", "frazil:an-old-secret")
        server.sql(f"""
            CREATE SECRET login FROM FILE 'login';
            CREATE CONNECTION lake TO ICEBERG CATALOG
              (URL '{catalog.url}', CREDENTIAL SECRET login);
            CREATE SOURCE s FROM WEBHOOK FORMAT JSON;
            CREATE SINK s FROM s INTO ICEBERG CATALOG CONNECTION lake (TABLE '{namespace}.t')""")
        server.await_status("failed")
        frazil.write("login", TokenService.CREDENTIAL)
        server.await_status("running")
        server.sql("ALTER CONNECTION lake SET (SCOPE 'other')")
        assert "SCOPE" in server.await_status("failed")
        server.sql("ALTER CONNECTION lake RESET (SCOPE)")
        server.await_status("running")
        server.process.stop()


def test_a_failing_sink_tries_again_and_holds_no_other_back(frazil):
    server = Server(frazil)
    server.sql("CREATE TABLE n.strict (id long NOT NULL)")
    server.sql("""
        CREATE SOURCE s FROM WEBHOOK FORMAT JSON;
        CREATE SINK s FROM s INTO ICEBERG (TABLE 'n.t') WITH (COMMIT INTERVAL '50ms');
        CREATE SINK strict FROM s INTO ICEBERG (TABLE 'n.strict')
          WITH (COMMIT INTERVAL '50ms', ON BAD RECORD 'fail')""")
    server.ingest([{"id": 0}, {"id": None}])
    assert "id" in server.await_status("failed", "strict")
    server.ingest({"id": 1})
    server.until(lambda: frazil.count("n.t") == 3)
    server.sql("ALTER TABLE n.strict ALTER COLUMN id DROP NOT NULL")
    server.until(lambda: frazil.count("n.strict") == 3)
    assert frazil.rows("n.strict", order_by="id") == [{"id": 0}, {"id": 1}, {"id": None}]


def test_a_silent_catalog_holds_no_statement_back(frazil):
    server, hold = Server(frazil), Hold()
    with Proxy("") as catalog:
        catalog.on("", answer(503))
        catalog.on("", hold)
        server.sql(f"""
            CREATE CONNECTION lake TO ICEBERG CATALOG (URL '{catalog.url}');
            CREATE CONNECTION other TO ICEBERG CATALOG (URL '{catalog.url}/other');
            CREATE SOURCE s FROM WEBHOOK FORMAT JSON;
            CREATE SINK s FROM s INTO ICEBERG CATALOG CONNECTION lake (TABLE 'n.t');
            CREATE MATERIALIZED VIEW n.v AS FROM s""")
        hold.await_request()

        def warnings_of(query):
            return server.post("/v1/sql", {"query": query}).json["results"][0]["warnings"]

        assert warnings_of("ALTER SINK s PAUSE") == ["the sink s has yet to commit and stop"]
        assert warnings_of("DROP MATERIALIZED VIEW n.v") == []
        assert server.sql_error("SET statement_timeout = 100; FROM other.n.t").sqlstate == "57014"
        server.process.kill()
        hold.release()


def test_a_busy_sink_does_not_starve_a_quiet_one(frazil):
    frazil.write("big.jsonl", '{"id":1,"text":"some words that take a while"}\n' * 500_000)
    for number in range(400):
        (frazil.dir / f"big-{number}.jsonl").symlink_to("big.jsonl")
    server = Server(frazil, "--threads", 1)
    server.sql("""
        CREATE SOURCE big FROM FILES ('big-*.jsonl') FORMAT JSON;
        CREATE SINK big FROM big INTO ICEBERG (TABLE 'n.big') WITH (COMMIT INTERVAL '1h')""")
    server.sql(webhook_sink())
    read = "SELECT records_read FROM frazil.sink_statistics WHERE name = 'big'"
    server.until(lambda: server.sql(read)[0][0] > 0)
    for number in range(3):
        server.ingest({"id": number})
        server.until(lambda number=number: frazil.count("n.t") == number + 1)
    assert server.sql(read)[0][0] < 400 * 500_000
    server.process.kill()
    assert ids(frazil) == [0, 1, 2]


def test_views_and_schedules_run(frazil):
    frazil.write("prices.jsonl", [{"id": 1}])
    server = Server(frazil)
    server.sql(webhook_sink())
    server.ingest(numbered(0, 3))
    server.until(lambda: frazil.count("n.t") == 3)
    server.sql("""
        CREATE MATERIALIZED VIEW n.total WITH (COMMIT INTERVAL '100ms')
          AS SELECT sum(id) AS id FROM n.t;
        CREATE SOURCE prices FROM FILES ('prices.jsonl');
        CREATE SINK prices FROM prices INTO ICEBERG (TABLE 'n.prices')
          WITH (SCHEDULE '* * * * * *', WRITE MODE 'truncate_insert')""")
    server.restart()
    server.ingest({"id": 10})
    server.until(lambda: server.sql("FROM n.total") == [(13,)])
    frazil.write("prices.jsonl", [{"id": 2}])
    server.until(lambda: ids(frazil, "n.prices") == [2])
    assert names(server, "views") == ["n.total"]
    server.sql("ALTER MATERIALIZED VIEW n.total PAUSE")
    assert server.status("n.total") == ("paused", None)
    server.sql("DROP MATERIALIZED VIEW n.total")
    assert names(server, "sinks") == ["prices", "s"] and not frazil.exists("n.total")


def test_the_file_and_the_saved_objects(frazil):
    frazil.write("p.sql", webhook_sink("a", "n.a") + webhook_sink("b", "n.b") + "CREATE ROLE r")
    server = Server(frazil, "p.sql")
    server.sql("ALTER SINK a PAUSE; CREATE SINK own FROM b INTO ICEBERG (TABLE 'n.own')")
    before = server.sql("SELECT id FROM frazil.sinks WHERE name = 'a'")

    frazil.write("p.sql", webhook_sink("a", "n.other") + "CREATE ROLE r")
    server.restart()
    assert server.sql("SELECT name, table_name FROM frazil.sinks ORDER BY name") == [
        ("a", "other"),
        ("own", "own"),
    ]
    assert names(server, "sources") == ["a", "b"]
    assert server.status("a") == ("paused", None)
    assert server.sql("SELECT id FROM frazil.sinks WHERE name = 'a'") == before

    server.process.stop()
    frazil.write("p.sql", "CREATE SORCE x")
    assert "p.sql:1" in refused_start(frazil, "p.sql", status=2)
    assert names(Server(frazil), "sinks") == ["a", "own"]


def test_sigterm_commits(frazil):
    server = Server(frazil)
    server.sql(webhook_sink().replace("50ms", "1h"))
    server.await_status("running")
    server.ingest(numbered(0, 3))
    with server.connect():  # A client that stays does not keep it.
        server.process.stop(signal.SIGTERM)
    assert ids(frazil) == [0, 1, 2]


def test_the_state_has_one_server_and_one_key(frazil):
    server = Server(frazil)
    server.sql("CREATE SECRET s AS 'the-very-secret'")
    assert "another server is using" in refused_start(frazil)
    busy = ("--state", "other", "--sql-port", server.sql_port)
    assert "--sql-port" in frazil.run("serve", *busy, "--http-port", 0, status=1).stderr
    server.process.stop()

    key = frazil.dir / ".config/frazil/state.key"
    assert key.stat().st_mode & 0o777 == 0o600
    assert "does not open it" in refused_start(frazil, env={"FRAZIL_STATE_KEY": "k" * 32})
    assert "outside" in refused_start(frazil, "--key-file", "frazil-state/key", status=2)
    key.rename(frazil.dir / "moved.key")
    assert "needs its key" in refused_start(frazil)
    assert names(Server(frazil, "--key-file", "moved.key"), "secrets") == ["s"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "definitions.json"),
        (lambda text: json.dumps(json.loads(text) | {"version": 2}), "newer"),
        (lambda text: json.dumps(json.loads(text) | {"sealed": "AAAA"}), "damaged"),
    ],
)
def test_a_state_that_cannot_be_read_is_left_alone(frazil, damage, message):
    Server(frazil).process.stop()
    path = frazil.dir / "frazil-state/definitions.json"
    path.write_text(damaged := damage(path.read_text()))
    assert message in refused_start(frazil)
    assert path.read_text() == damaged


def test_the_first_stored_form_opens(frazil):
    """Never write these files anew: they stand for what users have."""
    for path in filter(Path.is_file, STATE_OF_RELEASE_1.rglob("*")):
        frazil.write(str(path.relative_to(STATE_OF_RELEASE_1)), path.read_bytes())
    server = Server(frazil, "--state", "state", "--key-file", "test.key")
    server.password = "frazil"
    assert server.status() == ("paused", None)
    again = {"Authorization": "Bearer hook-token", "Idempotency-Key": "new"}
    assert server.post("/v1/ingest/s", {"id": 3}, again).status == 200
    server.sql("ALTER SINK s RESUME")
    server.until(lambda: ids(frazil) == [0, 1, 2, 3])
    assert server.sql("SELECT sum(id) FROM n.t", user="reader", password="reader") == [(6,)]


def test_other_machines_need_a_password(frazil):
    # It is refused before it listens.
    assert "FRAZIL_PASSWORD" in refused_start(frazil, "--listen", "0.0.0.0", status=2)
    frazil.write(
        "p.sql", "CREATE SOURCE s FROM FILES ('a'); CREATE SINK s FROM s INTO ICEBERG (TABLE 'n.t')"
    )
    flags = ("--http-port", 0, "--listen", "0.0.0.0")
    assert "FRAZIL_PASSWORD" in frazil.run("run", "p.sql", *flags, status=2).stderr
    assert "is empty" in refused_start(frazil, status=2, env={"FRAZIL_PASSWORD": ""})


def test_only_a_server_takes_webhooks_and_roles(frazil):
    frazil.write("p.sql", webhook_sink())
    assert "frazil serve" in frazil.run("run", "p.sql", "--once", status=1).stderr
    assert "frazil serve" in frazil.sql_error("CREATE ROLE r")


def test_the_manual_has_every_flag(frazil):
    manual = (ROOT / "docs/serve.md").read_text()
    own = frazil.run("serve", "--help").stdout.split()
    assert [word for word in own if word.startswith("--") and word.strip(",.") not in manual] == []
