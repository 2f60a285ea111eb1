"""Table and function search by name, column or comment."""

import re
from collections.abc import Sequence

from toolcrib_shared import NotFound, clipped, count, did_you_mean, mask_secrets

from ..db.transaction import ReadOnlyTransaction
from ..db.types import Record
from .functions import format_signature, search_functions
from .table_lookup import IS_READABLE_KIND, IS_USER_SCHEMA

KINDS = {
    "r": "table",
    "p": "partitioned table",
    "v": "view",
    "m": "materialized view",
    "f": "foreign table",
}
MAX_COMMENT_CHARS = 200
MAX_MATCHED_COLUMNS = 8
MAX_SEARCH_WORDS = 20
_FROM_VISIBLE_TABLES = f"""FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE {IS_READABLE_KIND} AND NOT relispartition AND c.oid <> ALL($1)"""
_TABLES = f"""WITH matched AS MATERIALIZED (
    SELECT attrelid AS oid, array_agg(quote_ident(attname) ORDER BY attnum) AS columns,
      string_agg(concat_ws(' ', attname, description), ' ') AS column_text
    FROM pg_attribute LEFT JOIN pg_description
      ON classoid = 'pg_class'::regclass AND objoid = attrelid AND objsubid = attnum
    WHERE $3 <> '' AND attnum > 0 AND NOT attisdropped AND (attname ~* $3 OR description ~* $3)
      AND attrelid || '.' || attnum <> ALL($4)
    GROUP BY 1
  ), partitions AS MATERIALIZED (
    SELECT pg_partition_root(oid)::oid AS oid, count(*) AS partitions,
      sum(reltuples::float8) FILTER (WHERE reltuples >= 0) AS estimate
    FROM pg_class WHERE relispartition AND relkind IN ('r', 'f') GROUP BY 1
  ), visible AS (
    SELECT c.oid, nspname, relname, relkind, relrowsecurity, reltuples::float8
    {_FROM_VISIBLE_TABLES}
      AND CASE $2 WHEN '' THEN {IS_USER_SCHEMA} ELSE lower(nspname) = lower($2) END
  )
  SELECT format('%I.%I', nspname, relname) AS label, relname AS name, relkind AS kind,
    coalesce(estimate, reltuples) AS estimate, partitions, description AS comment, columns,
    column_text, has_any_column_privilege(oid, 'SELECT') AS is_granted, relrowsecurity
  FROM visible LEFT JOIN matched USING (oid) LEFT JOIN partitions USING (oid)
  LEFT JOIN pg_description ON classoid = 'pg_class'::regclass AND objoid = oid AND objsubid = 0
  WHERE columns IS NOT NULL OR nspname || '.' || relname ~* $3 OR description ~* $3
  ORDER BY nspname, relname"""
_SCHEMAS = f"""SELECT nspname {_FROM_VISIBLE_TABLES}
  UNION SELECT nspname FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
  WHERE p.oid >= 16384 AND n.oid <> ALL($2)"""
_LABELS = f"""SELECT format('%I.%I', nspname, relname) AS label {_FROM_VISIBLE_TABLES}
  AND {IS_USER_SCHEMA}
  AND strpos(lower(nspname || '.' || relname), lower($2)) > 0 ORDER BY nspname, relname"""


def list_table_labels(transaction: ReadOnlyTransaction, substring: str = "") -> list[str]:
    return [
        row["label"]
        for row in transaction.fetch_records(_LABELS, transaction.hidden_oids, substring)
    ]


def check_schema(transaction: ReadOnlyTransaction, schema: str) -> None:
    rows = transaction.fetch_records(
        _SCHEMAS, transaction.hidden_oids, transaction.hidden.schema_oids
    )
    if schema.lower() not in (names := [row["nspname"].lower() for row in rows]):
        raise NotFound(f"No schema {schema[:200]} has tables.{did_you_mean(schema, names)}")


def find_tables(transaction: ReadOnlyTransaction, search: str, schema: str) -> list[str]:
    """Return a line for each table or function that matches a word of `search`, best first."""
    words = re.findall(r"[\w.$-]+", search.lower())[:MAX_SEARCH_WORDS]
    pattern = "|".join(map(re.escape, words))
    hidden = transaction.hidden
    tables = transaction.fetch_records(
        _TABLES, hidden.unlisted_oids, schema, pattern, hidden.column_keys
    )
    matches = [*tables, *search_functions(transaction, schema, pattern)]
    if schema and not matches:
        check_schema(transaction, schema)
    matches.sort(key=lambda match: -_score_table(match, words))
    return [
        (format_signature(match) if "arguments" in match else _format_table_line(match))
        + _format_comment(match)
        for match in matches
    ]


def _score_table(table: Record, words: Sequence[str]) -> int:
    text_by_weight = {3: table["label"], 2: table["comment"], 1: table.get("column_text")}
    score = 0
    for word in words:
        weights = [
            weight for weight, text in text_by_weight.items() if text and word in text.lower()
        ]
        score += 10 + weights[0] + 3 * (word == table["name"].lower()) if weights else 0
    return score


def format_size_notes(kind: str, estimate: float, partitions: int | None) -> list[str]:
    notes = [count(partitions, "partition")] if partitions else []
    return notes + ([f"~{count(round(estimate), 'row')}"] if estimate >= 0 and kind != "v" else [])


def _format_table_line(table: Record) -> str:
    notes = [] if table["kind"] in "rp" else [KINDS[table["kind"]]]
    notes += format_size_notes(table["kind"], table["estimate"], table["partitions"])
    if table["relrowsecurity"]:
        notes.append("has row security")
    if not table["is_granted"]:
        notes.append("no SELECT privilege")
    text = f"{table['label']} {', '.join(notes)}".rstrip()
    if columns := table["columns"]:
        ellipsis = ", …" if len(columns) > MAX_MATCHED_COLUMNS else ""
        text += f" (matches {', '.join(columns[:MAX_MATCHED_COLUMNS])}{ellipsis})"
    return text


def _format_comment(record: Record) -> str:
    comment = " ".join(mask_secrets(record["comment"] or "").split())
    return f" -- {clipped(comment, MAX_COMMENT_CHARS)}" if comment else ""
