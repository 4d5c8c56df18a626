"""The way to a store: proxies, host names, and how long Frazil keeps trying."""

import contextlib
import re
import socket
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from support.minio import ROLE
from support.proxy import Proxy, answer
from support.stores import S3
from support.streams import ids


@pytest.fixture
def s3():
    with contextlib.closing(S3()) as store:
        yield store


def load(frazil, store, settings, **options):
    frazil.use(store.lake(frazil.dir, settings))
    return frazil.load(frazil.write("a.jsonl", [{"id": 1}]), "--table", "n.t", **options)


def without_host(request):
    """As a proxy passes it on."""
    return replace(request, target=re.sub("^http://[^/]+", "", request.target))


def test_a_proxy_for_s3_alone(frazil, s3):
    with Proxy(s3.proxy.url) as between:
        between.on("", lambda request, forward: forward(without_host(request)))
        role = {"sts.endpoint": s3.proxy.url, "client.assume-role.arn": ROLE}
        load(frazil, s3, role | {"s3.proxy-uri": between.url})
    assert ids(frazil) == [1]
    assert s3.proxy.seen("POST /$")
    passed_on = sorted(without_host(request).line for request in between.requests)
    assert passed_on == sorted(request.line for request in s3.proxy.seen(s3.bucket))


def test_a_host_in_no_proxy_goes_past_the_proxy(frazil, s3):
    with Proxy(s3.proxy.url) as between:
        load(frazil, s3, {"http.proxy": between.url}, env={"no_proxy": "127.0.0.1"})
    assert (ids(frazil), between.connections) == ([1], 0)


def test_a_bucket_by_host_name(frazil, s3):
    """MinIO has no domain here, so the proxy moves the bucket to the path, and signs again."""
    host = f"localhost:{urlsplit(s3.proxy.url).port}"

    def to_path(request, forward):
        target = f"/{s3.bucket}{without_host(request).target}"
        return forward(s3.signed(replace(request, target=target, headers={"host": host})))

    s3.proxy.on("", to_path)
    settings = {"s3.endpoint": f"http://{host}", "s3.proxy-uri": s3.proxy.url}
    settings |= {"s3.path-style-access": None, "s3.force-virtual-addressing": "true"}
    load(frazil, s3, settings)
    assert ids(frazil) == [1]
    assert {request.headers["host"] for request in s3.proxy.requests} == {f"{s3.bucket}.{host}"}


def test_connecting_takes_no_longer_than_it_may(frazil, s3):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # It never answers TLS's greeting.
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        failed = load(frazil, s3, {"s3.endpoint": url, "http.connect-timeout-ms": "200"}, status=2)
    waited = re.search(r"timed out while connecting .*after (\d+) m", failed.stderr)
    assert int(waited[1]) < 9000  # The default is 10,000.


def test_a_call_is_retried_until_its_time_is_up(frazil, s3):
    uploads = s3.proxy.on("PUT .*parquet", answer(503))
    limits = {"http.retry.total-timeout-ms": "1000", "http.retry.min-wait-ms": "200"}
    failed = load(frazil, s3, limits, status=1)
    assert f"gave up after {uploads.hits} attempts" in failed.stderr
    assert uploads.hits <= 6
    assert frazil.count("n.t") == 0
