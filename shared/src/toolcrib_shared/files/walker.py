"""Walking a validated directory tree, one listing at a time, in a fixed order."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from ..cancellation import checkpoint
from ..errors import ToolError
from .access_rules import Standing, build_match_key
from .directory_handle import DirectoryHandle, is_symlink
from .gate import Gate
from .gitignore import IgnoreFile, parse_ignore_file
from .path_normalization import fold_names
from .paths import Place

_MAX_IGNORE_FILE_BYTES = 1_000_000
_MAX_OPEN_DIRECTORIES = 6
_HIDDEN = Standing.HIDDEN  # Looking up an enum member is slow in an inner loop.
# Each ignore file with the length of its directory's path, nearest first.
_Ignores = tuple[tuple[int, IgnoreFile], ...]


@dataclass(slots=True)
class Entry:
    name: str
    relative: str
    """The path from the walk's start, with forward slashes."""
    is_folder: bool
    is_file: bool
    """True for a regular file. A symlink is neither file nor directory, and is not followed."""
    standing: Standing
    dir_entry: os.DirEntry[str]

    def stat(self) -> os.stat_result:
        return self.dir_entry.stat(follow_symlinks=False)


class Listing(NamedTuple):
    directory: DirectoryHandle
    """Open until the next listing. Read a file in it with `Gate.open_at`."""
    depth: int
    entries: list[Entry]


class _PendingDirectory(NamedTuple):
    names: tuple[str, ...]
    access_level: Standing
    ignores: _Ignores


class _OpenPath:
    """Keeps the nearest ancestors of the current directory open, so that a sibling is one open."""

    def __init__(self, start: DirectoryHandle) -> None:
        self._start = start
        self._handles: list[tuple[tuple[str, ...], DirectoryHandle]] = []

    def open_directory(self, names: tuple[str, ...]) -> DirectoryHandle:
        handles = self._handles
        while handles and handles[-1][0] != names[: len(handles[-1][0])]:
            handles.pop()[1].close()
        open_names, directory = handles[-1] if handles else ((), self._start)
        for depth in range(len(open_names), len(names)):
            directory = directory.open_child(names[depth])
            handles.append((names[: depth + 1], directory))
            if len(handles) > _MAX_OPEN_DIRECTORIES:
                handles.pop(0)[1].close()
        return directory

    def close(self) -> None:
        for _, directory in self._handles:
            directory.close()


class Walk:
    """An iterable of listings. Afterwards, `ignored` and `unreadable` list the skipped paths."""

    def __init__(
        self,
        gate: Gate,
        start: Place,
        *,
        gitignore: bool = True,
        breadth_first: bool = False,
        max_depth: int | None = None,
        exclude: Callable[[Entry], bool] | None = None,
        include_hidden: bool = False,
    ) -> None:
        self.ignored: list[str] = []
        self.unreadable: list[str] = []
        self._gate, self._start = gate, start
        self._gitignore, self._breadth_first = gitignore, breadth_first
        self._max_depth, self._exclude = max_depth, exclude
        self._include_hidden = include_hidden

    def __iter__(self) -> Iterator[Listing]:
        with self._gate.open_directory(self._start) as start, closing(_OpenPath(start)) as path:
            access_level = self._gate.get_access_level(start.path)
            pending = deque([_PendingDirectory((), access_level, self._load_ancestor_ignores())])
            while pending:
                checkpoint()
                current = pending.popleft()
                try:
                    directory = path.open_directory(current.names)
                except OSError:
                    self.unreadable.append(os.path.join(start.path, *current.names))
                    continue
                entries, ignores = self._read_entries(directory, current)
                yield Listing(directory, len(current.names), entries)
                if self._max_depth is None or len(current.names) + 1 < self._max_depth:
                    children = [
                        _PendingDirectory((*current.names, entry.name), entry.standing, ignores)
                        for entry in entries
                        if entry.is_folder
                    ]
                    if self._breadth_first:
                        pending.extend(children)
                    else:
                        pending.extendleft(reversed(children))

    def _read_entries(
        self, directory: DirectoryHandle, current: _PendingDirectory
    ) -> tuple[list[Entry], _Ignores]:
        dir_entries = sorted(directory.list_entries(), key=attrgetter("name"))
        names = [dir_entry.name for dir_entry in dir_entries]
        ignores = self._load_ignores(directory, names, current.ignores)
        absolute = directory.path.replace(os.sep, "/").rstrip("/") + "/"
        relative = "/".join((*current.names, ""))
        # Few names match any rule, and finding those for the whole directory at once is fastest.
        access_levels = self._get_access_levels(directory, current.access_level, names)
        ignore_candidates = {".git"} if self._gitignore else set()
        for start, rules in ignores:
            ignore_candidates |= rules.select_candidates(absolute[start:], names)
        entries = []
        for name, dir_entry in zip(names, dir_entries, strict=True):
            access_level = access_levels.get(name, current.access_level)
            if access_level is _HIDDEN and not self._include_hidden:
                continue
            is_file = dir_entry.is_file(follow_symlinks=False)
            is_directory = not is_file and _is_real_directory(dir_entry)
            entry = Entry(name, relative + name, is_directory, is_file, access_level, dir_entry)
            if self._exclude and self._exclude(entry):
                continue
            if name not in ignore_candidates:
                entries.append(entry)
            elif name == ".git":
                continue
            elif _is_ignored(ignores, absolute + name, name, is_directory):
                self.ignored.append(absolute + name + ("/" if is_directory else ""))
            else:
                entries.append(entry)
        return entries, ignores

    def _get_access_levels(
        self, directory: DirectoryHandle, inherited: Standing, names: list[str]
    ) -> dict[str, Standing]:
        """Return the access level of each name that may differ from `inherited`."""
        rules, prefix = self._gate.rules, build_match_key(directory.path) + "/"
        keys = fold_names(names)
        if not (candidates := rules.select_candidates(prefix, keys)):
            return {}
        return {
            name: rules.get_child_access_level(inherited, prefix + key, key)
            for name, key in zip(names, keys, strict=True)
            if key in candidates
        }

    def _load_ancestor_ignores(self) -> _Ignores:
        ignores: _Ignores = ()
        if self._gitignore:
            with DirectoryHandle.open_root(self._start.root) as root:
                for depth in range(len(self._start.parts)):
                    with root.open_descendant(self._start.parts[:depth]) as directory:
                        names = {name for name in (".git", ".gitignore") if directory.stat(name)}
                        ignores = self._load_ignores(directory, names, ignores)
        return ignores

    def _load_ignores(
        self, directory: DirectoryHandle, names: Collection[str], inherited: _Ignores
    ) -> _Ignores:
        if ".git" in names:
            inherited = ()  # Rules from parent directories stop at a repository root.
        if self._gitignore and ".gitignore" in names:
            with suppress(OSError, ToolError):
                with open(self._gate.open_at(directory, ".gitignore", "")[0], "rb") as file:
                    rules = parse_ignore_file(file.read(_MAX_IGNORE_FILE_BYTES))
                return ((len(directory.path.rstrip(os.sep)), rules), *inherited)
        return inherited


def _is_real_directory(dir_entry: os.DirEntry[str]) -> bool:
    is_junction = os.name == "nt" and is_symlink(dir_entry.stat(follow_symlinks=False))
    return dir_entry.is_dir(follow_symlinks=False) and not is_junction


def _is_ignored(ignores: _Ignores, path: str, name: str, is_directory: bool) -> bool:
    for start, rules in ignores:
        if (is_ignored := rules.is_ignored(path[start:], name, is_directory)) is not None:
            return is_ignored
    return False
