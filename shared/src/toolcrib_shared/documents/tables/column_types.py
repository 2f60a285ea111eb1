"""Gives text columns exact types. A sample proposes conversions, and every row must confirm one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...output.formatting import clipped, one_line
from .conversions import NULL_MARKERS, Conversion, list_conversions, quote_literal

_SAMPLE_ROWS = 1000
_MAX_FAST_DIGITS, _MAX_DECIMAL_DIGITS = 18, 38
_NULL_MARKERS_SQL = ", ".join(map(quote_literal, NULL_MARKERS))
_AMBIGUOUS_DATE = re.compile(r"\d{1,2}[/.-]\d{1,2}[/.-]\d{2}")


@dataclass
class Column:
    name: str
    source: str
    """The SQL for the column's text."""
    sample: list[str] = field(default_factory=list)
    untried: list[Conversion] = field(default_factory=list)
    confirmed: list[tuple[Conversion, int, int]] = field(default_factory=list)
    """Each conversion that all values pass, with their whole and fraction digit counts."""
    rejected_value: str | None = None
    null_marker: str | None = None

    @property
    def value_sql(self) -> str:
        return f"CASE WHEN {self.source} NOT IN ({_NULL_MARKERS_SQL}) THEN {self.source} END"


def profile_columns(connection: Any, relation: str, columns: Sequence[Column]) -> None:
    """Find the conversions that hold for each column of the SQL `relation`."""
    sources = ", ".join(column.source for column in columns)
    rows = connection.sql(f"SELECT {sources} FROM {relation} LIMIT {_SAMPLE_ROWS}").fetchall()
    for index, column in enumerate(columns):
        values = (row[index] for row in rows if row[index] and row[index] not in NULL_MARKERS)
        column.sample = list(dict.fromkeys(values))
        _propose_conversions(column)
    while trials := [(c, conversion) for c in columns for conversion in _take_next_trials(c)]:
        aggregates = ", ".join(_build_aggregates(*trial) for trial in trials)
        results = connection.sql(f"SELECT {aggregates} FROM {relation}").fetchall()[0]
        for index, (column, conversion) in enumerate(trials):
            rejected, marker, whole_digits, scale = results[4 * index : 4 * index + 4]
            if rejected is not None:
                column.rejected_value = column.rejected_value or rejected
            elif whole_digits is not None:
                column.confirmed.append((conversion, max(whole_digits, 1), max(scale, 0)))
                column.null_marker = marker
            else:  # The column is empty.
                column.untried.clear()


def _propose_conversions(column: Column) -> None:
    fewest_mismatches = len(column.sample) // 2 + 1
    for conversion in list_conversions(column.sample):
        is_match, mismatches = re.compile(conversion.pattern).fullmatch, []
        if column.sample and not any(map(is_match, column.sample[:10])):
            continue
        mismatches = [value for value in column.sample if not is_match(value)]
        if not mismatches:
            column.untried.append(conversion)
        elif len(mismatches) < fewest_mismatches:
            fewest_mismatches, column.rejected_value = len(mismatches), mismatches[0]
    if column.untried:
        column.rejected_value = None
    elif column.sample and _AMBIGUOUS_DATE.match(column.sample[0]):
        column.rejected_value = column.rejected_value or column.sample[0]


def _take_next_trials(column: Column) -> list[Conversion]:
    """Remove and return the conversions that do not wait for the outcome of a cheaper one."""
    superseded = {conversion.name for conversion, _, _ in column.confirmed}
    for conversion in column.untried:
        if conversion.fallback_for in superseded:
            superseded.add(conversion.name)
    candidates = [conversion for conversion in column.untried if conversion.name not in superseded]
    names = {conversion.name for conversion in candidates}
    trials = [conversion for conversion in candidates if conversion.fallback_for not in names]
    column.untried = [conversion for conversion in candidates if conversion not in trials]
    return trials


def _build_aggregates(column: Column, conversion: Conversion) -> str:
    """Return SQL for a value that fails, a NULL marker, and the whole and fraction digit counts."""
    value = column.value_sql
    converted = conversion.expression.replace("<value>", value)
    is_valid = f"regexp_full_match({value}, {quote_literal(conversion.pattern)})"
    whole_digits, scale = f"strlen({converted})", "0"
    if conversion.sql_type:
        typed = f"TRY_CAST({converted} AS {conversion.sql_type})"
        is_valid += f" AND ({value} IS NULL OR {typed} IS NOT NULL)"
        whole_digits = f"strlen({value})"
    elif conversion.name != "integer":
        mantissa, exponent = converted, "0"
        if conversion.name == "exponent":
            mantissa = f"split_part(lower({value}), 'e', 1)"
            exponent = f"coalesce(TRY_CAST(split_part(lower({value}), 'e', 2) AS INTEGER), 0)"
        whole_digits = f"strlen(split_part({mantissa}, '.', 1)) + {exponent}"
        scale = f"strlen(split_part({mantissa}, '.', 2)) - {exponent}"
    return (
        f"min(CASE WHEN NOT ({is_valid}) THEN {value} END), "
        f"min(CASE WHEN {value} IS NULL THEN {column.source} END), "
        f"max({whole_digits}), max({scale})"
    )


def build_typed_columns(
    columns: Sequence[Column], delimiter: str, *, with_checks: bool = False
) -> tuple[list[str], list[str]]:
    """Return the SQL for each profiled column, and notes on what was assumed or left as text.

    `with_checks` makes the SQL raise for a value that the profile does not account for.
    """
    _resolve_decimal_separators(columns, delimiter)
    expressions, notes = [], []
    for column in columns:
        expression = f"nfc_normalize({column.source})"
        if len(column.confirmed) == 1:
            expression = _build_cast(column) or expression
        if with_checks and (check := _build_check(column)):
            is_expected = f"{column.source} IS NULL OR {check}"
            expression = f"CASE WHEN {is_expected} THEN {expression} ELSE error('new form') END"
        expressions.append(expression)
        notes += [f"[{one_line(column.name)}: {note}]" for note in _describe_column(column)]
    return expressions, notes


def _resolve_decimal_separators(columns: Sequence[Column], delimiter: str) -> None:
    """Decide whether 1.234 is above a thousand, from the other columns or the delimiter."""
    for column in columns:
        # Of several conversions with the same separator, the first is the cheapest.
        first = {c[0].decimal_separator or c[0].name: c for c in reversed(column.confirmed)}
        column.confirmed = list(first.values())[::-1]
        if len(column.confirmed) > 1 and not any(scale for _, _, scale in column.confirmed):
            is_date = column.confirmed[0][0].sql_type
            column.confirmed = column.confirmed if is_date else column.confirmed[:1]
    separators = {
        column.confirmed[0][0].decimal_separator
        for column in columns
        if len(column.confirmed) == 1 and column.confirmed[0][2]
    } or ({"."} if delimiter == "," else set())
    for column in columns:
        matching = [
            entry for entry in column.confirmed if {entry[0].decimal_separator} == separators
        ]
        if len(column.confirmed) > 1 and matching:
            column.confirmed = matching
        elif separators == {"."} and column.confirmed and not matching:
            conversion, _, scale = column.confirmed[0]
            if conversion.decimal_separator == "," and not scale:  # Such as 192.168.100.200.
                column.confirmed = []


def _build_check(column: Column) -> str | None:
    """Return SQL that is true for a value that fits the column's type. Text needs no check."""
    if len(column.confirmed) > 1 or not (column.sample or column.confirmed):
        return "false"  # Later rows may decide the type.
    if not column.confirmed:
        return None
    conversion, _, scale = column.confirmed[0]
    check = f"regexp_full_match({column.source}, {quote_literal(conversion.pattern)})"
    converted = conversion.expression.replace("<value>", column.source)
    if conversion.name == "exponent":
        return "false"
    if conversion.sql_type:
        check += f" AND TRY_CAST({converted} AS {conversion.sql_type}) IS NOT NULL"
    elif conversion.name != "integer":
        check += f" AND strlen(split_part({converted}, '.', 2)) <= {scale}"
    return f"{column.source} IN ({_NULL_MARKERS_SQL}) OR {check}" if column.null_marker else check


def _build_cast(column: Column) -> str | None:
    conversion, whole_digits, scale = column.confirmed[0]
    converted = conversion.expression.replace("<value>", column.value_sql)
    if conversion.sql_type:
        return f"CAST({converted} AS {conversion.sql_type})"
    if conversion.unit == "%":
        converted, scale = f"{converted} || 'e-2'", scale + 2
    if whole_digits + scale > _MAX_DECIMAL_DIGITS:
        return f"CAST({converted} AS DOUBLE)" if scale or conversion.name == "exponent" else None
    if whole_digits + scale > _MAX_FAST_DIGITS:
        return f"CAST({converted} AS DECIMAL(38, {scale}))"
    # Parsing is much faster at 18 digits, and the wider type lets products not overflow.
    narrow = f"CAST({converted} AS DECIMAL(18, {scale}))"
    return f"CAST({narrow} AS DECIMAL(38, {scale}))" if scale else f"CAST({converted} AS BIGINT)"


def _describe_column(column: Column) -> list[str]:
    if len(column.confirmed) > 1:
        example = next((value for value in column.sample if not value.isdecimal()), "")
        if column.confirmed[0][0].sql_type:
            hint = "be day first or month first. Parse it with strptime"
        else:
            hint = "have a decimal or a thousands separator. Convert it with replace and CAST"
        return [f"kept as text, because {example!r} could {hint}."]
    if not column.confirmed:
        value = column.rejected_value
        return [f"kept as text, because of the value {clipped(value, 60)!r}."] if value else []
    notes = [f"{column.null_marker!r} is read as NULL."] if column.null_marker else []
    if unit := column.confirmed[0][0].unit:
        notes.append("5% is read as 0.05." if unit == "%" else f"amounts are in {unit}.")
    return notes
