"""The command line: flags, messages, the summary, signals and the terminal."""

import fcntl
import os
import pty
import re
import select
import shlex
import shutil
import signal
import sqlite3
import subprocess
import termios
from contextlib import closing

import pytest

from support import duck
from support.paths import ROOT
from support.waiting import wait_until

TABLE = ("--table", "n.t")


def flags_in(text):
    return set(re.findall(r"--[a-z][a-z-]+", text))


def has_read_its_input(process):
    return fcntl.ioctl(process.popen.stdin, termios.FIONREAD, bytes(4)) == bytes(4)


def test_version_and_help(frazil):
    assert re.fullmatch(r"frazil \d+\.\d+\.\d+\n", frazil.run("--version").stdout)
    assert "load" in frazil.run("--help").stdout
    assert "Usage:" in frazil.run(status=2).stderr
    text = frazil.run("load", "--help").stdout
    assert text == frazil.run("help", "load").stdout == frazil.run("load", "x", "-h").stdout
    assert "Examples:" in text
    assert max(map(len, text.splitlines())) <= 80


def test_manual_has_every_flag(frazil):
    manual = (ROOT / "docs/load.md").read_text()
    assert flags_in(frazil.run("load", "--help").stdout) <= flags_in(manual)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lod a", "unknown command lod. Did you mean load?"),
        ("--verison", "Did you mean --version?"),
        ("load a --tabel n.t", "unknown flag --tabel. Did you mean --table?"),
        ("load a -t n.t", "Did you mean --table?"),
        ("load a --table n.t --partition_by=x", "Did you mean --partition-by?"),
        ("load a", "name the table"),
        ("load --table n.t", "name the input"),
        ("load a --table", "--table needs a value"),
        ("load a --table --json", "--table needs a value"),
        ("load a --table n.t --table n.u", "given twice"),
        ("load a --table n.t --force=no", "takes no value"),
        ("load a --table n.t --mode repalce", "Did you mean replace?"),
        ("load a --table n.t --format xml", "not one of json, csv"),
        ("load a --table n.t --format-version 1", "not one of 2, 3"),
        ("load a --table n.t --memory lots", '--memory: "lots" is not a size'),
        ("load a --table n.t --memory 512", "too little"),
        ("load a --table n.t --threads 0", "--threads:"),
        ("load a --table n.t --commit-interval 10", "with a unit"),
        ("load a --table n.t --schema 'a lung'", "--schema:"),
        ("load a --table n.t --partition-by 'dai(ts)'", "--partition-by:"),
        ("load a --table n.t --delimiter ab", "--delimiter:"),
        ("load a --table n.t --encoding klingon", "klingon"),
        ("load a --table n.t --header --no-header", "do not go together"),
        ("load a --table n.t --follow --mode replace", "--follow never reaches"),
        ("load a --table n.t --set hunter2", "--set takes KEY=VALUE"),
        ("load a --table n.t --token=hunter2", "unknown flag --token"),
        ("completion tcsh", "not one of bash, zsh, fish"),
    ],
)
def test_wrong_usage(frazil, line, message):
    frazil.write("a", [{"id": 1}])
    result = frazil.run(*shlex.split(line), status=2)
    assert message in result.stderr
    assert "hunter2" not in result.stderr
    assert result.stdout == ""
    assert not frazil.warehouse.exists()


def test_flags_reach_the_table(frazil):
    frazil.write("a.txt", "made today\n2|01/02/2024|1,5|nil\n1|01/02/2024|2,5|é\n".encode("cp850"))
    frazil.run(
        *shlex.split("""--threads 1 --memory=0.25GiB load a.txt --table=n.t --format csv
            --encoding cp850 --delimiter '|' --decimal-mark , --no-header --skip-lines 1 --null nil
            --date-order dmy --schema 'id int, day date, x decimal(3,1), note string'
            --partition-by 'month(day)' --sort-by id --format-version 3 --mode insert
            --property owner=a=b --property team=c --commit-interval 1h30m --max-columns 9""")
    )
    assert [[str(value) for value in row.values()] for row in frazil.rows("n.t")] == [
        ["1", "2024-02-01", "2.5", "é"],
        ["2", "2024-02-01", "1.5", "None"],
    ]
    metadata = frazil.metadata("n.t")
    assert metadata["format-version"] == 3
    assert metadata["partition-specs"][-1]["fields"][0]["transform"] == "month"
    assert metadata["properties"].items() >= {"owner": "a=b", "team": "c"}.items()


def test_warehouse_comes_from_the_flag_or_the_environment(frazil):
    frazil.write("a.json", [{"id": 1}])
    frazil.load("a.json", *TABLE, env={"FRAZIL_WAREHOUSE": "one"})
    frazil.load("a.json", *TABLE, "--warehouse", "two", env={"FRAZIL_WAREHOUSE": "three"})
    assert {path.parent.name for path in frazil.dir.glob("*/catalog.db")} == {"one", "two"}


def test_summary(frazil):
    frazil.write("a.json", [{"id": 1, "geo": {"city": "Oslo"}}])
    first = frazil.run("load", "a.json", *TABLE)
    assert first.stdout.startswith("Loaded 1 row into n.t in ")
    assert "Created the table with:\n  id        long\n  geo.city  string\n" in first.stdout
    assert first.stderr == ""

    frazil.write("b.json", '{"id":"x","geo":{"\\u001b[2J":1}}\nbroken\n')
    second = frazil.run("load", "a.json", "b.json", *TABLE)
    assert "Skipped 1 file already loaded" in second.stdout
    assert '1 value that did not fit went to the column _rescued, from "id".' in second.stdout
    assert "1 rejected record went to the table n.t_dead_letters." in second.stdout
    assert "New or widened columns:\n  geo.?[2J  long\n" in second.stdout
    assert "\x1b" not in second.stdout + second.stderr
    assert frazil.run("load", "a.json", *TABLE).stdout.startswith("No new rows for n.t.")


def test_json_summary(frazil):
    frazil.write("a.json", '{"id":1}\n{"id":"x"}\nbroken\n')
    summary = frazil.load("a.json", *TABLE, "--schema", "id long").json
    assert summary.pop("seconds") > 0
    assert summary == {
        "table": "n.t",
        "records": 3,
        "rows_written": 2,
        "dead_letters": 1,
        "rescued": 1,
        "files_skipped": 0,
        "files_refused": 0,
        "snapshots": 1,
    }


@pytest.mark.parametrize(
    "flags",
    [(), ("--warehouse", "it's $HOME!"), ("--branch", "b"), ("--catalog", "sqlite:///c.db")],
)
def test_query_in_the_summary_works_when_pasted(frazil, flags):
    frazil.write("a.json", [{"id": 7}])
    command = frazil.run("load", "a.json", *TABLE, *flags).stdout.splitlines()[-1]
    shell = ["bash", "-c", 'duckdb() { printf %s "$2"; }; ' + command]
    query = subprocess.run(shell, capture_output=True, text=True, check=True).stdout
    assert duck.connection().sql(query).fetchall() == [(7,)]


def test_dry_run_shows_the_schema_and_writes_nothing(frazil):
    frazil.write("a.json", [{"id": 1, "tags": ["a"]}, {"id": 1.5}])
    text = frazil.run("load", "a.json", *TABLE, "--dry-run").stdout
    assert "2 rows would go into n.t" in text
    assert "  id    double\n  tags  list<string>\n" in text
    summary = frazil.load("a.json", *TABLE, "--dry-run")
    assert (summary["records"], summary["rows_written"], summary["snapshots"]) == (2, 0, 0)
    assert summary["schema"][0] == {"name": "id", "type": "double", "required": False}
    assert not frazil.warehouse.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_commits_what_is_in_hand(frazil, number):
    load = frazil.start_load("-", *TABLE, "--commit-interval", "1h")
    load.feed('{"id":1}\n')
    load.until(lambda: has_read_its_input(load))
    assert load.stop(number)["rows_written"] == 1
    assert frazil.rows("n.t") == [{"id": 1}]


def test_second_signal_exits_at_once(frazil):
    frazil.load("-", *TABLE, input='{"id":1}\n')
    load = frazil.start_load("-", *TABLE)
    load.feed('{"id":2}\n')
    load.until(lambda: has_read_its_input(load))
    with closing(sqlite3.connect(frazil.warehouse / "catalog.db")) as catalog:
        catalog.execute("BEGIN EXCLUSIVE")  # So the commit cannot end.
        load.signal(signal.SIGINT)
        load.until(lambda: "second signal" in load.stderr)
        wait_until(lambda: load.signal(signal.SIGINT) or not load.running)
    load.wait(-signal.SIGINT)
    assert frazil.rows("n.t") == [{"id": 1}]


def test_progress_is_redrawn_on_a_terminal(frazil):
    screen, terminal = pty.openpty()
    load = frazil.start_load("-", *TABLE, stderr=terminal)
    load.feed('{"id":1}\n{"id":2}\n')
    shown = bytearray()

    def shows(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return text(shown)

    load.until(lambda: shows(lambda text: b"\r\x1b[K2 records read, 0 committed, " in text))
    assert load.wait()["records"] == 2
    wait_until(lambda: shows(lambda text: text.endswith(b"\r\x1b[K")))
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("lo", "load"),
        ("load a --par", "--partition-by"),
        ("load --on-bad-record ''", "dead_letter fail"),
        ("load --mode r", "replace"),
        ("load --date-order = d", "dmy"),
        ("completion z", "zsh"),
    ],
)
def test_bash_completion(frazil, words, expected):
    script = frazil.run("completion", "bash").stdout
    script += f"COMP_WORDS=(frazil {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n"
    script += '_frazil; echo "${COMPREPLY[@]}"'
    shell = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert shell.stdout.strip() == expected


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_every_flag(frazil, shell):
    script = frazil.run("completion", shell).stdout
    flags = flags_in(frazil.run("load", "--help").stdout)
    assert flags <= flags_in(script.replace(" -l ", " --"))
    if shutil.which(shell):
        subprocess.run([shell, "-n"], input=script, text=True, check=True)


def test_columns_line_up_whatever_their_letters(frazil):
    frazil.write("a.jsonl", [{"größe": 1, "id": 2}])
    assert "  größe  long\n  id     long\n" in frazil.run("load", "a.jsonl", "--table", "t").stdout


def test_a_deleted_table_folder_is_explained(frazil):
    frazil.write("a.jsonl", [{"id": 1}])
    frazil.load("a.jsonl", "--table", "n.t")
    frazil.skip_audit("n.t")
    shutil.rmtree(frazil.warehouse / "n/t")
    assert "drop the table" in frazil.load("a.jsonl", "--table", "n.t", status=1).stderr


def test_a_copied_warehouse_never_writes_into_the_original(frazil):
    frazil.write("a.jsonl", [{"id": 1}])
    frazil.write("b.jsonl", [{"id": 2}])
    frazil.load("a.jsonl", "--table", "n.t")
    shutil.copytree(frazil.warehouse, frazil.dir / "copy")
    before = sorted(frazil.warehouse.glob("n/**/*"))
    in_copy = ("b.jsonl", "--table", "n.t", "--warehouse", "copy")
    assert "copied or moved" in frazil.load(*in_copy, status=1).stderr
    assert sorted(frazil.warehouse.glob("n/**/*")) == before

    shutil.rmtree(frazil.warehouse)
    frazil.warehouse.symlink_to("copy")
    frazil.load(*in_copy)
    assert frazil.rows("n.t", order_by="id") == [{"id": 1}, {"id": 2}]


def test_a_misspelt_property_draws_a_warning(frazil):
    frazil.write("a.jsonl", [{"id": 1}])
    flags = [
        "--set=s3.sse.typ=kms",
        "--set=s3.acess_key_id=hidden",
        "--set=s3.region=x",
        "--set=py-io-impl=x",
    ]
    warnings = frazil.load("a.jsonl", "--table", "n.t", *flags).stderr
    assert warnings.count("Did you mean") == 2 and "hidden" not in warnings
    assert "s3.sse.type?" in warnings and "s3.access-key-id?" in warnings
