"""Fills a result from an API that pages with tokens."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from ..output.cursors import StaleCursorError
from ..output.pagination import Mark, More, Page, Piece, Quoted

MAX_REQUESTS_PER_PAGE = 10


class ListItem(NamedTuple):
    key: str
    """Identifies the item, so that a cursor still finds it after others are inserted."""
    piece: Piece
    group: str = ""
    """A heading, such as a date, shown above each run of items that share it."""


class Batch(NamedTuple):
    """One response of the API."""

    items: Sequence[ListItem]
    next_token: str | None = None


async def fill_from_batches(
    page: Page, fetch_batch: Callable[[str | None], Awaitable[Batch]], limit: int, remaining: str
) -> str:
    """Return a page of up to `limit` items, or "" if there are none.

    `fetch_batch(token)` gets None for the first batch. A short or empty batch is not the end.
    """
    token, first_key, starts_group = page.resume or (None, None, 1)
    group, item_count = None, 0
    for _ in range(MAX_REQUESTS_PER_PAGE):
        items, next_token = await fetch_batch(token)
        if first_key is not None:
            items, first_key = _skip_to_key(items, first_key), None
            if items[0].group:
                page.heading(items[0].group)
            # The replayed text must match the previous page's, including any group line.
            group = None if starts_group else items[0].group
        for item in items:
            if item_count == limit:
                page.add(More(token, item.key, 0))
                break
            starts_group = int(bool(item.group) and item.group != group)
            page.add(Mark(token, item.key, starts_group))
            if starts_group:
                page.add(Quoted(item.group))
            if not page.add(item.piece):
                break
            group, item_count = item.group, item_count + 1
        token = next_token
        if page.is_full or not token or item_count == limit:
            break
    if token:
        page.add(More(token, None, 1))
    return page.fill([], remaining)


def _skip_to_key(items: Sequence[ListItem], key: str) -> Sequence[ListItem]:
    for index, item in enumerate(items):
        if item.key == key:
            return items[index:]
    raise StaleCursorError
