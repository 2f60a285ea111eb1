"""Merging a pull request: directly, through a merge queue, or by auto-merge."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from toolcrib_shared import ToolError, count, fence, reveal
from toolcrib_shared.upstream import Json, Refused

from ..api.client import Repo, drop_none
from ..api.write_verification import build_state_verifier
from ..formatting import format_branches, join_nonempty, shorten_sha
from .checks import describe_unpassed_checks

MergeAction = Literal["merge", "enqueue", "auto"]
_MERGEABLE_STATES = ("clean", "has_hooks", "unstable")
_PERMISSION = "Contents and Pull requests"
_MERGE_STATE = """
query MergeState($id: ID!) {
  node(id: $id) {
    __typename
    ... on PullRequest { isMergeQueueEnabled isInMergeQueue autoMergeRequest { mergeMethod } }
  }
}"""
_ENQUEUE = """
mutation Enqueue($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
_DEQUEUE = """
mutation Dequeue($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"""
_ENABLE_AUTO_MERGE = """
mutation EnableAutoMerge(
  $id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod, $title: String, $message: String
) {
  enablePullRequestAutoMerge(input: {
    pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method,
    commitHeadline: $title, commitBody: $message
  }) { clientMutationId }
}"""
_DISABLE_AUTO_MERGE = """
mutation DisableAutoMerge($id: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId }
}"""


@dataclass(frozen=True)
class MergePlan:
    repo: Repo
    pull: Json
    action: MergeAction
    uses_queue: bool
    check_lines: list[str]

    @property
    def name(self) -> str:
        return f"{self.repo}#{self.pull['number']}"

    def format_question(self, method: str) -> str:
        """Format the confirmation. Third-party text is last, so it cannot spoof the question."""
        pull = self.pull
        subject = (
            f"{self.name} ({format_branches(pull)}, {count(int(pull['commits']), 'commit')}, "
            f"head {shorten_sha(pull['head.sha'])})"
        )
        route = "through the merge queue" if self.uses_queue else f"by {method}"
        condition = " automatically, once its requirements are met" if self.action == "auto" else ""
        title = f"Its title: {join_nonempty(pull['title'])}"
        return reveal("\n".join([f"Merge {subject} {route}{condition}?", *self.check_lines, title]))


async def plan_merge(repo: Repo, pull: Json, *, auto_merge: bool) -> MergePlan | None:
    """Choose how to merge. Return None if `pull` is already in the merge queue."""
    check_lines, state = await asyncio.gather(
        describe_unpassed_checks(repo, str(pull["head.sha"])), _try_fetch_merge_state(repo, pull)
    )
    if state["isInMergeQueue"]:
        return None
    uses_queue = bool(state["isMergeQueueEnabled"])
    action: MergeAction = "enqueue" if uses_queue else "merge"
    if auto_merge and pull["mergeable_state"].text not in _MERGEABLE_STATES:
        action = "auto"
    elif auto_merge and pull["mergeable_state"] == "unstable":
        raise ToolError(
            "Nothing was merged. Auto-merge waits only for required checks, and those that have "
            "not passed are optional. Wait for them, or omit auto_merge to merge now.\n"
            + fence("\n".join(check_lines))
        )
    return MergePlan(repo, pull, action, uses_queue, check_lines)


async def _fetch_merge_state(repo: Repo, pull: Json) -> Json:
    data = await repo.api.run_query(_MERGE_STATE, "Pull requests", id=str(pull["node_id"]))
    return data["node"]


async def _try_fetch_merge_state(repo: Repo, pull: Json) -> Json:
    try:
        return await _fetch_merge_state(repo, pull)
    except ToolError:  # If the branch has a queue after all, GitHub rejects a direct merge.
        return Json()


async def execute_merge(
    plan: MergePlan, method: str, title: str | None, message: str | None
) -> str:
    """Merge the planned head. GitHub rejects the request if the head has changed since."""
    try:
        if plan.action == "merge":
            return await _merge_directly(plan, method, title, message)
        return await _schedule_merge(plan, method, title, message)
    except Refused as error:
        hint = ""
        if error.reply.status in (200, 405, 409):
            hint = " get_pull_request shows its state."
        if plan.pull["mergeable_state"] == "blocked" and plan.action != "auto":
            hint += " auto_merge=true merges it once its requirements are met."
        raise ToolError(f"Nothing was merged. {error}{hint}") from None


async def _merge_directly(
    plan: MergePlan, method: str, title: str | None, message: str | None
) -> str:
    repo, pull = plan.repo, plan.pull
    path = repo.build_path("pulls", int(pull["number"]))
    body = drop_none(merge_method=method, commit_title=title, commit_message=message)
    verify_write = build_state_verifier(repo.api, path, {"merged": True})
    result, note = await repo.api.write_verified(
        "PUT", f"{path}/merge", body | {"sha": str(pull["head.sha"])}, verify=verify_write
    )
    # The full SHA, which other services require to identify the commit.
    sha = result["sha"] or result["merge_commit_sha"]
    commit = f" as {sha}" if sha else ""
    return f"Merged {plan.name} into {pull['base.ref']}{commit}.{note}"


async def _schedule_merge(
    plan: MergePlan, method: str, title: str | None, message: str | None
) -> str:
    repo, pull = plan.repo, plan.pull
    variables = {"id": str(pull["node_id"]), "head": str(pull["head.sha"])}
    if not plan.uses_queue:
        variables |= drop_none(method=method.upper(), title=title, message=message)

    async def verify_write() -> Json | None:
        state = await _fetch_merge_state(repo, pull)
        return state if state["isInMergeQueue"] or state["autoMergeRequest"] else None

    mutation = _ENABLE_AUTO_MERGE if plan.action == "auto" else _ENQUEUE
    note = await repo.run_mutation(mutation, _PERMISSION, verify_write, **variables)
    summary = (
        f"Enabled auto-merge for {plan.name}. It also applies to commits that collaborators push."
        if plan.action == "auto"
        else f"Added {plan.name} to the merge queue."
    )
    queue_note = " The queue sets the merge method and commit message." if plan.uses_queue else ""
    return f"{summary} It is not merged yet: get_pull_request shows its state.{queue_note}{note}"


async def cancel_scheduled_merge(repo: Repo, number: int) -> str:
    """Disable auto-merge or leave the merge queue, and return a summary."""
    pull = await repo.get_json("pulls", number)
    if pull["merged"]:
        raise ToolError(f"{repo}#{number} is already merged.")

    async def verify_write() -> Json | None:
        state = await _fetch_merge_state(repo, pull)
        return None if state["isInMergeQueue"] or state["autoMergeRequest"] else state

    state = await _fetch_merge_state(repo, pull)
    if state["isInMergeQueue"]:
        mutation, summary = _DEQUEUE, "removed from the merge queue"
    elif state["autoMergeRequest"]:
        mutation, summary = _DISABLE_AUTO_MERGE, "auto-merge disabled"
    else:
        return "no merge was scheduled"
    node_id = str(pull["node_id"])
    return summary + await repo.run_mutation(mutation, _PERMISSION, verify_write, id=node_id)
