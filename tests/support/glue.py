"""moto as AWS Glue, behind proxies that add what it lacks: the version check, the limits on a
request's fields, signatures and permissions."""

import re
import sys
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from botocore.model import Shape

from support.catalogs import set_flags
from support.lake import Lake
from support.minio import ACCESS_KEY, SECRET_KEY, Minio, aws_client
from support.proxy import Forward, Handler, Proxy, Request, Response, json_response
from support.rest import require_sigv4
from support.servers import shared_server

KEYS = {"glue.access-key-id": ACCESS_KEY, "glue.secret-access-key": SECRET_KEY}


def start_moto() -> str:
    def launch(port: int, folder: Path) -> list[object]:
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]

    return shared_server("moto", launch, "/moto-api/")


def refusal(kind: str, message: str = "refused", status: int = 400) -> Response:
    return json_response({"__type": kind, "Message": message}, status)


def refuse(kind: str, message: str = "refused", status: int = 400) -> Handler:
    return lambda request, forward: refusal(kind, message, status)


def operation_of(request: Request) -> str:
    return request.headers["x-amz-target"].removeprefix("AWSGlue.")


def check_shape(value: Any, shape: Shape) -> None:
    """Against botocore's model of the API, with the upper limits that botocore leaves to AWS."""
    if shape.type_name == "structure":
        assert set(shape.required_members) <= set(value) <= set(shape.members), (shape, value)
        for name, member in value.items():
            check_shape(member, shape.members[name])
    elif shape.type_name == "list":
        for item in value:
            check_shape(item, shape.member)
    elif shape.type_name == "map":
        for item in value.values():
            check_shape(item, shape.value)
    elif shape.type_name == "string":
        limits = shape.metadata
        assert limits.get("min", 0) <= len(value) <= limits.get("max", len(value)), (shape, value)
        if limits.get("pattern", "").endswith(r"\uDFFF\t]*"):
            assert not re.search("[\x00-\x08\x0a-\x1f]", value), (shape, value)


class Glue(Proxy):
    """What the `glue` fixture gives: moto with Glue's version check. `client` is boto3's."""

    def __init__(self, minio: Minio) -> None:
        super().__init__(start_moto())
        self.minio = minio
        self.client = aws_client("glue", self.url)
        self._writing = threading.Lock()
        self.on("(Create|Update)Table", self._check_version)

    def _check_version(self, request: Request, forward: Forward) -> Response:
        asked = request.json
        with self._writing:
            if "VersionId" in asked:
                key = {"DatabaseName": asked["DatabaseName"], "Name": asked["TableInput"]["Name"]}
                headers = request.headers | {"x-amz-target": "AWSGlue.GetTable"}
                found = forward(replace(request, headers=headers).with_json(key))
                if found.status != 200:
                    return found
                if found.json["Table"]["VersionId"] != asked["VersionId"]:
                    return refusal("ConcurrentModificationException", "Update table failed.")
            return forward(request)

    def entry(self, table: str) -> Any:
        database, name = table.split(".")
        return self.client.get_table(DatabaseName=database, Name=name)["Table"]


class GlueProxy(Proxy):
    """Frazil's way to `glue`, with a new bucket as its warehouse. `allowed` plays IAM."""

    def __init__(self, glue: Glue) -> None:
        super().__init__(glue.url)
        self.glue = glue
        self.bucket = glue.minio.new_bucket()
        self.warehouse = f"s3://{self.bucket}/lake"
        self.allowed: set[str] | None = None  # Operations, or None for all.
        self.on("", self._guard)

    def _guard(self, request: Request, forward: Forward) -> Response:
        operation = operation_of(request)
        assert request.headers["content-type"] == "application/x-amz-json-1.1"
        assert operation != "UpdateTable" or "VersionId" in request.json
        model = self.glue.client.meta.service_model.operation_model(operation)
        check_shape(request.json, model.input_shape)
        if f"Credential={ACCESS_KEY}/" not in request.headers["authorization"]:
            words = "The security token included in the request is invalid."
            return refusal("UnrecognizedClientException", words)
        if require_sigv4("glue")(request, lambda _: Response(200)).status != 200:
            words = f"The signature does not match. Check your key.\n\nIt was {request.headers}"
            return refusal("InvalidSignatureException", words)
        if self.allowed is not None and operation not in self.allowed:
            return refusal("AccessDeniedException", "User: arn:aws:iam::1:user/a is not authorized")
        return forward(request)

    def operations(self) -> list[str]:
        return [operation_of(request) for request in self.requests]

    def settings(self) -> dict[str, str]:
        return self.glue.minio.properties | KEYS | {"glue.endpoint": self.url}

    def lake(self, settings: Mapping[str, str] | None = None, warehouse: str | None = None) -> Lake:
        """The readers go past this proxy. An empty `warehouse` gives Frazil none."""
        place = self.warehouse if warehouse is None else warehouse
        flags = ["--catalog", "glue", *(["--warehouse", place] if place else [])]
        shared = {"type": "glue", "warehouse": self.warehouse, "glue.endpoint": self.glue.url}
        shared |= self.glue.minio.properties
        provider = "software.amazon.awssdk.auth.credentials.SystemPropertyCredentialsProvider"
        return Lake(
            flags + set_flags(self.settings() | dict(settings or {})),
            shared | KEYS,
            shared | {"client.credentials-provider": provider},
        )
