"""Sub-issues and milestones."""

from typing import Annotated

from toolcrib_shared import Call, Effect, Piece, ToolError, tool
from toolcrib_shared.upstream import Json

from ..api.client import Repo, drop_none
from ..api.pagination import Paginator
from ..api.timestamps import parse_due_date
from ..api.write_verification import build_new_item_verifier, build_state_verifier
from ..formatting import format_date, format_issue_row, format_row, get_repository_name
from ..issues.transfers import explain_transfer
from ..state import GitHubState
from .arguments import ClearableText, NewState, OptionalString, PositiveInt, StateFilter

IsoDate = Annotated[OptionalString, "ISO date."]
SubIssueRepo = Annotated[OptionalString, "owner/name, if the sub-issue is in another repository."]


@tool(Effect.READ, paged=True)
async def list_sub_issues(
    call: Call[GitHubState],
    issue_number: PositiveInt,
    owner: OptionalString = None,
    repo: OptionalString = None,
) -> str:
    """List an issue's sub-issues."""
    target = call.state.resolve_repo(owner, repo)

    def format_item(issue: Json) -> list[Piece]:
        repository = get_repository_name(issue)
        return format_issue_row(
            issue, repository="" if repository.lower() == str(target).lower() else repository
        )

    paginator = _paginate_sub_issues(target, issue_number)
    async with explain_transfer(target, issue_number):
        return await paginator.render_page(call.page, format_item, "sub-issues", row_count=None)


def _paginate_sub_issues(repo: Repo, number: int) -> Paginator:
    paginator = Paginator(
        repo.api, repo.build_path("issues", number, "sub_issues"), spans_repositories=True
    )
    paginator.predicate = lambda issue: repo.api.allowlist.is_allowed(get_repository_name(issue))
    return paginator


@tool(Effect.WRITE)
async def add_sub_issue(
    call: Call[GitHubState],
    issue_number: PositiveInt,
    sub_issue_number: PositiveInt,
    owner: OptionalString = None,
    repo: OptionalString = None,
    sub_issue_repo: SubIssueRepo = None,
) -> str:
    """Make one issue a sub-issue of another."""
    target = call.state.resolve_repo(owner, repo)
    return await _set_sub_issue(target, issue_number, sub_issue_repo, sub_issue_number, linked=True)


@tool(Effect.DESTRUCTIVE)
async def remove_sub_issue(
    call: Call[GitHubState],
    issue_number: PositiveInt,
    sub_issue_number: PositiveInt,
    owner: OptionalString = None,
    repo: OptionalString = None,
    sub_issue_repo: SubIssueRepo = None,
) -> str:
    """Remove a sub-issue from its parent, without deleting it."""
    target = call.state.resolve_repo(owner, repo)
    return await _set_sub_issue(
        target, issue_number, sub_issue_repo, sub_issue_number, linked=False
    )


async def _set_sub_issue(
    repo: Repo, parent: int, child_repo: str | None, number: int, *, linked: bool
) -> str:
    repository = (
        Repo(repo.api, repo.api.allowlist.resolve_name(None, child_repo)) if child_repo else repo
    )
    # The endpoint takes a global id. It is looked up, since a caller's id could bypass the
    # allowlist.
    child = await repository.get_json("issues", number)

    async def verify_write() -> Json | None:
        children, _ = await _paginate_sub_issues(repo, parent).fetch_all()
        return child if any(item["id"] == child["id"] for item in children) == linked else None

    method, endpoint = ("POST", "sub_issues") if linked else ("DELETE", "sub_issue")
    path, body = repo.build_path("issues", parent, endpoint), {"sub_issue_id": int(child["id"])}
    async with explain_transfer(repo, parent):
        _, note = await repo.api.write_verified(method, path, body, verify=verify_write)
    verb = "is now" if linked else "is no longer"
    return f"{repository}#{number} {verb} a sub-issue of {repo}#{parent}.{note}"


@tool(Effect.READ, paged=True)
async def list_milestones(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    state: StateFilter = "open",
) -> str:
    """List milestones, with their numbers and progress."""
    target = call.state.resolve_repo(owner, repo)
    paginator = Paginator(target.api, target.build_path("milestones"), {"state": state})
    return await paginator.render_page(call.page, _format_milestone, "milestones")


def _format_milestone(item: Json) -> list[Piece]:
    completed = int(item["closed_issues"])
    return format_row(
        item["number"],
        item["state"],
        f"{completed} of {completed + int(item['open_issues'])} done",
        item["due_on"] and f"due {format_date(item['due_on'])}",
        item["title"],
        item["description"] and f"— {item['description']}",
    )


@tool(Effect.WRITE)
async def create_milestone(
    call: Call[GitHubState],
    title: str,
    owner: OptionalString = None,
    repo: OptionalString = None,
    description: str | None = None,
    due_on: IsoDate = None,
) -> str:
    """Create a milestone."""
    target = call.state.resolve_repo(owner, repo)
    path = target.build_path("milestones")
    fields = drop_none(title=title, description=description, due_on=parse_due_date(due_on))
    verify_write = build_new_item_verifier(Paginator(target.api, path), {"title": title})
    created, note = await target.api.write_verified("POST", path, fields, verify=verify_write)
    return f"Created milestone {created['number']}: {created['html_url']}{note}"


@tool(Effect.DESTRUCTIVE)
async def update_milestone(
    call: Call[GitHubState],
    milestone: PositiveInt,
    owner: OptionalString = None,
    repo: OptionalString = None,
    title: str | None = None,
    description: ClearableText = None,
    due_on: IsoDate = None,
    state: NewState = None,
) -> str:
    """Update or close a milestone."""
    target = call.state.resolve_repo(owner, repo)
    path = target.build_path("milestones", milestone)
    scalar_fields, due = (
        drop_none(title=title, description=description, state=state),
        parse_due_date(due_on),
    )
    if not (fields := scalar_fields | drop_none(due_on=due)):
        raise ToolError("No changes were requested. Pass at least one field to update.")

    async def verify_write() -> Json | None:
        current = await build_state_verifier(target.api, path, scalar_fields)()
        # GitHub sets the hour itself.
        return (
            current
            if current and (not due or format_date(current["due_on"]) == format_date(Json(due)))
            else None
        )

    _, note = await target.api.write_verified("PATCH", path, fields, verify=verify_write)
    return f"Updated milestone {milestone}: set {', '.join(fields)}.{note}"


TOOLS = [
    list_sub_issues,
    add_sub_issue,
    remove_sub_issue,
    list_milestones,
    create_milestone,
    update_milestone,
]
