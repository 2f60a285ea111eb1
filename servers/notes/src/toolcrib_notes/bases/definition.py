"""Read the YAML of a Base."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from toolcrib_shared import NotFound, ToolError, did_you_mean

from ..markdown.frontmatter import FrontmatterError, parse_yaml_mapping

T = TypeVar("T", dict[str, Any], list[Any])
Filter = str | dict[str, Any] | None
"""An expression, or `and`, `or` or `not` with a list of filters."""


class SortKey(NamedTuple):
    property_id: str
    is_descending: bool


@dataclass(frozen=True)
class View:
    name: str
    filters: list[Filter]
    """The Base's filter and the view's own."""
    columns: list[str]
    sort_keys: list[SortKey]
    group_key: SortKey | None
    group_order: list[Any] | None
    limit: int | None
    summaries: dict[str, Any]


class BaseDefinition:
    def __init__(self, text: str) -> None:
        try:
            self._root = parse_yaml_mapping(text)
        except FrontmatterError as error:
            raise ToolError(f"The Base is not valid YAML ({error}).") from None
        views = _get_section(self._root, "views", list) or [{"name": "Table"}]
        if not all(isinstance(view, dict) for view in views):
            raise ToolError("Each item of the Base's views must be a mapping.")
        self.uses_file_stat = re.search(r"\b(?:size|mtime)\b", text) is not None
        self._views: list[dict[str, Any]] = views
        self.view_names = [str(view.get("name") or view.get("type") or "") for view in views]
        self.formulas = _to_expressions(_get_section(self._root, "formulas", dict))
        self.summaries = _to_expressions(_get_section(self._root, "summaries", dict))

    def get_view(self, name: str) -> View:
        """Return the view called `name`, or the first view if `name` is empty."""
        names = self.view_names
        matches = [i for i, view_name in enumerate(names) if not name or view_name == name] or [
            i for i, view_name in enumerate(names) if view_name.casefold() == name.casefold()
        ]
        if not matches:
            hint = did_you_mean(name, names)
            raise NotFound(f"There is no view {name}.{hint} The views are: {', '.join(names)}.")
        view = self._views[matches[0]]
        limit = str(view.get("limit") or 0)
        if not (limit.isascii() and limit.isdigit()):
            raise ToolError(f"The view's limit must be a whole number, not {limit!r}.")
        return View(
            names[matches[0]],
            [self._root.get("filters"), view.get("filters")],
            list(map(str, _get_section(view, "order", list))),
            list(map(_parse_sort_key, _get_section(view, "sort", list))),
            _parse_sort_key(view["groupBy"]) if view.get("groupBy") else None,
            None if view.get("groupOrder") is None else _get_section(view, "groupOrder", list),
            int(limit[:18]) or None,
            _get_section(view, "summaries", dict),
        )

    def get_display_name(self, property_id: str) -> str:
        settings = _get_section(self._root, "properties", dict)
        name = property_id.removeprefix("note.")
        setting = settings.get(name) or settings.get(f"note.{name}")
        display_name = setting.get("displayName") if isinstance(setting, dict) else None
        return str(display_name or name.removeprefix("formula."))


def to_expression(property_id: str) -> str:
    """Convert a column's id, such as `due date` or `formula.Age`, to an expression."""
    namespace, _, name = property_id.partition(".")
    if namespace not in ("file", "note", "formula") or not name:
        namespace, name = "note", property_id
    return f"{namespace}[{json.dumps(name)}]"


def _get_section(parent: dict[str, Any], key: str, section_type: type[T]) -> T:
    section = parent.get(key) or section_type()
    if not isinstance(section, section_type):
        expected = "list" if section_type is list else "mapping"
        raise ToolError(f"The Base's {key} must be a {expected}.")
    return section


def _to_expressions(sources: dict[str, Any]) -> dict[str, str]:
    return {
        name: (source.strip() or "null") if isinstance(source, str) else json.dumps(source)
        for name, source in sources.items()
    }


def _parse_sort_key(setting: Any) -> SortKey:
    setting = setting if isinstance(setting, dict) else {"property": setting}
    # Obsidian 1.9 wrote `column`.
    property_id = setting.get("property") or setting.get("column")
    direction = str(setting.get("direction") or "ASC").upper()
    if not property_id or direction not in ("ASC", "DESC"):
        raise ToolError("Each sort and groupBy needs a property and a direction of ASC or DESC.")
    return SortKey(str(property_id), direction == "DESC")
