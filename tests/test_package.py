"""The archive, the wheel and an install from git, where the build and its environment are hidden.

`make test-package` runs these.
"""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from support.paths import CACHE, ROOT, TOOLS

DIST = Path(os.environ.get("FRAZIL_DIST", "")).resolve()
PYTHON = shutil.which("python3", path=os.defpath)  # The system's, and not conda's.
ROWS = [{"id": 1, "at": "2026-03-01T00:00:00Z"}, {"id": 2, "at": "2026-03-02T00:00:00Z"}]
QUERY = "SELECT id, day(timezone('Asia/Tokyo', \"at\")) AS day FROM n.t ORDER BY id"
FROM_PYTHON = """
import frazil, frazil.spark, pyarrow
frazil.load(pyarrow.table({"id": [3]}), table="n.t")
print(frazil.sql("SELECT sum(id)::int FROM n.t")[0][0])
"""

pytestmark = pytest.mark.skipif("FRAZIL_DIST" not in os.environ, reason="run make test-package")


def run_elsewhere(folder, *command):
    """In a mount namespace of its own, with an empty environment."""
    hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec env -i "$@"'
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, "sh", CACHE, ROOT]
    done = subprocess.run([*isolated, *command], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_the_command(frazil, program):
    frazil.write("a.jsonl", ROWS)
    run_elsewhere(frazil.dir, program, "load", "a.jsonl", "--table", "n.t")
    output = run_elsewhere(frazil.dir, program, "sql", QUERY, "--output", "json")
    assert [json.loads(line) for line in output.splitlines()] == [
        {"id": 1, "day": 1},
        {"id": 2, "day": 2},
    ]
    assert [row["id"] for row in frazil.rows("n.t", order_by="id")] == [1, 2]


def test_the_archive(frazil):
    [archive] = DIST.glob("*.tar.gz")
    with tarfile.open(archive) as packed:
        packed.extractall(frazil.dir / "any folder", filter="data")
    [top] = (frazil.dir / "any folder").iterdir()
    (frazil.dir / "link").symlink_to(top / "bin/frazil")
    check_the_command(frazil, frazil.dir / "link")
    assert [path for path in top.glob("*/*.so*") if bytes(CACHE) in path.read_bytes()] == []
    licences = {path.name.rpartition("-")[0] for path in (top / "licenses").iterdir()}
    assert {"libarrow", "libduckdb", "libstdcxx", "nlohmann_json", "openssl", "preact"} <= licences


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_pip_installs_it(frazil, origin):
    [wanted] = DIST.glob("*.whl") if origin == "wheel" else [f"git+file://{ROOT}"]
    python = frazil.dir / "venv/bin/python"
    subprocess.run([TOOLS / "uv", "venv", "--seed", "-p", PYTHON, python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", wanted], check=True)
    check_the_command(frazil, python.with_name("frazil"))
    assert run_elsewhere(frazil.dir, python, "-c", FROM_PYTHON) == "6\n"
