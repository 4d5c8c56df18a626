"""Runs clang-tidy on each source file that has changed since it last passed.

A pass is remembered under a hash of the file, the project headers that it reaches, its flags, the
checks and the installed libraries. None of these names the checkout's folder, so clones share it.
"""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = [ROOT / "src", ROOT / "tests"]
ENVIRONMENT = Path(sys.prefix)

# Parsing these for each file would take most of the time, so they are precompiled.
# More would be slower: bugprone-use-after-move loads all that is precompiled.
COMMON_HEADERS = """
    algorithm chrono condition_variable filesystem functional future map memory mutex optional set
    span sstream string thread unordered_map unordered_set variant vector
    arrow/array.h arrow/record_batch.h arrow/result.h arrow/type.h
""".split()
TEST_HEADERS = [*COMMON_HEADERS, "gmock/gmock.h"]


@dataclass(frozen=True)
class Unit:
    path: Path
    flags: tuple[str, ...]

    @property
    def is_test(self) -> bool:
        return self.path.name.endswith("_test.cc")


def toolchain_flags() -> list[str]:
    """Points clang at the standard library that GCC builds with."""

    def ask_gcc(question: str) -> str:
        return subprocess.check_output([ENVIRONMENT / "bin/g++", question], text=True).strip()

    gcc = Path(ask_gcc("-print-libgcc-file-name")).parent
    return [
        *("--no-default-config", f"--gcc-install-dir={gcc}"),
        *(f"--sysroot={ask_gcc('-print-sysroot')}", "-isystem", str(ENVIRONMENT / "include")),
        *("-std=c++23", "-w"),  # Warnings are GCC's job.
    ]


def read_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if any(path.is_relative_to(folder) for folder in FOLDERS):
            words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
            flags = [word for word in words if word.startswith(("-D", "-isystem"))]
            units.append(Unit(path, tuple(flags)))
    return units


@functools.cache
def includes(path: Path) -> list[Path]:
    names = re.findall(r'^\s*#\s*include\s+"(.+?)"', path.read_text(), re.MULTILINE)
    return [folder / name for name in names for folder in FOLDERS if (folder / name).exists()]


def fingerprint(unit: Unit, settings: bytes) -> str:
    reached = [unit.path]
    for path in reached:
        reached += [header for header in includes(path) if header not in reached]
    digest = hashlib.sha256(settings + repr(unit.flags).encode())
    for path in reached:
        digest.update(bytes(path.relative_to(ROOT)) + path.read_bytes())
    return digest.hexdigest()


def precompile(headers: list[str], flags: list[str], output: Path) -> Path:
    source = output.with_suffix(".h")
    source.write_text("".join(f"#include <{name}>\n" for name in headers))
    clang = max((ENVIRONMENT / "bin").glob("clang-[0-9]*"))
    options = ["-x", "c++-header", "-fpch-instantiate-templates"]
    subprocess.run([clang, *flags, *options, source, "-o", output], check=True)
    return output


def passes(unit: Unit, flags: list[str], precompiled: Path) -> bool:
    compiler = [
        *flags,
        *unit.flags,
        *(f"-I{folder}" for folder in FOLDERS),
        "-include-pch",
        str(precompiled),
    ]
    done = subprocess.run(
        [ENVIRONMENT / "bin/clang-tidy", "--quiet", unit.path, "--", *compiler],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode != 0:
        print(done.stdout, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("cache", type=Path, help="where passes are remembered")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    inputs = [ROOT / ".clang-tidy", ROOT / "environment.yml", Path(__file__)]
    settings = b"".join(path.read_bytes() for path in inputs)
    marks = {u: arguments.cache / fingerprint(u, settings) for u in read_units(arguments.build)}
    changed = [unit for unit, mark in marks.items() if not mark.exists()]
    flags = toolchain_flags()

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        precompiled = {
            is_test: pool.submit(precompile, headers, flags, Path(scratch, f"{is_test}.pch"))
            for is_test, headers in [(False, COMMON_HEADERS), (True, TEST_HEADERS)]
            if any(unit.is_test == is_test for unit in changed)
        }

        def check(unit: Unit) -> bool:
            passed = passes(unit, flags, precompiled[unit.is_test].result())
            if passed:
                marks[unit].touch()
            return passed

        failed = list(pool.map(check, changed)).count(False)

    print(f"clang-tidy: {len(changed)} of {len(marks)} files checked, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
