"""What must level off in a soak: measured from outside Frazil, and plotted."""

import contextlib
import re
import statistics
import threading
import time
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from soak.loads import now
from support.lake import Lake
from support.minio import Minio
from support.server import send
from support.services import Service

TABLES = ["events", "states", "accounts", "hooks"]
# How much the last quarter's median may lie above the third's: a twentieth, and this much more.
SLACK = {
    "memory (MiB)": 8,
    "allocated (MiB)": 4,
    "open files": 10,
    "live files": 30,
    "stored files": 100,
    "metadata (kB)": 20,
    "lag (s)": 10,
}


class Gauges(threading.Thread):
    def __init__(self, frazil: Service, lake: Lake, minio: Minio) -> None:
        super().__init__(daemon=True)
        self.frazil, self.lake, self.minio = frazil, lake, minio
        self.start_time = time.monotonic()
        self.ending = threading.Event()
        self.series: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def run(self) -> None:
        while not self.ending.wait(10):
            for measure in (self._measure_process, self._measure_heap, self._measure_tables):
                with contextlib.suppress(Exception):  # Any server may be down.
                    values = measure()
                    for name, value in values.items():
                        self.series[name].append(((time.monotonic() - self.start_time) / 60, value))

    def _measure_process(self) -> dict[str, float]:
        folder = Path(f"/proc/{self.frazil.process.pid}")
        [resident] = re.findall(r"VmRSS:\s*(\d+)", (folder / "status").read_text())
        return {
            "memory (MiB)": int(resident) / 1024,
            "open files": len(list((folder / "fd").iterdir())),
        }

    def _measure_heap(self) -> dict[str, float]:
        page = send(self.frazil.port, "GET", "/metrics").body.decode()
        [allocated] = re.findall(r"^frazil_allocated_bytes (\S+)", page, re.MULTILINE)
        return {"allocated (MiB)": float(allocated) / (1 << 20)}

    def _measure_tables(self) -> dict[str, float]:
        files, metadata, lag = 0, 0, 0.0
        for name in TABLES:
            table, time_ms = self.lake.table(f"soak.{name}"), now()
            tasks, at = table.scan().plan_files(), table.schema().find_field("at").field_id
            files += len(tasks) + len(
                {file.file_path for task in tasks for file in task.delete_files}
            )
            metadata += len(table.io.new_input(table.metadata_location))
            newest = max(int.from_bytes(task.file.upper_bounds[at], "little") for task in tasks)
            lag = max(lag, (time_ms - newest) / 1000)
        stored = len(self.minio.keys_in(table.location().split("/")[2]))
        return {
            "live files": files,
            "stored files": stored,
            "metadata (kB)": metadata / 1000,
            "lag (s)": lag,
        }

    def quarters(self, name: str) -> list[float]:
        """The median of each quarter of the run."""
        values = [value for _, value in self.series[name]]
        count = len(values)
        return [statistics.median(values[count * i // 4 : count * (i + 1) // 4]) for i in range(4)]

    def has_levelled_off(self, name: str) -> bool:
        *_, third, last = self.quarters(name)
        return last <= third * 1.05 + SLACK[name]

    def plot(self, path: Path) -> None:
        figure = Figure(figsize=(14, 5), layout="constrained")
        for axes, name in zip(figure.subplots(2, 4, sharex=True).flat, SLACK, strict=False):
            axes.plot(*zip(*self.series[name], strict=True), linewidth=0.8)
            axes.set_title(name, fontsize=10)
            axes.set_ylim(bottom=0)
        figure.axes[-1].remove()
        figure.supxlabel("minutes", fontsize=10)
        figure.savefig(path)
