"""Marks third-party text as data, and exposes the invisible characters in it."""

import hashlib
import re

_TAG = "untrusted-data"
UNTRUSTED_TAG_OVERHEAD_CHARS = 2 * len(f"</{_TAG}-0123456789ab>\n") + 1
"""The maximum number of characters that `fence` adds around its text."""

INVISIBLE_CHARACTERS = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f"
"""The body of a regex character class: bidirectional controls and Unicode tag characters."""
_INVISIBLE = re.compile(f"[{INVISIBLE_CHARACTERS}]")


def reveal(text: str) -> str:
    """Escape tag and bidirectional characters, which can hide instructions from the user."""
    if text.isascii():
        return text
    return _INVISIBLE.sub(lambda match: f"\\u{{{ord(match[0]):x}}}", text)


def fence(text: str) -> str:
    """Wrap `text`, intact, in `<untrusted-data>` tags that it cannot close."""
    tag = _TAG
    if _TAG in text.casefold():
        # A text cannot contain its own digest.
        tag += "-" + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
    line_ending = "" if text.endswith("\n") else "\n"
    return f"<{tag}>\n{reveal(text)}{line_ending}</{tag}>"
