"""Distinguishes directories that have the same path, such as two projects mounted at /data."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from ..paths import Place, is_subpath

# These file systems can assign new inode numbers on every mount.
_UNSTABLE_INODES = re.compile(r"fuse.*|fakeowner|virtiofs|9p|drvfs|vboxsf|vfat|exfat|cifs|smb.*")
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")

DirectoryIds = Mapping[str, str]
"""The identity of each of some directories, by path."""


class Mount(NamedTuple):
    source_path: str
    """The directory of the file system that is mounted: the host's path for a bind mount."""
    mount_point: str
    file_system: str


def read_mounts() -> list[Mount]:
    """Return the mount table on Linux, with the mounts that shadow others last."""
    mounts = []
    with suppress(OSError), open("/proc/self/mountinfo", "rb") as table:
        for line in table:
            fields = line.split()
            source_path, mount_point = (
                os.fsdecode(_OCTAL_ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), field))
                for field in fields[3:5]
            )
            mounts.append(Mount(source_path, mount_point, fields[fields.index(b"-") + 1].decode()))
    return sorted(mounts, key=lambda mount: len(mount.mount_point))


def find_mount(path: str, mounts: list[Mount]) -> Mount | None:
    prefix = path + "/"
    return next(
        (
            mount
            for mount in reversed(mounts)
            if prefix.startswith(mount.mount_point.rstrip("/") + "/")
        ),
        None,
    )


def compute_directory_id(directory: str, mounts: list[Mount]) -> str:
    """Return an identity that survives a reboot, which a device number does not."""
    try:
        info = os.stat(directory)
    except OSError:
        return "missing"
    # An NTFS file id has a sequence number, and Wine derives the birth time from the mtime.
    birth_time = None if sys.platform == "win32" else getattr(info, "st_birthtime", None)
    parts: list[object] = [info.st_ino, birth_time]
    if sys.platform == "linux" and (mount := find_mount(directory, mounts)):
        relative_path = os.path.relpath(directory, mount.mount_point)
        source_path = os.path.normpath(os.path.join(mount.source_path, relative_path))
        if _UNSTABLE_INODES.fullmatch(mount.file_system):
            parts = [source_path]
        elif source_path == "/":  # The roots of all volumes of one type have the same inode.
            parts = [info.st_ino, os.statvfs(directory).f_fsid]
        else:
            parts = [info.st_ino, source_path]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def identify_directories(paths: Iterable[Place]) -> dict[str, str]:
    """Identify the root of each path, or the mount point below the root that contains it."""
    mounts = read_mounts()
    nested_mounts: dict[str, list[Mount]] = {}
    directories = set()
    for path in paths:
        if path.root not in nested_mounts:
            prefix = path.root.rstrip("/") + "/"
            nested_mounts[path.root] = [m for m in mounts if m.mount_point.startswith(prefix)]
        mount = find_mount(os.path.dirname(path.path), nested_mounts[path.root])
        directories.add(mount.mount_point if mount else path.root)
    return {directory: compute_directory_id(directory, mounts) for directory in directories}


def are_same_directories(directory_ids: DirectoryIds) -> bool:
    """Return whether each path still refers to the directory that was identified."""
    mounts = read_mounts()
    return all(
        compute_directory_id(directory, mounts) == directory_id
        for directory, directory_id in directory_ids.items()
    )


def has_overlap(directories: Iterable[str], roots: list[str]) -> bool:
    return any(
        is_subpath(directory, root) or is_subpath(root, directory)
        for directory in directories
        for root in roots
    )
