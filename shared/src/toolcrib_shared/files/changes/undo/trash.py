"""Moving files to the system's trash, or to `state/trash` under TOOLCRIB_HOME."""

import errno
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from ....errors import ToolError
from ....folders import home_override, private_folder
from ...directory_handle import DirectoryHandle
from ...gate import Gate
from ...path_normalization import printable
from ...paths import Place
from ..atomic_write import remove_entry
from ..directory_identity import find_mount, read_mounts
from ..tree_operations import TreeCopier, check_entries_removable, remove_copied_entries
from .history import MAX_AGE_SECONDS

_PURGE_INTERVAL_SECONDS = 3600


class Trash:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._purged_at = 0.0

    def move_to_trash(self, path: Place) -> str:
        """Return the item's location in the trash. An error states what was removed."""
        if home_override():
            return self._move_to_app_trash(path)
        return self._move_to_system_trash(path)

    def _move_to_app_trash(self, path: Place) -> str:
        import tempfile

        try:
            trash = private_folder("state", "trash")
            self._purge_if_due(trash)
            container = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=trash)
        except OSError as error:
            raise _build_trash_error(error) from None
        location = printable(os.path.join(container, path.name))
        with self._gate.open_parent(path) as parent, DirectoryHandle.open_root(container) as target:
            try:
                is_copy = self._rename_or_copy(path, parent, target)
            except BaseException as error:
                with suppress(OSError), DirectoryHandle.open_root(str(trash)) as trash_directory:
                    remove_entry(trash_directory, os.path.basename(container))
                if isinstance(error, OSError):
                    raise _build_trash_error(error) from None
                raise
            if is_copy and not remove_copied_entries(parent, path.name, target, path.name):
                raise ToolError(
                    f"{path} was only partly deleted: entries that changed meanwhile or could not "
                    f"be removed are still there. A copy of all that was removed is in {location}."
                )
        return location

    def _rename_or_copy(
        self, path: Place, parent: DirectoryHandle, target: DirectoryHandle
    ) -> bool:
        """Return True if the item was copied, because the trash is on another file system."""
        try:
            parent.rename(path.name, target, path.name)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            check_entries_removable(self._gate, path)
            TreeCopier(self._gate, target, is_move=True).copy_tree(path, path.name)
            return True
        return False

    def _purge_if_due(self, trash: Path) -> None:
        import shutil

        if time.time() - self._purged_at > _PURGE_INTERVAL_SECONDS:
            self._purged_at = time.time()
            for container in trash.iterdir():
                with suppress(OSError):
                    if time.time() - container.stat().st_mtime > MAX_AGE_SECONDS:
                        shutil.rmtree(container)

    def _move_to_system_trash(self, path: Place) -> str:
        # send2trash takes only a path, so verify again that no symlink was substituted.
        info = self._gate.stat(path)
        mounts = read_mounts()
        mount = find_mount(path.path, mounts)
        if mount != find_mount(os.path.realpath(Path.home()), mounts):
            # send2trash may fall back on copying to the home trash and removing entry by entry.
            check_entries_removable(self._gate, path)
        entry_count = _count_entries(path.path)
        try:
            import send2trash

            send2trash.send2trash(path.path)
        except Exception as error:  # On Windows it also raises COM errors.
            if removed_count := entry_count - _count_entries(path.path):
                raise ToolError(
                    f"{path} was only partly deleted: {_describe_error(error)}. {removed_count:,} "
                    f"of its {entry_count:,} entries are in the system trash."
                ) from None
            raise _build_trash_error(error) from None
        return describe_system_trash(info, mount.mount_point if mount else "/")


def describe_system_trash(
    info: os.stat_result, mount_point: str, platform: str = sys.platform
) -> str:
    """Locate a trashed item by its inode. Only the freedesktop.org trash can be listed."""
    if platform in ("win32", "darwin"):
        return "the Recycle Bin" if platform == "win32" else "the Trash in Finder"
    data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    home_trash = os.path.join(data_home, "Trash", "files")
    volume_trashes = (f".Trash/{info.st_uid}/files", f".Trash-{info.st_uid}/files")
    for directory in (home_trash, *(os.path.join(mount_point, name) for name in volume_trashes)):
        with suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                if entry.inode() == info.st_ino and os.path.samestat(os.lstat(entry.path), info):
                    return printable(entry.path)
    return "the system trash"


def _count_entries(path: str) -> int:
    if os.path.islink(path):
        return 1
    nested_count = sum(len(directories) + len(files) for _, directories, files in os.walk(path))
    return os.path.lexists(path) + nested_count


def _describe_error(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def _build_trash_error(error: Exception) -> ToolError:
    return ToolError(
        f"Nothing was deleted: the move to the trash failed: {_describe_error(error)}. "
        "Set TOOLCRIB_HOME to a writable directory, which then contains the trash."
    )
