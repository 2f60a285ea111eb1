"""The date parser that every server uses."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from toolcrib_shared import ToolError
from toolcrib_shared.dates import parse_datetime


@pytest.mark.parametrize(
    "value",
    ["2026-01-31", "20260131", "2026/1/31", " Jan 31, 2026", "31 January 2026", "2026-W05-6"],
)
def test_date_covers_the_whole_day(value):
    assert parse_datetime(value, timezone=UTC) == datetime(2026, 1, 31, tzinfo=UTC)
    end = parse_datetime(value, timezone=UTC, end_of_day=True)
    assert end + timedelta(microseconds=1) == datetime(2026, 2, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    ["2026-01-31T14:30Z", "2026-01-31 16:30", "Sat Jan 31 15:30:00 2026 +0100", "@1769869800"],
)
def test_explicit_offset_overrides_timezone(value):
    result = parse_datetime(value, timezone=timezone(timedelta(hours=2)), end_of_day=True)
    assert result == datetime(2026, 1, 31, 14, 30, tzinfo=UTC)


def test_relative_time_counts_back_from_now():
    before = datetime.now(UTC)
    result = parse_datetime("2 weeks ago", timezone=UTC) + timedelta(weeks=2)
    assert before <= result <= datetime.now(UTC)
    assert parse_datetime("yesterday") < before < parse_datetime("tomorrow", end_of_day=True)


@pytest.mark.parametrize("value", ["", "banana", "202411", "01/02/2026", "0001-01-01T00:00+05:00"])
def test_invalid_or_ambiguous_value_names_the_argument(value):
    with pytest.raises(ToolError, match="since must be a date"):
        parse_datetime(value, argument="since")
