"""The real binary, run in a scratch folder."""

import contextlib
import itertools
import json
import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from pyiceberg.catalog import Catalog

from support.audit.table import audit_table
from support.java import Java
from support.lake import Lake
from support.paths import BINARY
from support.process import Process, Result
from support.waiting import TIMEOUT

INHERITED = ("PATH", "TMPDIR", "ARROW_DEFAULT_MEMORY_POOL", "ASAN_OPTIONS", "TSAN_OPTIONS")

NO_MACHINE_IDENTITY = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AZURE_TOKEN_CREDENTIALS": "dev",
}


class Frazil:
    """What the `frazil` fixture gives a test."""

    def __init__(self, folder: Path) -> None:
        self.dir = folder
        self.warehouse = folder / "warehouse"
        # Nothing of the developer's own set-up, such as credentials, may reach a test.
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env |= {"HOME": str(folder), "LANG": "C.UTF-8"} | NO_MACHINE_IDENTITY
        self._processes: list[Process] = []
        self._touched: dict[Lake, set[str]] = {}
        self._not_audited: set[str] = set()
        self.use(Lake.embedded(self.warehouse, flags=[]))

    def use(self, lake: Lake) -> None:
        """From now on, `load` and the readers use this catalog."""
        self.lake = lake
        self._touched.setdefault(lake, set())
        self.rows, self.count, self.types = lake.rows, lake.count, lake.types
        self.table, self.exists, self.metadata = lake.table, lake.exists, lake.metadata

    @property
    def java(self) -> Java:
        return self.lake.java

    @property
    def catalog(self) -> Catalog:
        return self.lake.catalog

    def write(self, name: str, content: str | bytes | Iterable[Any], append: bool = False) -> Path:
        """Writes text or bytes as they are, and anything else as JSON Lines."""
        if not isinstance(content, str | bytes):
            content = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in content)
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if append else "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return path

    def start(
        self,
        *arguments: object,
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
        **popen: Any,
    ) -> Process:
        """Starts `frazil ARGUMENTS`, under `wrapper` if given. `popen` goes to `Popen`."""
        words = [str(argument) for argument in arguments]
        for flag, value in itertools.pairwise(words):
            if flag == "--table":
                self._touched[self.lake] |= {value, f"{value}_dead_letters"}
        options = {"cwd": self.dir, "env": self.env | dict(env or {})} | popen
        self._processes.append(Process([*wrapper, str(BINARY), *words], **options))
        return self._processes[-1]

    def run(
        self,
        *arguments: object,
        status: int | None = 0,
        input: str | bytes | None = None,
        timeout: float = TIMEOUT,
        **options: Any,
    ) -> Result:
        """Runs `frazil ARGUMENTS` to its end, and checks its exit status."""
        data = input.encode() if isinstance(input, str) else input
        return self.start(*arguments, **options).wait(status, timeout, data)

    def load(self, *arguments: object, **options: Any) -> Result:
        """`run("load", ARGUMENTS, "--json")`, with the catalog's flags."""
        return self.run("load", *arguments, "--json", *self.lake.flags, **options)

    def start_load(self, *arguments: object, **options: Any) -> Process:
        return self.start("load", *arguments, "--json", *self.lake.flags, **options)

    def sql(self, statements: str, *flags: object) -> list[dict[str, Any]]:
        """The rows that `frazil sql` prints, with the catalog's flags. Fractions are decimals."""
        output = self.run("sql", statements, "--output", "json", *self.lake.flags, *flags).stdout
        return [json.loads(line, parse_float=Decimal) for line in output.splitlines()]

    def sql_error(self, statements: str, status: int = 2) -> str:
        return self.run("sql", statements, *self.lake.flags, status=status).stderr

    def run_script(self, *command: str | Path) -> str:
        """The output of a program that finds `frazil` on its PATH, and has to succeed."""
        env = self.env | {"PATH": f"{BINARY.parent}:{self.env['PATH']}"}
        done = subprocess.run(command, cwd=self.dir, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def skip_audit(self, table: str) -> None:
        """For a table that the test damages on purpose."""
        self._not_audited.add(table)

    def audit(self) -> None:
        """Audits each table named by `--table`, and all in any `catalog.db` under the folder."""
        for path in self.dir.rglob("catalog.db"):
            with contextlib.closing(Lake.embedded(path.parent)) as lake:
                for name in self._audit(lake, lake.embedded_tables()):
                    self._verify(lake, name)
        for lake, names in self._touched.items():
            path = lake.sqlite
            if not (path and path.name == "catalog.db" and path.is_relative_to(self.dir)):
                self._audit(lake, [tuple(name.split(".")) for name in names if lake.exists(name)])

    def _audit(self, lake: Lake, tables: Iterable[tuple[str, ...]]) -> list[str]:
        audited = [name for name in tables if ".".join(name) not in self._not_audited]
        for name in audited:
            audit_table(lake.table(name))
        return [".".join(name) for name in audited]

    def _verify(self, lake: Lake, table: str) -> None:
        """`frazil verify` has to agree with the audit."""
        command = [str(BINARY), "verify", *lake.flags, "--", table]
        with contextlib.closing(Process(command, env=self.env)) as process:
            process.wait()

    def close(self) -> None:
        reports = [report for process in self._processes if (report := process.close())]
        try:
            assert not reports, "\n".join(reports)
            self.audit()
        finally:
            for lake in self._touched:
                lake.close()
