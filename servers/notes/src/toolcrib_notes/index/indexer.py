"""Synchronize the index with the vault."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, groupby
from sqlite3 import Connection

from toolcrib_shared import ToolError, progress
from toolcrib_shared.files import Gate, Place, is_cloud_placeholder

from ..note_paths import get_file_kind
from ..private_paths import PrivatePaths
from . import writer
from .conditions import Condition
from .extractor import ExtractionResult, build_attachment_record, extract_batch
from .process_pool import parallel_map
from .queries import query_paths
from .scanner import UNSTABLE_FINGERPRINT, FileVersion, Scanner
from .store import get_revision

MAX_INDEXED_BYTES = 20_000_000
MAX_PDF_BYTES = 100_000_000
_NOTES_PER_COMMIT = 1000
_BATCH_COST = 500_000
_MIN_PARALLEL_COST = 16 * _BATCH_COST
"""Below this cost, starting worker processes takes as long as the extraction."""
_Files = dict[str, tuple[Place, FileVersion]]
"""Each note's directory and file, by vault-relative path."""


class Indexer:
    """Refresh an index. The caller must hold the store's lock."""

    def __init__(self, gate: Gate, vault_root: Place, rules: PrivatePaths) -> None:
        self.scanner = Scanner(gate, vault_root)
        self.unreadable: set[str] = set()
        self.oversized: list[str] = []
        self.name_only: list[str] = []
        self._gate, self._rules = gate, rules
        self._private: dict[str, int] = {}
        """Fingerprints by path, kept in memory so that no private name reaches the disk."""
        self._synced_versions: tuple[int, object] | None = None

    def refresh_index(self, db: Connection, *, stat_attachments: bool = False) -> None:
        self.scanner.scan_vault(force_listing=stat_attachments)
        if self._synced_versions != self._get_versions(db) or self.unreadable:
            self._synced_versions = None
            # A private folder may have been renamed since the call began.
            self._rules.verify_rules()
            self._sync_index(db)
            writer.scrub_if_required(db)
            self._synced_versions = self._get_versions(db)

    def _get_versions(self, db: Connection) -> tuple[int, object]:
        return self.scanner.version, get_revision(db)

    def _sync_index(self, db: Connection) -> None:
        files = {
            path: (snapshot.directory, file)
            for snapshot in self.scanner.snapshots.values()
            for path, file in (snapshot.notes | snapshot.attachments).items()
        }
        indexed = dict(db.execute("SELECT path, fingerprint FROM notes"))
        self._private = {
            path: fingerprint for path, fingerprint in self._private.items() if path in files
        }
        known = self._private | indexed
        stale = {
            path: (directory, file)
            for path, (directory, file) in files.items()
            if file.fingerprint == UNSTABLE_FINGERPRINT or file.fingerprint != known.get(path)
        }
        self._remove_deleted(db, indexed.keys() - files.keys(), stale)
        for path in [path for path in stale if get_file_kind(path) == "attachment"]:
            writer.upsert_note(db, path, stale.pop(path)[1], build_attachment_record(path))
        unreadable, private = set(), dict(self._private)
        for done, (path, result) in enumerate(self._extract_files(stale), 1):
            # In percent, since the number of files includes the private ones.
            progress(100 * done // len(stale), 100, "Indexing notes")
            file = stale[path][1]
            if result == "unreadable":
                writer.remove_note(db, path)
                unreadable.add(path)
            elif result == "private":
                writer.remove_note(db, path)
                if path in indexed or path not in private:
                    writer.require_scrub(db)
                private[path] = file.fingerprint
            else:
                writer.upsert_note(db, path, file, result)
                private.pop(path, None)
            # Keep the progress if the call is cancelled.
            if done % _NOTES_PER_COMMIT == 0 or get_file_kind(path) == "pdf":
                _commit_revision(db)
        _commit_revision(db)
        self.unreadable, self._private = unreadable, private
        is_oversized = "size > ? AND kind IN ('note', 'canvas')"
        self.oversized = query_paths(db, Condition(is_oversized, (MAX_INDEXED_BYTES,)))
        self.name_only = query_paths(db, Condition("is_name_only"))

    def _remove_deleted(self, db: Connection, deleted_paths: set[str], stale: _Files) -> None:
        stale_versions = {(file.modified_ns, file.size) for _, file in stale.values()}
        for path in deleted_paths:
            version = db.execute("SELECT modified_ns, size FROM notes WHERE path = ?", (path,))
            is_renamed = version.fetchone() in stale_versions
            writer.remove_note(db, path)
            # A move into a private folder is indistinguishable from a deletion.
            if self._rules.has_rules and not is_renamed:
                writer.require_scrub(db)

    def _extract_files(self, files: _Files) -> Iterator[tuple[str, ExtractionResult]]:
        is_large = sum(_estimate_cost(file.size) for _, file in files.values()) > _MIN_PARALLEL_COST
        map_function = parallel_map if is_large and len(files) > 1 else map
        return chain.from_iterable(
            map_function(extract_batch, _iter_batches(self._read_files(files)))
        )

    def _read_files(self, files: _Files) -> Iterator[tuple[str, bytes | None]]:
        for directory, paths in groupby(files, key=lambda path: files[path][0]):
            with ExitStack() as stack:
                handle = None
                for path in paths:
                    try:
                        handle = handle or stack.enter_context(self._gate.open_directory(directory))
                        descriptor, info = self._gate.open_at(handle, files[path][1].name, path)
                        with open(descriptor, "rb") as file:
                            content = file.read(_get_read_size(path, info))
                    except (OSError, ToolError):
                        yield path, None
                    else:
                        yield path, content


def _get_read_size(path: str, stat_result: os.stat_result) -> int:
    if get_file_kind(path) != "pdf":
        return min(stat_result.st_size, MAX_INDEXED_BYTES)
    is_skipped = stat_result.st_size > MAX_PDF_BYTES or is_cloud_placeholder(stat_result)
    return 0 if is_skipped else stat_result.st_size


def _iter_batches(
    files: Iterator[tuple[str, bytes | None]],
) -> Iterator[list[tuple[str, bytes | None]]]:
    batch, cost = [], 0
    for path, content in files:
        batch.append((path, content))
        if (cost := cost + _estimate_cost(len(content or b""))) > _BATCH_COST:
            yield batch
            batch, cost = [], 0
    yield batch


def _estimate_cost(size: int) -> int:
    """Estimate the extraction cost in bytes, including a fixed cost per note."""
    return size + 2000


def _commit_revision(db: Connection) -> None:
    if db.in_transaction:
        db.execute("UPDATE state SET revision = random()")
        db.commit()
