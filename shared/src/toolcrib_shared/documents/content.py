"""The extracted form of a document, which readers produce in the worker process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Unit = Literal["page", "slide", "sheet", "cell", ""]
MAX_DOCUMENT_BYTES = 250_000_000
MAX_UNCOMPRESSED_BYTES = 1_000_000_000
_LINE_OVERHEAD_BYTES = 100


class ReadOptions(NamedTuple):
    member: str | None = None
    formulas: bool = False
    encoding: str | None = None


class Outline(NamedTuple):
    unit: Unit
    """What one section is. Empty for a format without pages, which has one section."""
    names: Sequence[str]
    """One name for each section. Only sheets have non-empty names."""
    notice: str = ""
    """A line that precedes the content and applies to all of it."""


@dataclass
class Section:
    """One page, slide, sheet or notebook cell."""

    lines: list[str]
    """For a sheet, one CSV record for each non-empty row."""
    attributes: list[str] = field(default_factory=list)
    """Facts for the section's label, such as `hidden`."""
    trailing_lines: list[str] = field(default_factory=list)
    is_image_only: bool = False
    row_numbers: list[int] = field(default_factory=list)
    """For a sheet, the row number of each line, counted from 1."""
    hidden_rows: frozenset[int] = frozenset()
    header_index: int = 0
    column_count: int = 0

    def estimate_bytes(self) -> int:
        return sum(map(len, self.lines)) + _LINE_OVERHEAD_BYTES * (len(self.lines) + 10)


class Reader(NamedTuple):
    """An open document."""

    outline: Outline
    read_section: Callable[[int], Section]


def build_reader(unit: Unit, sections: Sequence[Section], notice: str = "") -> Reader:
    """Return a Reader for sections that are already extracted."""
    return Reader(Outline(unit, [""] * len(sections), notice), sections.__getitem__)
