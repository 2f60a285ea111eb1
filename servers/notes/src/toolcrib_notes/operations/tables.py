"""Format table rows."""

from collections.abc import Iterable

from toolcrib_shared import around, one_line

_MAX_CELL_CHARS = 400


def format_row(path: str, cells: Iterable[str]) -> str:
    formatted = (one_line(around(cell, 0, _MAX_CELL_CHARS)).replace("|", "\\|") for cell in cells)
    return " | ".join([path, *formatted])
