"""An HTTP proxy in front of a real server, which records requests and injects faults.

    with Proxy(minio.url) as proxy:                      # Give Frazil proxy.url.
        proxy.on("PUT .*parquet", answer(503), times=2)  # The server never sees these two.
        proxy.on("POST .*uploadId", lose_reply, times=1)
        proxy.on("UpdateTable", lambda request, forward: forward(request))
        ...
        assert len(proxy.seen("PUT ")) == 3

A pattern is searched for in "METHOD /path?query", followed by any X-Amz-Target. The newest rule
goes first, and its `forward` leads through the older ones to the server. The Host header is kept,
so signatures hold. It needs only the standard library.
"""

import contextlib
import http.client
import json
import re
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from support.waiting import TIMEOUT

HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding", "proxy-connection", "expect"}
RECORDED_BODY_BYTES = 1 << 20


@dataclass(frozen=True)
class Request:
    method: str
    target: str  # The path and query, as they were sent.
    headers: dict[str, str] = field(default_factory=dict)  # Names are in lower case.
    body: bytes = b""

    @property
    def line(self) -> str:
        return f"{self.method} {self.target} {self.headers.get('x-amz-target', '')}".rstrip()

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def with_json(self, value: Any) -> Self:
        return replace(self, body=json.dumps(value).encode())


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def json(self) -> Any:
        return json.loads(self.body)


Forward = Callable[[Request], Response]
Handler = Callable[[Request, Forward], Response]


class Disconnect(Exception):
    """A handler raises this to close the connection without a reply."""


def json_response(value: Any, status: int = 200) -> Response:
    return Response(status, json.dumps(value).encode(), {"content-type": "application/json"})


def answer(status: int, body: Any = b"", headers: Mapping[str, str] | None = None) -> Handler:
    """Answers in the server's place. A `body` that is not bytes is sent as JSON."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return lambda request, forward: Response(status, data, headers or {})


def answer_after(status: int, body: bytes = b"") -> Handler:
    """Lets the server act, and then answers with something else."""

    def handle(request: Request, forward: Forward) -> Response:
        forward(request)
        return Response(status, body)

    return handle


def lose_request(request: Request, forward: Forward) -> Response:
    raise Disconnect


def lose_reply(request: Request, forward: Forward) -> Response:
    forward(request)
    raise Disconnect


class Hold:
    """A handler that keeps a request waiting until it is released.

    With `after`, the server has acted by then, and it is the reply that waits.
    """

    def __init__(self, after: bool = False) -> None:
        self._after = after
        self.reached, self._released, self._done = (threading.Event() for _ in range(3))

    def __call__(self, request: Request, forward: Forward) -> Response:
        response = forward(request) if self._after else None
        self.reached.set()
        assert self._released.wait(TIMEOUT)
        self.response = response = response or forward(request)
        self._done.set()
        return response

    def await_request(self) -> None:
        assert self.reached.wait(TIMEOUT)

    def release(self) -> None:
        self._released.set()

    def finish(self) -> None:
        """Releases the request, and waits until the server has answered it."""
        self.release()
        assert self._done.wait(TIMEOUT)


def edit_reply(edit: Callable[[Any], object]) -> Handler:
    """Lets `edit` change the JSON of each successful reply in place."""

    def handle(request: Request, forward: Forward) -> Response:
        response = forward(request)
        if response.status != 200:
            return response
        value = response.json
        edit(value)
        return json_response(value)

    return handle


@dataclass
class Rule:
    pattern: str
    handler: Handler
    times: int | None  # How many more requests it takes; None for all.
    hits: int = 0


class Proxy:
    """`latency` is added to every request, in seconds. With `tls` it serves https."""

    def __init__(
        self, upstream: str, latency: float = 0, tls: ssl.SSLContext | None = None
    ) -> None:
        self.upstream = upstream
        self.latency = latency
        self.requests: list[Request] = []  # Large bodies are left out.
        self.connections = 0
        self._rules: list[Rule] = []
        self._errors: list[BaseException] = []
        self._lock = threading.Lock()
        self._idle: list[http.client.HTTPConnection] = []
        self._server = _Server(("127.0.0.1", 0), _Connection)
        self._server.proxy = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Raises what any handler has raised, so handlers may assert."""
        self._server.shutdown()
        self._server.server_close()
        for connection in self._idle:
            connection.close()
        if self._errors:
            raise self._errors[0]

    def on(self, pattern: str, handler: Handler, times: int | None = None) -> Rule:
        rule = Rule(pattern, handler, times)
        with self._lock:
            self._rules = [rule, *self._rules]
        return rule

    def seen(self, pattern: str = "") -> list[Request]:
        return [request for request in list(self.requests) if re.search(pattern, request.line)]

    def send_upstream(self, request: Request) -> Response:
        """Goes straight to the server, past all rules."""
        headers = {k: v for k, v in request.headers.items() if k not in HOP_HEADERS}
        if request.body or "content-length" in headers:
            headers["content-length"] = str(len(request.body))
        with self._lock:
            connection = self._idle.pop() if self._idle else None
        if connection is None or _is_closed(connection):
            connection = http.client.HTTPConnection(urlsplit(self.upstream).netloc, timeout=120)
        connection.request(request.method, request.target, request.body or None, headers)
        reply = connection.getresponse()
        response = Response(
            reply.status, reply.read(), {k.lower(): v for k, v in reply.getheaders()}
        )
        self._idle.append(connection)
        return response

    def _handle(self, request: Request) -> Response:
        is_large = len(request.body) > RECORDED_BODY_BYTES
        self.requests.append(replace(request, body=b"") if is_large else request)
        time.sleep(self.latency)
        return self._apply(self._rules, request)

    def _apply(self, rules: list[Rule], request: Request) -> Response:
        for index, rule in enumerate(rules):
            if self._takes(rule, request):
                older = rules[index + 1 :]
                return rule.handler(request, lambda changed: self._apply(older, changed))  # noqa: B023
        return self.send_upstream(request)

    def _takes(self, rule: Rule, request: Request) -> bool:
        with self._lock:
            if rule.times == 0 or not re.search(rule.pattern, request.line):
                return False
            rule.hits += 1
            if rule.times is not None:
                rule.times -= 1
            return True


def _is_closed(connection: http.client.HTTPConnection) -> bool:
    if connection.sock is None:
        return True
    connection.sock.setblocking(False)
    try:
        connection.sock.recv(1)
    except BlockingIOError:
        connection.sock.settimeout(connection.timeout)
        return False
    except OSError:
        pass
    connection.close()
    return True


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    proxy: Proxy

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        if error and not isinstance(error, OSError):  # Clients are killed in mid-request.
            self.proxy._errors.append(error)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def setup(self) -> None:
        super().setup()
        self.server.proxy.connections += 1

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def _serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        try:
            if len(body) < length:
                raise Disconnect
            self._reply(self.server.proxy._handle(Request(self.command, self.path, headers, body)))
        except Disconnect:
            self.close_connection = True
            with contextlib.suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)

    def _reply(self, response: Response) -> None:
        headers = {k.lower(): v for k, v in response.headers.items() if k not in HOP_HEADERS}
        if self.command != "HEAD":
            headers["content-length"] = str(len(response.body))
        self.send_response_only(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve
