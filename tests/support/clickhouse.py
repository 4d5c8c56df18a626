"""ClickHouse as a reader: chDB, at the benchmarks' version, installed on first use."""

import contextlib
import json
import re
import sys
from pathlib import Path
from typing import Any

from support.frazil import Frazil
from support.installs import installed, run_tool
from support.minio import REGION
from support.paths import ROOT
from support.process import Process

PROGRAM = "import chdb, sys; print(chdb.query(sys.argv[1], 'JSONEachRow'), end='')"


def rows(frazil: Frazil, query: str) -> list[dict[str, Any]]:
    """In a process of its own, with the clean environment that Frazil gets."""
    pins = re.findall(r"(?m)^chdb.*", (ROOT / "bench/requirements.txt").read_text())

    def install(folder: Path) -> None:
        place = ["--python", sys.executable, "--target", folder]
        run_tool("uv", "pip", "install", "--no-deps", *place, *pins)

    packages = installed("chdb", " ".join(pins), install)
    env = frazil.env | {"PYTHONPATH": str(packages), "AWS_DEFAULT_REGION": REGION}
    command = [sys.executable, "-c", PROGRAM, query]
    with contextlib.closing(Process(command, cwd=frazil.dir, env=env)) as process:
        return [json.loads(line) for line in process.wait().stdout.splitlines()]
