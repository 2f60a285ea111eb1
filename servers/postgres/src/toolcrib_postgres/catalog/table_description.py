"""Table descriptions, from pg_catalog: information_schema hides keys from read-only roles."""

import re
from collections.abc import Iterator

from toolcrib_shared import NotFound, mask_secrets

from ..db.transaction import ReadOnlyTransaction
from ..db.types import Command, Record
from .foreign_keys import find_adjacent_keys
from .functions import describe_functions
from .table_lookup import find_table
from .table_search import KINDS, format_size_notes

_TABLE = """SELECT relkind AS kind, obj_description(c.oid, 'pg_class') AS comment,
    coalesce(estimate, reltuples) AS estimate, partitions, relrowsecurity AS has_row_security,
    row_security_active(c.oid) AS is_restricted,
    relispopulated AS is_populated, pg_get_partkeydef(c.oid) AS partition_key,
    pg_get_expr(relpartbound, c.oid) AS bound,
    (SELECT pg_get_partkeydef(inhparent) FROM pg_inherits
      WHERE inhrelid = c.oid AND relispartition) AS parent_key,
    coalesce(pg_partition_root(c.oid)::oid, c.oid) AS root,
    (SELECT string_agg(inhparent::regclass::text, ', ') FROM pg_inherits
      WHERE inhrelid = c.oid AND inhparent <> ALL($2)) AS parents,
    CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, true) END AS definition
  FROM pg_class c, LATERAL (
    SELECT count(*) AS partitions, sum(reltuples::float8) FILTER (WHERE reltuples >= 0) AS estimate
    FROM pg_class p WHERE c.relkind = 'p' AND relispartition AND relkind IN ('r', 'f')
      AND c.oid IN (SELECT pg_partition_ancestors(p.oid))) leaves
  WHERE c.oid = $1"""
_COLUMNS = """SELECT quote_ident(attname) AS name, format_type(atttypid, atttypmod) AS type,
    attnotnull AS is_required, attidentity <> '' AS is_identity, attgenerated <> '' AS is_generated,
    pg_get_expr(adbin, adrelid) AS default, col_description(attrelid, attnum) AS comment,
    has_column_privilege(attrelid, attnum, 'SELECT') AS is_granted,
    format_type(nullif(t.typbasetype, 0), t.typtypmod) AS base_type,
    (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum
      WHERE enumtypid IN (t.oid, t.typelem, t.typbasetype)) AS labels
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
  LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    AND attrelid || '.' || attnum <> ALL($2) ORDER BY attnum"""
_CONSTRAINTS = """SELECT pg_get_constraintdef(oid, true) AS definition FROM pg_constraint
  WHERE conrelid = $1 AND contype IN ('p', 'u', 'c', 'x') ORDER BY contype <> 'p', conname"""
_INDEXES = """SELECT quote_ident(relname) AS name, indisunique AS is_unique, indisvalid AS is_valid,
    substring(pg_get_indexdef(indexrelid, 0, true) FROM ' USING (.*)') AS definition
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = $1 AND NOT EXISTS(
    SELECT FROM pg_constraint
    WHERE conrelid = indrelid AND conindid = indexrelid AND contype <> 'f')
    AND indexrelid <> ALL($2)
  ORDER BY relname"""
_POLICIES = """SELECT quote_ident(polname) AS name, polpermissive AS is_permissive,
    pg_get_expr(polqual, polrelid, true) AS condition,
    (SELECT string_agg(role::regrole::text, ', ') FROM unnest(polroles) role
      WHERE role <> 0) AS roles
  FROM pg_policy WHERE polrelid = $1 AND polcmd IN ('r', '*') ORDER BY polname"""
_PARTITIONS = """SELECT c.oid::regclass AS label, pg_get_expr(relpartbound, c.oid) AS bound,
    pg_get_partkeydef(c.oid) AS partition_key
  FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = $1 AND relispartition"""
MAX_LISTED_PARTITIONS = 40


def build_table_description(transaction: ReadOnlyTransaction, raw_name: str) -> list[str]:
    """Describe the table `raw_name`, or else the functions with that name."""
    try:
        relation = find_table(transaction, raw_name)
    except NotFound:
        if lines := describe_functions(transaction, raw_name):
            return lines
        raise
    oid, hidden = relation["oid"], transaction.hidden
    (table,), columns, indexes, constraints, policies, partitions = transaction.fetch_batch(
        [
            Command(_TABLE, [oid, hidden.unlisted_oids]),
            Command(_COLUMNS, [oid, hidden.column_keys]),
            Command(_INDEXES, [oid, hidden.unlisted_oids]),
            *(Command(sql, [oid]) for sql in (_CONSTRAINTS, _POLICIES, _PARTITIONS)),
        ]
    )

    def is_visible(sql: str | None) -> bool:
        return not hidden.is_named_in(sql or "", oid)

    # The bounds of a partition are values of its key.
    if not is_visible(table["partition_key"]):
        table["partition_key"], partitions = None, []
    if not is_visible(table["parent_key"]):
        table["bound"] = None
    lines = [_format_heading(relation["label"], table), *map(_format_column, columns)]
    lines += filter(is_visible, (constraint["definition"] for constraint in constraints))
    lines += _iter_key_lines(table["root"], find_adjacent_keys(transaction, [table["root"]]))
    lines += map(_format_index, indexes)
    if table["has_row_security"]:
        lines += [
            _format_policy(policy, is_visible(policy["condition"])) for policy in policies
        ] or ["No policy allows SELECT."]
    lines += _format_partitions(partitions)
    if table["definition"] and is_visible(table["definition"]):
        lines.append("AS " + table["definition"].strip())
    return lines


def _format_heading(label: str, table: Record) -> str:
    notes = [
        KINDS[table["kind"]],
        *format_size_notes(table["kind"], table["estimate"], table["partitions"]),
    ]
    if table["partition_key"]:
        notes.append(f"by {table['partition_key']}")
    if table["parents"]:
        notes.append(f"part of {table['parents']} {table['bound'] or ''}".rstrip())
    if table["has_row_security"]:
        notes.append(
            "has row security" + ("" if table["is_restricted"] else " that this login bypasses")
        )
    if not table["is_populated"]:
        notes.append("not populated")
    return f"{label}: {', '.join(notes)}{_format_comment(table)}"


def _format_column(column: Record) -> str:
    default = column["default"] or ""
    is_serial = default.startswith("nextval(")
    parts = [
        column["name"],
        column["type"],
        column["base_type"] and f"({column['base_type']})",
        column["labels"] and f"enum({column['labels']})",
        column["is_required"] and "NOT NULL",
        (column["is_identity"] or is_serial) and "serial",
        default and not is_serial and f"{'AS' if column['is_generated'] else 'DEFAULT'} {default}",
        not column["is_granted"] and "[no SELECT privilege]",
    ]
    return "  " + " ".join(part for part in parts if part) + _format_comment(column)


def _iter_key_lines(oid: str, keys: list[Record]) -> Iterator[str]:
    for key in keys:
        if key["child_oid"] == oid:
            on_delete = f" ON DELETE {key['on_delete']}" if key["on_delete"] else ""
            target = f"{key['parent']} ({key['parent_columns']})"
            yield f"FOREIGN KEY ({key['columns']}) REFERENCES {target}{on_delete}"
    for key in keys:
        if key["parent_oid"] == oid:
            yield f"REFERENCED BY {key['child']} ({key['columns']}) ON ({key['parent_columns']})"


def _format_index(index: Record) -> str:
    text = f"INDEX {index['name']} {index['definition'].removeprefix('btree ')}"
    prefix = "UNIQUE " if index["is_unique"] else ""
    return prefix + text + ("" if index["is_valid"] else " INVALID")


def _format_policy(policy: Record, is_condition_visible: bool) -> str:
    mode = "" if policy["is_permissive"] else " AS RESTRICTIVE"
    roles = f" TO {policy['roles']}" if policy["roles"] else ""
    condition = policy["condition"] if is_condition_visible else "<withheld>"
    using = f" USING ({' '.join(condition.split())})" if condition else ""
    return f"POLICY {policy['name']}{mode}{roles}{using}"


def _format_partitions(partitions: list[Record]) -> list[str]:
    lines = [
        f"PARTITION {partition['label']} {partition['bound']}"
        + (f" BY {partition['partition_key']}" if partition["partition_key"] else "")
        for partition in sorted(partitions, key=_build_bound_sort_key)
    ]
    if (omitted_count := len(lines) - MAX_LISTED_PARTITIONS) > 0:
        half = MAX_LISTED_PARTITIONS // 2
        lines[half:-half] = [
            f"[{omitted_count:,} more partitions in between; pg_partition_tree() lists them.]"
        ]
    return lines


def _build_bound_sort_key(partition: Record) -> tuple[bool, bool, list[tuple[str, float]]]:
    """Order bounds by their text, with numbers by value, MINVALUE first and DEFAULT last."""
    bound = partition["bound"].replace("'", "")
    parts = re.findall(r"(.*?)((?:(?<=[( ])-)?\d+|$)", bound)
    natural_key = [(text, float(number or 0)) for text, number in parts]
    return bound == "DEFAULT", "FROM (MINVALUE" not in bound, natural_key


def _format_comment(record: Record) -> str:
    comment = " ".join(mask_secrets(record["comment"] or "").split())
    return f" -- {comment}" if comment else ""
