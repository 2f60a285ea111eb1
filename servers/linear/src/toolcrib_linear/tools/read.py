"""Tools that search and read tickets."""

from functools import partial
from typing import Annotated

from toolcrib_shared import Call, Effect, Range, tool
from toolcrib_shared.upstream import fill_from_batches

from ..api import queries
from ..formatting import Priority, iter_ticket_pieces
from ..operations.names import fetch_teams
from ..operations.search import TicketSearch
from ..operations.tickets import fetch_comments, fetch_ticket
from ..state import Workspace
from .arguments import ASSIGNEE_HELP, TicketArgument


@tool(Effect.READ, paged=True)
async def search_tickets(
    call: Call[Workspace],
    query: Annotated[str | None, "Words in the title, description or comments."] = None,
    team: Annotated[str | None, "A key or name."] = None,
    state: Annotated[str, "open, closed, all or a state's name."] = "open",
    assignee: Annotated[str | None, ASSIGNEE_HELP] = None,
    label: str | None = None,
    project: str | None = None,
    priority: Priority | None = None,
    since: Annotated[str | None, "Updated since, such as 2026-01-31 or 2 weeks ago."] = None,
    limit: Annotated[int, Range(1, 100)] = 30,
) -> str:
    """Search Linear tickets (issues). Without query, list them, most recently updated first."""
    search = TicketSearch(call.state, query, team, state, assignee, label, project, priority, since)
    fetch_batch = partial(search.fetch_batch, await search.build_filter(), limit)
    if result := await fill_from_batches(call.page, fetch_batch, limit, "more tickets"):
        return result
    if call.state.team_keys:
        await fetch_teams(call.state)  # Raises if --team is misspelt.
    if state.lower() == "open":
        return 'No open ticket matches. Pass state="all" to include closed ones.'
    return "No ticket matches. Archived tickets are not searched."


@tool(Effect.READ, paged=True)
async def get_ticket(call: Call[Workspace], ticket: TicketArgument) -> str:
    """Read a ticket with its description, comments, links, related tickets and git branch name."""
    details = await fetch_ticket(call.state, ticket, queries.TICKET_DETAILS)
    comments = await fetch_comments(call.state, details)
    pieces = iter_ticket_pieces(details, comments, call.state.is_ticket_allowed)
    return call.page.fill(pieces, "the rest of the ticket and its comments")


TOOLS = [search_tickets, get_ticket]
