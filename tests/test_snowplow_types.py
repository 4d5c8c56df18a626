"""From JSON Schemas to columns: names, types and versions, as Snowplow's Lake Loader has them."""

import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support import snowplow_rules as rules
from support.samples import sample
from support.snowplow import event, lines, publish, record, uri_of

EVENT = "unstruct_event_com_acme_a_1"
CONTEXTS = "contexts_com_acme_a_1"
EMPTY = {"type": "object", "additionalProperties": False}


def series(frazil, schemas):
    """Publishes versions of com.acme/a, and gives their URIs."""
    folder = frazil.dir / "iglu"
    return [publish(folder, f"com.acme/a/{version}", each) for version, each in schemas.items()]


def load(frazil, *events, flags=()):
    text = lines(*events)
    return frazil.load("-", "--iglu", "iglu", "--table", "n.t", *flags, input=text)


def entity_columns(frazil):
    metadata = frazil.metadata("n.t")
    (schema,) = (s for s in metadata["schemas"] if s["schema-id"] == metadata["current-schema-id"])
    return dict(list(rules.marked_form(schema).items())[129:])


def column(frazil, name, reader="duckdb"):
    return [row[name] for row in frazil.rows("n.t", reader, order_by="txn_id")]


def bounded(kind, low, high, **more):
    return {"type": kind, "minimum": low, "maximum": high, **more}


NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
# A schema, its column, a value, and what is stored.
TYPES = [
    ({"type": "string", "maxLength": 1}, "string", 'é\t"', 'é\t"'),
    ({"type": "string", "format": "uuid"}, "string", "x", "x"),
    ({"type": "string", "format": "date-time"}, "timestamptz", "2026-03-01T13:00:00+01:00", NOON),
    ({"type": ["null", "string"], "format": "date"}, "date", "2026-03-01", date(2026, 3, 1)),
    ({"type": "boolean"}, "boolean", False, False),
    (bounded("integer", -(2**31), 2**31 - 1), "int", -(2**31), -(2**31)),
    (bounded("integer", 0, 2**31), "long", 2**31, 2**31),
    ({"type": "integer", "maximum": 5}, "long", -(2**63), -(2**63)),
    (bounded("integer", 0, 2**63), "decimal(38,0)", 2**63, Decimal(2**63)),
    (bounded("integer", 0, 10**38), "double", 5, 5.0),
    (bounded("number", 0, 100, multipleOf=5), "int", 10.0, 10),
    ({"type": ["number", "integer"], "multipleOf": 1}, "long", 7, 7),
    (bounded("number", -10, 10.9999, multipleOf=0.1), "decimal(9,1)", 2.5, Decimal("2.5")),
    (bounded("number", 0, 10**9, multipleOf=0.01), "decimal(18,2)", 3, Decimal("3.00")),
    (bounded("number", 0, 10**37, multipleOf=0.01), "double", 0.25, 0.25),
    ({"type": "number", "multipleOf": 0.01}, "double", 1e-2, 0.01),
    ({"type": ["number", "integer"]}, "double", 1, 1.0),
    ({"enum": [1, 2, None]}, "int", 2, 2),
    ({"enum": [1, -(2**40)]}, "long", 1, 1),
    ({"enum": [1, 2.25]}, "decimal(9,2)", 1, Decimal("1.00")),
    ({"enum": ["a", "b"]}, "string", "a", "a"),
    ({"enum": ["a", 1]}, "string", "a", '"a"'),
    ({"type": ["string", "integer"]}, "string", 5, "5"),
    ({}, "string", {"b": [1, None], "a": "x y"}, '{"b":[1,null],"a":"x y"}'),
    ({"type": "object"}, "string", {"k": 1}, '{"k":1}'),
    ({"type": "array"}, ["string"], ["a", None, 1], ['"a"', None, "1"]),
    ({"type": "array", "items": {"type": "boolean"}}, ["boolean", "!"], [], []),
    ({"type": "array", "items": {"type": ["integer", "null"]}}, ["long"], [None], [None]),
    (
        {"type": "array", "items": [bounded("integer", 0, 1), bounded("integer", 5, 9)]},
        ["int", "!"],
        [1, 5],
        [1, 5],
    ),
    (record("x", x="string"), {"x!": "string"}, {"x": "a", "undeclared": 1}, {"x": "a"}),
    ({"oneOf": [bounded("integer", 0, 1), bounded("integer", 0, 2**40)]}, "long", 1, 1),
    ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "string", None, None),
    (
        {"oneOf": [record("k", "x", k="string", x="boolean"), record("k", k="string", y="number")]},
        {"k!": "string", "x": "boolean", "y": "double"},
        {"k": "a", "y": 1},
        {"k": "a", "x": None, "y": 1.0},
    ),
    ({"allOf": [{"type": "string"}]}, "string", "a", '"a"'),
]


def test_each_rule_for_types(frazil, reader):
    names = [f"p{number:02}" for number in range(len(TYPES))]
    schemas, kinds, values, stored = (
        dict(zip(names, each, strict=True)) for each in zip(*TYPES, strict=True)
    )
    (uri,) = series(frazil, {"1-0-0": record(**schemas, nothing=EMPTY)})
    load(frazil, event(1, (uri, values), [(uri, values)]))
    assert entity_columns(frazil) == {
        CONTEXTS: [{"_schema_version!": "string"} | kinds, "!"],
        EVENT: kinds,
    }
    assert column(frazil, EVENT, reader) == [stored]
    assert column(frazil, CONTEXTS, reader) == [[{"_schema_version": "1-0-0"} | stored]]


def test_a_value_that_does_not_cast_fails_its_event(frazil):
    misfits = [
        ({"type": "integer"}, "1"),
        ({"type": "integer"}, 1.5),
        ({"type": "integer"}, 2**63),
        (bounded("integer", 0, 1), 2**31),
        ({"type": "string"}, 1),
        ({"type": "boolean"}, "true"),
        (bounded("number", 0, 1, multipleOf=0.1), 0.25),
        ({"type": "string", "format": "date-time"}, "2026-03-01T12:00:00"),
        ({"type": "string", "format": "date"}, "01/03/2026"),
        ({"type": "array", "items": {"type": "string"}}, ["a", None]),
        ({"type": "array"}, {}),
        (record("x", x="string"), {}),
        (record("x", x="string"), {"x": None}),
        (record(x="string"), []),
    ]
    (uri,) = series(frazil, {"1-0-0": record(**{f"p{n}": m[0] for n, m in enumerate(misfits)})})
    good = (uri, {"p4": "a"})
    events = [event(n, good, [good, (uri, {f"p{n}": m[1]})]) for n, m in enumerate(misfits)]
    load(frazil, event(99, good, [good]), *events, event(100, None, [good, good]))
    assert [len(each) for each in column(frazil, CONTEXTS)] == [1, 2]
    errors = [json.loads(row["error"]) for row in frazil.rows("n.t_dead_letters")]
    places = [re.search(r"at \$\.p(\d+)", e["data"]["failure"][0]["expected"])[1] for e in errors]
    assert sorted(map(int, places)) == list(range(len(misfits)))


def test_names(frazil):
    names = ["userID", "HTTPHeader", "1col_a", "a-b", "aB", "é", "zip5Code", "_schema_version"]
    schema = record(**dict.fromkeys(names, "string") | {"aB": "integer"})
    keys = ["org.w3/PerformanceTiming/1-0-0", "Com.Acme-Inc/HTTPHeader/12-0-0"]
    first, second = (publish(frazil.dir / "iglu", key, schema) for key in keys)
    data = {"aB": "second", "userID": "u", "_schema_version": "mine"}
    load(frazil, event(1, (first, data), [(second, data)]))
    fields = ["_1col_a", "http_header", "_schema_version", "a_b", "user_id", "zip5_code", "_"]
    columns = entity_columns(frazil)
    assert list(columns["unstruct_event_org_w3_performance_timing_1"]) == fields
    assert columns["unstruct_event_org_w3_performance_timing_1"]["a_b"] == "string"
    ((context,),) = column(frazil, "contexts_com_acme_inc_httpheader_12")
    assert next(iter(context.items())) == ("_schema_version", "12-0-0")
    assert (context["a_b"], context["user_id"]) == ("second", "u")


def test_roots_that_are_no_struct(frazil):
    (anything,) = series(frazil, {"1-0-0": {"type": "object"}})
    empty = publish(frazil.dir / "iglu", "com.acme/empty/1-0-0", EMPTY)
    load(
        frazil,
        event(1, (anything, {"k": 1}), [(anything, {"k": 1}), (anything, {})]),
        event(2, (empty, {}), [(empty, {})]),
    )
    assert entity_columns(frazil) == {CONTEXTS: ["string", "!"], EVENT: "string"}
    assert column(frazil, EVENT) == ['{"k":1}', None]
    versioned = ['{"k":1,"_schema_version":"1-0-0"}', '{"_schema_version":"1-0-0"}']
    assert column(frazil, CONTEXTS) == [versioned, None]


def test_nullability_can_be_ignored(frazil):
    tags = {"type": "array", "items": {"type": "string"}}
    (uri,) = series(frazil, {"1-0-0": record("id", "tags", id="string", tags=tags)})
    load(frazil, event(1, (uri, {"id": "a", "tags": []})), flags=["--ignore-iglu-nullability"])
    assert entity_columns(frazil) == {EVENT: {"id": "string", "tags": ["string"]}}


def test_one_batch_with_a_new_field_and_a_new_major_version(frazil, reader):
    first, second, third = series(
        frazil,
        {
            "1-0-0": record("n", n="integer"),
            "1-0-1": record("n", n="integer", more="string"),
            "2-0-0": record("n", n="string"),
        },
    )
    entities = [(first, {"n": 1}), (second, {"n": 2, "more": "x"}), (third, {"n": "three"})]
    result = load(frazil, *(event(n, each, [each]) for n, each in enumerate(entities)))
    assert (result["rows_written"], result["snapshots"]) == (3, 1)
    assert len(entity_columns(frazil)) == 4
    assert column(frazil, EVENT, reader) == [{"n": 1, "more": None}, {"n": 2, "more": "x"}, None]
    assert column(frazil, "unstruct_event_com_acme_a_2", reader) == [None, None, {"n": "three"}]
    assert [each[0]["_schema_version"] for each in column(frazil, CONTEXTS, reader)[:2]] == [
        "1-0-0",
        "1-0-1",
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_versions_that_arrive_in_later_runs(frazil, reader, order):
    uris = series(
        frazil,
        {
            "1-0-0": record("b", "gone", "soft", b="string", gone="string", soft="string"),
            "1-0-1": record("b", "gone", b="string", gone="string", soft="string", z="string"),
            "1-1-0": record("a", "b", a="string", b="string", soft="string"),
        },
    )
    data = [{"b": "0", "gone": "g", "soft": "s"}, {"b": "1", "gone": "g"}, {"a": "a", "b": "2"}]
    for n in order:
        assert load(frazil, event(n, (uris[n], data[n]), [(uris[n], data[n])]))["rows_written"] == 1
    fields = dict.fromkeys(["b!", "gone", "soft", "z", "a"], "string")
    assert list(entity_columns(frazil)[EVENT].items()) == list(fields.items())
    nulls = dict.fromkeys(["gone", "soft", "z", "a"])
    assert column(frazil, EVENT, reader) == [nulls | each for each in data]


@pytest.mark.parametrize(("kind", "hash"), [("number", "e7cf2565"), ("boolean", "cacf6738")])
def test_a_breaking_version_has_a_column_of_its_own(frazil, kind, hash):
    first, broken, mended = series(
        frazil,
        {
            "1-0-0": record("col_a", col_a="string"),
            "1-0-1": record("col_a", col_a=kind),
            "1-0-2": record("col_a", col_a="string", col_b="string"),
        },
    )
    load(frazil, event(1, (first, {"col_a": "a"})), event(2, (mended, {"col_a": "b"})))
    assert list(entity_columns(frazil)) == [EVENT]
    value = {"col_a": kind == "boolean" or 1.5}
    assert "1-0-1 changes a type" in load(frazil, event(3, (broken, value))).stderr
    assert column(frazil, f"{EVENT}_recovered_1_0_1_{hash}") == [None, None, value]
    assert [each and each["col_a"] for each in column(frazil, EVENT)] == ["a", "b", None]


@pytest.mark.parametrize(
    ("before", "after", "value"),
    [
        (bounded("integer", 0, 9), bounded("integer", 0, 2**40), 1),
        ({"type": "string"}, {"type": "string", "format": "date"}, "2026-03-01"),
        ({"type": "string"}, {"type": ["string", "integer"]}, "a"),
        (record(deep="integer"), record(deep="number"), {}),
    ],
)
def test_nothing_widens(frazil, before, after, value):
    _, uri = series(frazil, {"1-0-0": record(p=before), "1-0-1": record(p=after)})
    load(frazil, event(1, (uri, {"p": value})))
    (name,) = entity_columns(frazil)
    assert re.fullmatch(f"{EVENT}_recovered_1_0_1_[0-9a-f]{{8}}", name)


def test_a_schema_that_is_edited_in_place(frazil):
    """As development registries allow. The column keeps its type, and nothing is lost."""
    (uri,) = series(frazil, {"1-0-0": record("old", old="string", n="integer")})
    load(frazil, event(1, (uri, {"old": "a", "n": 1})))
    series(frazil, {"1-0-0": record(n="string")})
    load(frazil, event(2, (uri, {"n": "2"})), event(3, (uri, {"n": "three"})))
    assert [each["n"] for each in column(frazil, EVENT)] == [1, 2, None]
    assert "three" in column(frazil, "_rescued")[2]


def test_a_context_whose_root_is_edited_is_rescued(frazil):
    (uri,) = series(frazil, {"1-0-0": record(a="string")})
    load(frazil, event(1, None, [(uri, {"a": "1"})]))
    series(frazil, {"1-0-0": {"type": "object"}})
    load(frazil, event(2, None, [(uri, {"a": 2}), (uri, {"a": 3})]))
    rescued = column(frazil, "_rescued")[1]
    assert all(f'{{"a":{n},"_schema_version":"1-0-0"}}' in rescued for n in (2, 3))


def test_of_properties_with_one_field_one_has_to_cast(frazil):
    (uri,) = series(frazil, {"1-0-0": record(userId="integer", user_id="integer")})
    data = [{"userId": "bad", "user_id": 1}, {"userId": "bad"}]
    load(frazil, *(event(n, (uri, each)) for n, each in enumerate(data)))
    assert column(frazil, EVENT) == [{"user_id": 1}]
    assert "long at $.userId" in frazil.rows("n.t_dead_letters")[0]["error"]


def test_schemas_past_the_limits(frazil):
    deep = {"type": "string"}
    for _ in range(40):
        deep = record(x=deep)
    wide = record(**{f"p{n}": "string" for n in range(10_001)})
    uris = series(frazil, {"1-0-0": deep, "2-0-0": wide, "3-0-1": record(a="string")})
    load(frazil, event(9), *(event(n, (uri, {})) for n, uri in enumerate(uris)))
    errors = [row["error"] for row in frazil.rows("n.t_dead_letters", order_by="position")]
    reasons = ["nests more than 60", "more than 10000 fields", "3-0-0, which comes before 3-0-1"]
    assert [reason in error for reason, error in zip(reasons, errors, strict=True)] == [True] * 3


def test_all_of_iglu_central(frazil):
    texts = sample("snowplow/iglu-central-all.jsonl").read_text().splitlines()
    schemas = {}
    for text in texts:
        schema = json.loads(text, parse_float=Decimal)
        key = "{vendor}/{name}/{version}".format(**schema["self"])
        frazil.write(f"iglu/schemas/{uri_of(key).removeprefix('iglu:')}", text)
        schemas[uri_of(key)] = schema
    assert len(schemas) == 660

    entities = [(uri, rules.example_of(rules.simplify(each))) for uri, each in schemas.items()]
    load(frazil, *(event(n, each, [each]) for n, each in enumerate(entities)))
    letters = frazil.rows("n.t_dead_letters") if frazil.exists("n.t_dead_letters") else []
    assert [letter["error"] for letter in letters] == []

    wanted = rules.as_stored(rules.columns_of(schemas.values()))
    found = entity_columns(frazil).items()
    found = {re.sub("(_recovered_.*_)[0-9a-f]{8}$", r"\1", name): kind for name, kind in found}
    assert found.keys() == wanted.keys()
    # As JSON, so that the order of fields counts.
    assert [name for name in found if json.dumps(found[name]) != json.dumps(wanted[name])] == []
