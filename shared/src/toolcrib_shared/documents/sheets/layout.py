"""What a sheet contains besides its values, which are all that calamine reads."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

CellFormatter = Callable[[float], str]


@dataclass
class SheetLayout:
    """Rows and columns are counted from 1. Cell data is keyed by row, then by column."""

    formatters: dict[int, dict[int, CellFormatter]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    formulas: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    uncomputed_cells: set[tuple[int, int]] = field(default_factory=set)
    """Formula cells without a stored result, as in a file that a script wrote."""
    rich_texts: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    """Text with its superscripts and symbols, which replaces the cell's plain value."""
    struck_cells: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    annotations: dict[int, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))
    """Notes and links, such as `note: check this`."""
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    objects: list[str] = field(default_factory=list)
    """Charts, images, text boxes and controls, each with its anchor cell."""
