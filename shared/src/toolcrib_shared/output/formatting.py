"""Formatting of numbers, long text and control characters."""

import re

from ..redaction.masking import mask_excerpt_source

_LINE_BREAKING = re.compile("[\x00-\x08\n-\x1f\x7f\x85\u2028\u2029]")


def count(number: int, noun: str, plural: str = "") -> str:
    """Format a count with its noun: `1 file`, `1,200 files`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(byte_count: float) -> str:
    """Format a byte count in powers of 1,000: `512 B`, `3.2 KB`."""
    if byte_count < 1000:
        return f"{byte_count:.0f} B"
    for unit in ("KB", "MB", "GB"):
        byte_count /= 1000
        if byte_count < 999.95:
            return f"{byte_count:.1f} {unit}"
    return f"{byte_count / 1000:.1f} TB"


def clipped(text: str, most: int) -> str:
    """Truncate `text` to `most` characters and append the number omitted."""
    if len(text) > most:
        text, _ = mask_excerpt_source(text, 0, most)
    return text if len(text) <= most else f"{text[:most]}…[+{len(text) - most:,} chars]"


def around(line: str, column: int = 0, width: int = 200) -> str:
    """Return at most `width` characters of `line` near `column`."""
    if len(line) > width:
        line, column = mask_excerpt_source(line, column, width)
    start = max(min(column - width // 3, len(line) - width), 0)
    end = start + width
    return ("…" if start > 0 else "") + line[start:end] + ("…" if end < len(line) else "")


def one_line(text: str) -> str:
    """Escape line endings and control characters, so that a value cannot look like another row."""
    return _LINE_BREAKING.sub(lambda match: repr(match[0])[1:-1], text)
