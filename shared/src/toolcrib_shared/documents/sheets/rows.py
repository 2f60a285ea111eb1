"""Rows of cell text: their CSV form, and which of them is the header."""

import re
from collections.abc import Sequence

MAX_PREAMBLE_ROWS = 50
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_NUMERIC = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/%)-]*")


def format_record(cells: Sequence[str]) -> str:
    """Format `cells` as one CSV record without trailing empty cells."""
    record = ",".join(cells)
    if record.count(",") >= len(cells) or '"' in record or "\n" in record or "\r" in record:
        record = ",".join(
            '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
            for cell in cells
        )
    return record.rstrip(",")


def is_numeric(cell: str) -> bool:
    """Return whether `cell` looks like a number, an amount, a date or a time."""
    return bool(_NUMERIC.fullmatch(cell.strip()))


def find_header_index(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the first row of the table, after any title or comment rows."""
    filled = [[i for i, cell in enumerate(row) if cell.strip()] for row in rows[:MAX_PREAMBLE_ROWS]]
    for index, columns in enumerate(filled):
        is_comment = columns[:1] == [0] and rows[index][0].startswith(("# ", "// "))
        if is_comment and not rows[index][0].startswith("# of "):
            filled[index] = []
    width = max(map(len, filled), default=0)
    for index, columns in enumerate(filled):
        if len(columns) == width:
            return index
        # A header may leave some columns unnamed, as pandas does for its index.
        cells = [rows[index][column].strip() for column in columns]
        if len(cells) > max(width / 2, 1) and not cells[0].endswith(":"):
            if not any(map(is_numeric, cells)) or not rows[index][0].strip():
                return index
        elif (width, columns, len(rows[index])) == (2, [1], 2):
            return index
    return 0
