"""The part of a document that a caller asks for: pages, a sheet, a cell range or lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import ToolError
from ..output.formatting import count
from ..output.untrusted import fence
from .content import Outline

_MAX_ROW, _MAX_COLUMN = 10**8, 26**4
_CELL = re.compile(r"\$?([A-Z]{1,3})?\$?([1-9][0-9]{0,7})?")
_PAGE_SPAN = re.compile(r"([1-9][0-9]{0,6})(?:(-)([1-9][0-9]{0,6})?)?")
_INVALID_SHEET_NAME_CHARS = re.compile(r"[\[\]:*?/\\]")
_MAX_SHEET_NAME_CHARS = 31


@dataclass(frozen=True, kw_only=True)
class Selection:
    sheet: str | None = None
    cell_range: str | None = None
    """A1 notation, optionally with a sheet: `B2:D9`, `5:20`, `A:C`, `'Q1 costs'!A1:B9`."""
    pages: str | None = None
    """Pages, slides or notebook cells, counted from 1: `3`, `2-5`, `1,7-`."""
    first_line: int = 1
    last_line: int | None = None
    tail: int | None = None
    numbered: bool = False


class CellRange(NamedTuple):
    """Inclusive bounds, counted from 1."""

    first_row: int = 1
    last_row: int = _MAX_ROW
    first_column: int = 1
    last_column: int = _MAX_COLUMN

    @property
    def has_all_columns(self) -> bool:
        return (self.first_column, self.last_column) == (1, _MAX_COLUMN)


def parse_column(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def format_column(number: int) -> str:
    return format_column((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


def parse_cell_range(value: str) -> tuple[str | None, CellRange]:
    """Parse A1 notation into its sheet name, if it has one, and its bounds."""
    sheet, _, cells = value.strip().rpartition("!")
    corners = [_CELL.fullmatch(part.strip()) for part in cells.upper().split(":")]
    first, last = corners[0], corners[-1]
    is_valid = first and last and len(corners) <= 2 and any(first.groups()) and any(last.groups())
    # A lone word such as "Tax" is more likely a sheet name than column TAX.
    if not (first and last and is_valid) or (len(corners) == 1 and not first[2]):
        raise ToolError(
            f"range must be in A1 notation, such as B2:D9, 5:20, A:C or Sheet1!A1:B9, not "
            f"{value[:100]!r}. To read a whole sheet, pass sheet."
        )
    rows = sorted((int(first[2] or 1), int(last[2] or _MAX_ROW)))
    columns = sorted((parse_column(first[1] or "A"), parse_column(last[1] or "") or _MAX_COLUMN))
    if len(sheet) > 1 and sheet[0] == sheet[-1] == "'":
        sheet = sheet[1:-1].replace("''", "'")
    return sheet or None, CellRange(*rows, *columns)


def find_sheet_index(names: Sequence[str], sheet: str) -> int:
    def normalize_name(name: str) -> str:
        """Apply the changes of an xlsx export: Google Sheets allows names that xlsx does not."""
        return _INVALID_SHEET_NAME_CHARS.sub("", name)[:_MAX_SHEET_NAME_CHARS].strip().casefold()

    if sheet in names:
        return names.index(sheet)
    matches = [i for i, name in enumerate(names) if normalize_name(name) == normalize_name(sheet)]
    if len(matches) == 1:
        return matches[0]
    choices = fence("\n".join(names))
    raise ToolError(f"No sheet is named {sheet[:100]!r}. The sheets are:\n{choices}")


def _parse_pages(value: str, outline: Outline) -> list[int]:
    page_count, indexes = len(outline.names), set[int]()
    for part in value.replace("–", "-").replace(" ", "").split(",")[:1000]:
        match = _PAGE_SPAN.fullmatch(part)
        if not match or (match[3] and int(match[3]) < int(match[1])):
            raise ToolError(f"pages must look like 3, 2-5 or 1,7-, not {value[:100]!r}.")
        first = int(match[1])
        if first > page_count:
            raise ToolError(
                f"pages={part} is past the end: the file has {count(page_count, outline.unit)}."
            )
        last = int(match[3] or page_count) if match[2] else first
        indexes.update(range(first - 1, min(last, page_count)))
    return sorted(indexes)


def resolve_selection(selection: Selection, outline: Outline) -> tuple[list[int], CellRange | None]:
    """Return the indexes of the selected sections, and the cell range within a sheet."""
    is_workbook = outline.unit == "sheet"
    if (selection.sheet or selection.cell_range) and not is_workbook:
        argument = "sheet" if selection.sheet else "range"
        raise ToolError(f"{argument} is for spreadsheets, and this file is not one.")
    if selection.pages:
        if is_workbook or not outline.unit:
            hint = "Pass sheet or range." if is_workbook else "Omit pages."
            raise ToolError(f"pages is for PDFs, slides and notebooks; this file has none. {hint}")
        return _parse_pages(selection.pages, outline), None
    range_sheet, cell_range = (
        parse_cell_range(selection.cell_range) if selection.cell_range else (None, None)
    )
    indexes = {find_sheet_index(outline.names, n) for n in (selection.sheet, range_sheet) if n}
    if len(indexes) > 1:
        raise ToolError("sheet and range name different sheets. Pass the sheet once.")
    if indexes or cell_range:
        return list(indexes) or [0], cell_range
    return list(range(len(outline.names))), None
