"""A document whose sections are extracted on demand and cached in memory."""

import hashlib
import io
import os
import threading
import time
import zlib
from collections.abc import Hashable, MutableMapping
from contextlib import suppress
from functools import cache
from typing import IO, Any, cast

from ..cancellation import progress
from ..errors import ToolError
from ..output.formatting import size
from .content import MAX_DOCUMENT_BYTES, Outline, ReadOptions, Section
from .extraction import extract_batch
from .formats import get_document_format
from .worker_pool import run_in_worker

MAX_CACHE_BYTES = 256_000_000
_CACHE_TTL_SECONDS = 1800
_CACHE_LOCK = threading.Lock()


@cache
def _get_cache() -> MutableMapping[Hashable, Any]:
    """Return the process's cache. A key needs the open file, so an entry cannot bypass a rule."""
    from cachetools import TTLCache

    def estimate_bytes(value: Section | Outline) -> int:
        return value.estimate_bytes() if isinstance(value, Section) else 500 + 8 * len(value.names)

    return TTLCache(MAX_CACHE_BYTES, _CACHE_TTL_SECONDS, getsizeof=estimate_bytes)


def _build_size_error(name: str) -> ToolError:
    message = f"{name} exceeds the limit of {size(MAX_DOCUMENT_BYTES)} for documents. Split it."
    return ToolError(message, code="too_large")


def read_bounded(source: IO[bytes] | bytes, name: str) -> bytes:
    """Return the whole content of `source`, or raise ToolError if it exceeds the size limit."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    if file.seek(0, os.SEEK_END) > MAX_DOCUMENT_BYTES:
        raise _build_size_error(name)
    file.seek(0)
    return file.read()


class Document:
    """A PDF, office document, notebook or archive. `name` selects the format.

    A file must stay open while the Document is in use. `timeout_seconds` bounds the total time of
    extraction; by default each batch of sections has its own timeout.
    """

    def __init__(
        self,
        source: IO[bytes] | bytes,
        name: str,
        *,
        member: str | None = None,
        formulas: bool = False,
        encoding: str | None = None,
        timeout_seconds: float | None = None,
    ) -> None:
        if get_document_format(name) is None:
            raise ToolError(f"Cannot read {name}: its extension is not that of a document.")
        self.name, self._source = name, source
        self._options = ReadOptions(member, formulas, encoding)
        self._deadline = None if timeout_seconds is None else time.monotonic() + timeout_seconds
        identity, self.fingerprint = self._identify_source()
        self._key = (identity, name, self._options)
        self._outline: Outline | None = None
        self._batch: dict[int, Section] = {}

    @property
    def outline(self) -> Outline:
        self._outline = self._outline or self._get_cached(None) or self._extract_batch(None)[0]
        return self._outline

    def get_section(self, index: int) -> Section:
        section = self._batch.get(index) or self._get_cached(index)
        return cast(Section, section or self._extract_batch(index)[1][index])

    def _identify_source(self) -> tuple[Hashable, int]:
        """Return the cache key of the content, and a checksum that is equal on every replica."""
        if not isinstance(self._source, bytes):
            with suppress(OSError, AttributeError):  # An in-memory stream has no descriptor.
                info = os.fstat(self._source.fileno())
                version = (info.st_size, info.st_mtime_ns)
                if info.st_ino:  # Some network file systems report 0 for every file.
                    identity = (info.st_dev, info.st_ino, info.st_ctime_ns, version)
                    return identity, zlib.crc32(repr(version).encode())
        digest = hashlib.sha256(read_bounded(self._source, self.name)).digest()
        return digest, zlib.crc32(digest)

    def _get_cached(self, index: int | None) -> Any:
        with _CACHE_LOCK:
            return _get_cache().get((self._key, index))

    def _extract_batch(self, start_index: int | None) -> tuple[Outline, dict[int, Section]]:
        timeout_seconds = None if self._deadline is None else self._deadline - time.monotonic()
        if timeout_seconds is not None and timeout_seconds <= 0:
            raise ToolError(f"Reading {self.name} timed out.", code="timeout")
        outline, sections = run_in_worker(
            extract_batch,
            read_bounded(self._source, self.name),
            self.name,
            self._options,
            start_index,
            name=self._options.member or self.name,
            timeout_seconds=timeout_seconds,
        )
        self._batch = sections
        with _CACHE_LOCK:
            for index, value in (*sections.items(), (None, outline)):
                with suppress(ValueError):  # The value alone exceeds the cache's size.
                    _get_cache()[self._key, index] = value
        progress(max(sections, default=0), len(outline.names), f"{outline.unit or 'part'}s read")
        return outline, sections
