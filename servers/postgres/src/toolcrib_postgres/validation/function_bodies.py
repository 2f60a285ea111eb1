"""The references in the body of a SQL or PL/pgSQL function.

PL/pgSQL's own parser needs the catalog, and without it rejects valid functions. So a body is
split into clauses on the scanner's tokens, and every possible reference counts as one.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from toolcrib_shared import ToolError

from .column_usage import collect_token_usage, find_token_alias
from .parser import Token, parse_sql, scan_sql
from .references import (
    IMPLIED_OPERATORS,
    FunctionCall,
    RelationReference,
    SqlReferences,
    collect_syntax_references,
)
from .statement_type import find_write_operation

_BLOCK_KEYWORDS = {"declare", "begin", "else", "loop", "exception"}
_CLAUSE_TERMINATORS = dict.fromkeys(("if", "elsif", "elseif", "when", "case"), "then")
_CLAUSE_TERMINATORS |= dict.fromkeys(("while", "for", "foreach"), "loop") | {"<<": ">>"}
_READ_ONLY_KEYWORDS = {
    *_CLAUSE_TERMINATORS,
    "select",
    "with",
    "values",
    "table",
    "(",
    "show",
    "perform",
    "return",
}
_READ_ONLY_KEYWORDS |= {"raise", "assert", "get", "open", "fetch", "move", "close"}
_READ_ONLY_KEYWORDS |= {"exit", "continue", "null", "end"}
_ASSIGNMENT_TOKENS = {":=", "=", "[", "."}
_COMMANDS_WITH_ROWS = {"execute", "explain", "call", "copy", "insert", "update", "delete", "merge"}
_BEFORE_RELATION = {"from", "join", "table", "only", ",", "("}
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|`?]+")


class UnsafeFunctionError(Exception):
    """A function must not be called. The message continues a sentence after its name."""


def collect_body_references(language: str, body: str) -> SqlReferences:
    try:
        return (
            _collect_sql_references(body)
            if language == "sql"
            else _collect_plpgsql_references(body)
        )
    except ToolError:
        raise UnsafeFunctionError("has a body that cannot be checked") from None


def _collect_sql_references(body: str) -> SqlReferences:
    trees = [statement["stmt"] for statement in parse_sql(body)]
    for tree in trees:
        if operation := find_write_operation(tree):
            raise UnsafeFunctionError(
                f"runs {operation}" if operation.isupper() else "runs more than queries"
            )
    return collect_syntax_references(*trees)


def _collect_plpgsql_references(body: str) -> SqlReferences:
    tokens = scan_sql(body)
    if any(token.word.startswith(('u&"', "u&'")) or not token.text for token in tokens):
        raise UnsafeFunctionError("has Unicode escapes that cannot be checked")
    while tokens and tokens[0].text == "#":  # Such as `#variable_conflict use_column`.
        del tokens[:3]
    references = SqlReferences(operators=set(IMPLIED_OPERATORS))
    for clause, is_declaration in _iter_clauses(tokens):
        words = [token.word for token in clause]
        if command := _find_unsafe_command(words, is_declaration):
            is_dynamic = command == "execute"
            raise UnsafeFunctionError(
                "runs dynamic SQL" if is_dynamic else f"runs {command.upper()}"
            )
        _record_names(references, clause, is_declaration)
    return references


def _iter_clauses(tokens: Sequence[Token]) -> Iterator[tuple[list[Token], bool]]:
    """Yield each statement or header such as `IF … THEN`, and whether it is a declaration."""
    clause: list[Token] = []
    depth, is_declaring = 0, False
    for token in tokens:
        if not clause and token.word in (("declare", "begin") if is_declaring else _BLOCK_KEYWORDS):
            is_declaring = token.word == "declare"
            continue
        is_field = bool(clause) and clause[-1].text == "."
        clause.append(token)
        depth += (token.text in ("(", "[")) - (token.text in (")", "]"))
        terminator = ";" if is_declaring else _CLAUSE_TERMINATORS.get(clause[0].word)
        if token.text == ";" or (token.word == terminator and not depth and not is_field):
            yield clause, is_declaring
            clause, depth = [], 0
    if clause:
        yield clause, is_declaring


def _find_unsafe_command(words: list[str], is_declaration: bool) -> str | None:
    first = words[0]
    is_assignment = len(words) > 1 and words[1] in _ASSIGNMENT_TOKENS
    if not (is_declaration or is_assignment or first in _READ_ONLY_KEYWORDS or first == ";"):
        return first
    # RETURN QUERY, FOR … IN and cursors accept any command that returns rows.
    openers = {"for", "is"} if is_declaration or first == "open" else set()
    openers = {"return": {"query"}, "for": {"in"}}.get(first, openers)
    for before, word in pairwise(words):
        if before in openers and word in _COMMANDS_WITH_ROWS:
            return word
    return None


def _record_names(references: SqlReferences, clause: list[Token], is_declaration: bool) -> None:
    words = [token.word for token in clause] + [""]  # The padding serves both ends.
    is_past_from, usage = False, collect_token_usage(clause)
    for index, token in enumerate(clause):
        is_past_from = is_past_from or token.word in ("from", "table")
        if _OPERATOR.fullmatch(token.text):
            references.operators.add(token.text)
        if not token.name:
            continue
        start = index
        while start >= 2 and words[start - 1] == "." and clause[start - 2].name:
            start -= 2
        schema = clause[index - 2].name if start < index else None
        before, after = words[start - 1], words[index + 1]
        if after == "(":
            references.calls.append(
                FunctionCall(schema, token.name, _parse_arguments(clause[index + 1 :]))
            )
        elif words[index - 1] == ".":
            references.add_attribute(token.name)
        if is_past_from and before in _BEFORE_RELATION and after != ".":
            references.relations.append(
                RelationReference(schema, token.name, usage, *find_token_alias(clause, index))
            )
        if is_declaration or before in ("::", "as") or after[:1] in ("(", "'"):
            references.types.add(token.name)


def _parse_arguments(tokens: Sequence[Token]) -> tuple[str | None, ...] | None:
    """Parse a call's arguments if the first is a string constant, which may be SQL to check."""
    if len(tokens) < 2 or tokens[1].text[-1] not in "'$":
        return None
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token.text == "(") - (token.text == ")")
        if not depth:
            call = "SELECT f" + " ".join(token.text for token in tokens[: index + 1])
            with suppress(ToolError):
                return collect_syntax_references(*parse_sql(call)).calls[0].arguments
            break
    return None
