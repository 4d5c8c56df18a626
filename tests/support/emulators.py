"""Azurite and fake-gcs-server, which stand in for Azure's and Google's object stores."""

import base64
from pathlib import Path

from support.installs import conda_programs, installed, node_package, run_tool
from support.servers import shared_server

AZURE_ACCOUNT = "frazil"
AZURE_KEY = base64.b64encode(b"frazil-secret").decode()
AZURITE = "azurite@3.35.0"
FAKE_GCS = "github.com/fsouza/fake-gcs-server@v1.56.1"


def azurite_command() -> list[Path]:
    node, modules = node_package(AZURITE)
    return [node, modules / ".bin/azurite-blob"]


def start_azurite() -> str:
    def launch(port: int, folder: Path) -> list[object]:
        options = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
        return [*azurite_command(), "--blobHost", "127.0.0.1", "--blobPort", port, *options]

    return shared_server(
        "azurite", launch, env={"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    )


def fake_gcs_program() -> Path:
    """Its makers publish source only. Without optimisation it compiles in about half the time."""

    def build(folder: Path) -> None:
        go = conda_programs("go-nocgo=1.26") / "go"
        flags = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", "-tags=disable_grpc_modules"]
        run_tool(
            str(go), "install", *flags, FAKE_GCS, GOBIN=str(folder), CGO_ENABLED="0", GOGC="400"
        )

    return installed("fake-gcs-server", FAKE_GCS, build) / "fake-gcs-server"


def start_fake_gcs() -> str:
    def launch(port: int, folder: Path) -> list[object]:
        address = f"127.0.0.1:{port}"
        listen = ["-scheme", "http", "-host", "127.0.0.1", "-port", port]
        names = ["-public-host", address, "-external-url", f"http://{address}"]
        return [fake_gcs_program(), *listen, *names, "-backend", "memory"]

    return shared_server("fake-gcs-server", launch, "/storage/v1/b")
