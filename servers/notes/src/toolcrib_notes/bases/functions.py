"""The functions of Bases that need only their arguments. They follow JavaScript's behavior."""

import html
import math
import random
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from ..moment_format import format_moment
from .temporal import Duration, parse_date, parse_duration
from .values import (
    MAX_VALUE_LENGTH,
    EvaluationError,
    LinkValue,
    RegexValue,
    Value,
    format_value,
    get_sort_key,
    get_type_name,
    has_item,
    is_empty,
    is_number,
    is_truthy,
    to_number,
)

Function = Callable[..., Value]
_GROUP_REFERENCE = re.compile(r"\$([$&]|[1-9][0-9]?)")


def require_number(value: Value) -> float:
    if (number := to_number(value)) is None:
        raise EvaluationError(f"{format_value(value)[:50]!r} is not a number")
    return number


def require_duration(value: Value) -> Duration:
    duration = value if isinstance(value, Duration) else parse_duration(format_value(value))
    if duration is None:
        raise EvaluationError(f"{format_value(value)[:50]!r} is not a duration")
    return duration


def _require_date(value: Value) -> datetime:
    text = value.text if isinstance(value, LinkValue) else format_value(value)
    if not (result := value if isinstance(value, datetime) else parse_date(text.strip())):
        raise EvaluationError(f"{text[:50]!r} is not a date")
    return result


def _propagate_null(function: Function) -> Function:
    return lambda value: None if value is None else function(value)


def iter_flattened(values: Iterable[Value]) -> Iterator[Value]:
    for value in values:
        yield from iter_flattened(value) if isinstance(value, list) else (value,)


def list_unique(values: Iterable[Value]) -> list[Value]:
    unique: dict[tuple[str, str], Value] = {}
    for value in values:
        key = getattr(value, "path", None) or format_value(value)
        unique.setdefault((get_type_name(value), key), value)
    return list(unique.values())


def _aggregate_numbers(aggregate: Callable[[list[float]], float]) -> Function:
    def apply_aggregate(*values: Value) -> float | None:
        numbers = list(filter(is_number, iter_flattened(values)))
        return aggregate(numbers) if numbers else None

    return apply_aggregate


def _compute_stddev(numbers: list[float]) -> float:
    return statistics.pstdev(numbers) if all(map(math.isfinite, numbers)) else math.nan


def _select_extreme(select: Function) -> Function:
    def apply_selection(*values: Value) -> Value:
        items = [v for v in iter_flattened(values) if is_number(v) or isinstance(v, datetime)]
        return select(items, key=get_sort_key, default=None)

    return apply_selection


def _round_number(number: float, digits: Value = 0) -> float:
    factor = 10.0 ** int(require_number(digits))
    return math.floor(number * factor + 0.5) / factor


def _format_fixed(number: float, digits: Value = 0) -> str:
    if not math.isfinite(number):
        return format_value(number)
    quantum = Decimal(1).scaleb(-min(max(int(require_number(digits)), 0), 100))
    return f"{Decimal(number).quantize(quantum, ROUND_HALF_UP, Context(prec=500)):f}"


def _slice_sequence(sequence: Any, start: Value, end: Value = None) -> Value:
    return sequence[int(require_number(start)) : None if end is None else int(require_number(end))]


def _repeat_text(text: str, count: Value) -> str:
    if len(text) * require_number(count) > MAX_VALUE_LENGTH:
        raise EvaluationError(f"repeat() exceeds {MAX_VALUE_LENGTH:,} characters")
    return text * int(require_number(count))


def _join_items(items: list[Value], separator: Value = ",") -> str:
    if len(items) * len(format_value(separator)) > MAX_VALUE_LENGTH:
        raise EvaluationError(f"join() exceeds {MAX_VALUE_LENGTH:,} characters")
    return format_value(separator).join(map(format_value, items))


def _replace_text(text: str, pattern: Value, replacement: Value) -> str:
    template = format_value(replacement)
    if len(text) * len(template) > 100 * MAX_VALUE_LENGTH:
        raise EvaluationError("the arguments of replace() are too long")
    if not isinstance(pattern, RegexValue):
        return text.replace(format_value(pattern), template)

    def expand_template(match: Any) -> str:
        groups = {"$": "$", "&": match[0]}
        groups |= {str(number): group or "" for number, group in enumerate(match.groups(), 1)}
        return _GROUP_REFERENCE.sub(lambda name: groups.get(name[1], name[0]), template)

    return str(pattern.pattern.sub(expand_template, text, count=0 if pattern.is_global else 1))


def _split_text(text: str, separator: Value, limit: Value = None) -> list[str]:
    if isinstance(separator, RegexValue):
        parts = separator.pattern.split(text)
    else:
        parts = text.split(format_value(separator)) if separator != "" else list(text)
    return list(parts[: None if limit is None else int(require_number(limit))])


def _format_relative(value: datetime) -> str:
    duration = Duration(seconds=(value - datetime.now()).total_seconds())
    text = duration.format_approximately()
    return f"{text} ago" if duration.seconds < 0 else f"in {text}"


def _has_substring(text: str, value: Value) -> bool:
    return value is not None and format_value(value) in text


def _build_contains_methods(contains: Callable[[Any, Value], bool]) -> dict[str, Function]:
    """A list argument of `containsAny` and `containsAll` stands for its items."""
    return {
        "contains": contains,
        "containsAny": lambda this, *values: any(contains(this, v) for v in iter_flattened(values)),
        "containsAll": lambda this, *values: all(contains(this, v) for v in iter_flattened(values)),
    }


GLOBAL_FUNCTIONS: dict[str, Function] = {
    "date": _propagate_null(_require_date),
    "duration": _propagate_null(require_duration),
    "escapeHTML": lambda value: html.escape(format_value(value)),
    "html": format_value,
    "icon": format_value,
    "image": lambda value: value,
    "list": lambda value: value if isinstance(value, list) else [] if value is None else [value],
    "max": _select_extreme(max),
    "min": _select_extreme(min),
    "now": lambda: datetime.now(),
    "number": _propagate_null(require_number),
    "random": lambda: random.random(),
    "today": lambda: datetime.combine(datetime.now(), time.min),
}
COMMON_METHODS: dict[str, Function] = {
    "isEmpty": is_empty,
    "isTruthy": is_truthy,
    "isType": lambda value, name: get_type_name(value) == format_value(name).lower(),
    "toString": format_value,
}
METHODS: dict[str, dict[str, Function]] = {
    "string": {
        **_build_contains_methods(_has_substring),
        "endsWith": lambda text, suffix: text.endswith(format_value(suffix)),
        "lower": str.lower,
        "repeat": _repeat_text,
        "replace": _replace_text,
        "reverse": lambda text: text[::-1],
        "slice": _slice_sequence,
        "split": _split_text,
        "startsWith": lambda text, prefix: text.startswith(format_value(prefix)),
        "title": lambda text: re.sub(r"\S+", lambda word: word[0].capitalize(), text),
        "trim": lambda text: text.strip(),
    },
    "number": {
        "abs": abs,
        "ceil": math.ceil,
        "floor": math.floor,
        "round": _round_number,
        "toFixed": _format_fixed,
    },
    "list": {
        **_build_contains_methods(has_item),
        "flat": lambda items: list(iter_flattened(items)),
        "join": _join_items,
        "max": _select_extreme(max),
        "mean": _aggregate_numbers(statistics.fmean),
        "median": _aggregate_numbers(statistics.median),
        "min": _select_extreme(min),
        "reverse": lambda items: items[::-1],
        "slice": _slice_sequence,
        "sort": lambda items: sorted(items, key=get_sort_key),
        "stddev": _aggregate_numbers(_compute_stddev),
        "sum": _aggregate_numbers(math.fsum),
        "unique": list_unique,
    },
    "date": {
        "date": lambda value: datetime.combine(value, time.min),
        "format": lambda value, pattern: format_moment(value.astimezone(), format_value(pattern)),
        "relative": _format_relative,
        "time": lambda value: f"{value:%H:%M:%S}",
    },
    "object": {"keys": lambda value: list(value), "values": lambda value: list(value.values())},
    "regexp": {
        "matches": lambda regex, v: v is not None and bool(regex.pattern.search(format_value(v)))
    },
}
"""By the type name of the receiver."""
