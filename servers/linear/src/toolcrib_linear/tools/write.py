"""Tools that create and change tickets."""

from collections.abc import Sequence
from typing import Annotated

from toolcrib_shared import Call, Effect, ToolError, fence, tool
from toolcrib_shared.upstream import Json

from ..api import queries
from ..formatting import Priority, iter_summary_lines
from ..operations.names import resolve_team
from ..operations.tickets import fetch_ticket, find_linked_ticket
from ..operations.write import (
    TicketFields,
    apply_update,
    attach_link,
    insert_comment,
    insert_ticket,
    validate_link,
)
from ..state import Workspace
from .arguments import ASSIGNEE_HELP, TeamArgument, TicketArgument


def _format_result(message: str, workspace: Workspace, ticket: Json) -> str:
    summary = "\n".join(iter_summary_lines(ticket, workspace.is_ticket_allowed))
    return f"{message.format(ticket['identifier'])}\n{fence(summary)}"


def _require_text(argument: str, value: str) -> None:
    if not value.strip():
        raise ToolError(f"{argument} must not be blank.")


@tool(Effect.WRITE)
async def create_ticket(
    call: Call[Workspace],
    title: str,
    team: TeamArgument = None,
    description: Annotated[str | None, "Markdown."] = None,
    link: Annotated[
        str | None, "A URL to attach, such as a Sentry issue. A ticket that has it is returned."
    ] = None,
    assignee: Annotated[str | None, ASSIGNEE_HELP] = None,
    priority: Priority | None = None,
    labels: Sequence[str] = (),
    state: str | None = None,
    project: str | None = None,
    parent: str | None = None,
    due_date: str | None = None,
) -> str:
    """Create a Linear ticket (issue, bug, task), unless one already has the same link."""
    workspace = call.state
    _require_text("title", title)
    link = validate_link(link) if link else None
    if link and (existing := await find_linked_ticket(workspace, link)):
        return _format_result("Nothing was created: {} already has this link.", workspace, existing)
    fields = TicketFields(
        title=title,
        description=description,
        state=state,
        assignee=assignee,
        priority=priority,
        add_labels=labels,
        project=project,
        parent=parent,
        due_date=due_date,
    )
    ticket, is_new = await insert_ticket(
        workspace, await resolve_team(workspace, team), fields, link
    )
    if link:
        await attach_link(workspace, ticket, link)
    return _format_result(
        "Created {}." if is_new else "{} exists for this link.", workspace, ticket
    )


@tool(Effect.DESTRUCTIVE)
async def update_ticket(
    call: Call[Workspace],
    ticket: TicketArgument,
    title: str | None = None,
    description: Annotated[str | None, "Replaces the whole description; none clears it."] = None,
    state: Annotated[str | None, "A state's name, such as In Progress or Done."] = None,
    priority: Priority | None = None,
    add_labels: Sequence[str] = (),
    remove_labels: Sequence[str] = (),
    project: str | None = None,
    parent: str | None = None,
    due_date: str | None = None,
    link: Annotated[str | None, "A URL to attach, such as a pull request."] = None,
) -> str:
    """Update a ticket. Omitted fields stay; none clears project, parent or due_date."""
    link = validate_link(link) if link else None
    fields = TicketFields(
        title=title,
        description=description,
        state=state,
        priority=priority,
        add_labels=tuple(add_labels),
        remove_labels=tuple(remove_labels),
        project=project,
        parent=parent,
        due_date=due_date,
    )
    if fields == TicketFields() and not link:
        raise ToolError("Pass at least one field to change, with a value that is not empty.")
    updated = await apply_update(call.state, await fetch_ticket(call.state, ticket), fields)
    if link:
        await attach_link(call.state, updated, link)
    return _format_result("Updated {}.", call.state, updated)


@tool(Effect.DESTRUCTIVE)
async def assign_ticket(
    call: Call[Workspace], ticket: TicketArgument, assignee: Annotated[str, ASSIGNEE_HELP]
) -> str:
    """Assign a ticket to a user, or unassign it."""
    _require_text("assignee", assignee)
    current = await fetch_ticket(call.state, ticket)
    updated = await apply_update(call.state, current, TicketFields(assignee=assignee))
    return _format_result("Updated {}.", call.state, updated)


@tool(Effect.WRITE)
async def add_comment(
    call: Call[Workspace],
    ticket: TicketArgument,
    body: Annotated[str, "Markdown."],
    reply_to: Annotated[str | None, "A comment's ID or URL."] = None,
) -> str:
    """Add a comment to a ticket, or reply to one of its comments."""
    _require_text("body", body)
    document = queries.TICKET_DETAILS if reply_to else queries.TICKET_SUMMARY
    current = await fetch_ticket(call.state, ticket, document)
    comment_id = await insert_comment(call.state, current, body, reply_to)
    return f"Added comment {comment_id} to {current['identifier']}."


TOOLS = [create_ticket, update_ticket, assign_ticket, add_comment]
