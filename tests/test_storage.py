"""The contract that every store keeps, as warehouse and as input; and each cloud's faults."""

import contextlib
import gzip
import re
import threading
from dataclasses import replace

import pytest

from support.inputs import json_lines
from support.proxy import Response, answer, lose_reply, lose_request
from support.stores import CLOUDS, S3, Azure, Disk, Google, write_noise
from support.streams import ids

QUICK_RETRIES = {"http.retry.min-wait-ms": "1", "http.retry.max-wait-ms": "5"}


def lines(*numbers):
    return json_lines({"id": n} for n in numbers).encode()


@pytest.fixture
def store(request, frazil):
    kind = CLOUDS.get(request.param)
    with contextlib.closing(kind() if kind else Disk(frazil.dir / "disk")) as store:
        frazil.use(store.lake(frazil.dir, QUICK_RETRIES))
        yield store


def on(*names):
    return pytest.mark.parametrize("store", names, indirect=True)


@on("disk", *CLOUDS)
class TestContract:
    def test_creates_appends_and_replaces(self, frazil, store):
        frazil.load(frazil.write("a.jsonl", lines(1, 2)), "--table", "n.t")
        frazil.load("a.jsonl", frazil.write("b.jsonl", lines(3)), "--table", "n.t")
        assert ids(frazil) == [1, 2, 3]
        frazil.load("b.jsonl", "--table", "n.t", "--mode", "replace")
        assert ids(frazil) == [3]
        assert all(key.startswith("warehouse/n/t/") for key in store.names())

    def test_writes_and_reads_a_file_of_several_parts(self, frazil, store):
        rows = write_noise(frazil.dir / "a.parquet")
        frazil.load("a.parquet", "--table", "n.t", "--memory", "64MiB")
        assert frazil.rows("n.t", order_by="id") == rows
        [written] = [key for key in store.names() if key.endswith(".parquet")]
        frazil.load(f"{store.root}/{written}", "--table", "n.u", "--memory", "64MiB")
        assert frazil.rows("n.u", order_by="id") == rows

    def test_keeps_odd_partition_values_in_the_hashed_layout(self, frazil, store):
        values = ["a b", "a+b", "50%", "é/ü", "x&y=z?#", "<'\">", ".."]
        frazil.write("a.jsonl", [{"id": i, "k": k} for i, k in enumerate(values)])
        hashed = ["--property", "write.object-storage.enabled=true"]
        frazil.load("a.jsonl", "--table", "n.t", "--partition-by", "k", *hashed)
        assert [row["k"] for row in frazil.rows("n.t", order_by="id")] == values
        layout = re.compile(r"warehouse/n/t/data/([01]{4}/){3}[01]{8}/k=[^/]+/[^/]+\.parquet")
        assert len([key for key in store.names() if layout.fullmatch(key)]) == len(values)

    def test_deletes_old_metadata(self, frazil, store):
        tidy = ["--property", "write.metadata.delete-after-commit.enabled=true"]
        tidy += ["--property", "write.metadata.previous-versions-max=1"]
        for i in range(4):
            frazil.load(frazil.write(f"{i}.jsonl", lines(i)), "--table", "n.t", *tidy)
        assert len([key for key in store.names() if key.endswith(".metadata.json")]) == 2
        assert ids(frazil) == [0, 1, 2, 3]

    def test_loads_a_folder_once(self, frazil, store):
        names = ["a b.jsonl", "a+b.jsonl", "50%25.jsonl", "deep/é&<x>=#.jsonl"]
        for i, name in enumerate(names):
            store.put(f"logs/{name}", lines(i))
        store.put("logs/packed.jsonl.gz", gzip.compress(lines(4)))
        store.put("logs/empty.jsonl", b"")
        store.put("logs/_SUCCESS", b"done")
        store.put("logs-old/a.jsonl", lines(-1))
        frazil.load(f"{store.root}/logs/", "--table", "n.t")
        assert ids(frazil) == [0, 1, 2, 3, 4]

        store.put("logs/a b.jsonl", lines(0, 5))
        store.put("logs/new.jsonl", lines(6))
        assert frazil.load(f"{store.root}/logs", "--table", "n.t")["records"] == 2
        assert frazil.load(f"{store.root}/logs/a+b.jsonl", "--table", "n.t")["records"] == 0
        assert ids(frazil) == [0, 1, 2, 3, 4, 5, 6]

    def test_loads_a_glob_and_names_what_is_missing(self, frazil, store):
        for i, name in enumerate(["a/1.jsonl", "a/2.txt", "b/c/3.jsonl"]):
            store.put(f"logs/{name}", lines(i))
        frazil.load(f"{store.root}/logs/**/*.jsonl", "--table", "n.t")
        assert ids(frazil) == [0, 2]
        failed = frazil.load(f"{store.root}/logs/nothing", "--table", "n.t", status=1)
        assert "logs/nothing" in failed.stderr

    def test_refuses_the_folder_of_a_delta_table(self, frazil, store):
        store.put("delta/_delta_log/0.json", lines(0))
        store.put("delta/1.jsonl", lines(1))
        assert "Delta Lake" in frazil.load(f"{store.root}/delta", "--table", "n.t", status=1).stderr
        assert not frazil.exists("n.t")

    def test_keeps_the_values_in_partition_folders(self, frazil, store):
        store.put("logs/k=a%2Fb/1.jsonl", lines(1))
        frazil.load(f"{store.root}/logs", "--table", "n.t")
        assert frazil.rows("n.t") == [{"id": 1, "k": "a/b"}]

    def test_leaves_its_own_warehouse_out_of_the_input(self, frazil, store):
        store.put("a.jsonl", lines(1))
        for _ in range(2):
            frazil.load(store.root, "--table", "n.t")
        assert ids(frazil) == [1]


@on(*CLOUDS)
class TestClouds:
    def test_reads_every_page_of_a_listing(self, frazil, store):
        for i in range(5):
            store.put(f"logs/{i} &.jsonl", lines(i))
        store.proxy.on(store.listing, lambda request, forward: forward(store.in_pages(request)))
        frazil.load(f"{store.root}/logs/", "--table", "n.t")
        assert ids(frazil) == [0, 1, 2, 3, 4]
        assert len(store.proxy.seen(store.listing)) >= 3

    def test_fetches_small_files_side_by_side_and_once(self, frazil, store):
        for i in range(8):
            store.put(f"logs/{i}.jsonl", lines(i))
        store.proxy.on("GET .*jsonl", when_all_have_come(8))
        frazil.load(f"{store.root}/logs/", "--table", "n.t")
        assert ids(frazil) == list(range(8))
        assert len(store.proxy.seen("GET .*jsonl")) == 8

    def test_retries_transient_faults_and_logs_them_once(self, frazil, store):
        rows = write_noise(frazil.dir / "a.parquet")
        store.proxy.on("(PUT|POST) .*avro", lose_request, times=1)
        store.proxy.on("(PUT|POST) .*avro", answer(429), times=1)
        store.proxy.on("(PUT|POST) .*avro", answer(503), times=2)
        assert frazil.load("a.parquet", "--table", "n.u").stderr.count("trying again") == 1
        store.proxy.on(store.part, answer(500), times=2)
        frazil.load("a.parquet", "--table", "n.t")
        assert frazil.rows("n.t", order_by="id") == rows

    def test_commits_nothing_while_parts_fail(self, frazil, store):
        write_noise(frazil.dir / "a.parquet")
        store.proxy.on(store.part, answer(503))
        few = ["--set", "http.retry.num-retries=2"]
        failed = frazil.load("a.parquet", "--table", "n.t", *few, status=1)
        assert re.search("gave up after 3 attempts: cannot write .*parquet", failed.stderr)
        assert frazil.count("n.t") == 0
        assert not [key for key in store.names() if key.endswith(".parquet")]
        if isinstance(store, S3):
            assert "Uploads" not in store.minio.s3.list_multipart_uploads(Bucket=store.bucket)

    def test_refuses_an_object_that_is_replaced_while_it_is_read(self, frazil, store):
        def padded(letter):
            return b"".join(b'{"id": %d, "a": "%s"}\n' % (i, letter * 999) for i in range(2000))

        def replace_after(request, forward):
            response = forward(request)
            store.put("a.jsonl", padded(b"y"))
            return response

        store.put("a.jsonl", padded(b"x"))
        store.proxy.on(r"GET .*a\.jsonl", replace_after, times=1)
        failed = frazil.load(f"{store.root}/*.jsonl", "--table", "n.t", "--memory=16MiB", status=1)
        assert "replaced while it was being read" in failed.stderr
        assert frazil.count("n.t") == 0

    def test_names_a_missing_bucket(self, frazil, store):
        root = store.root.replace(store.bucket, "no-such")
        failed = frazil.load(f"{root}/logs/", "--table", "n.t", status=2)
        assert re.search("no-such does not exist .*Check its name", failed.stderr)
        assert len(store.proxy.requests) == 1

    def test_is_not_fooled_by_another_kind_of_server(self, frazil, store):
        store.proxy.on("", answer(200, b"<html>Welcome</html>"))
        failed = frazil.load(frazil.write("a.jsonl", lines(1)), "--table", "n.t", status=2)
        assert "the reply is not" in failed.stderr
        assert not frazil.exists("n.t")


def when_all_have_come(count):
    barrier = threading.Barrier(count, timeout=20)

    def handle(request, forward):
        barrier.wait()
        return forward(request)

    return handle


@on("minio", "azurite")
def test_sends_parts_side_by_side(frazil, store):
    rows = write_noise(frazil.dir / "a.parquet")
    store.proxy.on(store.part, when_all_have_come(3))
    frazil.load("a.parquet", "--table", "n.t")
    assert frazil.rows("n.t", order_by="id") == rows


@on("minio")
def test_holds_one_part_at_a_time_in_a_small_budget(frazil, store):
    rows = write_noise(frazil.dir / "a.parquet", 21)
    alone = threading.Lock()

    def handle(request, forward):
        assert alone.acquire(blocking=False), "two parts were on their way"
        try:
            return forward(request)
        finally:
            alone.release()

    store.proxy.on(store.part, handle)
    frazil.load("a.parquet", "--table", "n.t", "--memory", "128MiB")
    assert frazil.rows("n.t", order_by="id") == rows


@on("minio", "azurite")
def test_sends_a_damaged_part_again(frazil, store):
    rows = write_noise(frazil.dir / "a.parquet")

    def damage(request, forward):
        response = forward(replace(request, body=request.body[:-1] + bytes([request.body[-1] ^ 1])))
        assert response.status == 400
        if isinstance(store, Azure):  # Azurite has a code of its own.
            return Response(400, b"", {"x-ms-error-code": "Md5Mismatch"})
        return response

    store.proxy.on(store.part, damage, times=1)
    frazil.load("a.parquet", "--table", "n.t")
    assert frazil.rows("n.t", order_by="id") == rows


@on("minio", "azurite")
def test_survives_a_lost_reply_to_the_last_step(frazil, store):
    rows = write_noise(frazil.dir / "a.parquet")
    store.proxy.on(store.last_step, lose_reply, times=1)
    frazil.load("a.parquet", "--table", "n.t")
    assert frazil.rows("n.t", order_by="id") == rows


def s3_error(code):
    return f"\n  <Error><Code>{code}</Code><Message>Sorry.</Message></Error>".encode()


@on("minio")
class TestStatus200OnTheLastStep:
    @pytest.mark.parametrize("body", [s3_error("InternalError"), b"  \n"], ids=["error", "cut"])
    def test_is_retried(self, frazil, store, body):
        rows = write_noise(frazil.dir / "a.parquet")
        store.proxy.on(store.last_step, answer(200, body), times=2)
        frazil.load("a.parquet", "--table", "n.t")
        assert frazil.rows("n.t", order_by="id") == rows
        assert len(store.proxy.seen(store.last_step)) == 3

    @pytest.mark.parametrize("code", ["InvalidPart", "NoSuchUpload"])
    def test_fails_the_load(self, frazil, store, code):
        rows = write_noise(frazil.dir / "a.parquet")
        store.proxy.on(store.last_step, answer(200, s3_error(code)), times=1)
        assert "cannot write" in frazil.load("a.parquet", "--table", "n.t", status=1).stderr
        assert frazil.count("n.t") == 0
        assert "Uploads" not in store.minio.s3.list_multipart_uploads(Bucket=store.bucket)
        frazil.load("a.parquet", "--table", "n.t")
        assert frazil.rows("n.t", order_by="id") == rows


@on("fake-gcs")
def test_sends_the_rest_of_a_part_that_google_kept_half_of(frazil, store: Google):
    rows = write_noise(frazil.dir / "a.parquet")

    def keep_half(request, forward):
        half = len(request.body) // 2
        headers = request.headers | {"content-range": f"bytes 0-{half - 1}/*"}
        return forward(replace(request, headers=headers, body=request.body[:half]))

    store.proxy.on(store.part, keep_half, times=1)
    frazil.load("a.parquet", "--table", "n.t")
    assert frazil.rows("n.t", order_by="id") == rows
    assert len(store.proxy.seen(store.part)) == 4


@on("azurite")
def test_reads_a_hierarchical_account_by_its_full_name(frazil, store):
    store.put("logs", b"", {"x-ms-meta-hdi_isfolder": "true"})
    store.put("logs/a.jsonl", lines(1))
    source = f"abfss://{store.bucket}@frazil.dfs.core.windows.net/logs"
    frazil.load(source, "--table", "n.t")
    assert ids(frazil) == [1]


@on("minio")
def test_follows_a_prefix(frazil, store):
    store.put("logs/1.jsonl", lines(1))
    source = f"{store.root}/logs/"
    follower = frazil.start_load(source, "--table", "n.t", "--follow", "--commit-interval", "50ms")
    follower.until(lambda: frazil.count("n.t") == 1)
    store.put("logs/0.jsonl", lines(0))
    follower.until(lambda: frazil.count("n.t") == 2)
    follower.stop()
    assert ids(frazil) == [0, 1]


@on("minio")
def test_java_reads_a_table_in_s3(frazil, store):
    frazil.write("a.jsonl", [{"id": 1, "k": "a b+c"}])
    frazil.load("a.jsonl", "--table", "n.t", "--partition-by", "k")
    assert [(row["id"], row["k"]) for row in frazil.rows("n.t", "java")] == [(1, "a b+c")]


@pytest.mark.parametrize(
    ("store", "schemes"),
    [("minio", ["s3a", "s3n"]), ("azurite", ["abfss", "wasb", "wasbs"]), ("fake-gcs", ["gcs"])],
    indirect=["store"],
)
def test_other_schemes_name_the_same_store(frazil, store, schemes):
    for number, scheme in enumerate(schemes):
        store.put(f"{scheme}.jsonl", lines(number))
    frazil.load(*(f"{name}://{store.bucket}/{name}.jsonl" for name in schemes), "--table", "n.t")
    assert ids(frazil) == list(range(len(schemes)))
