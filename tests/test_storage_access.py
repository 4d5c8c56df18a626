"""Credentials and encryption for each cloud, and what Frazil says when they are wrong.

Token services and machines' identity services are played by the proxy.
"""

import base64
import contextlib
import hashlib
import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import pytest

from support.catalogs import set_flags
from support.emulators import AZURE_ACCOUNT, AZURE_KEY
from support.installs import run_tool, tool
from support.lake import Lake
from support.minio import (
    ACCESS_KEY,
    AWS_ENV,
    KMS_KEY,
    REGION,
    ROLE,
    SECRET_KEY,
    aws_client,
    start_minio,
)
from support.proxy import Response, answer, json_response
from support.stores import S3, Azure, Google, azure_sas, call, write_noise
from support.tls import self_signed

NO_KEYS = {"s3.access-key-id": None, "s3.secret-access-key": None}
LEAST = ["s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"]
CUSTOMER_KEY = base64.b64encode(bytes(range(32))).decode()
OTHER_KEY = base64.b64encode(bytes(range(1, 33))).decode()


@pytest.fixture
def s3():
    with contextlib.closing(S3()) as store:
        yield store


@pytest.fixture
def google():
    with contextlib.closing(Google()) as store:
        yield store


@pytest.fixture
def azure():
    with contextlib.closing(Azure()) as store:
        yield store


def loads(frazil, store, settings, env=None):
    frazil.use(store.lake(frazil.dir, settings))
    frazil.load(frazil.write("a.jsonl", [{"id": 1}]), "--table", "n.t", env=env)
    assert frazil.rows("n.t") == [{"id": 1}]


def refusal(frazil, store, settings, env=None):
    """The message of a load that must fail at once."""
    frazil.use(store.lake(frazil.dir, settings))
    done = frazil.load(frazil.write("a.jsonl", [{"id": 1}]), "--table", "n.t", env=env, status=2)
    assert "trying again" not in done.stderr
    assert not re.search(f"{SECRET_KEY}|{AZURE_KEY}|hunter2|sig=", done.stderr)
    return done.stderr


def load_input(frazil, store, settings, **options):
    """From the store's logs/ into the local warehouse."""
    merged = {k: v for k, v in (store.settings | dict(settings)).items() if v is not None}
    return frazil.load(f"{store.root}/logs/", "--table", "n.t", *set_flags(merged), **options)


def reads_without_a_login(frazil, store, settings):
    load_input(frazil, store, settings)
    assert frazil.rows("n.t") == [{"id": 1}]
    assert {request.headers.get("authorization") for request in store.proxy.requests} == {None}


def form(request):
    return dict(parse_qsl(request.body.decode()))


def test_a_local_warehouse_looks_for_no_credentials(frazil, s3):
    url = s3.proxy.url
    env = {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": url,
        "NO_GCE_CHECK": "false",
        "GCE_METADATA_HOST": url.removeprefix("http://"),
        "AZURE_TOKEN_CREDENTIALS": "prod",
        "AZURE_POD_IDENTITY_AUTHORITY_HOST": url,
    }
    frazil.write(".aws/config", f"[default]\ncredential_process = touch {frazil.dir}/asked\n")
    frazil.load(frazil.write("a.jsonl", [{"id": 1}]), "--table", "n.t", env=env)
    assert s3.proxy.connections == 0
    assert not (frazil.dir / "asked").exists()


def test_refuses_a_location_with_a_password(frazil, s3):
    frazil.use(s3.lake(frazil.dir))
    failed = frazil.load(f"s3://me:hunter2@{s3.bucket}/logs/", "--table", "n.t", status=2)
    assert "hunter2" not in failed.stderr
    assert not s3.proxy.requests


class TestAws:
    def test_environment(self, frazil, s3):
        env = AWS_ENV | {"AWS_ENDPOINT_URL": s3.proxy.url}
        loads(frazil, s3, NO_KEYS | {"s3.endpoint": None}, env)

    @pytest.mark.parametrize("profile", [None, "lake"])
    def test_profile(self, frazil, s3, profile):
        keys = f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
        frazil.write(".aws/credentials", f"[{profile or 'default'}]\n{keys}")
        loads(frazil, s3, NO_KEYS | {"s3.profile-name": profile})

    def test_a_containers_role(self, frazil, s3):
        keys = s3.minio.temporary_keys()
        reply = {
            "AccessKeyId": keys["s3.access-key-id"],
            "SecretAccessKey": keys["s3.secret-access-key"],
            "Token": keys["s3.session-token"],
            "Expiration": f"{datetime.now(UTC) + timedelta(hours=1):%FT%TZ}",
        }
        s3.proxy.on("GET /role", answer(200, reply))
        loads(frazil, s3, NO_KEYS, {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{s3.proxy.url}/role"})

    def test_the_least_permissions_are_enough(self, frazil, s3):
        rows = write_noise(frazil.dir / "a.parquet")
        frazil.use(s3.lake(frazil.dir, s3.minio.temporary_keys(*LEAST)))
        assert "warning" not in frazil.load("a.parquet", "--table", "n.t").stderr
        assert frazil.rows("n.t", order_by="id") == rows

    @staticmethod
    def role(s3, external_id):
        def check_external_id(request, forward):
            if form(request).get("ExternalId") == "agreed":
                return forward(request)
            return Response(403, b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>")

        s3.proxy.on("POST /$", check_external_id)
        return {
            "sts.endpoint": s3.proxy.url,
            "client.assume-role.arn": ROLE,
            "client.assume-role.external-id": external_id,
        }

    def test_an_assumed_role_is_renewed_in_mid_upload(self, frazil, s3):
        def key_of(request):
            return re.search("Credential=(.*?)/", request.headers["authorization"])[1]

        expired = set()

        def expire(request, forward):
            if not expired and "partNumber=2" in request.target:
                expired.add(key_of(request))
            if key_of(request) in expired:
                return Response(400, b"<Error><Code>ExpiredToken</Code></Error>")
            return forward(request)

        rows = write_noise(frazil.dir / "a.parquet")
        frazil.use(s3.lake(frazil.dir, self.role(s3, "agreed")))
        s3.proxy.on("/warehouse/", expire)
        frazil.load("a.parquet", "--table", "n.t")
        assert frazil.rows("n.t", order_by="id") == rows
        assert len(s3.proxy.seen("POST /$")) == 2
        assert len(s3.proxy.seen(r"\?uploads")) == 1
        assert ACCESS_KEY not in map(key_of, s3.proxy.seen("/warehouse/"))

    def test_a_roles_other_name_and_its_session(self, frazil, s3):
        role = {"sts.endpoint": s3.proxy.url, "s3.role-arn": ROLE}
        role |= {"client.assume-role.session-name": "etl", "client.assume-role.timeout-sec": "1000"}
        loads(frazil, s3, role)
        [asked] = map(form, s3.proxy.seen("POST /$"))
        expected = {"RoleArn": ROLE, "RoleSessionName": "etl", "DurationSeconds": "1000"}
        assert asked.items() >= expected.items()

    def test_a_public_bucket(self, frazil, s3):
        s3.put("logs/a.jsonl", b'{"id": 1}\n')
        anonymous = NO_KEYS | {"s3.anonymous": "true"}
        error = load_input(frazil, s3, anonymous, status=2).stderr
        assert "Leave out s3.anonymous" in error
        statement = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": ["s3:ListBucket", "s3:GetObject"],
        }
        statement["Resource"] = [f"arn:aws:s3:::{s3.bucket}", f"arn:aws:s3:::{s3.bucket}/*"]
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        s3.minio.s3.put_bucket_policy(Bucket=s3.bucket, Policy=policy)
        reads_without_a_login(frazil, s3, anonymous)

    def test_a_wrong_external_id(self, frazil, s3):
        assert "need sts:AssumeRole" in refusal(frazil, s3, self.role(s3, "other"))

    def test_a_region_from_the_environment_is_only_a_guess(self, frazil, s3):
        loads(frazil, s3, {"s3.region": None, "client.region": None}, {"AWS_REGION": "eu-west-3"})

    @pytest.mark.parametrize(
        ("settings", "words"),
        [
            (NO_KEYS, "no AWS credentials were found"),
            (NO_KEYS | {"s3.profile-name": "absent"}, 'the profile "absent"'),
            ({"s3.secret-access-key": None}, "only one of s3.access-key-id"),
            ({"s3.secret-access-key": "hunter2"}, "wrong secret key"),
            ({"s3.access-key-id": "nobody"}, "the access key is unknown"),
            ({"s3.region": "eu-west-3"}, f"Set s3.region={REGION}"),
            ({"s3.endpoint": "127.0.0.1"}, "s3.endpoint is not an endpoint"),
            ({"s3.sse.type": "rot13"}, "s3.sse.type must be"),
            ({"s3.sse.type": "custom", "s3.sse.key": "hunter2"}, "256-bit key"),
            ({"s3.sse.type": "kms", "s3.sse.key": "no-such-key"}, "Check s3.sse.key"),
            ({"s3.multipart.part-size-bytes": "1024"}, "s3.multipart.part-size-bytes"),
        ],
    )
    def test_mistakes(self, frazil, s3, settings, words):
        assert words in refusal(frazil, s3, settings)

    @pytest.mark.parametrize("missing", ["s3:PutObject", "s3:ListBucket", "s3:GetObject"])
    def test_names_the_missing_permission(self, frazil, s3, missing):
        s3.put("logs/a.jsonl", b'{"id": 1}\n')
        frazil.use(s3.lake(frazil.dir, s3.minio.temporary_keys(*set(LEAST) - {missing})))
        failed = frazil.load(f"{s3.root}/logs/", "--table", "n.t", status=None)
        assert failed.status != 0
        assert f"need {missing} on arn:aws:s3:::{s3.bucket}" in failed.stderr

    @pytest.mark.parametrize(("kind", "header"), [("s3", "AES256"), ("kms", "aws:kms")])
    def test_encrypts_every_object(self, frazil, s3, kind, header):
        rows = write_noise(frazil.dir / "a.parquet")
        frazil.use(s3.lake(frazil.dir, {"s3.sse.type": kind, "s3.sse.key": KMS_KEY}))
        frazil.load("a.parquet", "--table", "n.t")
        assert frazil.rows("n.t", order_by="id") == rows
        heads = [s3.minio.s3.head_object(Bucket=s3.bucket, Key=key) for key in s3.names()]
        assert {head.get("ServerSideEncryption") for head in heads} == {header}

    def test_asks_for_an_acl_a_storage_class_and_the_bill(self, frazil, s3):
        acl, kind = "bucket-owner-full-control", "REDUCED_REDUNDANCY"
        settings = {"s3.acl": acl, "s3.write.storage-class": kind, "s3.requester-pays": "true"}
        loads(frazil, s3, settings)
        assert {request.headers["x-amz-acl"] for request in s3.proxy.seen("PUT ")} == {acl}
        assert {r.headers["x-amz-request-payer"] for r in s3.proxy.requests} == {"requester"}
        heads = [s3.minio.s3.head_object(Bucket=s3.bucket, Key=key) for key in s3.names()]
        assert {head["StorageClass"] for head in heads} == {kind}

    def test_a_private_authority_and_the_customers_key(self, frazil):
        certificate, _ = self_signed(frazil.dir)
        url = start_minio(frazil.dir)
        client = aws_client("s3", url, verify=str(certificate))
        client.create_bucket(Bucket="lake")
        rows = write_noise(frazil.dir / "a.parquet")
        client.put_object(Bucket="lake", Key="plain", Body=(frazil.dir / "a.parquet").read_bytes())
        settings = {
            "s3.endpoint": url,
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
            "s3.sse.type": "custom",
            "s3.sse.key": CUSTOMER_KEY,
        }
        # The other readers cannot give a key, so Frazil reads this table back into a local one.
        frazil.use(Lake.embedded(frazil.warehouse, set_flags(settings)))
        load = ["s3://lake/plain", "--table", "n.secret", "--catalog", "sqlite:///lake.db"]
        load += ["--warehouse", "s3://lake/warehouse"]
        assert "ssl.cabundle" in frazil.load(*load, status=2).stderr
        trust = ["--set", f"ssl.cabundle={certificate}"]
        frazil.load(*load, *trust)
        frazil.load("s3://lake/warehouse/n/secret/data/", "--table", "n.t", *trust)
        assert frazil.rows("n.t", order_by="id") == rows
        for item in client.list_objects_v2(Bucket="lake", Prefix="warehouse/")["Contents"]:
            with pytest.raises(client.exceptions.ClientError, match="InvalidRequest"):
                client.get_object(Bucket="lake", Key=item["Key"])


def issue_tokens(store, pattern, check, life=3600):
    """Plays a token service, and has the store refuse the first token after one use."""
    issued, used = [], []

    def issue(request, forward):
        check(request)
        issued.append(f"token-{len(issued)}")
        return json_response({"access_token": issued[-1], "expires_in": life})

    def guard(request, forward):
        token = request.headers["authorization"].removeprefix("Bearer ")
        assert token in issued
        if token == issued[0] and used:
            return Response(401)
        used.append(token)
        return forward(store.signed(request) if isinstance(store, Azure) else request)

    store.proxy.on("", guard)
    store.proxy.on(pattern, issue)
    return issued


class TestGoogle:
    NO_TOKEN = (("gcs.oauth2.token", None), ("gcs.oauth2.token-expires-at", None))

    @pytest.mark.parametrize("name", ["GOOGLE_APPLICATION_CREDENTIALS", "gcs.credentials-json"])
    def test_a_service_accounts_key(self, frazil, google, name):
        pem, url = frazil.dir / "key.pem", f"{google.proxy.url}/token"
        run_tool("openssl", "genrsa", "-out", pem, "2048")
        key = {"type": "service_account", "client_email": "me@example.com", "token_uri": url}
        path = frazil.write("key.json", [key | {"private_key": pem.read_text()}])

        def check(request):
            text, _, signature = form(request)["assertion"].rpartition(".")
            sign = [tool("openssl"), "dgst", "-sha256", "-sign", pem]
            expected = subprocess.check_output(sign, input=text.encode())
            assert base64.urlsafe_b64decode(signature + "==") == expected
            claims = json.loads(base64.urlsafe_b64decode(text.split(".")[1] + "=="))
            assert (claims["iss"], claims["aud"]) == ("me@example.com", url)

        issued = issue_tokens(google, "POST /token", check)
        settings, env = (
            ({}, {name: path.name}) if name.isupper() else ({name: path.read_text()}, {})
        )
        loads(frazil, google, dict(self.NO_TOKEN) | settings, env)
        assert len(issued) == 2

    def test_gclouds_login(self, frazil, google):
        login = {"type": "authorized_user", "client_id": "c", "refresh_token": "hunter2"}
        login["token_uri"] = f"{google.proxy.url}/token"
        frazil.write(".config/gcloud/application_default_credentials.json", [login])
        issue_tokens(google, "POST /token", lambda request: form(request)["refresh_token"])
        google.proxy.on("POST /token", answer(400, {"error": "hunter2 is revoked"}), times=1)
        assert "application-default login again" in refusal(frazil, google, self.NO_TOKEN)
        loads(frazil, google, self.NO_TOKEN)

    def test_the_machines_account(self, frazil, google):
        issue_tokens(
            google, "/computeMetadata/", lambda request: request.headers["metadata-flavor"]
        )
        host = google.proxy.url.removeprefix("http://")
        loads(frazil, google, self.NO_TOKEN, {"NO_GCE_CHECK": "false", "GCE_METADATA_HOST": host})

    def test_mistakes(self, frazil, google):
        assert "no Google credentials" in refusal(frazil, google, self.NO_TOKEN)
        pasted = dict(self.NO_TOKEN) | {"gcs.credentials-path": '{"private_key": "hunter2"}'}
        assert "gcs.credentials-path: its file cannot be read" in refusal(frazil, google, pasted)
        google.proxy.on("", answer(403, {"error": {"message": "Forbidden"}}))
        assert "need storage.objects.create on the bucket" in refusal(frazil, google, {})
        google.proxy.on("", answer(401, {"error": {"message": "Invalid Credentials"}}))
        assert "Check gcs.oauth2.token" in refusal(frazil, google, {})

    def test_asks_for_encryption(self, frazil, google):
        loads(frazil, google, {"gcs.kms-key-name": "projects/p/cryptoKeys/k"})
        names = {request.query["kmsKeyName"] for request in google.proxy.seen("POST ")}
        assert names == {"projects/p/cryptoKeys/k"}

    def test_a_public_bucket(self, frazil, google):
        google.put("logs/a.jsonl", b'{"id": 1}\n')
        reads_without_a_login(frazil, google, dict(self.NO_TOKEN) | {"gcs.no-auth": "true"})

    def test_names_the_project_that_pays(self, frazil, google):
        def bill(request, forward):
            if request.query.get("userProject") == "payer" or "upload_id" in request.query:
                return forward(request)
            return json_response({"error": {"message": "It is a requester pays bucket"}}, 400)

        google.proxy.on("", bill)
        assert "Set gcs.user-project" in refusal(frazil, google, {})
        google.put("logs/a.jsonl", b'{"id": 1}\n')
        frazil.use(google.lake(frazil.dir, {"gcs.user-project": "payer"}))
        frazil.load(f"{google.root}/logs/", "--table", "n.t")
        assert frazil.rows("n.t") == [{"id": 1}]

    @staticmethod
    def customers_key(request):
        key = request.headers["x-goog-encryption-key"]
        digest = base64.b64encode(hashlib.sha256(base64.b64decode(key)).digest()).decode()
        assert request.headers["x-goog-encryption-key-sha256"] == digest
        assert request.headers["x-goog-encryption-algorithm"] == "AES256"
        return key

    @pytest.mark.parametrize("for_reading", [None, OTHER_KEY], ids=["one key", "two keys"])
    def test_sends_the_customers_keys(self, frazil, google, for_reading):
        rows = write_noise(frazil.dir / "a.parquet", mebibytes=6)
        google.put("a.parquet", (frazil.dir / "a.parquet").read_bytes())
        keys = {"gcs.encryption-key": CUSTOMER_KEY, "gcs.decryption-key": for_reading}
        frazil.use(google.lake(frazil.dir, keys))
        frazil.load(f"{google.root}/a.parquet", "--table", "n.t")
        assert frazil.rows("n.t", order_by="id") == rows
        assert google.proxy.seen(google.part)
        assert set(map(self.customers_key, google.proxy.seen("POST |PUT "))) == {CUSTOMER_KEY}
        reads = google.proxy.seen("GET .*alt=media")
        assert set(map(self.customers_key, reads)) == {for_reading or CUSTOMER_KEY}

    def test_reads_a_plain_object_though_it_has_a_key(self, frazil, google):
        def refuse_a_key(request, forward):
            if "x-goog-encryption-key" not in request.headers:
                return forward(request)
            return Response(400, b"The object is not encrypted by a customer-supplied key.")

        google.put("logs/a.jsonl", b'{"id": 1}\n')
        reads = google.proxy.on("alt=media", refuse_a_key)
        load_input(frazil, google, {"gcs.decryption-key": CUSTOMER_KEY})
        assert (frazil.rows("n.t"), reads.hits) == ([{"id": 1}], 2)


class TestAzure:
    NO_KEY = (("adls.account-key", None),)

    @pytest.mark.parametrize("name", ["", ".frazil", ".frazil.dfs.core.windows.net"])
    def test_a_signature_goes_before_a_key(self, frazil, azure, name):
        loads(
            frazil, azure, {f"adls.sas-token{name}": f"?{azure_sas()}", "adls.account-key": "AAAA"}
        )

    @pytest.mark.parametrize("name", ["adls.connection-string", "AZURE_STORAGE_CONNECTION_STRING"])
    def test_a_connection_string(self, frazil, azure, name):
        text = f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};"
        text += f"BlobEndpoint={azure.proxy.url}/{AZURE_ACCOUNT};"
        settings, env = ({}, {name: text}) if name.isupper() else ({name: text}, {})
        loads(frazil, azure, dict.fromkeys(azure.settings) | settings, env)

    @pytest.mark.parametrize(
        "name",
        [
            "adls.auth.shared-key.account.key",
            "AZURE_STORAGE_ACCOUNT_KEY",
            "AZURE_STORAGE_KEY",
            "AZURE_STORAGE_SAS_TOKEN",
        ],
    )
    def test_other_places_for_a_key_or_a_signature(self, frazil, azure, name):
        given = {name: azure_sas() if "SAS" in name else AZURE_KEY}
        settings, env = ({}, given) if name.isupper() else (given, {})
        loads(frazil, azure, dict(self.NO_KEY) | settings, env)

    def test_a_token_goes_before_a_key(self, frazil, azure):
        azure.proxy.on("", lambda request, forward: forward(azure.signed(request)))
        loads(frazil, azure, {"adls.token": "given"})
        assert {r.headers["authorization"] for r in azure.proxy.requests} == {"Bearer given"}

    def test_an_endpoint_goes_before_an_authority(self, frazil, azure):
        endpoint = {"adls.endpoint": f"{azure.proxy.url}/{AZURE_ACCOUNT}"}
        loads(frazil, azure, azure.properties | endpoint)  # Their authority is past the proxy.
        assert azure.proxy.seen(f"PUT /{AZURE_ACCOUNT}/{azure.bucket}/warehouse/.*parquet")

    def test_a_public_container(self, frazil, azure):
        url = f"{azure.url}-public?restype=container&{azure_sas()}"
        call("PUT", url, headers={"x-ms-blob-public-access": "container"})
        anonymous = dict(self.NO_KEY) | {"adls.anon": "true"}
        error = load_input(frazil, azure, anonymous, status=2).stderr
        assert "Leave out adls.anon" in error
        azure.url, azure.root = f"{azure.url}-public", f"{azure.root}-public"
        azure.put("logs/a.jsonl", b'{"id": 1}\n')
        reads_without_a_login(frazil, azure, anonymous)

    @pytest.mark.parametrize("proof", ["client_secret", "client_assertion"])
    def test_an_application(self, frazil, azure, proof):
        def check(request):
            expected = {"scope": "https://storage.azure.com/.default", "client_id": "app"}
            assert form(request).items() >= (expected | {proof: "hunter2"}).items()

        env = {"AZURE_AUTHORITY_HOST": azure.proxy.url, "AZURE_TENANT_ID": "corp"}
        env["AZURE_CLIENT_ID"] = "app"
        if proof == "client_secret":
            env["AZURE_CLIENT_SECRET"] = "hunter2"
        else:
            env["AZURE_FEDERATED_TOKEN_FILE"] = str(frazil.write("token", "hunter2\n"))
        issued = issue_tokens(azure, "POST /corp/oauth2/v2.0/token", check)
        azure.proxy.on("POST /corp/", answer(401, {"error_description": "not hunter2"}), times=1)
        assert "Check the tenant's id" in refusal(frazil, azure, self.NO_KEY, env)
        loads(frazil, azure, self.NO_KEY, env)
        assert len(issued) == 2

    def test_a_managed_identity(self, frazil, azure):
        issue_tokens(azure, "/metadata/identity/", lambda r: r.headers["metadata"], life="3600")
        env = {"AZURE_TOKEN_CREDENTIALS": "prod"}
        loads(
            frazil, azure, self.NO_KEY, env | {"AZURE_POD_IDENTITY_AUTHORITY_HOST": azure.proxy.url}
        )

    def test_the_clis_login(self, frazil, azure):
        frazil.write("bin/az", """#!/bin/sh\necho '{"accessToken": "cli"}'\n""").chmod(0o755)
        azure.proxy.on("", lambda request, forward: forward(azure.signed(request)))
        loads(frazil, azure, self.NO_KEY, {"PATH": str(frazil.dir / "bin")})
        assert {r.headers["authorization"] for r in azure.proxy.requests} == {"Bearer cli"}

    @pytest.mark.parametrize(
        ("settings", "words"),
        [
            (NO_KEY, "no Azure credentials"),
            ({"adls.account-name": None}, "no storage account is named"),
            ({"adls.account-key": "hunter2"}, "is not base64"),
            ({"adls.account-key": "AAAA"}, "Check adls.account-key"),
            ({"adls.sas-token": azure_sas(expiry="2020-01-01T00:00:00Z")}, "Check adls.sas-token"),
            ({"adls.sas-token": azure_sas("rl")}, "blobs/write on the container"),
        ],
    )
    def test_mistakes(self, frazil, azure, settings, words):
        assert words in refusal(frazil, azure, settings)

    def test_asks_for_encryption(self, frazil, azure):
        loads(frazil, azure, {"adls.encryption-scope": "lake"})
        assert {r.headers["x-ms-encryption-scope"] for r in azure.proxy.seen("PUT ")} == {"lake"}
