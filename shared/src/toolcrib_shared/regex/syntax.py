"""Analyzes a valid RE2 pattern, and rewrites it for Unicode text, where RE2 assumes ASCII."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      \\Q(?P<quoted>.*?)(?:\\E|\Z)
    | (?P<flags>\(\?[-imsU]*\))
    | (?P<open>\((?:\?(?:[-imsU]*:|P?<\w+>))?)
    | (?P<close>\))
    | (?P<alternation>\|)
    | (?P<quantifier>(?:[*+?]|\{\d+(?:,\d*)?\})\??)
    | (?P<boundary>\\[bB])
    | (?P<anchor>[$^]|\\[Az])
    | (?P<set>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\])
    | (?P<escape>\.|\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\[0-7]{1,3}|\\[a-zA-Z])
    | \\?(?P<literal>.)
    """,
    re.VERBOSE | re.DOTALL,
)
_SPACE = r"\t-\r \x{85}\pZ"
_UNICODE_CLASSES = {
    r"\w": r"\pL\pM\p{Nd}\p{Nl}\p{Pc}\x{200c}\x{200d}",
    r"\W": r"\pZ\pS\pC\p{No}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}",
    r"\d": r"\p{Nd}",
    r"\D": r"\P{Nd}",
    r"\s": _SPACE,
    r"\S": r"\x00-\x08\x0e-\x1f!-\x{84}\x{86}-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}"
    r"\x{200b}-\x{2027}\x{202a}-\x{202e}\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{10ffff}",
}
_ASCII_CLASSES = {r"\s": r"[:space:]", r"\S": r"[:^space:]"}  # RE2's \s lacks the vertical tab.
_WORD_CATEGORIES = ("L", "M", "Nd", "Nl", "Pc")
_NEWLINE = re.compile(r"\n|\\n|\\x0a|\\x\{0*a\}|\\012", re.IGNORECASE)
_CARRIAGE_RETURN = re.compile(r"\r|\\r|\\x0d|\\x\{0*d\}|\\015", re.IGNORECASE)
_ANY_CHARACTER_SET = re.compile(r"\[\\([sdw])\\\1\]", re.IGNORECASE)
_SET_ITEM = re.compile(r"\\x\{[^}]*\}|\\x..|\\[0-7]{1,3}|\\?.", re.DOTALL)


class Token(NamedTuple):
    kind: str
    text: str
    """For a literal, the character itself."""


def tokenize_pattern(pattern: str, *, literal: bool) -> list[Token]:
    if literal:
        return [Token("literal", character) for character in pattern.replace("\r\n", "\n")]
    tokens = []
    for match in _TOKEN.finditer(pattern):
        assert match.lastgroup
        text = match[match.lastgroup]
        if match.lastgroup == "quoted":
            tokens += [Token("literal", character) for character in text]
        else:
            tokens.append(Token(match.lastgroup, text))
    return tokens


def _has_character(tokens: list[Token], character: re.Pattern[str]) -> bool:
    """Return whether the pattern names `character` other than in a negated set."""
    return any(
        character.fullmatch(item)
        for kind, text in tokens
        if kind in ("literal", "escape", "set") and not text.startswith("[^")
        for item in _SET_ITEM.findall(text)
    )


def has_flag(tokens: list[Token], flag: str) -> bool:
    setting = re.compile(rf"\(\?[imsU]*{flag}")
    return any(kind in ("flags", "open") and setting.match(text) for kind, text in tokens)


def can_span_lines(tokens: list[Token]) -> bool:
    return (
        _has_character(tokens, _NEWLINE)
        or has_flag(tokens, "s")
        or any(_ANY_CHARACTER_SET.fullmatch(text) for _, text in tokens)
    )


def has_carriage_return(tokens: list[Token]) -> bool:
    return _has_character(tokens, _CARRIAGE_RETURN)


def find_required_literal(tokens: list[Token]) -> str:
    """Return the probably rarest text without a line ending that every match contains."""
    runs, depth = [""], 0
    for kind, text in tokens:
        depth += (kind == "open") - (kind == "close")
        if kind == "alternation" and not depth:
            return ""
        if kind == "literal" and not depth and text not in "\r\n":
            runs[-1] += text
        elif kind != "flags":
            if kind == "quantifier":
                runs[-1] = runs[-1][:-1]
            runs.append("")
    return max(runs, key=lambda run: sum(1 if c.islower() or c == " " else 2 for c in run))


def _translate_atom(token: Token, classes: dict[str, str]) -> str:
    if token.kind == "literal":
        return token.text if token.text.isalnum() else f"\\x{{{ord(token.text):x}}}"
    if token.kind == "set":
        # After a class, a hyphen is literal; after the class's expansion it would start a range.
        return re.sub(
            r"(\\.)(-?)",
            lambda item: (
                classes[item[1]] + item[2].replace("-", r"\-") if item[1] in classes else item[0]
            ),
            token.text,
        )
    if token.text in (r"\W", r"\S") and token.text.lower() in classes:
        return f"[^{classes[token.text.lower()]}]"
    return f"[{classes[token.text]}]" if token.text in classes else token.text


def build_pattern(tokens: list[Token], variant: str, *, is_multiline: bool) -> bytes:
    """Build the RE2 pattern for one variant.

    `ascii` is exact on ASCII text. `unicode` ignores word boundaries, so it matches a superset
    if there are any. `annotated` is exact on the output of `annotate_text`.
    """
    classes = _ASCII_CLASSES if variant == "ascii" else _UNICODE_CLASSES

    def iter_parts() -> Iterator[str]:
        for token in tokens:
            if token.kind in ("literal", "set", "escape"):
                atom = _translate_atom(token, classes)
                newline = f"|(?m:$){atom}(?m:^)" if is_multiline else ""
                yield f"(?:[0(]{atom}[1)]{newline})" if variant == "annotated" else atom
            elif token.kind == "boundary" and variant == "unicode":
                yield "(?:)"
            elif token.kind == "anchor" and not is_multiline:
                yield "(?m:^)" if token.text in ("^", r"\A") else "(?m:$)"
            else:
                yield token.text

    return ("(?m)" + "".join(iter_parts())).encode(errors="surrogatepass")


class _AnnotationTable(dict[int, str]):
    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        category = unicodedata.category(character)
        if character == "\n":
            annotation = character
        elif category.startswith(_WORD_CATEGORIES) or character in "\u200c\u200d":
            annotation = f"0{character}1"
        else:  # A surrogate stands for one invalid byte.
            annotation = "(\x1a)" if category == "Cs" else f"({character})"
        self[code_point] = annotation
        return annotation


_ANNOTATIONS = _AnnotationTable()


def annotate_text(data: bytes) -> bytes:
    r"""Put each word character between `0` and `1`, and any other but LF in parentheses.

    The neighbors of a position between two characters are then ASCII and of the right class, so
    RE2's ASCII-only `\b` finds exactly the Unicode word boundaries.
    """
    return data.decode(errors="surrogateescape").translate(_ANNOTATIONS).encode()
