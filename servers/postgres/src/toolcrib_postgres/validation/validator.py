"""The validation steps in order: statement type, dependencies, then PostgreSQL's own analysis.

The dependency check runs twice. A dry run on the records of earlier transactions predicts the
lookups, so that all of them fit in one round trip. The real run sees only this transaction's
records, and fetches any that the dry run did not predict.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from toolcrib_shared import ToolError

from ..catalog.error_hints import add_error_hint
from ..db.errors import SqlError
from ..db.transaction import DescribeRequest, ReadOnlyTransaction
from ..db.types import Column, Description
from .catalog import (
    REQUIRE_SAFE_DOMAINS,
    Catalog,
    Lookup,
    LookupResults,
    group_lookup_rows,
    iter_lookup_queries,
)
from .dependency_checker import DependencyChecker, QueryRejectedError
from .references import (
    RelationReference,
    SqlReferences,
    collect_resolved_references,
    collect_syntax_references,
)
from .statement_type import (
    Statement,
    StatementType,
    parse_read_only_statement,
    parse_single_statement,
)
from .view_redaction import redact_system_views

MAX_PARAMETERS = 65535
_VECTOR_TYPES = [Lookup("type_name", name) for name in ("vector", "halfvec", "sparsevec")]


@dataclass(frozen=True)
class ValidatedQuery:
    """A statement that passed validation."""

    sql: str
    type: StatementType
    columns: list[Column]
    parameter_count: int
    tables: list[str]
    row_security_tables: Mapping[str, bool]
    """The tables whose rows a policy may filter, and whether it is known to."""
    vector_types: Mapping[int, str]
    """The names of pgvector's types, by OID."""


def validate_query(transaction: ReadOnlyTransaction, sql: str) -> ValidatedQuery:
    statement = parse_read_only_statement(sql)
    references = collect_syntax_references(statement.tree)
    tables = [relation.name for relation in references.relations]
    if references.parameter_count > MAX_PARAMETERS:  # PostgreSQL would allocate them all.
        raise ToolError(f"Placeholders go up to ${MAX_PARAMETERS}.")
    try:
        validation = _StatementValidation(transaction, statement, references)
        checker = validation.check_dependencies()
        columns = validation.describe_columns()
    except SqlError as error:
        raise add_error_hint(transaction, error, tables) from None
    results = validation.catalog.results
    return ValidatedQuery(
        redact_system_views(transaction, statement, references.relations, checker.system_relations),
        statement.type,
        columns,
        references.parameter_count,
        tables,
        checker.row_security_tables,
        {int(row["oid"]): lookup.key for lookup in _VECTOR_TYPES for row in results[lookup]},
    )


def validate_index(transaction: ReadOnlyTransaction, sql: str) -> str:
    """Validate an index definition for hypopg, which may evaluate its expressions."""
    statement = parse_single_statement(sql)
    if "IndexStmt" not in statement.tree:
        raise ToolError("A hypothetical index has the form CREATE INDEX ON table (columns).")
    try:
        references = collect_syntax_references(statement.tree)
        _run_checker(_create_catalog(transaction, {}), references).check_columns(None)
    except QueryRejectedError as rejection:
        raise _to_public_error(rejection, "") from None
    return statement.sql


class _StatementValidation:
    def __init__(
        self, transaction: ReadOnlyTransaction, statement: Statement, references: SqlReferences
    ) -> None:
        self._transaction, self._statement, self._references = transaction, statement, references
        lookups, is_ambiguous = _predict_lookups(transaction, references)
        # Parsing runs no user code, except the checks of a domain inside a container literal.
        request = DescribeRequest(
            statement.sql,
            needs_parse_tree=is_ambiguous and statement.type is StatementType.SELECT,
            precondition=REQUIRE_SAFE_DOMAINS if references.has_container_literal else None,
        )
        results, self._description = _fetch_lookups(
            transaction, {*lookups, *_VECTOR_TYPES}, request
        )
        self._has_parse_tree = request.needs_parse_tree
        self.catalog = _create_catalog(transaction, results)

    def check_dependencies(self) -> DependencyChecker:
        """Check dependencies by name, and again by OID if a rejected name is ambiguous."""
        try:
            checker = _run_checker(self.catalog, self._references)
        except QueryRejectedError as rejection:
            if rejection.is_certain or not (resolved := self._resolve_references()):
                raise _to_public_error(rejection, self._statement.sql) from None
            try:
                return _run_checker(self.catalog, resolved)
            except QueryRejectedError as confirmed:
                cause = rejection if rejection.hidden_name else confirmed
                raise _to_public_error(cause, self._statement.sql) from None
        if checker.ambiguous_tables:
            checker.check_columns(self._resolve_references())
        return checker

    def describe_columns(self) -> list[Column]:
        sql = self._statement.sql
        description = self._description or self._transaction.describe_statement(sql)
        if description.error:
            description.error.sql = sql
            raise description.error
        return description.columns

    def _resolve_references(self) -> SqlReferences | None:
        """Return the exact overloads, operators, casts and columns that PostgreSQL resolves."""
        description = self._description
        if not (description and self._has_parse_tree):
            # Parsing a constant can run a domain's checks.
            _run_checker(self.catalog, SqlReferences(types=self._references.types))
            query = self._statement.sql.encode()[self._statement.find_query_offset() :].decode()
            description = self._transaction.describe_statement(query, needs_parse_tree=True)
        if description.error:
            # The error could reveal a hidden table's columns.
            hidden_names = self.catalog.session.hidden.relations.values()
            if not any(relation.name in hidden_names for relation in self._references.relations):
                self.describe_columns()
            return None
        if not description.parse_tree.startswith("{QUERY"):
            return None
        resolved = collect_resolved_references([description.parse_tree])
        resolved.source_calls = self._references.calls
        return resolved


def _run_checker(catalog: Catalog, references: SqlReferences) -> DependencyChecker:
    checker = DependencyChecker(catalog)
    checker.check_dependencies(references)
    return checker


def _predict_lookups(
    transaction: ReadOnlyTransaction, references: SqlReferences
) -> tuple[Collection[Lookup], bool]:
    """Return the lookups of a dry run, and whether it needed PostgreSQL to resolve a name."""
    history = transaction.history

    def read_history(lookups: Collection[Lookup]) -> LookupResults:
        return {lookup: history.records.get(lookup, []) for lookup in lookups}

    catalog = Catalog(history.session, transaction.policy, read_history)
    try:
        checker = _run_checker(catalog, references)
    except ToolError as error:
        return catalog.results, isinstance(error, QueryRejectedError) and not error.is_certain
    return catalog.results, bool(checker.ambiguous_tables)


def _create_catalog(transaction: ReadOnlyTransaction, results: LookupResults) -> Catalog:
    def fetch_missing(lookups: Collection[Lookup]) -> LookupResults:
        return _fetch_lookups(transaction, lookups, None)[0]

    return Catalog(transaction.session, transaction.policy, fetch_missing, results)


def _fetch_lookups(
    transaction: ReadOnlyTransaction, lookups: Collection[Lookup], request: DescribeRequest | None
) -> tuple[LookupResults, Description | None]:
    queries = dict(iter_lookup_queries(lookups))
    rows, description = transaction.fetch_and_describe(list(queries.values()), request)
    results = group_lookup_rows(lookups, queries, rows)
    for lookup, records in results.items():
        if records:
            transaction.history.records[lookup] = records
        else:  # Omitting empty results bounds the history by the size of the catalog.
            transaction.history.records.pop(lookup, None)
    return results, description


def _to_public_error(rejection: QueryRejectedError, sql: str) -> ToolError:
    if rejection.hidden_name:
        return _build_undefined_table_error(rejection.hidden_name, sql)
    return rejection


def _build_undefined_table_error(reference: RelationReference, sql: str) -> SqlError:
    """Build the error that PostgreSQL returns for a relation that does not exist."""
    name = ".".join(filter(None, (reference.schema, reference.name)))
    position = len(sql.encode()[: reference.location].decode()) + 1
    return SqlError("42P01", f'relation "{name}" does not exist', position=position, sql=sql)
