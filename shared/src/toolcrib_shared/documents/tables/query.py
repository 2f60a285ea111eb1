"""The entry point for a query: stages the file, runs the worker and formats the result."""

import gzip
import zlib
from pathlib import Path
from typing import IO, Any, cast

from ...errors import ToolError
from ...result_table import Limits, format_result
from ..document import read_bounded
from ..formats import WORKBOOK_FORMATS, get_document_format, get_extension, is_document
from ..worker_pool import run_in_worker
from .staging import StagedTable, stage_binary, stage_text

_MAX_CELL_CHARS = 2000
_JSON_EXTENSIONS = ("jsonl", "ndjson", "json")


def query_table(
    file: IO[bytes],
    name: str,
    sql: str,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    limit: int = 200,
    max_chars: int = 20_000,
) -> str:
    """Run one SELECT on a CSV, TSV, workbook, Parquet or JSON Lines file, as the table `data`."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="toolcrib-table-", ignore_cleanup_errors=True) as temp:
        prefix = file.read(4096)
        file.seek(0)
        if get_document_format(name) in WORKBOOK_FORMATS and is_document(name, prefix):
            arguments: tuple[Any, ...] = (
                "query_workbook",
                read_bounded(file, name),
                sheet,
                Path(temp),
            )
        elif sheet:
            raise ToolError(f"sheet is for workbooks, and {name} is not one. Omit sheet.")
        else:
            arguments = (
                "query_staged_table",
                _stage_file(file, name, prefix, Path(temp), encoding),
            )
        column_names, rows, notes = run_in_worker(
            _call_engine, *arguments, sql, limit + 1, name=name
        )
    limits = Limits(limit, _MAX_CELL_CHARS, max_chars, can_raise_cell_chars=False)
    return format_result(column_names, rows, limits, "table", notes=notes)


def _stage_file(
    file: IO[bytes], name: str, prefix: bytes, directory: Path, encoding: str | None
) -> StagedTable:
    if prefix.startswith(b"PAR1"):
        stage_binary(file, table := StagedTable(directory / "table", "parquet"))
        return table
    if get_document_format(name) == "gz":
        file, name = cast(IO[bytes], gzip.GzipFile(fileobj=file)), name[: -len(".gz")]
    extension = get_extension(name)
    if extension == "parquet" or get_document_format(name) not in (None, *WORKBOOK_FORMATS):
        raise ToolError(f"{name} is not a CSV, TSV, workbook, Parquet or JSON Lines file.")
    is_json = extension in _JSON_EXTENSIONS
    table = StagedTable(directory / "table", "jsonl" if is_json else "csv")
    try:
        stage_text(file, table, encoding)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ToolError(f"Cannot decompress {name}.gz: {error}.", code="damaged") from None
    return table


def _call_engine(function_name: str, *arguments: Any) -> tuple[Any, ...]:
    """Import DuckDB in the worker only, and return a plain tuple that needs no such import."""
    from . import engine

    return tuple(getattr(engine, function_name)(*arguments))
