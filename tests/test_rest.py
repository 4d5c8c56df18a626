"""The REST protocol, its logins, and each product's quirks as a proxy plays them."""

import base64
import json
import ssl
import time
from dataclasses import replace
from urllib.parse import parse_qsl, quote

import pytest

from support.catalogs import check_contract, java_rest_lake, new_namespace, set_flags
from support.minio import ACCESS_KEY, REGION, SECRET_KEY
from support.proxy import Proxy, Response, answer, edit_reply, json_response, lose_reply
from support.rest import (
    COMMIT,
    CREATE,
    LOAD,
    TOKEN,
    RestProxy,
    TokenService,
    add_to_tables,
    refusal,
    refuse,
    refuse_staging,
    require_sigv4,
)
from support.servers import free_port
from support.tls import self_signed, server_context

CONFIG = "GET .*/v1/config"
DELEGATION = "x-iceberg-access-delegation"
AWS_KEYS = {"rest.access-key-id": ACCESS_KEY, "rest.secret-access-key": SECRET_KEY}
BUCKET_ARN = f"arn:aws:s3tables:{REGION}:123456789012:bucket/lake"


class Session:
    """Loads one more row at a time through `proxy`."""

    def __init__(self, frazil, proxy):
        self.frazil, self.proxy = frazil, proxy
        self.table = f"{new_namespace()}.t"
        self.rows = []

    def _load(self, settings, flags, status):
        self.frazil.use(self.proxy.lake(settings, *flags))
        self.rows.append({"id": len(self.rows)})
        self.frazil.write("a.jsonl", self.rows[-1:], append=True)
        return self.frazil.load("a.jsonl", "--table", self.table, status=status).stderr

    def works(self, settings=None, *flags):
        log = self._load(settings, flags, 0)
        assert self.frazil.rows(self.table, order_by="id") == self.rows
        return log

    def fails(self, settings=None, *flags, status=2):
        return self._load(settings, flags, status)


@pytest.fixture
def proxy():
    with RestProxy(java_rest_lake()) as proxy:
        yield proxy


@pytest.fixture
def load(frazil, proxy):
    return Session(frazil, proxy)


def configure(proxy, **reply):
    proxy.on(CONFIG, answer(200, {"defaults": {}, "overrides": {}} | reply))


def require_header(proxy, name, accepts):
    def handle(request, forward):
        given = request.headers.get(name, "")
        return forward(request) if accepts(given) else refusal(401, "NotAuthorized", f"is {given}")

    proxy.on("", handle)


class TestProtocol:
    def test_settings_beat_defaults_and_overrides_beat_both(self, proxy, load):
        proxy.mount(prefix="a/b%20c")
        defaults = {f"header.X-{name}": "default" for name in "ABC"}
        overrides = {"header.X-C": "override", "prefix": "a/b%20c"}
        configure(proxy, defaults=defaults, overrides=overrides)
        load.works({"header.X-B": "own", "header.X-C": "own"}, "--warehouse", "a b&c")
        assert proxy.requests[0].query == {"warehouse": "a b&c"}
        headers = proxy.requests[-1].headers
        assert [headers[f"x-{name}"] for name in "abc"] == ["default", "own", "override"]

    def test_the_configuration_names_another_url(self, proxy, load):
        with RestProxy(java_rest_lake()) as other:
            configure(proxy, overrides={"uri": other.url})
            load.works()
            assert len(proxy.requests) == 1

    def test_the_default_separator_of_namespaces(self, proxy, load):
        configure(proxy)
        proxy.on("%1F", lambda r, forward: forward(replace(r, target=r.target.replace("1F", "2E"))))
        load.table = f"{new_namespace()}.eu.t"
        load.works()
        assert "%1Feu/tables/t" in proxy.requests[-1].target

    def test_only_declared_endpoints_are_called(self, proxy, load):
        configure(proxy, endpoints=["GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"])
        assert "cannot create tables: its endpoints lack POST" in load.fails()
        assert not proxy.seen("POST")

    def test_listings_come_in_pages(self, frazil, proxy):
        frazil.use(proxy.lake({"rest-page-size": "1"}))
        check_contract(frazil.lake, frazil.env, "Lists*")
        assert any(page.query["pageToken"] for page in proxy.seen(r"GET .*/tables\?"))

    @pytest.mark.parametrize(("call", "status"), [(LOAD, 503), (COMMIT, 429), (COMMIT, 503)])
    def test_retry_after(self, proxy, load, call, status):
        times = []
        proxy.on(call, answer(status, headers={"Retry-After": "1"}), times=1)
        proxy.on(call, lambda request, forward: times.append(time.monotonic()) or forward(request))
        assert load.works().count("warning:") == 1
        assert times[1] - times[0] >= 1

    def test_an_outage_is_logged_once_and_has_its_limit(self, proxy, load):
        proxy.on(LOAD, answer(502, b"<html>Bad gateway</html>"), times=7)
        error = load.fails({"http.retry.num-retries": "2"}, status=1)
        assert "gave up after 3 attempts" in error and "status 502" in error
        assert load.works({"http.retry.max-wait-ms": "100"}).count("warning:") == 1

    @pytest.mark.parametrize("call", ["POST .*/namespaces$", CREATE])
    def test_a_lost_reply_to_a_creation(self, proxy, load, call):
        proxy.on(CREATE, refuse_staging)
        proxy.on(call, lose_reply, times=2)
        load.works()

    def test_a_server_that_creates_what_it_should_stage(self, proxy, load):
        proxy.on(CREATE, lambda r, forward: forward(r.with_json(r.json | {"stage-create": False})))
        load.works()

    def test_a_server_that_refuses_to_vend(self, proxy, load):
        def handle(request, forward):
            words = "Credential vending was requested, but no credentials are available"
            return refusal(400, "Bad", words) if DELEGATION in request.headers else forward(request)

        proxy.on(CREATE, handle)
        assert load.works().count("vends no storage credentials") == 1

    def test_private_authority(self, frazil):
        certificate, key = self_signed(frazil.dir)
        tls = server_context(certificate, key)
        with RestProxy(java_rest_lake(), tls) as proxy:
            load = Session(frazil, proxy)
            assert "ssl.cabundle" in load.fails()
            load.works({"ssl.cabundle": certificate})
            configure(proxy, overrides={"uri": proxy.upstream})
            assert "without TLS" in load.fails({"ssl.cabundle": certificate})

    def test_a_client_certificate(self, frazil):
        certificate, key = self_signed(frazil.dir)
        tls = server_context(certificate, key)
        tls.load_verify_locations(certificate)
        tls.verify_mode = ssl.CERT_REQUIRED
        trust = {"ssl.cabundle": certificate}
        with RestProxy(java_rest_lake(), tls) as proxy:
            load = Session(frazil, proxy)
            # The status is 1 if a reset overtakes the server's alert, and the call is tried again.
            assert "Set ssl.client.cert" in load.fails(trust, status=None)
            files = {"ssl.client.cert": certificate, "ssl.client.key": key}
            load.works(trust | files)
            load.works(trust | {name: path.read_text() for name, path in files.items()})

    def test_an_http_proxy(self, frazil, proxy, load):
        with Proxy(proxy.url) as between:
            between.on(
                "", lambda r, forward: forward(replace(r, target=r.target.removeprefix(proxy.url)))
            )
            load.works({"http.proxy": between.url})
            frazil.env["http_proxy"] = between.url
            load.works()
            assert len(between.seen(f" {proxy.url}/v1/")) == len(proxy.requests)


class TestMistakes:
    def test_port(self, load):
        url = f"http://127.0.0.1:{free_port()}"
        result = load.frazil.run("load", "-", "--table", "n.t", "--catalog", url, status=2)
        assert url in result.stderr and "port" in result.stderr

    @pytest.mark.parametrize(
        ("reply", "words"),
        [
            (answer(404, b"<html>"), "no Iceberg REST catalog"),
            (answer(200, b"<html>"), "no Iceberg REST catalog"),
            (answer(303, headers={"Location": "/login?secret=1"}), "if it is a login page"),
            (refuse(404, "NoSuchWarehouseException"), 'has no warehouse "w"'),
            (refuse(401, "NotAuthorizedException"), "It wants a login"),
        ],
    )
    def test_configuration(self, proxy, load, reply, words):
        proxy.on(CONFIG, reply)
        error = load.fails({}, "--warehouse", "w")
        assert words in error and "secret=" not in error and len(proxy.requests) == 1

    @pytest.mark.parametrize("body", [b"[]", b'{"metadata": {"format-version": 2}}', b"[" * 10**5])
    def test_a_reply_that_holds_no_table(self, proxy, load, body):
        proxy.on(LOAD, answer(200, body))
        assert load.table in load.fails(status=1)


class TestLogins:
    def test_bearer_token(self, proxy, load):
        require_header(proxy, "authorization", "Bearer right".__eq__)
        error = load.fails({"token": "mistaken"})
        assert "wrong or has expired" in error and "mistaken" not in error
        load.works({"token": "right"})

    def test_a_token_file_is_read_anew(self, frazil, proxy, load):
        def rotate(request, forward):
            frazil.write("token", "second\n")
            return Response(401)

        proxy.on(COMMIT, rotate, times=1)
        load.works({"token-file": frazil.write("token", "first\n")})
        sent = [commit.headers["authorization"] for commit in proxy.seen(COMMIT)]
        assert sent == ["Bearer first", "Bearer second"]

    def test_user_and_password(self, proxy, load):
        header = "Basic " + base64.b64encode(b"ann:p@ss:word").decode()
        require_header(proxy, "authorization", header.__eq__)
        user = {"rest.auth.basic.username": "ann"}
        assert "rest.auth.basic.password" in load.fails(user | {"rest.auth.basic.password": "no"})
        load.works(user | {"rest.auth.basic.password": "p@ss:word"})

    def test_client_credentials(self, proxy, load):
        tokens = TokenService(proxy)
        tokens.scope = "lake write"
        error = load.fails({"credential": "frazil:mistaken"})
        assert "id or secret" in error and "mistaken" not in error
        assert 'refuses the scope "x"' in load.fails(
            {"credential": tokens.CREDENTIAL, "scope": "x"}
        )
        load.works({"credential": tokens.CREDENTIAL, "scope": "lake write"})
        assert len(proxy.seen(TOKEN)) == 3

    def test_a_token_is_renewed_before_it_expires(self, frazil, proxy, load):
        tokens = TokenService(proxy)
        tokens.lifetime = 3
        frazil.use(proxy.lake({"credential": tokens.CREDENTIAL}))
        stream = frazil.start_load("-", "--table", load.table, "--commit-interval", "100ms")
        while len(tokens.expiries) < 2:
            load.rows.append({"id": len(load.rows)})
            stream.feed(json.dumps(load.rows[-1]) + "\n")
            stream.until(lambda: frazil.count(load.table) == len(load.rows))
        stream.wait()
        assert (tokens.refusals, frazil.rows(load.table, order_by="id")) == (0, load.rows)

    def test_a_tables_own_token(self, proxy, load):
        add_to_tables(proxy, lambda request: {"config": {"token": "of-the-table"}})
        load.works({"token": "of-the-user"})
        assert proxy.seen(COMMIT)[0].headers["authorization"] == "Bearer of-the-table"

    def test_sigv4(self, proxy, load):
        proxy.on("", require_sigv4("execute-api"))
        signed = AWS_KEYS | {"rest.auth.type": "sigv4"}
        assert "rest.signing-region (eu-west-1)" in load.fails(
            signed | {"rest.signing-region": "eu-west-1"}
        )
        load.works(signed | {"rest.signing-region": REGION})

    def test_sigv4_signs_a_session_token(self, proxy, load):
        proxy.on("", require_sigv4("execute-api"))
        require_header(proxy, "authorization", lambda given: "x-amz-security-token" in given)
        signed = AWS_KEYS | {"rest.sigv4-enabled": "true", "rest.signing-region": REGION}
        load.works(signed | {"rest.session-token": "for-an-hour"})
        assert {r.headers["x-amz-security-token"] for r in proxy.requests} == {"for-an-hour"}

    def test_a_token_is_asked_for_an_audience_and_a_resource(self, proxy, load):
        wanted = {"audience": "the lake", "resource": "urn:lake?a&b"}
        load.works(wanted | {"credential": TokenService(proxy).CREDENTIAL})
        [asked] = proxy.seen(TOKEN)
        assert dict(parse_qsl(asked.body.decode())).items() >= wanted.items()

    def test_pyicebergs_names_for_oauth2(self, proxy, load):
        with Proxy(proxy.url) as issuer:
            tokens = TokenService(proxy, issuer)
            tokens.scope = "lake"
            login = {"client_id": "frazil", "client_secret": tokens.SECRET, "scope": "lake"}
            login["token_url"] = f"{issuer.url}/token"
            settings = {f"auth.oauth2.{name}": value for name, value in login.items()}
            load.works(settings | {"auth.type": "oauth2"})


def issue_cloud_tokens(proxy, issuer):
    """The catalog refuses the first token, as if it had been revoked."""

    def issue(request, forward):
        return json_response({"access_token": f"t{len(issuer.requests)}", "expires_in": 3600})

    issuer.on(TOKEN, issue)
    require_header(proxy, "authorization", "Bearer t2".__eq__)


class TestProducts:
    @pytest.mark.parametrize("path", ["/api/catalog", "/behind/a/gateway"])
    def test_polaris(self, proxy, load, path):
        proxy.mount(path, "lake")
        configure(proxy, overrides={"prefix": "lake"})
        tokens = TokenService(proxy)
        tokens.scope = "PRINCIPAL_ROLE:ALL"
        require_header(proxy, "polaris-realm", "eu".__eq__)
        settings = {"credential": tokens.CREDENTIAL, "header.Polaris-Realm": "eu"}
        load.works(settings, "--warehouse", "lake")

    def test_lakekeeper(self, frazil, proxy, load):
        proxy.mount("/catalog", "0198-id")
        configure(proxy, defaults={"prefix": "0198-id"})
        with Proxy(proxy.url) as issuer:
            tokens = TokenService(proxy, issuer)
            settings = {"credential": tokens.CREDENTIAL, "header.X-Project-Id": "p"}
            load.works(settings | {"oauth2-server-uri": f"{issuer.url}/realms/r/token"})
            check_contract(frazil.lake, frazil.env, "Lists*")
            assert "x-project-id" not in issuer.requests[0].headers
        create = proxy.seen(CREATE)[0]
        assert "location" not in create.json and "remote-signing" in create.headers[DELEGATION]
        assert proxy.seen("DELETE")[0].query == {"purgeRequested": "false"}

    def test_nessie_shows_only_the_current_snapshot(self, frazil, proxy, load):
        def forget(reply):
            table = reply["metadata"]
            head = table.get("current-snapshot-id")
            for name in ("snapshots", "snapshot-log"):
                table[name] = [item for item in table.get(name, []) if item["snapshot-id"] == head]
            for snapshot in table["snapshots"]:
                snapshot.pop("parent-snapshot-id", None)

        def overtake_and_lose(request, forward):
            forward(request)
            load.rows.insert(0, {"id": -1})
            frazil.java.append(load.table, load.rows[:1])
            return Response(502)

        proxy.mount("/iceberg", "main%7Clake")
        configure(proxy, defaults={"prefix": "main|lake"})
        proxy.on(f"{LOAD}|{COMMIT}", edit_reply(forget))
        load.works()
        proxy.on(COMMIT, overtake_and_lose, times=1)
        load.works()
        load.works()

    def test_unity(self, proxy, load):
        proxy.mount("/api/2.1/unity-catalog/iceberg-rest", "catalogs/main")
        configure(proxy, overrides={"prefix": "catalogs/main"})
        tokens = TokenService(proxy)
        tokens.scope = "all-apis"
        load.works({"credential": tokens.CREDENTIAL}, "--warehouse", "main")
        assert proxy.seen(TOKEN)[0].path == "/oidc/v1/token"
        proxy.on(COMMIT, refuse(403, "ForbiddenException"))
        assert "EXTERNAL USE SCHEMA" in load.fails({"credential": tokens.CREDENTIAL})

    def test_biglake(self, frazil, proxy, load):
        proxy.mount("/iceberg/v1/restcatalog", "projects/1/catalogs/c")
        configure(proxy, overrides={"prefix": "projects/1/catalogs/c"})
        require_header(proxy, "x-goog-user-project", "billed".__eq__)
        with Proxy(proxy.url) as issuer:
            issue_cloud_tokens(proxy, issuer)
            user = {"type": "authorized_user", "token_uri": f"{issuer.url}/token"}
            key = frazil.write("key.json", [user | {"refresh_token": "refresh"}])
            frazil.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(key)
            load.works({"rest.product": "biglake", "gcs.project-id": "billed"})

    def test_onelake(self, frazil, proxy, load):
        proxy.mount("/iceberg", "workspace/item")
        configure(proxy, overrides={"prefix": "workspace/item"})
        application = {f"adls.{name}": "a" for name in ("tenant-id", "client-id", "client-secret")}
        with Proxy(proxy.url) as issuer:
            issue_cloud_tokens(proxy, issuer)
            frazil.env["AZURE_AUTHORITY_HOST"] = issuer.url
            load.works(application | {"rest.product": "onelake"})
            form = dict(parse_qsl(issuer.requests[0].body.decode()))
            assert form["scope"] == "https://storage.azure.com/.default"

            issuer.requests.clear()
            proxy.on(COMMIT, answer(405))
            assert "may be read-only" in load.fails(application | {"rest.product": "onelake"})

    @pytest.mark.parametrize("warehouse", [BUCKET_ARN, "lake"])
    def test_s3_tables(self, frazil, proxy, load, warehouse):
        proxy.mount("/iceberg", quote(BUCKET_ARN, safe=""))
        configure(proxy)
        proxy.on("", require_sigv4("s3tables"))
        with Proxy(proxy.url) as sts:
            sts.on("", answer(200, b"<Result><Account>123456789012</Account></Result>"))
            sts.on("", require_sigv4("sts"))
            settings = AWS_KEYS | {"rest.product": "s3tables", "client.region": REGION}
            settings["sts.endpoint"] = sts.url
            load.works(settings, "--warehouse", warehouse)
            check_contract(frazil.lake, frazil.env, "Lists*")
            assert bool(sts.requests) == (warehouse == "lake")

            bare_url = ["--catalog", proxy.url, "--warehouse", warehouse, *set_flags(settings)]
            assert frazil.run("load", "a.jsonl", "--table", load.table, "--json", *bare_url)[
                "files_skipped"
            ]
            error = frazil.run("load", "a.jsonl", "--table=Eu.Shop.T", *bare_url, status=2).stderr
            assert 'Try "eu_shop.t"' in error
        assert proxy.requests[0].query == {"warehouse": BUCKET_ARN}
        assert not any(create.json["stage-create"] for create in proxy.seen(CREATE))
        assert proxy.seen("DELETE")[0].query == {"purgeRequested": "true"}

    @pytest.mark.parametrize(
        ("region", "partition"), [("cn-north-1", "aws-cn"), ("eusc-de-east-1", "aws-eusc")]
    )
    def test_a_table_bucket_is_in_its_regions_partition(self, proxy, load, region, partition):
        arn = f"arn:{partition}:s3tables:{region}:123456789012:bucket/lake"
        proxy.mount("/iceberg", quote(arn, safe=""))
        configure(proxy)
        proxy.on("", require_sigv4("s3tables", region))
        account = {"client.region": region, "rest.account-id": "123456789012"}
        load.works(AWS_KEYS | account | {"rest.product": "s3tables"}, "--warehouse", "lake")
        assert proxy.requests[0].query == {"warehouse": arn}

    @pytest.mark.parametrize("product", ["s3tables", "glue"])
    def test_aws_ca_bundle_is_for_aws_alone(self, frazil, product):
        certificate, key = self_signed(frazil.dir)
        with RestProxy(java_rest_lake(), server_context(certificate, key)) as proxy:
            proxy.mount("/iceberg", "lake")
            configure(proxy, overrides={"prefix": "lake"})
            load = Session(frazil, proxy)
            settings = AWS_KEYS | {"rest.product": product, "client.region": REGION}
            warehouse = ("--warehouse", BUCKET_ARN if product == "s3tables" else "123456789012")
            assert "ssl.cabundle" in load.fails(settings, *warehouse)
            frazil.env["AWS_CA_BUNDLE"] = str(certificate)
            assert "ssl.cabundle" in load.fails({"rest.product": "generic"})
            load.works(settings, *warehouse)

    def test_glue(self, frazil, proxy, load):
        proxy.mount("/iceberg", "catalogs/123456789012")
        configure(proxy, overrides={"prefix": "catalogs/123456789012"})
        proxy.on("/namespaces(/[^/]+)?$", edit_reply(lambda reply: reply["properties"].clear()))
        proxy.on("", require_sigv4("glue"))
        settings = AWS_KEYS | {"rest.product": "glue", "client.region": REGION}
        assert "--set rest.table-root=" in load.fails(settings)
        load.works(settings | {"rest.table-root": f"file://{frazil.dir}/root"})
        location = f"file://{frazil.dir}/root/{load.table.replace('.', '/')}"
        assert frazil.table(load.table).location() == location
        assert not any(create.json["stage-create"] for create in proxy.seen(CREATE))


def test_the_proxy_finds_a_request_that_java_cannot_parse(proxy, load):
    load.works()
    commit = proxy.seen(COMMIT)[0]
    with pytest.raises(AssertionError, match="no-such-action"):
        proxy.check(commit.with_json(commit.json | {"updates": [{"action": "no-such-action"}]}))
