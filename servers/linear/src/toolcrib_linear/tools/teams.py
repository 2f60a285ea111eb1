"""Tools that describe teams."""

import asyncio

from toolcrib_shared import Call, Effect, Quoted, clipped, one_line, tool
from toolcrib_shared.upstream import Json

from ..api import queries
from ..formatting import join_columns
from ..operations import names
from ..state import Workspace
from .arguments import TeamArgument

MAX_DESCRIPTION_CHARS = 200


def _format_team(team: Json) -> str:
    visibility = "" if team["visibility"] == "public" else team["visibility"].text
    description = clipped(team["description"].text, MAX_DESCRIPTION_CHARS)
    return join_columns([f"{team['key']} {team['name']}", visibility, description])


@tool(Effect.READ, paged=True)
async def list_teams(call: Call[Workspace]) -> str:
    """List the accessible teams with their keys."""
    teams = await names.fetch_teams(call.state)
    return (
        call.page.fill([Quoted(_format_team(team)) for team in teams]) or "No team is accessible."
    )


@tool(Effect.READ, paged=True)
async def get_team(call: Call[Workspace], team: TeamArgument = None) -> str:
    """Show a team's workflow states, labels, members, projects and active cycle."""
    workspace = call.state
    node = await names.resolve_team(workspace, team)
    team_filter = names.build_id_filter(node)
    states, labels, projects, members = await asyncio.gather(
        names.fetch_states(workspace, team_filter),
        names.fetch_labels(workspace, team_filter),
        names.fetch_projects(workspace, team_filter),
        workspace.client.fetch_all_nodes(queries.MEMBERS, "team.members", id=node["id"].text),
    )
    sections = {
        "States": [f"{state['name']} ({state['type']})" for state in states],
        "Labels": [names.format_label(label) for label in labels],
        "Members": [f"@{member['displayName']} ({member['name']})" for member in members],
        "Projects": [project["name"].text for project in projects],
    }
    lines = [_format_team(node)]
    lines += [one_line(f"{name}: {', '.join(items) or 'none'}") for name, items in sections.items()]
    if cycle := node["activeCycle"]:
        lines.append(f"Active cycle: {cycle['number']}, until {cycle['endsAt'].text[:10]}")
    return call.page.fill(map(Quoted, lines), "the rest of the team's details")


TOOLS = [list_teams, get_team]
