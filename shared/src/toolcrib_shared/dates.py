"""The parser for dates and times in tool arguments."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from .errors import ToolError

_DAY_OFFSETS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_UNIT_DAYS = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7}
_UNIT_MONTHS = {"month": 1, "year": 12}
_RELATIVE_TIME = re.compile(
    rf"(\d{{1,6}}|an?|one|last)[ .]({'|'.join(_UNIT_DAYS | _UNIT_MONTHS)})s?([ .]ago)?"
)
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
_DATETIME_FORMATS = ("%a %b %d %H:%M:%S %Y %z", "%a %d %b %Y %H:%M:%S %z", "%Y-%m-%d %H:%M:%S %z")


def parse_datetime(
    value: str, *, argument: str = "date", end_of_day: bool = False, timezone: tzinfo | None = None
) -> datetime:
    """Parse `value` into an aware datetime, or raise a ToolError that names `argument`.

    A date without a time is the start of that day, or its last moment with `end_of_day`. A value
    without a UTC offset is in `timezone`, which defaults to the local time zone.
    """
    text = " ".join(value[:100].replace(",", " ").split())
    with suppress(ValueError, OverflowError, OSError):
        result = _parse_text(text, datetime.now(timezone), end_of_day)
        if result.tzinfo is None:
            result = result.replace(tzinfo=timezone) if timezone else result.astimezone()
        result.astimezone(UTC)  # Overflows near years 1 and 9999, where callers' conversions would.
        return result
    raise ToolError(
        f"{argument} must be a date or time such as 2026-01-31, 2026-01-31T14:30:00Z, "
        f"Jan 31 2026, yesterday or 2 weeks ago, not {value[:100]!r}.",
        code="invalid_date",
    )


def _parse_text(text: str, now: datetime, end_of_day: bool) -> datetime:
    lowercase = text.lower()
    if day := _parse_date(text, now.date()):
        return datetime.combine(day, time.max if end_of_day else time.min)
    if lowercase == "now":
        return now
    if match := _RELATIVE_TIME.fullmatch(lowercase):
        return _subtract_interval(now, int(match[1]) if match[1].isdigit() else 1, match[2])
    if re.fullmatch(r"@?\d{9,10}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text.lstrip("@")), UTC)
    return _try_formats(text, _DATETIME_FORMATS) or datetime.fromisoformat(
        text.replace(" UTC", "Z")
    )


def _parse_date(text: str, today: date) -> date | None:
    if (offset := _DAY_OFFSETS.get(text.lower())) is not None:
        return today + timedelta(days=offset)
    if re.fullmatch(r"\d{8}|\d{4}-?W\d\d(-?\d)?", text):
        return date.fromisoformat(text)
    parsed = _try_formats(text, _DATE_FORMATS)
    return parsed.date() if parsed else None


def _try_formats(text: str, formats: tuple[str, ...]) -> datetime | None:
    for date_format in formats:
        with suppress(ValueError):
            return datetime.strptime(text, date_format)
    return None


def _subtract_interval(now: datetime, amount: int, unit: str) -> datetime:
    if unit in _UNIT_DAYS:
        return now - timedelta(days=amount * _UNIT_DAYS[unit])
    year, month = divmod(now.year * 12 + now.month - 1 - amount * _UNIT_MONTHS[unit], 12)
    return now.replace(year=year, month=month + 1, day=1) + timedelta(days=now.day - 1)
