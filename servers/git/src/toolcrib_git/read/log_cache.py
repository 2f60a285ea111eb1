"""Reads ahead for later pages of a log. git can only walk from the start, which is quadratic."""

from collections.abc import Generator
from contextlib import closing

from toolcrib_shared import Mark, Page

from .log import LineStream, LogQuery

_MAX_QUERIES = 4
_MAX_BATCH_CHARS = 4_000_000


class LogCache:
    def __init__(self) -> None:
        self._batches: dict[str, tuple[int, list[str], bool]] = {}
        """Maps a query to its first cached index, the entries, and whether they end the log."""

    def iter_pieces(
        self, query: LogQuery, max_count: int, page: Page
    ) -> Generator[str | Mark, None, None]:
        """Yield the entries of `page`, each after a mark with its index."""
        key = repr((query.repo.repo_root, query.cache_key, max_count))
        index = int(page.resume[0]) if page.resume else 0
        if page.is_first:
            self._batches.pop(key, None)
            entries = query.iter_entries(max_count)
        else:
            entries = self._iter_cached_entries(key, query, max_count, index)
        with closing(entries):
            for position, entry in enumerate(entries, index):
                yield Mark(position)
                yield entry

    def _iter_cached_entries(
        self, key: str, query: LogQuery, max_count: int, index: int
    ) -> LineStream:
        while True:
            start, entries, is_last = self._batches.get(key, (0, [], False))
            if not start <= index < start + len(entries):
                start, (entries, is_last) = index, _read_batch(query, max_count, index)
                if len(self._batches) >= _MAX_QUERIES:
                    self._batches.clear()
                self._batches[key] = start, entries, is_last
            for position in range(index - start, len(entries)):
                yield entries[position]
            if is_last:
                return
            index = start + len(entries)


def _read_batch(query: LogQuery, max_count: int, index: int) -> tuple[list[str], bool]:
    """Read a multiple of the entries before `index`, so that the total work is linear."""
    batch: list[str] = []
    char_count = 0
    with closing(query.iter_entries(max_count, index)) as entries:
        for entry in entries:
            batch.append(entry)
            char_count += len(entry)
            if len(batch) > 4 * index + 10 or char_count > _MAX_BATCH_CHARS:
                return batch, False
    return batch, True
