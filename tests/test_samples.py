"""Real files load with no flag but --table, and give the values that Python's parsers find."""

import csv
import json
import re
from datetime import UTC, date, datetime

import pytest

from support.samples import samples


def load(frazil, path, records):
    result = frazil.load(path, "--table", "n.t")
    assert (result["records"], result["rows_written"]) == (records, records)
    assert (result["dead_letters"], result["rescued"]) == (0, 0)


def assert_same_rows(found, expected):
    # repr tells 1 from 1.0 and True, which == does not.
    for row, wanted in zip(sorted(map(repr, found)), sorted(map(repr, expected)), strict=True):
        assert row == wanted


def shows_no_type(value):
    if isinstance(value, dict | list):
        return all(map(shows_no_type, value.values() if isinstance(value, dict) else value))
    return value is None


def stored_form(value, kind, reader):
    """The JSON value as a column of `kind` must hold it. Fails where the type does not suit."""
    match value, kind:
        case None, [dict()] if reader == "pyiceberg":
            return []  # PyIceberg 0.12 turns a null list of structs into this, whoever wrote it.
        case None, _:
            return None
        case dict(), dict():
            assert all(shows_no_type(value[name]) for name in value.keys() - kind.keys())
            return {
                name: stored_form(value.get(name), inner, reader) for name, inner in kind.items()
            }
        case list(), [element]:
            return [stored_form(item, element, reader) for item in value]
        case str(), "timestamptz":
            return datetime.fromisoformat(value).astimezone(UTC)
        case (str(), "string") | (bool(), "boolean"):
            return value
        case bool(), _:
            pass
        case int(), "long":
            return value
        case int() | float(), "double" if float(value) == value:
            return float(value)
    pytest.fail(f"{value!r} is in a column of type {kind}")


@pytest.mark.parametrize("path", samples("json/*"))
def test_json(frazil, path, reader):
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    load(frazil, path, len(records))
    types = frazil.types("n.t")
    expected = [stored_form(record, types, reader) for record in records]
    assert_same_rows(frazil.rows("n.t", reader), expected)
    assert types.get("created_at", "timestamptz") == "timestamptz"


CELL_PARSERS = {
    r"-?(0|[1-9]\d*)": int,
    r"-?(0|[1-9]\d*)(\.\d+)?": float,
    r"\d{4}-\d\d-\d\d": date.fromisoformat,
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": datetime.fromisoformat,
    r"(?s).*": str,
}


def parse_column(cells):
    """By the first parser that suits every cell. An empty cell is null."""
    pattern = next(p for p in CELL_PARSERS if all(re.fullmatch(p, cell) for cell in cells if cell))
    return [CELL_PARSERS[pattern](cell) if cell else None for cell in cells]


@pytest.mark.parametrize("path", samples("csv/*"))
def test_csv(frazil, path, reader):
    with path.open(newline="", encoding="utf-8") as file:
        header, *lines = csv.reader(file)
    load(frazil, path, len(lines))
    columns = [parse_column(cells) for cells in zip(*lines, strict=True)]
    expected = [dict(zip(header, row, strict=True)) for row in zip(*columns, strict=True)]
    assert_same_rows(frazil.rows("n.t", reader), expected)
