"""How a load gains from a second core, and what share of its work each serial stage has."""

import contextlib
import os
import resource
import subprocess
import time
from collections import Counter
from pathlib import Path

from measure import Bar, Bench, Loader, at_least


def on_cores(bench: Bench, count: int) -> Loader:
    """Held to so many, or the threads that read and commit would have a core of their own."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    return lambda source, output: [
        *("taskset", "--cpu-list", cores),
        *bench.load(source, "clicks", output, f"--threads={count}"),
    ]


def cpu_of_children() -> int:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round((usage.ru_utime + usage.ru_stime) * 1e9)


def cpu_by_thread_name(process: subprocess.Popen[bytes]) -> Counter[str]:
    """In nanoseconds. A row group's writer lives too briefly to be seen, so it is in the rest."""
    before = cpu_of_children()
    latest: dict[Path, tuple[str, int]] = {}
    while process.poll() is None:
        with contextlib.suppress(OSError):  # A thread has ended.
            for thread in Path(f"/proc/{process.pid}/task").iterdir():
                nanoseconds = int((thread / "schedstat").read_text().split()[0])
                latest[thread] = (thread / "comm").read_text().strip(), nanoseconds
        time.sleep(0.01)
    totals: Counter[str] = Counter()
    for name, nanoseconds in latest.values():
        if name != "frazil-writer":
            totals[name] += nanoseconds
    totals["writers, and the rest"] = cpu_of_children() - before - totals.total()
    return totals


def print_shares(bench: Bench, source: Path) -> None:
    with bench.scratch() as output:
        command = bench.load(source, "clicks", output)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            totals = cpu_by_thread_name(process)
        bench.check(output, source)
    print("\nShare of the CPU time, by the name of the thread")
    for name, nanoseconds in totals.most_common():
        print(f"  {name:<30}{nanoseconds / totals.total():>7.1%}")


def threads(bench: Bench) -> list[Bar]:
    rows = 4 * bench.rows
    source = bench.clicks(rows, ".jsonl")
    one, two = bench.in_turn(
        f"{rows:,} clicks", {f"--threads {n}": (on_cores(bench, n), source) for n in (1, 2)}
    )
    print_shares(bench, source)
    return [at_least("Two threads: speed, in times one's", one.seconds / two.seconds, 1.8)]
