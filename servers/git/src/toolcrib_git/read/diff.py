"""Streams a diff, omitting the content of files that must not be read."""

import codecs
import json
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, dropwhile, groupby
from operator import itemgetter

from toolcrib_shared import Mark, Page, StaleCursorError, count
from toolcrib_shared.files import printable

from ..formatting import format_name_list, format_name_notice
from ..process.runner import GitError
from ..repo.path_filter import unquote_path
from ..repo.pathspecs import PathSelection, select_paths
from ..repo.repository import UNTRUSTED_FILTER_REASON, Repository
from ..repo.submodules import get_submodule_option
from .changed_files import DIFF_OPTIONS, FileChange, filter_visible, iter_diffstat, read_line_counts
from .generated_files import classify_generated_files
from .key_masking import BASE64_RUN, KeyLineMasker, sanitize_hunk_header

TextStream = Generator[str | Mark, None, None]
"""Exact text, line endings included."""
_MAX_MARK_CHARS = 100


def render_exact_text(page: Page, text: TextStream, remaining: str) -> str:
    """Fill `page` from `text`, and terminate git as soon as the page is full."""
    with closing(text):
        return page.fill(text, remaining, exact=True).removesuffix("\n")


def resolve_diff_sides(repo: Repository, target: str) -> list[str]:
    revision_range = repo.resolve_range(target)
    return [revision_range] if "..." in revision_range else revision_range.split("..")


@dataclass(frozen=True)
class DiffQuery:
    repo: Repository
    sides: Sequence[str]
    """Commits, `--cached`, or `--ours` for what is not staged."""
    paths: Sequence[str] = ()
    context_lines: int = 3
    ignore_whitespace: bool = False

    def render_page(self, page: Page, *, stat: bool = False, header_text: str = "") -> str:
        text = self._iter_stat(header_text) if stat else self._iter_patch(page, header_text)
        return render_exact_text(page, text, "the rest of the diff; paths narrows it")

    @cached_property
    def _selection(self) -> PathSelection:
        revisions = [side for side in self.sides if not side.startswith("-")]
        return select_paths(self.repo, self.paths, revisions)

    @cached_property
    def _submodule_handling(self) -> tuple[str, str]:
        if self._reads_working_tree:
            return get_submodule_option(self.repo, "untracked")
        return "--ignore-submodules=dirty", ""

    @property
    def _comparison(self) -> list[str]:
        """The arguments that define what is compared, apart from the pathspecs."""
        whitespace_options = ["--ignore-all-space"] if self.ignore_whitespace else []
        return [self._submodule_handling[0], *whitespace_options, *self.sides]

    def _iter_header(self, header_text: str) -> Iterator[str]:
        yield header_text
        notices = (self._selection.notice, self._submodule_handling[1])
        yield from (f"{notice}\n" for notice in notices if notice)

    def _format_empty_result(self) -> str:
        options = ["--others", "--exclude-standard"]
        options += [] if self._selection.has_globs else ["--directory", "--no-empty-directory"]
        untracked = (
            self.repo.git.read_nul_separated("ls-files", *options, "--", *self._selection.pathspecs)
            if self._reads_working_tree
            else []
        )
        visible = (name for name in untracked if not self.repo.path_filter.is_hidden(name))
        headline = f"No differences{' apart from whitespace' if self.ignore_whitespace else ''}."
        return f"{headline} {format_name_notice('Untracked, so not compared', visible)}".rstrip()

    def _iter_stat(self, header_text: str) -> TextStream:
        yield from self._iter_header(header_text)
        lines = list(iter_diffstat(self.repo, self._comparison, self._selection.pathspecs))
        yield "\n".join(lines) or self._format_empty_result()

    def _iter_patch(self, page: Page, header_text: str) -> TextStream:
        first_file = [str(name) for name in page.resume]
        if any(map(self.repo.path_filter.is_hidden, first_file)):
            raise StaleCursorError
        options = (
            *(*DIFF_OPTIONS, self.repo.textconv, "--raw", "--patch", "--submodule=short"),
            *("--src-prefix=a/", "--dst-prefix=b/", f"--unified={self.context_lines}"),
            *(f"--skip-to={name}" for name in first_file),
        )
        pathspecs = self._selection.pathspecs
        output = self.repo.git.iter_chunks("diff", *options, *self._comparison, "--", *pathspecs)
        with closing(output):
            try:
                raw_lines = list(iter(lambda: next(output, b"\n"), b"\n"))
            except GitError:
                if first_file:
                    raise StaleCursorError from None
                raise
            changes = [FileChange.from_raw_line(line) for line in raw_lines]
            sections = self._iter_sections(changes, output)
            if not first_file:
                yield from self._iter_header(header_text)
                start, is_large = _peek_page(sections, page.max_chars - len(header_text) - 500)
                summary = list(self._iter_summary(changes, is_large))
                if not (summary or any(isinstance(piece, str) for piece in start)):
                    yield self._format_empty_result()
                sections = chain(summary, start, sections)
            yield from sections

    def _iter_summary(self, changes: list[FileChange], is_large: bool) -> Iterator[str]:
        visible = filter_visible(changes, self.repo.path_filter)
        if conflicted := [change.new for change in visible if change.status_code == "U"]:
            yield f"In conflict: {format_name_list(conflicted)}\n"
        if is_large:
            # Counting lines would cost the whole diff, so it is done only to drop reindented files.
            if self.ignore_whitespace:
                line_counts = read_line_counts(
                    self.repo, self._comparison, self._selection.pathspecs
                )
                visible = filter_visible(line_counts, self.repo.path_filter)
            files = [change for change in visible if change.status_code != "U"]
            yield f"{count(len(files), 'file')} (stat=true counts their lines):\n"
            yield from (f"{change}\n" for change in files)
            yield "\n"

    def _iter_sections(
        self, changes: list[FileChange], output: Iterable[bytes]
    ) -> Iterator[str | Mark]:
        by_header: dict[str, list[FileChange]] = {}
        for change in changes:
            by_header.setdefault(f"diff --git a/{change.old} b/{change.new}\n", []).append(change)
        names = [change.new for change in changes]
        unfiltered = self.repo.find_filtered_files(names)
        labels = classify_generated_files(self.repo, names)
        for header, lines in groupby(_label_with_headers(output), key=itemgetter(0)):
            if header not in by_header:
                continue
            change, chunks = by_header[header][0], map(itemgetter(1), lines)
            yield from self._iter_mark(change)
            notices = [self._get_notice(change, unfiltered) for change in by_header[header]]
            if any(notice is not None for notice in notices):
                yield from filter(None, dict.fromkeys(notices))
            elif change.new in labels and change.new not in self._selection.literal_paths:
                yield _summarize_patch(change, labels[change.new], chunks)
            else:
                yield from self._iter_patch_text(change, chunks)

    def _iter_patch_text(self, change: FileChange, chunks: Iterable[bytes]) -> Iterator[str]:
        decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
        at_start, masker = True, None
        for chunk in chunks:
            is_line_start, at_start = at_start, chunk.endswith(b"\n")
            if not is_line_start:
                yield decode(chunk)
            elif chunk.startswith(b"@@"):
                yield decode(sanitize_hunk_header(chunk))
            elif not chunk.startswith(b"index "):
                if masker is None and len(chunk) > 40 and BASE64_RUN.search(chunk):
                    masker = KeyLineMasker(self.repo, change.new, change.blobs)
                yield decode(chunk[:1] + masker.mask_line(chunk[1:]) if masker else chunk)

    def _iter_mark(self, change: FileChange) -> Iterator[Mark]:
        name = change.new
        if len(json.dumps(name)) <= _MAX_MARK_CHARS and not self.repo.path_filter.is_hidden(name):
            yield Mark(name)

    def _get_notice(self, change: FileChange, unfiltered: set[str]) -> str | None:
        """Return the text that replaces a file's patch, or None if the patch may be shown."""
        path_filter = self.repo.path_filter
        if not (visible := change.to_visible(path_filter)):
            return ""
        if change.new in unfiltered:
            return f"[{printable(visible.new)} is not compared: {UNTRUSTED_FILTER_REASON}.]\n"
        if change.is_denied(path_filter) or (
            self._reads_working_tree and path_filter.partition_by_access([change.new])[1]
        ):
            return f"[{visible}: content withheld, as it may contain secrets.]\n"
        return None

    @property
    def _reads_working_tree(self) -> bool:
        return len(self.sides) == 1 and self.sides[0] != "--cached" and ".." not in self.sides[0]


def _label_with_headers(output: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    """Pair each chunk of a patch with the `diff --git` line of its file."""
    header, at_start = "", True
    for chunk in output:
        # Content never looks like a header: each of its lines starts with a space, + or -.
        if at_start and chunk.startswith(b"diff --git "):
            header = unquote_path(chunk)
        elif at_start and chunk.startswith(b"* Unmerged path "):
            header = ""
        yield header, chunk
        at_start = chunk.endswith(b"\n")


def _summarize_patch(change: FileChange, label: str, chunks: Iterable[bytes]) -> str:
    line_counts: Counter[bytes] = Counter()
    at_start = True
    for chunk in dropwhile(lambda chunk: not chunk.startswith(b"@@"), chunks):
        line_counts[chunk[:1]] += at_start
        at_start = chunk.endswith(b"\n")
    totals = f" +{line_counts[b'+']} -{line_counts[b'-']}" if line_counts else ""
    return f"[{change}{totals}: {label}; name it in paths for its diff.]\n"


def _peek_page(pieces: Iterator[str | Mark], chars: int) -> tuple[list[str | Mark], bool]:
    """Consume about `chars` characters and return them, with whether more follow."""
    taken: list[str | Mark] = []
    for piece in pieces:
        taken.append(piece)
        chars -= len(piece) if isinstance(piece, str) else 0
        if chars < 0 or len(taken) > 1900:
            return taken, True
    return taken, False
