"""File writes that are locked, journaled, atomic where possible, and undoable."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import BinaryIO

from ...errors import ToolError
from ...folders import private_folder
from ...output.formatting import count, size
from ...redaction.masking import restore_secrets
from ...text import decode_exactly, get_encoding
from ..directory_handle import DirectoryHandle
from ..errors import ConflictError, NoUndoHistoryError, StateDirectoryError, UnknownChangeError
from ..gate import Gate
from ..paths import Place
from .atomic_write import remove_entry
from .change_set import AppliedChange, Change, ChangeSet, Deletion
from .locks import Operation
from .planner import (
    Planner,
    check_not_root,
    check_not_write_protected,
    is_replaced_by_transfer,
)
from .snapshot import MAX_FILE_BYTES, Snapshot, read_snapshot, stat_if_exists
from .steps import Step
from .transactions import TransactionManager
from .tree_operations import TreeCopier, check_access_preserved, check_deletable, is_directory
from .undo.history import Record, read_record
from .undo.planner import MoveIndex, UndoPlanner, find_steps_of_path


class Writer:
    """Changes files. Its methods take paths from `gate.resolve(..., write=True)`."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._transactions = gate, TransactionManager(gate)

    @contextmanager
    def locked(self, *paths: Place) -> Iterator[None]:
        """Lock paths across several calls. Each method also acquires its own locks."""
        with self._transactions.lock_paths(paths):
            yield

    def recover(self) -> list[str]:
        """Roll back what a crashed process left unfinished. Return notices for the next result."""
        return self._transactions.recover_operations()

    def require_writable(self) -> None:
        """For `--check`: raise `ToolError` if writes would fail, unless all roots are read-only."""
        import tempfile

        roots = [root for root in self._gate.roots if not self._gate.is_read_only(root)]
        for root in roots:
            if os.path.isdir(root) and not os.access(root, os.W_OK | os.X_OK):
                raise ToolError(
                    f"{root} is not writable by this user. Change its permissions, or serve it "
                    "read-only."
                )
        if roots:
            try:
                for name in ("operations", "changes"):
                    with tempfile.TemporaryFile(dir=private_folder("state", name)) as file:
                        file.write(b"check")
            except OSError as error:
                raise StateDirectoryError(error, outcome="Writes would fail") from None

    def read(self, path: Place) -> Snapshot:
        return read_snapshot(self._gate, path)

    def apply(self, changes: ChangeSet) -> AppliedChange:
        """Apply all of `changes` or none. One `undo_change` reverses them."""
        with self._transactions.lock_paths(changes.paths) as operation:
            planner = Planner(self._gate)
            planner.add_changes(changes)
            return self._transactions.run_steps(operation, changes.description, planner.steps)

    def change(self, path: Place, transform: Callable[[bytes | None], bytes]) -> str | None:
        """Replace a file with `transform(its bytes, or None)`, creating missing parents.

        Return the change id, or None if the content is the same.
        """
        with self._transactions.lock_paths([path]) as operation:
            old = self.read(path)
            if (new := transform(old.content)) == old.content:
                return None
            planner = Planner(self._gate)
            planner.add_write(path, old, new)
            description = "Write" if old.info else "Create"
            return self._transactions.run_steps(operation, description, planner.steps).change_id

    def change_text(
        self, path: Place, transform: Callable[[str | None], str], *, encoding: str | None = None
    ) -> str | None:
        """Apply `change` to text, preserving its encoding and BOM and restoring masked secrets."""

        def transform_bytes(old: bytes | None) -> bytes:
            if old is None:
                return get_encoding(encoding or "utf-8").encode(
                    restore_secrets(transform(None), "")
                )
            text, file_encoding = decode_exactly(old, encoding)
            return file_encoding.encode(restore_secrets(transform(text), text))

        return self.change(path, transform_bytes)

    def append(self, path: Place, build_suffix: Callable[[BinaryIO], bytes]) -> str | None:
        """Append `build_suffix(file)` in place, to a file of any size that a logger may have open.

        Only the suffix and the previous length are saved for undo.
        """
        with self._transactions.lock_paths([path]) as operation:
            with self._gate.open(path) as file:
                check_not_write_protected(path)
                suffix = build_suffix(file)
                step = Step("append", path.path, offset=file.seek(0, os.SEEK_END))
            step.saved_content = suffix
            steps = [step] if suffix else []
            return self._transactions.run_steps(operation, "Append", steps).change_id

    @contextmanager
    def create(self, path: Place) -> Iterator[BinaryIO]:
        """Stream a new file, which appears atomically. Enter and exit in the same thread."""
        with (
            self._transactions.lock_paths([path]) as operation,
            self._stage_entry(operation, path) as (directory, temporary_name),
        ):
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(directory.open(temporary_name, flags), "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())

    def make_folder(self, path: Place) -> None:
        self._gate.check_writable(path)
        with self._gate.open_directory(path, create=True):
            pass

    def delete(self, path: Place, *, recursive: bool = False) -> Deletion:
        """Move a file, symlink or directory to the trash."""
        with self.locked(path):
            check_not_root(self._gate, path)
            info = self._gate.stat(path)
            if stat.S_ISREG(info.st_mode) and info.st_size <= MAX_FILE_BYTES:
                changes = ChangeSet("Delete")
                changes.delete(path)
                result = self.apply(changes)
                return Deletion(result.trash_locations[0], result.change_id)
            if is_directory(info):
                check_deletable(self._gate, path, recursive=recursive)
            return Deletion(self._transactions.trash.move_to_trash(path), None)

    def copy(self, source: Place, destination: Place, *, overwrite: bool = False) -> None:
        with self._transactions.lock_paths([destination]) as operation:
            if is_replaced_by_transfer(self._gate, source, destination, overwrite):
                content = self.read(source).content or b""
                self.change(destination, lambda old: content)
                return
            if is_directory(self._gate.stat(source)):
                check_access_preserved(self._gate, source, destination)
            with self._stage_entry(operation, destination) as (directory, temporary_name):
                TreeCopier(self._gate, directory, is_move=False).copy_tree(source, temporary_name)

    def move(self, source: Place, destination: Place, *, overwrite: bool = False) -> AppliedChange:
        """Move a file, symlink or directory. A file that it replaces goes to the trash."""
        with self.locked(source, destination):
            check_not_root(self._gate, source)
            changes = ChangeSet("Move")
            if is_replaced_by_transfer(self._gate, source, destination, overwrite):
                changes.delete(destination)
            changes.move(source, destination)
            return self.apply(changes)

    @contextmanager
    def _stage_entry(
        self, operation: Operation, path: Place
    ) -> Iterator[tuple[DirectoryHandle, str]]:
        """Yield a temporary name, then rename it to `path`, which must not exist."""
        if stat_if_exists(self._gate, path):
            raise ToolError(f"{path} already exists. Choose another name.", code="exists")
        (temporary_name,) = operation.reserve_temporary_names([path])
        with self._gate.open_parent(path, create=True) as directory:
            try:
                yield directory, temporary_name
                if directory.stat(path.name):
                    raise ConflictError(path.display_path)
                directory.rename(temporary_name, directory, path.name)
            finally:
                remove_entry(directory, temporary_name)

    def iter_changes(self) -> Iterator[Change]:
        """Yield the undoable changes whose paths are all accessible, newest first."""
        for record in self._transactions.history.iter_records():
            if change := self._describe_record(record):
                yield change

    def get_change(self, change_id: str) -> Change:
        return self._find_change(change_id)[1]

    def get_last_change(self, path: Place) -> Change | None:
        """Return the change that `undo(path)` applies to, if any."""
        last = self._find_last_change(path)
        return last[1] if last else None

    def undo_change(self, change_id: str) -> str:
        """Undo a whole change, or nothing if one of its files has changed since."""
        with self._transactions.lock_paths(self.get_change(change_id).paths) as operation:
            record, change = self._find_change(change_id)
            indexes = [i for i in range(len(record.steps)) if i not in record.reverted_steps]
            return self._undo_steps(operation, record, change, indexes)

    def undo(self, path: Place) -> str:
        """Undo the last change to a file and describe the result. Repeat to undo earlier ones."""
        with self._transactions.lock_paths([path]) as operation:
            if (last := self._find_last_change(path)) is None:
                raise NoUndoHistoryError(path.display_path)
            record, change = last
            indexes = find_steps_of_path(record.steps, path.path)
            is_moved = any(record.steps[index].kind == "move" for index in indexes) or (
                MoveIndex(record.steps).find_final_path(path.path, indexes[0]) != path.path
            )
            if len(change.paths) <= (2 if is_moved else 1):
                return self.undo_change(change.change_id)
            if is_moved:
                raise ToolError(
                    f"{path} was moved as part of a change to {len(change.paths):,} paths. "
                    f'Pass change_id="{change.change_id}" to undo all of it.'
                )
            return self._undo_steps(operation, record, change._replace(paths=[path]), indexes)

    def _undo_steps(
        self, operation: Operation, record: Record, change: Change, indexes: list[int]
    ) -> str:
        if not record.file or not (full_record := read_record(record.file, with_content=True)):
            raise UnknownChangeError(record.change_id)
        steps = full_record.steps
        inverse_steps = UndoPlanner(self._gate, steps).build_inverse_steps(indexes)
        description = f"Undo {record.change_id}"
        result = self._transactions.run_steps(operation, description, inverse_steps, is_undo=True)
        self._transactions.history.mark_reverted(record, indexes)
        file_steps = [steps[index] for index in indexes if steps[index].kind != "create_directory"]
        return "\n".join([self._describe_undo(change, file_steps, result), *result.notices])

    def _describe_undo(self, change: Change, steps: list[Step], result: AppliedChange) -> str:
        path = self._gate.resolve_exact(steps[0].path)
        if len(steps) > 1:
            return f"Undid {count(len(steps), 'file change')}: {change.description}."
        if steps[0].kind == "move":
            return f"Moved {self._gate.get_display_path(steps[0].destination)} back to {path}."
        if steps[0].kind == "append" or steps[0].is_existing:
            return f"Restored {path} ({size(self._gate.stat(path).st_size)})."
        location = "".join(f" It is now in {location}." for location in result.trash_locations)
        return f"Removed {path}, which the last change had created.{location}"

    def _find_change(self, change_id: str) -> tuple[Record, Change]:
        if change_id:
            for record in self._transactions.history.iter_records(change_id=change_id):
                if change := self._describe_record(record):
                    return record, change
        raise UnknownChangeError(change_id)

    def _find_last_change(self, path: Place) -> tuple[Record, Change] | None:
        for record in self._transactions.history.iter_records(path=path.path):
            is_pending = set(find_steps_of_path(record.steps, path.path)) - record.reverted_steps
            if is_pending and (change := self._describe_record(record)):
                return record, change
        return None

    def _describe_record(self, record: Record) -> Change | None:
        """Return None unless all of the record's paths are accessible in this very directory."""
        with suppress(ToolError):
            paths = [self._gate.resolve_exact(path) for path in record.paths]
            if record.is_from_this_directory():
                timestamp = datetime.fromtimestamp(record.serial / 1e9).astimezone()
                return Change(record.change_id, timestamp, record.description, paths)
        return None
