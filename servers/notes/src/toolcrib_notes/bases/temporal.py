"""Dates and durations. A date is a naive local `datetime`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time

from ..dates import SECONDS_PER_UNIT, add_months

_DAYS_PER_MONTH = 146_097 / 4800
_MONTHS_PER_UNIT = {"year": 12, "month": 1}
_UNIT_LETTERS = dict(zip("yMwdhms", [*_MONTHS_PER_UNIT, *SECONDS_PER_UNIT], strict=True))
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+][\d:]{4,5})?)?"
)
_DURATION_PART = re.compile(r"\s*([-+]?[0-9]+(?:\.[0-9]+)?)\s*([a-zA-Z]+)\s*")
DURATION_FIELDS = tuple(f"{unit}s" for unit in (*_UNIT_LETTERS.values(), "millisecond"))


@dataclass(frozen=True)
class Duration:
    months: float = 0
    seconds: float = 0
    start: datetime | None = None
    """Set for a difference of dates, so that months and years follow the calendar."""

    @property
    def total_seconds(self) -> float:
        return self.seconds + self.months * _DAYS_PER_MONTH * 86_400

    def scale_by(self, factor: float) -> "Duration":
        return Duration(self.months * factor, self.seconds * factor)

    def convert_to(self, field: str) -> float:
        """Return the whole duration in the unit `field`, such as `days`."""
        unit = field.removesuffix("s")
        if unit in _MONTHS_PER_UNIT:
            return self._count_months() / _MONTHS_PER_UNIT[unit]
        return self.total_seconds / SECONDS_PER_UNIT.get(unit, 0.001)

    def format_approximately(self) -> str:
        for unit in ("year", "month", "day", "hour", "minute", "second"):
            if (amount := abs(self.convert_to(unit))) >= 1:
                break
        rounded = round(amount)
        return f"{rounded} {unit}" if rounded == 1 else f"{rounded} {unit}s"

    def _count_months(self) -> float:
        estimate = self.total_seconds / 86_400 / _DAYS_PER_MONTH
        if self.start is None:
            return estimate
        offsets = {
            months: (add_months(self.start, months) - self.start).total_seconds()
            for months in range(round(estimate) - 2, round(estimate) + 3)
        }
        whole = max(months for months, offset in offsets.items() if offset <= self.seconds)
        return whole + (self.seconds - offsets[whole]) / (offsets[whole + 1] - offsets[whole])


def parse_date(text: str) -> datetime | None:
    if _ISO_DATE.fullmatch(text):
        with suppress(ValueError, OverflowError, OSError):
            parsed = datetime.fromisoformat(text)
            return parsed.astimezone().replace(tzinfo=None) if parsed.tzinfo else parsed
    return None


def parse_duration(text: str) -> Duration | None:
    if not text.strip() or len(text) > 200 or _DURATION_PART.sub("", text):
        return None
    months = seconds = 0.0
    for amount, raw_unit in _DURATION_PART.findall(text):
        unit = _UNIT_LETTERS.get(raw_unit, raw_unit.lower().removesuffix("s"))
        if unit not in _UNIT_LETTERS.values():
            return None
        months += float(amount) * _MONTHS_PER_UNIT.get(unit, 0)
        seconds += float(amount) * SECONDS_PER_UNIT.get(unit, 0)
    return Duration(months, seconds)


def format_date(value: datetime) -> str:
    if value.time() == time.min:
        return value.date().isoformat()
    return value.isoformat(timespec="seconds")
