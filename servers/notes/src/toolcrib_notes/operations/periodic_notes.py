"""Locate daily, weekly, monthly, quarterly and yearly notes by the vault's settings."""

import posixpath
import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from toolcrib_shared import ToolError

from ..dates import MAX_YEAR, MIN_YEAR, add_months, parse_day
from ..moment_format import format_moment, uses_iso_weeks
from ..note import Note
from ..obsidian_settings import ObsidianSettings, Period
from ..vault import Vault
from . import templates, write_targets

_PERIOD_PATTERNS: dict[Period, re.Pattern[str]] = {
    "week": re.compile(r"(\d{4})-?w(\d\d?)|(this|last|next) week"),
    "month": re.compile(r"(\d{4})-(\d\d?)|(this|last|next) month"),
    "quarter": re.compile(r"(\d{4})-?q(\d)|(this|last|next) quarter"),
    "year": re.compile(r"(\d{4})()|(this|last|next) year"),
}
_DAY_PATTERN = re.compile(r"\d{4}-\d\d-\d\d|yesterday|today|tomorrow")
_OFFSETS = {"last": -1, "this": 0, "next": 1}
_MONTHS_PER_PERIOD = {"month": 1, "quarter": 3, "year": 12}


def is_period_name(text: str) -> bool:
    patterns = (_DAY_PATTERN, *_PERIOD_PATTERNS.values())
    return any(pattern.fullmatch(text.strip().lower()) for pattern in patterns)


class PeriodicNote:
    """The note for a day, or for a period such as `2027-W02`, `2027-01` or `this week`."""

    def __init__(self, vault: Vault, period_name: str) -> None:
        matches = {p: r.fullmatch(period_name.strip().lower()) for p, r in _PERIOD_PATTERNS.items()}
        self.period: Period = next((period for period, match in matches.items() if match), "day")
        self._vault, self._obsidian = vault, ObsidianSettings(vault)
        self._settings = self._obsidian.get_period_settings(self.period)
        match = matches.get(self.period)
        self._first_day = self._parse_period(match) if match else parse_day(period_name, "date")
        self._timestamp = datetime.combine(self._first_day, datetime.now().time()).astimezone()

    @property
    def is_past(self) -> bool:
        return self._first_day < self._find_period_start(date.today())

    def resolve_note(self) -> Note:
        name = format_moment(self._timestamp, self._settings.format).strip("/")
        path = Note(self._vault, posixpath.join(self._settings.folder, f"{name}.md")).full_path
        with suppress(ToolError):
            note = write_targets.resolve_write_target([self._vault], path, write=False)
            if not note.is_private():
                return note
        # The original error would reveal the name of a private folder or note.
        raise ToolError("The daily or periodic note for that date is not accessible.")

    def render_template(self, note: Note) -> str:
        if not self._settings.template:
            return ""
        template = templates.read_configured_template(note, self._settings.template)
        name_format = posixpath.basename(self._settings.format)
        return templates.expand_template(
            template, note, self._obsidian, self._timestamp, name_format
        )

    def _find_period_start(self, day: date) -> date:
        if self.period == "week":
            return day - timedelta((day.isoweekday() - uses_iso_weeks(self._settings.format)) % 7)
        if months := _MONTHS_PER_PERIOD.get(self.period):
            return date(day.year, day.month - (day.month - 1) % months, 1)
        return day

    def _add_periods(self, first_day: date, period_count: int) -> date:
        if self.period == "week":
            return first_day + timedelta(weeks=period_count)
        midnight = datetime(first_day.year, first_day.month, first_day.day)
        return add_months(midnight, period_count * _MONTHS_PER_PERIOD[self.period]).date()

    def _parse_period(self, match: re.Match[str]) -> date:
        if match[3]:
            return self._add_periods(self._find_period_start(date.today()), _OFFSETS[match[3]])
        year, number = int(match[1]), int(match[2] or 1)
        if MIN_YEAR <= year <= MAX_YEAR:
            # ISO week 1 contains 4 January, and any other first period contains 1 January.
            day = 4 if self.period == "week" and uses_iso_weeks(self._settings.format) else 1
            start, end = (self._find_period_start(date(y, 1, day)) for y in (year, year + 1))
            if start <= (first_day := self._add_periods(start, number - 1)) < end:
                return first_day
        raise ToolError(
            f"date must be an existing {self.period} in the years {MIN_YEAR} to {MAX_YEAR}, "
            f"not {match[0].upper()!r}."
        )
