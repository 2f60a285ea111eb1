"""Pushes, applies and drops stashes."""

from collections.abc import Sequence
from dataclasses import replace

from toolcrib_shared import CallCancelled, NotFound, ToolError, count

from ..formatting import format_name_list, join_lines
from ..process.supervisor import CommandInterruptedError
from ..read.changed_files import list_changed_paths
from ..read.status import iter_conflict_lines, read_status
from ..repo.pathspecs import select_paths
from ..repo.repository import Repository, to_exclude_pathspecs
from .backup_refs import (
    create_backup_ref,
    list_affected_paths,
    prepare_checkout,
    reject_untracked_collisions,
)
from .rollback import roll_back_on_interruption
from .staging.config_check import require_staging_config


def push_stash(
    repo: Repository, message: str | None, paths: Sequence[str], *, untracked: bool
) -> str:
    selection = select_paths(repo, paths)
    pathspecs = selection.pathspecs
    status = read_status(repo, pathspecs, untracked="all" if untracked else "no")
    if status.conflicts:
        raise ToolError(join_lines("Nothing was stashed.", *iter_conflict_lines(repo, status)))
    untracked_names = set(status.untracked)
    changed = [*list_changed_paths(status.staged), *status.differing_on_disk, *status.untracked]
    allowed, denied = repo.path_filter.partition_by_access(
        name for name in dict.fromkeys(changed) if name[-1] != "/"
    )
    denied_notice = join_lines(
        repo.path_filter.format_denied_notice(denied, "Not stashed"), selection.notice
    )
    if not allowed:
        hint = "" if untracked else " New files need include_untracked."
        return join_lines(f"Nothing to stash.{hint}", denied_notice)
    if not untracked:  # git restores a deleted file even over a directory of that name.
        reject_untracked_collisions(repo, status.deleted)
    require_staging_config(repo, allowed, [name for name in allowed if name in untracked_names])
    options = ["--include-untracked"] if untracked else []
    options += [f"--message={message}"] if message else []
    scope = [*(pathspecs or ["."]), *to_exclude_pathspecs(denied)] if denied else pathspecs
    previous_stash = repo.resolve_revision("refs/stash")
    try:
        with roll_back_on_interruption(repo, allowed):
            output = repo.git.run("stash", "push", "--quiet", *options, "--", *scope)
    except (CallCancelled, CommandInterruptedError):
        # git stores the entry before it resets the files.
        repo = replace(repo, git=repo.git.as_uninterruptible())
        if (new_stash := repo.resolve_revision("refs/stash")) != previous_stash:
            create_backup_ref(repo, new_stash, "stash")
            repo.git.run("stash", "drop", "--quiet")
        raise
    headline = f"Stashed {count(len(allowed), 'file')} as stash@{{0}}: {format_name_list(allowed)}"
    return join_lines(headline, denied_notice, output)


def apply_or_drop_stash(repo: Repository, action: str, stash: str) -> str:
    """Apply, pop or drop `stash`, which may be the backup ref of a dropped stash."""
    stash = f"stash@{{{stash}}}" if stash.isdecimal() else stash
    if not (commit := repo.resolve_revision(f"{stash}^{{commit}}")):
        raise NotFound(f'There is no {stash}. See git_stash(action="list").')
    if action == "drop":
        ref = create_backup_ref(repo, commit, "stash")
        repo.git.as_uninterruptible().run("stash", "drop", "--quiet", stash)
        return f'Dropped {stash}. To restore it: git_stash(action="apply", stash="{ref}").'
    paths = prepare_checkout(repo, list_affected_paths(repo, "diff", f"{commit}^", commit))
    if untracked_commit := repo.resolve_revision(f"{commit}^3"):
        paths += repo.git.read_nul_separated("ls-tree", "-r", "--name-only", untracked_commit)

    def is_dropped() -> bool:
        return repo.resolve_revision(f"{stash}^{{commit}}") != commit

    with roll_back_on_interruption(repo, paths, is_complete=is_dropped):
        failed, output = repo.git.try_run("stash", action, "--quiet", stash)
    if failed:
        conflicts = list(iter_conflict_lines(repo, read_status(repo, untracked="no")))
        raise ToolError(
            join_lines(f"{stash} did not apply cleanly, and is kept.", *conflicts or [output])
        )
    return join_lines(
        f"Applied {'and dropped ' if action == 'pop' else ''}{stash} ({commit[:9]}).", output
    )
