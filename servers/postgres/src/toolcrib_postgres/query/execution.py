"""Execution of a validated query, limited to the rows and characters that are returned."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from toolcrib_shared import MAX_SECRET_LOOKAHEAD_CHARS, ToolError, clipped, one_line

from ..catalog.error_hints import add_error_hint
from ..db.errors import SqlError
from ..db.transaction import ReadOnlyTransaction
from ..db.types import INTERNAL_TAG, Column, Command, Row
from ..validation import StatementType, ValidatedQuery, validate_query
from . import value_types

MAX_VECTOR_ELEMENTS = 32
MAX_FLOAT_ARRAY_ELEMENTS = 255
"""A shorter array is more likely a list of percentiles or readings than an embedding."""
_CHUNK_ROWS = 16
_LIMIT_WRAPPER = re.compile(
    r"(?:WITH q\([^)]*\) AS \()?SELECT \* FROM \((.*)\n\) toolcrib LIMIT ", re.S
)
# concat() returns the output format, which a cast to text does not. IS NULL would be true of a row
# whose fields are all null.
_IF_NOT_NULL = "CASE pg_catalog.num_nulls({name}) WHEN 0 THEN {text} END"
_ABBREVIATED_VECTOR = """(SELECT CASE pg_catalog.split_part(v, ',', {max_count} + 1)
    WHEN '' THEN v ELSE pg_catalog.format('%s...%s (%s {noun})',
      pg_catalog.substring(pg_catalog.left(v, 200), '^(?:[^,]*,){{4}}'),
      pg_catalog.substring(pg_catalog.right(v, 20), '[]}}]+(?:/[0-9]+)?$'),
      pg_catalog.cardinality(pg_catalog.string_to_array(v, ','))) END
  FROM pg_catalog.concat({name}) v)"""
_ABBREVIATION = re.compile(r"\.\.\.\S+ \(\d+ \w+\)\Z")
ISO_OUTPUT_STYLES = Command(f"""SELECT {INTERNAL_TAG}
  pg_catalog.set_config('DateStyle', 'ISO', true),
  pg_catalog.set_config('IntervalStyle', 'postgres', true)""")
"""Selects the formats that `value_types` parses. The field order for input is unchanged."""


def validate_for_execution(transaction: ReadOnlyTransaction, sql: str) -> ValidatedQuery:
    query = validate_query(transaction, sql)
    if query.parameter_count:
        raise ToolError("sql must not contain placeholders such as $1: there are no parameters.")
    return query


def wrap_query(
    query: ValidatedQuery,
    row_limit: int | None,
    cell_chars: int | None,
    *,
    money_as_numeric: bool = False,
) -> str:
    """Wrap `query` so that the database applies the limits.

    Unlike a cursor, a LIMIT allows top-N and parallel plans. One extra row and some extra
    characters are fetched, to detect truncation and to mask a secret that spans the limit.
    """
    if query.type is not StatementType.SELECT:
        return query.sql
    sql = f"SELECT * FROM ({query.sql}\n) toolcrib LIMIT {row_limit + 1 if row_limit else 'ALL'}"
    names = [f"c{index}" for index in range(len(query.columns))]
    cells = []
    for name, column in zip(names, query.columns, strict=True):
        if column.type_oid == value_types.MONEY and money_as_numeric:
            cells.append(f"{name}::pg_catalog.numeric")
        elif column.type_bytes < 0 and cell_chars:
            noun = _get_element_noun(query, column)
            template = _ABBREVIATED_VECTOR if noun else "pg_catalog.concat({name})"
            is_array = column.type_oid in value_types.FLOAT_ARRAYS
            max_count = MAX_FLOAT_ARRAY_ELEMENTS if is_array else MAX_VECTOR_ELEMENTS
            text = template.format(name=name, noun=noun, max_count=max_count)
            text = f"pg_catalog.left({text}, {cell_chars + MAX_SECRET_LOOKAHEAD_CHARS + 1})"
            cells.append(_IF_NOT_NULL.format(name=name, text=text))
        else:
            cells.append(name)
    if cells == names:
        return sql
    return f"WITH q({', '.join(names)}) AS ({sql}) SELECT {', '.join(cells)} FROM q"


def _get_element_noun(query: ValidatedQuery, column: Column) -> str | None:
    """Return what an embedding column's elements are called, or None for any other column."""
    if type_name := query.vector_types.get(column.type_oid):
        return "nonzero" if type_name == "sparsevec" else "dimensions"
    return "elements" if column.type_oid in value_types.FLOAT_ARRAYS else None


def strip_limit_wrapper(statement: str) -> str:
    """Remove the wrapper of `wrap_query` from a recorded statement, if it has one."""
    match = _LIMIT_WRAPPER.match(statement)
    return match[1] if match else statement


@contextmanager
def open_rows(
    transaction: ReadOnlyTransaction,
    query: ValidatedQuery,
    sql: str,
    *setup: Command,
    is_truncated: bool = True,
) -> Iterator[Iterator[Row]]:
    """Run `sql`, which is `query` or its wrapper, as the transaction's last statement."""
    chunk_rows = _CHUNK_ROWS if is_truncated and len(query.columns) <= 50 else 1
    try:
        with closing(transaction.stream_final_query(sql, setup, chunk_rows)) as rows:
            yield rows
    except SqlError as error:
        raise add_error_hint(transaction, error, query.tables) from None


def has_vector_columns(query: ValidatedQuery) -> bool:
    return any(_get_element_noun(query, column) for column in query.columns)


def list_result_notes(query: ValidatedQuery, rows: Sequence[Row] = ()) -> list[str]:
    """List what the rows do not show: row security, and the vectors abbreviated in `rows`."""
    notes = []
    for is_known, verb in ((True, "applies to"), (False, "may apply to")):
        if tables := [
            name for name, known in query.row_security_tables.items() if known == is_known
        ]:
            notes.append(
                f"[A row security policy {verb} {one_line(clipped(', '.join(tables), 200))}, "
                "so rows may be missing. describe_table shows it.]"
            )
    indexes = [i for i, column in enumerate(query.columns) if _get_element_noun(query, column)]
    if any(_ABBREVIATION.search(row[index] or "") for row in rows for index in indexes):
        notes.append("[Long vectors are abbreviated. Cast one to text for all its values.]")
    return notes
