"""Merge, rebase, cherry-pick and revert. `action` resumes one after a conflict."""

from collections.abc import Sequence
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Range, tool

from ..state import RepositoryManager
from ..write.merge import merge_branch, rebase_branch, replay_commits, resume_operation
from .arguments import require_argument

Action = Literal["continue", "skip", "abort"]
Mainline = Annotated[int | None, "For a merge: its parent, usually 1.", Range(1)]


@tool(Effect.DESTRUCTIVE)
def git_merge(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    branch: str | None = None,
    mode: Literal["no-ff", "ff-only", "squash"] | None = None,
    message: str | None = None,
    action: Literal["continue", "abort"] | None = None,
) -> str:
    """Merge a branch into the current one. After a conflict, pass action."""
    with call.state.open_for_write(repo_path) as repo:
        if action:
            return resume_operation(repo, "merge", action)
        return merge_branch(repo, require_argument(branch, "branch"), mode, message)


@tool(Effect.DESTRUCTIVE)
def git_rebase(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    upstream: str | None = None,
    onto: str | None = None,
    action: Action | None = None,
) -> str:
    """Rebase the current branch onto upstream, or onto onto if given."""
    with call.state.open_for_write(repo_path) as repo:
        if action:
            return resume_operation(repo, "rebase", action)
        return rebase_branch(repo, require_argument(upstream, "upstream"), onto)


@tool(Effect.DESTRUCTIVE)
def git_cherry_pick(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    commits: Sequence[str] = (),
    mainline: Mainline = None,
    action: Action | None = None,
) -> str:
    """Cherry-pick commits or ranges onto the current branch."""
    with call.state.open_for_write(repo_path) as repo:
        if action:
            return resume_operation(repo, "cherry-pick", action)
        return replay_commits(repo, "cherry-pick", commits, mainline)


@tool(Effect.DESTRUCTIVE)
def git_revert(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    commits: Sequence[str] = (),
    mainline: Mainline = None,
    action: Action | None = None,
) -> str:
    """Revert commits or ranges with new commits."""
    with call.state.open_for_write(repo_path) as repo:
        if action:
            return resume_operation(repo, "revert", action)
        return replay_commits(repo, "revert", commits, mainline)


TOOLS = [git_merge, git_rebase, git_cherry_pick, git_revert]
