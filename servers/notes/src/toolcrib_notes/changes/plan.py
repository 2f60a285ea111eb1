"""Collect the edits, moves and deletions of a vault-wide change, and apply them as one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from toolcrib_shared import NotFound, ToolError, count, progress
from toolcrib_shared.files import ChangeSet
from toolcrib_shared.text import decode, decode_exactly

from ..index.conditions import Condition
from ..index.extractor import BASE_BLOCK_KEY
from ..index.indexer import MAX_INDEXED_BYTES
from ..index.queries import query_paths
from ..note import Note
from ..vault import Vault

Rewrite = Callable[[str, str], tuple[str, int]]
"""Takes a file's path and text, and returns the new text and the number of replacements."""
_MAX_LISTED_FILES = 20


class _OriginalFile(NamedTuple):
    content: bytes
    text: str


class ChangePlan:
    """Paths are vault-relative and as they are before any move. Text is not masked."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self.new_texts: dict[str, str] = {}
        self.moves: list[tuple[str, str]] = []
        self.deletions: list[str] = []
        self.new_paths: dict[str, str] = {}
        """Where each moved or merged file ends up."""
        self.warnings: list[str] = []
        self.replacement_counts: Counter[str] = Counter()
        self._originals: dict[str, _OriginalFile] = {}

    def get_original_text(self, path: str) -> str:
        if path not in self._originals:
            content = Note(self.vault, path).read_bytes()
            self._originals[path] = _OriginalFile(content, decode(content) or "")
        return self._originals[path].text

    def get_text(self, path: str) -> str:
        return self.new_texts[path] if path in self.new_texts else self.get_original_text(path)

    def rewrite_files(self, paths: Iterable[str], rewrite: Rewrite) -> None:
        paths = list(dict.fromkeys(paths))
        for done, path in enumerate(paths):
            progress(done, len(paths), "Rewriting files")
            try:
                text = self.get_text(path)
                new_text, replacement_count = rewrite(path, text)
            except NotFound:  # Deleted or made private since it was indexed.
                continue
            except ValueError:
                file = Note(self.vault, path)
                self.warnings.append(f"[{file} was not checked: it is not valid JSON or YAML.]")
                continue
            if new_text != text:
                self.new_texts[path] = new_text
                self.replacement_counts[path] += replacement_count

    def apply_changes(self, action: str, outcome: str, unit: str, *, dry_run: bool) -> list[str]:
        """Apply the plan, and return the result lines.

        `action` is imperative ("move A to B") and `outcome` is its past tense.
        """
        changes = self._build_change_set(action[0].upper() + action[1:])
        if dry_run:
            return [f"Dry run: would {action}.", *self._iter_report(unit, dry_run=True)]
        applied = self.vault.writer.apply(changes)
        summary = f'{outcome}. undo_edit reverts it with change_id="{applied.change_id}".'
        return [summary, *applied.notices, *self._iter_report(unit, dry_run=False)]

    def _build_change_set(self, description: str) -> ChangeSet:
        changes = ChangeSet(description)
        for path, text in self.new_texts.items():
            if path not in self.deletions:
                note, content = Note(self.vault, path), self._originals[path].content
                changes.write(
                    note.resolve_path(write=True),
                    _encode_text(note, content, text),
                    expected=content,
                )
        for path in self.deletions:
            changes.delete(Note(self.vault, path).resolve_path(write=True))
        for source, destination in self.moves:
            changes.move(
                *(Note(self.vault, p).resolve_path(write=True) for p in (source, destination))
            )
        return changes

    def _iter_report(self, unit: str, *, dry_run: bool) -> Iterator[str]:
        # Always included: a conditional notice would reveal that private notes exist.
        yield "Private notes are never changed or moved."
        yield from dict.fromkeys(self.warnings)
        yield from self.vault.list_coverage_warnings()
        counts: Counter[str] = Counter()
        for path, replacement_count in self.replacement_counts.items():
            counts[path if dry_run else self.new_paths.get(path, path)] += replacement_count
        if not counts:
            yield f"No {unit} needed rewriting."
            return
        verb, max_count = (
            ("Would rewrite", len(counts)) if dry_run else ("Rewrote", _MAX_LISTED_FILES)
        )
        yield f"{verb} {count(counts.total(), unit)} in {count(len(counts), 'file')}:"
        yield from (self.vault.display_prefix + path for path in sorted(counts)[:max_count])
        if len(counts) > max_count:
            yield f"[And {len(counts) - max_count:,} more.]"


def list_partially_indexed_files(db: Connection) -> list[str]:
    """List the files that can have references which the `links` and `tags` tables lack."""
    sql = (
        "kind IN ('canvas', 'base') OR (kind = 'note' AND size > ?) "
        "OR id IN (SELECT note FROM links WHERE key = ?)"
    )
    return query_paths(db, Condition(sql, (MAX_INDEXED_BYTES, BASE_BLOCK_KEY)))


def _encode_text(note: Note, old_content: bytes, text: str) -> bytes:
    try:
        return decode_exactly(old_content)[1].encode(text)
    except ToolError as error:
        raise ToolError(
            f"{note} would have to change, but it is not valid UTF-8 and its encoding cannot "
            "safely store the new text. No file was modified. Save that file as UTF-8 first.",
            code=error.code,
        ) from None
