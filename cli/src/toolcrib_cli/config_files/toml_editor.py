"""TOML, split into statements because a round trip through a library can reorder tables."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit

from toolcrib_shared.edits import detect_line_ending

from .base import ConfigParseError, ServerEntry

_TOKENS = re.compile(
    "|".join(
        [
            r'"""(?>(?:[^"\\]++|\\[\s\S]|"(?!""))*)"{3,5}',
            r"'''[\s\S]*?'{3,5}",
            r'"(?>(?:[^"\\]++|\\.)*)"',
            r"'[^']*'",
            r"#.*",
            r"[\[\]{}\n]|\Z",
        ]
    )
)
_DEPTH = {"[": 1, "{": 1, "]": -1, "}": -1}


class _Statement(NamedTuple):
    text: str
    path: tuple[str, ...]
    """Its full key path; empty for a comment or a blank line."""

    @property
    def is_header(self) -> bool:
        return self.text.lstrip().startswith("[")


class TomlEditor:
    def parse(self, text: str) -> Any:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            last_line = f"(at line {len(text.splitlines())})"
            raise ConfigParseError(str(error).replace("(at end of document)", last_line)) from None

    def set_entry(self, text: str, section: str, name: str, entry: ServerEntry) -> str:
        newline = detect_line_ending(text)
        table = _copy_comments(text, (section, name), tomlkit.dumps({section: {name: entry}}))
        table = table.replace("\n", newline)
        before, after = _split_around_entry(text, section, name)
        if before and not before.endswith("\n"):
            before += newline
        return _preserve_final_newline(text, before + (newline if before else "") + table + after)

    def remove_entry(self, text: str, section: str, name: str) -> str:
        return _preserve_final_newline(text, "".join(_split_around_entry(text, section, name)))

    def add_default(self, text: str, key: str, value: int) -> str:
        # First, because a top-level key must precede every table; a schema directive stays above.
        index = text.find("\n") + 1 if text.startswith("#:schema") else 0
        return text[:index] + _render_default(text, key, value) + text[index:]

    def remove_default(self, text: str, key: str, value: int) -> str:
        return text.replace(_render_default(text, key, value), "", 1)


TOML = TomlEditor()


def _render_default(text: str, key: str, value: int) -> str:
    return f"{key} = {value}  # Added by toolcrib.{detect_line_ending(text)}"


def _copy_comments(old_text: str, entry_path: tuple[str, str], table: str) -> str:
    """Copy the old entry's inline comments to the same keys of `table`, or else above it."""
    comments: dict[tuple[str, ...], list[str]] = {}
    for statement in _iter_statements(old_text):
        if statement.path[:2] == entry_path:
            tokens = _TOKENS.findall(statement.text)
            comments[statement.path] = [token.rstrip() for token in tokens if token[:1] == "#"]
    lines = [
        "  ".join([statement.text.removesuffix("\n"), *comments.pop(statement.path, ())])
        for statement in _iter_statements(table)
    ]
    unplaced = [comment for group in comments.values() for comment in group]
    return "".join(f"{line}\n" for line in (*unplaced, *lines))


def _preserve_final_newline(old: str, new: str) -> str:
    """Strip the final newline from `new` if `old` has none."""
    return new if not old or old.endswith("\n") else new.removesuffix("\n").removesuffix("\r")


def _split_around_entry(text: str, section: str, name: str) -> tuple[str, str]:
    """Remove the entry and split `text` at its table's position, or else at the end."""
    kept: list[str] = []
    split_index = None
    for statement in _iter_statements(text):
        if statement.path[:2] != (section, name):
            kept.append(statement.text)
        elif statement.is_header:
            if kept and not kept[-1].strip():
                kept.pop()
            split_index = len(kept)
    split_index = len(kept) if split_index is None else split_index
    return "".join(kept[:split_index]), "".join(kept[split_index:])


def _iter_statements(text: str) -> Iterator[_Statement]:
    table: tuple[str, ...] = ()
    start = depth = 0
    for token in _TOKENS.finditer(text):
        depth += _DEPTH.get(token[0], 0)
        if depth or token[0] not in ("\n", "") or token.end() == start:
            continue
        source, start = text[start : token.end()], token.end()
        statement = _Statement(source, _get_key_path(tomllib.loads(source)))
        if statement.is_header:
            table = statement.path
        elif statement.path:
            statement = _Statement(source, table + statement.path)
        yield statement


def _get_key_path(value: Any) -> tuple[str, ...]:
    if not isinstance(value, dict) or len(value) != 1:
        return ()
    ((key, inner),) = value.items()
    return (key, *_get_key_path(inner))
