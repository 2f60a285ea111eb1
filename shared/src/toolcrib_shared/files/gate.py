"""Path validation: check the path as given, check it with symlinks resolved, then open it."""

import logging
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import BinaryIO, Self
from urllib.parse import unquote

from ..errors import NotFound, ToolError, did_you_mean
from .access_rules import AccessRules, PathSettings, Standing, build_match_key
from .directory_handle import DirectoryHandle
from .errors import DeniedPathError, HiddenPathError
from .hard_links import DeniedInodes
from .path_normalization import (
    fold,
    get_windows_path_error,
    is_displayed_as,
    normalize_windows_path,
    printable,
)
from .paths import Place, is_subpath

MAX_PATH_CHARS = 4096
_log = logging.getLogger(__name__)


class Gate:
    """The path validator: restricts access to the allowed directories and applies deny rules."""

    def __init__(
        self,
        folders: Iterable[str],
        *,
        read_only_folders: Iterable[str] = (),
        deny: Iterable[str] = (),
        allow: Iterable[str] = (),
        read_only: bool = False,
    ) -> None:
        read_only_roots = _make_absolute_paths(read_only_folders)
        configured_roots = _make_absolute_paths(folders) + read_only_roots
        self.roots = list(dict.fromkeys(map(os.path.realpath, configured_roots)))
        self.top_level_roots = [
            root for root in self.roots if sum(is_subpath(root, other) for other in self.roots) == 1
        ]
        """Paths are opened from these, since a nested root could be replaced by a symlink."""
        self._root_aliases = configured_roots + self.roots
        self._read_only_prefixes = tuple(
            build_match_key(os.path.realpath(root)) + "/" for root in read_only_roots
        )
        self._deny, self._allow, self._read_only = list(deny), list(allow), read_only
        for root in self.list_missing_roots():
            _log.warning("The allowed directory %s does not exist; serving the others", root)

    @classmethod
    def from_settings(
        cls,
        roots: Iterable[str],
        settings: PathSettings,
        *,
        read_only_roots: Iterable[str] = (),
        extra_deny: Iterable[str] = (),
    ) -> Self:
        """Create a validator for `roots` that applies `--deny`, `--allow` and `--read-only`."""
        return cls(
            roots,
            read_only_folders=read_only_roots,
            deny=[*settings.deny, *extra_deny],
            allow=settings.allow,
            read_only=settings.read_only,
        )

    @cached_property
    def rules(self) -> AccessRules:
        return AccessRules(self._root_aliases, self._deny, self._allow)

    @cached_property
    def _denied_inodes(self) -> DeniedInodes:
        return DeniedInodes(self.rules, self.top_level_roots)

    def list_missing_roots(self) -> list[str]:
        return [root for root in self.roots if not os.path.isdir(root)]

    def require_roots_exist(self, setting: str = "the path") -> None:
        """Raise `ToolError` if an allowed directory is missing. `setting` is what to correct."""
        if missing_roots := self.list_missing_roots():
            raise ToolError(
                f"No such directory: {', '.join(missing_roots)}. Correct {setting} or create it."
            )

    def get_access_level(self, path: str) -> Standing:
        """Apply the rules to an absolute path, without accessing the file system."""
        return self.rules.get_access_level(path)

    def list_deny_globs(self) -> list[str]:
        """Return the `deny` rules as absolute globs, which mean the same to any other `Gate`."""
        return self.rules.deny_globs

    def is_read_only(self, path: str) -> bool:
        return self._read_only or (build_match_key(path) + "/").startswith(self._read_only_prefixes)

    def has_read_only_descendant(self, path: str) -> bool:
        prefix = build_match_key(path) + "/"
        return any(root.startswith(prefix) for root in self._read_only_prefixes)

    def get_display_path(self, path: str) -> str:
        """Format an absolute path with forward slashes, relative if there is only one root."""
        if len(self.top_level_roots) == 1 and is_subpath(path, self.top_level_roots[0]):
            path = path[len(self.top_level_roots[0]) :].lstrip(os.sep + "/") or "."
            path = f"./{path}" if path.startswith("~") else path
        return printable(path.replace(os.sep, "/"))

    def resolve(
        self, typed: str, *, write: bool = False, follow: bool = True, content: bool = True
    ) -> Place:
        """Validate the path `typed`.

        With `follow=False`, a symlink refers to itself and not to its target. With
        `content=False`, only the name is needed, so a path that is denied by default is accepted.
        """
        lexical_path = self._match_existing_name(self._make_absolute(typed))
        if follow:
            real_path = os.path.realpath(lexical_path)
        else:
            parent, name = os.path.split(lexical_path)
            real_path = os.path.join(os.path.realpath(parent), name)
        root = next((root for root in self.top_level_roots if is_subpath(real_path, root)), None)
        # The error for a hidden symlink must not reveal that its target is outside the roots.
        if root is None and self.get_access_level(lexical_path) is not Standing.HIDDEN:
            raise self._build_outside_error(typed)
        display_path = self.get_display_path(lexical_path)
        for path in dict.fromkeys((lexical_path, real_path)):
            self._check_access(path, display_path, write=write, content=content)
        assert root is not None
        return Place(real_path, root, self.get_display_path(real_path))

    def resolve_exact(self, path: str, *, is_temporary: bool = False) -> Place:
        """Validate a normalized absolute path that has no symlinks, such as one from a `Walk`.

        It does not access the file system. Opening the result fails if a parent is a symlink.
        """
        root = next((root for root in self.top_level_roots if is_subpath(path, root)), None)
        if root is None:
            raise self._build_outside_error(path)
        display_path = self.get_display_path(path)
        if not is_temporary:
            self._check_access(path, display_path, write=False, content=True)
        return Place(path, root, display_path)

    def check_writable(self, resolved_path: Place) -> None:
        self._check_access(resolved_path.path, resolved_path.display_path, write=True, content=True)

    def _check_access(self, path: str, display_path: str, *, write: bool, content: bool) -> None:
        access_level = self.get_access_level(path)
        if access_level is Standing.HIDDEN and write:
            raise HiddenPathError(display_path)
        if access_level is Standing.HIDDEN:
            raise self._build_not_found_error(path, display_path)
        if access_level is Standing.WITHHELD and (content or write):
            raise DeniedPathError(display_path)
        if write and self.is_read_only(path):
            raise ToolError(f"{display_path} is read-only on this server.")
        if write and ".git" in build_match_key(path).split("/"):
            raise ToolError(
                f"{display_path} is under .git, where a write could execute code. Use git instead."
            )

    def _make_absolute(self, raw_path: str) -> str:
        if not self.roots:
            raise ToolError("No directory is allowed. Add one to this server's arguments.")
        path = raw_path
        if path.startswith("file:///"):
            path = unquote(path.removeprefix("file://"), errors="surrogateescape")
        if "\0" in path or len(path) > MAX_PATH_CHARS:
            raise ToolError(f"path must not contain NUL or exceed {MAX_PATH_CHARS:,} characters.")
        if os.name == "nt":
            path = normalize_windows_path(path)
            if reason := get_windows_path_error(path):
                raise ToolError(f"Invalid path {printable(raw_path)}: {reason}.")
        if path == "~" or path.startswith(("~/", f"~{os.sep}")):
            path = os.path.expanduser(path)
        path = os.path.normpath(path) if os.path.isabs(path) else self._join_to_root(path)
        # Resolving a UNC path would already send the user's credentials to that host.
        if path.startswith("\\\\") and not _is_inside_any(path, self._root_aliases):
            raise self._build_outside_error(raw_path)
        return path

    def _join_to_root(self, relative_path: str) -> str:
        """Join `relative_path` to the root in which the longest prefix of it exists."""
        candidates = [
            os.path.normpath(os.path.join(root, relative_path)) for root in self.top_level_roots
        ]
        candidates = [path for path in candidates if _is_inside_any(path, self.roots)] or candidates
        if len(candidates) == 1:
            return candidates[0]
        for levels in range(len(relative_path.split(os.sep)) + 1):
            matches = {path for path in candidates if self._is_visible(_get_ancestor(path, levels))}
            if len(matches) > 1:
                alternatives = " or ".join(printable(path) for path in sorted(matches))
                raise ToolError(
                    f"{printable(relative_path)} could be {alternatives}. Pass the absolute path."
                )
            if matches:
                return matches.pop()
        return candidates[0]

    def _is_visible(self, path: str) -> bool:
        return (
            _is_inside_any(path, self.roots)
            and os.path.lexists(self._match_existing_name(path))
            and self.get_access_level(path) is not Standing.HIDDEN
        )

    def _match_existing_name(self, path: str) -> str:
        """If `path` does not exist, return the existing path that is displayed identically."""
        if os.path.lexists(path) or not _is_inside_any(path, self._root_aliases):
            return path
        parent, name = os.path.split(path)
        missing_names = [name]
        while not os.path.lexists(parent) and os.path.dirname(parent) != parent:
            parent, name = os.path.split(parent)
            missing_names.insert(0, name)
        for name in missing_names:
            matches = self._list_visible_names(parent, partial(is_displayed_as, name))
            if len(matches) > 1 and name not in matches:
                raise ToolError(f"{name} could be any of {matches!a}. Pass the exact name.")
            parent = os.path.join(parent, matches[0] if len(matches) == 1 else name)
        return parent

    def _list_visible_names(
        self, directory: str, predicate: Callable[[str], bool] | None = None
    ) -> list[str]:
        real_path = os.path.realpath(directory) if os.path.isdir(directory) else ""
        if not _is_inside_any(real_path, self.roots):
            return []
        access_level, prefix = self.get_access_level(real_path), build_match_key(real_path) + "/"
        get_child_access_level = self.rules.get_child_access_level
        with suppress(OSError):
            if self.get_access_level(directory) is not Standing.HIDDEN:
                return [
                    name
                    for name in filter(predicate, os.listdir(real_path))
                    if get_child_access_level(access_level, prefix + fold(name), fold(name))
                    is not Standing.HIDDEN
                ]
        return []

    def _build_outside_error(self, raw_path: str) -> ToolError:
        roots = ", ".join(printable(root.replace(os.sep, "/")) for root in self.roots)
        return ToolError(f"{printable(raw_path)} is outside the allowed directories: {roots}.")

    def _build_not_found_error(self, path: str, display_path: str) -> NotFound:
        directory, name = os.path.split(path)
        names = self._list_visible_names(directory)[:5000]
        siblings = [printable(sibling) for sibling in names if sibling != name]
        return NotFound(f"{display_path} does not exist.{did_you_mean(name, siblings)}")

    @contextmanager
    def open_directory(
        self, resolved_path: Place, *, create: bool = False
    ) -> Iterator[DirectoryHandle]:
        with self._open_components(resolved_path, resolved_path.parts, create) as directory:
            yield directory

    @contextmanager
    def open_parent(
        self, resolved_path: Place, *, create: bool = False
    ) -> Iterator[DirectoryHandle]:
        """Open the directory that contains `resolved_path.name`."""
        with self._open_components(resolved_path, resolved_path.parts[:-1], create) as directory:
            yield directory

    def _open_components(
        self, resolved_path: Place, names: list[str], create: bool
    ) -> DirectoryHandle:
        if not os.path.isdir(resolved_path.root):
            raise ToolError(
                f"The allowed directory {resolved_path.root} is missing. "
                "Verify that its drive is mounted."
            )
        try:
            with DirectoryHandle.open_root(resolved_path.root) as root:
                return root.open_descendant(names, create=create)
        except FileNotFoundError:
            raise self._build_not_found_error(resolved_path.path, str(resolved_path)) from None
        except NotADirectoryError as error:
            name = printable(os.path.basename(error.filename))
            raise ToolError(f"Cannot access {resolved_path}: {name} is not a directory.") from None

    def stat(self, place: Place) -> os.stat_result:
        """Return the status of a path, without following a symlink."""
        with self.open_parent(place) as directory:
            if info := directory.stat(place.name):
                return info
        raise self._build_not_found_error(place.path, place.display_path)

    def open(self, place: Place) -> BinaryIO:
        """Open a regular file for reading."""
        self._check_access(place.path, place.display_path, write=False, content=True)
        with self.open_parent(place) as directory:
            if (info := directory.stat(place.name)) is None:
                raise self._build_not_found_error(place.path, place.display_path)
            # Check before opening, since opening a pipe or a device has side effects.
            _require_regular_file(info, place.display_path)
            return open(self.open_at(directory, place.name, place.display_path)[0], "rb")

    def open_at(
        self, directory: DirectoryHandle, name: str, display_path: str
    ) -> tuple[int, os.stat_result]:
        """Open a name that has passed the rules, and return its descriptor and status."""
        descriptor = directory.open(name)
        try:
            info = os.fstat(descriptor)
            _require_regular_file(info, display_path)
            if info.st_nlink > 1 and self._denied_inodes.get_access_level(info).is_denied:
                raise ToolError(f"{display_path} is a hard link to a denied file.")
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor, info


def _make_absolute_paths(paths: Iterable[str]) -> list[str]:
    # An unset environment variable expands to "", which must not mean the current directory.
    return [os.path.abspath(os.path.expanduser(path)) for path in paths if path.strip()]


def _is_inside_any(path: str, directories: Iterable[str]) -> bool:
    return any(is_subpath(path, directory) for directory in directories)


def _get_ancestor(path: str, levels: int) -> str:
    return os.path.normpath(os.path.join(path, *[os.pardir] * levels))


def _require_regular_file(info: os.stat_result, display_path: str) -> None:
    if stat.S_ISDIR(info.st_mode):
        raise ToolError(f"{display_path} is a directory. Pass the path of a file in it.")
    if not stat.S_ISREG(info.st_mode):
        raise ToolError(
            f"{display_path} is a pipe, socket, device or symlink loop, not a regular file."
        )
