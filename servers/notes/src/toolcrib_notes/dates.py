"""Parse date arguments as calendar days in the local time zone."""

import calendar
from datetime import date, datetime

from toolcrib_shared import ToolError
from toolcrib_shared.dates import parse_datetime

MIN_YEAR, MAX_YEAR = 1971, 2200
SECONDS_PER_UNIT = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def parse_day(value: str, argument: str) -> date:
    day = parse_datetime(value, argument=argument).astimezone().date()
    if not MIN_YEAR <= day.year <= MAX_YEAR:
        raise ToolError(
            f"{argument} must be in the years {MIN_YEAR} to {MAX_YEAR}, not {value[:50]!r}."
        )
    return day


def add_months(value: datetime, months: int) -> datetime:
    """Add calendar months, moving to the last day of a month that is too short."""
    year, month_index = divmod(value.year * 12 + value.month - 1 + months, 12)
    day = min(value.day, calendar.monthrange(year, month_index + 1)[1])
    return value.replace(year=year, month=month_index + 1, day=day)
