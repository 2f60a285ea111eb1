"""Reviews and their threads."""

from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired, TypedDict

from toolcrib_shared import Call, Effect, ToolError, count, tool
from toolcrib_shared.upstream import Json, Refused

from ..api.client import drop_none
from ..api.pagination import Paginator
from ..api.write_verification import (
    build_new_item_verifier,
    build_state_verifier,
    get_recent_timestamp,
)
from ..pulls.review_threads import RESOLVE_THREAD, UNRESOLVE_THREAD, find_thread
from ..repository.refs import resolve_commit_sha
from ..state import GitHubState
from .arguments import OptionalPositiveInt, OptionalString

_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class InlineComment(TypedDict):
    path: str
    body: str
    line: NotRequired[int]
    start_line: NotRequired[int]
    side: NotRequired[Annotated[Literal["RIGHT", "LEFT"], "LEFT for a deleted line."]]
    position: NotRequired[int]


@tool(Effect.WRITE)
async def create_pull_request_review(
    call: Call[GitHubState],
    event: Literal["APPROVE", "REQUEST_CHANGES", "COMMENT"],
    pull_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    body: str | None = None,
    comments: Sequence[InlineComment] = (),
    commit_id: Annotated[OptionalString, "The head that you reviewed."] = None,
) -> str:
    """Submit a review with inline comments, each on a line in the diff."""
    target, pull_number = call.state.resolve_item(owner, repo, pull_number=pull_number)
    fields = drop_none(
        event=event, body=body, comments=[_build_comment_fields(item) for item in comments] or None
    )
    if commit_id:  # GitHub requires the full SHA.
        fields["commit_id"] = await resolve_commit_sha(target, commit_id)
    path = target.build_path("pulls", pull_number, "reviews")
    expected = {"body": body or "", "state": _STATES[event]}
    verify_write = build_new_item_verifier(Paginator(target.api, path), expected, "submitted_at")
    try:
        review, note = await target.api.write_verified("POST", path, fields, verify=verify_write)
    except Refused as error:
        is_outside_diff = error.reply.status == 422 and "resolved" in str(error)
        hint = " A comment's lines must be in one hunk of the diff." if is_outside_diff else ""
        if "one pending review" in str(error):
            hint = " finish_pending_review submits or discards it; ask the user which."
        raise ToolError(f"Nothing was posted. {error}{hint}") from None
    return (
        f"Review submitted ({str(review['state']).lower()}, "
        f"{count(len(comments), 'inline comment')}): {review['html_url']}{note}"
    )


def _build_comment_fields(comment: InlineComment) -> dict[str, object]:
    if ("line" in comment) == ("position" in comment):
        raise ToolError(f"The comment on {comment['path']} needs either line or position.")
    fields: dict[str, object] = dict(comment)
    if comment.get("start_line") == comment.get("line"):
        fields.pop("start_line", None)  # GitHub rejects a single-line range.
    if "start_line" in fields:
        fields["start_side"] = comment.get("side", "RIGHT")
    return fields


@tool(Effect.DESTRUCTIVE)
async def finish_pending_review(
    call: Call[GitHubState],
    event: Literal["APPROVE", "REQUEST_CHANGES", "COMMENT", "DISCARD"],
    pull_number: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    body: str | None = None,
) -> str:
    """Submit or discard your pending review."""
    target, number = call.state.resolve_item(owner, repo, pull_number=pull_number)
    path, api = target.build_path("pulls", number, "reviews"), target.api
    # GitHub lists only the caller's own pending review.
    reviews, _ = await Paginator(api, path).fetch_all()
    if not (pending := next((item for item in reviews if item["state"] == "PENDING"), None)):
        raise ToolError(
            f"You have no pending review on {target}#{number}. Use create_pull_request_review."
        )
    path += f"/{int(pending['id'])}"

    async def verify_deletion() -> Json | None:
        return pending if await api.find_json(path) is None else None

    if event == "DISCARD":
        _, note = await api.write_verified("DELETE", path, verify=verify_deletion)
        return f"Discarded the pending review and its comments.{note}"
    verify_write = build_state_verifier(api, path, {"state": _STATES[event]})
    fields = drop_none(event=event, body=body or pending["body"].text or None)
    review, note = await api.write_verified("POST", f"{path}/events", fields, verify=verify_write)
    return f"Review submitted ({str(review['state']).lower()}): {review['html_url']}{note}"


@tool(Effect.WRITE)
async def reply_to_review_thread(call: Call[GitHubState], thread_id: str, body: str) -> str:
    """Reply in a thread that get_pull_request shows."""
    repo, thread = await find_thread(call.state.api, thread_id)
    number = int(thread["pullRequest.number"])
    first_comment_id = "".join(thread["comments.nodes"].collect_texts("fullDatabaseId"))
    recent = Paginator(
        repo.api, repo.build_path("pulls", number, "comments"), {"since": get_recent_timestamp()}
    )
    verify_write = build_new_item_verifier(
        recent, {"body": body, "in_reply_to_id": first_comment_id}
    )
    path = repo.build_path("pulls", number, "comments", first_comment_id, "replies")
    response, note = await repo.api.write_verified(
        "POST", path, {"body": body}, verify=verify_write
    )
    return f"Replied: {response['html_url']}{note}"


@tool(Effect.WRITE)
async def resolve_review_thread(
    call: Call[GitHubState], thread_id: str, resolved: bool = True
) -> str:
    """Resolve or unresolve a review thread."""
    api = call.state.api

    async def verify_write() -> Json | None:
        _, thread = await find_thread(api, thread_id)
        return thread if thread["isResolved"] == resolved else None

    note = ""
    repo, thread = await find_thread(api, thread_id)
    if thread["isResolved"] != resolved:
        mutation = RESOLVE_THREAD if resolved else UNRESOLVE_THREAD
        # Unlike other review operations, this one requires write access to Contents.
        permission = "Contents and Pull requests"
        note = await repo.run_mutation(mutation, permission, verify_write, id=thread_id)
    return f"The thread is {'resolved' if resolved else 'open'}.{note}"


TOOLS = [
    create_pull_request_review,
    finish_pending_review,
    reply_to_review_thread,
    resolve_review_thread,
]
