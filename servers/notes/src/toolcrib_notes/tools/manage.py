"""Tools that move, rename, merge and delete across the vault, and undo changes."""

from typing import Annotated

from toolcrib_shared import Call, Effect, ToolError, restore_secrets, tool

from ..changes.headings import plan_heading_rename
from ..changes.merge import plan_merge
from ..changes.move import plan_move
from ..changes.tags import plan_tag_rename, validate_tag
from ..operations import lookup, undo
from ..operations.link_graph import LinkGraph
from ..operations.path_arguments import select_vault
from ..state import NotesState
from .common import VaultName


@tool(Effect.DESTRUCTIVE)
def move_note(
    call: Call[NotesState],
    path: Annotated[str, "A note, an attachment or a Folder/."],
    new_path: Annotated[str, "Relative to the vault root. End with / to keep the name."],
    dry_run: bool = False,
) -> str:
    """Move or rename a note, attachment or folder, and rewrite every link to it."""
    plan, subject = plan_move(call.state.get_vaults(), path, new_path)
    lines = plan.apply_changes(f"move {subject}", f"Moved {subject}", "link", dry_run=dry_run)
    return call.page.fill(lines)


@tool(Effect.DESTRUCTIVE)
def rename_tag(
    call: Call[NotesState], tag: str, new_tag: str, dry_run: bool = False, vault: VaultName = None
) -> str:
    """Rename a tag and its nested tags in every note, in text and front matter."""
    tag, new_tag = validate_tag(tag, "tag"), validate_tag(new_tag, "new_tag")
    plan = plan_tag_rename(select_vault(call.state.get_vaults(), vault), tag, new_tag)
    subject = f"#{tag} to #{new_tag}"
    lines = plan.apply_changes(f"rename {subject}", f"Renamed {subject}", "tag", dry_run=dry_run)
    return call.page.fill(lines)


@tool(Effect.DESTRUCTIVE)
def rename_heading(
    call: Call[NotesState], path: str, heading: str, new_heading: str, dry_run: bool = False
) -> str:
    """Rename a heading and rewrite every link to it."""
    note = lookup.find_note_for_write(call.state.get_vaults(), path)
    plan = plan_heading_rename(note, heading, restore_secrets(new_heading, ""))
    subject = f"the heading {heading!r} of {note} to {new_heading!r}"
    lines = plan.apply_changes(f"rename {subject}", f"Renamed {subject}", "link", dry_run=dry_run)
    return call.page.fill(lines)


@tool(Effect.DESTRUCTIVE)
def merge_notes(call: Call[NotesState], source: str, target: str, dry_run: bool = False) -> str:
    """Append source to target, merge their properties, redirect links, and trash source."""
    vaults = call.state.get_vaults()
    source_note, target_note = (lookup.find_note_for_write(vaults, p) for p in (source, target))
    plan, subject = plan_merge(source_note, target_note), f"{source_note} into {target_note}"
    lines = plan.apply_changes(f"merge {subject}", f"Merged {subject}", "link", dry_run=dry_run)
    return call.page.fill(lines)


@tool(Effect.DESTRUCTIVE)
def delete_note(call: Call[NotesState], path: str) -> str:
    """Move a note or attachment to the trash."""
    note = lookup.find_note_for_write(call.state.get_vaults(), path)
    vault = note.vault
    sources = vault.query_index(lambda db: LinkGraph(db, vault).find_backlinks(note.path))
    deletion = undo.move_to_trash(note)
    hint = "; undo_edit restores it" if deletion.change_id else ""
    lines = [f"Moved {note} to the trash ({deletion.location}){hint}."]
    lines += ["These link to it:", *sources] if sources else []
    return call.page.fill(lines)


@tool(Effect.DESTRUCTIVE)
def undo_edit(call: Call[NotesState], path: str | None = None, change_id: str | None = None) -> str:
    """Undo a move, rename or merge by its change_id, or the last write, edit or deletion of the
    note at path. Repeat to go further back."""
    vaults = call.state.get_vaults()
    if change_id:
        result = undo.undo_change(vaults, change_id)
    elif path:
        result = undo.undo_last_edit(vaults, path)
    else:
        raise ToolError("Pass path or change_id.")
    return result


TOOLS = [move_note, rename_tag, rename_heading, merge_notes, delete_note, undo_edit]
