"""Translation of search terms and filters to Drive's query language, with values escaped."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from itertools import pairwise
from typing import Literal, NamedTuple

from toolcrib_shared import ToolError
from toolcrib_shared.dates import parse_datetime

from ..api.identifiers import is_link
from ..api.models import DOC, DOCX, FOLDER, PDF, PPTX, SHEET, SLIDES, XLSX

FileType = Literal["doc", "sheet", "slides", "pdf", "image", "audio", "video", "folder"]
MAX_QUERY_CHARS = 500
_MIME_TYPES = {
    "doc": (DOC, DOCX, "application/msword"),
    "sheet": (SHEET, XLSX, "application/vnd.ms-excel", "text/csv"),
    "slides": (SLIDES, PPTX, "application/vnd.ms-powerpoint"),
    "pdf": (PDF,),
    "folder": (FOLDER,),
}
_TERM = re.compile(
    r'(?P<negation>-(?=\S))?(?P<title>(?:title|intitle|name):\s*(?=\S))?(?P<value>"[^"]+"(?!\S)|\S+)',
    re.IGNORECASE,
)
_OPERATOR = re.compile(r"([A-Za-z]{2,20}):(?!//)\S")
_OPERATOR_ARGUMENTS = {
    **dict.fromkeys(("type", "filetype"), "type"),
    **dict.fromkeys(("owner", "from", "creator"), "owner"),
    **dict.fromkeys(("in", "parent", "folder"), "folder"),
    "after": "modified_after",
    "before": "modified_before",
}
_API_QUERY = re.compile(
    r"(name|fullText|mimeType|modifiedTime) *(contains|[<>!=]+) *'|'\S+' in \w+"
)
_SUPPORTED_SYNTAX = 'query supports words, "a phrase", OR, -word and title:word.'
_OWNER = re.compile(r"me|[^@\s]{1,64}@[^@\s]{1,255}")


def quote_literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


class _Term(NamedTuple):
    value: str
    is_negated: bool
    is_title: bool

    @property
    def clause(self) -> str:
        # Only full-text search supports phrases.
        is_phrase = len(self.value) > 2 and self.value[0] == self.value[-1] == '"'
        value = self.value[1:-1] if self.is_title and is_phrase else self.value
        clause = f"{'name' if self.is_title else 'fullText'} contains {quote_literal(value)}"
        return f"not {clause}" if self.is_negated else clause


def _reject_unsupported_syntax(value: str, has_or: bool) -> None:
    if value.startswith('"') and value.endswith('"'):
        return
    if is_link(value):
        raise ToolError("A link cannot be combined with other words. Pass it alone, or as folder.")
    if operator := _OPERATOR.match(value):
        argument = _OPERATOR_ARGUMENTS.get(operator[1].lower())
        hint = f"Pass the argument {argument}." if argument else "To search for it, quote it."
        raise ToolError(f"The operator {operator[1]}: is not supported. {hint} {_SUPPORTED_SYNTAX}")
    if value == "NOT":
        raise ToolError(f"NOT is not supported. {_SUPPORTED_SYNTAX}")
    if "*" in value:
        raise ToolError("The wildcard * is not supported. name_only matches the start of a word.")
    if has_or and (value.startswith("(") or value.endswith(")")):
        raise ToolError("Parentheses are not supported. Omit them: a b OR c means a and (b or c).")


def _parse_terms(text: str, name_only: bool) -> list[list[_Term]]:
    """Return groups of alternatives. A file must match one term of every group."""
    if len(text) > MAX_QUERY_CHARS:
        raise ToolError(f"query exceeds {MAX_QUERY_CHARS} characters. Pass fewer words.")
    if _API_QUERY.match(text.strip()):
        raise ToolError(f"The Drive API's query language is not supported. {_SUPPORTED_SYNTAX}")
    matches = [match for match in _TERM.finditer(" ".join(text.split())) if match[0] != "AND"]
    is_or = [match[0] == "OR" for match in matches]
    if any(is_or) and any(all(pair) for pair in pairwise([True, *is_or, True])):
        raise ToolError('OR needs a word on each side. To search for the word itself, pass "OR".')
    groups: list[list[_Term]] = []
    for index, match in enumerate(matches):
        if not is_or[index]:
            _reject_unsupported_syntax(match["value"], any(is_or))
            if not (index and is_or[index - 1]):
                groups.append([])
            is_title = name_only or bool(match["title"])
            groups[-1].append(_Term(match["value"], bool(match["negation"]), is_title))
    return groups


@dataclass(frozen=True)
class SearchQuery:
    text: str = ""
    name_only: bool = False
    file_type: FileType | None = None
    owner: str | None = None
    modified_after: str | None = None
    modified_before: str | None = None

    @property
    def is_ranked(self) -> bool:
        """Whether this is a full-text search, which Drive sorts by relevance only."""
        groups = _parse_terms(self.text, self.name_only)
        return any(not term.is_title for group in groups for term in group)

    @property
    def query(self) -> str:
        return " and ".join(
            [*self._iter_term_clauses(), *self._iter_filter_clauses(), "trashed = false"]
        )

    def _iter_term_clauses(self) -> Iterator[str]:
        for group in _parse_terms(self.text, self.name_only):
            clauses = " or ".join(term.clause for term in group)
            yield f"({clauses})" if len(group) > 1 else clauses

    def _iter_filter_clauses(self) -> Iterator[str]:
        if self.file_type in _MIME_TYPES:
            clauses = (
                f"mimeType = {quote_literal(mime_type)}"
                for mime_type in _MIME_TYPES[self.file_type]
            )
            yield f"({' or '.join(clauses)})"
        elif self.file_type:
            yield f"mimeType contains {quote_literal(self.file_type + '/')}"
        if self.owner:
            if not _OWNER.fullmatch(self.owner.strip()):
                raise ToolError(
                    f'owner must be an email address or "me", not {self.owner[:100]!r}.'
                )
            yield f"{quote_literal(self.owner.strip())} in owners"
        if self.modified_after:
            yield f"modifiedTime >= {_format_timestamp('modified_after', self.modified_after)}"
        if self.modified_before:
            yield f"modifiedTime < {_format_timestamp('modified_before', self.modified_before)}"


def _format_timestamp(argument: str, value: str) -> str:
    timestamp = parse_datetime(value, argument=argument, timezone=UTC)
    return quote_literal(timestamp.astimezone(UTC).isoformat())
