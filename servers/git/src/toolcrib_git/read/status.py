"""The state of the working tree, the index and any operation in progress."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from toolcrib_shared.files import Standing, printable

from ..repo.repository import UNTRUSTED_FILTER_REASON, Repository
from ..repo.submodules import get_submodule_option
from .changed_files import FileChange, filter_visible, list_changed_paths

_CONFLICT_LABELS = {
    "UU": "both modified",
    "AA": "both added",
    "DD": "both deleted",
    "AU": "added by us",
    "UA": "added by them",
    "DU": "deleted by us",
    "UD": "deleted by them",
}
_SUBMODULE_LABELS = {"C": "another commit", "M": "modified files", "U": "untracked files"}
_OPERATION_MARKERS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass
class WorkingTreeStatus:
    headers: dict[str, str] = field(default_factory=dict)
    staged: list[FileChange] = field(default_factory=list)
    unstaged: list[FileChange] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)
    submodules: dict[str, str] = field(default_factory=dict)
    """Describes what differs in the working tree of each modified submodule."""

    @property
    def deleted(self) -> list[str]:
        return [change.new for change in self.unstaged if change.status_code == "D"]

    @property
    def differing_on_disk(self) -> list[str]:
        """Tracked files whose content exists only in the working tree."""
        return [*list_changed_paths(self.unstaged), *self.conflicts]


def read_status(
    repo: Repository,
    pathspecs: Sequence[str] = (),
    untracked: str = "all",
    submodule_option: str = "--ignore-submodules=dirty",
) -> WorkingTreeStatus:
    options = ("--porcelain=v2", "--branch", "--ahead-behind", "--show-stash", "--find-renames")
    records = iter(
        repo.git.read_nul_separated(
            "status", *options, submodule_option, f"-u{untracked}", "--", *pathspecs
        )
    )
    status = WorkingTreeStatus()
    for record in records:
        kind, rest = record[0], record[2:]
        if kind == "#":
            key, _, value = rest.partition(" ")
            status.headers[key] = value
        elif kind == "?":
            status.untracked.append(rest)
        elif kind == "u":
            status.conflicts[rest.split(" ", 9)[9]] = _CONFLICT_LABELS[rest[:2]]
        else:
            name = rest.split(" ", 7 if kind == "1" else 8)[-1]
            origin = name if kind == "1" else next(records)
            if rest[3] == "S":
                flags = (_SUBMODULE_LABELS[flag] for flag in rest[4:7] if flag != ".")
                status.submodules[name] = ", ".join(flags)
            for status_code, changes in zip(
                rest[:2], (status.staged, status.unstaged), strict=True
            ):
                if status_code != ".":
                    changes.append(
                        FileChange(status_code, origin if status_code in "RC" else name, name)
                    )
    return status


def get_operation_in_progress(repo: Repository) -> str:
    """Return the git command that is in progress, or ""."""
    for marker, command in _OPERATION_MARKERS.items():
        if os.path.exists(os.path.join(repo.layout.git_dir, marker)):
            return command
    # With reftable, these pseudorefs are not files.
    for marker in ("CHERRY_PICK_HEAD", "REVERT_HEAD"):
        if repo.config.get("extensions.refstorage") and repo.resolve_revision(marker):
            return _OPERATION_MARKERS[marker]
    try:
        with open(os.path.join(repo.layout.git_dir, "sequencer", "todo"), "rb") as todo:
            return "revert" if todo.read(6) == b"revert" else "cherry-pick"
    except FileNotFoundError:
        return ""


def iter_conflict_lines(repo: Repository, status: WorkingTreeStatus) -> Iterator[str]:
    """Yield the conflicted files and the calls that continue or abort."""
    names = [name for name in status.conflicts if not repo.path_filter.is_hidden(name)]
    if names:
        yield "Conflicts:"
        yield from (f"{printable(name)} ({status.conflicts[name]})" for name in names)
    hint = "Edit each file and git_add it" if names else ""
    if command := get_operation_in_progress(repo):
        tool = "git_" + command.replace("-", "_")
        next_calls = f'{tool}(action="continue"); or undo it with {tool}(action="abort").'
        yield f"A {command} is in progress. " + (
            f"{hint}, then {next_calls}" if hint else f"Call {next_calls}"
        )
    elif hint:
        yield f"{hint}."


def format_status(repo: Repository) -> list[str]:
    submodule_option, submodule_notice = get_submodule_option(repo, "none")
    status = read_status(repo, (), "normal", submodule_option)
    unfiltered = repo.find_filtered_files([change.new for change in status.unstaged])
    unstaged = [change for change in status.unstaged if change.new not in unfiltered]

    def mark_withheld(text: str, name: str) -> str:
        return (
            f"{text} (withheld)"
            if repo.path_filter.get_access_level(name) is Standing.WITHHELD
            else text
        )

    def format_changes(changes: list[FileChange], submodules: dict[str, str]) -> list[str]:
        return [
            f"{change} (submodule: {submodules[change.new]}; pass it as repo_path)"
            if submodules.get(change.new)
            else mark_withheld(str(change), change.new)
            for change in filter_visible(changes, repo.path_filter)
        ]

    def format_paths(names: list[str]) -> list[str]:
        return [
            mark_withheld(printable(name), name)
            for name in names
            if not repo.path_filter.is_hidden(name)
        ]

    sections = {
        "Staged:": format_changes(status.staged, {}),
        "Not staged:": format_changes(unstaged, status.submodules),
        "Untracked:": format_paths(status.untracked),
        f"Not compared, as {UNTRUSTED_FILTER_REASON}:": format_paths(sorted(unfiltered)),
    }
    lines = [*iter_conflict_lines(repo, status)]
    lines += [line for title, rows in sections.items() if rows for line in (title, *rows)]
    notices = [submodule_notice] if submodule_notice else []
    return [_format_head(status.headers), *(lines or ["Nothing to commit."]), *notices]


def _format_head(headers: dict[str, str]) -> str:
    branch, commit = printable(headers["branch.head"]), headers["branch.oid"]
    location = "Detached HEAD" if branch == "(detached)" else f"On {branch}"
    parts = [
        f"{location}, no commits yet" if commit == "(initial)" else f"{location} at {commit[:9]}"
    ]
    if upstream := headers.get("branch.upstream"):
        ahead, _, behind = headers.get("branch.ab", "").lstrip("+").partition(" -")
        if not ahead:
            parts.append(f"its upstream {upstream} is gone")
        elif ahead == behind == "0":
            parts.append(f"up to date with {upstream}")
        else:
            parts.append(f"{ahead} ahead of and {behind} behind {upstream}")
    if stashes := headers.get("stash"):
        parts.append(f"{stashes} stashed")
    return ", ".join(parts) + "."
