"""Read front matter leniently. Values are kept as their source text."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

Properties = dict[str, list[str]]
"""A single value is a list of one, and an empty property a list of none."""

_OPENING = re.compile(r"\s*?^---[ \t]*(?:\r\n|\n|\r)", re.M)
_CLOSING = re.compile(r"(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n|\n|\r|\Z)")
_ENTRY_START = re.compile(r"^(?=[^\s#-])", re.M)
_NUMBER = re.compile(r"[-+]?[0-9]{1,30}(\.[0-9]{0,30})?([eE][-+]?[0-9]{1,2})?")
_NULLS = ("", "~", "null", "Null", "NULL")
_MAX_FRONTMATTER_CHARS = 200_000
_MAX_DEPTH = 20


class FrontmatterSpan(NamedTuple):
    """Offsets in the note. All are 0 if it has no front matter."""

    start: int = 0
    end: int = 0
    body: int = 0


class Frontmatter(NamedTuple):
    properties: Properties
    typed_values: dict[str, Any]
    """JSON values by name. Empty if the YAML is invalid, as in Obsidian."""


class FrontmatterError(Exception):
    """The front matter is not a valid YAML mapping."""


class _PlainScalar(str):
    """An unquoted scalar, which may denote a number or a boolean."""


def find_frontmatter(text: str) -> FrontmatterSpan:
    if (opening := _OPENING.match(text)) and (
        closing := _CLOSING.search(text, opening.end(), opening.end() + _MAX_FRONTMATTER_CHARS)
    ):
        return FrontmatterSpan(opening.end(), closing.start(), closing.end())
    return FrontmatterSpan()


def read_frontmatter(source: str) -> Frontmatter:
    """Parse `source`; if it is invalid YAML, parse each entry separately."""
    try:
        mapping = _parse_mapping(source)
    except FrontmatterError:
        entries = _ENTRY_START.split(source.expandtabs(2))
        parsed_entries = map(_parse_leniently, entries)
        return Frontmatter({k: v for entry in parsed_entries for k, v in entry.items()}, {})
    return Frontmatter(_flatten_mapping(mapping), _resolve_types(mapping))


def get_property_values(properties: Properties, *names: str) -> list[str]:
    """Return the values of the properties with these lowercase names, in any case."""
    return [
        value for name, values in properties.items() if name.lower() in names for value in values
    ]


def parse_properties(source: str) -> Properties:
    return _flatten_mapping(_parse_mapping(source))


def parse_yaml_mapping(source: str) -> dict[str, Any]:
    """Parse a YAML mapping to JSON values."""
    return dict(_resolve_types(_parse_mapping(source)))


def _parse_mapping(source: str) -> dict[str, Any]:
    import yaml

    if not source.strip():
        return {}
    try:
        # Use events, not a loader: 01234 stays text, and aliases cannot expand exponentially.
        events = yaml.parse(source, yaml.CBaseLoader)
        documents = [
            _read_node(next(events), events, 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except (yaml.YAMLError, UnicodeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        raise FrontmatterError(
            f"{problem} on its line {mark.line + 1}" if mark else error
        ) from None
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise FrontmatterError("it is not a list of `name: value` lines")
    return documents[0] if documents else {}


def _read_node(event: Any, events: Iterator[Any], depth: int) -> Any:
    import yaml

    if isinstance(event, yaml.ScalarEvent):
        if event.style:
            return event.value
        return None if event.value in _NULLS else _PlainScalar(event.value)
    if isinstance(event, yaml.AliasEvent):
        return f"*{event.anchor}"
    if depth > _MAX_DEPTH:
        raise FrontmatterError("it is nested too deeply")
    items = []
    while not isinstance(child_event := next(events), yaml.CollectionEndEvent):
        items.append(_read_node(child_event, events, depth + 1))
    if isinstance(event, yaml.MappingStartEvent):
        return dict(zip(map(_format_value, items[::2]), items[1::2], strict=True))
    # To YAML, a wikilink without its quotes is a list in a list.
    is_link = event.flow_style and len(items) == 1 and isinstance(items[0], list)
    return _format_value(items) if is_link else items


def _resolve_types(value: Any) -> Any:
    """Convert unquoted scalars to booleans and numbers, as YAML 1.2 does."""
    if isinstance(value, dict):
        return {str(name): _resolve_types(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_resolve_types, value))
    if not isinstance(value, _PlainScalar):
        return value
    if match := _NUMBER.fullmatch(value):
        return float(value) if match[1] or match[2] else int(value)
    return {"true": True, "false": False}.get(value.lower(), str(value))


def _flatten_mapping(mapping: dict[str, Any]) -> Properties:
    return {name: _flatten_value(value) for name, value in mapping.items()}


def _flatten_value(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _flatten_value(item)]
    return [] if value is None else [_format_value(value)]


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        pairs = (name if v is None else f"{name}: {_format_value(v)}" for name, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    return str(value or "")


def _parse_leniently(entry: str) -> Properties:
    try:
        return parse_properties(entry)
    except FrontmatterError:
        name, colon, value = entry.partition(":")
        if not colon or "\n" in name:
            return {}
        lines = (line.strip().removeprefix("- ") for line in value.split("\n"))
        return {name.strip(): [line for line in lines if line]}
