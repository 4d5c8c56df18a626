"""Draws docs/performance.svg from the first table of docs/performance.md."""

import itertools
import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
COLUMN = "Warm CPU s"
LABEL_WIDTH, BAR_WIDTH, WIDTH, LINE = 230, 420, 700, 22
OURS, THEIRS = "#1769aa", "#9aa5b1"


def first_table(page: str) -> list[dict[str, str]]:
    lines = itertools.dropwhile(lambda line: not line.startswith("|"), page.splitlines())
    table = itertools.takewhile(lambda line: line.startswith("|"), lines)
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)
    return [dict(zip(names, row, strict=True)) for row in rows]


def text(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style and " "}{style}>{escape(words)}</text>'


def draw(rows: list[dict[str, str]]) -> str:
    longest = max(float(row[COLUMN]) for row in rows)
    y = LINE
    title = "Warm CPU seconds to load a million JSON events into Iceberg. Less is better."
    parts = [text(10, y, title, 'font-weight="bold"')]
    for row in rows:
        if row["Input"]:
            y += LINE // 2
            parts.append(text(10, y + LINE, row["Input"], 'font-weight="bold"'))
        y += LINE
        name = re.sub(r" [\d.]+$", "", row["Program"])
        length = float(row[COLUMN]) / longest * BAR_WIDTH
        colour = OURS if name.startswith("Frazil") else THEIRS
        parts += [
            text(LABEL_WIDTH - 8, y, name, 'text-anchor="end"'),
            f'<path d="M{LABEL_WIDTH} {y - 12}h{length:.0f}v15H{LABEL_WIDTH}z" fill="{colour}"/>',
            text(LABEL_WIDTH + length + 6, y, row[COLUMN]),
        ]
    size = f'width="{WIDTH}" height="{y + LINE}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([start, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "performance.svg").write_text(draw(first_table((DOCS / "performance.md").read_text())))
