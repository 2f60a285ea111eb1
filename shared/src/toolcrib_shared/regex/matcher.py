"""Matching a pattern against UTF-8 bytes with RE2."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..cancellation import checkpoint
from ..errors import ToolError
from . import syntax

MAX_PATTERN_CHARS = 10_000
MATCH_TIMEOUT_SECONDS = 10.0
"""The CPU time that one pattern may use, plus one second for each 10 MB that it searches."""
_SECONDS_PER_BYTE = 1e-7
_MAX_MEMORY_BYTES = 64 * 2**20
_MIN_PREFILTER_CHARS = 2
_MIN_BYTES_PER_CANDIDATE = 4000
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

Spans = tuple[tuple[int, int], ...]
"""The byte offsets of a match and then of each group; (-1, -1) for an unmatched group."""


class Regex:
    r"""A pattern in RE2 syntax in which `\w`, `\d`, `\s` and `\b` are Unicode-aware.

    A match stays within one line unless the pattern contains `\n`, `(?s)` or `[\s\S]`. Create one
    for each call, since it has a time budget.
    """

    def __init__(
        self,
        pattern: str,
        *,
        literal: bool = False,
        ignore_case: bool = False,
        groups: bool = False,
    ) -> None:
        if not 0 < len(pattern) <= MAX_PATTERN_CHARS:
            raise ToolError(f"pattern must have 1 to {MAX_PATTERN_CHARS:,} characters.")
        self.pattern, self._ignore_case, self._has_groups = pattern, ignore_case, groups
        self.is_multiline = False
        if not literal:
            self._compile_source(pattern.encode(errors="surrogatepass"))  # Reports syntax errors.
        self._tokens = syntax.tokenize_pattern(pattern, literal=literal)
        if ("escape", r"\C") in self._tokens:
            raise ToolError(r"Invalid pattern: \C can split a character. Use a dot instead.")
        self.is_multiline = syntax.can_span_lines(self._tokens)
        self.has_carriage_return = syntax.has_carriage_return(self._tokens)
        """Whether the pattern names CR, so that line endings must not be normalized for it."""
        self._has_boundary = any(token.kind == "boundary" for token in self._tokens)
        self._ascii_regex = self._compile_variant("ascii")
        self.group_count: int = self._ascii_regex.groups
        self.group_indexes: dict[str, int] = {
            name.decode(): index for name, index in self._ascii_regex.groupindex.items()
        }
        required = syntax.find_required_literal(self._tokens)
        is_case_sensitive = not (ignore_case or syntax.has_flag(self._tokens, "i"))
        self.required_literal = required.encode() if required and is_case_sensitive else None
        """Bytes that every match contains, if any are known."""
        self.is_prefilter_ascii = len(required) >= _MIN_PREFILTER_CHARS and required.isascii()
        """Whether `may_match` is also valid for bytes in any ASCII-compatible encoding."""
        # RE2 itself skips quickly to a literal at the start of a pattern.
        self._has_literal_prefix = bool(required) and all(
            token.kind == "literal" for token in self._tokens[:4]
        )
        self._find_literal: Any = None
        if len(required) >= _MIN_PREFILTER_CHARS:
            tokens = syntax.tokenize_pattern(required, literal=True)
            source = syntax.build_pattern(tokens, "ascii", is_multiline=False)
            flags = b"" if is_case_sensitive else b"(?i)"
            self._find_literal = self._compile_source(flags + source).search
        self._remaining_seconds = MATCH_TIMEOUT_SECONDS

    def _compile_source(self, source: bytes) -> Any:
        import re2

        options = re2.Options()
        options.never_nl, options.never_capture = not self.is_multiline, not self._has_groups
        options.log_errors, options.case_sensitive = False, not self._ignore_case
        options.max_mem = _MAX_MEMORY_BYTES
        try:
            return re2.compile(source, options)
        except re2.error as error:
            raise ToolError(
                f"Invalid pattern: {error.args[0].decode(errors='replace')[:200]}. RE2 has no "
                "lookaround or backreferences; for plain text pass literal=true.",
                code="invalid_pattern",
            ) from None

    def _compile_variant(self, variant: str) -> Any:
        source = syntax.build_pattern(self._tokens, variant, is_multiline=self.is_multiline)
        return self._compile_source(source)

    @cached_property
    def _unicode_regex(self) -> Any:
        return self._compile_variant("unicode")

    @cached_property
    def _annotated_regex(self) -> Any:
        return self._compile_variant("annotated")

    def may_match(self, data: bytes) -> bool:
        """Return False if `data` lacks a literal that every match contains."""
        return self._find_literal is None or self._find_literal(data) is not None

    def has_match(self, data: bytes) -> bool:
        if self._has_literal_prefix and data.isascii():
            self._remaining_seconds += len(data) * _SECONDS_PER_BYTE
            return self._search_next(self._ascii_regex, data, 0, len(data)) is not None
        return next(self.iter_matches(data), None) is not None

    def iter_spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Yield the byte offsets of each match."""
        return (spans[0] for spans in self.iter_matches(data))

    def iter_matches(self, data: bytes, *, first_per_line: bool = False) -> Iterator[Spans]:
        """Yield non-overlapping matches. `first_per_line` may omit a line's further matches."""
        self._remaining_seconds += len(data) * _SECONDS_PER_BYTE
        skips_line = first_per_line and not self.is_multiline
        for start, end in self._iter_candidate_ranges(data):
            if data[start:end].isascii():
                yield from self._scan_range(self._ascii_regex, data, start, end, skips_line)
            elif self._has_boundary:
                yield from self._iter_boundary_matches(data, start, end)
            else:
                yield from self._scan_range(self._unicode_regex, data, start, end, skips_line)

    def _iter_candidate_ranges(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Yield the lines with the required literal, which RE2 finds faster than a pattern."""
        if self._find_literal is None or self.is_multiline or self._has_literal_prefix:
            if data and (self._has_literal_prefix or self.may_match(data)):
                yield 0, len(data)
            return
        position = line_count = 0
        while position < len(data) and (match := self._find_literal(data, position)):
            start = data.rfind(b"\n", position, match.start()) + 1 or position
            line_count += 1
            is_frequent = line_count > 3 and start < line_count * _MIN_BYTES_PER_CANDIDATE
            end = len(data) if is_frequent else _find_line_end(data, match.start())
            yield start, end
            position = end + 1

    def _scan_range(
        self, regex: Any, data: bytes, position: int, end: int, skips_line: bool = False
    ) -> Iterator[Spans]:
        previous_end = -1
        while position <= end and (match := self._search_next(regex, data, position, end)):
            start, position = match.span()
            if start == len(data) and data.endswith(b"\n"):
                return  # The final line ending does not start another line.
            is_inside_character = start < len(data) and data[start] in _CONTINUATION_BYTES
            if start < position or not (start == previous_end or is_inside_character):
                yield tuple(map(match.span, range(self.group_count + 1)))
                previous_end = position
                if skips_line:
                    position = data.find(b"\n", position) + 1 or end + 1
                    previous_end = -1
                    continue
            position += start == position

    def _search_next(self, regex: Any, data: bytes, position: int, end: int) -> Any:
        # One search is linear, but a search after each match can rescan the same text.
        checkpoint()
        start_time = time.thread_time()
        match = regex.search(data, position, end)
        self._remaining_seconds -= time.thread_time() - start_time
        if self._remaining_seconds < 0:
            raise ToolError(
                "The pattern is too slow on this text. Simplify it, or search fewer files.",
                code="timeout",
            )
        return match

    def _iter_boundary_matches(self, data: bytes, start: int, end: int) -> Iterator[Spans]:
        """Annotate only the lines that match when word boundaries are ignored."""
        candidates = self._scan_range(self._unicode_regex, data, start, end, skips_line=True)
        for spans in candidates:
            if self.is_multiline:
                yield from self._iter_annotated_matches(data, 0)
                return
            start = data.rfind(b"\n", 0, spans[0][0]) + 1
            end = _find_line_end(data, spans[0][0])
            if (line := data[start:end]).isascii():
                yield from self._scan_range(self._ascii_regex, data, start, end)
            else:
                yield from self._iter_annotated_matches(line, start)

    def _iter_annotated_matches(self, data: bytes, base_offset: int) -> Iterator[Spans]:
        annotated, position = syntax.annotate_text(data), 0
        for spans in self._scan_range(self._annotated_regex, annotated, 0, len(annotated)):
            offsets = {-1: -1}
            for offset in sorted({offset for span in spans for offset in span if offset >= 0}):
                segment = annotated[position:offset]
                character_count, remainder = divmod(
                    len(segment.translate(None, _CONTINUATION_BYTES + b"\n")), 3
                )
                if remainder:
                    break  # An empty match between a character and its annotation.
                position, base_offset = offset, base_offset + len(segment) - 2 * character_count
                offsets[offset] = base_offset
            else:
                yield tuple((offsets[start], offsets[end]) for start, end in spans)


def _find_line_end(data: bytes, offset: int) -> int:
    end = data.find(b"\n", offset)
    return len(data) if end < 0 else end
