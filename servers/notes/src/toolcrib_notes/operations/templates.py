"""Find templates and expand their `{{variables}}`."""

import re
from datetime import datetime, timedelta

from toolcrib_shared import NotFound, ToolError

from ..dates import SECONDS_PER_UNIT, add_months
from ..markdown.frontmatter import find_frontmatter
from ..markdown.frontmatter_editor import merge_properties
from ..markdown.sections import splice_lines
from ..moment_format import format_moment, uses_iso_weeks
from ..note import Note
from ..note_paths import get_note_name, strip_note_suffix
from ..obsidian_settings import ObsidianSettings, get_string
from . import lookup

_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_VARIABLE = re.compile(
    rf"\{{\{{ *(title|date|time|yesterday|tomorrow|month|quarter|year|{'|'.join(_WEEKDAYS)}) *"
    r"(?:([-+]\d{1,4})([yqmwdhs]))? *(?::([^{}]*))?\}\}",
    re.I,
)
_OFFSET_MONTHS = {"y": 12, "Y": 12, "q": 3, "Q": 3, "M": 1}
_OFFSET_SECONDS = {unit[0]: seconds for unit, seconds in SECONDS_PER_UNIT.items()}


def render_named_template(note: Note, template_name: str, content: str) -> str:
    """Expand a template for `note`, and add `content`, whose properties take precedence."""
    vaults, settings = [note.vault], ObsidianSettings(note.vault)
    paths = (
        f"{folder}/{strip_note_suffix(template_name)}.md" for folder in settings.template_folders
    )
    template = next(filter(None, (lookup.find_existing_note(vaults, p) for p in paths)), None)
    template = template or lookup.find_note_for_write(vaults, template_name)
    if template.kind != "note" or note.kind != "note":
        raise ToolError("template and path must both be Markdown notes.")
    text = expand_template(template.read_text(), note, settings, datetime.now().astimezone())
    content_start, body_start = find_frontmatter(content).body, find_frontmatter(text).body
    if content_start:
        text = merge_properties(content[:content_start], text)[0] + text[body_start:]
    return splice_lines(text, len(text), len(text), content[content_start:])


def read_configured_template(note: Note, path: str) -> str:
    """Read the template that the vault's settings name for the periodic note `note`."""
    try:
        return lookup.find_note_for_write([note.vault], f"{strip_note_suffix(path)}.md").read_text()
    except NotFound:
        # Skipping the template would create a public note if it has `private: true`.
        raise ToolError(
            "The note was not created: the template in the vault's daily or periodic note "
            "settings is missing or not accessible."
        ) from None


def expand_template(
    template: str,
    note: Note,
    settings: ObsidianSettings,
    timestamp: datetime,
    name_format: str = "",
) -> str:
    """Expand the variables of the Templates and Periodic Notes plugins."""
    formats = settings.read_mapping("templates.json")
    date_format = get_string(formats, "dateFormat") or "YYYY-MM-DD"
    default_formats = {"date": date_format, "time": get_string(formats, "timeFormat") or "HH:mm"}
    first_weekday = int(uses_iso_weeks(name_format))
    week_start = timestamp - timedelta(days=(timestamp.isoweekday() - first_weekday) % 7)
    values = {
        name: week_start + timedelta(days=(weekday - first_weekday) % 7)
        for weekday, name in enumerate(_WEEKDAYS)
    }
    values |= {"yesterday": timestamp - timedelta(1), "tomorrow": timestamp + timedelta(1)}

    def expand_variable(match: re.Match[str]) -> str:
        name, amount, unit = match[1].lower(), int(match[2] or 0), match[3] or "d"
        if name == "title":
            return get_note_name(note.path)
        try:
            value = add_months(values.get(name, timestamp), amount * _OFFSET_MONTHS.get(unit, 0))
        except ValueError:
            raise ToolError(f"The template's {match[0]} is outside the years 1 to 9999.") from None
        if unit not in _OFFSET_MONTHS:
            value += timedelta(seconds=amount * _OFFSET_SECONDS[unit.lower()])
        default_format = default_formats.get(name) or name_format or date_format
        return format_moment(value, (match[4] or "").strip() or default_format)

    return _VARIABLE.sub(expand_variable, template)
