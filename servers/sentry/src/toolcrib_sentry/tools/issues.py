"""Tools that search and read issues."""

from typing import Annotated

from toolcrib_shared import AllowEmpty, Call, Effect, tool
from toolcrib_shared.upstream import Json

from ..api.client import ApiPage
from ..api.organization import SortBy
from ..api.search_params import SearchParams, list_environments
from ..formatting.rows import format_issue_row, format_tag_row, format_tag_value_row
from ..formatting.values import Verbosity, format_value
from ..issue_report import render_issue_report
from ..state import SentryState
from .pagination import Limit, Period, get_upstream_cursor, render_page

_MAX_TAG_VALUES = 1000


@tool(Effect.READ, paged=True)
async def list_issues(
    call: Call[SentryState],
    query: Annotated[
        str,
        'Sentry search syntax, as: is:unresolved level:error release:1.2 timeout. "" for all.',
        AllowEmpty(),
    ] = "is:unresolved",
    sortBy: SortBy = "last_seen",
    project: str | None = None,
    environment: str | None = None,
    period: Period = None,
    limit: Limit = 25,
    org: str | None = None,
) -> str:
    """Search issues, highest or latest first. For the newest, sortBy first_seen."""
    organization = await call.state.get_organization(org)
    search = SearchParams(
        query,
        project,
        list_environments(environment),
        period,
        limit,
        get_upstream_cursor(call.page),
    )
    return render_page(
        call.page,
        await organization.list_issues(search, sortBy),
        lambda issue: format_issue_row(organization.format_issue_name(issue), issue),
        f"No issue matches {query!r}.{organization.search_syntax_hint}" if query else "No issues.",
    )


@tool(Effect.READ, paged=True)
async def get_issue(
    call: Call[SentryState],
    issue: Annotated[str, "A short id such as SHOP-1A, a number or a URL."],
    environment: Annotated[str | None, "Default: the URL's, or any."] = None,
    full: Annotated[bool, "Every frame, local, thread and breadcrumb."] = False,
    org: str | None = None,
) -> str:
    """Get an issue's latest event: root cause as file:line with source and locals, stack trace
    (innermost first, * marks in-app code), suspect commit, breadcrumbs, request and links."""
    organization, reference = await call.state.resolve_issue_reference(issue, org)
    return await render_issue_report(
        call.page, organization, reference.override_environment(environment), Verbosity(full)
    )


@tool(Effect.READ, paged=True)
async def get_tag_values(
    call: Call[SentryState],
    issue: str,
    key: Annotated[str | None, "Such as release or user. Omit for every tag's top values."] = None,
    org: str | None = None,
) -> str:
    """Count an issue's events by tag value, to see who and what it affects."""
    organization, reference = await call.state.resolve_issue_reference(issue, org)
    issue_record, environments = (
        await organization.get_issue(reference.issue),
        reference.environments,
    )
    if environments:
        call.page.heading(f"In {format_value(Json(', '.join(environments)))}:")
    if not key:
        tags = ApiPage(
            sorted(
                await organization.list_tags(issue_record, environments),
                key=lambda tag: tag["key"].text,
            )
        )
        return render_page(call.page, tags, format_tag_row, "This issue has no tags.")
    search = SearchParams(environments=environments, cursor=get_upstream_cursor(call.page))
    values = await organization.list_tag_values(issue_record, key, search)
    result = render_page(
        call.page, values, lambda value: format_tag_value_row(key, value), "No values."
    )
    # Sentry truncates the list at this length without indicating it.
    if call.page.line_count == _MAX_TAG_VALUES and not call.page.is_full:
        result += f"\nSentry lists at most {_MAX_TAG_VALUES:,} values. search_events finds others."
    return result


TOOLS = [list_issues, get_issue, get_tag_values]
