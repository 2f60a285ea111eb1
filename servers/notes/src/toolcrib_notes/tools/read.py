"""Tools that read a note and its links."""

from contextlib import closing
from functools import partial
from sqlite3 import Connection
from typing import Annotated
from urllib.parse import quote

from toolcrib_shared import Call, Effect, Mark, Media, NotFound, Page, Range, ToolError, count, tool
from toolcrib_shared.documents import load_image

from ..markdown.parser import Span
from ..note import Note
from ..operations import base_queries, lookup
from ..operations.link_graph import LinkGraph
from ..operations.note_reader import EmbedExpander, LoadedNote
from ..operations.path_arguments import URI_PREFIX
from ..operations.periodic_notes import PeriodicNote, is_period_name
from ..state import NotesState
from ..vault import Vault

_CHUNK_CHARS = 4096


@tool(Effect.READ, paged=True)
def read_note(
    call: Call[NotesState],
    path: Annotated[
        str,
        "A path, title, alias, [[wikilink]] or date such as today. Add #heading, #^block or "
        "#page=2 for part.",
    ],
    outline: Annotated[bool, "Only the headings, with line numbers."] = False,
    start_line: Annotated[int | None, Range(1)] = None,
    expand_embeds: Annotated[bool, "Inline embedded notes and Bases."] = False,
    raw: Annotated[bool, "A canvas's JSON."] = False,
    encoding: Annotated[str | None, "If it is not UTF-8, such as cp1250."] = None,
) -> str | Media:
    """Read a note, canvas, Base or PDF, or view an image. The first line is its path; the rest
    is its text, exactly."""
    vaults, loader, page = call.state.get_vaults(), call.state.note_loader, call.page
    cached_note = None if page.is_first else loader.get_cached_note(path)
    note, anchor = (cached_note, "") if cached_note else _find_readable_note(vaults, path)
    if note.kind == "attachment":
        return load_image(note.read_bytes(), str(note), URI_PREFIX + quote(str(note)))
    loaded = loader.load_note(note, encoding, raw=raw)
    document = loaded.document
    if outline:
        lines = count(document.get_line_number(max(len(document.text) - 1, 0)), "line")
        return page.fill([f"{note} ({lines})", *loaded.list_outline()])
    start, end = loaded.find_span(anchor)
    if start_line:
        if start_line > (last_line := document.get_line_number(max(end - 1, 0))):
            raise ToolError(f"{path} ends at line {last_line}.")
        start = max(start, document.line_starts[start_line - 1])
    if page.is_first:
        page.heading(_format_first_line(loaded, Span(start, end), lists_bases=not expand_embeds))
    text = document.text
    if expand_embeds:
        text = EmbedExpander(note).expand_embeds(loaded, Span(start, end))
        start, end = 0, len(text)
    _write_text_range(page, text, start, end)
    return page.finish("the rest of the note; outline=true lists its headings")


def _find_readable_note(vaults: list[Vault], reference: str) -> tuple[Note, str]:
    try:
        return lookup.find_note(vaults, reference)
    except NotFound:
        period_name, _, anchor = reference.partition("#")
        if not is_period_name(period_name):
            raise
    notes = [PeriodicNote(vault, period_name).resolve_note() for vault in vaults]
    existing_notes = [note for note in notes if note.exists()]
    if len(existing_notes) > 1:
        raise ToolError(f"{period_name} could be {' or '.join(map(str, existing_notes))}.")
    return (existing_notes or notes)[0], anchor


def _format_first_line(loaded: LoadedNote, span: Span, *, lists_bases: bool) -> str:
    note, document = loaded.note, loaded.document
    remarks = [f"from line {document.get_line_number(span.start)}"] if span.start else []
    if note.kind == "base":
        remarks.append("query_base returns its rows")
    elif lists_bases and (calls := base_queries.list_base_calls(note, document, span)):
        remarks.append(f"for the rows of its Bases, call {', '.join(calls)}")
    line = f"{note} ({'; '.join(remarks)})" if remarks else str(note)
    return f"{line} {loaded.encoding_notice}".rstrip()


def _write_text_range(page: Page, text: str, start: int, end: int) -> None:
    """Write `text[start:end]` in chunks of whole lines, so that a later page can seek."""
    (offset,) = page.resume or (start,)
    while offset < end and not page.is_full:
        max_end = min(offset + _CHUNK_CHARS + page.max_chars, end)
        chunk_end = text.find("\n", offset + _CHUNK_CHARS, max_end) + 1 or max_end
        page.add(Mark(offset))
        page.write(text[offset:chunk_end])
        offset = chunk_end


@tool(Effect.READ, paged=True)
def get_links(
    call: Call[NotesState],
    path: Annotated[str | None, "Omit to list every broken link in the vault."] = None,
) -> str:
    """List a file's backlinks with their lines, its outgoing links and its broken links."""
    vaults, page = call.state.get_vaults(), call.page
    if path:
        note, _ = lookup.find_note(vaults, path)
        vault = note.vault
        lines = vault.query_index(lambda db: list(LinkGraph(db, vault).describe_links(note.path)))
        warnings = call.state.list_coverage_warnings()
        return page.fill([*lines, *warnings], "further links")
    first_vault, first_path = page.resume or (0, "")

    def add_broken_links(db: Connection, vault_index: int, vault: Vault) -> bool:
        start, has_links = first_path if vault_index == first_vault else "", False
        with closing(LinkGraph(db, vault).iter_broken_links(start)) as sources:
            for source, links in sources:
                page.add(Mark(vault_index, source))
                has_links = True
                if not page.add("\n".join([vault.display_prefix + source, *links])):
                    break
        return has_links

    has_links = [
        vault.query_index(partial(add_broken_links, vault_index=vault_index, vault=vault))
        for vault_index, vault in list(enumerate(vaults))[first_vault:]
    ]
    lines = [] if any(has_links) else ["No link is broken."]
    lines += call.state.list_coverage_warnings()
    return page.fill(lines, "further broken links")


TOOLS = [read_note, get_links]
