"""Excel export. Each cell has the type of its column, and text never becomes a formula."""

import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import time
from typing import Any, BinaryIO

from toolcrib_shared import ToolError, count

from ..db.types import Column, Row
from . import value_types

MAX_ROWS = 1_048_575
MAX_CELL_CHARS = 32_767
MAX_SIGNIFICANT_DIGITS = 15
MAX_COLUMN_WIDTH = 50
_DATE_FORMATS = {
    value_types.DATE: "yyyy-mm-dd",
    value_types.TIMESTAMP: "yyyy-mm-dd hh:mm:ss",
    value_types.TIMESTAMP_WITH_ZONE: "yyyy-mm-dd hh:mm:ss",
    value_types.TIME: "hh:mm:ss",
}
_CellWriter = Callable[[int, int, str], None]


def write_xlsx(file: BinaryIO, columns: Sequence[Column], rows: Iterable[Row]) -> list[str]:
    """Write `rows` as one sheet, and return notes on the values that Excel cannot represent."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="toolcrib-") as directory:
        options = {"constant_memory": True, "tmpdir": directory, "use_zip64": True}
        workbook = xlsxwriter.Workbook(file, options)
        sheet = _SheetWriter(workbook, columns)
        try:
            sheet.write_rows(rows)
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError, such as a full disk.
        finally:
            sheet.close_temporary_file()
    return sheet.list_notes()


class _SheetWriter:
    def __init__(self, workbook: Any, columns: Sequence[Column]) -> None:
        self._workbook, self._columns = workbook, columns
        self._sheet = workbook.add_worksheet()
        self._formats: dict[str, Any] = {}
        self._counts: Counter[str] = Counter()

    def write_rows(self, rows: Iterable[Row]) -> None:
        bold = self._workbook.add_format({"bold": True})
        for index, column in enumerate(self._columns):
            self._write_text(0, index, column.name, bold)
        writers = [self._select_writer(column.type_oid) for column in self._columns]
        widths = [len(column.name) + 2 for column in self._columns]
        row_number = 0
        for row_number, row in enumerate(rows, 1):
            if row_number > MAX_ROWS:
                raise ToolError(
                    f"An .xlsx sheet has at most {MAX_ROWS:,} rows. Export a .csv file."
                )
            for index, value in enumerate(row):
                if value is not None:
                    writers[index](row_number, index, value)
                    if len(value) > widths[index]:
                        widths[index] = len(value)
        for index, width in enumerate(widths):
            self._sheet.set_column(index, index, min(width, MAX_COLUMN_WIDTH) + 2)
        self._sheet.freeze_panes(1, 0)
        if widths:
            self._sheet.autofilter(0, 0, row_number, len(widths) - 1)

    def close_temporary_file(self) -> None:
        self._sheet.row_data_fh.close()  # The library closes it only after a complete write.

    def list_notes(self) -> list[str]:
        notes = []
        if text_count := self._counts["text"]:
            notes.append(f"Wrote {count(text_count, 'value')} as text: outside Excel's range.")
        if rounded_count := self._counts["rounded"]:
            notes.append(f"Rounded {count(rounded_count, 'fraction')} to Excel's 15 digits.")
        if any(column.type_oid == value_types.TIMESTAMP_WITH_ZONE for column in self._columns):
            notes.append("Timestamps are in the session's time zone, without their UTC offset.")
        return notes

    def _select_writer(self, type_oid: int) -> _CellWriter:
        if type_oid in value_types.FLOATS:
            return self._write_float
        if type_oid in value_types.NUMBERS:
            return self._write_decimal
        if type_oid == value_types.BOOLEAN:
            return lambda row, index, value: self._sheet.write_boolean(row, index, value == "t")
        return self._write_temporal if type_oid in _DATE_FORMATS else self._write_text

    def _get_format(self, number_format: str) -> Any:
        if number_format not in self._formats:
            self._formats[number_format] = self._workbook.add_format({"num_format": number_format})
        return self._formats[number_format]

    def _write_text(self, row: int, index: int, value: str, cell_format: Any = None) -> None:
        # Excel counts UTF-16 code units.
        if len(value) > MAX_CELL_CHARS // 2 and len(value.encode("utf-16-le")) > 2 * MAX_CELL_CHARS:
            raise ToolError(
                f"Column {self._columns[index].name} of row {row:,} exceeds the {MAX_CELL_CHARS:,} "
                "characters of an .xlsx cell. Shorten it with left(), or export a .csv file."
            )
        # The text format also keeps `0171` as text when the cell is edited.
        cell_format = cell_format or (self._get_format("@") if len(value) < 256 else None)
        if value.startswith("<r>") and value.endswith("</r>"):
            # write_string would insert this as rich-text XML.
            self._sheet.write_rich_string(row, index, value[:1], value[1:2], value[2:])
        else:
            self._sheet.write_string(row, index, value, cell_format)

    def _write_unsupported(self, row: int, index: int, value: str) -> None:
        self._counts["text"] += 1
        self._write_text(row, index, value)

    def _write_float(self, row: int, index: int, value: str) -> None:
        if abs(number := float(value)) < 1e308:
            self._sheet.write_number(row, index, number)
        else:
            self._write_unsupported(row, index, value)

    def _write_decimal(self, row: int, index: int, value: str) -> None:
        whole, _, fraction = value.lstrip("-").partition(".")
        digits = (whole + fraction.rstrip("0")).lstrip("0")
        number = float(value)
        is_exact = len(digits) <= MAX_SIGNIFICANT_DIGITS
        # A quotient may be rounded, but only beyond its second decimal.
        can_round = len(whole) + 2 <= MAX_SIGNIFICANT_DIGITS
        if not (math.isfinite(number) and (is_exact or can_round)) or (digits and not number):
            self._write_unsupported(row, index, value)
            return
        self._counts["rounded"] += not is_exact
        number_format = f"0.{'0' * len(fraction)}" if fraction else "0"
        cell_format = self._get_format(number_format) if len(fraction) <= 6 else None
        self._sheet.write_number(row, index, number, cell_format)

    def _write_temporal(self, row: int, index: int, value: str) -> None:
        type_oid = self._columns[index].type_oid
        parsed: object = None
        if type_oid == value_types.TIME:
            parsed = None if value.startswith("24") else time.fromisoformat(value)
        elif value >= "1900-03":  # Spreadsheets disagree on earlier dates.
            parsed = value_types.parse_local_datetime(value)
        if parsed is None:
            self._write_unsupported(row, index, value)
        else:
            cell_format = self._get_format(_DATE_FORMATS[type_oid])
            self._sheet.write_datetime(row, index, parsed, cell_format)
