"""Rewrite the links, paths and tags that the expressions of a Base name."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from ..markdown.sections import splice_text

ReferenceKind = Literal["link", "path", "name", "tag"]
ReferenceMapper = Callable[[ReferenceKind, str], str]
_STRING = r""""(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^'\\]|\\.)*)'"""
_ARGUMENTS = rf"\(\s*+(?>(?:(?:{_STRING})\s*+,\s*+)*)"
_CONTEXTS: dict[ReferenceKind, str] = {
    "link": r"\b(?:link|file|image|hasLink|linksTo)\(\s*",
    "path": r"\binFolder\(\s*"
    rf"|\.(?:path|folder)\s*(?:[=!]=\s*|\.(?:starts|contains)\w*{_ARGUMENTS})",
    "name": r"\bfile\.(?:base)?name\s*[=!]=\s*",
    "tag": rf"\b(?:hasTag|tags\)?\.contains(?:Any|All)?){_ARGUMENTS}|\btags\s*[=!]=\s*\[?",
}
"""The text that precedes a string literal of each kind."""
_CONTEXT = re.compile("|".join(rf"(?P<{kind}>{text})\Z" for kind, text in _CONTEXTS.items()))
_MAX_CONTEXT_CHARS = 2000


def rewrite_base_references(text: str, map_reference: ReferenceMapper) -> str:
    """Apply `map_reference` to each reference. Raise ValueError if `text` is not YAML."""
    import yaml

    try:
        tokens: list[Any] = list(yaml.scan(text, yaml.CBaseLoader))
    except (yaml.YAMLError, UnicodeError) as error:
        raise ValueError(error) from None
    replacements = []
    for token in tokens:
        if type(token).__name__ == "ScalarToken":
            expression = _rewrite_expression(token.value, map_reference)
            if expression != token.value:
                start = token.start_mark.index
                end = start + len(text[start : token.end_mark.index].rstrip())
                replacements.append((start, end, _format_scalar(expression, token.style)))
    return splice_text(text, replacements)


def _rewrite_expression(expression: str, map_reference: ReferenceMapper) -> str:
    def rewrite_literal(literal: re.Match[str]) -> str:
        quote, value = literal[0][0], re.sub(r"\\([\\'\"])", r"\1", literal[0][1:-1])
        context_start = max(literal.start() - _MAX_CONTEXT_CHARS, 0)
        context = _CONTEXT.search(expression, context_start, literal.start())
        kind = next((kind for kind in _CONTEXTS if context and context[kind]), None)
        if kind is None and value.startswith("[[") and value.endswith("]]"):
            kind = "link"
        if kind is None or (new_value := map_reference(kind, value)) == value:
            return literal[0]
        return quote + new_value.replace("\\", "\\\\").replace(quote, f"\\{quote}") + quote

    return re.sub(_STRING, rewrite_literal, expression)


def _format_scalar(value: str, style: str | None) -> str:
    """Format `value` in the YAML `style` that it had, if that style can represent it."""
    import yaml

    if style == "'" and "\n" not in value:
        return "'" + value.replace("'", "''") + "'"
    with suppress(yaml.YAMLError):
        if not style and yaml.load(f"- {value}", yaml.CBaseLoader) == [value]:
            return value
    return json.dumps(value, ensure_ascii=False)
