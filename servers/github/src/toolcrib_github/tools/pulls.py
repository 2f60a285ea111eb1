"""Pull requests."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Literal

from toolcrib_shared import (
    Call,
    Effect,
    Mark,
    Piece,
    StaleCursorError,
    ToolError,
    fence,
    tool,
)

from ..api.client import drop_none
from ..api.pagination import DEFAULT_PAGE_SIZE, Paginator
from ..api.write_verification import (
    build_change_verifier,
    build_new_item_verifier,
    build_state_verifier,
    track_completed_steps,
)
from ..formatting import (
    build_path_filter,
    format_changed_file,
    format_issue_row,
    format_state,
    shorten_sha,
)
from ..issues.updates import prepare_body
from ..pulls.merge import cancel_scheduled_merge, execute_merge, plan_merge
from ..pulls.operations import (
    change_reviewers,
    require_head,
    set_draft,
)
from ..pulls.summary import fetch_summary
from ..repository.refs import parse_branch_name, resolve_pull_head
from ..state import GitHubState
from .arguments import (
    ClearableText,
    Direction,
    NewState,
    OptionalPositiveInt,
    OptionalString,
    PageSize,
    Paths,
    StateFilter,
)


@tool(Effect.WRITE)
async def create_pull_request(
    call: Call[GitHubState],
    title: str,
    head: Annotated[str, "A branch, or owner:branch in a fork."],
    owner: OptionalString = None,
    repo: OptionalString = None,
    base: Annotated[OptionalString, "Default: the default branch."] = None,
    body: str | None = None,
    draft: bool | None = None,
    maintainer_can_modify: bool | None = None,
    head_repo: Annotated[OptionalString, "owner/name of the fork, if it has another name."] = None,
) -> str:
    """Create a pull request."""
    target = call.state.resolve_repo(owner, repo)
    fork = None
    if head_repo:
        fork_owner = head.partition(":")[0] if ":" in head else target.owner
        fork = call.state.resolve_repo(None if "/" in head_repo else fork_owner, head_repo)
    head_fields = await resolve_pull_head(target, head, fork)
    base = parse_branch_name(base or await target.get_default_branch())
    fields = drop_none(body=body, draft=draft, maintainer_can_modify=maintainer_can_modify)
    fields |= {"title": title, "base": base, **head_fields}
    path = target.build_path("pulls")
    same_branches = Paginator(
        target.api, path, {"head": _qualify_head(head_fields["head"], target.owner), "base": base}
    )
    verify_write = build_new_item_verifier(same_branches, {"title": title})
    pull, note = await target.api.write_verified("POST", path, fields, verify=verify_write)
    call.state.seen_heads.append(str(pull["head.sha"]))
    return (
        f"Created {target}#{pull['number']} ({format_state(pull)}, "
        f"head {shorten_sha(pull['head.sha'])}) {pull['html_url']}{note}"
    )


def _qualify_head(head: str, owner: str) -> str:
    """Prefix `head` with its owner, without which GitHub ignores the filter."""
    return head if ":" in head else f"{owner}:{head}"


@tool(Effect.READ, paged=True)
async def get_pull_request(
    call: Call[GitHubState],
    pull_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    include_resolved: bool = False,
) -> str:
    """Get a pull request's description, checks, files, reviews, open threads and comments."""
    target, pull_number = call.state.resolve_item(owner, repo, pull_number=pull_number)
    pull, sections = await fetch_summary(target, pull_number, include_resolved)
    head = str(pull["head.sha"])
    first_head, first = call.page.resume or (shorten_sha(head), 0)
    if first_head != shorten_sha(head) or first not in range(len(sections)):
        raise StaleCursorError
    call.state.seen_heads.append(head)

    def iter_pieces() -> Iterator[Piece]:
        # One mark per section, so that a check that completes does not invalidate later cursors.
        for index, section in enumerate(sections):
            if index >= first:
                yield from (Mark(shorten_sha(head), index), *section)

    return call.page.fill(iter_pieces(), "more of the pull request")


@tool(Effect.READ, paged=True)
async def get_pull_request_diff(
    call: Call[GitHubState],
    pull_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    paths: Paths = (),
    patch: Annotated[bool, "False lists only the files."] = True,
) -> str:
    """Get a pull request's diff."""
    target, pull_number = call.state.resolve_item(owner, repo, pull_number=pull_number)
    path = target.build_path("pulls", pull_number, "files")
    paginator = Paginator(target.api, path, predicate=build_path_filter(paths), max_results=3000)
    format_item = partial(format_changed_file, patch_rules=target.api.path_rules if patch else None)
    return await paginator.render_page(call.page, format_item, "changed files", row_count=None)


@tool(Effect.READ, paged=True)
async def list_pull_requests(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    state: StateFilter = "open",
    head: OptionalString = None,
    base: OptionalString = None,
    sort: Literal["created", "updated", "popularity", "long-running"] | None = None,
    direction: Direction = None,
    page: OptionalPositiveInt = None,
    per_page: PageSize = DEFAULT_PAGE_SIZE,
) -> str:
    """List pull requests, newest first."""
    target = call.state.resolve_repo(owner, repo)
    params = {
        "state": state,
        "head": _qualify_head(head, target.owner) if head else None,
        "base": base or None,
        "sort": sort,
        "direction": direction or "desc",  # GitHub's default depends on the sort.
    }
    paginator = Paginator(target.api, target.build_path("pulls"), params)
    format_item = partial(format_issue_row, show_updated=sort == "updated")
    return await paginator.render_page(
        call.page, format_item, "pull requests", row_count=per_page, number=page or 1
    )


@tool(Effect.DESTRUCTIVE)
async def update_pull_request(
    call: Call[GitHubState],
    pull_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    title: str | None = None,
    body: ClearableText = None,
    state: NewState = None,
    base: OptionalString = None,
    draft: bool | None = None,
    reviewers: Annotated[Sequence[str], "To add: logins, or org/team."] = (),
    remove_reviewers: Sequence[str] = (),
    cancel_merge: Annotated[bool, "Disable auto-merge or leave the merge queue."] = False,
) -> str:
    """Update a pull request."""
    target, pull_number = call.state.resolve_item(owner, repo, pull_number=pull_number)
    path = target.build_path("pulls", pull_number)
    body = await prepare_body(target, path, body)
    fields = drop_none(title=title, body=body, state=state, base=base or None)
    if not (fields or reviewers or remove_reviewers or cancel_merge) and draft is None:
        raise ToolError("No changes were requested. Pass at least one field to update.")
    with track_completed_steps() as completed:
        if cancel_merge:
            completed.append(await cancel_scheduled_merge(target, pull_number))
        if fields:
            expected = {"title": title, "body": body, "state": state, "base.ref": base or None}
            verify_write = build_state_verifier(target.api, path, expected)
            _, note = await target.api.write_verified("PATCH", path, fields, verify=verify_write)
            completed.append(f"set {', '.join(fields)}{note}")
        if draft is not None:
            completed.append(await set_draft(target, pull_number, draft))
        if remove_reviewers:
            completed.append(
                await change_reviewers(target, pull_number, remove_reviewers, is_requested=False)
            )
        if reviewers:
            completed.append(
                await change_reviewers(target, pull_number, reviewers, is_requested=True)
            )
    return f"Updated {target}#{pull_number}: {'; '.join(completed)}."


@tool(Effect.WRITE)
async def update_pull_request_branch(
    call: Call[GitHubState],
    pull_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    expected_head_sha: OptionalString = None,
) -> str:
    """Merge the base branch into a pull request's branch."""
    target, pull_number = call.state.resolve_item(owner, repo, pull_number=pull_number)
    pull = await target.get_json("pulls", pull_number)
    # The commit is made where the branch lives, which may be a fork.
    target.api.allowlist.require_allowed(
        str(pull["head.repo.full_name"]), "The fork with its branch"
    )
    if expected_head_sha:
        require_head(pull, expected_head_sha)
    head = str(pull["head.sha"])
    verify_write = build_change_verifier(
        target.api, target.build_path("pulls", pull_number), "head.sha", head
    )
    path = target.build_path("pulls", pull_number, "update-branch")
    _, note = await target.api.write_verified(
        "PUT", path, {"expected_head_sha": head}, verify=verify_write
    )
    return f"GitHub is updating the branch. get_pull_request will show its new head.{note}"


@tool(Effect.DESTRUCTIVE)
async def merge_pull_request(
    call: Call[GitHubState],
    pull_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    sha: Annotated[
        OptionalString, "The head that you reviewed. Default: the one you were shown."
    ] = None,
    merge_method: Literal["merge", "squash", "rebase"] = "merge",
    commit_title: str | None = None,
    commit_message: str | None = None,
    auto_merge: Annotated[bool, "Merge once required checks and reviews pass."] = False,
) -> str:
    """Merge a pull request or add it to the merge queue, unless its head changed. Asks the user."""
    target, pull_number = call.state.resolve_item(owner, repo, pull_number=pull_number)
    pull = await target.get_json("pulls", pull_number)
    if pull["merged"]:
        commit = f" as {pull['merge_commit_sha']}" if pull["merge_commit_sha"] else ""
        return f"{target}#{pull_number} was already merged{commit}."
    if (state := format_state(pull)) != "open":
        raise ToolError(f"It is {state}, so it cannot be merged. update_pull_request changes that.")
    if sha:
        require_head(pull, sha)
    elif pull["head.sha"] not in call.state.seen_heads:
        raise ToolError(
            f"Nothing was merged: its head, {shorten_sha(pull['head.sha'])}, is not one "
            "that you have seen here. Review it with get_pull_request, "
            "or pass the sha that you reviewed."
        )
    if not (plan := await plan_merge(target, pull, auto_merge=auto_merge)):
        return f"{target}#{pull_number} is already in the merge queue."
    await call.confirm(plan.format_question(merge_method))
    result = await execute_merge(plan, merge_method, commit_title, commit_message)
    return "\n".join([result, fence("\n".join(plan.check_lines))]) if plan.check_lines else result


TOOLS = [
    create_pull_request,
    get_pull_request,
    get_pull_request_diff,
    list_pull_requests,
    update_pull_request,
    update_pull_request_branch,
    merge_pull_request,
]
