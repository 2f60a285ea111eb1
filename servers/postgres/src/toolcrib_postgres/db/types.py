"""Commands and results. Values stay in PostgreSQL's text format and are never converted."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from .errors import SqlError

Row = list[str | None]
Record = dict[str, Any]
"""A row of an internal catalog query, decoded from JSON. An OID is a string."""
Parameter = str | int | Collection[str] | None
INTERNAL_TAG = "/* toolcrib */"
"""Tags internal statements, so that `top_queries` can exclude them."""


class Column(NamedTuple):
    name: str
    type_oid: int
    """For a domain, the OID of its base type."""
    type_bytes: int
    """Negative for a variable-length type."""


class Description(NamedTuple):
    """The outcome of parsing a statement."""

    columns: list[Column]
    parse_tree: str
    error: SqlError | None


class Command(NamedTuple):
    sql: str
    parameters: Sequence[Parameter] = ()

    def encode_parameters(self) -> list[bytes | None]:
        return [None if value is None else _encode_parameter(value) for value in self.parameters]


def _encode_parameter(value: str | int | Collection[str]) -> bytes:
    text = str(value) if isinstance(value, str | int) else format_array_literal(value)
    # No identifier contains NUL, and libpq would treat it as the string terminator.
    return text.replace("\0", "\ufffd").encode(errors="replace")


def format_array_literal(items: Iterable[str]) -> str:
    escaped = (item.replace("\\", "\\\\").replace('"', '\\"') for item in items)
    return "{" + ",".join(f'"{item}"' for item in escaped) + "}"


def decode_text(value: bytes) -> str:
    """Decode UTF-8, escaping the invalid bytes that a SQL_ASCII database can send."""
    return value.decode(errors="backslashreplace")


def split_outside_quotes(text: str, separator: str) -> list[str]:
    parts = re.findall(f'(?:"[^"]*"|[^{separator}])+', text)
    return [part.strip() for part in parts if part.strip()]


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
