"""Timestamps in the formats that GitHub accepts."""

from datetime import UTC

from toolcrib_shared.dates import parse_datetime


def parse_timestamp(value: str | None, argument: str, *, end_of_day: bool = False) -> str | None:
    """Convert a date or time to ISO 8601 in UTC. GitHub may silently ignore other formats."""
    if not value:
        return None
    time = parse_datetime(value, argument=argument, end_of_day=end_of_day, timezone=UTC)
    return time.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def parse_commit_time(value: str | None, argument: str, *, end_of_day: bool = False) -> str | None:
    """Parse a time and clamp it to the years that GitHub's commit filter supports."""
    time = parse_timestamp(value, argument, end_of_day=end_of_day)
    return time and min(max(time, "1970-01-01T00:00:00Z"), "2099-12-31T23:59:59Z")


def parse_due_date(value: str | None) -> str | None:
    """Return noon UTC on the given date, because GitHub stores the date in US Pacific time."""
    if not value:
        return None
    return f"{parse_datetime(value, argument='due_on', timezone=UTC).date()}T12:00:00Z"
