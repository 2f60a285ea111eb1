"""Foreign keys, and a Mermaid diagram of them."""

from collections.abc import Collection

from ..db.transaction import ReadOnlyTransaction
from ..db.types import Parameter, Record

# A key that is defined on every partition is returned once, for the partitioned table.
_KEYS = """SELECT DISTINCT child::oid AS child_oid, parent::oid AS parent_oid, child, parent,
    (SELECT string_agg(quote_ident(attname), ', ' ORDER BY array_position(conkey, attnum))
      FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY(conkey)) AS columns,
    (SELECT string_agg(quote_ident(attname), ', ' ORDER BY array_position(confkey, attnum))
      FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY(confkey)) AS parent_columns,
    (SELECT bool_and(attnotnull) FROM pg_attribute
      WHERE attrelid = conrelid AND attnum = ANY(conkey)) AS is_required,
    EXISTS(SELECT FROM pg_index WHERE indrelid = conrelid AND indisunique AND indpred IS NULL
      AND indkey::int2[] <@ conkey) AS is_unique,
    CASE confdeltype WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT'
    END AS on_delete
  FROM pg_constraint,
    coalesce(pg_partition_root(conrelid), conrelid::regclass) AS child,
    coalesce(pg_partition_root(confrelid), confrelid::regclass) AS parent
  WHERE contype = 'f' AND conparentid = 0 AND conrelid <> ALL($1) AND confrelid <> ALL($1)
    AND NOT EXISTS(SELECT FROM unnest(conkey, confkey) k(own, other)
      WHERE ARRAY[conrelid || '.' || own, confrelid || '.' || other] && $2) AND """
_IN_SCHEMA = """EXISTS(SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE c.oid IN (child, parent) AND lower(nspname) = lower($3))"""


def find_adjacent_keys(transaction: ReadOnlyTransaction, oids: Collection[str]) -> list[Record]:
    condition = "(child::oid = ANY($3) OR parent::oid = ANY($3))"
    return _fetch_keys(transaction, condition, oids)


def find_keys_within_depth(
    transaction: ReadOnlyTransaction, oids: Collection[str], depth: int
) -> list[Record]:
    keys = find_adjacent_keys(transaction, oids)
    for _ in range(depth - 1):
        keys = find_adjacent_keys(
            transaction, {key[end] for key in keys for end in ("child_oid", "parent_oid")}
        )
    return keys


def list_schema_keys(transaction: ReadOnlyTransaction, schema: str) -> list[Record]:
    if schema:
        return _fetch_keys(transaction, _IN_SCHEMA, schema)
    return _fetch_keys(transaction, "true")


def _fetch_keys(
    transaction: ReadOnlyTransaction, condition: str, *parameters: Parameter
) -> list[Record]:
    hidden = transaction.hidden
    keys = transaction.fetch_records(
        _KEYS + condition, hidden.unlisted_oids, hidden.column_keys, *parameters
    )
    return sorted(keys, key=lambda key: (key["child"], key["columns"], key["parent"]))


def format_mermaid_line(key: Record) -> str:
    child_end = "|o" if key["is_unique"] else "}o"
    parent_end = "||" if key["is_required"] else "o|"
    label = key["columns"]
    if key["parent_columns"] != label:
        label += f" → {key['parent_columns']}"
    child, parent = _quote_mermaid(key["child"]), _quote_mermaid(key["parent"])
    return f"{child} {child_end}--{parent_end} {parent} : {_quote_mermaid(label)}"


def _quote_mermaid(text: str) -> str:
    """Quote `text`, escaping quotes and markup with Mermaid's entity codes."""
    escaped = (f"#{ord(c)};" if c in '"#%\\<>&`' or c < " " else c for c in text)
    return f'"{"".join(escaped)}"'
