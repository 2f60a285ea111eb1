"""Reads the units, hidden cells, formulas, notes and links of an ods file."""

import re
from collections.abc import Iterator
from functools import partial

from ..package import Element, Package, get_attribute
from ..readers.odf import StyleSheet, annotate_paragraphs, format_annotation
from ..selection import format_column
from .layout import CellFormatter, SheetLayout
from .number_formats import format_with_unit

_MAX_REPEAT_COUNT = 20_000
_AFFIXES = re.compile(r"[-−(]?(\D*?)[-−(]?(\d(?:[\d.,'\s]*\d)?)(\D*?)\)?")


def _iter_repeated(elements: Iterator[Element], attribute: str) -> Iterator[tuple[range, Element]]:
    """Yield each element with the row or column numbers that it stands for."""
    number = 1
    for element in elements:
        repeat_count = int(get_attribute(element, attribute, "1"))
        yield range(number, number + min(repeat_count, _MAX_REPEAT_COUNT)), element
        number += repeat_count


def _is_hidden(element: Element) -> bool:
    return get_attribute(element, "visibility", "visible") != "visible"


def _is_same_scale(displayed: str, value: float) -> bool:
    """Return False if a format divided `value`, as for 2.5M, so that its unit does not apply."""
    digits = int(re.sub(r"\D", "", displayed))
    return any(abs(abs(value) * 10**decimals - digits) <= 0.51 for decimals in range(16))


class OdsLayoutReader:
    def __init__(self, data: bytes, *, formulas: bool, units: bool) -> None:
        self._formulas, self._units = formulas, units
        package = Package(data)
        self._styles = StyleSheet(
            package.parse_part("styles.xml"), package.parse_part("content.xml")
        )
        tables = package.parse_part("content.xml").iterfind("{*}body/{*}spreadsheet/{*}table")
        self._layouts = {get_attribute(table, "name"): self._read_table(table) for table in tables}
        annotate_paragraphs(package)
        self.data = package.serialize()

    def read_layout(self, sheet_name: str) -> SheetLayout:
        return self._layouts.get(sheet_name, SheetLayout())

    def _read_table(self, table: Element) -> SheetLayout:
        layout = SheetLayout()
        for columns, element in _iter_repeated(
            table.iter("{*}table-column"), "number-columns-repeated"
        ):
            layout.hidden_columns.update(columns if _is_hidden(element) else ())
        for rows, row_element in _iter_repeated(table.iter("{*}table-row"), "number-rows-repeated"):
            layout.hidden_rows.update(rows if _is_hidden(row_element) else ())
            for columns, cell in _iter_repeated(
                row_element.iterchildren("{*}*"), "number-columns-repeated"
            ):
                if len(cell) or get_attribute(cell, "formula"):
                    self._read_cell(layout, cell, rows, columns)
        return layout

    def _read_cell(self, layout: SheetLayout, cell: Element, rows: range, columns: range) -> None:
        formatter, formula = self._get_formatter(cell), get_attribute(cell, "formula")
        links = (get_attribute(link, "href") for link in cell.iterfind("{*}p//{*}a"))
        annotations = [f"link: {link}" for link in links]
        for annotation in cell.findall("{*}annotation"):
            annotations.append(f"note: {format_annotation(annotation)}")
            cell.remove(annotation)
        for frame in cell.findall("{*}frame"):
            layout.objects.append(f"Image or chart at {format_column(columns[0])}{rows[0]}")
            cell.remove(frame)
        style = self._styles.get_properties(get_attribute(cell, "style-name"))
        is_struck = style.get("text-line-through-style", "none") != "none"
        has_result = len(cell) or get_attribute(cell, "value-type")
        for row in rows:
            for column in columns:
                if formatter:
                    layout.formatters[row][column] = formatter
                if formula and (self._formulas or not has_result):
                    layout.formulas[row][column] = formula.removeprefix("of:")
                if formula and not has_result:
                    layout.uncomputed_cells.add((row, column))
                if is_struck:
                    layout.struck_cells[row].add(column)
                if annotations:
                    layout.annotations[row] += [(column, text) for text in annotations]

    def _get_formatter(self, cell: Element) -> CellFormatter | None:
        """Derive the unit and leading zeros from the displayed text, which ODF stores."""
        value_type, value = get_attribute(cell, "value-type"), get_attribute(cell, "value")
        text = (
            "".join(cell.find("{*}p").itertext()).strip() if cell.find("{*}p") is not None else ""
        )
        if not value or text == value:
            return None
        if value_type == "percentage":
            return partial(format_with_unit, "", "%", True, 0) if self._units else None
        if re.fullmatch(r"0[\d -]+", text) and re.sub(r"\D", "", text).lstrip("0") == value:
            return lambda _: text
        affixes = _AFFIXES.fullmatch(text) if self._units else None
        if affixes and (affixes[1] or affixes[3]) and _is_same_scale(affixes[2], float(value)):
            return partial(format_with_unit, affixes[1], affixes[3], False, 0)
        return None
