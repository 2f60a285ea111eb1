"""Split a query into the terms that rank notes and the conditions that filter them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from toolcrib_shared import ToolError

from ..index.conditions import Condition
from ..index.tokenizer import STOP_WORDS, UNSPACED_SCRIPT_RUN, build_term, to_phrase
from .filters import compile_note_filter, compile_task_filter
from .query_parser import Atom, QueryNode, parse_query_tree

_MAX_CONDITIONS = 100
_BOOLEAN_KINDS = ("sequence", "AND", "OR")
# Words that frame a question and say nothing of its subject.
_QUESTION_FRAME = re.compile(
    r"\b(?:(?:have|did|do) (?:i|we) (?:ever )?\w+(?: down)?|(?:find |show )?(?:me )?(?:my )?notes?)"
    r" (?:about|on|regarding|mentions?|mentioning)\b",
    re.I,
)


@dataclass
class SearchQuery:
    text: str = ""
    """The query without its filters."""
    subject: str = ""
    """`text` without stop words and question phrasing."""
    terms: list[str] = field(default_factory=list)
    """FTS5 phrases to rank by."""
    needs_term: bool = False
    """Whether a note must contain one of `terms`, in addition to meeting the conditions."""
    conditions: list[Condition] = field(default_factory=list)
    """The filters and exclusions."""
    required_terms: list[Condition] = field(default_factory=list)
    """The phrases, and the words joined by AND."""
    snippet_filters: list[QueryNode] = field(default_factory=list)
    """The regular expressions and operands that select result lines when there are no terms."""
    has_path_filter: bool = False


def parse_query(raw_query: str) -> SearchQuery:
    query, tree = SearchQuery(), parse_query_tree(raw_query)
    for node in tree.children:
        is_text = _is_text_only(node)
        query.needs_term |= is_text
        if not is_text:
            query.conditions.append(compile_note_filter(node))
        elif not _is_optional(node):
            query.required_terms.append(compile_note_filter(node))
    _check_condition_count(query.conditions + query.required_terms)
    leaves = list(_iter_positive_leaves(tree))
    atoms = [leaf for leaf in leaves if isinstance(leaf, Atom) and _is_text_only(leaf)]
    texts = [atom.text for atom in atoms]
    words = [atom.text for atom in atoms if atom.kind == "word"]
    query.text = " ".join(texts)
    query.subject = " ".join(filter(_is_significant, _strip_question_frame(texts)))
    pieces = [piece for word in _strip_question_frame(words) for piece in _expand_word(word)]
    phrases = [atom.text for atom in atoms if atom.kind == "phrase"]
    # Stop words count only if the query has nothing else.
    terms = map(build_term, [*phrases, *filter(_is_significant, pieces)] or words)
    query.terms = [term for term in dict.fromkeys(terms) if term != '""']
    query.has_path_filter = any(leaf.kind in ("path", "file") for leaf in leaves)
    other_kinds = ("word", "phrase", "tag", "property", "path", "file")
    query.snippet_filters = [leaf for leaf in leaves if leaf.kind not in other_kinds]
    return query


def parse_note_filters(where: str) -> SearchQuery:
    query = parse_query(where)
    if query.needs_term:
        raise ToolError(
            f"where takes filters such as [status:done] or -tag:old, not {query.text!r}. "
            "To find words, use search_notes."
        )
    return query


def parse_task_filters(where: str) -> SearchQuery:
    tree = parse_query_tree(where)
    conditions = list(map(compile_task_filter, tree.children))
    _check_condition_count(conditions)
    has_path_filter = any(leaf.kind in ("path", "file") for leaf in _iter_positive_leaves(tree))
    return SearchQuery(conditions=conditions, has_path_filter=has_path_filter)


def _check_condition_count(conditions: list[Condition]) -> None:
    if sum(len(condition.parameters) > 0 for condition in conditions) > _MAX_CONDITIONS:
        raise ToolError(f"query must not exceed {_MAX_CONDITIONS} filters and phrases.")


def _iter_positive_leaves(node: QueryNode) -> Iterator[QueryNode]:
    if isinstance(node, Atom) or node.kind not in (*_BOOLEAN_KINDS, "NOT"):
        yield node
    elif node.kind != "NOT":
        for child in node.children:
            yield from _iter_positive_leaves(child)


def _is_text_only(node: QueryNode) -> bool:
    if isinstance(node, Atom):
        return node.kind in ("word", "phrase")
    return node.kind in _BOOLEAN_KINDS and all(map(_is_text_only, node.children))


def _is_optional(node: QueryNode) -> bool:
    """Return whether `node` has only plain words, which rank notes without filtering them."""
    if isinstance(node, Atom):
        return node.kind == "word"
    return node.kind != "AND" and all(map(_is_optional, node.children))


def _strip_question_frame(words: list[str]) -> list[str]:
    return _QUESTION_FRAME.sub("", " ".join(words)).split()


def _is_significant(word: str) -> bool:
    return not STOP_WORDS.issuperset(to_phrase(word).split())


def _expand_word(word: str) -> list[str]:
    """Return `word` and the parts of it that are also searched."""
    word = re.sub(r"['\u2019]s\b", "", word)
    if UNSPACED_SCRIPT_RUN.search(word):
        # Without spaces a whole question is one word, so also search its bigrams.
        runs = UNSPACED_SCRIPT_RUN.split(word)
        bigrams = [a + b for run in runs[1::2] for a, b in pairwise(run)]
        return [word, *runs, *bigrams]
    if re.fullmatch(r"[^\W\d_]+(?:[-/,][^\W\d_]+)+\W*", word):
        return [word, *(part for part in re.split(r"\W", word) if len(part) > 2)]
    return [word]
