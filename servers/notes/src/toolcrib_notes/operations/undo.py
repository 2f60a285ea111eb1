"""Delete a file, and undo a change by its id or by the name of a file."""

import os
from collections.abc import Sequence
from itertools import islice

from toolcrib_shared import ToolError
from toolcrib_shared.files import (
    Change,
    ChangeSet,
    Deletion,
    NoUndoHistoryError,
    Place,
    UnknownChangeError,
    printable,
)

from ..changes.move import FOLDER_PREFIX, has_only_public_files
from ..note import Note
from ..note_paths import is_note, normalize_key, strip_note_suffix
from ..vault import Vault
from . import lookup, write_targets
from .path_arguments import iter_vault_paths, validate_path_argument

DELETION_DESCRIPTION = "Delete note"
_MAX_SEARCHED_CHANGES = 1000


def move_to_trash(note: Note) -> Deletion:
    path, writer = note.resolve_path(write=True), note.vault.writer
    with writer.locked(path), note.suppress_name_suggestions():
        if note.kind != "note":
            return writer.delete(path)
        note.read_bytes()  # Rechecks the private flag.
        changes = ChangeSet(DELETION_DESCRIPTION)
        changes.delete(path)
        applied = writer.apply(changes)
        return Deletion(applied.trash_locations[0], applied.change_id)


def undo_change(vaults: Sequence[Vault], change_id: str) -> str:
    writer = vaults[0].writer
    if _has_private_paths(vaults, change := writer.get_change(change_id)):
        raise UnknownChangeError(change_id)
    summary, *notices = writer.undo_change(change_id).split("\n")
    # The number of steps would reveal whether a folder contains private notes.
    summary = f"Undid: {change.description}." if _is_folder_move(change) else summary
    return "\n".join([summary, *notices])


def undo_last_edit(vaults: Sequence[Vault], reference: str) -> str:
    note = _find_note_with_history(vaults, reference)
    change = note.vault.writer.get_last_change(note.resolve_path(write=True))
    # Whether a folder's files have their own history depends on whether it has private notes.
    if change is None or _is_folder_move(change) or _has_private_paths(vaults, change):
        error = NoUndoHistoryError(str(note))
        raise ToolError(f"{error} To undo a folder's move, pass its change_id.", code=error.code)
    if len(change.paths) > 2:  # A partial undo would break links.
        raise ToolError(
            f"The last change to {note} involved other files "
            f'({change.description}). Pass change_id="{change.change_id}" to undo all of it.'
        )
    return note.vault.writer.undo_change(change.change_id)


def _find_note_with_history(vaults: Sequence[Vault], reference: str) -> Note:
    """Prefer a file of that name, even a deleted one, to a note with that title or alias."""
    if is_note(reference) and (note := lookup.find_existing_note(vaults, reference)):
        return note
    candidates = _list_removed_files(vaults, reference)
    if candidates and not is_note(reference) and lookup.has_file_named(vaults, reference):
        existing = lookup.find_note_for_write(vaults, reference)
        if existing.vault.writer.get_last_change(existing.resolve_path()):
            candidates.append(existing)
    if len(candidates) > 1:
        paths = "\n".join(sorted(map(str, candidates)))
        raise ToolError(
            f"{reference} could be {len(candidates)} notes. Pass one of these paths:\n{paths}"
        )
    return (
        candidates[0] if candidates else write_targets.find_note_or_write_target(vaults, reference)
    )


def _list_removed_files(vaults: Sequence[Vault], reference: str) -> list[Note]:
    """List the files that `reference` names, that no longer exist, and that have history."""
    name = validate_path_argument(reference).removeprefix("[[").removesuffix("]]")
    keys = {
        vault: normalize_key(strip_note_suffix(path))
        for vault, path in iter_vault_paths(vaults, name)
    }
    changes = islice(vaults[0].writer.iter_changes(), _MAX_SEARCHED_CHANGES)
    matches = []
    for change in (change for change in changes if len(change.paths) == 1):
        (path,) = change.paths
        # Another server on the same state directory may have deleted a private note.
        was_public = change.description == DELETION_DESCRIPTION or not is_note(path.path)
        if (
            (note := _to_note(vaults, path))
            and note.vault in keys
            and not os.path.lexists(path.path)
        ):
            key = normalize_key(strip_note_suffix(note.path))
            if key == keys[note.vault] or (
                was_public and not is_note(name) and key.endswith(f"/{keys[note.vault]}")
            ):
                matches.append(note)
    return list(dict.fromkeys(matches))


def _is_folder_move(change: Change) -> bool:
    return change.description.startswith(f"Move {FOLDER_PREFIX}")


def _to_note(vaults: Sequence[Vault], path: Place) -> Note | None:
    vault = next((vault for vault in vaults if vault.root.path == path.root), None)
    return Note(vault, printable("/".join(path.parts))) if vault else None


def _has_private_paths(vaults: Sequence[Vault], change: Change) -> bool:
    notes = (_to_note(vaults, path) for path in change.paths)
    return any(note is None or _has_private_content(note) for note in notes)


def _has_private_content(note: Note) -> bool:
    if os.path.isdir(note.resolve_path().path):
        return not has_only_public_files(note)
    return note.is_private()
