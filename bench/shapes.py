"""Seeded records of other shapes than clicks, as JSON Lines. The file's name says which.

python bench/shapes.py 50000 wide-rows.jsonl    (or deep-, sparse-)
"""

import functools
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import workload
from workload import BLOCK_ROWS, WORDS, Row, Totals

COLUMNS = 500
FIELDS_OF_A_SPARSE_ROW = 12
DEPTH = 8

# DuckDB's name for a type, and a maker of its values.
KINDS: list[tuple[str, Callable[[random.Random], Any]]] = [
    ("BIGINT", lambda rng: int(rng.expovariate(1 / 4000))),
    ("VARCHAR", lambda rng: rng.choice(WORDS)),
    ("DOUBLE", lambda rng: round(rng.uniform(0, 500), 2)),
    ("BOOLEAN", lambda rng: rng.random() < 0.3),
    ("VARCHAR", lambda rng: f"k{rng.getrandbits(40):010x}"),
]
FIELDS = [(f"field_{number}", *KINDS[number % len(KINDS)]) for number in range(COLUMNS)]
FLAT_TYPES = {name: kind for name, kind, _ in FIELDS}


def wide(rng: random.Random) -> Row:
    return {name: make(rng) for name, _, make in FIELDS}


def sparse(rng: random.Random) -> Row:
    chosen = sorted(rng.sample(range(COLUMNS), FIELDS_OF_A_SPARSE_ROW))
    return {FIELDS[number][0]: FIELDS[number][2](rng) for number in chosen}


def deep(rng: random.Random, level: int = 1) -> Row:
    """Objects in objects, and at every third level a list of them."""
    row = {name: make(rng) for name, _, make in FIELDS[:3]}
    if level % 3 == 0:
        row["next"] = [deep(rng, level + 1) for _ in range(rng.randrange(4))]
    elif level < DEPTH:
        row["next"] = deep(rng, level + 1)
    return row


def deep_types(level: int = 1) -> dict[str, str]:
    types = {name: kind for name, kind, _ in FIELDS[:3]}
    if level < DEPTH:
        members = ", ".join(f"{name} {kind}" for name, kind in deep_types(level + 1).items())
        types["next"] = f"STRUCT({members}){'[]' if level % 3 == 0 else ''}"
    return types


@dataclass(frozen=True)
class Shape:
    make: Callable[[random.Random], Row]
    types: dict[str, str]
    clicks_in_a_row: float  # So that all inputs are of a similar size.


SHAPES = {
    "wide": Shape(wide, FLAT_TYPES, 20),
    "deep": Shape(deep, deep_types(), 2),
    "sparse": Shape(sparse, FLAT_TYPES, 1),
}


def name_of(path: str) -> str:
    return Path(path).name.partition("-")[0]


def block(name: str, _suffix: str, rows: int, first: int) -> tuple[bytes, Totals]:
    rng, shape = random.Random(first), SHAPES[name]
    integers = [column for column, kind in shape.types.items() if kind == "BIGINT"]
    totals = dict.fromkeys((integers[0], integers[-1]), 0)
    lines = []
    for _ in range(first, min(first + BLOCK_ROWS, rows)):
        row = shape.make(rng)
        lines.append(workload.as_json([row]))
        for column in totals:
            totals[column] += row.get(column, 0)
    return "".join(lines).encode(), {"rows": len(lines), **totals}


if __name__ == "__main__":
    workload.main(functools.partial(block, name_of(sys.argv[-1])))
