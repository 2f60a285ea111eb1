"""Detects conflict markers that a commit would add."""

import re
from collections.abc import Sequence

from toolcrib_shared import ToolError

from ...formatting import format_name_list
from ...read.status import get_operation_in_progress
from ...repo.repository import Repository, to_literal_pathspec

_MARKER_PATTERN = "^(<{7,}|>{7,}) "
_SIDES = ("HEAD", "MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD^")


def list_staged_files_with_markers(repo: Repository) -> list[str]:
    """List the resolved files whose staged version has a marker line that neither side has."""
    options = ("--cached", "--name-only", "--no-renames", "--no-textconv", f"-G{_MARKER_PATTERN}")
    names = repo.git.read_nul_separated("diff", *options)
    if names and not get_operation_in_progress(repo):  # After a stash or a squash merge.
        entries = repo.git.read_nul_separated("ls-files", "--resolve-undo")
        resolved = {entry.partition("\t")[2] for entry in entries}
        names = [name for name in names if name in resolved]
    if not names:
        return []
    markers = _find_marker_lines(repo, names, "--cached")
    for commit in filter(None, map(repo.resolve_revision, _SIDES)):
        markers -= _find_marker_lines(repo, names, commit)
    return sorted({name for name, _ in markers})


def reject_staged_markers(repo: Repository) -> None:
    if names := list_staged_files_with_markers(repo):
        visible = format_name_list(name for name in names if not repo.path_filter.is_hidden(name))
        raise ToolError(
            f"Nothing was committed: conflict markers are staged in {visible or 'a file'}. "
            "Remove them, then call git_add again.",
            code="conflict_markers",
        )


def _find_marker_lines(repo: Repository, names: Sequence[str], source: str) -> set[tuple[str, str]]:
    options = ("-z", "--no-color", "--no-line-number", "--no-column", "-I", "-E")
    pathspecs = map(to_literal_pathspec, names)
    output = repo.git.read_output(
        "grep", *options, "-e", _MARKER_PATTERN, source, "--", *pathspecs, ok=(0, 1)
    )
    matches = re.findall(r"([^\0]*)\0([^\n]*)\n?", output)
    return {(name.removeprefix(f"{source}:"), line) for name, line in matches}
