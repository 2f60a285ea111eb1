"""Finding files and directories by name."""

import os
from collections.abc import Iterator

from toolcrib_shared.files import Entry, Gate, Walk, split_globs

from ..directory_listing import format_modified_time, stat_entry
from .selection import GlobFilter, SkippedPaths


def _build_name_glob(pattern: str) -> str:
    """Turn part of a name or path into a glob that matches it anywhere."""
    if any(special in pattern for special in "*?[{") or pattern.startswith("./"):
        return pattern
    word = pattern.replace("\\", "/").strip("/")
    return f"**/*{word}*" if "/" in word else f"*{word}*"


def iter_name_matches(gate: Gate, walk: Walk, pattern: str, *, newest_first: bool) -> Iterator[str]:
    is_list = any(special in pattern for special in "*?")
    name_filter = GlobFilter(
        [_build_name_glob(p) for p in (split_globs(pattern) if is_list else [pattern])]
    )

    def iter_matches() -> Iterator[tuple[str, Entry]]:
        for listing in walk:
            for entry in name_filter.select_entries(listing):
                path = gate.get_display_path(os.path.join(listing.directory.path, entry.name))
                yield path + "/" if entry.is_folder else path, entry

    if newest_first:
        rows = [(info, path) for path, entry in iter_matches() if (info := stat_entry(entry))]
        rows.sort(key=lambda row: row[0].st_mtime_ns, reverse=True)
        lines = (f"{path}\t{format_modified_time(info)}" for info, path in rows)
    else:
        lines = (path for path, _ in iter_matches())
    yield next(lines, "No matches.")
    yield from lines
    skipped = SkippedPaths(gate)
    skipped.add_walk(walk)
    yield from skipped.iter_notices()
