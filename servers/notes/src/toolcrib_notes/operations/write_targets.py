"""Resolve a path argument to the file that a write or a move targets."""

import os
import posixpath
import re
from collections.abc import Sequence
from sqlite3 import Connection

from toolcrib_shared import ToolError
from toolcrib_shared.files import HiddenPathError, printable

from ..note import Note
from ..note_paths import (
    ATTACHMENT_SUFFIXES,
    EDITABLE_KINDS,
    get_file_kind,
    get_folder_prefix,
    get_note_name,
    get_suffix,
    normalize_key,
)
from ..vault import Vault
from .lookup import find_existing_note, match_note
from .path_arguments import iter_vault_paths, list_paths_under, validate_path_argument


def resolve_write_target(vaults: Sequence[Vault], raw_path: str, *, write: bool = True) -> Note:
    """Return the note, canvas or Base that a write to `raw_path` would create or modify."""
    path = _validate_file_path(raw_path)
    if (suffix := get_suffix(path)) in ATTACHMENT_SUFFIXES:
        raise ToolError(
            f"path ends in {suffix}, but only .md, .canvas and .base files can be written. "
            f"For a note of that name, pass {path}.md."
        )
    path = path if get_file_kind(path) in EDITABLE_KINDS else f"{path}.md"
    return match_note(vaults, path, strict=True) or resolve_new_path(vaults, path, write=write)


def find_note_or_write_target(vaults: Sequence[Vault], raw_path: str) -> Note:
    return find_existing_note(vaults, raw_path) or resolve_write_target(vaults, raw_path)


def resolve_new_path(vaults: Sequence[Vault], path: str, *, write: bool = True) -> Note:
    if "\\" in path.replace(os.sep, "/"):
        raise ToolError("path must not contain a backslash or control character; use /.")
    if len(vault_paths := list(iter_vault_paths(vaults, path))) == 1:
        path = _match_existing_folder(*vault_paths[0]).full_path
    # Do not follow a symlink: its target may be private.
    resolved_path = vaults[0].gate.resolve(path, write=write, follow=False)
    if any(part.startswith(".") for part in resolved_path.parts):
        raise ToolError("A name that starts with a dot is hidden from the vault. Choose another.")
    vault = next(vault for vault in vaults if vault.root.path == resolved_path.root)
    return Note(vault, printable("/".join(resolved_path.parts)))


def resolve_move_destination(vaults: Sequence[Vault], note: Note, raw_path: str) -> Note:
    """Return the destination of a file's move to the path or into the folder `raw_path`."""
    vaults = vaults if os.path.isabs(raw_path) else [note.vault]
    if raw_path.endswith(("/", "\\")) or is_folder(note.vault, raw_path):
        raw_path = posixpath.join(raw_path, posixpath.basename(note.path))
    path = _keep_file_type(note, _validate_file_path(raw_path))
    new = match_note(vaults, path, strict=True) or resolve_new_path(vaults, path)
    if new == note:  # Only the case can differ.
        new = Note(note.vault, get_folder_prefix(note.path) + posixpath.basename(path))
        if new == note:
            raise ToolError(f"{note} is already there.")
    else:
        require_free_path(new)
    return new


def require_free_path(destination: Note) -> None:
    destination.resolve_path(write=True)
    if destination.is_private():
        raise HiddenPathError(str(destination))
    if destination.exists():
        raise ToolError(f"{destination} already exists. Choose another path.")


def find_folder(vault: Vault, raw_path: str) -> str | None:
    """Return the vault's spelling of the folder `raw_path`, if it contains a public file."""
    for _, path in iter_vault_paths([vault], validate_path_argument(raw_path)):
        depth = path.count("/") + 1
        files = (file.split("/") for file in list_paths_under(vault, raw_path) if path != ".")
        folders = {"/".join(segments[:depth]) for segments in files if len(segments) > depth}
        return path if path in folders else min(folders, default=None)
    return None


def is_folder(vault: Vault, raw_path: str) -> bool:
    return find_folder(vault, raw_path) is not None


def list_name_warnings(path: str) -> list[str]:
    """Warn of characters that break wikilinks, or that other systems reject in a file name."""
    problems = {
        "[#|^\\[\\]]": "so no wikilink can target it",
        '[:?*"<>]': "which Obsidian on Windows and Android cannot store",
    }
    return [
        f"[The name contains {' '.join(dict.fromkeys(characters))}, {problem}.]"
        for pattern, problem in problems.items()
        if (characters := re.findall(pattern, posixpath.basename(path)))
    ]


def _validate_file_path(raw_path: str) -> str:
    path = validate_path_argument(raw_path)
    if path.endswith(("/", "\\")) or not get_note_name(path).strip(". "):
        raise ToolError("path must name a note, such as Folder/Name.md.")
    return path


def _keep_file_type(note: Note, path: str) -> str:
    """Append the suffix of `note` to `path`, unless `path` has one of the same type."""
    old_suffix, suffix = get_suffix(note.path), get_suffix(path)
    if (
        suffix != old_suffix
        and get_file_kind(path) == "attachment"
        and suffix not in ATTACHMENT_SUFFIXES
    ):
        return path + posixpath.splitext(note.path)[1]
    if get_file_kind(path) != note.kind:
        raise ToolError(
            f"new_path must keep the file type {old_suffix or 'of path'}, not {suffix}."
        )
    return path


def _match_existing_folder(vault: Vault, path: str) -> Note:
    """Use an existing `Projects` folder instead of creating `projects` next to it."""
    segments = path.split("/")

    def query_folder_case(db: Connection) -> str:
        for depth in range(len(segments) - 1, 0, -1):
            folder = "/".join(segments[:depth]) + "/"
            sql = "SELECT path FROM notes WHERE instr(key, ?) = 1 ORDER BY instr(path, ?) != 1"
            if row := db.execute(sql, (normalize_key(folder), folder)).fetchone():
                return "/".join(row[0].split("/")[:depth] + segments[depth:])
        return path

    return Note(vault, vault.query_index(query_folder_case) if len(segments) > 1 else path)
