"""Masking text that arrives in pieces, where a secret can span several."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Generic, TypeVar

from .detection import MAX_SECRET_LOOKAHEAD_CHARS, SecretSpan
from .masking import get_scope
from .private_keys import MAX_GAP_CHARS, MAX_KEY_CHARS

Marker = TypeVar("Marker")
_MAX_HELD_CHARS = 4 * MAX_KEY_CHARS


class MaskingBuffer(Generic[Marker]):
    """Queues text and position markers, and releases them masked.

    Scanning a batch costs much less than scanning each line. A marker inside a secret is dropped,
    because reading from there would not recognize the secret.
    """

    def __init__(self) -> None:
        self.char_count = 0
        self.line_count = 0
        self._texts: list[str] = []
        self._markers: list[tuple[int, Marker]] = []
        self._context = ""

    def set_context(self, text: str) -> None:
        """Set the text that precedes the stream. It is scanned but not released."""
        self._context = text[-MAX_KEY_CHARS:]

    def append_text(self, text: str) -> None:
        self._texts.append(text)
        self.char_count += len(text)
        self.line_count += text.count("\n")

    def append_marker(self, marker: Marker) -> None:
        self._markers.append((self.char_count, marker))

    def iter_masked(self, *, is_final: bool) -> Iterator[str | Marker]:
        """Release the queue. Unless `is_final`, keep a suffix that may be part of a secret."""
        redactor, start = get_scope().redactor, len(self._context)
        text = self._context + "".join(self._texts)
        spans = redactor.find_spans(text) if self.char_count else []
        end = len(text) if is_final else max(_find_safe_end(text, spans), start)
        markers = [(start + offset, marker) for offset, marker in self._markers]
        self._texts, self.char_count, self.line_count = [], 0, 0
        self.append_text(text[end:])
        self._markers = [
            (offset - end, marker) for offset, marker in markers if offset >= end and not is_final
        ]
        self._context = self._context if end == start else ""
        starts = [span.start for span in spans]
        for offset, marker in markers[: len(markers) - len(self._markers)]:
            index = bisect_left(starts, offset)
            if not any(_is_inside(offset, span) for span in spans[max(index - 1, 0) : index + 1]):
                yield redactor.mask_range(text, spans, start, offset)
                yield marker
                start = offset
        yield redactor.mask_range(text, spans, start, end)


def _is_inside(offset: int, span: SecretSpan) -> bool:
    return span.context_start < offset < span.context_end


def _find_safe_end(text: str, spans: list[SecretSpan]) -> int:
    """Return the offset up to which more text cannot change what is masked."""
    end = max(text.rfind("\n") + 1, len(text) - MAX_SECRET_LOOKAHEAD_CHARS)
    header = text.rfind("-----BEGIN ", -MAX_GAP_CHARS - 100)
    if header >= 0 and "-----END " not in text[header:]:
        end = min(end, header)
    for span in reversed(spans):
        is_open = span.context_end >= len(text) or _is_inside(end, span)
        if is_open and len(text) - span.context_start < _MAX_HELD_CHARS:
            end = min(end, span.context_start)
        elif span.start < end < span.end:
            end = span.end
    return max(end, 0)
