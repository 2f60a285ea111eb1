"""Result columns as chart fields: each value's text, and its number or date if it has one."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ..db.types import Column
from ..query import value_types

Scale = Literal["number", "time", "category"]
_ISO_MONTH_OR_DAY = re.compile(r"\d{4}-(0[1-9]|1[0-2])(-\d\d)?")
_DURATION_UNITS = {"days": 86_400, "hours": 3600, "minutes": 60}


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    scale: Scale
    texts: Sequence[str | None]
    values: Sequence[float | datetime | None]
    """None for a category, NULL, or a value that has no position, such as NaN."""
    unit: str = ""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def is_identifier(self) -> bool:
        return bool(re.search(r"(^|_)id$|[a-z]Id$", self.name))

    def get_label(self, row_index: int) -> str:
        """Return a value's text, quoted if it could be mistaken for NULL or for nothing."""
        text = self.texts[row_index]
        if text is None:
            return "NULL"
        return f'"{text}"' if text.strip() in ("", "NULL") else text


def parse_field(column: Column, texts: Sequence[str | None]) -> Field:
    name, type_oid = column.name, column.type_oid
    if type_oid in value_types.NUMBERS:
        numbers = [_parse_number(text) if text else None for text in texts]
        return Field(name, "number", texts, numbers)
    if type_oid == value_types.INTERVAL:
        return _parse_durations(name, texts)
    present = [text for text in texts if text is not None]
    if type_oid in value_types.DATES or (
        present and all(map(_ISO_MONTH_OR_DAY.fullmatch, present))
    ):
        return _parse_dates(name, texts)
    if type_oid == value_types.BOOLEAN:
        texts = [text and ("true" if text == "t" else "false") for text in texts]
    return Field(name, "category", texts, [None] * len(texts))


def _parse_number(text: str) -> float | None:
    if text.endswith("…") and "." not in text:  # Truncated, so its magnitude is unknown.
        return None
    return _to_finite(float(text.removesuffix("…")))


def _to_finite(number: float) -> float | None:
    return number if math.isfinite(number) and abs(number) < 1e300 else None


def _parse_durations(name: str, texts: Sequence[str | None]) -> Field:
    seconds = [_to_finite(value_types.parse_interval_seconds(t)) if t else None for t in texts]
    longest = max((abs(value) for value in seconds if value), default=0)
    units = (item for item in _DURATION_UNITS.items() if longest >= 2 * item[1])
    unit, divisor = next(units, ("seconds", 1))
    return Field(name, "number", texts, [value and value / divisor for value in seconds], unit)


def _parse_dates(name: str, texts: Sequence[str | None]) -> Field:
    dates = [
        value_types.parse_local_datetime(f"{text}-01" if len(text) == 7 else text) if text else None
        for text in texts
    ]
    # date_trunc() returns timestamps, whose time of day is then only noise.
    if all(date.time() == datetime.min.time() for date in dates if date):
        texts = [
            text[:10] if text and date else text for text, date in zip(texts, dates, strict=True)
        ]
    # An axis needs a margin around its dates, which a sentinel such as 9999-12-31 does not leave.
    values = [date if date and 1000 <= date.year <= 8000 else None for date in dates]
    return Field(name, "time", texts, values)
