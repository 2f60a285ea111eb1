"""Status, diffs and commits."""

from collections.abc import Sequence
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Range, ToolError, tool

from ..read.diff import DiffQuery, resolve_diff_sides
from ..read.refs import LISTERS_BY_KIND, list_branches
from ..read.show import show_commit, show_path, split_revision_and_path
from ..read.status import format_status
from ..state import RepositoryManager
from .arguments import Positive, build_line_range

ContextLines = Annotated[int, Range(0, 100_000)]


@tool(Effect.READ, paged=True)
def git_status(call: Call[RepositoryManager], repo_path: str | None = None) -> str:
    """Show the branch, its upstream, and staged, unstaged, untracked and conflicted files."""
    return call.page.fill(format_status(call.state.open_for_read(repo_path)))


@tool(Effect.READ, paged=True)
def git_diff_unstaged(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    context_lines: ContextLines = 3,
    paths: Sequence[str] = (),
    stat: bool = False,
    ignore_whitespace: bool = False,
) -> str:
    """Show the unstaged changes as a unified diff. stat returns only line counts."""
    repo = call.state.open_for_read(repo_path)
    diff = DiffQuery(repo, ["--ours"], paths, context_lines, ignore_whitespace)
    return diff.render_page(call.page, stat=stat)


@tool(Effect.READ, paged=True)
def git_diff_staged(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    context_lines: ContextLines = 3,
    paths: Sequence[str] = (),
    stat: bool = False,
    ignore_whitespace: bool = False,
) -> str:
    """Show the staged changes as a unified diff."""
    repo = call.state.open_for_read(repo_path)
    diff = DiffQuery(repo, ["--cached"], paths, context_lines, ignore_whitespace)
    return diff.render_page(call.page, stat=stat)


@tool(Effect.READ, paged=True)
def git_diff(
    call: Call[RepositoryManager],
    target: str,
    repo_path: str | None = None,
    context_lines: ContextLines = 3,
    paths: Annotated[Sequence[str], "Paths or globs, as *.{js,ts}. !glob excludes."] = (),
    stat: bool = False,
    ignore_whitespace: bool = False,
) -> str:
    """Diff a revision against the working tree, A..B, or A...B (from the merge base)."""
    repo = call.state.open_for_read(repo_path)
    diff = DiffQuery(
        repo, resolve_diff_sides(repo, target), paths, context_lines, ignore_whitespace
    )
    return diff.render_page(call.page, stat=stat)


@tool(Effect.READ, paged=True)
def git_show(
    call: Call[RepositoryManager],
    revision: str,
    repo_path: str | None = None,
    paths: Sequence[str] = (),
    stat: bool = False,
    ignore_whitespace: bool = False,
    start_line: Annotated[Positive | None, "For REVISION:path."] = None,
    end_line: Positive | None = None,
    encoding: str | None = None,
) -> str:
    """Show a commit with its diff, or a file or directory as REVISION:path.
    In a conflict, :2:path is ours and :3:path theirs."""
    repo, line_range = call.state.open_for_read(repo_path), build_line_range(start_line, end_line)
    if location := split_revision_and_path(revision):
        if paths:
            raise ToolError("paths filters a commit's diff. Omit it with REVISION:path.")
        return show_path(repo, call.page, *location, line_range, encoding)
    if line_range or encoding:
        raise ToolError("start_line, end_line and encoding need revision=REVISION:path.")
    return show_commit(
        repo, call.page, revision, paths, stat=stat, ignore_whitespace=ignore_whitespace
    )


@tool(Effect.READ, paged=True)
def git_branch(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    branch_type: Literal["local", "remote", "all"] = "local",
    contains: Annotated[str | None, "A commit."] = None,
    not_contains: str | None = None,
) -> str:
    """List branches, newest first."""
    rows = list_branches(call.state.open_for_read(repo_path), branch_type, contains, not_contains)
    return call.page.fill(rows) or "No branches."


@tool(Effect.READ, paged=True)
def git_list(
    call: Call[RepositoryManager],
    kind: Literal["repositories", "remotes", "tags", "stashes", "worktrees", "saved"],
    repo_path: str | None = None,
) -> str:
    """List items of one kind. saved lists the backups of discarded work."""
    return render_list(call, kind, repo_path)


def render_list(call: Call[RepositoryManager], kind: str, repo_path: str | None) -> str:
    if kind == "repositories":
        rows = [
            call.state.gate.get_display_path(repo_root)
            for repo_root in call.state.list_repositories()
        ]
    else:
        rows = LISTERS_BY_KIND[kind](call.state.open_for_read(repo_path))
    return call.page.fill(rows) or f"No {'saved work' if kind == 'saved' else kind}."


TOOLS = [git_status, git_diff_unstaged, git_diff_staged, git_diff, git_show, git_branch, git_list]
