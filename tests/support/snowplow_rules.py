"""The Lake Loader's rules for names and types, written a second time to hold Frazil's against.

A type is in the short form of `Lake.types`, but JSON text is "json", and the name of a required
field ends in "!". A list is `[element]`, or `[element, "!"]` if its elements are required.
"""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

Schema = dict[str, Any]


class Breaks(Exception):
    """A version changes a type."""


def column_name(vendor: str, name: str, model: int) -> str:
    words = re.sub("([^A-Z_])(?=[A-Z])", r"\1_", re.sub("[.-]", "_", name))
    return f"{re.sub('[.-]', '_', vendor)}_{words}_{model}".lower()


def field_name(name: str) -> str:
    name = re.sub("([A-Z]+)([A-Z][a-z])", r"\1_\2", name)
    name = re.sub("([a-z0-9])([A-Z])", r"\1_\2", name).lower()
    return re.sub("^(?=[0-9])", "_", re.sub("[^a-z0-9_]", "_", name))


def types_of(schema: Schema) -> set[str]:
    kind = schema.get("type", [])
    return {kind} if isinstance(kind, str) else set(kind)


def allows(schema: Schema, *kinds: str) -> bool:
    return not types_of(schema) or not types_of(schema).isdisjoint(kinds)


def unite(branches: list[Schema]) -> Schema:
    """One schema for the values of all. A branch has a say only on the types that it allows."""
    united: Schema = {}

    def take(keyword: str, kinds: Iterable[str], combine: Any) -> None:
        voters = [each for each in branches if not kinds or allows(each, *kinds)]
        if voters and all(keyword in each for each in voters):
            value = combine([each[keyword] for each in voters])
            united.update({} if value is None else {keyword: value})

    def agreed(values: list[Any]) -> Any:
        return values[0] if all(value == values[0] for value in values) else None

    take("type", (), lambda _: set().union(*map(types_of, branches)))
    take("enum", (), lambda enums: [value for enum in enums for value in enum])
    take("minimum", ("integer", "number"), min)
    take("maximum", ("integer", "number"), max)
    take("multipleOf", ("integer", "number"), agreed)
    take("format", ("string",), agreed)
    take("items", ("array",), unite)
    take("additionalProperties", ("object",), agreed)
    take("required", ("object",), lambda names: set.intersection(*map(set, names)))
    declared = [each.get("properties", {}) for each in branches]
    names = {name for each in declared for name in each}
    properties = {name: unite([each[name] for each in declared if name in each]) for name in names}
    return united | {"properties": properties}


def restrict(outer: Schema, branch: Schema) -> Schema:
    both = outer | branch
    if types_of(outer) and types_of(branch):
        both["type"] = types_of(outer) & types_of(branch)
    ours, theirs = outer.get("properties", {}), branch.get("properties", {})
    both["properties"] = {n: restrict(ours.get(n, {}), theirs.get(n, {})) for n in ours | theirs}
    return both | {"required": {*outer.get("required", ()), *branch.get("required", ())}}


def simplify(schema: Schema) -> Schema:
    own = {key: value for key, value in schema.items() if key not in ("oneOf", "anyOf")}
    own["properties"] = {name: simplify(each) for name, each in own.get("properties", {}).items()}
    if "items" in own:
        items = own["items"] if isinstance(own["items"], list) else [own["items"]]
        own["items"] = unite(list(map(simplify, items)))
    branches = [*schema.get("oneOf", ()), *schema.get("anyOf", ())]
    return unite([restrict(own, simplify(branch)) for branch in branches]) if branches else own


def scale_of(number: int | Decimal) -> int:
    return max(0, -int(Decimal(number).as_tuple().exponent))


def range_type(low: int | Decimal, high: int | Decimal, scale: int) -> str:
    for name, bits in {"int": 31, "long": 63}.items():
        if scale == 0 and -(2**bits) <= low and high < 2**bits:
            return name
    digits = scale + len(str(int(max(abs(low), abs(high)))).lstrip("0"))
    return next((f"decimal({p},{scale})" for p in (9, 18, 38) if digits <= p), "double")


def number_type(schema: Schema, is_integer: bool) -> str:
    step = 1 if is_integer else schema.get("multipleOf")
    if step is None:
        return "double"
    scale = 0 if step == int(step) else scale_of(step)
    if "minimum" in schema and "maximum" in schema:
        return range_type(schema["minimum"], schema["maximum"], scale)
    return "double" if scale else "long"


def enum_type(values: list[Any]) -> str:
    if values and all(isinstance(value, str) for value in values):
        return "string"
    if values and all(type(value) in (int, Decimal) for value in values):
        return range_type(min(values), max(values), max(map(scale_of, values)))
    return "json"


def struct_type(schema: Schema) -> Any:
    fields: dict[str, Any] = {}
    for key, each in sorted(schema.get("properties", {}).items()):
        kind, name = type_of(each), field_name(key)
        if kind is not None and not {name, f"{name}!"} & fields.keys():
            is_required = key in schema.get("required", ()) and forbids_null(each)
            fields[name + "!" * is_required] = kind
    return fields or (None if schema.get("additionalProperties") is False else "json")


def forbids_null(schema: Schema) -> bool:
    kinds = types_of(schema)
    is_usable = len(kinds - {"null"}) == 1 or kinds - {"null"} == {"integer", "number"}
    if "enum" in schema and not is_usable:
        return None not in schema["enum"]
    return bool(kinds) and "null" not in kinds


def type_of(schema: Schema) -> Any:
    """For a simplified schema whose fractions are decimals. None if it gets no column."""
    match sorted(types_of(schema) - {"null"}):
        case ["object"]:
            return struct_type(schema)
        case ["array"]:
            items = schema.get("items", {})
            element = type_of(items)
            return element and ([element, "!"] if forbids_null(items) else [element])
        case ["string"]:
            formats = {"date-time": "timestamptz", "date": "date"}
            return formats.get(schema.get("format", ""), "string")
        case ["boolean"]:
            return "boolean"
        case ["integer"] | ["number"] | ["integer", "number"] as kinds:
            return number_type(schema, kinds == ["integer"])
    return enum_type([value for value in schema.get("enum", ()) if value is not None])


def merge(older: Any, newer: Any) -> Any:
    if isinstance(older, list) and isinstance(newer, list):
        return [merge(older[0], newer[0]), *older[1 : len(newer)]]
    if not (isinstance(older, dict) and isinstance(newer, dict)):
        if older != newer:
            raise Breaks
        return older
    added = {name.rstrip("!"): kind for name, kind in newer.items()}
    merged = {}
    for name, kind in older.items():
        bare = name.rstrip("!")
        merged[name if name in newer else bare] = merge(kind, added.pop(bare, kind))
    return merged | added


def columns_of(schemas: Iterable[Schema]) -> dict[str, Any]:
    """Both columns of each series. The name of a recovery column ends before its hash."""

    def version(schema: Schema) -> list[int]:
        return list(map(int, schema["self"]["version"].split("-")))

    series: dict[str, Any] = {}
    for schema in sorted(schemas, key=version):
        name = column_name(schema["self"]["vendor"], schema["self"]["name"], version(schema)[0])
        if (kind := type_of(simplify(schema))) is None:
            continue
        try:
            series[name] = merge(series.get(name, kind), kind)
        except Breaks:
            series[f"{name}_recovered_{schema['self']['version'].replace('-', '_')}_"] = kind
    columns = {}
    for name, kind in series.items():
        element = {"_schema_version!": "string"} | kind if isinstance(kind, dict) else kind
        columns |= {f"unstruct_event_{name}": kind, f"contexts_{name}": [element, "!"]}
    return columns


def marked_form(kind: Any) -> Any:
    """From Iceberg's JSON."""
    if isinstance(kind, str):
        return kind.replace(" ", "")
    if kind["type"] == "list":
        return [marked_form(kind["element"]), *"!" * kind["element-required"]]
    return {f["name"] + "!" * f["required"]: marked_form(f["type"]) for f in kind["fields"]}


def as_stored(kind: Any) -> Any:
    """With JSON text as the string that it is."""
    if isinstance(kind, dict):
        return {name: as_stored(inner) for name, inner in kind.items()}
    if isinstance(kind, list):
        return [as_stored(kind[0]), *kind[1:]]
    return "string" if kind == "json" else kind


def example_of(schema: Schema) -> Any:
    """A value that a column for the simplified schema takes."""
    kind = type_of(schema)
    if isinstance(kind, dict):
        return {key: example_of(each) for key, each in schema["properties"].items()}
    if isinstance(kind, list):
        return [example_of(schema.get("items", {}))]
    examples = {"timestamptz": "2026-03-01T12:00:00Z", "date": "2026-03-01", "boolean": True}
    return (examples | {"string": "a", "json": {}, None: {}}).get(kind, 0)
