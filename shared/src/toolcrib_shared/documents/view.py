"""Renders the selected part of a document as labelled lines and result pages."""

import csv
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any, NamedTuple

from ..errors import ToolError
from ..output.cursors import StaleCursorError
from ..output.formatting import clipped, count, one_line
from ..output.pagination import Mark, Page, Piece
from ..output.untrusted import fence, reveal
from ..redaction.masking import mask_secrets
from .content import Section
from .document import Document
from .selection import CellRange, Selection, format_column, resolve_selection
from .sheets.rows import format_record

_LABEL_INDEX = -1
_MAX_BLANK_LINES = 3
_MAX_HEADER_CHARS = 600


class SectionText(NamedTuple):
    label: str
    """Such as `Page 3 of 9`. Empty for a format without pages."""
    first_line: int
    """The number of the first line of `text` in the whole document's text."""
    text: str


class _Entry(NamedTuple):
    """A label, a line or a sheet's row. `text` has one or more lines and no final newline."""

    section_index: int
    position: int
    text: str
    row_number: int = 0
    end_line_count: int = 0
    """The number of selected lines up to and including this entry."""


class DocumentView:
    """The text of `selection` in `document`.

    `image_hint` follows the marker of a PDF page without text. `{}` in it is the page number.
    `intro` precedes the content.
    """

    def __init__(
        self,
        document: Document,
        selection: Selection | None = None,
        *,
        image_hint: str = "",
        intro: str = "",
    ) -> None:
        self._document, self._selection = document, selection or Selection()
        self._image_hint, self._outline = image_hint, document.outline
        self._intro = intro
        self._masked_sections: dict[int, Section] = {}
        self._indexes, self._cell_range = resolve_selection(self._selection, self._outline)

    def iter_sections(self) -> Iterator[SectionText]:
        line_number = 1
        for index in self._indexes:
            label = self._format_preamble(index)
            line_number += label.count("\n") + 1 if label else 0
            texts = [entry.text for entry in self._iter_entries(index, 0)]
            text = "\n".join([*texts, ""])
            yield SectionText(self._format_title(index), line_number, text)
            line_number += text.count("\n")

    def iter_pieces(self, resume: tuple[Any, ...] = ()) -> Iterator[str | Mark]:
        """Yield pieces for `Page.fill(exact=True)`. `resume` is the page's."""
        for mark, entry in self._iter_marked_entries(resume):
            yield from (mark, entry.text)

    def render_page(self, page: Page, *, untrusted: bool = False) -> str:
        """Return one result page. One that starts inside a sheet states its rows and header.

        `untrusted` puts the text in `<untrusted-data>` tags.
        """
        entries: list[_Entry] = []
        placeholder, start_line_count = "", page.line_count
        for mark, entry in self._iter_marked_entries(page.resume):
            if not entries:
                placeholder = self._reserve_heading(page, entry, untrusted)
            entries.append(entry)
            page.add(mark)
            if not page.write(entry.text, quoted=untrusted):
                break

        def describe_remaining() -> str:
            omitted = (entry for entry in entries if entry.end_line_count > page.line_count)
            return self._describe_remaining(next(omitted, None))

        text = page.finish(describe_remaining)
        if not placeholder:
            return text
        unseen = [entry for entry in entries if entry.end_line_count > start_line_count]
        visible = [entry for entry in unseen if entry.end_line_count <= page.line_count]
        heading = self._format_sheet_heading(
            visible or unseen[:1] or entries, page.max_chars, untrusted
        )
        return text.replace(placeholder + "\n", heading + "\n" if heading else "", 1)

    def _reserve_heading(self, page: Page, entry: _Entry, untrusted: bool) -> str:
        """Reserve space for the heading, whose last row is known only when the page is full."""
        if not entry.row_number:
            return ""
        widest = [entry._replace(row_number=10**7), entry._replace(row_number=10**8)]
        heading = self._format_sheet_heading(widest, page.max_chars, untrusted)
        page.heading(placeholder := "\0" * min(len(heading), page.max_chars // 4))
        return placeholder

    def _get_section(self, index: int) -> Section:
        """Return a section, masked as a whole if the selection could start or end in a secret."""
        section, selection = self._document.get_section(index), self._selection
        if not (
            self._cell_range or selection.tail or selection.last_line or selection.first_line > 1
        ):
            return section
        if (masked := self._masked_sections.get(index)) is None:
            masked = replace(section, lines=_mask_lines(section.lines))
            self._masked_sections = {index: masked}
        return masked

    def _format_sheet_heading(self, entries: list[_Entry], max_chars: int, untrusted: bool) -> str:
        first = entries[0]
        if not first.row_number:
            return ""
        section = self._get_section(first.section_index)
        rows = [e.row_number for e in entries if e.section_index == first.section_index]
        span = f"rows {first.row_number} to {max(rows)} of {section.row_numbers[-1]}"
        heading = f"[{self._format_title(first.section_index)}, {span}]"
        if header := self._format_header(section, first.row_number, max_chars // 10):
            heading += "\n" + header
        return fence(reveal(heading)) if untrusted else heading

    def _format_header(self, section: Section, first_row: int, max_chars: int) -> str:
        row_number = section.row_numbers[section.header_index]
        if first_row <= row_number:
            return ""
        record = one_line(mask_secrets(self._select_columns(section.lines[section.header_index])))
        return f"[Header, row {row_number}: {clipped(record, min(max_chars, _MAX_HEADER_CHARS))}]"

    def _describe_remaining(self, entry: _Entry | None) -> str:
        if entry is None or not self._outline.unit:
            return "the rest of the file"
        position = f"{self._outline.unit} {entry.section_index + 1}"
        if entry.row_number:
            return f"{position} from row {entry.row_number}"
        prefix = "" if entry.position == _LABEL_INDEX else "the rest of "
        return f"{prefix}{position} onward, of {len(self._outline.names)}"

    def _iter_marked_entries(self, resume: tuple[Any, ...]) -> Iterator[tuple[Mark, _Entry]]:
        indexes, selection = self._resolve_tail()
        fingerprint = self._document.fingerprint
        if resume and resume[0] != fingerprint:
            raise StaleCursorError
        start_section, start_index, line_number = resume[1:] or (0, _LABEL_INDEX, 1)
        for section_index in indexes[bisect_left(indexes, start_section) :]:
            first_index = start_index if section_index == start_section else _LABEL_INDEX
            for entry in self._iter_entries(section_index, first_index):
                next_number = line_number + entry.text.count("\n") + 1
                if next_number > selection.first_line:
                    text = _select_lines(entry.text, line_number, selection)
                    end_line = min(next_number, (selection.last_line or next_number) + 1)
                    mark = Mark(fingerprint, section_index, entry.position, line_number)
                    yield (
                        mark,
                        entry._replace(text=text, end_line_count=end_line - selection.first_line),
                    )
                line_number = next_number
                if selection.last_line and line_number > selection.last_line:
                    return
        if selection.first_line > max(line_number - 1, 1):
            total = count(line_number - 1, "line")
            raise ToolError(f"start_line is past the end: the text has {total}.")

    def _resolve_tail(self) -> tuple[list[int], Selection]:
        """Convert `tail` to `first_line`, extracting only the sections that it needs."""
        selection, indexes, line_count = self._selection, list[int](), 0
        if not selection.tail:
            return self._indexes, selection
        for index in reversed(self._indexes):
            indexes.append(index)
            entries = self._iter_entries(index, _LABEL_INDEX)
            line_count += sum(entry.text.count("\n") + 1 for entry in entries)
            if line_count >= selection.tail and not selection.numbered:
                break
        return indexes[::-1], replace(selection, first_line=max(line_count - selection.tail + 1, 1))

    def _iter_entries(self, section_index: int, start_index: int) -> Iterator[_Entry]:
        section = self._get_section(section_index)
        if start_index == _LABEL_INDEX and (preamble := self._format_preamble(section_index)):
            yield _Entry(section_index, _LABEL_INDEX, preamble)
        if self._outline.unit == "sheet":
            yield from self._iter_rows(section, section_index, start_index)
        else:
            for index in range(max(start_index, 0), len(section.lines)):
                yield _Entry(section_index, index, section.lines[index])
        trailing_lines = [] if self._cell_range else list(section.trailing_lines)
        if section.is_image_only:
            hint = f" {self._image_hint.format(section_index + 1)}" if self._image_hint else ""
            trailing_lines.append(f"[No text: this page is blank or a scanned image.{hint}]")
        for index, line in enumerate(trailing_lines, len(section.lines)):
            if index >= start_index:
                yield _Entry(section_index, index, line)

    def _iter_rows(self, section: Section, section_index: int, start: int) -> Iterator[_Entry]:
        bounds, numbers = self._cell_range or CellRange(), section.row_numbers
        first, end = bisect_left(numbers, bounds.first_row), bisect_right(numbers, bounds.last_row)
        if first == end:
            yield _Entry(
                section_index, 0, "[No cells in this range.]" if numbers else "[No cells.]"
            )
        for index in range(max(start, first), end):
            text = self._select_columns(section.lines[index])
            if numbers[index] in section.hidden_rows:
                text = f"[Hidden row] {text}"
            gap = numbers[index] - (numbers[index - 1] + 1 if index > first else bounds.first_row)
            if gap:
                text = ("\n" * gap if gap <= _MAX_BLANK_LINES else f"[{gap:,} empty rows]\n") + text
            yield _Entry(section_index, index, text, numbers[index])

    def _select_columns(self, record: str) -> str:
        bounds = self._cell_range
        if bounds is None or bounds.has_all_columns:
            return record
        csv.field_size_limit(max(csv.field_size_limit(), len(record)))
        return format_record(
            next(csv.reader([record]))[bounds.first_column - 1 : bounds.last_column]
        )

    def _format_title(self, index: int) -> str:
        unit, names = self._outline.unit, self._outline.names
        name = f": {one_line(names[index])}" if names[index] else ""
        return f"{unit.capitalize()} {index + 1} of {len(names)}{name}" if unit else ""

    def _format_preamble(self, index: int) -> str:
        """Return the lines that precede a section's content."""
        outline, section, lines = self._outline, self._get_section(index), []
        if index == self._indexes[0]:
            lines += [self._intro, f"[{outline.notice}]" if outline.notice else ""]
            if outline.unit == "sheet" and len(self._indexes) > 1:
                lines.append(f"[Sheets: {one_line(', '.join(outline.names))}]")
        if title := self._format_title(index):
            details = [*self._describe_extent(section), *section.attributes]
            lines.append(f"[{', '.join([title, *details])}]")
        if self._cell_range and section.row_numbers:
            lines.append(
                self._format_header(section, self._cell_range.first_row, _MAX_HEADER_CHARS)
            )
        return "\n".join(filter(None, lines))

    def _describe_extent(self, section: Section) -> list[str]:
        if not section.row_numbers:
            return []
        row_count, bounds = section.row_numbers[-1], self._cell_range
        if bounds is None or bounds.first_row > row_count:
            return [count(row_count, "row")]
        extent = [f"rows {bounds.first_row} to {min(bounds.last_row, row_count)} of {row_count}"]
        if not bounds.has_all_columns:
            last_column = max(min(bounds.last_column, section.column_count), bounds.first_column)
            first_name, last_name = format_column(bounds.first_column), format_column(last_column)
            extent.append(f"columns {first_name} to {last_name}")
        return extent


def _mask_lines(lines: list[str]) -> list[str]:
    text = "\n".join(lines)
    if (masked := mask_secrets(text)) == text:
        return lines
    parts = iter(masked.split("\n"))  # Masking keeps the number of lines.
    return ["\n".join(islice(parts, line.count("\n") + 1)) for line in lines]


def _select_lines(text: str, first_number: int, selection: Selection) -> str:
    if not selection.numbered and not selection.last_line and first_number >= selection.first_line:
        return text + "\n"
    return "".join(
        f"{number}\t{line}\n" if selection.numbered else f"{line}\n"
        for number, line in enumerate(text.split("\n"), first_number)
        if selection.first_line <= number <= (selection.last_line or number)
    )


def iter_outline_lines(document: Document) -> Iterator[str]:
    """Yield the page, slide or cell count, or each sheet with its size."""
    unit, names, _ = document.outline
    if unit:
        yield f"{unit}s: {len(names):,}"
    for index, name in enumerate(names if unit == "sheet" else ()):
        section = document.get_section(index)
        row_count = section.row_numbers[-1] if section.row_numbers else 0
        details = [count(row_count, "row"), count(section.column_count, "column")]
        yield f"  {one_line(name)}: {', '.join([*details, *section.attributes])}"


def document_lines(file: IO[bytes], name: str, resume: tuple[Any, ...] = ()) -> Iterator[Piece]:
    """Yield a document's lines for `Page.fill`. `name` selects the format."""
    for piece in DocumentView(Document(file, name)).iter_pieces(resume):
        yield piece[:-1] if isinstance(piece, str) else piece
