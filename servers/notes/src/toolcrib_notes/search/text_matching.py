"""Match text against the operand of `line:`, `task:` and similar operators, as substrings."""

import json
import re
import unicodedata
import uuid
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from toolcrib_shared import ToolError
from toolcrib_shared.regex import Regex

from ..markdown.document import Document
from .query_parser import Atom, QueryNode

TextPredicate = Callable[[str], bool]


def serialize_matcher(node: QueryNode) -> str:
    """Validate `node` and encode it as the second argument of the SQL function `matches_text`."""

    def to_json(node: QueryNode) -> list[Any]:
        if isinstance(node, Atom):
            return [node.kind, node.text]
        return [node.kind, list(map(to_json, node.children))]

    # The id keeps calls from sharing a compiled Regex, which has a time budget.
    matcher = json.dumps([*to_json(node), uuid.uuid4().hex])
    _load_matcher(matcher)
    return matcher


def matches_text(text: str, matcher: str) -> bool:
    return _load_matcher(matcher)(text)


def build_line_predicate(nodes: Iterable[QueryNode]) -> TextPredicate:
    """Match the lines that contain any word or regular expression of `nodes`."""

    def to_disjunction(node: QueryNode) -> list[Any]:
        if isinstance(node, Atom):
            return [node.kind, node.text]
        children = [] if node.kind == "NOT" else list(map(to_disjunction, node.children))
        return [node.kind, [["OR", children]]] if "case" in node.kind else ["OR", children]

    return _compile_matcher("OR", list(map(to_disjunction, nodes)), ignore_case=True)


@lru_cache(maxsize=256)
def _load_matcher(matcher: str) -> TextPredicate:
    kind, operand, _ = json.loads(matcher)
    return _compile_matcher(kind, operand, ignore_case=True)


def _compile_matcher(kind: str, operand: Any, *, ignore_case: bool) -> TextPredicate:
    if kind == "regex":
        return _compile_regex(operand, ignore_case)
    if isinstance(operand, str) and kind != "property":
        fold = str.casefold if ignore_case else str
        forms = {fold(unicodedata.normalize(form, operand)) for form in ("NFC", "NFD")}
        return lambda text: any(map(fold(text).__contains__, forms))
    if kind not in (*_SPLITTERS, "sequence", "AND", "OR", "NOT"):
        raise ToolError(f"A {kind} filter cannot be nested in an operator. Move it outside.")
    ignore_case = {"match-case": False, "ignore-case": True}.get(kind, ignore_case)
    children = [_compile_matcher(k, child, ignore_case=ignore_case) for k, child in operand]
    if split := _SPLITTERS.get(kind):
        return lambda text: any(map(children[0], split(text)))
    combine = any if kind in ("OR", "NOT") else all
    return lambda text: combine(child(text) for child in children) != (kind == "NOT")


def _compile_regex(pattern: str, ignore_case: bool) -> TextPredicate:
    try:
        regex = Regex(pattern, ignore_case=ignore_case)
    except ToolError as error:
        raise ToolError(
            f"/{pattern}/ is not a supported regular expression. Lookaround and backreferences "
            "are not available. For plain text, put it in quotes or pass exact=true.",
            code=error.code,
        ) from None
    return lambda text: regex.has_match(text.encode(errors="replace"))


def _split_blocks(text: str) -> list[str]:
    """Split at blank lines and list items."""
    return re.split(r"\n(?=[ \t]*+(?:\n|[-*+][ \t]|\d+[.)][ \t]))", text)


def _split_sections(text: str) -> list[str]:
    starts = [0, *(heading.start for heading in Document(text).headings)]
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


_SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    **dict.fromkeys(("content", "match-case", "ignore-case"), lambda text: [text]),
    "line": lambda text: text.split("\n"),
    "block": _split_blocks,
    "section": _split_sections,
}
