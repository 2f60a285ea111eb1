"""The steps of a change, each of which contains enough to be reversed."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal

StepKind = Literal[
    "write", "delete", "append", "truncate", "move", "create_directory", "remove_directory"
]
ANY_CONTENT = "*"
"""A digest that matches every file."""


@dataclass(slots=True)
class Step:
    kind: StepKind
    path: str
    destination: str = ""
    saved_content: bytes | None = None
    """The previous content, or None if there was no file. For append and truncate, the suffix."""
    new_content: bytes = b""
    """What a write stores. The journal contains only its digest."""
    digest: str | None = None
    """Identifies the file after a write or a move."""
    mode: int | None = None
    offset: int = 0
    """Where the suffix of an append or truncate starts."""
    is_existing: bool = False
    """Whether `saved_content` is set, which a step read without its content cannot tell."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, self.destination) if self.kind == "move" else (self.path,)


def compute_digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def build_write_step(path: str, old: bytes | None, new: bytes | None, mode: int | None) -> Step:
    """Build the step that replaces `old` with `new`, where None means that there is no file."""
    return Step(
        "delete" if new is None else "write",
        path,
        saved_content=old,
        new_content=new or b"",
        digest=compute_digest(new),
        mode=mode,
        is_existing=old is not None,
    )


def invert_step(step: Step) -> Step:
    """Invert a step other than a write or delete, whose inverse depends on the current content."""
    if step.kind == "move":
        return replace(step, path=step.destination, destination=step.path)
    inverses: dict[StepKind, StepKind] = {
        "append": "truncate",
        "truncate": "append",
        "create_directory": "remove_directory",
        "remove_directory": "create_directory",
    }
    return replace(step, kind=inverses[step.kind])
