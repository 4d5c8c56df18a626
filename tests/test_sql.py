"""`frazil sql`, the statements' errors, and `frazil check FILE.sql`."""

import csv
import io
import json
import os
import pty
import re

import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.paths import ROOT
from support.rest import RestProxy, TokenService

PIPELINE = """
CREATE SECRET pw AS 'hunter2';
CREATE CONNECTION aws TO AWS (ACCESS KEY ID = 'id', SECRET ACCESS KEY = SECRET pw);
CREATE CONNECTION lake TO ICEBERG CATALOG (CATALOG TYPE = 'SQL', WAREHOUSE = 'lake');
CREATE SOURCE logs FROM FILES ('logs/*.jsonl') FORMAT JSON;
CREATE SINK "b, ""2"" é" FROM logs INTO ICEBERG (NAMESPACE 'n', TABLE 'b');
CREATE SINK a IN CLUSTER c FROM logs
  INTO ICEBERG CATALOG CONNECTION lake (NAMESPACE 'n', TABLE 'a');
"""
ODD_NAME = 'b, "2" é'


def show(frazil, text, output="json"):
    frazil.write("p.sql", PIPELINE)
    printed = frazil.run("sql", "-f", "p.sql", text, "--output", output).stdout
    return [json.loads(line) for line in printed.splitlines()] if output == "json" else printed


def test_show_lists_objects_and_writes_nothing(frazil):
    assert show(frazil, "SHOW SECRETS") == [{"name": "pw"}]
    assert show(frazil, "show connections like '_ak%'") == [
        {"name": "lake", "type": "iceberg-catalog"}
    ]
    assert show(frazil, "SHOW SOURCES") == [{"name": "logs", "type": "files", "cluster": None}]
    assert [row["name"] for row in show(frazil, "SHOW SINKS IN CLUSTER c")] == ["a"]
    dropped = show(frazil, "DROP CONNECTION lake CASCADE; SHOW SINKS")
    assert [row["name"] for row in dropped] == [ODD_NAME]
    assert [path.name for path in frazil.dir.iterdir()] == ["p.sql"]


def test_outputs(frazil):
    assert list(csv.reader(io.StringIO(show(frazil, "SHOW SINKS", "csv")))) == [
        ["name", "type", "cluster"],
        ["a", "iceberg", "c"],
        [ODD_NAME, "iceberg", ""],
    ]
    assert show(frazil, "SHOW SINKS", "table").splitlines() == [
        "name     | type    | cluster",
        "---------+---------+--------",
        "a        | iceberg | c",
        'b, "2" é | iceberg | NULL',
        "(2 rows)",
    ]


def test_show_create_gives_the_statement_without_secrets(frazil):
    (secret,) = show(frazil, "SHOW CREATE SECRET pw")
    assert secret == {"name": "pw", "create_sql": "CREATE SECRET pw AS '***'"}
    (sink,) = show(frazil, "SHOW CREATE SINK a")
    assert PIPELINE.endswith(sink["create_sql"] + ";\n")


def test_statements_come_from_standard_input_with_any_line_ends(frazil):
    text = "\ufeff" + PIPELINE.replace("\n", "\r\n") + "SHOW SECRETS"
    assert frazil.run("sql", "--output", "csv", input=text).stdout == "name\npw\n"
    assert (
        "not UTF-8"
        in frazil.run("sql", input=text.encode("cp1252", "ignore") + b"\xe9", status=2).stderr
    )


def test_prompt_goes_on_after_an_error(frazil):
    keyboard, terminal = pty.openpty()
    prompt = frazil.start("sql", "--output", "csv", stdin=terminal)
    os.write(keyboard, b"CREATE SECRET a\nAS 'x;';\nSHOW SECRTS;\nSHOW SECRETS;\n\x04")
    result = prompt.wait()
    os.close(keyboard)
    os.close(terminal)
    assert result.stdout == "name\na\n"
    assert "Did you mean SECRETS?" in result.stderr


@pytest.mark.parametrize("command", [["run"], ["run", "--once"], ["check"], ["sql", "-f"]])
def test_file_is_checked_as_a_whole_first(frazil, command):
    frazil.write("logs/a.jsonl", [{"id": 1}])
    last = "CREATE SINK z FROM logs INTO ICEBERG (TABLE 'z') WITH (BRANCHE 'b')"
    frazil.write("p.sql", PIPELINE + "SHOW SINKS;\n" + last)
    result = frazil.run(*command, "p.sql", status=2)
    assert result.stdout == ""
    assert result.stderr.splitlines() == [
        "error: p.sql:10: this word is not known here. Did you mean BRANCH?",
        f"  10 | {last}",
        "     | " + " " * last.index("BRANCHE") + "^^^^^^^",
    ]
    assert sorted(path.name for path in frazil.dir.iterdir()) == ["logs", "p.sql"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run"], "name one file"),
        (["run", "none.sql"], "cannot read none.sql: No such file"),
        (["run", "/dev/null"], "has no CREATE SINK"),
        (["run", "/dev/zero"], "larger than the limit"),
        (["run", "p.sql", "--cluster", "cc"], "Did you mean c?"),
        (["sql", "p.sql"], "frazil sql -f p.sql"),
        (["sql", "SHOW", "SINKS"], "one pair of quotes"),
    ],
)
def test_wrong_usage(frazil, words, message):
    frazil.write("p.sql", PIPELINE)
    assert message in frazil.run(*words, status=2).stderr


def test_validate_and_check_try_the_login(frazil):
    with RestProxy(java_rest_lake()) as proxy:
        TokenService(proxy).scope = "PRINCIPAL_ROLE:ALL"
        frazil.write("logs/a.jsonl", [{"id": 1}])
        connection = f"""
            CREATE SECRET pw FROM ENV 'PW';
            CREATE CONNECTION lake TO ICEBERG CATALOG (
              URL = '{proxy.url}', CREDENTIAL = 'frazil:' || SECRET pw)"""
        frazil.write(
            "p.sql",
            f"""{connection};
            CREATE SOURCE logs FROM FILES ('logs');
            CREATE SINK s FROM logs
              INTO ICEBERG CATALOG CONNECTION lake (NAMESPACE '{new_namespace()}', TABLE 't')""",
        )
        right, wrong = {"PW": TokenService.SECRET}, {"PW": "hunter2"}
        validate = ["sql", "-f", "p.sql", "VALIDATE CONNECTION lake", "--output", "csv"]
        assert "lake,login,ok" in frazil.run(*validate, env=right).stdout
        assert {request.method for request in proxy.seen("namespaces")} == set()

        frazil.run("sql", connection, env=wrong)
        for words in (validate, ["sql", connection + " WITH (VALIDATE)"], ["check", "p.sql"]):
            result = frazil.run(*words, env=wrong, status=1)
            assert "CREDENTIAL = 'ID:SECRET'" in result.stdout + result.stderr
            assert "hunter2" not in result.stdout + result.stderr

        def outcomes(**options):
            steps = frazil.run("check", "p.sql", "--json", **options)["steps"]
            return {(step["name"], step["step"]): step["outcome"] for step in steps}

        passed = outcomes(env=right)
        assert passed["lake", "login"] == passed["logs", "files"] == passed["s", "write"] == "ok"
        failed = outcomes(env=wrong, status=1)
        assert (failed["lake", "login"], failed["logs", "files"]) == ("failed", "ok")
        assert failed["s", "settings"] == "skipped"


def test_each_flag_that_shared_code_advises_has_words_for_sql(frazil):
    """Add a new one to src/sql/wording.cc."""
    flag = r'[ ("](--[a-z][a-z-]+)'
    known = frazil.run("run", "--help").stdout + (ROOT / "src/sql/wording.cc").read_text()
    of_load = set(re.findall(flag, frazil.run("load", "--help").stdout)) - {"--table"}
    advised = set()
    for path in (ROOT / "src").rglob("*.cc"):
        if "cli" not in path.parts and not path.stem.endswith("_test"):
            advised |= set(re.findall(flag, re.sub(r"(?m)(^|\s)//.*", "", path.read_text())))
    assert "--schema" in advised
    assert advised & of_load <= set(re.findall(flag, known))


def test_manual_has_every_option_and_flag(frazil):
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    flags = frazil.run("run", "--help").stdout + frazil.run("sql", "--help").stdout
    words = set(re.findall(r"--[a-z-]+", flags))
    for path in (ROOT / "src/sql").rglob("*.cc"):
        if not path.stem.endswith("_test"):
            words |= set(re.findall(r'\{"([A-Z][A-Z0-9 ]+)"(?:\}|, Takes)', path.read_text()))
    assert "COMMIT INTERVAL" in words
    assert {word for word in words if word not in manual} == set()
