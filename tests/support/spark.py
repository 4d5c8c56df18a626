"""A local Spark with Iceberg's runtime, in one JVM for each pytest process."""

import os
import subprocess
from pathlib import Path
from typing import Any

from support.installs import java_class_path, tool
from support.jvm import QUICK_START, ask
from support.lake import Lake
from support.minio import ACCESS_KEY, SECRET_KEY
from support.paths import ROOT

OPENED_PACKAGES = (
    "java.lang java.lang.invoke java.net java.nio java.util sun.nio.ch sun.util.calendar"
)
JVM_FLAGS = [
    *QUICK_START,
    *("-Xms512m", "-Xmx2g"),
    # With few rows, compiling a query takes longer than running it.
    "-Dspark.sql.codegen.wholeStage=false",
]


class SparkError(Exception):
    """Holds the stack trace of what Spark threw."""


class Spark:
    """What the `spark` fixture gives a test:

    spark.sql(frazil.lake, "DELETE FROM n.t WHERE id = 1")
    spark.sql(frazil.lake, "CALL system.rewrite_data_files('n.t')")
    assert spark.sql(frazil.lake, "SELECT id FROM n.t") == [{"id": 2}]
    """

    def __init__(self, folder: Path) -> None:
        self._process = subprocess.Popen(
            [
                *(tool("java"), *JVM_FLAGS, f"-Djava.io.tmpdir={folder}"),
                *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in OPENED_PACKAGES.split()),
                *(f"-Daws.accessKeyId={ACCESS_KEY}", f"-Daws.secretAccessKey={SECRET_KEY}"),
                *("-cp", java_class_path(ROOT / "tests/java/spark/SparkSql.java"), "SparkSql"),
            ],
            cwd=folder,
            env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def sql(self, lake: Lake, statement: str) -> list[dict[str, Any]]:
        """The rows, as Spark writes them in JSON. Each statement sees the tables as they are."""
        properties = lake.java_properties | {"cache-enabled": "false"}
        request = {"catalog": lake.name, "properties": properties, "sql": statement}
        reply = ask(self._process, request)
        if "error" in reply:
            raise SparkError(reply["error"])
        return list(reply["rows"])

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
