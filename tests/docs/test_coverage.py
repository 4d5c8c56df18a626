"""No step of the manual is overlooked."""

import importlib
import json
import re
from pathlib import Path

from docs.exemptions import EXEMPT, exempt_steps, steps_with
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


def test_the_build_commands_exist():
    manual = "\n".join((ROOT / name).read_text() for name in PAGES)
    phony = " ".join(re.findall(r"^\.PHONY:(.*)", (ROOT / "Makefile").read_text(), re.MULTILINE))
    code = "\n".join(block.text for name in PAGES for block in blocks(name))
    targets = re.findall(r"`make ([\w-]+)", manual) + re.findall(r"(?m)^make ([\w-]+)", code)
    assert {"demo"} <= set(targets) <= set(phony.split())
    presets = json.loads((ROOT / "CMakePresets.json").read_text())
    for kind in ("configurePresets", "buildPresets"):
        known = {preset["name"] for preset in presets[kind]}
        assert {"debug"} <= set(re.findall(r"--preset (\w+)", code)) <= known
