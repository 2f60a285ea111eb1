"""Finding secrets in text by their format.

One RE2 pass locates candidate prefixes in linear time. `re` then validates each candidate, because
that needs lookbehind. Most text has no candidate.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from . import private_keys
from .formats import TOKEN_FORMATS, is_placeholder_password, is_placeholder_token

MAX_SECRET_LOOKAHEAD_CHARS = 1024
"""A secret is recognized within this many characters of its start."""
CREDENTIAL_KIND = "credential"
SECRET_KINDS = frozenset(
    {token.kind for token in TOKEN_FORMATS}
    | {CREDENTIAL_KIND, "private-key", "url-password", "url-token", "aws-secret-key"}
)

_QUERY_NAME = "[?&](?:password|(?:access|private|refresh|auth)_token|api_?key|client_secret)="
_AWS_SECRET_NAME = "secret_access_key|SECRET_ACCESS_KEY|[sS]ecretAccessKey"
_CANDIDATE = "|".join(
    [
        *(token.prefix for token in TOKEN_FORMATS),
        *(private_keys.KEY_DELIMITER, _QUERY_NAME, _AWS_SECRET_NAME, r"://[^\s/:@]*[:@]"),
    ]
)
# A token may follow an escape sequence that ends in a letter or digit: \n, %3D or an ANSI color.
_TOKEN_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[\d]m))"
_URL_USERINFO = re.compile(
    r"""://(?P<user>[^\s/:@"'<>\[]{0,300})"""
    # A password may contain an unescaped "/" or "@". A port is not a password.
    r"""(?::(?!\d+[/?#,;)])(?P<password>[^\s@"'`]{0,500}(?:@[^\s/@"'`,;]{0,100}(?=@)){0,5}))?"""
    r"@(?P<host>[\w.$\[{%/-]+)"
)
_QUERY_VALUE = re.compile(_QUERY_NAME + r"""([^\s?&#"'`<>\\),;]{6,})""")
# The secret half of an AWS key pair has no prefix, so AWS's own field name is part of its format.
_AWS_SECRET = re.compile(
    rf"""(?:{_AWS_SECRET_NAME})[\\"' ]{{0,12}}[=:][\\"' ]{{0,4}}([A-Za-z0-9+/]{{40}})(?![\w+/])""",
    re.ASCII,
)
_KEY_DELIMITER = re.compile(private_keys.KEY_DELIMITER)


class SecretSpan(NamedTuple):
    start: int
    end: int
    kind: str
    context_start: int
    context_end: int
    """The context is the text that identifies the secret, and must not be split from it."""


@cache
def _compile_candidates() -> Any:
    import re2

    options = re2.Options()
    options.never_capture, options.encoding = True, re2.Options.Encoding.LATIN1
    return re2.compile(_CANDIDATE.encode(), options)


@cache
def _compile_tokens() -> re.Pattern[str]:
    formats = "|".join(f"(?:{token.prefix})({token.body})" for token in TOKEN_FORMATS)
    return re.compile(f"{_TOKEN_START}(?:{formats})", re.ASCII)


def has_candidate(data: bytes) -> bool:
    """Return whether ASCII-compatible `data` may contain a secret."""
    return _compile_candidates().search(data) is not None


def find_secret_spans(text: str, credentials: Iterable[str] = ()) -> list[SecretSpan]:
    """Return the secrets in `text`, and each occurrence of `credentials`, without overlaps."""
    return merge_spans([*_iter_format_spans(text), *iter_credential_spans(text, credentials)])


def merge_spans(spans: list[SecretSpan]) -> list[SecretSpan]:
    """Sort `spans` and join those that overlap."""
    merged: list[SecretSpan] = []
    for span in sorted(spans, key=lambda span: (span.start, span.kind != CREDENTIAL_KIND)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
            continue
        last = merged[-1]
        merged[-1] = last._replace(
            end=max(last.end, span.end),
            context_start=min(last.context_start, span.context_start),
            context_end=max(last.context_end, span.context_end),
        )
    return merged


def iter_credential_spans(text: str, credentials: Iterable[str]) -> Iterator[SecretSpan]:
    for credential in credentials:
        end = 0
        while (start := text.find(credential, end)) >= 0:
            end = start + len(credential)
            yield SecretSpan(start, end, CREDENTIAL_KIND, start, end)


def _iter_format_spans(text: str) -> Iterator[SecretSpan]:
    # One byte per character, so that offsets are the same in both. Lone surrogates are replaced.
    data = text.encode("latin-1", "replace")
    search, position, last_key_end = _compile_candidates().search, 0, 0
    while candidate := search(data, position):
        start = candidate.start()
        position = start + 1
        if delimiter := _KEY_DELIMITER.match(text, start):
            spans = _match_private_key(text, delimiter, last_key_end)
            last_key_end = position = spans[-1].end if spans else delimiter.end()
        elif text.startswith("://", start):
            spans = _match_userinfo(text, start)
        elif token := _compile_tokens().match(text, start):
            spans, position = _build_token_spans(token), token.end()
        else:
            spans = _match_named_value(text, start)
        yield from spans


def _match_token(text: str, start: int) -> list[SecretSpan]:
    return _build_token_spans(_compile_tokens().match(text, start))


def _build_token_spans(match: re.Match[str] | None) -> list[SecretSpan]:
    if not match or not match.lastindex or is_placeholder_token(match[match.lastindex]):
        return []
    return [SecretSpan(*match.span(), TOKEN_FORMATS[match.lastindex - 1].kind, *match.span())]


def _match_named_value(text: str, start: int) -> list[SecretSpan]:
    if match := _AWS_SECRET.match(text, start):
        kind = "aws-secret-key"
    elif (match := _QUERY_VALUE.match(text, start)) and re.search(r"\d", match[1]):
        kind = "url-token"
    else:
        return []
    if is_placeholder_token(match[1]) or is_placeholder_password(match[1]):
        return []
    return [SecretSpan(*match.span(1), kind, *match.span())]


def _match_userinfo(text: str, start: int) -> list[SecretSpan]:
    if not (match := _URL_USERINFO.match(text, start)):
        return []
    user, password, spans = match["user"], match["password"] or "", []
    is_token_user = password in ("", "x-oauth-basic")
    if is_token_user and _is_bare_token(user) and "sentry" not in match["host"]:  # A DSN is public.
        is_http = text.endswith(("http", "https"), 0, start)
        if is_http and not _match_token(text, match.start("user")):
            spans.append(SecretSpan(*match.span("user"), "url-token", start - 5, match.end()))
    if is_token_user or password == user or is_placeholder_password(password) or "://" in password:
        return spans
    token = _match_token(text, match.start("password"))
    kind = token[0].kind if token else "url-password"
    return [SecretSpan(*match.span("password"), kind, start, match.end())]


def _is_bare_token(user: str) -> bool:
    """Tell a token from a user name, as in `https://TOKEN@host`."""
    has_token_shape = re.fullmatch(r"(?=.*\d)(?:[\w-]{24,}|gh[pousr]_\w{6,}|glpat-.{6,})", user)
    return bool(has_token_shape) and not is_placeholder_token(user)


def _match_private_key(text: str, delimiter: re.Match[str], last_key_end: int) -> list[SecretSpan]:
    start, end = delimiter.span()
    if text.startswith("-----BEGIN", start):
        lines, end = private_keys.find_lines_after(text, end)
    else:
        lines = private_keys.find_lines_before(text, start, last_key_end)
        start = lines[0][0] if lines else start
    return [SecretSpan(*line, "private-key", start, max(end, line[1])) for line in lines]
