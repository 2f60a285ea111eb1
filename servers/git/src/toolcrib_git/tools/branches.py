"""Branches, tags and worktrees."""

from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, tool

from ..state import RepositoryManager
from ..write.branches import (
    create_branch,
    create_tag,
    delete_branch,
    delete_tag,
    rename_branch,
    switch_branch,
)
from ..write.worktrees import add_worktree, remove_worktree
from .arguments import require_argument
from .read import render_list


@tool(Effect.WRITE)
def git_create_branch(
    call: Call[RepositoryManager],
    branch_name: str,
    repo_path: str | None = None,
    base_branch: Annotated[str | None, "Any revision. Default HEAD."] = None,
    checkout: Annotated[bool, "Switch to it too."] = False,
) -> str:
    """Create a branch."""
    with call.state.open_for_write(repo_path) as repo:
        return create_branch(repo, branch_name, base_branch, checkout=checkout)


@tool(Effect.WRITE)
def git_checkout(
    call: Call[RepositoryManager], branch_name: str, repo_path: str | None = None
) -> str:
    """Switch to a local or remote branch, or detach at a tag or commit. Keeps local changes."""
    with call.state.open_for_write(repo_path) as repo:
        return switch_branch(repo, branch_name)


@tool(Effect.DESTRUCTIVE)
def git_rename_branch(
    call: Call[RepositoryManager], branch_name: str, new_name: str, repo_path: str | None = None
) -> str:
    """Rename a local branch."""
    with call.state.open_for_write(repo_path) as repo:
        return rename_branch(repo, branch_name, new_name)


@tool(Effect.DESTRUCTIVE)
def git_delete_branch(
    call: Call[RepositoryManager], branch_name: str, repo_path: str | None = None
) -> str:
    """Delete a local branch, merged or not."""
    with call.state.open_for_write(repo_path) as repo:
        return delete_branch(repo, branch_name)


@tool(Effect.DESTRUCTIVE)
def git_tag(
    call: Call[RepositoryManager],
    action: Literal["create", "delete", "list"],
    repo_path: str | None = None,
    name: str | None = None,
    target: str = "HEAD",
    message: str | None = None,
) -> str:
    """Create, delete or list local tags. A tag with a message is annotated."""
    if action == "list":
        return render_list(call, "tags", repo_path)
    with call.state.open_for_write(repo_path) as repo:
        if action == "create":
            return create_tag(repo, require_argument(name, "name"), target, message)
        return delete_tag(repo, require_argument(name, "name"))


@tool(Effect.DESTRUCTIVE)
def git_worktree(
    call: Call[RepositoryManager],
    action: Literal["add", "remove", "list"],
    repo_path: str | None = None,
    path: str | None = None,
    branch: Annotated[str | None, "Created from base if new."] = None,
    base: str | None = None,
) -> str:
    """Add, remove or list linked worktrees."""
    if action == "list":
        return render_list(call, "worktrees", repo_path)
    with call.state.open_for_write(repo_path) as repo:
        if action == "add":
            return add_worktree(repo, require_argument(path, "path"), branch, base)
        return remove_worktree(call.state, repo, require_argument(path, "path"))


TOOLS = [
    git_create_branch,
    git_checkout,
    git_rename_branch,
    git_delete_branch,
    git_tag,
    git_worktree,
]
