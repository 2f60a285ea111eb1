"""Evaluate a `.base` file or a `base` code block, and format the result as a table."""

import json
import re
from collections.abc import Iterator
from sqlite3 import Connection

from toolcrib_shared import ToolError, count, one_line

from ..bases.definition import BaseDefinition
from ..bases.files import VaultFiles
from ..bases.views import ViewResult, run_view
from ..markdown.document import Document
from ..markdown.parser import Span
from ..note import Note
from ..note_paths import get_file_kind
from ..obsidian_settings import ObsidianSettings
from .tables import format_row

_MAX_BASE_CHARS = 1_000_000
_MAX_NAMED_CALLS = 8


def load_base(note: Note, view_name: str) -> tuple[BaseDefinition, list[str]]:
    """Read a `.base` file, or a note's `base` block that has the view. Also list all views."""
    if note.kind not in ("base", "note"):
        raise ToolError(f"path must be a .base file or a note with a base code block, not {note}.")
    document = Document(note.read_text())
    if note.kind == "base":
        base = parse_base(document.text)
        return base, base.view_names
    if not document.base_blocks:
        calls = list_base_calls(note, document, Span(0, len(document.text)))
        hint = f" Call {' or '.join(calls)}." if calls else " list_notes with type=base lists them."
        raise ToolError(f"{note} is not a Base and has no base code block.{hint}")
    bases = [parse_base(get_block_source(document, span)) for span in document.base_blocks]
    seen_names: set[str] = set()
    for number, base in enumerate(bases, 1):
        base.view_names = [f"{n} ({number})" if n in seen_names else n for n in base.view_names]
        seen_names.update(base.view_names)
    matches = [base for base in bases if view_name.casefold() in map(str.casefold, base.view_names)]
    return (matches or bases)[0], [name for base in bases for name in base.view_names]


def parse_base(text: str) -> BaseDefinition:
    if len(text) > _MAX_BASE_CHARS:
        raise ToolError(f"A Base must not exceed {_MAX_BASE_CHARS:,} characters.")
    return BaseDefinition(text)


def get_block_source(document: Document, span: Span) -> str:
    """Return a code block's content without the markers of an enclosing quote or callout."""
    source = document.text[span.start : span.end]
    markers = re.match(r"(?: *>)*", source)
    depth = markers[0].count(">") if markers else 0
    return re.sub(rf"(?m)^(?: *>){{{depth}}}", "", source) if depth else source


def query_view(base: BaseDefinition, view_name: str, this: Note) -> ViewResult:
    vault = this.vault
    types = ObsidianSettings(vault).read_mapping("types.json").get("types")

    def evaluate_view(db: Connection) -> ViewResult:
        property_types = types if isinstance(types, dict) else {}
        files = VaultFiles(db, vault.root.path, vault.get_resolver(db), property_types)
        if this.path not in files.versions:
            raise this.build_not_found_error()
        return run_view(base, view_name, files, this.path)

    return vault.query_index(evaluate_view, stat_attachments=base.uses_file_stat)


def format_view_header(result: ViewResult) -> str:
    row_count = count(len(result.rows), "row")
    if len(result.rows) < result.match_count:
        row_count += f" of {result.match_count:,} that match"
    columns = f": {format_row('path', result.columns)}" if result.columns and result.rows else ""
    return f"View {one_line(result.view_name)}, {row_count}{columns}"


def iter_view_lines(result: ViewResult, display_prefix: str) -> Iterator[str]:
    yield from result.warnings
    yield from (format_row(display_prefix + row.path, row.cells) for row in result.rows)
    yield from result.summaries


def list_base_calls(note: Note, document: Document, span: Span) -> list[str]:
    """List the `query_base` calls that evaluate the Bases embedded in `span` of a note."""
    if note.kind == "pdf" or not re.search(
        r"(?i)\.base\b|[`~] *base\b", document.text[span.start : span.end]
    ):
        return []
    argument_sets = [
        {"path": link.target, "view": link.anchor, "this": str(note)}
        for link in document.links
        if link.is_embed
        and get_file_kind(link.target) == "base"
        and span.start <= link.start < span.end
    ]
    if any(span.start <= block.start < span.end for block in document.base_blocks):
        argument_sets.append({"path": str(note)})
    calls = (
        ", ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in arguments.items() if v)
        for arguments in argument_sets
    )
    return [f"query_base({call})" for call in dict.fromkeys(calls)][:_MAX_NAMED_CALLS]
