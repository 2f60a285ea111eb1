"""Text documents and slides: anydoc parses them, and this module renders its model as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import anydoc

from ...errors import ToolError
from ...output.formatting import count
from ..content import Reader, Section, build_reader
from ..markup import SLIDE_MARKER, apply_styles, resolve_markers
from ..package import Package, build_encrypted_error, reject_encrypted_ooxml
from .docx import annotate_docx
from .epub import annotate_epub, list_chapters
from .odf import annotate_odf
from .pptx import annotate_pptx
from .rtf import annotate_rtf

_ANNOTATORS = {
    "docx": annotate_docx,
    "pptx": annotate_pptx,
    "odt": annotate_odf,
    "odp": annotate_odf,
    "epub": annotate_epub,
}
_LEGACY_NOTICE = (
    "Legacy binary format: superscripts (10^6 reads as 106), symbol fonts and hidden text are not "
    "marked, and headers and comments are omitted. Save it as docx or pptx for exact text."
)
_ROMAN_NUMERALS = {
    "m": 1000,
    "cm": 900,
    "d": 500,
    "cd": 400,
    "c": 100,
    "xc": 90,
    "l": 50,
    "xl": 40,
    "x": 10,
    "ix": 9,
    "v": 5,
    "iv": 4,
    "i": 1,
}


class _ParsedDocument(NamedTuple):
    model: anydoc.Document
    format: str
    package: Package | None
    notice: str


def _parse_document(data: bytes) -> _ParsedDocument:
    reject_encrypted_ooxml(data)
    package = Package(data) if data.startswith(b"PK") else None
    # The content selects the format: Word saves RTF as .doc, and users rename files.
    document_format, notice = anydoc.format_from_bytes(data), ""
    if package and document_format in _ANNOTATORS:
        notice = _ANNOTATORS[document_format](package)
        data = package.serialize()
    elif document_format == "rtf":
        data = annotate_rtf(data)
    elif document_format in ("doc", "ppt"):
        notice = _LEGACY_NOTICE
    else:
        raise ValueError(f"its content is {document_format or 'not recognized'}")
    try:
        document = anydoc.to_document(data, document_format)
    except anydoc.EncryptedError:
        raise build_encrypted_error() from None
    except anydoc.ResourceLimitError as error:
        raise ToolError(f"The document is too large: {error}.", code="too_large") from None
    return _ParsedDocument(document, document_format, package, notice)


def read_embedded_image(data: bytes, number: int) -> bytes:
    """Return the image that the document's text marks as `[Image number]`."""
    document, _, package, _ = _parse_document(data)
    if number > len(assets := document.assets):
        raise ToolError(f"No image {number}: the document has {count(len(assets), 'image')}.")
    asset = assets[number - 1]
    return package.read_part(asset.origin_part) if package else asset.data


def open_prose(data: bytes) -> Reader:
    document, document_format, package, notice = _parse_document(data)
    if package and document_format == "epub":
        notice = f"{notice} {_describe_missing_chapters(document, list_chapters(package))}".strip()
    is_presentation = document_format in ("pptx", "odp", "ppt")
    renderer = _MarkdownRenderer(document.notes, is_presentation)
    lines = list(renderer.iter_document_lines(document.blocks))
    if document_format in ("pptx", "odp"):
        return build_reader("slide", _split_slides(lines), notice)
    return build_reader("", [Section(lines)], notice)


def _describe_missing_chapters(document: anydoc.Document, chapters: list[str]) -> str:
    """anydoc skips a chapter that it cannot parse, and starts each other one with an anchor."""
    anchors = {inline.anchor for block in document.blocks for inline in block.content or ()}
    missing = [chapter for chapter in chapters if chapter not in anchors]
    return f"Damaged or encrypted, and not shown: {', '.join(missing)}." if missing else ""


def _split_slides(lines: list[str]) -> list[Section]:
    slides: list[Section] = []
    for line in lines:
        if SLIDE_MARKER in line:
            slides.append(Section([], line.partition(SLIDE_MARKER)[2].split()))
        elif slides:
            slides[-1].lines.append(line)
    return slides


def _format_list_marker(style: str, number: int) -> str:
    if style == "bullet":
        return "-"
    label = str(number)
    if style.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif style.endswith("roman") and 0 < number < 4000:
        label = ""
        for numeral, value in _ROMAN_NUMERALS.items():
            repeat_count, number = divmod(number, value)
            label += numeral * repeat_count
    return f"{label.upper() if style.startswith('upper') else label}."


class _MarkdownRenderer:
    """Omits bold, italics and Markdown escapes, so that a search finds the text as it is typed."""

    def __init__(self, notes: Sequence[anydoc.Note], is_presentation: bool) -> None:
        self._notes, self._is_presentation = notes, is_presentation
        self._note_numbers = {note.id: number for number, note in enumerate(notes, 1)}

    def iter_document_lines(self, blocks: Iterable[anydoc.Block]) -> Iterator[str]:
        yield from self._iter_lines(blocks)
        for number, note in enumerate(self._notes, 1):
            yield f"[^{number}]: {' '.join(self._iter_lines(note.blocks)).strip()}"

    def _iter_lines(self, blocks: Iterable[anydoc.Block]) -> Iterator[str]:
        for block in blocks:
            kind = block.kind
            if kind in ("paragraph", "heading"):
                text = resolve_markers(self._format_inlines(block.content or ())).rstrip()
                prefix = "#" * (block.level or 0) + " " if kind == "heading" else ""
                yield from (prefix + text).split("\n") if text else ()
            elif block_list := block.list:
                yield from self._iter_list_lines(block_list)
            elif table := block.table:
                yield from self._iter_table_lines(table)
            elif kind == "block_quote":
                yield from ["[Speaker notes]"] if self._is_presentation else ()
                yield from (f"> {line}" for line in self._iter_lines(block.blocks or ()))
            elif kind == "code_block":
                yield from ("```", *resolve_markers(block.text or "").split("\n"), "```")
            else:
                yield f"$${block.text}$$" if kind == "math" else "---"

    def _iter_list_lines(self, block_list: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(block_list.items, block_list.start):
            marker = item.marker_label or _format_list_marker(block_list.marker, number)
            first_line, *other_lines = list(self._iter_lines(item.blocks)) or [""]
            yield f"{marker} {first_line}".rstrip()
            yield from (f"  {line}" for line in other_lines)

    def _iter_table_lines(self, table: anydoc.Table) -> Iterator[str]:
        is_layout = table.kind == "layout"
        for row in table.grid:
            # A position that a merged cell covers stays empty, so later cells keep their columns.
            cells = [list(self._iter_lines(slot.cell.blocks)) if slot.cell else [] for slot in row]
            if is_layout:
                yield from (line for lines in cells for line in lines)
            else:
                texts = ("<br>".join(lines).replace("|", "\\|") for lines in cells)
                yield f"| {' | '.join(texts)} |"

    def _format_inlines(self, inlines: Iterable[anydoc.Inline]) -> str:
        return "".join(map(self._format_inline, inlines))

    def _format_inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "text":
                is_struck = inline.style and inline.style.strike
                return apply_styles(inline.text or "", "struck" if is_struck else None)
            case "link":
                text, target = self._format_inlines(inline.content or ()), inline.target
                if target is None or target.kind == "anchor" or text == target.value:
                    return text
                return f"[{text}]({target.value})"
            case "image":
                description = " ".join((inline.alt or "").split())
                asset_id = inline.source.asset_id if inline.source else None
                label = "Image" if asset_id is None else f"Image {asset_id + 1}"
                return f"[{label}: {description}]" if description else f"[{label}]"
            case "note_ref":
                return f"[^{self._note_numbers.get(inline.note_id or '', '?')}]"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "☒" if inline.checked else "☐"
        return "\n" if inline.kind == "line_break" else ""
