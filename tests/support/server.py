"""`frazil serve`, and the ways to talk to it.

server = Server(frazil)
server.sql("CREATE SOURCE s FROM WEBHOOK FORMAT JSON")
assert server.post("/v1/ingest/s", {"id": 1}).status == 200
server.restart()
"""

import http.client
import json
import re
import subprocess
from collections.abc import Mapping
from typing import Any

import psycopg

from support.frazil import Frazil
from support.lake import Lake
from support.postgres import programs
from support.proxy import Response
from support.waiting import TIMEOUT

PASSWORD = "administrator's-password"
ADDRESSES = re.compile(r"Serving SQL at \S+:(\d+)/frazil and HTTP at https?://\S+:(\d+)")


def webhook_sink(name: str = "s", table: str = "n.t", options: str = "") -> str:
    """A webhook, and a sink of the same name that commits at once."""
    return f"""
        CREATE SOURCE {name} FROM WEBHOOK {options} FORMAT JSON;
        CREATE SINK {name} FROM {name} INTO ICEBERG (TABLE '{table}')
          WITH (COMMIT INTERVAL '50ms');"""


def bearer(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def send(
    port: int, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
) -> Response:
    """A `body` that is not bytes is sent as JSON."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
    try:
        connection.request(method, path, data, dict(headers or {}))
        reply = connection.getresponse()
        return Response(reply.status, reply.read(), {k.lower(): v for k, v in reply.getheaders()})
    finally:
        connection.close()


class Server:
    """It takes free ports at each start. With a `password`, that is the administrator's."""

    def __init__(self, frazil: Frazil, *flags: object, password: str | None = None) -> None:
        self.frazil, self.flags, self.password = frazil, flags, password
        self.earlier_logs = ""
        self.start()

    def start(self) -> None:
        ports = ("--sql-port", 0, "--http-port", 0)
        env = {"FRAZIL_PASSWORD": self.password} if self.password else {}
        self.process = self.frazil.start("serve", *ports, *self.flags, env=env)
        found = self.process.until(lambda: ADDRESSES.search(self.process.stderr))
        self.sql_port, self.http_port = int(found[1]), int(found[2])
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.until = self.process.until

    def restart(self) -> None:
        """After a kill, unless it has ended."""
        self.earlier_logs += self.process.kill().stderr
        self.start()

    @property
    def log(self) -> str:
        return self.earlier_logs + self.process.stderr

    def connect(self, user: str = "frazil", **options: Any) -> psycopg.Connection[Any]:
        place = {"host": "127.0.0.1", "port": self.sql_port, "dbname": "frazil", "user": user}
        return psycopg.connect(
            **({"autocommit": True, "password": self.password} | place | options)
        )

    def sql(self, statements: str, *values: object, **login: Any) -> list[tuple[Any, ...]]:
        """The rows of the last statement, through psycopg."""
        with self.connect(**login) as connection:
            cursor = connection.execute(statements.encode(), values or None)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def sql_error(self, statements: str, **login: Any) -> psycopg.Error:
        try:
            self.sql(statements, **login)
        except psycopg.Error as error:
            return error
        raise AssertionError(f"this has succeeded: {statements}")

    def psql(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        place = ["-h", "127.0.0.1", "-p", str(self.sql_port), "-U", "frazil"]
        return subprocess.run(
            [programs() / "psql", "--no-psqlrc", "--no-password", *place, *arguments],
            env=self.frazil.env | {"PGPASSWORD": self.password or ""},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )

    def request(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        return send(self.http_port, method, path, body, headers)

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> Response:
        return self.request("GET", path, None, headers)

    def post(self, path: str, body: Any, headers: Mapping[str, str] | None = None) -> Response:
        return self.request("POST", path, body, headers)

    def ingest(self, body: Any, source: str = "s") -> None:
        reply = self.post(f"/v1/ingest/{source}", body)
        assert reply.status == 200, reply.body

    def status(self, sink: str = "s") -> tuple[str, str | None]:
        [(status, error)] = self.sql("SELECT status, error FROM frazil.sinks WHERE name = %s", sink)
        return status, error

    def await_status(self, wanted: str, sink: str = "s") -> str:
        """Gives the sink's error."""
        [error] = self.until(lambda: (now := self.status(sink))[0] == wanted and [now[1]])
        return error or ""

    def lake(self, **properties: str) -> Lake:
        """Its REST catalog."""
        return Lake(["--catalog", self.url], {"uri": self.url} | properties)

    def lake_of(self, credential: str) -> Lake:
        """The same, for "ROLE:PASSWORD"."""
        tokens = {"oauth2-server-uri": f"{self.url}/v1/oauth/tokens"}
        return self.lake(credential=credential, **tokens)
