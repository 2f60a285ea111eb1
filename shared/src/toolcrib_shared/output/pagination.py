"""Builds one size-limited result from a stream of any length."""

from collections.abc import AsyncIterable, Callable, Iterable, Sized
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ..cancellation import checkpoint
from ..redaction.masking import mask_secrets
from ..redaction.streaming import MaskingBuffer
from .cursors import CursorState, StaleCursorError, compute_checksum, decode_cursor, encode_cursor
from .formatting import count
from .untrusted import UNTRUSTED_TAG_OVERHEAD_CHARS, fence, reveal

MAX_LINES = 1990
_MAX_FOOTER_CHARS = 400
_MAX_BATCH_CHARS = 2**15


@dataclass(frozen=True)
class Quoted:
    """Third-party text. Each page wraps its part in `<untrusted-data>` tags."""

    text: str


class Mark:
    """A point at which the source can resume, given these JSON values as `page.resume`.

    Without marks a later page replays the source from its start, which is correct but slower.
    """

    def __init__(self, *values: str | int | None) -> None:
        self.values = values


class More(Mark):
    """A mark that ends the page early, because the rest would cost another upstream request."""


Piece = str | Quoted | Mark
Remaining = str | Callable[[], str]


class Page:
    """Accumulates text up to a size limit, then appends a cursor for the rest.

    Most tools need only `fill`. `add`, `write` and `finish` are its individual steps.
    Secrets are masked before the text is measured, so no page boundary splits one.
    """

    def __init__(
        self,
        max_chars: int,
        call_key: str | None = None,
        cursor: str | None = None,
        continuation: str = 'Repeat the call with cursor="{}"',
    ) -> None:
        start = decode_cursor(cursor, call_key) if cursor and call_key else CursorState()
        self.max_chars = max_chars
        self.resume: tuple[Any, ...] = start.mark
        """The values of the Mark at which the source must start; empty on the first page."""
        self.is_first = not cursor
        self.is_full = False
        self._line_count = start.line_count
        self._buffer, self._is_buffer_quoted = MaskingBuffer[Mark](), False
        self._finished_text = ""
        self._call_key, self._continuation = call_key, continuation
        self._start = start
        self._skip_count = start.char_count
        self._mark, self._char_count, self._checksum = start.mark, 0, 0
        self._next_mark: tuple[Any, ...] | None = None
        self._parts: list[tuple[bool, str]] = []
        self._remaining_chars, self._remaining_lines = max_chars - _MAX_FOOTER_CHARS, MAX_LINES

    @property
    def line_count(self) -> int:
        """The number of complete lines of the stream on this page and the previous ones."""
        self._drain_buffer(is_final=False)
        return self._line_count

    def set_preceding_text(self, text: str) -> None:
        """Supply the text before an excerpt, which may start inside a private key."""
        self._buffer.set_context(text)

    def reserve_text(self, text: str) -> None:
        """Leave room for `text`, which the caller adds to the result."""
        self._remaining_chars -= len(text)
        self._remaining_lines -= text.count("\n")

    def is_masked(self, text: str) -> bool:
        """Return whether `text` is this page's output, and so needs no second scan."""
        return self._finished_text.startswith(text)

    def fill(
        self, pieces: Iterable[Piece], remaining: Remaining = "", *, exact: bool = False
    ) -> str:
        """Return one page of `pieces`. `remaining` describes what is omitted: "more matches".

        Each string is a line. With `exact`, strings contain their own line endings, and none is
        added or removed.
        """
        for index, piece in enumerate(pieces):
            if not (self.write(piece) if exact and isinstance(piece, str) else self.add(piece)):
                if not remaining and isinstance(pieces, Sized):
                    remaining = count(len(pieces) - index, "more entry", "more entries")
                break
        text = self.finish(remaining)
        return text if exact else text.removesuffix("\n")

    async def afill(self, pieces: AsyncIterable[Piece], remaining: Remaining = "") -> str:
        """Run `fill` on an async source. Wrap a generator in `aclosing` to stop it promptly."""
        async for piece in pieces:
            if not self.add(piece):
                break
        return self.finish(remaining).removesuffix("\n")

    def heading(self, line: str) -> None:
        """Add a line to this page only, such as column names. It is not part of the stream."""
        self._drain_buffer(is_final=True)
        self._append_text(mask_secrets(line)[: self.max_chars // 4] + "\n", quoted=False)

    def add(self, piece: Piece) -> bool:
        """Add a piece as a line. Return False once the page is full."""
        if isinstance(piece, str):
            return self.write(piece + "\n")
        if isinstance(piece, Quoted):
            return self.write(piece.text + "\n", quoted=True)
        if not isinstance(piece, More):
            self._buffer.append_marker(piece)
            return not self.is_full
        self._drain_buffer(is_final=True)
        if not self.is_full:
            self._mark, self._char_count, self._checksum, self.is_full = piece.values, 0, 0, True
        return False

    def write(self, text: str, *, quoted: bool = False) -> bool:
        """Add text exactly as it is. Return False once the page is full."""
        checkpoint()
        if len(text) > _MAX_BATCH_CHARS:
            offsets = range(0, len(text), _MAX_BATCH_CHARS)
            return all(self.write(text[i : i + _MAX_BATCH_CHARS], quoted=quoted) for i in offsets)
        if quoted != self._is_buffer_quoted:
            self._drain_buffer(is_final=True)
            self._is_buffer_quoted = quoted
        if self.is_full:
            return False
        buffer = self._buffer
        buffer.append_text(reveal(text) if quoted else text)
        if (
            buffer.char_count + UNTRUSTED_TAG_OVERHEAD_CHARS
            >= min(self._remaining_chars + self._skip_count, _MAX_BATCH_CHARS)
            or buffer.line_count + 3 >= self._remaining_lines
        ):
            self._drain_buffer(is_final=False)
        return not self.is_full

    def finish(self, remaining: Remaining = "") -> str:
        self._drain_buffer(is_final=True)
        if self._skip_count:
            raise StaleCursorError
        text = ""
        for quoted, parts in groupby(self._parts, key=lambda part: part[0]):
            joined = "".join(part for _, part in parts)
            text += fence(joined) + "\n" if quoted else joined
        self._finished_text = text + self._format_footer(remaining) if self.is_full else text
        return self._finished_text

    def _drain_buffer(self, *, is_final: bool) -> None:
        for item in self._buffer.iter_masked(is_final=is_final):
            if self.is_full:
                break
            if isinstance(item, Mark):
                self._next_mark = item.values
            elif text := self._skip_returned_text(item):
                self._write_masked(text, self._is_buffer_quoted)

    def _write_masked(self, text: str, quoted: bool) -> None:
        if quoted and not (self._parts and self._parts[-1][0]):
            self._remaining_chars -= UNTRUSTED_TAG_OVERHEAD_CHARS
            self._remaining_lines -= 3
        prefix = self._get_fitting_prefix(text)
        if prefix:
            self._advance_position(prefix)
            self._line_count += prefix.count("\n")
            self._append_text(prefix, quoted)
        self.is_full = len(prefix) < len(text)

    def _skip_returned_text(self, text: str) -> str:
        if not self._skip_count or not text:
            return text
        skipped = text[: self._skip_count]
        self._advance_position(skipped)
        self._skip_count -= len(skipped)
        if not self._skip_count and self._checksum != self._start.checksum:
            raise StaleCursorError
        return text[len(skipped) :]

    def _advance_position(self, text: str) -> None:
        # A mark counts only once text follows it, so a cursor always has text to check.
        if self._next_mark is not None:
            self._mark, self._char_count, self._checksum, self._next_mark = (
                self._next_mark,
                0,
                0,
                None,
            )
        self._char_count += len(text)
        self._checksum = compute_checksum(text, self._checksum)

    def _append_text(self, text: str, quoted: bool) -> None:
        self._parts.append((quoted, text))
        self._remaining_chars -= len(text)
        self._remaining_lines -= text.count("\n")

    def _get_fitting_prefix(self, text: str) -> str:
        """Return the complete lines that fit, or a partial line if it fills much of the page."""
        if self._remaining_chars <= 0 or self._remaining_lines <= 0:
            return ""
        head = text[: self._remaining_chars]
        if head.count("\n") >= self._remaining_lines:
            return "\n".join(head.split("\n")[: self._remaining_lines]) + "\n"
        whole_lines = head[: head.rfind("\n") + 1]
        if len(head) == len(text) or len(head) - len(whole_lines) > self.max_chars // 4:
            # Half a mask could not be written back, and would not be rejected either.
            mask_start = text.rfind("[secret:", max(len(head) - 50, 1), len(head) + 7)
            is_split = mask_start > 0 and text.find("]", mask_start, mask_start + 50) >= len(head)
            return head[:mask_start] if is_split else head
        return whole_lines

    def _format_footer(self, remaining: Remaining) -> str:
        quoted, last = self._parts[-1] if self._parts else (False, "\n")
        mid_line = not last.endswith("\n")
        omitted = mask_secrets(remaining if isinstance(remaining, str) else remaining())[:150]
        omitted = omitted or "more"
        footer = f"[Truncated{' mid-line' if mid_line else ''}. Not shown: {omitted}."
        if self._call_key:
            position = CursorState(self._mark, self._char_count, self._checksum, self._line_count)
            footer += " " + self._continuation.format(encode_cursor(position, self._call_key))
        return ("\n" if mid_line and not quoted else "") + footer + "]"
