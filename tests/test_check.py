"""frazil check. test_catalogs.py runs it on every catalog."""

import contextlib
import re
import socket

import pytest

from support.catalogs import java_rest_lake, new_namespace, set_flags
from support.lake import Lake
from support.minio import SECRET_KEY
from support.proxy import Proxy, answer
from support.rest import RestProxy, TokenService, Vendor, refusal, refuse, refuse_staging
from support.tls import self_signed, server_context

STEPS = "settings name connection tls login catalog warehouse namespaces table"
STEPS += " write read list delete cleanup"
WRONG_SECRET = "not-the-s3cr3t"


def outcomes(result):
    return {step["step"]: step["outcome"] for step in result["steps"]}


def only(result, outcome):
    (found,) = [step for step in result["steps"] if step["outcome"] == outcome]
    return found


class Hosted:
    """A catalog as a vendor hosts one: TLS, a path, OAuth2, a warehouse, and vended keys."""

    def __init__(self, stack, folder, minio):
        self.minio = minio
        certificate, key = self_signed(folder)
        tls = server_context(certificate, key)

        self.real = java_rest_lake(minio)
        self.catalog = stack.enter_context(Proxy(self.real.properties["uri"], tls=tls))
        self.store = stack.enter_context(Proxy(minio.url))
        self.vendor = Vendor(self.catalog, self.store, minio)
        self.catalog.on("GET /v1/config", self._check_warehouse)
        self.tokens = TokenService(self.catalog)
        self.catalog.on("^[A-Z]+ /(?!v1/)", answer(404))
        self.unused = stack.enter_context(socket.socket())
        self.unused.bind(("127.0.0.1", 0))
        self.settings = {
            "uri": self.catalog.url,
            "warehouse": "analytics",
            "credential": TokenService.CREDENTIAL,
            "ssl.cabundle": str(certificate),
        }

    def _check_warehouse(self, request, forward):
        if request.query.get("warehouse") == "analytics":
            return forward(request)
        return refusal(404, "NotFoundException", "Unable to find warehouse")

    def flags(self, changes=None):
        settings = {k: v for k, v in (self.settings | (changes or {})).items() if v}
        return ["--catalog", settings.pop("uri"), *set_flags(settings)]

    def secrets(self):
        vended = [keys[name] for keys in self.vendor.issued for name in keys if "-id" not in name]
        return ["s3cr3t", SECRET_KEY, *self.tokens.expiries, *vended]


@pytest.fixture
def hosted(tmp_path, minio, frazil):
    with contextlib.ExitStack() as stack:
        hosted = Hosted(stack, tmp_path, minio)
        frazil.use(Lake(hosted.flags(), hosted.real.properties))
        yield hosted


def test_all_steps_pass_in_order_and_nothing_is_left(frazil, hosted):
    result = frazil.run("check", "--json", *hosted.flags())
    assert result["ok"] is True
    assert list(outcomes(result).items()) == [(step, "ok") for step in STEPS.split()]
    assert [request.method for request in hosted.store.requests] == ["PUT", "GET", "GET", "DELETE"]

    _, bucket, key = hosted.store.requests[0].path.split("/", 2)
    scratch = re.search("frazil_check_[0-9a-f]+", key)[0]
    assert not [name for name in hosted.minio.keys_in(bucket) if scratch in name]
    assert (scratch,) not in frazil.catalog.list_namespaces()


def test_ten_usual_mistakes_each_get_their_own_message_and_load_gives_it_too(frazil, hosted, minio):
    url = hosted.catalog.url
    closed = f"https://127.0.0.1:{hosted.unused.getsockname()[1]}"
    read_only = minio.temporary_keys("s3:GetObject", "s3:ListBucket")
    with Proxy(hosted.real.properties["uri"]) as plain:
        # It vends nothing, and sends no settings for the store.
        bare = {"uri": plain.url, "credential": "", "s3.endpoint": minio.url}
        keys = bare | minio.properties
        elsewhere = {"uri": f"sqlite:///{frazil.dir}/other.db", "warehouse": "s3://no-such-bucket"}
        mistakes = [
            ({"uri": closed}, "connection", "uri", "refused", "Check the port"),
            ({"uri": f"{url}/wrong"}, "login", "uri", "no token service", "Check the path"),
            ({"uri": f"{url}/wrong", "credential": ""}, "catalog", "uri", "no Iceberg", "the path"),
            (
                {"credential": f"frazil:{WRONG_SECRET}"},
                "login",
                "credential",
                "secret",
                "ID:SECRET",
            ),
            ({"scope": "other"}, "login", "scope", 'the scope "other"', "--set scope="),
            ({"warehouse": "other"}, "warehouse", "warehouse", 'no warehouse "other"', "--wareh"),
            (keys | {"s3.region": "eu-west-1"}, "write", "s3.region", "region", "=us-east-1"),
            (keys | elsewhere, "write", "warehouse", "no-such-bucket does not exist", "create it"),
            (bare, "write", "rest.access-delegation", "vended no credentials", "turn on vending"),
            (keys | read_only, "write", "s3.access-key-id", "is denied", "need s3:PutObject"),
            ({"ssl.cabundle": ""}, "tls", "ssl.cabundle", "not trusted", "ssl.cabundle=FILE"),
        ]
        frazil.write("a.jsonl", [{"id": 1}])
        fixes, printed = set(), ""
        for changes, step, culprit, cause, fix in mistakes:
            flags = hosted.flags(changes)
            checked = frazil.run("check", "--json", *flags, status=1)
            failure = only(checked, "failed")
            assert (failure["step"], failure["property"]) == (step, culprit), failure
            assert cause in failure["cause"] and fix in failure["fix"], failure
            assert list(outcomes(checked)) == STEPS.split()
            assert outcomes(checked)["read"] == "skipped"
            fixes.add(failure["fix"])

            loaded = frazil.run("load", "a.jsonl", f"--table={new_namespace()}.t", *flags, status=2)
            assert cause in loaded.stderr and failure["fix"] in loaded.stderr
            printed += checked.stdout + checked.stderr + loaded.stdout + loaded.stderr
    assert len(fixes) == len(mistakes)
    for secret in [*hosted.secrets(), *list(read_only.values())[1:]]:
        assert secret not in printed


def test_a_password_that_is_not_encoded_is_not_shown(frazil):
    url = "http://user:hunter@127.0.0.1/hunter@127.0.0.1"
    result = frazil.run("check", "--catalog", url, status=1)
    assert "/ as %2F" in result.stdout and "hunter" not in result.stdout + result.stderr


def test_a_failure_as_text(frazil, hosted):
    result = frazil.run("check", *hosted.flags({"scope": "other"}), status=1)
    address = hosted.catalog.url.removeprefix("https://")
    assert result.stdout.splitlines() == [
        "ok       settings",
        "ok       name        127.0.0.1",
        f"ok       connection  {address}",
        "ok       tls",
        f"failed   login       the token service at https://{address}/v1/oauth/tokens refuses the "
        'scope "other" (status 400, invalid_scope)',
        "         fix         Give one that this client has with --set scope=SCOPE",
    ]
    assert result.stderr == 'error: the check failed at the step "login"\n'


def test_a_refused_listing_of_namespaces_is_only_a_warning(frazil, hosted):
    hosted.catalog.on(r"GET /v1/namespaces\?", refuse(403, "ForbiddenException", "No. Never (1"))
    warning = only(frazil.run("check", "--json", *hosted.flags()), "warning")
    assert warning["step"] == "namespaces"
    assert warning["cause"].endswith('"No. Never (1")')
    assert warning["fix"].startswith("Grant")


@pytest.mark.parametrize(
    "lacking, step, outcome",
    [
        ("s3:GetObject", "read", "failed"),
        ("s3:ListBucket", "list", "warning"),
        ("s3:DeleteObject", "delete", "failed"),
    ],
)
def test_a_missing_permission_on_the_store_is_named(frazil, minio, lacking, step, outcome):
    actions = {"s3:PutObject", "s3:GetObject", "s3:ListBucket", "s3:DeleteObject"} - {lacking}
    bucket = minio.new_bucket()
    flags = ["--catalog", "sqlite:///lake.db", "--warehouse", f"s3://{bucket}"]
    flags += set_flags(minio.properties | minio.temporary_keys(*actions))
    found = only(frazil.run("check", "--json", *flags, status=int(outcome == "failed")), outcome)
    assert found["step"] == step
    assert f"need {lacking} on arn:aws:s3:::{bucket}" in found["fix"]
    left = minio.keys_in(bucket)
    assert [key in found["cause"] for key in left] == ([True] if step == "delete" else [])


def test_without_the_right_to_create_a_namespace_it_takes_a_table(frazil, hosted):
    namespace = new_namespace()
    frazil.catalog.create_namespace(namespace)
    hosted.catalog.on("POST /v1/namespaces$", refuse(403, "ForbiddenException"))
    failure = only(frazil.run("check", "--json", *hosted.flags(), status=1), "failed")
    assert failure["step"] == "table" and "add --table NS.NAME" in failure["fix"]
    frazil.run("check", "--table", f"{namespace}.t", *hosted.flags())
    assert frazil.catalog.list_tables(namespace) == []


def test_a_catalog_that_cannot_stage_is_left_clean_too(frazil, minio):
    namespace = new_namespace()
    with RestProxy(java_rest_lake(minio)) as proxy:
        proxy.on("POST .*/tables$", refuse_staging)
        frazil.use(proxy.lake(minio.properties))
        frazil.catalog.create_namespace(namespace)
        result = frazil.run("check", "--json", "--table", f"{namespace}.a.b.t", *frazil.lake.flags)
        assert "warning" not in outcomes(result).values()
        assert frazil.catalog.list_namespaces(namespace) == []
        (written,) = [step["note"] for step in result["steps"] if step["step"] == "write"]
        assert not [key for key in minio.keys_in(written.split("/")[2]) if namespace in key]

        proxy.on("DELETE .*/tables/", refuse(403, "ForbiddenException"))
        result = frazil.run("check", "--json", "--table", f"{namespace}.t", *frazil.lake.flags)
    ((_, left),) = frazil.catalog.list_tables(namespace)
    assert f"left behind: the catalog refuses to drop table {namespace}.{left}" in str(
        only(result, "warning")
    )


def test_an_outage_is_reported_after_a_few_attempts(frazil, hosted):
    hosted.catalog.on("GET /v1/config", answer(503))
    failure = only(frazil.run("check", "--json", *hosted.flags(), status=1), "failed")
    assert "gave up after 3 attempts" in failure["cause"] and "try again" in failure["fix"]


def test_a_local_warehouse_is_not_created(frazil):
    frazil.run("check", "--warehouse", "a/b/c")
    assert list(frazil.dir.iterdir()) == []

    frazil.write("lake/catalog.db", "not a database" * 100)
    failure = only(frazil.run("check", "--json", "--warehouse", "lake", status=1), "failed")
    assert failure["step"] == "catalog" and "Move that file away" in failure["fix"]
    failure = only(frazil.run("check", "--json", "--warehouse=lake/catalog.db", status=1), "failed")
    assert (failure["step"], failure["property"]) == ("settings", "warehouse")


def test_a_namespace_with_white_space_is_refused_before_any_call(frazil, hosted):
    refused = frazil.run("check", "--table=my shop.t", *hosted.flags(), status=2)
    assert 'Try "my_shop.t"' in refused.stderr
    assert hosted.catalog.requests == []


def test_a_policy_reads_a_table_in_the_catalog_that_the_query_names(frazil):
    frazil.write(
        "p.sql",
        """CREATE CONNECTION aws TO AWS (REGION = 'eu-west-1');
           CREATE CONNECTION lake TO ICEBERG CATALOG
             (CATALOG TYPE = 'GLUE', WAREHOUSE = 's3://in/lake/', AWS CONNECTION = aws);
           CREATE MATERIALIZED VIEW totals AS SELECT count(*) AS n FROM lake.web.clicks;""",
    )
    statements = frazil.run("check", "--policy", "p.sql").json["Statement"]
    [resources] = [each["Resource"] for each in statements if "glue:GetTable" in each["Action"]]
    assert "arn:aws:glue:eu-west-1:*:table/web/clicks" in resources


def test_a_policy_for_files_and_routed_tables(frazil):
    frazil.write(
        "p.sql",
        """CREATE CONNECTION aws TO AWS (REGION = 'cn-north-1');
           CREATE CONNECTION lake TO ICEBERG CATALOG
             (CATALOG TYPE = 'GLUE', WAREHOUSE = 's3://out/lake/', AWS CONNECTION = aws);
           CREATE SOURCE s FROM FILES ('s3://in/logs/*.jsonl') USING AWS CONNECTION aws;
           CREATE SINK k FROM s
             INTO ICEBERG CATALOG CONNECTION lake (NAMESPACE 'web', TABLE 'by_{kind}');""",
    )
    statements = frazil.run("check", "--policy", "p.sql").json["Statement"]

    def resources(action):
        return {
            name for each in statements if action in each["Action"] for name in each["Resource"]
        }

    assert resources("s3:PutObject") == {"arn:aws-cn:s3:::out/lake/*"}
    assert resources("s3:GetObject") - resources("s3:PutObject") == {"arn:aws-cn:s3:::in/logs/*"}
    assert "arn:aws-cn:glue:cn-north-1:*:table/web/by_*" in resources("glue:UpdateTable")

    frazil.write("p.sql", "CREATE SOURCE s FROM FILES ('a.jsonl');")
    assert "needs no policy" in frazil.run("check", "--policy", "p.sql", status=2).stderr
