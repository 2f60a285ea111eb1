"""Construction of search queries: the item type, boolean operators and the allowlist."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .allowlist import Allowlist

# A quoted phrase belongs to its token, so that nothing inside it counts as an operator.
_TOKEN = re.compile(r'[()]|(?:"[^"]*"|[^\s()])+')
_SCOPE = re.compile(r'(repo|org|user|owner):"?([^\s"]+)"?', re.IGNORECASE)
_ITEM_TYPE = re.compile(r"(-?)(?:is|type):(issue|pr|pull-request)", re.IGNORECASE)
_PULL_ONLY_QUALIFIER = re.compile(
    r"is:(un)?merged$|(merged|draft|head|base|review|reviewed-by|review-requested):\S",
    re.IGNORECASE,
)
_GROUPED_QUALIFIER = re.compile(r"(?<!\S)\(+-?[\w-]+:")
_OPERATORS = ("AND", "OR", "NOT")
_MAX_OPERATORS = 5


class IssueQuery(NamedTuple):
    text: str
    is_advanced: bool
    """Whether it needs `advanced_search`. The default parser has no operators for qualifiers."""


def build_issue_query(query: str, allowlist: Allowlist) -> IssueQuery:
    tokens = _TOKEN.findall(query)
    item_type = _infer_type_qualifier(tokens)
    unquoted = re.sub(r'"[^"]*"', "", query)
    if not ({"AND", "OR"} & set(tokens) or _GROUPED_QUALIFIER.search(unquoted)):
        return IssueQuery(allowlist.scope_query(f"{item_type} {query}".strip()), False)
    # Advanced search joins repeated scopes with AND, and OR binds less tightly than a space.
    query_scopes, remainder = _extract_common_scopes(tokens)
    scopes = allowlist.resolve_scopes([_parse_scope(token) for token in query_scopes])
    for token in filter(_SCOPE.fullmatch, remainder):
        allowlist.resolve_scopes([_parse_scope(token)])
    if sum(token in _OPERATORS for token in remainder) + len(scopes) - 1 > _MAX_OPERATORS:
        # Results are filtered by the allowlist, so only its own scopes can be widened.
        scopes = scopes if query_scopes else _widen_to_owners(scopes)
    scope_group = f"({' OR '.join(scopes)})" if len(scopes) > 1 else "".join(scopes)
    expression = " ".join(remainder).replace("( ", "(").replace(" )", ")")
    return IssueQuery(" ".join(filter(None, [scope_group, item_type, f"({expression})"])), True)


def _infer_type_qualifier(tokens: Sequence[str]) -> str:
    """Return `is:issue` or `is:pr` unless the query has one, which some tokens require."""
    excluded_types = set()
    for previous, token in zip(["", *tokens], tokens, strict=False):
        if match := _ITEM_TYPE.fullmatch(token):
            if not match[1] and previous != "NOT":
                return ""
            excluded_types.add(match[2].lower())
    is_pull_query = "issue" in excluded_types or any(map(_PULL_ONLY_QUALIFIER.match, tokens))
    return "is:pr" if is_pull_query else "is:issue"


def _extract_common_scopes(tokens: list[str]) -> tuple[list[str], list[str]]:
    """Split off one run of scopes that is no operand of OR or NOT: it applies to the whole."""
    indexes = [index for index, token in enumerate(tokens) if _SCOPE.fullmatch(token)]
    if not indexes or indexes[-1] - indexes[0] >= len(indexes):
        return [], tokens
    before, after = tokens[: indexes[0]], tokens[indexes[-1] + 1 :]
    if (
        before.count("(") != before.count(")")
        or {"OR", "NOT"} & {*before[-1:]}
        or "OR" in after[:1]
    ):
        return [], tokens
    if before[-1:] == ["AND"]:
        before.pop()
    elif after[:1] == ["AND"]:
        after.pop(0)
    return tokens[indexes[0] : indexes[-1] + 1], before + after


def _parse_scope(token: str) -> tuple[str, str]:
    qualifier, _, value = token.lower().partition(":")
    return qualifier, value.strip('"')


def _widen_to_owners(scopes: Sequence[str]) -> list[str]:
    owners = (scope.partition(":")[2].partition("/")[0] for scope in scopes)
    return [f"user:{owner}" for owner in dict.fromkeys(owners)]
