"""Runs one SELECT on a staged table in a locked-down DuckDB. Runs in the worker process."""

import os
import re
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from ...errors import ToolError
from ...output.formatting import clipped, one_line
from ..markup import resolve_markers
from ..selection import find_sheet_index
from ..sheets.rows import MAX_PREAMBLE_ROWS, format_record
from .conversions import quote_literal
from .staging import StagedTable, read_header, remove_footer, write_blocks
from .views import create_view

_MEMORY_LIMIT = "300MB"
_MAX_THREADS = 4
_MAX_CELL_CHARS = 20_000
_MAX_PROFILED_BYTES = 2_000_000


class QueryResult(NamedTuple):
    column_names: list[str]
    rows: list[tuple[str | None, ...]]
    notes: list[str]


def query_workbook(
    data: bytes, sheet: str | None, directory: Path, sql: str, row_count: int
) -> QueryResult:
    from ..sheets.workbook import Workbook

    workbook, table = Workbook(data, plain=True), StagedTable(directory / "table", "csv")
    names = workbook.sheet_names
    visible = (index for index in range(len(names)) if not workbook.is_sheet_hidden(index))
    index = find_sheet_index(names, sheet) if sheet else next(visible, 0)
    if not sheet and len(names) > 1:
        all_names = clipped(one_line(", ".join(names)), 300)
        table.notes.append(f"[Queried sheet {one_line(names[index])}. The sheets are: {all_names}]")
    layout, numbered_rows = workbook.read_rows(index)
    rows = (cells for _, cells in numbered_rows)
    if not (first_rows := list(islice(rows, MAX_PREAMBLE_ROWS))):
        raise ToolError(f"The sheet is empty. Pass sheet, one of: {one_line(', '.join(names))}")
    data_rows = chain(first_rows[read_header(first_rows, table) :], rows)
    records = (resolve_markers(format_record(row)).replace("\r\n", "\n") for row in data_rows)
    write_blocks(table.path, (f"{record}\n".encode() for record in records))
    remove_footer(table)
    if layout.hidden_rows:
        table.notes.append("[Hidden and filtered-out rows are included.]")
    return query_staged_table(table, sql, row_count)


def query_staged_table(table: StagedTable, sql: str, row_count: int) -> QueryResult:
    with _open_connection(table.path) as connection:
        _require_single_select(connection, sql)
        if table.format == "csv" and table.path.stat().st_size > _MAX_PROFILED_BYTES:
            # Types from a sample need one scan in all, and each value that is read is checked.
            try:
                notes = create_view(connection, table, from_sample=True)
                return _fetch_result(connection, sql, row_count, notes)
            except duckdb.Error as error:
                if "not found in FROM clause" in str(error):
                    raise _build_query_error(error, table, notes) from None
        try:
            notes = create_view(connection, table, from_sample=False)
        except duckdb.Error as error:
            raise _build_load_error(error, table) from None
        try:
            return _fetch_result(connection, sql, row_count, notes)
        except duckdb.Error as error:
            raise _build_query_error(error, table, notes) from None


def _fetch_result(connection: Any, sql: str, row_count: int, notes: list[str]) -> QueryResult:
    try:
        result = connection.sql(_strip_semicolons(sql))
        numbers = range(1, len(result.columns) + 1)
        cells = ", ".join(f"left(#{number}::VARCHAR, {_MAX_CELL_CHARS})" for number in numbers)
        return QueryResult(result.columns, result.limit(row_count).project(cells).fetchall(), notes)
    except duckdb.PermissionException:
        raise ToolError("sql can read only the table `data`, and no other file or URL.") from None


def _build_query_error(error: Exception, table: StagedTable, notes: list[str]) -> ToolError:
    message = clipped(str(error).replace(str(table.path), "data"), 1000)
    return ToolError("\n".join([message, *notes]), code="sql_error")


def _open_connection(path: Path) -> Any:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "memory_limit": _MEMORY_LIMIT,
            "threads": min(os.cpu_count() or 1, _MAX_THREADS),
            "temp_directory": str(path.parent / "spill"),
            "max_temp_directory_size": "8GB",
        }
    )
    connection.execute(
        f"SET TimeZone = 'UTC'; SET allowed_paths = [{quote_literal(str(path))}]; "
        "SET enable_progress_bar = false; SET enable_external_access = false; "
        "SET lock_configuration = true"
    )
    return connection


def _require_single_select(connection: Any, sql: str) -> None:
    try:
        types = [statement.type for statement in connection.extract_statements(sql)]
    except duckdb.Error as error:
        raise ToolError(clipped(str(error), 1000), code="sql_error") from None
    if types != [duckdb.StatementType.SELECT]:
        hint = " For PIVOT, list the values with IN (...)." if "PIVOT" in sql.upper() else ""
        raise ToolError(f"sql must be one SELECT statement on the table `data`.{hint}")


def _strip_semicolons(sql: str) -> str:
    """Remove final semicolons and the comments after them, so that `sql` can be a subquery."""
    data = sql.encode()
    for offset, _ in reversed(duckdb.tokenize(sql)):
        if data[offset : offset + 1] == b";":
            data = data[:offset]
        elif not data.startswith((b"--", b"/*"), offset) and data[offset:].strip():
            break
    return data.decode()


def _build_load_error(error: Exception, table: StagedTable) -> ToolError:
    def shift_line_number(match: re.Match[str]) -> str:
        return f"line {int(match[1]) + table.skipped_line_count}"

    # DuckDB's suggestions name reader options that the caller cannot set.
    reason = re.split(r"\n\s*(?:Possible|file =|LINE 1)", str(error))[0].replace(
        str(table.path), "data"
    )
    reason = re.sub(r"Line: (\d+)", shift_line_number, reason.strip())
    return ToolError(f"Cannot load the table. {clipped(reason, 600)}", code="damaged")
