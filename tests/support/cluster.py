"""A Spark cluster from PySpark's own distribution: a master and two workers, each with one core."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession

from support import jvm
from support.installs import tool
from support.paths import ROOT
from support.servers import listens
from support.services import Service

SPARK_CLASS = Path(pyspark.__file__).parent / "bin/spark-class"
QUICK_START = " ".join(jvm.QUICK_START)
# Spark runs a speculative task only on another host, and tells hosts apart by name.
HOSTS = ("127.0.0.1", "localhost")


class Cluster:
    """`env` reaches the executors. `WORKER` there is the number of their worker."""

    def __init__(self, folder: Path, stack: contextlib.ExitStack, env: Mapping[str, str]) -> None:
        self._folder, self._stack = folder, stack
        self._env = {
            "JAVA_HOME": str(Path(tool("java")).resolve().parents[1]),
            "PYSPARK_PYTHON": sys.executable,
            "PYTHONPATH": str(ROOT / "python"),
            "SPARK_DAEMON_JAVA_OPTS": f"{QUICK_START} -Dspark.master.rest.enabled=false",
            "SPARK_LOCAL_DIRS": str(folder),
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        master = self._start("master", "master.Master", HOSTS[0], [], {})
        self.url = f"spark://127.0.0.1:{master.port}"
        flags = ["--cores", "1", "--memory", "1g", "--work-dir", ".", self.url]
        self.workers = [
            self._start(f"worker-{n}", "worker.Worker", host, flags, {**env, "WORKER": str(n)})
            for n, host in enumerate(HOSTS)
        ]

    def _start(
        self, name: str, main: str, host: str, flags: list[str], env: Mapping[str, str]
    ) -> Service:
        def launch(port: int, _: Path) -> list[object]:
            address = ["--host", host, "--port", port, "--webui-port", 0]
            return [SPARK_CLASS, f"org.apache.spark.deploy.{main}", *address, *flags]

        service = Service(self._folder / name, launch, listens, self._env | dict(env))
        self._stack.callback(service.close)
        return service

    @contextlib.contextmanager
    def session(self, settings: Mapping[str, str]) -> Iterator[SparkSession]:
        defaults = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": QUICK_START,
            "spark.executor.extraJavaOptions": QUICK_START,
            "spark.executor.memory": "512m",
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        with mock.patch.dict(os.environ, self._env):
            builder = SparkSession.builder.master(self.url)
            spark = builder.config(map=defaults | dict(settings)).getOrCreate()
        with spark:
            yield spark
