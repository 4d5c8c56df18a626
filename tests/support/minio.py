"""MinIO, as S3 and as STS."""

import functools
import json
import uuid
from pathlib import Path
from typing import Any

import boto3

from support.installs import conda_programs
from support.servers import shared_server

ACCESS_KEY = "frazil"
SECRET_KEY = "frazil-secret"
REGION = "us-east-1"
KMS_KEY = "frazil-key"
ROLE = "arn:aws:iam::123456789012:role/frazil"  # MinIO lets any role be assumed.
ENV = {
    "MINIO_ROOT_USER": ACCESS_KEY,
    "MINIO_ROOT_PASSWORD": SECRET_KEY,
    "MINIO_SITE_REGION": REGION,
    "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{'A' * 43}=",
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
}
AWS_ENV = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
READY_PATH = "/minio/health/cluster"


def aws_client(service: str, url: str, **options: Any) -> Any:
    """boto3's, with the keys that each look-alike of AWS takes."""
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    return boto3.client(service, endpoint_url=url, region_name=REGION, **keys, **options)


def launch(port: int, folder: Path, certificates: Path | None = None) -> list[object]:
    program = conda_programs("minio-server=2025.01.20.14.49.07") / "minio"
    address = ["--address", f"127.0.0.1:{port}"]
    certs = certificates or folder / "certs"
    return [program, "server", folder / "data", *address, "--certs-dir", certs]


def start_minio(certificates: Path | None = None) -> str:
    """With a folder that holds public.crt and private.key, it is a server of its own, with TLS."""
    if certificates:
        name = f"minio-{uuid.uuid4().hex}"
        return shared_server(
            name, functools.partial(launch, certificates=certificates), env=ENV
        ).replace("http:", "https:")
    return shared_server("minio", launch, READY_PATH, ENV)


class Minio:
    """What the `minio` fixture gives. `properties` suit Frazil, PyIceberg and Java alike."""

    def __init__(self, url: str | None = None) -> None:
        self.url = url or start_minio()
        self.properties = {
            "s3.endpoint": self.url,
            "s3.path-style-access": "true",
            "s3.region": REGION,
            "client.region": REGION,
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
        }
        self.s3 = self.client("s3")

    def client(self, service: str) -> Any:
        return aws_client(service, self.url)

    def new_bucket(self) -> str:
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.s3.create_bucket(Bucket=name)
        return name

    def keys_in(self, bucket: str) -> list[str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def temporary_keys(self, *actions: str) -> dict[str, str]:
        """Properties with keys from STS, which allow only `actions` if there are any."""
        statement = {"Effect": "Allow", "Action": actions or ["s3:*"], "Resource": "arn:aws:s3:::*"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        reply = self.client("sts").assume_role(RoleArn=ROLE, RoleSessionName="test", Policy=policy)
        return {
            "s3.access-key-id": reply["Credentials"]["AccessKeyId"],
            "s3.secret-access-key": reply["Credentials"]["SecretAccessKey"],
            "s3.session-token": reply["Credentials"]["SessionToken"],
        }
