"""Commits through a REST catalog, with faults between Frazil and the real servers."""

import base64
import random
import signal
import time
from contextlib import ExitStack

import pyarrow as pa
import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.paths import BINARY
from support.proxy import Hold, Proxy, Response, answer, answer_after, lose_reply, lose_request
from support.rest import (
    COMMIT,
    CREATE,
    LOAD,
    TOKEN,
    RestProxy,
    TokenService,
    Vendor,
    add_to_tables,
    refuse,
    refuse_staging,
    sign_for_s3,
    store_settings,
)
from support.steady_appends import count_requests
from support.streams import ids
from support.upkeep import property_flags

OFTEN = ("--commit-interval", "1ms")
SMALL_PARTS = {"s3.multipart.part-size-bytes": str(5 << 20)}
COMPLETE_UPLOAD = "POST .*uploadId"


@pytest.fixture
def store(minio):
    with Proxy(minio.url) as proxy:
        yield proxy


@pytest.fixture
def catalog(minio, store, frazil):
    """Frazil reaches Java's catalog through this proxy, and MinIO through `store`."""
    with RestProxy(java_rest_lake(minio)) as proxy:
        frazil.use(proxy.lake(minio.properties | store_settings(store) | SMALL_PARTS))
        yield proxy


@pytest.fixture
def table():
    return f"{new_namespace()}.t"


def add(frazil, *numbers):
    frazil.write("a.jsonl", [{"id": n} for n in numbers], append=True)


@pytest.fixture(params=["creating", "appending"])
def earlier(request, frazil, catalog, table):
    """Runs a test on a table's first commit, and on a later one. Gives the ids before it."""
    if request.param == "creating":
        return []
    add(frazil, 0)
    frazil.load("a.jsonl", "--table", table)
    return [0]


@pytest.fixture(scope="module")
def large_rows():
    """Three parts' worth, even when compressed."""
    rng = random.Random(1)
    return [{"id": n, "text": base64.b64encode(rng.randbytes(3000)).decode()} for n in range(4000)]


@pytest.mark.parametrize("moment", ["after an upload", "after sending", "as the reply comes"])
def test_a_kill(frazil, catalog, store, table, earlier, moment):
    hold = Hold(after=moment != "after sending")
    if moment == "after an upload":
        store.on("PUT .*parquet", hold, times=1)
    else:
        catalog.on(COMMIT, hold, times=1)
    add(frazil, 1, 2)
    load = frazil.start_load("a.jsonl", "--table", table, "--follow", *OFTEN)
    load.until(hold.reached.is_set)
    if moment == "as the reply comes":
        hold.finish()
    load.kill()
    hold.finish()

    add(frazil, 3)
    again = frazil.load("a.jsonl", "--table", table)
    assert again["records"] == (3 if moment == "after an upload" else 1)
    assert ids(frazil, table) == [*earlier, 1, 2, 3]


LOST = {
    "502": answer_after(502, b"<html>Bad gateway</html>"),
    "closed": lose_reply,
    "cut short": answer_after(200, b'{"metadata-location": "s3://'),
    "sent twice": lambda request, forward: forward(request) and forward(request),
}


@pytest.mark.parametrize("fault", LOST)
def test_a_commit_lands_and_its_reply_is_lost(frazil, catalog, store, table, earlier, fault):
    commits = catalog.on(COMMIT, LOST[fault])
    add(frazil, 1, 2)
    assert frazil.load("a.jsonl", "--table", table)["snapshots"] == 1
    assert (commits.hits, store.seen("DELETE")) == (1, [])
    assert ids(frazil, table) == [*earlier, 1, 2]


@pytest.mark.parametrize("status", [401, 503])
def test_a_commit_conflicts_with_its_own_copy_and_the_table_cannot_be_loaded(
    frazil, catalog, store, table, earlier, status
):
    def send_twice(request, forward):
        catalog.on(LOAD, answer(status))
        return LOST["sent twice"](request, forward)

    catalog.on(COMMIT, send_twice)
    add(frazil, 1)
    flags = ["--set", "http.retry.num-retries=0", "--property", "commit.retry.num-retries=0"]
    if earlier:
        with frazil.table(table).transaction() as change:
            change.set_properties({"commit.retry.num-retries": "0"})
    error = frazil.load("a.jsonl", "--table", table, *flags, status=None).stderr
    assert store.seen("DELETE") == []
    assert "cannot tell whether the commit" in error
    assert ids(frazil, table) == [*earlier, 1]


def test_a_gateway_without_a_route_is_not_taken_for_a_dropped_table(frazil, catalog, table):
    add(frazil, 1)
    frazil.load("a.jsonl", "--table", table)

    def restart(request, forward):
        catalog.on("", answer(404, b"404 page not found"), times=3)
        return Response(404, b"404 page not found")

    catalog.on(COMMIT, restart, times=1)
    add(frazil, 2)
    assert frazil.load("a.jsonl", "--table", table).stderr.count("warning:") == 1
    assert ids(frazil, table) == [1, 2]


def test_commits_that_never_arrive_are_sent_again_and_logged_once(frazil, catalog, table, earlier):
    catalog.on(COMMIT, lose_request, times=2)
    catalog.on(COMMIT, answer(503), times=2)
    add(frazil, 1)
    assert frazil.load("a.jsonl", "--table", table).stderr.count("warning:") == 1
    assert ids(frazil, table) == [*earlier, 1]


def test_a_commit_is_retried_until_its_time_is_up(frazil, catalog, table):
    add(frazil, 1)
    limits = {"commit.retry.total-timeout-ms": 500, "commit.retry.min-wait-ms": 100}
    frazil.load("a.jsonl", "--table", table, *property_flags(limits))
    conflicts = catalog.on(COMMIT, refuse(409, "CommitFailedException"))
    add(frazil, 2)
    error = frazil.load("a.jsonl", "--table", table, status=1).stderr
    assert f"after {conflicts.hits} attempts" in error and conflicts.hits <= 6
    assert "commit.retry.total-timeout-ms" in error
    assert ids(frazil, table) == [1]
    conflicts.times = 0
    frazil.load("a.jsonl", "--table", table)
    assert ids(frazil, table) == [1, 2]


def test_a_commit_lands_late_just_after_the_reload(frazil, catalog, table, earlier):
    hold = Hold()

    def reload(request, forward):
        response = forward(request)
        if hold.reached.is_set():
            hold.finish()
        return response

    commits = catalog.on(COMMIT, lambda request, forward: forward(request))
    catalog.on(COMMIT, hold, times=1)
    catalog.on(LOAD, reload)
    add(frazil, 1, 2)
    frazil.load("a.jsonl", "--table", table, "--set", "rest.client.socket-timeout-ms=1500")
    assert (hold.response.status, commits.hits) == (200, 2)
    assert ids(frazil, table) == [*earlier, 1, 2]


def test_a_suspended_process_cannot_commit_what_another_has_taken_over(
    frazil, catalog, store, table, earlier
):
    hold = Hold(after=True)
    store.on("PUT .*parquet", hold, times=1)
    add(frazil, 1)
    first = frazil.start_load("a.jsonl", "--table", table)
    first.until(hold.reached.is_set)
    first.signal(signal.SIGSTOP)
    hold.finish()
    for number in (2, 3, 4):
        add(frazil, number)
        frazil.load("a.jsonl", "--table", table)
    before = frazil.table(table).metadata_location

    first.signal(signal.SIGCONT)
    assert first.wait()["snapshots"] == 0
    assert frazil.table(table).metadata_location == before
    assert frazil.load("a.jsonl", "--table", table)["records"] == 0
    assert ids(frazil, table) == [*earlier, 1, 2, 3, 4]


# Older servers call a stale sequence number, as after a commit to another branch, a bad request.
@pytest.mark.parametrize("status", [409, 400])
def test_another_engine_gets_there_first_five_times(frazil, catalog, store, table, status):
    add(frazil, 0)
    frazil.load("a.jsonl", "--table", table)
    rivals = iter(range(-5, 0))

    def overtake(request, forward):
        frazil.catalog.load_table(table).append(pa.table({"id": [next(rivals)]}))
        response = forward(request)
        assert response.status == 409
        return Response(status, response.body)

    catalog.on(COMMIT, overtake, times=5)
    add(frazil, 1)
    assert frazil.load("a.jsonl", "--table", table)["snapshots"] == 1
    assert len(store.seen("PUT .*parquet")) == 2
    assert ids(frazil, table) == list(range(-5, 2))


def test_the_table_is_made_again_as_the_commit_is_on_its_way(frazil, catalog, table):
    # With no snapshot in either table, only the UUID tells them apart.
    frazil.catalog.create_namespace(table.partition(".")[0])
    frazil.catalog.create_table(table, pa.schema({"a": pa.int64(), "b": pa.int64()}))

    def swap(request, forward):
        frazil.catalog.drop_table(table)
        frazil.catalog.create_table(table, pa.schema({"b": pa.int64(), "a": pa.int64()}))
        return forward(request)

    catalog.on(COMMIT, swap, times=1)
    frazil.write("a.jsonl", [{"a": 1, "b": 2}])
    error = frazil.load("a.jsonl", "--table", table, status=1).stderr
    assert "dropped and created again" in error and "UUID" in error
    assert frazil.rows(table) == []


@pytest.mark.parametrize("can_stage", [True, False])
def test_the_catalog_renumbers_every_field(frazil, catalog, table, can_stage):
    sent = []

    # The server numbers fields in the order that it gets them.
    def reverse(request, forward):
        body = request.json
        sent[:] = [field["id"] for field in body["schema"]["fields"]]
        body["schema"]["fields"].reverse()
        padding = {"id": 99, "name": "added", "type": "int", "required": False}
        body["schema"]["fields"].insert(0, padding)
        body["schema"]["fields"].insert(0, padding | {"id": 98, "name": "added_too"})
        return forward(request.with_json(body))

    catalog.on(CREATE, reverse)
    if not can_stage:
        catalog.on(CREATE, refuse_staging)
    frazil.write("a.jsonl", [{"a": {"b": [{"c": 1}]}, "d": 2}])
    frazil.load("a.jsonl", "--table", table, "--partition-by", "d")
    schema = frazil.table(table).schema()
    assert not {schema.find_field(name).field_id for name in "ad"} & set(sent)
    for reader in ("pyiceberg", "java"):
        [row] = frazil.rows(table, reader, where="d = 2")
        assert (row["a"], row["d"]) == ({"b": [{"c": 1}]}, 2)


@pytest.mark.parametrize("passes", [True, False])
def test_an_upload_ends_with_status_200_and_an_error(
    frazil, catalog, store, table, large_rows, passes
):
    error = b"<?xml version='1.0'?>\n  <Error><Code>InternalError</Code></Error>"
    fault = store.on(COMPLETE_UPLOAD, answer(200, error), times=1 if passes else None)
    frazil.write("a.jsonl", large_rows)
    retries = ("--set", "http.retry.num-retries=1")
    result = frazil.load("a.jsonl", "--table", table, *retries, status=0 if passes else 1)
    assert fault.hits and "InternalError" in result.stderr
    if passes:
        assert frazil.rows(table, order_by="id") == large_rows
    else:
        assert not frazil.exists(table)


def test_tokens_last_5_seconds_and_their_service_is_down_for_20(frazil):
    """Three loads at once: one knows when its token ends, and the others hear 401 and 419."""
    with ExitStack() as stack:
        runs = []
        for tells_lifetime, status in [(True, 401), (False, 401), (False, 419)]:
            proxy = stack.enter_context(RestProxy(java_rest_lake()))
            tokens = TokenService(proxy)
            tokens.lifetime, tokens.tells_lifetime = 5, tells_lifetime
            tokens.status_when_expired = status
            frazil.use(proxy.lake({"credential": tokens.CREDENTIAL}))
            table = f"{new_namespace()}.t"
            load = frazil.start_load("-", "--table", table, *OFTEN)
            load.feed('{"id": 0}\n')
            load.until(lambda: frazil.count(table) == 1)  # noqa: B023
            runs.append((proxy, tokens, load, table))

        for _, tokens, _, _ in runs:
            tokens.is_down = True
        for number in range(1, 21):
            time.sleep(1)  # The length of the outage is what is tested.
            for _, _, load, _ in runs:
                load.feed(f'{{"id": {number}}}\n')
        for _, tokens, _, table in runs:
            assert frazil.count(table) < 21
            tokens.is_down = False

        for proxy, tokens, load, table in runs:
            log = load.wait().stderr
            assert ids(frazil, table) == list(range(21))
            assert log.count("warning:") == 1 and "the token service" in log
            assert not any(secret in log for secret in [tokens.SECRET, *tokens.expiries])
            assert len(proxy.seen(TOKEN)) < 30
            assert tokens.tells_lifetime or tokens.refusals > 0


@pytest.mark.parametrize("has_endpoint", [True, False])
def test_vended_keys_expire_in_mid_upload(
    frazil, catalog, store, minio, table, large_rows, has_endpoint
):
    vendor = Vendor(catalog, store, minio)
    vendor.has_endpoint = has_endpoint
    frazil.use(catalog.lake(SMALL_PARTS))

    def expire(request, forward):
        vendor.expire_all()
        return forward(request)

    # The table is only staged during the first load, so the catalog cannot load it.
    for name in ("a.jsonl", "b.jsonl"):
        frazil.write(name, large_rows if name == "a.jsonl" else large_rows[::-1])
        store.on("PUT .*partNumber=2", expire, times=1)
        refusals = vendor.refusals
        result = frazil.load(name, "--table", table, "--threads", 1)
        assert vendor.refusals > refusals
        secrets = [value for keys in vendor.issued for value in keys.values()]
        assert not any(secret in result.stderr + result.stdout for secret in secrets)
    assert len(store.seen(r"POST .*\?uploads")) == 2
    assert bool(catalog.seen("/credentials")) == has_endpoint
    assert frazil.rows(table, order_by="id") == [row for row in large_rows for _ in range(2)]


def test_vended_keys_are_renewed_before_they_expire(frazil, catalog, store, minio, table):
    vendor = Vendor(catalog, store, minio)
    vendor.lifetime = 4
    frazil.use(catalog.lake())
    load = frazil.start_load("-", "--table", table, *OFTEN)
    total = 0
    while len({request.headers["x-amz-security-token"] for request in store.seen()}) < 2:
        load.feed(f'{{"id": {total}}}\n')
        total += 1
        load.until(lambda: frazil.count(table) == total)  # noqa: B023
    load.wait()
    assert (vendor.refusals, ids(frazil, table)) == (0, list(range(total)))


def test_own_keys_ask_for_no_vending(frazil, catalog, store, minio, table):
    vendor = Vendor(catalog, store, minio)
    add(frazil, 1)
    frazil.load("a.jsonl", "--table", table)
    assert (vendor.issued, ids(frazil, table)) == ([], [1])


def test_own_keys_are_used_though_the_catalog_vends_unasked(frazil, catalog, store, minio, table):
    read_only = store_settings(store) | minio.temporary_keys("s3:GetObject")
    add_to_tables(catalog, lambda request: {"config": read_only})
    add(frazil, 1)
    frazil.load("a.jsonl", "--table", table)
    assert ids(frazil, table) == [1]


def test_keys_are_renewed_by_a_load_if_their_endpoint_does_not_vend(
    frazil, catalog, store, minio, table
):
    vendor = Vendor(catalog, store, minio)
    catalog.on("/credentials", refuse(400, "BadRequestException", "no vending at this endpoint"))
    store.on("PUT .*parquet", lambda r, forward: vendor.expire_all() or forward(r), times=1)
    frazil.use(catalog.lake())
    add(frazil, 1)
    frazil.load("a.jsonl", "--table", table)
    assert vendor.refusals and ids(frazil, table) == [1]


SIGNERS = {
    "/v1/aws/s3/sign": lambda config: {"config": config | {"s3.remote-signing-enabled": "true"}},
    "/tables/t/sign": lambda config: {
        "config": config,
        "remote-signing-config": {"properties": {"id": "7"}, "headers": {"X-Table": ["t"]}},
    },
}


@pytest.mark.parametrize("route", SIGNERS)
def test_remote_signing(frazil, catalog, store, table, large_rows, route):
    add_to_tables(catalog, lambda request: SIGNERS[route](store_settings(store)))
    signer = catalog.on(f"POST .*{route}$", sign_for_s3)
    tokens = TokenService(catalog)
    frazil.use(catalog.lake(SMALL_PARTS | {"credential": tokens.CREDENTIAL}))
    for rows in (large_rows[1:], large_rows[:1]):
        frazil.write("a.jsonl", rows, append=True)
        frazil.load("a.jsonl", "--table", table)
    assert store.seen(COMPLETE_UPLOAD) and signer.hits == len(store.seen())
    if "tables" in route:
        last = catalog.seen("/sign")[-1]
        assert (last.json["properties"], last.headers["x-table"]) == ({"id": "7"}, "t")
    assert frazil.rows(table, order_by="id") == large_rows


def test_a_refused_commit_fails_at_once_and_leaves_no_file(frazil, catalog, store, table, earlier):
    commits = catalog.on(COMMIT, refuse(403, "ForbiddenException", "no TABLE_WRITE_DATA"))
    store.requests.clear()
    add(frazil, 1)
    error = frazil.load("a.jsonl", "--table", table, status=2).stderr
    assert commits.hits == 1 and "refuses to commit" in error and "no TABLE_WRITE_DATA" in error
    assert {put.path for put in store.seen("PUT")} == {gone.path for gone in store.seen("DELETE")}


def test_a_steady_append_costs_one_call_and_three_writes(minio, table):
    totals = count_requests(BINARY, minio, table, appends=3)
    assert (totals["calls"], totals["writes"]) == (3, 9)


def test_equality_deletes_name_the_spec_that_the_catalog_has_numbered(frazil, catalog, table):
    def put(value):
        frazil.write("a.jsonl", [{"id": 1, "a": 1, "b": 1, "value": value}], append=True)

    put("old")
    flags = ("--key", "id", "--deletes", "equality", "--partition-by", "a, b", "--follow", *OFTEN)
    sink = frazil.start_load("a.jsonl", "--table", table, "--maintenance", "off", *flags)
    sink.until(lambda: frazil.exists(table))
    frazil.sql(f"ALTER TABLE {table} DROP PARTITION FIELD b")
    put("new")
    sink.until(lambda: len(frazil.table(table).snapshots()) == 2)
    assert [row["value"] for row in frazil.rows(table, reader="java")] == ["new"]
