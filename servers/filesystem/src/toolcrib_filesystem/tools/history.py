"""Tools that list and undo changes."""

from collections.abc import Iterator

from toolcrib_shared import Call, Effect, ToolError, tool

from ..search.selection import format_paths
from ..state import FilesystemState


@tool(Effect.DESTRUCTIVE)
def undo_edit(
    call: Call[FilesystemState], path: str | None = None, change_id: str | None = None
) -> str:
    """Undo the last change to path (repeat for earlier ones), or the whole of change_id."""
    if path and not change_id:
        return call.state.writer.undo(call.state.resolve_for_write(path))
    if change_id and not path:
        call.state.results.clear()
        return call.state.writer.undo_change(change_id.strip().strip('"'))
    raise ToolError("Pass either path or change_id. list_changes shows the ids.")


@tool(Effect.READ, paged=True)
def list_changes(call: Call[FilesystemState]) -> str:
    """List the changes that undo_edit can undo, newest first."""

    def iter_lines() -> Iterator[str]:
        lines = (
            f'change_id="{change.change_id}" {change.timestamp:%Y-%m-%d %H:%M} '
            f"{change.description}: "
            + format_paths(call.state.gate, [path.path for path in change.paths])
            for change in call.state.writer.iter_changes()
        )
        yield next(lines, "No change can be undone.")
        yield from lines

    return call.state.results.fill_page(call.page, "list_changes", iter_lines, "older changes")


TOOLS = [undo_edit, list_changes]
