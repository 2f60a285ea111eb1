"""Redaction of system views that may be queried but contain protected rows or values.

In the caller's statement, each is shadowed by a CTE of the same name that omits those.
"""

from bisect import bisect
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..db.deny_rules import HiddenObjects
from ..db.transaction import ReadOnlyTransaction
from ..db.types import Record, quote_identifier
from .parser import scan_sql
from .references import RelationReference
from .rules import SAMPLE_COLUMNS, STATEMENT_TEXT_VIEWS
from .statement_type import Statement

_SECRET_CATALOG_OIDS = ("1260", "1418", "6100")  # pg_authid, pg_user_mapping, pg_subscription
_NAME_COLUMNS = [
    ("schemaname", "tablename"),
    ("schemaname", "relname"),
    ("schemaname", "viewname"),
    ("schemaname", "matviewname"),
    ("table_schema", "table_name"),
]
_OID_COLUMNS = {
    "pg_class": ("oid", None),
    "pg_attribute": ("attrelid", "attnum"),
    "pg_statistic": ("starelid", "staattnum"),
}
_EXTENDED_STATISTICS = ("pg_stats_ext", "pg_stats_ext_exprs", "pg_statistic_ext_data")
_FROM_RELATIONS = (
    "FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
)
# Without reading its definition, any materialized view may be a copy of hidden data.
_MATERIALIZED_VIEWS = """SELECT m.oid FROM pg_catalog.pg_class m
  LEFT JOIN pg_catalog.pg_index i ON i.indexrelid = m.oid
  LEFT JOIN pg_catalog.pg_class t ON t.oid = i.indrelid WHERE 'm' IN (m.relkind, t.relkind)"""
_NORMALIZED = r"^[\s(]*(select|with|insert|update|delete|merge)\M"
"""The statements whose constants pg_stat_statements replaces in every version."""
_SETS_PASSWORD = r"\mpassword\s*((e|u&)?\u0027|\$[a-z_]*\$|=\s*[^\s$])"  # U+0027 is the quote.


def redact_statement_column(transaction: ReadOnlyTransaction, view: str) -> str:
    """Return SQL for `view`'s query column that withholds passwords and hidden names."""
    hidden = transaction.hidden
    conditions = [f"query ~* '{_SETS_PASSWORD}'"]
    tables = hidden.restricted_tables.values()
    columns = (name for table in tables for name in table.hidden.values())
    if names := {*hidden.relations.values(), *columns}:
        conditions.append(_format_name_match(names))
    if tables:  # A statement can contain a column's values without naming it.
        has_constants = f"query !~* '{_NORMALIZED}'" if view == "pg_stat_statements" else "true"
        conditions.append(
            f"{_format_name_match({table.name for table in tables})} AND {has_constants}"
        )
    return f"CASE WHEN {' OR '.join(conditions)} THEN '<withheld>' ELSE query END"


def _format_name_match(names: Collection[str]) -> str:
    # Every character is written as an escape, so that a name cannot end the string.
    patterns = (
        "".join(f"\\U{ord(character):08x}" for character in name.replace('"', '""'))
        for name in sorted(names)
    )
    return rf"query ~* '(^|\W)({'|'.join(patterns)})(\W|$)'"


def redact_system_views(
    transaction: ReadOnlyTransaction,
    statement: Statement,
    references: Sequence[RelationReference],
    system_relations: Mapping[str, Record],
) -> str:
    cte_by_name = {
        name: cte
        for name, relation in system_relations.items()
        if (cte := _build_redacting_query(transaction, relation))
    }
    if not cte_by_name:
        return statement.sql
    sql = bytearray(statement.sql.encode())
    dots = [token.start for token in scan_sql(statement.sql) if token.text == "."]
    for reference in references:
        name, location = reference.name, reference.location
        if name in cte_by_name and reference.schema == system_relations[name]["schema"]:
            end = dots[bisect(dots, location) + reference.qualifier_count - 1] + 1
            sql[location:end] = b" " * (end - location)
    ctes = ", ".join(
        f"{quote_identifier(name)} AS NOT MATERIALIZED ({cte})" for name, cte in cte_by_name.items()
    )
    start = statement.find_query_offset()
    return f"{sql[:start].decode()} WITH {ctes} SELECT * FROM ({sql[start:].decode()}\n) q"


def _build_redacting_query(transaction: ReadOnlyTransaction, relation: Record) -> str | None:
    name, columns = relation["name"], relation["system_columns"]
    source = f"{quote_identifier(relation['schema'])}.{quote_identifier(name)}"
    if name in STATEMENT_TEXT_VIEWS:
        masked = redact_statement_column(transaction, name) + " AS query"
        select_list = (
            masked if column == "query" else quote_identifier(column) for column in columns
        )
        return f"SELECT {', '.join(select_list)} FROM {source}"
    if not (conditions := list(_iter_row_filters(name, columns, transaction.hidden))):
        return None
    # OFFSET keeps the caller's conditions, whose errors can quote a value, off the other rows.
    barrier = " OFFSET 0" if name in SAMPLE_COLUMNS else ""
    return f"SELECT * FROM {source} WHERE {' AND '.join(conditions)}{barrier}"


def _iter_row_filters(name: str, columns: Sequence[str], hidden: HiddenObjects) -> Iterator[str]:
    oids = [*hidden.unlisted_oids]
    if name in SAMPLE_COLUMNS:
        oids += _SECRET_CATALOG_OIDS
    if name in _EXTENDED_STATISTICS:
        oids += hidden.restricted_tables
    relation_matches = [_format_match(oids, "oid")] if oids else []
    if name in SAMPLE_COLUMNS and hidden.matched_rules:
        relation_matches.append(f"IN ({_MATERIALIZED_VIEWS})")
    column_match = _format_match(hidden.column_keys, "text") if hidden.column_keys else None
    if name == "pg_statistic_ext_data":
        for match in relation_matches:
            yield f"""stxoid NOT IN (
              SELECT oid FROM pg_catalog.pg_statistic_ext WHERE stxrelid {match})"""
    elif name in _OID_COLUMNS:
        oid_column, number_column = _OID_COLUMNS[name]
        yield from (f"NOT {oid_column} {match}" for match in relation_matches)
        if number_column and column_match:
            yield f"NOT pg_catalog.concat({oid_column}, '.', {number_column}) {column_match}"
    elif key := next((", ".join(pair) for pair in _NAME_COLUMNS if {*pair} <= {*columns}), None):
        for match in relation_matches:
            yield f"""({key}) NOT IN (
              SELECT n.nspname, c.relname {_FROM_RELATIONS} WHERE c.oid {match})"""
        for column in {"attname", "column_name"}.intersection(columns) if column_match else ():
            yield f"""({key}, {column}) NOT IN (SELECT n.nspname, c.relname, a.attname
              {_FROM_RELATIONS} JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
              WHERE c.oid {_format_match(hidden.restricted_tables, "oid")}
                AND pg_catalog.concat(c.oid, '.', a.attnum) {column_match})"""


def _format_match(numeric_keys: Collection[str], type_name: str) -> str:
    return f"= ANY('{{{','.join(numeric_keys)}}}'::pg_catalog.{type_name}[])"
