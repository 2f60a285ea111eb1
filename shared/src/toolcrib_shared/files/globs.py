"""Globs with git's semantics, matched without exponential backtracking."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from string import punctuation

from ..errors import ToolError
from .path_normalization import fold

_TOKEN = re.compile(r"\\(.)|(\*+)|(\?)|\[([!^]?+)(\]?+(?>(?:\[:\w+:\]|\\.|[^\]\\])*))\]|(.)", re.S)
_CLASS_ITEM = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.S)
_NAMED_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": re.escape(punctuation),
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_SPECIAL = re.compile(r"[*?\[\\]")
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_MAX_EXPANSIONS = 256


def escape_glob(literal: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", literal)


def expand_braces(glob: str) -> list[str]:
    """Expand `*.{js,ts}` to `*.js` and `*.ts`."""

    def iter_expansions(text: str) -> Iterator[str]:
        if match := _BRACES.search(text):
            for choice in match[1].split(","):
                yield from iter_expansions(text[: match.start()] + choice + text[match.end() :])
        else:
            yield text

    globs = list(islice(iter_expansions(glob), _MAX_EXPANSIONS + 1)) if len(glob) <= 2000 else None
    if globs is None or len(globs) > _MAX_EXPANSIONS:
        raise ToolError(
            f"A glob is limited to 2,000 characters and {_MAX_EXPANSIONS} alternatives."
        )
    return globs


def _translate_character_class(negated: bool, items: str) -> str:
    body = ""
    for name, low, high in _CLASS_ITEM.findall(items):
        body += _NAMED_CLASSES.get(name, re.escape(low))
        if high > low:
            body += "-" + re.escape(high)
    return f"(?!/)[{'^' if negated else ''}{body}]" if body else "(?!)"


def _join_with_wildcards(pieces: list[str], wildcard: str) -> str:
    """Join `pieces` with atomic groups: the earliest match of each but the last is correct."""
    if len(pieces) == 1:
        return pieces[0]
    return (
        pieces[0]
        + "".join(f"(?>{wildcard}?{piece})" for piece in pieces[1:-1])
        + wildcard
        + pieces[-1]
    )


def _translate_segment(segment: str) -> str:
    pieces = [""]
    for escaped, stars, question_mark, negation, items, plain in _TOKEN.findall(segment):
        if stars:
            pieces.append("")
        elif question_mark:
            pieces[-1] += "[^/]"
        elif escaped or plain:
            pieces[-1] += re.escape(escaped or plain)
        else:
            pieces[-1] += _translate_character_class(bool(negation), items)
    return _join_with_wildcards(pieces, "[^/]*")


def _translate_path(glob: str) -> str:
    """Translate `glob` to a regex that matches a path with a trailing slash appended."""
    segments = glob.split("/")
    if segments[-1] == "**":
        segments.append("*")
    pieces = [""]
    for segment in segments:
        if segment == "**":
            pieces.append("")
        else:
            pieces[-1] += _translate_segment(segment) + "/"
    return _join_with_wildcards(pieces, "(?:[^/]*/)*")


class GlobSet:
    """Globs for paths with forward slashes. One without a slash matches a name at any depth."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._globs = list(globs)
        # Most names can be rejected by their last component alone, which keeps a walk fast.
        self._names: set[str] = set()
        suffixes, name_regexes, path_regexes = [], [], []
        for glob in self._globs:
            last = glob.rpartition("/")[2]
            if not _SPECIAL.search(last):
                self._names.add(last)
            elif last[0] == "*" and last[1:] and not _SPECIAL.search(last, 1):
                suffixes.append(last[1:])
            elif last.strip("*") or "/" not in glob:
                name_regexes.append(_translate_segment(last))
            else:
                path_regexes.append(_translate_path(glob))
        self._suffixes = tuple(suffixes)
        self._match_name = re.compile("|".join(name_regexes)).fullmatch if name_regexes else None
        self._match_path = re.compile("|".join(path_regexes)).fullmatch if path_regexes else None

    @cached_property
    def _regexes(self) -> list[re.Pattern[str]]:
        return [re.compile(_translate_path(g if "/" in g else f"**/{g}")) for g in self._globs]

    def select_candidates(self, prefix: str, names: Sequence[str]) -> set[str]:
        """Return a superset of the `names` that match in the directory `prefix`, quickly."""
        candidates = self._names.intersection(names)
        if self._suffixes:
            joined = "/".join(names)
            if suffixes := tuple(filter(joined.__contains__, self._suffixes)):
                candidates.update([name for name in names if name.endswith(suffixes)])
        if self._match_name:
            candidates.update(filter(self._match_name, names))
        if match_path := self._match_path:
            candidates.update([name for name in names if match_path(f"{prefix}{name}/")])
        return candidates

    def has_match(self, path: str) -> bool:
        path += "/"
        return any(regex.fullmatch(path) for regex in self._regexes)

    def find_matches(self, path: str, name: str) -> list[int]:
        """Return the indexes of the globs that match `path`, whose last component is `name`."""
        if (
            name in self._names
            or name.endswith(self._suffixes)
            or (self._match_name and self._match_name(name))
            or (self._match_path and self._match_path(path + "/"))
        ):
            path += "/"
            return [index for index, regex in enumerate(self._regexes) if regex.fullmatch(path)]
        return []


def split_globs(text: str) -> list[str]:
    """Split `*.py, *.{js,ts}` at the commas that are outside braces and brackets."""
    parts = re.findall(r"(?:\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\}|\[[^\]/]*\]|[^,])+", text[:2001])
    return [glob for part in parts if (glob := part.strip())]


def build_user_glob_set(globs: Iterable[str]) -> GlobSet:
    """Build a set, for paths normalized by `fold`, from every plausible meaning of each glob."""
    variants = set()
    for raw_glob in globs:
        for glob in {raw_glob, *split_globs(raw_glob)}:
            for form in {glob, glob.replace("\\", "/")}:
                normalized = fold(form).removeprefix("./").strip("/")
                variants.update(expand_braces(normalized))
                if "[" in form:  # `app/[id]/page.tsx` is more often a path than a character class.
                    variants.add(escape_glob(normalized).replace("\\*", "*"))
    return GlobSet(filter(None, variants))


def build_path_matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """Build a case-insensitive predicate on relative paths with forward slashes."""
    find_matches = build_user_glob_set(globs).find_matches
    return lambda path: bool(find_matches(key := fold(path), key.rpartition("/")[2]))
