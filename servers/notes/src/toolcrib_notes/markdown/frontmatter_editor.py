"""Edit properties by splicing text, so that every other byte is preserved."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from toolcrib_shared import ToolError
from toolcrib_shared.edits import detect_line_ending

from .frontmatter import (
    FrontmatterError,
    Properties,
    find_frontmatter,
    parse_properties,
    read_frontmatter,
)

_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d)?)?")
_PLAIN = re.compile(r"[^\W\d_](?:[\w ./'()+@&?!-]|[:#,](?=\w)(?<! .))*(?<! )")
_KEYWORDS = {"true", "false", "yes", "no", "on", "off", "y", "n", "null"}
_UNSAFE_IN_QUOTES = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_REST_OF_LINE = re.compile(r"[^\r\n]*(?:\r\n|\n|\r)?")
_LIST_PROPERTIES = ("tags", "aliases", "cssclasses")
_LIST_INDENT = re.compile(r"[\r\n]( *)- ")


class _SourceText(str):
    """The YAML after a property's colon, to be copied verbatim."""


@dataclass
class _PropertySpan:
    """Offsets in the front matter."""

    name: str
    start: int
    indent: int
    after_colon: int
    end: int


def set_properties(text: str, changes: Mapping[str, Any]) -> str:
    """Set each property in `changes`. A value of None removes it."""
    line_ending, header = detect_line_ending(text), find_frontmatter(text)
    source = text[header.start : header.end]
    try:
        for name, value in changes.items():
            source = _verify_other_properties(
                source, _set_property(source, name, value, line_ending), name
            )
    except FrontmatterError as error:
        raise ToolError(
            f"The front matter is not valid YAML ({error}). The note was not modified. "
            "Fix it with edit_note."
        ) from None
    if header.body:
        return text[: header.start] + source + text[header.end :]
    if re.match(r"---[ \t]*[\r\n]+[\w-]+:", text):
        raise ToolError("The front matter has no closing ---. Add it with edit_note.")
    return f"---{line_ending}{source}---{line_ending}{text}" if source else text


def merge_properties(text: str, other_text: str) -> tuple[str, dict[str, list[str]]]:
    """Add the properties of `other_text` to `text`, taking the union of lists.

    Return the result and the values that conflict with a single value in `text`, which is kept.
    """
    header, other_header = find_frontmatter(text), find_frontmatter(other_text)
    other_source = other_text[other_header.start : other_header.end]
    source = text[header.start : header.end]
    try:
        properties, other_properties = parse_properties(source), parse_properties(other_source)
    except FrontmatterError as error:
        raise ToolError(
            f"Cannot merge properties: the front matter is not valid YAML ({error}). "
            "Fix it with edit_note."
        ) from None
    names = {name.lower(): name for name in properties}
    values, other_values = _read_typed_values(text), _read_typed_values(other_text)
    conflicts = {}
    for span in _scan_entries(other_source) if other_properties else ():
        name, other_value = names.get(span.name.lower(), span.name), other_values.get(span.name)
        items = _to_list(values.get(name))
        additions = [item for item in _to_list(other_value) if item not in items]
        if name in properties and not additions:
            continue
        if not items:
            source_text = _SourceText(other_source[span.after_colon : span.end])
            text = set_properties(text, {name: source_text})
        elif list in (type(values[name]), type(other_value)) or name.lower() in _LIST_PROPERTIES:
            text = set_properties(text, {name: items + additions})
        else:
            conflicts[name] = other_properties[span.name]
    return text, conflicts


def remove_duplicate_tags(text: str, old_text: str) -> str:
    """Remove the repeated items that a rename created in the `tags` list of `old_text`."""
    values, old_values = (_read_typed_values(source) for source in (text, old_text))
    for name, tags in values.items():
        if name.lower() == "tags" and isinstance(tags, list):
            unique_tags = _list_unique_tags(tags)
            if len(unique_tags) < len(_list_unique_tags(_to_list(old_values.get(name)))):
                with suppress(ToolError):  # JSON front matter keeps the duplicate.
                    text = set_properties(text, {name: unique_tags})
    return text


def _list_unique_tags(tags: list[Any]) -> list[Any]:
    return list({str(tag).lstrip("#").casefold(): tag for tag in tags}.values())


def _read_typed_values(text: str) -> dict[str, Any]:
    header = find_frontmatter(text)
    return read_frontmatter(text[header.start : header.end]).typed_values


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _set_property(source: str, name: str, value: Any, line_ending: str) -> str:
    if not name.strip():
        raise ToolError("properties must not contain an empty name.")
    parse_properties(source)
    entries = _scan_entries(source)
    matching_entries = [entry for entry in entries if entry.name == name] or [
        entry for entry in entries if entry.name.lower() == name.lower()
    ]
    if not matching_entries and value is not None:
        indent = entries[0].indent if entries else 0
        formatted = _format_value(value, "", indent, line_ending)
        return f"{source}{' ' * indent}{_format_scalar(name)}:{formatted}{line_ending}"
    for entry in reversed(matching_entries):
        before, after = source[: entry.after_colon], source[entry.end :]
        if value is None:
            source = source[: entry.start - entry.indent] + _REST_OF_LINE.sub("", after, 1)
        else:
            old = source[entry.after_colon : entry.end]
            source = before + _format_value(value, old, entry.indent, line_ending) + after
    return source


def _verify_other_properties(old: str, new: str, name: str) -> str:
    def get_other_properties(source: str) -> Properties:
        return {
            key: value
            for key, value in parse_properties(source).items()
            if key.lower() != name.lower()
        }

    if get_other_properties(old) != get_other_properties(new):
        raise ToolError(f"Setting {name} would change other properties. Use edit_note.")
    return new


def _scan_entries(source: str) -> list[_PropertySpan]:
    import yaml

    entries: list[_PropertySpan] = []
    depth, is_key = 0, False
    try:
        tokens: list[Any] = list(yaml.scan(source, yaml.CBaseLoader))
    except yaml.YAMLError as error:
        raise FrontmatterError(error) from None
    if any(isinstance(token, yaml.FlowMappingStartToken) for token in tokens[:2]):
        raise ToolError("This front matter is JSON. Change it with edit_note.")
    for token in tokens[1:-1]:
        kind, start, end = type(token).__name__, token.start_mark, token.end_mark
        depth += kind.endswith("StartToken") - kind.endswith("EndToken")
        if depth == 1 and kind == "KeyToken":
            entries.append(_PropertySpan("", start.index, start.column, end.index, end.index))
            is_key = True
        elif is_key and kind == "ScalarToken":
            entries[-1].name = token.value
        elif is_key and depth == 1 and kind == "ValueToken":
            entries[-1].after_colon = entries[-1].end = end.index
            is_key = False
        elif entries and end.index > start.index:
            # A block scalar's token includes the blank lines after it.
            entries[-1].end = start.index + len(source[start.index : end.index].rstrip())
    return entries


def _format_value(value: Any, old: str, indent: int, line_ending: str) -> str:
    """Format the text after the colon. A list keeps the style of `old`."""
    if isinstance(value, _SourceText):
        return re.sub(r"\r\n?|\n", line_ending, value)
    if not isinstance(value, list):
        return " " + _format_scalar(value)
    if not value or re.match(r" *\[(?!\[)", old):
        return f" [{', '.join(_format_scalar(item, in_brackets=True) for item in value)}]"
    item_indent = match[1] if (match := _LIST_INDENT.search(old)) else " " * (indent + 2)
    return "".join(f"{line_ending}{item_indent}- {_format_scalar(item)}" for item in value)


def _format_scalar(value: Any, *, in_brackets: bool = False) -> str:
    if isinstance(value, str) and value.lower() not in _KEYWORDS:
        is_plain = _PLAIN.fullmatch(value) or _DATE.fullmatch(value)
        if is_plain and not (in_brackets and re.search("[,:?]", value)):
            return value
    quoted = json.dumps(value, ensure_ascii=False)
    return _UNSAFE_IN_QUOTES.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
