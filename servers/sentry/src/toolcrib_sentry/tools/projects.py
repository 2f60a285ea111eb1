"""Tools for projects and releases."""

import asyncio
from typing import Annotated

from toolcrib_shared import Call, Effect, More, NotFound, Piece, Quoted, ToolError, tool

from ..api.client import ApiPage, capture_error
from ..api.organization import Organization
from ..api.search_params import SearchParams
from ..formatting.rows import format_commit_row, format_release_row
from ..formatting.values import format_value, join_nonempty
from ..state import SentryState
from .pagination import Limit, get_upstream_cursor, render_page


@tool(Effect.READ, paged=True)
async def list_projects(call: Call[SentryState], org: str | None = None) -> str:
    """List the accessible organizations and projects."""
    organizations = (
        [await call.state.get_organization(org)] if org else await call.state.list_organizations()
    )
    line_groups = await asyncio.gather(*map(_list_project_lines, organizations))
    return call.page.fill([text for lines in line_groups for text in lines])


async def _list_project_lines(organization: Organization) -> list[str]:
    heading = f"org {organization.slug} ({organization.product}):"
    projects = await capture_error(organization.list_projects())
    if isinstance(projects, ToolError):
        return [f"{heading} {projects}"]
    rows = [
        join_nonempty(
            f"  {format_value(project['slug'])}", format_value(project["platform"]), separator=" | "
        )
        for project in projects
    ]
    return [heading, *(sorted(rows) or ["  no projects"])]


@tool(Effect.READ, paged=True)
async def list_releases(
    call: Call[SentryState],
    query: Annotated[str | None, "Part of a version."] = None,
    project: str | None = None,
    limit: Limit = 25,
    org: str | None = None,
) -> str:
    """List releases, latest first."""
    organization = await call.state.get_organization(org)
    search = SearchParams(query, project, limit=limit, cursor=get_upstream_cursor(call.page))
    return render_page(
        call.page,
        await organization.list_releases(search),
        lambda release: format_release_row(
            release, organization.get_allowed_project_slugs(release)
        ),
        "No release matches.",
    )


@tool(Effect.READ, paged=True)
async def get_release(call: Call[SentryState], version: str, org: str | None = None) -> str:
    """Get a release with its commits."""
    organization, cursor = await call.state.get_organization(org), get_upstream_cursor(call.page)
    release, commits = await asyncio.gather(
        organization.get_release(version), capture_error(organization.list_commits(version, cursor))
    )
    summary = Quoted(format_release_row(release, organization.get_allowed_project_slugs(release)))
    pieces: list[Piece] = [] if cursor else [summary]
    if isinstance(commits, ToolError):
        if cursor:
            raise commits
        if not isinstance(commits, NotFound):
            return call.page.fill([summary, f"Its commits could not be read. {commits}"])
        commits = ApiPage([])
    pieces += [Quoted(format_commit_row(commit, commit["author"])) for commit in commits.items]
    if commits.next_cursor:
        pieces.append(More(commits.next_cursor))
    elif not commits.items:
        pieces.append("No commits are linked to it.")
    return call.page.fill(pieces, "further commits")


TOOLS = [list_projects, list_releases, get_release]
