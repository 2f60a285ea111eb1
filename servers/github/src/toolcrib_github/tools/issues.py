"""Issues and their comments."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Piece, Range, ToolError, tool
from toolcrib_shared.upstream import Json

from ..api.client import drop_none
from ..api.pagination import DEFAULT_PAGE_SIZE, Paginator
from ..api.timestamps import parse_timestamp
from ..api.write_verification import (
    build_new_item_verifier,
    build_state_verifier,
    get_recent_timestamp,
)
from ..formatting import (
    format_field,
    format_issue_row,
    format_row,
    format_state,
    get_label_names,
    get_repository_name,
    join_nonempty,
)
from ..issues.report import render_issue
from ..issues.transfers import explain_transfer
from ..issues.updates import IssueUpdate, apply_issue_update, build_state_fields, prepare_body
from ..state import GitHubState
from .arguments import (
    ClearableText,
    Direction,
    IsoTime,
    NewState,
    OptionalPositiveInt,
    OptionalString,
    OptionalStrings,
    PageSize,
    StateFilter,
)


@tool(Effect.WRITE)
async def create_issue(
    call: Call[GitHubState],
    title: str,
    owner: OptionalString = None,
    repo: OptionalString = None,
    body: str | None = None,
    labels: OptionalStrings = None,
    assignees: OptionalStrings = None,
    milestone: OptionalPositiveInt = None,
) -> str:
    """Create an issue."""
    target, update = call.state.resolve_repo(owner, repo), IssueUpdate(labels, assignees, milestone)
    path = target.build_path("issues")
    recent_issues = Paginator(target.api, path, {"state": "all"}, max_requests=1)
    verify_write = build_new_item_verifier(recent_issues, {"title": title, "body": body or ""})
    fields = drop_none(title=title, body=body) | update.build_fields()
    issue, note = await target.api.write_verified("POST", path, fields, verify=verify_write)
    warning = update.format_ignored_changes(issue)
    return f"Created {target}#{issue['number']} {issue['html_url']}{note}{warning}"


@tool(Effect.READ, paged=True)
async def get_issue(
    call: Call[GitHubState],
    issue_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
) -> str:
    """Get an issue with its comments, parent and closing pull requests."""
    target, number = call.state.resolve_item(owner, repo, issue_number=issue_number)
    return await render_issue(target, number, call.page)


@tool(Effect.READ, paged=True)
async def list_issues(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    state: StateFilter = "open",
    labels: Sequence[str] = (),
    assignee: Annotated[OptionalString, "A login, none or *."] = None,
    milestone: OptionalPositiveInt = None,
    since: Annotated[IsoTime, "Updated since."] = None,
    sort: Literal["created", "updated", "comments"] | None = None,
    direction: Direction = None,
    page: OptionalPositiveInt = None,
    per_page: PageSize = DEFAULT_PAGE_SIZE,
) -> str:
    """List issues, newest first, without pull requests."""
    target = call.state.resolve_repo(owner, repo)
    if any("," in label for label in labels):
        raise ToolError('GitHub cannot list by a label with a comma. Search for label:"a, b".')
    params = {
        "state": state,
        "labels": ",".join(labels) or None,
        "assignee": assignee.removeprefix("@") if assignee else None,
        "milestone": milestone,
        "since": parse_timestamp(since, "since"),
        "sort": sort,
        "direction": direction,
    }
    paginator = Paginator(target.api, target.build_path("issues"), params)
    paginator.predicate = lambda item: item["pull_request"].value is None
    format_item = partial(format_issue_row, show_updated=sort == "updated")
    return await paginator.render_page(
        call.page, format_item, "issues", row_count=per_page, number=page or 1
    )


@tool(Effect.DESTRUCTIVE)
async def update_issue(
    call: Call[GitHubState],
    issue_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    title: str | None = None,
    body: ClearableText = None,
    state: NewState = None,
    state_reason: Literal["completed", "not_planned", "duplicate", "reopened"] | None = None,
    duplicate_of: OptionalPositiveInt = None,
    milestone: Annotated[int | None, "0 removes it.", Range(0)] = None,
    labels: Annotated[OptionalStrings, "Replaces all."] = None,
    add_labels: Sequence[str] = (),
    remove_labels: Sequence[str] = (),
    assignees: Annotated[OptionalStrings, "Replaces all."] = None,
    add_assignees: Sequence[str] = (),
    remove_assignees: Sequence[str] = (),
) -> str:
    """Update or close an issue, or set a pull request's labels, assignees and milestone."""
    target, number = call.state.resolve_item(owner, repo, issue_number=issue_number)
    if duplicate_of == number:
        raise ToolError("duplicate_of must be the number of another issue.")
    body = await prepare_body(target, target.build_path("issues", number), body)
    fields = drop_none(title=title, body=body)
    fields |= await build_state_fields(target, state, state_reason, duplicate_of)
    update = IssueUpdate(
        labels, assignees, milestone, add_labels, remove_labels, add_assignees, remove_assignees
    )
    async with explain_transfer(target, number):
        issue, note = await apply_issue_update(target, number, fields, update)
    summary = join_nonempty(
        format_state(issue),
        format_field("labels", get_label_names(issue)),
        format_field("assignees", issue["assignees"].collect_texts("login")),
        separator="; ",
    )
    warning = update.format_ignored_changes(issue)
    if fields.get("state") == "closed" and fields.get("state_reason") not in (
        None,
        issue["state_reason"].text,
    ):
        warning += "\nBut GitHub did not change the reason. Reopen the issue, then close it again."
    name = f"{get_repository_name(issue) or target}#{issue['number'] or number}"
    return f"Updated {name}: {summary}.{note}{warning}"


@tool(Effect.WRITE)
async def add_issue_comment(
    call: Call[GitHubState],
    body: str,
    issue_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
) -> str:
    """Comment on an issue or a pull request."""
    target, number = call.state.resolve_item(owner, repo, issue_number=issue_number)
    path = target.build_path("issues", number, "comments")
    recent_comments = Paginator(target.api, path, {"since": get_recent_timestamp()})
    verify_write = build_new_item_verifier(recent_comments, {"body": body})
    async with explain_transfer(target, number):
        created, note = await target.api.write_verified(
            "POST", path, {"body": body}, verify=verify_write
        )
    return f"Added comment {created['id']}: {created['html_url']}{note}"


@tool(Effect.DESTRUCTIVE)
async def update_issue_comment(
    call: Call[GitHubState],
    body: str,
    comment_id: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
) -> str:
    """Replace the text of an issue or pull request comment."""
    target, comment_id = call.state.resolve_item(owner, repo, comment_id=comment_id)
    path = target.build_path("issues", "comments", comment_id)
    fields = {"body": await prepare_body(target, path, body)}
    verify_write = build_state_verifier(target.api, path, fields)
    comment, note = await target.api.write_verified("PATCH", path, fields, verify=verify_write)
    return f"Updated comment {comment_id}: {comment['html_url']}{note}"


@tool(Effect.READ, paged=True)
async def list_labels(
    call: Call[GitHubState], owner: OptionalString = None, repo: OptionalString = None
) -> str:
    """List labels with their descriptions."""
    target = call.state.resolve_repo(owner, repo)
    paginator = Paginator(target.api, target.build_path("labels"))
    return await paginator.render_page(call.page, _format_label, "labels", row_count=None)


def _format_label(label: Json) -> list[Piece]:
    return format_row(label["name"], label["description"] and f"— {label['description']}")


TOOLS = [
    create_issue,
    get_issue,
    list_issues,
    update_issue,
    add_issue_comment,
    update_issue_comment,
    list_labels,
]
