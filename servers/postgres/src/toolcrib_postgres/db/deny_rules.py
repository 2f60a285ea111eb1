"""The --deny rules, and the relations and columns that they hide in one database."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from toolcrib_shared import ToolError

from .types import Command, Record, split_outside_quotes

# A parent returns its partitions' rows, and a view or an index exposes its tables' values.
# unnest(ARRAY(…)) resets the row estimate, which otherwise compounds into huge hash tables.
_HIDDEN_RELATIONS = """WITH RECURSIVE rules AS (
    SELECT * FROM json_to_recordset($1) r(rule text, pattern text, is_qualified bool)
  ), matched AS (
    SELECT c.oid, rule FROM rules, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE CASE WHEN is_qualified THEN nspname || '.' || relname ILIKE pattern
      ELSE c.oid >= 16384 AND relkind NOT IN ('i', 'I', 't')
        AND (nspname ILIKE pattern OR relname ILIKE pattern) END
  ), below AS (
    SELECT unnest(ARRAY(SELECT oid FROM matched)) AS oid
    UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = oid
  ), above AS (
    SELECT unnest(ARRAY(TABLE below)) AS oid
    UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = oid
  ), built AS (
    SELECT unnest(ARRAY(TABLE above)) AS oid UNION SELECT ev_class FROM built
    JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = built.oid
    JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid AND ev_type = '1'
  ), schemas AS (
    SELECT n.oid, rule FROM rules, pg_namespace n
    WHERE nspname !~ '^(pg_|information_schema$)'
      AND nspname ILIKE regexp_replace(pattern, '[.]%$', '')
  )
  SELECT ARRAY(SELECT rule FROM matched UNION SELECT rule FROM schemas) AS rules,
    ARRAY(SELECT oid FROM schemas) AS schemas,
    (SELECT json_object_agg(oid, relname) FROM pg_class WHERE oid = ANY(ARRAY(
      TABLE built UNION SELECT indexrelid FROM pg_index JOIN built ON indrelid = oid))) AS names"""
# A generated column exposes the columns that it is computed from.
_HIDDEN_COLUMNS = """WITH RECURSIVE matched AS (
    SELECT c.oid, attname AS name, rule
    FROM json_to_recordset($1) r(rule text, in_schema text, in_table text, pattern text),
      pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f') AND attnum > 0
      AND NOT attisdropped AND nspname ILIKE in_schema AND relname ILIKE in_table
      AND attname ILIKE pattern
  ), below AS (
    SELECT oid, name FROM matched
    UNION SELECT inhrelid, name FROM pg_inherits JOIN below ON inhparent = oid
  ), above AS (
    TABLE below
    UNION SELECT adrelid, g.attname FROM below
      JOIN pg_attribute a ON (a.attrelid, a.attname) = (below.oid, name)
      JOIN pg_attrdef ON adrelid = a.attrelid
        AND strpos(adbin::text, ':varattno ' || attnum || ' ') > 0
      JOIN pg_attribute g ON (g.attrelid, g.attnum) = (adrelid, adnum)
    UNION SELECT inhparent, name FROM pg_inherits JOIN above ON inhrelid = oid
  ), hidden AS (
    SELECT oid, attnum FROM above JOIN pg_attribute ON (attrelid, attname) = (oid, name)
  ), views AS (
    SELECT oid, attnum::int, false AS is_view FROM hidden
    UNION SELECT ev_class, NULL, true FROM views
    JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = views.oid
      AND (is_view OR refobjsubid = attnum)
    JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid AND ev_type = '1'
  )
  SELECT ARRAY(SELECT DISTINCT rule FROM matched) AS rules,
    ARRAY(SELECT oid FROM views WHERE is_view
      UNION SELECT indexrelid FROM pg_index JOIN views ON indrelid = oid
      WHERE is_view OR attnum = ANY(indkey)
        OR concat(indexprs, indpred) ~ (':varattno (0|' || attnum || ') ')) AS derived,
    ARRAY(SELECT json_build_object('oid', oid, 'label', oid::regclass,
        'name', (SELECT relname FROM pg_class c WHERE c.oid = t.oid),
        'columns', ARRAY(
          SELECT json_build_array(attnum, attname, quote_ident(attname), attnum = ANY(numbers))
          FROM pg_attribute WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped
          ORDER BY attnum))
      FROM (SELECT oid, array_agg(attnum) AS numbers FROM hidden GROUP BY oid) t) AS tables"""


class UnmatchedDenyRuleError(ToolError):
    code = "unmatched_deny_rule"


class RestrictedTable(NamedTuple):
    """A relation that has hidden columns."""

    name: str
    label: str
    hidden: Mapping[int, str]
    """The hidden columns' names, by attribute number."""
    readable: Mapping[str, str]
    """The other columns' quoted names, by name."""


@dataclass(frozen=True)
class HiddenObjects:
    relations: Mapping[str, str] = field(default_factory=dict)
    """The names of the hidden relations, by OID."""
    restricted_tables: Mapping[str, RestrictedTable] = field(default_factory=dict)
    derived_oids: Collection[str] = ()
    """The views and indexes that are built on hidden columns."""
    matched_rules: frozenset[str] = frozenset()
    schema_oids: Collection[str] = ()
    """The schemas that are hidden as a whole."""

    @cached_property
    def unlisted_oids(self) -> frozenset[str]:
        """The relations that no listing, description or statistic includes."""
        return frozenset([*self.relations, *self.derived_oids])

    @cached_property
    def column_keys(self) -> list[str]:
        """Each hidden column as `attrelid.attnum`."""
        tables = self.restricted_tables.items()
        return [f"{oid}.{number}" for oid, table in tables for number in table.hidden]

    def is_named_in(self, sql: str, *table_oids: str) -> bool:
        """Check `sql` for a hidden name. `table_oids` are in scope even if it omits them."""
        text = sql.lower()

        def has_name(name: str) -> bool:
            name = name.lower()
            return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))

        return any(map(has_name, self.relations.values())) or any(
            (oid in table_oids or has_name(table.name))
            and any(map(has_name, table.hidden.values()))
            for oid, table in self.restricted_tables.items()
        )


class DenyRules:
    """`A.B` is both SCHEMA.TABLE and TABLE.COLUMN. One instance serves all databases."""

    def __init__(self, rules: Sequence[str]) -> None:
        self.rules = rules
        self._matches_by_database: dict[str, frozenset[str]] = {}
        relation_rules = [
            {"rule": rule, "pattern": _to_like_pattern(rule), "is_qualified": "." in rule}
            for rule in rules
        ]
        column_rules = [
            dict(
                zip(("rule", "in_schema", "in_table", "pattern"), [rule, *parts[-3:]], strict=True)
            )
            for rule in rules
            if len(parts := ["%", *map(_to_like_pattern, split_outside_quotes(rule, "."))])
            in (3, 4)
        ]
        self.queries = [
            Command(sql, [json.dumps(parameter, ensure_ascii=False)])
            for sql, parameter in (
                (_HIDDEN_RELATIONS, relation_rules),
                (_HIDDEN_COLUMNS, column_rules),
            )
            if parameter
        ]

    def resolve_objects(self, database: str, results: Sequence[list[Record]]) -> HiddenObjects:
        """Read the results of `queries`. Fail if a rule without wildcards has matched nowhere."""
        if not results:
            return HiddenObjects()
        record = {key: value for (row,) in results for key, value in row.items()}
        matched_rules = frozenset(rule for (row,) in results for rule in row["rules"])
        self._matches_by_database[database] = matched_rules
        matched_anywhere = frozenset().union(*self._matches_by_database.copy().values())
        for rule in self.rules:
            if rule not in matched_anywhere and not re.search("[*?]", rule):
                raise UnmatchedDenyRuleError(
                    f"--deny {rule} matches no schema, table or column in any configured database, "
                    "so no query is run. The operator must correct or remove it. "
                    "A column is written TABLE.COLUMN or *.COLUMN."
                )
        tables = {table["oid"]: _parse_table(table) for table in record.get("tables", ())}
        return HiddenObjects(
            record["names"] or {},
            tables,
            record.get("derived", ()),
            matched_rules,
            record["schemas"],
        )


def _parse_table(record: Record) -> RestrictedTable:
    hidden = {number: name for number, name, _, is_hidden in record["columns"] if is_hidden}
    readable = {name: quoted for _, name, quoted, is_hidden in record["columns"] if not is_hidden}
    return RestrictedTable(record["name"], record["label"], hidden, readable)


def _to_like_pattern(glob: str) -> str:
    escaped = re.sub(r"[\\%_]", r"\\\g<0>", glob.replace('"', ""))
    return escaped.replace("*", "%").replace("?", "_")
