"""Malformed, slow and oversized requests are refused, and the sinks go on."""

import contextlib
import random
import socket
import struct

import pytest

from support.server import Server, webhook_sink
from support.streams import ids
from support.waiting import TIMEOUT, wait_until

INGEST = b"POST /v1/ingest/s HTTP/1.1\r\nHost: localhost\r\n"


def message(kind, body=b""):
    return kind + struct.pack("!i", len(body) + 4) + body


STARTUP = message(b"", struct.pack("!i", 3 << 16) + b"user\0frazil\0\0")
PARSE = message(b"P", b"\0SELECT $1\0" + struct.pack("!hi", 1, 20))


def connect(port):
    return socket.create_connection(("127.0.0.1", port), TIMEOUT)


def all_from(peer):
    """Until the server closes the connection."""
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while part := peer.recv(1 << 16):
            received += part
    return received


def exchange(port, data, ends=False):
    with connect(port) as peer:
        with contextlib.suppress(ConnectionError):
            peer.sendall(data)
            if ends:
                peer.shutdown(socket.SHUT_WR)
        return all_from(peer)


@pytest.fixture
def server(frazil):
    """Afterwards it must still commit, and end well."""
    server = Server(frazil, "--request-timeout", "1s", "--max-connections", 16)
    server.sql(webhook_sink())
    server.ingest({"id": 0})
    yield server
    wait_until(lambda: server.post("/v1/ingest/s", {"id": 1}).status == 200)
    server.until(lambda: ids(frazil) == [0, 1])
    assert "error" not in server.process.stop().stderr


def test_malformed_and_oversized_http(server):
    for request, status in [
        (b"nonsense\r\n\r\n", 400),
        (b"\x16\x03\x01\x02\x00" + bytes(100), 400),
        (b"GET /healthz HTTP/9.9\r\n\r\n", 400),
        (b"GET /" + b"a" * 100_000, 431),
        (b"GET /healthz HTTP/1.1\r\n" + b"A: b\r\n" * 20_000, 431),
        (INGEST + b"Content-Length: -1\r\n\r\n", 400),
        (INGEST + b"Content-Length: 2\r\nContent-Length: 9\r\n\r\n{}", 400),
        (INGEST + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n{}", 400),
        (INGEST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (INGEST + b"Transfer-Encoding: chunked\r\n\r\nfffffffff\r\n", 413),
        (INGEST + b"Content-Length: 99999999999\r\nExpect: 100-continue\r\n\r\n", 413),
    ]:
        assert exchange(server.http_port, request).startswith(b"HTTP/1.1 %d " % status), request
    half = INGEST + b'Content-Length: 99\r\n\r\n{"id":9}'
    assert exchange(server.http_port, half, ends=True).startswith(b"HTTP/1.1 400 ")
    for body in (b"[" * 1_000_000, b'{"query": 1}', b"\xff", {"query": "SELECT " + "(" * 100_000}):
        assert server.post("/v1/sql", body).status == 400
    assert server.post("/v1/sql", b" " * (17 << 20)).status == 413
    assert server.get("/v1/namespaces/%00%ff%/tables/..").status in (400, 404)


def test_malformed_and_oversized_messages(server):
    for data in [
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack("!i", 3),
        message(b"", struct.pack("!i", 2 << 16)),
        message(b"", struct.pack("!i", 3 << 16) + b"user"),
        STARTUP + b"Q" + struct.pack("!i", 1 << 30),
        STARTUP + b"Q" + struct.pack("!i", -1),
        STARTUP + message(b"Q", b"no end"),
        STARTUP + message(b"?"),
        STARTUP + message(b"P", b"\0SELECT 1\0\xff\xff"),
        STARTUP + PARSE + message(b"B", b"\0\0" + struct.pack("!hhi", 0, 1, 1000)),
    ]:
        assert b"FATAL\0" in exchange(server.sql_port, data), data
    short_value = message(b"B", b"\0\0" + struct.pack("!hhhi", 1, 1, 1, 3) + b"abc\0\0")
    for data in (PARSE + short_value + message(b"S"), message(b"Q", b"SELECT '\xff'\0")):
        reply = exchange(server.sql_port, STARTUP + data + message(b"X"))
        assert b"ERROR\0" in reply and reply.endswith(message(b"Z", b"I"))


def test_changed_bytes(server):
    bind = message(b"B", b"\0\0" + struct.pack("!hhhiqhh", 1, 1, 1, 8, 7, 1, 1))
    rest = message(b"D", b"P\0") + message(b"E", bytes(5)) + message(b"S")
    sql = STARTUP + PARSE + bind + rest
    assert struct.pack("!iq", 8, 7) in exchange(server.sql_port, sql, ends=True)
    http = (
        b'POST /v1/sql HTTP/1.1\r\nContent-Length: 38\r\n\r\n{"query":"SELECT $1","parameters":[7]}'
    )
    assert b"[[7]]" in exchange(server.http_port, http, ends=True)
    rng = random.Random(1)
    for port, whole in [(server.sql_port, sql), (server.http_port, http)] * 150:
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
        with contextlib.suppress(OSError):
            exchange(port, data, ends=True)


def test_slow_clients(server):
    with contextlib.ExitStack() as stack:
        peers = []
        for port, start, words in [
            (server.http_port, b"", b" 408 "),
            (server.http_port, b"GET /heal", b" 408 "),
            (server.http_port, INGEST + b'Content-Length: 99\r\n\r\n{"id":9}', b" 408 "),
            (server.sql_port, b"", b"FATAL"),
            (server.sql_port, STARTUP[:6], b"FATAL"),
            (server.sql_port, STARTUP + b"Q\0\0\0\x20SEL", b"FATAL"),
        ]:
            peers.append((stack.enter_context(connect(port)), words))
            peers[-1][0].sendall(start)
        assert server.status() == ("running", None)

        # Each byte comes in time, but the request does not.
        trickle = stack.enter_context(connect(server.http_port))
        trickle.settimeout(0.1)
        trickle.sendall(b"GET /")

        def is_answered():
            trickle.sendall(b"a")
            with contextlib.suppress(TimeoutError):
                return trickle.recv(100)

        assert wait_until(is_answered).startswith(b"HTTP/1.1 408 ")
        for peer, words in peers:
            assert words in all_from(peer)


def test_too_many_connections(server):
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(15)]

        def is_full():
            try:
                stack.enter_context(server.connect())
            except Exception as error:
                return "--max-connections" in str(error)

        wait_until(is_full)
        assert connections[0].execute("SELECT 1").fetchall() == [(1,)]

        def is_unavailable():
            peer = stack.enter_context(connect(server.http_port))
            peer.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
            return peer.recv(1000).startswith(b"HTTP/1.1 503 ")

        assert any(is_unavailable() for _ in range(17))
