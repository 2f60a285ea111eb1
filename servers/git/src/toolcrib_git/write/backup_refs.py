"""Backs up work under `refs/toolcrib/` before an operation discards it."""

import os
import tempfile
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from toolcrib_shared import ToolError

from ..formatting import format_name_list, join_lines
from ..process.runner import GitRunner
from ..read.changed_files import list_changed_paths
from ..read.status import WorkingTreeStatus
from ..repo.layout import is_repo_root
from ..repo.repository import (
    BACKUP_REF_PREFIX,
    Repository,
    encode_nul_separated,
    to_literal_pathspec,
)

_BACKUP_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "toolcrib"), ("EMAIL", "toolcrib@localhost"))
}


def create_backup_ref(repo: Repository, object_id: str, reason: str) -> str:
    ref = f"{BACKUP_REF_PREFIX}/{time.strftime('%Y%m%d-%H%M%S')}-{reason}-{object_id[:7]}"
    repo.git.run("update-ref", ref, object_id)
    return ref


def back_up_tip(repo: Repository, commit: str, reason: str) -> str:
    """Back up the current branch's tip and return the recovery hint."""
    return f'To undo: git_reset(target="{create_backup_ref(repo, commit, reason)}", mode="hard").'


def update_index(git: GitRunner, names: Sequence[str]) -> str:
    """Stage `names`. `git add` would take time quadratic in their number."""
    present = {name: is_indexable(git.directory, name) for name in names}
    output = []
    for option, expected in (("--force-remove", False), ("--add", True)):
        if selected := [name for name in names if present[name] is expected]:
            arguments = ("update-index", option, "--replace", "-z", "--stdin")
            output.append(git.run(*arguments, stdin=encode_nul_separated(selected)))
    return join_lines(*output)


def is_indexable(repo_root: str, name: str) -> bool:
    """Return whether `name` is a file, symlink or submodule with no symlink as a parent."""
    path = os.path.join(repo_root, name)
    if not os.path.lexists(path) or any(
        os.path.islink(f"{repo_root}/{parent}") for parent in _list_parents(name)
    ):
        return False
    return os.path.islink(path) or not os.path.isdir(path) or is_repo_root(path)


def _list_parents(name: str) -> list[str]:
    return [name[:end] for end, character in enumerate(name) if character == "/"]


def back_up_files(
    repo: Repository, status: WorkingTreeStatus, on_disk: Sequence[str], reason: str
) -> str:
    """Back up the index and `on_disk` as a stash-like commit and return the recovery hint.

    `on_disk` must not contain denied files: a backup can be put on a branch and pushed.
    """
    if not (on_disk or status.staged):
        return ""
    head = repo.resolve_revision("HEAD")
    with tempfile.TemporaryDirectory() as directory:
        git = repo.git.with_env(GIT_INDEX_FILE=os.path.join(directory, "index"), **_BACKUP_IDENTITY)
        # A conflicted file has no stage 0 entry to back up.
        entries = [
            e
            for e in repo.git.read_nul_separated("ls-files", "--stage")
            if e.split("\t")[0][-1] == "0"
        ]
        git.run("update-index", "-z", "--index-info", stdin=encode_nul_separated(entries))

        def commit_index(message: str, *parents: str) -> str:
            options = [option for parent in parents if parent for option in ("-p", parent)]
            tree = git.read_output("write-tree", "--missing-ok")
            return git.read_output("commit-tree", "--no-gpg-sign", "-m", message, *options, tree)

        staged = commit_index(f"The index before {reason}", head)
        update_index(git, on_disk)
        ref = create_backup_ref(
            repo, commit_index(f"The files before {reason}", head, staged), reason
        )
    differs = set(list_changed_paths(status.staged)) & set(status.differing_on_disk)
    staged_hint = f" What was staged is in {ref}^{2 if head else 1}." if differs else ""
    return f'Saved first. To restore files: git_restore(paths, source="{ref}").{staged_hint}'


def find_untracked_collisions(repo: Repository, incoming_paths: Iterable[str]) -> list[str]:
    """List untracked files at `incoming_paths`. git silently overwrites ignored ones."""
    names = set(incoming_paths)
    directories = {parent for name in names for parent in _list_parents(name)}
    blocked = {name for name in directories if not _is_directory(repo, name)}
    occupied = {
        name for name in names | blocked if os.path.lexists(os.path.join(repo.repo_root, name))
    }
    # git does not look into a submodule before it replaces one, and would delete its edits.
    if repositories := [
        f"{name}/"
        for name in sorted(occupied | directories)
        if _is_directory(repo, name) and is_repo_root(os.path.join(repo.repo_root, name))
    ]:
        return repositories
    tracked = set(repo.git.read_nul_separated("ls-files")) if occupied else set()
    collisions = sorted(
        name for name in occupied if name not in tracked or _is_directory(repo, name)
    )
    batches = (
        map(to_literal_pathspec, collisions[start : start + 100])
        for start in range(0, len(collisions), 100)
    )
    return [
        name
        for batch in batches
        for name in repo.git.read_nul_separated("ls-files", "-o", "--", *batch)
    ]


def _is_directory(repo: Repository, name: str) -> bool:
    path = os.path.join(repo.repo_root, name)
    return os.path.isdir(path) and not os.path.islink(path)


def reject_untracked_collisions(repo: Repository, incoming_paths: Iterable[str]) -> None:
    if names := find_untracked_collisions(repo, incoming_paths):
        visible = format_name_list(name for name in names if not repo.path_filter.is_hidden(name))
        raise ToolError(
            "Nothing was changed: this would overwrite files that are untracked or ignored here. "
            f"Move them first{': ' if visible else '.'}{visible}"
        )


class AffectedPaths(NamedTuple):
    changed: list[str]
    incoming: list[str]
    """The files that are created, or that replace an entry of another type."""


def list_affected_paths(
    repo: Repository,
    command: str,
    *revisions: str,
    pathspecs: Sequence[str] = (),
    reverse: bool = False,
) -> AffectedPaths:
    """List the paths that applying the output of `git diff` or `git log` would write."""
    options = ["--raw", "--no-renames", "--ignore-submodules=dirty"]
    options += ["--format=", "--diff-merges=first-parent"] if command == "log" else []
    fields = repo.git.read_nul_separated(command, *options, *revisions, "--", *pathspecs)
    affected = AffectedPaths([], [])
    for details, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, _, _, status_code = details.lstrip("\n:").split()
        affected.changed.append(name)
        # A submodule's directory usually remains from an earlier checkout, and git reuses it.
        reuses_directory = (old_mode if reverse else new_mode) == "160000" and _is_directory(
            repo, name
        )
        if status_code in ("D" if reverse else "A", "T") and not reuses_directory:
            affected.incoming.append(name)
    return affected


def prepare_checkout(repo: Repository, *affected: AffectedPaths) -> list[str]:
    """Reject overwriting untracked files, and return every path that may be written."""
    reject_untracked_collisions(repo, (name for paths in affected for name in paths.incoming))
    return [name for paths in affected for name in paths.changed]
