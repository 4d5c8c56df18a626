"""`make demo`: generates events, loads them and queries the table. Usage: demo.py FRAZIL FOLDER."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from workload import block, generate

ROWS = 100_000
QUERIES = [
    "SELECT event_time, event_type, geo.city, tags FROM web.clicks LIMIT 3",
    """SELECT event_time::date AS day, count(*) AS events, round(sum(amount)) AS revenue
FROM web.clicks GROUP BY day ORDER BY day""",
]


def say(text: str) -> None:
    print(f"\n# {text}", flush=True)


def run(*words: str | Path) -> None:
    print("$", shlex.join(map(str, words)), flush=True)
    subprocess.run(words, check=True)


def main(frazil: Path, folder: Path) -> None:
    events, warehouse = folder / "clicks.jsonl", folder / "warehouse"
    shutil.rmtree(warehouse, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    say(f"Generate {ROWS:,} web events in {events}. The first one:")
    generate(ROWS, events, block)
    with events.open(encoding="utf-8") as file:
        print(file.readline(), end="")

    flags = ["--table", "web.clicks", "--partition-by", "day(event_time)"]
    say("Load them. Frazil finds the types, and creates the catalog and the table.")
    run(frazil, "load", events, *flags, "--warehouse", warehouse)
    say("Run the same command again. Nothing is loaded twice.")
    run(frazil, "load", events, *flags, "--warehouse", warehouse)

    say("Query the table. Any other Iceberg engine can too.")
    for query in QUERIES:
        run(frazil, "sql", query, "--warehouse", warehouse)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
