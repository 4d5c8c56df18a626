"""No step of the manual is overlooked."""

import importlib
import json
import re
import shlex
from pathlib import Path

from docs.exemptions import EXEMPT, RUN_ELSEWHERE, exempt_steps, steps_with
from docs.following import FOLLOWED
from support.docs import PAGES, blocks
from support.paths import ROOT


def test_each_block_is_followed_or_exempt():
    for path in Path(__file__).parent.glob("test_*.py"):  # Each adds to FOLLOWED.
        importlib.import_module(f"docs.{path.stem}")
    unclaimed = [block for name in PAGES for block in blocks(name) if block not in FOLLOWED]
    assert [block for block in unclaimed if set(block.steps) - exempt_steps(block.page)] == []


def test_no_exemption_is_stale():
    assert [key for key in EXEMPT if len(steps_with(*key)) != 1] == []


def make_targets():
    lines = re.findall(r"(?m)^\.PHONY:(.*)", (ROOT / "Makefile").read_text())
    return set(" ".join(lines).split())


def exists(runner):
    if runner.startswith("make "):
        return runner.removeprefix("make ") in make_targets()
    path, name = runner.split("::")
    return f"\ndef {name}(" in (ROOT / path).read_text()


def test_what_runs_a_step_elsewhere_exists():
    assert [runner for runner in RUN_ELSEWHERE.values() if not exists(runner)] == []


def test_the_build_commands_exist():
    manual = "\n".join((ROOT / name).read_text() for name in PAGES)
    code = "\n".join(block.text for name in PAGES for block in blocks(name))
    targets = re.findall(r"`make ([\w-]+)", manual) + re.findall(r"(?m)^make ([\w-]+)", code)
    assert {"demo"} <= set(targets) <= make_targets()
    presets = json.loads((ROOT / "CMakePresets.json").read_text())
    for kind in ("configurePresets", "buildPresets"):
        known = {preset["name"] for preset in presets[kind]}
        assert {"debug"} <= set(re.findall(r"--preset (\w+)", code)) <= known


def test_the_benchmarks_and_their_flags_exist():
    """By its text, since the benchmarks have a Python of their own."""
    program = (ROOT / "bench/run.py").read_text()
    (command,) = steps_with("docs/performance.md", "BENCH=")
    arguments = shlex.split(command, comments=True)[-1].removeprefix("BENCH=").split()
    assert [word for word in arguments if not word.isdigit() and f'"{word}"' not in program] == []
