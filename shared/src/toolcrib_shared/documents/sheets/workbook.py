"""Workbooks: calamine reads the values, and a layout reader for each format adds the rest."""

import io
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any, Protocol

import python_calamine as calamine

from ...errors import ToolError
from ..content import Outline, Reader, Section
from ..markup import resolve_markers
from ..package import Package, build_encrypted_error, reject_encrypted_ooxml
from ..selection import format_column
from .layout import SheetLayout
from .number_formats import format_number, format_value
from .rows import MAX_PREAMBLE_ROWS, find_header_index, format_record


class _LayoutReader(Protocol):
    data: bytes

    def read_layout(self, sheet_name: str) -> SheetLayout: ...


def _open_layout_reader(data: bytes, formulas: bool, units: bool) -> _LayoutReader:
    """Select the format by content, since exports named .xls are often xlsx."""
    if not data.startswith(b"PK"):
        from .xls import XlsLayoutReader

        return XlsLayoutReader(data, units=units)
    if b"opendocument.spreadsheet" in data[:200] or b"META-INF/manifest.xml" in data[-10_000:]:
        from .ods import OdsLayoutReader

        return OdsLayoutReader(data, formulas=formulas, units=units)
    from .xlsx import XlsxLayoutReader

    return XlsxLayoutReader(data, formulas=formulas, units=units)


def _open_values(data: bytes) -> calamine.CalamineWorkbook:
    try:
        return calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    except calamine.PasswordError:
        raise build_encrypted_error() from None
    except calamine.CalamineError:
        if not data.startswith(b"PK"):
            raise
    # calamine rejects inconsistent zip headers that Excel accepts, so write the zip again.
    return calamine.CalamineWorkbook.from_filelike(io.BytesIO(Package(data).serialize()))


class Workbook:
    """With `plain=True`, cells are bare values for a query: no units, notes, links or markup."""

    def __init__(self, data: bytes, *, formulas: bool = False, plain: bool = False) -> None:
        reject_encrypted_ooxml(data)
        self._plain = plain
        self._layout_reader = _open_layout_reader(data, formulas, units=not plain)
        self._book = _open_values(self._layout_reader.data)
        self.sheet_names = self._book.sheet_names

    def is_sheet_hidden(self, index: int) -> bool:
        return self._book.sheets_metadata[index].visible != calamine.SheetVisibleEnum.Visible

    def read_rows(self, index: int) -> tuple[SheetLayout, Iterator[tuple[int, list[str]]]]:
        """Return a sheet's layout, and the number and cell texts of each non-empty row."""
        layout = self._layout_reader.read_layout(self.sheet_names[index])
        if self._book.sheets_metadata[index].typ == calamine.SheetTypeEnum.ChartSheet:
            return layout, iter(())
        try:
            sheet = self._book.get_sheet_by_index(index, load_merged_cells=False)
        except calamine.CalamineError as error:
            if "Cell limit" not in str(error):
                raise
            raise ToolError(
                "The sheet's used range exceeds 100 million cells. Delete stray cells far from the "
                "data, or split the sheet.",
                code="too_large",
            ) from None
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        return layout, self._iter_rows(values, layout)

    def read_section(self, index: int) -> Section:
        layout, rows = self.read_rows(index)
        first_rows = list(islice(rows, MAX_PREAMBLE_ROWS))
        section = Section(
            [],
            ["hidden"] if self.is_sheet_hidden(index) else [],
            [f"[{description}]" for description in layout.objects],
            hidden_rows=frozenset(layout.hidden_rows),
            header_index=find_header_index([cells for _, cells in first_rows]),
        )
        for batch in (first_rows, rows):
            for number, cells in batch:
                section.row_numbers.append(number)
                section.lines.append(resolve_markers(format_record(cells)))
                if len(cells) > section.column_count:
                    section.column_count = len(cells)
        if hidden := sorted(c for c in layout.hidden_columns if c <= section.column_count):
            section.attributes.append(f"hidden columns {_format_column_spans(hidden)}")
        return section

    def _iter_rows(
        self, rows: list[list[Any]], layout: SheetLayout
    ) -> Iterator[tuple[int, list[str]]]:
        marked_rows = {
            *layout.formulas,
            *layout.annotations,
            *layout.struck_cells,
            *layout.rich_texts,
        }
        extra_rows = sorted(number for number in marked_rows if number > len(rows))
        for number in (*range(1, len(rows) + 1), *extra_rows):
            values = rows[number - 1] if number <= len(rows) else []
            if values.count("") == len(values) and number not in marked_rows:
                continue
            cells = [
                value
                if type(value) is str
                else format_number(value)
                if type(value) is float
                else format_value(value)
                for value in values
            ]
            for column, formatter in layout.formatters.get(number, {}).items():
                if column <= len(values) and type(values[column - 1]) in (float, int):
                    cells[column - 1] = formatter(values[column - 1])
            if number in marked_rows:
                self._annotate_cells(cells, number, layout)
            if any(cells):
                yield number, cells

    def _annotate_cells(self, cells: list[str], row: int, layout: SheetLayout) -> None:
        annotations = [] if self._plain else list(layout.annotations.get(row, ()))
        formulas = layout.formulas.get(row, {})
        cells += [""] * (max([0, *formulas, *(column for column, _ in annotations)]) - len(cells))
        for column, text in layout.rich_texts.get(row, {}).items():
            cells[column - 1 : column] = [text]
        for column, formula in formulas.items():
            if (row, column) in layout.uncomputed_cells:
                cells[column - 1] = formula
            elif not self._plain:
                annotations.append((column, f"formula: {formula}"))
        for column in () if self._plain else layout.struck_cells.get(row, ()):
            if column <= len(cells) and cells[column - 1] and "~~" not in cells[column - 1]:
                cells[column - 1] = f"~~{cells[column - 1]}~~"
        for column, text in annotations:
            cell = cells[column - 1]
            if text not in (f"link: {cell}", f"link: mailto:{cell}"):
                cells[column - 1] = f"{cell} [{text}]" if cell else f"[{text}]"


def _format_column_spans(columns: list[int]) -> str:
    spans = []
    for _, group in groupby(enumerate(columns), key=lambda pair: pair[1] - pair[0]):
        names = [format_column(column) for _, column in group]
        spans.append(names[0] if len(names) == 1 else f"{names[0]}:{names[-1]}")
    return " ".join(spans)


def open_workbook(data: bytes, *, formulas: bool) -> Reader:
    workbook = Workbook(data, formulas=formulas)
    is_unsupported = formulas and not data.startswith(b"PK")
    notice = "Formulas cannot be read from xls. Save the file as xlsx." if is_unsupported else ""
    return Reader(Outline("sheet", workbook.sheet_names, notice), workbook.read_section)
