"""The pages on catalogs and stores."""

import contextlib
import gzip
import json
import re
import shlex

import pytest

from docs.following import follows
from docs.pipelines import EVENTS
from support.catalogs import java_rest_lake, new_namespace, set_flags
from support.glue import GlueProxy
from support.lake import Lake
from support.minio import REGION, ROLE
from support.postgres import PASSWORD, USER
from support.proxy import Proxy, answer
from support.rest import RestProxy, TokenService, require_sigv4
from support.stores import S3, Azure, Google
from support.streams import ids
from support.tls import self_signed, server_context


@pytest.fixture
def token_service(frazil):
    """Stands for Google's, which key.json names, and for Entra's."""
    with Proxy("") as service:
        service.on("POST .*/token", answer(200, {"access_token": "issued", "expires_in": 3600}))
        key = {"type": "authorized_user", "refresh_token": "r", "token_uri": f"{service.url}/token"}
        frazil.write("key.json", [key])
        frazil.env["AZURE_AUTHORITY_HOST"] = service.url
        yield service


def loads_events(page, lake, words, substitutions, namespace="web"):
    """The catalog is shared, so the table goes in a new namespace."""
    table = f"{new_namespace()}.events"
    page.sh(words, substitutions | {f"{namespace}.events": table})
    assert lake.rows(table, order_by="id") == EVENTS


@follows("docs/catalogs.md", "REST catalogs", "Nessie")
def test_catalogs_without_a_login(page, rest):
    loads_events(page, rest.real, ":8181", {"http://localhost:8181": rest.real.properties["uri"]})
    rest.mount("/iceberg/main")
    loads_events(page, rest.real, ":19120", {"http://HOST:19120": rest.url})


CREDENTIAL = shlex.quote(TokenService.CREDENTIAL)


@follows("docs/catalogs.md", "Polaris", "Named catalogs")
def test_polaris_by_url_and_by_name(page, frazil, rest):
    rest.mount("/api/catalog")
    TokenService(rest).scope = "PRINCIPAL_ROLE:ALL"
    places = {"https://HOST": rest.url, "CLIENT_ID:SECRET": CREDENTIAL}
    loads_events(page, rest.real, "HOST/api/catalog", places)
    frazil.write(".pyiceberg.yaml", page.text("prod:", {"https://lake.example.com": rest.url}))
    loads_events(page, rest.real, "--catalog prod", {"ID:SECRET": CREDENTIAL})


@follows("docs/catalogs.md", "Lakekeeper")
def test_lakekeeper(page, rest):
    rest.mount("/catalog")
    with Proxy("") as provider:
        TokenService(rest, provider).scope = "SCOPE"
        places = {"https://HOST": rest.url, "https://PROVIDER": provider.url}
        loads_events(page, rest.real, "PROVIDER", places | {"CLIENT_ID:SECRET": CREDENTIAL})


@follows("docs/catalogs.md", "Unity Catalog")
def test_unity(page, rest):
    rest.mount("/api/2.1/unity-catalog/iceberg-rest")
    TokenService(rest).scope = "all-apis"
    places = {"https://WORKSPACE": rest.url, "CLIENT_ID:SECRET": CREDENTIAL}
    loads_events(page, rest.real, "unity-catalog", places, "SCHEMA")


def playing(product, url):
    """The vendor's host would have told Frazil the product."""
    return f"{url} --set rest.product={product}"


@follows("docs/catalogs.md", "BigLake")
def test_biglake(page, frazil, rest, token_service):
    path = "/iceberg/v1/restcatalog"
    rest.mount(path)
    frazil.env["GOOGLE_APPLICATION_CREDENTIALS"] = "key.json"
    places = {f"https://biglake.googleapis.com{path}": playing("biglake", rest.url + path)}
    loads_events(page, rest.real, "biglake", places)
    logins = {(r.headers["authorization"], r.headers["x-goog-user-project"]) for r in rest.requests}
    assert logins == {("Bearer issued", "PROJECT")}


@follows("docs/catalogs.md", "OneLake")
def test_onelake(page, frazil, rest, token_service):
    rest.mount("/iceberg")
    frazil.env |= {f"AZURE_{name}": "a" for name in ("TENANT_ID", "CLIENT_ID", "CLIENT_SECRET")}
    url = "https://onelake.table.fabric.microsoft.com/iceberg"
    loads_events(page, rest.real, url, {url: playing("onelake", f"{rest.url}/iceberg")}, "dbo")
    assert {request.headers["authorization"] for request in rest.requests} == {"Bearer issued"}


@follows("docs/catalogs.md", "Glue's REST endpoint")
def test_glues_rest_endpoint(page, rest, s3):
    rest.mount("/iceberg")
    rest.on("", require_sigv4("glue"))
    url = "https://glue.REGION.amazonaws.com"
    loads_events(page, rest.real, url, {url: playing("glue", rest.url), "ACCOUNT": "123456789012"})


@follows("docs/catalogs.md", "AWS Glue")
def test_glue(page, frazil, glue, s3):
    with GlueProxy(glue) as catalog:
        frazil.env["AWS_ENDPOINT_URL_GLUE"] = catalog.url
        loads_events(page, catalog.lake(), "--catalog glue", {"BUCKET": s3.bucket})


@follows("docs/catalogs.md", "Postgres")
def test_the_postgres_catalog(page, frazil, postgres, s3):
    database = postgres.new_database()
    frazil.use(Lake([], postgres.lake(database, frazil.dir).properties | s3.properties))
    places = {"SECRET": PASSWORD, "USER": USER, "HOST:5432": f"127.0.0.1:{postgres.port}"}
    places |= {"DATABASE": database, "BUCKET": s3.bucket}
    loads_events(page, frazil.lake, "postgresql://", places)


def matches(sample, output, gap):
    """The sample leaves something out at each `gap`, and breaks its lines anywhere."""
    parts = " ".join(sample.split()).split(gap)
    return re.fullmatch(".+".join(map(re.escape, parts)), output.strip())


@follows("docs/check.md")
def test_check(page, frazil):
    certificate, key = self_signed(frazil.dir)
    tls = server_context(certificate, key)
    frazil.env |= {"SSL_CERT_FILE": str(certificate), "ID": "frazil", "SECRET": TokenService.SECRET}
    with RestProxy(java_rest_lake(), tls) as catalog:
        catalog.mount("/api/catalog")
        TokenService(catalog)
        places = {"lake.example.com": catalog.url.removeprefix("https://")}
        page.console(
            "frazil check",
            places | {"name        lake.example.com": "name        127.0.0.1"},
            status=1,
        )
        login = set_flags({"credential": TokenService.CREDENTIAL, "scope": "other"})
        url = f"{catalog.url}/api/catalog"
        report = frazil.run("check", "--catalog", url, *login, "--json", status=1).json
    report["steps"] = [step for step in report["steps"] if step["step"] in ("settings", "login")]
    shown, printed = (
        json.dumps(each, sort_keys=True, ensure_ascii=False)
        for each in (json.loads(page.text('"steps"')), report)
    )
    assert matches(shown, printed, "…"), printed


def warehouse_in(store, frazil):
    """The audit would open a `catalog.db` without the store's address, so it is renamed."""
    frazil.use(store.lake(frazil.dir))
    return {"catalog.db": "lake.db"}


@follows("docs/storage.md", "As a warehouse, and as input", "Google Cloud Storage")
def test_stores_as_warehouses_and_inputs(page, frazil, s3, token_service):
    embedded = frazil.lake
    s3.put("logs/a.jsonl", b'{"id": 3}\n')
    with contextlib.closing(Google()) as google:
        google.put("exports/2026/a.csv.gz", gzip.compress(b"id,total\n4,5\n"))
        endpoint = f"--set gcs.service.host={google.proxy.url}"
        frazil.env["GOOGLE_APPLICATION_CREDENTIALS"] = "key.json"
        places = {"s3://lake": s3.root, "s3://bucket": s3.root, "gs://bucket": google.root}
        places["--follow"] = f"--follow --commit-interval 100ms {endpoint}"
        events, logs, exports = page.steps("--follow", places | warehouse_in(s3, frazil))
        events.run()
        assert frazil.rows("web.events", order_by="id") == EVENTS
        logs.run()
        assert ids(embedded, "ops.logs") == [3]
        exports.run_until(lambda: ids(embedded, "shop.orders") == [4])

        del frazil.env["GOOGLE_APPLICATION_CREDENTIALS"]
        places = {"gs://lake/warehouse": f"{google.root}/warehouse {endpoint}"}
        places |= warehouse_in(google, frazil)
        loads_events(page, frazil.lake, "GOOGLE_APPLICATION", places)


@follows("docs/storage.md", "S3")
def test_s3_with_the_least_policy(page, frazil, minio):
    with contextlib.closing(S3()) as s3:
        policy = page.text("Statement", {":::lake": f":::{s3.bucket}"})
        reply = minio.client("sts").assume_role(RoleArn=ROLE, RoleSessionName="test", Policy=policy)
        keys = reply["Credentials"]
        frazil.env["AWS_SESSION_TOKEN"] = keys["SessionToken"]
        places = {
            "ID=...": f"ID={keys['AccessKeyId']}",
            "KEY=...": f"KEY={keys['SecretAccessKey']}",
        }
        places |= {"s3://lake": s3.root, "http://localhost:9000": minio.url}
        places |= warehouse_in(s3, frazil)
        loads_events(page, frazil.lake, "s3.endpoint", places)


@follows("docs/storage.md", "Faults")
def test_a_denied_write(page, frazil, minio):
    bucket, keys = minio.new_bucket(), minio.temporary_keys("s3:ListBucket", "s3:GetObject")
    profile = (f"aws_{name[3:].replace('-', '_')} = {value}\n" for name, value in keys.items())
    frazil.write(".aws/credentials", "[etl]\n" + "".join(profile))
    frazil.env |= {"AWS_ENDPOINT_URL": minio.url, "AWS_REGION": REGION}
    lake = ("--catalog", "sqlite:///lake.db", "--warehouse", f"s3://{bucket}/warehouse")
    lake += ("--set", "s3.profile-name=etl")
    error = frazil.run("load", "events.jsonl", "--table", "web.events", *lake, status=2).stderr
    assert matches(page.text("access is denied", {"lake": bucket}), error, "..."), error


@follows("docs/storage.md", "Azure")
def test_azure(page, frazil, token_service):
    def sign(request, forward):
        assert request.headers["authorization"] == "Bearer issued"
        return forward(azure.signed(request))

    with contextlib.closing(Azure()) as azure:
        azure.proxy.on("", sign)
        address = {name: value for name, value in azure.settings.items() if "key" not in name}
        warehouse = shlex.join([f"{azure.root}/warehouse", *set_flags(address)])
        places = {"abfss://lake@account.dfs.core.windows.net/warehouse": warehouse, "...": "a"}
        places |= warehouse_in(azure, frazil)
        loads_events(page, frazil.lake, "AZURE_TENANT_ID", places)
