"""PostgreSQL, ready for logical replication. One server for all tests: each takes a database."""

import os
import pwd
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any

import psycopg

from support.installs import conda_programs
from support.lake import Lake
from support.paths import CACHE
from support.servers import shared_server

USER = "postgres"
PASSWORD = "postgres-secret"
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_replication_slots": 64,
    "max_wal_senders": 64,
    "fsync": "off",
    "shared_buffers": "32MB",
    "dynamic_shared_memory_type": "mmap",  # So that a killed server leaves none in /dev/shm.
}


def open_cache() -> Path:
    """A cache that other users can read, which root's home is not."""
    folder = Path(tempfile.gettempdir()) / "frazil-cache"
    folder.mkdir(mode=0o755, exist_ok=True)
    assert folder.lstat().st_uid == os.getuid(), f"{folder} belongs to another user"
    return folder


def programs() -> Path:
    return conda_programs("postgresql=18", cache=open_cache() if os.getuid() == 0 else CACHE)


def launch(port: int, folder: Path) -> list[object]:
    is_root = os.getuid() == 0
    (folder / "password").write_text(PASSWORD)
    command: list[object] = []
    if is_root:  # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        folder.parent.chmod(0o711)
        shutil.chown(folder, nobody.pw_uid)
        command = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}"]
        command.append("--clear-groups")
    create = f"-U {USER} -A scram-sha-256 --pwfile=password -E UTF8 --no-locale --no-sync"
    script = (
        f'{{ [ -d data ] || "$0/initdb" -D data {create}; }} && exec "$0/postgres" -D data "$@"'
    )
    settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
    return [*command, "sh", "-c", script, programs(), f"--port={port}", *settings]


def url_of(port: int, database: str, user: str = USER, password: str = PASSWORD) -> str:
    return f"postgresql://{user}:{password}@127.0.0.1:{port}/{database}"


def accepts(port: int) -> bool:
    try:
        psycopg.connect(url_of(port, "postgres")).close()
    except psycopg.OperationalError:
        return False
    return True


class Postgres:
    """What the `postgres` fixture gives."""

    def __init__(self, port: int | None = None) -> None:
        self.port = port or int(
            shared_server("postgres", launch, is_ready=accepts).rpartition(":")[2]
        )

    def url(self, database: str, user: str = USER, password: str = PASSWORD) -> str:
        return url_of(self.port, database, user, password)

    def connect(self, database: str) -> psycopg.Connection[Any]:
        return psycopg.connect(self.url(database), autocommit=True)

    def run(self, database: str, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.connect(database) as connection:
            cursor = connection.execute(statement.encode(), parameters or None)
            return cursor.fetchall() if cursor.description else []

    def new_database(self) -> str:
        name = f"d{uuid.uuid4().hex[:12]}"
        self.run("postgres", f"CREATE DATABASE {name}")
        return name

    def new_user(self) -> str:
        """A role that may log in with PASSWORD, and no more."""
        name = f"u{uuid.uuid4().hex[:12]}"
        self.run("postgres", f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        return name

    def lake(self, database: str, warehouse: Path, user: str = USER) -> Lake:
        """The SQL catalog in `database`, which Frazil reaches as `user`."""
        place = {"warehouse": f"file://{warehouse}"}
        java = {
            "type": "jdbc",
            "uri": f"jdbc:postgresql://127.0.0.1:{self.port}/{database}",
            "jdbc.user": USER,
            "jdbc.password": PASSWORD,
            "io-impl": "org.apache.iceberg.io.ResolvingFileIO",
        }
        return Lake(
            ["--catalog", self.url(database, user), "--warehouse", str(warehouse)],
            {"uri": self.url(database).replace("postgresql:", "postgresql+psycopg:")} | place,
            java | place,
        )
