"""Reads the number formats, hidden cells, formulas, notes and objects of an xlsx file."""

import re
from collections.abc import Iterator

from ...output.formatting import one_line
from ..markup import Style, apply_styles, decode_symbols, resolve_markers
from ..package import Element, Package, get_attribute, get_relationship_id, is_enabled
from ..selection import format_column
from .layout import SheetLayout
from .number_formats import parse_number_format
from .xlsx_sheet import CellStyles, parse_cell_reference, scan_sheet

_BUILTIN_FORMATS = {"9": "0%", "10": "0.00%"}
_SCRIPT_STYLES: dict[str, Style] = {"superscript": "superscript", "subscript": "subscript"}
_RICH_TEXT_MARKUP = (
    b"vertAlign",
    b"strike/",
    b"strike /",
    b'strike val="1',
    b'strike val="t',
    b'"Symbol"',
    b'"Wingdings',
)
_THREAD_PREAMBLE = re.compile(r"\[Threaded comment\].*?\n\nComment:\s*", re.DOTALL)


def _has_rich_text(xml: bytes) -> bool:
    return b"rPr>" in xml and any(markup in xml for markup in _RICH_TEXT_MARKUP)


class XlsxLayoutReader:
    def __init__(self, data: bytes, *, formulas: bool, units: bool) -> None:
        self._package = package = Package(data)
        self._formulas = formulas
        main_part = package.find_related_part("", "officeDocument", "xl/workbook.xml")
        targets = {part.id: part.target for part in package.iter_relationships(main_part)}
        self._sheet_parts = {
            sheet.get("name"): targets.get(get_relationship_id(sheet), "")
            for sheet in package.parse_part(main_part).iterfind("{*}sheets/{*}sheet")
        }
        self._styles: CellStyles = {}
        styles_part = package.find_related_part(main_part, "styles", "xl/styles.xml")
        self._read_styles(package.parse_part(styles_part), units)
        strings_part = package.find_related_part(main_part, "sharedStrings", "xl/sharedStrings.xml")
        is_rich = _has_rich_text(package.read_part(strings_part))
        if is_rich:
            for item in package.parse_part(strings_part).iter("{*}si"):
                _flatten_rich_text(item)
        self.data = package.serialize() if is_rich else data
        """The workbook from which to read the values."""

    def read_layout(self, sheet_name: str) -> SheetLayout:
        part_name, layout = self._sheet_parts.get(sheet_name, ""), SheetLayout()
        xml = self._package.read_part(part_name)
        relationships = list(self._package.iter_relationships(part_name))
        targets = {part.id: part.target for part in relationships}
        if xml:
            scan_sheet(xml, layout, self._styles, targets, all_formulas=self._formulas)
        if b"inlineStr" in xml and _has_rich_text(xml):
            for item in self._package.parse_part(part_name).iter("{*}is"):
                if (reference := item.getparent().get("r")) and (text := _flatten_rich_text(item)):
                    row, column = parse_cell_reference(reference)
                    layout.rich_texts[row][column] = text
        for part in relationships:
            if part.type == "comments":
                _read_notes(self._package.parse_part(part.target), layout)
            elif part.type == "drawing":
                layout.objects += _iter_drawings(self._package.parse_part(part.target))
            elif part.type == "vmlDrawing":
                layout.objects += _iter_checkboxes(self._package.read_part(part.target))
        return layout

    def _read_styles(self, root: Element, units: bool) -> None:
        formats = root.iterfind("{*}numFmts/{*}numFmt")
        codes = _BUILTIN_FORMATS | {f.get("numFmtId"): f.get("formatCode", "") for f in formats}
        fonts = enumerate(root.iterfind("{*}fonts/{*}font"))
        struck_fonts = {str(index) for index, font in fonts if is_enabled(font.find("{*}strike"))}
        for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
            formatter = parse_number_format(codes.get(style.get("numFmtId"), ""), units=units)
            is_struck = style.get("fontId") in struck_fonts
            if formatter or is_struck:
                self._styles[str(index)] = (formatter, is_struck)


def _flatten_rich_text(item: Element) -> str:
    """Move the marked-up text of all of a string's runs into the first run, and return it."""
    texts, parts = item.findall("{*}r/{*}t"), []
    for text in texts:
        run = text.getparent()
        font = get_attribute(run.find("{*}rPr/{*}rFont"), "val")
        script = _SCRIPT_STYLES.get(get_attribute(run.find("{*}rPr/{*}vertAlign"), "val"))
        struck: Style | None = "struck" if is_enabled(run.find("{*}rPr/{*}strike")) else None
        parts.append(apply_styles(decode_symbols(text.text or "", font), script, struck))
        text.text = ""
    flattened = resolve_markers("".join(parts))
    if texts:
        texts[0].text = flattened
        texts[0].set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    return flattened


def _read_notes(root: Element, layout: SheetLayout) -> None:
    for comment in root.iter("{*}comment"):
        row, column = parse_cell_reference(comment.get("ref", ""))
        text = _THREAD_PREAMBLE.sub("", "".join(t.text or "" for t in comment.iter("{*}t")))
        layout.annotations[row].append((column, f"note: {' '.join(text.split())}"))


def _iter_drawings(root: Element) -> Iterator[str]:
    for anchor in root.iterchildren("{*}twoCellAnchor", "{*}oneCellAnchor", "{*}absoluteAnchor"):
        column, row = (int(anchor.findtext(f"{{*}}from/{{*}}{n}", "0")) + 1 for n in ("col", "row"))
        paragraphs = ("".join(t.text or "" for t in p.iter("{*}t")) for p in anchor.iter("{*}p"))
        text = " ".join(paragraphs).strip()
        if anchor.find(".//{*}chart") is not None:
            label = "Chart"
        else:
            label = "Text box" if text else "Shape" if anchor.find(".//{*}pic") is None else "Image"
        text = text or get_attribute(anchor.find(".//{*}cNvPr"), "descr")
        yield f"{label} at {format_column(column)}{row}" + (f": {one_line(text)}" if text else "")


def _iter_checkboxes(vml: bytes) -> Iterator[str]:
    # Excel's VML is often not well-formed XML: it contains unclosed <br> tags.
    for shape in vml.decode(errors="replace").split("</v:shape>"):
        control = re.search(r'ObjectType="(Checkbox|Radio)"', shape)
        anchor = re.search(r"Anchor>\s*(\d+),\s*\d+,\s*(\d+)", shape)
        if control and anchor:
            text_box = re.search(r"<v:textbox.*</v:textbox>", shape, re.DOTALL)
            label = " ".join(re.sub(r"<[^>]*>", " ", text_box[0] if text_box else "").split())
            state = "☒" if re.search(r"Checked>\s*1", shape) else "☐"
            cell = f"{format_column(int(anchor[1]) + 1)}{int(anchor[2]) + 1}"
            yield f"{control[1]} at {cell}: {state} {label}".rstrip()
