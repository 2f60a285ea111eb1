"""Adds and removes linked worktrees."""

import os
from pathlib import Path

from toolcrib_shared import CallCancelled, NotFound, ToolError
from toolcrib_shared.files import printable

from ..formatting import format_name_list, join_lines
from ..process.supervisor import CommandInterruptedError
from ..read.refs import iter_worktree_records
from ..repo.layout import RepositoryLayout, is_repo_root
from ..repo.repository import Repository
from ..state import RepositoryManager
from .branches import back_up_if_unreachable
from .clone import require_deny_rules_cover_copy

_CONTAINER_LOCK_REASON = "created in a toolcrib container"


def add_worktree(repo: Repository, path: str, branch: str | None, base: str | None) -> str:
    repo_root = _resolve_worktree_path(repo, path)
    require_deny_rules_cover_copy(repo, repo_root)
    if not branch:
        arguments = ["--detach", "--", repo_root, repo.resolve_commit(base or "HEAD")]
    elif not base and _has_local_or_remote_branch(repo, repo.validate_ref_name(branch)):
        arguments = ["--", repo_root, branch]
    else:
        arguments = [
            "-b",
            repo.validate_ref_name(branch),
            "--",
            repo_root,
            repo.resolve_commit(base or "HEAD"),
        ]
    is_new_branch = branch and not repo.resolve_revision(f"refs/heads/{branch}")
    # The host may know the worktree by another path, and would then prune it as missing.
    options = ["--lock", f"--reason={_CONTAINER_LOCK_REASON}"] if repo.in_container else []
    try:
        output = repo.git.run("worktree", "add", "--quiet", *options, *arguments)
    except (CallCancelled, CommandInterruptedError):
        # git removes a partial worktree, but not the branch that it created first.
        if branch and is_new_branch and not is_repo_root(repo_root):
            repo.git.as_uninterruptible().try_run("branch", "--delete", "--force", branch)
        raise
    finally:
        if repo.in_container and os.path.isfile(os.path.join(repo_root, ".git")):
            _make_git_link_relative(repo_root)
    return join_lines(
        f"Created the worktree {printable(repo_root)}, on {branch or 'a detached HEAD'}.", output
    )


def _make_git_link_relative(worktree_root: str) -> None:
    """Make the worktree usable at any mount point. `--relative-paths` would need git 2.48."""
    git_dir = RepositoryLayout.from_root(worktree_root).git_dir
    link = f"gitdir: {os.path.relpath(git_dir, worktree_root)}\n"
    Path(worktree_root, ".git").write_bytes(os.fsencode(link))


def _has_local_or_remote_branch(repo: Repository, branch: str) -> bool:
    refs = (f"refs/heads/{branch}", f"refs/remotes/*/{branch}")
    return bool(repo.git.read_output("for-each-ref", "--count=1", *refs))


def remove_worktree(manager: RepositoryManager, repo: Repository, path: str) -> str:
    repo_root = _resolve_worktree_path(repo, path)
    worktrees = {
        os.path.realpath(fields["worktree"]): fields for fields in iter_worktree_records(repo)
    }
    if repo_root not in list(worktrees)[1:]:
        raise NotFound(
            f'{printable(repo_root)} is not a linked worktree. See git_worktree(action="list").'
        )
    if os.path.isdir(repo_root):
        _require_clean_worktree(manager.open_for_read(repo_root))
    note = (
        back_up_if_unreachable(repo, worktrees[repo_root]["HEAD"])
        if "detached" in worktrees[repo_root]
        else ""
    )
    git = repo.git.as_uninterruptible()
    if worktrees[repo_root].get("locked") == _CONTAINER_LOCK_REASON:
        git.run("worktree", "unlock", "--", repo_root)
    output = git.run("worktree", "remove", "--", repo_root)
    return join_lines(f"Removed the worktree {printable(repo_root)}.", note, output)


def _require_clean_worktree(worktree: Repository) -> None:
    """Reject removal if any file would be lost: git deletes ignored files such as .env."""
    options = ("--porcelain", "--no-renames", "--ignored", "-unormal", "--ignore-submodules=dirty")
    names = [record[3:] for record in worktree.git.read_nul_separated("status", *options)]
    # Status does not compare files marked assume-unchanged, as core.ignoreStat marks all.
    names += [tag[2:] for tag in worktree.git.read_nul_separated("ls-files", "-v") if tag[0] == "h"]
    if names:
        visible = format_name_list(
            name for name in names if not worktree.path_filter.is_hidden(name)
        )
        raise ToolError(
            "Nothing was removed: it has changed, untracked, ignored or assume-unchanged files. "
            f"Commit, move or delete them first{': ' if visible else '.'}{visible}"
        )


def _resolve_worktree_path(repo: Repository, path: str) -> str:
    return repo.gate.resolve(
        os.path.join(repo.repo_root, os.path.expanduser(path)), write=True
    ).path
