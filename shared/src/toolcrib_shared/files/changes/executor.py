"""Applies the steps of a journaled change, and rolls them back after a failure or a crash."""

import errno
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from itertools import groupby

from ...cancellation import checkpoint, run_uncancellable
from ...errors import ToolError
from ..errors import ConflictError
from ..gate import Gate
from ..paths import Place
from . import atomic_write
from .locks import Operation
from .planner import is_case_change
from .snapshot import read_snapshot, stat_if_exists
from .steps import Step, build_write_step, compute_digest
from .tree_operations import (
    TreeCopier,
    check_access_preserved,
    check_entries_removable,
    get_fingerprint,
    is_directory,
    remove_copied_entries,
)
from .undo.trash import Trash

_STAGING_THREAD_COUNT = 8
_MIN_PARALLEL_FILES = 16

IndexedStep = tuple[int, Step]


class Executor:
    """The log of `operation` records each step before it starts."""

    def __init__(self, gate: Gate, trash: Trash, operation: Operation) -> None:
        self._gate, self._trash, self._operation = gate, trash, operation
        self.notices: list[str] = []
        self.trash_locations: list[str] = []
        self.modified_paths: list[str] = []
        """Files that a rollback left alone because another program has changed them."""
        self.displaced_steps: list[Step] = []
        """Content that a rollback overwrote without recognizing it."""

    def apply_steps(self, steps: Sequence[Step]) -> None:
        """Apply `steps`. A cancellation takes effect only until the first file has changed."""
        has_changed_file = False
        for kind, indexed_steps in groupby(enumerate(steps), lambda pair: pair[1].kind):
            if kind == "write":
                tasks = [partial(self._write_files, list(indexed_steps))]
            else:
                tasks = [partial(self._apply_step, index, step) for index, step in indexed_steps]
            for task in tasks:
                run_uncancellable(task) if has_changed_file else task()
                has_changed_file |= kind != "create_directory"

    def _apply_step(self, index: int, step: Step) -> None:
        checkpoint()
        path = self._gate.resolve_exact(step.path)
        if step.kind == "move":
            destination = self._gate.resolve_exact(step.destination)
            if stat_if_exists(self._gate, destination) and not is_case_change(path, destination):
                raise ToolError(f"{destination} already exists.", code="exists")
            if is_directory(self._gate.stat(path)):
                check_access_preserved(self._gate, path, destination)
            self._operation.append_entry(started_count=index + 1)
            self._move_entry(index, path, destination)
            return
        if step.kind == "delete" and read_snapshot(self._gate, path).content != step.saved_content:
            raise ConflictError(path.display_path)
        self._operation.append_entry(started_count=index + 1)
        if step.kind == "delete":
            self.trash_locations.append(self._trash.move_to_trash(path))
        elif step.kind == "append":
            self._append_suffix(path, step)
        elif step.kind == "truncate":
            if not self._remove_suffix(path, step):
                raise ConflictError(path.display_path)
        elif step.kind == "create_directory":
            self._create_directory(path)
        else:
            self._remove_directory(path)

    def _write_files(self, indexed_steps: list[IndexedStep]) -> None:
        """Stage all the new content first, so that the visible part consists only of renames."""
        paths = [self._gate.resolve_exact(step.path) for _, step in indexed_steps]
        temporary_names = self._operation.reserve_temporary_names(paths)
        files = list(zip(indexed_steps, paths, temporary_names, strict=True))
        tasks = [partial(self._stage_file, step, path, name) for (_, step), path, name in files]
        staged = _run_tasks(tasks)
        checkpoint()
        self._operation.append_entry(started_count=indexed_steps[-1][0] + 1)
        for ((index, step), path, name), (is_staged, fingerprint) in zip(
            files, staged, strict=True
        ):
            with self._gate.open_parent(path) as directory:
                if get_fingerprint(directory.stat(path.name)) != fingerprint:
                    raise ConflictError(path.display_path)
            self._publish_file(index, path, name if is_staged else None, step.new_content)

    def _stage_file(self, step: Step, path: Place, temporary_name: str) -> tuple[bool, object]:
        checkpoint()
        current = read_snapshot(self._gate, path)
        if current.content != step.saved_content:
            raise ConflictError(path.display_path)
        with self._gate.open_parent(path, create=True) as directory:
            is_staged = atomic_write.stage_replacement(
                directory, path.name, temporary_name, step.new_content, step.mode
            )
        return is_staged, get_fingerprint(current.info)

    def _publish_file(
        self, index: int, path: Place, temporary_name: str | None, content: bytes
    ) -> None:
        with self._gate.open_parent(path) as directory:
            if temporary_name:
                try:
                    directory.rename(temporary_name, directory, path.name)
                    return
                except OSError as error:  # For example, the file is a mount point.
                    atomic_write.remove_entry(directory, temporary_name)
                    is_rejected = error.errno in atomic_write.RENAME_REJECTED_ERRNOS
                    if not is_rejected or directory.stat(path.name) is None:
                        raise
            if index not in self._operation.state.non_atomic_steps[-1:]:
                self._operation.append_entry(add_non_atomic_steps=[index])
            atomic_write.overwrite_in_place(directory, path.name, content)

    def _move_entry(self, index: int, source: Place, destination: Place) -> None:
        with (
            self._gate.open_parent(source) as source_parent,
            self._gate.open_parent(destination, create=True) as target,
        ):
            try:
                source_parent.rename(source.name, target, destination.name)
                return
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
            check_entries_removable(self._gate, source)
            (temporary_name,) = self._operation.reserve_temporary_names([destination])
            TreeCopier(self._gate, target, is_move=True).copy_tree(source, temporary_name)
            if target.stat(destination.name):
                raise ConflictError(destination.display_path)
            self._operation.append_entry(add_non_atomic_steps=[index], copied_path=destination.path)
            target.rename(temporary_name, target, destination.name)
            if not remove_copied_entries(source_parent, source.name, target, destination.name):
                self.notices.append(
                    f"[{source} still exists: it contains what another program changed during the "
                    f"move, or what could not be removed. {destination} has the earlier content.]"
                )

    def _remove_original(self, original: Place, copy: Place) -> bool:
        with self._gate.open_parent(original) as parent, self._gate.open_parent(copy) as target:
            return remove_copied_entries(parent, original.name, target, copy.name)

    def _append_suffix(self, path: Place, step: Step) -> None:
        with self._gate.open_parent(path) as directory:
            atomic_write.append_in_place(directory, path.name, step.saved_content or b"")

    def _remove_suffix(self, path: Place, step: Step) -> bool:
        with self._gate.open_parent(path) as directory:
            suffix = step.saved_content or b""
            return atomic_write.remove_suffix(directory, path.name, step.offset, suffix)

    def _create_directory(self, path: Place) -> None:
        with self._gate.open_directory(path, create=True):
            pass

    def _remove_directory(self, path: Place) -> None:
        """Remove `path` only if it is empty."""
        with suppress(OSError, ToolError), self._gate.open_parent(path) as parent:
            os.rmdir(parent.get_path_argument(path.name), dir_fd=parent.fd)

    def remove_temporary_files(self) -> None:
        for temporary_path in self._operation.state.temporary_paths:
            if os.path.lexists(temporary_path):
                with suppress(OSError, ToolError):
                    path = self._gate.resolve_exact(temporary_path, is_temporary=True)
                    with self._gate.open_parent(path) as directory:
                        atomic_write.remove_entry(directory, path.name)

    def roll_back(self, steps: Sequence[Step]) -> list[str]:
        """Reverse the steps that were started. Return the paths that could not be restored."""
        self.remove_temporary_files()
        failed_paths = []
        non_atomic_steps = set(self._operation.state.non_atomic_steps)
        for index in reversed(range(min(self._operation.state.started_count, len(steps)))):
            try:
                is_restored = self._reverse_step(index, steps[index], index in non_atomic_steps)
            except (OSError, ToolError):
                is_restored = False
            if not is_restored:
                failed_paths.append(steps[index].path)
            # After a second crash, a move must not be reversed twice. Writes compare content.
            if steps[index].kind != "write":
                with suppress(ToolError):
                    self._operation.append_entry(started_count=index)
        self.remove_temporary_files()
        return failed_paths

    def _reverse_step(self, index: int, step: Step, is_non_atomic: bool) -> bool:
        """Reverse a step that may have been applied entirely, partly or not at all."""
        path = self._gate.resolve_exact(step.path)
        if step.kind in ("write", "delete"):
            return self._restore_content(index, path, step, is_non_atomic)
        if step.kind == "move":
            return self._move_back(index, path, step, is_non_atomic)
        if step.kind == "append":
            return self._remove_suffix(path, step)
        if step.kind == "truncate" and self._gate.stat(path).st_size == step.offset:
            self._append_suffix(path, step)
        elif step.kind == "create_directory":
            self._remove_directory(path)
        elif step.kind == "remove_directory":
            self._create_directory(path)
        return True

    def _restore_content(self, index: int, path: Place, step: Step, is_non_atomic: bool) -> bool:
        current = read_snapshot(self._gate, path)
        if current.content == step.saved_content:
            return True
        if compute_digest(current.content) != step.digest:
            if not is_non_atomic:
                self.modified_paths.append(step.path)
                return True
            self.displaced_steps.append(build_write_step(step.path, current.content, None, None))
        with self._gate.open_parent(path, create=True) as directory:
            if step.saved_content is None:
                atomic_write.remove_entry(directory, path.name)
            elif is_non_atomic:
                atomic_write.overwrite_in_place(directory, path.name, step.saved_content)
            else:
                (name,) = self._operation.reserve_temporary_names([path])
                is_staged = atomic_write.stage_replacement(
                    directory, path.name, name, step.saved_content, step.mode
                )
                self._publish_file(index, path, name if is_staged else None, step.saved_content)
        return True

    def _move_back(self, index: int, source: Place, step: Step, is_non_atomic: bool) -> bool:
        destination = self._gate.resolve_exact(step.destination)
        if stat_if_exists(self._gate, destination) is None or is_case_change(source, destination):
            return os.path.lexists(source.path)
        if os.path.lexists(source.path) and not is_case_change(destination, source):
            if not is_non_atomic:
                return False
            # A crash interrupted a move between file systems after the copy was complete.
            if self._operation.state.copied_path == source.path:
                return self._remove_original(destination, source)
            if not self._remove_original(source, destination):
                return False
        self._move_entry(index, destination, source)
        return True


def _run_tasks(tasks: Sequence[Callable[[], tuple[bool, object]]]) -> list[tuple[bool, object]]:
    """Run many tasks in threads, so that their fsync calls overlap."""
    if len(tasks) < _MIN_PARALLEL_FILES:
        return [task() for task in tasks]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_STAGING_THREAD_COUNT)
    try:
        futures = [pool.submit(copy_context().run, task) for task in tasks]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
