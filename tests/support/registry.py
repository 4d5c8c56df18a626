"""Apicurio Registry, which speaks Confluent's API, and Protobuf classes to serialize with it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
)
from google.type import date_pb2, timeofday_pb2

from support.installs import installed, run_maven, tool
from support.jvm import QUICK_START
from support.paths import ROOT
from support.servers import shared_server

API = "/apis/ccompat/v6"
PROJECT = ROOT / "tests/java/registry"
IMPORTABLE = [
    descriptor_pb2,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
    date_pb2,
    timeofday_pb2,
    meta_pb2,
    decimal_pb2,
]


def start_registry() -> str:
    """The server's origin. Confluent's API is under `API`."""

    def assemble(folder: Path) -> None:
        shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
        run_maven(folder / "pom.xml", "package")

    def launch(port: int, folder: Path) -> list[object]:
        inputs = "".join(path.read_text() for path in sorted(PROJECT.rglob("*")) if path.is_file())
        jar = installed("registry", inputs, assemble) / "target/schema-registry-1-runner.jar"
        return [tool("java"), *QUICK_START, "-Xmx512m", f"-Dquarkus.http.port={port}", "-jar", jar]

    return shared_server("registry", launch, f"{API}/subjects")


def proto_classes(files: dict[str, str]) -> dict[str, type]:
    """The message classes of these .proto files, by full name. They may import `IMPORTABLE`."""
    known = descriptor_pb2.FileDescriptorSet()
    for module in IMPORTABLE:
        known.file.add().ParseFromString(module.DESCRIPTOR.serialized_pb)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "known").write_bytes(known.SerializeToString())
        for file, text in files.items():
            (folder / file).write_text(text)
        flags = [
            "-I.",
            "--descriptor_set_in=known",
            "--descriptor_set_out=out",
            "--include_imports",
        ]
        subprocess.run([tool("protoc"), *flags, *files], cwd=folder, check=True)
        compiled = descriptor_pb2.FileDescriptorSet.FromString((folder / "out").read_bytes())
    pool = descriptor_pool.DescriptorPool()
    for file in compiled.file:
        pool.Add(file)
    return message_factory.GetMessageClassesForFiles(list(files), pool)
