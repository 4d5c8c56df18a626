"""Iceberg's Java library, in one JVM for each pytest process, started on first use."""

import atexit
import functools
import itertools
import json
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pyiceberg.expressions.parser import parse

from support.installs import java_class_path, tool
from support.jvm import QUICK_START, ask
from support.minio import ACCESS_KEY, SECRET_KEY
from support.paths import ROOT
from support.values import Row, convert, from_java, to_java


class JavaError(Exception):
    """Holds the stack trace of what the library threw."""


@functools.cache
def jvm() -> subprocess.Popen[bytes]:
    class_path = java_class_path(ROOT / "tests/java/IcebergTool.java")
    options = [*QUICK_START, "-Xmx2g"]
    # Java's Glue catalog takes no keys among its properties.
    settings = [
        "-Dfile.encoding=UTF-8",
        f"-Daws.accessKeyId={ACCESS_KEY}",
        f"-Daws.secretAccessKey={SECRET_KEY}",
    ]
    process = subprocess.Popen(
        [tool("java"), *options, *settings, "-cp", class_path, "IcebergTool"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    atexit.register(process.communicate)  # It ends when its input does.
    return process


def type_json(kind: Any, ids: Iterator[int]) -> Any:
    """Iceberg's JSON for a type in the short form of `Java.create`."""
    if isinstance(kind, str):
        return kind
    if isinstance(kind, list):
        element = {"element-id": next(ids), "element": type_json(kind[0], ids)}
        return {"type": "list", "element-required": False} | element
    if isinstance(kind, tuple):
        key = {"key-id": next(ids), "key": type_json(kind[0], ids)}
        value = {"value-id": next(ids), "value": type_json(kind[1], ids)}
        return {"type": "map", "value-required": False} | key | value
    fields = [field_json(name, inner, ids) for name, inner in kind.items()]
    return {"type": "struct", "fields": fields}


def field_json(name: str, kind: Any, ids: Iterator[int]) -> dict[str, Any]:
    field: dict[str, Any] = {"id": next(ids), "name": name, "required": False}
    if isinstance(kind, str):
        kind, _, default = kind.partition(" default ")
        if default:
            field["initial-default"] = field["write-default"] = json.loads(default)
        field["required"] = kind.endswith(" not null")
        kind = kind.removesuffix(" not null")
    return field | {"type": type_json(kind, ids)}


def transform_json(text: str) -> dict[str, Any]:
    call = re.fullmatch(r"(\w+)\((?:(\d+), *)?(.+)\)", text)
    if not call:
        return {"transform": "identity", "column": text}
    return {"transform": call[1], "column": call[3]} | ({"size": int(call[2])} if call[2] else {})


def filter_json(where: str | None) -> Any:
    if where is None:
        return None

    # PyIceberg gives a number with a fraction as text, which Java would compare only to a decimal.
    def restore_numbers(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: restore_numbers(value) for key, value in node.items()}
        if isinstance(node, list):
            return [restore_numbers(item) for item in node]
        bare = isinstance(node, str) and f"'{node}'" not in where
        return float(node) if bare and re.fullmatch(r"-?\d+\.\d+", node) else node

    return restore_numbers(json.loads(parse(where).model_dump_json()))


class Java:
    """Reads and writes the tables of one catalog."""

    def __init__(self, catalog: str, properties: Mapping[str, str]) -> None:
        self._catalog = {"catalog": catalog, "catalog_properties": dict(properties)}

    def _call(self, action: str, table: str, **arguments: Any) -> Any:
        request = self._catalog | {"action": action, "table": table} | arguments
        reply = ask(jvm(), request)
        if "error" in reply:
            raise JavaError(reply["error"])
        return reply["result"]

    def rows(
        self,
        table: str,
        where: str | None = None,
        snapshot: int | None = None,
        lineage: bool = False,
    ) -> list[Row]:
        """`lineage` adds `_row_id` and `_last_updated_sequence_number`.

        In `where`, quote a decimal, with all the digits of its scale: `price = '1.50'`.
        """
        scan = self._call(
            "scan", table, filter=filter_json(where), snapshot=snapshot, lineage=lineage
        )
        schema = json.loads(scan["schema"])
        return [convert(schema, row, from_java) for row in scan["rows"]]

    def files(self, table: str, where: str | None = None) -> list[str]:
        """The data files that a scan would open: those that bounds and partitions leave."""
        return list(self._call("plan", table, filter=filter_json(where)))

    def create(
        self,
        table: str,
        columns: Mapping[str, Any],
        partition_by: Sequence[str] = (),
        sort_by: Sequence[str] = (),
        version: int = 2,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        """A dict is a struct, `[element]` a list and `(key, value)` a map:

        create("n.t", {"id": "long not null", "n": "int default 9", "geo": {"lat": "double"},
                       "tags": ["string"], "counts": ("string", "int")}, ["bucket(4, id)"])
        """
        self._call(
            "create",
            table,
            schema=type_json(columns, itertools.count(1)),
            partition_by=[transform_json(text) for text in partition_by],
            sort_by=[transform_json(text) for text in sort_by],
            properties={"format-version": str(version), **(properties or {})},
        )

    def append(self, table: str, rows: Iterable[Row], branch: str = "main") -> int:
        """Returns the new snapshot's id."""
        schema = json.loads(self._call("schema", table))
        encoded = [convert(schema, row, to_java, mapping=list) for row in rows]
        return int(self._call("append", table, rows=encoded, branch=branch))

    def delete_positions(self, table: str, where: str, per_partition: bool = False) -> int:
        """Writes deletion vectors on version 3, and before it files of positions."""
        arguments = {"filter": filter_json(where), "per_partition": per_partition}
        return int(self._call("delete_positions", table, **arguments))

    def delete_keys(
        self,
        table: str,
        columns: Sequence[str],
        rows: Iterable[Row],
        inserts: Iterable[Row] = (),
        spec: int | None = None,
    ) -> int:
        """Commits equality deletes, in the partitions of `rows`, together with `inserts`."""
        schema = json.loads(self._call("schema", table))
        encoded = {
            name: [convert(schema, row, to_java, mapping=list) for row in given]
            for name, given in {"rows": rows, "inserts": inserts}.items()
        }
        return int(self._call("delete_keys", table, columns=list(columns), spec=spec, **encoded))

    def add_column(self, table: str, name: str, kind: Any, parent: str | None = None) -> None:
        schema = type_json({name: kind}, itertools.count(1))
        self._call("alter", table, change="add_column", schema=schema, parent=parent)

    def drop_column(self, table: str, name: str) -> None:
        self._call("alter", table, change="drop_column", name=name)

    def rename_column(self, table: str, name: str, to: str) -> None:
        self._call("alter", table, change="rename_column", name=name, to=to)

    def move_first(self, table: str, name: str) -> None:
        self._call("alter", table, change="move_first", name=name)

    def widen_column(self, table: str, name: str, kind: str) -> None:
        self._call("alter", table, change="widen_column", name=name, type=kind)

    def add_partition(self, table: str, transform: str) -> None:
        self._call("alter", table, change="add_partition", field=transform_json(transform))

    def drop_partition(self, table: str, transform: str) -> None:
        self._call("alter", table, change="drop_partition", field=transform_json(transform))

    def set_properties(self, table: str, properties: Mapping[str, str]) -> None:
        """Setting `format-version` upgrades the table."""
        self._call("alter", table, change="set_properties", properties=dict(properties))

    def rewrite_manifests(self, table: str) -> None:
        self._call("alter", table, change="rewrite_manifests")

    def rollback(self, table: str, snapshot: int) -> None:
        self._call("alter", table, change="rollback", snapshot=snapshot)

    def expire_snapshots(self, table: str, keep: int = 1) -> None:
        self._call("alter", table, change="expire_snapshots", keep=keep)
