"""A sink that stands still in a commit while orphan removal takes the files that it has in hand."""

import json
import os
import random
import threading
import time

import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.paths import local_path
from support.proxy import Disconnect
from support.rest import RestProxy
from support.waiting import TIMEOUT, wait_until

PATIENCE = 600
LONG_AGO = time.time() - 10 * 86400


class Stall:
    """A load from a pipe, whose second commit lands but is answered only once `is_released`."""

    def __init__(self, frazil, proxy, table, loses_reply):
        self.frazil, self.loses_reply = frazil, loses_reply
        self.has_landed, self.is_released = threading.Event(), threading.Event()
        flags = ["-", "--table", table, "--format", "json", "--catalog", proxy.url]
        flags += ["--maintenance", "off", "--memory", "64MiB", "--commit-interval", "100ms"]
        flags += ["--set", f"http.timeout-ms={PATIENCE * 1000}"]
        small_files = ["--property", "write.target-file-size-bytes=10000"]
        frazil.run("load", *flags, *small_files, input='{"id": 0, "kind": "a", "note": ""}\nbad\n')
        proxy.on("POST .*/tables/", self.hold)
        self.load = frazil.start("load", *flags)

    def hold(self, request, forward):
        reply = forward(request)
        if b"add-snapshot" in request.body and not self.has_landed.is_set():
            self.has_landed.set()
            self.is_released.wait(PATIENCE)
            if self.loses_reply:
                raise Disconnect
        return reply

    def begin(self, text):
        self.load.feed(text)
        assert self.has_landed.wait(TIMEOUT)

    def remove_a_waiting_file(self, name):
        table = self.frazil.table(name)
        live = {local_path(task.file.file_path) for task in table.scan().plan_files()}

        def whole_files():
            waiting = set(local_path(table.location()).glob("data/*.parquet")) - live
            return [path for path in waiting if path.read_bytes()[4:].endswith(b"PAR1")]

        path = wait_until(whole_files)[0]
        os.utime(path, (LONG_AGO, LONG_AGO))
        self.frazil.sql(f"CALL system.remove_orphan_files('{name}')")
        assert not path.exists()


@pytest.fixture
def proxy(frazil):
    frazil.use(java_rest_lake())
    with RestProxy(frazil.lake) as running:
        yield running


def test_the_batch_behind_a_commit_is_written_again(frazil, proxy):
    table, dice = f"{new_namespace()}.t", random.Random(1)
    rows = [{"id": n, "note": dice.randbytes(40).hex()} for n in range(2, 100_000)]
    stall = Stall(frazil, proxy, table, loses_reply=True)
    stall.begin('{"id": 1}\n')
    feeder = threading.Thread(target=stall.load.feed, args=["\n".join(map(json.dumps, rows))])
    feeder.start()
    stall.remove_a_waiting_file(table)
    stall.is_released.set()
    feeder.join()
    assert "passed for an orphan" in stall.load.wait().stderr
    found = frazil.rows(table, order_by="id")
    assert [row["id"] for row in found[:2]] == [0, 1]
    assert found[2:] == [row | {"kind": None} for row in rows]


def test_a_routed_sink_stops_and_leaves_its_table_whole(frazil, proxy):
    namespace = new_namespace()
    stall = Stall(frazil, proxy, f"{namespace}.t_{{kind}}", loses_reply=False)
    stall.begin('{"id": 1, "kind": "a"}\n')
    stall.remove_a_waiting_file(f"{namespace}.t_a")
    verified = frazil.run("verify", "--namespace", namespace, *frazil.lake.flags, status=1)
    assert "is part of the last batch" in verified.stdout
    stall.is_released.set()
    assert "before the sink's last batch had reached" in stall.load.wait(1).stderr
    assert [row["id"] for row in frazil.rows(f"{namespace}.t_a")] == [0]


def test_lost_dead_letters_are_told_of_and_leave_their_table_whole(frazil, proxy):
    table = f"{new_namespace()}.t"
    stall = Stall(frazil, proxy, table, loses_reply=False)
    stall.begin('{"id": 1}\nbad too\n')
    stall.remove_a_waiting_file(f"{table}_dead_letters")
    stall.is_released.set()
    assert "1 dead letters are lost" in stall.load.wait().stderr
    assert [letter["record"] for letter in frazil.rows(f"{table}_dead_letters")] == [b"bad"]
