"""The types of Bases values, with their equality, order and text form.

A value is None, a bool, a number, a str, a list, a dict, a datetime or one of the classes here.
"""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from ..index.conditions import to_tag_prefix
from ..note_paths import normalize_key
from .temporal import Duration, format_date, parse_date

Value = Any
MAX_VALUE_LENGTH = 1_000_000


class EvaluationError(Exception):
    """An expression failed for one file, as when a property has an unexpected type."""


@dataclass(frozen=True)
class FileValue:
    path: str


@dataclass(frozen=True)
class LinkValue:
    text: str
    """The link's destination, with any anchor."""
    path: str | None
    """The public file that it resolves to."""
    display: str = ""


class RegexValue(NamedTuple):
    pattern: Any
    is_global: bool


class TagValue(str):
    """A tag, which matches with or without `#` and in any case."""


class NoteName(str):
    """A note's `file.name`. Obsidian omits `.md` but documents it, so both forms are equal."""


def get_type_name(value: Value) -> str:
    return next((name for kind, name in _TYPE_NAMES if isinstance(value, kind)), "null")


def is_truthy(value: Value) -> bool:
    if isinstance(value, Duration):
        return value.total_seconds != 0
    return bool(value) and not (isinstance(value, float) and math.isnan(value))


def is_empty(value: Value) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def to_number(value: Value) -> float | None:
    if isinstance(value, int | float):
        return float(value)
    if isinstance(value, datetime):
        return value.timestamp() * 1000
    if isinstance(value, Duration):
        return value.total_seconds * 1000
    is_numeric = isinstance(value, str) and re.fullmatch(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)\s*", value)
    return float(value) if is_numeric else None


def check_length(value: Value) -> Value:
    """Reject a string or list that is too long, counting the items of nested lists."""
    pending, length = [value], 0
    while pending:
        item = pending.pop()
        length += len(item) if isinstance(item, str | list | dict) else 0
        if length > MAX_VALUE_LENGTH:
            raise EvaluationError(f"a value exceeds {MAX_VALUE_LENGTH:,} characters or items")
        pending += item.values() if isinstance(item, dict) else item if type(item) is list else ()
    return value


def is_equal(left: Value, right: Value) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(is_equal, left, right))
    if isinstance(left, list) or isinstance(right, list):
        items, other = (left, right) if isinstance(left, list) else (right, left)
        return len(items) == 1 and is_equal(items[0], other)
    if left is None or right is None:
        return left is right
    if isinstance(left, LinkValue | FileValue) or isinstance(right, LinkValue | FileValue):
        return _is_same_target(left, right) or _is_same_target(right, left)
    if isinstance(left, str) and isinstance(right, str):
        return _is_same_text(left, right) or _is_same_text(right, left)
    return bool(left == right) or compare_values(left, right) == 0


def has_item(items: list[Value], expected: Value) -> bool:
    """Implement `list.contains`. A tag also matches its parent tags."""
    return any(
        to_tag_prefix(item).startswith(to_tag_prefix(expected))
        if isinstance(item, TagValue) and isinstance(expected, str)
        else is_equal(item, expected)
        for item in items
    )


def compare_values(left: Value, right: Value) -> int | None:
    """Return the sign of `left - right`, or None if the values are not comparable."""
    if isinstance(left, datetime) or isinstance(right, datetime):
        left, right = (parse_date(v) if isinstance(v, str) else v for v in (left, right))
        if not (isinstance(left, datetime) and isinstance(right, datetime)):
            left, right = to_number(left), to_number(right)
    elif not (isinstance(left, str) and isinstance(right, str)):
        left, right = to_number(left), to_number(right)
    if left is None or right is None:
        return None
    return 1 if left > right else -1 if left < right else 0 if left == right else None


def get_sort_key(value: Value) -> tuple[Any, ...]:
    """Sort numbers and dates by value, then text naturally and ignoring case."""
    if isinstance(value, datetime):
        return 1, value
    if isinstance(value, int | float | Duration):
        return 0, to_number(value)
    if isinstance(value, list) and value:
        return tuple(part for item in value for part in get_sort_key(item))
    text = value.display or value.text if isinstance(value, LinkValue) else format_value(value)
    parts = re.split(r"([0-9]+)", normalize_key(text))
    return 2, [part.zfill(30) if index % 2 else part for index, part in enumerate(parts)]


def format_value(value: Value) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return _format_float(value)
        case list():
            return ", ".join(map(format_value, value))
        case dict():
            return "{" + ", ".join(f"{k}: {format_value(v)}" for k, v in value.items()) + "}"
        case datetime():
            return format_date(value)
        case Duration():
            return ("-" if value.total_seconds < 0 else "") + value.format_approximately()
        case LinkValue():
            return f"[[{value.text}|{value.display}]]" if value.display else f"[[{value.text}]]"
        case FileValue():
            return value.path
        case _:
            return str(value)


def _format_float(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return str(int(value)) if value.is_integer() and abs(value) < 1e21 else repr(value)


def _is_same_text(text: str, other: str) -> bool:
    if isinstance(text, TagValue):
        return to_tag_prefix(text) == to_tag_prefix(other)
    return text == other or (isinstance(text, NoteName) and f"{text}.md" == other)


def _is_same_target(link: Value, other: Value) -> bool:
    """Compare by file if the link resolves, and otherwise by its text."""
    if not isinstance(link, LinkValue | FileValue):
        return False
    if isinstance(other, str):
        return other in (link.path, format_value(link), getattr(link, "text", None))
    if not isinstance(other, LinkValue | FileValue) or link.path != other.path:
        return False
    return link.path is not None or getattr(link, "text", "") == getattr(other, "text", "")


_TYPE_NAMES: tuple[tuple[Any, str], ...] = (
    (bool, "boolean"),
    (int | float, "number"),
    (str, "string"),
    (list, "list"),
    (dict, "object"),
    (datetime, "date"),
    (Duration, "duration"),
    (LinkValue, "link"),
    (FileValue, "file"),
    (RegexValue, "regexp"),
)
