"""Servers that start on first use and serve the whole run, all its workers alike."""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from support.waiting import wait_until

RUN_FOLDER = "FRAZIL_TEST_SERVERS"

# From a port and an empty folder to a command.
Launch = Callable[[int, Path], Sequence[object]]


@contextlib.contextmanager
def server_run() -> Iterator[None]:
    """Ends the servers that this process, or any that it starts, has asked for meanwhile."""
    folder = Path(tempfile.mkdtemp(prefix="frazil-servers-"))
    os.environ[RUN_FOLDER] = str(folder)
    try:
        yield
    finally:
        for file in folder.glob("*.pid"):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(file.read_text()), signal.SIGKILL)
        shutil.rmtree(folder, ignore_errors=True)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.socket()) for _ in range(count)]
        for listener in listeners:
            listener.bind(("127.0.0.1", 0))
        return [listener.getsockname()[1] for listener in listeners]


def free_port() -> int:
    return free_ports(1)[0]


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def answers(url: str) -> bool:
    """Whether a server is there, and gives any status but 5xx."""
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    except urllib.error.HTTPError as error:
        return error.code < 500
    except OSError:
        return False
    return True


def shared_server(
    name: str,
    launch: Launch,
    ready_path: str = "/",
    env: Mapping[str, str] | None = None,
    is_ready: Callable[[int], bool] | None = None,
) -> str:
    """The URL of the server called `name`, which is started unless it runs already.

    One that speaks no HTTP needs `is_ready`, which is given its port.
    """
    folder = Path(os.environ[RUN_FOLDER]) / name
    address, log = folder.with_suffix(".url"), folder.with_suffix(".log")
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not address.exists():
            folder.mkdir()
            port = free_port()
            with log.open("w") as output:
                process = subprocess.Popen(
                    [str(word) for word in launch(port, folder)],
                    cwd=folder,
                    env=os.environ | dict(env or {}),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            folder.with_suffix(".pid").write_text(str(process.pid))
            url = f"http://127.0.0.1:{port}"
            ready = is_ready or (lambda _: answers(url + ready_path))
            wait_until(lambda: process.poll() is not None or ready(port), name)
            assert process.poll() is None, f"{name} ended:\n{log.read_text()}"
            address.write_text(url)
    return address.read_text()
