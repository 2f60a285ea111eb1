"""The ways in which a text column can be a number, a date or a boolean, as regex and SQL."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

NULL_MARKERS = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "\\N", "-", "–"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)
_WHOLE = "(?:0|[1-9][0-9]*)"
_SPACES = " \u00a0\u202f"
_CURRENCY = re.compile(
    r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|%|zł|Kč|\bkr\b|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR)"
)
_DATE_FORMATS = {
    "%d/%m/%Y": "[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}",
    "%m/%d/%Y": "[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}",
    "%d-%m-%Y": "[0-9]{1,2}-[0-9]{1,2}-[0-9]{4}",
    "%m-%d-%Y": "[0-9]{1,2}-[0-9]{1,2}-[0-9]{4}",
    "%d.%m.%Y": r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{4}",
    "%Y/%m/%d": "[0-9]{4}/[0-9]{1,2}/[0-9]{1,2}",
    "%d %b %Y": "[0-9]{1,2} [A-Za-z]{3} [0-9]{4}",
    "%d-%b-%Y": "[0-9]{1,2}-[A-Za-z]{3}-[0-9]{4}",
    "%b %d, %Y": "[A-Za-z]{3} [0-9]{1,2}, [0-9]{4}",
}
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_TIME = " [0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: [AP]M)?"
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = r"[ T][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?"


class Conversion(NamedTuple):
    name: str
    pattern: str
    """A regex, valid in Python and RE2, that every value must match."""
    expression: str
    """SQL in which `<value>` is the text. For a number, it gives plain digits with a point."""
    sql_type: str = ""
    """Empty for a number, whose type depends on its digits."""
    fallback_for: str = ""
    """The name of a cheaper conversion. This one is tried only if that one fails."""
    decimal_separator: str = ""
    unit: str = ""


def quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def list_conversions(sample: Sequence[str]) -> list[Conversion]:
    """Return the candidates for a column, in order of preference."""
    units = (match[0] for value in sample[:100] if (match := _CURRENCY.search(value)))
    unit = next(units, "")
    return [
        Conversion("integer", f"-?{_WHOLE}", "<value>"),
        Conversion("decimal", rf"-?{_WHOLE}(?:\.[0-9]+)?", "<value>", "", "integer", "."),
        _build_formatted_number(".", ",", unit),
        _build_formatted_number(",", ".", unit),
        Conversion(
            "exponent",
            rf"-?{_WHOLE}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{{1,3}})?",
            "<value>",
            "",
            "decimal",
            ".",
        ),
        Conversion("boolean", "(?i:true|false)", "<value>", "BOOLEAN"),
        Conversion("date", _ISO_DATE, "<value>", "DATE"),
        Conversion("timestamp", f"{_ISO_DATE}(?:{_ISO_TIME})?", "<value>", "TIMESTAMP", "date"),
        Conversion(
            "instant",
            f"{_ISO_DATE}{_ISO_TIME}(?:Z|[-+][0-9]{{2}}(?::?[0-9]{{2}})?)",
            "<value>",
            "TIMESTAMPTZ",
        ),
        *_iter_date_conversions(),
    ]


def _build_formatted_number(decimal: str, group: str, unit: str) -> Conversion:
    """Accept thousands separators, one unit, and the minus signs of accounting software."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{group}'’{_SPACES}][0-9]{{3}})+"
    indian = f"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}" if group == "," else grouped
    digits = f"(?:(?:{_WHOLE}|{grouped}|{indian})(?:[{decimal}][0-9]+)?|[{decimal}][0-9]+)"
    affix = f"(?:[{_SPACES}]*{unit.replace('$', '[$]')}[{_SPACES}]*)" if unit else "(?:)"
    amount = f"{digits}{affix}" if unit == "%" else f"{affix}?[-−]?{digits}{affix}?"
    # A plus sign before many digits starts a phone number.
    positive = rf"\+[0-9]{{1,6}}(?:[{decimal}][0-9]+)?{affix}"
    pattern = rf"[-−]?{amount}|{amount}-|\({amount}\)|{positive}"
    expression = (
        "CASE WHEN regexp_matches(<value>, '[-−(]') THEN '-' ELSE '' END || "
        f"replace(regexp_replace(<value>, '[^0-9{decimal}]+', '', 'g'), ',', '.')"
    )
    fallback_for = "decimal" if decimal == "." else "integer"
    return Conversion(f"formatted {decimal}", pattern, expression, "", fallback_for, decimal, unit)


def _iter_date_conversions() -> Iterator[Conversion]:
    for date_format, pattern in _DATE_FORMATS.items():
        yield Conversion(date_format, pattern, f"try_strptime(<value>, '{date_format}')", "DATE")
        formats = ", ".join(f"'{date_format}{time_format}'" for time_format in _TIME_FORMATS)
        expression = f"try_strptime(<value>, [{formats}])"
        name = f"{date_format} with time"
        yield Conversion(name, f"{pattern}(?:{_TIME})?", expression, "TIMESTAMP", date_format)
