"""The report on one issue and one of its events, as returned by get_issue and get_event."""

import asyncio
from collections.abc import Iterator, Sequence

from toolcrib_shared import Mark, NotFound, Page, Piece, Quoted, ToolError, count
from toolcrib_shared.upstream import Json

from .api.client import capture_error
from .api.identifiers import IssueReference
from .api.links import list_links, parse_link_comment
from .api.organization import Organization
from .formatting.event_context import get_symbolication_warning, iter_context_lines
from .formatting.exceptions import iter_exception_lines
from .formatting.findings import iter_finding_lines
from .formatting.rows import format_comment_row, format_commit_row, format_counts, format_state
from .formatting.values import (
    Verbosity,
    format_timestamp,
    format_value,
    join_nonempty,
    prefix_if_present,
)

_EXPIRED_NOTICE = "All of its events have expired."
OptionalSection = list[Json] | ToolError
"""A report section whose failure does not fail the report."""


async def render_issue_report(
    page: Page, org: Organization, reference: IssueReference, verbosity: Verbosity
) -> str:
    # Later pages use the first page's event, even if newer events have arrived.
    event_id = str(page.resume[0]) if page.resume else reference.event or "latest"
    environments = reference.environments
    record, event = await org.get_issue_with_event(reference.issue, event_id, environments)
    if not isinstance(event, ToolError):
        return await render_event_report(page, org, record, event, verbosity, environments)
    if event_id != "latest" or not isinstance(event, NotFound):
        raise event
    title = join_nonempty(
        format_value(record["title"], 1000), format_value(record["culprit"]), separator=" | "
    )
    notice = "It has no event in that environment." if environments else _EXPIRED_NOTICE
    comments = await capture_error(org.list_comments(record))
    lines = [*_iter_link_lines(record, comments), title, *_iter_comment_lines(comments, verbosity)]
    heading = _iter_heading_lines(org, record, environments)
    errors = _iter_section_errors({"Comments and links": comments})
    return page.fill([*heading, notice, *map(Quoted, lines), *errors])


async def render_event_report(
    page: Page,
    org: Organization,
    issue: Json,
    event: Json,
    verbosity: Verbosity,
    environments: Sequence[str] = (),
) -> str:
    suspects: OptionalSection = []
    comments: OptionalSection = []
    if issue:
        suspects, comments = await asyncio.gather(
            capture_error(org.list_suspect_commits(issue, event)),
            capture_error(org.list_comments(issue)),
        )

    def iter_pieces() -> Iterator[Piece]:
        if not page.resume:  # Counts change, which would make every cursor stale.
            yield from _iter_heading_lines(org, issue, environments)
            timestamp = prefix_if_present(
                "at ", format_timestamp(event["dateCreated"] or event["dateReceived"])
            )
            yield join_nonempty("Event", format_value(event["eventID"]), timestamp, separator=" ")
        yield Mark(event["eventID"].text)
        is_truncated = False
        for text in _iter_body_lines(issue, event, suspects, comments, verbosity):
            is_truncated = is_truncated or "…" in text
            yield Quoted(text)
        yield from _iter_section_errors(
            {"Suspect commits": suspects, "Comments and links": comments}
        )
        if warning := get_symbolication_warning(event):
            yield warning
        if is_truncated and not verbosity.full:
            yield "full=true shows the truncated parts."

    return page.fill(iter_pieces(), "the rest of this event")


def _iter_heading_lines(
    org: Organization, issue: Json, environments: Sequence[str]
) -> Iterator[str]:
    if issue:
        project = prefix_if_present("project ", format_value(issue["project"]["slug"]))
        yield f"{org.format_issue_name(issue)} {org.get_issue_url(issue)}"
        # The event's sender controls the release name, so the body shows it as untrusted data.
        state = "resolved" if issue["statusDetails"]["inRelease"] else format_state(issue)
        names = format_value(Json(", ".join(environments)))
        scope = f"in {names}: " if org.counts_by_environment else "in all environments: "
        yield join_nonempty(
            join_nonempty(project, format_value(issue["level"]), state),
            (scope if environments else "") + format_counts(issue),
            separator=" | ",
        )


def _iter_body_lines(
    issue: Json,
    event: Json,
    suspects: OptionalSection,
    comments: OptionalSection,
    verbosity: Verbosity,
) -> Iterator[str]:
    yield from _iter_link_lines(issue, comments)
    yield from iter_finding_lines(event, verbosity)
    yield from iter_exception_lines(event, verbosity)
    if isinstance(suspects, list):
        commit_rows = [
            format_commit_row(commit, committer["author"])
            for committer in suspects
            for commit in committer["commits"]
        ]
        yield from (f"Suspect commit: {row}" for row in commit_rows[: verbosity.get_limit(3)])
    yield from iter_context_lines(event, verbosity)
    if first_release := format_value(issue["firstRelease"]["version"]):
        yield f"First seen in release: {first_release}"
    if issue["statusDetails"]["inRelease"]:
        yield f"State: {format_state(issue)}"
    yield from _iter_comment_lines(comments, verbosity)


def _iter_link_lines(issue: Json, comments: OptionalSection) -> Iterator[str]:
    for url in list_links(issue, comments if isinstance(comments, list) else []):
        yield f"Linked: {format_value(Json(url), 2000)}"


def _iter_comment_lines(comments: OptionalSection, verbosity: Verbosity) -> Iterator[str]:
    if isinstance(comments, list):
        comments = [comment for comment in comments if not parse_link_comment(comment)]
        latest = comments[: verbosity.get_limit(3)]
        yield from (format_comment_row(comment, verbosity) for comment in latest)
        if omitted_count := len(comments) - len(latest):
            yield f"… {count(omitted_count, 'earlier comment')}"


def _iter_section_errors(sections: dict[str, OptionalSection]) -> Iterator[str]:
    for name, section in sections.items():
        if isinstance(section, ToolError) and not isinstance(section, NotFound):
            yield f"{name} could not be read. {section}"
