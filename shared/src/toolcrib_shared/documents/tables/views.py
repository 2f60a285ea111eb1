"""Defines the view `data` over a staged file, with a name and an exact type for each column."""

from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

from ...output.formatting import clipped, count, one_line
from .column_types import Column, build_typed_columns, profile_columns
from .conversions import quote_literal
from .staging import TOTAL_LABEL, StagedTable

_SAMPLE_ROWS = 20_000
_MAX_COLUMN_NOTES = 10


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def create_view(connection: Any, table: StagedTable, *, from_sample: bool) -> list[str]:
    """Create the view `data`, and return the notes for the result's footer.

    With `from_sample`, only a CSV's first rows decide the types, and a query raises if it reads a
    value that does not fit them.
    """
    path, notes = quote_literal(str(table.path)), list[str]()
    if table.format == "parquet":
        query = f"FROM read_parquet({path}, hive_partitioning = false)"
    elif table.format == "jsonl":
        query, notes = _build_json_query(connection, path)
    else:
        try:
            query, notes = _build_csv_query(connection, table, from_sample, is_parallel=True)
        except duckdb.Error as error:
            if "null_padding" not in str(error):  # Short rows and line breaks in one file.
                raise
            query, notes = _build_csv_query(connection, table, from_sample, is_parallel=False)
    connection.execute(f"CREATE OR REPLACE VIEW data AS {query}")
    view = connection.table("data")
    pairs = zip(view.columns, view.types, strict=True)
    schema = clipped(one_line(", ".join(f"{name} {sql_type}" for name, sql_type in pairs)), 1500)
    if (omitted_count := len(notes) - _MAX_COLUMN_NOTES) > 0:
        notes[_MAX_COLUMN_NOTES:] = [f"[{count(omitted_count, 'more note')} on columns.]"]
    return [f"[data: {schema}]", *table.notes, *notes]


def _build_csv_query(
    connection: Any, table: StagedTable, from_sample: bool, *, is_parallel: bool
) -> tuple[str, list[str]]:
    sources = [f"c{index}" for index in range(len(table.column_names))]
    column_types = ", ".join(f"{source}: 'VARCHAR'" for source in sources)
    scan = (
        f"read_csv({quote_literal(str(table.path))}, auto_detect = false, header = false, "
        f"delim = {quote_literal(table.delimiter)}, quote = '\"', escape = '\"', "
        f"null_padding = true, parallel = {is_parallel}, buffer_size = 8000000, "
        f"columns = {{{column_types}}})"
    )
    trimmed = ", ".join(f"nullif(trim({source}), '') AS {source}" for source in sources)
    is_filled = " OR ".join(f"{source} IS NOT NULL" for source in sources)
    relation = profiled = f"(FROM (SELECT {trimmed} FROM {scan}) WHERE {is_filled})"
    if from_sample:
        profiled = "sample_rows"
        connection.execute(
            f"CREATE OR REPLACE TABLE {profiled} AS FROM {relation} LIMIT {_SAMPLE_ROWS}"
        )
    columns = list(map(Column, _iter_unique_names(table.column_names), sources))
    if unnamed := [
        source for source, name in zip(sources, table.column_names, strict=True) if not name
    ]:
        counts = ", ".join(f"count({source})" for source in unnamed)
        value_counts = connection.sql(f"SELECT {counts} FROM {relation}").fetchall()[0]
        empty = {source for source, n in zip(unnamed, value_counts, strict=True) if not n}
        columns = [column for column in columns if column.source not in empty] or columns
    # This scan also raises for a malformed row, before the caller's SQL could be blamed.
    is_total = f"strlen(c0) < 20 AND regexp_full_match(c0, {quote_literal(TOTAL_LABEL)})"
    has_totals = connection.sql(f"SELECT count_if({is_total}) FROM {profiled}").fetchall()[0][0]
    profile_columns(connection, profiled, columns)
    expressions, notes = build_typed_columns(columns, table.delimiter, with_checks=from_sample)
    if has_totals:
        notes.insert(0, f"[{one_line(columns[0].name)}: some rows are totals; filter them out.]")
    return f"SELECT {_join_aliases(columns, expressions)} FROM {relation}", notes


def _build_json_query(connection: Any, path: str) -> tuple[str, list[str]]:
    """Type floating-point and string fields as in a CSV, so that amounts are exact."""
    scan = f"read_json({path}, format = 'auto', sample_size = -1, "
    scan += "dateformat = 'iso', timestampformat = 'iso')"
    fields = {
        name: sql_type for name, sql_type, *_ in connection.sql(f"DESCRIBE FROM {scan}").fetchall()
    }
    if list(fields) == ["json"]:
        return f"FROM {scan}", []
    text_names = [
        name for name, sql_type in fields.items() if sql_type in ("DOUBLE", "JSON", "VARCHAR")
    ]
    column_types = ", ".join(
        f"{quote_literal(name)}: {quote_literal('VARCHAR' if name in text_names else sql_type)}"
        for name, sql_type in fields.items()
    )
    scan = f"read_json({path}, format = 'auto', columns = {{{column_types}}})"
    if not (columns := [Column(name, _quote_identifier(name)) for name in text_names]):
        return f"FROM {scan}", []
    profile_columns(connection, scan, columns)
    expressions, notes = build_typed_columns(columns, ",")
    return f"SELECT * REPLACE ({_join_aliases(columns, expressions)}) FROM {scan}", notes


def _join_aliases(columns: Sequence[Column], expressions: Sequence[str]) -> str:
    pairs = zip(columns, expressions, strict=True)
    return ", ".join(f"{sql} AS {_quote_identifier(column.name)}" for column, sql in pairs)


def _iter_unique_names(names: Sequence[str]) -> Iterator[str]:
    seen = set()
    for number, name in enumerate(names, 1):
        name = name.replace("\0", "") or f"column{number}"
        while name.lower() in seen:
            name += f"_{number}"
        seen.add(name.lower())
        yield name
