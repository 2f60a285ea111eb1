"""Log, blame, grep and reflog."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Annotated

from toolcrib_shared import Call, Effect, Mark, Range, tool

from ..read.blame import iter_blame
from ..read.grep import GrepQuery
from ..read.log import LogQuery, iter_reflog
from ..repo.pathspecs import select_paths
from ..state import RepositoryManager
from .arguments import MAX_GIT_INTEGER, Positive, build_line_range


def _render_lines(
    call: Call[RepositoryManager], lines: Generator[str | Mark, None, None], remaining: str
) -> str:
    with closing(lines):
        return call.page.fill(lines, remaining)


@tool(Effect.READ, paged=True)
def git_log(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    max_count: Positive = 10,
    start_timestamp: Annotated[str | None, "As 2024-01-15 or 2 weeks ago."] = None,
    end_timestamp: str | None = None,
    revision: Annotated[str | None, "A branch, A..B, or * for all."] = None,
    paths: Sequence[str] = (),
    author: str | None = None,
    message: str | None = None,
    changed_text: Annotated[str | None, "Text that a commit added or removed."] = None,
    start_line: Annotated[Positive | None, "With one path: those lines' history."] = None,
    end_line: Positive | None = None,
    full: Annotated[bool, "Add message bodies and files."] = False,
    skip: Annotated[int, Range(0)] = 0,
    first_parent: bool = False,
) -> str:
    """Show the commit history, newest first. Filters are plain text, and all must match."""
    log = LogQuery(
        repo=call.state.open_for_read(repo_path),
        revision=revision,
        paths=paths,
        since=start_timestamp,
        until=end_timestamp,
        author=author,
        message=message,
        changed_text=changed_text,
        line_range=build_line_range(start_line, end_line),
        full=full,
        skip=min(skip, MAX_GIT_INTEGER),
        first_parent=first_parent,
    )
    pieces = call.state.log_cache.iter_pieces(log, min(max_count, MAX_GIT_INTEGER), call.page)
    return _render_lines(call, pieces, "older commits")


@tool(Effect.READ, paged=True)
def git_blame(
    call: Call[RepositoryManager],
    path: str,
    repo_path: str | None = None,
    start_line: Positive | None = None,
    end_line: Positive | None = None,
    revision: str | None = None,
) -> str:
    """Show a file's numbered lines, each under the commit that last changed it."""
    lines = iter_blame(
        call.state.open_for_read(repo_path), path, revision, build_line_range(start_line, end_line)
    )
    return _render_lines(call, lines, "later lines") or "The file is empty."


@tool(Effect.READ, paged=True)
def git_grep(
    call: Call[RepositoryManager],
    pattern: Annotated[str, "An RE2 regular expression. \\n matches across lines."],
    repo_path: str | None = None,
    revision: str | None = None,
    paths: Sequence[str] = (),
    literal: bool = False,
    ignore_case: bool = False,
    context: Annotated[int, Range(0, 50)] = 0,
    files_only: bool = False,
) -> str:
    """Search tracked files, in the working tree or at a revision."""
    repo = call.state.open_for_read(repo_path)
    commit = repo.resolve_commit(revision) if revision else None
    grep = GrepQuery(
        repo=repo,
        pattern=pattern,
        commit=commit,
        selection=select_paths(repo, paths, [commit] if commit else []),
        literal=literal,
        ignore_case=ignore_case,
        context=context,
        files_only=files_only,
    )
    return _render_lines(call, grep.iter_pieces(call.page), "further matches")


@tool(Effect.READ, paged=True)
def git_reflog(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    ref: str = "HEAD",
    max_count: Positive = 20,
) -> str:
    """Show the reflog of HEAD or a branch, to find a lost commit."""
    lines = iter_reflog(call.state.open_for_read(repo_path), ref, min(max_count, MAX_GIT_INTEGER))
    return _render_lines(call, lines, "older entries") or f"{ref} has no reflog."


TOOLS = [git_log, git_blame, git_grep, git_reflog]
