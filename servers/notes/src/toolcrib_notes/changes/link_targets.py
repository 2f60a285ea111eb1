"""Compute the link targets that keep each link on its file when files move."""

import posixpath
from collections.abc import Iterator, Sequence

from ..link_resolver import LinkResolver
from ..markdown.links import Link
from ..note_paths import (
    get_note_name,
    get_relative_path,
    is_note,
    join_to_source_folder,
    normalize_key,
    strip_note_suffix,
)
from .references import ReferenceRewriter
from .settings_references import PathKind


class MoveRewriter(ReferenceRewriter):
    def __init__(
        self,
        files: Sequence[str],
        new_paths: dict[str, str],
        new_folders: dict[str, str] | None = None,
    ) -> None:
        """`files` are all public files. `new_folders` maps each moved folder and subfolder."""
        self._new_paths, self._new_folders = new_paths, new_folders or {}
        self._before = LinkResolver(files)
        self.resolver = LinkResolver({new_paths.get(path, path) for path in files})
        """For the vault after the move."""
        self._paths_by_key = {normalize_key(old): new for old, new in new_paths.items()}
        self._folders_by_key = {normalize_key(old): new for old, new in self._new_folders.items()}
        self.captured_links: list[tuple[str, str]] = []
        """The source and target of each unresolved link that the move resolves."""
        self.uncertain_references: list[tuple[str, str]] = []
        """The Bases, and their strings, that may match a renamed folder by a partial path."""

    def map_link(self, link: Link, source: str) -> Link:
        if not link.target:
            return link
        new_source = self._new_paths.get(source, source)
        if old_path := self._before.resolve(link, source):
            return link._replace(target=self._retarget_link(link, source, old_path))
        link = link._replace(target=self._preserve_unresolved_target(link, source))
        if self.resolver.resolve(link, new_source):
            self.captured_links.append((new_source, link.target))
        return link

    def is_affected(self, link: Link, source: str) -> bool:
        """Return whether the move concerns a link in a file that does not move itself."""
        old_path = self._before.resolve(link, source)
        return old_path in self._new_paths or self.resolver.resolve(link, source) != old_path

    def map_path(self, raw_path: str, kind: PathKind) -> str:
        """Map a vault-relative path, keeping its leading and trailing slashes."""
        path = raw_path.strip().strip("/")
        key = normalize_key(path)
        new_path = None if kind == "template" else self._folders_by_key.get(key)
        if kind != "folder" and not new_path:
            new_path = self._paths_by_key.get(key)
        if kind == "template" and not new_path:
            new_path = strip_note_suffix(self._paths_by_key.get(f"{key}.md", ""))
        return raw_path.replace(path, new_path, 1) if new_path else raw_path

    def map_base_path(self, path: str, source: str) -> str:
        # `file.path` has no leading slash, so such a string matches in the middle of a path.
        new_path = path if path.startswith("/") else self.map_path(path, "any")
        moved_folder = min(self._new_folders, key=len, default="")
        if (
            new_path == path
            and moved_folder
            and posixpath.basename(moved_folder) in path.split("/")
        ):
            self.uncertain_references.append((self._new_paths.get(source, source), path))
        return new_path

    def map_base_name(self, name: str, source: str) -> str:
        old_path = self._before.resolve(Link(name), source) if name else None
        if (
            old_path is None
            or old_path not in self._new_paths
            or not self._before.is_unique(old_path)
        ):
            return name
        new_path = self._new_paths[old_path]
        return posixpath.basename(new_path) if is_note(name) else get_note_name(new_path)

    def _preserve_unresolved_target(self, link: Link, source: str) -> str:
        """Keep a relative link out of the vault, or to a private note, on the same file."""
        new_source = self._new_paths.get(source, source)
        old_path = join_to_source_folder(source, link.target)
        is_inside_move = any(old_path.startswith(f"{folder}/") for folder in self._new_folders)
        if not link.target.startswith(("./", "../")) or is_inside_move:
            return link.target
        if join_to_source_folder(new_source, link.target) == old_path:
            return link.target
        return _add_dot_prefix(get_relative_path(old_path, new_source))

    def _retarget_link(self, link: Link, source: str, old_path: str) -> str:
        new_source, new_path = (self._new_paths.get(path, path) for path in (source, old_path))
        if (new_source, new_path) == (source, old_path) and self.resolver.resolve(
            link, source
        ) == old_path:
            return link.target
        is_relative = link.target.startswith(("./", "../")) or (
            not link.is_wikilink
            and _is_same_file(join_to_source_folder(source, link.target), old_path)
        )
        path = new_path if is_note(link.target) else strip_note_suffix(new_path)
        candidates = list(self._iter_target_candidates(link, path, new_source, is_relative))
        is_renamed = get_note_name(new_path) != get_note_name(old_path)
        if is_relative:
            is_still_valid = _is_same_file(join_to_source_folder(new_source, link.target), path)
        else:  # A full path stays full, even where the old one is a suffix of the new one.
            is_full_path = "/" in link.target and _is_same_file(link.target.lstrip("/"), old_path)
            is_still_valid = not is_full_path or new_path == old_path
        if is_still_valid and not is_renamed:
            candidates.insert(0, link.target)
        for target in candidates:
            if self.resolver.resolve(link._replace(target=target), new_source) == new_path:
                return target
        return f"/{path}"

    def _iter_target_candidates(
        self, link: Link, path: str, source: str, is_relative: bool
    ) -> Iterator[str]:
        """Yield candidate targets, the link's current style first."""
        if is_relative:
            relative_path = get_relative_path(path, source)
            needs_dot = link.is_wikilink or link.target.startswith("./")
            yield _add_dot_prefix(relative_path) if needs_dot else relative_path
        elif "/" not in link.target and self.resolver.is_unique(path):
            yield posixpath.basename(path)
        if not link.target.startswith("/"):
            yield path


def _is_same_file(path: str, other_path: str) -> bool:
    return normalize_key(strip_note_suffix(path)) == normalize_key(strip_note_suffix(other_path))


def _add_dot_prefix(relative_path: str) -> str:
    return relative_path if relative_path.startswith("../") else f"./{relative_path}"
