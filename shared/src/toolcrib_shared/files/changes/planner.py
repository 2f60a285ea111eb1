"""Validates a change set against the files on disk and turns it into reversible steps."""

import os
import stat
from bisect import bisect_left
from collections import defaultdict

from ...cancellation import checkpoint
from ...errors import ToolError
from ...output.formatting import size
from ..errors import ConflictError
from ..gate import Gate
from ..paths import Place, is_subpath
from .change_set import ChangeSet, MoveRequest, WriteRequest
from .snapshot import Snapshot, identify_content, identify_entry, read_snapshot, stat_if_exists
from .steps import Step, build_write_step
from .tree_operations import check_access_preserved, is_directory

MAX_CHANGE_BYTES = 250_000_000
_NEW_DIRECTORY = "\0"


def check_not_root(gate: Gate, path: Place) -> None:
    if any(is_subpath(root, path.path) for root in gate.roots) or (
        gate.has_read_only_descendant(path.path)
    ):
        raise ToolError(f"{path} is or contains an allowed directory, so it cannot be removed.")


def check_not_inside(source: Place, destination: Place) -> None:
    is_same = os.path.normcase(source.path) == os.path.normcase(destination.path)
    if source.path == destination.path or (
        not is_same and is_subpath(destination.path, source.path)
    ):
        raise ToolError(f"{destination} is {source} itself or inside it.")


def check_not_write_protected(path: Place) -> None:
    if not os.access(path.path, os.W_OK):
        raise ToolError(f"{path} is write-protected. Its owner can change that.")


class Planner:
    """Tracks the effect of earlier steps, so that a later one is validated against it."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.steps: list[Step] = []
        self._indexes_by_path: dict[str, list[int]] = defaultdict(list)
        """The steps that move an entry from or to each path, or create a directory there."""
        self._new_contents: dict[str, bytes | None] = {}
        self._saved_bytes = 0

    def add_changes(self, changes: ChangeSet) -> None:
        for request in changes.requests:
            checkpoint()
            if isinstance(request, MoveRequest):
                self.add_move(request.path, request.destination)
                continue
            path = request.path.path
            if path in self._new_contents or self._has_move(path):
                raise ToolError(f"{request.path} occurs twice in one change. Nothing was changed.")
            old = read_snapshot(self._gate, request.path)
            if not isinstance(request, WriteRequest):
                self._gate.stat(request.path)
                self.add_write(request.path, old, None)
            elif old.content != request.expected:
                raise ConflictError(request.path.display_path)
            elif old.content != request.content:
                self.add_write(request.path, old, request.content)

    def add_write(self, path: Place, old: Snapshot, new: bytes | None) -> None:
        if old.info and new is not None:
            check_not_write_protected(path)
        self._saved_bytes += len(old.content or b"")
        if self._saved_bytes > MAX_CHANGE_BYTES:
            raise ToolError(
                f"One change can save at most {size(MAX_CHANGE_BYTES)} for undo. "
                "Nothing was changed. Change fewer files at a time."
            )
        if old.info is None:
            self._add_parents(path)
        self._new_contents[path.path] = new
        self.steps.append(build_write_step(path.path, old.content, new, old.mode))

    def add_move(self, source: Place, destination: Place) -> None:
        check_not_root(self._gate, source)
        check_not_inside(source, destination)
        origin_path = self._find_origin(source.path)
        if origin_path is None:
            raise ToolError(
                f"{source} will not exist after the earlier moves. Nothing was changed."
            )
        if origin_path == _NEW_DIRECTORY:
            digest = None
        elif (content := self._new_contents.get(origin_path)) is not None:
            digest = identify_content(content)
        else:
            origin = self._gate.resolve_exact(origin_path)
            info = self._gate.stat(origin)
            if is_directory(info):
                # An earlier step can add entries, so the executor checks this again.
                check_access_preserved(self._gate, origin, destination)
            digest = identify_entry(self._gate, origin, info)
        if self._will_exist(destination.path) and not is_case_change(source, destination):
            raise ToolError(
                f"{destination} already exists. Nothing was changed. Pass a full new path that is "
                "not in use.",
                code="exists",
            )
        self._add_parents(destination)
        self._add_indexed_step(Step("move", source.path, destination.path, digest=digest))

    def _add_indexed_step(self, step: Step) -> None:
        for path in step.paths:
            self._indexes_by_path[path].append(len(self.steps))
        self.steps.append(step)

    def _find_previous_step(self, path: str, end_index: int) -> int:
        """Return the last step before `end_index` that affects `path` or a parent of it, or -1."""
        latest_index = -1
        while self._indexes_by_path and (parent := os.path.dirname(path)) != path:
            indexes = self._indexes_by_path.get(path, [])
            if position := bisect_left(indexes, end_index):
                latest_index = max(latest_index, indexes[position - 1])
            path = parent
        return latest_index

    def _has_move(self, path: str) -> bool:
        index = self._find_previous_step(path, len(self.steps))
        return index >= 0 and self.steps[index].kind == "move"

    def _find_origin(self, path: str) -> str | None:
        """Return the current path of what the steps so far put at `path`, or None if nothing."""
        index = len(self.steps)
        while (index := self._find_previous_step(path, index)) >= 0:
            step = self.steps[index]
            if step.kind == "create_directory":
                if path == step.path:
                    return _NEW_DIRECTORY
                return path if path in self._new_contents else None
            if not (path + os.sep).startswith(step.destination + os.sep):
                return None
            path = step.path + path[len(step.destination) :]
        return path

    def _will_exist(self, path: str) -> bool:
        origin = self._find_origin(path)
        if origin in self._new_contents:
            return self._new_contents[origin] is not None
        return origin is not None and (origin == _NEW_DIRECTORY or os.path.lexists(origin))

    def _add_parents(self, path: Place) -> None:
        missing_parents = []
        parent = os.path.dirname(path.path)
        while len(parent) > len(path.root) and not self._will_exist(parent):
            missing_parents.append(parent)
            parent = os.path.dirname(parent)
        for parent in reversed(missing_parents):
            self._add_indexed_step(Step("create_directory", parent))


def is_case_change(source: Place, destination: Place) -> bool:
    """Return whether `destination` is only another spelling of `source`, as on macOS or Windows."""
    try:
        return (
            os.path.samestat(os.lstat(source.path), os.lstat(destination.path))
            and os.path.samefile(os.path.dirname(source.path), os.path.dirname(destination.path))
            and destination.name not in os.listdir(os.path.dirname(destination.path))
        )
    except OSError:
        return False


def is_replaced_by_transfer(gate: Gate, source: Place, destination: Place, overwrite: bool) -> bool:
    """Validate the destination of a copy or move, and return whether a file there is replaced."""
    info = gate.stat(source)
    check_not_inside(source, destination)
    existing_info = stat_if_exists(gate, destination)
    if existing_info is None or is_case_change(source, destination):
        return False
    if not (stat.S_ISREG(info.st_mode) and stat.S_ISREG(existing_info.st_mode)):
        raise ToolError(f"{destination} already exists. Pass the full new path.", code="exists")
    if not overwrite:
        raise ToolError(
            f"{destination} already exists. Choose another name, or set overwrite.", code="exists"
        )
    check_not_write_protected(destination)
    return True
