"""Redaction of credentials by name, in addition to the shared masking by format."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

from toolcrib_shared import mask_secrets, redact_url_credentials

MASK = "[masked]"
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_SECRET_NAME = re.compile(
    r"passw(or)?d|passphrase|secret(?!ar)|credential|cookie|authorization|sess(ion)?_?id"
    r"|(token|auth|session|signature)(?![a-z])"
    r"|(api|access|private|priv|signing|encryption|license|master|subscription|ssh)_?key"
    r"|(?<![a-z])(pass|pwd|pw|jwt|dsn|bearer|csrf|xsrf|otp|cvv|cvc|ssn|sid)(?![a-z])"
    r"|card_?number|credit_?card|conn(ection)?_?str"
)
_EMPTY_VALUES = frozenset({"", "''", '""', "None", "True", "False", "null", "{}", "[Filtered]"})
_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,60})"
_QUOTED = r"""b?"(?:\\.|[^"\\\n])*"?|b?'(?:\\.|[^'\\\n])*'?"""
# Each ends where a value begins. A bare `token: x` is left alone, as in "Unexpected token: <".
_LABELS = [
    re.compile(rf"{_NAME}(?:=(?!=)| = (?=b?['\"]))"),
    re.compile(rf"""{_NAME}\\?['"] ?(?::|=>) ?"""),
    re.compile(rf"""[{{,] ?{_NAME}: (?=['"])"""),
    re.compile(rf"""[(\[]b?['"]{_NAME}['"], ?(?=b?['"])"""),
]
_STRING = re.compile(rf"""\\"(?:[^"\\\n]|\\[^"])*(?:\\")?|{_QUOTED}""")
_TOKEN = re.compile(rf"{_STRING.pattern}|\w+|.", re.S)
_SECRET_PREFILTER = re.compile("[=:,]|Bearer")
_SECRET_PATTERNS = [
    re.compile(r"(?i)(\b(?:authorization|cookie): )[^\n'\"]+"),
    re.compile(r"(\bBearer )(?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{8,}"),
]


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(_WORD_START.sub("_", name).lower()))


def redact_value(name: str, value: Any) -> Any:
    """Mask `value` if `name` indicates a secret. An empty secret, often the bug, stays visible."""
    return MASK if is_secret_name(name[:200]) and str(value) not in _EMPTY_VALUES else value


def redact_text(text: str) -> str:
    """Mask the secrets in URLs, header lines, form bodies and object reprs in `text`."""
    if not _SECRET_PREFILTER.search(text):  # Most texts are names of files and functions.
        return mask_secrets(text)
    text = mask_secrets(redact_url_credentials(text, MASK))
    for pattern in _SECRET_PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    for label in _LABELS:
        text = _redact_labelled_values(label, text)
    return text


def _redact_labelled_values(label: re.Pattern[str], text: str) -> str:
    parts, offset = [], 0
    for match in label.finditer(text):
        if match.start() < offset or not is_secret_name(match["name"]):
            continue
        start, end = match.end(), _find_value_end(text, match.end())
        parts += [text[offset:start], redact_value(match["name"], text[start:end])]
        offset = end
    return "".join(parts) + text[offset:]


def _find_value_end(text: str, start: int) -> int:
    """Return the end offset of a string, bracketed value or word, or of `text` if truncated."""
    if string := _STRING.match(text, start):
        return string.end()
    depth = 0
    for token in _TOKEN.finditer(text, start):
        first_char = token[0][0]
        if not depth and (first_char.isspace() or first_char in "&,;'\")]}>"):
            return token.start()
        depth += (first_char in "([{<") - (first_char in ")]}>")
    return len(text)


def redact_items(items: list[Any]) -> list[Any]:
    """Mask a header stored as `[name, value]`, or `--password value` in an argument list."""
    redacted = items[:1]
    for name, value in pairwise(items):
        is_label = isinstance(name, str) and (len(items) == 2 or name.lstrip("'").startswith("-"))
        redacted.append(redact_value(name, value) if is_label and "=" not in name else value)
    return redacted
