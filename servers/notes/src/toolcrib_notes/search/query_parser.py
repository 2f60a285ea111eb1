"""Parse Obsidian's search syntax into a tree.

From the tightest binding: `-` and NOT, AND, OR, then juxtaposition.
"""

import re
from dataclasses import dataclass
from typing import Literal

from toolcrib_shared import ToolError

from ..markdown.tags import TAG_PATTERN

MAX_QUERY_CHARS = 2000
_MAX_DEPTH = 20
_OPERATOR_NAMES = (
    "tag|path|file|content|line|block|section|task|task-todo|task-done|match-case|ignore-case"
)
_NEGATION = re.compile(r'-(?=[\w"\[#(/])|NOT\s+(?=\S)')
_OPERATOR = re.compile(rf"({_OPERATOR_NAMES}): ?", re.I)
_ATOM = re.compile(
    r"""\[\[(?P<link>[^\[\]]+)\]\]
      | \[(?P<name>[^\[\]:]*[^\[\]:\s])\ *
        (?::(?P<value>\ */(?:[^/\\]|\\.)+/\ *|(?:[^\[\]]|\[\[[^\[\]]*\]\])*))?\](?!\()
      | "(?P<phrase>(?:\\"|[^"])*)"
      | /(?=\S)(?P<regex>(?>(?:\[(?>(?:[^\]\\]|\\.)*)\]|[^/\\]|\\.)+))(?<=\S)/(?![^\s)])
      | (?P<word>\S+)""",
    re.X,
)
_CLOSING_PARENTHESES = re.compile(r"(\)+)[.,;:?!]*\Z")


@dataclass(frozen=True)
class Atom:
    kind: Literal["word", "phrase", "regex", "tag", "property"]
    text: str
    value: str = ""
    """The expected value of a property."""


@dataclass(frozen=True)
class Compound:
    kind: str
    """`sequence`, `AND`, `OR`, `NOT`, or an operator's name such as `path`."""
    children: tuple["QueryNode", ...]


QueryNode = Atom | Compound


def check_query_length(raw_query: str) -> None:
    if len(raw_query) > MAX_QUERY_CHARS:
        raise ToolError(f"query must not exceed {MAX_QUERY_CHARS:,} characters.")


def parse_query_tree(raw_query: str) -> Compound:
    """Parse any text. An unbalanced parenthesis or quotation mark is part of a word."""
    check_query_length(raw_query)
    return _Parser(re.sub("[\u201c\u201d]", '"', raw_query)).parse_sequence()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0
        self._open_groups = self._depth = 0

    def parse_sequence(self) -> Compound:
        children = []
        while not self._is_at_end():
            children.append(self._parse_infix("OR"))
        return Compound("sequence", tuple(children))

    def _parse_infix(self, keyword: str) -> QueryNode:
        children: list[QueryNode] = []
        while not children or (self._consume(rf"\s*{keyword}(?!\S)") and not self._is_at_end()):
            children.append(self._parse_infix("AND") if keyword == "OR" else self._parse_unary())
        return children[0] if len(children) == 1 else Compound(keyword, tuple(children))

    def _parse_unary(self) -> QueryNode:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise ToolError(f"query must not nest more than {_MAX_DEPTH} levels deep.")
        node: QueryNode
        if self._consume(_NEGATION):
            node = Compound("NOT", (self._parse_unary(),))
        elif operator := self._consume(_OPERATOR):
            node = Compound(operator[1].lower(), (self._parse_unary(),))
        elif self._consume(r"\((?=.*\))"):
            self._open_groups += 1
            node = self.parse_sequence()
            self._open_groups -= 1
            self._consume(r"\)[.,;:?!]*")
        else:
            node = self._parse_atom()
        self._depth -= 1
        return node

    def _parse_atom(self) -> Atom:
        if not (match := self._consume(_ATOM)):
            return Atom("word", "")
        if match["name"]:
            return Atom("property", match["name"], match["value"] or "")
        if match["regex"]:
            return Atom("regex", match["regex"])
        if not (word := match["word"]):
            return Atom("phrase", match["link"] or match["phrase"].replace('\\"', '"'))
        if closing := _CLOSING_PARENTHESES.search(word):
            closed_groups = min(
                word.count(")") - word.count("("), len(closing[1]), self._open_groups
            )
            if closed_groups > 0:
                word = word[: closing.end(1) - closed_groups]
                self._position = match.start() + len(word)
        if TAG_PATTERN.fullmatch(tag := word.rstrip(")?,.")):
            return Atom("tag", tag)
        return Atom("word", word)

    def _is_at_end(self) -> bool:
        self._consume(r"\s*")
        next_character = self._text[self._position : self._position + 1]
        return not next_character or (next_character == ")" and self._open_groups > 0)

    def _consume(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if match := re.compile(pattern).match(self._text, self._position):
            self._position = match.end()
        return match
