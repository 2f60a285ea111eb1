"""Reads the number formats, hidden cells, notes and links of a legacy xls file."""

import io

import xlrd

from ..markup import Style, apply_styles, decode_symbols, resolve_markers
from ..package import build_encrypted_error
from .layout import SheetLayout
from .number_formats import parse_number_format

_SCRIPT_STYLES: dict[int, Style] = {1: "superscript", 2: "subscript"}


class XlsLayoutReader:
    def __init__(self, data: bytes, *, units: bool) -> None:
        self.data, self._units = data, units
        try:
            self._book = xlrd.open_workbook(
                file_contents=data,
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
                logfile=io.StringIO(),
                ignore_workbook_corruption=True,
            )
        except xlrd.XLRDError as error:
            raise build_encrypted_error() if "encrypted" in str(error) else error from None

    def read_layout(self, sheet_name: str) -> SheetLayout:
        book, layout = self._book, SheetLayout()
        if sheet_name not in book.sheet_names():  # A chart sheet.
            return layout
        sheet = book.sheet_by_name(sheet_name)
        layout.hidden_rows = {row + 1 for row, info in sheet.rowinfo_map.items() if info.hidden}
        layout.hidden_columns = {c + 1 for c, info in sheet.colinfo_map.items() if info.hidden}
        for row in range(sheet.nrows):
            for column in range(sheet.row_len(row)):
                style = book.xf_list[sheet.cell_xf_index(row, column)]
                code = getattr(book.format_map.get(style.format_key), "format_str", None) or ""
                if formatter := parse_number_format(code, units=self._units):
                    layout.formatters[row + 1][column + 1] = formatter
                if book.font_list[style.font_index].struck_out:
                    layout.struck_cells[row + 1].add(column + 1)
        for (row, column), runs in sheet.rich_text_runlist_map.items():
            text = self._format_rich_text(sheet.cell_value(row, column), runs)
            layout.rich_texts[row + 1][column + 1] = text
        for (row, column), note in sheet.cell_note_map.items():
            layout.annotations[row + 1].append((column + 1, f"note: {' '.join(note.text.split())}"))
        for (row, column), link in sheet.hyperlink_map.items():
            path = link.url_or_path or ""
            target = path.decode("cp1252", "replace") if isinstance(path, bytes) else path
            target += f"#{link.textmark}" if link.textmark else ""
            layout.annotations[row + 1].append((column + 1, f"link: {target}"))
        return layout

    def _format_rich_text(self, text: str, runs: list[tuple[int, int]]) -> str:
        """`runs` has the start offset and the font index of each run."""
        offsets = [*(offset for offset, _ in runs), len(text)]
        parts = [text[: offsets[0]]]
        for (start, font_index), end in zip(runs, offsets[1:], strict=True):
            font = self._book.font_list[font_index]
            struck: Style | None = "struck" if font.struck_out else None
            script = _SCRIPT_STYLES.get(font.escapement)
            parts.append(apply_styles(decode_symbols(text[start:end], font.name), script, struck))
        return resolve_markers("".join(parts))
