"""A certificate for 127.0.0.1 that is its own authority."""

import ssl
from pathlib import Path

from support.installs import run_tool

# MinIO looks for these names.
CERTIFICATE, KEY = "public.crt", "private.key"


def self_signed(folder: Path) -> tuple[Path, Path]:
    """Makes the certificate and its key in `folder`."""
    certificate, key = folder / CERTIFICATE, folder / KEY
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    run_tool("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *files)
    return certificate, key


def server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context
