"""Resumable pagination over GitHub's list endpoints."""

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from toolcrib_shared import (
    Mark,
    More,
    Page,
    Piece,
    StaleCursorError,
    ToolError,
    compute_checksum,
    record_private_source,
)
from toolcrib_shared.upstream import Json, Reply

from ..formatting import get_repository_name
from .client import GitHubClient, gather_or_cancel
from .visibility import ISSUE_REPOSITORIES

MAX_PAGE_SIZE = 100
DEFAULT_PAGE_SIZE = 30
_MAX_BUFFERED_PAGES = 10
_FIRST_CURSOR_PAGE = 9
"""GitHub rejects high page numbers for issues, so its cursor is used from this page on."""
PageToken = int | str
"""A page number, or GitHub's `after` cursor."""
ItemFormatter = Callable[[Json], Iterable[Piece]]


class ApiPage(NamedTuple):
    token: PageToken
    body: Json
    items: list[Json]
    next: PageToken | None
    last: PageToken | None


@dataclass
class Paginator:
    api: GitHubClient
    path: str
    params: Mapping[str, Any] = field(default_factory=dict)
    key: str = ""
    """The key of the item list, if the response is an object."""
    predicate: Callable[[Json], bool] | None = None
    max_results: int | None = None
    """The maximum number of items that the endpoint returns in total."""
    accept: str = "application/vnd.github+json"
    max_requests: int = 30
    max_page_size: int = MAX_PAGE_SIZE
    spans_repositories: bool = False
    """Whether items can belong to repositories other than the one in `path`."""
    _prefetched: ApiPage | None = None

    async def fetch_page(self, token: PageToken = 1, size: int | None = None) -> ApiPage:
        size = size or self.max_page_size
        position = (
            {"after": token} if isinstance(token, str) else {"page": token} if token > 1 else {}
        )
        params = {**self.params, "per_page": size, **position}
        response = await self.api.fetch_response(self.path, params, self.accept)
        body = Json(response.json())
        items = list(body[self.key] if self.key else body)
        if self.spans_repositories:
            await self._record_sources(list(filter(self.predicate, items)))
        next_token = _parse_link(
            response, "next", by_cursor=isinstance(token, str) or token >= _FIRST_CURSOR_PAGE
        )
        if next_token is None and len(items) >= size:
            # The ETag would not change when a next page appears, which would hide that page.
            self.api.upstream.discard_cached(response)
        return ApiPage(token, body, items, next_token, _parse_link(response, "last"))

    async def _record_sources(self, items: list[Json]) -> None:
        """Record the private repositories among `items`, with at most one request."""
        visibility, unknown_ids = self.api.visibility, {}
        for item in items:
            full_name = get_repository_name(item)
            is_private = (item["repository"] or item)["private"].value
            if is_private is None and (is_private := visibility.get_cached(full_name)) is None:
                unknown_ids[full_name] = str(item["node_id"])
            else:
                visibility.record_source(full_name, bool(is_private))
        if not unknown_ids:
            return
        try:
            ids = list(unknown_ids.values())
            data = await self.api.run_query(ISSUE_REPOSITORIES, "Metadata", ids=ids)
        except ToolError:
            record_private_source("GitHub search results that may be private")
            return
        for repository in (node["repository"] for node in data["nodes"]):
            visibility.record_source(
                str(repository["nameWithOwner"]), bool(repository["isPrivate"])
            )

    async def prefetch_page(self) -> Json:
        """Fetch the first page concurrently with other requests, for `render_page` to use."""
        self._prefetched = await self.fetch_page()
        return self._prefetched.body

    async def fetch_all(self) -> tuple[list[Json], bool]:
        """Return up to 1,000 items and whether there are more. Pages are fetched concurrently."""
        api_pages = [await self.fetch_page()]
        max_pages = min(_MAX_BUFFERED_PAGES, self.max_requests)
        while (
            isinstance(next_token := api_pages[-1].next, int)
            and len(api_pages) < next_token <= max_pages
        ):
            last = api_pages[-1].last if isinstance(api_pages[-1].last, int) else next_token
            numbers = range(next_token, min(max(last, next_token), max_pages) + 1)
            api_pages += await gather_or_cancel(*map(self.fetch_page, numbers))
        return [item for api_page in api_pages for item in api_page.items], api_pages[
            -1
        ].next is not None

    async def render_page(
        self,
        page: Page,
        format_item: ItemFormatter,
        noun: str,
        *,
        row_count: int | None = DEFAULT_PAGE_SIZE,
        number: int = 1,
        intro: ItemFormatter | None = None,
    ) -> str:
        """Render page `number` of `row_count` items, or as many items as fit if that is None.

        `intro` receives the body of the first response. `noun` is plural.
        """
        if self._exceeds_cap(number, row_count or 0):
            raise ToolError(
                f"GitHub lists no more than {self.max_results:,} {noun}. Narrow the query."
            )
        async with aclosing(
            self._iter_pieces(page.resume, format_item, noun, row_count, number, intro)
        ) as pieces:
            return await page.afill(pieces, f"more {noun}")

    async def _iter_pieces(
        self,
        resume: tuple[Any, ...],
        format_item: ItemFormatter,
        noun: str,
        row_count: int | None,
        number: int,
        intro: ItemFormatter | None,
    ) -> AsyncGenerator[Piece]:
        # A mark identifies the preceding item, so a shifted list skips and repeats nothing.
        size = row_count if row_count and not self.predicate else self.max_page_size
        mark = resume or (1 if self.predicate else number, None)
        visible_count = -(number - 1) * (row_count or 0) if self.predicate and not resume else 0
        api_page = await self._fetch_after(mark[0], mark[1], size)
        for piece in intro(api_page.body) if intro and not resume else ():
            yield piece
        for requests in range(1, self.max_requests + 1):
            for item in api_page.items:
                if (not self.predicate or self.predicate(item)) and (
                    visible_count := visible_count + 1
                ) > 0:
                    is_beyond_page = row_count is not None and visible_count > row_count
                    for piece in ((More if is_beyond_page else Mark)(*mark), *format_item(item)):
                        yield piece
                mark = (api_page.token, self._compute_identity(item))
            if api_page.next is None or visible_count == row_count or requests == self.max_requests:
                break
            api_page = await self.fetch_page(api_page.next, size)
        for piece in self._iter_footer(
            api_page, size, mark, visible_count, f"more {noun}" if resume else noun
        ):
            yield piece

    def _iter_footer(
        self, api_page: ApiPage, size: int, mark: tuple[Any, ...], visible_count: int, noun: str
    ) -> Iterable[Piece]:
        if api_page.next is not None:
            if visible_count < 0:
                raise ToolError("page is too high. Omit page and follow the cursor.")
            yield More(*mark)
            return
        if visible_count <= 0:
            yield f"No {noun}."
        length = len(list(api_page.body[self.key] if self.key else api_page.body))
        before = (api_page.token - 1) * size if isinstance(api_page.token, int) else 0
        if self.max_results and length and before + length >= self.max_results:
            yield f"[GitHub lists no more than {self.max_results:,} of these. There may be others.]"

    async def _fetch_after(self, token: PageToken, previous: int | None, size: int) -> ApiPage:
        """Fetch the items after `previous`, which may have moved to an adjacent page."""
        if not isinstance(token, int | str):
            raise StaleCursorError
        if previous is None:
            return self._prefetched or await self.fetch_page(token, size)
        for candidate in [token, token + 1, token - 1] if isinstance(token, int) else [token]:
            if candidate != 0 and not (
                isinstance(candidate, int) and self._exceeds_cap(candidate, size)
            ):
                api_page = await self.fetch_page(candidate, size)
                identities = [self._compute_identity(item) for item in api_page.items]
                if previous in identities:
                    return api_page._replace(items=api_page.items[identities.index(previous) + 1 :])
        raise StaleCursorError

    def _exceeds_cap(self, number: int, size: int) -> bool:
        return self.max_results is not None and (number - 1) * size >= self.max_results

    def _compute_identity(self, item: Json) -> int:
        names = ["id", "number", "sha", "filename", "path", "name", "repository.id"]
        if self.params.get("sort") == "updated":
            # An updated item changes position, so it cannot be the anchor.
            names.append("updated_at")
        return compute_checksum("\n".join(str(item[name]) for name in names))


def _parse_link(response: Reply, relation: str, by_cursor: bool = False) -> PageToken | None:
    """Extract only the page token from a Link header, so that its URL is never followed."""
    link = response.link(relation)
    query = parse_qs(link["url"].partition("?")[2]) if link else {}
    number, after = (query.get(name, [""])[0] for name in ("page", "after"))
    return int(number) if number.isdecimal() and not (by_cursor and after) else after or None
