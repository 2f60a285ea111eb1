"""Tools for events, traces and event search."""

from collections.abc import Sequence
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Quoted, ToolError, tool
from toolcrib_shared.upstream import Json

from ..api.identifiers import NAMED_EVENTS, is_url, parse_event_id, parse_hex_id
from ..api.search_params import SearchParams, list_environments
from ..formatting.redaction import redact_value
from ..formatting.rows import format_event_row
from ..formatting.traces import iter_trace_lines
from ..formatting.values import Verbosity, format_value
from ..issue_report import render_event_report, render_issue_report
from ..state import SentryState
from .pagination import Limit, Period, get_upstream_cursor, render_page

_MAX_FIELDS = 50
_DEFAULT_FIELDS = {
    "errors": ("timestamp", "issue", "id", "title"),
    "spans": ("timestamp", "project", "span.op", "span.description", "span.duration", "trace"),
    "logs": ("timestamp", "project", "severity", "message", "trace"),
}


@tool(Effect.READ, paged=True)
async def get_event(
    call: Call[SentryState],
    event: Annotated[str, "An id or URL; with issue, also oldest or recommended."],
    issue: str | None = None,
    project: str | None = None,
    full: bool = False,
    org: str | None = None,
) -> str:
    """Get one event, in the same format as get_issue."""
    issue, event = (event, "") if is_url(event) else (issue, parse_event_id(event))
    if issue:
        organization, reference = await call.state.resolve_issue_reference(issue, org)
        reference = reference._replace(event=event or reference.event)
        return await render_issue_report(call.page, organization, reference, Verbosity(full))
    if event in NAMED_EVENTS:
        raise ToolError(f'event="{event}" requires issue.')
    organization = await call.state.get_organization(org)
    issue_record, event_record = await organization.get_event(event, project)
    return await render_event_report(
        call.page, organization, issue_record, event_record, Verbosity(full)
    )


@tool(Effect.READ, paged=True)
async def list_events(
    call: Call[SentryState],
    issue: str,
    query: Annotated[str | None, "Such as user.id:42."] = None,
    environment: str | None = None,
    period: Period = None,
    limit: Limit = 25,
    org: str | None = None,
) -> str:
    """List an issue's events, latest first."""
    organization, reference = await call.state.resolve_issue_reference(issue, org)
    issue_record = await organization.get_issue(reference.issue)
    environments = reference.override_environment(environment).environments
    search = SearchParams(query, None, environments, period, limit, get_upstream_cursor(call.page))
    events = await organization.list_events(issue_record, search)
    return render_page(call.page, events, format_event_row, "No event matches.")


@tool(Effect.READ, paged=True)
async def search_events(
    call: Call[SentryState],
    dataset: Literal["errors", "spans", "logs"] = "errors",
    query: Annotated[str, "Sentry search syntax."] = "",
    fields: Annotated[
        Sequence[str], "Columns. Functions such as count() or p95(span.duration) group by the rest."
    ] = (),
    sort: Annotated[str | None, "A field; prefix - for descending."] = None,
    project: str | None = None,
    environment: str | None = None,
    period: str = "14d",
    limit: Limit = 25,
    org: str | None = None,
) -> str:
    """Search, count or aggregate errors, spans or logs across issues."""
    columns, sort = _resolve_columns(fields or _DEFAULT_FIELDS[dataset], sort)
    organization = await call.state.get_organization(org)
    search = SearchParams(
        query,
        project,
        list_environments(environment),
        period,
        limit,
        get_upstream_cursor(call.page),
    )
    rows = await organization.search_events(search, dataset, columns, sort)
    if rows.items:
        call.page.heading(" | ".join(columns))

    def format_row(row: Json) -> str:
        return " | ".join(
            format_value(Json(redact_value(name, row[name].value)), 500) for name in columns
        )

    return render_page(call.page, rows, format_row, f"No {dataset} match in the last {period}.")


def _resolve_columns(fields: Sequence[str], sort: str | None) -> tuple[list[str], str]:
    """Return the columns and the sort key. Sentry sorts only by a selected column."""
    if not sort:
        functions = [name for name in fields if "(" in name and not name.startswith("equation|")]
        sort = f"-{functions[0] if functions else 'timestamp'}"
    columns = list(dict.fromkeys([*fields, sort.removeprefix("-")]))
    if len(columns) > _MAX_FIELDS:
        raise ToolError(f"Sentry accepts at most {_MAX_FIELDS} fields, including the sort field.")
    return columns, sort


@tool(Effect.READ, paged=True)
async def get_trace(
    call: Call[SentryState], trace_id: str, period: str = "30d", org: str | None = None
) -> str:
    """Get a trace as a tree of spans with their durations. ! marks an error."""
    trace_id = parse_hex_id(trace_id, "trace_id")
    organization = await call.state.get_organization(org)
    roots = await organization.get_trace(trace_id, SearchParams(period=period))
    lines = map(Quoted, iter_trace_lines(roots, organization.is_project_allowed))
    empty_message = f"No spans in the last {period}. The trace may not have been sampled."
    return call.page.fill(lines, "further spans") or empty_message


TOOLS = [get_event, list_events, search_events, get_trace]
