"""Load any readable file of a vault as text, and expand its embeds."""

import re
from contextlib import suppress
from typing import NamedTuple

from toolcrib_shared import NotFound, ToolError, checkpoint, mask_secrets
from toolcrib_shared.text import detect_encoding, get_encoding

from ..formats.canvas import render_canvas
from ..formats.pdf import extract_pdf_text
from ..index.scanner import UNSTABLE_FINGERPRINT, compute_stable_fingerprint
from ..markdown.anchors import AnchorIndex
from ..markdown.document import Document
from ..markdown.parser import Span
from ..markdown.sections import iter_outline, splice_text
from ..note import Note
from . import base_queries

MAX_EMBED_DEPTH = 3
MAX_EMBED_COUNT = 100
MAX_EMBEDDED_CHARS = 2_000_000
_PAGE_LABEL = re.compile(r"^\[Page (\d+) of \d+\]$", re.M)


class LoadedNote(NamedTuple):
    note: Note
    document: Document
    """With secrets masked."""
    encoding_notice: str = ""

    def find_span(self, anchor: str) -> Span:
        text = self.document.text
        if not anchor or self.note.kind == "base":
            return Span(0, len(text))
        if self.note.kind != "pdf":
            return AnchorIndex(self.document).find_span(anchor)
        starts = [*(label.start() for label in _PAGE_LABEL.finditer(text)), len(text)]
        page = re.match(r"page=([0-9]{1,9})", anchor)
        if not page or not 0 < int(page[1]) < len(starts):
            raise NotFound(f"The anchor of {self.note} must be #page=1 to #page={len(starts) - 1}.")
        return Span(starts[int(page[1]) - 1], starts[int(page[1])])

    def list_outline(self) -> list[str]:
        if self.note.kind != "pdf":
            return list(iter_outline(self.document)) if self.note.kind != "base" else []
        labels = _PAGE_LABEL.finditer(self.document.text)
        return [f"{self.document.get_line_number(label.start())}: {label[0]}" for label in labels]


class NoteLoader:
    """Keeps the last file, so that each page of a long one costs only its own length."""

    def __init__(self) -> None:
        self._cached: tuple[tuple[object, ...], LoadedNote] | None = None

    def get_cached_note(self, reference: str) -> Note | None:
        """Return the cached note if `reference` is its path and the file is unchanged."""
        cached = self._cached
        if cached and str(note := cached[1].note) == reference:
            with suppress(ToolError, OSError):
                return note if _fingerprint_note(note) == cached[0][0] else None
        return None

    def load_note(
        self, note: Note, encoding: str | None = None, *, raw: bool = False
    ) -> LoadedNote:
        key, cached = (_fingerprint_note(note), note, encoding, raw), self._cached
        if cached and cached[0] == key:
            return cached[1]
        loaded = read_note_text(note, encoding, raw=raw)
        self._cached = (key, loaded) if key[0] != UNSTABLE_FINGERPRINT else None
        return loaded


def read_note_text(
    note: Note, encoding_name: str | None = None, *, raw: bool = False
) -> LoadedNote:
    content = note.read_bytes()
    if note.kind == "pdf":
        return LoadedNote(note, Document(mask_secrets(extract_pdf_text(content, str(note)))))
    encoding = detect_encoding(content).encoding
    if encoding is None:
        raise ToolError(f"{note} is a binary file.")
    encoding = get_encoding(encoding_name, content) if encoding_name else encoding
    text = encoding.decode(content)
    if note.kind == "canvas" and not raw:
        try:
            text = render_canvas(text)
        except ToolError as error:
            raise ToolError(f"{error} Pass raw=true to read its source.") from None
    return LoadedNote(note, Document(mask_secrets(text)), encoding.notice)


class EmbedExpander:
    """Insert the content of each embedded note, section, block or Base after its embed."""

    def __init__(self, root: Note) -> None:
        self._resolver = root.vault.query_index(root.vault.get_resolver)
        self._embed_count = self._embedded_chars = 0

    def expand_embeds(
        self, loaded: LoadedNote, span: Span, ancestors: tuple[tuple[str, Span], ...] = ()
    ) -> str:
        note, document = loaded.note, loaded.document
        start = max(span.start, document.header.body)
        ancestors = (*ancestors, (note.path, span))
        insertions = []
        for link in document.links if note.kind in ("note", "canvas") else ():
            if link.is_embed and start <= link.start < span.end:
                path = self._resolver.resolve(link, note.path)
                target = Note(note.vault, path) if path else None
                insertions.append(
                    (link.source.end, self._render_embed(note, target, link.anchor, ancestors))
                )
        for block in document.base_blocks:
            if start <= block.start < span.end:
                fence_end = re.compile(r"[^\r\n]*").match(document.text, block.end)
                source = base_queries.get_block_source(document, block)
                text = _wrap_embed(note, _render_base(source, "", note))
                insertions.append((fence_end.end() if fence_end else block.end, text))
        replacements = [(at - span.start, at - span.start, text) for at, text in insertions]
        return splice_text(document.text[span.start : span.end], replacements)

    def _render_embed(
        self,
        parent: Note,
        target: Note | None,
        anchor: str,
        ancestors: tuple[tuple[str, Span], ...],
    ) -> str:
        checkpoint()
        if target is None:
            return " [Not expanded: there is no such file.]"
        if target.kind not in ("note", "canvas", "base"):
            return ""
        self._embed_count += 1
        is_over_budget = (
            self._embed_count > MAX_EMBED_COUNT or self._embedded_chars > MAX_EMBEDDED_CHARS
        )
        if is_over_budget or len(ancestors) > MAX_EMBED_DEPTH:
            return " [Not expanded: too many embeds. Read it with read_note.]"
        try:
            loaded = read_note_text(target)
            span = Span(loaded.document.header.body, len(loaded.document.text))
            if anchor and target.kind == "note":
                span = AnchorIndex(loaded.document).find_span(anchor, first_match=True)
        except ToolError as error:
            return f" [Not expanded: {error}]"
        if any(
            path == target.path and span.start <= s.start and s.end <= span.end
            for path, s in ancestors
        ):
            return " [Not expanded: it contains this embed.]"
        if target.kind == "base":
            text = _render_base(loaded.document.text, anchor, parent)
        else:
            text = self.expand_embeds(loaded, span, ancestors)
        self._embedded_chars += len(text)
        return _wrap_embed(target, text)


def _render_base(source: str, view_name: str, this: Note) -> str:
    try:
        result = base_queries.query_view(base_queries.parse_base(source), view_name, this)
    except ToolError as error:
        return f"[Not evaluated: {error}]"
    lines = base_queries.iter_view_lines(result, this.vault.display_prefix)
    return "\n".join([base_queries.format_view_header(result), *lines])


def _wrap_embed(note: Note, text: str) -> str:
    return f'\n<embed path="{note}">\n{text.strip()}\n</embed>'


def _fingerprint_note(note: Note) -> int:
    with note.suppress_name_suggestions():
        return compute_stable_fingerprint(note.vault.gate.stat(note.resolve_path()))
