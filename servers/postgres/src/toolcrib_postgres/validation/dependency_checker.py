"""The second validation step: a check of every function and relation that a statement uses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NoReturn

from toolcrib_shared import ToolError, checkpoint

from ..db.deny_rules import RestrictedTable
from ..db.transaction import parse_search_path
from ..db.types import Record
from . import rules
from .catalog import Catalog, Lookup
from .dependencies import Dependency, PendingReferences, Scope, resolve_dependencies
from .function_bodies import UnsafeFunctionError, collect_body_references
from .parser import parse_sql
from .references import (
    FIRST_USER_OID,
    WHOLE_ROW,
    FunctionCall,
    RelationReference,
    SqlReferences,
    collect_resolved_references,
    collect_syntax_references,
)
from .statement_type import parse_read_only_statement

MAX_DEPTH = 200


class QueryRejectedError(ToolError):
    def __init__(
        self, message: str, is_certain: bool, hidden_name: RelationReference | None = None
    ) -> None:
        super().__init__(message)
        self.is_certain = is_certain
        self.hidden_name = hidden_name
        """The statement's own reference to a hidden relation, if that is the cause."""


class DependencyChecker:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._session = catalog, catalog.session
        self._seen: set[object] = set()
        self.system_relations: dict[str, Record] = {}
        """The system relations that the statement reads directly, which may need redaction."""
        self.row_security_tables: dict[str, bool] = {}
        """The tables whose rows a policy may filter, and whether it is known to."""
        self.ambiguous_tables: dict[str, RestrictedTable] = {}
        """The tables whose hidden columns the caller's own SQL may read. See `check_columns`."""

    def check_dependencies(self, references: SqlReferences) -> None:
        """Raise QueryRejectedError unless every transitive dependency is read-only."""
        pending = [PendingReferences(references, Scope(self._session.search_path))]
        checks = {
            "function": self._check_function,
            "relation": self._check_relation,
            "type": self._check_type,
        }
        for _ in range(MAX_DEPTH):
            checkpoint()
            dependencies = resolve_dependencies(self._catalog, pending)
            pending = [source for item in dependencies for source in checks[item.kind](item)]
            if not pending:
                return
        raise ToolError(f"Rejected: views and functions nest more than {MAX_DEPTH} deep here.")

    def check_columns(self, resolved: SqlReferences | None) -> None:
        """Check `ambiguous_tables` against the resolved statement. Without one, reject them."""
        for oid, table in self.ambiguous_tables.items():
            columns = resolved.relation_oids.get(oid, set()) if resolved else {WHOLE_ROW}
            if not columns.isdisjoint([WHOLE_ROW, *table.hidden]):
                _reject_hidden_column("this query reads", table, is_certain=True)

    def _is_new(self, dependency: Dependency) -> bool:
        scope, seen_count = dependency.scope, len(self._seen)
        self._seen.add(
            (
                dependency.kind,
                dependency.oid,
                frozenset(scope.path),
                scope.in_policy,
                scope.is_materialized,
                bool(scope.chain),
            )
        )
        return len(self._seen) > seen_count

    def _check_type(self, dependency: Dependency) -> Iterator[PendingReferences]:
        """Follow a type's constraints, which run when a value of a domain is created."""
        if self._is_new(dependency):
            references = collect_resolved_references(dependency.record["checks"])
            references.type_oids.update(dependency.record["parts"])
            yield PendingReferences(
                references, dependency.scope.enter_object(f"type {dependency.record['name']}")
            )

    def _check_function(self, dependency: Dependency) -> Iterator[PendingReferences]:
        function = dependency.record
        if self._catalog.policy.is_function_allowed(function["schema"], function["name"]):
            return
        if function["is_overloaded"]:
            dependency = replace(dependency, scope=replace(dependency.scope, is_certain=False))
        is_built_in = int(dependency.oid) < FIRST_USER_OID
        try:
            if is_built_in or function["language"] in ("c", "internal"):
                yield from self._check_compiled_function(
                    dependency, is_alias=not is_built_in and bool(function["helpers"])
                )
            elif function["language"] not in ("sql", "plpgsql"):
                raise UnsafeFunctionError(
                    f"is written in {function['language']}, which cannot be checked"
                )
            if not is_built_in and self._is_new(dependency):
                yield from self._follow_definition(dependency)
        except UnsafeFunctionError as error:
            if dependency.scope.is_materialized:
                return
            hint = f"The operator can allow it with --allow-function {dependency.label}."
            _reject_query(f"{dependency.label}() {error}", dependency.scope, hint)

    def _check_compiled_function(
        self, dependency: Dependency, is_alias: bool
    ) -> Iterator[PendingReferences]:
        name, symbol = dependency.record["name"], dependency.record["source"]
        returns_statements = symbol in rules.STATEMENT_TEXT_SYMBOLS or name == "pg_stat_statements"
        if symbol in rules.REJECTED_SYMBOLS:
            raise UnsafeFunctionError(rules.REJECTED_SYMBOLS[symbol])
        if returns_statements and dependency.scope.is_caller_sql:
            raise UnsafeFunctionError(
                "returns SQL that may contain passwords; the views pg_stat_activity and "
                "pg_stat_statements return it redacted"
            )
        if symbol in rules.SQL_ARGUMENTS:
            yield from self._check_sql_arguments(dependency, rules.SQL_ARGUMENTS[symbol])
        elif dependency.record["is_volatile"] and not is_alias and not rules.is_read_only(name):
            raise UnsafeFunctionError(rules.describe_side_effect(name))

    def _follow_definition(self, dependency: Dependency) -> Iterator[PendingReferences]:
        function, scope = dependency.record, dependency.scope.enter_object(f"{dependency.label}()")
        stored = collect_resolved_references(function["trees"])
        stored.function_oids.update(function["helpers"])
        stored.type_oids.update(function["domains"])
        yield PendingReferences(stored, scope)
        if function["language"] in ("sql", "plpgsql"):
            path = scope.path
            for setting in function["settings"] or ():
                if setting.startswith("search_path="):
                    path = (
                        "pg_catalog",
                        *parse_search_path(setting.partition("=")[2], self._session.user),
                    )
            if function["runs_as"]:  # Its "$user" is the owner.
                path = (*path, function["runs_as"])
            body = collect_body_references(function["language"], function["source"])
            yield PendingReferences(body, replace(scope, path=path))

    def _check_sql_arguments(
        self, dependency: Dependency, templates: dict[int, str]
    ) -> Iterator[PendingReferences]:
        calls = [
            call
            for call in self._find_sibling_calls(dependency)
            if call.name == dependency.record["name"]
        ]
        texts = [
            (dict(enumerate(call.arguments or ())).get(index), template)
            for call in calls
            for index, template in templates.items()
        ]
        if not texts or any(text is None for text, _ in texts):
            raise UnsafeFunctionError(
                "runs SQL passed as text, which can be checked only as a plain string constant"
            )
        scope = replace(
            dependency.scope.enter_object(f"{dependency.label}()"),
            is_caller_sql=dependency.scope.is_caller_sql,
        )
        for text, template in texts:
            yield PendingReferences(
                collect_syntax_references(parse_read_only_statement(template.format(text)).tree),
                scope,
            )

    def _find_sibling_calls(self, dependency: Dependency) -> Sequence[FunctionCall]:
        if dependency.scope.view is None:
            return dependency.calls
        lookup = Lookup("view", dependency.scope.view)
        views = self._catalog.load_records([lookup])[lookup]
        trees = (tree for view in views for tree in parse_sql(view["sql"]))
        return collect_syntax_references(*trees).calls

    def _check_relation(self, dependency: Dependency) -> Iterator[PendingReferences]:
        relation, scope = dependency.record, dependency.scope
        if not scope.in_policy:
            self._check_hidden_data(dependency)
        if scope.is_materialized and relation["system_columns"]:
            return
        if relation["kind"] == "t":
            _reject_query(
                f"{dependency.label} contains raw values of another table",
                scope,
                "Query that table.",
            )
        if relation["system_columns"] and not self._check_system_relation(dependency):
            return
        self._record_row_security(dependency)
        if not self._is_new(dependency):
            return
        is_materialized = scope.is_materialized or relation["kind"] == "m"
        if relation["tree"] and (not is_materialized or self._session.hidden.matched_rules):
            inner_scope = replace(
                scope.enter_object(f"view {dependency.label}"),
                view=dependency.oid,
                is_materialized=is_materialized,
            )
            references = collect_resolved_references([relation["tree"]])
            # Before version 16, a view refers to itself.
            references.relation_oids.pop(dependency.oid, None)
            yield PendingReferences(references, inner_scope)
        # Inside a view or a function, another role's policies may be the ones that apply.
        if relation["policies"] and (relation["is_restricted"] or scope.chain):
            inner_scope = replace(
                scope.enter_object(f"a policy on {dependency.label}"), in_policy=True
            )
            yield PendingReferences(collect_resolved_references(relation["policies"]), inner_scope)
        parts = SqlReferences(relation_oids={oid: set() for oid in relation["children"]})
        parts.function_oids.update(filter(None, [relation["handler"]]))
        yield PendingReferences(parts, scope.enter_object(f"table {dependency.label}"))

    def _check_hidden_data(self, dependency: Dependency) -> None:
        scope, hidden = dependency.scope, self._session.hidden
        reader = scope.chain[0] if scope.chain else "this query"
        if dependency.oid in hidden.relations:
            message = f"Rejected: {reader} reads data that is not accessible."
            reference = None if scope.chain else next(iter(dependency.references), None)
            raise QueryRejectedError(message, scope.is_certain, reference)
        table = hidden.restricted_tables.get(dependency.oid)
        if not table or not _may_read_hidden_column(dependency, table):
            return
        if dependency.references and not scope.chain:
            self.ambiguous_tables[dependency.oid] = table
        else:
            subject = f"{reader} {'may read' if dependency.references else 'reads'}"
            _reject_hidden_column(subject, table, scope.is_certain)

    def _record_row_security(self, dependency: Dependency) -> None:
        relation, scope = dependency.record, dependency.scope
        if scope.in_policy or scope.is_materialized:
            return
        if scope.chain and relation["has_row_security"]:
            self.row_security_tables.setdefault(dependency.label, False)
        elif relation["is_restricted"]:
            self.row_security_tables[dependency.label] = True

    def _check_system_relation(self, dependency: Dependency) -> bool:
        """Reject a read of secrets. Return whether the relation's dependencies need a check."""
        name, scope = dependency.record["name"], dependency.scope
        if not scope.chain:
            self.system_relations[name] = dependency.record
        elif scope.is_caller_sql and name in rules.STATEMENT_TEXT_VIEWS:
            _reject_query(
                f"{name} returns SQL that may contain passwords", scope, "Query it directly."
            )
        if column := _find_protected_column(dependency, rules.SECRET_COLUMNS):
            uncertain_scope = replace(
                scope, is_certain=scope.is_certain and not dependency.references
            )
            _reject_query(
                f"{name}.{column} contains passwords", uncertain_scope, "Name the other columns."
            )
        if scope.chain and (column := _find_protected_column(dependency, rules.SAMPLE_COLUMNS)):
            _reject_query(
                f"{name}.{column} samples every table, secrets too", scope, "Query it directly."
            )
        return name not in rules.SECRET_COLUMNS and name not in rules.SAMPLE_COLUMNS


def _may_read_hidden_column(dependency: Dependency, table: RestrictedTable) -> bool:
    if not dependency.references:
        return not dependency.columns.isdisjoint([WHOLE_ROW, *table.hidden])
    return any(
        reference.renames_columns
        or reference.usage.may_read(reference.label, table.readable, table.hidden.values())
        for reference in dependency.references
    )


def _reject_hidden_column(subject: str, table: RestrictedTable, is_certain: bool) -> NoReturn:
    readable = ", ".join(table.readable.values()) or "none"
    raise QueryRejectedError(
        f"Rejected: {subject} a column of {table.label} that is not accessible. Name only these "
        f"columns, without * or a whole-row reference: {readable}.",
        is_certain,
    )


def _find_protected_column(dependency: Dependency, protected_columns: dict[str, str]) -> str | None:
    globs = protected_columns.get(dependency.record["name"], "")
    for attribute_number, column in enumerate(dependency.record["system_columns"], 1):
        if dependency.columns & {attribute_number, WHOLE_ROW} and rules.matches_any_glob(
            column, globs
        ):
            return str(column)
    return None


def _reject_query(reason: str, scope: Scope, hint: str) -> NoReturn:
    route = f" It is reached through {', then '.join(scope.chain)}." if scope.chain else ""
    raise QueryRejectedError(f"Rejected: {reason}.{route} {hint}", scope.is_certain) from None
