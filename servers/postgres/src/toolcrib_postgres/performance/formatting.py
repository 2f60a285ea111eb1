"""Formatting of the rows of internal queries."""

from collections.abc import Sequence

from toolcrib_shared.result_table import format_row, truncate_row

from ..db.types import Record


def format_records(records: Sequence[Record], cell_chars: int) -> list[str]:
    """Format `records` as a header and one line each."""
    rows = (
        truncate_row(
            [None if value is None else str(value) for value in record.values()], cell_chars
        )
        for record in records
    )
    return [format_row(list(records[0])), *map(format_row, rows)]
