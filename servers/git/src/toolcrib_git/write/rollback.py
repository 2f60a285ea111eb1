"""Restores the previous state when a command that writes several files is interrupted.

git has no transaction for the working tree: a terminated checkout leaves files of both commits,
and a terminated rebase can skip the commit that it was applying.
"""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from toolcrib_shared import CallCancelled, ToolError, checkpoint, run_uncancellable

from ..formatting import join_lines
from ..process.runner import IndexLockedError
from ..process.supervisor import CommandInterruptedError
from ..read.status import WorkingTreeStatus
from ..repo.environment import build_read_environment
from ..repo.locks import wait_for_index_lock
from ..repo.repository import Repository, encode_nul_separated
from .backup_refs import back_up_files, is_indexable

_MIN_ROLLBACK_TIMEOUT_SECONDS = 60
_STATE_FILES = (
    *("rebase-merge", "rebase-apply", "sequencer"),
    *("MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_RR", "SQUASH_MSG"),
)
_PSEUDOREFS = (
    *("ORIG_HEAD", "AUTO_MERGE", "MERGE_AUTOSTASH"),
    *("REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"),
)


@contextmanager
def roll_back_on_interruption(
    repo: Repository,
    paths: Iterable[str] | None,
    *,
    refs: Sequence[str] = (),
    is_complete: Callable[[], bool] = lambda: False,
) -> Iterator[None]:
    """Restore HEAD, `refs`, the index and the working tree if the block is interrupted.

    `paths` are the files that the block may write, or None if it does not write the working tree.
    Nothing is restored if `is_complete` returns true after the interruption.
    """
    if not wait_for_index_lock(repo.layout.git_dir):
        raise IndexLockedError
    with tempfile.TemporaryDirectory() as directory:
        snapshot = _Snapshot(repo, Path(directory), paths, refs)
        checkpoint()
        try:
            yield
        except (CallCancelled, CommandInterruptedError) as error:
            if run_uncancellable(is_complete):
                outcome = "The operation itself had already completed."
            else:
                outcome = run_uncancellable(snapshot.restore, error)
            if isinstance(error, CommandInterruptedError):
                raise CommandInterruptedError(error.reason, outcome, code=error.code) from None
            raise


@contextmanager
def remove_on_interruption(directory: str) -> Iterator[None]:
    """Remove a partial clone. git does that itself only until it starts the checkout."""
    existed = os.path.lexists(directory)
    was_empty = not existed or (os.path.isdir(directory) and not os.listdir(directory))
    try:
        yield
    except (CallCancelled, CommandInterruptedError):
        if was_empty:
            shutil.rmtree(directory, ignore_errors=True)
            if existed:
                os.makedirs(directory, exist_ok=True)
        raise


class _Snapshot:
    """Copies of everything that the repository's objects could not reproduce."""

    def __init__(
        self, repo: Repository, directory: Path, paths: Iterable[str] | None, refs: Sequence[str]
    ) -> None:
        env = build_read_environment(dict(repo.git.env), repo.config, ())  # No hooks.
        git = replace(repo.git, env=env)
        if paths is not None:  # Otherwise a file that was only touched would have to be copied.
            git.try_run("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
        self._repo = replace(repo, git=git.as_uninterruptible(_MIN_ROLLBACK_TIMEOUT_SECONDS))
        self._directory, self._git_dir = directory, Path(repo.layout.git_dir)
        self._branch = repo.git.read_output("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
        self._ref_names = [self._branch or "HEAD", *refs, *_PSEUDOREFS]
        self._refs = self._read_refs()
        for name in ("index", *_STATE_FILES):
            _copy_if_present(self._git_dir / name, directory / name)
        self._paths = None if paths is None else set(paths)
        if self._paths is not None:
            self._entries = self._read_index()
            modified = self._list_modified_files()
            self._paths |= modified
            # Other tags mark conflicts and files that git does not compare with the index.
            self._clean_files = {
                entry.partition("\t")[2] for entry in self._entries if entry[0] == "H"
            } - modified
            self._copies = self._filter_files(self._paths - self._clean_files)
            for index, name in enumerate(self._copies):
                _copy_if_present(Path(repo.repo_root, name), directory / str(index))

    def restore(self, cause: BaseException) -> str:
        """Restore the snapshot and describe the outcome."""
        try:
            if not wait_for_index_lock(str(self._git_dir)):
                if isinstance(cause, IndexLockedError):
                    raise cause
                # A process that had to be killed could not remove its lock.
                (self._git_dir / "index.lock").unlink()
            paths = self._paths
            if paths is not None:  # Includes the files that directory rename detection moved.
                paths |= {entry.partition("\t")[2] for entry in self._entries ^ self._read_index()}
            self._restore_index()
            changed = set() if paths is None else self._find_changed_paths(paths)
            recovery_hint = self._back_up_files(self._filter_files(changed))
            self._restore_refs()
            for name in _STATE_FILES:
                shutil.rmtree(self._git_dir / name, ignore_errors=True)
                (self._git_dir / name).unlink(missing_ok=True)
                _copy_if_present(self._directory / name, self._git_dir / name)
            if changed:
                self._restore_files(changed)
        except (ToolError, OSError) as error:
            copy_directory = tempfile.mkdtemp(prefix="toolcrib-git-")
            for index, name in enumerate(self._copies if self._paths is not None else []):
                _copy_if_present(self._directory / str(index), Path(copy_directory, name))
            return (
                f"Restoring the previous state failed ({error}). The files with uncommitted "
                f"changes were copied to {copy_directory}. Call git_status for the current state."
            )
        return join_lines("The previous state was restored.", recovery_hint)

    def _read_refs(self) -> dict[str, str]:
        git, names = self._repo.git, self._ref_names
        if (self._git_dir / "rebase-merge").exists():  # The labels of --rebase-merges.
            labels = git.read_output("for-each-ref", "--format=%(refname)", "refs/rewritten")
            names = [*names, *labels.split()]
        stdin = os.fsencode("".join(f"{name}\n" for name in names))
        lines = git.read_output("cat-file", "--batch-check=%(objectname)", stdin=stdin).split("\n")
        return {name: line for name, line in zip(names, lines, strict=True) if " " not in line}

    def _read_index(self) -> set[str]:
        return set(self._repo.git.read_nul_separated("ls-files", "-v", "--stage"))

    def _list_modified_files(self) -> set[str]:
        """List the files whose stat data differs from the index. No filter has to run."""
        options = ("--name-only", "--ignore-submodules=dirty")
        return set(self._repo.git.read_nul_separated("diff-files", *options))

    def _filter_files(self, names: Iterable[str]) -> list[str]:
        """Return the `names` that exist as a regular file or a symlink."""
        root = self._repo.repo_root
        paths = ((name, f"{root}/{name}") for name in names if is_indexable(root, name))
        return [name for name, path in paths if os.path.islink(path) or os.path.isfile(path)]

    def _restore_index(self) -> None:
        if not (self._directory / "index").exists():
            (self._git_dir / "index").unlink(missing_ok=True)
            return
        lock_path = self._git_dir / "index.lock"
        lock_path.touch(exist_ok=False)
        shutil.copy2(self._directory / "index", lock_path)  # git compares the index's mtime.
        lock_path.replace(self._git_dir / "index")

    def _find_changed_paths(self, paths: set[str]) -> set[str]:
        """Return the `paths` that may differ from the snapshot. Restore the index first."""
        unchanged = (self._clean_files - self._list_modified_files()) | {
            name
            for index, name in enumerate(self._copies)
            if _has_same_content(Path(self._repo.repo_root, name), self._directory / str(index))
        }
        return paths - unchanged

    def _restore_files(self, changed: set[str]) -> None:
        root = Path(self._repo.repo_root)
        for name in self._filter_files(changed):
            (root / name).unlink()
        for name in changed - self._clean_files:
            directory = root / name if (root / name).is_dir() else (root / name).parent
            if directory.resolve() == directory:
                with suppress(OSError):  # Only empty directories are removed.
                    os.removedirs(directory)
        for index, name in enumerate(self._copies):
            if name in changed:
                _copy_if_present(self._directory / str(index), root / name)
        names = sorted(changed & self._clean_files)
        filtered = self._repo.read_attribute("filter", names)
        # A filter may have caused the interruption, so its files must not block the others.
        for group in ([name for name in names if name not in filtered], list(filtered)):
            arguments = ("checkout-index", "--force", "--index", "-z", "--stdin")
            self._repo.git.run(*arguments, stdin=encode_nul_separated(group))

    def _back_up_files(self, names: Sequence[str]) -> str:
        """Back up the files to replace, since the user may have edited one in the meantime."""
        # Running a filter could hang again, and its input must not be stored unfiltered.
        filtered = self._repo.read_attribute("filter", names)
        unfiltered = [name for name in names if name not in filtered]
        allowed = self._repo.path_filter.partition_by_access(unfiltered)[0]
        if not back_up_files(self._repo, WorkingTreeStatus(), allowed, "rollback"):
            return ""
        return 'The files that it replaced are listed by git_list(kind="saved").'

    def _restore_refs(self) -> None:
        git, current = self._repo.git, self._read_refs()
        update_ref = ("update-ref", "--no-deref", "-m", "toolcrib: roll back")
        if (
            self._branch
            and git.read_output("symbolic-ref", "-q", "HEAD", ok=(0, 1)) != self._branch
        ):
            git.run("symbolic-ref", "HEAD", self._branch)
        for name in current.keys() - self._refs.keys():
            git.run(*update_ref, "-d", name)
        for name, object_id in self._refs.items():
            # A rebase that completed has attached HEAD, so a detached one is always rewritten.
            if name == "HEAD" or current.get(name) != object_id:
                git.run(*update_ref, name, object_id)


def _copy_if_present(source: Path, destination: Path) -> None:
    if not os.path.lexists(source):
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, destination, symlinks=True)
    else:
        shutil.copy2(source, destination, follow_symlinks=False)


def _has_same_content(path: Path, copy: Path) -> bool:
    if path.is_symlink() or copy.is_symlink() or not path.is_file():
        return False
    return path.stat().st_mode == copy.stat().st_mode and filecmp.cmp(path, copy, shallow=False)
