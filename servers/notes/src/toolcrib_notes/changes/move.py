"""Plan the move of a file or a folder, with every reference to it."""

import os
import posixpath
from collections.abc import Sequence
from sqlite3 import Connection

from toolcrib_shared import ToolError, count
from toolcrib_shared.files import Walk, printable

from ..index.conditions import ALWAYS
from ..index.queries import query_paths
from ..note import Note
from ..note_paths import (
    INDEXED_SUFFIXES,
    get_file_kind,
    get_folder_prefix,
    get_suffix,
    is_note,
    normalize_key,
)
from ..operations import lookup, write_targets
from ..operations.link_graph import iter_links_by_name
from ..operations.path_arguments import list_paths_under, validate_path_argument
from ..vault import Vault
from .headings import repair_changed_headings
from .link_targets import MoveRewriter
from .plan import ChangePlan, list_partially_indexed_files
from .settings_references import rewrite_settings_paths

FOLDER_PREFIX = "the folder "
_MAX_LISTED_LINKS = 10


def plan_move(vaults: Sequence[Vault], path: str, new_path: str) -> tuple[ChangePlan, str]:
    """Return the plan, and its source and destination as text."""
    if folder := _find_source_folder(vaults, path):
        destination = _resolve_folder_destination(vaults, folder, new_path)
        plan = _plan_folder_move(folder, destination)
        return (
            plan,
            f"{FOLDER_PREFIX}{folder} ({count(len(plan.new_paths), 'file')}) to {destination}",
        )
    note = lookup.find_note_for_write(vaults, path)
    destination = write_targets.resolve_move_destination(vaults, note, new_path)
    _require_same_vault(note, destination)
    plan = ChangePlan(note.vault)
    if note.kind == "note":
        plan.get_text(note.path)  # Rechecks the private flag.
    plan.moves.append((note.path, destination.path))
    plan.warnings += write_targets.list_name_warnings(destination.path)
    repair_changed_headings(plan, retarget_references(plan, dict(plan.moves)).resolver)
    return plan, f"{note} to {destination}"


def retarget_references(
    plan: ChangePlan, new_paths: dict[str, str], new_folders: dict[str, str] | None = None
) -> MoveRewriter:
    """Add to `plan` the rewrites that follow from giving files the `new_paths`."""

    def query_sources(db: Connection) -> tuple[MoveRewriter, list[str]]:
        rewriter = MoveRewriter(query_paths(db, ALWAYS), new_paths, new_folders)
        # A link to another file with one of the new names may need a longer path.
        links = iter_links_by_name(db, [*new_paths, *new_paths.values()])
        sources = [source for source, link in links if rewriter.is_affected(link, source)]
        return rewriter, sources + list_partially_indexed_files(db)

    rewriter, sources = plan.vault.query_index(query_sources)
    plan.new_paths = new_paths
    moved_notes = [path for path in new_paths if get_file_kind(path) == "note"]
    plan.rewrite_files([*sources, *moved_notes], rewriter.rewrite_file)
    rewrite_settings_paths(plan, rewriter.map_path)
    prefix = plan.vault.display_prefix
    if links := rewriter.captured_links:
        sources = list(dict.fromkeys(f"{prefix}{source} ({target})" for source, target in links))
        examples = ", ".join(sources[:_MAX_LISTED_LINKS])
        examples += ", …" if len(sources) > _MAX_LISTED_LINKS else ""
        plan.warnings.append(
            f"[{count(len(links), 'link')} that had no target will now resolve: {examples}. "
            "To revert, use undo_edit: moving back would rewrite them.]"
        )
    plan.warnings += [
        f'[Check "{text}" in {prefix}{source}: it may refer to the folder, and was not rewritten.]'
        for source, text in rewriter.uncertain_references
    ]
    return rewriter


def has_only_public_files(folder: Note) -> bool:
    """Return whether renaming `folder` as a whole would move no private or denied file."""
    vault, public_paths = folder.vault, set(list_paths_under(folder.vault, folder.full_path))
    walk = Walk(vault.gate, folder.resolve_path(), gitignore=False, include_hidden=True)
    for entry in (entry for listing in walk for entry in listing.entries):
        is_unindexed = printable(f"{folder.path}/{entry.relative}") not in public_paths
        if entry.standing.is_denied or (
            is_unindexed and entry.name.lower().endswith(INDEXED_SUFFIXES)
        ):
            return False
    return not walk.unreadable


def _find_source_folder(vaults: Sequence[Vault], path: str) -> Note | None:
    """Prefer a folder to a title or alias, and to a file name if `path` ends in a slash."""
    folders = [Note(v, folder) for v in vaults if (folder := write_targets.find_folder(v, path))]
    if not folders:
        return None
    if not path.rstrip().endswith(("/", "\\")) and lookup.has_file_named(vaults, path):
        return None
    if len(folders) > 1:
        raise ToolError(f"{path} could be {' or '.join(map(str, folders))}. Pass one of these.")
    return folders[0]


def _resolve_folder_destination(vaults: Sequence[Vault], folder: Note, raw_path: str) -> Note:
    path = validate_path_argument(raw_path)
    if is_note(path):
        raise ToolError(f"{folder} is a folder, so new_path must not end in {get_suffix(path)}.")
    existing = write_targets.find_folder(folder.vault, path)
    if path in ("", ".") or path.endswith(("/", "\\")) or existing not in (None, folder.path):
        path = posixpath.join(path, posixpath.basename(folder.path))
    vaults = vaults if os.path.isabs(path) else [folder.vault]
    destination = write_targets.resolve_new_path(vaults, path.rstrip("/\\"))
    _require_same_vault(folder, destination)
    if normalize_key(destination.path) == normalize_key(folder.path):
        name = posixpath.basename(path.rstrip("/\\"))
        destination = Note(folder.vault, get_folder_prefix(folder.path) + name)
    if destination == folder:
        raise ToolError(f"{folder} is already there.")
    if normalize_key(destination.path).startswith(f"{normalize_key(folder.path)}/"):
        raise ToolError(f"new_path {destination} must not be inside {folder}.")
    return destination


def _plan_folder_move(folder: Note, destination: Note) -> ChangePlan:
    vault, plan = folder.vault, ChangePlan(folder.vault)

    def map_path(path: str) -> str:
        return destination.path + path.removeprefix(folder.path)

    paths = list_paths_under(vault, folder.full_path)
    new_paths = {path: map_path(path) for path in paths if path.startswith(f"{folder.path}/")}
    is_case_change = normalize_key(destination.path) == normalize_key(folder.path)
    if has_only_public_files(folder) and (is_case_change or not destination.exists()):
        plan.moves.append((folder.path, destination.path))
    else:
        for new_path in new_paths.values():
            write_targets.require_free_path(Note(vault, new_path))
        plan.moves += new_paths.items()
    subfolders = [
        printable(f"{folder.path}/{entry.relative}")
        for listing in Walk(vault.gate, folder.resolve_path(), gitignore=False)
        for entry in listing.entries
        if entry.is_folder and not entry.standing.is_denied
    ]
    new_folders = {path: map_path(path) for path in (folder.path, *subfolders)}
    plan.warnings += write_targets.list_name_warnings(destination.path)
    repair_changed_headings(plan, retarget_references(plan, new_paths, new_folders).resolver)
    return plan


def _require_same_vault(source: Note, destination: Note) -> None:
    if destination.vault is not source.vault:
        raise ToolError(f"{source} cannot move to another vault, as its links would break.")
