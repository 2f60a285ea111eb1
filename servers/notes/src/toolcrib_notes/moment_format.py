"""Format dates with Moment.js patterns, as Obsidian does. Names are in English."""

import re
from datetime import datetime, timedelta

_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday"
_SHORTHANDS = {
    "LT": "h:mm A",
    "LTS": "h:mm:ss A",
    "L": "MM/DD/YYYY",
    "LL": "MMMM D, YYYY",
    "LLL": "MMMM D, YYYY h:mm A",
    "LLLL": "dddd, MMMM D, YYYY h:mm A",
}


def format_moment(timestamp: datetime, pattern: str) -> str:
    tokens = _build_tokens(timestamp)
    token_pattern = "|".join(sorted([*tokens, *_SHORTHANDS], key=len, reverse=True))

    def expand_token(match: re.Match[str]) -> str:
        if match[0] in _SHORTHANDS:
            return format_moment(timestamp, _SHORTHANDS[match[0]])
        return tokens.get(match[0]) or match[1] or match[2] or ""

    return re.sub(rf"\[([^\[\]]*)\]|\\(.)|{token_pattern}", expand_token, pattern)


def uses_iso_weeks(pattern: str) -> bool:
    """Return whether `pattern` has an ISO week token. Such weeks start on Monday."""
    return bool(re.search("[WG]", re.sub(r"\[[^\[\]]*\]|\\.", "", pattern)))


def _build_tokens(timestamp: datetime) -> dict[str, str]:
    weekday, iso = timestamp.isoweekday() % 7, timestamp.isocalendar()
    # In Moment's English locale, weeks start on Sunday and week 1 contains 1 January.
    saturday = timestamp + timedelta(days=6 - weekday)
    week = (saturday.timetuple().tm_yday - 1) // 7 + 1
    month, day = _MONTHS.split()[timestamp.month - 1], _DAYS.split()[weekday]
    numbers = {
        "Q": (timestamp.month + 2) // 3,
        "M": timestamp.month,
        "w": week,
        "W": iso.week,
        "DDD": timestamp.timetuple().tm_yday,
        "D": timestamp.day,
        "d": weekday,
        "e": weekday,
        "E": iso.weekday,
        "H": timestamp.hour,
        "h": timestamp.hour % 12 or 12,
        "k": timestamp.hour or 24,
        "m": timestamp.minute,
        "s": timestamp.second,
        "X": int(timestamp.timestamp()),
        "x": int(timestamp.timestamp() * 1000),
    }
    tokens = {token: str(number) for token, number in numbers.items()}
    tokens |= {token * 2: f"{numbers[token]:02}" for token in "MDwWHhkms"}
    tokens |= {f"{token}o": _format_ordinal(numbers[token]) for token in (*"MDwWQd", "DDD")}
    for token, year in {"YY": timestamp.year, "gg": saturday.year, "GG": iso.year}.items():
        tokens |= {token: f"{year % 100:02}", token * 2: str(year)}
    tokens |= {"MMM": month[:3], "MMMM": month, "dd": day[:2], "ddd": day[:3], "dddd": day}
    meridiem, offset = "am" if timestamp.hour < 12 else "pm", f"{timestamp:%z}"
    tokens |= {
        "a": meridiem,
        "A": meridiem.upper(),
        "Z": f"{offset[:3]}:{offset[3:]}",
        "ZZ": offset,
    }
    return tokens | {"Y": str(timestamp.year), "DDDD": f"{timestamp:%j}"}


def _format_ordinal(number: int) -> str:
    last_digit = 0 if 11 <= number % 100 <= 13 else number % 10
    return f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last_digit, 'th') }"
