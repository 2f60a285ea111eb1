"""Finds the files that have changed since a record, and builds the steps that undo it."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ....cancellation import checkpoint
from ....errors import ToolError
from ...gate import Gate
from ...paths import Place
from ..planner import check_not_root, check_not_write_protected, is_case_change
from ..snapshot import identify_entry, read_snapshot, stat_if_exists
from ..steps import ANY_CONTENT, Step, build_write_step, compute_digest, invert_step

_MAX_NAMED_PATHS = 10


class MoveIndex:
    """Follows a path through the moves of a change."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._sources: dict[str, list[int]] = defaultdict(list)
        self._destinations: dict[str, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            if step.kind == "move":
                self._sources[step.path].append(index)
                self._destinations[step.destination].append(index)
            elif step.kind == "create_directory":
                self._destinations[step.path].append(index)

    def find_final_path(self, path: str, index: int) -> str:
        """Return where the entry that is at `path` after step `index` ends up."""
        while (next_index := _find_next_move(self._sources, path, index)) is not None:
            step, index = self._steps[next_index], next_index
            path = step.destination + path[len(step.path) :]
        return path

    def is_reused(self, path: str, index: int) -> bool:
        """Return whether a later step puts an entry at `path`, which step `index` vacated."""
        while True:
            next_index = _find_next_move(self._sources, path, index)
            end_index = len(self._steps) if next_index is None else next_index
            if any(index < other < end_index for other in self._destinations.get(path, [])):
                return True
            if next_index is None:
                return False
            step, index = self._steps[next_index], next_index
            path = step.destination + path[len(step.path) :]


def _find_next_move(indexes_by_path: dict[str, list[int]], path: str, index: int) -> int | None:
    candidates = []
    while indexes_by_path and (parent := os.path.dirname(path)) != path:
        indexes = indexes_by_path.get(path, [])
        position = bisect_right(indexes, index)
        candidates += indexes[position : position + 1]
        path = parent
    return min(candidates, default=None)


class UndoPlanner:
    def __init__(self, gate: Gate, steps: Sequence[Step]) -> None:
        self._gate, self._steps, self._moves = gate, steps, MoveIndex(steps)
        self._changed_paths: dict[str, None] = {}

    def build_inverse_steps(self, indexes: Sequence[int]) -> list[Step]:
        """Invert the steps at `indexes`, omitting those whose files are already as before."""
        inverse_steps = []
        for index in reversed(indexes):
            checkpoint()
            step = self._steps[index]
            inverse: Step | None
            if step.kind in ("write", "delete"):
                inverse = self._invert_write(index, step)
            elif step.kind == "move":
                inverse = self._invert_move(index, step)
            elif step.kind == "append":
                inverse = self._invert_append(step)
            else:
                inverse = invert_step(step)
            if inverse:
                inverse_steps.append(inverse)
        if names := list(reversed(self._changed_paths)):
            omitted_count = len(names) - _MAX_NAMED_PATHS
            suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
            raise ToolError(
                f"Nothing was undone, because {', '.join(names[:_MAX_NAMED_PATHS])}{suffix} "
                "changed afterwards, and undoing would lose that. Undo the later change first, "
                "or edit the files instead.",
                code="conflict",
            )
        return inverse_steps

    def _resolve_final_path(self, path: str, index: int) -> Place:
        return self._gate.resolve_exact(self._moves.find_final_path(path, index))

    def _report_changed(self, path: Place) -> None:
        self._changed_paths[path.display_path] = None

    def _invert_write(self, index: int, step: Step) -> Step | None:
        if step.kind == "delete" and self._moves.is_reused(step.path, index):
            return build_write_step(step.path, None, step.saved_content, step.mode)
        path = self._resolve_final_path(step.path, index)
        current = read_snapshot(self._gate, path)
        if current.content == step.saved_content:
            return None
        if step.digest not in (compute_digest(current.content), ANY_CONTENT):
            self._report_changed(path)
        elif current.info and step.saved_content is not None:
            check_not_write_protected(path)
        mode = current.mode if current.info else step.mode
        return build_write_step(step.path, current.content, step.saved_content, mode)

    def _invert_move(self, index: int, step: Step) -> Step | None:
        path = self._resolve_final_path(step.destination, index)
        source = self._resolve_final_path(step.path, index)
        check_not_root(self._gate, path)
        info = stat_if_exists(self._gate, path)
        is_source_occupied = (
            not self._moves.is_reused(step.path, index)
            and os.path.lexists(source.path)
            and not is_case_change(path, source)
        )
        if info is None and is_source_occupied:
            return None  # It has already been moved back.
        if info is None or step.digest not in (None, identify_entry(self._gate, path, info)):
            self._report_changed(path)
        elif is_source_occupied and source.path != path.path:
            self._report_changed(source)
        return invert_step(step)

    def _invert_append(self, step: Step) -> Step | None:
        path, suffix = self._gate.resolve_exact(step.path), step.saved_content or b""
        if info := stat_if_exists(self._gate, path):
            if info.st_size == step.offset:
                return None
            # A logger may have appended its own lines just before the suffix.
            if (offset := info.st_size - len(suffix)) >= step.offset:
                with self._gate.open(path) as file:
                    file.seek(offset)
                    if file.read() == suffix:
                        return replace(invert_step(step), offset=offset)
        self._report_changed(path)
        return None


def find_steps_of_path(steps: Sequence[Step], path: str) -> list[int]:
    """Return the indexes of the steps that write, delete or move `path` itself."""
    key = os.path.normcase(path)
    return [
        index
        for index, step in enumerate(steps)
        if not step.kind.endswith("_directory") and key in map(os.path.normcase, step.paths)
    ]
