"""Detecting hard links to denied files."""

import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..cancellation import checkpoint
from .access_rules import AccessRules, Standing, build_match_key
from .path_normalization import fold

_TRASH = re.compile(r"\.?trash(es|-\d+)?|\$recycle\.bin")
_CLOCK_TOLERANCE_NS = 50_000_000  # File times come from a coarser clock than ours.


class DeniedInodes:
    """The inodes of denied files, scanned on demand since an inode does not list its names."""

    def __init__(self, rules: AccessRules, roots: Iterable[str]) -> None:
        self._rules, self._roots = rules, list(roots)
        self._lock = threading.Lock()
        self._access_levels: dict[tuple[int, int], Standing] = {}
        self._scanned_at = 0

    def get_access_level(self, info: os.stat_result) -> Standing:
        if info.st_nlink < 2 or not info.st_size:
            return Standing.OPEN
        with self._lock:
            # Linking or renaming a file updates its ctime, so the scan covers older files.
            is_newer = self._scanned_at - _CLOCK_TOLERANCE_NS <= info.st_ctime_ns <= time.time_ns()
            if is_newer or not self._scanned_at:
                started = time.time_ns()
                self._access_levels = dict(self._iter_denied_inodes())
                self._scanned_at = started
            return self._access_levels.get((info.st_dev, info.st_ino), Standing.OPEN)

    def _iter_denied_inodes(self) -> Iterator[tuple[tuple[int, int], Standing]]:
        """Scan the allowed directories recursively, and the home directory's denied entries."""
        pending = [(root, self._rules.get_access_level(root), True) for root in self._roots]
        pending.append((os.path.expanduser("~"), Standing.OPEN, False))
        while pending:
            checkpoint()
            directory, inherited, is_recursive = pending.pop()
            prefix = build_match_key(directory) + "/"
            with suppress(OSError), os.scandir(directory) as entries:
                for entry in entries:
                    name = fold(entry.name)
                    access_level = self._rules.get_child_access_level(
                        inherited, prefix + name, name
                    )
                    if entry.is_dir(follow_symlinks=False):
                        # Deleting one name of a file must not deny its others.
                        is_trash = access_level is Standing.WITHHELD and _TRASH.fullmatch(name)
                        if (is_recursive or access_level.is_denied) and not is_trash:
                            pending.append((entry.path, access_level, is_recursive))
                    elif access_level.is_denied:
                        info = os.lstat(entry.path)
                        yield (info.st_dev, info.st_ino), access_level
