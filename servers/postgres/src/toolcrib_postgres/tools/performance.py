"""Tools that diagnose slow queries and database health."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from toolcrib_shared import Call, Effect, Quoted, Range, ToolError, clipped, tool

from ..db.transaction import ReadOnlyTransaction
from ..performance import health_checks
from ..performance.explain import HYPOPG_INSTALL_HINT, Hypopg, fetch_plan_lines, validate_for_plan
from ..performance.formatting import format_records
from ..performance.index_advisor import recommend_indexes
from ..performance.top_queries import SortOrder, fetch_top_statements
from ..state import PostgresState
from ..validation import ValidatedQuery, validate_index

MAX_QUERIES = 10
MAX_QUERY_CHARS = 1500


@tool(Effect.READ)
def explain_query(
    call: Call[PostgresState],
    sql: str,
    analyze: Annotated[bool, "Run it, for actual times and rows."] = False,
    hypothetical_indexes: Annotated[Sequence[str], "Each as CREATE INDEX ON t (a, b)."] = (),
    database: str | None = None,
) -> str:
    """Show a query's plan. Without analyze, it may have $1 placeholders."""

    def build_lines(transaction: ReadOnlyTransaction) -> list[str]:
        query = validate_for_plan(transaction, sql)
        if analyze and (hypothetical_indexes or query.parameter_count):
            raise ToolError(
                "analyze runs the query, so it accepts no hypothetical_indexes or placeholders."
            )
        if hypothetical_indexes:
            if (hypopg := Hypopg.find_extension(transaction)) is None:
                raise ToolError(HYPOPG_INSTALL_HINT)
            for definition in hypothetical_indexes:
                hypopg.create_index(validate_index(transaction, definition))
        return fetch_plan_lines(transaction, query, "ANALYZE, BUFFERS" if analyze else "COSTS")

    return call.page.fill(
        [Quoted(line) for line in call.state.get_pool(database).run_transaction(build_lines)]
    )


@tool(Effect.READ)
def advise_indexes(
    call: Call[PostgresState],
    queries: Annotated[Sequence[str], "Default: the slowest by total time."] = (),
    database: str | None = None,
) -> str:
    """Suggest indexes, each checked against the planner. Creates nothing."""
    if len(queries) > MAX_QUERIES:
        raise ToolError(f"Pass at most {MAX_QUERIES} queries, not {len(queries)}.")

    def build_lines(transaction: ReadOnlyTransaction) -> list[str]:
        if queries:
            return recommend_indexes(
                transaction, [validate_for_plan(transaction, sql) for sql in queries]
            )
        slowest = _find_slowest_reads(transaction)
        query_lines = [
            f"query {n}: {clipped(q.sql, MAX_QUERY_CHARS)}" for n, q in enumerate(slowest, 1)
        ]
        return [
            *recommend_indexes(transaction, slowest),
            "Of the slowest, these reads could be planned:",
            *query_lines,
        ]

    return call.page.fill(
        [Quoted(line) for line in call.state.get_pool(database).run_transaction(build_lines)]
    )


def _find_slowest_reads(transaction: ReadOnlyTransaction) -> list[ValidatedQuery]:
    queries: list[ValidatedQuery] = []
    for statement in fetch_top_statements(transaction, "total_time", 5 * MAX_QUERIES):
        with suppress(ToolError):  # A write, or SQL that is not valid with $1 for its constants.
            if (
                len(queries) < MAX_QUERIES
                and (query := validate_for_plan(transaction, statement["query"])).tables
            ):
                fetch_plan_lines(transaction, query, "COSTS")
                queries.append(query)
    if not queries:
        raise ToolError(
            "None of the slowest statements is a read that can be planned. Pass queries."
        )
    return queries


@tool(Effect.READ)
def top_queries(
    call: Call[PostgresState],
    sort_by: SortOrder = "total_time",
    limit: Annotated[int, Range(1, 100)] = 10,
    database: str | None = None,
) -> str:
    """List the most expensive statements, from pg_stat_statements."""
    rows = call.state.get_pool(database).run_transaction(
        lambda transaction: fetch_top_statements(transaction, sort_by, limit)
    )
    if not rows:
        return "pg_stat_statements has recorded nothing in this database yet."
    lines = format_records(rows, MAX_QUERY_CHARS)
    return call.page.fill([Quoted(line) for line in lines])


@tool(Effect.READ)
def check_health(
    call: Call[PostgresState], only: health_checks.Area | None = None, database: str | None = None
) -> str:
    """Check for blocking, replica lag, overdue vacuum, index problems and full sequences."""
    lines = call.state.get_pool(database).run_transaction(
        lambda transaction: list(health_checks.iter_health_report(transaction, only))
    )
    return call.page.fill([Quoted(line) for line in lines])


TOOLS = [explain_query, advise_indexes, top_queries, check_health]
