"""Postgres's protocol, as psql, psycopg and JDBC speak it."""

import http.client
import ssl
import threading
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import psycopg
import pytest

from support.drivers import jdbc
from support.server import PASSWORD, Server
from support.tls import self_signed

ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"
VALUES = {
    "boolean": True,
    "int": -7,
    "long": 9007199254740993,
    "float": 1.5,
    "double": -2.25e100,
    "decimal(20,4)": Decimal("-1234567890123.0040"),
    "string": "it's \\ żółw; -- $1",
    "binary": b"\x00\xff'\\",
    "date": date(1969, 12, 31),
    "time": time(23, 59, 59, 123456),
    "timestamp": datetime(1999, 12, 31, 23, 59, 59, 999999),
    "timestamptz": datetime(2026, 3, 1, 12, tzinfo=UTC),
    "uuid": uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7"),
}


@pytest.fixture
def server(frazil):
    return Server(frazil)


@pytest.mark.parametrize("binary", [False, True])
def test_every_type_goes_in_and_out(frazil, server, binary):
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(VALUES))
    slots = ", ".join(["%b" if binary else "%t"] * len(VALUES))
    rows = [tuple(VALUES.values()), (None,) * len(VALUES)]
    with server.connect() as connection, connection.cursor(binary=binary) as cursor:
        cursor.execute(f"CREATE TABLE n.t ({columns})")
        cursor.executemany(f"INSERT INTO n.t VALUES ({slots})", rows)
        assert cursor.execute("SELECT * FROM n.t ORDER BY c0").fetchall() == rows
        nested = "SELECT [1, NULL], {'a': 'x', 'b': [1.5]}, map {'k': 2}, 'infinity'::double"
        assert cursor.execute(nested).fetchall() == [
            ([1, None], {"a": "x", "b": [1.5]}, {"k": 2}, float("inf"))
        ]
        given = [[1, 2], date(2026, 3, 1), timedelta(days=1, seconds=1)]
        assert cursor.execute("SELECT 2 = ANY(%s), %s + %s", given).fetchall() == [
            (True, datetime(2026, 3, 2, 0, 0, 1))
        ]
    assert tuple(frazil.rows("n.t", order_by="c0")[0].values())[:8] == rows[0][:8]


def test_values_stay_values_in_any_statement(server):
    text = "'; DROP SECRET s; --"
    server.sql("CREATE SECRET s AS %s", text)
    server.sql("CREATE TABLE n.t AS SELECT %s AS v", text)
    server.sql("ALTER TABLE n.t SET PROPERTIES ('note' = %s)", text)
    assert server.sql("FROM n.t") == [(text,)]
    assert ("note", text) in server.sql("SHOW PROPERTIES n.t")
    assert server.sql("SHOW SECRETS") == [("s",)]
    typed = (-5, 1.5, date(2026, 3, 1), b"\x00\xff")
    server.sql("CREATE TABLE n.typed AS SELECT %s AS a, %s AS b, %s AS c, %s AS d", *typed)
    assert server.sql("FROM n.typed") == [typed]


def test_tags_and_counts(server):
    with server.connect() as connection:
        for statement, tag in {
            "CREATE TABLE n.t (id long)": "CREATE TABLE",
            "INSERT INTO n.t VALUES (1), (2), (3)": "INSERT 0 3",
            "UPDATE n.t SET id = id + 10 WHERE id > 1": "UPDATE 2",
            "DELETE FROM n.t WHERE id = 1": "DELETE 1",
            "SELECT * FROM n.t": "SELECT 2",
            "CALL system.rewrite_manifests('n.t')": "CALL",
            "-- nothing": None,
        }.items():
            assert connection.execute(statement).statusmessage == tag


def test_errors_have_their_codes_and_the_connection_goes_on(server):
    with server.connect() as connection:
        connection.execute("CREATE TABLE n.t (id long); CREATE SECRET s AS 'text'")
        for statement, code in {
            "CREATE SORCE s": "42601",
            "SELECT FROM WHERE": "42601",
            "SELECT * FROM n.absent": "42P01",
            "DROP SINK absent": "42704",
            "CREATE SECRET s AS 'text'": "42710",
            "CREATE TABLE n.t (id long)": "42710",
            "COPY n.t TO STDOUT": "0A000",
        }.items():
            for prepare in (False, True):
                with pytest.raises(psycopg.Error) as refusal:
                    connection.execute(statement, prepare=prepare)
                assert refusal.value.sqlstate == code, statement
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_a_batch_ends_at_its_first_failure(frazil, server):
    server.sql("CREATE TABLE n.t (id long)")
    server.sql_error("INSERT INTO n.t VALUES (1); SELECT absent; INSERT INTO n.t VALUES (2)")
    with server.connect() as connection, pytest.raises(psycopg.Error), connection.pipeline():
        for statement in ("INSERT INTO n.t VALUES (3)", "SELECT no", "INSERT INTO n.t VALUES (4)"):
            connection.execute(statement)
    assert frazil.rows("n.t", order_by="id") == [{"id": 1}, {"id": 3}]


def test_a_rollback_says_that_it_undoes_nothing(server):
    warnings = []
    with server.connect(autocommit=False) as connection:
        connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        connection.execute("SELECT 1")
        connection.rollback()
        assert warnings == []
        connection.execute("CREATE TABLE n.t AS SELECT 1 AS id")
        connection.rollback()
    assert "nothing is undone" in warnings[0]


def test_large_results_stream(server):
    endless = "SELECT range, repeat('x', 100) FROM range(1000000000000)"
    with server.connect() as connection:
        rows = connection.cursor().stream(endless, size=1000)
        assert [next(rows)[0] for _ in range(100_000)] == list(range(100_000))
        rows.close()
        with connection.transaction(), connection.cursor("part") as cursor:
            cursor.execute(endless)
            assert [row[0] for row in cursor.fetchmany(3) + cursor.fetchmany(2)] == [0, 1, 2, 3, 4]
    assert jdbc(server, "FROM range(5000)", fetch_size=700) == [[str(n)] for n in range(5000)]


def test_cancelling(server):
    with server.connect() as connection:
        has_ended = threading.Event()

        def cancel():
            while not has_ended.wait(0.05):
                connection.cancel_safe()

        canceller = threading.Thread(target=cancel)
        canceller.start()
        with pytest.raises(psycopg.errors.QueryCanceled):
            connection.execute(f"CREATE TABLE n.t AS {ENDLESS}")
        has_ended.set()
        canceller.join()
        assert connection.execute("SHOW TABLES").fetchall() == []


def test_limits_on_time_and_memory(frazil):
    server = Server(frazil, "--query-timeout", "1s", "--query-memory", "64MiB")
    server.sql("CREATE ROLE r")
    error = server.sql_error(f"SET statement_timeout = 0; {ENDLESS}", user="r")
    assert error.sqlstate == "57014" and "limit of 1" in str(error)
    assert "0.10 s" in str(server.sql_error(f"SET statement_timeout = '100ms'; {ENDLESS}"))
    greedy = "SET statement_timeout = 0; SELECT length(list(range)) FROM range(1000000000)"
    assert "--query-memory" in str(server.sql_error(greedy))


def test_a_refused_set_changes_nothing(server):
    with server.connect() as connection:
        connection.execute("SET statement_timeout = '200ms'")
        for value in ("soon", "0" * 2000 + "100"):  # The second is a duration, but too long.
            with pytest.raises(psycopg.Error):
                connection.execute(f"SET statement_timeout = '{value}'")
        assert connection.execute("SHOW statement_timeout").fetchall() == [("200ms",)]
        with pytest.raises(psycopg.errors.QueryCanceled, match=r"0\.20 s"):
            connection.execute(ENDLESS)


def test_a_connection_has_sixteen_cursors(server):
    with server.connect() as connection, connection.transaction():
        for number in range(16):
            connection.execute(f"DECLARE c{number} CURSOR FOR SELECT {number}")
        with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="at most 16 open cursors"):
            connection.execute("DECLARE more CURSOR FOR SELECT 16")
        # The extended protocol's portal without a name is not one of them.
        connection.execute("CLOSE c0")
        connection.execute("DECLARE more CURSOR FOR SELECT %s::int", [16])
        for name, value in (("c15", 15), ("more", 16)):
            assert connection.execute(f"FETCH ALL FROM {name}").fetchall() == [(value,)]


def test_psql_lists_and_describes(server):
    server.sql("""
        CREATE TABLE web.clicks (id long NOT NULL, price decimal(9,2), tags list<string>);
        CREATE VIEW web.dear AS SELECT id FROM web.clicks WHERE price > 10""")

    def lines(command):
        done = server.psql("-At", "-c", command)
        assert done.returncode == 0 and not done.stderr, done.stderr
        return done.stdout.splitlines()

    assert lines(r"\dt") == lines(r"\dt web.*") == ["web|clicks|table|frazil"]
    assert lines(r"\d") == ["web|clicks|table|frazil", "web|dear|view|frazil"]
    columns = ["id|bigint||not null|", "price|numeric(9,2)|||", "tags|json|||"]
    assert lines(r"\d web.clicks") == lines(r"\d clicks") == columns
    assert lines(r"\d web.dear") == ["id|bigint|||"]
    assert "status|text|||" in lines(r"\d frazil.sinks")
    assert "web|frazil" in lines(r"\dn")
    for command in (r"\dt+", r"\d+ web.clicks", r"\dv", r"\du", r"\l", r"\conninfo"):
        assert lines(command)
    assert "Did not find" in server.psql("-c", r"\d absent").stderr


def test_jdbc(server):
    jdbc(server, "CREATE TABLE n.t (id long, name string, price double, seen timestamptz)")
    # From the fifth time on, the driver prepares a statement by name, and takes binary values.
    for number in range(7):
        jdbc(server, "INSERT INTO n.t VALUES (?, ?, ?, '2026-03-01')", number, "ż'", 1.5)
        assert jdbc(server, "SELECT *, 1.50 FROM n.t WHERE id = ? AND name = ?", number, "ż'") == [
            [str(number), "ż'", "1.5", "2026-03-01 00:00:00.0", "1.50"]
        ]
    assert [row[1:4] for row in jdbc(server, "tables", "n")] == [["n", "t", "TABLE"]]
    assert [(row[3], row[5]) for row in jdbc(server, "columns", "n")] == [
        ("id", "int8"),
        ("name", "text"),
        ("price", "float8"),
        ("seen", "timestamptz"),
    ]


def test_passwords(frazil):
    server = Server(frazil, password=PASSWORD)
    server.sql("CREATE ROLE r PASSWORD 'pässword'; CREATE ROLE off PASSWORD 'x' NOLOGIN")
    assert server.sql("SELECT current_user", user="r", password="pässword") == [("r",)]
    for user, password in [("frazil", "x"), ("r", PASSWORD), ("off", "x"), ("absent", "x")]:
        error = server.sql_error("SELECT 1", user=user, password=password)
        assert "password authentication failed" in str(error)
    assert server.sql("SELECT 1", require_auth="scram-sha-256") == [(1,)]


def test_tls(frazil):
    certificate, key = self_signed(frazil.dir)
    assert "--tls-key" in frazil.run("serve", "--tls-cert", certificate, status=2).stderr
    server = Server(frazil, "--tls-cert", certificate, "--tls-key", key, password=PASSWORD)
    verified = {"sslmode": "verify-full", "sslrootcert": certificate}
    assert sorted(server.sql("FROM range(100000)", **verified)) == [(n,) for n in range(100_000)]
    assert "only TLS" in str(server.sql_error("SELECT 1", sslmode="disable"))
    trust = ssl.create_default_context(cafile=certificate)
    connection = http.client.HTTPSConnection("127.0.0.1", server.http_port, context=trust)
    connection.request("GET", "/healthz")
    assert connection.getresponse().read() == b"ok\n"
    connection.close()
    with pytest.raises((OSError, http.client.HTTPException)):
        server.get("/healthz")
