"""Cell values as text. A number format contributes its unit and leading zeros, never rounding."""

import datetime
import re
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from .layout import CellFormatter

_FORMAT_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|.', re.IGNORECASE | re.DOTALL)
_DIGIT_PLACEHOLDERS = ("0", "#", "?")
_MAX_NOISE_FREE_DIGITS = 13


def format_number(value: float) -> str:
    """Format `value` in full, without only the binary noise of results such as 0.1 + 0.2."""
    text = repr(value)
    if text.endswith(".0"):
        return text[:-2] if value else "0"
    if len(text) > 16:
        rounded = f"{value:.15g}"
        if len(rounded.partition("e")[0].replace(".", "").lstrip("-0")) <= _MAX_NOISE_FREE_DIGITS:
            text = rounded
    return f"{Decimal(text):f}" if "e" in text and 1e-10 < abs(value) < 1e21 else text


def format_value(value: Any) -> str:
    if isinstance(value, float):
        return format_number(value)
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        hours, remainder = divmod(abs(value), datetime.timedelta(hours=1))
        return f"{'-' if value.days < 0 else ''}{hours}{str(remainder)[1:]}"
    return str(getattr(value, "value", value))  # An error cell has a value such as #DIV/0!.


def format_with_unit(prefix: str, suffix: str, is_percent: bool, width: int, value: float) -> str:
    digits = format_number(abs(float(value)))
    if is_percent:
        digits = f"{Decimal(digits).scaleb(2):f}"
    if width > 1:
        whole, point, fraction = digits.partition(".")
        digits = whole.zfill(width) + point + fraction
    return f"{'-' if value < 0 else ''}{prefix}{digits}{suffix}"


def _fill_template(tokens: tuple[str, ...], value: float) -> str:
    """Format an identifier such as `000-00-0000` from the right, keeping every digit."""
    digits = format_number(float(value))
    if not digits.isdecimal():
        return digits
    parts, first_index = [], next(i for i, t in enumerate(tokens) if t in _DIGIT_PLACEHOLDERS)
    for index, token in reversed(list(enumerate(tokens))):
        if token in _DIGIT_PLACEHOLDERS:
            split = 0 if index == first_index else -1
            parts.append(digits[split:] or ("0" if token == "0" else ""))
            digits = digits[:split]
        else:
            parts.append(_get_literal(token))
    return "".join(reversed(parts)).strip()


def _get_literal(token: str) -> str:
    if token.startswith("[$"):  # A currency with its locale, such as [$€-407].
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # A color or padding.
        return ""
    return token[1:] if token[0] == "\\" else token.strip('"')


def _join_literals(tokens: list[str]) -> str:
    return re.sub(r"\s+", " ", "".join(map(_get_literal, tokens)))


@lru_cache(maxsize=1024)
def parse_number_format(code: str, *, units: bool = True) -> CellFormatter | None:
    """Return a formatter for the format `code`, or None if it adds nothing to the plain number.

    With `units=False`, only leading zeros and identifier templates apply.
    """
    all_tokens = _FORMAT_TOKEN.findall(code)
    tokens = ["#" if t.lower() == "general" else t for t in all_tokens]
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    positions = [index for index, token in enumerate(tokens) if token in _DIGIT_PLACEHOLDERS]
    is_conditional = any(token.startswith(("[<", "[>", "[=")) for token in all_tokens)
    if not positions or is_conditional or any(t.lower() in tuple("dmyhs") for t in tokens):
        return None
    before, after = tokens[: positions[0]], tokens[positions[-1] + 1 :]
    number = tokens[positions[0] : positions[-1] + 1]
    if after[:1] == [","] or ",." in "".join(number):
        return None  # The format divides by 1,000, so its unit does not apply to the full value.
    separators = {token for token in number if token not in (*_DIGIT_PLACEHOLDERS, ",", ".")}
    is_fraction_or_exponent = bool(separators & {"/", "E", "e"})
    if separators and not is_fraction_or_exponent and "0" in number[:1] and "." not in number:
        return partial(_fill_template, tuple(tokens))
    whole_part = number[: number.index(".")] if "." in number else number
    width = 0 if separators or "," in number else whole_part.count("0")
    prefix = _join_literals([t for t in before if t != "."]).lstrip().lstrip("+") if units else ""
    suffix = _join_literals([t for t in after if t != "."]).rstrip() if units else ""
    if not (prefix or suffix or width > 1):
        return None
    return partial(format_with_unit, prefix, suffix, units and "%" in tokens, width)
