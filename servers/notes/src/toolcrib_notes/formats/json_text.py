"""Replace string values in JSON text, preserving every other byte."""

import json
import re
from collections.abc import Callable
from typing import Any

from ..markdown.sections import splice_text

StringMapper = Callable[[str, str, dict[str, Any]], str]
"""Takes a string value, its key and the enclosing object, and returns the new value."""
_STRING = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"', re.S)


class _JsonObject(tuple[tuple[str, Any], ...]):
    """An object's members in source order, including duplicate keys."""


def rewrite_json_strings(text: str, map_string: StringMapper) -> str:
    """Apply `map_string` to each string value. Raise ValueError if `text` is not JSON."""
    literals, replacements = _STRING.finditer(text), []

    def visit_value(value: Any, key: str, parent: dict[str, Any]) -> None:
        if isinstance(value, _JsonObject):
            members = dict(value)
            for member_key, member in value:
                next(literals)
                visit_value(member, member_key, members)
        elif isinstance(value, list):
            for item in value:
                visit_value(item, key, parent)
        elif isinstance(value, str):
            literal = next(literals)
            if (new_value := map_string(value, key, parent)) != value:
                replacements.append((*literal.span(), json.dumps(new_value, ensure_ascii=False)))

    try:
        visit_value(json.loads(text, object_pairs_hook=_JsonObject), "", {})
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return splice_text(text, replacements)
