"""The state that every call receives."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolcrib_shared import ToolError
from toolcrib_shared.files import Gate, Writer

from .operations.note_reader import NoteLoader
from .operations.result_cache import ResultCache
from .private_paths import PrivatePaths
from .search.embedding_model import EmbeddingModel
from .vault import Vault


@dataclass(frozen=True)
class NotesState:
    gate: Gate
    writer: Writer
    configured_vaults: Sequence[Vault]
    private: PrivatePaths
    embedding_model: EmbeddingModel | None = None
    note_loader: NoteLoader = field(default_factory=NoteLoader)
    result_cache: ResultCache = field(default_factory=ResultCache)

    def get_vaults(self) -> list[Vault]:
        """Return the available vaults, after verifying that every private rule matches."""
        if not self.configured_vaults:
            raise ToolError(
                "No vault is configured. Pass a directory of notes as a server argument."
            )
        available_vaults = [
            vault for vault in self.configured_vaults if os.path.isdir(vault.root.path)
        ]
        if not available_vaults:
            raise ToolError(" ".join(self._list_missing_vaults()))
        self.private.verify_rules()
        return available_vaults

    def list_coverage_warnings(self, *, for_search: bool = False) -> list[str]:
        """List the vaults and files that a search or listing could not cover."""
        warnings = [f"[{message}]" for message in self._list_missing_vaults()]
        for vault in self.configured_vaults:
            warnings += vault.list_coverage_warnings(for_search=for_search)
        return warnings

    def _list_missing_vaults(self) -> list[str]:
        return [
            f"The vault {vault.root.path} is missing. Check its path and that its drive is mounted."
            for vault in self.configured_vaults
            if not os.path.isdir(vault.root.path)
        ]
