"""A job log on disk, indexed by line number and read in blocks."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, NamedTuple

from toolcrib_shared import checkpoint, clipped, mask_secret_bytes

_BLOCK_BYTES = 2**18
_MAX_LINE_CHARS = 2000
_TIMESTAMP = re.compile(r"\ufeff?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)[.\d]*Z ?")
_LINE_TIMESTAMP = re.compile(rb"(?m)^((?:\xef\xbb\xbf)?[\d-]{10}T[\d:.]+Z )?")
_ANSI_ESCAPE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


class LogLine(NamedTuple):
    number: int
    time: str
    text: str
    """The line without its timestamp and ANSI escapes."""


class JobLog:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: list[int] = []
        self._first_lines: list[int] = []
        self._offsets_to_sanitize: set[int] = set()
        number, block = 1, b"\n"
        for offset, block in self._iter_blocks(0):
            if _sanitize_block(block) != block:
                self._offsets_to_sanitize.add(offset)
            self._offsets.append(offset)
            self._first_lines.append(number)
            number += block.count(b"\n")
        self.line_count = number - block.endswith(b"\n")

    def iter_lines(self, first: int) -> Iterator[LogLine]:
        for number, block in self._iter_numbered_blocks(first):
            raw_lines = enumerate(block.removesuffix(b"\n").split(b"\n"), number)
            yield from (
                _parse_line(*raw) for raw in islice(raw_lines, max(first - number, 0), None)
            )

    def iter_matching_lines(
        self, keywords: Sequence[str], first: int = 1, ignore_case: bool = False
    ) -> Iterator[LogLine]:
        """Yield the lines that contain any of `keywords`. `ignore_case` applies to ASCII only."""
        needles = [word.encode().lower() if ignore_case else word.encode() for word in keywords]
        for number, block in self._iter_numbered_blocks(first):
            haystack, counted = block.lower() if ignore_case else block, 0
            for start in sorted(
                {s for needle in needles for s in _iter_line_starts(haystack, needle)}
            ):
                number, counted = number + block.count(b"\n", counted, start), start
                if number >= first:
                    end = block.find(b"\n", start)
                    yield _parse_line(number, block[start : end if end >= 0 else None])

    def _iter_numbered_blocks(self, first: int) -> Iterator[tuple[int, bytes]]:
        start = max(bisect_left(self._first_lines, first) - 1, 0)
        blocks = self._iter_blocks(self._offsets[start] if self._offsets else 0)
        for number, (offset, block) in zip(self._first_lines[start:], blocks, strict=True):
            yield number, _sanitize_block(block) if offset in self._offsets_to_sanitize else block

    def _iter_blocks(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Yield blocks of whole lines, omitting the middle of a line longer than a block."""
        while True:
            checkpoint()
            self._file.seek(offset)
            if not (block := self._file.read(_BLOCK_BYTES)):
                return
            end = b"" if block.endswith(b"\n") else self._file.readline(_BLOCK_BYTES)
            block += end
            while end and not end.endswith(b"\n") and (more := self._file.readline(_BLOCK_BYTES)):
                end = more
                block += end if end.endswith(b"\n") else b""
            next_offset = self._file.tell()
            yield offset, block
            offset = next_offset


def _sanitize_block(block: bytes) -> bytes:
    """Remove ANSI escapes, which split keywords, and mask secrets before any search."""
    block = _ANSI_ESCAPE.sub(b"", block) if b"\x1b" in block else block
    if b"PRIVATE KEY" not in block:
        return mask_secret_bytes(block)
    # A key block is recognized only without the timestamps between its lines.
    timestamps = _LINE_TIMESTAMP.findall(block)
    lines = mask_secret_bytes(_LINE_TIMESTAMP.sub(b"", block)).split(b"\n")
    return b"\n".join(map(bytes.__add__, timestamps, lines))


def _iter_line_starts(block: bytes, needle: bytes) -> Iterator[int]:
    end = 0
    while end >= 0 and (at := block.find(needle, end)) >= 0:
        yield block.rfind(b"\n", 0, at) + 1
        end = block.find(b"\n", at + 1)


def _parse_line(number: int, raw: bytes) -> LogLine:
    text = raw.decode(errors="replace").rstrip("\r")
    timestamp = _TIMESTAMP.match(text)
    # A progress bar redraws itself after each carriage return.
    text = text[timestamp.end() if timestamp else 0 :].rpartition("\r")[2]
    text = clipped(text, _MAX_LINE_CHARS) if len(text) > _MAX_LINE_CHARS else text
    return LogLine(number, timestamp[1] if timestamp else "", text)
