"""What is Postgres's own. test_catalogs.py has what it shares with other catalogs."""

import socket

import pytest

from support.postgres import PASSWORD
from support.streams import ids

TABLES = "iceberg_tables, iceberg_namespace_properties"


@pytest.fixture
def database(postgres, frazil):
    name = postgres.new_database()
    frazil.use(postgres.lake(name, frazil.warehouse))
    frazil.write("a.jsonl", [{"id": 1}])
    return name


def sessions(postgres, database, condition="true"):
    query = "SELECT pid FROM pg_stat_activity WHERE datname = %s AND application_name = 'frazil'"
    return [pid for (pid,) in postgres.run("postgres", f"{query} AND {condition}", database)]


def end_sessions(postgres, database):
    (pid,) = sessions(postgres, database)
    postgres.run("postgres", "SELECT pg_terminate_backend(%s, 10000)", pid)


def test_each_form_of_url_and_of_password(frazil, postgres, database):
    place = f"127.0.0.1:{postgres.port}/{database}"
    login = ["--set", "jdbc.user=postgres", "--set", f"jdbc.password={PASSWORD}"]
    forms = [
        ([f"postgres://postgres:{PASSWORD.replace('-', '%2D')}@{place}?sslmode=disable"], {}),
        ([f"postgresql+psycopg2://postgres@{place}"], {"PGPASSWORD": PASSWORD}),
        ([f"jdbc:postgresql://{place}", *login], {}),
    ]
    for number, (words, env) in enumerate(forms):
        frazil.write(f"{number}.jsonl", [{"id": number}])
        frazil.run("load", f"{number}.jsonl", "--table", "n.t", "--catalog", *words, env=env)
    assert ids(frazil) == [0, 1, 2]


def test_the_older_layout_that_java_creates_is_kept(frazil, postgres, database):
    frazil.java.create("n.t", {"id": "long"})
    frazil.load("a.jsonl", "--table", "n.t")
    frazil.load("a.jsonl", "--table=n.u")
    assert frazil.java.rows("n.t") == frazil.java.rows("n.u") == [{"id": 1}]
    query = "SELECT 1 FROM information_schema.columns WHERE column_name = 'iceberg_type'"
    assert postgres.run(database, query) == []


def test_the_least_rights_are_named_and_suffice(frazil, postgres, database):
    user = postgres.new_user()
    flags = postgres.lake(database, frazil.warehouse, user).flags
    fix = f'Grant "{user}" SELECT, INSERT and UPDATE on iceberg_tables'
    assert fix in frazil.run("check", *flags, status=1).stdout
    assert fix in frazil.run("load", "a.jsonl", "--table", "n.t", *flags, status=2).stderr

    frazil.catalog.create_namespace("other")
    postgres.run(database, f"GRANT SELECT, INSERT ON {TABLES} TO {user}")
    assert fix in frazil.run("check", *flags, status=1).stdout
    postgres.run(database, f"GRANT UPDATE ON iceberg_tables TO {user}")
    frazil.run("check", *flags)
    for number in (2, 3):
        frazil.write("a.jsonl", [{"id": number}], append=True)
        frazil.run("load", "a.jsonl", "--table", "n.t", *flags)
    assert ids(frazil) == [1, 2, 3]


def test_check_creates_no_tables(frazil, postgres, database):
    frazil.run("check", *frazil.lake.flags)
    assert postgres.run(database, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []


def test_commits_are_durable_whatever_the_servers_default(frazil, postgres, database):
    frazil.catalog.create_namespace("n")
    postgres.run(database, f"ALTER DATABASE {database} SET synchronous_commit = off")
    seen = "ADD seen text DEFAULT current_setting('synchronous_commit')"
    postgres.run(database, f"ALTER TABLE iceberg_tables {seen}")
    frazil.load("a.jsonl", "--table", "n.t")
    assert postgres.run(database, "SELECT seen FROM iceberg_tables") == [("on",)]


def test_a_load_connects_again(frazil, postgres, database):
    load = frazil.start_load("-", "--table", "n.t", "--commit-interval", "1ms")
    load.feed('{"id": 1}\n')
    load.until(lambda: frazil.count("n.t") == 1)
    end_sessions(postgres, database)
    load.feed('{"id": 2}\n')
    assert load.wait().stderr.count("lost the connection") == 1
    assert ids(frazil) == [1, 2]


@pytest.mark.parametrize("cause", ["ended", "silent"])
def test_an_update_whose_reply_is_lost_lands_once(frazil, postgres, database, cause):
    frazil.load("a.jsonl", "--table", "n.t")
    frazil.write("a.jsonl", [{"id": 2}], append=True)
    timeout = ["--set", "http.timeout-ms=300"] if cause == "silent" else []

    def waiting():
        return sessions(postgres, database, "wait_event_type = 'Lock'")

    with postgres.connect(database) as holder, holder.transaction():
        holder.execute("SELECT FROM iceberg_tables FOR UPDATE")
        load = frazil.start_load("a.jsonl", "--table", "n.t", *timeout)
        first = load.until(waiting)[0]
        if cause == "ended":
            end_sessions(postgres, database)
        # After a silence the first update is still waiting too, and lands before the second.
        load.until(lambda: set(waiting()) - {first})
    load.wait()
    assert ids(frazil) == [1, 2]
    assert len(frazil.table("n.t").snapshots()) == 2


@pytest.mark.parametrize("state", ["40003", "08007"])
def test_an_update_that_the_server_is_unsure_of_keeps_its_file(frazil, postgres, database, state):
    frazil.load("a.jsonl", "--table", "n.t")
    for statement in (
        "CREATE SEQUENCE updates",
        "CREATE FUNCTION doubt() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        f" IF nextval('updates') = 1 THEN RAISE SQLSTATE '{state}'; END IF; RETURN NEW; END $$",
        "CREATE TRIGGER d BEFORE UPDATE ON iceberg_tables FOR EACH ROW EXECUTE FUNCTION doubt()",
    ):
        postgres.run(database, statement)
    frazil.write("a.jsonl", [{"id": 2}], append=True)
    frazil.load("a.jsonl", "--table", "n.t")
    assert ids(frazil) == [1, 2]
    assert len(list(frazil.warehouse.glob("n/t/metadata/*.metadata.json"))) == 3


@pytest.mark.parametrize(
    "url, step, words",
    [
        ("postgres:wrong-secret@{host}/postgres", "login", "Check the user and the password"),
        ("postgres@{host}/postgres", "login", "PGPASSWORD"),
        ("postgres:{password}@{host}/missing", "catalog", "Check the database's name"),
        ("postgres:{password}@{closed}/postgres", "connection", "Check the port"),
        ("postgres:{password}@{host}/postgres?sslmode=require", "tls", "Turn on TLS"),
        ("postgres:{password}@{host}/postgres?sslmode=maybe", "settings", "Check the settings"),
        ("postgres:{password}@{host}/postgres?colour=red", "settings", "only libpq's settings"),
        ("postgres:wrong%secret@{host}/postgres", "settings", "% as %25"),
        ("postgres:wrong@secret@{host}/postgres", "settings", "@ as %40"),
        ("postgres:wrong/secret@{host}/postgres", "settings", "/ as %2F"),
    ],
)
def test_check_and_load_name_a_mistake_in_the_url(frazil, postgres, url, step, words):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host, closed = (f"127.0.0.1:{port}" for port in (postgres.port, unused.getsockname()[1]))
        flags = [
            "--catalog",
            "postgresql://" + url.format(host=host, closed=closed, password=PASSWORD),
        ]
        checked = frazil.run("check", "--json", *flags, status=1)
        frazil.write("a.jsonl", [{"id": 1}])
        loaded = frazil.run("load", "a.jsonl", "--table", "n.t", *flags, status=2)
    (failure,) = [result for result in checked["steps"] if result["outcome"] == "failed"]
    assert (failure["step"], failure["property"]) == (step, "uri")
    assert words in failure["fix"]
    assert f"{failure['cause']}. {failure['fix']}" in loaded.stderr
    assert "secret" not in checked.stdout + checked.stderr + loaded.stderr
