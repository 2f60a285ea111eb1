"""Find an existing note by path, name, title, alias or wikilink."""

import difflib
import os
import re
from collections.abc import Sequence
from functools import partial
from sqlite3 import Connection

from toolcrib_shared import NotFound, ToolError

from ..index.extractor import FILE_NAME, FILE_STEM
from ..markdown.links import split_wikilink
from ..note import Note
from ..note_paths import get_note_name, is_note, normalize_key, strip_note_suffix
from ..vault import Vault
from .path_arguments import iter_vault_paths, validate_path_argument

_MAX_LISTED_CANDIDATES = 40
_PATH_MATCH_RANK = -1
"""Sorts before every kind of name."""


def find_note(vaults: Sequence[Vault], reference: str) -> tuple[Note, str]:
    """Return the note and the heading or block after `#`, if any."""
    reference = validate_path_argument(reference)
    if link := re.fullmatch(r"!?\[\[(.*)\]\]", reference):
        interpretations = [split_wikilink(link[1])]
    else:
        # A file name can contain #, as in "C# tips".
        hash_offsets = [match.start() for match in re.finditer("#", reference)][:5]
        interpretations = [
            (reference, ""),
            *((reference[:offset], reference[offset + 1 :]) for offset in hash_offsets),
        ]
    for name, anchor in interpretations:
        if note := match_note(vaults, name.strip(), strict=False, include_stems=True):
            return note, anchor.strip()
    raise _build_not_found_error(vaults, interpretations[min(1, len(interpretations) - 1)][0])


def find_base(vaults: Sequence[Vault], reference: str) -> tuple[Note, str]:
    """Call `find_note`, but prefer `Name.base` to `Name.md`, which often embeds it."""
    name, _, view = _strip_brackets(reference).partition("#")
    base = match_note(vaults, f"{name}.base", strict=False)
    return (base, view) if base else find_note(vaults, reference)


def find_note_for_write(vaults: Sequence[Vault], reference: str) -> Note:
    """Find a note to modify. A path ending in .md never matches a note in another folder."""
    if note := find_existing_note(vaults, reference):
        return note
    raise _build_not_found_error(vaults, _strip_brackets(reference))


def find_existing_note(vaults: Sequence[Vault], reference: str) -> Note | None:
    """Return None where `find_note_for_write` would raise `NotFound`."""
    return match_note(vaults, name := _strip_brackets(reference), strict=is_note(name))


def has_file_named(vaults: Sequence[Vault], reference: str) -> bool:
    """Return whether `reference` matches a file by its path or name, not by a title or alias."""
    return any(
        rank <= FILE_NAME
        for vault, path in iter_vault_paths(vaults, _strip_brackets(reference))
        for rank, _ in vault.query_index(partial(_query_candidates, reference=path, strict=False))
    )


def _strip_brackets(reference: str) -> str:
    return validate_path_argument(reference).removeprefix("[[").removesuffix("]]")


def match_note(
    vaults: Sequence[Vault], reference: str, *, strict: bool, include_stems: bool = False
) -> Note | None:
    """Match a path and, unless `strict`, a name. A stem is `Map` for `Map.canvas`."""
    # An exact path does not wait for the index, which may still be building.
    exact = [
        Note(vault, relative_path)
        for vault, relative_path in iter_vault_paths(vaults, reference)
        if is_note(relative_path)
    ]
    if len(exact) == 1 and exact[0].is_public_text():
        return exact[0]
    candidates = [
        (rank, Note(vault, path))
        for vault, relative_path in iter_vault_paths(vaults, reference)
        for rank, path in vault.query_index(
            partial(
                _query_candidates,
                reference=relative_path,
                strict=strict or os.path.isabs(reference),
            )
        )
        if include_stems or rank != FILE_STEM
    ]
    best_rank = min((rank for rank, _ in candidates), default=None)
    notes = sorted({note for rank, note in candidates if rank == best_rank}, key=str)
    if len(notes) > 1:
        choices = "\n".join(map(str, notes[:_MAX_LISTED_CANDIDATES]))
        choices += "\n…" if len(notes) > _MAX_LISTED_CANDIDATES else ""
        raise ToolError(
            f"{reference} could be {len(notes)} notes. Pass one of these paths:\n{choices}"
        )
    return notes[0] if notes else None


def _query_candidates(db: Connection, reference: str, strict: bool) -> list[tuple[int, str]]:
    reference_key = normalize_key(strip_note_suffix(reference))
    sql = (
        "SELECT path, name_kind, names.key FROM names JOIN notes ON id = note "
        "WHERE names.key IN (?, ?)"
    )
    candidates = []
    for path, kind, name in db.execute(
        sql, (normalize_key(get_note_name(reference)), normalize_key(reference))
    ):
        path_key = normalize_key(strip_note_suffix(path))
        if path_key == reference_key and (
            strict or "/" in reference or path_key == normalize_key(path) or is_note(reference)
        ):
            candidates.append(
                (_PATH_MATCH_RANK - (reference in (path, strip_note_suffix(path))), path)
            )
        elif not strict and (
            f"/{path_key}".endswith(f"/{reference_key}")
            or (kind != FILE_NAME and name == normalize_key(reference))
        ):
            candidates.append((kind, path))
    return candidates


def _build_not_found_error(vaults: Sequence[Vault], reference: str) -> NotFound:
    def query_names(db: Connection) -> list[tuple[str, str]]:
        sql = "SELECT names.key, path FROM names JOIN notes ON id = note"
        sql += " ORDER BY name_kind DESC, path DESC"  # The last of each name is kept.
        return db.execute(sql).fetchall()

    paths = {
        name: vault.display_prefix + path
        for vault in vaults
        for name, path in vault.query_index(query_names)
    }
    nearest = difflib.get_close_matches(normalize_key(get_note_name(reference))[:200], paths, n=1)
    hint = f" Did you mean {paths[nearest[0]]}?" if nearest else " Try search_notes."
    return NotFound(f"There is no note {reference}.{hint}")
