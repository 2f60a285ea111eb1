"""Searches tracked files with the filesystem server's matcher. git only selects the candidates."""

import os
import re
import stat
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain

from toolcrib_shared import Mark, Page, ToolError, checkpoint
from toolcrib_shared.files import Standing, printable
from toolcrib_shared.regex import (
    Regex,
    UnsearchableFileError,
    iter_matching_lines,
    transcode_blocks,
)

from ..formatting import format_name_notice
from ..repo.pathspecs import PathSelection
from ..repo.repository import UNTRUSTED_FILTER_REASON, Repository

_BLOCK_BYTES = 2**20
_UTF16_MARKS = b"\xff\xfe\n\xfe\xff\n"
_Content = Generator[tuple[str, Iterator[bytes]], None, None]


@dataclass(frozen=True, kw_only=True)
class GrepQuery:
    repo: Repository
    pattern: str
    commit: str | None
    selection: PathSelection
    literal: bool
    ignore_case: bool
    context: int
    files_only: bool

    def iter_pieces(self, page: Page) -> Generator[str | Mark, None, None]:
        regex = Regex(self.pattern, literal=self.literal, ignore_case=self.ignore_case)
        path_filter = self.repo.path_filter
        unfiltered = self.repo.find_filtered_files(list(self._blobs))
        levels = {name: path_filter.get_access_level(name) for name in self._blobs}
        names = [n for n, level in levels.items() if not level.is_denied and n not in unfiltered]
        indexes = {name: index for index, name in enumerate(names)}
        candidates = self._select_candidates(names[int(page.resume[0]) if page.resume else 0 :])
        has_match = False
        skipped: list[str] = []
        contents = self._iter_blobs(candidates) if self.commit else self._iter_files(candidates)
        with closing(contents):
            for name, blocks in contents:
                rows = self._iter_rows(regex, name, blocks, skipped)
                if first_row := next(rows, None):
                    has_match = True
                    yield from (Mark(indexes[name]), printable(name))
                    yield from () if self.files_only else chain([first_row], rows)
        if not has_match:
            yield "No matches in tracked text files."
        # Denied files are named whether or not they match, to reveal nothing of their content.
        withheld = [name for name, level in levels.items() if level is Standing.WITHHELD]
        visible = sorted(name for name in unfiltered if not path_filter.is_hidden(name))
        notices = (
            path_filter.format_denied_notice(withheld, "Not searched"),
            format_name_notice(f"Not searched, as {UNTRUSTED_FILTER_REASON}", visible),
            format_name_notice("Not searched completely", skipped),
        )
        yield from (f"[{notice}]" for notice in notices if notice)
        yield from filter(None, [self.selection.notice])

    def _iter_rows(
        self, regex: Regex, name: str, blocks: Iterator[bytes], skipped: list[str]
    ) -> Iterator[str]:
        try:
            lines = iter_matching_lines(regex, transcode_blocks(regex, blocks), self.context)
            yield from map(str, lines)
        except (UnsearchableFileError, OSError) as error:
            if str(error) != "binary":
                skipped.append(f"{name} ({getattr(error, 'strerror', error)})")

    @cached_property
    def _blobs(self) -> dict[str, str]:
        """Map each selected regular file to its blob id."""
        git, pathspecs = self.repo.git, self.selection.pathspecs
        if not self.commit:
            entries = git.read_nul_separated("ls-files", "--stage", "--", *pathspecs)
            rows = (entry.split("\t", 1) for entry in entries if entry.startswith("100"))
            return {name: details.split()[1] for details, name in rows}
        # ls-tree does not support globs or exclusions.
        sides = (self.repo.get_empty_tree(), self.commit)
        fields = git.read_nul_separated("diff-tree", "-r", *sides, "--", *pathspecs)
        pairs = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        return {name: details[3] for details, name in pairs if details[1].startswith("100")}

    def _select_candidates(self, names: list[str]) -> list[str]:
        """Keep the files that contain the pattern's ASCII literal, or that may be UTF-16."""
        required = Regex(self.pattern, literal=self.literal).required_literal or b""
        literal = max(re.findall(rb"[ -~]+", required), key=len, default=b"")
        if len(literal) < 3 or not self.commit:  # Reading the working tree costs no more than git.
            return names
        options = ["-z", "-l", "-F", "-f", "-", "--text", "--no-color", "--no-textconv"]
        options += ["--ignore-case"] if self.ignore_case else []
        output = self.repo.git.with_env(LC_ALL="C").read_output(
            *("grep", *options, self.commit, "--", *self.selection.pathspecs),
            stdin=_UTF16_MARKS + literal,
            ok=(0, 1),
        )
        matching = {name.removeprefix(f"{self.commit}:") for name in output.split("\0")}
        return [name for name in names if name in matching]

    def _iter_blobs(self, names: Sequence[str]) -> _Content:
        object_ids = "".join(f"{self._blobs[name]}\n" for name in names).encode()
        with self.repo.git.open_stdout(("cat-file", "--batch"), object_ids, (0,)) as output:
            for name in names:
                header = output.readline().split()
                if len(header) != 3:
                    raise ToolError(f"The repository lacks the content of {printable(name)}.")
                length = int(header[2])
                sizes = (
                    min(_BLOCK_BYTES, length - start) for start in range(0, length, _BLOCK_BYTES)
                )
                blocks = map(output.read, sizes)
                yield name, blocks
                deque(blocks, maxlen=0)  # Skip what the search did not read.
                output.readline()

    def _iter_files(self, names: Sequence[str]) -> _Content:
        root = self.repo.repo_root
        is_real_directory = cache(lambda path: os.path.realpath(path) == os.path.normpath(path))
        for name in names:
            checkpoint()
            path = os.path.join(root, name)
            try:
                info = os.lstat(path)
            except OSError:  # Deleted, or outside a sparse checkout.
                continue
            if not (stat.S_ISREG(info.st_mode) and is_real_directory(os.path.dirname(path))):
                continue
            if (
                info.st_nlink == 1
                or not self.repo.path_filter.get_access_level_on_disk(name).is_denied
            ):
                with closing(_iter_file_blocks(path)) as blocks:
                    yield name, blocks


def _iter_file_blocks(path: str) -> Generator[bytes, None, None]:
    def open_without_following(path: str, flags: int) -> int:
        return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0))

    with open(path, "rb", buffering=0, opener=open_without_following) as file:
        yield from iter(partial(file.read, _BLOCK_BYTES), b"")
