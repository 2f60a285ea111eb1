"""The tool that draws a query's result."""

import os
from contextlib import suppress
from itertools import islice
from typing import Annotated

from toolcrib_shared import Call, Effect, Media, Result, ToolError, mask_secrets, tool
from toolcrib_shared.folders import private_folder

from ..charts.fields import parse_field
from ..charts.specification import MAX_ROWS, ChartKind, build_specification
from ..charts.summary import summarize_chart
from ..db.transaction import ReadOnlyTransaction
from ..db.types import Row
from ..query.execution import (
    ISO_OUTPUT_STYLES,
    list_result_notes,
    open_rows,
    validate_for_execution,
    wrap_query,
)
from ..result_view import RESULT_VIEW, build_grid_data, shorten_rows
from ..state import PostgresState
from ..validation import ValidatedQuery

MAX_COLUMNS = 30
MAX_VALUE_CHARS = 200


@tool(Effect.READ, app=RESULT_VIEW)
def chart_query(
    call: Call[PostgresState],
    sql: str,
    kind: ChartKind | None = None,
    x: str = "",
    y: Annotated[str, "Numeric columns, comma-separated."] = "",
    series: Annotated[str, "Column that splits rows into colors or heatmap rows."] = "",
    title: str = "",
    database: str | None = None,
) -> Result:
    """Draw a query's result as a PNG chart, with a summary. Omitted arguments are inferred
    from its columns."""

    def fetch_rows(transaction: ReadOnlyTransaction) -> tuple[ValidatedQuery, list[Row]]:
        validated = validate_for_execution(transaction, sql)
        if len(validated.columns) > MAX_COLUMNS:
            raise ToolError(f"sql returns over {MAX_COLUMNS} columns. Select only those to draw.")
        limited_sql = wrap_query(validated, MAX_ROWS, MAX_VALUE_CHARS, money_as_numeric=True)
        with open_rows(transaction, validated, limited_sql, ISO_OUTPUT_STYLES) as stream:
            return validated, shorten_rows(islice(stream, MAX_ROWS + 1), MAX_VALUE_CHARS)

    validated, rows = call.state.get_pool(database).run_transaction(fetch_rows)
    notes = list_result_notes(validated)
    if not rows:
        return Result("\n".join(["0 rows, so there is nothing to draw.", *notes]))
    if len(rows) > MAX_ROWS:
        raise ToolError(f"sql returns over {MAX_ROWS:,} rows. Aggregate or sample them.")
    fields = [
        parse_field(column._replace(name=mask_secrets(column.name)), texts)
        for column, texts in zip(validated.columns, zip(*rows, strict=True), strict=True)
    ]
    chart = build_specification(fields, kind, x, y, series, mask_secrets(title)[:MAX_VALUE_CHARS])

    with suppress(OSError):  # Matplotlib's default, in the home directory, may be read-only.
        os.environ.setdefault("MPLCONFIGDIR", str(private_folder("cache", "matplotlib")))
    from ..charts.rendering import render_chart

    png, placeholders = render_chart(chart)
    return Result(
        "\n".join([summarize_chart(chart, placeholders), *notes]),
        Media(png, "image/png", "postgres://chart.png"),
        build_grid_data(validated.columns, rows, notes) if call.supports_apps else None,
    )


TOOLS = [chart_query]
