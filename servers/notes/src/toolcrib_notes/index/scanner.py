"""Detect which files of a vault changed. This runs before every index query."""

import os
import time
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from toolcrib_shared import ToolError, checkpoint
from toolcrib_shared.files import DirectoryHandle, Gate, Place, Walk, printable
from toolcrib_shared.folders import get_app_dir

from ..note_paths import INDEXED_SUFFIXES
from .watcher import ContentWatcher, create_watcher

MIN_WATCHED_NOTES = 1000
"""A smaller vault is scanned in a few milliseconds, and is not worth an inotify instance."""
UNSTABLE_FINGERPRINT = 0
"""For a file so recent that another write might not change its timestamps."""
_NANOSECONDS_PER_SECOND = 10**9


class FileVersion(NamedTuple):
    name: str
    fingerprint: int
    modified_ns: int
    size: int


class DirectorySnapshot(NamedTuple):
    """The accessible entries of one directory, keyed by vault-relative path."""

    directory: Place
    entry_fingerprints: list[object] | None
    subdirectories: list[str]
    notes: dict[str, FileVersion]
    """Notes, canvases, Bases and PDFs."""
    attachments: dict[str, FileVersion]
    """As of the last listing: a scan does not check whether their content changed."""
    is_readable: bool = True
    fingerprint: int = UNSTABLE_FINGERPRINT
    """The directory's own, if the file system updates it whenever an entry changes."""
    is_watchable: bool = False
    """False if a note is very recent, or has a hard link through which it could be written."""


class Scanner:
    """List a directory through the gate again only if its fingerprint has changed."""

    def __init__(self, gate: Gate, vault_root: Place) -> None:
        self._gate, self._vault_root = gate, vault_root
        self.snapshots: dict[str, DirectorySnapshot] = {}
        self.version = 0
        """Incremented when a scan finds a change."""

    def scan_vault(self, *, force_listing: bool = False) -> None:
        snapshots, pending = {}, [self._vault_root.path]
        is_large = (
            sum(len(snapshot.notes) for snapshot in self.snapshots.values()) >= MIN_WATCHED_NOTES
        )
        if watcher := self._watcher if is_large else None:
            watcher.begin_scan()
        while pending:
            checkpoint()
            path = pending.pop()
            snapshot = self.snapshots.get(path)
            if force_listing or not (snapshot and _is_current(snapshot, watcher)):
                snapshot = self._rescan_directory(path, snapshot, force_listing)
            snapshots[path] = snapshot
            pending += snapshot.subdirectories
        self.snapshots = snapshots
        if watcher:
            watcher.finish_scan()

    def _rescan_directory(
        self, path: str, previous: DirectorySnapshot | None, force_listing: bool
    ) -> DirectorySnapshot:
        fingerprint = _fingerprint_directory(path, self._cache_device)
        entries = _fingerprint_entries(path)
        if previous and entries is not None and previous.entry_fingerprints == entries:
            if not force_listing:
                return previous._replace(fingerprint=fingerprint)
            previous = previous._replace(fingerprint=UNSTABLE_FINGERPRINT)
        snapshot = self._list_directory(path, entries)
        self.version += snapshot != previous or snapshot.entry_fingerprints != entries
        return snapshot._replace(fingerprint=fingerprint) if snapshot.is_readable else snapshot

    @cached_property
    def _watcher(self) -> ContentWatcher | None:
        is_on_cache_device = os.stat(self._vault_root.path).st_dev == self._cache_device
        return create_watcher(self._vault_root.path) if is_on_cache_device else None

    @cached_property
    def _cache_device(self) -> int | None:
        """The cache's device. None on Windows, where a listing includes times and is faster."""
        return None if os.name == "nt" else os.stat(get_app_dir("cache")).st_dev

    def _list_directory(
        self, path: str, entry_fingerprints: list[object] | None
    ) -> DirectorySnapshot:
        directory = Place(path, self._vault_root.root, self._gate.get_display_path(path))
        prefix = "".join(f"{part}/" for part in directory.parts)
        snapshot = DirectorySnapshot(directory, entry_fingerprints, [], {}, {})
        has_hard_links = False
        try:
            for listing in Walk(self._gate, directory, gitignore=False, max_depth=1):
                for entry in listing.entries:
                    if entry.name.startswith(".") or entry.standing.is_denied:
                        continue
                    relative_path = printable(prefix + entry.name)
                    if entry.is_folder:
                        snapshot.subdirectories.append(os.path.join(path, entry.name))
                        continue
                    with suppress(FileNotFoundError):
                        version = _build_file_version(entry.name, entry.stat())
                        if not entry.name.lower().endswith(INDEXED_SUFFIXES):
                            fingerprint = _fingerprint_stat(entry.stat())
                            version = version._replace(fingerprint=fingerprint)
                            snapshot.attachments[relative_path] = version
                        elif entry.is_file:
                            snapshot.notes[relative_path] = version
                            has_hard_links |= entry.stat().st_nlink > 1
        except (OSError, ToolError):
            return DirectorySnapshot(directory, None, [], {}, {}, is_readable=False)
        if any(note.fingerprint == UNSTABLE_FINGERPRINT for note in snapshot.notes.values()):
            return snapshot._replace(entry_fingerprints=None)
        return snapshot._replace(is_watchable=not has_hard_links)


def _fingerprint_directory(path: str, cache_device: int | None) -> int:
    with suppress(OSError):
        if (stat_result := os.stat(path)).st_dev == cache_device:
            return compute_stable_fingerprint(stat_result)
    return UNSTABLE_FINGERPRINT


def _is_current(snapshot: DirectorySnapshot, watcher: ContentWatcher | None) -> bool:
    path = snapshot.directory.path
    if watcher and watcher.is_unchanged(path) and snapshot.is_watchable:
        with suppress(OSError):  # The directory's own times cover added and removed entries.
            if _fingerprint_stat(os.lstat(path)) == snapshot.fingerprint:
                watcher.keep_watch(path)
                return True
    if watcher:
        watcher.add_watch(path)
    return _is_unchanged(snapshot)


def _is_unchanged(snapshot: DirectorySnapshot) -> bool:
    """Compare fingerprints without listing the directory, which would double the time."""
    if snapshot.fingerprint == UNSTABLE_FINGERPRINT:
        return False
    try:
        with DirectoryHandle.open_root(snapshot.directory.path) as handle:
            return _fingerprint_stat(
                os.stat(".", dir_fd=handle.fd)
            ) == snapshot.fingerprint and all(
                _fingerprint_stat(os.lstat(file.name, dir_fd=handle.fd)) == file.fingerprint
                for file in snapshot.notes.values()
            )
    except OSError:
        return False


def _fingerprint_entries(path: str) -> list[object] | None:
    """Fingerprint the entries: FAT and some network drives keep no directory mtime."""
    fingerprints: list[object] = []
    try:
        with DirectoryHandle.open_root(path) as handle:
            for entry in handle.list_entries():
                fingerprints.append(name := entry.name)
                if name.lower().endswith(INDEXED_SUFFIXES):
                    fingerprints.append(_fingerprint_stat(entry.stat(follow_symlinks=False)))
                elif entry.is_dir(follow_symlinks=False):
                    fingerprints.append(None)
    except OSError:
        return None
    return fingerprints


def _fingerprint_stat(stat_result: os.stat_result) -> int:
    return hash(
        (stat_result.st_ino, stat_result.st_size, stat_result.st_mtime_ns, stat_result.st_ctime_ns)
    )


def compute_stable_fingerprint(stat_result: os.stat_result) -> int:
    resolution_ns = (
        _NANOSECONDS_PER_SECOND // 20
        if stat_result.st_mtime_ns % _NANOSECONDS_PER_SECOND
        else 2 * _NANOSECONDS_PER_SECOND
    )
    times = (stat_result.st_mtime_ns, stat_result.st_ctime_ns)
    is_recent = any(abs(time.time_ns() - timestamp) < resolution_ns for timestamp in times)
    return UNSTABLE_FINGERPRINT if is_recent else _fingerprint_stat(stat_result)


def _build_file_version(name: str, stat_result: os.stat_result) -> FileVersion:
    return FileVersion(
        name, compute_stable_fingerprint(stat_result), stat_result.st_mtime_ns, stat_result.st_size
    )
