"""AWS at one address, made of the look-alikes of its services."""

import fnmatch
import json
from urllib.parse import parse_qsl

from support.glue import refusal
from support.minio import ACCESS_KEY, ROLE
from support.proxy import Proxy, Response


class Aws(Proxy):
    """One address for STS, S3, Glue and Kinesis, where only the role may do anything, and only
    what `policy` allows. MinIO judges its part itself."""

    def __init__(self, minio, glue, kinesis):
        super().__init__(minio.url)
        self.minio, self.policy, self.used = minio, None, set()
        self.services = {"AWSGlue": ("glue", glue), "Kinesis_20131202": ("kinesis", kinesis)}
        self.on("", self.serve)

    def serve(self, request, forward):
        if request.line == "POST /":
            return self.assume_role(request)
        assert f"Credential={ACCESS_KEY}/" not in request.headers["authorization"]
        assert "x-amz-security-token" in request.headers
        if "x-amz-target" not in request.headers:
            return forward(request)
        target, _, operation = request.headers["x-amz-target"].partition(".")
        service, server = self.services[target]
        action, asked = f"{service}:{operation}", request.json
        name = asked.get("TableInput", asked).get("Name") or asked.get("StreamName")
        arns = [
            f"arn:aws:{service}:us-east-1:123456789012:{resource}"
            for resource in (
                ["catalog", f"table/{asked.get('DatabaseName')}/{name}"]
                if service == "glue"
                else [f"stream/{name}"] * bool(name)
            )
        ]
        patterns = [
            r for s in self.policy["Statement"] if action in s["Action"] for r in s["Resource"]
        ]
        if not patterns or not all(any(fnmatch.fnmatch(a, p) for p in patterns) for a in arns):
            return refusal("AccessDeniedException", f"not authorized to perform {action}")
        self.used.add(action)
        return server.send_upstream(request)

    def assume_role(self, request):
        assert dict(parse_qsl(request.body.decode()))["RoleArn"] == ROLE
        own = [each for each in self.policy["Statement"] if each["Action"][0].startswith("s3:")]
        keys = self.minio.client("sts").assume_role(
            RoleArn=ROLE,
            RoleSessionName="test",
            Policy=json.dumps(self.policy | {"Statement": own}),
        )["Credentials"]
        keys["Expiration"] = keys["Expiration"].strftime("%Y-%m-%dT%H:%M:%SZ")
        members = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        result = f"<AssumeRoleResult><Credentials>{members}</Credentials></AssumeRoleResult>"
        return Response(200, f"<AssumeRoleResponse>{result}</AssumeRoleResponse>".encode())
