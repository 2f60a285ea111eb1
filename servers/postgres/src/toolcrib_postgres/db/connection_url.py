"""Translation of other drivers' URL parameters, such as Prisma's and JDBC's, for libpq."""

import re
from typing import NamedTuple
from urllib.parse import unquote

_SCHEME = re.compile(r"\A(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://")
_SCHEMA_PARAMETERS = ("schema", "currentSchema")
# These configure the other driver's own pool, and have no effect on what a query returns.
_POOL_PARAMETERS = (
    "pgbouncer",
    "connection_limit",
    "pool_timeout",
    "socket_timeout",
    "statement_cache_size",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "single_use_connections",
    "prepareThreshold",
    "supa",
)


class LibpqUrl(NamedTuple):
    url: str
    schemas: list[str]
    """The search path that the URL sets, or an empty list."""


def translate_url(url: str) -> LibpqUrl:
    url, is_url = _SCHEME.subn("postgresql://", url.strip())
    base, separator, query = url.partition("?")
    if not is_url or not separator:
        return LibpqUrl(url, [])
    values = dict(item.partition("=")[::2] for item in query.split("&") if item)
    is_prisma_tls = "sslaccept" in values
    if values.pop("sslaccept", "accept_invalid_certs") != "accept_invalid_certs":
        values["sslmode"] = "verify-full"
    if is_prisma_tls and "sslcert" in values and "sslkey" not in values:
        values["sslrootcert"] = values.pop("sslcert")  # Prisma's sslcert is the server's CA.
    schemas: list[str] = []
    for name in _SCHEMA_PARAMETERS:
        schemas += filter(None, unquote(values.pop(name, "")).split(","))
    kept = [f"{name}={value}" for name, value in values.items() if name not in _POOL_PARAMETERS]
    return LibpqUrl(f"{base}?{'&'.join(kept)}" if kept else base, schemas)
