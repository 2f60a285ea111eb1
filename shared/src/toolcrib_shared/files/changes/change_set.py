"""The description of a change to several files, and the results of applying one."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ..paths import Place


class WriteRequest(NamedTuple):
    path: Place
    content: bytes
    expected: bytes | None


class DeleteRequest(NamedTuple):
    path: Place


class MoveRequest(NamedTuple):
    path: Place
    destination: Place


@dataclass
class ChangeSet:
    """Writes, deletions and moves that `Writer.apply` performs in order, entirely or not at all.

    Writes and deletions name files by their paths before the set, so add them before the moves.
    """

    description: str
    requests: list[WriteRequest | DeleteRequest | MoveRequest] = field(default_factory=list)

    def write(self, path: Place, content: bytes, *, expected: bytes | None) -> None:
        """Replace a file that must contain `expected`, or create one if that is None."""
        self.requests.append(WriteRequest(path, content, expected))

    def delete(self, path: Place) -> None:
        """Move a regular file to the trash."""
        self.requests.append(DeleteRequest(path))

    def move(self, source: Place, destination: Place) -> None:
        """Move a file, symlink or directory, creating missing parents. It never overwrites."""
        self.requests.append(MoveRequest(source, destination))

    @property
    def paths(self) -> list[Place]:
        return [value for request in self.requests for value in request if isinstance(value, Place)]


class AppliedChange(NamedTuple):
    change_id: str | None
    """None if the set changed nothing."""
    notices: list[str]
    """Lines for the result, such as what a move to another file system left behind."""
    trash_locations: list[str]


class Deletion(NamedTuple):
    location: str
    """Where the item is in the trash."""
    change_id: str | None
    """None for a directory, a symlink or a very large file, which only the user can restore."""


class Change(NamedTuple):
    """A change that can be undone."""

    change_id: str
    timestamp: datetime
    description: str
    paths: list[Place]
