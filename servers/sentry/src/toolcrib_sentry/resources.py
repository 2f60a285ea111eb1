"""Issues as resources."""

import asyncio

from toolcrib_shared import Call, Listed, NotFound, ToolError, resource
from toolcrib_shared.upstream import Json

from .api.client import capture_error
from .api.credentials import MissingTokenError
from .api.organization import Organization
from .api.search_params import SearchParams
from .formatting.rows import format_counts
from .formatting.values import Verbosity
from .issue_report import render_issue_report
from .state import SentryState


async def _list_unresolved_issues(state: SentryState) -> list[tuple[Organization, Json]]:
    """List each organization's latest unresolved issues. Hosts call this even without a token."""
    try:
        organizations = await state.list_organizations()
    except MissingTokenError:
        return []
    search = SearchParams("is:unresolved", limit=50)
    pages = await asyncio.gather(
        *(capture_error(org.list_issues(search, "last_seen")) for org in organizations)
    )
    issues = []
    for organization, page in zip(organizations, pages, strict=True):
        if isinstance(page, NotFound):  # --project matches no project in this organization.
            continue
        if isinstance(page, ToolError):
            raise page
        issues += [(organization, item) for item in page.items]
    return issues


async def list_issue_resources(state: SentryState) -> list[Listed]:
    # Omit titles: anyone can write one, and a resource name cannot be marked as untrusted.
    return [
        Listed(
            f"sentry://{organization.slug}/issues/{item['id'].text}",
            f"{item['shortId'].text}: {format_counts(item)}",
        )
        for organization, item in await _list_unresolved_issues(state)
    ]


async def complete_issue(state: SentryState, argument: str, prefix: str) -> list[str]:
    if argument not in ("org", "issue"):
        return []
    issues = await _list_unresolved_issues(state)
    names = [org.slug if argument == "org" else item["shortId"].text for org, item in issues]
    return [name for name in dict.fromkeys(names) if name.lower().startswith(prefix.lower())]


@resource("sentry://{org}/issues/{issue}", listing=list_issue_resources, complete=complete_issue)
async def issue(call: Call[SentryState], org: str, issue: str) -> str:
    """An issue with its latest event, as returned by get_issue."""
    organization, reference = await call.state.resolve_issue_reference(issue, org)
    return await render_issue_report(call.page, organization, reference, Verbosity())
