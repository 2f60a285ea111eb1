"""JSON, with or without comments and trailing commas."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolcrib_shared.edits import detect_line_ending

from .base import ConfigParseError, ServerEntry

_STRING = r'"(?>(?:[^"\\\r\n]++|\\.)*)"?'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)|/\*[\s\S]*")
_TRAILING_COMMAS = re.compile(rf"{_STRING}|[\[{{,]\s*+,|(,)(?=\s*+[\]}}])")
_PUNCTUATION = re.compile(r"[\s:,]*")
_INDENT = re.compile(r"[ \t]*")
_decode_value = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    name: Any
    """Its key; in an array, its `id`."""
    start: int
    value_start: int
    end: int


class _Container(NamedTuple):
    start: int
    members: list[_Member]
    close: int

    def find_member(self, name: str) -> _Member | None:
        """Return the last member called `name`: hosts use the last of duplicate keys."""
        return next((member for member in reversed(self.members) if member.name == name), None)


@dataclass(frozen=True)
class JsonEditor:
    comments: bool

    def parse(self, text: str) -> Any:
        source = _JsonSource(text).plain if self.comments else text
        try:
            return json.loads(source) if source.strip() else {}
        except json.JSONDecodeError as error:
            raise ConfigParseError(
                f"line {error.lineno}, column {error.colno}: {error.msg}"
            ) from None

    def set_entry(self, text: str, section: str, name: str, entry: ServerEntry) -> str:
        source, container = _ensure_section(text, section)
        if old := container.find_member(name):
            value = source.render_value(entry, source.get_indent(old.start))
            return source.text[: old.value_start] + value + source.text[old.end :]
        return source.append_member(container, name, entry)

    def remove_entry(self, text: str, section: str, name: str) -> str:
        source, container = _ensure_section(text, section)
        while member := container.find_member(name):
            source, container = _ensure_section(source.remove_member(container, member), section)
        return source.text


JSON, JSONC = JsonEditor(comments=False), JsonEditor(comments=True)


class _JsonSource:
    """`text`, and two copies with the same offsets with comments and trailing commas blanked."""

    def __init__(self, text: str) -> None:
        self.text, self.newline = text, detect_line_ending(text)
        self.uncommented = _COMMENTS.sub(_blank_out, text)
        self.plain = _TRAILING_COMMAS.sub(_blank_out, self.uncommented)
        first_key = re.search(r'[\r\n]([ \t]+)"', text)
        self.indent_unit = first_key[1] if first_key else "  "

    def parse_container(self, start: int) -> _Container:
        start = self._skip_punctuation(start)
        members, position = [], self._skip_punctuation(start + 1)
        while self.plain[position] not in "]}":
            name, end = _decode_value(self.plain, value_start := position)
            if self.plain[start] == "{":
                _, end = _decode_value(self.plain, value_start := self._skip_punctuation(end))
            else:
                name = name.get("id") if isinstance(name, dict) else None
            members.append(_Member(name, position, value_start, end))
            position = self._skip_punctuation(end)
        return _Container(start, members, position)

    def append_member(self, container: _Container, name: str, value: Any) -> str:
        label = json.dumps(name) + ": "
        text, last = self.text, container.members[-1] if container.members else None
        # After any comment that follows the last member, since the comment belongs to that one.
        offset = len(text[: container.close].rstrip())
        if last and not self._is_line_start(last.start) and not text[last.end : offset].strip(","):
            added = " " + label + json.dumps(value, ensure_ascii=False)
        else:
            outer = self.get_indent(container.start)
            indent = self.get_indent(last.start) if last else outer + self.indent_unit
            offset = self._skip_indent(offset) if self._is_line_start(container.close) else offset
            added = self.newline + indent + label + self.render_value(value, indent)
            if not last and not self._is_line_start(container.close):
                added += self.newline + outer
        if last is None:
            return text[:offset] + added + text[offset:]
        if self._find_trailing_comma(last) is not None:
            return text[:offset] + added + "," + text[offset:]
        return text[: last.end] + "," + text[last.end : offset] + added + text[offset:]

    def remove_member(self, container: _Container, member: _Member) -> str:
        text, start, end = self.text, member.start, member.end
        comma, index = self._find_trailing_comma(member), container.members.index(member)
        if comma is None and index:
            comma = self._find_trailing_comma(container.members[index - 1])
        if comma is not None:
            text = text[:comma] + text[comma + 1 :]
            start, end = (start - 1, end - 1) if comma < start else (start, end)
        before, after = text[:start].rstrip(" \t"), text[end:]
        if not after.lstrip(" \t").startswith(("\r", "\n")):
            return (text[:start] if before.endswith(("\r", "\n")) else before) + after
        before = before.removesuffix("\n").removesuffix("\r")
        if len(before.rstrip()) == container.start + 1 and after.lstrip()[0] in "]}":
            return before.rstrip() + after.lstrip()
        return before + after

    def render_value(self, value: Any, indent: str) -> str:
        lines = json.dumps(value, indent=self.indent_unit, ensure_ascii=False)
        return lines.replace("\n", self.newline + indent)

    def get_indent(self, position: int) -> str:
        line = self._find_line_start(position)
        return self.text[line : self._skip_indent(line)]

    def _find_line_start(self, position: int) -> int:
        return max(self.text.rfind(end, 0, position) for end in "\r\n") + 1

    def _is_line_start(self, position: int) -> bool:
        return self._skip_indent(self._find_line_start(position)) == position

    def _skip_indent(self, position: int) -> int:
        return _find_match_end(_INDENT, self.text, position)

    def _skip_punctuation(self, position: int) -> int:
        return _find_match_end(_PUNCTUATION, self.plain, position)

    def _find_trailing_comma(self, member: _Member) -> int | None:
        index = self.uncommented.find(",", member.end, self._skip_punctuation(member.end))
        return index if index >= 0 else None


def _ensure_section(text: str, section: str) -> tuple[_JsonSource, _Container]:
    source = _JsonSource(text)
    if not source.plain.strip():
        separator = source.newline if text and not text.endswith(("\r", "\n")) else ""
        return _ensure_section(text + separator + "{}" + source.newline, section)
    root = source.parse_container(0)
    if (member := root.find_member(section)) is None:
        return _ensure_section(source.append_member(root, section, {}), section)
    if text.startswith("null", member.value_start):
        filled = text[: member.value_start] + "{}" + text[member.end :]
        return _ensure_section(filled, section)
    return source, source.parse_container(member.value_start)


def _blank_out(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[1]) if match[1] else match[0]


def _find_match_end(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
