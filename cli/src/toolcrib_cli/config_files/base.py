"""The interface that each file format's editor implements."""

from typing import Any, Protocol

ServerEntry = dict[str, Any]


class ConfigParseError(Exception):
    """The text cannot be parsed. The message names the line."""


class ConfigEditor(Protocol):
    """Edits by splicing text. That can fail on an unusual layout, so callers reparse the result."""

    def parse(self, text: str) -> Any:
        """Parse `text`. Return an empty mapping if it contains no values."""

    def set_entry(self, text: str, section: str, name: str, entry: ServerEntry) -> str:
        """Add or replace an entry, creating `section` if it is missing."""

    def remove_entry(self, text: str, section: str, name: str) -> str:
        """Remove the existing entry `name`."""
