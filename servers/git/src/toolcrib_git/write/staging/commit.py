"""Staging and committing."""

from collections.abc import Sequence
from contextlib import nullcontext

from toolcrib_shared import ToolError, count, restore_secrets

from ...formatting import format_name_list, format_name_notice, join_lines
from ...process.runner import encode_argument
from ...read.changed_files import summarize_changes
from ...read.status import iter_conflict_lines, read_status
from ...repo.pathspecs import select_paths
from ...repo.repository import Repository
from ..backup_refs import create_backup_ref, update_index
from ..rollback import roll_back_on_interruption
from .committed_secrets import format_committed_secrets
from .config_check import require_staging_config
from .conflict_markers import list_staged_files_with_markers, reject_staged_markers


def encode_message(message: str) -> bytes:
    """Encode `message` verbatim with a final newline, which line-based hooks need."""
    if not message.strip():
        raise ToolError("message must not be empty.")
    reject_secret_masks(message)
    return encode_argument(message.removesuffix("\n") + "\n")


def reject_secret_masks(message: str) -> None:
    """Reject a message that contains the mask of a secret, which only a result can contain."""
    restore_secrets(message, "")


def stage_files(repo: Repository, paths: Sequence[str]) -> str:
    if not paths:
        raise ToolError('files is empty. Pass the paths to stage, or ["."] for all.')
    selection = select_paths(repo, paths)
    status = read_status(repo, selection.pathspecs)
    nested = [name for name in status.untracked if name.endswith("/")]
    files = [name for name in status.untracked if not name.endswith("/")]
    allowed, denied = repo.path_filter.partition_by_access([*status.differing_on_disk, *files])
    require_staging_config(repo, allowed, sorted(set(files).intersection(allowed)))
    # Removals are a separate command, so staging both is not atomic.
    with roll_back_on_interruption(repo, None) if status.deleted else nullcontext():
        output = update_index(repo.git, allowed)
    marked = list_staged_files_with_markers(repo) if status.conflicts else []
    marked = [name for name in marked if not repo.path_filter.is_hidden(name)]
    ignored = _list_ignored(repo, selection.literal_paths)
    nested = [name for name in nested if not repo.path_filter.is_hidden(name)]
    skipped_notice = join_lines(
        repo.path_filter.format_denied_notice(denied, "Not staged"),
        format_name_notice("Not staged, as .gitignore excludes them", ignored),
        format_name_notice("Not staged, as they are nested repositories", nested),
    )
    if skipped_notice and not allowed:
        raise ToolError(skipped_notice)

    return join_lines(
        f"Staged {count(len(allowed), 'file')}: {format_name_list(allowed)}"
        if allowed
        else "Nothing new to stage.",
        skipped_notice,
        selection.notice,
        format_name_notice("Conflict markers are still in", marked),
        output,
    )


def _list_ignored(repo: Repository, names: Sequence[str]) -> list[str]:
    stdin = b"".join(encode_argument(f"./{name}") + b"\0" for name in names if name != ".")
    output = repo.git.read_output("check-ignore", "-z", "--stdin", stdin=stdin, ok=(0, 1, 128))
    return [name.removeprefix("./") for name in output.split("\0")[:-1]]


def create_commit(repo: Repository, message: str, *, amend: bool) -> str:
    keeps_message = amend and not message
    text = b"" if keeps_message else encode_message(message)
    status = read_status(repo)
    if status.conflicts:
        raise ToolError(join_lines("Nothing was committed.", *iter_conflict_lines(repo, status)))
    denied = repo.path_filter.partition_by_access([*status.differing_on_disk, *status.untracked])[1]
    denied_notice = repo.path_filter.format_denied_notice(denied, "Not in this commit")
    if not (status.staged or amend or repo.resolve_revision("MERGE_HEAD")):
        raise ToolError(join_lines("Nothing is staged. Use git_add first.", denied_notice))
    reject_staged_markers(repo)
    recovery_hint = ""
    if amend:
        ref = create_backup_ref(repo, repo.resolve_commit("HEAD"), "amend")
        recovery_hint = f'To undo: git_reset(target="{ref}", mode="soft").'
    options = [*(["--amend"] if amend else []), "--no-edit" if keeps_message else "--file=-"]
    failed, output = repo.git.try_run(
        "commit", "--quiet", "--cleanup=verbatim", *options, stdin=text
    )
    if failed:
        raise ToolError(f"Nothing was committed. git or a hook rejected the commit:\n{output}")
    parent = repo.resolve_revision("HEAD^") or repo.get_empty_tree()
    return join_lines(
        f"{'Amended' if amend else 'Committed'} on {repo.get_branch() or 'a detached HEAD'}: "
        + repo.describe_commit(),
        summarize_changes(repo, parent),
        format_committed_secrets(repo, parent),
        denied_notice,
        recovery_hint,
        output,
    )
