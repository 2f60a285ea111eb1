"""SQL conditions on the `notes` table. User input is always a bound parameter."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..note_paths import normalize_key


class Condition(NamedTuple):
    sql: str
    parameters: tuple[Any, ...] = ()

    def negate(self) -> "Condition":
        return Condition(f"NOT ({self.sql})", self.parameters)


ALWAYS, NEVER = Condition("1"), Condition("0")


def join_conditions(conditions: Iterable[Condition], keyword: str = "AND") -> Condition:
    conditions = list(conditions)
    if len(conditions) <= 1:
        return conditions[0] if conditions else ALWAYS if keyword == "AND" else NEVER
    # A balanced tree stays under SQLite's limit on expression depth.
    middle = len(conditions) // 2
    left, right = (
        join_conditions(half, keyword) for half in (conditions[:middle], conditions[middle:])
    )
    return Condition(f"({left.sql}) {keyword} ({right.sql})", left.parameters + right.parameters)


def build_folder_condition(folder: str) -> Condition:
    """Select the files under `folder`, or the single file with that path."""
    key = normalize_key(folder)
    return Condition("instr(notes.key || '/', ?) = 1 OR notes.key = ?", (f"{key}/", f"{key}.md"))


def build_tag_condition(tag: str, *, declared_only: bool = False) -> Condition:
    """Select the notes with `tag` or a tag nested under it."""
    sql = "id IN (SELECT note FROM tags WHERE instr(key || '/', ?) = 1 AND is_declared >= ?)"
    return Condition(sql, (to_tag_prefix(tag), declared_only))


def to_tag_prefix(tag: str) -> str:
    return normalize_key(tag).strip("#/ ") + "/"
