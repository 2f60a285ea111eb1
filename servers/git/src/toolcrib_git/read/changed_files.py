"""The files that a diff or a commit changes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from toolcrib_shared import count
from toolcrib_shared.files import printable

from ..repo.path_filter import PathFilter, unquote_path
from ..repo.repository import Repository

# Checking a submodule's working tree would run the executables in its config.
DIFF_OPTIONS = ("--no-color", "--no-ext-diff", "--find-renames", "--ignore-submodules=dirty")


class FileChange(NamedTuple):
    status_code: str
    old: str
    new: str
    blobs: tuple[str | None, ...] = ()
    """The old and new blob ids, if known. None stands for the working file."""

    @classmethod
    def from_raw_line(cls, line: bytes) -> "FileChange":
        """Parse a line of `--raw` output."""
        details, *names = line.rstrip(b"\n").split(b"\t")
        _, _, old_id, new_id, status = details.decode().split()
        blobs = tuple(blob if blob.strip("0") else None for blob in (old_id, new_id))
        return cls(status[0], unquote_path(names[0]), unquote_path(names[-1]), blobs)

    def __str__(self) -> str:
        origin = f"{printable(self.old)} -> " if self.old != self.new else ""
        return f"{self.status_code} {origin}{printable(self.new)}"

    def is_denied(self, path_filter: PathFilter) -> bool:
        return any(path_filter.get_access_level(name).is_denied for name in {self.old, self.new})

    def to_visible(self, path_filter: PathFilter) -> "FileChange | None":
        """Return the change as it would appear if hidden files did not exist."""
        new_hidden = path_filter.is_hidden(self.new)
        old_hidden = new_hidden if self.old == self.new else path_filter.is_hidden(self.old)
        if new_hidden:
            return None if old_hidden else FileChange("D", self.old, self.old)
        return FileChange("A", self.new, self.new) if old_hidden else self


def list_changed_paths(changes: Iterable[FileChange]) -> list[str]:
    return list(dict.fromkeys(name for change in changes for name in (change.old, change.new)))


def filter_visible(changes: Iterable[FileChange], path_filter: PathFilter) -> list[FileChange]:
    return [visible for change in changes if (visible := change.to_visible(path_filter))]


def read_line_counts(
    repo: Repository, comparison: Sequence[str], pathspecs: Sequence[str]
) -> dict[FileChange, list[str]]:
    """Map each changed file to its added and removed line counts, which are "-" if it is binary."""
    options = (*DIFF_OPTIONS, repo.textconv, "--raw", "--numstat")
    changes: dict[str, FileChange] = {}  # A conflicted file is listed twice.
    counts: dict[str, list[str]] = {}
    same_mode: set[str] = set()
    fields = iter(repo.git.read_nul_separated("diff", *options, *comparison, "--", *pathspecs))
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, _, _, status = field[1:].split()
            old = next(fields)
            change = FileChange(status[0], old, next(fields) if status[0] == "R" else old)
            changes[change.new] = change
            if status == "M" and old_mode == new_mode != "160000":
                same_mode.add(change.new)
        else:
            added, removed, name = field.split("\t", 2)
            counts[name or [next(fields), next(fields)][1]] = [added, removed]
    # Older versions of git list a file whose only changes are ignored whitespace.
    unchanged = same_mode if "--ignore-all-space" in comparison else set()
    line_counts = {change: counts.get(name, ["0", "0"]) for name, change in changes.items()}
    return {
        change: numbers
        for change, numbers in line_counts.items()
        if numbers != ["0", "0"] or change.new not in unchanged
    }


def iter_diffstat(
    repo: Repository, comparison: Sequence[str], pathspecs: Sequence[str] = ()
) -> Iterator[str]:
    """Yield a total, then the line counts of each file. Yield nothing if nothing differs."""
    changes = read_line_counts(repo, comparison, pathspecs)
    unfiltered = repo.find_filtered_files([change.new for change in changes])
    rows, totals = [], [0, 0]
    for change, line_counts in changes.items():
        if not (visible := change.to_visible(repo.path_filter)):
            continue
        if change.status_code == "U":
            rows.append(f"{visible} (in conflict)")
        elif change.new in unfiltered:
            rows.append(f"{visible} (not compared)")
        elif change.is_denied(repo.path_filter):
            rows.append(f"{visible} (withheld)")
        elif line_counts[0] == "-":
            rows.append(f"{visible} (binary)")
        else:
            rows.append(f"{visible} +{line_counts[0]} -{line_counts[1]}")
            totals = [
                total + int(number) for total, number in zip(totals, line_counts, strict=True)
            ]
    if rows:
        yield f"{count(len(rows), 'file')}, +{totals[0]} -{totals[1]}"
        yield from rows


def summarize_changes(
    repo: Repository, before: str, after: str = "HEAD", max_count: int = 30
) -> str:
    """Format a short diffstat for the result of a write."""
    lines = list(iter_diffstat(repo, [before or repo.get_empty_tree(), after]))
    suffix = [f"and {len(lines) - max_count - 1:,} more"] if len(lines) > max_count + 1 else []
    return "\n".join(lines[: max_count + 1] + suffix)
