"""The catalogs that tests run against. Each server starts once, so tests keep to their own
namespaces."""

import contextlib
import functools
import json
import os
import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
from pyiceberg.exceptions import CommitFailedException

from support.installs import conda_programs, java_class_path, tool
from support.jvm import QUICK_START
from support.lake import Lake
from support.minio import ACCESS_KEY, REGION, SECRET_KEY, Minio, aws_client
from support.paths import BINARY, ROOT
from support.servers import RUN_FOLDER, answers, free_ports, shared_server
from support.waiting import wait_until


def set_flags(properties: Mapping[str, str]) -> list[str]:
    return [word for key, value in properties.items() for word in ("--set", f"{key}={value}")]


def launch_java_rest(minio: Minio | None, port: int, folder: Path) -> list[object]:
    class_path = java_class_path(ROOT / "tests/java/rest_server/RestServer.java")
    java = [tool("java"), *QUICK_START, "-cp", class_path]
    warehouse = [f"file://{folder}/warehouse"]
    if minio:
        settings = [f"{key}={value}" for key, value in minio.properties.items()]
        warehouse = [f"s3://{minio.new_bucket()}/warehouse", *settings]
    return [*java, "RestServer", port, folder / "rest.db", *warehouse]


def java_rest_server(minio: Minio | None = None) -> str:
    """The URL of Iceberg's reference server. Its tables lie on local disk, or else in `minio`."""
    launch = functools.partial(launch_java_rest, minio)
    return shared_server("rest-s3" if minio else "rest", launch, "/v1/config")


def java_rest_lake(minio: Minio | None = None) -> Lake:
    url = java_rest_server(minio)
    storage = minio.properties if minio else {}
    return Lake(["--catalog", url, *set_flags(storage)], {"uri": url} | storage)


def seaweedfs_server() -> tuple[str, str]:
    """The URLs of SeaweedFS's catalog and of its S3."""

    def launch(port: int, folder: Path) -> list[object]:
        keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        actions = ["Admin", "Read", "Write", "List", "Tagging"]
        identity = {"name": "frazil", "credentials": keys, "actions": actions}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        # Without this file the catalog takes any signature.
        sts = {"issuer": "test", "signingKey": "A" * 43 + "="}
        sts |= {"tokenDuration": "1h", "maxSessionLength": "12h"}
        (folder / "iam.json").write_text(
            json.dumps({"sts": sts, "policy": {"defaultEffect": "Deny"}})
        )
        parts = ["master", "volume", "filer", "s3"]
        names = [f"{part}.{kind}" for part in parts for kind in ("port", "port.grpc")]
        ports = dict(zip(names, [p for p in free_ports(9) if p != port], strict=False))
        folder.with_suffix(".s3").write_text(f"http://127.0.0.1:{ports['s3.port']}")
        settings = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 200,
            "volume.preStopSeconds": 0,
            "s3.port.iceberg": port,
            "s3.config": folder / "s3.json",
            "s3.iam.config": folder / "iam.json",
        }
        program = conda_programs("seaweedfs=4.18") / "weed"
        return [program, "server", "-s3", *(f"-{key}={value}" for key, value in settings.items())]

    url = shared_server("seaweedfs", launch, "/v1/config")
    return url, (Path(os.environ[RUN_FOLDER]) / "seaweedfs.s3").read_text()


def seaweedfs_lake() -> Lake:
    """A REST catalog that checks SigV4. It loses commits that race."""
    url, s3 = seaweedfs_server()
    tables = aws_client("s3tables", s3)
    wait_until(lambda: answers(s3), "SeaweedFS's S3")
    with contextlib.suppress(tables.exceptions.ClientError):  # An earlier test has made it.
        tables.create_table_bucket(name="lake")
    properties = {
        "prefix": "lake",
        "rest.sigv4-enabled": "true",
        "rest.signing-name": "s3tables",
        "rest.signing-region": REGION,
        "client.region": REGION,
        "client.access-key-id": ACCESS_KEY,
        "client.secret-access-key": SECRET_KEY,
        "s3.endpoint": s3,
        "s3.path-style-access": "true",
    }
    return Lake(["--catalog", url, *set_flags(properties)], {"uri": url} | properties)


def new_namespace() -> str:
    return f"n{uuid.uuid4().hex[:10]}"


def append_with_pyiceberg(lake: Lake, table: str, number: int) -> None:
    """Appends the row {"id": number}, however often other writers get there first."""
    while True:
        with contextlib.suppress(CommitFailedException):
            return lake.catalog.load_table(table).append(pa.table({"id": [number]}))


def check_contract(lake: Lake, env: Mapping[str, str], tests: str = "*") -> None:
    """Runs src/catalog/contract_test.cc on `lake`."""
    command = [BINARY.with_name("frazil_unit_tests"), f"--gtest_filter=CatalogContract.{tests}"]
    settings = {**env, "FRAZIL_TEST_CATALOG": json.dumps(lake.flags)}
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert done.returncode == 0 and "[       OK ]" in done.stdout, done.stdout + done.stderr
