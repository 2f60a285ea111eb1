"""Files as resources."""

import os
from collections.abc import Iterator
from pathlib import Path

from toolcrib_shared import Call, Listed, Media, ToolError, resource
from toolcrib_shared.files import Walk, fold

from .directory_listing import list_entries
from .file_reader import FileReader
from .media import read_blob
from .state import FilesystemState


def iter_file_resources(state: FilesystemState) -> Iterator[Listed]:
    for root in state.list_readable_roots():
        for directory, _, entries in Walk(state.gate, root, breadth_first=True):
            for entry in entries:
                if entry.is_file and not entry.standing.is_denied:
                    path = Path(directory.path, entry.name)
                    yield Listed(path.as_uri(), state.gate.get_display_path(str(path)))


def complete_path(state: FilesystemState, argument: str, prefix: str) -> list[str]:
    roots = [Path(root.path).as_posix().lstrip("/") + "/" for root in state.list_readable_roots()]
    if matching_roots := [root for root in roots if root.startswith(prefix) and root != prefix]:
        return matching_roots
    directory, _, name_prefix = prefix.rpartition("/")
    try:
        resolved_path = state.gate.resolve(f"/{directory}", content=False)
        return [
            f"{directory}/{entry.name}" + ("/" if entry.is_folder else "")
            for listing in Walk(state.gate, resolved_path, gitignore=False, max_depth=1)
            for entry in listing.entries
            if fold(entry.name).startswith(fold(name_prefix))
        ]
    except ToolError:
        return []


@resource("file:///{+path}", listing=iter_file_resources, complete=complete_path)
def file(call: Call[FilesystemState], path: str) -> str | Media:
    """Read a file or list a directory inside the allowed directories."""
    gate = call.state.gate
    resolved_path = gate.resolve(f"/{path}")
    if os.path.isdir(resolved_path.path):
        return call.page.fill(list_entries(gate, resolved_path))
    with gate.open(resolved_path) as stream:
        reader = FileReader(gate, stream, resolved_path)
        return (
            read_blob(stream, resolved_path) if reader.is_binary else reader.render_page(call.page)
        )
