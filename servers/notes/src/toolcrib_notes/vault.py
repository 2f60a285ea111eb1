"""A vault and its index."""

import os
from collections.abc import Callable
from sqlite3 import Connection
from typing import TypeVar

from toolcrib_shared import count, size
from toolcrib_shared.files import Gate, Place, Writer

from .index.conditions import ALWAYS
from .index.indexer import MAX_INDEXED_BYTES, Indexer
from .index.queries import query_paths
from .index.store import IndexStore, get_revision
from .link_resolver import LinkResolver
from .private_paths import PrivatePaths
from .search.semantic import SemanticIndex
from .search.sql_functions import register_sql_functions

T = TypeVar("T")
_MAX_LISTED_PATHS = 3


class Vault:
    def __init__(self, gate: Gate, writer: Writer, root: str, private: PrivatePaths) -> None:
        self.gate, self.writer = gate, writer
        self.root = Place(root, root, gate.get_display_path(root))
        is_only_vault = len(gate.top_level_roots) == 1
        self.display_prefix = "" if is_only_vault else f"{self.root}/".replace(os.sep, "/")
        """Prepended to vault-relative paths in results when several vaults are served."""
        self.semantic_index = SemanticIndex()
        self._store = IndexStore(root)
        self._indexer = Indexer(gate, self.root, private)
        self._resolver: tuple[int, LinkResolver] | None = None

    def query_index(self, query: Callable[[Connection], T], *, stat_attachments: bool = False) -> T:
        """Refresh the index, then run `query` on it.

        Pass `stat_attachments` if `query` uses the size or modification time of attachments.
        """

        def refresh_and_query(db: Connection) -> T:
            self._indexer.refresh_index(db, stat_attachments=stat_attachments)
            with register_sql_functions(db):
                return query(db)

        return self._store.run_locked(refresh_and_query)

    def get_resolver(self, db: Connection) -> LinkResolver:
        revision = get_revision(db)
        if self._resolver is None or self._resolver[0] != revision:
            self._resolver = revision, LinkResolver(query_paths(db, ALWAYS))
        return self._resolver[1]

    def list_unreadable_paths(self) -> list[str]:
        """List paths for `--check` only: an unreadable note might be private."""
        snapshots = self._indexer.scanner.snapshots.values()
        directories = [
            str(snapshot.directory) for snapshot in snapshots if not snapshot.is_readable
        ]
        return directories + [self.display_prefix + p for p in sorted(self._indexer.unreadable)]

    def list_coverage_warnings(self, *, for_search: bool = False) -> list[str]:
        """List what the last refresh could not index, as result lines."""
        lines = [
            f"[Only the first {size(MAX_INDEXED_BYTES)} of {self.display_prefix}{path} "
            "are covered.]"
            for path in self._indexer.oversized
        ]
        if paths := [p for p in self._indexer.name_only if for_search or not p.endswith(".pdf")]:
            examples = ", ".join(self.display_prefix + p for p in paths[:_MAX_LISTED_PATHS])
            examples += ", …" if len(paths) > _MAX_LISTED_PATHS else ""
            lines.append(
                f"[No text could be extracted from {count(len(paths), 'file')}: {examples}]"
            )
        if unreadable_paths := self.list_unreadable_paths():
            subject = count(len(unreadable_paths), "file or folder", "files or folders")
            lines.append(f"[{subject} could not be read; --check lists them.]")
        return lines
