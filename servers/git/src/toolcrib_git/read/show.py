"""Shows a commit, or a file or directory at a revision."""

import codecs
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain

from toolcrib_shared import Mark, NotFound, Page, ToolError, count, size
from toolcrib_shared.files import printable
from toolcrib_shared.text import DETECTION_SAMPLE_BYTES, detect_encoding, get_encoding

from ..process.runner import decode_output
from ..repo.repository import Repository
from .diff import DiffQuery, TextStream, render_exact_text

# A colon inside braces is part of a date, as in main@{10:30}.
_REVISION_AND_PATH = re.compile(r"(:[0-3](?=:)|(?>(?:[^:{]++|\{[^}]*\})*)):(.*)", re.DOTALL)
_KEY_CONTEXT_CHARS = 16_384
_COMMIT_FORMAT = "%H%d%nAuthor: %aN <%aE> %aI%nParents: %p%n%n%B"


def split_revision_and_path(revision: str) -> tuple[str, str] | None:
    match = _REVISION_AND_PATH.fullmatch(revision)
    return (match[1], match[2]) if match else None


def show_commit(
    repo: Repository,
    page: Page,
    revision: str,
    paths: Sequence[str],
    *,
    stat: bool,
    ignore_whitespace: bool,
) -> str:
    commit = repo.resolve_commit(revision)
    parents = repo.git.read_output("rev-parse", f"{commit}^@").split()
    options = ("-1", "--no-color", "--decorate=short", f"--format={_COMMIT_FORMAT}")
    heading = decode_output(b"".join(repo.git.iter_chunks("log", *options, commit, "--"))).rstrip(
        "\n"
    )
    note = "[Changes are against the first parent.]\n" if len(parents) > 1 else ""
    sides = [parents[0] if parents else repo.get_empty_tree(), commit]
    diff = DiffQuery(repo, sides, paths, ignore_whitespace=ignore_whitespace)
    return diff.render_page(
        page, stat=stat, header_text=f"{_format_tag(repo, revision, commit)}{heading}\n\n{note}"
    )


def _format_tag(repo: Repository, revision: str, commit: str) -> str:
    if (tag := repo.resolve_revision(revision)) == commit:
        return ""
    head, _, message = decode_output(
        b"".join(repo.git.iter_chunks("cat-file", "tag", tag))
    ).partition("\n\n")
    fields = dict(re.findall(r"^(tag|tagger) ([^>\n]*>?)", head, re.MULTILINE))
    message = message.partition("-----BEGIN ")[0].rstrip()
    return f"Tag {fields.get('tag')} by {fields.get('tagger', 'an unknown tagger')}\n{message}\n\n"


def show_path(
    repo: Repository,
    page: Page,
    revision: str,
    path: str,
    line_range: tuple[int, int] | None,
    encoding_name: str | None,
) -> str:
    name = repo.resolve_readable_path(path or repo.repo_root)
    is_index = revision[:1] in ("", ":")
    source = (revision or ":0") if is_index else repo.resolve_commit(revision)
    if not (object_id := repo.resolve_revision(f"{source}:{'' if name == '.' else name}")):
        raise NotFound(f"{printable(name)} is not in {'the index' if is_index else revision}.")
    details = repo.git.read_output("cat-file", "--batch-check", stdin=object_id.encode()).split()
    if details[1] != "blob" and line_range:
        raise ToolError(f"start_line and end_line need a file, and {printable(name)} is not one.")
    if details[1] == "tree":
        return page.fill(_iter_tree_entries(repo, object_id, "" if name == "." else f"{name}/"))
    if details[1] != "blob":
        return f"A submodule at {object_id}."
    text = _iter_blob_text(repo, page, object_id, int(details[2]), line_range, encoding_name)
    return render_exact_text(page, text, "the rest of the file") or "(empty)"


def _iter_tree_entries(repo: Repository, tree: str, directory: str) -> Iterator[str]:
    for entry in repo.git.read_nul_separated("ls-tree", tree):
        details, _, name = entry.partition("\t")
        if not repo.path_filter.is_hidden(directory + name):
            yield printable(directory + name) + ("/" if " tree " in details else "")


def _iter_blob_text(
    repo: Repository,
    page: Page,
    blob: str,
    length: int,
    line_range: tuple[int, int] | None,
    encoding_name: str | None,
) -> TextStream:
    with closing(repo.git.iter_blocks("cat-file", "blob", blob)) as blocks:
        sample = b""
        while len(sample) <= DETECTION_SAMPLE_BYTES and (block := next(blocks, b"")):
            sample += block
        encoding, mime_type = detect_encoding(sample)
        encoding = get_encoding(encoding_name, sample) if encoding_name else encoding
        if encoding is None:
            yield f"A binary file: {mime_type}, {size(length)}."
            return
        if encoding.notice:
            page.heading(encoding.notice)
        content = chain([sample[len(encoding.bom) :]], blocks)
        texts = codecs.iterdecode(content, encoding.codec, "backslashreplace")
        first, last = line_range or (1, sys.maxsize)
        yield from _iter_line_range(
            page, texts, int(page.resume[0]) if page.resume else first, last
        )


def _iter_line_range(page: Page, texts: Iterator[str], first: int, last: int) -> TextStream:
    """Yield the lines `first` to `last`, each after a mark with its number."""
    line_number, preceding = 1, ""
    text = next(texts, "")
    while text and line_number < first:
        *skipped, remainder = text.split("\n", first - line_number)
        line_number += len(skipped)
        remainder = remainder if line_number == first else ""
        preceding = (preceding + text[: len(text) - len(remainder)])[-_KEY_CONTEXT_CHARS:]
        text = remainder or next(texts, "")
    if not text and first > 1:
        line_count = line_number - 1 if preceding[-1:] in ("", "\n") else line_number
        raise ToolError(f"start_line is {first}, but the file has {count(line_count, 'line')}.")
    page.set_preceding_text(preceding)  # The range may start inside a private key.
    at_start = True
    for block in chain([text], texts):
        for line in io.StringIO(block, newline="\n"):
            if at_start:
                yield Mark(line_number)
            yield line
            at_start = line.endswith("\n")
            line_number += at_start
            if line_number > last:
                return
