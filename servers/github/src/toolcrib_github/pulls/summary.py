"""The pull request summary, fetched in two rounds of concurrent requests."""

import asyncio
from collections.abc import Awaitable, Iterator

from toolcrib_shared import Piece, Quoted, ToolError, count
from toolcrib_shared.upstream import Json

from ..api.client import Repo, gather_or_cancel
from ..api.pagination import Paginator
from ..formatting import (
    format_author,
    format_branches,
    format_changed_file,
    format_comment,
    format_datetime,
    format_description,
    format_field,
    format_history,
    format_login,
    join_nonempty,
    shorten_sha,
)
from .checks import fetch_check_runs, fetch_commit_statuses
from .review_threads import build_threads_section

_MERGE_STATES = {
    "clean": "can be merged",
    "has_hooks": "can be merged",
    "unstable": "can be merged, but not every check has passed",
    "dirty": "has conflicts",
    "behind": "is behind its base",
    "blocked": "is blocked by a required review or check",
    "draft": "is a draft",
}
_TRUNCATION_NOTICE = "[Only the first 1,000 were read.]"


async def fetch_summary(
    repo: Repo, number: int, with_resolved: bool
) -> tuple[Json, list[list[Piece]]]:
    """Return the pull request and its sections. A section that fails contains the error."""
    pull_task = asyncio.ensure_future(repo.get_json("pulls", number))

    async def build_header() -> list[Piece]:
        return list(_format_header(repo, await pull_task))

    sections = await gather_or_cancel(
        build_header(),
        _catch_section_error("Checks", _build_checks_section(repo, pull_task)),
        _catch_section_error("Commit statuses", _build_statuses_section(repo, pull_task)),
        _catch_section_error("Files", _build_files_section(repo, number)),
        _catch_section_error("Reviews", _build_reviews_section(repo, number)),
        _catch_section_error("Threads", build_threads_section(repo, number, with_resolved)),
        _catch_section_error("Comments", _build_comments_section(repo, number)),
    )
    return pull_task.result(), sections


async def _catch_section_error(name: str, section: Awaitable[list[Piece]]) -> list[Piece]:
    try:
        return await section
    except ToolError as error:
        return [f"{name}: unknown. {error}"]


def _format_header(repo: Repo, pull: Json) -> Iterator[Piece]:
    name = f"{pull['base.repo.full_name'] or repo}#{pull['number']}"
    yield join_nonempty(name, format_history(pull), pull["html_url"])
    changes = (
        f"Head {shorten_sha(pull['head.sha'])}, {count(int(pull['commits']), 'commit')}, "
        f"{count(int(pull['changed_files']), 'file')}, "
        f"+{int(pull['additions'])} -{int(pull['deletions'])}."
    )
    yield join_nonempty(changes, _format_merge_state(pull))
    reviewers = [
        *pull["requested_reviewers"].collect_texts("login"),
        *(f"{repo.owner}/{slug}" for slug in pull["requested_teams"].collect_texts("slug")),
    ]
    yield format_description(
        pull, f"Branches: {format_branches(pull)}", format_field("Review requested from", reviewers)
    )


def _format_merge_state(pull: Json) -> str:
    if pull["state"] != "open":
        # Until the merge, `merge_commit_sha` is only a test merge.
        sha = pull["merge_commit_sha"]
        return f"Merged as {sha}." if pull["merged_at"] and sha else ""
    state = _MERGE_STATES.get(str(pull["mergeable_state"]))
    text = f"It {state}." if state else "GitHub is still computing whether it can be merged."
    if auto_merge := pull["auto_merge"]:
        user = format_login(auto_merge["enabled_by"])
        text += f" {user} enabled auto-merge ({auto_merge['merge_method']})."
    return text


async def _build_checks_section(repo: Repo, pull: Awaitable[Json]) -> list[Piece]:
    return (await fetch_check_runs(repo, str((await pull)["head.sha"]))).format_lines()


async def _build_statuses_section(repo: Repo, pull: Awaitable[Json]) -> list[Piece]:
    statuses = await fetch_commit_statuses(repo, str((await pull)["head.sha"]))
    return statuses.format_lines() if statuses.checks else []


async def _build_files_section(repo: Repo, number: int) -> list[Piece]:
    api_page = await Paginator(repo.api, repo.build_path("pulls", number, "files")).fetch_page()
    notice = "[These are the first 100. get_pull_request_diff with patch=false lists all.]"
    rows = (piece for file in api_page.items for piece in format_changed_file(file))
    return [
        "Files:" if api_page.items else "Files: none",
        *rows,
        *([notice] if (api_page.next is not None) else []),
    ]


async def _build_reviews_section(repo: Repo, number: int) -> list[Piece]:
    reviews, has_more = await Paginator(
        repo.api, repo.build_path("pulls", number, "reviews")
    ).fetch_all()
    pieces: list[Piece] = []
    for review in reviews:
        # Each reply in a thread creates an empty review.
        if review["body"] or review["state"] != "COMMENTED":
            verdict, commit = str(review["state"]).lower(), shorten_sha(review["commit_id"])
            submitted_at = format_datetime(review["submitted_at"])
            pieces.append(
                join_nonempty(
                    format_author(review), verdict, submitted_at, commit and f"at {commit}"
                )
            )
            if review["state"] == "PENDING":
                pieces.append("[Only you see it. finish_pending_review submits or discards it.]")
            if review["body"]:
                pieces.append(Quoted(str(review["body"])))
    return [
        "Reviews:" if pieces else "Reviews: none",
        *pieces,
        *([_TRUNCATION_NOTICE] if has_more else []),
    ]


async def _build_comments_section(repo: Repo, number: int) -> list[Piece]:
    paginator = Paginator(repo.api, repo.build_path("issues", number, "comments"))
    comments, has_more = await paginator.fetch_all()
    pieces = [piece for item in comments for piece in format_comment(item)]
    notice = "[These are the first 1,000. get_issue lists all.]"
    return [*(["Comments:"] if comments else []), *pieces, *([notice] if has_more else [])]
