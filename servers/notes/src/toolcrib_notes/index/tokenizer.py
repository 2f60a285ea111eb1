"""Normalize text for the full-text index. Notes and queries use the same function."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import closing

TOKENIZER = "porter unicode61 remove_diacritics 0 categories 'L* N* Co M*'"


def _compile_run_pattern(characters: str) -> re.Pattern[str]:
    """Match a run. `re` finds `[x][x]*` several times faster than `[x]+`."""
    return re.compile(f"([{characters}][{characters}]*)")


# Scripts written without spaces, or with particles joined on: Thai, Lao, Myanmar, Khmer,
# Japanese, Chinese and Korean. Each character is a token, and a word is a phrase of them.
UNSPACED_SCRIPT_RUN = _compile_run_pattern(
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
# Accents, Hebrew and Arabic vowel points, soft hyphens, variation selectors, lone surrogates.
_IGNORED_MARKS = _compile_run_pattern(
    "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0640\u00ad\ufe00-\ufe0f\ud800-\udfff"
)
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
# Private-use characters count as letters, which keeps C, C++ and C# apart.
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[a-z]\+\+)")
_SHARP = re.compile(r"#(?<=\b[a-z]#)(?![^\W\d])")
_SEPARATORS = re.compile(
    r"[\s\x00-/:-@\[-`{-~\u00a1-\u00bf\u2000-\u206f\u3001-\u3003\u3008-\u3020]+"
)

_STOP_WORDS = """
    a about above after again all also am an and any anyone anything are as at be because been
    before being below between both but by can could did do does doing done down during each few
    for from further had has have having he her here hers him his how i if in into is it its just
    me more most must my no nor not of off on once only or other our out over own please same she
    should so some such than that the their them then there these they this those through to too
    under until up very was we were what when where which while who whom why will with would you
    your s t d ll m re ve
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def normalize_for_search(text: str) -> str:
    """Remove case and accents, preserving the line count."""
    if text.isascii():
        text = text.lower()
    else:
        text = _IGNORED_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
        for letter, plain in _PLAIN_LETTERS.items():
            text = text.replace(letter, plain)
        text = UNSPACED_SCRIPT_RUN.sub(_separate_characters, unicodedata.normalize("NFC", text))
    return _SHARP.sub("\ue001 ", _PLUS_PLUS.sub("\ue000 ", text))


def _separate_characters(run: re.Match[str]) -> str:
    return f" {' '.join(run[0])} "


def to_phrase(text: str) -> str:
    """Join the words of `text` with single spaces, dropping all FTS5 syntax."""
    return _SEPARATORS.sub(" ", normalize_for_search(text)).strip()


def build_term(text: str) -> str:
    """Quote `text` as an FTS5 phrase. A trailing `*` makes it a prefix."""
    phrase = to_phrase(text)
    return f'"{phrase}"*' if text.endswith("*") and len(phrase) > 1 else f'"{phrase}"'


def split_visible_text(text: str, hidden_spans: Iterable[Sequence[int]]) -> tuple[str, str]:
    """Separate the sorted `hidden_spans` from `text`. The visible part keeps its line count."""
    visible_parts, hidden_parts, position = [], [], 0
    for start, end in hidden_spans:
        hidden_parts.append(text[start:end])
        visible_parts += [text[position:start], "\n" * hidden_parts[-1].count("\n") or " "]
        position = end
    return "".join(visible_parts) + text[position:], "\n".join(hidden_parts)


def stem_texts(texts: Sequence[str]) -> list[set[bytes]]:
    """Return the stems of each text's words other than stop words, as FTS5 computes them."""
    words = ((w for w in to_phrase(text).split() if w not in STOP_WORDS) for text in texts)
    stems: list[set[bytes]] = [set() for _ in texts]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f'CREATE VIRTUAL TABLE texts USING fts5(text, tokenize="{TOKENIZER}")')
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance)")
        db.executemany(
            "INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(map(" ".join, words))
        )
        for index, stem in db.execute("SELECT doc, CAST(term AS BLOB) FROM stems"):
            stems[index].add(stem)
    return stems
