"""Things that tests install on first use, once for all runs and workers."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from support.paths import CACHE, TOOLS

SYSTEM_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
SYSTEM_TRUST_STORES = [Path("/etc/ssl/certs/java/cacerts"), Path("/etc/pki/java/cacerts")]


def installed(
    name: str, inputs: str, install: Callable[[Path], object], cache: Path = CACHE
) -> Path:
    """A folder in the cache that `install` has filled. Other `inputs` give another folder."""
    digest = hashlib.sha256(inputs.encode()).hexdigest()[:12]
    folder = cache / "tests" / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".complete").touch()
    return folder


def tool(name: str) -> str:
    """The program from the project's environment, or else from PATH."""
    return str(TOOLS / name) if (TOOLS / name).exists() else name


def run_tool(name: str, *arguments: object, **environment: str) -> None:
    done = subprocess.run(
        [tool(name), *map(str, arguments)],
        env=os.environ | {"PATH": f"{TOOLS}:{os.environ['PATH']}"} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{name} failed:\n{done.stdout}")


def run_maven(pom: Path, *goal: str) -> None:
    # conda's JDK does not know the certificate authorities that were added to this system.
    trust = [f"-Djavax.net.ssl.trustStore={path}" for path in SYSTEM_TRUST_STORES if path.exists()]
    options = " ".join([*trust[:1], "-XX:TieredStopAtLevel=1", os.environ.get("MAVEN_OPTS", "")])
    run_tool("mvn", "-B", "-q", "-U", "-f", pom, *goal, MAVEN_OPTS=options)


def maven_jars(pom: Path) -> Path:
    """A folder with the jars that `pom` depends on."""

    def fetch(folder: Path) -> None:
        run_maven(pom, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")

    return installed("jars", pom.read_text(), fetch)


def java_class_path(source: Path) -> str:
    """Compiles `source` against the jars of the pom.xml beside it."""
    jars = f"{maven_jars(source.with_name('pom.xml'))}/*"
    classes = installed(
        source.stem,
        jars + source.read_text(),
        lambda folder: run_tool("javac", "-proc:none", "-cp", jars, "-d", folder, source),
    )
    return f"{classes}:{jars}"


def conda_programs(*packages: str, cache: Path = CACHE) -> Path:
    """The `bin` folder of an environment with these packages from conda-forge."""
    names = [
        "micromamba",
        "mamba",
        "conda",
        os.environ.get("MAMBA_EXE"),
        os.environ.get("CONDA_EXE"),
    ]
    installer = next(name for name in names if name and shutil.which(name))

    def create(folder: Path) -> None:
        channel = ["--override-channels", "--channel", "conda-forge"]
        run_tool(installer, "create", "--yes", "--prefix", folder / "env", *channel, *packages)

    return installed(packages[0].partition("=")[0], " ".join(packages), create, cache) / "env/bin"


def debian_program(name: str, package: str) -> str:
    """The one on PATH, or else Debian's, unpacked in the cache. For what conda-forge lacks."""

    def unpack(folder: Path) -> None:
        (folder / "lists/partial").mkdir(parents=True)
        own = ["-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        script = 'cd "$0" && apt-get "$@" update && apt-get "$@" download "$PACKAGE"'
        script += " && dpkg -x ./*.deb root && rm -r lists ./*.deb"
        run_tool("sh", "-c", script, folder, *own, PACKAGE=package)

    return shutil.which(name) or str(installed(package, package, unpack) / "root/usr/bin" / name)


def node_package(package: str) -> tuple[Path, Path]:
    """Node, and a `node_modules` with the package, which is named as "NAME@VERSION"."""
    programs = conda_programs("nodejs=22")

    def install(folder: Path) -> None:
        env = {"PATH": f"{programs}:{os.environ['PATH']}"}
        # Node does not know the certificate authorities that were added to this system.
        if SYSTEM_CERTIFICATES.exists():
            env["NODE_EXTRA_CA_CERTS"] = str(SYSTEM_CERTIFICATES)
        options = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder]
        run_tool(str(programs / "npm"), "install", *options, package, **env)

    folder = installed(package.partition("@")[0], package, install)
    return programs / "node", folder / "node_modules"


if __name__ == "__main__":  # For the benchmarks, which have a Python of their own.
    print(java_class_path(Path(sys.argv[1])))
