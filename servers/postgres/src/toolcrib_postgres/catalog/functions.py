"""User-defined functions, for listings and descriptions."""

from collections.abc import Iterator

from ..db.transaction import ReadOnlyTransaction
from ..db.types import Record
from .table_lookup import IS_USER_SCHEMA, parse_qualified_name

_KINDS = {"f": "function", "a": "aggregate", "w": "window function"}
_VOLATILITY = {"i": "immutable", "s": "stable", "v": "volatile"}
# Procedures and trigger functions cannot be called in a query.
_FUNCTIONS = """SELECT format('%I.%I', nspname, proname) AS label, proname AS name,
    prokind AS kind, pg_get_function_arguments(p.oid) AS arguments,
    pg_get_function_result(p.oid) AS result, description AS comment, lanname AS language,
    provolatile AS volatility, prosecdef AS is_definer,
    has_function_privilege(p.oid, 'EXECUTE') AS is_granted,
    CASE WHEN $1 AND lanname NOT IN ('c', 'internal')
      THEN coalesce(pg_get_function_sqlbody(p.oid), prosrc) END AS body
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_language l ON l.oid = prolang
  LEFT JOIN pg_description ON classoid = 'pg_proc'::regclass AND objoid = p.oid
  WHERE p.oid >= 16384 AND prokind <> 'p' AND prorettype NOT IN (2279, 3838)
    AND n.oid <> ALL($4) AND {condition}
  ORDER BY nspname, proname, arguments"""
_MATCHES_SEARCH = f"""CASE $2 WHEN '' THEN {IS_USER_SCHEMA} ELSE lower(nspname) = lower($2) END
  AND (nspname || '.' || proname ~* $3 OR description ~* $3)
  AND NOT EXISTS(SELECT FROM pg_depend
    WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')"""
_MATCHES_NAME = "lower(proname) = lower($3) AND lower($2) IN ('', lower(nspname))"


def search_functions(transaction: ReadOnlyTransaction, schema: str, pattern: str) -> list[Record]:
    """Return the functions that match `pattern`, except those of extensions."""
    needs_body = bool(transaction.policy.deny.rules)
    return _fetch_functions(transaction, _MATCHES_SEARCH, needs_body, schema, pattern)


def describe_functions(transaction: ReadOnlyTransaction, raw_name: str) -> list[str]:
    """Describe every overload of `raw_name`, which may end with an argument list."""
    *schema, name = parse_qualified_name(raw_name.partition("(")[0])
    functions = _fetch_functions(transaction, _MATCHES_NAME, True, "".join(schema), name)
    return [line for function in functions for line in _iter_description_lines(function)]


def format_signature(function: Record) -> str:
    kind, result = _KINDS[function["kind"]], function["result"]
    privilege = "" if function["is_granted"] else ", no EXECUTE privilege"
    return f"{function['label']}({function['arguments']}) {kind} returning {result}{privilege}"


def _fetch_functions(
    transaction: ReadOnlyTransaction, condition: str, needs_body: bool, schema: str, name: str
) -> list[Record]:
    hidden, sql = transaction.hidden, _FUNCTIONS.format(condition=condition)
    return [
        function
        for function in transaction.fetch_records(sql, needs_body, schema, name, hidden.schema_oids)
        if not hidden.is_named_in(f"{format_signature(function)} {function['body'] or ''}")
    ]


def _iter_description_lines(function: Record) -> Iterator[str]:
    notes = [format_signature(function)]
    if function["kind"] != "a":
        notes += [function["language"], _VOLATILITY[function["volatility"]]]
    if function["is_definer"]:
        notes.append("security definer")
    comment = f" -- {' '.join(function['comment'].split())}" if function["comment"] else ""
    yield ", ".join(notes) + comment
    if function["body"]:
        yield "AS " + function["body"].strip()
