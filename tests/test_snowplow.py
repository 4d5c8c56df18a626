"""Enriched events into the table that Snowplow's Lake Loader would write."""

import base64
import gzip
import json
import re
from datetime import UTC, datetime
from decimal import Decimal

import jsonschema
import pyarrow.parquet as pq
import pytest
from snowplow_analytics_sdk.event_transformer import transform
from snowplow_analytics_sdk.snowplow_event_transformation_exception import (
    SnowplowEventTransformationException,
)

from support import snowplow_rules as rules
from support.paths import local_path
from support.samples import sample, samples
from support.snowplow import CORE, FIELDS, SDK_NAMES, batch, event, event_id, lines, publish, record

CART = "contexts_com_acme_cart_1"
FORMAT = "FORMAT SNOWPLOW USING IGLU CONNECTION iglu"
IGLU = "CREATE CONNECTION iglu TO IGLU (URL = 'iglu');"


@pytest.fixture
def cart(frazil):
    return publish(frazil.dir / "iglu", "com.acme/cart/1-0-0", record("n", n="integer"))


def load(frazil, *events, flags=(), **options):
    return frazil.load(
        "-", "--iglu", "iglu", "--table", "n.t", *flags, input=lines(*events), **options
    )


def numbers(frazil, table="n.t"):
    return sorted(row["txn_id"] for row in frazil.rows(table)) if frazil.exists(table) else []


def bad_rows(frazil):
    return [
        json.loads(row["error"]) for row in frazil.rows("n.t_dead_letters", order_by="position")
    ]


def test_the_table(frazil, cart, reader):
    values = {
        "app_id": "é\\n",
        "etl_tstamp": "2026-03-01 12:00:00.123456789",
        "true_tstamp": "2026-03-01 12:00:01",
        "domain_sessionidx": -(2**31),
        "geo_latitude": "1e-3",
        "tr_total": "19.9",
        "br_cookies": 0,
    }
    before = datetime.now(UTC)
    load(
        frazil,
        event(1, None, [(cart, {"n": 1})], [(cart, {"n": 2})], **values),
        event(0xAB, event_name="other", event_id=event_id(0xAB).upper()),
    )
    types = frazil.types("n.t")
    atomic = [name for name in FIELDS if "contexts" not in name and name != "unstruct_event"]
    assert list(types) == [*atomic, "load_tstamp", CART]
    assert [types[name] for name in values] == [
        *("string", "timestamptz", "timestamptz", "int", "double", "decimal(18,2)", "boolean")
    ]
    table = frazil.table("n.t")
    assert [field.name for field in table.schema().fields if field.required] == [
        *("collector_tstamp", "event_id", "v_collector", "v_etl", "load_tstamp")
    ]
    assert [(str(field.transform), field.name) for field in table.spec().fields] == [
        ("day", "load_tstamp_day"),
        ("identity", "event_name"),
    ]

    first, second = frazil.rows("n.t", reader, order_by="txn_id")
    assert [first[name] for name in values] == [
        "é\\n",
        datetime(2026, 3, 1, 12, 0, 0, 123456, UTC),
        datetime(2026, 3, 1, 12, 0, 1, 0, UTC),
        *(-(2**31), 0.001, Decimal("19.90"), False),
    ]
    assert [context["n"] for context in first[CART]] == [1, 2]
    assert second[CART] == ([] if reader == "pyiceberg" else None)
    assert (second["event_id"], second["app_id"]) == (event_id(0xAB), None)
    assert before <= first["load_tstamp"] == second["load_tstamp"] <= datetime.now(UTC)


def test_each_commit_has_one_load_time_and_new_schemas_add_columns(frazil, cart):
    frazil.write("in/a.tsv", lines(*(event(n, None, [(cart, {"n": n})]) for n in range(20_000))))
    flags = ["--iglu", "iglu", "--table", "n.t", "--follow", "--commit-interval", "2s"]
    loader = frazil.start_load("in", *flags)
    loader.until(lambda: frazil.count("n.t") == 20_000)
    late = publish(frazil.dir / "iglu", "com.acme/late/1-0-0", record(x="string"))
    frazil.write("in/a.tsv", lines(event(20_000, (late, {"x": "y"}))), append=True)
    loader.until(lambda: frazil.count("n.t") == 20_001)
    loader.stop()
    appends = [s for s in frazil.table("n.t").snapshots() if s.summary.operation.value == "append"]
    query = """SELECT count(*) AS n, max(unstruct_event_com_acme_late_1.x) AS x FROM n.t
               GROUP BY load_tstamp ORDER BY load_tstamp"""
    groups = frazil.sql(query)
    assert [group["n"] for group in groups] == [int(s.summary["added-records"]) for s in appends]
    assert groups[-1] == {"n": 1, "x": "y"}


def test_files_of_a_wide_table_have_only_the_entities_in_use(frazil, reader):
    uris = [
        publish(frazil.dir / "iglu", f"com.acme/e{n}/1-0-0", record(n="integer")) for n in range(40)
    ]
    load(frazil, event(0, None, [(uri, {}) for uri in uris], event_name="all"))
    for n in (1, 2):
        load(frazil, event(n, (uris[n], {"n": n})), flags=["--maintenance", "off"])
    frazil.sql("CALL rewrite_data_files('n.t', options => map('min-input-files', '2'))")
    (task,) = frazil.table("n.t").scan("event_name = 'page_view'").plan_files()
    names = [f"unstruct_event_com_acme_e{n}_1" for n in (1, 2)]
    assert pq.read_schema(local_path(task.file.file_path)).names[129:] == names
    rows = frazil.rows("n.t", reader, order_by="txn_id")
    assert [[row[name] for name in names] for row in rows[1:]] == [
        [{"n": 1}, None],
        [None, {"n": 2}],
    ]
    assert [bool(row["contexts_com_acme_e7_1"]) for row in rows] == [True, False, False]


class TestSamples:
    def agree(self, stored, given, kind):
        """`given` is the SDK's, and `kind` in the form of `Lake.types`."""
        if given is None or stored is None:
            return given is None and stored is None
        if isinstance(kind, list):
            pairs = zip(stored, given, strict=True)
            return all(self.agree(ours, theirs, kind[0]) for ours, theirs in pairs)
        if isinstance(kind, dict):
            given = {rules.field_name(key): value for key, value in given.items()}
            names = kind.keys() - {"_schema_version"}
            return all(self.agree(stored[name], given.get(name), kind[name]) for name in names)
        if kind in ("timestamptz", "date"):
            return stored == type(stored).fromisoformat(given)
        if kind == "string" and stored != given:
            return given == json.loads(re.sub(',?"_schema_version":"[-0-9]+"', "", stored))
        return stored == (Decimal(str(given)) if kind.startswith("decimal") else given)

    def by_sdk(self, line):
        """It lets derived contexts replace others of their schema, so it gets them apart."""
        fields = dict(zip(FIELDS, line.split("\t"), strict=False))
        given = transform(line, add_geolocation_data=False)
        if fields["contexts"] and fields["derived_contexts"]:
            parts = [
                transform("\t".join((fields | {name: ""}).values()), add_geolocation_data=False)
                for name in ("derived_contexts", "contexts")
            ]
            for name in (name for name in given if name.startswith("contexts_")):
                given[name] = [each for part in parts for each in part.get(name, [])]
        return {SDK_NAMES.get(name, name): value for name, value in given.items()}

    @pytest.mark.parametrize("path", samples("snowplow/*.tsv"))
    def test_snowplows_sdk_agrees_on_every_value(self, frazil, path):
        frazil.load(path, "--iglu", sample("snowplow/iglu"), "--table", "n.t")
        has_letters = frazil.exists("n.t_dead_letters")
        letters = frazil.rows("n.t_dead_letters") if has_letters else []
        rejected = {int(row["position"].split()[-1]): json.loads(row["error"]) for row in letters}
        # These two have a null for a required id; that one names a schema that does not exist.
        uncastable = {"enriched-mixed.tsv": 2, "enriched-unloadable.tsv": 1}.get(path.name, 0)
        assert sum("iglu_error" in row["schema"] for row in rejected.values()) == uncastable

        types, rows = frazil.types("n.t"), frazil.rows("n.t", "java")
        for number, line in enumerate(path.read_text().split("\n"), 1):
            if number in rejected and "parsing" in rejected[number]["schema"]:
                with pytest.raises(SnowplowEventTransformationException):
                    transform(line)
            elif line and number not in rejected:
                given = self.by_sdk(line)
                row = next(row for row in rows if not self.differences(row, given, types))
                rows.remove(row)
        assert rows == []

    def differences(self, row, given, types):
        if row["event_id"] != given["event_id"]:
            return ["event_id"]
        # To the SDK, a recovery column is part of the main one.
        stored = {
            name.partition("_recovered_")[0]: (value, types[name])
            for name, value in row.items()
            if value is not None and name != "load_tstamp"
        }
        values = {name: value for name, value in given.items() if value not in (None, {}, [{}])}
        return [
            name
            for name in stored.keys() | values.keys()
            if name not in stored
            or not self.agree(stored[name][0], given.get(name), stored[name][1])
        ]

    def test_the_recovery_column_has_snowplows_name(self, frazil):
        path = sample("snowplow/enriched-breaking-versions.tsv")
        frazil.load(path, "--iglu", sample("snowplow/iglu"), "--table", "n.t")
        ending = "test_schema_broken_1_recovered_1_0_1_973717f1"
        assert [name.endswith(ending) for name in frazil.types("n.t")].count(True) == 1

    def test_bad_rows_are_those_of_snowplows_own_loader(self, frazil):
        path = sample("snowplow/enriched-mixed.tsv")
        frazil.load(path, "--iglu", sample("snowplow/iglu"), "--table", "n.t")
        theirs = map(json.loads, sample("snowplow/bad-rows.jsonl").read_text().splitlines())
        ours = [row for row in bad_rows(frazil) if "parsing" in row["schema"]]

        def facts(rows):
            return {(r["schema"], r["data"]["payload"], str(r["data"]["failure"])) for r in rows}

        normal = [json.loads(json.dumps(row, sort_keys=True)) for row in theirs]
        assert facts(ours) == facts(normal)

    def test_failed_events_need_nothing_special(self, frazil):
        failure = {
            "failureType": "ValidationError",
            "errors": [{"message": "$.n: is missing", "source": "contexts"}],
            "schema": "iglu:com.acme/cart/jsonschema/1-0-0",
            "data": {"m": 1},
            "timestamp": "2026-03-01T12:00:00Z",
            "componentName": "enrich",
            "componentVersion": "5.0.0",
        }
        line = event(1, derived=[(f"{CORE}/failure/jsonschema/1-0-0", failure)])
        frazil.load("-", "--iglu", sample("snowplow/iglu"), "--table", "n.failed", input=line)
        ((stored,),) = (
            row["contexts_com_snowplowanalytics_snowplow_failure_1"]
            for row in frazil.rows("n.failed")
        )
        assert (stored["failure_type"], stored["data"]) == ("ValidationError", '{"m":1}')
        assert list(map(json.loads, stored["errors"])) == failure["errors"]


class TestBadRows:
    def broken(self, cart):
        """Each line, and a part of what is said about it."""
        envelope = f'{{"schema":"{CORE}/contexts/jsonschema/1-0-0","data":%s}}'
        return {
            "no tabs": "NotTSV",
            event(1) + "\tmore": '"fieldCount":132',
            "\t" * 2000: "2001 fields",
            event(2, event_id="nope"): "not a UUID",
            event(3, v_etl=""): "v_etl is empty",
            event(4, collector_tstamp="2026-02-30 12:00:00"): "not a time",
            event(5, page_urlport=2**31): "32 bits",
            event(6, br_cookies="true"): "0 or 1",
            event(7, tr_total="1.005", app_id="x" * 300, br_cookies=1): "decimal(18, 2)",
            event(8, raw={"contexts": "{"}): "not valid JSON",
            event(9, raw={"contexts": envelope % "{}"}): "no array",
            event(10, raw={"contexts": envelope % '[{"data":1}]'}): "without",
            event(11, raw={"contexts": envelope.replace("1-0-0", "2-0-0") % "[]"}): "2-0-0",
            event(12, raw={"contexts": envelope % ("[" * 999 + "]" * 999)}): "nests",
            event(13, ("iglu:../../x/jsonschema/1-0-0", {})): "not iglu:VENDOR",
            event(14, ("iglu:com.acme/none/jsonschema/1-0-0", {})): "NotFound",
            event(15, None, [(cart, {"n": 1}), (cart, {"n": "x"})]): "long at $.n",
        }

    def test_each_says_what_is_wrong_and_keeps_its_line(self, frazil, cart):
        broken = self.broken(cart)
        load(frazil, *broken, event(99, None, [(cart, {"n": 9})]))
        assert [row[CART] for row in frazil.rows("n.t")] == [[{"_schema_version": "1-0-0", "n": 9}]]
        errors = {row["record"].decode(): row["error"] for row in frazil.rows("n.t_dead_letters")}
        assert {line: e for line, e in errors.items() if broken[line] not in e} == {}
        assert errors.keys() == broken.keys()

    def test_all_are_valid_against_their_published_schemas(self, frazil, kafka, cart):
        schemas = sample("snowplow/iglu/schemas")
        odd = publish(frazil.dir / "iglu", "com.acme/odd/1-0-0", {})
        frazil.write("iglu/schemas/" + odd.removeprefix("iglu:"), "[]")
        more = [
            event(1, (odd, {})),
            b"\xff\t" * 130,
            batch([event(1, app_id="x" * 10**7)]),
            batch([event(1)], version=2),
        ]
        topic = kafka.new_topic()
        kafka.produce(topic, [*self.broken(cart), *more])
        frazil.write("p.sql", IGLU + kafka.pipeline(topic, format=FORMAT))
        frazil.run("run", "p.sql", "--once")
        rows = bad_rows(frazil)
        assert len(rows) == len(self.broken(cart)) + len(more)
        assert len({row["schema"] for row in rows}) == 3
        for row in rows:
            schema = json.loads((schemas / row["schema"].removeprefix("iglu:")).read_text())
            del schema["$schema"]
            checker = jsonschema.Draft4Validator.FORMAT_CHECKER
            jsonschema.Draft4Validator(schema, format_checker=checker).validate(row["data"])

    def test_a_load_can_stop_at_one(self, frazil, cart):
        stop = ["--on-bad-record", "fail"]
        said = load(frazil, event(1), event(2, (cart, {})), flags=stop, status=1).stderr
        assert "line 2" in said and "calls for long at $.n" in said
        assert numbers(frazil) == []

    def test_a_replay_once_the_schema_is_published(self, frazil, cart):
        load(frazil, event(1), event(2, ("iglu:com.acme/late/jsonschema/1-0-0", {"x": 1})))
        publish(frazil.dir / "iglu", "com.acme/late/1-0-0", record(x="integer"))
        assert "without --iglu" in frazil.load("--replay", "--table", "n.t").stderr
        for _ in range(2):
            frazil.load("--replay", "--iglu", "iglu", "--table", "n.t")
        rows = frazil.rows("n.t", order_by="txn_id")
        assert [row["unstruct_event_com_acme_late_1"] for row in rows] == [None, {"x": 1}]


class TestOptions:
    def test_skipped_schemas_are_not_looked_up(self, frazil, cart):
        debug = [(f"iglu:com.acme/debug/jsonschema/{v}", {}) for v in ("1-0-0", "1-2-3", "2-0-0")]
        skip = ["--skip-schema", "iglu:com.acme/debug/jsonschema/1-*-*"]
        events = [event(1, debug[0], [debug[1], (cart, {"n": 1})]), event(2, debug[2])]
        assert load(frazil, *events, flags=skip)["dead_letters"] == 1
        assert list(frazil.types("n.t"))[129:] == [CART]
        assert numbers(frazil) == [1]

    def test_repeats_are_left_out_across_runs(self, frazil, cart):
        def sent(number, fingerprint, identity=1):
            return event(number, event_id=event_id(identity), event_fingerprint=fingerprint)

        within = ["--deduplicate-within", "1h"]
        first = [
            sent(1, "a"),
            sent(2, "a"),
            sent(3, "b"),
            sent(4, "a", 2),
            sent(5, ""),
            sent(6, ""),
        ]
        result = load(frazil, *first, flags=within)
        assert (result["records"], result["duplicates"]) == (6, 1)
        load(frazil, sent(7, "b"), sent(8, "c"), flags=within)
        assert numbers(frazil) == [1, 3, 4, 5, 6, 8]

        frazil.sql("UPDATE n.t SET load_tstamp = load_tstamp - INTERVAL 2 HOUR WHERE txn_id = 3")
        load(frazil, sent(9, "b"), sent(10, "c"), flags=within)
        assert numbers(frazil) == [1, 3, 4, 5, 6, 8, 9]

    def test_sql_has_them_too(self, frazil, cart):
        debug = ("iglu:com.acme/debug/jsonschema/1-0-0", {})
        line = event(1, debug, [(cart, {"n": 1})], event_fingerprint="f", app_id="shop")
        frazil.write(
            "run=1/a.tsv.gz", gzip.compress(lines(line, line).replace("\n", "\r\n").encode())
        )
        frazil.write(
            "p.sql",
            f"""{IGLU}
            CREATE SOURCE s FROM FILES ('run=1') {FORMAT} WITH (DEDUPLICATE WITHIN = '1d',
              SKIP SCHEMAS = ('{debug[0]}'), RESPECT IGLU NULLABILITY = false);
            CREATE SINK out FROM s INTO ICEBERG (NAMESPACE 'n', TABLE 't')
              WITH (PARTITION BY = (day(load_tstamp), app_id));""",
        )
        frazil.run("run", "p.sql", "--once")
        assert numbers(frazil) == [1]
        table = frazil.table("n.t")
        assert table.schema().column_names.count("run") == 0
        assert table.spec().fields[1].name == "app_id"
        assert not table.schema().find_field(f"{CART}.element.n").required

    def test_a_table_for_each_app(self, frazil, cart):
        events = [event(1, app_id="a"), event(2, (cart, {"n": 2}), app_id="b"), "broken"]
        frazil.load("-", "--iglu", "iglu", "--table", "n.t_{app_id}", input=lines(*events))
        assert (numbers(frazil, "n.t_a"), numbers(frazil, "n.t_b")) == ([1], [2])
        assert [len(frazil.types(name)) for name in ("n.t_a", "n.t_b")] == [129, 130]

    def test_a_query_reads_entities(self, frazil, cart):
        frazil.write("a.tsv", lines(*(event(n, None, [(cart, {"n": 10 * n})]) for n in (1, 2))))
        frazil.write(
            "p.sql",
            f"""{IGLU}
            CREATE SOURCE s FROM FILES ('a.tsv') {FORMAT};
            CREATE SINK out FROM (SELECT txn_id, {CART}[1].n AS n FROM s WHERE txn_id > 1)
              INTO ICEBERG (NAMESPACE 'n', TABLE 't');""",
        )
        frazil.run("run", "p.sql", "--once")
        assert frazil.rows("n.t") == [{"txn_id": 2, "n": 20}]

    @pytest.mark.parametrize(
        ("flags", "said"),
        [
            (["--iglu", "nowhere"], "nowhere"),
            (["--iglu", "ftp://x"], "begins with http"),
            (["--iglu", "iglu", "--schema", "a int"], "Leave --schema out"),
            (["--iglu", "iglu", "--key", "event_id"], "--deduplicate-within"),
            (["--iglu", "iglu", "--skip-schema", "com.acme"], "Write it as iglu:"),
            (["--skip-schema", "x"], "is for --format snowplow"),
            (["--format", "snowplow"], "Give --iglu"),
        ],
    )
    def test_mistakes(self, frazil, cart, flags, said):
        line = lines(event(1, (cart, {"n": 1})))
        assert said in frazil.load("-", "--table", "n.t", *flags, input=line, status=2).stderr
        assert not frazil.exists("n.t")


class TestBatches:
    def run(self, frazil, kafka, records, sink="COMMIT INTERVAL = '100ms'"):
        topic = kafka.new_topic()
        kafka.produce(topic, records)
        frazil.write(
            "p.sql", IGLU + kafka.pipeline(topic, "", f"{FORMAT} INCLUDE OFFSET", sink=sink)
        )
        frazil.run("run", "p.sql", "--once")

    def test_forms_mix(self, frazil, kafka, cart):
        events = [event(n, None, [(cart, {"n": n})]) for n in range(6)]
        records = [batch(events[:2]), events[2], batch([]), None, batch(events[3:], "gzip")]
        self.run(frazil, kafka, records)
        rows = frazil.rows("n.t", order_by="txn_id")
        assert [(row[CART][0]["n"], row["offset"]) for row in rows] == list(
            enumerate([0, 0, 1, 4, 4, 4])
        )

    def test_events_before_any_damage_load(self, frazil, kafka, cart):
        cut = gzip.compress(gzip.decompress(batch([event(1), event(2)], "gzip"))[:-9])
        large = batch([event(3), event(4, app_id="x" * 10**7), "short", event(5)])
        self.run(frazil, kafka, [cut, large, b"\x28\xb5\x2f\xfd nonsense"])
        assert numbers(frazil) == [1, 3, 5]
        rows = bad_rows(frazil)
        assert base64.b64decode(rows[0]["data"]["payload"]) == cut
        assert sorted(row["schema"].split("/")[1] for row in rows) == [
            *["loader_parsing_error"] * 3,
            "size_violation",
        ]
        frazil.run("run", "p.sql", "--replay", "out")
        assert numbers(frazil) == [1, 3, 5]

    def test_no_commit_falls_inside_a_batch(self, frazil, kafka, cart):
        records = [batch(event(n) for n in range(start, start + 40_000)) for start in (0, 40_000)]
        self.run(frazil, kafka, records, "COMMIT INTERVAL = '1ms'")
        totals = {int(s.summary["total-records"]) for s in frazil.table("n.t").snapshots()}
        assert totals <= {0, 40_000, 80_000}
        assert frazil.sql("SELECT count(DISTINCT txn_id) AS n FROM n.t") == [{"n": 80_000}]
