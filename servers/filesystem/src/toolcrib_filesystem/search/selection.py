"""Selecting the files that a search covers, and reporting the ones that it skips."""

import os
import stat
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from toolcrib_shared import progress
from toolcrib_shared.files import (
    DirectoryHandle,
    Entry,
    Gate,
    Listing,
    Place,
    Walk,
    build_path_matcher,
    build_user_glob_set,
    fold,
    fold_names,
    is_cloud_placeholder,
    split_globs,
)

_MAX_NAMED_PATHS = 3


class GlobFilter:
    """Selects the entries of a listing that match any of some globs, ignoring case."""

    def __init__(self, globs: Sequence[str]) -> None:
        self._globs = build_user_glob_set(globs)

    def select_entries(self, listing: Listing) -> list[Entry]:
        if not (entries := listing.entries):
            return []
        prefix = fold(entries[0].relative.removesuffix(entries[0].name))
        keys = fold_names([entry.name for entry in entries])
        candidates = self._globs.select_candidates(prefix, keys)
        return [
            entry
            for entry, key in zip(entries, keys, strict=True)
            if key in candidates and self._globs.has_match(prefix + key)
        ]


def build_exclusion_predicate(globs: Sequence[str]) -> Callable[[Entry], bool] | None:
    """Build a predicate in which `build/**` also matches `build`, so that it is not walked."""
    if not globs:
        return None
    parts = [part.removeprefix("!") for glob in globs for part in split_globs(glob)]
    is_excluded = build_path_matcher([*globs, *parts, *(p.removesuffix("/**") for p in parts)])
    return lambda entry: is_excluded(entry.relative)


class SkippedPaths:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._paths: dict[str, list[str]] = defaultdict(list)

    def add_paths(self, reason: str, *paths: str) -> None:
        self._paths[reason] += paths

    def add_walk(self, walk: Walk) -> None:
        self.add_paths("ignored; include_ignored=true adds them", *walk.ignored)
        self.add_paths("unreadable", *walk.unreadable)

    def iter_notices(self) -> Iterator[str]:
        for reason, paths in self._paths.items():
            if paths:
                yield f"[Skipped {format_paths(self._gate, paths)}: {reason}.]"


def format_paths(gate: Gate, paths: Sequence[str], limit: int = _MAX_NAMED_PATHS) -> str:
    names = ", ".join(map(gate.get_display_path, paths[:limit]))
    return f"{names} and {len(paths) - limit:,} more" if len(paths) > limit else names


class FileSelection:
    """The regular files under `starts` that pass `glob`, `exclude` and the ignore rules."""

    def __init__(
        self,
        gate: Gate,
        starts: Sequence[Place],
        glob: str | None,
        exclude: Sequence[str],
        *,
        gitignore: bool,
    ) -> None:
        self._gate, self._starts, self._gitignore = gate, starts, gitignore
        self.skipped = SkippedPaths(gate)
        parts = split_globs(glob or "")
        included = [part for part in parts if not part.startswith("!")]
        excluded = [part for part in parts if part.startswith("!")]
        self._filter = GlobFilter(included) if included else None
        self._is_excluded = build_exclusion_predicate([*exclude, *excluded])
        self._filter_names = [
            name for name, value in [("glob", glob), ("exclude", exclude)] if value
        ]
        self._file_count = 0

    def iter_files(self) -> Iterator[tuple[DirectoryHandle, str]]:
        for start in self._starts:
            if not stat.S_ISDIR(self._gate.stat(start).st_mode):
                self._gate.open(start).close()  # Rejects a pipe or a device.
                self._file_count += 1
                with self._gate.open_parent(start) as directory:
                    yield directory, start.name
                continue
            walk = Walk(self._gate, start, gitignore=self._gitignore, exclude=self._is_excluded)
            for listing in walk:
                progress(self._file_count, None, "files searched")
                directory = listing.directory
                for entry in (
                    self._filter.select_entries(listing) if self._filter else listing.entries
                ):
                    if entry.is_folder:
                        continue
                    self._file_count += 1
                    if reason := _get_skip_reason(entry):
                        self.skipped.add_paths(reason, os.path.join(directory.path, entry.name))
                    else:
                        yield directory, entry.name
            self.skipped.add_walk(walk)

    def describe_empty_result(self) -> str:
        if self._file_count or not self._filter_names:
            return "No matches."
        return (
            f"{' and '.join(self._filter_names)} selected 0 files, so nothing was "
            "searched. A glob is a file name (*.py) or a path relative to `path` (src/**/*.py)."
        )


def _get_skip_reason(entry: Entry) -> str | None:
    if entry.standing.is_denied:
        return "denied by default"
    if not entry.is_file:
        return "symlinks and special files are not followed"
    if sys.platform != "linux" and is_cloud_placeholder(entry.stat()):
        return "not downloaded from the cloud"
    return None
