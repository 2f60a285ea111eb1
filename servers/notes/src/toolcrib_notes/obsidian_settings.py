"""Read the settings that Obsidian and its plugins store in a vault."""

import json
import os
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

from toolcrib_shared import NotFound, ToolError

from .index.conditions import NEVER, Condition, build_folder_condition, join_conditions
from .note import Note
from .vault import Vault

Period = Literal["day", "week", "month", "quarter", "year"]
_PERIODS: dict[Period, tuple[str, str]] = {
    "day": ("daily", "YYYY-MM-DD"),
    "week": ("weekly", "gggg-[W]ww"),
    "month": ("monthly", "YYYY-MM"),
    "quarter": ("quarterly", "YYYY-[Q]Q"),
    "year": ("yearly", "YYYY"),
}
"""Each period's key in the settings of Periodic Notes 0.x, and its default format."""


class PeriodSettings(NamedTuple):
    folder: str
    format: str
    template: str


class ObsidianSettings:
    """A snapshot for one call."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._files: dict[str, Any] = {}

    @cached_property
    def directories(self) -> list[str]:
        """The configuration directories. `.obsidian` can be renamed, and differ by device."""
        with os.scandir(self._vault.root.path) as entries:
            names = [
                e.name for e in entries if e.name[0] == "." and e.is_dir(follow_symlinks=False)
            ]
        return sorted(set(names) - {".git", ".trash"}, key=lambda name: (name != ".obsidian", name))

    def read_mapping(self, name: str) -> dict[str, Any]:
        settings = self._read_json(name)
        if not isinstance(settings, dict | None):
            raise ToolError(f"The vault's {name} is not a JSON object. Fix it in Obsidian.")
        return settings or {}

    def read_plugin_settings(self, plugin_id: str) -> dict[str, Any]:
        """Return a community plugin's settings, unless it is disabled."""
        enabled_ids = self._read_json("community-plugins.json")
        if isinstance(enabled_ids, list) and plugin_id not in enabled_ids:
            return {}
        return self.read_mapping(f"plugins/{plugin_id}/data.json")

    def get_period_settings(self, period: Period) -> PeriodSettings:
        """Use the Periodic Notes plugin, or else the Daily notes or the Calendar plugin."""
        legacy_key, default_format = _PERIODS[period]
        plugin = self.read_plugin_settings("periodic-notes")
        settings = plugin.get(legacy_key)
        for calendar_set in plugin.get("calendarSets") or ():
            if get_string(calendar_set, "id") == (plugin.get("activeCalendarSet") or "Default"):
                settings = calendar_set.get(period)
        if not (isinstance(settings, dict) and settings.get("enabled")):
            settings = self.read_mapping("daily-notes.json") if period == "day" else {}
            calendar = self.read_plugin_settings("calendar") if period == "week" else {}
            settings = settings or {
                key: calendar.get(f"weeklyNote{key.title()}") for key in PeriodSettings._fields
            }
        return PeriodSettings(
            get_string(settings, "folder").strip("/"),
            get_string(settings, "format") or default_format,
            (get_string(settings, "template") or get_string(settings, "templatePath")).strip("/"),
        )

    @cached_property
    def template_folders(self) -> list[str]:
        """Of the Templates and Templater plugins. Invalid settings name none."""
        folders = []
        with suppress(ToolError):
            folders.append(get_string(self.read_mapping("templates.json"), "folder"))
            templater = self.read_plugin_settings("templater-obsidian")
            folders.append(get_string(templater, "templates_folder"))
        return [f for f in dict.fromkeys(f.strip("/") for f in folders) if f not in ("", ".")]

    def build_template_condition(self) -> Condition:
        """Select the notes in a template folder, and the templates of periodic notes."""
        paths = list(self.template_folders)
        with suppress(ToolError):
            paths += filter(None, (self.get_period_settings(p).template for p in _PERIODS))
        if not paths:
            return NEVER
        in_templates = join_conditions(map(build_folder_condition, paths), "OR")
        return join_conditions([Condition("notes.kind = 'note'"), in_templates])

    def _read_json(self, name: str) -> Any:
        if name not in self._files:
            settings = None
            for directory in [".obsidian"] if ".obsidian" in self.directories else self.directories:
                if os.path.isfile(os.path.join(self._vault.root.path, directory, name)):
                    settings = _parse_settings(Note(self._vault, f"{directory}/{name}"))
                    break
            self._files[name] = settings
        return self._files[name]


def get_string(settings: Any, key: str) -> str:
    value = settings.get(key) if isinstance(settings, dict) else None
    return value.strip() if isinstance(value, str) else ""


def _parse_settings(file: Note) -> Any:
    try:
        return json.loads(file.read_bytes())
    except NotFound:
        return None
    except (ValueError, RecursionError):
        raise ToolError(f"{file} is not valid JSON. Fix it in Obsidian.") from None
