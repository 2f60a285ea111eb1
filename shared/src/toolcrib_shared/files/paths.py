"""A validated path, and containment of paths."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """A validated path. It need not exist."""

    path: str
    """The absolute path, with symlinks resolved."""
    root: str
    display_path: str
    """The form used in results. `Gate.resolve` accepts it."""

    def __str__(self) -> str:
        return self.display_path

    @property
    def parts(self) -> list[str]:
        """The components below the root; empty for the root itself."""
        return [part for part in self.path[len(self.root) :].split(os.sep) if part]

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else "."


def is_subpath(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or is inside it, without resolving symlinks."""
    path, directory = os.path.normcase(path), os.path.normcase(directory)
    return path == directory or path.startswith(directory.rstrip(os.sep) + os.sep)
