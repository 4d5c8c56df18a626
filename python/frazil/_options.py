"""Keyword arguments, and the flags that they stand for. docs/load.md says what each means."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

Path: TypeAlias = "str | os.PathLike[str]"


class CommonOptions(TypedDict, total=False):
    warehouse: Path
    catalog: str
    settings: Mapping[str, str]
    memory: str | int
    threads: int


class AppendOptions(CommonOptions, total=False):
    schema: str
    partition_by: str
    sort_by: str
    format_version: Literal[2, 3]
    properties: Mapping[str, str]
    branch: str
    max_columns: int
    format: Literal["json", "csv", "parquet", "avro", "arrow", "snowplow"]
    encoding: str
    date_order: Literal["dmy", "mdy"]
    delimiter: str
    decimal_mark: Literal[".", ","]
    header: bool
    skip_lines: int
    null: str | Sequence[str]
    iglu: Path
    skip_schema: str | Sequence[str]
    ignore_iglu_nullability: bool
    on_bad_record: Literal["dead_letter", "fail"]


class LoadOptions(AppendOptions, total=False):
    mode: Literal["append", "replace"]
    key: str | Sequence[str]
    envelope: Literal["upsert", "debezium"]
    deletes: Literal["position", "equality", "none"]
    version_column: str
    soft_deletes: bool
    deduplicate_within: str
    commit_interval: str
    maintenance: Literal["auto", "off"]
    force: bool
    dry_run: bool


class Column(TypedDict):
    name: str
    type: str
    required: bool


class _Counts(TypedDict):
    table: str
    records: int
    rows_written: int
    dead_letters: int
    rescued: int
    files_skipped: int
    files_refused: int
    snapshots: int
    seconds: float


class Summary(_Counts, total=False):
    """What `frazil load --json` prints."""

    duplicates: int
    schema: list[Column]


FLAG_NAMES = {"settings": "--set", "properties": "--property"}


def flags_of(options: Mapping[str, object], known: type) -> list[str]:
    """`known` is the TypedDict of the options. One whose value is None is left out."""
    for name in options.keys() - known.__annotations__.keys():
        nearest = difflib.get_close_matches(name, known.__annotations__, 1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise TypeError(f"there is no option {name!r} here.{hint}")
    return [flag for name, value in options.items() for flag in _flags(name, value)]


def _flags(name: str, value: object) -> list[str]:
    flag = FLAG_NAMES.get(name) or "--" + name.replace("_", "-")
    if value is None or value is False:
        return ["--no-header"] if (name, value) == ("header", False) else []
    if value is True:
        return [flag]
    if isinstance(value, Mapping):
        return [f"{flag}={key}={text}" for key, text in value.items()]
    if isinstance(value, (list, tuple)):
        values = [",".join(value)] if name == "key" else value
        return [f"{flag}={text}" for text in values]
    return [f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"]


def paths_of(source: Path | Iterable[Path]) -> list[str]:
    paths = [source] if isinstance(source, (str, os.PathLike)) else source
    return [os.fspath(path) for path in paths]
