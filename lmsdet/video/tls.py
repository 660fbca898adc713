"""Whom to trust over TLS. FFmpeg and Python may each look for the system's certificates where it has none."""

import ipaddress
import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

PORTS = {"https": 443, "rtsps": 322}
BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Arch, Alpine
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Fedora, RHEL
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",
)
REMEDY = "Give its certificate, or that of its authority, as `ca`, and use the host name that the certificate has."


def trusted_file(ca: Path | None) -> str | None:
    """`ca`, or else the system's certificates. `SSL_CERT_FILE` counts as the system's."""
    if ca:
        return str(ca)
    return ssl.get_default_verify_paths().cafile or next((path for path in BUNDLES if Path(path).is_file()), None)


def context_for(host: str, ca: Path | None) -> ssl.SSLContext:
    """A camera's own certificate seldom names its IP address, so beside `ca` a bare address need not match."""
    context = ssl.create_default_context(cafile=trusted_file(ca))
    if ca:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.check_hostname = not _is_ip_address(host)
    return context


def check_certificate(address: str, ca: Path | None, timeout: float) -> str | None:
    """Raises `ssl.SSLCertVerificationError` with the cause, which FFmpeg does not tell, or another `OSError`.

    Where the address need not match, returns a name that the certificate has, for FFmpeg to check in its place.
    """
    parts = urlsplit(address)
    host = parts.hostname or ""
    context = context_for(host, ca)
    with (
        socket.create_connection((host, parts.port or PORTS[parts.scheme]), timeout) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        certificate: Any = secure.getpeercert()
    names = [name for kind, name in certificate.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in certificate["subject"] for kind, name in part if kind == "commonName"]
    return None if context.check_hostname else next(iter(names), None)


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
