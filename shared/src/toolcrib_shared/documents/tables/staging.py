"""Copies a table to a private file in the one form that DuckDB is given: UTF-8, data rows only.

DuckDB never opens the user's path, which could be swapped after validation or be read as a glob.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO

from ...cancellation import checkpoint
from ...errors import ToolError
from ...output.formatting import clipped, count, one_line, size
from ...text import DETECTION_SAMPLE_BYTES, Encoding, detect_encoding, get_encoding
from ..sheets.rows import MAX_PREAMBLE_ROWS, find_header_index, is_numeric

MAX_TABLE_BYTES = 4_000_000_000
_BLOCK_SIZE = 2**20
_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 200
_YEAR = re.compile(r"(19|20)\d\d")
TOTAL_LABEL = (
    r"(?i)(grand |sub-?)?(totals?|totale|sum|summe|gesamt|gesamtsumme|totaal|итого|合计|合計):?"
)


@dataclass
class StagedTable:
    path: Path
    format: str
    """`csv`, `jsonl` or `parquet`."""
    notes: list[str] = field(default_factory=list)
    column_names: list[str] = field(default_factory=list)
    delimiter: str = ","
    skipped_line_count: int = 0


def write_blocks(path: Path, blocks: Iterable[bytes]) -> None:
    with path.open("wb") as output:
        for block in blocks:
            checkpoint()
            if output.tell() + len(block) > MAX_TABLE_BYTES:
                message = f"The table exceeds the limit of {size(MAX_TABLE_BYTES)}. Split it."
                raise ToolError(message, code="too_large")
            output.write(block)


def stage_binary(file: IO[bytes], table: StagedTable) -> None:
    write_blocks(table.path, iter(lambda: file.read(_BLOCK_SIZE), b""))


def stage_text(file: IO[bytes], table: StagedTable, encoding_name: str | None) -> None:
    """Stage a CSV or JSON Lines file."""
    sample = _read_encoding_sample(file)
    encoding = (
        get_encoding(encoding_name, sample) if encoding_name else detect_encoding(sample).encoding
    )
    if encoding is None:
        raise ToolError("This is a binary file, not a text table. If it is text, pass encoding.")
    table.notes += [encoding.notice] if encoding.notice and not encoding.bom else []
    blocks = _iter_text_blocks(file, encoding)
    first_block = next(blocks, "")
    if not first_block.strip():
        raise ToolError("The file is empty, so it has no table.")
    if table.format == "csv":
        first_block = _read_csv_header(first_block, table)
    write_blocks(table.path, (block.encode() for block in chain([first_block], blocks)))
    if table.format == "csv":
        remove_footer(table)


def _read_encoding_sample(file: IO[bytes]) -> bytes:
    """Return the start of the file or, if that is ASCII, the first block that is not."""
    first_block = block = file.read(DETECTION_SAMPLE_BYTES)
    while block and block.isascii() and file.tell() < MAX_TABLE_BYTES:
        checkpoint()
        block = file.read(DETECTION_SAMPLE_BYTES // 2) + file.readline(DETECTION_SAMPLE_BYTES // 2)
    return block or first_block


def _iter_text_blocks(file: IO[bytes], encoding: Encoding) -> Iterator[str]:
    """Yield the decoded text, with every line ending as LF."""
    file.seek(len(encoding.bom))
    stream = io.TextIOWrapper(file, encoding.codec, newline=None)
    try:
        yield from iter(lambda: stream.read(_BLOCK_SIZE), "")
    except UnicodeDecodeError as error:
        raise ToolError(
            f"The file contains byte 0x{error.object[error.start]:02x}, which is not valid "
            f"{encoding.codec}. Pass its actual encoding, or latin-1 to accept any byte."
        ) from None
    finally:
        stream.detach()


def _parse_rows(lines: Sequence[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """Return the first rows, each with the number of lines up to its end."""
    csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_SIZE))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [(reader.line_num, row) for row in islice(reader, _SAMPLE_ROWS)]


def _detect_delimiter(lines: Sequence[str]) -> str:
    """Prefer the delimiter that gives the most rows, header included, the same column count."""

    def score_delimiter(delimiter: str) -> float:
        rows = [row for _, row in _parse_rows(lines, delimiter) if row]
        width, row_count = Counter(map(len, rows)).most_common(1)[0]
        header = rows[find_header_index(rows)]
        # Under a one-column header, the comma in 12,5 is a decimal separator.
        if len(rows[0]) == 1 and width <= 2 and all(map(is_numeric, header)):
            return 0
        if width == 1 and len(rows[0]) == 1:
            return 0
        return sum(len(row) > 1 for row in rows) + row_count / len(rows) / 2

    scores = {delimiter: score_delimiter(delimiter) for delimiter in _DELIMITERS}
    return max(scores, key=scores.__getitem__)


def _read_csv_header(text: str, table: StagedTable) -> str:
    """Set the table's delimiter and column names, and return the text after the header."""
    lines = io.StringIO(text).readlines()
    directive = re.fullmatch(r'"?sep=(.)"?\n|```\w*\n', lines[0])
    start = 1 if directive and "".join(lines[1:]).strip() else 0
    table.delimiter = (directive and directive[1]) or _detect_delimiter(lines[start:])
    rows = _parse_rows(lines[start:], table.delimiter)
    data_index = read_header([row for _, row in rows], table)
    table.skipped_line_count = start + (rows[data_index - 1][0] if data_index else 0)
    return "".join(lines[table.skipped_line_count :])


def read_header(rows: Sequence[Sequence[str]], table: StagedTable) -> int:
    """Set the table's column names from its first rows, and return the first data row's index."""
    index = find_header_index(rows)
    header, body = rows[index], rows[index + 1 : MAX_PREAMBLE_ROWS]
    if preamble := [" ".join(filter(None, row)) for row in rows[:index] if "".join(row).strip()]:
        excerpt = clipped(one_line(" / ".join(preamble)), 200)
        table.notes.append(f"[Skipped {count(len(preamble), 'row')} above the header: {excerpt}]")
    has_header = not _is_data_row(header, body)
    if not has_header:
        table.notes.append("[The first row looks like data, so the columns are numbered.]")
    names = [" ".join(cell.split()) if has_header else "" for cell in header]
    table.column_names = names + [""] * (max(map(len, rows[index:])) - len(names))
    return index + has_header


def _is_data_row(row: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Return whether each numeric column of `body` has a value of a similar form in `row`."""

    def get_shape(cell: str) -> str:
        return re.sub(r"[\d.,\s]+", "0", cell.strip().lstrip("-"))

    verdicts = []
    for column, cell in enumerate(row):
        values = [other[column] for other in body if column < len(other) and other[column].strip()]
        if values and all(map(is_numeric, values)):
            is_year_label = _YEAR.fullmatch(cell.strip()) and not all(map(_YEAR.fullmatch, values))
            verdicts.append(get_shape(cell) in map(get_shape, values) and not is_year_label)
    return bool(verdicts) and all(verdicts)


def remove_footer(table: StagedTable) -> None:
    """Remove a final totals row, which would double every sum, and a closing code fence."""
    with table.path.open("r+b") as file:
        start = file.seek(max(file.seek(0, io.SEEK_END) - _BLOCK_SIZE // 16, 0))
        tail = file.read().rstrip(b" \n" + table.delimiter.encode())
        offset = tail.rfind(b"\n") + 1
        line = tail[offset:].decode(errors="replace")
        cells = next(csv.reader([line], delimiter=table.delimiter), [])
        label, *values = [cell.strip() for cell in cells if cell.strip()] or [""]
        is_total = re.fullmatch(TOTAL_LABEL, label) and values and all(map(is_numeric, values))
        if offset and is_total:
            table.notes.append(
                f"[Excluded the last row as a total: {clipped(one_line(line), 200)}]"
            )
        if offset and (is_total or line == "```"):
            file.truncate(start + offset)
