"""The public files of a vault, as values for expressions. Each table is loaded on first use."""

import json
import os
import posixpath
import re
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from sqlite3 import Connection
from typing import Any, NamedTuple

from ..link_resolver import LinkResolver
from ..markdown.links import WIKILINK_PATTERN, Link, split_wikilink
from ..note_paths import get_note_name, get_suffix, is_note
from .temporal import parse_date
from .values import EvaluationError, FileValue, LinkValue, NoteName, TagValue, Value

_LIST_TYPES = ("multitext", "tags", "aliases")


class _FileRow(NamedTuple):
    fingerprint: int
    size: int
    modified_ns: int


class VaultFiles:
    def __init__(
        self, db: Connection, root: str, resolver: LinkResolver, property_types: dict[str, Any]
    ) -> None:
        self._db, self._root, self._resolver = db, root, resolver
        self._types = {"tags": "tags", "aliases": "aliases"}
        self._types |= {name.lower(): kind for name, kind in property_types.items()}
        self._properties: dict[str, dict[str, Value]] = {}
        self._links: dict[str, list[tuple[LinkValue, bool]]] = {}
        sql = "SELECT path, fingerprint, size, modified_ns FROM notes ORDER BY key, path"
        self.versions = {path: _FileRow._make(row) for path, *row in db.execute(sql)}

    def build_link(self, text: str, source: str, display: str = "") -> LinkValue:
        """Resolve a path or the text of a wikilink, with or without its brackets."""
        content = match[1] if (match := WIKILINK_PATTERN.fullmatch(text.lstrip("!"))) else text
        destination, _, alias = content.partition("|")
        target = split_wikilink(content)[0].strip()
        path = self._resolver.resolve(Link(target), source) if content else None
        return LinkValue(destination.strip(), path, display or alias)

    def get_property(self, path: str, name: str) -> Value:
        properties = self._get_raw_properties(path)
        if name not in properties:
            name = next((key for key in properties if key.lower() == name.lower()), name)
        kind = self._types.get(name.lower())
        value = self._convert_value(properties.get(name), path, kind)
        is_single_item = kind in _LIST_TYPES and value is not None and not isinstance(value, list)
        return [value] if is_single_item else value

    def get_properties(self, path: str) -> dict[str, Value]:
        return {name: self.get_property(path, name) for name in self._get_raw_properties(path)}

    def get_tags(self, path: str) -> list[Value]:
        return self._tags.get(path, [])

    def get_links(self, path: str, *, embeds_only: bool = False) -> list[LinkValue]:
        if path not in self._links:
            links = (Link(*row) for row in json.loads(self._links_json.get(path, "[]")))
            self._links[path] = [
                (LinkValue(link.target, self._resolver.resolve(link, path)), link.is_embed)
                for link in links
                if link.target
            ]
        return [link for link, is_embed in self._links[path] if is_embed or not embeds_only]

    def get_backlinks(self, path: str) -> list[LinkValue]:
        return [LinkValue(get_note_name(source), source) for source in self._sources.get(path, ())]

    def get_creation_time(self, path: str) -> datetime:
        """Return the birth time where the system records it, and otherwise the change time."""
        try:
            stat_result = os.lstat(os.path.join(self._root, path))
        except OSError as error:
            raise EvaluationError(f"file.ctime is not available ({error.strerror})") from None
        return datetime.fromtimestamp(getattr(stat_result, "st_birthtime", stat_result.st_ctime))

    def _get_raw_properties(self, path: str) -> dict[str, Any]:
        if path not in self._properties:
            self._properties[path] = json.loads(self._properties_json.get(path, "{}"))
        return self._properties[path]

    def _convert_value(self, value: Any, source: str, kind: str | None) -> Value:
        if isinstance(value, list):
            return [self._convert_value(item, source, kind) for item in value if item is not None]
        if isinstance(value, dict):
            return {key: self._convert_value(item, source, None) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        if kind == "tags":
            return TagValue(value)
        if WIKILINK_PATTERN.fullmatch(value):
            return self.build_link(value, source)
        if kind == "number" and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
            return float(value)
        return value if kind == "text" else parse_date(value) or value

    @cached_property
    def _properties_json(self) -> dict[str, str]:
        return dict(
            self._db.execute("SELECT path, properties FROM metadata JOIN notes ON id = note")
        )

    @cached_property
    def _links_json(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT path, links FROM metadata JOIN notes ON id = note"))

    @cached_property
    def _tags(self) -> dict[str, list[Value]]:
        tags: dict[str, list[Value]] = {}
        sql = "SELECT path, tag FROM tags JOIN notes ON id = note ORDER BY tags.rowid"
        for path, tag in self._db.execute(sql):
            tags.setdefault(path, []).append(TagValue(f"#{tag}"))
        return tags

    @cached_property
    def _sources(self) -> dict[str | None, list[str]]:
        sources: dict[str | None, list[str]] = {}
        for source in self.versions:
            for target in {link.path for link in self.get_links(source)}:
                sources.setdefault(target, []).append(source)
        return sources


FILE_FIELDS: dict[str, Callable[[VaultFiles, str], Value]] = {
    "name": lambda _, path: (NoteName if is_note(path) else str)(get_note_name(path)),
    "basename": lambda _, path: posixpath.splitext(posixpath.basename(path))[0],
    "fullname": lambda _, path: posixpath.basename(path),
    "path": lambda _, path: path,
    "folder": lambda _, path: posixpath.dirname(path) or "/",
    "ext": lambda _, path: get_suffix(path)[1:],
    "size": lambda files, path: files.versions[path].size,
    "mtime": lambda files, path: datetime.fromtimestamp(files.versions[path].modified_ns / 1e9),
    "ctime": VaultFiles.get_creation_time,
    "properties": VaultFiles.get_properties,
    "tags": VaultFiles.get_tags,
    "links": VaultFiles.get_links,
    "embeds": lambda files, path: files.get_links(path, embeds_only=True),
    "backlinks": VaultFiles.get_backlinks,
    "file": lambda _, path: FileValue(path),
}
