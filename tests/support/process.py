"""A running or finished `frazil` process."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from support.waiting import TIMEOUT, wait_until

SANITIZER_REPORT = re.compile(r"((ERROR|WARNING): \w+Sanitizer|: runtime error: ).*", re.DOTALL)


@dataclass(frozen=True)
class Result:
    """`result["records"]` is a field of what `--json` printed."""

    status: int  # Negative for death by a signal.
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    def __getitem__(self, field: str) -> Any:
        return self.json[field]


def contents(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="replace")


class Process:
    """Its output goes to files, so that it never blocks and can be read while it runs."""

    def __init__(self, command: Sequence[str], **popen: Any) -> None:
        self._command = shlex.join(command)
        self._files = contextlib.ExitStack()
        self._stdout = self._files.enter_context(tempfile.TemporaryFile())
        self._stderr = self._files.enter_context(tempfile.TemporaryFile())
        streams = {"stdin": subprocess.PIPE, "stdout": self._stdout, "stderr": self._stderr}
        self.popen = subprocess.Popen(command, **(streams | popen))
        self.peak_memory = self.mapped_files = 0  # Resident bytes, as note_memory last saw them.

    @property
    def stdout(self) -> str:
        return contents(self._stdout)

    @property
    def stderr(self) -> str:
        return contents(self._stderr)

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def note_memory(self) -> bool:
        """False once it has ended. wait4 would count pytest's memory, which it forked from."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        sizes = [int(size) << 10 for size in re.findall(r"(?:VmHWM|RssFile):\s*(\d+) kB", status)]
        if sizes:
            self.peak_memory, self.mapped_files = sizes
        return bool(sizes)

    def describe(self) -> str:
        state = "still running" if self.running else f"exit status {self.popen.returncode}"
        return f"$ {self._command}\n{self.stdout[-4000:]}{self.stderr[-4000:]}[{state}]"

    def feed(self, data: str | bytes) -> None:
        """Writes to its standard input."""
        assert self.popen.stdin
        self.popen.stdin.write(data.encode() if isinstance(data, str) else data)
        self.popen.stdin.flush()

    def spin_until(self, condition: Callable[[], bool]) -> None:
        """Without a pause, for a kill that has to follow at once. It also returns at the end."""
        wait_until(lambda: not self.running or condition(), "the moment to kill", pause=0)

    def until[T](self, condition: Callable[[], T], timeout: float = TIMEOUT) -> T:
        """Waits for `condition`, and fails at once if the process ends first."""

        def checked() -> T:
            was_running = self.running
            value = condition()
            assert value or was_running, f"it ended before the condition held:\n{self.describe()}"
            return value

        return wait_until(checked, timeout=timeout)

    def wait(
        self, status: int | None = 0, timeout: float = TIMEOUT, input: bytes | None = None
    ) -> Result:
        """Closes its input and waits for its end. `status=None` accepts any exit status."""
        if self.popen.returncode is None:
            self.popen.communicate(input, timeout)
        assert status in (None, self.popen.returncode), f"expected {status}:\n{self.describe()}"
        return Result(self.popen.returncode, self.stdout, self.stderr)

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def stop(self, number: int = 0, status: int | None = 0) -> Result:
        """Sends a signal (SIGTERM by default), and waits with its input still open."""
        self.signal(number or signal.SIGTERM)
        self.popen.wait(TIMEOUT)
        return self.wait(status)

    def kill(self) -> Result:
        return self.stop(signal.SIGKILL, status=None)

    def close(self) -> str:
        """Gives a sanitizer's report, which the status of a killed process would not show."""
        report = SANITIZER_REPORT.search(self.kill().stderr)
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()
        print(self.describe())  # pytest shows this for a failed test.
        self._files.close()
        return report[0] if report else ""
