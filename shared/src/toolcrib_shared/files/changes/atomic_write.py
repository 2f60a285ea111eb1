"""Replacing a file's content while preserving its metadata."""

import errno
import os
import stat
import sys
from contextlib import suppress

from ..directory_handle import DirectoryHandle, is_symlink

RENAME_REJECTED_ERRNOS = (
    errno.EACCES,
    errno.EPERM,
    errno.EBUSY,
    errno.EXDEV,
    errno.EROFS,
    errno.EINVAL,
    errno.ENOTSUP,
)
_COPYFILE_ACL, _COPYFILE_XATTR = 1, 4


def remove_entry(directory: DirectoryHandle, name: str) -> None:
    if (info := directory.stat(name)) is None:
        return
    if stat.S_ISDIR(info.st_mode) and not is_symlink(info):
        import shutil

        shutil.rmtree(directory.get_path_argument(name), dir_fd=directory.fd)
    else:
        os.unlink(directory.get_path_argument(name), dir_fd=directory.fd)


def can_replace_by_rename(info: os.stat_result, platform: str = sys.platform) -> bool:
    """Return False if a rename would lose hard links or, on Windows, the ACL and data streams."""
    return info.st_nlink <= 1 and platform != "win32"


def stage_replacement(
    directory: DirectoryHandle, name: str, temporary_name: str, content: bytes, mode: int | None
) -> bool:
    """Write `content` to `temporary_name`, with the metadata of `name` if that exists.

    Return False if the metadata cannot be reproduced, so that `name` must be written in place.
    """
    original_info = directory.stat(name)
    if original_info and not can_replace_by_rename(original_info):
        return False
    mode = stat.S_IMODE(original_info.st_mode) if original_info else mode
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        descriptor = directory.open(temporary_name, flags, 0o666 if mode is None else 0o600)
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if original_info:
                with open(directory.open(name), "rb", buffering=0) as original:
                    copy_owner_and_attributes(original.fileno(), descriptor)
            if mode is not None and sys.platform != "win32":
                os.fchmod(descriptor, mode)
            os.fsync(descriptor)
    except OSError as error:
        remove_entry(directory, temporary_name)
        if original_info and error.errno in RENAME_REJECTED_ERRNOS:
            return False
        raise
    return True


def copy_owner_and_attributes(source: int, destination: int) -> None:
    """Copy the owner, extended attributes and ACL between two descriptors."""
    old, new = os.fstat(source), os.fstat(destination)
    if sys.platform != "win32" and (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        os.fchown(destination, old.st_uid, old.st_gid)
    if sys.platform == "darwin":
        copy_macos_attributes(source, destination)
    elif sys.platform == "linux":
        names: list[str] = []
        with suppress(OSError):  # Not every file system has extended attributes.
            names = os.listxattr(source)
        for name in names:
            os.setxattr(destination, name, os.getxattr(source, name))


def copy_macos_attributes(source: int, destination: int) -> None:
    """Call fcopyfile(3), since Python has no extended attribute functions on macOS."""
    import ctypes

    if ctypes.CDLL(None).fcopyfile(source, destination, None, _COPYFILE_ACL | _COPYFILE_XATTR):
        raise OSError(errno.ENOTSUP, "Cannot copy the extended attributes")


def overwrite_in_place(directory: DirectoryHandle, name: str, content: bytes) -> None:
    with open(directory.open(name, os.O_WRONLY), "wb") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())


def append_in_place(directory: DirectoryHandle, name: str, content: bytes) -> None:
    with open(directory.open(name, os.O_WRONLY | os.O_APPEND), "ab", buffering=0) as file:
        written_count = 0
        try:
            while written_count < len(content):
                written_count += file.write(content[written_count:])
            os.fsync(file.fileno())
        except OSError:
            if written_count:
                file.truncate(file.tell() - written_count)
            raise


def remove_suffix(directory: DirectoryHandle, name: str, offset: int, suffix: bytes) -> bool:
    """Truncate the file at `offset` if all that follows is a prefix of `suffix`."""
    with open(directory.open(name, os.O_RDWR), "r+b") as file:
        if file.seek(0, os.SEEK_END) < offset:
            return False
        file.seek(offset)
        if not suffix.startswith(file.read(len(suffix) + 1)):
            return False
        file.truncate(offset)
        os.fsync(file.fileno())
    return True
