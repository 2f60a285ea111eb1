"""Finds what a connection setting expects of the host: certificate files and loopback."""

import ipaddress
import re
from collections.abc import Iterator
from urllib.parse import unquote

_FILE_PARAMETER = re.compile(
    r"(?:^|[?&\s])(sslrootcert|sslcert|sslkey|sslcrl|sslcrldir|passfile|host)"
    r"\s*=\s*(?:'([^']*)'|([^&\s]+))"
)
_URL_HOSTS = re.compile(r"^[a-z][a-z0-9+.-]*://(?:[^/?]*@)?([^/?#]*)", re.IGNORECASE)


def iter_referenced_paths(value: str) -> Iterator[tuple[str, str]]:
    """Yield the parameter and path of each file or socket directory in a URL or conninfo."""
    for parameter, text in _iter_parameters(value):
        if text.startswith("/") if parameter == "host" else text != "system":
            yield parameter, text


def is_loopback_address(value: str) -> bool:
    """Return whether a host name, a URL or a conninfo names this machine's loopback."""
    host_lists = [text for parameter, text in _iter_parameters(value) if parameter == "host"]
    match = _URL_HOSTS.match(value)
    hosts = ",".join([*host_lists, match[1] if match else value]).split(",")
    return any(_is_loopback_host(re.sub(r"^\[|\](:\d+)?$|(?<=[^:]):\d+$", "", h)) for h in hosts)


def uses_default_socket(value: str) -> bool:
    """Return whether a URL such as postgresql:///shop has no host."""
    match = _URL_HOSTS.match(value)
    has_host_parameter = any(parameter == "host" for parameter, _ in _iter_parameters(value))
    return bool(match and not match[1] and not has_host_parameter and not value.startswith("file:"))


def _iter_parameters(value: str) -> Iterator[tuple[str, str]]:
    for parameter, quoted, plain in _FILE_PARAMETER.findall(value):
        yield parameter, quoted or (unquote(plain) if "://" in value else plain)


def _is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")
