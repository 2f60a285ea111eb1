"""Fetches single tickets, checking each against the team allowlist."""

import re

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.upstream import Json

from ..api import queries
from ..api.client import get_next_cursor
from ..state import Workspace
from .names import is_uuid

_IDENTIFIER = re.compile(
    r"(?:https?://[^/]+/[^/]+/issue/)?([A-Za-z0-9]{1,20}-\d{1,10})(?:[/?#].*)?"
)


def parse_identifier(value: str) -> str | None:
    """Return the identifier or UUID in a ticket's reference or URL, if it is one."""
    value = value.strip()
    match = _IDENTIFIER.fullmatch(value)
    return match[1].upper() if match else value if is_uuid(value) else None


async def fetch_ticket(
    workspace: Workspace, reference: str, document: str = queries.TICKET_SUMMARY
) -> Json:
    if not (identifier := parse_identifier(reference)):
        raise ToolError(
            f"A ticket is an identifier such as ENG-123, or its URL, not {reference[:100]!r}."
        )
    try:
        ticket = (await workspace.client.execute_operation(document, id=identifier))["issue"]
    except ToolError as error:
        if error.code != "not_found":
            raise
        ticket = Json()
    if not workspace.is_ticket_allowed(ticket):
        raise NotFound(f"No accessible ticket is {identifier}. Call search_tickets to find it.")
    return ticket


async def fetch_comments(workspace: Workspace, ticket: Json) -> list[Json]:
    """Return all comments of a ticket that was fetched with its first page of them."""
    comments = list(ticket["comments.nodes"])
    if after := get_next_cursor(ticket["comments"]):
        comments += await workspace.client.fetch_all_nodes(
            queries.TICKET_COMMENTS, "issue.comments", id=ticket["id"].text, after=after
        )
    return sorted(comments, key=lambda comment: comment["createdAt"].text)


async def find_linked_ticket(workspace: Workspace, url: str) -> Json | None:
    attachments = await workspace.client.fetch_all_nodes(
        queries.LINKED_TICKETS, "attachmentsForURL", url=url
    )
    tickets = (attachment["issue"] for attachment in attachments)
    return next((t for t in tickets if workspace.is_ticket_allowed(t) and not t["trashed"]), None)
