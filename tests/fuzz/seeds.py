"""First inputs for each fuzzer, from what the end-to-end tests write and say."""

import ast
import hashlib
import io
import json
import re
import sqlite3  # noqa: F401 (see conftest.py)
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import fastavro

from support import snowplow
from support.paths import ROOT
from support.postgres import Postgres
from support.servers import server_run

MAX_BYTES = 16 << 10
# These need no server, and between them write every kind of file.
TESTS = [
    "csv",
    "json",
    "types",
    "typed_input",
    "upserts",
    "partitioning",
    "alter",
]
FIRST_WORDS = "ALTER|CALL|CREATE|DELETE|DROP|EXPLAIN|GRANT|INSERT|MERGE|SELECT|SET|SHOW|UPDATE"
CONVERSATION = [
    "BEGIN; DECLARE c CURSOR FOR SHOW SINKS; FETCH 1 FROM c; CLOSE c; COMMIT",
    "SET statement_timeout = '1s'; SHOW timezone; RESET ALL; DISCARD ALL; DEALLOCATE ALL",
]
EVERY_TYPE = """
    CREATE TABLE t (id int PRIMARY KEY, a bool, b bigint, c numeric(9, 2), d numeric, e float8,
        f text, g bytea, h date, i time, j timestamp, k timestamptz, l uuid, m int[], n text[]);
    CREATE PUBLICATION p FOR TABLE t
"""
CHANGES = r"""
    INSERT INTO t VALUES (1, true, 2, 3.25, 4.5, 'NaN', 'é', '\x00ff', '2026-03-01', '12:00:01.5',
        '0044-03-15 BC', 'infinity', gen_random_uuid(), '{1,NULL}', '{"a b","\""}');
    UPDATE t SET id = 2, f = NULL; DELETE FROM t WHERE id = 1; INSERT INTO t (id) VALUES (3)
"""

Seed = tuple[str, bytes]  # The target, and its input.


def uncompressed(avro: bytes) -> bytes:
    """A change to a compressed block seldom gets past the decompressor."""
    try:
        reader = fastavro.reader(io.BytesIO(avro))
        metadata = {k: v for k, v in reader.metadata.items() if not k.startswith("avro.")}
        plain = io.BytesIO()
        schema = json.loads(reader.metadata["avro.schema"])
        fastavro.writer(plain, schema, reader, metadata=metadata)
    except Exception:  # Some tests damage theirs.
        return avro
    return plain.getvalue()


def snowplow_events() -> Iterator[bytes]:
    uri = snowplow.uri_of("com.acme/thing/1-0-0")
    for kind, value in [
        ({"type": "string", "format": "date-time", "maxLength": 30}, "2026-03-01T12:00:00Z"),
        ({"type": ["number", "null"], "minimum": 0, "maximum": 99, "multipleOf": 0.01}, 1.25),
        ({"type": "array", "items": snowplow.record("n", n={"type": "integer"})}, [{"n": 1}]),
        ({"oneOf": [{"enum": ["a", 1]}, {"type": "boolean"}]}, "a"),
    ]:
        entity = (uri, {"aField": value})
        events = snowplow.lines(snowplow.event(1, entity, [entity], [entity]), snowplow.event(2))
        yield f"{json.dumps(snowplow.record(aField=kind))}\0{events}".encode()


def avro_files() -> Iterator[bytes]:
    fixed = {"type": "fixed", "name": "F", "size": 2}
    for kind, value in [
        (["null", "long", "string"], "é"),
        ({"type": "map", "values": {"type": "array", "items": "double"}}, {"a": [1.5]}),
        ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B"),
        (fixed | {"logicalType": "decimal", "precision": 4, "scale": 1}, Decimal("1.5")),
        ({"type": "long", "logicalType": "timestamp-millis"}, 1),
        (["null", "R"], {"a": None}),
    ]:
        schema = {"type": "record", "name": "R", "fields": [{"name": "a", "type": kind}]}
        for codec in ("null", "deflate", "snappy"):
            file = io.BytesIO()
            fastavro.writer(file, schema, [{"a": value}] * 3, codec)
            yield file.getvalue()


def of_file(path: Path) -> Iterator[Seed]:
    content = path.read_bytes()
    if path.name.endswith(".metadata.json"):
        yield "metadata", content
    elif path.suffix == ".avro":
        yield "manifest" if path.parent.name == "metadata" else "avro", uncompressed(content)
    elif path.suffix == ".puffin":
        yield "puffin", content
        yield "puffin", content[12:]  # From its first bitmap on.
    elif path.suffix in (".json", ".jsonl"):
        yield "json", content
    elif path.suffix in (".csv", ".tsv", ".txt"):
        yield "csv", content


def from_tests() -> Iterator[Seed]:
    with tempfile.TemporaryDirectory() as folder:
        files = [f"tests/test_{name}.py" for name in TESTS]
        keep = ["--basetemp", f"{folder}/t", "-o", "tmp_path_retention_policy=all"]
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-n", "auto", *keep, *files],
            cwd=ROOT,
            check=True,
        )
        for path in Path(folder).rglob("*"):
            if path.is_file() and path.stat().st_size <= MAX_BYTES:
                yield from of_file(path)


def statements() -> Iterator[str]:
    for path in (ROOT / "tests").glob("test_*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            text = node.value if isinstance(node, ast.Constant) else None
            if isinstance(text, str) and re.match(rf"\s*({FIRST_WORDS}) ", text):
                yield text
    for path in (ROOT / "docs").glob("*.md"):
        yield from re.findall(r"```sql\n(.*?)```", path.read_text(), re.DOTALL)


def message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + struct.pack("!i", len(body) + 4) + body


def conversations() -> Iterator[bytes]:
    for text in [*CONVERSATION, "SELECT 1 AS a, 'b', now()"]:
        yield message(b"Q", text.encode() + b"\0") + message(b"X")
    numeric = struct.pack("!6h", 2, 0, 0, 2, 3, 2500)
    array = struct.pack("!7i", 1, 0, 23, 1, 1, 4, 7)
    for oid, value in [
        (20, bytes(8)),
        (1184, bytes(8)),
        (1186, bytes(16)),
        (1700, numeric),
        (1007, array),
    ]:
        parse = message(b"P", b"s\0SET application_name = $1\0" + struct.pack("!hi", 1, oid))
        bind = message(
            b"B", b"p\0s\0" + struct.pack("!hhhi", 1, 1, 1, len(value)) + value + bytes(2)
        )
        run = message(b"D", b"Pp\0") + message(b"E", b"p\0" + bytes(4)) + message(b"C", b"Ss\0")
        yield parse + bind + run + message(b"S")
    first = b"n,,n=,r=nonce"
    yield (
        message(b"", struct.pack("!i", 3 << 16) + b"user\0frazil\0options\0-c a=b\0\0")
        + message(b"p", b"SCRAM-SHA-256\0" + struct.pack("!i", len(first)) + first)
        + message(b"p", b"c=biws,r=nonce,p=AAAA")
    )


def replication_log() -> bytes:
    with server_run():
        postgres = Postgres()
        database = postgres.new_database()
        postgres.run(database, EVERY_TYPE)
        postgres.run(database, "SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
        postgres.run(database, CHANGES)
        with (
            postgres.connect(database) as connection,
            connection.cursor().copy("COPY t TO STDOUT (FORMAT binary)") as copy,
        ):
            rows = [
                b"r" + bytes(row).removeprefix(b"PGCOPY\n\xff\r\n\0" + bytes(8)) for row in copy
            ]
        postgres.run(database, "TRUNCATE t")
        options = "'proto_version', '1', 'publication_names', 'p'"
        query = f"SELECT data FROM pg_logical_slot_get_binary_changes('s', NULL, NULL, {options})"
        messages = [bytes(data) for (data,) in postgres.run(database, query)] + rows
    return b"".join(struct.pack("!H", len(each)) + each for each in messages)


def write_seeds(corpus: Path) -> None:
    seeds = [
        *from_tests(),
        *(("sql", text.encode(errors="replace")) for text in statements()),
        *(("wire", conversation) for conversation in conversations()),
        *(("snowplow", events) for events in snowplow_events()),
        *(("avro", file) for file in avro_files()),
        ("pgoutput", replication_log()),
    ]
    for target, content in seeds:
        (corpus / target).mkdir(parents=True, exist_ok=True)
        (corpus / target / hashlib.sha1(content).hexdigest()).write_bytes(content[:MAX_BYTES])
