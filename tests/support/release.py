"""A warehouse that release 1 wrote, and the daily script of its user.

Iceberg's paths are absolute, so it lies in a bucket with a fixed name. A later release that adds a
stored format adds a folder of its own, with `python -m support.release`.
"""

import contextlib
import io
import json
import sqlite3  # noqa: F401 (see conftest.py)
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from support.catalogs import set_flags
from support.frazil import Frazil
from support.lake import Lake
from support.minio import Minio
from support.paths import ROOT
from support.servers import server_run

FOLDER = ROOT / "tests/stored/release-1"
BUCKET = "frazil-release-1"
CATALOG = "lake.db"
# So many files that their positions move to the companion table.
FILES_OF_A_DAY = 400


def events_of(day: int) -> list[dict[str, Any]]:
    return [
        {"id": id, "kind": ["buy", "view"][id % 2], "amount": id, "at": f"2026-03-0{day}T12:00:00Z"}
        for id in range(day * 1000, day * 1000 + FILES_OF_A_DAY)
    ]


class Release:
    def __init__(self, frazil: Frazil, minio: Minio) -> None:
        self.frazil, self.minio = frazil, minio
        minio.s3.create_bucket(Bucket=BUCKET)
        uri, warehouse = f"sqlite:///{frazil.dir / CATALOG}", f"s3://{BUCKET}/warehouse"
        flags = ["--catalog", uri, "--warehouse", warehouse, *set_flags(minio.properties)]
        frazil.use(Lake(flags, {"uri": uri, "warehouse": warehouse} | minio.properties))

    def _put(self, key: str, content: bytes) -> None:
        self.minio.s3.put_object(Bucket=BUCKET, Key=key, Body=content)

    def add_input(self, day: int) -> None:
        for event in events_of(day):
            self._put(f"in/events/{event['id']}.jsonl", f"{json.dumps(event)}\n".encode())
        self._put(f"in/events/bad-{day}.jsonl", f'{{"id": {day}, broken}}\n'.encode())
        for part in (1, 2):
            rows = f"id;name\n0;day {day} part {part}\n{day};new\n"
            self._put(f"in/accounts/{day}-{part}.csv", rows.encode())

    def run_script(self) -> list[Any]:
        output = self.frazil.run_script(FOLDER / "script.sh", *self.frazil.lake.flags)
        return [json.loads(line) for line in output.splitlines()]

    def restore(self) -> None:
        with tarfile.open(FOLDER / "warehouse.tar.xz") as archive:
            for member in archive:
                content = archive.extractfile(member).read()
                (self.frazil.write if member.name == CATALOG else self._put)(member.name, content)

    def store(self) -> None:
        files = {CATALOG: (self.frazil.dir / CATALOG).read_bytes()}
        for key in self.minio.keys_in(BUCKET):
            files[key] = self.minio.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read()
        with tarfile.open(FOLDER / "warehouse.tar.xz", "x:xz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    with (
        server_run(),
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Frazil(Path(folder))) as harness,
    ):
        release = Release(harness, Minio())
        for day in (1, 2):
            release.add_input(day)
            printed = release.run_script()
        release.store()
        (FOLDER / "printed.json").write_text(json.dumps(printed, indent=1) + "\n")
