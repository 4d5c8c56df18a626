"""Seeded web events ("clicks"), about 450 bytes each as JSON, over four days.

    python bench/workload.py 1000000 clicks.jsonl    (or clicks.csv)

Beside the file it leaves the totals that a table loaded from it must have.
"""

import argparse
import csv
import functools
import io
import json
import random
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

START = datetime(2026, 3, 1, tzinfo=UTC)
EVENT_TYPES = ["page_view"] * 12 + ["click"] * 5 + ["search", "add_to_cart", "purchase"]
COUNTRIES = ["US"] * 6 + ["DE", "DE", "BR", "IN", "IN", "JP", "FR", "GB", "NG", "KR"]
CITIES = ["Austin", "Köln", "São Paulo", "Pune", "東京", "Lyon", "Leeds", "Lagos", "Denver"]
WORDS = "red wool linen boot lamp desk trail steel mini oak rain kids pro slim glass tent".split()
AGENTS = [
    f"Mozilla/5.0 ({system}) AppleWebKit/537.36 Chrome/{version}.0.0.0"
    for system in ("Windows NT 10.0; Win64; x64", "X11; Linux x86_64", "Linux; Android 15")
    for version in range(120, 150)
]
BLOCK_ROWS = 25_000  # Each block has a seed of its own, so the cores do not change the data.

Row = dict[str, Any]
Totals = dict[str, int]
BlockMaker = Callable[[str, int, int], tuple[bytes, Totals]]  # Like `block` below.


def instant(milliseconds: int) -> str:
    moment = START + timedelta(milliseconds=milliseconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def clicks(first: int, rows: int) -> Iterator[Row]:
    """One block of the `rows` events. Each is up to a minute out of order."""
    rng = random.Random(first)
    for n in range(first, min(first + BLOCK_ROWS, rows)):
        kind = rng.choice(EVENT_TYPES)
        user = int(2e6 * rng.random() ** 3)
        item = f"{rng.choice(WORDS)}-{rng.choice(WORDS)}/{int(5e4 * rng.random() ** 2)}"
        yield {
            "event_id": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
            "event_time": instant(n * 345_000_000 // rows + rng.randrange(60_000)),
            "user_id": user,
            "visit_id": f"{(user * 7919 + n // 50_000) * 0x9E3779B97F4A7C15 % 2**64:016x}",
            "event_type": kind,
            "url": f"https://shop.example/p/{item}",
            "referrer": f'https://find.example/?q="{rng.choice(WORDS)}"' if n % 3 == 0 else None,
            "user_agent": rng.choice(AGENTS),
            "country": rng.choice(COUNTRIES),
            "is_mobile": rng.random() < 0.6,
            "duration_ms": int(rng.expovariate(1 / 4000)),
            "amount": round(rng.uniform(1, 500), 2) if kind == "purchase" else None,
            "geo": {
                "city": rng.choice(CITIES),
                "lat": round(rng.uniform(-60, 70), 4),
                "lon": round(rng.uniform(-180, 180), 4),
            },
            "tags": rng.sample(WORDS, rng.randrange(4)),
        }


def as_json(records: list[Row]) -> str:
    encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
    return "".join(encode(record) + "\n" for record in records)


def flattened(record: Row) -> Row:
    flat = {name: value for name, value in record.items() if name not in ("geo", "tags")}
    flat["is_mobile"] = "true" if record["is_mobile"] else "false"
    return {**flat, **record["geo"], "tags": " ".join(record["tags"])}


def as_csv(records: list[Row], with_header: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if with_header:
        writer.writerow(flattened(records[0]))
    writer.writerows(flattened(record).values() for record in records)
    return text.getvalue()


def block(suffix: str, rows: int, first: int) -> tuple[bytes, Totals]:
    records = list(clicks(first, rows))
    text = as_csv(records, with_header=first == 0) if suffix == ".csv" else as_json(records)
    sums = {name: sum(record[name] for record in records) for name in ("user_id", "duration_ms")}
    return text.encode(), {"rows": len(records), **sums}


def totals_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.totals")


def generate(rows: int, path: Path, block_of: BlockMaker) -> None:
    totals: Counter[str] = Counter()
    make_block = functools.partial(block_of, path.suffix, rows)
    with path.open("wb") as file, ProcessPoolExecutor() as pool:
        for data, block_totals in pool.map(make_block, range(0, rows, BLOCK_ROWS)):
            file.write(data)
            totals.update(block_totals)
    totals_path(path).write_text(json.dumps(totals))


def main(block_of: BlockMaker) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", type=int)
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    generate(arguments.rows, arguments.path, block_of)


if __name__ == "__main__":
    main(block)
