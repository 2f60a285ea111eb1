"""Pagination of Drive's list methods, fetching only the API pages that a result needs."""

import asyncio
import hashlib
import json
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from toolcrib_shared import Mark, More, Page, Piece, Quoted, StaleCursorError, compute_checksum
from toolcrib_shared.upstream import Json

from .cache import TtlCache
from .client import DriveClient

API_PAGE_SIZE = 100
MAX_API_PAGES_PER_CALL = 10
NEWEST_FIRST = "modifiedTime desc"
_MAX_SECONDS_PER_CALL = 15
_INCOMPLETE_NOTICE = (
    "[Incomplete: Google did not search every drive. Pass folder to narrow the search.]"
)


class Row(NamedTuple):
    id: str
    text: str
    name: str = ""


@dataclass(frozen=True)
class ListRequest:
    resource: str
    """Such as `files`: its `list` method is called, and the response has a field of that name."""
    queries: Sequence[dict[str, Any]]
    """The parameters of each list call. The results of several are merged."""
    format_rows: Callable[[list[Json]], Awaitable[list[Row]]]
    """May omit entries."""
    empty_message: str
    notices: Sequence[str] = ()


class _Position(NamedTuple):
    """Where one query continues: an API page, and how many of its records were returned."""

    query_index: int
    page_token: str | None = None
    offset: int = 0


class _Batch(NamedTuple):
    records: list[Json]
    next_positions: list[_Position]
    is_incomplete: bool


class Paginator:
    """Cursors contain a batch number: Google's tokens are long and may reveal hidden files."""

    def __init__(self, client: DriveClient) -> None:
        self._client = client
        self._positions = TtlCache[list[_Position]](ttl_seconds=900, max_size=20_000, get_size=len)

    async def render_page(
        self, page: Page, request: ListRequest, *, intro: str = "", limit: int | None = None
    ) -> str:
        """Render one result page. `intro` is untrusted text that precedes the first row."""
        for notice in request.notices:
            page.heading(notice)
        async with aclosing(self._iter_pieces(page, request, intro, limit)) as pieces:
            return await page.afill(pieces, "the rest of the list")

    async def list_first_rows(self, request: ListRequest) -> list[Row]:
        batch = await self._fetch_batch(request, 0, await self._find_positions(request, 0))
        return (await request.format_rows(batch.records))[:API_PAGE_SIZE]

    async def _iter_pieces(
        self, page: Page, request: ListRequest, intro: str, limit: int | None
    ) -> AsyncGenerator[Piece]:
        if intro and not page.resume:
            yield Quoted(intro)
        first_number, previous_checksum = page.resume or (0, None)
        row_count, has_warned, deadline = 0, False, time.monotonic() + _MAX_SECONDS_PER_CALL
        positions = await self._find_positions(request, first_number)
        for number in range(first_number, first_number + MAX_API_PAGES_PER_CALL):
            records, positions, is_incomplete = await self._fetch_batch(request, number, positions)
            if is_incomplete and not has_warned:
                page.heading(_INCOMPLETE_NOTICE)
                has_warned = True
            for row in _skip_returned_rows(previous_checksum, await request.format_rows(records)):
                yield (More if row_count == limit else Mark)(number, previous_checksum)
                yield Quoted(row.text)
                row_count, previous_checksum = row_count + 1, compute_checksum(row.id)
            previous_checksum = None
            if not positions:
                if not row_count:
                    yield "No more." if page.resume else request.empty_message
                return
            if time.monotonic() > deadline:
                break
        if not row_count:
            page.heading("No matches so far, but the search is not finished.")
        yield More(number + 1, None)

    async def _fetch_batch(
        self, request: ListRequest, number: int, positions: list[_Position]
    ) -> _Batch:
        """Fetch the current API page of each query, and return the records that are in order."""
        responses = await asyncio.gather(
            *(
                self._client.call_method(
                    f"{request.resource}.list",
                    pageSize=API_PAGE_SIZE,
                    pageToken=position.page_token,
                    **request.queries[position.query_index],
                )
                for position in positions
            )
        )
        pairs = list(zip(positions, responses, strict=True))
        groups = [list(response[request.resource])[p.offset :] for p, response in pairs]
        must_sort = len(groups) > 1 and request.queries[0].get("orderBy") == NEWEST_FIRST
        ready_groups = _select_newest(groups, responses) if must_sort else groups
        next_positions = []
        for (position, response), group, ready in zip(pairs, groups, ready_groups, strict=True):
            if len(ready) < len(group):
                next_positions.append(position._replace(offset=position.offset + len(ready)))
            elif token := response["nextPageToken"].text:
                next_positions.append(_Position(position.query_index, token))
        if next_positions:
            self._positions.put(_build_key(request, number + 1), next_positions)
        # Google returns no relevance scores, so ranked results are interleaved by rank.
        records = list(filter(None, chain.from_iterable(zip_longest(*ready_groups))))
        if must_sort:
            records.sort(key=_get_modified_time, reverse=True)
        is_incomplete = any(response["incompleteSearch"] for response in responses)
        return _Batch(records, next_positions, is_incomplete)

    async def _find_positions(self, request: ListRequest, number: int) -> list[_Position]:
        """Return the cached positions, or replay the list to find them, as after a restart."""
        if positions := self._positions.get(_build_key(request, number)):
            return positions
        positions = [_Position(index) for index in range(len(request.queries))]
        for earlier_number in range(number):
            positions = (await self._fetch_batch(request, earlier_number, positions)).next_positions
            if not positions:
                raise StaleCursorError
        return positions


def _get_modified_time(record: Json) -> str:
    return record["modifiedTime"].text


def _select_newest(groups: list[list[Json]], responses: list[Json]) -> list[list[Json]]:
    """Hold back the records that a later API page of another query could precede."""
    bounds = [
        _get_modified_time(group[-1]) if group else "9999"
        for group, response in zip(groups, responses, strict=True)
        if response["nextPageToken"]
    ]
    oldest_time = max(bounds, default="")
    return [[r for r in group if _get_modified_time(r) >= oldest_time] for group in groups]


def _build_key(request: ListRequest, number: int) -> bytes:
    return hashlib.sha256(json.dumps([request.resource, request.queries, number]).encode()).digest()


def _skip_returned_rows(previous_checksum: int | None, rows: list[Row]) -> list[Row]:
    if previous_checksum is None:
        return rows
    for index, row in enumerate(rows):
        if compute_checksum(row.id) == previous_checksum:
            return rows[index + 1 :]
    raise StaleCursorError
