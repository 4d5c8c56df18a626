"""One small table, saved in the ways that people and their tools save it, always loads the same."""

import codecs
import csv
import io
import json
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from support.server import Server, webhook_sink
from support.streams import once

TYPES = {
    "id": "long",
    "code": "string",
    "city": "string",
    "note": "string",
    "amount": "double",
    "paid": "boolean",
    "day": "date",
    "seen": "timestamptz",
}
ROWS = [
    dict(zip(TYPES, values, strict=True))
    for values in [
        (1, "007", "Köln", 'said "hi", left', 1234.5, True, date(2024, 3, 1), None),
        (2, "0E0", "São Paulo", "two\nlines; one|cell", -0.25, False, date(2024, 1, 31), None),
        (3, "+15551234", "None", "5 € – or so", None, None, None, None),
        (4, "12", "NA", None, 2000000.0, True, date(1999, 12, 25), None),
    ]
]
for row in ROWS[:3]:
    row["seen"] = datetime(2024, 3, 12 + row["id"], 6 * row["id"], 30, 5, tzinfo=UTC)
INDIA = timezone(timedelta(hours=5, minutes=30))


def spelt(spell, empty=""):
    """ROWS with each value spelt by `spell[column]`, and dates in ISO 8601 by default."""
    spell = {"day": date.isoformat, "seen": datetime.isoformat} | spell
    return [
        {
            name: empty if value is None else spell.get(name, lambda same: same)(value)
            for name, value in row.items()
        }
        for row in ROWS
    ]


def table(**spell):
    return [list(TYPES), *(list(row.values()) for row in spelt(spell))]


def as_csv(rows=None, lineterminator="\n", **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator=lineterminator, **dialect).writerows(rows or table())
    return out.getvalue()


def with_header(change):
    header, *rows = table()
    return as_csv([[change(name) for name in header], *rows])


def with_rows_inserted(*extra):
    rows = table()
    return as_csv([*rows[:2], *extra, *rows[2:], *extra])


def with_null_words(word):
    header, *rows = table()
    for row in rows:
        row[4:] = [word if cell == "" else cell for cell in row[4:]]
    return as_csv([header, *rows])


def padded():
    lines = (",".join(f"  {as_csv([[cell, '']])[:-2]} " for cell in row) for row in table())
    return "\n".join(lines) + "\n"


def grouped(thousands, point):
    return lambda amount: f"{amount:,}".translate({ord(","): thousands, ord("."): point})


def formatted(pattern):
    return lambda moment: moment.strftime(pattern)


def as_json(records=None, separator="\n", **options):
    options = {"ensure_ascii": False} | options
    return "".join(json.dumps(item, **options) + separator for item in records or spelt({}, None))


ENCODINGS = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16le with a mark": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16be with a mark": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16le": lambda text: text.encode("utf-16-le"),
    "utf-16be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
MOMENTS = {
    "day first": {"day": formatted("%d/%m/%Y")},
    "month first": {"day": formatted("%-m/%-d/%Y")},
    "short years": {"day": formatted("%-m/%-d/%y")},
    "dashed days": {"day": formatted("%d-%m-%Y")},
    "dotted days": {"day": formatted("%d.%m.%Y")},
    "year and slashes": {"day": formatted("%Y/%m/%d")},
    "short month names": {"day": formatted("%d-%b-%y")},
    "long month names": {"day": formatted("%B %-d, %Y")},
    "space and UTC": {"seen": formatted("%Y-%m-%d %H:%M:%S.000 UTC")},
    "half-hour offset": {"seen": lambda seen: seen.astimezone(INDIA).strftime("%FT%T%z")},
    "mail dates": {"seen": formatted("%a, %d %b %Y %H:%M:%S GMT")},
    "twelve hours": {"seen": formatted("%-m/%-d/%Y %-I:%M:%S %p +00:00")},
}
CSV_FORMS = {
    "clean": as_csv(),
    "crlf": as_csv(lineterminator="\r\n"),
    "cr": as_csv(lineterminator="\r", quoting=csv.QUOTE_NONNUMERIC),
    "no last line end": as_csv().removesuffix("\n"),
    "dos end mark": as_csv() + "\x1a",
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "pipes": as_csv(delimiter="|"),
    "sep line": "sep=:\n" + as_csv(delimiter=":"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "backslash escapes": as_csv(doublequote=False, escapechar="\\"),
    "padded cells": padded(),
    "padded header": with_header(lambda name: f" {name}\n"),
    "title": "Orders, March 2024\n\n" + as_csv(),
    "title in a sheet": as_csv([["Orders", *[""] * 7], [""] * 8, *table()]),
    "export details": "Account;12345\nPrinted;01.03.2024\n" + as_csv(delimiter=";"),
    "comments": "# Exported: 2024-03-01\n# Source: shop\n" + as_csv(),
    "empty rows": "\n" + with_rows_inserted([], [""] * 8, ["  "]),
    "header again": with_rows_inserted(list(TYPES)),
    "joined files": as_csv(table()[:3]) + "\ufeff" + as_csv([table()[0], *table()[3:]]),
    "empty columns": as_csv([["", *row, "", ""] for row in table()]),
    "delimiter after data": as_csv([table()[0], *([*row, ""] for row in table()[1:])]),
    "columns reversed": as_csv([row[::-1] for row in table()]),
    "upper-case booleans": as_csv(table(paid=lambda paid: str(paid).upper())),
    "NA": with_null_words("NA"),
    "NULL": with_null_words("NULL"),
    "exponents": as_csv(table(amount=lambda amount: f"{amount:E}")),
    "signs": as_csv(table(amount=lambda amount: f"{amount:+}".replace("-0", "−"))),
    "thousands commas": as_csv(table(amount=grouped(",", "."))),
    "decimal commas": as_csv(table(amount=grouped("", ",")), delimiter=";"),
    "quoted decimal commas": as_csv(table(amount=grouped("", ","))),
    "thousands points": as_csv(table(amount=grouped(".", ",")), delimiter=";"),
    "thousands spaces": as_csv(table(amount=grouped("\u00a0", ",")), delimiter=";"),
    **{name: as_csv(table(**spell)) for name, spell in MOMENTS.items()},
    **{name: encode(as_csv(lineterminator="\r\n")) for name, encode in ENCODINGS.items()},
}
JSON_FORMS = {
    "clean": as_json(),
    "crlf": as_json(separator="\r\n"),
    "no last line end": as_json().removesuffix("\n"),
    "empty lines": "\n" + as_json(separator="\n\n  \n"),
    "concatenated": as_json(separator=""),
    "pretty": as_json(indent=2),
    "array": json.dumps(spelt({}, None)),
    "pretty array": json.dumps(spelt({}, None), indent="\t").replace("\n", "\r\n"),
    "escaped": as_json(ensure_ascii=True),
    "sorted keys": as_json(sort_keys=True),
    "nulls left out": as_json(
        [{k: v for k, v in row.items() if v is not None} for row in spelt({}, None)]
    ),
    **{name: as_json(spelt(spell, None)) for name, spell in MOMENTS.items()},
    **{name: encode(as_json()) for name, encode in ENCODINGS.items()},
}


def assert_is_the_table(frazil, result):
    assert (result["records"], result["dead_letters"], result["rescued"]) == (len(ROWS), 0, 0)
    assert frazil.types("n.t") == TYPES
    assert frazil.rows("n.t", order_by="id") == ROWS


@pytest.mark.parametrize("form", CSV_FORMS)
def test_csv(frazil, form):
    frazil.write("orders.csv", CSV_FORMS[form])
    assert_is_the_table(frazil, frazil.load("orders.csv", "--table", "n.t"))


@pytest.mark.parametrize("form", JSON_FORMS)
def test_json(frazil, form):
    frazil.write("orders.json", JSON_FORMS[form])
    assert_is_the_table(frazil, frazil.load("orders.json", "--table", "n.t"))


@pytest.mark.parametrize("form", ["title", "cr", "utf-16le with a mark", "windows-1252"])
def test_csv_on_standard_input(frazil, form):
    assert_is_the_table(frazil, frazil.load("-", "--table", "n.t", input=CSV_FORMS[form]))


def test_files_of_different_forms_share_one_table(frazil):
    header, *rows = table(amount=grouped(".", ","), day=formatted("%d.%m.%Y"))
    frazil.write("in/a.csv", as_csv(table()[:2]))
    frazil.write("in/b.csv", as_csv([[name.upper() for name in header], *rows[1:3]], delimiter=";"))
    frazil.write("in/c.jsonl", as_json(spelt({}, None)[3:]))
    assert_is_the_table(frazil, frazil.load("in", "--table", "n.t"))


def test_json_posted_to_a_webhook(frazil):
    server = Server(frazil)
    for number, body in enumerate(JSON_FORMS.values()):
        server.sql(webhook_sink(f"s{number}", f"n.t{number}"))
        server.ingest(body.encode() if isinstance(body, str) else body, f"s{number}")
    for number, form in enumerate(JSON_FORMS):
        server.until(lambda name=f"n.t{number}": frazil.exists(name))
        assert frazil.types(f"n.t{number}") == TYPES, form
        assert frazil.rows(f"n.t{number}", order_by="id") == ROWS, form


JSON_MESSAGES = [
    *(lambda row, encode=encode: encode(as_json([row])) for encode in ENCODINGS.values()),
    lambda row: as_json([row], separator="\r\n", indent=2),
    lambda row: " \n" + as_json([row], ensure_ascii=True, sort_keys=True),
]
CSV_MESSAGES = [
    *(lambda row, encode=encode: encode(as_csv([row])) for encode in ENCODINGS.values()),
    lambda row: as_csv([row], lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    lambda row: as_csv([row]).removesuffix("\n"),
]


def test_json_in_kafka_messages(frazil, kafka):
    topic = kafka.new_topic()
    kafka.produce(topic, [save(row) for row in spelt({}, None) for save in JSON_MESSAGES])
    once(frazil, kafka.pipeline(topic))
    assert frazil.rows("n.t", order_by="id") == [row for row in ROWS for _ in JSON_MESSAGES]


def test_csv_in_kafka_messages(frazil, kafka):
    topic = kafka.new_topic()
    kafka.produce(topic, [save(row) for row in table()[1:] for save in CSV_MESSAGES])
    columns = ", ".join(f"{name} {kind}" for name, kind in TYPES.items())
    once(frazil, kafka.pipeline(topic, format="FORMAT CSV", columns=f"({columns})"))
    assert frazil.rows("n.t", order_by="id") == [row for row in ROWS for _ in CSV_MESSAGES]


def test_a_message_with_half_a_character_is_not_guessed_at(frazil, kafka):
    topic = kafka.new_topic()
    cut = [b'{"a": "%s"}' % end for end in (b"\xf0\x9f\x98", b"\xe2\x80", b"\xe2", b"\xc3")]
    kafka.produce(topic, [*cut, b'{"a": "caf\xe9"}'])
    assert "read as Windows-1252" in once(frazil, kafka.pipeline(topic)).stderr
    assert frazil.rows("n.t") == [{"a": "café"}]
    assert {letter["record"] for letter in frazil.rows("n.t_dead_letters")} == set(cut)


def test_keys_of_kafka_messages(frazil, kafka):
    topic = kafka.new_topic()
    kafka.produce(topic, [{"id": "0"}], key='{"id": "0"}')
    for id, encode in enumerate(ENCODINGS.values(), 1):
        for value in ({"id": f"Köln {id}"}, None):
            kafka.produce(topic, [value], key=encode(f'{{"id": "Köln {id}"}}'))
    statements = kafka.pipeline(topic, format="FORMAT JSON ENVELOPE UPSERT")
    once(frazil, statements.replace(") WITH (", ") KEY (id) WITH ("))
    assert frazil.rows("n.t") == [{"id": "0"}] and not frazil.exists("n.t_dead_letters")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_statements(frazil, encoding):
    frazil.write("q.sql", "-- Städte\r\nSELECT 'Köln'\r\n  AS city;\r\n".encode(encoding))
    assert frazil.run("sql", "-f", "q.sql", "--output", "json").json == {"city": "Köln"}
