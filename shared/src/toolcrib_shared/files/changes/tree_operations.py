"""Copying, moving and deleting directory trees without exposing a denied file or losing a write."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from ...cancellation import checkpoint, progress
from ...errors import ToolError
from ..access_rules import TEMPORARY_NAME, Standing
from ..directory_handle import DirectoryHandle, is_symlink
from ..gate import Gate
from ..path_normalization import printable
from ..paths import Place
from ..walker import Entry, Walk
from .atomic_write import copy_owner_and_attributes

_BLOCK_BYTES = 2**20


def get_fingerprint(info: os.stat_result | None) -> tuple[int, int, int] | None:
    return info and (info.st_ino, info.st_size, info.st_mtime_ns)


def is_directory(info: os.stat_result) -> bool:
    return stat.S_ISDIR(info.st_mode) and not is_symlink(info)


def _is_temporary(name: str) -> bool:
    return fnmatchcase(name, TEMPORARY_NAME.format("*"))


def _iter_all_entries(gate: Gate, directory: Place) -> Iterator[Entry]:
    """Yield hidden entries too. The tree is locked, so a temporary file is left from a crash."""
    walk = Walk(
        gate,
        directory,
        gitignore=False,
        include_hidden=True,
        exclude=lambda entry: _is_temporary(entry.name),
    )
    for listing in walk:
        yield from listing.entries
    if walk.unreadable:
        raise ToolError(f"Part of {directory} cannot be read, so nothing was changed.")


def _build_denied_error(directory: Place, entry: Entry, *access_levels: Standing) -> ToolError:
    if Standing.HIDDEN in access_levels:
        return ToolError(f"This server's rules do not allow that for {directory} as a whole.")
    return ToolError(
        f"{directory} contains {printable(entry.relative)}, which is denied by default at its "
        "source or destination. Nothing was changed. The operator can override this rule with "
        "--allow GLOB."
    )


def check_access_preserved(gate: Gate, source: Place, destination: Place) -> None:
    """Require that no entry of `source` changes between denied and accessible."""
    for entry in _iter_all_entries(gate, source):
        new_level = gate.get_access_level(os.path.join(destination.path, entry.relative))
        if new_level is not entry.standing and (new_level.is_denied or entry.standing.is_denied):
            raise _build_denied_error(source, entry, new_level, entry.standing)


def check_deletable(gate: Gate, directory: Place, *, recursive: bool) -> None:
    for entry in _iter_all_entries(gate, directory):
        if not recursive and entry.standing is not Standing.HIDDEN:
            raise ToolError(f"{directory} is not empty. Pass recursive=true to delete it all.")
        if entry.standing.is_denied:
            raise _build_denied_error(directory, entry, entry.standing)
        if entry.name == ".git":
            raise ToolError(f"{directory} contains a git repository, so it was not deleted.")


def check_entries_removable(gate: Gate, path: Place) -> None:
    """Require permission to remove each entry, as a move to another file system must."""
    directories = [os.path.dirname(path.path)]
    if is_directory(gate.stat(path)):
        directories += {
            os.path.normpath(os.path.join(path.path, entry.relative, os.pardir))
            for entry in _iter_all_entries(gate, path)
        }
    if not all(os.access(directory, os.W_OK | os.X_OK) for directory in directories):
        raise ToolError(
            f"{path} cannot be moved to another file system, because it is in or contains a "
            "write-protected directory. Nothing was changed. Its owner can change the permissions."
        )


class TreeCopier:
    """Copies a file, symlink or directory. For a move, it also preserves all metadata."""

    def __init__(self, gate: Gate, target: DirectoryHandle, *, is_move: bool) -> None:
        self._gate, self._target, self._is_move = gate, target, is_move
        self._copied_inodes: dict[tuple[int, int], tuple[str, ...]] = {}
        self._entry_count = 0

    def copy_tree(self, source: Place, name: str) -> None:
        """Copy `source` to the unused `name` in the target directory."""
        with self._gate.open_parent(source) as parent:
            self._copy_entry(parent, source.name, self._target, (name,))

    def _copy_entry(
        self, source: DirectoryHandle, name: str, target: DirectoryHandle, parts: tuple[str, ...]
    ) -> None:
        """Copy `name` to `parts`, a path in the target directory whose parent is `target`."""
        if (info := source.stat(name)) is None:
            return
        target_argument = target.get_path_argument(parts[-1])
        if is_symlink(info):
            link_target = os.readlink(source.get_path_argument(name), dir_fd=source.fd)
            os.symlink(link_target, target_argument, dir_fd=target.fd)
        elif stat.S_ISDIR(info.st_mode):
            os.mkdir(target_argument, stat.S_IMODE(info.st_mode) & 0o777 | 0o700, dir_fd=target.fd)
            with source.open_descendant([name]) as old, target.open_descendant(parts[-1:]) as new:
                for entry in old.list_entries():
                    if not _is_temporary(entry.name):
                        self._copy_entry(old, entry.name, new, (*parts, entry.name))
                if self._is_move and old.fd is not None and new.fd is not None:
                    _copy_metadata(old.fd, new.fd, info)
        elif not stat.S_ISREG(info.st_mode):
            raise ToolError("A pipe, socket or device cannot be copied, so nothing was changed.")
        elif not self._try_link(info, target, parts):
            self._copy_file(source, name, target, parts[-1], info)
        if self._is_move and (os.utime in os.supports_follow_symlinks or not is_symlink(info)):
            follow_symlinks = os.utime not in os.supports_follow_symlinks
            times = (info.st_atime_ns, info.st_mtime_ns)
            with suppress(PermissionError):
                os.utime(
                    target_argument, ns=times, dir_fd=target.fd, follow_symlinks=follow_symlinks
                )

    def _try_link(
        self, info: os.stat_result, target: DirectoryHandle, parts: tuple[str, ...]
    ) -> bool:
        """Recreate a hard link to a file that has already been copied."""
        if not self._is_move or info.st_nlink < 2:
            return False
        first_parts = self._copied_inodes.setdefault((info.st_dev, info.st_ino), parts)
        if first_parts == parts:
            return False
        with suppress(OSError), self._target.open_descendant(first_parts[:-1]) as first_parent:
            os.link(
                first_parent.get_path_argument(first_parts[-1]),
                target.get_path_argument(parts[-1]),
                src_dir_fd=first_parent.fd,
                dst_dir_fd=target.fd,
            )
            return True
        return False  # The file system has no hard links.

    def _copy_file(
        self,
        source: DirectoryHandle,
        name: str,
        target: DirectoryHandle,
        new_name: str,
        info: os.stat_result,
    ) -> None:
        access_level = self._gate.get_access_level(os.path.join(source.path, name))
        if access_level.is_denied:  # It is copied without being returned, and stays denied.
            descriptor = source.open(name)
        else:
            descriptor, _ = self._gate.open_at(source, name, printable(name))
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(info.st_mode) & 0o777
        with open(descriptor, "rb") as old, open(target.open(new_name, flags, mode), "wb") as new:
            while block := old.read(_BLOCK_BYTES):
                checkpoint()
                new.write(block)
            new.flush()
            if self._is_move:
                _copy_metadata(descriptor, new.fileno(), info)
                os.fsync(new.fileno())  # The original is about to be removed.
            elif sys.platform != "win32":
                os.fchmod(new.fileno(), mode)
        if access_level is not Standing.HIDDEN:
            self._entry_count += 1
            progress(self._entry_count, None, "files copied")


def _copy_metadata(source: int, destination: int, info: os.stat_result) -> None:
    """Copy as much as the user's privileges and the destination file system allow."""
    mode = stat.S_IMODE(info.st_mode) & 0o777
    with suppress(OSError):
        copy_owner_and_attributes(source, destination)
        mode = stat.S_IMODE(info.st_mode)  # Setuid is safe only with the same owner.
    if sys.platform != "win32":
        with suppress(OSError):
            os.fchmod(destination, mode)


def remove_copied_entries(
    source: DirectoryHandle, name: str, copy: DirectoryHandle, copy_name: str
) -> bool:
    """Remove what is identical in the copy, and return whether nothing remains of `name`.

    Whatever another process wrote during the copy therefore stays at the source.
    """
    info, copy_info = source.stat(name), copy.stat(copy_name)
    if info is None:
        return True
    if copy_info is None or stat.S_IFMT(info.st_mode) != stat.S_IFMT(copy_info.st_mode):
        return False
    argument = source.get_path_argument(name)
    with suppress(OSError):
        if is_directory(info):
            with source.open_descendant([name]) as old, copy.open_descendant([copy_name]) as new:
                for entry in old.list_entries():
                    remove_copied_entries(old, entry.name, new, entry.name)
            os.rmdir(argument, dir_fd=source.fd)
        elif _has_same_content(source, name, copy, copy_name, info):
            os.unlink(argument, dir_fd=source.fd)
    return source.stat(name) is None


def _has_same_content(
    source: DirectoryHandle, name: str, copy: DirectoryHandle, copy_name: str, info: os.stat_result
) -> bool:
    if is_symlink(info):
        link_target = os.readlink(source.get_path_argument(name), dir_fd=source.fd)
        return link_target == os.readlink(copy.get_path_argument(copy_name), dir_fd=copy.fd)
    with open(source.open(name), "rb") as old, open(copy.open(copy_name), "rb") as new:
        while (block := old.read(_BLOCK_BYTES)) == new.read(_BLOCK_BYTES):
            if not block:
                return get_fingerprint(source.stat(name)) == get_fingerprint(info)
    return False
