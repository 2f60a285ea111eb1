"""The state that every call receives."""

import os
from dataclasses import dataclass, field

from toolcrib_shared.files import Gate, Place, Writer, printable

from .result_cache import ResultCache


@dataclass(frozen=True)
class FilesystemState:
    gate: Gate
    writer: Writer
    results: ResultCache = field(default_factory=ResultCache)

    def resolve_for_write(self, path: str, *, follow: bool = True) -> Place:
        """Validate a path that is about to change, which also outdates the cached results."""
        self.results.clear()
        return self.gate.resolve(path, write=True, follow=follow)

    def list_search_roots(self, path: str | None) -> list[Place]:
        """Return `path`, or by default every allowed directory."""
        roots = [] if path else self.list_readable_roots()
        return roots or [self.gate.resolve(path or ".")]

    def describe_roots(self) -> list[str]:
        missing = self.gate.list_missing_roots()
        return [
            printable(root.replace(os.sep, "/"))
            + (" (read-only)" if self.gate.is_read_only(root) else "")
            + (" (missing)" if root in missing else "")
            for root in self.gate.roots
        ] or ["No directory is allowed. Add one to this server's arguments."]

    def list_readable_roots(self) -> list[Place]:
        return [
            self.gate.resolve(root)
            for root in self.gate.top_level_roots
            if os.path.isdir(root) and not self.gate.get_access_level(root).is_denied
        ]
