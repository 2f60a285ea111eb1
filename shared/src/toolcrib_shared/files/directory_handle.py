"""Open directories. Operations relative to one never follow a symlink created after a check."""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

_HAS_DIR_FD = os.open in os.supports_dir_fd
_SAFE_FLAGS = sum(
    getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")
)
_DIRECTORY_FLAGS = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0)
_MACOS_DATALESS, _WINDOWS_NOT_LOCAL = 0x40000000, 0x441000
_WINDOWS_JUNCTION = 0xA0000003


def is_symlink(info: os.stat_result) -> bool:
    return stat.S_ISLNK(info.st_mode) or getattr(info, "st_reparse_tag", 0) == _WINDOWS_JUNCTION


def is_cloud_placeholder(info: os.stat_result) -> bool:
    """Return whether reading the file would make a cloud drive download it."""
    return bool(
        getattr(info, "st_flags", 0) & _MACOS_DATALESS
        or getattr(info, "st_file_attributes", 0) & _WINDOWS_NOT_LOCAL
    )


class DirectoryHandle:
    """An open directory. Pass `get_path_argument(name)` and `dir_fd=fd` to `os` functions.

    Windows has no directory descriptors. There `fd` is None, and each open is verified afterwards.
    """

    def __init__(self, path: str, fd: int | None) -> None:
        self.path, self.fd = path, fd

    @classmethod
    def open_root(cls, path: str) -> Self:
        if not _HAS_DIR_FD:
            os.stat(path)
        return cls(path, os.open(path, _DIRECTORY_FLAGS) if _HAS_DIR_FD else None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self.fd is not None:
            os.close(self.fd)

    def get_path_argument(self, name: str) -> str:
        return name if self.fd is not None else os.path.join(self.path, name)

    def open_descendant(self, names: Iterable[str], *, create: bool = False) -> "DirectoryHandle":
        """Open the subdirectory with the path components `names`."""
        directory = DirectoryHandle(self.path, None if self.fd is None else os.dup(self.fd))
        for name in names:
            with directory as parent:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(parent.get_path_argument(name), dir_fd=parent.fd)
                directory = parent.open_child(name)
        return directory

    def open_child(self, name: str) -> "DirectoryHandle":
        path = self.path.removesuffix(os.sep) + os.sep + name
        if self.fd is not None:
            flags = _DIRECTORY_FLAGS | _SAFE_FLAGS
            return DirectoryHandle(path, os.open(name, flags, dir_fd=self.fd))
        info = os.lstat(path)
        if is_symlink(info) or not stat.S_ISDIR(info.st_mode):
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), name)
        return DirectoryHandle(path, None)

    def open(self, name: str, flags: int = os.O_RDONLY, mode: int = 0o666) -> int:
        if self.fd is not None:
            return os.open(name, flags | _SAFE_FLAGS, mode, dir_fd=self.fd)
        path = os.path.join(self.path, name)
        descriptor = os.open(path, flags | _SAFE_FLAGS, mode)
        if not (
            os.path.normcase(os.path.realpath(path)) == os.path.normcase(path)
            and os.path.samestat(os.fstat(descriptor), os.lstat(path))
        ):
            os.close(descriptor)
            raise OSError(errno.ELOOP, "The path changed while it was opened", name)
        return descriptor

    def stat(self, name: str) -> os.stat_result | None:
        """Return the status of `name` without following a symlink, or None if it is missing."""
        try:
            return os.stat(self.get_path_argument(name), dir_fd=self.fd, follow_symlinks=False)
        except FileNotFoundError:
            return None

    def list_entries(self) -> list[os.DirEntry[str]]:
        with os.scandir(self.path if self.fd is None else self.fd) as entries:
            return list(entries)

    def rename(self, name: str, directory: "DirectoryHandle", new_name: str) -> None:
        os.replace(
            self.get_path_argument(name),
            directory.get_path_argument(new_name),
            src_dir_fd=self.fd,
            dst_dir_fd=directory.fd,
        )
