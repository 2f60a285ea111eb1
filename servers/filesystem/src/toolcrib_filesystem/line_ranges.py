"""Reading part of a text file of any size, with at most one block in memory."""

import codecs
import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from toolcrib_shared import Mark, StaleCursorError, ToolError, checkpoint, count
from toolcrib_shared.text import Encoding

_BLOCK_BYTES = 2**16
_CONTEXT_BYTES = 2**14


@dataclass(frozen=True)
class LineRange:
    """The lines `first` to `last`, counted from 1, or the last `tail` lines."""

    first: int = 1
    last: int | None = None
    tail: int | None = None


class TextFormat(NamedTuple):
    """A file's encoding and line separator."""

    encoding: Encoding
    newline: str
    """LF, which also ends a CRLF line, or the lone CR of some Mac exports."""

    @classmethod
    def detect(cls, sample: bytes, encoding: Encoding) -> "TextFormat":
        return cls(encoding, "\r" if b"\r" in sample and b"\n" not in sample else "\n")


class _ReadPosition(NamedTuple):
    """The state needed to resume reading at the start of a block."""

    offset: int
    decoder_flags: int = 0
    line: int = 1
    mid_line: int = 0


def iter_line_range(
    file: BinaryIO,
    text_format: TextFormat,
    line_range: LineRange,
    *,
    numbered: bool,
    resume: tuple[Any, ...],
    set_preceding_text: Callable[[str], None] | None = None,
) -> Iterator[str | Mark]:
    """Yield the exact text in blocks, each preceded by a Mark that `resume` accepts.

    `set_preceding_text` receives the text before the range, in which a private key may start.
    """
    info = os.fstat(file.fileno())
    fingerprint = zlib.crc32(b"%d %d" % (info.st_mtime_ns, info.st_size))
    if resume:
        old_size, old_fingerprint, *position_values = resume
        # A file that has grown is probably a log; the page verifies the text it last returned.
        if fingerprint != old_fingerprint and info.st_size <= old_size:
            raise StaleCursorError
        start = _ReadPosition(*position_values)
    elif line_range.tail is not None:
        offset = _find_tail_offset(file, text_format, line_range.tail, info.st_size)
        start = _ReadPosition(
            offset, line=_get_line_number(file, text_format, offset) if numbered else 1
        )
    else:
        start = _ReadPosition(len(text_format.encoding.bom))
    line_count = 0
    for position, text in _iter_blocks(file, text_format, start):
        if line_range.last is not None and position.line > line_range.last:
            return
        line_count = (
            position.line + text.count(text_format.newline) - text.endswith(text_format.newline)
        )
        if line_count >= line_range.first:
            if set_preceding_text and not resume:
                skipped_count = max(line_range.first - position.line, 0)
                set_preceding_text(
                    _read_preceding_text(file, text_format, position.offset, text, skipped_count)
                )
                set_preceding_text = None
            yield Mark(info.st_size, fingerprint, *position)
            yield _select_lines(text, text_format.newline, position, line_range, numbered)
    if line_range.first > max(line_count, 1):
        raise ToolError(f"start_line is past the end: the file has {count(line_count, 'line')}.")


def _read_preceding_text(
    file: BinaryIO, text_format: TextFormat, offset: int, block_text: str, skipped_count: int
) -> str:
    """Return the text before the block at `offset`, followed by the block's skipped lines."""
    position, start = file.tell(), max(offset - _CONTEXT_BYTES, len(text_format.encoding.bom))
    file.seek(start)
    text = file.read(offset - start).decode(text_format.encoding.codec, "replace")
    file.seek(position)
    remainder = block_text.split(text_format.newline, skipped_count)[-1]
    return (text + block_text[: len(block_text) - len(remainder)])[-_CONTEXT_BYTES:]


def _iter_blocks(
    file: BinaryIO, text_format: TextFormat, position: _ReadPosition
) -> Iterator[tuple[_ReadPosition, str]]:
    decoder = codecs.getincrementaldecoder(text_format.encoding.codec)("replace")
    if position.decoder_flags:
        decoder.setstate((b"", position.decoder_flags))
    file.seek(position.offset)
    while True:
        checkpoint()
        block = file.read(_BLOCK_BYTES)
        if text := decoder.decode(block, final=not block):
            yield position, text
            pending_bytes, flags = decoder.getstate()
            line, mid_line = (
                position.line + text.count(text_format.newline),
                int(not text.endswith(text_format.newline)),
            )
            position = _ReadPosition(file.tell() - len(pending_bytes), flags, line, mid_line)
        if not block:
            return


def _select_lines(
    text: str, newline: str, position: _ReadPosition, line_range: LineRange, numbered: bool
) -> str:
    if not numbered and line_range.last is None and position.line >= line_range.first:
        return text
    *complete_lines, rest = text.split(newline)
    lines = [line + newline for line in complete_lines] + ([rest] if rest else [])
    return "".join(
        f"{number}\t{line}"
        if numbered and not (number == position.line and position.mid_line)
        else line
        for number, line in enumerate(lines, position.line)
        if line_range.first <= number <= (line_range.last or number)
    )


def _find_tail_offset(file: BinaryIO, text_format: TextFormat, lines: int, file_size: int) -> int:
    newline, start = (
        text_format.newline.encode(text_format.encoding.codec),
        len(text_format.encoding.bom),
    )
    width = len(newline)
    # Exclude the last character: a line ending there does not start another line.
    end = file_size - (file_size - start) % width - width
    while end > start:
        checkpoint()
        block_start = max(end - _BLOCK_BYTES, start)
        file.seek(block_start)
        block = file.read(end - block_start)
        position = len(block)
        while (index := block.rfind(newline, 0, position)) >= 0:
            position = index + width - 1
            lines -= index % width == 0
            if not lines:
                return block_start + index + width
        end = block_start
    return start


def _get_line_number(file: BinaryIO, text_format: TextFormat, offset: int) -> int:
    decoder, line = codecs.getincrementaldecoder(text_format.encoding.codec)("replace"), 1
    file.seek(0)
    while block := file.read(min(_BLOCK_BYTES, offset - file.tell())):
        checkpoint()
        line += decoder.decode(block).count(text_format.newline)
    return line


def count_lines(file: BinaryIO, text_format: TextFormat) -> int:
    """Count the lines of a file, including a last one without a line ending."""
    line_count = 0
    start = _ReadPosition(len(text_format.encoding.bom))
    for position, text in _iter_blocks(file, text_format, start):
        newline = text_format.newline
        line_count = position.line + text.count(newline) - text.endswith(newline)
    return line_count
