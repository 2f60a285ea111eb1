"""YAML in block style. The parser's marks locate an entry's lines."""

import json
import re
from collections.abc import Callable
from typing import Any

import yaml

from toolcrib_shared.edits import detect_line_ending

from .base import ConfigParseError, ServerEntry

_REST_OF_LINE = re.compile(r"[^\r\n]*")
_EMPTY_VALUE = re.compile(r":[ \t]*(?:\{[ \t]*\}|null\b|~)")


class YamlEditor:
    def parse(self, text: str) -> Any:
        values = _load_yaml(yaml.safe_load, text)
        return {} if values is None else values

    def set_entry(self, text: str, section: str, name: str, entry: ServerEntry) -> str:
        newline = detect_line_ending(text)
        if (section_pair := _find_pair(_load_yaml(yaml.compose, text), section)) is None:
            separator = newline if text and not text.endswith(("\r", "\n")) else ""
            return f"{text}{separator}{section}:{_render_block(name, entry, 2, newline)}{newline}"
        key, entries = section_pair
        if isinstance(entries, yaml.MappingNode) and entries.value:
            indent = entries.value[0][0].start_mark.column
        else:
            indent, colon = key.start_mark.column + 2, key.end_mark.index
            if empty := _EMPTY_VALUE.match(text, colon):
                text = text[: colon + 1] + text[empty.end() :]
        # Insert a new entry first, where it cannot separate another entry from its comment.
        start = end = _find_line_end(text, key.end_mark.index)
        if old := _find_pair(entries, name):
            start, end = _get_entry_span(text, *old)
        return text[:start] + _render_block(name, entry, indent, newline) + text[end:]

    def remove_entry(self, text: str, section: str, name: str) -> str:
        while (section_pair := _find_pair(_load_yaml(yaml.compose, text), section)) and (
            old := _find_pair(section_pair[1], name)
        ):
            start, end = _get_entry_span(text, *old)
            text = text[:start] + text[end:]
            if len(section_pair[1].value) == 1:
                colon = text.index(":", section_pair[0].end_mark.index)
                text = text[: colon + 1] + " {}" + text[colon + 1 :]
        return text


YAML = YamlEditor()


def _load_yaml(reader: Callable[[str], Any], text: str) -> Any:
    try:
        return reader(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise ConfigParseError(f"line {line + 1}: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position)
        raise ConfigParseError(f"line {line + 1}: {error.reason}") from None
    except (LookupError, AttributeError):
        raise ConfigParseError("a value does not match its !! tag") from None


def _find_pair(mapping: Any, name: str) -> tuple[Any, Any] | None:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next(((key, value) for key, value in reversed(pairs) if key.value == name), None)


def _get_entry_span(text: str, key: Any, value: Any) -> tuple[int, int]:
    """Return the offsets of the line endings before and after an entry."""
    while isinstance(value, yaml.CollectionNode) and not value.flow_style:
        last = value.value[-1]
        inner = last[1] if isinstance(last, tuple) else last
        if inner.start_mark.index <= value.start_mark.index:  # An alias of an earlier node.
            break
        value = inner
    before = text[: key.start_mark.index].rstrip(" ").removesuffix("\n").removesuffix("\r")
    content_end = len(text[: max(value.end_mark.index, key.end_mark.index)].rstrip())
    return len(before), _find_line_end(text, content_end)


def _find_line_end(text: str, position: int) -> int:
    match = _REST_OF_LINE.match(text, position)
    return match.end() if match else position


def _render_block(name: str, entry: ServerEntry, indent: int, newline: str) -> str:
    """Render `entry` with JSON values, which every YAML version parses identically."""
    lines = [f"{_format_key(name)}:"]
    for key, value in entry.items():
        lines.append(f"  {_format_key(key)}: {json.dumps(value, ensure_ascii=False, default=str)}")
    return "".join(newline + " " * indent + line for line in lines)


def _format_key(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w-]*", str(name)) and yaml.safe_load(str(name)) == name
    return name if is_plain else json.dumps(name)
