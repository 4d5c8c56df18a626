"""Runs the program."""

from __future__ import annotations

import contextlib
import logging
import os
import subprocess
import tempfile
from collections.abc import Callable
from typing import IO

LOG = logging.getLogger("frazil")


class FrazilError(Exception):
    """What the program said when it failed. `status` is 2 for wrong usage."""

    def __init__(self, message: str, status: int = 1, output: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self.output = output


def program() -> str:
    bundled = os.path.join(os.path.dirname(__file__), "_native", "bin", "frazil")
    return os.environ.get("FRAZIL_BINARY") or bundled


def run(arguments: list[str], feed: bytes | Callable[[IO[bytes]], None] = b"") -> bytes:
    """Gives its standard output. `feed` is its input, or writes that. Its warnings are logged."""
    # Files, since a full pipe would stop it while it is being fed.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            [program(), *arguments], stdin=subprocess.PIPE, stdout=stdout, stderr=stderr
        )
        status = _feed_and_wait(process, feed)
        stdout.seek(0)
        stderr.seek(0)
        output, messages = stdout.read(), stderr.read().decode(errors="replace").strip()
    if status != 0:
        raise FrazilError(messages or f"frazil ended with status {status}", status, output)
    for line in messages.splitlines():
        LOG.log(logging.WARNING if line.startswith("warning: ") else logging.INFO, line)
    return output


def _feed_and_wait(
    process: subprocess.Popen[bytes], feed: bytes | Callable[[IO[bytes]], None]
) -> int:
    assert process.stdin
    try:
        # If it ends without reading all, its own message says why.
        with contextlib.suppress(BrokenPipeError):
            if isinstance(feed, bytes):
                process.stdin.write(feed)
            else:
                feed(process.stdin)
            process.stdin.close()
        return process.wait()
    finally:
        process.kill()  # Before its input ends, if that was cut short. A kill is always safe.
        process.wait()
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
