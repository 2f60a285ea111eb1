"""The log and the reflog."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

from toolcrib_shared import ToolError
from toolcrib_shared.dates import parse_datetime
from toolcrib_shared.files import printable

from ..formatting import join_lines
from ..process.runner import GitError, decode_output
from ..process.urls import redact_urls
from ..repo.pathspecs import PathSelection, select_paths
from ..repo.repository import Repository, to_literal_pathspec
from .changed_files import DIFF_OPTIONS, FileChange, filter_visible, list_changed_paths

LineStream = Generator[str, None, None]
_MAX_GIT_TIMESTAMP = 4_102_444_799  # git parses years from 1970 to 2099.
_START_REVISIONS = {"HEAD": ["HEAD"], "*": ["--branches", "--remotes", "--tags", "HEAD"]}


def to_git_date(value: str, argument: str, *, end_of_day: bool = False) -> str:
    """Convert `value` to epoch seconds: git would accept any text, most of it as today."""
    seconds = int(parse_datetime(value, argument=argument, end_of_day=end_of_day).timestamp())
    return f"@{min(max(seconds, 0), _MAX_GIT_TIMESTAMP)} +0000"


def require_single_line(pattern: str) -> str:
    """Reject a multi-line `pattern`: git would match each line as a separate pattern."""
    if "\n" in pattern.rstrip("\n"):
        raise ToolError("git searches one line at a time. Pass a single line.")
    return pattern.rstrip("\n")


@dataclass
class LogEntry:
    title: str
    body: list[str] = field(default_factory=list)
    changes: list[FileChange] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class LogQuery:
    repo: Repository
    revision: str | None = None
    paths: Sequence[str] = ()
    since: str | None = None
    until: str | None = None
    author: str | None = None
    message: str | None = None
    changed_text: str | None = None
    line_range: tuple[int, int] | None = None
    full: bool = False
    skip: int = 0
    first_parent: bool = False

    @property
    def cache_key(self) -> list[object]:
        return [value for name, value in vars(self).items() if name != "repo"]

    def iter_entries(self, max_count: int, start: int = 0) -> LineStream:
        """Yield the text of each commit from index `start`, then any notices."""
        try:
            yield from self._iter_log_entries(max_count, start)
        except GitError:
            if self.repo.resolve_revision("HEAD"):
                raise
            yield "There are no commits yet."

    def _iter_log_entries(self, max_count: int, start: int) -> LineStream:
        selection = select_paths(self.repo, () if self.line_range else self.paths, in_history=True)
        filters = list(self._iter_filter_options())
        scope, commits = self._build_scope(selection, filtered=bool(filters))
        checks_files = bool(self.changed_text) or (
            selection.has_globs and self.repo.has_hidden_paths
        )
        # No commit message contains NUL, so NUL delimits the message.
        format_option = "--format=%x00%h %cs %aN:%d %s%n" + ("%b" if self.full else "") + "%n%x00"
        options = [*DIFF_OPTIONS, self.repo.textconv, "--decorate=short", format_option, *filters]
        options += ["--raw"] if (self.full or checks_files) and not self.line_range else []
        # --skip also counts the commits that --follow, -L and -S go on to omit.
        skip = self.skip + min(start, max_count)
        git_skip = 0 if checks_files or self.line_range or "--follow" in scope or commits else skip
        options.append(f"--skip={git_skip}")
        options += [] if checks_files else [f"--max-count={self.skip + max_count + 1 - git_skip}"]
        # Flushing after each commit is slower, and needed only without --max-count.
        git = self.repo.git.with_env(GIT_FLUSH=str(int(checks_files)))
        with closing(git.iter_lines("log", *options, *scope, stdin=commits)) as output:
            entries = _parse_entries(output)
            entries = filter(self._can_list, entries) if checks_files else entries
            entry, notices = None, [selection.notice]
            for entry in islice(entries, skip - git_skip, self.skip + max_count - git_skip):
                yield self._format_entry(entry)
            if entry is None and not start:
                notices.append(f"No commit matches{' after skip' if self.skip else ''}.")
            elif next(entries, None):
                notices.append(f"[There are older commits: pass skip={self.skip + max_count}.]")
            if text := join_lines(*notices):
                yield text

    def _format_entry(self, entry: LogEntry) -> str:
        if not (self.full or self.changed_text):
            return entry.title
        changes = filter_visible(entry.changes, self.repo.path_filter)
        return "\n  ".join([entry.title, *filter(None, entry.body), *map(str, changes)])

    def _iter_filter_options(self) -> Iterator[str]:
        if self.author or self.message:
            yield from ("--fixed-strings", "--regexp-ignore-case")
        if self.since:
            # Plain --since stops at the first older commit, though its parents may be newer.
            yield f"--since-as-filter={to_git_date(self.since, 'start_timestamp')}"
        if self.until:
            yield f"--until={to_git_date(self.until, 'end_timestamp', end_of_day=True)}"
        if self.author:
            yield f"--author={require_single_line(self.author)}"
        if self.message:
            yield f"--grep={require_single_line(self.message)}"
        if self.changed_text:
            yield f"-S{self.changed_text}"

    def _build_scope(self, selection: PathSelection, *, filtered: bool) -> tuple[list[str], bytes]:
        """Return the arguments that select commits and files, and the commits for stdin."""
        start = _START_REVISIONS.get(self.revision or "HEAD") or [
            self.repo.resolve_range(self.revision or "")
        ]
        start = ["--first-parent", *start] if self.first_parent else start
        if self.line_range:
            if len(self.paths) != 1 or self.changed_text:
                raise ToolError("A line range needs one file in paths, and no changed_text.")
            lines = "-L{},{}:".format(*self.line_range) + self.repo.resolve_readable_path(
                self.paths[0]
            )
            return ["--no-patch", lines, *start, "--"], b""
        pathspecs = selection.pathspecs
        is_single_path = len(pathspecs) == 1 and not selection.has_globs
        if not is_single_path or not os.path.isfile(
            os.path.join(self.repo.repo_root, selection.literal_paths[0])
        ):
            return ["--no-follow", *start, "--", *pathspecs], b""
        follow_arguments = ["--follow", *start, "--", *pathspecs]
        return (
            self._build_file_history_scope(follow_arguments)
            if filtered
            else (follow_arguments, b"")
        )

    def _build_file_history_scope(self, follow_arguments: list[str]) -> tuple[list[str], bytes]:
        """List a file's commits and names first: `--follow` misses filtered-out renames."""
        output = self.repo.git.iter_lines(
            "log", *DIFF_OPTIONS, "--raw", "--format=%x00%H%n%x00", *follow_arguments
        )
        if not (entries_of_file := list(_parse_entries(output))):
            return follow_arguments, b""
        names = list_changed_paths(
            [change for entry in entries_of_file for change in entry.changes]
        )
        commits = "".join(f"{entry.title}\n" for entry in entries_of_file).encode()
        return [
            "--no-follow",
            "--no-walk=unsorted",
            "--stdin",
            "--",
            *map(to_literal_pathspec, names),
        ], commits

    def _can_list(self, entry: LogEntry) -> bool:
        """Drop matches in denied files, which would reveal content or names by guessing."""
        if not self.changed_text:
            return bool(filter_visible(entry.changes, self.repo.path_filter))
        unfiltered = self.repo.find_filtered_files([change.new for change in entry.changes])
        entry.changes = [
            change
            for change in entry.changes
            if not change.is_denied(self.repo.path_filter) and change.new not in unfiltered
        ]
        return bool(entry.changes)


def _parse_entries(output: Iterable[bytes]) -> Iterator[LogEntry]:
    entry, in_message = None, False
    for line in output:
        if line == b"\0":
            in_message = False
        elif line.startswith(b"\0"):
            if entry:
                yield entry
            entry, in_message = LogEntry(printable(decode_output(line[1:]))), True
        elif entry and in_message:
            entry.body.append(decode_output(line).rstrip())
        elif entry and line.startswith(b":"):
            entry.changes.append(FileChange.from_raw_line(line))
    if entry:
        yield entry


def iter_reflog(repo: Repository, ref: str, max_count: int) -> LineStream:
    repo.resolve_commit(ref)
    options = ("--no-color", "--date=format:%Y-%m-%d %H:%M", "--format=%h %gd %gs")
    output = repo.git.iter_lines(
        "reflog", "show", *options, f"--max-count={max_count + 1}", ref, "--"
    )
    with closing(output):
        yield from (
            printable(redact_urls(decode_output(line))) for line in islice(output, max_count)
        )
        if next(output, None):
            yield "[There are older entries: raise max_count.]"
