"""Runs a change under its journal, and recovers the operations of processes that crashed."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ...cancellation import run_uncancellable
from ...errors import ToolError
from ...output.formatting import count
from ..gate import Gate
from ..paths import Place, is_subpath
from .change_set import AppliedChange
from .directory_identity import are_same_directories, has_overlap
from .executor import Executor
from .locks import Operation, PathLocks, get_operations_directory, list_operation_ids
from .steps import Step
from .undo.history import MAX_AGE_SECONDS, Record, UndoHistory, read_record
from .undo.trash import Trash


class TransactionManager:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.history, self.trash = UndoHistory(), Trash(gate)
        self._locks = PathLocks(self._recover_operation)
        self._recovery_lock = threading.RLock()
        self._notices: list[str] = []
        self._foreign_operation_ids: set[str] = set()

    @contextmanager
    def lock_paths(self, paths: Sequence[Place]) -> Iterator[Operation]:
        for path in paths:
            self._gate.check_writable(path)
        with self._locks.acquire(paths) as operation:
            yield operation

    def run_steps(
        self, operation: Operation, description: str, steps: list[Step], *, is_undo: bool = False
    ) -> AppliedChange:
        """Journal and apply `steps`. On any failure, roll back those that were applied."""
        if not steps:
            return AppliedChange(None, [], [])
        if operation.state.started_count or operation.state.non_atomic_steps:
            operation.append_entry(started_count=0, non_atomic_steps=[])
        record = Record(description, steps, operation.state.directory_ids, is_undo=is_undo)
        self.history.write_journal(record, operation.journal_path)
        executor = Executor(self._gate, self.trash, operation)
        try:
            executor.apply_steps(steps)
            self.history.commit_journal(record, operation.journal_path, is_undoable=not is_undo)
        except BaseException as error:
            failed_paths = run_uncancellable(executor.roll_back, steps)
            if not failed_paths:
                operation.journal_path.unlink()
            else:
                self.history.commit_journal(record, operation.journal_path, is_undoable=True)
            if not isinstance(error, OSError | ToolError):
                raise
            raise self._build_failure(error, record, failed_paths) from None
        return AppliedChange(record.change_id, executor.notices, executor.trash_locations)

    def _build_failure(
        self, error: OSError | ToolError, record: Record, failed_paths: list[str]
    ) -> Exception:
        is_os_error = isinstance(error, OSError)
        message = f"{error.strerror}." if isinstance(error, OSError) else str(error)
        if failed_paths:
            names = ", ".join(map(self._gate.get_display_path, failed_paths[:10]))
            return ToolError(
                f"{message} The rollback could not restore {names}. Fix the cause, then undo "
                f'change_id="{record.change_id}".'
            )
        if "Nothing was" in message or (not is_os_error and len(record.paths) == 1):
            return error
        return ToolError(f"{message} Nothing was changed.", code=getattr(error, "code", None))

    def recover_operations(self) -> list[str]:
        """Roll back the changes that a crash interrupted, and return a notice for each."""
        directory = get_operations_directory()
        with self._recovery_lock:
            for operation_id in list_operation_ids(directory):
                if operation_id not in self._foreign_operation_ids:
                    operation = Operation(directory, operation_id)
                    with suppress(OSError):
                        if operation.try_lock():
                            try:
                                self._recover_operation(operation)
                            finally:
                                operation.unlock()
            notices, self._notices = self._notices, []
        return notices

    def _recover_operation(self, operation: Operation) -> None:
        if not operation.load_state():
            operation.finish()
            return
        state = operation.state
        has_journal = operation.journal_path.exists()
        if not (has_journal or state.temporary_paths):
            operation.finish()
        elif not (
            has_overlap(state.directory_ids, self._gate.roots)
            and are_same_directories(state.directory_ids)
        ):
            self._foreign_operation_ids.add(operation.operation_id)
            if time.time() - int(operation.operation_id[:20]) / 1e9 > MAX_AGE_SECONDS:
                operation.journal_path.unlink(missing_ok=True)
                operation.finish()
        else:
            run_uncancellable(self._roll_back_operation, operation)

    def _roll_back_operation(self, operation: Operation) -> None:
        record = read_record(operation.journal_path, with_content=True)
        is_started = record is not None and operation.state.started_count > 0
        paths = record.paths if record else []
        if all(map(self._gate.is_read_only, self._gate.roots)):
            self._foreign_operation_ids.add(operation.operation_id)
            if record and is_started and self._is_any_accessible(paths):
                self._notices.append(
                    f"[A crash interrupted change {record.change_id}, so some of its files may "
                    "be changed and others not. A server without --read-only rolls it back.]"
                )
            return
        # The whole change is rolled back, even if this server allows only some of its paths.
        gate = Gate(operation.state.directory_ids, allow=["*"])
        executor = Executor(gate, self.trash, operation)
        failed_paths = executor.roll_back(record.steps if record else [])
        if record and is_started:
            # The record stays, since a power failure can lose the end of the log.
            self.history.commit_journal(
                record, operation.journal_path, is_undoable=bool(failed_paths)
            )
            self._save_displaced_content(operation, executor.displaced_steps)
        operation.journal_path.unlink(missing_ok=True)
        operation.finish()
        if record and self._is_any_accessible(paths):
            self._notices.append(
                self._describe_recovery(record, failed_paths, executor.modified_paths)
            )

    def _describe_recovery(
        self, record: Record, failed_paths: list[str], modified_paths: list[str]
    ) -> str:
        is_visible = all(map(self._is_accessible, record.paths))
        subject = f"a change ({record.description})" if is_visible else "a change"
        if failed_paths:
            outcome = (
                f"{count(len(failed_paths), 'path')} could not be restored; undo "
                f'change_id="{record.change_id}" to retry'
            )
        elif modified_paths:
            names = ", ".join(map(self._gate.get_display_path, modified_paths[:10]))
            outcome = (
                f"it was rolled back, except in {count(len(modified_paths), 'file')} that another "
                f"program has changed since{f' ({names})' if is_visible else ''}"
            )
        else:
            outcome = "it was rolled back, and none of it is applied"
        return f"[A crash interrupted {subject}: {outcome}.]"

    def _save_displaced_content(self, operation: Operation, steps: list[Step]) -> None:
        if steps:
            record = Record("Rollback", steps, operation.state.directory_ids, is_undo=True)
            with suppress(ToolError):
                self.history.write_journal(record, operation.journal_path)
                self.history.commit_journal(record, operation.journal_path, is_undoable=False)

    def _is_accessible(self, path: str) -> bool:
        is_inside = any(is_subpath(path, root) for root in self._gate.roots)
        return is_inside and not self._gate.get_access_level(path).is_denied

    def _is_any_accessible(self, paths: list[str]) -> bool:
        return any(map(self._is_accessible, paths))
