"""Drive's search language, from Google's reference of query terms and operators."""

import operator
import re
from datetime import datetime

from .discovery import InvalidRequestError

_TOKEN = re.compile(r"\s*('(?:[^'\\]|\\['\\])*'|[()]|[<>!]?=|[<>]|[A-Za-z]+)")
_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Query:
    """`matches(file, text)` tests a file; `conditions` lists each (term, operator, value)."""

    def __init__(self, text):
        self._tokens, self.conditions, offset = [], [], 0
        while offset < len(text):
            if not (token_match := _TOKEN.match(text, offset)):
                raise InvalidRequestError(f"malformed query at {text[offset:]!r}")
            self._tokens.append(token_match[1])
            offset = token_match.end()
        self.matches = self._parse_disjunction()
        if self._tokens:
            raise InvalidRequestError(f"malformed query at {self._tokens}")

    def _pop_token(self):
        if not self._tokens:
            raise InvalidRequestError("the query ends early")
        return self._tokens.pop(0)

    def _parse_sequence(self, word, part, combine):
        parts = [part()]
        while self._tokens[:1] == [word]:
            self._pop_token()
            parts.append(part())
        return lambda *file: combine(test(*file) for test in parts)

    def _parse_disjunction(self):
        return self._parse_sequence(
            "or", lambda: self._parse_sequence("and", self._parse_condition, all), any
        )

    def _parse_condition(self):
        if (first := self._pop_token()) == "not":
            negated = self._parse_condition()
            return lambda *file: not negated(*file)
        if first == "(":
            inner = self._parse_disjunction()
            if self._pop_token() != ")":
                raise InvalidRequestError("unclosed bracket")
            return inner
        relation, last = self._pop_token(), self._pop_token()
        term, value = (
            (last, _parse_value(first)) if relation == "in" else (first, _parse_value(last))
        )
        self.conditions.append((term, relation, value))
        return _build_predicate(term, relation, value)


def _parse_value(token):
    if token in ("true", "false"):
        return token == "true"
    if not token.startswith("'"):
        raise InvalidRequestError(f"{token} is no value")
    return re.sub(r"\\(.)", r"\1", token[1:-1])


def _split_words(text):
    return re.findall(r"[^\W_]+", text.casefold())


def _contains_text(text, value):
    if len(value) > 2 and value[0] == value[-1] == '"':
        return f" {' '.join(_split_words(value))} " in f" {' '.join(_split_words(text))} "
    return set(_split_words(value)) <= set(_split_words(text))


def _build_predicate(term, relation, value):
    match term, relation, value:
        case "fullText", "contains", str():
            return lambda file, text: _contains_text(f"{file['name']} {text}", value)
        case "name", "contains", str():
            return lambda file, text: all(
                any(word.startswith(start) for word in _split_words(file["name"]))
                for start in _split_words(value)
            )
        case "mimeType", "contains", str():
            return lambda file, text: value in file["mimeType"]
        case ("name" | "mimeType", "=" | "!=", str()) | ("trashed", "=" | "!=", bool()):
            return lambda file, text: _COMPARISONS[relation](file[term], value)
        case "sharedWithMe", "=", True:
            return lambda file, text: "sharedWithMeTime" in file
        case "modifiedTime", _, str() if relation in _COMPARISONS:
            timestamp = datetime.fromisoformat(value)
            return lambda file, text: _COMPARISONS[relation](
                datetime.fromisoformat(file[term]), timestamp
            )
        case "parents", "in", str():
            return lambda file, text: value in file.get("parents", ())
        case "owners", "in", str():
            return lambda file, text: any(
                value == owner["emailAddress"] or (value == "me" and owner["me"])
                for owner in file.get("owners", ())
            )
    raise InvalidRequestError(f"Drive has no `{term} {relation} {value!r}`")
