"""The result table format: compact text in which distinct values are distinguishable."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NoReturn

from .errors import ToolError
from .output.formatting import count
from .output.untrusted import INVISIBLE_CHARACTERS, UNTRUSTED_TAG_OVERHEAD_CHARS, fence
from .redaction.detection import MAX_SECRET_LOOKAHEAD_CHARS
from .redaction.masking import mask_secrets

__all__ = [
    "MAX_ROWS",
    "Format",
    "Limits",
    "TruncatedText",
    "format_result",
    "format_row",
    "truncate_row",
]

Format = Literal["table", "json"]
_Row = Sequence[str | None]
MAX_ROWS = 1900
_FOOTER_CHARS = 350
_INVISIBLE = "\x7f-\x9f\u200b\u2028\u2029\ufeff" + INVISIBLE_CHARACTERS
_INVISIBLE_CHARACTER = re.compile(f"[{_INVISIBLE}]")
_NEEDS_ESCAPE = re.compile(f"[\0-\x1f{_INVISIBLE}]")


@dataclass(frozen=True)
class Limits:
    rows: int
    cell_chars: int
    result_chars: int
    can_raise_cell_chars: bool = True
    """Whether the tool has a `cell_chars` argument for the footer to suggest."""


class TruncatedText(str):
    """The prefix of a longer value."""


def truncate_row(row: _Row, cell_chars: int) -> _Row:
    """Mask the secrets in `row`, then truncate each value to `cell_chars` characters."""
    text = "\n".join(filter(None, row))
    if len(text) <= cell_chars and mask_secrets(text) == text:
        return row
    return [value and _truncate_value(value, cell_chars) for value in row]


def _truncate_value(value: str, cell_chars: int) -> str:
    masked = mask_secrets(value)
    if len(value) > cell_chars + MAX_SECRET_LOOKAHEAD_CHARS:
        # The source may have truncated the value inside a secret. Masks can shorten the text
        # enough to move that end into the first `cell_chars` characters.
        return TruncatedText(masked[:-MAX_SECRET_LOOKAHEAD_CHARS][:cell_chars])
    return TruncatedText(masked[:cell_chars]) if len(masked) > cell_chars else masked


def _quote_value(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return _INVISIBLE_CHARACTER.sub(lambda match: json.dumps(match[0])[1:-1], quoted)


def _format_table_cell(value: str | None) -> str:
    if value is None:
        return "NULL"
    if type(value) is TruncatedText:
        return _quote_value(value) + "…"
    is_ambiguous = value in ("", "NULL") or value[0] == '"' or value != value.strip()
    if is_ambiguous or (not value.isprintable() and _NEEDS_ESCAPE.search(value)):
        return _quote_value(value)
    return value


def _format_json_cell(value: str | None) -> str:
    if value is None:
        return "null"
    quoted = _quote_value(value)
    return f'{{"cut":{quoted}}}' if type(value) is TruncatedText else quoted


def _format_plain_row(row: _Row) -> str | None:
    """Format `row` with a few string operations, or return None if a value may need quotes."""
    if "" in row or "NULL" in row or TruncatedText in map(type, row):
        return None
    values = ["NULL" if value is None else value for value in row]
    line = "\t".join(values)
    padded = f"\t{line}\t"
    if '\t"' in padded or "\t " in padded or " \t" in padded:
        return None
    return line if "".join(values).isprintable() else None


def format_row(row: _Row, format: Format = "table") -> str:
    """Format `row` as one line: tab-separated values, or a JSON array."""
    if format == "table":
        return _format_plain_row(row) or "\t".join(map(_format_table_cell, row))
    return f"[{','.join(map(_format_json_cell, row))}]"


def format_result(
    column_names: Sequence[str],
    rows: Iterable[_Row],
    limits: Limits,
    format: Format = "table",
    *,
    notes: Sequence[str] = (),
) -> str:
    """Format as many whole rows as fit `limits`, then a footer that states any truncation.

    `rows` is read lazily, up to one row past the limit. `notes` are appended to the footer.
    """
    header = format_row(column_names, format)
    overhead_chars = _FOOTER_CHARS + UNTRUSTED_TAG_OVERHEAD_CHARS + len("\n".join(notes))
    remaining_chars = limits.result_chars - overhead_chars - len(header)
    if remaining_chars <= 0:
        _reject_wide_row(len(column_names))
    lines: list[str] = []
    cell_chars, truncated_count, stop_reason = limits.cell_chars, 0, ""
    rows = iter(rows)
    first_rows, is_unchanged = _read_first_rows(rows, limits)
    for row in chain(first_rows, rows):
        if len(lines) == limits.rows:
            stop_reason = f"limit={limits.rows}"
            break
        if not lines:
            cell_chars = _fit_cell_chars(row, format, cell_chars, remaining_chars)
        is_checked = (
            is_unchanged and cell_chars == limits.cell_chars and len(lines) < len(first_rows)
        )
        cells = row if is_checked else truncate_row(row, cell_chars)
        line = format_row(cells, format)
        if (remaining_chars := remaining_chars - len(line) - 2) < 0:
            stop_reason = f"the limit of {limits.result_chars:,} characters"
            break
        lines.append(line)
        if cells is not row:
            truncated_count += sum(type(cell) is TruncatedText for cell in cells)
    if format == "json":
        body = f'{{"columns":{header},"rows":[\n' + ",\n".join(lines) + "]}"
    else:
        body = "\n".join([header, *lines])
    footer = count(len(lines), "row") + "."
    if stop_reason:
        footer = (
            f"[Truncated: only the first {count(len(lines), 'row')}; there are more. "
            f"Stopped at {stop_reason}. Aggregate, filter, or continue with ORDER BY and OFFSET.]"
        )
    if truncated_count:
        hint = "Use"
        if cell_chars < limits.cell_chars:
            hint = "Select fewer columns, or use"
        elif limits.can_raise_cell_chars:
            hint = "Raise cell_chars, or use"
        summary = f"{count(truncated_count, 'value')} truncated at {cell_chars:,} characters"
        footer += f"\n[{summary}. {hint} substr().]"
    return "\n".join([fence(body), footer, *notes])


def _read_first_rows(rows: Iterator[_Row], limits: Limits) -> tuple[list[_Row], bool]:
    """Read about one result's worth of rows, and check that none needs masking or truncation."""
    first_rows, texts, total_chars = [], [], 0
    for row in islice(rows, limits.rows):
        first_rows.append(row)
        texts.append(text := "\n".join(filter(None, row)))
        if (total_chars := total_chars + len(text)) > limits.result_chars:
            break
    is_short = max(map(len, texts), default=0) <= limits.cell_chars
    return first_rows, is_short and mask_secrets(text := "\n".join(texts)) == text


def _fit_cell_chars(row: _Row, format: Format, cell_chars: int, remaining_chars: int) -> int:
    """Reduce `cell_chars` until `row` fits in `remaining_chars`."""
    while len(format_row(truncate_row(row, cell_chars), format)) + 2 > remaining_chars:
        if not (cell_chars := cell_chars * 7 // 8):
            _reject_wide_row(len(row))
    return cell_chars


def _reject_wide_row(column_count: int) -> NoReturn:
    raise ToolError(
        f"One row of {count(column_count, 'column')} does not fit in a result. Select fewer."
    )
