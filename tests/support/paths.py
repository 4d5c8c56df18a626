"""Where the checkout, the binary and the caches are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FRAZIL_BINARY") or ROOT / "build/release/frazil").resolve()
CACHE = Path(os.environ.get("FRAZIL_CACHE") or Path.home() / ".cache/frazil")
TOOLS = CACHE / "env/bin"


def local_path(location: str) -> Path:
    return Path(location.removeprefix("file://").removeprefix("file:"))
