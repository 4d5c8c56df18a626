"""Made-up Snowplow events and Iglu registries.

uri = publish(frazil.dir / "iglu", "com.acme/cart/1-0-0", record(total="number"))
frazil.write("a.tsv", lines(event(1, contexts=[(uri, {"total": 2.5})])))
"""

import gzip
import json
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from uuid import UUID

import zstandard
from snowplow_analytics_sdk.event_transformer import ENRICHED_EVENT_FIELD_TYPES

from support.proxy import Forward, Proxy, Request, Response

SDK_NAMES = {"refr_device_tstamp": "refr_dvce_tstamp"}  # Where it differs from the table.
FIELDS: list[str] = [SDK_NAMES.get(name, name) for name, _ in ENRICHED_EVENT_FIELD_TYPES]
CORE = "iglu:com.snowplowanalytics.snowplow"
META_SCHEMA = (
    "http://iglucentral.com/schemas/com.snowplowanalytics.self-desc/schema/jsonschema/1-0-0#"
)

Entity = tuple[str, Any]  # A schema's URI, and the data.


def event_id(number: int) -> str:
    return str(UUID(int=number))


def self_describing(uri: str, data: Any) -> dict[str, Any]:
    return {"schema": uri, "data": data}


def event(
    number: int,
    unstruct: Entity | None = None,
    contexts: Sequence[Entity] = (),
    derived: Sequence[Entity] = (),
    raw: dict[str, str] | None = None,
    **atomic: object,
) -> str:
    """An enriched line, whose `txn_id` is `number`. `raw` overrules any field."""
    fields = {
        "event_id": event_id(number),
        "txn_id": number,
        "collector_tstamp": "2026-03-01 12:00:00.000",
        "event_name": "page_view",
        "v_collector": "ssc-3",
        "v_etl": "enrich-5",
    } | atomic
    if unstruct:
        inner = self_describing(*unstruct)
        envelope = self_describing(f"{CORE}/unstruct_event/jsonschema/1-0-0", inner)
        fields["unstruct_event"] = json.dumps(envelope)
    for name, entities in {"contexts": contexts, "derived_contexts": derived}.items():
        if entities:
            every = [self_describing(*entity) for entity in entities]
            fields[name] = json.dumps(self_describing(f"{CORE}/contexts/jsonschema/1-0-1", every))
    fields |= raw or {}
    assert fields.keys() <= set(FIELDS)
    return "\t".join(str(fields.get(name, "")) for name in FIELDS)


def lines(*events: str) -> str:
    return "".join(f"{line}\n" for line in events)


def batch(events: Iterable[str], codec: str = "zstd", version: int = 1) -> bytes:
    """Many events as one record of a stream."""
    encoded = (line.encode() for line in events)
    body = bytes([version, 1]) + b"".join(struct.pack(">I", len(each)) + each for each in encoded)
    if codec == "gzip":
        return gzip.compress(body)
    return zstandard.ZstdCompressor(write_content_size=False).compress(body)


def record(*required: str, **properties: Any) -> dict[str, Any]:
    """The schema of an object. A property is a schema, or its type."""
    schemas = {
        name: kind if isinstance(kind, dict) else {"type": kind}
        for name, kind in properties.items()
    }
    return {"type": "object", "properties": schemas} | ({"required": required} if required else {})


def uri_of(key: str) -> str:
    """From "com.acme/cart/1-0-0"."""
    name, _, version = key.rpartition("/")
    return f"iglu:{name}/jsonschema/{version}"


def publish(registry: Path, key: str, schema: dict[str, Any]) -> str:
    """Puts a schema in a folder, and gives its URI."""
    path = registry / "schemas" / uri_of(key).removeprefix("iglu:")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".new").write_text(json.dumps({"$schema": META_SCHEMA} | schema))
    path.with_suffix(".new").rename(path)
    return uri_of(key)


class IgluServer(Proxy):
    """Serves a folder over HTTP: with a key as Iglu Server does, and else as static files."""

    def __init__(self, folder: Path, api_key: str = "") -> None:
        super().__init__("")
        self.folder, self.api_key = folder, api_key
        self.root = "/api" if api_key else ""
        self.uri = self.url + self.root
        self.on("GET ", self._get)

    def _get(self, request: Request, forward: Forward) -> Response:
        if request.headers.get("apikey", "") != self.api_key:
            return Response(401, b'{"message":"Invalid API key"}')
        path = self.folder / request.path.removeprefix(self.root).lstrip("/")
        return Response(200, path.read_bytes()) if path.is_file() else Response(404)


def resolver(*repositories: dict[str, Any], **settings: Any) -> str:
    data = {"cacheSize": 500, "repositories": repositories} | settings
    uri = "iglu:com.snowplowanalytics.iglu/resolver-config/jsonschema/1-0-3"
    return json.dumps(self_describing(uri, data))


def repository(server: IgluServer, name: str, priority: int, *prefixes: str) -> dict[str, Any]:
    http = {"uri": server.uri} | ({"apikey": server.api_key} if server.api_key else {})
    place = {"name": name, "priority": priority, "vendorPrefixes": prefixes}
    return place | {"connection": {"http": http}}
