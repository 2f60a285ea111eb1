"""Reports the secrets that a commit added, so that they can be removed before a push."""

from collections.abc import Iterator

from toolcrib_shared import count, find_secrets

from ...formatting import format_name_list
from ...process.runner import decode_output
from ...read.changed_files import DIFF_OPTIONS
from ...repo.path_filter import unquote_path
from ...repo.repository import Repository

_MAX_BATCH_LINES = 10_000


def format_committed_secrets(repo: Repository, parent: str) -> str:
    locations = [
        f"{name}:{line_number} ({kind})"
        for name, lines in _iter_new_hunks(repo, parent)
        if not repo.path_filter.get_access_level(name).is_denied
        for kind, line_number in _find_added_secrets(lines)
    ]
    if not locations:
        return ""
    return (
        f"Warning: this commit adds {count(len(locations), 'secret')}: "
        f"{format_name_list(locations)}. Tell the user, and remove them with amend=true before "
        "pushing."
    )


def _find_added_secrets(lines: list[tuple[int, bytes]]) -> Iterator[tuple[str, int]]:
    for kind, position in find_secrets(decode_output(b"\n".join(line[1:] for _, line in lines))):
        line_number, line = lines[position - 1]
        if line.startswith(b"+"):
            yield kind, line_number


def _iter_new_hunks(repo: Repository, parent: str) -> Iterator[tuple[str, list[tuple[int, bytes]]]]:
    """Yield each hunk's file and its numbered added and context lines."""
    options = (*DIFF_OPTIONS, "--no-textconv", "--no-prefix", "--unified=3", "--submodule=short")
    name, line_number, in_hunk = "", 0, False
    lines: list[tuple[int, bytes]] = []
    for line in repo.git.iter_lines("diff", *options, parent, "HEAD", "--"):
        if lines and (line.startswith((b"diff --git ", b"@@")) or len(lines) > _MAX_BATCH_LINES):
            yield name, lines
            lines = []
        if line.startswith(b"diff --git "):
            in_hunk = False
        elif line.startswith(b"@@"):
            in_hunk, line_number = True, int(line.split()[2].partition(b",")[0])
        elif not in_hunk and line.startswith(b"+++ "):
            name = unquote_path(line[4:].removesuffix(b"\t"))
        elif in_hunk and line.startswith((b"+", b" ")):
            lines.append((line_number, line))
            line_number += 1
    yield name, lines
