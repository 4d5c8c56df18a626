"""Many small commits, and a look at what they leave."""

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from support.frazil import Frazil
from support.inputs import json_lines

DAY = 24 * 3600


def property_flags(properties: Mapping[str, object]) -> list[str]:
    return [f"--property={key}={value}" for key, value in properties.items()]


class Stream:
    """A running `frazil load -` that is given one commit at a time."""

    def __init__(self, frazil: Frazil, table: str, *flags: object) -> None:
        self.frazil, self.table = frazil, table
        self.process = frazil.start_load("-", "--table", table, "--commit-interval", "1ms", *flags)
        self.until = self.process.until

    def _progress(self) -> str | None:
        if not self.frazil.exists(self.table):
            return None
        return self.frazil.table(self.table).properties.get("frazil.progress.main.load")

    def commit(self, records: Iterable[Any]) -> None:
        before = self._progress()
        self.process.feed(json_lines(records))
        self.until(lambda: self._progress() != before)

    def finish(self) -> str:
        """Ends the input, and gives the log."""
        return self.process.wait().stderr


def load_each(frazil: Frazil, batches: Iterable[Iterable[Any]], *flags: object) -> str:
    """A load into n.t for each batch. Gives the last one's log."""
    for batch in batches:
        frazil.write("a.jsonl", batch, append=True)
        log = frazil.load("a.jsonl", "--table", "n.t", *flags).stderr
    return log


def head(frazil: Frazil, table: str = "n.t") -> int:
    return int(frazil.table(table).metadata.refs["main"].snapshot_id)


def jobs(frazil: Frazil, table: str) -> list[str]:
    """What upkeep has committed, oldest first."""
    snapshots = sorted(frazil.metadata(table)["snapshots"], key=lambda one: one["timestamp-ms"])
    return [job for one in snapshots if (job := one["summary"].get("frazil.upkeep"))]


def totals(frazil: Frazil, table: str) -> dict[str, int]:
    loaded = frazil.table(table)
    head = loaded.current_snapshot()
    assert head and head.summary
    return {
        "data": int(head.summary["total-data-files"] or 0),
        "deletes": int(head.summary["total-delete-files"] or 0),
        "manifests": len(head.manifests(loaded.io)),
        "snapshots": len(loaded.snapshots()),
    }


def files_in(folder: Path) -> set[Path]:
    return {path for path in folder.rglob("*") if path.is_file()}


def age(paths: Iterable[Path], days: float) -> None:
    then = time.time() - days * DAY
    for path in paths:
        os.utime(path, (then, then))
