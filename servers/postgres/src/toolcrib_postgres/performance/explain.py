"""Query plans, optionally with hypothetical indexes."""

import secrets
from typing import NamedTuple

from toolcrib_shared import ToolError

from ..catalog.error_hints import add_error_hint
from ..db.errors import SqlError
from ..db.transaction import ReadOnlyTransaction
from ..db.types import INTERNAL_TAG, Command
from ..validation import StatementType, ValidatedQuery, validate_query

HYPOPG_INSTALL_HINT = (
    "That needs the hypopg extension. An administrator can install its package "
    "(postgresql-VERSION-hypopg on Debian) and run CREATE EXTENSION hypopg; in this database."
)


def validate_for_plan(transaction: ReadOnlyTransaction, sql: str) -> ValidatedQuery:
    query = validate_query(transaction, sql)
    if query.type is not StatementType.SELECT:
        raise ToolError("Pass the query alone, without EXPLAIN.")
    return query


def fetch_plan_lines(
    transaction: ReadOnlyTransaction, query: ValidatedQuery, options: str
) -> list[str]:
    """Return the plan's lines. A query with placeholders such as $1 gets its generic plan."""
    explain_prefix = f"EXPLAIN {INTERNAL_TAG} ({options})"
    try:
        if not query.parameter_count:
            (rows,) = transaction.run_commands(Command(f"{explain_prefix} {query.sql}"))
        else:
            transaction.discard_connection_after_use()
            name, nulls = f"toolcrib_{secrets.token_hex(8)}", ["NULL"] * query.parameter_count
            *_, rows = transaction.run_commands(
                Command(f"SET {INTERNAL_TAG} LOCAL plan_cache_mode = force_generic_plan"),
                Command(f"PREPARE {INTERNAL_TAG} {name} AS {query.sql}"),
                Command(f"{explain_prefix} EXECUTE {name}({', '.join(nulls)})"),
            )
    except SqlError as error:
        raise add_error_hint(transaction, error, query.tables) from None
    return [str(text) for (text,) in rows]


class HypotheticalIndex(NamedTuple):
    oid: str
    name: str
    size: int


class Hypopg:
    """The hypopg extension. Its indexes are local to a connection and survive a rollback."""

    def __init__(self, transaction: ReadOnlyTransaction, schema: str) -> None:
        self._transaction, self._schema = transaction, schema
        transaction.discard_connection_after_use()

    @classmethod
    def find_extension(cls, transaction: ReadOnlyTransaction) -> "Hypopg | None":
        schema = transaction.find_extension_schema("hypopg")
        return cls(transaction, schema) if schema else None

    def create_index(self, definition: str) -> HypotheticalIndex:
        sql = f"""SELECT {INTERNAL_TAG} indexrelid, indexname,
            {self._schema}.hypopg_relation_size(indexrelid)
          FROM {self._schema}.hypopg_create_index($1)"""
        ((oid, name, size),) = self._transaction.run_commands(Command(sql, [definition]))[0]
        return HypotheticalIndex(str(oid), str(name), int(size or 0))

    def drop_index(self, index: HypotheticalIndex) -> None:
        self._transaction.run_commands(
            Command(f"SELECT {INTERNAL_TAG} {self._schema}.hypopg_drop_index($1)", [index.oid])
        )
