"""Times the console's pages with 500 tables, 200 flows and 10,000 snapshots. Prints JSON."""

import contextlib
import io
import json
import sqlite3  # noqa: F401 (see conftest.py)
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.console import Console, chromium
from support.frazil import Frazil
from support.server import Server

TABLES, FLOWS, SNAPSHOTS = 500, 200, 10_000
LONG = "table?namespace=n&name=long"

# Each with what shows last on it.
PAGES = {
    "flows": ("", "tbody tr"),
    "their diagram": ("?tab=Diagram", ".node"),
    "one flow": ("flow?name=s7", "table[aria-label=Events]"),
    "tables, with their health": ("tables", "tbody .badge"),
    "dead letters": ("dead-letters", ".empty"),
    "a table's rows": (LONG, "dd:text('10,000')"),
    "its snapshots": (f"{LONG}&tab=Snapshots", "table[aria-label=Snapshots]"),
    "its files": (f"{LONG}&tab=Files", "table[aria-label=Partitions]"),
}


def add_long_history(frazil: Frazil, server: Server) -> None:
    """One real snapshot, repeated in the metadata. To commit so many would take an hour."""
    server.sql("CREATE TABLE n.long AS SELECT range AS id FROM range(1000)")
    metadata = frazil.metadata("n.long")
    [real] = metadata["snapshots"]
    copies = [
        real | {"snapshot-id": n, "timestamp-ms": real["timestamp-ms"] - 60_000 * (SNAPSHOTS - n)}
        for n in range(1, SNAPSHOTS)
    ]
    metadata["snapshots"] = [*copies, real]
    logged = ("snapshot-id", "timestamp-ms")
    metadata["snapshot-log"] = [
        {key: each[key] for key in logged} for each in metadata["snapshots"]
    ]
    path = frazil.write("warehouse/n/long/metadata/00001-long.metadata.json", json.dumps(metadata))
    server.sql(f"DROP TABLE n.long; CALL system.register_table('n.long', '{path}')")


def fill(frazil: Frazil, server: Server) -> None:
    add_long_history(frazil, server)
    server.sql(";".join(f"CREATE TABLE n.t{n} AS SELECT 1 AS id" for n in range(FLOWS + 1, TABLES)))
    for n in range(FLOWS):
        server.sql(f"""CREATE SOURCE s{n} FROM WEBHOOK FORMAT JSON;
            CREATE SINK s{n} FROM s{n} INTO ICEBERG (TABLE 'n.t{n}') WITH (COMMIT INTERVAL '2s')""")
        server.ingest({"id": n}, f"s{n}")
    server.until(lambda: len(server.sql("SHOW TABLES")) == TABLES)


def seconds_for(console: Console, place: str, sign: str) -> float:
    console.page.goto("about:blank")
    start = time.perf_counter()
    console.open(place)
    for selector in (sign, "main:not(:has(.loading))"):
        console.page.wait_for_selector(selector)
    return time.perf_counter() - start


def measure(frazil: Frazil, rounds: int) -> dict[str, object]:
    server = Server(frazil)
    with chromium() as browser:
        console = Console(browser, server)
        seconds_for(console, "", ".welcome")
        size = console.page.evaluate(
            "performance.getEntries().reduce((sum, each) => sum + (each.transferSize ?? 0), 0)"
        )
        console.page.goto("about:blank")
        fill(frazil, server)
        seconds = {
            name: statistics.median(seconds_for(console, *page) for _ in range(rounds))
            for name, page in PAGES.items()
        }
        assert console.faults == []
    server.process.stop()
    return {"bytes": size, "seconds": seconds}


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.closing(Frazil(Path(folder))) as harness,
    ):
        harness.skip_audit("n.long")
        figures = measure(harness, int(sys.argv[1]))
    print(json.dumps(figures))
