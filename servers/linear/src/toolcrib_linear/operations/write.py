"""Creates and updates tickets and comments."""

import hashlib
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.dates import parse_datetime
from toolcrib_shared.upstream import Json

from ..api import queries
from ..formatting import PRIORITIES, SHORT_ID_CHARS
from ..state import Workspace
from . import names
from .tickets import fetch_comments, fetch_ticket

NameResolver = Callable[[Workspace, str], Awaitable[Json]]


@dataclass(frozen=True, kw_only=True)
class TicketFields:
    """Requested values, by name. None leaves a field unchanged; "none" clears an optional one."""

    title: str | None = None
    description: str | None = None
    state: str | None = None
    assignee: str | None = None
    priority: str | None = None
    add_labels: Sequence[str] = ()
    remove_labels: Sequence[str] = ()
    project: str | None = None
    parent: str | None = None
    due_date: str | None = None

    async def build_input(self, workspace: Workspace, team: Json) -> dict[str, Any]:
        """Resolve every name before anything is written."""
        team_filter = names.build_id_filter(team)
        fields: dict[str, Any] = {}
        if self.title:
            fields["title"] = self.title
        if self.description:
            fields["description"] = "" if _is_none(self.description) else self.description
        if self.priority:
            fields["priority"] = PRIORITIES.index(self.priority)
        if self.state:
            states = await names.fetch_states(workspace, team_filter)
            fields["stateId"] = names.select_state(self.state, states)["id"].text
        if self.due_date:
            fields["dueDate"] = _parse_due_date(self.due_date)
        resolve_project = partial(names.resolve_project, team_filter=team_filter)
        references: tuple[tuple[str, str | None, NameResolver], ...] = (
            ("assigneeId", self.assignee, names.resolve_user),
            ("projectId", self.project, resolve_project),
            ("parentId", self.parent, fetch_ticket),
        )
        for field, value, resolve_name in references:
            if value and _is_none(value):
                fields[field] = None
            elif value:
                fields[field] = (await resolve_name(workspace, value))["id"].text
        return fields | await self._build_label_changes(workspace, team_filter)

    async def _build_label_changes(
        self, workspace: Workspace, team_filter: names.Filter
    ) -> dict[str, list[str]]:
        if not (self.add_labels or self.remove_labels):
            return {}
        labels = await names.fetch_labels(workspace, team_filter)
        # Never labelIds, which replaces all of a ticket's labels.
        changes = {"addedLabelIds": self.add_labels, "removedLabelIds": self.remove_labels}
        return {
            field: [names.select_label(value, labels)["id"].text for value in values]
            for field, values in changes.items()
            if values
        }


def _is_none(value: str) -> bool:
    return value.strip().lower() == "none"


def _parse_due_date(value: str) -> str | None:
    return None if _is_none(value) else str(parse_datetime(value, argument="due_date").date())


def validate_link(link: str) -> str:
    if not re.fullmatch(r"https?://[^\s/\[\]]+(/\S*)?", link.strip()):
        raise ToolError(f"link must be an http or https URL, not {link[:100]!r}.")
    return link.strip()


async def insert_ticket(
    workspace: Workspace, team: Json, fields: TicketFields, link: str | None
) -> tuple[Json, bool]:
    """Return the ticket and whether it is new, as opposed to created earlier for `link`."""
    values = await fields.build_input(workspace, team) | {"teamId": team["id"].text}
    if label_ids := values.pop("addedLabelIds", None):
        values["labelIds"] = label_ids
    if link:
        # An ID derived from the link also prevents duplicates between concurrent calls, and after
        # a call that stopped before it attached the link. Linear accepts only version 4.
        digest = hashlib.sha256(f"{team['id']} {link}".encode(errors="replace")).digest()
        with suppress(NotFound):
            ticket, is_new = await _insert_with_id(
                workspace, values, uuid.UUID(bytes=digest[:16], version=4)
            )
            if not ticket["trashed"]:
                return ticket, is_new
    return (await _insert_with_id(workspace, values, uuid.uuid4()))[0], True


async def _insert_with_id(
    workspace: Workspace, values: Mapping[str, Any], ticket_id: uuid.UUID
) -> tuple[Json, bool]:
    fields = {**values, "id": str(ticket_id)}
    if payload := await workspace.client.create_entity(queries.CREATE_TICKET, fields):
        return payload["issue"], True
    return await fetch_ticket(workspace, str(ticket_id)), False


async def apply_update(workspace: Workspace, ticket: Json, fields: TicketFields) -> Json:
    """Return the ticket as Linear saved it, since its automations may change further fields."""
    if not (values := await fields.build_input(workspace, ticket["team"])):
        return ticket
    payload = await workspace.client.execute_mutation(
        queries.UPDATE_TICKET, id=ticket["id"].text, input=values
    )
    return payload["issue"]


async def attach_link(workspace: Workspace, ticket: Json, link: str) -> None:
    """Attach `link`. Linear updates an attachment with the same URL instead of adding one."""
    fields = {"issueId": ticket["id"].text, "url": link, "title": urlsplit(link).hostname}
    try:
        await workspace.client.create_entity(
            queries.CREATE_ATTACHMENT, fields | {"id": str(uuid.uuid4())}
        )
    except ToolError as error:
        raise ToolError(
            f"{ticket['identifier']} was saved, but link was not attached: {error} "
            "Call update_ticket with link to attach it."
        ) from None


async def insert_comment(
    workspace: Workspace, ticket: Json, body: str, reply_to: str | None
) -> str:
    """Add a comment and return its short ID. `ticket` has its details if `reply_to` is set."""
    fields = {"id": str(uuid.uuid4()), "issueId": ticket["id"].text, "body": body}
    if reply_to:
        prefix = reply_to.strip().rpartition("#comment-")[2][:SHORT_ID_CHARS]
        comments = await fetch_comments(workspace, ticket)
        parent = next((c for c in comments if c["id"].text[:SHORT_ID_CHARS] == prefix), None)
        if parent is None:
            raise NotFound(
                f"{ticket['identifier']} has no comment {reply_to[:100]!r}. "
                "Pass a comment ID as get_ticket shows it."
            )
        fields["parentId"] = (parent["parent.id"] or parent["id"]).text  # Threads have one level.
    await workspace.client.create_entity(queries.CREATE_COMMENT, fields)
    return fields["id"][:SHORT_ID_CHARS]
