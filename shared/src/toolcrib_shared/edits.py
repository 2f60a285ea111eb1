"""Exact-text replacement that preserves line endings, and a short diff to report it."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from unicodedata import normalize

from .cancellation import checkpoint
from .errors import ToolError
from .output.formatting import around
from .redaction.masking import mask_secrets, restore_secrets

_LINE_ENDING = re.compile(r"\r\n|\n|\r")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+")
_ANY_LINE_ENDING = r"(?:\r\n|(?<!\r)\n|\r(?!\n))"
MAX_DISPLAYED_LINE_CHARS = 200


class TextNotFoundError(ToolError):
    """The text to replace does not occur. The message is `summary` and then `nearest_text`."""

    code = "text_not_found"

    def __init__(self, nearest_text: str = "", detail: str = "") -> None:
        self.nearest_text = nearest_text
        """The most similar lines of the file; empty if the file is empty."""
        self.summary = f"The old text was not found. {detail}".rstrip()
        """The message without any of the file's content."""
        super().__init__(f"{self.summary}\n{nearest_text}" if nearest_text else self.summary)


def split_lines(text: str) -> list[str]:
    """Split `text`, keeping line endings. Unlike `str.splitlines`, only CR and LF end a line."""
    return _LINE.findall(text)


def detect_line_ending(text: str) -> str:
    """Return the most frequent line ending in `text`."""
    crlf = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    return max(counts, key=counts.__getitem__)


def preserve_line_endings(old: str, new: str, default_ending: str = "\n") -> str:
    """Give each line of `new` the ending that it had in `old`, or else the most frequent one."""
    if "\r" not in old and ("\n" in old or default_ending == "\n"):
        return new
    common_ending = detect_line_ending(old) if _LINE_ENDING.search(old) else default_ending
    endings: dict[str, list[str]] = {}
    for line in reversed(split_lines(old)):
        body = line.rstrip("\r\n")
        endings.setdefault(body, []).append(line[len(body) :] or common_ending)

    def restore_ending(line: str) -> str:
        body = line.rstrip("\r\n")
        ending = endings[body].pop() if endings.get(body) else common_ending
        return body + ending if line[len(body) :] == "\n" else line

    return "".join(map(restore_ending, split_lines(new)))


def replace(text: str, old: str, new: str, *, replace_all: bool = False) -> str:
    """Replace `old`, which must match once unless `replace_all`. All line endings are equal.

    A mask in `old` or `new` stands for the secret in `text` that it replaces.
    """
    if not old:
        raise ToolError("The old text is empty. Pass the text to replace.")
    # Matching the text as it is displayed means that no match depends on a secret's value.
    masked_text = _replace_text(mask_secrets(text), mask_secrets(old), new, replace_all)
    return restore_secrets(masked_text, text)


def _replace_text(text: str, old: str, new: str, replace_all: bool) -> str:
    if replace_all and _LINE_ENDING.fullmatch(old) and old in text:
        # The caller is converting the line endings themselves.
        return re.sub(r"(?<!\r)" + old, lambda match: new, text)
    pattern = re.compile(_ANY_LINE_ENDING.join(map(re.escape, _LINE_ENDING.split(old))))
    starts = list(islice(_iter_match_starts(pattern, text), 1 if replace_all else 11))
    if not starts:
        raise _build_not_found_error(text, old)
    if len(starts) > 1:
        lines = ", ".join(
            str(len(_LINE_ENDING.findall(text, 0, start)) + 1) for start in starts[:10]
        )
        ellipsis = "…" if len(starts) > 10 else ""
        raise ToolError(
            f"The old text matches more than once, at lines {lines}{ellipsis}. "
            "Include surrounding lines to make it unique, or set replace_all."
        )
    common_ending = detect_line_ending(text)
    return pattern.sub(lambda match: preserve_line_endings(match[0], new, common_ending), text)


def _iter_match_starts(pattern: re.Pattern[str], text: str) -> Iterator[int]:
    """Yield overlapping matches too, since `aa` is ambiguous in `aaa`."""
    position = 0
    while match := pattern.search(text, position):
        yield match.start()
        position = match.start() + 1


def _build_not_found_error(text: str, old: str) -> TextNotFoundError:
    lines, expected_lines = split_lines(text), split_lines(old)[:40]
    offsets: dict[str, list[int]] = {}
    for offset, line in enumerate(expected_lines):
        for word in set(re.findall(r"\w+|[^\w\s]", line[:MAX_DISPLAYED_LINE_CHARS].casefold())):
            offsets.setdefault(word, []).append(offset)
    # Each shared word votes for where the old text would start; the best few are compared.
    votes: Counter[int] = Counter()
    for number, line in enumerate(lines):
        checkpoint()
        for word in offsets.keys() & re.findall(r"\w+|[^\w\s]", line.casefold()):
            for offset in offsets[word][:3]:
                votes[max(number - offset, 0)] += len(word)

    def compute_similarity(start: int) -> float:
        candidate = "".join(lines[start : start + len(expected_lines)])
        return difflib.SequenceMatcher(None, old[:500], candidate[:500], autojunk=False).ratio()

    candidates = [start for start, _ in votes.most_common(20)] or range(min(len(lines), 200))
    if not candidates:
        return TextNotFoundError(detail="The file is empty.")
    start = max(candidates, key=compute_similarity)
    nearest = lines[start : start + len(expected_lines)]
    expected_stripped, nearest_stripped = "".join(old.split()), "".join("".join(nearest).split())
    note = ""
    if expected_stripped in nearest_stripped:
        note = ", which differs only in tabs or spaces"
    elif normalize("NFC", expected_stripped) in normalize("NFC", nearest_stripped):
        note = ", whose accents are in another Unicode form, so match around them"
    return TextNotFoundError(
        "\n".join(map(_format_line, nearest)), f"The nearest text starts at line {start + 1}{note}:"
    )


def _format_line(line: str, column: int = 0) -> str:
    return around(line.rstrip("\r\n"), column, MAX_DISPLAYED_LINE_CHARS)


def short_diff(old: str, new: str, max_lines: int = 60) -> str:
    """Return a unified diff with one line of context, truncated at `max_lines`."""
    old_lines, new_lines = split_lines(mask_secrets(old)), split_lines(mask_secrets(new))
    diff_lines = list(islice(_iter_diff_lines(old_lines, new_lines), max_lines + 1))
    if len(diff_lines) > max_lines:
        diff_lines[max_lines] = "[The rest of the diff is not shown.]"
    return "\n".join(diff_lines)


def _iter_diff_lines(old: list[str], new: list[str]) -> Iterator[str]:
    for i, j, removed, added in _iter_hunks(old, new):
        yield f"@@ -{i + 1},{removed} +{j + 1},{added} @@"
        column = _find_first_difference(old[i], new[j]) if removed and added else 0
        yield from (" " + _format_line(line) for line in old[max(i - 1, 0) : i])
        yield from ("-" + _format_line(line, column) for line in old[i : i + removed])
        yield from ("+" + _format_line(line, column) for line in new[j : j + added])
        yield from (" " + _format_line(line) for line in old[i + removed : i + removed + 1])


def _find_first_difference(old: str, new: str) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((column for column, (a, b) in pairs if a != b), min(len(old), len(new)))


def _iter_hunks(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Compare only a window from each difference, since difflib is quadratic on long input."""
    i = j = 0
    while i < len(old) or j < len(new):
        if i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
            continue
        if i < len(old) and j < len(new) and old[i + 1 : i + 20] == new[j + 1 : j + 20]:
            removed = added = 1
        else:
            windows = old[i : i + 300], new[j : j + 300]
            matcher = difflib.SequenceMatcher(None, *windows, autojunk=False)
            _, _, removed, _, added = matcher.get_opcodes()[0]
        yield i, j, removed, added
        i, j = i + removed, j + added
