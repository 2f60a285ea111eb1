"""Match a property's value against the text after the colon in `[name:value]`."""

import operator
import re
from decimal import Decimal

from toolcrib_shared import ToolError

from ..dates import parse_day
from ..note_paths import normalize_key
from .query_parser import Atom
from .text_matching import matches_text, serialize_matcher

_COMPARISON = re.compile(r"([<>]=?|==?) *(.+)", re.S)
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_LEADING_NUMBER = re.compile(r"-?[0-9]++(?>(?:\.[0-9]+)?)(?![:,./][0-9])")
_ISO_PREFIX = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[t ]\d\d(?::\d\d){0,2})?)?|\d\d(?::\d\d){1,2}")
_RELATIVE_DAYS = ("yesterday", "today", "tomorrow")
_REGEX_PREFIX, _DAY_PREFIX = "\x01", "\x02"


def parse_number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def normalize_expected_value(name: str, value: str) -> str:
    """Validate `value` and encode it as the second argument of `matches_value`."""
    if len(value) > 2 and value[0] == value[-1] == "/":
        return _REGEX_PREFIX + serialize_matcher(Atom("regex", value[1:-1]))
    expected = normalize_key(value).lstrip(_REGEX_PREFIX + _DAY_PREFIX)
    if expected in _RELATIVE_DAYS:
        return f"{_DAY_PREFIX}{expected} {parse_day(expected, name)}"
    if not (match := _COMPARISON.fullmatch(expected)):
        return expected
    symbol, bound = match[1], match[2].strip('"')
    if symbol not in _OPERATORS:
        is_scalar = parse_number(bound) is not None or bound in _RELATIVE_DAYS
        return normalize_expected_value(name, bound) if is_scalar else f'"{bound}"'
    if _LEADING_NUMBER.fullmatch(bound) or _ISO_PREFIX.fullmatch(bound):
        return symbol + bound.replace(" ", "t")
    try:
        return f"{symbol}{parse_day(bound, name)}"
    except ToolError:
        raise ToolError(
            f"[{name}:{value}] must compare with a number or a date, such as 5, 2026-01-31, "
            "today or 2 weeks ago."
        ) from None


def matches_value(value: str, expected: str) -> bool:
    if expected.startswith(_REGEX_PREFIX):
        return matches_text(value, expected[1:])
    if expected.startswith(_DAY_PREFIX):
        return any(matches_value(value, alternative) for alternative in expected[1:].split())
    value = normalize_key(value)
    if not expected or expected == "null":
        return not (expected and value)
    if (match := _COMPARISON.fullmatch(expected)) and match[1] in _OPERATORS:
        return _compare_value(value.lstrip("["), match[1], match[2])
    if len(expected) > 1 and expected[0] == expected[-1] == '"':
        return expected[1:-1] in (value, value.strip("[]"))
    if None not in (numbers := (parse_number(value), parse_number(expected))):
        return numbers[0] == numbers[1]
    word_character = "[a-z0-9]" if expected[-1].isalpha() else "[0-9]"
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(expected)}(?!{word_character})", value))


def _compare_value(value: str, symbol: str, bound: str) -> bool:
    """Compare values of the same type. A year bound also applies to a date's year."""
    compare = _OPERATORS[symbol]
    if _LEADING_NUMBER.fullmatch(bound):
        number = _LEADING_NUMBER.match(value)
        return number is not None and bool(compare(Decimal(number[0]), Decimal(bound)))
    value = value.replace("/", "-")
    timestamp = _ISO_PREFIX.match(value) or re.fullmatch(r"\d{4}", value)
    if timestamp is None or (value[2] == ":") != (bound[2] == ":"):
        return False
    # Truncate to the bound's length, so that a datetime compares as its date.
    return bool(compare(timestamp[0].replace(" ", "t")[: len(bound)], bound))
