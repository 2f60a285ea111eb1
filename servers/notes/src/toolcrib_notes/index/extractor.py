"""Extract index records from file bytes. Stateless, so it can run in a worker process."""

import contextvars
import json
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from toolcrib_shared import ToolError, mask_secrets
from toolcrib_shared.files import printable
from toolcrib_shared.text import decode

from ..formats.canvas import render_canvas
from ..formats.pdf import extract_pdf_text
from ..markdown.document import Document
from ..markdown.fields import parse_task_fields
from ..markdown.private_flag import is_private_file
from ..markdown.tags import TAG_PATTERN
from ..note_paths import get_file_kind, get_note_name, normalize_key
from .tokenizer import normalize_for_search, split_visible_text, to_phrase

FILE_NAME, TITLE, ALIAS, FILE_STEM = range(4)
"""The kinds of name, in order of precedence. A stem is the name of a canvas, Base or PDF."""
BASE_BLOCK_KEY = "/base"
"""In the `links` table, marks a note with a `base` code block. No file name contains a slash."""


class IndexRecord(NamedTuple):
    text: str
    details: dict[str, list[Any]]
    """Rows, by table."""
    terms: tuple[str, ...] = ()
    """The normalized text for each of `TERM_TABLES`."""
    title: str = ""
    is_name_only: bool = False
    """Whether the content could not be extracted."""


ExtractionResult = IndexRecord | Literal["private", "unreadable"]


def extract_batch(files: Sequence[tuple[str, bytes | None]]) -> list[tuple[str, ExtractionResult]]:
    # Decoding in one pass keeps the encoding detector's tables in the CPU cache.
    texts = [
        decode(content) if content is not None and get_file_kind(path) != "pdf" else None
        for path, content in files
    ]
    return [
        (path, _extract_result(path, content, text))
        for (path, content), text in zip(files, texts, strict=True)
    ]


def build_attachment_record(path: str) -> IndexRecord:
    return IndexRecord("", {"names": [(normalize_key(get_note_name(path)), "", FILE_NAME)]})


def build_terms(names: str, hidden_spans: str, text: str) -> tuple[str, ...]:
    """Compute the full-text terms from a row of `texts`."""
    parts = (names, *split_visible_text(text, json.loads(hidden_spans)))
    return tuple(map(normalize_for_search, parts))


def _extract_result(path: str, content: bytes | None, text: str | None) -> ExtractionResult:
    kind = get_file_kind(path)
    if content is None or (kind == "note" and text is None):
        return "unreadable"
    if is_private_file(path, text or ""):
        return "private"
    try:
        if kind == "pdf":
            text = extract_pdf_text(content, path)
        elif kind == "canvas" and text is not None:
            text = render_canvas(text)
    except ToolError:
        text = None
    record = _build_record(path, "" if kind == "base" else _normalize_text(text or ""))
    return record._replace(is_name_only=text is None)


def _normalize_text(text: str) -> str:
    # Servers with and without --show-secrets share the index, so mask outside the call's context.
    text = contextvars.Context().run(mask_secrets, text.replace("\r\n", "\n").replace("\r", "\n"))
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def _build_record(path: str, text: str) -> IndexRecord:
    file_kind, name = get_file_kind(path), get_note_name(path)
    document = Document("" if file_kind == "pdf" else text)
    title = printable(document.title[:200])
    title = "" if normalize_key(title) == normalize_key(name) else title
    kinds = {
        **dict.fromkeys(map(printable, document.aliases), ALIAS),
        title: TITLE,
        name: FILE_NAME,
    }
    names = "\n".join(kinds)
    if file_kind != "note":
        kinds[name.rpartition(".")[0]] = FILE_STEM
    text_row = (names, json.dumps(document.hidden_spans), text)
    details: dict[str, list[Any]] = {
        **_extract_details(document),
        "texts": [text_row],
        "names": [(normalize_key(n), to_phrase(n), kind) for n, kind in kinds.items() if n],
    }
    return IndexRecord(text, details, build_terms(*text_row), title)


def _extract_details(document: Document) -> dict[str, list[Any]]:
    declared_keys = {normalize_key(tag.name) for tag in document.tags if tag.is_declared}
    tags = {normalize_key(tag.name): tag.name for tag in document.tags}
    properties = [
        (name, value)
        for name, values in document.frontmatter.properties.items()
        for value in values or [""]
    ]
    links = list(dict.fromkeys(link[:4] for link in document.links))
    anchors = (document.headings, list(document.block_ids))
    link_keys = {normalize_key(get_note_name(target)) for target in {link[0] for link in links}}
    if document.base_blocks:
        link_keys.add(BASE_BLOCK_KEY)
    return {
        "metadata": [tuple(map(json.dumps, (document.frontmatter.typed_values, links, anchors)))],
        "tags": [(key, tag, key in declared_keys) for key, tag in tags.items()],
        "properties": [
            (normalize_key(name), value and printable(" ".join(value.split())))
            for name, value in (*properties, *document.iter_inline_fields())
        ],
        "links": [(key,) for key in link_keys],
        "tasks": list(document.tasks),
        "task_fields": [
            (task.line, *field) for task in document.tasks for field in _list_task_fields(task.text)
        ],
    }


def _list_task_fields(text: str) -> list[tuple[str, str]]:
    prose = re.sub(r"`[^`]*`|\[\[.*?\]\]", "`", text) if "#" in text else ""
    tags = [("#", normalize_key(tag)) for tag in TAG_PATTERN.findall(prose)]
    return tags + [(normalize_key(name), value) for name, value in parse_task_fields(text).items()]
