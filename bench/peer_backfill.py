"""Frazil's backfill on a local Spark. Usage: peer_backfill.py FOLDER WAREHOUSE.

It reports the CPU time of the driver, the JVM, Python's workers and every run of Frazil. The
workers' parent never waits for them, so the kernel's total for this process would leave them out.
Their memory is not measured.
"""

import contextlib
import math
import os
import sys
from collections import defaultdict
from pathlib import Path

from pyspark.sql import SparkSession

import frazil.spark
from measure import report_own

SETTINGS = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}


def cpu_seconds_of_family() -> float:
    """Of this process, its living descendants, and those that have ended and were waited for."""
    ticks: dict[int, int] = {}
    children = defaultdict(list)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has ended.
            fields = (process / "stat").read_text().rpartition(")")[2].split()
            ticks[int(process.name)] = sum(map(int, fields[11:15]))
            children[int(fields[1])].append(int(process.name))

    def total(process: int) -> int:
        return ticks[process] + sum(map(total, children[process]))

    return total(os.getpid()) / os.sysconf("SC_CLK_TCK")


def main(folder: str, warehouse: str) -> None:
    builder = SparkSession.builder.master("local[2]")  # As SparkSql.java has it.
    with builder.config(map=dict(SETTINGS)).getOrCreate() as spark:
        frazil.spark.load(spark, folder, table="bench.clicks", warehouse=warehouse)
        report_own(Path(warehouse), cpu_seconds=cpu_seconds_of_family(), peak_mib=math.nan)


if __name__ == "__main__":
    main(*sys.argv[1:])
