"""Builds and runs ticket searches."""

from dataclasses import dataclass
from typing import Any

from toolcrib_shared import Quoted
from toolcrib_shared.dates import parse_datetime
from toolcrib_shared.upstream import Batch, Json, ListItem

from ..api import queries
from ..api.client import get_next_cursor
from ..formatting import PRIORITIES, format_ticket_row
from ..state import Workspace
from . import names
from .names import Filter

_CLOSED_STATE_TYPES = ["completed", "canceled", "duplicate"]
_STATE_FILTERS: dict[str, Filter] = {
    "open": {"type": {"nin": _CLOSED_STATE_TYPES}},
    "closed": {"type": {"in": _CLOSED_STATE_TYPES}},
    "all": {},
}


@dataclass(frozen=True)
class TicketSearch:
    workspace: Workspace
    query: str | None
    team: str | None
    state: str
    assignee: str | None
    label: str | None
    project: str | None
    priority: str | None
    since: str | None

    async def build_filter(self) -> Filter:
        """Resolve each name first, so that a misspelt one is an error and not an empty result."""
        workspace, team_filter = self.workspace, self.workspace.team_filter
        if self.team:
            team_filter = names.build_id_filter(await names.resolve_team(workspace, self.team))
        conditions: dict[str, Any] = {"team": team_filter}
        if (state_filter := _STATE_FILTERS.get(self.state.lower())) is None:
            states = await names.fetch_states(workspace, team_filter)
            state_filter = _match_name("state", self.state, states)
        conditions["state"] = state_filter
        if self.label:
            labels = await names.fetch_labels(workspace, team_filter)
            conditions["labels"] = {"some": _match_name("label", self.label, labels)}
        if self.project:
            project = await names.resolve_project(workspace, self.project, team_filter)
            conditions["project"] = names.build_id_filter(project)
        if self.assignee:
            conditions["assignee"] = await self._build_assignee_filter(self.assignee)
        if self.priority:
            conditions["priority"] = {"eq": PRIORITIES.index(self.priority)}
        if self.since:
            since = parse_datetime(self.since, argument="since")
            conditions["updatedAt"] = {"gte": since.isoformat(timespec="seconds")}
        return {field: condition for field, condition in conditions.items() if condition}

    async def _build_assignee_filter(self, assignee: str) -> Filter:
        if assignee.lower() == "none":
            return {"null": True}
        if assignee.lower() == "me":
            return {"isMe": {"eq": True}}
        return names.build_id_filter(await names.resolve_user(self.workspace, assignee))

    async def fetch_batch(self, ticket_filter: Filter, limit: int, after: str | None) -> Batch:
        document = queries.SEARCH_TICKETS if self.query else queries.LIST_TICKETS
        term = {"term": self.query} if self.query else {}
        data = await self.workspace.client.execute_operation(
            document, filter=ticket_filter, first=limit, after=after, **term
        )
        items = [
            ListItem(ticket["identifier"].text, Quoted(format_ticket_row(ticket)))
            for ticket in data["tickets.nodes"]
            if self.workspace.is_ticket_allowed(ticket)
        ]
        return Batch(items, get_next_cursor(data["tickets"]))


def _match_name(kind: str, value: str, nodes: list[Json]) -> Filter:
    """Match every state or label with this name, since each team has its own."""
    key = value.strip().casefold()
    ids = [
        node["id"].text
        for node in nodes
        if key in (node["id"], node["name"].text.casefold(), names.format_label(node).casefold())
    ]
    if not ids:
        raise names.build_unknown_name_error(kind, value, [*map(names.format_label, nodes)])
    return {"id": {"in": ids}}
