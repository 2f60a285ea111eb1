"""Resolution of a table name, as a model or a user types it."""

import re

from toolcrib_shared import NotFound, ToolError, find_closest_match

from ..db.transaction import ReadOnlyTransaction
from ..db.types import Record, split_outside_quotes

IS_READABLE_KIND = "relkind IN ('r', 'p', 'v', 'm', 'f')"
IS_USER_SCHEMA = "nspname !~ '^pg_' AND nspname <> 'information_schema'"
_TABLES = f"""SELECT c.oid, nspname AS schema, relname AS name,
    format('%I.%I', nspname, relname) AS label
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE {IS_READABLE_KIND} AND c.oid <> ALL($1) AND relpersistence <> 't'"""


def parse_qualified_name(raw_name: str) -> list[str]:
    """Split `raw_name` into an optional schema and a name, case-folded as in SQL."""
    return [
        part[1:-1].replace('""', '"') if re.fullmatch('".*"', part, re.S) else part.lower()
        for part in split_outside_quotes(raw_name, ".")[-2:]
    ] or [""]


def find_table(transaction: ReadOnlyTransaction, raw_name: str) -> Record:
    """Resolve `raw_name` as SQL does, or else to its only match in any schema and case."""
    *schema, name = parse_qualified_name(raw_name)
    rows = transaction.fetch_records(
        f"{_TABLES} AND lower(relname) = lower($2)", transaction.hidden_oids, name
    )
    for candidate_schema in schema or transaction.session.search_path:
        for row in rows:
            if (row["schema"], row["name"]) == (candidate_schema, name):
                return row
    rows = [row for row in rows if not schema or row["schema"].lower() == schema[0].lower()]
    if len(rows) > 1:
        labels = ", ".join(sorted(row["label"] for row in rows)[:20])
        raise ToolError(f"{raw_name} is ambiguous. Pass one of: {labels}.")
    if not rows:
        hint = suggest_table(transaction, raw_name) or " list_tables searches by name and column."
        raise NotFound(f"There is no table {raw_name[:200]}.{hint}")
    return rows[0]


def suggest_table(transaction: ReadOnlyTransaction, raw_name: str) -> str:
    """Return a sentence, with a leading space, that suggests a similar table, if any."""
    *schema, name = parse_qualified_name(raw_name)
    scope = "" if name.startswith("pg_") else f" AND {IS_USER_SCHEMA}"
    rows = transaction.fetch_records(_TABLES + scope, transaction.hidden_oids)
    rows.sort(key=lambda row: row["schema"] in (schema or transaction.session.search_path))
    labels = {row["name"]: row["label"] for row in rows}
    closest = find_closest_match(name, labels)
    return f" Did you mean {labels[closest]}?" if closest else ""
