"""Makes the archive and the wheel: the program, the libraries that it loads, and their licences.

Only the C library comes from the system. Run it with the Python of the build's environment.
"""

import argparse
import base64
import csv
import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ENV = Path(sys.prefix)
GLIBC = re.compile(r"ld-linux|linux-vdso|lib(c|m|dl|rt|pthread|resolv|util)\.so")
LOADED_ON_FIRST_USE = "libduckdb.so"
COMPILED_IN = ("fast_float", "libboost-headers", "nlohmann_json")
MANUAL = ("LICENSE", "README.md", "CONTRIBUTING.md", "docs", "examples", "deploy")
# The libraries are 300 MB, so more effort would take minutes and save a tenth.
COMPRESSION_LEVEL = 3


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def libraries_of(program: Path) -> dict[str, Path]:
    """By the names under which they are asked for, since a wheel cannot hold links."""
    libraries = {LOADED_ON_FIRST_USE: ENV / "lib" / LOADED_ON_FIRST_USE}
    listing = output_of("ldd", program) + output_of("ldd", libraries[LOADED_ON_FIRST_USE])
    for name, path in re.findall(r"^\s*(\S+) => (\S+)", listing, re.MULTILINE):
        if not GLIBC.search(name):
            libraries[name] = Path(path)
    for name, path in libraries.items():
        if not path.resolve().is_relative_to(ENV.resolve()):
            sys.exit(f"{name} is not from {ENV}. Unset LD_LIBRARY_PATH, and build again")
    return {name: path.resolve() for name, path in libraries.items()}


def with_text_replaced(binary: bytes, old: bytes, new: bytes) -> bytes:
    """In each C string, which keeps its place and is padded with zeros."""
    if len(new) > len(old):
        sys.exit(f"the path {old!r} is too short to replace. Set FRAZIL_CACHE to a longer one")
    return re.sub(
        re.escape(old) + rb"[^\0]*",
        lambda found: found[0].replace(old, new).ljust(len(found[0]), b"\0"),
        binary,
    )


def write_relocated(binary: bytes, target: Path) -> None:
    """conda has written its folder into the defaults of OpenSSL and others."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(with_text_replaced(binary, bytes(ENV), b"/usr"))
    target.chmod(0o755)


def with_libraries_beside_it(program: Path) -> bytes:
    readelf = ENV / f"bin/{platform.machine()}-conda-linux-gnu-readelf"
    [search_path] = re.findall(r"PATH\).*\[(.*)\]", output_of(readelf, "--dynamic", program))
    return with_text_replaced(program.read_bytes(), search_path.encode(), b"$ORIGIN/../lib")


def conda_packages(libraries: Iterable[Path]) -> Iterator[tuple[str, str, list[Path]]]:
    """The name with version, the licence's name and its files, of each that is shipped."""
    wanted = {str(path.relative_to(ENV.resolve())) for path in libraries}
    for record in sorted((ENV / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in COMPILED_IN and wanted.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["extracted_package_dir"])
        if not unpacked.exists():
            sys.exit(f"{unpacked} has the licences, and is gone. Delete {ENV}, and build again")
        texts = [*(unpacked / "info/licenses").rglob("*"), *unpacked.glob("share/licenses/*/*")]
        yield f"{package['name']}-{package['version']}", package["license"], texts


def console_packages() -> Iterator[tuple[str, str, list[Path]]]:
    lock = json.loads((ROOT / "console/package-lock.json").read_text())
    for folder, package in lock["packages"].items():
        if folder and not package.get("dev"):
            name = folder.removeprefix("node_modules/").replace("/", "-").lstrip("@")
            texts = list((ROOT / "console" / folder).glob("LICEN[CS]E*"))
            yield f"{name}-{package['version']}", package["license"], texts


def write_licences(libraries: Iterable[Path], folder: Path) -> None:
    folder.mkdir()
    index = []
    for name, licence, paths in [*conda_packages(libraries), *console_packages()]:
        index.append(f"{name}: {licence}\n")
        texts = [path.read_bytes() for path in sorted(paths) if path.is_file()]
        if texts:
            (folder / f"{name}.txt").write_bytes(b"\n\n".join(texts))
        elif licence != "blessing":  # SQLite is in the public domain.
            sys.exit(f"{name} has no licence file")
    (folder / "INDEX.txt").write_text(
        "Frazil ships the libraries of these packages, from conda-forge and npm, which also have\n"
        "their recipes and sources. Each shared library in lib/ may be replaced.\n\n"
        + "".join(index)
    )


def stage(program: Path, folder: Path) -> None:
    libraries = libraries_of(program)
    write_relocated(with_libraries_beside_it(program), folder / "bin/frazil")
    for name, path in libraries.items():
        write_relocated(path.read_bytes(), folder / "lib" / name)
    write_licences(libraries.values(), folder / "licenses")


def write_archive(native: Path, target: Path) -> None:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    top = target.name.removesuffix(".tar.gz")
    with tarfile.open(target, "w:gz", compresslevel=COMPRESSION_LEVEL) as archive:
        archive.add(native, top, filter=without_owner)
        for name in MANUAL:
            archive.add(ROOT / name, f"{top}/{name}", filter=without_owner)


def wheel_records(project: dict[str, Any], version: str, tag: str) -> dict[str, str]:
    metadata = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", version),
        ("Summary", project["description"]),
        ("License-Expression", project["license"]),
        ("License-File", "LICENSE"),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", dependency) for dependency in project["dependencies"]),
    ]
    scripts = "".join(f"{name} = {target}\n" for name, target in project["scripts"].items())
    return {
        "METADATA": "".join(f"{name}: {value}\n" for name, value in metadata),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: frazil\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": f"[console_scripts]\n{scripts}",
        "licenses/LICENSE": (ROOT / "LICENSE").read_text(),
    }


def write_wheel(native: Path, version: str, folder: Path) -> Path:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [sysroot] = (ENV / "conda-meta").glob("sysroot_linux-*.json")
    glibc = json.loads(sysroot.read_text())["version"].replace(".", "_")
    tag = f"py3-none-manylinux_{glibc}_{platform.machine()}"
    info, target = f"frazil-{version}.dist-info", folder / f"frazil-{version}-{tag}.whl"
    files = {f"frazil/_native/{path.relative_to(native)}": path for path in native.rglob("*")}
    files |= {f"frazil/{path.name}": path for path in (ROOT / "python/frazil").iterdir()}
    record = io.StringIO()
    with zipfile.ZipFile(target, "w") as wheel:

        def add(name: str, content: bytes, mode: int) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, COMPRESSION_LEVEL)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            csv.writer(record).writerow([name, f"sha256={digest.decode()}", len(content)])

        for name, path in sorted(files.items()):
            if path.is_file():
                add(name, path.read_bytes(), path.stat().st_mode)
        for name, text in wheel_records(project, version, tag).items():
            add(f"{info}/{name}", text.encode(), 0o100644)
        wheel.writestr(f"{info}/RECORD", f"{record.getvalue()}{info}/RECORD,,\r\n")
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only-wheel", action="store_true")
    arguments = parser.parse_args()
    version = output_of(arguments.program, "--version").split()[1]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        native = Path(scratch) / "native"
        stage(arguments.program, native)
        print(write_wheel(native, version, arguments.folder))
        if not arguments.only_wheel:
            archive = arguments.folder / f"frazil-{version}-linux-{platform.machine()}.tar.gz"
            write_archive(native, archive)
            print(archive)


if __name__ == "__main__":
    main()
