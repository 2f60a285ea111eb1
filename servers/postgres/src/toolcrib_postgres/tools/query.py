"""Tools that run queries."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

from toolcrib_shared import (
    Call,
    Effect,
    Range,
    Result,
    ToolError,
    clipped,
    count,
    progress,
    size,
    tool,
)
from toolcrib_shared.result_table import MAX_ROWS, Format, Limits, format_result

from ..db.transaction import ReadOnlyTransaction
from ..db.types import Row
from ..query.csv_export import write_csv
from ..query.execution import (
    ISO_OUTPUT_STYLES,
    has_vector_columns,
    list_result_notes,
    open_rows,
    validate_for_execution,
    wrap_query,
)
from ..query.xlsx_export import write_xlsx
from ..result_view import RESULT_VIEW, build_grid_data, collect_grid_rows
from ..state import PostgresState

_PROGRESS_INTERVAL_ROWS = 5000


@tool(Effect.READ, app=RESULT_VIEW)
def query(
    call: Call[PostgresState],
    sql: str,
    limit: Annotated[int, "Maximum rows.", Range(1, MAX_ROWS)] = 200,
    cell_chars: Annotated[int, "Longer values are truncated.", Range(1)] = 2000,
    format: Format = "table",
    database: str | None = None,
) -> Result:
    """Run one read-only SQL statement. Returns tab-separated rows: NULL is null, and a value
    in double quotes is a JSON string."""
    limits = Limits(limit, min(cell_chars, call.page.max_chars), call.page.max_chars)

    def run_query(transaction: ReadOnlyTransaction) -> Result:
        validated = validate_for_execution(transaction, sql)
        names = [column.name for column in validated.columns]
        limited_sql = wrap_query(validated, limits.rows, limits.cell_chars)
        with open_rows(transaction, validated, limited_sql) as stream:
            is_buffered = call.supports_apps or has_vector_columns(validated)
            rows = collect_grid_rows(stream) if is_buffered else []
            notes = list_result_notes(validated, rows)
            text = format_result(names, chain(rows, stream), limits, format, notes=notes)
        if not call.supports_apps:
            return Result(text)
        grid = build_grid_data(validated.columns, rows, notes, limits.rows, limits.cell_chars)
        return Result(text, app_data=grid)

    return call.state.get_pool(database).run_transaction(run_query)


@tool(Effect.WRITE)
def export_query(
    call: Call[PostgresState],
    sql: str,
    path: Annotated[str, "A new .csv or .xlsx file in the export directory."],
    database: str | None = None,
) -> str:
    """Export a query's whole result to a CSV or Excel file."""
    if not path.lower().endswith((".csv", ".xlsx")):
        raise ToolError(f"path must end in .csv or .xlsx: {clipped(path, 200)}")
    is_xlsx = path.lower().endswith(".xlsx")
    resolved_path = call.state.export_gate.resolve(path, write=True)
    row_count = 0

    def count_rows(rows: Iterable[Row]) -> Iterator[Row]:
        nonlocal row_count
        for row_count, row in enumerate(rows, 1):
            if not row_count % _PROGRESS_INTERVAL_ROWS:
                progress(row_count, message=f"{row_count:,} rows")
            yield row

    def run_query(transaction: ReadOnlyTransaction) -> str:
        nonlocal row_count
        row_count = 0
        validated = validate_for_execution(transaction, sql)
        write_file, export_sql, setup = write_csv, validated.sql, []
        if is_xlsx:
            export_sql = wrap_query(validated, None, None, money_as_numeric=True)
            write_file, setup = write_xlsx, [ISO_OUTPUT_STYLES]
        with (
            call.state.writer.create(resolved_path) as file,
            open_rows(transaction, validated, export_sql, *setup, is_truncated=False) as rows,
        ):
            notes = write_file(file, validated.columns, count_rows(rows))
            summary = f"Wrote {count(row_count, 'row')} ({size(file.tell())})"
        return " ".join(
            [f"{summary} to {resolved_path.path}.", *notes, *list_result_notes(validated)]
        )

    return call.state.get_pool(database).run_transaction(run_query, call.state.export_timeout)


TOOLS = [query, export_query]
