"""Staging, committing, resetting and stashing."""

from collections.abc import Sequence
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, tool

from ..state import RepositoryManager
from ..write.reset import reset_head, restore_files
from ..write.staging.commit import create_commit, stage_files
from ..write.staging.line_ranges import stage_line_range
from ..write.stash import apply_or_drop_stash, push_stash
from .arguments import Positive, build_line_range
from .read import render_list


@tool(Effect.WRITE)
def git_add(
    call: Call[RepositoryManager],
    files: Sequence[str],
    repo_path: str | None = None,
    start_line: Annotated[
        Positive | None, "With one file: stage only the changes in these working-tree lines."
    ] = None,
    end_line: Positive | None = None,
) -> str:
    """Stage files, directories or globs, deletions included. ["."] stages everything."""
    with call.state.open_for_write(repo_path) as repo:
        if line_range := build_line_range(start_line, end_line):
            return stage_line_range(repo, files, line_range)
        return stage_files(repo, files)


@tool(Effect.DESTRUCTIVE)
def git_commit(
    call: Call[RepositoryManager],
    message: str,
    repo_path: str | None = None,
    amend: Annotated[bool, "Replace the last commit. An empty message keeps the old one."] = False,
) -> str:
    """Commit what is staged, with the user's hooks and signing."""
    with call.state.open_for_write(repo_path) as repo:
        return create_commit(repo, message, amend=amend)


@tool(Effect.DESTRUCTIVE)
def git_reset(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    paths: Sequence[str] = (),
    target: str | None = None,
    mode: Literal["mixed", "soft", "hard"] = "mixed",
) -> str:
    """Unstage everything, or paths. With target, move the branch there: soft keeps the
    changes staged, mixed keeps them unstaged, hard discards them."""
    with call.state.open_for_write(repo_path) as repo:
        return reset_head(repo, mode, target, paths)


@tool(Effect.DESTRUCTIVE)
def git_restore(
    call: Call[RepositoryManager],
    paths: Sequence[str],
    repo_path: str | None = None,
    source: Annotated[str | None, "The revision to restore from."] = None,
    staged: Annotated[bool, "Discard staged changes too."] = False,
) -> str:
    """Discard unstaged changes to files. To unstage, use git_reset."""
    with call.state.open_for_write(repo_path) as repo:
        return restore_files(repo, paths, source, staged=staged)


@tool(Effect.DESTRUCTIVE)
def git_stash(
    call: Call[RepositoryManager],
    action: Literal["push", "pop", "apply", "drop", "list"],
    repo_path: str | None = None,
    message: str | None = None,
    paths: Sequence[str] = (),
    include_untracked: bool = False,
    stash: str = "stash@{0}",
) -> str:
    """Stash uncommitted changes, or apply, drop or list stashes."""
    if action == "list":
        return render_list(call, "stashes", repo_path)
    with call.state.open_for_write(repo_path) as repo:
        if action == "push":
            return push_stash(repo, message, paths, untracked=include_untracked)
        return apply_or_drop_stash(repo, action, stash)


TOOLS = [git_add, git_commit, git_reset, git_restore, git_stash]
