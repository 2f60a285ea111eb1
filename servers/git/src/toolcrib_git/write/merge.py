"""Merge, rebase, cherry-pick and revert: the operations that can stop on a conflict."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from toolcrib_shared import ToolError

from ..formatting import join_lines
from ..read.changed_files import list_changed_paths, summarize_changes
from ..read.status import (
    WorkingTreeStatus,
    get_operation_in_progress,
    iter_conflict_lines,
    read_status,
)
from ..repo.repository import Repository, to_literal_pathspec
from .backup_refs import (
    back_up_files,
    back_up_tip,
    list_affected_paths,
    prepare_checkout,
)
from .rollback import roll_back_on_interruption
from .staging.commit import reject_secret_masks
from .staging.conflict_markers import reject_staged_markers

_GENERATED_COMMENT = re.compile(rb"\n(\S+) (?:Conflicts:|-+ >8 -+)\n(?=\1)")
_TODO_COMMIT = re.compile(r"^(?:[a-z]+|(?:merge|fixup) -[Cc]) ([0-9a-f]{4,64})\b", re.M)
_PROGRESS_LINE = re.compile(
    r"Auto-merging |Successfully rebased| (Date|Author): | \d+ files? changed"
    r"| (create|delete) mode | rename .*%\)$"
)


def merge_branch(
    repo: Repository, branch: str, mode: str | None = None, message: str | None = None
) -> str:
    commit, head = repo.resolve_commit(branch), repo.resolve_revision("HEAD")
    _require_no_operation_in_progress(repo)
    sides = [f"{head}...{commit}"] if head else [repo.get_empty_tree(), commit]
    paths = prepare_checkout(repo, list_affected_paths(repo, "diff", *sides))
    options = ["--no-edit", "--no-stat", *([f"--{mode}"] if mode else [])]
    if mode != "squash":  # Overrides branch.NAME.mergeOptions.
        options += ["--no-squash", "--commit"]
    if message:
        reject_secret_masks(message)
        options += ["--cleanup=verbatim", f"--message={message}"]
    # Pass the name, not the id: git builds the default message from it.
    with roll_back_on_interruption(repo, paths):
        result = _run_operation(repo, "merge", "--quiet", *options, branch)
    if mode == "squash" and (staged := summarize_changes(repo, head, "--cached")):
        return join_lines("Squashed into the index; git_commit is next.", staged)
    return result


def rebase_branch(repo: Repository, upstream: str, onto: str | None = None, *options: str) -> str:
    base, head = repo.resolve_commit(upstream), repo.resolve_commit("HEAD")
    new_base = repo.resolve_commit(onto) if onto else base
    _require_no_operation_in_progress(repo)
    paths = prepare_checkout(
        repo,
        list_affected_paths(repo, "diff", head, new_base),
        list_affected_paths(repo, "log", f"{base}..{head}"),
    )
    recovery_hint = back_up_tip(repo, head, "rebase")
    # --update-refs would rewrite branches that have no backup.
    options = ("--quiet", "--no-update-refs", "--no-fork-point", *options)
    with roll_back_on_interruption(repo, paths):
        result = _run_operation(repo, "rebase", *options, f"--onto={new_base}", base)
    return join_lines(result, recovery_hint if repo.resolve_revision("HEAD") != head else "")


def replay_commits(
    repo: Repository, command: str, commits: Sequence[str], mainline: int | None
) -> str:
    """Cherry-pick or revert `commits`, according to `command`."""
    if not commits:
        raise ToolError("Pass commits or action.")
    reverts = command == "revert"
    ids: list[str] = []
    for revision_range in map(repo.resolve_range, commits):
        order = [] if reverts else ["--reverse"]
        ids += (
            repo.git.read_output("rev-list", *order, revision_range, "--").split()
            if ".." in revision_range
            else [revision_range]
        )
    if not ids:
        raise ToolError("commits selects nothing. A..B is the commits in B that are not in A.")
    _require_no_operation_in_progress(repo)
    affected = list_affected_paths(repo, "log", "--no-walk", *ids, reverse=reverts)
    options = [f"--mainline={mainline}"] if mainline else []
    with roll_back_on_interruption(repo, prepare_checkout(repo, affected)):
        return _run_operation(repo, command, "--no-edit", *options, *ids)


def resume_operation(repo: Repository, command: str, action: str) -> str:
    """Continue, skip or abort the operation in progress."""
    if (current := get_operation_in_progress(repo)) != command:
        raise ToolError(f"No {command} is in progress." + (f" A {current} is." if current else ""))
    status = read_status(repo, untracked="no")
    if action == "continue":
        if status.conflicts:
            raise ToolError(join_lines(*iter_conflict_lines(repo, status)))
        reject_staged_markers(repo)
    paths, refs = _list_remaining_writes(repo, status)
    with roll_back_on_interruption(repo, paths, refs=refs):
        if action == "continue":
            return _continue_operation(repo, command, status)
        return _discard_step(repo, command, action, status)


def _list_remaining_writes(
    repo: Repository, status: WorkingTreeStatus
) -> tuple[list[str], list[str]]:
    """List the paths and the branches that finishing or aborting the operation may write."""

    def read_state(*names: str) -> str:
        paths = (Path(repo.layout.git_dir, name) for name in names)
        return "".join(os.fsdecode(path.read_bytes()) for path in paths if path.is_file())

    paths = [*list_changed_paths(status.staged), *status.conflicts]
    todo = read_state("rebase-merge/git-rebase-todo", "sequencer/todo")
    if commits := _TODO_COMMIT.findall(todo):
        options = ("--no-walk", "--ignore-missing")
        paths += list_affected_paths(repo, "log", *options, *commits).changed
    start_files = ("rebase-merge/orig-head", "rebase-apply/orig-head", "sequencer/head")
    for start in read_state(*start_files).split():
        paths += list_affected_paths(repo, "diff", "HEAD", start).changed
    head_names = read_state("rebase-merge/head-name", "rebase-apply/head-name").split("\n")
    return paths, [name for name in head_names if name.startswith("refs/")]


def _discard_step(repo: Repository, command: str, action: str, status: WorkingTreeStatus) -> str:
    """Skip or abort, after backing up the work on the conflict."""
    changed = dict.fromkeys([*status.differing_on_disk, *list_changed_paths(status.staged)])
    allowed, denied = repo.path_filter.partition_by_access(changed)
    if edited := _list_edits_at_risk(repo, command, status, denied):
        error_message = f"Only the user can {action} this, since it would discard edits."
        raise ToolError(
            join_lines(
                error_message, repo.path_filter.format_denied_notice(edited, "They cannot be saved")
            )
        )
    recovery_hint = back_up_files(repo, status, allowed, action)
    if action == "skip":
        return join_lines(_run_operation(repo, command, "--skip"), recovery_hint)
    if not recovery_hint and command != "merge":
        recovery_hint = back_up_tip(repo, repo.resolve_commit("HEAD"), action)
    output = repo.git.run(command, "--abort")
    return join_lines(
        f"Aborted the {command}. Back at {repo.describe_commit()}", recovery_hint, output
    )


def _list_edits_at_risk(
    repo: Repository, command: str, status: WorkingTreeStatus, names: list[str]
) -> list[str]:
    """List the `names` that were edited after the conflict and that an abort would reset."""
    if command != "rebase":  # Other aborts reset only the files that they changed.
        touched = {*status.conflicts, *list_changed_paths(status.staged)}
        names = [name for name in names if name in touched]
    if names and repo.resolve_revision("AUTO_MERGE"):
        return repo.git.read_nul_separated(
            "diff", "--name-only", "AUTO_MERGE", "--", *map(to_literal_pathspec, names)
        )
    return names


def _continue_operation(repo: Repository, command: str, status: WorkingTreeStatus) -> str:
    """Commit explicitly if needed: `--continue` drops message lines that look like comments."""
    before, output = repo.resolve_revision("HEAD"), ""
    message = b""
    with suppress(FileNotFoundError):
        message = _GENERATED_COMMENT.split(Path(repo.layout.git_dir, "MERGE_MSG").read_bytes())[0]
    is_squash = os.path.exists(os.path.join(repo.layout.git_dir, "rebase-merge", "current-fixups"))
    prefix = repo.config.get("core.commentstring") or repo.config.get("core.commentchar")
    has_comment = (
        b"\n" + os.fsencode(prefix if prefix not in ("", "auto") else "#") in b"\n" + message
    )
    if has_comment and not is_squash and (status.staged or command == "merge"):
        source = "--reuse-message=REBASE_HEAD" if command == "rebase" else "--file=-"
        output = repo.git.run("commit", "--quiet", "--cleanup=whitespace", source, stdin=message)
    if get_operation_in_progress(repo):
        return join_lines(_run_operation(repo, command, "--continue", since=before), output)
    return join_lines(_describe_head_change(repo, before), output)


def _require_no_operation_in_progress(repo: Repository) -> None:
    if get_operation_in_progress(repo):
        lines = iter_conflict_lines(repo, read_status(repo, untracked="no"))
        raise ToolError(join_lines("Nothing was changed.", *lines))


def _run_operation(repo: Repository, command: str, *arguments: str, since: str = "") -> str:
    before = since or repo.resolve_revision("HEAD")
    failed, output = repo.git.try_run(command, *arguments)
    if failed and "is now empty" in output:
        tool = "git_" + command.replace("-", "_")
        raise ToolError(f'This commit would change nothing here. Call {tool}(action="skip").')
    if failed and "is a merge but no -m option" in output and not get_operation_in_progress(repo):
        raise ToolError("The commit is a merge. Pass mainline, its parent number: usually 1.")
    status = read_status(repo, untracked="no")
    if status.conflicts or failed:
        # The index distinguishes a conflict from a failed hook.
        headline = (
            f"The {command} stopped." if status.conflicts else f"git {command} failed:\n{output}"
        )
        replaying = (
            repo.resolve_revision("REBASE_HEAD")
            if get_operation_in_progress(repo) == "rebase"
            else ""
        )
        replay_note = f"Replaying {repo.describe_commit(replaying)}" if replaying else ""
        raise ToolError(join_lines(headline, replay_note, *iter_conflict_lines(repo, status)))
    # The summary replaces git's progress lines; hook output is kept.
    hook_lines = [line for line in output.split("\n") if not _PROGRESS_LINE.match(line)]
    return join_lines(_describe_head_change(repo, before), *hook_lines)


def _describe_head_change(repo: Repository, before: str) -> str:
    if repo.resolve_revision("HEAD") == before:
        return f"Nothing new: still at {repo.describe_commit()}"
    branch = repo.get_branch() or "HEAD"
    return join_lines(
        f"{branch} is now at {repo.describe_commit()}", summarize_changes(repo, before)
    )
