"""Where schemas come from, and what happens while a registry is away."""

import json

import pytest

from support.proxy import answer, lose_request
from support.servers import free_port
from support.snowplow import IgluServer, event, lines, publish, record, repository, resolver

KEY = "0f0e6f2c-secret-api-key"
CART = "iglu:com.acme/cart/jsonschema/1-0-0"
COLUMN = "unstruct_event_com_acme_cart_1"


@pytest.fixture
def server(frazil):
    publish(frazil.dir / "own", "com.acme/cart/1-0-0", record(n="integer"))
    with IgluServer(frazil.dir / "own", KEY) as running:
        yield running


@pytest.fixture
def central(frazil):
    """Has the same schema with another field, so that a table shows which was used."""
    publish(frazil.dir / "central", "com.acme/cart/1-0-0", record(central="string"))
    publish(frazil.dir / "central", "org.open/page/1-0-0", record(id="string"))
    with IgluServer(frazil.dir / "central") as running:
        yield running


def load(frazil, iglu, *flags, events=None, **options):
    text = lines(*events or [event(1, (CART, {"n": 1}))])
    return frazil.load("-", "--iglu", iglu, "--table", "n.t", *flags, input=text, **options)


def follow(frazil, *repositories, **settings):
    frazil.write("resolver.json", resolver(*repositories, **settings))
    frazil.write("a.tsv", "")
    flags = ["--iglu", "resolver.json", "--follow", "--commit-interval", "50ms"]
    return frazil.start_load("a.tsv", "--table", "n.t", *flags)


def send(frazil, *events):
    frazil.write("a.tsv", lines(*events), append=True)


def test_a_server_with_a_key_is_asked_once_for_each_schema(frazil, server):
    events = [event(n, (CART, {"n": n})) for n in range(30_000)]
    load(frazil, server.uri + "/", "--set", f"iglu.api-key={KEY}", events=events)
    assert frazil.sql(f"SELECT sum({COLUMN}.n) AS n FROM n.t") == [{"n": sum(range(30_000))}]
    assert [request.path for request in server.requests] == [
        "/api/schemas/com.acme/cart/jsonschema/1-0-0"
    ]
    assert KEY not in json.dumps(frazil.metadata("n.t"))


def test_a_static_registry_is_probed_for_earlier_versions(frazil, central):
    for version in ("1-0-1", "1-1-0", "1-1-1"):
        publish(central.folder, f"com.acme/cart/{version}", record(**{f"v{version}": "string"}))
    load(frazil, central.uri, events=[event(1, (CART.replace("1-0-0", "1-1-0"), {}))])
    assert list(frazil.types("n.t")[COLUMN]) == ["central", "v1_0_1", "v1_1_0"]


@pytest.mark.parametrize("folder", ["own", "own/schemas"])
def test_a_folder(frazil, server, folder):
    load(frazil, folder)
    assert [row[COLUMN] for row in frazil.rows("n.t")] == [{"n": 1}]


@pytest.mark.parametrize(
    ("own", "others", "field"),
    [
        ((5, "com.acme"), (0,), "n"),
        ((5,), (0,), "central"),
        ((0, "org.else"), (5, "org.open"), "n"),
        ((5, "com"), (0, "com.acme"), "central"),
    ],
)
def test_prefixes_go_before_priorities(frazil, server, central, own, others, field):
    places = repository(server, "own", *own), repository(central, "central", *others)
    frazil.write("resolver.json", resolver(*places))
    page = ("iglu:org.open/page/jsonschema/1-0-0", {"id": "p"})
    load(frazil, "resolver.json", events=[event(1, (CART, {}), [page])])
    assert list(frazil.types("n.t")[COLUMN]) == [field]
    assert frazil.rows("n.t")[0]["contexts_org_open_page_1"][0]["id"] == "p"
    assert not any("apikey" in request.headers for request in central.requests)


def test_a_resolver_can_name_a_folder_beside_it(frazil, server):
    frazil.write("own/r.json", resolver({"name": "x", "connection": {"embedded": {"path": "."}}}))
    load(frazil, "own/r.json")
    assert [row[COLUMN] for row in frazil.rows("n.t")] == [{"n": 1}]


@pytest.mark.parametrize("fault", [answer(503), lose_request, answer(200, b"<html>Sorry")])
def test_an_outage_delays_events(frazil, server, central, fault):
    loader = follow(frazil, repository(server, "own", 0), repository(central, "central", 1))
    send(frazil, event(1, (CART, {"n": 1})))
    loader.until(lambda: frazil.count("n.t") == 1)

    outage = server.on("GET ", fault)
    send(frazil, event(2, (CART, {"n": 2})))
    loader.until(lambda: frazil.count("n.t") == 2)
    new = publish(server.folder, "com.acme/new/1-0-0", record(x="string"))
    send(frazil, event(3, (new, {"x": "y"})))
    loader.until(lambda: outage.hits >= 2)
    assert frazil.count("n.t") == 2

    outage.times = 0
    loader.until(lambda: frazil.count("n.t") == 3)
    said = loader.stop().stderr
    assert "Iglu registry" in said and KEY not in said
    assert not frazil.exists("n.t_dead_letters")


def test_an_outage_is_not_the_end_of_a_revision(frazil, central):
    for version in ("1-0-1", "1-1-0"):
        publish(central.folder, f"com.acme/cart/{version}", record(**{f"v{version}": "string"}))
    central.on("1-0-1", answer(500), times=1)
    load(frazil, central.uri, events=[event(1, (CART.replace("1-0-0", "1-1-0"), {}))])
    assert list(frazil.types("n.t")[COLUMN]) == ["central", "v1_0_1", "v1_1_0"]


def test_text_that_looks_like_a_schema_is_not_looked_up(frazil, central):
    junk = "iglu:com.junk/x/jsonschema/1-0-0"
    entity = (CART, {"central": junk, "schema": junk})
    load(frazil, central.uri, events=[event(n, entity, se_label=f'"{junk}"') for n in range(3)])
    assert [row[COLUMN] for row in frazil.rows("n.t")] == [{"central": junk}] * 3
    assert central.seen("junk") == []


def test_a_missing_schema_is_asked_for_again(frazil, server):
    loader = follow(frazil, repository(server, "own", 0), cacheTtl=0)
    late = ("iglu:com.acme/late/jsonschema/1-0-0", {"x": "y"})
    send(frazil, event(1, late))
    loader.until(lambda: frazil.count("n.t_dead_letters") == 1)
    publish(server.folder, "com.acme/late/1-0-0", record(x="string"))
    send(frazil, event(2, late))
    loader.until(lambda: frazil.count("n.t") == 1)

    server.on("GET ", answer(503))
    send(frazil, event(3, late))
    loader.until(lambda: frazil.count("n.t") == 2)
    loader.stop()
    (letter,) = frazil.rows("n.t_dead_letters")
    (failure,) = json.loads(letter["error"])["data"]["failure"]
    assert failure["error"]["lookupHistory"][0]["repository"] == "own"


def test_a_load_that_waits_for_a_registry_can_be_stopped(frazil):
    send(frazil, event(1, (CART, {"n": 1})))
    loader = frazil.start_load(
        "a.tsv", "--table", "n.t", "--iglu", f"http://127.0.0.1:{free_port()}"
    )
    loader.until(lambda: "records wait until it answers" in loader.stderr)
    loader.stop(status=None)
    assert not frazil.exists("n.t") and not frazil.exists("n.t_dead_letters")


def test_a_wrong_key_rejects_no_event(frazil, server):
    said = load(frazil, server.uri, "--set", "iglu.api-key=wrong-key", status=2).stderr
    assert "Check the API key" in said and "wrong-key" not in said
    assert not frazil.exists("n.t_dead_letters")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f'{{"apikey": "{KEY}"', "no resolver file"),
        (resolver(), "no repositories"),
        (resolver({"connection": {}}), "repository 1"),
        (resolver({"connection": {"embedded": {"path": "none"}}}), "no folder"),
    ],
)
def test_a_broken_resolver(frazil, text, said):
    frazil.write("r.json", text)
    error = load(frazil, "r.json", status=2).stderr
    assert said in error and KEY not in error


def test_check_tries_the_key(frazil, server):
    statements = f"""
        CREATE SECRET key FROM ENV 'IGLU_KEY';
        CREATE CONNECTION iglu TO IGLU (URL = '{server.uri}', API KEY = SECRET key);"""
    frazil.write("p.sql", statements)
    assert "registry" in frazil.run("check", "p.sql", env={"IGLU_KEY": KEY}).stdout
    refused = frazil.run("check", "p.sql", env={"IGLU_KEY": "wrong-key"}, status=1)
    assert "API key" in refused.stdout and "wrong-key" not in refused.stdout + refused.stderr
