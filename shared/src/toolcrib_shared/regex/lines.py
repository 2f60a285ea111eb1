"""Finding the lines that match a pattern, with their context."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..redaction.masking import mask_secret_bytes
from .matcher import Regex

MAX_DISPLAYED_LINE_BYTES = 300


class MatchedLine(NamedTuple):
    number: int
    text: bytes
    match_offset: int | None = None
    """None for a context line."""

    def __str__(self) -> str:
        """Format as `12:matching line` or `13-context line`, truncated around the match."""
        separator = "-" if self.match_offset is None else ":"
        if len(self.text) <= MAX_DISPLAYED_LINE_BYTES:
            return f"{self.number}{separator}{self.text.decode(errors='replace')}"
        start = max((self.match_offset or 0) - 100, 0)
        end = start + MAX_DISPLAYED_LINE_BYTES
        prefix, suffix = "…" if start else "", "…" if end < len(self.text) else ""
        text = self.text[start:end].decode(errors="ignore")
        return f"{self.number}{separator}{prefix}{text}{suffix}"


def iter_matching_lines(
    regex: Regex, blocks: Iterable[bytes], context: int = 0, first_line: int = 1
) -> Iterator[MatchedLine]:
    """Search UTF-8 `blocks`, each of which consists of whole lines. CRLF counts as LF.

    Secrets are masked first, so a result never depends on their values. A match does not span
    blocks, so pass one block if `regex.is_multiline`.
    """
    number, trailing_count = first_line, 0
    leading_lines: deque[MatchedLine] = deque(maxlen=context)
    searches_masks = "secret" in regex.pattern.lower()
    for block in blocks:
        if b"\r" in block and not regex.has_carriage_return:
            block = block.replace(b"\r\n", b"\n")
        has_match = searches_masks or regex.has_match(block)
        if has_match or context:
            block = mask_secret_bytes(block)
        position = 0
        for start, match_offset in _iter_line_starts(regex, block, has_match):
            while trailing_count and position < start:
                line = _get_line(block, position)
                yield MatchedLine(number, line)
                number, position = number + 1, position + len(line) + 1
                trailing_count -= 1
            skipped_count = block.count(b"\n", position, start)
            number += skipped_count
            if leading_count := min(skipped_count, context):
                lines = block[position:start].rsplit(b"\n", leading_count + 1)
                numbers = range(number - leading_count, number)
                leading_lines.extend(map(MatchedLine, numbers, lines[-leading_count - 1 : -1]))
            if match_offset is not None:
                yield from leading_lines
                leading_lines.clear()
                line = _get_line(block, start)
                yield MatchedLine(number, line, match_offset)
                number, position, trailing_count = number + 1, start + len(line) + 1, context


def _iter_line_starts(
    regex: Regex, block: bytes, has_match: bool
) -> Iterator[tuple[int, int | None]]:
    """Yield each matching line's offset and the match's offset in it, then the block's end."""
    position = 0
    for spans in regex.iter_matches(block, first_per_line=True) if has_match else ():
        start, end = spans[0]
        position = max(block.rfind(b"\n", position, start) + 1, position)
        while position < max(end, start + 1) and position < len(block):
            yield position, max(start - position, 0)
            position = block.find(b"\n", position) + 1 or len(block)
    yield len(block), None


def _get_line(block: bytes, start: int) -> bytes:
    end = block.find(b"\n", start)
    return block[start:] if end < 0 else block[start:end]
