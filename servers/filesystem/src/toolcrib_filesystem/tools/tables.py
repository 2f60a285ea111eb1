"""The tool that queries a table file."""

from typing import Annotated

from toolcrib_shared import Call, Effect, Range, documents, tool
from toolcrib_shared.result_table import MAX_ROWS

from ..documents import require_content_access
from ..state import FilesystemState


@tool(Effect.READ)
def query_table(
    call: Call[FilesystemState],
    path: str,
    sql: Annotated[str, "A DuckDB SELECT on the table `data`."],
    sheet: str | None = None,
    encoding: str | None = None,
    limit: Annotated[int, Range(1, MAX_ROWS)] = 200,
) -> str:
    """Filter, group or total a CSV, TSV, Excel, Parquet or JSON Lines file with SQL."""
    gate = call.state.gate
    resolved_path = gate.resolve(path)
    require_content_access(gate, resolved_path)
    with gate.open(resolved_path) as file:
        return documents.query_table(
            file,
            resolved_path.name,
            sql,
            sheet=sheet,
            encoding=encoding,
            limit=limit,
            max_chars=call.page.max_chars,
        )


TOOLS = [query_table]
