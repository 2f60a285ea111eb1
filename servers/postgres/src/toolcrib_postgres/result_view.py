"""The MCP App that shows a result as a sortable grid, with its chart if it has one."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import islice
from typing import Any

from toolcrib_shared import App, mask_secrets
from toolcrib_shared.result_table import MAX_ROWS, TruncatedText, truncate_row

from .db.types import Column, Row
from .query import value_types

MAX_GRID_CHARS = 500_000


def load_html() -> str:
    return files(__package__).joinpath("result_view.html").read_text("utf-8")


RESULT_VIEW = App("ui://postgres/result", load_html)


def collect_grid_rows(rows: Iterable[Row]) -> list[Row]:
    """Read `rows` up to and including the first that exceeds the grid's size."""
    collected, total_chars = [], 0
    for row in rows:
        collected.append(row)
        total_chars += len(row) + sum(map(len, filter(None, row)))
        if total_chars > MAX_GRID_CHARS:
            break
    return collected


def shorten_rows(rows: Iterable[Row], cell_chars: int) -> list[Row]:
    """Mask and truncate `rows` for display. A truncated value ends with an ellipsis."""
    shortened = [
        [
            f"{cell}…" if type(cell) is TruncatedText else cell
            for cell in truncate_row(row, cell_chars)
        ]
        for row in rows
    ]
    columns = list(map(_mask_column, zip(*shortened, strict=True)))
    return list(map(list, zip(*columns, strict=True))) if columns else shortened


def _mask_column(cells: Sequence[str | None]) -> Sequence[str | None]:
    """Mask a private key that has a row for each line. Masking preserves the line count."""
    text = "\n".join(filter(None, cells))
    if (masked := mask_secrets(text)) == text:
        return cells
    lines = iter(masked.split("\n"))
    return [cell and "\n".join(islice(lines, cell.count("\n") + 1)) for cell in cells]


def build_grid_data(
    columns: Sequence[Column],
    rows: Sequence[Row],
    notes: Sequence[str],
    row_limit: int = MAX_ROWS,
    cell_chars: int = 2000,
) -> dict[str, Any]:
    grid_rows = collect_grid_rows(rows[:row_limit])
    total_chars = sum(len(row) + sum(map(len, filter(None, row))) for row in grid_rows)
    return {
        "columns": [
            {"name": column.name, "is_numeric": column.type_oid in value_types.NUMBERS}
            for column in columns
        ],
        "rows": shorten_rows(grid_rows, cell_chars),
        "is_partial": len(grid_rows) < len(rows) or total_chars > MAX_GRID_CHARS,
        "notes": list(notes),
    }
