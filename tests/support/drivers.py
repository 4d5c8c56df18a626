"""Three clients of Postgres's protocol. Each runs a statement, and gives rows of text."""

import atexit
import csv
import functools
import io
import re
import subprocess
from typing import Any
from urllib.parse import quote

import psycopg

from support.installs import java_class_path, tool
from support.jvm import QUICK_START, ask
from support.paths import ROOT
from support.server import Server

Rows = list[list[str | None]]


class SqlError(Exception):
    def __init__(self, sqlstate: str | None, message: str) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


def psql(server: Server, statement: str) -> Rows:
    done = server.psql("-q", "--csv", "-t", "-v", "VERBOSITY=verbose", "-c", statement)
    if done.returncode != 0:
        code = re.search(r"ERROR:  (\w{5}):", done.stderr)
        raise SqlError(code and code[1], done.stderr)
    return [[cell or None for cell in row] for row in csv.reader(io.StringIO(done.stdout))]


def with_psycopg(server: Server, statement: str) -> Rows:
    # As most programs have it: within a transaction, and prepared.
    try:
        with server.connect(autocommit=False) as connection:
            cursor = connection.execute(statement.encode(), prepare=True)
            rows = cursor.fetchall() if cursor.description else []
    except psycopg.Error as error:
        raise SqlError(error.sqlstate, str(error)) from error
    return [[None if value is None else str(value) for value in row] for row in rows]


@functools.cache
def jdbc_process() -> subprocess.Popen[bytes]:
    class_path = java_class_path(ROOT / "tests/java/JdbcTool.java")
    settings = [*QUICK_START, "-Duser.timezone=UTC"]
    process = subprocess.Popen(
        [tool("java"), *settings, "-cp", class_path, "JdbcTool"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    atexit.register(process.communicate)  # It ends when its input does.
    return process


def jdbc(server: Server, statement: str, *values: Any, fetch_size: int = 0) -> Rows:
    login = f"user=frazil&password={quote(server.password or '')}"
    url = f"jdbc:postgresql://127.0.0.1:{server.sql_port}/frazil?{login}"
    request = {"url": url, "sql": statement, "parameters": values, "fetchSize": fetch_size}
    reply = ask(jdbc_process(), request)
    if "error" in reply:
        raise SqlError(reply["sqlstate"], reply["error"])
    return list(reply["rows"])


DRIVERS = {"psql": psql, "psycopg": with_psycopg, "jdbc": jdbc}
