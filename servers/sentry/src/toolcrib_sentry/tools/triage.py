"""Tools that update, link or comment on one issue."""

import asyncio
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Quoted, Range, ToolError, tool

from ..api.client import capture_error
from ..api.issue_update import IssueUpdate, Status
from ..api.links import list_links, normalize_link, validate_link_url
from ..api.triage import create_link, resolve_commit
from ..formatting.rows import format_member_row, format_state, format_team_row
from ..state import SentryState

PositiveInt = Annotated[int | None, Range(1)]


@tool(Effect.DESTRUCTIVE)
async def update_issue(
    call: Call[SentryState],
    issue: str,
    status: Status | None = None,
    in_release: Annotated[str | None, "Resolve in this version, latest or next."] = None,
    in_commit: Annotated[str | None, "Resolve in owner/repo@sha."] = None,
    until: Literal["escalating", "forever"] | None = None,
    for_minutes: PositiveInt = None,
    until_events: PositiveInt = None,
    until_users: PositiveInt = None,
    window_minutes: Annotated[
        int | None, "Count those events or users within this time.", Range(1, 10080)
    ] = None,
    assignee: Annotated[str | None, "From list_assignees, an email, or none."] = None,
    priority: Literal["low", "medium", "high"] | None = None,
    org: str | None = None,
) -> str:
    """Resolve, reopen, archive, assign or prioritize one issue, and read its state back.
    An archive lasts until the issue escalates, unless until, for_minutes or until_* is set."""
    body = IssueUpdate(
        status=status,
        in_release=in_release,
        in_commit=in_commit,
        until=until,
        for_minutes=for_minutes,
        until_events=until_events,
        until_users=until_users,
        window_minutes=window_minutes,
        assignee=assignee,
        priority=priority,
    ).build_body()
    organization, before = await call.state.get_issue(issue, org)
    if commit := body.get("statusDetails", {}).get("inCommit"):
        commit |= await resolve_commit(organization, before, commit["repository"], commit["commit"])
    await organization.update_issue(before, body)
    name, after = (
        organization.format_issue_name(before),
        await capture_error(organization.get_issue(before["id"].text)),
    )
    if isinstance(after, ToolError):
        return f"The change to {name} was accepted, but it could not be read back. {after}"
    unapplied_fields = [
        key
        for key in ("status", "substatus", "priority")
        if key in body and after[key].text not in (body[key], "")
    ]
    warning = (
        [f"Its {' and '.join(unapplied_fields)} differs from the requested value."]
        if unapplied_fields
        else []
    )
    states = Quoted(f"now: {format_state(after)}\nwas: {format_state(before)}")
    return call.page.fill([f"{name}, read back after the change:", states, *warning])


@tool(Effect.WRITE)
async def add_comment(
    call: Call[SentryState], issue: str, text: str, org: str | None = None
) -> str:
    """Comment on an issue, in Markdown."""
    if not text.strip():
        raise ToolError("text must not be empty.")
    organization, issue_record = await call.state.get_issue(issue, org)
    await organization.add_comment(issue_record, text)
    name = organization.format_issue_name(issue_record)
    return f"Commented on {name} {organization.get_issue_url(issue_record)}"


@tool(Effect.WRITE)
async def link_issue(call: Call[SentryState], issue: str, url: str, org: str | None = None) -> str:
    """Link an issue to a GitHub issue, a pull request or any URL. get_issue shows its links."""
    url = validate_link_url(url)
    organization, reference = await call.state.resolve_issue_reference(issue, org)
    async with call.state.link_lock:
        record = await organization.get_issue(reference.issue)
        name = organization.format_issue_name(record)
        links = list_links(record, await organization.list_comments(record))
        if normalize_link(url) in map(normalize_link, links):
            return f"{name} is already linked to {url}"
        return f"Linked {name} to {url} {await create_link(organization, record, url)}."


@tool(Effect.READ, paged=True)
async def list_assignees(
    call: Call[SentryState],
    project: str,
    query: Annotated[str | None, "Part of a name or email."] = None,
    org: str | None = None,
) -> str:
    """List the teams and members that a project's issues can be assigned to."""
    organization = await call.state.get_organization(org)
    record = await organization.get_project(project)
    teams, members = await asyncio.gather(
        organization.list_project_actors(record, "teams"),
        organization.list_project_actors(record, "members"),
    )
    # A pending invitation has no user.
    rows = [*map(format_team_row, teams), *(format_member_row(m) for m in members if m["user"])]
    matches = [Quoted(row) for row in rows if (query or "").casefold() in row.casefold()]
    return call.page.fill(matches) or "No team or member matches."


TOOLS = [update_issue, add_comment, link_issue, list_assignees]
