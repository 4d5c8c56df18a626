"""A server of the caller's own, which can be killed, suspended and slowed."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from support.servers import Launch, free_port
from support.waiting import wait_until


def family_of(pid: int) -> list[int]:
    """It and its descendants. Postgres gives each of its own a process group."""
    children = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += path.read_text().split()
    return [pid, *(member for child in children for member in family_of(int(child)))]


class Service:
    def __init__(
        self,
        folder: Path,
        launch: Launch,
        is_ready: Callable[[int], bool],
        env: Mapping[str, str] | None = None,
    ) -> None:
        folder.mkdir()
        self.name, self.folder, self.port = folder.name, folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [str(word) for word in launch(self.port, folder)]
        self._is_ready, self._env = is_ready, os.environ | dict(env or {})
        self.start()

    def start(self) -> None:
        log = self.folder.with_suffix(".log")
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self._command,
                cwd=self.folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        wait_until(lambda: self.check() or self._is_ready(self.port), self.name, timeout=300)

    def check(self) -> None:
        status = self.process.poll()
        assert status is None, f"{self.name} ended with {status}: see {self.folder}.log"

    def _send(self, number: signal.Signals) -> list[int]:
        family = family_of(self.process.pid) if self.process.poll() is None else []
        for pid in family:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        return family

    def close(self) -> None:
        self._send(signal.SIGSTOP)  # So that it starts no more.
        self._send(signal.SIGKILL)
        self.process.wait()

    def kill(self, seconds: float) -> None:
        self.close()
        time.sleep(seconds)
        self.start()

    def suspend(self, seconds: float) -> None:
        self._send(signal.SIGSTOP)
        time.sleep(seconds)
        self._send(signal.SIGCONT)

    def slow(self, seconds: float) -> None:
        """It runs for a twentieth of the time."""
        for _ in range(round(seconds / 0.4)):
            self.suspend(0.38)
            time.sleep(0.02)
