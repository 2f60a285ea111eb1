"""Rewrite the paths and bookmarked headings in Obsidian's settings."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal

from toolcrib_shared import ToolError

from ..formats.json_text import rewrite_json_strings
from ..obsidian_settings import ObsidianSettings
from .plan import ChangePlan

PathKind = Literal["folder", "template", "any"]
"""A template's path can omit `.md`."""
_FOLDER_AND_TEMPLATE: dict[str, PathKind] = {"folder": "folder", "template": "template"}
_PATH_KEYS: dict[str, dict[str, PathKind]] = {
    "app.json": {
        "attachmentFolderPath": "folder",
        "newFileFolderPath": "folder",
        "userIgnoreFilters": "any",
    },
    "bookmarks.json": {"path": "any"},
    "daily-notes.json": _FOLDER_AND_TEMPLATE,
    "note-composer.json": _FOLDER_AND_TEMPLATE,
    "templates.json": _FOLDER_AND_TEMPLATE,
    "zk-prefixer.json": _FOLDER_AND_TEMPLATE,
    "plugins/calendar/data.json": {"weeklyNoteFolder": "folder", "weeklyNoteTemplate": "template"},
    "plugins/periodic-notes/data.json": {**_FOLDER_AND_TEMPLATE, "templatePath": "template"},
    "plugins/templater-obsidian/data.json": {
        **_FOLDER_AND_TEMPLATE,
        "templates_folder": "folder",
        "user_scripts_folder": "folder",
        "enabled_templates_hotkeys": "template",
        "startup_templates": "template",
    },
}


def rewrite_settings_paths(plan: ChangePlan, map_path: Callable[[str, PathKind], str]) -> None:
    for name, kinds in _PATH_KEYS.items():

        def map_value(value: str, key: str, _: object, kinds: dict[str, PathKind] = kinds) -> str:
            return map_path(value, kinds[key]) if key in kinds else value

        _rewrite_settings_file(plan, name, map_value)


def rewrite_bookmarked_anchors(
    plan: ChangePlan, mappers: Mapping[str, Callable[[str], str]]
) -> None:
    """Apply to each bookmark's heading the mapper for its note's path."""

    def map_value(value: str, key: str, bookmark: dict[str, Any]) -> str:
        if key == "subpath" and (map_anchor := mappers.get(str(bookmark.get("path")))):
            return f"#{map_anchor(value.removeprefix('#'))}"
        return value

    _rewrite_settings_file(plan, "bookmarks.json", map_value)


def _rewrite_settings_file(
    plan: ChangePlan, name: str, map_value: Callable[[str, str, dict[str, Any]], str]
) -> None:
    def rewrite_text(path: str, text: str) -> tuple[str, int]:
        is_changed = []

        def map_and_count(value: str, key: str, parent: dict[str, Any]) -> str:
            is_changed.append((new_value := map_value(value, key, parent)) != value)
            return new_value

        return rewrite_json_strings(text, map_and_count), sum(is_changed)

    for directory in ObsidianSettings(plan.vault).directories:
        if os.path.isfile(os.path.join(plan.vault.root.path, directory, name)):
            with suppress(ToolError):  # The operator denied access to it.
                plan.get_text(path := f"{directory}/{name}")
                plan.rewrite_files([path], rewrite_text)
