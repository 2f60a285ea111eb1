"""Exclusive locks on paths, across threads and processes.

A running operation has a log, `state/operations/ID.log`, and holds a file lock on `ID.lock`. The
log names the paths that it claims, its temporary files and its progress. One descriptor therefore
locks any number of paths, and a log whose lock is free belongs to a process that crashed.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...cancellation import checkpoint
from ...errors import ToolError
from ...folders import get_app_dir, private_folder
from ..access_rules import TEMPORARY_NAME, build_match_key
from ..errors import StateDirectoryError
from ..paths import Place
from .directory_identity import identify_directories

if TYPE_CHECKING:
    from filelock import BaseFileLock

LOCK_TIMEOUT_SECONDS = 45
_MAX_POLL_SECONDS = 0.02


@dataclass
class OperationState:
    """The content of a log. Each line is a JSON object that replaces or extends these fields."""

    claims: list[str] = field(default_factory=list)
    directory_ids: dict[str, str] = field(default_factory=dict)
    temporary_paths: list[str] = field(default_factory=list)
    started_count: int = 0
    """The number of steps of the journal that may have been applied."""
    non_atomic_steps: list[int] = field(default_factory=list)
    """The indexes of the steps that a crash can leave half applied."""
    copied_path: str = ""
    """The destination of the latest move between file systems."""

    def apply_entry(self, entry: dict[str, Any]) -> None:
        for name, value in entry.items():
            if name.startswith("add_"):
                getattr(self, name.removeprefix("add_")).extend(value)
            else:
                setattr(self, name, value)


class Operation:
    """The files of one operation, which is this thread's or belongs to another process."""

    def __init__(self, directory: Path, operation_id: str) -> None:
        self.operation_id = operation_id
        self.state = OperationState()
        self._base_path = os.path.join(directory, operation_id)
        self.journal_path = Path(self._base_path + ".journal")
        self._lock: BaseFileLock | None = None
        self._temporary_count = 0

    def try_lock(self) -> bool:
        import filelock

        lock = filelock.FileLock(self._base_path + ".lock", mode=0o600)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        self._lock = lock
        return True

    def load_state(self) -> bool:
        """Read the log. Return False if the operation has ended."""
        try:
            with open(self._base_path + ".log", "rb") as log:
                lines = log.readlines()
        except (FileNotFoundError, PermissionError):  # Windows denies a file being deleted.
            return False
        self.state = OperationState()
        for line in lines:
            with suppress(ValueError):  # A line that is incomplete has not taken effect.
                self.state.apply_entry(json.loads(line))
        return True

    def append_entry(self, **entry: Any) -> None:
        try:
            with open(self._base_path + ".log", "ab") as log:
                log.write(b"\n" + json.dumps(entry).encode())
        except OSError as error:
            raise StateDirectoryError(error) from None
        self.state.apply_entry(entry)

    def reserve_temporary_names(self, paths: Sequence[Place]) -> list[str]:
        """Return a hidden name beside each path, logged so that it is removed after a crash."""
        start, self._temporary_count = self._temporary_count, self._temporary_count + len(paths)
        names = [
            TEMPORARY_NAME.format(f"{self.operation_id[-12:]}-{index}")
            for index in range(start, self._temporary_count)
        ]
        self.append_entry(
            add_temporary_paths=[
                os.path.join(os.path.dirname(path.path), name)
                for path, name in zip(paths, names, strict=True)
            ]
        )
        return names

    def unlock(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None

    def finish(self) -> None:
        """Release the claims. The log stays if a journal still needs recovery."""
        is_complete = not self.journal_path.exists()
        if is_complete:
            with suppress(OSError):
                os.unlink(self._base_path + ".log")
        self.unlock()
        if is_complete:
            with suppress(OSError):
                os.unlink(self._base_path + ".lock")


def list_operation_ids(directory: Path) -> list[str]:
    try:
        names = os.listdir(directory)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    return sorted(name.removesuffix(".log") for name in names if name.endswith(".log"))


class PathLocks(threading.local):
    """`recover(operation)` is called, with its lock held, for a crashed operation in the way."""

    def __init__(self, recover: Callable[[Operation], object]) -> None:
        self._recover = recover
        self._current: Operation | None = None

    @contextmanager
    def acquire(self, paths: Sequence[Place]) -> Iterator[Operation]:
        """Lock `paths` and everything inside them. Nested calls extend the same operation."""
        if operation := self._current:
            self._claim_paths(operation, paths)
            yield operation
            return
        try:
            directory = private_folder("state", "operations")
            operation = Operation(directory, f"{time.time_ns():020}{os.urandom(6).hex()}")
            operation.try_lock()
        except OSError as error:
            raise StateDirectoryError(error) from None
        self._current = operation
        try:
            self._claim_paths(operation, paths)
            yield operation
        finally:
            self._current = None
            operation.finish()

    def _claim_paths(self, operation: Operation, paths: Sequence[Place]) -> None:
        """Publish the claims, then look for conflicts. Of two contenders, the younger withdraws."""
        held_claims = operation.state.claims
        claims = {claim for path in paths for claim in _iter_claims(path.path)} - set(held_claims)
        if claims:
            directory_ids = identify_directories(paths) | operation.state.directory_ids
            operation.append_entry(claims=[*held_claims, *claims], directory_ids=directory_ids)
        deadline, delay = time.monotonic() + LOCK_TIMEOUT_SECONDS, 0.001
        is_published = True
        while claims:
            blocker_id = self._find_conflict(operation, claims)
            if blocker_id is None and is_published:
                break
            if blocker_id is None:
                operation.append_entry(claims=[*held_claims, *claims])
                is_published = True
                continue
            if is_published and blocker_id < operation.operation_id:
                operation.append_entry(claims=held_claims)
                is_published = False
            if time.monotonic() > deadline:
                operation.append_entry(claims=held_claims)
                raise ToolError(
                    f"Another write to {paths[0]} is still in progress after "
                    f"{LOCK_TIMEOUT_SECONDS} s. Nothing was changed. Try again later.",
                    code="locked",
                )
            checkpoint()
            time.sleep(delay := min(delay * 1.5, _MAX_POLL_SECONDS))
        checkpoint()

    def _find_conflict(self, operation: Operation, claims: set[str]) -> str | None:
        """Return the id of the oldest running operation whose claims overlap `claims`."""
        directory = operation.journal_path.parent
        for operation_id in list_operation_ids(directory):
            if operation_id == operation.operation_id:
                continue
            other = Operation(directory, operation_id)
            if not other.load_state() or not _has_overlap(claims, set(other.state.claims)):
                continue
            if not other.try_lock():
                return operation_id
            try:
                self._recover(other)
            finally:
                other.unlock()
        return None


def get_operations_directory() -> Path:
    return get_app_dir("state") / "operations"


def _iter_claims(path: str) -> Iterator[str]:
    yield build_match_key(path)
    with suppress(OSError):
        if (info := os.lstat(path)).st_nlink > 1:
            yield f"inode:{info.st_dev}:{info.st_ino}"


def _collect_ancestors(claims: Iterable[str]) -> set[str]:
    ancestors = set()
    for claim in claims:
        while (claim := claim.rpartition("/")[0]) and claim not in ancestors:
            ancestors.add(claim)
    return ancestors


def _has_overlap(first: set[str], second: set[str]) -> bool:
    return not (
        first.isdisjoint(second)
        and first.isdisjoint(_collect_ancestors(second))
        and second.isdisjoint(_collect_ancestors(first))
    )
