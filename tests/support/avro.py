"""Avro schemas in short, and changes to Avro files."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fastavro


def record(name: str, /, **fields: Any) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def logical(kind: str, name: str, /, **more: Any) -> dict[str, Any]:
    return {"type": kind, "logicalType": name, **more}


def edit_avro(path: Path, edit: Callable[[list[Any]], object]) -> int:
    """Lets `edit` change the file's records in place. Gives the file's new length."""
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        schema, records = json.loads(reader.metadata["avro.schema"]), list(reader)
        metadata = {k: v for k, v in reader.metadata.items() if not k.startswith("avro.")}
    edit(records)
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, metadata=metadata)
    return path.stat().st_size
