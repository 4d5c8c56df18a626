"""`frazil run`, with files as the source."""

import json
import os
import pty
import select
import signal
from datetime import date

import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.glue import GlueProxy
from support.minio import ACCESS_KEY, REGION, SECRET_KEY
from support.postgres import PASSWORD, USER
from support.proxy import Proxy, answer, lose_reply, lose_request
from support.rest import COMMIT, RestProxy, store_settings
from support.servers import free_port
from support.streams import ids, once

SOURCE = "CREATE SOURCE logs FROM FILES ('logs/*.jsonl') FORMAT JSON;\n"
QUICK = "COMMIT INTERVAL = '50ms'"
EVERY_SECOND = "SCHEDULE = '* * * * * *', TIME ZONE = 'Europe/Paris'"
NO_RETRIES = ["--set", "http.retry.num-retries=0"]


def sink(name, options="", source="logs", into=None):
    into = into or f"(NAMESPACE 'n', TABLE '{name}')"
    return f"CREATE SINK {name} FROM {source} INTO ICEBERG {into} WITH ({options});\n"


def add(frazil, *numbers):
    frazil.write("logs/a.jsonl", [{"id": number} for number in numbers], append=True)


def start(frazil, text, *flags, **options):
    frazil.write("p.sql", text)
    log = ["--log-format", "json", "--status-interval", "100ms"]
    return frazil.start("run", "p.sql", *log, *flags, **options)


def log_of(process):
    return [json.loads(line) for line in process.stderr.split("\n")[:-1]]


def statuses(process, name):
    return [line for line in log_of(process) if "state" in line and line["sink"] == name]


def status_of(process, name):
    return [{}, *statuses(process, name)][-1]


def aws_connection(minio):
    return f"""
        CREATE SECRET key AS '{SECRET_KEY}';
        CREATE CONNECTION aws TO AWS (ACCESS KEY ID '{ACCESS_KEY}', SECRET ACCESS KEY SECRET key,
                                      REGION '{REGION}', ENDPOINT '{minio.url}');"""


def test_once_takes_what_is_new_for_each_sink(frazil):
    add(frazil, 1, 2)
    frazil.write("logs/a.jsonl", "broken\n", append=True)
    result = once(frazil, SOURCE + sink("a"))
    assert "a: 2 rows into n.a" in result.stdout
    assert "warning: sink a: logs/a.jsonl, line 3" in result.stderr

    add(frazil, 3)
    printed = once(frazil, SOURCE + sink("a") + sink("b"), "--json").stdout.splitlines()
    fields = ("sink", "table", "records", "rows_written", "dead_letters", "snapshots")
    assert [[json.loads(line)[field] for field in fields] for line in printed] == [
        ["a", "n.a", 1, 1, 0, 1],
        ["b", "n.b", 4, 3, 1, 1],
    ]
    assert ids(frazil, "n.a") == ids(frazil, "n.b") == [1, 2, 3]
    assert once(frazil, SOURCE + sink("a"), "--json")["snapshots"] == 0


def test_options_reach_the_source_and_the_table(frazil):
    frazil.write("a.txt", "title\n1|02/03/2024|1,5|é\n2|04/03/2024|-|b\n".encode("cp1252"))
    source = """
        CREATE SOURCE s (id int, day date, price double, note text) FROM FILES ('a.txt')
          FORMAT CSV DELIMITED BY '|'
          WITH (HEADER false, SKIP LINES 1, DATE ORDER dmy, DECIMAL MARK ',', NULL ('-'),
                ENCODING 'windows-1252');"""
    options = "PARTITION BY (month(day)), SORT BY (id DESC), FORMAT VERSION 3, PROPERTIES ('a' 'b')"
    once(frazil, source + sink("t", options, "s"))
    assert frazil.rows("n.t", order_by="id") == [
        {"id": 1, "day": date(2024, 3, 2), "price": 1.5, "note": "é"},
        {"id": 2, "day": date(2024, 3, 4), "price": None, "note": "b"},
    ]
    table = frazil.table("n.t")
    assert (table.format_version, table.properties["a"]) == (3, "b")
    assert [str(field.transform) for field in table.spec().fields] == ["month"]
    assert len(table.sort_order().fields) == 1

    error = once(frazil, source + sink("t", "PARTITION BY (id)", "s"), status=1).stderr
    assert "PARTITION BY asks for something else" in error
    assert "--" not in error


def test_without_schema_evolution_new_fields_are_rescued(frazil):
    text = SOURCE + sink("t", "SCHEMA EVOLUTION = 'off'")
    add(frazil, 1)
    once(frazil, text)
    frazil.write("logs/b.jsonl", [{"id": 2, "new": "x"}])
    once(frazil, text)
    rows = frazil.rows("n.t", order_by="id")
    assert rows == [{"id": 1, "_rescued": None}, {"id": 2, "_rescued": '{"new":"x"}'}]


def test_routed_sink_reports_each_table(frazil):
    frazil.write("logs/a.jsonl", [{"id": n, "kind": kind} for n, kind in enumerate("aba")])
    text = SOURCE + sink("s", into="(NAMESPACE 'n', TABLE 'of_{kind}')")
    lines = map(json.loads, once(frazil, text, "--json").stdout.splitlines())
    assert {line["table"]: line["rows_written"] for line in lines} == {"n.of_a": 2, "n.of_b": 1}
    assert ids(frazil, "n.of_a") == [0, 2]


def test_cluster_and_memory_choose_what_runs(frazil):
    add(frazil, 1)
    text = SOURCE + "".join(sink(f"s{n}") for n in range(4))
    text += "CREATE SINK t IN CLUSTER Big FROM logs INTO ICEBERG (TABLE 'n.t')"
    assert "at least 20MiB" in once(frazil, text, "--memory", "16MiB", status=2).stderr
    assert once(frazil, text, "--memory", "16MiB", "--cluster", "Big", "--json")["sink"] == "t"
    assert ids(frazil, "n.t") == [1]
    assert not frazil.exists("n.s0")


def test_follows_through_a_kill_and_commits_on_a_signal(frazil):
    add(frazil, 1)
    run = start(frazil, SOURCE + sink("t", QUICK))
    run.until(lambda: status_of(run, "t").get("rows_written") == 1)
    assert {"last_commit", "records_per_second"} <= set(status_of(run, "t"))
    add(frazil, 2)
    run.until(lambda: ids(frazil, "n.t") == [1, 2])
    run.kill()

    run = start(frazil, SOURCE + sink("t", "COMMIT INTERVAL = '1 hour'"))
    run.until(lambda: status_of(run, "t").get("state") == "running")
    add(frazil, 3)
    run.until(lambda: any(line["records_per_second"] for line in statuses(run, "t")))
    assert ids(frazil, "n.t") == [1, 2]
    assert "t: 1 row into n.t" in run.stop(signal.SIGINT).stdout
    assert ids(frazil, "n.t") == [1, 2, 3]


def test_failed_and_stalled_sinks_hold_no_other_back(frazil):
    add(frazil, 1)
    frazil.write("logs/a.jsonl", "broken\n", append=True)
    url = f"postgresql://127.0.0.1:{free_port()}/lake"
    text = f"""{SOURCE}
        CREATE SECRET host AS '{url}';
        CREATE CONNECTION down TO ICEBERG CATALOG (
          CATALOG TYPE sql, URL SECRET host, WAREHOUSE 'w');
        {sink("strict", "ON BAD RECORD = 'fail'")}
        {sink("stuck", into="CATALOG CONNECTION down (TABLE 't')")}
        {sink("fine", QUICK)}"""
    run = start(frazil, text, *NO_RETRIES)
    run.until(lambda: status_of(run, "strict").get("state") == "failed")
    assert "ON BAD RECORD = 'dead_letter'" in status_of(run, "strict")["error"]
    run.until(lambda: status_of(run, "stuck").get("restarts"))
    assert status_of(run, "stuck")["state"] == "stalled"
    add(frazil, 2)
    run.until(lambda: ids(frazil, "n.fine") == [1, 2])
    assert url not in run.stop(status=1).stderr
    assert log_of(run)[-1]["message"] == "the sink strict failed"


def test_a_store_that_goes_down_is_not_taken_for_a_wrong_address(frazil, minio):
    table = f"{new_namespace()}.t"
    with RestProxy(java_rest_lake(minio)) as catalog:
        with Proxy(minio.url) as store:
            frazil.use(catalog.lake(minio.properties | store_settings(store)))
            add(frazil, 1)
            text = SOURCE + sink("t", QUICK, into=f"(TABLE '{table}')")
            run = start(frazil, text, *frazil.lake.flags, *NO_RETRIES)
            run.until(lambda: ids(frazil, table) == [1])
            store.on("", lose_request)  # For the connections that outlive the proxy.
        add(frazil, 2)

        # By then the sink has started anew, and has opened the table's storage anew.
        def is_stalled_by_a_refusal():
            status = status_of(run, "t")
            return status["state"] == "stalled" and "was refused" in status["error"]

        run.until(is_stalled_by_a_refusal)
        run.kill()


def test_outages_and_a_lost_reply_double_nothing(frazil):
    with RestProxy(java_rest_lake()) as proxy:
        frazil.use(proxy.lake())
        table = f"{new_namespace()}.t"
        is_down = True
        fail = answer(503)
        proxy.on(COMMIT, lose_reply, times=1)
        proxy.on("", lambda request, send: fail(request, send) if is_down else send(request))
        add(frazil, 1)
        text = f"{SOURCE} CREATE CONNECTION lake TO ICEBERG CATALOG (URL '{proxy.url}');"
        options = QUICK + ", PROPERTIES ('commit.retry.num-retries' = 0)"
        text += sink("t", options, into=f"CATALOG CONNECTION lake (TABLE '{table}')")
        assert "503" in once(frazil, text, *NO_RETRIES, status=1).stderr

        run = start(frazil, text, *NO_RETRIES)
        run.until(lambda: "503" in status_of(run, "t").get("error", ""))
        is_down = False
        run.until(lambda: ids(frazil, table) == [1])
        run.until(lambda: status_of(run, "t")["state"] == "running")

        is_down = True
        add(frazil, 2)
        run.until(lambda: status_of(run, "t")["state"] == "stalled")
        is_down = False
        add(frazil, 3)
        run.until(lambda: len(ids(frazil, table)) >= 3)
        run.stop()
        assert ids(frazil, table) == [1, 2, 3]


def test_schedule_inserts_what_is_new_or_replaces_all(frazil):
    add(frazil, 1, 2)
    replacing = EVERY_SECOND + ", WRITE MODE = 'truncate_insert', ON BAD RECORD = 'fail'"
    run = start(frazil, SOURCE + sink("added", EVERY_SECOND) + sink("replaced", replacing))
    run.until(lambda: ids(frazil, "n.added") == ids(frazil, "n.replaced") == [1, 2])

    frazil.write("next", '{"id": 3}\nbroken\n').rename(frazil.dir / "logs/b.jsonl")
    run.until(lambda: "line 2" in status_of(run, "replaced").get("error", ""))
    assert ids(frazil, "n.replaced") == [1, 2]
    run.until(lambda: ids(frazil, "n.added") == [1, 2, 3])

    frazil.write("logs/c.jsonl", [{"id": 4}])
    for name in "ab":
        (frazil.dir / f"logs/{name}.jsonl").unlink()
    run.until(lambda: ids(frazil, "n.replaced") == [4] and len(ids(frazil, "n.added")) == 4)
    run.stop()
    assert ids(frazil, "n.added") == [1, 2, 3, 4]


def test_schedule_waits_for_its_time_but_once_does_not(frazil):
    add(frazil, 1)
    text = SOURCE + sink("t", "SCHEDULE = '0 9 29 2 *', TIME ZONE = 'Asia/Tokyo'")
    run = start(frazil, text)
    run.until(lambda: status_of(run, "t").get("state") == "scheduled")
    assert status_of(run, "t")["next_run"].endswith("-02-29T00:00:00.000Z")
    run.stop()
    assert not frazil.exists("n.t")
    once(frazil, text)
    assert ids(frazil, "n.t") == [1]


def test_terminal_shows_a_line_for_each_sink(frazil):
    add(frazil, 1)
    frazil.write("p.sql", SOURCE + sink("a", QUICK) + sink("b", QUICK))
    screen, terminal = pty.openpty()
    run = frazil.start("run", "p.sql", stderr=terminal)
    shown = bytearray()

    def shows(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return text in shown

    run.until(lambda: shows(b"\x1b[2A\x1b[Ja: running, 0 records/s, 1 row committed, last commit"))
    run.stop()
    os.close(screen)
    os.close(terminal)


def test_aws_connection_reaches_the_input_and_the_table(frazil, minio):
    bucket, namespace = minio.new_bucket(), new_namespace()
    minio.s3.put_object(Bucket=bucket, Key="in/a.jsonl", Body=b'{"id": 1}\n')
    frazil.use(java_rest_lake(minio))
    once(
        frazil,
        f"""{aws_connection(minio)}
        CREATE CONNECTION lake TO ICEBERG CATALOG (
          CATALOG TYPE = 'rest', URL = '{frazil.lake.properties["uri"]}');
        CREATE SOURCE s FROM FILES ('s3://{bucket}/in/') USING AWS CONNECTION aws;
        CREATE SINK t FROM s
          INTO ICEBERG CATALOG CONNECTION lake (NAMESPACE = '{namespace}', TABLE = 't')
          USING AWS CONNECTION aws MODE APPEND WITH (COMMIT INTERVAL = '1min');""",
    )
    assert ids(frazil, f"{namespace}.t") == [1]


def test_glue_connection(frazil, glue):
    with GlueProxy(glue) as proxy:
        frazil.use(proxy.lake())
        table = f"{new_namespace()}.t"
        add(frazil, 1)
        text = f"""{SOURCE}{aws_connection(glue.minio)}
            CREATE CONNECTION lake TO ICEBERG CATALOG (CATALOG TYPE 'GLUE', URL '{proxy.url}',
              WAREHOUSE '{proxy.warehouse}', AWS CONNECTION aws);"""
        once(frazil, text + sink("t", into=f"CATALOG CONNECTION lake (TABLE '{table}')"))
        assert ids(frazil, table) == [1]


@pytest.mark.parametrize("password", [PASSWORD, "hunter2"])
def test_postgres_connection_with_a_secret_from_a_file(frazil, postgres, password):
    database = postgres.new_database()
    frazil.use(postgres.lake(database, frazil.dir / "lake"))
    frazil.write("password", password + "\n")
    add(frazil, 1)
    text = f"""{SOURCE}
        CREATE SECRET pw FROM FILE 'password';
        CREATE CONNECTION lake TO ICEBERG CATALOG (CATALOG TYPE 'SQL', WAREHOUSE 'lake',
          URL 'postgresql://127.0.0.1:{postgres.port}/{database}',
          USERNAME '{USER}', PASSWORD SECRET pw);
        {sink("t", into="CATALOG CONNECTION lake (TABLE 'n.t')")}"""
    is_right = password == PASSWORD
    assert password not in once(frazil, text, status=0 if is_right else 1).stderr
    assert ids(frazil, "n.t") == ([1] if is_right else [])
