"""Rank the notes of one vault by terms or by substring."""

import heapq
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from toolcrib_shared import checkpoint

from ..index.conditions import ALWAYS, Condition, join_conditions
from ..index.queries import query_text
from ..index.store import TERM_TABLES
from ..index.tokenizer import split_visible_text, stem_texts, to_phrase
from .query import SearchQuery
from .snippets import find_substring_lines, select_lines, select_matching_lines, select_opening_line
from .text_matching import build_line_predicate

TERM_WEIGHTS = (0.3, 1.0, 0.01)
"""The weight of each of `TERM_TABLES`."""
TITLE_MATCH_EXPONENT = 3
_TITLE_CANDIDATE_COUNT = 30
_SUBJECT_NAME_TIER, _DEFAULT_TIER = 4, 5
"""Rank tiers that follow the kinds of exact name."""

Scores = dict[int, float]
"""By note id. Higher is better."""
ScoreFusion = Callable[[Scores, set[int] | None], Scores]
"""Combines keyword scores with another signal. The set has the eligible notes; None is all."""


class SearchHit(NamedTuple):
    rank: tuple[float, ...]
    """Lower is better."""
    path: str
    title: str
    lines: list[str]


class SearchResults(NamedTuple):
    total: int
    hits: list[SearchHit]
    excluded_count: int
    """How many more notes would match without the exclusion."""
    keyword_count: int
    """How many of `total` match by their text, not only by meaning."""


def search_terms(
    db: Connection,
    query: SearchQuery,
    scope: Condition,
    exclusion: Condition,
    limit: int,
    fuse_scores: ScoreFusion | None = None,
) -> SearchResults:
    conditions = [c for c in (scope, *query.conditions, *query.required_terms) if c != ALWAYS]
    eligible_ids = _query_ids(db, join_conditions(conditions)) if conditions else None
    scores = _score_terms(db, query, eligible_ids)
    if not query.needs_term:
        eligible_ids = _query_ids(db, ALWAYS) if eligible_ids is None else eligible_ids
        scores = dict.fromkeys(eligible_ids, 0.0) | scores
    excluded_ids = _query_ids(db, exclusion)
    excluded_count = sum(scores.pop(note_id, None) is not None for note_id in excluded_ids)
    keyword_count = len(scores)
    if fuse_scores:
        scores = fuse_scores(scores, eligible_ids)
        scores = {
            note_id: score for note_id, score in scores.items() if note_id not in excluded_ids
        }
    tiers = dict.fromkeys(_find_named_notes(db, query.subject), _SUBJECT_NAME_TIER)
    tiers |= _find_named_notes(db, query.text)
    best = _select_best(db, scores, tiers, limit, newest_first=not query.text)
    snippets = _build_snippets(db, query, [note_id for note_id, _ in best])
    if fuse_scores:
        snippets = [
            lines or select_opening_line(query_text(db, hit.path))
            for (_, hit), lines in zip(best, snippets, strict=True)
        ]
    hits = [hit._replace(lines=lines) for (_, hit), lines in zip(best, snippets, strict=True)]
    return SearchResults(len(scores), hits, excluded_count, keyword_count)


def search_substring(
    db: Connection, text: str, condition: Condition, exclusion: Condition, limit: int
) -> SearchResults:
    """Find `text` as a case-insensitive substring of a note or its path."""
    text = re.sub("[\ud800-\udfff]", "\ufffd", text.replace("\r\n", "\n"))
    forms = list({unicodedata.normalize(form, text).casefold() for form in ("NFC", "NFD")})
    sql = f"SELECT id, path, text FROM notes JOIN texts ON note = id WHERE {condition.sql}"
    scores: Scores = {}
    for note_id, path, content in db.execute(sql, condition.parameters):
        checkpoint()
        if occurrence_count := sum(map(f"{path}\n{content}".casefold().count, forms)):
            scores[note_id] = occurrence_count
    excluded_count = sum(scores.pop(i, None) is not None for i in _query_ids(db, exclusion))
    hits = [
        hit._replace(lines=find_substring_lines(query_text(db, hit.path), forms))
        for _, hit in _select_best(db, scores, _find_named_notes(db, text), limit)
    ]
    return SearchResults(len(scores), hits, excluded_count, len(scores))


def list_name_words(db: Connection) -> set[str]:
    return {word for (words,) in db.execute("SELECT words FROM names") for word in words.split()}


def _query_ids(db: Connection, condition: Condition) -> set[int]:
    sql = f"SELECT id FROM notes WHERE {condition.sql}"
    return {note_id for (note_id,) in db.execute(sql, condition.parameters)}


def _select_by_ids(db: Connection, sql: str, note_ids: Iterable[int]) -> Iterator[tuple[int, ...]]:
    return db.execute(f"{sql} IN (SELECT value FROM json_each(?))", (json.dumps(list(note_ids)),))


def _score_terms(db: Connection, query: SearchQuery, eligible_ids: set[int] | None) -> Scores:
    """Sum the BM25 scores of the names, the visible text and the hidden text."""
    scores: Scores = {}
    name_matches: list[int] = []
    for table, weight in zip(TERM_TABLES, TERM_WEIGHTS, strict=True) if query.terms else ():
        sql = f"SELECT rowid, -bm25({table}) FROM {table} WHERE {table} MATCH ?"
        for note_id, score in db.execute(sql, (" OR ".join(query.terms),)):
            if eligible_ids is None or note_id in eligible_ids:
                scores[note_id] = scores.get(note_id, 0) + weight * score
        if table == "name_terms":
            name_matches = heapq.nlargest(_TITLE_CANDIDATE_COUNT, scores, key=scores.__getitem__)
    top_score = max(scores.values(), default=0)
    for note_id, similarity in _compare_names(db, query.subject, name_matches).items():
        scores[note_id] += top_score * similarity**TITLE_MATCH_EXPONENT
    return scores


def _compare_names(db: Connection, subject: str, note_ids: list[int]) -> Scores:
    """Return the best Jaccard similarity between the stems of `subject` and of a note's names."""
    if not note_ids:
        return {}
    names = list(_select_by_ids(db, "SELECT note, words FROM names WHERE note", note_ids))
    subject_stems, *name_stems = stem_texts([subject, *(str(words) for _, words in names)])
    similarities: Scores = {}
    for (note_id, _), stems in zip(names, name_stems, strict=True):
        similarity = len(stems & subject_stems) / (len(stems | subject_stems) or 1)
        similarities[note_id] = max(similarity, similarities.get(note_id, 0))
    return similarities


def _find_named_notes(db: Connection, text: str) -> dict[int, int]:
    """Map the notes whose file name, title or alias equals `text` to the kind of name."""
    sql = "SELECT note, min(name_kind) FROM names WHERE words = ? AND words != '' GROUP BY note"
    return dict(db.execute(sql, (to_phrase(text),)))


def _select_best(
    db: Connection, scores: Scores, tiers: dict[int, int], limit: int, *, newest_first: bool = False
) -> list[tuple[int, SearchHit]]:
    """Order by tier, score and path, so that the order does not depend on note ids."""
    min_score = min(heapq.nlargest(limit, scores.values()), default=0)
    candidates = (i for i, score in scores.items() if score >= min_score or i in tiers)
    sql = "SELECT id, modified_ns, path, title FROM notes WHERE id"
    hits = []
    for note_id, modified_ns, path, title in _select_by_ids(db, sql, candidates):
        rank = (tiers.get(note_id, _DEFAULT_TIER), -scores[note_id], -modified_ns * newest_first)
        hits.append((note_id, SearchHit(rank, str(path), str(title), [])))
    return heapq.nsmallest(limit, hits, key=lambda item: item[1])


def _build_snippets(db: Connection, query: SearchQuery, note_ids: list[int]) -> list[list[str]]:
    sql = "SELECT text, hidden_spans FROM texts WHERE note = ?"
    rows = [db.execute(sql, (note_id,)).fetchone() or ("", "[]") for note_id in note_ids]
    texts = [text for text, _ in rows]
    snippets: list[list[str]] = [[] for _ in texts]
    if query.terms:
        visible_texts = [split_visible_text(text, json.loads(spans))[0] for text, spans in rows]
        snippets = select_matching_lines(texts, visible_texts, query.terms)
        # The match can also be in hidden text, or be a phrase that spans a line ending.
        words = [f'"{word}"' for term in query.terms for word in term.strip('"*').split()]
        if missing := [index for index, lines in enumerate(snippets) if not lines]:
            remaining_texts = [texts[index] for index in missing]
            fallbacks = select_matching_lines(remaining_texts, remaining_texts, words)
            for index, lines in zip(missing, fallbacks, strict=True):
                snippets[index] = lines
    if query.snippet_filters:
        is_match = build_line_predicate(query.snippet_filters)
        pairs = zip(snippets, texts, strict=True)
        snippets = [lines or select_lines(text, is_match) for lines, text in pairs]
    return snippets
