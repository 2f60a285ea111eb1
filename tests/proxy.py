"""A real nginx with docker/nginx.conf and a self-signed certificate."""

import ipaddress
import os
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from toolcrib_shared.testing import conda_prefix, find_free_port

SITE = Path(__file__).parent.parent / "docker" / "nginx.conf"


@contextmanager
def run_nginx(directory, first_url, second_url):
    """Yield the proxy's URL and an SSL context that trusts it."""
    port, issuer_server = find_free_port(), SITE.read_text()
    for original, replacement in {
        "replica-1:8000": urlsplit(first_url).netloc,
        "replica-2:8000": urlsplit(second_url).netloc,
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/nginx/tls": str(directory),
    }.items():
        issuer_server = issuer_server.replace(original, replacement)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {directory}/{kind};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""  # Debian has no group `nobody`.
    (directory / "nginx.conf").write_text(
        f"{user} daemon off; master_process off; pid {directory}/pid; events {{}}"
        f"http {{ access_log off; {scratch}\n{issuer_server} }}"
    )
    ssl_context = ssl.create_default_context(cafile=_create_certificate(directory))
    nginx = conda_prefix("nginx") / "bin" / "nginx"
    with subprocess.Popen([nginx, "-e", "stderr", "-c", directory / "nginx.conf"]) as process:
        try:
            while not _is_listening(port):
                assert process.poll() is None
                time.sleep(0.02)
            yield f"https://127.0.0.1:{port}/mcp", ssl_context
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _create_certificate(directory):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=tests"), timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (directory / "key.pem").write_bytes(private)
    (directory / "certificate.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    return directory / "certificate.pem"
