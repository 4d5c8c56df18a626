"""An Apache Kafka broker from Maven Central's jars. It needs only the standard library."""

import contextlib
import functools
import json
from pathlib import Path

from support.installs import maven_jars, run_tool, tool
from support.jvm import QUICK_START
from support.paths import ROOT
from support.servers import free_port, listens
from support.services import Service
from support.tls import self_signed

USER = "frazil"
PASSWORD = "frazil-secret"
SECURITY = "org.apache.kafka.common.security"
JVM_FLAGS = (*QUICK_START, "-Xmx512m")


def java(*arguments: object, flags: tuple[str, ...] = JVM_FLAGS) -> list[str]:
    jars = maven_jars(ROOT / "tests/java/kafka/pom.xml")
    quiet = ["-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return [tool("java"), *flags, *quiet, "-cp", f"{jars}/*", *map(str, arguments)]


def secure_listeners(folder: Path) -> dict[str, str]:
    """One certificate is the broker's, the clients' and the authority of both."""
    certificate, key = self_signed(folder)
    (folder / "both.pem").write_text(key.read_text() + certificate.read_text())
    modules = {
        "plain": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}"',
        "scram-sha-256": "scram.ScramLoginModule required",
        "scram-sha-512": "scram.ScramLoginModule required",
        # It takes tokens that have no signature.
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="kafka"',
    }
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "both.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(certificate),
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
    } | {
        f"listener.name.sasl_ssl.{mechanism}.sasl.jaas.config": f"{SECURITY}.{module};"
        for mechanism, module in modules.items()
    }


def set_up(folder: Path, port: int, secure: bool = False) -> Path:
    """Formats an empty folder, and gives the broker's settings. ports.json lists its listeners."""
    ports = {"PLAINTEXT": port} | {name: free_port() for name in ["SSL", "SASL_SSL"] * secure}
    (folder / "ports.json").write_text(json.dumps(ports))
    controller = f"127.0.0.1:{free_port()}"
    listeners = ",".join(f"{name}://127.0.0.1:{number}" for name, number in ports.items())
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"{listeners},CONTROLLER://{controller}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": ",".join(f"{name}:{name}" for name in ports)
        + ",CONTROLLER:PLAINTEXT",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        "log.dirs": folder / "logs",
        "log.retention.ms": -1,  # Tests give their messages old timestamps.
        "log.cleaner.backoff.ms": 100,
        "log.cleaner.dedupe.buffer.size": 4 << 20,
        "log.index.size.max.bytes": 1 << 20,
        "auto.create.topics.enable": "false",
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "broker.heartbeat.interval.ms": 200,
        "broker.session.timeout.ms": 3000,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
    } | (secure_listeners(folder) if secure else {})
    path = folder / "broker.properties"
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    users = [f"--add-scram=SCRAM-SHA-{n}=[name={USER},password={PASSWORD}]" for n in (256, 512)]
    cluster = ["-t", "ZnJhemlsLXRlc3RzLTAwMQ", "-c", path, *users * secure]
    run_tool(*java("kafka.tools.StorageTool", "format", *cluster))
    return path


def launch(
    port: int, folder: Path, secure: bool = False, flags: tuple[str, ...] = JVM_FLAGS
) -> list[str]:
    return java("kafka.Kafka", set_up(folder, port, secure), flags=flags)


def own_broker(folder: Path, flags: tuple[str, ...] = JVM_FLAGS) -> contextlib.closing[Service]:
    """One that the caller may close and start again."""
    return contextlib.closing(Service(folder, functools.partial(launch, flags=flags), listens))
