"""`frazil.spark.load` on a real master with two workers."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from frazil import FrazilError
from frazil.spark import _divide, _File, _sample, load
from support.bags import bag
from support.cluster import Cluster
from support.docs import find_block
from support.frazil import NO_MACHINE_IDENTITY
from support.paths import BINARY
from support.waiting import wait_until

# The executors' program. Once it has done its work, it takes a trap that a test has laid.
TRAPPED = """#!/bin/sh
{binary} "$@"
status=$?
case "$*" in *--prepare*) step=prepare ;; *) step=sample ;; esac
mv {folder}/fail-$step {folder}/sprung 2>/dev/null && exit 1
mv {folder}/hang-$step-$WORKER {folder}/sprung 2>/dev/null && exec sleep 600
exit $status
"""
SPECULATION = {
    "spark.speculation": "true",
    "spark.speculation.quantile": "0.5",
    "spark.speculation.efficiency.enabled": "false",
}


def write_days(frazil, folder, days):
    rows = [{"id": 10 * day + n, "day": day} for day in range(days) for n in range(3)]
    for day in range(days):
        frazil.write(f"{folder}/{day}.jsonl", rows[3 * day : 3 * day + 3])
    return rows


def hundreds_of_tasks_make_few_commits(frazil, spark):
    rows = write_days(frazil, "many", 232)
    summary = load(spark, "many", table="n.many", task_bytes=1, sort_by="id")
    assert (summary["rows_written"], summary["snapshots"]) == (len(rows), 2)
    assert frazil.rows("n.many", order_by="id") == rows
    assert len(frazil.table("n.many").inspect.files()) == 201
    again = load(spark, "many", table="n.many")
    assert (again["rows_written"], again["snapshots"], again["files_skipped"]) == (0, 0, 232)


def fields_outside_the_sample_and_bad_files(frazil, spark):
    rows = write_days(frazil, "odd", 40)
    frazil.write("odd/0.jsonl", [{"id": -1, "early": 1.5}], append=True)
    frazil.write("odd/7.jsonl", '{"id": -2, "late": "x"}\nbroken\n', append=True)
    frazil.write("odd/3.zip", b"PK\x03\x04")
    with pytest.raises(FrazilError, match=r"(?s)^[^\n]*3\.zip: it is a zip[^\n]*\nThe other"):
        load(spark, ["odd"], table="n.odd", task_bytes=1)
    rows += [{"id": -1, "early": 1.5}, {"id": -2, "late": "x"}]
    nothing = dict.fromkeys(("day", "early", "late"))
    assert bag(frazil.rows("n.odd")) == bag([nothing | row for row in rows])
    assert [letter["record"] for letter in frazil.rows("n.odd_dead_letters")] == [b"broken"]


def the_manuals_example(frazil, spark):
    frazil.write("archive/a.jsonl", [{"id": 1, "at": "2026-03-01T00:00:00Z"}])
    exec(find_block("docs/spark.md", "frazil.spark.load").text, {"spark": spark})
    assert frazil.rows("web.events") == [{"id": 1, "at": datetime(2026, 3, 1, tzinfo=UTC)}]


def test_backfills(frazil, python_module):
    """One test, since the cluster takes most of its time to start."""
    program = frazil.write("trapped", TRAPPED.format(binary=BINARY, folder=frazil.dir))
    program.chmod(0o755)
    sprung = frazil.dir / "sprung"
    with contextlib.ExitStack() as stack:
        cluster = Cluster(frazil.dir, stack, NO_MACHINE_IDENTITY | {"FRAZIL_BINARY": str(program)})
        pool = stack.enter_context(ThreadPoolExecutor())
        spark = stack.enter_context(cluster.session(SPECULATION))
        the_manuals_example(frazil, spark)
        hundreds_of_tasks_make_few_commits(frazil, spark)
        fields_outside_the_sample_and_bad_files(frazil, spark)

        rows = write_days(frazil, "in", 63)
        for number, trap in enumerate(["fail-sample", "fail-prepare", "hang-prepare-0"]):
            frazil.write(trap, "")
            load(spark, "in", table=f"n.t{number}", task_bytes=500)
            sprung.unlink()
            assert frazil.rows(f"n.t{number}", order_by="id") == rows, trap

        spark.stop()
        spark = stack.enter_context(cluster.session({"spark.speculation": "false"}))
        frazil.write("hang-prepare-1", "")
        running = pool.submit(load, spark, "in", table="n.killed", task_bytes=500)
        wait_until(lambda: sprung.exists() or running.done())
        assert not running.done(), running.result()
        cluster.workers[1].close()
        assert running.result()["rows_written"] == len(rows)
        assert frazil.rows("n.killed", order_by="id") == rows


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([5] * 6, [[5, 5]] * 3),
        ([1, 1, 30, 4, 4], [[1, 1], [30], [4, 4]]),
        ([0, 0], [[0, 0]]),
        ([], []),
    ],
)
def test_files_are_divided_by_size_and_keep_their_order(sizes, expected):
    tasks = _divide([_File(b"", size) for size in sizes], 10)
    assert [[file.size for file in task] for task in tasks] == expected


def test_the_sample_spans_the_input_within_its_bytes():
    files = [_File(b"%d" % number, 30 << 20) for number in range(1000)]
    assert [int(file.line) for file in _sample(files)] == [255, 503, 751, 999]
    assert len(_sample([_File(b"", 1 << 40)])) == 1
