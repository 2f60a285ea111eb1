"""Workflows that the user can start from the host's prompt menu."""

from toolcrib_shared import Call, prompt

from .resources import complete_name
from .state import PostgresState


def _format_database_hint(database: str | None) -> str:
    return f' Pass database="{database}" to each tool.' if database else ""


@prompt(complete=complete_name)
def answer_question(call: Call[PostgresState], question: str, database: str | None = None) -> str:
    """Answer a business question from the data."""
    return f"""Answer this from the database: {question}

1. Find the tables with list_tables, and read them with describe_table.\
{_format_database_hint(database)}
2. Look at the values of any status or type column before you filter on it.
3. Compute the answer in SQL. Make sure that no join multiplies rows, and mind NULLs, time zones \
and periods that are not over yet. Never total rows from a truncated result.
4. Give the answer in plain words first, then what you assumed, then the SQL. \
Draw a trend or a comparison with chart_query."""


@prompt(complete=complete_name)
def tune_query(call: Call[PostgresState], sql: str, database: str | None = None) -> str:
    """Find out why a query is slow, and what would help."""
    return f"""Make this query faster without changing its result:

{sql}

1. Run explain_query with analyze.{_format_database_hint(database)} Find where the time goes, \
and where estimated and actual rows differ most.
2. See the existing indexes with describe_table, and stale statistics with check_health.
3. Try advise_indexes, and test your own ideas with hypothetical_indexes or a rewritten query.
4. Report the cause, the change and the plans before and after. You cannot change the database, \
so give any statement for an administrator to run, with CONCURRENTLY for an index."""


PROMPTS = [answer_question, tune_query]
