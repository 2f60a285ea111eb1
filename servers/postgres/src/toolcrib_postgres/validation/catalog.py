"""The catalog lookups that resolve names and OIDs, and a per-statement store of their results."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ..db.policy import Policy
from ..db.transaction import Session
from ..db.types import INTERNAL_TAG, Command, Record
from .rules import REJECTED_SYMBOLS, SQL_ARGUMENTS, STATEMENT_TEXT_SYMBOLS

LookupKind = Literal[
    "function_name",
    "relation_name",
    "type_name",
    "operator",
    "function",
    "relation",
    "type",
    "view",
]


class Lookup(NamedTuple):
    kind: LookupKind
    key: str
    """A name or an OID."""
    schema: str = ""
    """For a relation name only."""


CASTS = Lookup("operator", "")
LookupResults = dict[Lookup, list[Record]]
_SPECIAL_SYMBOLS = (*REJECTED_SYMBOLS, *SQL_ARGUMENTS, *STATEMENT_TEXT_SYMBOLS)

# Most queries use only plain tables and built-in functions. The lookups by name find everything
# else and are cheap to plan; the lookups by OID run only for what they find.
_NAMED_FUNCTIONS = """SELECT proname AS key, oid, proname AS name,
    (SELECT nspname FROM pg_namespace n WHERE n.oid = pronamespace) AS schema,
    CASE prokind WHEN 'f' THEN pronargs - pronargdefaults ELSE 0 END AS min_arguments,
    CASE WHEN prokind = 'f' AND provariadic = 0 THEN pronargs END AS max_arguments
  FROM pg_proc WHERE proname = ANY($1) AND prokind <> 'p'
    AND (oid >= 16384 OR provolatile = 'v' OR prosrc = ANY($2))"""
_NAMED_RELATIONS = """SELECT relname AS key, nspname AS key_schema, c.oid, relkind AS kind,
    c.oid >= 16384 AND relkind IN ('r', 'm', 'S') AND NOT relrowsecurity AND NOT relhassubclass
    AS is_plain
  FROM pg_class c, pg_namespace n
  WHERE n.oid = relnamespace AND relname = ANY($1) AND nspname = ANY($2)"""
_NAMED_TYPES = "SELECT typname AS key, oid FROM pg_type WHERE typname = ANY($1) AND oid >= 16384"
_IMPLIED_FUNCTIONS = """SELECT oprname AS key, oprcode::oid AS oid FROM pg_operator
  WHERE oid >= 16384 AND oprname::text = ANY($1)
  UNION ALL SELECT '', castfunc FROM pg_cast WHERE oid >= 16384"""

_FUNCTIONS = """SELECT p.oid AS key, nspname AS schema, proname AS name, lanname AS language,
    prosrc AS source, proconfig AS settings, prokind = 'a' AS is_aggregate,
    provolatile = 'v' AND 'internal'::regtype <> ALL(proargtypes) AS is_volatile,
    CASE WHEN prosecdef THEN pg_get_userbyid(proowner) END AS runs_as,
    ARRAY[prosqlbody::text, proargdefaults::text] AS trees,
    ARRAY(SELECT t.oid FROM pg_type t WHERE t.oid = ANY(proargtypes::oid[] || prorettype)
      AND t.oid >= 16384 AND typtype = 'd') AS domains,
    ARRAY(SELECT unnest(ARRAY[aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn,
        aggmfinalfn])::oid FROM pg_aggregate WHERE aggfnoid = p.oid
      UNION ALL SELECT b.oid FROM pg_proc b WHERE lanname = 'internal' AND p.prokind = 'f'
        AND p.oid >= 16384 AND b.oid < 16384 AND b.prosrc = p.prosrc) AS helpers,
    EXISTS(SELECT FROM pg_proc o WHERE o.proname = p.proname AND o.oid <> p.oid
      AND greatest(o.oid, p.oid) >= 16384) AS is_overloaded
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_language l ON l.oid = prolang
  WHERE p.oid = ANY($1) AND (provolatile = 'v' OR prosrc = ANY($2) OR p.oid >= 16384
    AND (lanname <> 'c' OR proargdefaults IS NOT NULL))"""
_RELATIONS = """SELECT c.oid AS key, nspname AS schema, relname AS name, relkind AS kind,
    relrowsecurity AS has_row_security, row_security_active(c.oid) AS is_restricted,
    (SELECT ev_action::text FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1') AS tree,
    ARRAY(SELECT polqual::text FROM pg_policy WHERE polrelid = c.oid AND relrowsecurity
      AND polcmd IN ('r', '*')) AS policies,
    ARRAY(SELECT k.oid FROM pg_inherits JOIN pg_class k ON k.oid = inhrelid
      WHERE inhparent = c.oid AND (k.relkind = 'f' OR k.relhassubclass)) AS children,
    (SELECT fdwhandler FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
      JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw WHERE ftrelid = c.oid) AS handler,
    ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
      AND (c.oid < 16384 OR relname = 'pg_stat_statements') ORDER BY attnum) AS system_columns
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY($1)"""
_TYPES = """SELECT t.oid AS key, t.oid::regtype AS name,
    ARRAY(SELECT conbin::text FROM pg_constraint WHERE contypid = t.oid) AS checks,
    ARRAY(SELECT part FROM (
      SELECT typbasetype UNION SELECT typelem
      UNION SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid
      UNION SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
    ) parts(part) WHERE part >= 16384) AS parts
  FROM pg_type t WHERE t.oid = ANY($1)"""
_VIEWS = "SELECT key, pg_get_viewdef(key) AS sql FROM unnest($1::oid[]) key"
_QUERIES: dict[LookupKind, str] = {
    "function_name": _NAMED_FUNCTIONS,
    "relation_name": _NAMED_RELATIONS,
    "type_name": _NAMED_TYPES,
    "operator": _IMPLIED_FUNCTIONS,
    "function": _FUNCTIONS,
    "relation": _RELATIONS,
    "type": _TYPES,
    "view": _VIEWS,
}
REQUIRE_SAFE_DOMAINS = Command(
    f"""SELECT {INTERNAL_TAG} 1 / (NOT EXISTS(
    SELECT FROM pg_constraint, regexp_matches(conbin::text, 'funcid ([0-9]+)', 'g') match, pg_proc p
    WHERE contypid >= 16384 AND p.oid = match[1]::oid AND (provolatile = 'v' OR prosrc = ANY($1)
      OR p.oid >= 16384 AND (probin IS NULL OR proargdefaults IS NOT NULL))))::int""",
    [_SPECIAL_SYMBOLS],
)
"""Raises an error if a domain's constraint calls a function that needs a check."""


class Catalog:
    """The results of the lookups for one statement. `fetch` runs those that are missing."""

    def __init__(
        self,
        session: Session,
        policy: Policy,
        fetch: Callable[[Collection[Lookup]], LookupResults],
        results: Mapping[Lookup, list[Record]] | None = None,
    ) -> None:
        self.session, self.policy, self._fetch = session, policy, fetch
        self.results = dict(results or {})

    def load_records(self, lookups: Iterable[Lookup]) -> LookupResults:
        """Return the results so far, which include those of `lookups`."""
        if missing := {lookup for lookup in lookups if lookup not in self.results}:
            self.results |= self._fetch(missing)
        return self.results


def iter_lookup_queries(lookups: Iterable[Lookup]) -> Iterator[tuple[LookupKind, Command]]:
    """Yield one query for each kind of lookup."""
    by_kind = defaultdict(list)
    for lookup in lookups:
        by_kind[lookup.kind].append(lookup)
    for kind, group in by_kind.items():
        parameters: list[Collection[str]] = [{lookup.key for lookup in group}]
        if kind == "relation_name":
            parameters.append({lookup.schema for lookup in group})
        elif kind in ("function_name", "function"):
            parameters.append(_SPECIAL_SYMBOLS)
        yield kind, Command(_QUERIES[kind], parameters)


def group_lookup_rows(
    lookups: Iterable[Lookup], kinds: Iterable[LookupKind], rows_by_kind: Sequence[list[Record]]
) -> LookupResults:
    """Assign the rows of the queries from `iter_lookup_queries` to `lookups`."""
    results: LookupResults = {lookup: [] for lookup in lookups}
    for kind, rows in zip(kinds, rows_by_kind, strict=True):
        for row in rows:
            results.get(Lookup(kind, row["key"], row.get("key_schema", "")), []).append(row)
    return results
