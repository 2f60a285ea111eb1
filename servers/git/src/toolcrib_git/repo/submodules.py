"""Finds the submodules that git enters for a status, a diff or a fetch."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..formatting import format_name_notice
from ..process.runner import GitRunner
from .config import GitConfig
from .layout import RepositoryLayout, is_repo_root
from .repository import Repository

_GITLINK_ENTRY = re.compile(r"(?:^|\0)160000 [^\t]*\t([^\0]*)")
_GITLINK_MODE = (0o160000).to_bytes(4)


def iter_submodule_executables(git: GitRunner) -> Iterator[tuple[str, list[str]]]:
    """Yield the root and the executable config keys of each checked-out submodule, recursively."""
    if not _may_have_submodules(git.directory):
        return
    for name in _GITLINK_ENTRY.findall(git.read_output("ls-files", "--stage", "-z")):
        root = os.path.join(git.directory, name)
        if is_repo_root(root) and not os.path.islink(root):
            submodule_git = replace(git, directory=root)
            keys = GitConfig.from_git(submodule_git).list_executable_keys([root])
            yield root, keys
            if not keys:
                yield from iter_submodule_executables(submodule_git)


def _may_have_submodules(repo_root: str) -> bool:
    """Search the index for a gitlink's mode, which saves a process in most repositories."""
    git_dir = Path(RepositoryLayout.from_root(repo_root).git_dir)
    try:
        index = (git_dir / "index").read_bytes()
    except FileNotFoundError:
        return False
    return _GITLINK_MODE in index or any(git_dir.glob("sharedindex.*"))


def get_submodule_option(repo: Repository, ignored: str) -> tuple[str, str]:
    """Return the `--ignore-submodules` option for a read, and a notice if it hides changes.

    Checking a submodule's working tree would run the executables in its config.
    """
    submodules = [] if repo.trusted else iter_submodule_executables(repo.git)
    names = [os.path.relpath(root, repo.repo_root) for root, keys in submodules if keys]
    if not names:
        return f"--ignore-submodules={ignored}", ""
    label = "Submodules were not checked for edits; these configure executables (see --trust)"
    notice = format_name_notice(label, (n for n in names if not repo.path_filter.is_hidden(n)))
    return "--ignore-submodules=dirty", f"[{notice or 'Submodules were not checked for edits.'}]"
