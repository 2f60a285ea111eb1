"""Tools that inspect the schema."""

import re
from typing import Annotated

from toolcrib_shared import Call, Effect, Quoted, Range, tool

from ..catalog import foreign_keys
from ..catalog.table_description import build_table_description
from ..catalog.table_lookup import find_table
from ..catalog.table_search import check_schema, find_tables
from ..db.transaction import ReadOnlyTransaction
from ..db.types import Record, split_outside_quotes
from ..state import PostgresState


def _split_names(table: str) -> list[str]:
    """Split `table` at commas, without the argument list that a listed function has."""
    names = re.sub(r'("[^"]*")|\([^()]*\)', lambda match: match[1] or "", table)
    return list(dict.fromkeys(split_outside_quotes(names, ","))) or [""]


@tool(Effect.READ, paged=True)
def list_tables(
    call: Call[PostgresState],
    search: Annotated[str, "Words to find in names, columns and comments."] = "",
    schema: str = "",
    database: str | None = None,
) -> str:
    """List or search tables, views and functions, with row estimates."""
    pool = call.state.get_pool(database)
    lines = pool.run_transaction(lambda transaction: find_tables(transaction, search, schema))
    if other_names := [name for name in call.state.pools if name != pool.name]:
        call.page.heading(f"In database {pool.name}. Others: {', '.join(other_names)}.")
    if not lines:
        return call.page.fill(["No table matches." if search else "There are no tables."])
    return call.page.fill([Quoted(line) for line in lines])


@tool(Effect.READ, paged=True)
def describe_table(
    call: Call[PostgresState],
    table: Annotated[str, "One or more names, comma-separated."],
    database: str | None = None,
) -> str:
    """Describe a table, view or function: columns, keys in both directions, indexes, row
    policies, partitions and comments."""

    def read_catalog(transaction: ReadOnlyTransaction) -> list[str]:
        return [
            line
            for name in _split_names(table)
            for line in ("", *build_table_description(transaction, name))
        ][1:]

    return call.page.fill(
        [Quoted(line) for line in call.state.get_pool(database).run_transaction(read_catalog)]
    )


@tool(Effect.READ, paged=True)
def diagram_tables(
    call: Call[PostgresState],
    table: Annotated[str, "Start from these, comma-separated."] = "",
    depth: Annotated[int, "Foreign keys to follow.", Range(1, 5)] = 1,
    schema: str = "",
    database: str | None = None,
) -> str:
    """Draw a Mermaid diagram of the foreign keys that join tables."""

    def read_catalog(transaction: ReadOnlyTransaction) -> list[Record]:
        if table:
            oids = [find_table(transaction, name)["oid"] for name in _split_names(table)]
            return foreign_keys.find_keys_within_depth(transaction, oids, depth)
        if schema:
            check_schema(transaction, schema)
        return foreign_keys.list_schema_keys(transaction, schema)

    if not (keys := call.state.get_pool(database).run_transaction(read_catalog)):
        return "There are no foreign keys here. list_tables can find columns of the same name."
    lines = dict.fromkeys(["erDiagram", *map(foreign_keys.format_mermaid_line, keys)])
    return call.page.fill([Quoted(line) for line in lines])


TOOLS = [list_tables, describe_table, diagram_tables]
