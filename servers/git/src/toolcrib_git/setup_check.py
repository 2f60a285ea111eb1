"""The `--check` command."""

import os
import re

from toolcrib_shared import ToolError
from toolcrib_shared.files import Writer, is_subpath, printable

from .state import RepositoryManager
from .write.staging.config_check import MISSING_IGNORE_FILE_REASON, can_see_ignore_file

_MIN_GIT_VERSION = (2, 39)


def check_setup(manager: RepositoryManager) -> list[str]:
    manager.gate.require_roots_exist()
    version = manager.create_runner(os.curdir).read_output("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _MIN_GIT_VERSION:
        raise ToolError(f"Found {version}. Install git 2.39 or later.")
    repo_roots = manager.list_repositories()
    for root in manager.gate.roots:
        if not any(is_subpath(repo_root, root) for repo_root in repo_roots):
            raise ToolError(
                f"There is no git repository in {printable(root)}. Correct the path, use "
                "--repository for a directory inside a repository, or run git init there."
            )
    if not manager.read_only:
        Writer(manager.gate).require_writable()
    return [version, *(_check_repository(manager, repo_root) for repo_root in repo_roots)]


def _check_repository(manager: RepositoryManager, repo_root: str) -> str:
    try:
        repo = manager.open_for_read(repo_root)
        summary = f"{printable(repo_root)}: on {repo.get_branch() or 'a detached HEAD'}"
    except ToolError as error:
        if repo_root in manager.gate.roots:
            raise
        return f"{printable(repo_root)}: {error}"  # The directory's other repositories work.
    if manager.read_only:
        return summary
    for directory in dict.fromkeys(repo.layout):
        if not os.access(directory, os.W_OK):
            raise ToolError(
                f"{printable(directory)} is not writable. Run the server as its owner, or pass "
                "--read-only."
            )
    if any(repo.git.try_run("var", f"GIT_{role}_IDENT").failed for role in ("AUTHOR", "COMMITTER")):
        raise ToolError(
            f"Commits in {printable(repo_root)} would have no author. Set user.name and "
            "user.email in git's config or with --git-config, or pass --read-only."
        )
    if repo.in_container and not can_see_ignore_file(repo):
        raise ToolError(f"New files cannot be staged: {MISSING_IGNORE_FILE_REASON}")
    executable_keys = ", ".join(manager.list_untrusted_keys(repo))
    return summary + (f"; writing needs --trust, for {executable_keys}" if executable_keys else "")
