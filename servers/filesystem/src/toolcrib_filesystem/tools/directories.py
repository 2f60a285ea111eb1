"""Tools that list directories and file metadata."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Range, count, tool
from toolcrib_shared.files import Walk

from .. import directory_listing
from ..directory_listing import SortKey
from ..search.selection import build_exclusion_predicate
from ..state import FilesystemState


@tool(Effect.READ, paged=True)
def list_directory(
    call: Call[FilesystemState], path: str, sortBy: Literal["name", "modified"] | None = None
) -> str:
    """List a directory. Subdirectories end in /."""
    return _list_entries(call, path, sortBy if sortBy == "modified" else None)


@tool(Effect.READ, paged=True)
def list_directory_with_sizes(
    call: Call[FilesystemState],
    path: str,
    sortBy: Annotated[SortKey, "modified also shows the times."] = "name",
) -> str:
    """List a directory with each file's size."""
    return _list_entries(call, path, sortBy)


def _list_entries(call: Call[FilesystemState], path: str, sort_key: SortKey | None) -> str:
    gate = call.state.gate
    resolved_path = gate.resolve(path, content=False)
    lines: list[str] = []

    def list_lines() -> list[str]:
        if sort_key:
            lines[:] = directory_listing.list_entry_details(gate, resolved_path, sort_key)
        else:
            lines[:] = directory_listing.list_entries(gate, resolved_path)
        return lines

    def describe_remaining() -> str:
        entry_count = len(lines) - call.page.line_count
        return count(entry_count, "more entry", "more entries") if lines else "more entries"

    key = ("list_directory", resolved_path, sort_key)
    return call.state.results.fill_page(call.page, key, list_lines, describe_remaining)


@tool(Effect.READ, paged=True)
def directory_tree(
    call: Call[FilesystemState],
    path: str,
    excludePatterns: Sequence[str] = (),
    max_depth: Annotated[int | None, Range(1)] = None,
    include_ignored: bool = False,
) -> str:
    """List a tree breadth-first, one line per directory. Respects .gitignore."""
    gate = call.state.gate
    start = gate.resolve(path, content=False)

    def iter_lines() -> Iterator[str]:
        walk = Walk(
            gate,
            start,
            gitignore=not include_ignored,
            breadth_first=True,
            max_depth=max_depth,
            exclude=build_exclusion_predicate(excludePatterns),
        )
        return directory_listing.iter_tree_lines(gate, walk)

    key = ("directory_tree", start, tuple(excludePatterns), max_depth, include_ignored)
    remaining = "further directories at this depth and below"
    return call.state.results.fill_page(call.page, key, iter_lines, remaining)


@tool(Effect.READ)
def get_file_info(call: Call[FilesystemState], path: str) -> str:
    """Get a file's or directory's size, encoding, line count, times and permissions."""
    gate = call.state.gate
    return "\n".join(directory_listing.iter_file_info(gate, gate.resolve(path, content=False)))


@tool(Effect.READ)
def list_allowed_directories(call: Call[FilesystemState]) -> str:
    """List the directories that this server can access."""
    return "\n".join(call.state.describe_roots())


TOOLS = [
    list_directory,
    list_directory_with_sizes,
    directory_tree,
    get_file_info,
    list_allowed_directories,
]
