"""Stages the changes in a range of lines, without modifying the working file."""

import io
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolcrib_shared import ToolError, count, size
from toolcrib_shared.files import printable

from ...formatting import format_name_list, format_name_notice, join_lines
from ...read.changed_files import DIFF_OPTIONS
from ...repo.repository import Repository, encode_nul_separated, to_literal_pathspec
from ..backup_refs import update_index
from .config_check import require_staging_config

_HUNK_HEADER = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
MAX_FILE_BYTES = 100_000_000


class _Hunk(NamedTuple):
    """Zero-based line indexes in the staged and in the working version."""

    old: range
    new: range

    def __str__(self) -> str:
        if not self.new:
            return f"a deletion after line {self.new.start}"
        first, last = self.new.start + 1, self.new.stop
        return f"line {first}" if first == last else f"lines {first}-{last}"


def stage_line_range(repo: Repository, paths: Sequence[str], line_range: tuple[int, int]) -> str:
    if len(paths) != 1:
        raise ToolError(f"start_line and end_line need one path in files, got {len(paths)}.")
    name = repo.resolve_readable_path(paths[0], on_disk=True)
    mode, old_blob, new_blob = _create_blobs(repo, name)
    old_lines, new_lines = (_read_lines(repo, name, blob) for blob in (old_blob, new_blob))
    hunks = list(_iter_hunks(repo, old_blob, new_blob))
    if not hunks:
        return "Nothing new to stage."
    selection = range(line_range[0] - 1, min(line_range[1], len(new_lines)))
    staged = [part for hunk in hunks if (part := _select(hunk, selection, len(new_lines)))]
    if not staged:
        raise ToolError(
            f"Nothing was staged: those lines of {printable(name)} have no unstaged change. "
            f"The changes are at: {format_name_list(map(str, hunks))}."
        )
    for hunk in reversed(staged):
        old_lines[hunk.old.start : hunk.old.stop] = new_lines[hunk.new.start : hunk.new.stop]
    content = b"".join(old_lines)
    blob = repo.git.read_output("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
    output = repo.git.run("update-index", "--add", "--cacheinfo", f"{mode},{blob},{name}")
    return join_lines(
        f"Staged in {printable(name)}: {format_name_list(map(str, staged))}",
        format_name_notice("Not staged", map(str, _iter_hunks(repo, blob, new_blob))),
        output,
    )


def _create_blobs(repo: Repository, name: str) -> tuple[str, str, str]:
    """Return the mode to stage, the staged blob, and the working file as git would store it."""
    path, pathspec = os.path.join(repo.repo_root, name), to_literal_pathspec(name)
    if os.path.islink(path) or not os.path.isfile(path):
        raise _build_unsupported_error(name, "is not a regular file")
    if os.path.getsize(path) > MAX_FILE_BYTES:
        raise _build_unsupported_error(name, f"exceeds {size(MAX_FILE_BYTES)}")
    entries = repo.git.read_nul_separated("ls-files", "--stage", "--", pathspec)
    if entries and entries[0].split()[2] != "0":
        raise _build_unsupported_error(name, "is in conflict")
    if entries and not entries[0].startswith("100"):
        raise _build_unsupported_error(name, "changed its file type")
    if not entries and not repo.git.read_nul_separated(
        "ls-files", "--others", "--exclude-standard", "--", pathspec
    ):
        raise ToolError(f"Not staged, as .gitignore excludes it: {printable(name)}")
    if repo.read_attribute("filter", [name]):
        raise _build_unsupported_error(name, "is stored through a filter such as Git LFS")
    require_staging_config(repo, [name], [] if entries else [name])
    with tempfile.TemporaryDirectory() as directory:
        # The line-ending conversion depends on the staged version, so hash-object is not enough.
        git = repo.git.with_env(GIT_INDEX_FILE=os.path.join(directory, "index"))
        git.run("update-index", "-z", "--index-info", stdin=encode_nul_separated(entries))
        update_index(git, [name])
        mode, new_blob = git.read_output("ls-files", "--stage").split()[:2]
    if entries:
        mode, old_blob = entries[0].split()[:2]
        return mode, old_blob, new_blob
    return mode, repo.git.read_output("hash-object", "-w", "--stdin"), new_blob


def _read_lines(repo: Repository, name: str, blob: str) -> list[bytes]:
    content = b"".join(repo.git.iter_blocks("cat-file", "blob", blob))
    if b"\0" in content:
        raise _build_unsupported_error(name, "is binary or UTF-16")
    return io.BytesIO(content).readlines()


def _iter_hunks(repo: Repository, old_blob: str, new_blob: str) -> Iterator[_Hunk]:
    options = (*DIFF_OPTIONS, "--no-textconv", "--text", "--unified=0", "--inter-hunk-context=0")
    for line in repo.git.iter_lines("diff", *options, old_blob, new_blob):
        if match := _HUNK_HEADER.match(line):
            yield _Hunk(_parse_range(match[1], match[2]), _parse_range(match[3], match[4]))


def _parse_range(line_number: bytes, line_count: bytes | None) -> range:
    length = int(line_count or 1)
    start = int(line_number) - 1 if length else int(line_number)  # An empty range follows its line.
    return range(start, start + length)


def _select(hunk: _Hunk, selection: range, line_count: int) -> _Hunk | None:
    """Return the part of `hunk` within `selection`."""
    old, new = hunk
    if not new:  # A deletion is selected with the lines on both sides of it.
        neighbors = [index for index in (new.start - 1, new.start) if 0 <= index < line_count]
        return hunk if all(index in selection for index in neighbors) else None
    overlap = range(max(new.start, selection.start), min(new.stop, selection.stop))
    if not overlap:
        return None
    if overlap == new or not old:
        return _Hunk(old, overlap)
    if len(old) == len(new):
        return _Hunk(old[overlap.start - new.start : overlap.stop - new.start], overlap)
    raise ToolError(
        f"Nothing was staged: the change at {hunk} replaces {count(len(old), 'line')} as a whole. "
        "Pass a range that includes all of it or none of it."
    )


def _build_unsupported_error(name: str, reason: str) -> ToolError:
    return ToolError(
        f"{printable(name)} {reason}. Omit start_line and end_line to stage all of it."
    )
