"""PostgreSQL's built-in type OIDs, and parsers for their text in the ISO date style."""

import re
from datetime import datetime

BOOLEAN = 16
MONEY = 790
DATE = 1082
TIME = 1083
TIMESTAMP = 1114
TIMESTAMP_WITH_ZONE = 1184
INTERVAL = 1186
TIME_WITH_ZONE = 1266
FLOATS = frozenset([700, 701])
FLOAT_ARRAYS = frozenset([1021, 1022])
NUMBERS = frozenset([20, 21, 23, 26, 1700, MONEY, *FLOATS])
DATES = frozenset([DATE, TIMESTAMP, TIMESTAMP_WITH_ZONE])
NON_TEXT = frozenset([BOOLEAN, TIME, INTERVAL, TIME_WITH_ZONE, *NUMBERS, *DATES])
"""The types whose text cannot contain anything that a user wrote."""

_INTERVAL_FIELD = re.compile(r"([-+]?\d+) (year|mon|day)|([-+]?)(\d+):(\d+):([\d.]+)")
_SECONDS_PER_UNIT = {"year": 365.25 * 86_400, "mon": 30 * 86_400, "day": 86_400}


def parse_local_datetime(text: str) -> datetime | None:
    """Return the date and time without its UTC offset, or None outside the years 1 to 9999."""
    try:
        return None if text.endswith("BC") else datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        return None


def parse_interval_seconds(text: str) -> float:
    """Convert as `extract(epoch FROM interval)` does."""
    if text.endswith("infinity"):
        return float(text)
    total = 0.0
    for amount, unit, sign, hours, minutes, seconds in _INTERVAL_FIELD.findall(text):
        if unit:
            total += int(amount) * _SECONDS_PER_UNIT[unit]
        else:
            magnitude = int(hours) * 3600 + int(minutes) * 60 + float(seconds)
            total += -magnitude if sign == "-" else magnitude
    return total
