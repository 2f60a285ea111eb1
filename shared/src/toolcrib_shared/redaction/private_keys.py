"""Locating the base64 lines of PEM, OpenSSH and PGP private keys.

Each line is a separate span. Line numbers therefore do not shift, and whatever surrounds a line is
kept: a diff marker, a line number, a timestamp, string quotes or an escaped newline.
"""

import re

KEY_DELIMITER = "-----(?:BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
MAX_KEY_CHARS = 16_384
MAX_GAP_CHARS = 300
"""Between two lines of a key, or between a line and a delimiter."""
_MAX_GAP_LINES = 5
_RUN_START = r"(?:(?<=\\[nrt])|(?<![\\A-Za-z0-9+/]))"
_FULL_LINE = re.compile(_RUN_START + r"(?>(?:[A-Za-z0-9+/]|\\/){40,})=*")
_LAST_LINE = re.compile(
    _RUN_START + r"""[A-Za-z0-9+/=]{2,39}(?=(?:\\r|["',+ \\\r])*(?:\n|\\n|\Z))"""
)

Range = tuple[int, int]


def find_lines_after(text: str, header_end: int) -> tuple[list[Range], int]:
    """Return the key lines after a BEGIN delimiter, and the offset at which the key ends."""
    lines: list[Range] = []
    position = header_end
    while True:
        gap_end = min(position + MAX_GAP_CHARS, len(text))
        delimiter = text.find("-----", position, gap_end)
        gap_end = gap_end if delimiter < 0 else delimiter
        match = _FULL_LINE.search(text, position, min(gap_end + 40, len(text)))
        if not match or match.start() >= gap_end or not _is_gap(text, position, match.start()):
            break
        match = _FULL_LINE.match(text, match.start()) or match
        if not lines and len(set(match[0])) < 10:
            break  # Filler such as XXXX.
        lines.append(_strip_diff_marker(text, *match.span()))
        position = match.end()
    if lines and (
        delimiter >= 0 or (text.count("\n", position, gap_end) <= 2 and gap_end == len(text))
    ):
        lines += _find_last_lines(text, position, gap_end)
    return lines, gap_end


def find_lines_before(text: str, footer_start: int, lower_bound: int) -> list[Range]:
    """Return the key lines before an END delimiter whose BEGIN is missing, as in a diff hunk."""
    window_start = max(footer_start - MAX_KEY_CHARS, lower_bound)
    lines: list[Range] = []
    position = footer_start
    for match in reversed(list(_FULL_LINE.finditer(text, window_start, footer_start))):
        if not _is_gap(text, match.end(), position):
            break
        lines.insert(0, _strip_diff_marker(text, *match.span()))
        position = match.start()
    if lines:
        return lines + _find_last_lines(text, lines[-1][1], footer_start)
    # The excerpt may contain only the last line, which padding or a digit tells from a word.
    previous_line = text.rfind("\n", 0, max(text.rfind("\n", 0, footer_start), 0)) + 1
    candidates = _find_last_lines(text, max(previous_line, window_start), footer_start)
    return [span for span in candidates if re.fullmatch(r"(?=.*[\d=]).{12,}", text[slice(*span)])]


def _is_gap(text: str, start: int, end: int) -> bool:
    return end - start <= MAX_GAP_CHARS and text.count("\n", start, end) <= _MAX_GAP_LINES


def _find_last_lines(text: str, start: int, end: int) -> list[Range]:
    """Find the short final line, and a PGP checksum. A run of digits is a line number."""
    matches = _LAST_LINE.finditer(text, start, end)
    return [_strip_diff_marker(text, *match.span()) for match in matches if not match[0].isdigit()]


def _strip_diff_marker(text: str, start: int, end: int) -> Range:
    """Exclude the `+` of an added line, which is also a base64 character."""
    is_marked = _is_added_line(text, start) and (end - start) % 2 == 1  # Key lines are even.
    return start + int(is_marked), end


def _is_added_line(text: str, start: int) -> bool:
    return text[start] == "+" and text[start - 1 : start] in ("", "\n")
