"""Detect `private: true` in a note.

No YAML parser is used, because a syntax error elsewhere in the front matter must not expose the
note. Ambiguous input counts as private.
"""

import re

_LINE_END = re.compile(r"\r\n?")
_OPENING = re.compile(r"[\s\ufeff\u200b]*+(?:-{2,}|[\u2013\u2014]-*|\+{3})")
_CLOSING = re.compile(r"^(?:---|\+\+\+)[ \t]*$", re.M)
# Opening lines of `name: value`, with no fence or with a title or comment above the fence.
_UNFENCED = re.compile(
    r"[\s\ufeff]*+(?:(?:(?:#|<!--|<%|%%).*+\s*+){1,3}---.*+\n)?"
    r"(?>(?:(?:[\w\"' -]++:|[ \t]*- ).*+\n?)*)"
)
_QUOTE = "[\"'\u201c\u201d\u2018\u2019]?"
_KEY = rf"{_QUOTE}private{_QUOTE}[^\S\n]*+[:=\uff1a]:?"
_AT_LINE_START = re.compile(
    rf"^(?>(?:[^\S\n]++|[-\ufeff\u200b]++)*){_KEY}(?=(.*+(?>(?:\n\s*+#.*+)*)(?:\n++[ \t-].*+)?))",
    re.I | re.M,
)
_WITHIN_A_LINE = re.compile(rf"[{{,]\s*+{_KEY}\s*+{_QUOTE}(?:true|yes|on|1)\b", re.I)
_COMMENT = re.compile(r"(?<!\S)#.*")
_FALSE_VALUES = {"false", "no", "off", "0", "null", "~"}


def is_private_file(path: str, text: str) -> bool:
    # In a Base, an unfenced `private:` is the setting of a column, not a flag.
    if path.lower().endswith(".base") and not _OPENING.match(text):
        return False
    header = _get_header_text(_LINE_END.sub("\n", text))
    return bool(_WITHIN_A_LINE.search(header)) or any(
        _is_truthy(match[1]) for match in _AT_LINE_START.finditer(header)
    )


def _get_header_text(text: str) -> str:
    if opening := _OPENING.match(text):
        closing = _CLOSING.search(text, opening.end())
        return text[opening.end() : closing.start() if closing else None]
    unfenced = _UNFENCED.match(text)
    return unfenced[0] if unfenced else ""


def _is_truthy(value: str) -> bool:
    """Treat anything but an explicit false as true. The value can be on a later line."""
    words = (line.strip().strip("\"'[],- ") for line in _COMMENT.sub("", value).split("\n"))
    return next(filter(None, words), "no").lower() not in _FALSE_VALUES
