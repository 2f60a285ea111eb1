"""Keep the lines of the last long list, so that each further page costs only its own length."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from toolcrib_shared import Mark, Page, Piece, count

from ..index.scanner import compute_stable_fingerprint
from ..vault import Vault

_MAX_PAGE_LINES = 2000


class ResultLine(NamedTuple):
    text: str
    vault: Vault | None = None
    path: str = ""
    fingerprint: int = 0
    """Of the file that the line describes, when it was indexed."""

    def is_current(self) -> bool:
        if self.vault is None:
            return True
        try:
            stat_result = os.lstat(os.path.join(self.vault.root.path, self.path))
        except OSError:
            return False
        return 0 != compute_stable_fingerprint(stat_result) == self.fingerprint


class ListResult(NamedTuple):
    lines: list[ResultLine]
    header: str = ""
    """Repeated on each page."""
    overview: str = ""
    """Shown on the first page."""


class ResultCache:
    def __init__(self) -> None:
        self._cached: tuple[object, ListResult] | None = None

    def fill_page(self, page: Page, key: object, build_result: Callable[[], ListResult]) -> str:
        """Fill `page` from the list that `key` identifies.

        A later page is served from memory only if its own files are unchanged, so that it never
        shows a note that has become private.
        """
        (start,) = page.resume or (0,)
        cached = None if page.is_first else self._cached
        result = cached[1] if cached and cached[0] == key else None
        if result is None or not all(
            map(ResultLine.is_current, _list_page_lines(result, start, page))
        ):
            result = build_result()
        for heading in filter(None, (result.header, result.overview if page.is_first else "")):
            page.heading(heading)
        next_index = start

        def iter_pieces() -> Iterator[Piece]:
            nonlocal next_index
            for next_index in range(start, len(result.lines)):
                yield Mark(next_index)
                yield result.lines[next_index].text

        text = page.fill(iter_pieces(), lambda: count(len(result.lines) - next_index, "more line"))
        if page.is_full:
            self._cached = key, result
        return text


def _list_page_lines(result: ListResult, start: int, page: Page) -> list[ResultLine]:
    lines, char_count = result.lines[start : start + _MAX_PAGE_LINES], 0
    for index, line in enumerate(lines[1:], 1):  # The first line may be on the previous page.
        if (char_count := char_count + len(line.text)) > page.max_chars:
            return lines[: index + 1]
    return lines
