"""Lets pip install from a checkout or a git URL. `make` does the work (PEP 517)."""

import shutil
import subprocess
import tempfile
from pathlib import Path


class UnsupportedOperation(Exception):
    pass


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    if not shutil.which("make"):
        raise SystemExit("Frazil's build needs make, and one of micromamba, mamba or conda")
    with tempfile.TemporaryDirectory() as folder:
        # pip's own PYTHONPATH would hide the standard library of the build's Python.
        make = ["env", "-u", "PYTHONPATH", "make", "wheel", f"DIST={folder}"]
        subprocess.run(make, check=True)
        [wheel] = Path(folder).glob("*.whl")
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("install from a git URL, or from the wheel of `make package`")
