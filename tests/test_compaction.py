"""Automatic compaction, beside the writer's own commits and those of others."""

import io
import random
import threading

import pyarrow.parquet as pq
import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.paths import local_path
from support.proxy import Proxy, answer, lose_reply
from support.rest import COMMIT, RestProxy, store_settings
from support.upkeep import Stream, files_in, jobs, load_each, property_flags, totals
from support.waiting import TIMEOUT

CHANGES = ("--envelope", "debezium", "--key", "id")
FEW_SNAPSHOTS = property_flags({"frazil.upkeep.max-snapshots": 10})  # They are quick to audit.


def put(key, value, **others):
    return {"op": "u", "after": {"id": key, "v": value} | others}


def delete(key):
    return {"op": "d", "before": {"id": key}}


def values(frazil, table, reader="java"):
    rows = frazil.rows(table, reader)
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row["v"] for row in rows}


@pytest.mark.parametrize("version", [1, 2, 3])
def test_short_loads_compact_and_keep_the_rows_in_order(frazil, version):
    frazil.java.create("n.t", {"id": "long"}, version=version)
    log = load_each(frazil, ([{"id": n}] for n in range(8)))
    assert "compacted 8 data files into 1" in log
    assert totals(frazil, "n.t")["data"] == 1
    assert frazil.table("n.t").current_snapshot().summary.operation.value == "replace"
    assert not [key for key in frazil.table("n.t").properties if "lease" in key]
    for reader in ("pyiceberg", "duckdb", "java"):
        # Version 1 does not number its commits.
        rows = frazil.rows("n.t", reader, order_by="id" if version == 1 else None)
        assert rows == [{"id": n} for n in range(8)]
    if version == 3:
        rows = frazil.java.rows("n.t", lineage=True)
        lineage = [(row["_row_id"], row["_last_updated_sequence_number"]) for row in rows]
        assert lineage == [(n, n + 1) for n in range(8)]
    assert frazil.load("a.jsonl", "--table", "n.t")["records"] == 0


@pytest.mark.parametrize(
    "flag", ["--maintenance=off", "--property=frazil.upkeep.compaction.enabled=false"]
)
def test_it_can_be_turned_off(frazil, flag):
    load_each(frazil, ([{"id": n}] for n in range(9)), flag)
    assert totals(frazil, "n.t")["data"] == 9


def test_a_wrong_property_is_refused(frazil):
    frazil.write("a.jsonl", [{"id": 1}])
    flags = ("--table", "n.t", "--property=frazil.upkeep.max-snapshots=few")
    assert "frazil.upkeep.max-snapshots" in frazil.load("a.jsonl", *flags, status=2).stderr


def test_partitions_and_the_sort_order_are_kept(frazil):
    rng = random.Random(1)
    batches = [[{"p": p, "x": rng.random()} for p in "aab"] for _ in range(8)]
    load_each(frazil, batches, "--partition-by", "p", "--sort-by", "x")
    tasks = list(frazil.table("n.t").scan().plan_files())
    assert sorted(task.file.partition[0] for task in tasks) == ["a", "b"]
    for task in tasks:
        wanted = [
            row["x"] for batch in batches for row in batch if row["p"] == task.file.partition[0]
        ]
        found = pq.read_table(local_path(task.file.file_path), partitioning=None)
        assert found["x"].to_pylist() == sorted(wanted)
        assert task.file.sort_order_id == 1


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_are_folded_in_past_a_share_of_the_rows(frazil, version):
    flags = ("--key", "id", "--format-version", version)
    batches = [[{"id": n, "v": v} for n in range(count)] for v, count in enumerate([9000, 2000])]
    load_each(frazil, batches, *flags)
    assert totals(frazil, "n.t")["deletes"] == 1
    load_each(frazil, [[{"id": n, "v": 2} for n in range(2000, 3000)]], *flags)
    assert totals(frazil, "n.t") | {"data": 1, "deletes": 0} == totals(frazil, "n.t")
    assert values(frazil, "n.t") == {
        n: 1 if n < 2000 else 2 if n < 3000 else 0 for n in range(9000)
    }


@pytest.mark.parametrize(("percent", "delete_files"), [(20, 0), (21, 1)])
def test_that_share_is_a_property(frazil, percent, delete_files):
    batches = [[{"id": n, "v": v} for n in range(count)] for v, count in enumerate([5000, 1000])]
    share = property_flags({"frazil.upkeep.deleted-percent": percent})
    load_each(frazil, batches, "--key", "id", *share)
    assert totals(frazil, "n.t")["deletes"] == delete_files
    assert values(frazil, "n.t") == {n: int(n < 1000) for n in range(5000)}


def test_equality_deletes_do_not_pile_up(frazil):
    model = dict.fromkeys(range(20_000), 0)
    flags = ("--key", "id", "--deletes", "equality")
    load_each(frazil, [[{"id": n, "v": 0} for n in model]], *flags)
    stream = Stream(frazil, "n.t", *flags)
    for number in range(1, 41):
        model[number * 7] = number
        stream.commit([{"id": number * 7, "v": number}])
    stream.finish()
    assert "delete-files" in jobs(frazil, "n.t")
    assert totals(frazil, "n.t")["deletes"] < 20
    assert values(frazil, "n.t") == model


def test_manifests_are_merged_where_no_file_is(frazil):
    stream = Stream(frazil, "n.t", "--partition-by", "id")
    for number in range(20):
        stream.commit([{"id": number}])
    stream.finish()
    assert jobs(frazil, "n.t") == ["manifests"]
    assert totals(frazil, "n.t")["manifests"] <= 5
    assert frazil.rows("n.t", "java", where="id = 3") == [{"id": 3}]
    assert frazil.rows("n.t", order_by="id") == [{"id": n} for n in range(20)]


def test_three_hundred_small_upsert_loads(frazil):
    rng = random.Random(300)
    model = {}
    for number in range(300):
        batch = {rng.randrange(5000): number for _ in range(rng.randint(1, 60))}
        model |= batch
        records = "".join(f'{{"id": {key}, "v": {number}}}\n' for key in batch)
        frazil.load("-", "--table", "n.t", "--key", "id", *FEW_SNAPSHOTS, input=records)
        if number % 20 == 19:
            found = totals(frazil, "n.t")
            assert found["data"] + found["deletes"] <= 40
            assert found["manifests"] <= 30
    assert values(frazil, "n.t", "pyiceberg") == model


def test_routed_tables_and_dead_letters_are_kept_too(frazil):
    stream = frazil.start_load("-", "--table", "n.{kind}", "--commit-interval", "1ms")
    for number in range(1, 9):
        stream.feed(f'{{"kind": "a", "id": {number}}}\n{{broken\n')
        stream.until(lambda number=number: frazil.count("n.a") == number)
    stream.wait()
    (letters,) = (".".join(name) for name in frazil.lake.embedded_tables() if "dead" in name[-1])
    assert totals(frazil, "n.a")["data"] == totals(frazil, letters)["data"] == 1
    assert [row["id"] for row in frazil.rows("n.a")] == list(range(1, 9))
    assert [row["record"] for row in frazil.rows(letters)] == [b"{broken"] * 8


def test_a_failure_is_a_warning_and_leaves_nothing(frazil):
    load_each(frazil, ([{"id": n}] for n in range(7)))
    data = frazil.warehouse / "n/t/data"
    damaged = min(files_in(data))
    whole = damaged.read_bytes()
    damaged.write_bytes(bytes(len(whole)))
    log = load_each(frazil, [[{"id": 7}]])
    assert "the upkeep of table n.t failed" in log
    assert damaged.name in log
    assert len(files_in(data)) == 8
    damaged.write_bytes(whole)
    assert frazil.rows("n.t", order_by="id") == [{"id": n} for n in range(8)]


class Paused:
    """Holds each upload of a data file with many rows, which only compaction writes here."""

    def __init__(self, frazil, store, catalog):
        self.frazil, self.store, self.catalog = frazil, store, catalog
        self.table = f"{new_namespace()}.t"
        self.arrived = threading.Semaphore(0)
        self.gate = threading.Semaphore(0)
        self.is_open = False
        self.model = {}
        store.on("PUT .*parquet", self.handle)

    def handle(self, request, forward):
        file = pq.ParquetFile(io.BytesIO(request.body))
        if not self.is_open and "v" in file.schema.names and file.metadata.num_rows > 6:
            self.arrived.release()
            assert self.gate.acquire(timeout=TIMEOUT)
        return forward(request)

    def commit(self, stream, *changes):
        for change in changes:
            if change["op"] == "d":
                self.model.pop(change["before"]["id"], None)
            else:
                self.model[change["after"]["id"]] = change["after"]["v"]
        stream.commit(changes)

    def start(self, *flags):
        """Commits the keys 10, 20 ... 240, three at a time, and waits until compaction has read."""
        stream = Stream(self.frazil, self.table, *CHANGES, *flags)
        for first in range(10, 250, 30):
            self.commit(
                stream, *(put(key, "old", p=key % 20) for key in range(first, first + 30, 10))
            )
        assert self.arrived.acquire(timeout=TIMEOUT)
        return stream

    def release(self):
        self.is_open = True
        self.gate.release(100)

    def jobs(self):
        return jobs(self.frazil, self.table)

    def check(self):
        assert values(self.frazil, self.table) == self.model


@pytest.fixture
def paused(frazil, minio):
    with Proxy(minio.url) as store, RestProxy(java_rest_lake(minio)) as catalog:
        frazil.use(catalog.lake(minio.properties | store_settings(store)))
        holder = Paused(frazil, store, catalog)
        yield holder
        holder.release()


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--format-version", 3),
        ("--deletes", "equality"),
        ("--partition-by", "p", "--sort-by", "id desc"),
    ],
    ids=["v2", "v3", "equality", "sorted"],
)
def test_deletes_that_arrive_meanwhile_reach_the_new_files(paused, flags):
    stream = paused.start(*flags)
    paused.commit(stream, delete(20), put(30, "new", p=10))
    paused.commit(stream, delete(40), delete(50), put(60, "new", p=10))  # All of one file.
    paused.release()
    stream.until(paused.jobs)
    paused.check()
    paused.commit(stream, put(10, "last", p=0), delete(240))
    stream.finish()
    paused.check()


def test_copy_on_write_never_gets_a_delete_file(frazil, paused):
    stream = paused.start("--deletes", "none")
    paused.commit(stream, delete(20), put(30, "new"))
    paused.release()
    stream.finish()
    paused.check()
    assert paused.jobs() == ["data-files"]
    snapshots = frazil.table(paused.table).snapshots()
    assert {snapshot.summary["total-delete-files"] for snapshot in snapshots} == {"0"}


def test_another_engines_deletes_arrive_meanwhile(frazil, paused):
    stream = paused.start()
    frazil.java.delete_positions(paused.table, "id < 50", per_partition=True)
    frazil.java.delete_keys(paused.table, ["id"], [{"id": 100}])
    paused.model = {key: v for key, v in paused.model.items() if key >= 50 and key != 100}
    paused.release()
    stream.until(paused.jobs)
    stream.finish()
    paused.check()


def test_a_rollback_meanwhile_brings_no_row_back(frazil, paused):
    stream = paused.start()
    fourth = sorted(frazil.table(paused.table).snapshots(), key=lambda one: one.sequence_number)[3]
    frazil.java.rollback(paused.table, fourth.snapshot_id)
    paused.model = {key: v for key, v in paused.model.items() if key <= 120}
    paused.release()
    stream.finish()
    paused.check()


def test_slow_compaction_lands_while_ingestion_goes_on(frazil, paused):
    rng = random.Random(2)
    stream = paused.start()
    counts = []
    for cycle in range(1, 5):
        for number in range(12):
            keys = rng.sample(range(10, 900, 10), 3)
            paused.commit(stream, *(put(key, f"{cycle}.{number}") for key in keys))
        paused.gate.release()
        stream.until(lambda cycle=cycle: paused.jobs().count("data-files") >= cycle)
        counts.append(totals(frazil, paused.table)["data"])
        assert paused.arrived.acquire(timeout=TIMEOUT)
    paused.release()
    stream.finish()
    paused.check()
    assert max(counts) <= 16


def test_only_one_process_compacts(frazil, paused):
    first = paused.start()
    other = Stream(frazil, paused.table, *CHANGES)
    for key in range(1, 10):
        paused.commit(other, put(key, "other"))
    assert "compacted" not in other.finish()
    assert not paused.arrived.acquire(blocking=False)
    paused.release()
    first.finish()
    paused.check()


def test_a_lost_reply_keeps_the_new_files(frazil, paused):
    stream = paused.start()
    paused.catalog.on(COMMIT, lose_reply, times=1)
    paused.release()
    assert "failed" not in stream.finish()
    assert paused.jobs() == ["data-files"]
    paused.check()


def test_a_refused_commit_leaves_no_file(frazil, minio, paused):
    stream = paused.start()
    paused.catalog.on(COMMIT, answer(400), times=1)
    paused.release()
    stream.until(lambda: "the upkeep of table" in stream.process.stderr)
    stream.process.stop()
    location = frazil.table(paused.table).location()
    bucket, _, prefix = location.removeprefix("s3://").partition("/")
    assert sum(key.startswith(f"{prefix}/data/") for key in minio.keys_in(bucket)) == 8
    paused.check()
