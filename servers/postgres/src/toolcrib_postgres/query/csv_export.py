"""CSV export that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from toolcrib_shared import count

from ..db.types import Column, Row
from . import value_types

# Spreadsheets skip leading whitespace, and some accept the full-width signs too.
_STARTS_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\Z')


def write_csv(file: BinaryIO, columns: Sequence[Column], rows: Iterable[Row]) -> list[str]:
    """Write `rows` and return notes. As in COPY, NULL is empty and the empty string is quoted."""
    escaped_count = 0

    def format_field(value: str | None, is_text: bool) -> str:
        nonlocal escaped_count
        if value is None:
            return ""
        if value.isalnum():
            return value
        if is_text and _STARTS_FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
            value, escaped_count = "'" + value, escaped_count + 1
        return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value

    header = ",".join(format_field(column.name, True) for column in columns)
    # Without the byte order mark, Excel reads UTF-8 as the system's legacy encoding.
    file.write((header + "\r\n").encode("utf-8-sig"))
    text_flags = [column.type_oid not in value_types.NON_TEXT for column in columns]
    for row in rows:
        file.write((",".join(map(format_field, row, text_flags)) + "\r\n").encode())
    if not escaped_count:
        return []
    return [f"Put ' before {count(escaped_count, 'value')} that could have run as a formula."]
