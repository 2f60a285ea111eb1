"""Replacing text in many files as one change set."""

import os
from collections import defaultdict
from collections.abc import Iterator

from toolcrib_shared import ToolError, around, count, mask_secrets, one_line, progress, size
from toolcrib_shared.edits import split_lines
from toolcrib_shared.files import ChangeSet, Gate, Place, Writer, shared_steps
from toolcrib_shared.regex import is_plain_utf8
from toolcrib_shared.text import Encoding, decode_exactly

from .selection import format_paths
from .substitution import Substitution

MAX_TOTAL_BYTES = 250_000_000
_MAX_LISTED_FILES = 200
_MAX_SAMPLE_COUNT = 3
_MAX_SKIPPED_PATHS = 20
_SAMPLE_LINE_CHARS = 120


class MultiFileReplacement:
    """Prepares the change for files that contain a match, and describes it."""

    def __init__(self, gate: Gate, writer: Writer, substitution: Substitution) -> None:
        self._gate, self._writer, self._substitution = gate, writer, substitution
        self.counts: dict[str, int] = {}
        """The number of replacements by display path."""
        self._samples: list[str] = []
        self._skipped: dict[str, list[str]] = defaultdict(list)
        self._inodes: set[tuple[int, int]] = set()
        self._byte_count = 0

    def select_writable(self, paths: list[str]) -> list[Place]:
        writable_paths = []
        for path in paths:
            try:
                self._gate.check_writable(resolved_path := self._gate.resolve_exact(path))
                is_writable = os.access(path, os.W_OK)
            except ToolError:
                is_writable = False
            if is_writable:
                writable_paths.append(resolved_path)
            else:
                self._skipped["read-only"].append(path)
        return writable_paths

    def add_writes(self, changes: ChangeSet, paths: list[Place]) -> None:
        for index, path in enumerate(paths):
            progress(index, len(paths), "files prepared")
            try:
                self._add_write(changes, path)
            except ToolError as error:
                if error.code == "timeout":
                    raise
                self._skipped[_describe_error(error)].append(path.path)
            if self._byte_count > MAX_TOTAL_BYTES:
                raise ToolError(
                    f"The matching files total over {size(MAX_TOTAL_BYTES)}. Nothing was changed. "
                    "Select fewer with path, glob or exclude."
                )

    def _add_write(self, changes: ChangeSet, path: Place) -> None:
        old, info = self._writer.read(path)
        if old is None or info is None:
            return
        if info.st_nlink > 1:  # A write to one hard link also changes the others.
            if (info.st_dev, info.st_ino) in self._inodes:
                return
            self._inodes.add((info.st_dev, info.st_ino))
        try:
            text, encoding = (
                (old.decode(), Encoding()) if is_plain_utf8(old) else decode_exactly(old)
            )
        except ToolError:
            raise ToolError("invalid bytes", code="encoding_guess") from None
        new_text, replacement_count = self._substitution.replace_matches(text)
        if new_text == text:
            if encoding.guess_reason:  # The search may have matched it as damaged UTF-8.
                raise ToolError("no match under the guess", code="encoding_guess")
            return
        new = encoding.encode(new_text)
        changes.write(path, new, expected=old)
        self._byte_count += max(len(old), len(new))
        self.counts[path.display_path] = replacement_count
        if len(self._samples) < _MAX_SAMPLE_COUNT:
            self._samples.append(_format_sample(path, text, new_text))

    def iter_summary_lines(self) -> Iterator[str]:
        """Yield the counts, one line for each directory, then sample lines and skipped files."""
        names_by_directory = defaultdict(list)
        for path, replacement_count in list(self.counts.items())[:_MAX_LISTED_FILES]:
            directory, _, name = path.rpartition("/")
            names_by_directory[directory or "."].append(f"{name} {replacement_count}")
        for directory, names in names_by_directory.items():
            yield f"{directory}/: {', '.join(names)}"
        if (omitted_count := len(self.counts) - _MAX_LISTED_FILES) > 0:
            yield f"[{count(omitted_count, 'more file')} not listed.]"
        yield from self._samples

    def iter_notices(self) -> Iterator[str]:
        for reason, paths in self._skipped.items():
            names = format_paths(self._gate, paths, _MAX_SKIPPED_PATHS)
            yield f"[Matches NOT replaced in {names}: {reason}.]"


def _describe_error(error: ToolError) -> str:
    if error.code == "encoding_guess":
        return "not valid UTF-8, and the encoding is uncertain; use edit_file with encoding"
    return str(error).replace(" Nothing was written.", "").rstrip(".")


def _format_sample(path: Place, old: str, new: str) -> str:
    """Show the first line that differs."""
    pairs = zip(*([*split_lines(mask_secrets(text)), ""] for text in (old, new)), strict=False)
    number, (old_line, new_line) = next(
        ((number, pair) for number, pair in enumerate(pairs, 1) if pair[0] != pair[1]),
        (1, ("", "")),
    )
    column = shared_steps(old_line, new_line)
    old_line, new_line = (
        one_line(around(line.rstrip("\r\n"), column, _SAMPLE_LINE_CHARS))
        for line in (old_line, new_line)
    )
    return f"{path}:{number}\n-{old_line}\n+{new_line}"
