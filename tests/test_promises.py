"""Scripts and stored data of a release keep working, and those of a later one are left alone.

The stored state of a server is in test_serve.py.
"""

import json

import pytest

from support.paths import local_path
from support.release import FOLDER, Release, events_of


def has_the_fields_of(old, new):
    if not isinstance(old, dict):
        return type(old) is type(new) or old is None
    return all(name in new and has_the_fields_of(value, new[name]) for name, value in old.items())


def test_the_script_of_release_1_goes_on_with_its_warehouse(frazil, minio):
    release = Release(frazil, minio)
    release.restore()
    release.add_input(3)
    printed = release.run_script()

    for old, new in zip(json.loads((FOLDER / "printed.json").read_text()), printed, strict=True):
        assert has_the_fields_of(old, new), (old, new)
    assert printed[3] == {"accounts": 4, "last": "new"}

    def column(table, name="id"):
        return sorted(row[name] for row in frazil.rows(table))

    events = [event for day in (1, 2, 3) for event in events_of(day)]
    kinds = {kind: [e["id"] for e in events if e["kind"] == kind] for kind in ("buy", "view")}
    assert column("shop.events") == [event["id"] for event in events]
    assert column("shop.events_dead_letters", "record") == [
        b'{"id": %d, broken}' % day for day in (1, 2, 3)
    ]
    for table, kind in [("kinds.buy", "buy"), ("kinds.view", "view"), ("shop.buys", "buy")]:
        assert column(table) == kinds[kind]
    totals = {row["kind"]: row["total"] for row in frazil.rows("shop.totals")}
    assert totals == {kind: sum(ids) for kind, ids in kinds.items()}
    accounts = [{"id": id, "name": "new" if id else "day 3 part 2"} for id in range(4)]
    for table in ("shop.accounts", "shop.latest"):
        assert frazil.rows(table, order_by="id", reader="java") == accounts
    assert frazil.exists("shop.events_positions")
    for namespace in ("shop", "kinds"):
        frazil.run("verify", "--namespace", namespace, *frazil.lake.flags)


LOAD = ("load", "a.jsonl", "--table", "n.t")
ROUTE = ("load", "a.jsonl", "--table", "n.r_{kind}")


@pytest.mark.parametrize(
    ("table", "key", "command"),
    [
        ("n.t", "format-version", LOAD),
        ("n.t", "frazil.progress.", LOAD),
        ("n.t", "frazil.upkeep.agenda", ("maintain", "n.t")),
        ("n.t_dead_letters", "frazil.dead-letters.", LOAD),
        ("n.r_a", "frazil.delivered.", ROUTE),
        ("n.r_kind_routes", "frazil.delivered.", ROUTE),
        ("n.v", "frazil.view", ("sql", "REFRESH MATERIALIZED VIEW n.v")),
    ],
)
def test_a_newer_format_is_refused_and_left_untouched(frazil, table, key, command):
    frazil.write("a.jsonl", '{"kind": "a"}\n{broken}\n')
    frazil.run(*LOAD, "--property", 'frazil.upkeep.agenda={"version": 1, "orphans-removed-ms": 0}')
    frazil.run(*ROUTE)
    frazil.sql("CREATE MATERIALIZED VIEW n.v AS SELECT kind FROM n.t")
    frazil.write("a.jsonl", [{"kind": "a"}], append=True)

    path = local_path(frazil.table(table).metadata_location)
    released = path.read_text()
    metadata = json.loads(released)
    for entries in (metadata["properties"], *(one["summary"] for one in metadata["snapshots"])):
        for name in [name for name in entries if name.startswith(key)]:
            entries[name] = json.dumps(json.loads(entries[name]) | {"version": 2})
    path.write_text(json.dumps(metadata | ({key: 4} if key in metadata else {})))

    def stored():
        return {file: file.read_bytes() for file in frazil.warehouse.rglob("n/*/*/*.*")}

    before = stored()
    result = frazil.run(*command, status=None)
    assert result.status != 0 and "newer release" in result.stderr
    assert before and stored() == before
    path.write_text(released)
    frazil.run(*command)
