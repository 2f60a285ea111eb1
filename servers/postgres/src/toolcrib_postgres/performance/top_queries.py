"""The most expensive statements, from pg_stat_statements."""

import re
from typing import Literal

from toolcrib_shared import ToolError

from ..db.errors import SqlError
from ..db.transaction import ReadOnlyTransaction
from ..db.types import INTERNAL_TAG, Record
from ..query.execution import strip_limit_wrapper
from ..validation import redact_statement_column

SortOrder = Literal["total_time", "mean_time", "calls", "reads"]
_SORT_COLUMNS = {
    "total_time": "total_exec_time",
    "mean_time": "mean_exec_time",
    "calls": "calls",
    "reads": "shared_blks_read",
}
_NOT_PRELOADED = "55000"
_INSTALL_HINT = (
    "That needs the pg_stat_statements extension. An administrator can add it to "
    "shared_preload_libraries, restart PostgreSQL, and run CREATE EXTENSION pg_stat_statements; "
    "in this database."
)


def fetch_top_statements(
    transaction: ReadOnlyTransaction, order: SortOrder, limit: int
) -> list[Record]:
    """Return this database's top statements, excluding this server's internal ones."""
    if (schema := transaction.find_extension_schema("pg_stat_statements")) is None:
        raise ToolError(_INSTALL_HINT)
    sql = f"""SELECT round(total_exec_time::numeric, 1) AS total_ms, calls,
        round(mean_exec_time::numeric, 2) AS mean_ms, rows, shared_blks_read AS blocks_read,
        {redact_statement_column(transaction, "pg_stat_statements")} AS query
      FROM (SELECT * FROM {schema}.pg_stat_statements
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND strpos(query, $1) = 0 AND query !~ 'SAVEPOINT toolcrib$'
        ORDER BY {_SORT_COLUMNS[order]} DESC LIMIT $2) top
      ORDER BY top.{_SORT_COLUMNS[order]} DESC"""
    try:
        rows = transaction.fetch_records(sql, INTERNAL_TAG, limit)
    except SqlError as error:
        raise ToolError(_INSTALL_HINT) if error.sqlstate == _NOT_PRELOADED else error from None
    return [
        row | {"query": _rewrite_typed_placeholders(strip_limit_wrapper(row["query"]))}
        for row in rows
    ]


def _rewrite_typed_placeholders(statement: str) -> str:
    """Rewrite `interval $1`, the recorded form of `interval '1 day'`, as valid SQL."""
    return re.sub(r"(?i)\b(interval|date|timestamp|timestamptz) (\$\d+)", r"\2::\1", statement)
