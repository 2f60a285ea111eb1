"""Tools that create directories, and move, copy and delete files."""

import os
from typing import Annotated, TypedDict

from toolcrib_shared import Call, Effect, ToolError, checkpoint, count, tool
from toolcrib_shared.files import ChangeSet

from ..state import FilesystemState

MAX_MOVE_COUNT = 10_000


class Move(TypedDict):
    source: str
    destination: str


@tool(Effect.WRITE)
def create_directory(call: Call[FilesystemState], path: str) -> str:
    """Create a directory and any missing parents."""
    resolved_path = call.state.resolve_for_write(path)
    existed = os.path.isdir(resolved_path.path)
    call.state.writer.make_folder(resolved_path)
    return f"{resolved_path} already exists." if existed else f"Created {resolved_path}."


@tool(Effect.DESTRUCTIVE)
def move_file(
    call: Call[FilesystemState], source: str, destination: str, overwrite: bool = False
) -> str:
    """Move or rename a file or directory. destination is the full new path."""
    old, new = (call.state.resolve_for_write(path, follow=False) for path in (source, destination))
    result = call.state.writer.move(old, new, overwrite=overwrite)
    replaced = "".join(f" The replaced file is in {path}." for path in result.trash_locations)
    return "\n".join([f"Moved {old} to {new}.{replaced}", *result.notices])


@tool(Effect.DESTRUCTIVE)
def move_files(call: Call[FilesystemState], moves: list[Move]) -> str:
    """Move or rename many files, in order, all or none. Creates parents; never overwrites."""
    if not 0 < len(moves) <= MAX_MOVE_COUNT:
        raise ToolError(f"moves has {len(moves):,} items. Pass 1 to {MAX_MOVE_COUNT:,}.")
    changes = ChangeSet(f"Move {count(len(moves), 'item')}")
    for move in moves:
        checkpoint()
        source = call.state.resolve_for_write(move["source"], follow=False)
        destination = move["destination"]
        if destination.endswith(("/", os.sep)) and not os.path.isdir(source.path):
            destination += source.name  # A file cannot be meant to have this name.
        changes.move(source, call.state.resolve_for_write(destination, follow=False))
    result = call.state.writer.apply(changes)
    heading = f'Moved {count(len(moves), "item")}. Undo with change_id="{result.change_id}".'
    return "\n".join([heading, *result.notices])


@tool(Effect.DESTRUCTIVE)
def copy_file(
    call: Call[FilesystemState], source: str, destination: str, overwrite: bool = False
) -> str:
    """Copy a file or directory. destination is the full new path."""
    original = call.state.gate.resolve(source)
    copy = call.state.resolve_for_write(destination)
    call.state.writer.copy(original, copy, overwrite=overwrite)
    return f"Copied {original} to {copy}."


@tool(Effect.DESTRUCTIVE)
def delete_file(
    call: Call[FilesystemState],
    path: str,
    recursive: Annotated[bool, "Required for a non-empty directory."] = False,
) -> str:
    """Move a file or directory to the trash."""
    resolved_path = call.state.resolve_for_write(path, follow=False)
    deletion = call.state.writer.delete(resolved_path, recursive=recursive)
    recovery_hint = "undo_edit restores it" if deletion.change_id else "the user can restore it"
    return f"Moved {resolved_path} to the trash ({deletion.location}); {recovery_hint}."


TOOLS = [create_directory, move_file, move_files, copy_file, delete_file]
