"""The end-to-end harness. A test runs the real binary, and other libraries read what it wrote:

    def test_appends(frazil):
        frazil.write("a.jsonl", [{"id": 2}, {"id": 1}])
        assert frazil.load("a.jsonl", "--table", "n.t")["records"] == 2
        assert frazil.types("n.t") == {"id": "long"}
        assert frazil.rows("n.t", order_by="id") == [{"id": 1}, {"id": 2}]
        assert frazil.rows("n.t", "java", where="id > 1") == [{"id": 2}]
        assert "no-such" in frazil.load("no-such", "--table", "n.t", status=1).stderr

        follower = frazil.start_load("a.jsonl", "--table", "n.u", "--follow")
        follower.until(lambda: frazil.count("n.u") == 2)
        follower.stop()

When the test ends, its processes are killed and its tables are audited (support/audit).
"""

import contextlib
import os

# Before any wheel: conda's SQLite needs a newer libstdc++ than the system's, which wheels load.
import sqlite3  # noqa: F401

import pytest

pytest.register_assert_rewrite("support", "docs")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

from support.console import CHROMIUM, Console, chromium  # noqa: E402
from support.frazil import Frazil  # noqa: E402
from support.glue import Glue  # noqa: E402
from support.kafka import Kafka  # noqa: E402
from support.kinesis import Kinesis  # noqa: E402
from support.lake import READERS  # noqa: E402
from support.minio import Minio  # noqa: E402
from support.paths import BINARY  # noqa: E402
from support.postgres import Postgres  # noqa: E402
from support.servers import server_run  # noqa: E402
from support.spark import Spark  # noqa: E402


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        servers = contextlib.ExitStack()
        servers.enter_context(server_run())
        config.add_cleanup(servers.close)


def pytest_runtest_setup(item):
    if os.environ.get("FRAZIL_SANITIZER") and item.get_closest_marker("measures_memory"):
        pytest.skip("a sanitizer takes memory of its own")


@pytest.fixture
def frazil(tmp_path):
    """The binary, with `tmp_path` as its current folder and the embedded catalog."""
    harness = Frazil(tmp_path)
    yield harness
    harness.close()


@pytest.fixture
def python_module(frazil, monkeypatch):
    """Makes the Python module run the binary as the `frazil` fixture does."""
    monkeypatch.chdir(frazil.dir)
    monkeypatch.delenv("FRAZIL_WAREHOUSE", raising=False)
    for name, value in (frazil.env | {"FRAZIL_BINARY": str(BINARY)}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=READERS)
def reader(request):
    """Runs a test once for each reader: `frazil.rows("n.t", reader)`."""
    return request.param


@pytest.fixture(scope="session")
def minio():
    """One server for all tests, so each takes a `new_bucket()`."""
    return Minio()


@pytest.fixture(scope="session")
def postgres():
    """One server for all tests, so each takes a `new_database()`."""
    return Postgres()


@pytest.fixture(scope="session")
def glue(minio):
    """One server for all tests, so each takes a `GlueProxy(glue)` and databases of its own."""
    with Glue(minio) as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    """One broker for all tests, so each takes a `new_topic()`."""
    return Kafka.shared()


@pytest.fixture(scope="session")
def kinesis():
    """One server for all tests, so each takes a `new_stream()`."""
    return Kinesis()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Takes some seconds to start, so keep the tests that need it in few files."""
    with contextlib.closing(Spark(tmp_path_factory.mktemp("spark"))) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH. Install it, or name one in FRAZIL_CHROMIUM")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a server's console. The test fails if the browser logs an error."""
    windows = []

    def open_window(server, place=""):
        windows.append(Console(browser, server))
        windows[-1].open(place)
        return windows[-1]

    yield open_window
    for window in windows:
        window.context.close()
    assert [fault for window in windows for fault in window.faults] == []
