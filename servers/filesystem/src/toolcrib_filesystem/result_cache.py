"""Paging through a long result in linear time.

The first page is streamed. A later page reads far ahead and keeps the text in memory, so that the
pages after it do not repeat the work. A cursor contains a checksum of all the preceding text, so
it also works without the cache, and is rejected if that text has changed.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from toolcrib_shared import Mark, Page, StaleCursorError, compute_checksum

MAX_AGE_SECONDS = 120
MAX_RESULT_COUNT = 4
MAX_RESULT_CHARS = 16_000_000
_MIN_READ_AHEAD_CPU_SECONDS = 2
_READ_AHEAD_TIMEOUT_SECONDS = 20
_CHUNK_CHARS = 2000


class _Chunk(NamedTuple):
    number: int
    checksum: int
    """Of all the preceding chunks."""
    text: str


class _CachedResult(NamedTuple):
    chunks: list[_Chunk]
    is_complete: bool
    expiry_time: float


class ResultCache:
    def __init__(self) -> None:
        self._results: dict[Hashable, _CachedResult] = {}
        self._lock = threading.Lock()

    def clear(self) -> None:
        with self._lock:
            self._results.clear()

    def fill_page(
        self,
        page: Page,
        key: Hashable,
        iter_lines: Callable[[], Iterable[str]],
        remaining: str | Callable[[], str],
    ) -> str:
        """Return one page of `iter_lines()`. `key` identifies the call, without its cursor."""
        if page.resume:
            chunks = self._iter_later_chunks(key, iter_lines, *page.resume)
        else:
            self._store_result(key, None)
            chunks = _iter_chunks(lines := iter_lines())
            if isinstance(lines, list) and page.max_chars < sum(map(len, lines)) < MAX_RESULT_CHARS:
                result = _CachedResult(list(chunks), True, time.monotonic() + MAX_AGE_SECONDS)
                self._store_result(key, result)
                chunks = iter(result.chunks)
        pieces = (piece for chunk in chunks for piece in (Mark(*chunk[:2]), chunk.text))
        text = page.fill(pieces, remaining)
        if not page.is_full:
            self._store_result(key, None)
        return text

    def _store_result(self, key: Hashable, result: _CachedResult | None) -> None:
        with self._lock:
            self._results.pop(key, None)
            if result:
                self._results[key] = result
            for index, (other_key, other) in enumerate(reversed(list(self._results.items()))):
                if index >= MAX_RESULT_COUNT or other.expiry_time < time.monotonic():
                    del self._results[other_key]

    def _iter_later_chunks(
        self, key: Hashable, iter_lines: Callable[[], Iterable[str]], number: int, checksum: int
    ) -> Iterator[_Chunk]:
        result = self._results.get(key)
        if result and result.expiry_time < time.monotonic():
            result = None
        while True:
            index = number - result.chunks[0].number if result else -1
            is_cached = result and 0 <= index < len(result.chunks)
            if not (result and is_cached and result.chunks[index].checksum == checksum):
                result, index = _read_ahead(iter_lines(), number, checksum), 0
                self._store_result(key, result)
            yield from result.chunks[index:]
            if result.is_complete:
                return
            last = result.chunks[-1]
            number, checksum = last.number + 1, compute_checksum(last.text, last.checksum)


def _iter_chunks(lines: Iterable[str]) -> Iterator[_Chunk]:
    number = checksum = char_count = 0
    pending_lines: list[str] = []
    for line in lines:
        if char_count >= _CHUNK_CHARS:
            yield _Chunk(number, checksum, text := "\n".join(pending_lines))
            number, checksum = number + 1, compute_checksum(text, checksum)
            pending_lines, char_count = [], 0
        pending_lines.append(line)
        char_count += len(line) + 1
    if pending_lines:
        yield _Chunk(number, checksum, "\n".join(pending_lines))


def _read_ahead(lines: Iterable[str], number: int, checksum: int) -> _CachedResult:
    """Skip to chunk `number`, then read for several times as long, so the total stays linear."""
    start_cpu_time, source = time.thread_time(), _iter_chunks(lines)
    first = next((chunk for chunk in source if chunk.number == number), None)
    if first is None or first.checksum != checksum:
        raise StaleCursorError
    cpu_time = time.thread_time()
    cpu_deadline = cpu_time + max(_MIN_READ_AHEAD_CPU_SECONDS, 3 * (cpu_time - start_cpu_time))
    deadline = time.monotonic() + _READ_AHEAD_TIMEOUT_SECONDS
    chunks, char_count = [first], 0
    for chunk in source:
        char_count += len(chunk.text)
        is_late = time.thread_time() > cpu_deadline or time.monotonic() > deadline
        if char_count > MAX_RESULT_CHARS or is_late:
            return _CachedResult(chunks, False, time.monotonic() + MAX_AGE_SECONDS)
        chunks.append(chunk)
    return _CachedResult(chunks, True, time.monotonic() + MAX_AGE_SECONDS)
