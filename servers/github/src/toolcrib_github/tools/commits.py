"""Commits and comparisons."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from toolcrib_shared import Call, Effect, Piece, Quoted, count, tool
from toolcrib_shared.upstream import Json

from ..api.pagination import DEFAULT_PAGE_SIZE, Paginator
from ..api.timestamps import parse_commit_time
from ..formatting import (
    build_path_filter,
    format_changed_file,
    format_commit_row,
    format_datetime,
    format_field,
    join_nonempty,
    shorten_sha,
)
from ..repository.refs import resolve_cross_fork_ref, split_path, validate_ref
from ..state import GitHubState
from .arguments import IsoTime, OptionalPositiveInt, OptionalString, PageSize, Paths

_MAX_COMPARED_FILES = 300


@tool(Effect.READ, paged=True)
async def list_commits(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    sha: Annotated[OptionalString, "A branch, tag or commit."] = None,
    path: OptionalString = None,
    author: OptionalString = None,
    since: IsoTime = None,
    until: IsoTime = None,
    page: OptionalPositiveInt = None,
    perPage: PageSize = DEFAULT_PAGE_SIZE,
) -> str:
    """List commits, newest first."""
    target = call.state.resolve_repo(owner, repo)
    params = {
        "sha": validate_ref(sha) if sha else None,
        "path": "/".join(split_path(path or "")) or None,
        "author": author or None,
        "since": parse_commit_time(since, "since"),
        "until": parse_commit_time(until, "until", end_of_day=True),
    }
    paginator = Paginator(target.api, target.build_path("commits"), params)
    return await paginator.render_page(
        call.page, format_commit_row, "commits", row_count=perPage, number=page or 1
    )


@tool(Effect.READ, paged=True)
async def get_commit(
    call: Call[GitHubState],
    sha: str,
    owner: OptionalString = None,
    repo: OptionalString = None,
    paths: Paths = (),
    patch: bool = True,
) -> str:
    """Get a commit's message and diff."""
    target = call.state.resolve_repo(owner, repo)
    path = target.build_path("commits", validate_ref(sha))
    paginator = Paginator(
        target.api, path, key="files", predicate=build_path_filter(paths), max_results=3000
    )
    format_item = partial(format_changed_file, patch_rules=target.api.path_rules if patch else None)
    return await paginator.render_page(
        call.page, format_item, "changed files", row_count=None, intro=_format_commit_header
    )


def _format_commit_header(commit: Json) -> Iterator[Piece]:
    yield join_nonempty(
        commit["sha"],
        format_datetime(commit["commit.author.date"]),
        f"+{int(commit['stats.additions'])} -{int(commit['stats.deletions'])}",
        format_field(
            "parents", [shorten_sha(sha) for sha in commit["parents"].collect_texts("sha")]
        ),
    )
    yield Quoted(
        f"Author: {join_nonempty(commit['commit.author.name'])}\n\n{commit['commit.message']}"
    )
    yield "Files:"


@tool(Effect.READ, paged=True)
async def compare_commits(
    call: Call[GitHubState],
    base: str,
    head: str,
    owner: OptionalString = None,
    repo: OptionalString = None,
    paths: Paths = (),
    patch: bool = False,
) -> str:
    """Compare two branches, tags or commits: the commits and diff from base to head."""
    target = call.state.resolve_repo(owner, repo)
    refs = [await resolve_cross_fork_ref(target, ref) for ref in (base, head)]
    comparison = await target.get_json("compare", "...".join(refs))
    ahead, behind = int(comparison["ahead_by"]), int(comparison["behind_by"])
    commits, files = list(comparison["commits"]), list(comparison["files"])

    def iter_pieces() -> Iterator[Piece]:
        yield f"{head} is {count(ahead, 'commit')} ahead of {base} and {behind:,} behind."
        for commit in commits:
            yield from format_commit_row(commit)
        if len(commits) < ahead:
            yield "[GitHub compares 250 commits at most. list_commits lists all.]"
        selected_files = list(filter(build_path_filter(paths), files))
        yield "Files:" if selected_files else "No changed files."
        for file in selected_files:
            yield from format_changed_file(file, target.api.path_rules if patch else None)
        if len(files) >= _MAX_COMPARED_FILES:
            yield "[GitHub compares 300 files at most. There may be others.]"

    return call.page.fill(iter_pieces(), "more of the comparison")


TOOLS = [list_commits, get_commit, compare_commits]
