"""Restore and reset. Discarded content is backed up; denied files are not modified."""

from collections.abc import Sequence

from toolcrib_shared import ToolError, count

from ..formatting import format_name_list, join_lines
from ..read.changed_files import list_changed_paths
from ..read.status import WorkingTreeStatus, read_status
from ..repo.pathspecs import select_paths
from ..repo.repository import Repository, to_exclude_pathspecs
from .backup_refs import (
    AffectedPaths,
    back_up_files,
    back_up_tip,
    create_backup_ref,
    find_untracked_collisions,
    list_affected_paths,
)
from .rollback import roll_back_on_interruption


def _list_files_at_risk(
    repo: Repository, status: WorkingTreeStatus, source: str | None, pathspecs: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the allowed and the denied files that a checkout of `source` could overwrite."""
    names = [*status.differing_on_disk, *list_changed_paths(status.staged)]
    # Status does not look at files marked assume-unchanged, but a checkout overwrites them.
    names += [
        tag[2:]
        for tag in repo.git.read_nul_separated("ls-files", "-v", "--", *pathspecs)
        if tag[0] == "h"
    ]
    incoming_paths = status.deleted
    if source:
        incoming_paths += _list_checkout_paths(repo, source, pathspecs).incoming
    names += find_untracked_collisions(repo, incoming_paths)
    if nested := [name for name in names if name.endswith("/")]:
        raise ToolError(
            f"Nothing was changed: this would overwrite the repository {format_name_list(nested)}"
        )
    return repo.path_filter.partition_by_access(dict.fromkeys(names))


def _list_checkout_paths(repo: Repository, commit: str, pathspecs: Sequence[str]) -> AffectedPaths:
    return list_affected_paths(repo, "diff", "--cached", commit, pathspecs=pathspecs, reverse=True)


def restore_files(
    repo: Repository, paths: Sequence[str], source: str | None, *, staged: bool
) -> str:
    if not paths:
        raise ToolError('paths is empty. Pass the paths to restore, or ["."] for all.')
    commit = repo.resolve_commit(source or "HEAD") if source or staged else None
    selection = select_paths(repo, paths, [commit] if commit else [])
    pathspecs = selection.pathspecs
    status = read_status(repo, pathspecs, untracked="no")
    allowed, denied = _list_files_at_risk(repo, status, commit, pathspecs)
    sides = [commit] if commit else []
    differing = repo.git.read_nul_separated(
        "diff", "--name-only", "--no-renames", "--ignore-submodules=all", *sides, "--", *pathspecs
    )
    restored, also_denied = repo.path_filter.partition_by_access(
        dict.fromkeys([*differing, *(allowed if staged else [])])
    )
    denied = list(dict.fromkeys(denied + also_denied))
    denied_notice = join_lines(
        repo.path_filter.format_denied_notice(denied, "Not modified"), selection.notice
    )
    if not (restored or allowed):
        return join_lines("Nothing to restore: no tracked file there differs.", denied_notice)
    recovery_hint = back_up_files(repo, status, allowed, "restore") if allowed else ""
    options = [
        "--worktree",
        *(["--staged"] if staged else []),
        *(f"--source={side}" for side in sides),
    ]
    changed = _list_checkout_paths(repo, commit, pathspecs).changed if commit else []
    with roll_back_on_interruption(repo, [*restored, *allowed, *changed]):
        output = repo.git.run("restore", *options, "--", *pathspecs, *to_exclude_pathspecs(denied))
    names = restored or allowed
    headline = (
        f"Restored {count(len(names), 'file')} from {source or ('HEAD' if staged else 'the index')}"
    )
    return join_lines(
        f"{headline}: {format_name_list(names)}", denied_notice, recovery_hint, output
    )


def reset_head(repo: Repository, mode: str, target: str | None, paths: Sequence[str]) -> str:
    if paths and (mode != "mixed" or target):
        raise ToolError("paths only unstages. To change the files themselves, use git_restore.")
    selection = select_paths(repo, paths)
    pathspecs, head = selection.pathspecs, repo.resolve_revision("HEAD")
    commit = repo.resolve_commit(target or "HEAD") if target or mode != "mixed" else head
    status = read_status(repo, pathspecs, untracked="no")
    moves = bool(head) and commit != head
    if mode == "hard":
        notes = _reset_hard(repo, status, commit, back_up_tip(repo, head, "reset") if moves else "")
        return join_lines(f"Reset to {repo.describe_commit()}", notes)
    recovery_hint = ""
    if mode == "mixed" and set(list_changed_paths(status.staged)) & set(status.differing_on_disk):
        on_disk = repo.path_filter.partition_by_access(status.differing_on_disk)[0]
        recovery_hint = back_up_files(repo, status, on_disk, "reset")
    if not target and mode == "mixed":
        # With a pathspec, git keeps the state of a merge in progress.
        names = [
            name
            for name in list_changed_paths(status.staged)
            if not repo.path_filter.is_hidden(name)
        ]
        output = repo.git.run("reset", "--quiet", "--", *(pathspecs or ["."])) if names else ""
        headline = f"Unstaged {count(len(names), 'file')}: {format_name_list(names)}"
        return join_lines(
            headline if names else "Nothing is staged.", selection.notice, recovery_hint, output
        )
    if moves:
        ref = create_backup_ref(repo, head, "reset")
        recovery_hint = join_lines(
            f'To undo: git_reset(target="{ref}", mode="{mode}").', recovery_hint
        )
    with roll_back_on_interruption(repo, None):
        output = repo.git.run("reset", "--quiet", f"--{mode}", commit, "--")
    return join_lines(
        f"Reset to {repo.describe_commit()}",
        "The working tree is unchanged.",
        recovery_hint,
        output,
    )


def _reset_hard(
    repo: Repository, status: WorkingTreeStatus, commit: str, recovery_hint: str
) -> str:
    allowed, denied = _list_files_at_risk(repo, status, commit, [])
    saved = back_up_files(repo, status, allowed, "reset")
    paths = [*allowed, *_list_checkout_paths(repo, commit, []).changed]
    with roll_back_on_interruption(repo, paths):
        if denied:
            options = ("--staged", "--worktree", f"--source={commit}")
            repo.git.run("restore", *options, "--", ".", *to_exclude_pathspecs(denied))
        output = repo.git.run("reset", "--quiet", "--mixed" if denied else "--hard", commit, "--")
    return join_lines(
        repo.path_filter.format_denied_notice(denied, "Not modified"), recovery_hint, saved, output
    )
