"""Parse the expression language of filters and formulas."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from toolcrib_shared import ToolError

from .values import RegexValue

MAX_EXPRESSION_CHARS = 10_000
_MAX_DEPTH = 100
_GRAMMAR = r"""
    ?start: disjunction
    ?disjunction: conjunction | disjunction OR conjunction -> binary
    ?conjunction: equality | conjunction AND equality -> binary
    ?equality: relation | equality EQUALITY relation -> binary
    ?relation: sum | relation RELATION sum -> binary
    ?sum: product | sum (PLUS | MINUS) product -> binary
    ?product: prefixed | product FACTOR prefixed -> binary
    ?prefixed: postfixed | (NOT | MINUS | PLUS) prefixed -> unary
    ?postfixed: primary
        | postfixed "." NAME -> field
        | postfixed "." NAME "(" _arguments? ")" -> method
        | postfixed "[" disjunction "]" -> index
    ?primary: NUMBER -> number
        | STRING -> string
        | REGEX -> regex
        | NAME -> name
        | NAME "(" _arguments? ")" -> function
        | "[" _arguments? "]" -> list
        | "{" _members? "}" -> object
        | "(" disjunction ")"
    _arguments: disjunction ("," disjunction)* ","?
    _members: primary ":" disjunction ("," primary ":" disjunction)* ","?

    OR: "||"
    AND: "&&"
    EQUALITY: /[=!]==?/
    RELATION: /[<>]=?/
    PLUS: "+"
    MINUS: "-"
    FACTOR: /[*%\/]/
    NOT: "!"
    NUMBER: /[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?|\.[0-9]+/
    STRING: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/s
    REGEX: /\/(\[([^\]\\]|\\.)*\]|[^\/\\\[]|\\.)+\/[a-z]*/
    NAME: /[^\s\x00-#%-@\[-^`{-~][^\s\x00-#%-\/:-@\[-^`{-~]*/
    %ignore /\s+/
"""
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.S)
_ESCAPED_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r"}


class Expression(NamedTuple):
    kind: str
    """The name of a grammar rule, such as `method`."""
    token: str
    """The operator, the name or the literal's value."""
    operands: tuple["Expression", ...]

    def iter_nodes(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.iter_nodes()


@lru_cache(maxsize=512)
def parse_expression(source: str) -> Expression:
    from lark import UnexpectedInput

    if len(source) > MAX_EXPRESSION_CHARS:
        raise ToolError(f"An expression must not exceed {MAX_EXPRESSION_CHARS:,} characters.")
    try:
        return _convert_tree(_build_parser().parse(source), 0)
    except UnexpectedInput as error:
        raise ToolError(
            f"The expression {source!r} has a syntax error near column {error.column}."
        ) from None


@lru_cache(maxsize=256)
def compile_regex_literal(literal: str) -> RegexValue:
    r"""Compile `/pattern/flags` with RE2, where `\w` and `\b` are ASCII-only as in JavaScript."""
    import re2

    pattern, _, flags = literal[1:].rpartition("/")
    options = re2.Options()
    options.log_errors = False
    try:
        inline_flags = "".join(f"(?{flag})" for flag in "ims" if flag in flags)
        return RegexValue(re2.compile(inline_flags + pattern, options), "g" in flags)
    except (re2.error, UnicodeError):
        raise ToolError(
            f"{literal} is not a supported regular expression. Lookaround and backreferences are "
            "not available.",
            code="invalid_pattern",
        ) from None


@cache
def _build_parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr")


def _convert_tree(tree: Any, depth: int) -> Expression:
    if depth > _MAX_DEPTH:
        raise ToolError(f"An expression must not nest more than {_MAX_DEPTH} levels deep.")
    token = "".join(child for child in tree.children if isinstance(child, str))
    if tree.data == "string":
        token = _ESCAPE.sub(_decode_escape, token[1:-1])
        token = token.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    subtrees = (child for child in tree.children if not isinstance(child, str))
    return Expression(str(tree.data), token, tuple(_convert_tree(t, depth + 1) for t in subtrees))


def _decode_escape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else _ESCAPED_CHARACTERS.get(match[2], match[2])
