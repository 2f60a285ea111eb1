"""Pagination shared by the list tools."""

from collections.abc import Callable
from typing import Annotated

from toolcrib_shared import Mark, More, Page, Piece, Quoted, Range
from toolcrib_shared.upstream import Json

from ..api.client import ApiPage

Limit = Annotated[int, Range(1, 100)]
Period = Annotated[str | None, "Such as 24h or 14d."]


def get_upstream_cursor(page: Page) -> str | None:
    return str(page.resume[0]) if page.resume and page.resume[0] else None


def render_page(
    page: Page, api_page: ApiPage, format_row: Callable[[Json], str], empty_message: str
) -> str:
    """Render one API page as untrusted data, with a cursor if Sentry has more items."""
    cursor, start_index = page.resume or (None, 0)
    pieces: list[Piece] = []
    # With a mark on each row, counts that change in earlier rows do not make a cursor stale.
    for index, item in enumerate(api_page.items[start_index:], start_index):
        pieces += [Mark(cursor, index), Quoted(format_row(item))]
    if api_page.next_cursor:
        pieces.append(More(api_page.next_cursor, 0))
    return page.fill(pieces, "further results") or (empty_message if page.is_first else "No more.")
