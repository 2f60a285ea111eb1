"""Scans one xlsx sheet's XML for cell styles, hidden rows and columns, formulas and links."""

import re
from functools import cache
from xml.parsers import expat

from ..selection import format_column, parse_column
from .layout import CellFormatter, SheetLayout

CellStyles = dict[str, tuple[CellFormatter | None, bool]]
"""By style index, the formatter and whether the font is struck. Plain styles are omitted."""
_REFERENCE = re.compile(r"\$?([A-Z]+)\$?(\d+)")
_UNCOMPUTED_FORMULA = re.compile(rb"<(?:/f|f [^>]*/)>(?!<v>[^<])")
_MAX_COLUMNS, _MAX_LINK_CELLS = 16_384, 1000


def parse_cell_reference(reference: str) -> tuple[int, int]:
    match = _REFERENCE.match(reference.upper())
    return (int(match[2]), parse_column(match[1])) if match else (1, 1)


def scan_sheet(
    xml: bytes,
    layout: SheetLayout,
    styles: CellStyles,
    link_targets: dict[str, str],
    *,
    all_formulas: bool,
) -> None:
    """Add the sheet's facts to `layout`."""
    if "0" in styles or _needs_full_scan(xml, all_formulas):
        _SheetScanner(layout, styles, link_targets, all_formulas).parse_xml(xml)
    elif styles:
        # Only styles are left to find, which a regex does in a fifth of the parser's time.
        pattern = rb'<c r="([A-Z]+)([0-9]+)"[^>]*? s="(%b)"' % "|".join(styles).encode()
        get_column = cache(lambda letters: parse_column(letters.decode()))
        for letters, row, style in re.findall(pattern, xml):
            _add_style(layout, styles[style.decode()], int(row), get_column(letters))


def _needs_full_scan(xml: bytes, all_formulas: bool) -> bool:
    """Return False if every cell starts with its reference and only styles need recording."""
    if b"<sheetData>" not in xml or b"<c>" in xml or xml.count(b"<c ") != xml.count(b'<c r="'):
        return True
    if any(markup in xml for markup in (b'hidden="1', b'hidden="t', b"<hyperlink ", b"HYPERLINK(")):
        return True
    has_formulas = b"<f>" in xml or b"<f " in xml
    return has_formulas and (all_formulas or bool(_UNCOMPUTED_FORMULA.search(xml)))


def _add_style(
    layout: SheetLayout, style: tuple[CellFormatter | None, bool], row: int, column: int
) -> None:
    formatter, is_struck = style
    if formatter:
        layout.formatters[row][column] = formatter
    if is_struck:
        layout.struck_cells[row].add(column)


class _SheetScanner:
    """Streams a sheet's XML, which can be hundreds of megabytes, without building a tree."""

    def __init__(
        self,
        layout: SheetLayout,
        styles: CellStyles,
        link_targets: dict[str, str],
        all_formulas: bool,
    ) -> None:
        self._layout, self._styles, self._link_targets = layout, styles, link_targets
        self._all_formulas = all_formulas
        self._parser = expat.ParserCreate()
        self._row, self._reference, self._cells_since_reference = 0, "", 0
        self._prefix_length: int | None = None
        self._cell_tag = self._value_tag = self._cell_type = ""
        self._formula: list[str] = []
        self._formula_attributes: dict[str, str] = {}
        self._shared_formulas: dict[str, tuple[str, str]] = {}

    def parse_xml(self, xml: bytes) -> None:
        self._parser.StartElementHandler = self._start_root
        self._parser.Parse(xml.lstrip(), True)

    def _get_column(self) -> int:
        return parse_column(self._reference.rstrip("0123456789")) + self._cells_since_reference

    def _start_root(self, tag: str, attributes: dict[str, str]) -> None:
        prefix = tag[: tag.find(":") + 1]
        self._prefix_length, self._cell_tag, self._value_tag = (
            len(prefix),
            prefix + "c",
            prefix + "v",
        )
        self._parser.StartElementHandler = self._start_element

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == self._cell_tag:
            if "r" in attributes:
                self._reference, self._cells_since_reference = attributes["r"], 0
            else:
                self._cells_since_reference += 1
            self._cell_type = attributes.get("t", "")
            if style := self._styles.get(attributes.get("s", "0")):
                _add_style(self._layout, style, self._row, self._get_column())
        elif tag != self._value_tag:
            self._start_other_element(tag[self._prefix_length :], attributes)

    def _start_other_element(self, name: str, attributes: dict[str, str]) -> None:
        is_hidden = attributes.get("hidden") in ("1", "true")
        if name == "row":
            self._row = int(attributes.get("r", self._row + 1))
            self._reference, self._cells_since_reference = "", 0
            if is_hidden:
                self._layout.hidden_rows.add(self._row)
        elif name == "col" and is_hidden:
            last_column = min(int(attributes["max"]), _MAX_COLUMNS)
            self._layout.hidden_columns.update(range(int(attributes["min"]), last_column + 1))
        elif name == "f":
            self._formula, self._formula_attributes = [], attributes
            self._parser.CharacterDataHandler = self._formula.append
            self._parser.EndElementHandler = self._end_formula
        elif name == "hyperlink":
            self._add_link(attributes)

    def _end_formula(self, tag: str) -> None:
        """Collect the rest of the cell, to learn whether the formula has a stored result."""
        result: list[str] = []

        def end_element(tag: str) -> None:
            if tag == self._cell_tag:
                self._parser.CharacterDataHandler = self._parser.EndElementHandler = None
                has_result = bool("".join(result).strip()) or self._cell_type == "str"
                self._add_formula("=" + "".join(self._formula), has_result)

        self._parser.CharacterDataHandler = result.append
        self._parser.EndElementHandler = end_element

    def _add_formula(self, formula: str, has_result: bool) -> None:
        column, shared_id = self._get_column(), self._formula_attributes.get("si")
        reference = f"{format_column(column)}{self._row}"
        if shared_id and formula != "=":
            self._shared_formulas[shared_id] = (formula, reference)
        if has_result and not self._all_formulas and "HYPERLINK(" not in formula:
            return
        if formula == "=" and shared_id in self._shared_formulas:
            from openpyxl.formula.translate import Translator

            formula = Translator(*self._shared_formulas[shared_id]).translate_formula(reference)
        if formula != "=":
            self._layout.formulas[self._row][column] = formula
            if not has_result:
                self._layout.uncomputed_cells.add((self._row, column))

    def _add_link(self, attributes: dict[str, str]) -> None:
        link_id = next((value for key, value in attributes.items() if key.endswith(":id")), "")
        location = attributes.get("location")
        target = self._link_targets.get(link_id, "") + (f"#{location}" if location else "")
        corners = attributes.get("ref", "").split(":")
        (top, left), (bottom, right) = (
            parse_cell_reference(corners[0]),
            parse_cell_reference(corners[-1]),
        )
        if (bottom - top + 1) * (right - left + 1) > _MAX_LINK_CELLS:
            bottom, right = top, left
        for row in range(top, bottom + 1) if target else ():
            self._layout.annotations[row] += [
                (c, f"link: {target}") for c in range(left, right + 1)
            ]
