"""Converting a file in any encoding to blocks of UTF-8 lines, in bounded memory."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from ..cancellation import checkpoint
from ..text import Encoding, detect_encoding
from .matcher import Regex

MAX_LINE_BYTES = 16 * 2**20
MAX_MULTILINE_BYTES = 100_000_000


class UnsearchableFileError(Exception):
    """A file cannot be searched. The message is a short reason, such as `binary`."""


def is_plain_utf8(data: bytes) -> bool:
    """Return whether `data` is UTF-8 text without a BOM, which needs no encoding detection."""
    if b"\0" in data or data.startswith(codecs.BOM_UTF8):
        return False
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def transcode_blocks(
    regex: Regex, raw_blocks: Iterable[bytes], on_guess: Callable[[], object] = tuple
) -> Iterator[bytes]:
    """Yield the blocks that `iter_matching_lines` takes. Call `on_guess` for a legacy encoding."""
    raw_blocks = iter(raw_blocks)
    first = next(raw_blocks, b"")
    encoding = Encoding() if is_plain_utf8(first) else detect_encoding(first).encoding
    if encoding is None:
        raise UnsearchableFileError("binary")
    blocks: Iterable[bytes] = chain([first[len(encoding.bom) :]], raw_blocks)
    if encoding.codec.startswith(("utf-16", "utf-32")):
        blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding.codec, "replace"))
    if b"\r" in first and b"\n" not in first and not regex.has_carriage_return:
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    blocks = _iter_utf8_blocks(_iter_complete_lines(blocks), encoding, on_guess)
    return _join_blocks(blocks) if regex.is_multiline else blocks


def _iter_complete_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Hold back one block, so that a small file stays in one piece."""
    pending = b""
    for block in blocks:
        checkpoint()
        if end := pending.rfind(b"\n") + 1:
            yield pending[:end]
        elif len(pending) > MAX_LINE_BYTES:
            raise UnsearchableFileError("a line over 16 MB")
        pending = pending[end:] + block
    yield pending


def _iter_utf8_blocks(
    blocks: Iterable[bytes], encoding: Encoding, on_guess: Callable[[], object]
) -> Iterator[bytes]:
    for block in blocks:
        if block.isascii() or not (ratio := _get_invalid_ratio(block)):
            yield block
            continue
        if not encoding.guess_reason:  # The start of the file was valid.
            encoding = detect_encoding(block).encoding or encoding
        if not encoding.guess_reason:
            yield block
        elif ratio >= 0.5:
            on_guess()
            yield block.decode(encoding.codec, "replace").encode()
        else:  # Damaged UTF-8, or a log that several programs wrote.
            yield b"".join(
                line.decode(encoding.codec, "replace").encode()
                if _get_invalid_ratio(line) >= 0.5
                else line
                for line in block.splitlines(keepends=True)
            )


def _get_invalid_ratio(data: bytes) -> float:
    """Return the share of the non-ASCII characters that are not valid UTF-8."""
    try:
        data.decode()
    except UnicodeDecodeError:
        text = data.decode(errors="replace")
        return text.count("\ufffd") / (len(text) - len(text.encode("ascii", "ignore")))
    return 0


def _join_blocks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    parts, byte_count = [], 0
    for block in blocks:
        parts.append(block)
        if (byte_count := byte_count + len(block)) > MAX_MULTILINE_BYTES:
            raise UnsearchableFileError("over 100 MB, too large for a multi-line pattern")
    yield b"".join(parts)
