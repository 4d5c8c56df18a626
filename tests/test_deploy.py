"""The commands and pipelines in deploy/, run without the containers and the manager around them."""

import shlex
import shutil
import subprocess

import pytest
import yaml

from support.catalogs import java_rest_lake, new_namespace, set_flags
from support.docs import adapt
from support.lake import Lake
from support.paths import BINARY, ROOT
from support.servers import answers, free_port

DEPLOY = ROOT / "deploy"
PASSWORD = {"FRAZIL_PASSWORD": "not a real one"}


def start(frazil, kafka, arguments, pipeline, env):
    """On loopback, and with a topic of the test's own that has one message."""
    topic = kafka.new_topic()
    kafka.produce(topic, [{"id": 1}])
    changes = {"kafka:9092": kafka.address, "TOPIC = 'clicks'": f"TOPIC = '{topic}'"}
    path = frazil.write("pipeline.sql", adapt(pipeline, changes))
    command = adapt(shlex.join(arguments), {"/etc/frazil/pipeline.sql": path})
    return frazil.start(*shlex.split(command.replace("0.0.0.0", "127.0.0.1")), env=env)


def test_compose(frazil, kafka, minio):
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["frazil"]
    settings = minio.properties
    changes = {
        "s3://lake": f"s3://{minio.new_bucket()}",
        "http://minio:9000": settings["s3.endpoint"],
    }
    arguments = shlex.split(adapt(shlex.join(service["command"]), changes))
    env = service["environment"] | PASSWORD
    env["AWS_ACCESS_KEY_ID"] = settings["s3.access-key-id"]
    env["AWS_SECRET_ACCESS_KEY"] = settings["s3.secret-access-key"]
    ports = ["--sql-port=0", "--http-port=0"]
    server = start(frazil, kafka, arguments + ports, (DEPLOY / "pipeline.sql").read_text(), env)
    server.until((frazil.dir / "catalog.db").exists)
    uri = f"sqlite:///{frazil.dir}/catalog.db"
    frazil.use(Lake(["--catalog", uri, *set_flags(settings)], {"uri": uri} | settings))
    server.until(lambda: frazil.exists("web.clicks"))
    assert frazil.rows("web.clicks") == [{"id": 1}]
    server.stop()
    (frazil.dir / "catalog.db").rename(frazil.dir / "on-minio.db")  # The audit has no keys.


def test_kubernetes(frazil, kafka):
    settings, deployment = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    lake, table, port = java_rest_lake(), f"{new_namespace()}.clicks", free_port()
    changes = {"http://catalog:8181": lake.flags[1], "web.clicks": table}
    pipeline = adapt(settings["data"]["pipeline.sql"], changes)
    arguments = shlex.split(adapt(shlex.join(container["args"]), {"6876": port}))
    pod = start(frazil, kafka, arguments, pipeline, PASSWORD | {"CATALOG_TOKEN": "token"})
    probe = container["livenessProbe"]["httpGet"]["path"]
    pod.until(lambda: answers(f"http://127.0.0.1:{port}{probe}"))
    pod.stop()
    frazil.run("run", "pipeline.sql", "--once", env={"CATALOG_TOKEN": "token"})
    assert lake.rows(table) == [{"id": 1}]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="there is no systemd")
def test_systemd_takes_the_unit(frazil):
    text = adapt((DEPLOY / "frazil.service").read_text(), {"/opt/frazil/bin/frazil": BINARY})
    command = ["systemd-analyze", "verify", frazil.write("frazil.service", text)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "frazil.service" not in done.stderr, done.stderr
