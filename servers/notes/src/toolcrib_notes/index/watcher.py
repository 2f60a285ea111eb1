"""Use inotify to avoid a `stat` of every note before each query.

Linux queues an event before the write that causes it returns, so reading the queue at the start of
a scan is as current as a `stat`. The notification APIs of macOS and Windows lack that guarantee.
"""

import re
import sys
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolcrib_shared.files import is_subpath

FULL_SCAN_INTERVAL_SECONDS = 60
"""Bounds the delay for writes without an event: through `mmap` or a new hard link elsewhere."""
_LOCAL_FILE_SYSTEMS = ("ext2", "ext3", "ext4", "btrfs", "xfs", "zfs", "f2fs", "tmpfs", "overlay")


class ContentWatcher:
    """Tracks the directories in which no file has been written since they were last scanned."""

    def __init__(self, inotify: Any) -> None:
        from inotify_simple import flags

        self._inotify = inotify
        self._mask = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.ONLYDIR
        self._unchanged: dict[str, int] = {}
        self._scanned: dict[str, int] = {}
        """Watch descriptors by path, for the last complete scan and for the current one."""
        self._full_scan_time = time.monotonic()
        weakref.finalize(self, inotify.close)

    def begin_scan(self) -> None:
        changed = {event.wd for event in self._inotify.read(timeout=0)}
        has_overflowed = -1 in changed
        if has_overflowed or time.monotonic() - self._full_scan_time > FULL_SCAN_INTERVAL_SECONDS:
            self._unchanged, self._full_scan_time = {}, time.monotonic()
        elif changed:
            self._unchanged = {
                path: wd for path, wd in self._unchanged.items() if wd not in changed
            }
        self._scanned = {}

    def is_unchanged(self, directory: str) -> bool:
        return directory in self._unchanged

    def keep_watch(self, directory: str) -> None:
        self._scanned[directory] = self._unchanged[directory]

    def add_watch(self, directory: str) -> None:
        """Call this before examining `directory`, so that no write is missed."""
        with suppress(OSError):  # Past the limit on watches, the directory is scanned each time.
            self._scanned[directory] = self._inotify.add_watch(directory, self._mask)

    def finish_scan(self) -> None:
        self._unchanged = self._scanned


def create_watcher(directory: str) -> ContentWatcher | None:
    """Return None unless this is Linux and `directory` is on a local file system."""
    if sys.platform != "linux":
        return None
    from inotify_simple import INotify

    with suppress(OSError):
        if _get_file_system_type(directory) in _LOCAL_FILE_SYSTEMS:
            return ContentWatcher(INotify())
    return None


def _get_file_system_type(directory: str) -> str:
    types = {}
    for line in Path("/proc/self/mounts").read_text(errors="surrogateescape").splitlines():
        _, mount_point, file_system, *_ = line.split(" ")
        types[re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), mount_point)] = file_system
    return types.get(max((p for p in types if is_subpath(directory, p)), key=len, default=""), "")
