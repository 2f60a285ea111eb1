"""The report on one issue, as returned by get_issue."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from typing import Any

from toolcrib_shared import NotFound, Page, Piece, count
from toolcrib_shared.upstream import Json

from ..api.client import Repo, gather_or_cancel
from ..api.pagination import Paginator
from ..formatting import (
    format_comment,
    format_description,
    format_field,
    format_history,
    get_repository_name,
    join_nonempty,
)
from .relations import fetch_relations
from .transfers import get_new_location


async def render_issue(repo: Repo, number: int, page: Page) -> str:
    comments = _paginate_comments(repo, number)

    async def prefetch_comments() -> None:
        with suppress(NotFound):  # The issue's own response says whether it moved or is missing.
            await comments.prefetch_page()

    async def list_relations(location: tuple[Repo, int]) -> list[Piece]:
        return [] if page.resume else await fetch_relations(*location)

    requests: list[Awaitable[Any]] = [
        repo.get_json("issues", number),
        list_relations((repo, number)),
        asyncio.sleep(0) if page.resume else prefetch_comments(),
    ]
    issue, relations, _ = await gather_or_cancel(*requests)
    if location := get_new_location(repo, number, issue):
        comments, relations = _paginate_comments(*location), await list_relations(location)

    def iter_header(_: Json) -> Iterator[Piece]:
        yield join_nonempty(
            f"{get_repository_name(issue) or repo}#{issue['number']}",
            location and f"(formerly {repo}#{number})",
            issue["pull_request"] and "(a pull request: get_pull_request has more)",
            format_history(issue),
            issue["html_url"],
        )
        yield from relations
        sub_issues = issue["sub_issues_summary"]
        completion = f"{int(sub_issues['completed'])} of {int(sub_issues['total'])} done"
        yield format_description(
            issue,
            format_field("Type", issue["type.name"]),
            format_field("Sub-issues", completion if sub_issues["total"] else ""),
        )
        if comment_count := int(issue["comments"]):
            yield f"{count(comment_count, 'comment')}:"

    return await comments.render_page(
        page, format_comment, "comments", row_count=None, intro=iter_header
    )


def _paginate_comments(repo: Repo, number: int) -> Paginator:
    return Paginator(repo.api, repo.build_path("issues", number, "comments"))
