"""Resolves the names of teams, states, labels, projects and users."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from toolcrib_shared import NotFound, ToolError, did_you_mean, one_line
from toolcrib_shared.upstream import Json

from ..api import queries
from ..state import Workspace

Filter = dict[str, Any]
MAX_LISTED_NAMES = 20
_STATE_ORDER = ("triage", "backlog", "unstarted", "started", "completed", "canceled", "duplicate")


def is_uuid(value: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", value.lower()) is not None


def build_id_filter(node: Json) -> Filter:
    return {"id": {"eq": node["id"].text}}


def format_label(label: Json) -> str:
    return f"{label['parent.name']}/{label['name']}" if label["parent"] else label["name"].text


def select_node(
    kind: str, value: str, nodes: Sequence[Json], list_names: Callable[[Json], Sequence[str]]
) -> Json:
    """Return the one node with the ID or name `value`. A node's first name is its display name."""
    key = value.strip().casefold()
    matches = [node for node in nodes if key in (node["id"], list_names(node)[0].casefold())] or [
        node for node in nodes if key in map(str.casefold, list_names(node))
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        options = _join_names(f"{list_names(node)[0]} ({node['id']})" for node in matches)
        raise ToolError(f"Several {kind}s are named {value!r}. Pass one of: {options}.")
    raise build_unknown_name_error(kind, value, [list_names(node)[0] for node in nodes])


def build_unknown_name_error(kind: str, value: str, names: Sequence[str]) -> NotFound:
    hint = one_line(did_you_mean(value, names)) or (
        f" Pass one of: {_join_names(names)}." if names else ""
    )
    return NotFound(f"No accessible {kind} is named {value[:100]!r}.{hint}")


def _join_names(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    suffix = ", and more" if len(unique) > MAX_LISTED_NAMES else ""
    return one_line(", ".join(unique[:MAX_LISTED_NAMES])) + suffix


async def fetch_teams(workspace: Workspace) -> list[Json]:
    teams = await workspace.client.fetch_all_nodes(
        queries.TEAMS, "teams", filter=workspace.team_filter
    )
    if missing := set(workspace.team_keys) - {team["key"].text.upper() for team in teams}:
        raise ToolError(
            f"--team {', '.join(sorted(missing))} matches no team that the key can access. "
            "Correct it: a team's key is the prefix of its tickets, such as ENG."
        )
    return sorted(filter(workspace.is_team_allowed, teams), key=lambda team: team["key"].text)


async def resolve_team(workspace: Workspace, value: str | None) -> Json:
    teams = await fetch_teams(workspace)
    if not value:
        if len(teams) == 1:
            return teams[0]
        raise ToolError(f"Pass team, one of: {_join_names(team['key'].text for team in teams)}.")
    if match := re.match(r"https?://[^/]+/[^/]+/team/([^/?#]+)", value):
        value = match[1]
    return select_node("team", value, teams, lambda team: [team["key"].text, team["name"].text])


async def fetch_states(workspace: Workspace, team_filter: Filter) -> list[Json]:
    states = await workspace.client.fetch_all_nodes(
        queries.STATES, "workflowStates", filter={"team": team_filter} if team_filter else {}
    )
    order = {state_type: index for index, state_type in enumerate(_STATE_ORDER)}
    return sorted(states, key=lambda s: (order.get(s["type"].text, 0), s["position"].value or 0))


async def fetch_labels(workspace: Workspace, team_filter: Filter) -> list[Json]:
    """Return the workspace's and the teams' labels, without groups, which cannot be applied."""
    scope = {"or": [{"team": {"null": True}}, {"team": team_filter}]} if team_filter else {}
    labels = await workspace.client.fetch_all_nodes(queries.LABELS, "issueLabels", filter=scope)
    return sorted((label for label in labels if not label["isGroup"]), key=format_label)


async def fetch_projects(workspace: Workspace, team_filter: Filter) -> list[Json]:
    scope = {"accessibleTeams": {"some": team_filter}} if team_filter else {}
    return await workspace.client.fetch_all_nodes(queries.PROJECTS, "projects", filter=scope)


def select_state(value: str, states: Sequence[Json]) -> Json:
    return select_node("state", value, states, lambda state: [state["name"].text])


def select_label(value: str, labels: Sequence[Json]) -> Json:
    return select_node("label", value, labels, lambda node: [format_label(node), node["name"].text])


async def resolve_project(workspace: Workspace, value: str, team_filter: Filter) -> Json:
    projects = await fetch_projects(workspace, team_filter)
    if match := re.match(r"https?://[^/]+/[^/]+/project/[^/?#]+", value):
        value = match[0]
    return select_node("project", value, projects, lambda p: [p["name"].text, p["url"].text])


async def resolve_user(workspace: Workspace, value: str) -> Json:
    """Resolve `me`, an ID, a username, an email address, or a full or unique first name."""
    name = re.sub(r"^(@|https?://[^/]+/[^/]+/profiles/)", "", value.strip())
    if name.lower() == "me":
        return (await workspace.client.execute_operation(queries.VIEWER))["viewer"]
    fields = ("name", "displayName", "email")
    user_filter: Filter = {"or": [{field: {"containsIgnoreCase": name}} for field in fields]}
    if is_uuid(name):
        user_filter = {"id": {"eq": name}}
    users = await workspace.client.fetch_all_nodes(queries.USERS, "users", filter=user_filter)
    return select_node("user", name, [user for user in users if user["active"]], _list_user_names)


def _list_user_names(user: Json) -> list[str]:
    full_name = user["name"].text
    return [user["displayName"].text, user["email"].text, full_name, full_name.partition(" ")[0]]
