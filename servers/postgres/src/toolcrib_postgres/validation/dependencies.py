"""Breadth-first resolution of the functions, relations and types that SQL depends on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..db.types import Record
from .catalog import CASTS, Catalog, Lookup, LookupKind
from .references import WHOLE_ROW, FunctionCall, RelationReference, SqlReferences


@dataclass(frozen=True)
class Scope:
    """The context in which a piece of SQL runs."""

    path: tuple[str, ...]
    chain: tuple[str, ...] = ()
    """The chain of views, functions and other objects from the caller's statement to here."""
    is_caller_sql: bool = True
    """Whether the caller wrote the SQL, as opposed to the owner of a database object."""
    in_policy: bool = False
    """A row policy may read hidden data, since it returns none of it."""
    is_materialized: bool = False
    """A materialized view's query does not run, so only the data that it copied matters."""
    is_certain: bool = True
    """False if a name in the chain is ambiguous."""
    view: str | None = None

    def enter_object(self, step: str) -> "Scope":
        return replace(self, chain=(*self.chain, step), is_caller_sql=False, view=None)


class PendingReferences(NamedTuple):
    references: SqlReferences
    scope: Scope


@dataclass(frozen=True)
class Dependency:
    kind: LookupKind
    oid: str
    scope: Scope
    columns: frozenset[int] = frozenset()
    calls: Sequence[FunctionCall] = ()
    """The function calls in the same SQL text."""
    references: Sequence[RelationReference] = ()
    """The references that named this relation. Empty if it was referenced by OID."""
    record: Record = field(default_factory=dict)

    @property
    def label(self) -> str:
        is_built_in = self.record["schema"] == "pg_catalog"
        return ("" if is_built_in else self.record["schema"] + ".") + str(self.record["name"])


def resolve_dependencies(
    catalog: Catalog, pending: Sequence[PendingReferences]
) -> list[Dependency]:
    """Resolve `pending` to the dependencies that need a check, in at most two round trips."""
    catalog.load_records(lookup for source in pending for lookup in _iter_name_lookups(source))
    dependencies = [
        dependency
        for source in pending
        for dependencies in (
            _iter_oid_dependencies(source),
            _iter_named_types(catalog, source),
            _iter_named_relations(catalog, source),
            _iter_named_functions(catalog, source),
        )
        for dependency in dependencies
    ]
    lookups = [Lookup(dependency.kind, dependency.oid) for dependency in dependencies]
    results = catalog.load_records(lookups)
    return [
        replace(dependency, record=record)
        for dependency, lookup in zip(dependencies, lookups, strict=True)
        for record in results[lookup]
    ]


def _iter_name_lookups(source: PendingReferences) -> Iterator[Lookup]:
    references, scope = source
    yield from (Lookup("type_name", name) for name in references.types)
    yield from (Lookup("function_name", call.name) for call in references.calls)
    yield from _list_operator_lookups(references)
    for relation in references.relations:
        yield from _list_relation_lookups(relation, scope)


def _list_operator_lookups(references: SqlReferences) -> list[Lookup]:
    lookups = [Lookup("operator", name) for name in references.operators]
    return [*lookups, CASTS] if lookups else []


def _list_relation_lookups(relation: RelationReference, scope: Scope) -> list[Lookup]:
    schemas = [relation.schema] if relation.schema else dict.fromkeys(scope.path)
    return [Lookup("relation_name", relation.name, schema) for schema in schemas]


def _iter_oid_dependencies(source: PendingReferences) -> Iterator[Dependency]:
    references, scope = source
    for oid in sorted(references.type_oids):
        yield Dependency("type", oid, scope)
    for oid, columns in references.relation_oids.items():
        yield Dependency("relation", oid, scope, frozenset(columns))
    for oid in sorted(references.function_oids):
        yield Dependency("function", oid, scope, calls=references.source_calls)


def _iter_named_types(catalog: Catalog, source: PendingReferences) -> Iterator[Dependency]:
    for name in sorted(source.references.types):
        for row in catalog.results[Lookup("type_name", name)]:
            yield Dependency("type", row["oid"], source.scope)


def _iter_named_functions(catalog: Catalog, source: PendingReferences) -> Iterator[Dependency]:
    references, scope = source
    calls_by_name = defaultdict(list)
    for call in references.calls:
        calls_by_name[call.name].append(call)
    for name, candidates in calls_by_name.items():
        for row in catalog.results[Lookup("function_name", name)]:
            if calls := [call for call in candidates if _can_resolve_to(call, row, scope.path)]:
                is_certain = scope.is_certain and any(call.is_certain for call in calls)
                call_scope = replace(scope, is_certain=is_certain)
                yield Dependency("function", row["oid"], call_scope, calls=calls)
    for lookup in sorted(_list_operator_lookups(references)):
        for row in catalog.results[lookup]:
            yield Dependency("function", row["oid"], replace(scope, is_certain=False))


def _can_resolve_to(call: FunctionCall, function: Record, path: Sequence[str]) -> bool:
    if function["schema"] not in ([call.schema] if call.schema else path):
        return False
    if call.arguments is None:
        return True
    argument_count, max_count = len(call.arguments), function["max_arguments"]
    return function["min_arguments"] <= argument_count and (
        max_count is None or argument_count <= max_count
    )


def _iter_named_relations(catalog: Catalog, source: PendingReferences) -> Iterator[Dependency]:
    references, scope = source
    hidden = catalog.session.hidden
    relations_by_name = defaultdict(list)
    for relation in references.relations:
        relations_by_name[relation.schema, relation.name].append(relation)
    for (_, name), relations in relations_by_name.items():
        lookups = _list_relation_lookups(relations[0], scope)
        rows = [row for lookup in lookups for row in catalog.results[lookup]]
        # A function's search path is approximate, so every match counts inside one.
        for row in rows if scope.chain else rows[:1]:
            oid = row["oid"]
            may_copy_hidden_data = row["kind"] == "m" and hidden.matched_rules
            has_hidden_data = oid in hidden.relations or oid in hidden.restricted_tables
            if not row["is_plain"] or has_hidden_data or may_copy_hidden_data:
                is_certain = scope.is_certain and name not in references.ctes
                relation_scope = replace(scope, is_certain=is_certain)
                yield Dependency(
                    "relation", oid, relation_scope, frozenset([WHOLE_ROW]), references=relations
                )
