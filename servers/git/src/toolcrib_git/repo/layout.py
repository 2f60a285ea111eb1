"""Locates a working tree's git directory, as `gitrepository-layout` specifies.

Asking git would add a process to every call. Bare repositories are deliberately not found: one
could consist of checked-in files, including hooks.
"""

import os
from pathlib import Path
from typing import NamedTuple


def is_repo_root(directory: str) -> bool:
    return os.path.exists(os.path.join(directory, ".git"))


def find_repo_root(directory: str) -> str | None:
    start = Path(os.path.abspath(os.path.expanduser(directory)))
    return next(filter(is_repo_root, map(str, (start, *start.parents))), None)


class RepositoryLayout(NamedTuple):
    repo_root: str
    git_dir: str
    common_dir: str

    @classmethod
    def from_root(cls, repo_root: str) -> "RepositoryLayout":
        git_dir = _read_path_file(repo_root, ".git", "gitdir: ") or os.path.realpath(
            os.path.join(repo_root, ".git")
        )
        return cls(repo_root, git_dir, _read_path_file(git_dir, "commondir") or git_dir)

    @property
    def main_root(self) -> str | None:
        """The main worktree's root, if this is a linked worktree."""
        parent, name = os.path.split(self.common_dir)
        return parent if name == ".git" and parent != self.repo_root else None

    @property
    def is_linked_worktree(self) -> bool:
        """Whether the repository's worktree records point back to this working tree."""
        is_listed = os.path.dirname(self.git_dir) == os.path.join(self.common_dir, "worktrees")
        return is_listed and _read_path_file(self.git_dir, "gitdir") == os.path.join(
            self.repo_root, ".git"
        )


def _read_path_file(directory: str, name: str, prefix: str = "") -> str | None:
    """Return the path stored in the file `name`, or None if there is no such file."""
    if not os.path.isfile(path := os.path.join(directory, name)):
        return None
    with open(path, "rb") as file:
        text = os.fsdecode(file.read(8192).partition(b"\0")[0].rstrip(b"\r\n"))
    return os.path.realpath(os.path.join(directory, text.removeprefix(prefix)))
