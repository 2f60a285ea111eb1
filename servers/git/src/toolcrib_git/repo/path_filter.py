"""The deny rules, applied to git's paths: relative to the repository root, with `/`."""

import os
import re
import stat
from collections.abc import Iterable, Sequence

from toolcrib_shared import ToolError
from toolcrib_shared.files import Gate, Standing, build_match_key, fold

from ..formatting import format_name_list

_QUOTED = re.compile(rb'"((?>(?:[^"\\]|\\.)*))"')
_MAX_WORDS_PER_PATH = 8


def unquote_path(printed: bytes) -> str:
    """Decode a path that git printed, which is C-quoted if it has special characters."""
    if b'"' in printed:
        printed = _QUOTED.sub(
            lambda match: match[1].decode("unicode_escape").encode("latin-1"), printed
        )
    return os.fsdecode(printed)


class PathFilter:
    def __init__(self, gate: Gate, repo_root: str, main_root: str | None = None) -> None:
        """Paths hidden in `main_root`, the main worktree, are hidden in a linked one too."""
        self._gate, self._repo_root = gate, repo_root
        self._main_filter = PathFilter(gate, main_root) if main_root else None
        self._prefix = build_match_key(repo_root) + "/"
        self._directory_levels = {"": gate.get_access_level(repo_root)}

    def get_access_level(self, name: str) -> Standing:
        if self._main_filter and self._main_filter.is_hidden(name):
            return Standing.HIDDEN
        key = fold(name).rstrip("/")
        directory, _, basename = key.rpartition("/")
        if directory not in self._directory_levels:
            self._directory_levels[directory] = self._gate.get_access_level(
                os.path.join(self._repo_root, directory)
            )
        return self._gate.rules.get_child_access_level(
            self._directory_levels[directory], self._prefix + key, basename
        )

    def is_hidden(self, name: str) -> bool:
        return self.get_access_level(name) is Standing.HIDDEN

    def get_access_level_on_disk(self, name: str) -> Standing:
        """Return the access level of a working-tree file, resolving symlinks and hard links."""
        access_level, path = self.get_access_level(name), os.path.join(self._repo_root, name)
        try:
            if not access_level.is_denied and stat.S_ISREG(os.lstat(path).st_mode):
                self._gate.open(self._gate.resolve(path)).close()
        except ToolError:
            return Standing.WITHHELD
        except OSError:
            pass  # git cannot read it either.
        return access_level

    def partition_by_access(self, names: Iterable[str]) -> tuple[list[str], list[str]]:
        """Split working-tree paths into the readable and the denied."""
        allowed: list[str] = []
        denied: list[str] = []
        for name in names:
            (denied if self._is_denied_on_disk(name) else allowed).append(name)
        return allowed, denied

    def _is_denied_on_disk(self, name: str) -> bool:
        """Check hard links only, which suffices for commands that do not follow symlinks."""
        try:
            has_hard_links = os.lstat(os.path.join(self._repo_root, name)).st_nlink > 1
        except OSError:
            has_hard_links = False
        return (
            self.get_access_level_on_disk(name) if has_hard_links else self.get_access_level(name)
        ).is_denied

    def format_denied_notice(self, denied: Sequence[str], outcome: str) -> str:
        """Name the `denied` paths that are not hidden, or return "" if there are none."""
        if not (names := [name for name in denied if not self.is_hidden(name)]):
            return ""
        return (
            f"{outcome}, as denied by default (the operator can --allow): {format_name_list(names)}"
        )

    def can_show_line(self, line: str) -> bool:
        """Return whether a line of git's messages contains no hidden path."""
        words = line.split()
        spans = (
            " ".join(words[start:end])
            for start in range(len(words))
            for end in range(start + 1, min(start + _MAX_WORDS_PER_PATH, len(words)) + 1)
        )
        candidates = {
            candidate for span in spans for candidate in (span, span.rstrip(".,:;").strip("'\"`()"))
        }
        return not any(
            self.is_hidden(candidate.removeprefix(self._repo_root + "/"))
            for candidate in candidates
            if candidate
        )
