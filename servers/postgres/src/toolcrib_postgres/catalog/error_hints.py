"""Hints that are added to PostgreSQL's errors."""

import re
from collections.abc import Collection

from toolcrib_shared import did_you_mean

from ..db.errors import RECOVERY_CONFLICT, SqlError
from ..db.transaction import ReadOnlyTransaction
from .table_lookup import suggest_table

_COLUMNS = """SELECT quote_ident(attname) AS name, relname AS table,
    has_column_privilege(c.oid, attnum, 'SELECT') AS is_granted
  FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
  WHERE relname = ANY($1) AND c.oid <> ALL($2) AND attnum > 0 AND NOT attisdropped
    AND c.oid || '.' || attnum <> ALL($3)
  ORDER BY c.oid, attnum"""
_HINTS = {
    "57014": "Narrow the query, or see explain_query. The operator sets the limit with --timeout.",
    "55P03": "Another session holds a lock on what this reads; check_health shows which.",
    RECOVERY_CONFLICT: "This standby cancelled the query twice to apply WAL. Try a shorter query.",
}


def add_error_hint(
    transaction: ReadOnlyTransaction, error: SqlError, tables: Collection[str] = ()
) -> SqlError:
    """Set `error.hint` and return `error`. `tables` are the names in the statement."""
    error.hint = _HINTS.get(error.sqlstate, error.hint)
    if error.sqlstate == "42703" and transaction.hidden.restricted_tables:
        error.hint = error.detail = ""  # PostgreSQL may have suggested a hidden column.
    if not error.hint and not transaction.connection.pending_batches:
        error.hint = _build_catalog_hint(transaction, error, tables)
    return error


def _build_catalog_hint(
    transaction: ReadOnlyTransaction, error: SqlError, tables: Collection[str]
) -> str:
    # Messages may be translated, so the name is taken from the SQL.
    match = re.match(r'(?:"[^"]*"|[\w$.])+', error.sql[error.position - 1 :])
    raw_name = match[0] if match and error.position else ""
    if error.sqlstate == "42P01" and raw_name.rpartition(".")[2].strip('"').lower() in map(
        str.lower, tables
    ):
        return suggest_table(transaction, raw_name)
    if error.sqlstate not in ("42703", "42501"):
        return ""
    columns = transaction.fetch_records(
        _COLUMNS, tables, transaction.hidden_oids, transaction.hidden.column_keys
    )
    if error.sqlstate == "42703":
        names = list(dict.fromkeys(column["name"] for column in columns))
        hint = did_you_mean(raw_name.rpartition(".")[2].strip('"'), names)
        return f"{hint} The tables here have: {', '.join(names)}." if names else ""
    restricted_tables = {column["table"] for column in columns if not column["is_granted"]}
    granted = [
        f"{c['table']}.{c['name']}"
        for c in columns
        if c["is_granted"] and c["table"] in restricted_tables
    ]
    return f"This login may read only {', '.join(granted)}." if granted else ""
