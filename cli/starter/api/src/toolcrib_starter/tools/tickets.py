"""Tools that list and create tickets."""

from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Quoted, Range, one_line, tool
from toolcrib_shared.upstream import Batch, Json, ListItem, fill_from_batches

from ..client import HelpdeskClient


def format_ticket(ticket: Json) -> Quoted:
    """Format one row. Customers write the title, so it is marked as untrusted."""
    return Quoted(one_line(f"#{ticket['id']} {ticket['title']} | {ticket['status']}"))


@tool(Effect.READ, paged=True)
async def list_tickets(
    call: Call[HelpdeskClient],
    status: Literal["open", "closed"] = "open",
    limit: Annotated[int, Range(1, 100)] = 30,
) -> str:
    """List support tickets."""

    async def fetch_batch(page_token: str | None) -> Batch:
        params = {"status": status, "limit": limit, "page_token": page_token}
        body = await call.state.send_request("GET", "tickets", params=params)
        items = [ListItem(ticket["id"].text, format_ticket(ticket)) for ticket in body["tickets"]]
        return Batch(items, body["next_page_token"].text)

    result = await fill_from_batches(call.page, fetch_batch, limit, "more tickets")
    return result or f"No ticket is {status}."


@tool(Effect.WRITE)
async def create_ticket(call: Call[HelpdeskClient], title: str, body: str = "") -> str:
    """Create a support ticket."""
    ticket = await call.state.send_request("POST", "tickets", json={"title": title, "body": body})
    return f"Created #{ticket['id']}."


TOOLS = [list_tickets, create_ticket]
