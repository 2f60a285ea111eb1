"""Select the lines of a note that show why it matched."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice

from toolcrib_shared import around

from ..index.tokenizer import TOKENIZER, normalize_for_search
from ..markdown.frontmatter import find_frontmatter

MAX_LINES_PER_NOTE = 3
_SNIPPET_CHARS = 200
_PROSE_LINE = re.compile(r"^[ \t>*_-]*+\w.*", re.M)


def select_matching_lines(
    texts: Sequence[str], searched_texts: Sequence[str], terms: Sequence[str]
) -> list[list[str]]:
    """Select lines of `texts` by their counterparts in `searched_texts`, matching with FTS5."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f'CREATE VIRTUAL TABLE lines USING fts5(line, tokenize="{TOKENIZER}")')
        prefixes = _get_stem_prefixes(db, terms)
        prefilter = re.compile("|".join(map(re.escape, prefixes)))
        candidates: list[tuple[int, int, str]] = []
        for note_index, text in enumerate(texts):
            searched_lines = normalize_for_search(searched_texts[note_index]).split("\n")
            pairs = zip(text.split("\n"), searched_lines, strict=True)
            for number, (line, words) in enumerate(pairs, 1):
                if prefilter.search(words):
                    insert = "INSERT INTO lines (rowid, line) VALUES (?, ?)"
                    db.execute(insert, (len(candidates), words))
                    candidates.append((note_index, number, line))
        ranked = "SELECT rowid FROM lines WHERE lines MATCH ? ORDER BY bm25(lines), rowid"
        selected: list[list[tuple[int, str]]] = [[] for _ in texts]
        for (row,) in db.execute(ranked, (" OR ".join(terms),)):
            note_index, number, line = candidates[row]
            if len(selected[note_index]) < MAX_LINES_PER_NOTE:
                selected[note_index].append((number, line))

    def score_window(window: str) -> int:
        words = " ".join(normalize_for_search(window).split())
        return sum(prefix in words for prefix in prefixes) + sum(
            t.strip('"*') in words for t in terms
        )

    return [
        [f"{n}: {_select_best_window(line, score_window)}" for n, line in sorted(lines)]
        for lines in selected
    ]


def _get_stem_prefixes(db: sqlite3.Connection, terms: Sequence[str]) -> list[str]:
    """Return prefixes to prefilter lines by. A stem's last letter can differ from the word's."""
    db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(lines, row)")
    longest = (max(term.strip('"*').split(), key=len) for term in terms)
    db.execute("INSERT INTO lines (line) VALUES (?)", (" ".join(longest),))
    stems = [stem for (stem,) in db.execute("SELECT CAST(term AS BLOB) FROM stems")]
    db.execute("DELETE FROM lines")
    texts = (stem.decode(errors="ignore") for stem in stems)
    return [stem[:-1] if len(stem) > 2 and stem[-1] in "eil" else stem for stem in texts]


def _select_best_window(line: str, score_window: Callable[[str], int]) -> str:
    if len(line) <= _SNIPPET_CHARS:
        return line.strip()
    step = _SNIPPET_CHARS // 3
    offsets = range(0, len(line), step)
    best = max(offsets, key=lambda offset: score_window(line[offset : offset + 2 * step]))
    return around(line, best, _SNIPPET_CHARS).strip()


def select_lines(text: str, is_match: Callable[[str], bool]) -> list[str]:
    matches = ((number, line) for number, line in enumerate(text.split("\n"), 1) if is_match(line))
    return [
        f"{number}: {around(line, 0, _SNIPPET_CHARS).strip()}"
        for number, line in islice(matches, MAX_LINES_PER_NOTE)
    ]


def select_opening_line(text: str) -> list[str]:
    """Return the first line of prose, for a note that matches by meaning only."""
    if not (match := _PROSE_LINE.search(text, find_frontmatter(text).body)):
        return []
    number = text.count("\n", 0, match.start()) + 1
    return [f"{number}: {around(match[0], 0, _SNIPPET_CHARS).strip()}"]


def find_substring_lines(text: str, unicode_forms: Sequence[str]) -> list[str]:
    """Return the first lines that contain one of the case-folded `unicode_forms`."""

    def iter_matches() -> Iterator[str]:
        first_lines = [form.strip("\n").partition("\n")[0] for form in unicode_forms]
        for number, line in enumerate(text.split("\n"), 1):
            if (column := max(map(line.casefold().find, first_lines))) >= 0:
                yield f"{number}: {around(line, column, _SNIPPET_CHARS).strip()}"

    return list(islice(iter_matches(), MAX_LINES_PER_NOTE))
