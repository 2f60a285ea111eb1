"""Searching the content of files and documents."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Literal

from toolcrib_shared import ToolError, count
from toolcrib_shared.files import Gate
from toolcrib_shared.regex import (
    MatchedLine,
    Regex,
    UnsearchableFileError,
    iter_matching_lines,
    transcode_blocks,
)

from ..documents import DocumentExtractor, UnreadableDocumentError, is_searchable_document
from .selection import FileSelection, format_paths

_BLOCK_BYTES = 2**20
_SECRET_PREFIX = re.compile(r"gh[pousr]_|github_pat|glpat|AKIA|AIza|xox|sk[-_]|PRIVATE KEY")

OutputMode = Literal["lines", "files", "counts"]


class ContentSearch:
    def __init__(self, gate: Gate, selection: FileSelection, regex: Regex) -> None:
        self._gate, self._selection, self._regex = gate, selection, regex
        self._extractor = DocumentExtractor(gate)
        self._guessed_paths: dict[str, None] = {}
        self._is_document_suffix = cache(is_searchable_document)
        self._searches_masks = "secret" in regex.pattern.lower()

    def iter_results(self, mode: OutputMode, context: int) -> Iterator[str]:
        """Yield each matching file's path, with its lines or their count, and then the notices."""
        file_count = line_count = 0
        for path, lines in self.iter_matching_files(context if mode == "lines" else 0):
            file_count += 1
            display_path = self._gate.get_display_path(path)
            if mode == "counts":
                file_line_count = sum(isinstance(line, MatchedLine) for line in lines)
                line_count += file_line_count
                yield f"{display_path}:{file_line_count}"
                continue
            yield display_path
            if mode == "lines":
                yield from map(str, lines)
        if not file_count:
            yield self._selection.describe_empty_result()
        elif mode == "counts":
            yield f"Total: {count(line_count, 'matching line')} in {count(file_count, 'file')}."
        yield from self.iter_notices()

    def iter_notices(self) -> Iterator[str]:
        yield from self._selection.skipped.iter_notices()
        if self._guessed_paths and not self._regex.pattern.isascii():
            paths = format_paths(self._gate, list(self._guessed_paths))
            yield f"[Searched in a guessed encoding, which may be wrong: {paths}.]"
        if _SECRET_PREFIX.search(self._regex.pattern):
            yield r"[Masked secrets are not matched; the pattern \[secret: finds their masks.]"

    def iter_matching_files(
        self, context: int = 0, *, documents: bool = True
    ) -> Iterator[tuple[str, Iterator[MatchedLine | str]]]:
        """Yield each matching file's absolute path and lines, which are valid until the next."""
        for directory, name in self._selection.iter_files():
            try:
                descriptor, info = self._gate.open_at(directory, name, name)
            except (OSError, ToolError) as error:
                self._report_skipped(os.path.join(directory.path, name), error)
                continue
            try:
                # Files such as those in /proc report a size of 0.
                is_small = 0 < info.st_size < _BLOCK_BYTES
                first = os.read(descriptor, info.st_size + 1 if is_small else _BLOCK_BYTES)
                is_document = self._is_document_suffix(name[name.find(".") :])
                if not is_document and len(first) == info.st_size and self._can_skip(first):
                    continue  # Most files end here.
                path = os.path.join(directory.path, name)
                if is_document and not documents:
                    raise UnreadableDocumentError("documents and notebooks are not changed")
                lines = self._iter_file_lines(descriptor, path, first, context)
                if (first_line := next(lines, None)) is not None:
                    yield path, chain([first_line], lines)
            except (OSError, UnreadableDocumentError) as error:
                self._report_skipped(os.path.join(directory.path, name), error)
            finally:
                os.close(descriptor)

    def _report_skipped(self, path: str, error: Exception) -> None:
        reason = "unreadable" if isinstance(error, OSError | ToolError) else str(error)
        self._selection.skipped.add_paths(reason, path)

    def _iter_file_lines(
        self, descriptor: int, path: str, first: bytes, context: int
    ) -> Iterator[MatchedLine | str]:
        try:
            if is_searchable_document(os.path.basename(path)):
                os.lseek(descriptor, 0, os.SEEK_SET)
                if (sections := self._extractor.extract_sections(descriptor, path)) is not None:
                    for label, first_line, text in sections:
                        yield from self._iter_section_lines(label, first_line, text, context)
                    return
                os.lseek(descriptor, len(first), os.SEEK_SET)
            on_guess = partial(self._guessed_paths.setdefault, path)
            raw_blocks = chain([first], iter(partial(os.read, descriptor, _BLOCK_BYTES), b""))
            blocks = transcode_blocks(self._regex, raw_blocks, on_guess)
            yield from iter_matching_lines(self._regex, blocks, context)
        except (OSError, UnsearchableFileError, UnreadableDocumentError) as error:
            self._report_skipped(path, error)

    def _can_skip(self, content: bytes) -> bool:
        """Return True if a whole file certainly has no match, without detecting its encoding."""
        if b"\0" in content or self._searches_masks:
            return False
        if self._regex.is_prefilter_ascii and not self._regex.may_match(content):
            return True
        return content.isascii() and b"\r" not in content and not self._regex.has_match(content)

    def _iter_section_lines(
        self, label: str, first_line: int, text: str, context: int
    ) -> Iterable[MatchedLine | str]:
        blocks = [text.encode(errors="replace")]
        for index, line in enumerate(iter_matching_lines(self._regex, blocks, context, first_line)):
            if label and not index:
                yield f"[{label}]"
            yield line
