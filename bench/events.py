"""Seeded Snowplow events with three entities each, out of ten schemas.

    python bench/events.py 500000 events.tsv    (or events.jsonl, for the table's rows as JSON)

Beside the file it leaves the totals that a table loaded from it must have.
"""

import json
import random
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import workload
from workload import WORDS, Row, Totals, clicks

VENDOR = "com.example.shop"
IN_USE = 10
CONTEXTS = "iglu:com.snowplowanalytics.snowplow/contexts/jsonschema/1-0-1"
PROPERTIES: dict[str, Any] = {
    "id": {"type": "string", "format": "uuid"},
    "name": {"type": "string"},
    "category": {"enum": WORDS},
    "position": {"type": "integer", "minimum": 0, "maximum": 1000},
    "price": {"type": "number"},
    "inStock": {"type": "boolean"},
    "seenAt": {"type": "string", "format": "date-time"},
    "tags": {"type": ["array", "null"], "items": {"type": "string"}},
}
SUMMED = "contexts_com_example_shop_entity0_1.position"
# The fields that a web event has, by their place in the line.
PLACES = """
    1 app_id platform etl_tstamp collector_tstamp dvce_created_tstamp event event_id txn_id
    name_tracker v_tracker v_collector v_etl user_id user_ipaddress 16 domain_userid
    domain_sessionidx network_userid geo_country 21 geo_city 23 geo_latitude geo_longitude
    30 page_url page_title page_referrer page_urlscheme page_urlhost page_urlport page_urlpath
    53 contexts 78 useragent 84 br_lang 94 br_cookies br_colordepth br_viewwidth br_viewheight
    101 os_timezone 104 dvce_screenwidth dvce_screenheight doc_charset doc_width doc_height
    120 dvce_sent_tstamp 124 domain_sessionid derived_tstamp event_vendor event_name event_format
    event_version event_fingerprint 132"""

encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
Entity = tuple[int, Row]  # The number of its schema, and its data.


def field_names() -> list[str]:
    names: list[str] = []
    for word in PLACES.split():
        names += [""] * (int(word) - 1 - len(names)) if word.isdigit() else [word]
    return names


FIELDS = field_names()
COLUMN_NAMES = {key: re.sub("([A-Z])", r"_\1", key).lower() for key in PROPERTIES}


def schema_path(number: int) -> str:
    return f"{VENDOR}/entity{number}/jsonschema/1-0-0"


def write_schemas(folder: Path, count: int) -> None:
    for number in range(count):
        path = folder / "schemas" / schema_path(number)
        path.parent.mkdir(parents=True)
        path.write_text(encode({"type": "object", "properties": PROPERTIES, "required": ["id"]}))


def identifier(seed: int) -> str:
    return str(uuid.UUID(int=seed * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128, version=4))


def entity(click: Row, rng: random.Random) -> Row:
    item = int(5e4 * rng.random() ** 2)
    return {
        "id": identifier(item),
        "name": f"{WORDS[item % 16]} {WORDS[item // 16 % 16]} {item}",
        "category": WORDS[item % 13],
        "position": rng.randrange(50),
        "price": item % 9973 / 20,
        "inStock": item % 7 > 0,
        "seenAt": click["event_time"],
        "tags": click["tags"] or None,
    }


def atomic(click: Row) -> Row:
    time = click["event_time"].replace("T", " ").removesuffix("Z")
    times = (name for name in FIELDS if name.endswith("_tstamp"))
    user, path = click["user_id"], click["url"].removeprefix("https://shop.example")
    width, height = 360 + user % 12 * 120, 640 + user % 5 * 110
    return dict.fromkeys(times, time) | {
        "app_id": "shop",
        "platform": "web",
        "event": click["event_type"],
        "event_id": click["event_id"],
        "txn_id": click["duration_ms"],
        "name_tracker": "sp",
        "v_tracker": "js-4.6.0",
        "v_collector": "ssc-3.3.0-kinesis",
        "v_etl": "snowplow-enrich-kinesis-5.2.0",
        "user_id": f"u{user}",
        "user_ipaddress": f"10.{user >> 16}.{user >> 8 & 255}.{user & 255}",
        "domain_userid": identifier(user),
        "domain_sessionidx": 1 + user % 40,
        "network_userid": identifier(user + 2**40),
        "geo_country": click["country"],
        "geo_city": click["geo"]["city"],
        "geo_latitude": click["geo"]["lat"],
        "geo_longitude": click["geo"]["lon"],
        "page_url": click["url"],
        "page_title": f"{path.split('/')[2]} | Shop",
        "page_referrer": click["referrer"],
        "page_urlscheme": "https",
        "page_urlhost": "shop.example",
        "page_urlport": 443,
        "page_urlpath": path,
        "useragent": click["user_agent"],
        "br_lang": "en-US",
        "br_cookies": True,
        "br_colordepth": "24",
        "br_viewwidth": width,
        "br_viewheight": height - 90,
        "os_timezone": "Europe/Berlin",
        "dvce_screenwidth": width,
        "dvce_screenheight": height,
        "doc_charset": "UTF-8",
        "doc_width": width,
        "doc_height": 2000 + len(path) * 37,
        "domain_sessionid": identifier(int(click["visit_id"], 16)),
        "event_vendor": VENDOR,
        "event_name": click["event_type"],
        "event_format": "jsonschema",
        "event_version": "1-0-0",
        "event_fingerprint": identifier(uuid.UUID(click["event_id"]).int).replace("-", ""),
    }


def events(first: int, rows: int) -> Iterator[tuple[Row, list[Entity]]]:
    rng = random.Random(first)
    for click in clicks(first, rows):
        numbers = [0, *rng.sample(range(1, IN_USE), 2)]
        yield atomic(click), [(number, entity(click, rng)) for number in numbers]


def as_line(fields: Row, entities: list[Entity]) -> str:
    data = [{"schema": f"iglu:{schema_path(number)}", "data": each} for number, each in entities]
    values = fields | {"contexts": encode({"schema": CONTEXTS, "data": data}), "br_cookies": 1}
    return "\t".join("" if (value := values.get(name)) is None else str(value) for name in FIELDS)


def as_row(fields: Row, entities: list[Entity]) -> str:
    row = {name: value for name, value in fields.items() if value is not None}
    for name in (name for name in row if name.endswith("_tstamp")):
        row[name] = f"{row[name].replace(' ', 'T')}Z"
    for number, data in entities:
        named = {COLUMN_NAMES[key]: value for key, value in data.items()}
        row[f"contexts_com_example_shop_entity{number}_1"] = [{"_schema_version": "1-0-0"} | named]
    return encode(row)


def line_with_schemas(count: int) -> str:
    """One event, which gives a table a column for each."""
    fields, _ = next(events(0, 1))
    return as_line(fields, [(number, {"id": identifier(0)}) for number in range(count)])


def block(suffix: str, rows: int, first: int) -> tuple[bytes, Totals]:
    every = list(events(first, rows))
    spell = as_line if suffix == ".tsv" else as_row
    return "".join(spell(*event) + "\n" for event in every).encode(), {
        "rows": len(every),
        "txn_id": sum(fields["txn_id"] for fields, _ in every),
        SUMMED: sum(entities[0][1]["position"] for _, entities in every),
    }


if __name__ == "__main__":
    workload.main(block)
