"""Formatting of event values as short text, with secrets redacted."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from toolcrib_shared import clipped, one_line
from toolcrib_shared.upstream import Json

from .redaction import MASK, redact_items, redact_text, redact_value

_MAX_DEPTH = 12


@dataclass(frozen=True)
class Verbosity:
    """How much of an event to show. `full` removes every limit."""

    full: bool = False

    def get_limit(self, default_limit: int) -> int:
        return 10**9 if self.full else default_limit

    def format_value(self, value: Json, default_limit: int = 200) -> str:
        return format_value(value, self.get_limit(default_limit))

    def format_fields(self, pairs: Iterable[tuple[str, Json]], default_limit: int = 20) -> str:
        """Format the non-empty pairs as `name=value, name=value`."""
        nonempty_pairs = [
            (name, value) for name, value in pairs if value.value not in (None, "", [], {})
        ]
        formatted = [
            format_field(name, value, self.get_limit(200))
            for name, value in nonempty_pairs[: self.get_limit(default_limit)]
        ]
        omitted_count = len(nonempty_pairs) - len(formatted)
        return ", ".join(formatted) + (f", … {omitted_count} more" if omitted_count else "")


def get_entry(event: Json, entry_type: str) -> Json:
    return next(
        (item["data"] for item in event["entries"] if item["type"].text == entry_type), Json()
    )


def iter_pairs(container: Json) -> Iterator[tuple[str, Json]]:
    """Yield names and values from an object, `[[name, value]]` or `[{key, value}]`."""
    if isinstance(container.value, dict):
        yield from ((name, Json(value)) for name, value in container.value.items())
    for item in container:
        if isinstance(item.value, list) and len(item.value) == 2:
            yield Json(item.value[0]).text, Json(item.value[1])
        elif item["key"]:
            yield item["key"].text, item["value"]


def format_value(value: Json, max_chars: int = 200, *, quote: bool = False) -> str:
    """Format `value` on one line. `quote` quotes strings, to distinguish them from numbers."""
    return (
        ""
        if value.value is None
        else clipped(one_line(_serialize_value(value.value, quote, 0)), max_chars)
    )


def format_field(name: str, value: Json, max_chars: int = 200, *, quote: bool = False) -> str:
    formatted = format_value(Json(redact_value(name, value.value)), max_chars, quote=quote)
    return f"{clipped(one_line(name), 100)}={'null' if value.value is None else formatted}"


def _serialize_value(value: Any, quote: bool, depth: int) -> str:
    if isinstance(value, str):
        text = redact_text(value)
        return json.dumps(text, ensure_ascii=False) if quote and value != MASK else text
    if depth > _MAX_DEPTH:
        return "…"
    if isinstance(value, dict):
        members = (
            f"{redact_text(name)}: {_serialize_value(redact_value(name, item), quote, depth + 1)}"
            for name, item in value.items()
        )
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        items = (_serialize_value(item, quote, depth + 1) for item in redact_items(value))
        return "[" + ", ".join(items) + "]"
    return json.dumps(value)


def parse_timestamp(value: Json) -> datetime | None:
    try:
        parsed = datetime.fromisoformat(value.text)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def format_timestamp(value: Json, time_format: str = "%Y-%m-%d %H:%M:%SZ") -> str:
    parsed = parse_timestamp(value)
    return parsed.strftime(time_format) if parsed else ""


def prefix_if_present(prefix: str, text: str) -> str:
    """Return `prefix` followed by `text`, or an empty string if `text` is empty."""
    return f"{prefix}{text}" if text else ""


def join_nonempty(*parts: str, separator: str = ", ") -> str:
    return separator.join(filter(None, parts))
