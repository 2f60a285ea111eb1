"""Tools that modify files, offered only with --allow-write."""

from typing import Annotated

from toolcrib_shared import Call, Effect, Quoted, one_line, tool

from ..operations.write import NewFileType
from ..state import DriveState
from .read import File


@tool(Effect.WRITE)
async def create_drive_file(
    call: Call[DriveState],
    name: str,
    type: NewFileType,
    content: Annotated[str, "Markdown for a doc, text for a file."] = "",
    folder: Annotated[str | None, "Id or link. Default: My Drive, or the allowed folder."] = None,
) -> str:
    """Create a Google Doc, a text file or a folder. Never replaces one of the same name."""
    drive_file = await call.state.writer.create_file(name, type, content, folder)
    return f"Created {drive_file.row}"


@tool(Effect.DESTRUCTIVE)
async def move_drive_file(
    call: Call[DriveState],
    file: File,
    folder: Annotated[str | None, "Id or link of the folder to move it into."] = None,
    name: Annotated[str | None, "The new name."] = None,
) -> str:
    """Move or rename a file, folder or shortcut. It inherits the new folder's sharing."""
    before, after = await call.state.writer.move_file(file, folder, name)
    lines = [after.row]
    if before.name != after.name:
        lines.append(f"old name: {one_line(before.name)}")
    if before.parent not in (after.parent, None):
        lines.append(f"old folder: id={before.parent}")
    return call.page.fill(["Done.", *map(Quoted, lines)])


@tool(Effect.WRITE)
async def add_drive_comment(
    call: Call[DriveState],
    file: File,
    text: str,
    reply_to: Annotated[str | None, "A comment's id."] = None,
) -> str:
    """Comment on a file as a whole, or reply to a comment."""
    thread_id = await call.state.writer.add_comment(file, text, reply_to)
    return f"{'Replied to' if reply_to else 'Added'} comment {thread_id}."


@tool(Effect.DESTRUCTIVE)
async def trash_drive_file(call: Call[DriveState], file: File) -> str:
    """Move a file, a shortcut, or a folder with its contents, to the trash."""
    drive_file = await call.state.writer.trash_file(file)
    return call.page.fill(
        ["Trashed. It can be restored in Drive for 30 days.", Quoted(drive_file.row)]
    )


TOOLS = [create_drive_file, move_drive_file, add_drive_comment, trash_drive_file]
