"""POST /v1/ingest/NAME, and the spool behind it."""

import base64
import gzip
import hashlib
import hmac
import http.client
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.inputs import json_lines
from support.server import Server, bearer, webhook_sink
from support.streams import ids, numbered
from support.waiting import wait_until

PATH = "/v1/ingest/s"


def lines(records):
    return json_lines(records).encode()


def serve(frazil, options="", then=""):
    server = Server(frazil)
    server.sql(webhook_sink(options=options) + then)
    return server


def segments(frazil):
    return sorted((frazil.dir / "frazil-state/spools").glob("*/*.log"))


def test_eight_clients_and_many_kills(frazil):
    server = serve(frazil, "(MAX SPOOL SIZE '64KiB')")
    acknowledged, is_over = [], threading.Event()

    def deliver(records, key):
        """With a key it tries until it has an answer. Without, it must not try again."""
        while True:
            try:
                reply = server.post(PATH, records, {"Idempotency-Key": key} if key else {})
                assert reply.status in (200, 429), reply.body
                if reply.status == 200:
                    return True
            except (OSError, http.client.HTTPException):
                if not key:
                    return False
            is_over.wait(0.01)

    def client(number):
        rng, unanswered = random.Random(number), []
        for batch in itertools.takewhile(lambda _: not is_over.is_set(), itertools.count()):
            first = (number * 100_000 + batch) * 100
            records = numbered(first, first + rng.randint(1, 20))
            is_taken = deliver(records, f"{number}-{batch}" if number % 2 else None)
            (acknowledged if is_taken else unanswered).extend(record["id"] for record in records)
            if not is_taken:
                is_over.wait(0.01)
        return unanswered

    rng = random.Random(1)
    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(client, number) for number in range(8)]
        try:
            for _ in range(15):
                enough = len(acknowledged) + rng.randint(1, 6000)
                server.until(lambda enough=enough: len(acknowledged) >= enough)
                server.restart()
        finally:
            is_over.set()
        unanswered = {number for each in clients for number in each.result()}
    server.until(lambda: server.sql("SELECT records_in_spool FROM frazil.webhooks") == [(0,)])
    server.process.stop()
    found = ids(frazil)
    assert len(found) == len(set(found))
    assert sorted(set(found) - unanswered) == sorted(acknowledged)


def test_the_forms_of_a_body(frazil, reader):
    server = serve(frazil)
    for body, headers, count in [
        ({"id": 0}, {}, 1),
        (numbered(1, 3), {}, 2),
        (lines(numbered(3, 5)), {"Content-Type": "application/x-ndjson"}, 2),
        (b'\xef\xbb\xbf{\r\n  "id": 5\r\n}\r\n', {}, 1),
        (gzip.compress(lines(numbered(6, 8))), {"Content-Encoding": "gzip"}, 2),
        (gzip.compress(b'{"id":8}\n') + gzip.compress(b'{"id":9}'), {}, 2),
        (b'{"id":10}\n{"id":\n{"id":11}', {}, 3),
        ([], {}, 0),
    ]:
        assert server.post(PATH, body, headers).json == {"records": count, "duplicate": False}
    connection = http.client.HTTPConnection("127.0.0.1", server.http_port)
    connection.request("POST", PATH, iter([b'{"id"', b":12}"]))  # In chunks.
    assert connection.getresponse().status == 200
    connection.close()
    server.process.stop()
    assert frazil.rows("n.t", reader, order_by="id") == numbered(0, 13)
    assert [row["record"] for row in frazil.rows("n.t_dead_letters")] == [b'{"id":']


def test_what_is_refused_adds_nothing(frazil):
    server = serve(frazil, "(MAX BODY SIZE '1KiB')")
    for body, headers, status, words in [
        (b"a=1&b=2", {}, 400, "JSON"),
        (gzip.compress(b'{"id":1}')[:-6], {}, 400, "gzip"),
        ({"id": 1}, {"Content-Encoding": "br"}, 400, "gzip"),
        (numbered(0, 200), {}, 413, "1.0 KiB"),
        (gzip.compress(lines([{"id": 1}] * 200)), {}, 413, "1.0 KiB"),
    ]:
        reply = server.post(PATH, body, headers)
        assert reply.status == status and words in reply.json["error"]["message"]
    assert server.post("/v1/ingest/other", {"id": 1}).status == 404
    assert server.get(PATH).status == 405
    server.ingest({"id": 7})
    server.process.stop()
    assert ids(frazil) == [7]


def test_tokens_and_signatures(frazil):
    server = Server(frazil)
    server.sql("CREATE SECRET token AS 'first-token'; CREATE SECRET key AS 'signing-key'")
    server.sql(
        webhook_sink(options="(TOKEN SECRET token, HMAC SECRET SECRET key, HMAC HEADER 'Sig')")
    )

    def status(number, headers=None, signed=None, spell=bytes.hex):
        body = lines([{"id": number}])
        digest = hmac.digest(b"signing-key", signed or body, hashlib.sha256)
        return server.post(
            PATH, body, {"Sig": spell(digest)} if headers is None else headers
        ).status

    assert status(0, bearer("first-token")) == status(1) == 200
    assert status(2, spell=lambda digest: "sha256=" + digest.hex()) == 200
    assert status(3, spell=lambda digest: base64.b64encode(digest).decode()) == 200
    assert status(9, {}) == status(9, bearer("first")) == status(9, signed=b"other") == 401
    server.sql("ALTER SECRET token AS 'second-token'")
    assert (status(9, bearer("first-token")), status(4, bearer("second-token"))) == (401, 200)
    server.until(lambda: ids(frazil) == [0, 1, 2, 3, 4])


def test_an_idempotency_key_outlasts_its_records_and_a_kill(frazil):
    server = serve(frazil)
    key = {"Idempotency-Key": "k"}
    assert server.post(PATH, {"id": 0}, key).json == {"records": 1, "duplicate": False}
    assert server.post(PATH, {"id": 0}, key).json == {"records": 1, "duplicate": True}
    server.until(lambda: server.sql("SELECT spool_bytes FROM frazil.webhooks") == [(0,)])
    server.restart()
    assert server.post(PATH, {"id": 0}, key).json["duplicate"]
    assert server.post(PATH, {"id": 1}, key).status == 422
    server.process.stop()
    assert ids(frazil) == [0]


def test_a_full_spool_waits_for_its_slowest_sink(frazil):
    second = "CREATE SINK slow FROM s INTO ICEBERG (TABLE 'n.slow'); ALTER SINK slow PAUSE"
    server = serve(frazil, "(MAX SPOOL SIZE '4KiB')", second)
    taken = 0
    while (reply := server.post(PATH, numbered(taken, taken + 10))).status == 200:
        taken += 10
    assert (reply.status, reply.headers["retry-after"]) == (429, "1")
    server.until(lambda: ids(frazil) == list(range(taken)))
    assert server.post(PATH, {"id": taken}).status == 429
    server.sql("ALTER SINK slow RESUME")  # It commits before its minute is up.
    wait_until(lambda: server.post(PATH, {"id": taken}).status == 200, timeout=30)
    server.process.stop()
    assert ids(frazil) == ids(frazil, "n.slow") == list(range(taken + 1))


@pytest.mark.parametrize("tail", [b"\x01", bytes(100), "half"])
def test_what_a_crash_left_unfinished_is_cut_off(frazil, tail):
    server = serve(frazil, then="ALTER SINK s PAUSE")
    server.ingest(numbered(0, 5))
    server.process.kill()
    [segment] = segments(frazil)
    whole = segment.read_bytes()
    segment.write_bytes(whole + (whole[:-9] if tail == "half" else tail))
    server.restart()
    server.ingest({"id": 5})
    server.sql("ALTER SINK s RESUME")
    server.until(lambda: ids(frazil) == list(range(6)))


def test_damage_before_the_newest_segment_stops_the_sink(frazil):
    server = serve(frazil, "(MAX SPOOL SIZE '8KiB')", "ALTER SINK s PAUSE")
    for first in (0, 100, 200):
        server.ingest(numbered(first, first + 100))
    server.process.kill()
    oldest = segments(frazil)[0]
    oldest.write_bytes(oldest.read_bytes().replace(b": 50}", b": 51}"))
    server.restart()
    server.sql("ALTER SINK s RESUME")
    assert oldest.name in server.await_status("failed")
    assert ids(frazil) == []


def test_queries_upserts_and_views_read_a_webhook(frazil):
    server = Server(frazil)
    server.sql("""
        CREATE SOURCE s (id long, n int) FROM WEBHOOK FORMAT JSON INCLUDE OFFSET, TIMESTAMP AS ts;
        CREATE SINK newest FROM (SELECT id, n, "offset", ts > '2020-01-01' AS timed FROM s)
          INTO ICEBERG (TABLE 'n.t') KEY (id) NOT ENFORCED ENVELOPE UPSERT
          WITH (COMMIT INTERVAL '50ms');
        CREATE MATERIALIZED VIEW n.total WITH (COMMIT INTERVAL '100ms')
          AS SELECT sum(n) AS n FROM s""")
    server.ingest([{"id": 1, "n": 1}, {"id": 2, "n": 2}, {"id": 1, "n": 4}])
    server.until(lambda: frazil.exists("n.total") and frazil.exists("n.t"))
    assert frazil.rows("n.total") == [{"n": 7}]
    assert frazil.rows("n.t", order_by="id") == [
        {"id": 1, "n": 4, "offset": 2, "timed": True},
        {"id": 2, "n": 2, "offset": 1, "timed": True},
    ]


def test_a_sink_that_comes_back_goes_on_with_what_is_there(frazil):
    second = "CREATE SINK back FROM s INTO ICEBERG (TABLE 'n.back') WITH (COMMIT INTERVAL '50ms')"
    server = serve(frazil, then=second)
    for number, statement in enumerate(["DROP SINK back", second, "SELECT 1"]):
        server.ingest({"id": number})
        server.until(lambda: server.sql("SELECT records_in_spool FROM frazil.webhooks") == [(0,)])
        server.sql(statement)
    assert (ids(frazil), ids(frazil, "n.back")) == ([0, 1, 2], [0, 2])
    assert "lacks the webhook's records 1 to 1" in server.log


def test_the_spool_of_a_forgotten_source_is_set_aside(frazil):
    frazil.write("p.sql", "CREATE SOURCE s FROM WEBHOOK FORMAT JSON")
    server = Server(frazil, "p.sql")
    server.ingest({"id": 1})
    frazil.write("p.sql", "")
    server.restart()
    server.sql(webhook_sink())
    server.ingest({"id": 2})
    server.until(lambda: ids(frazil) == [2])
    [kept] = (frazil.dir / "frazil-state/spools").glob(".forgotten-*/*.log")
    assert b'{"id": 1}' in kept.read_bytes() and kept.parent.name in server.log
