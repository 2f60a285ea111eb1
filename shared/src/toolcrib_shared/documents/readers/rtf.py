"""Rewrites the parts of an RTF file that anydoc would drop as text that it keeps."""

import re
from dataclasses import dataclass, replace

from ..markup import MARKERS, Style, decode_symbols, is_symbol_font

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]+)(?P<value>-?\d+)? ?|(?P<brace>[{}])"
    rb"|(?P<text>(?:\\'[0-9a-fA-F]{2}|\\[{}\\]|[^\\{}\r\n])+)|\\?.",
    re.DOTALL,
)
_FONT = re.compile(
    rb"\\f(\d++)(?>(?:\\[a-z]++-?\d*+ ?|\{[^{}]*+\}|\s){0,12})"
    rb"([^\\{};]{1,40}+)(?:\{[^{}]*+\})?;"
)
_ESCAPE = re.compile(rb"\\'(..)|\\(.)")
_SCRIPT_WORDS: dict[bytes, Style | None] = {
    b"super": "superscript",
    b"sub": "subscript",
    b"nosupersub": None,
}
# Destinations whose content is data, which a marker would corrupt.
_DATA_WORDS = (
    b"fonttbl",
    b"stylesheet",
    b"colortbl",
    b"listtable",
    b"pict",
    b"fldinst",
    b"objdata",
)
_PAGE_REGION = re.compile(rb"(header|footer)[lrf]?")


@dataclass(frozen=True)
class _GroupState:
    script: Style | None = None
    is_hidden: bool = False
    symbol_font: str = ""
    is_data: bool = False
    fallback_length: int = 1


def _encode_text(text: str) -> bytes:
    units = memoryview(text.encode("utf-16")).cast("h")[1:]
    return b"{\\uc0%b}" % b"".join(b"\\u%d " % unit for unit in units)


def _wrap_text(content: bytes, state: _GroupState) -> bytes:
    hidden: Style | None = "hidden" if state.is_hidden else None
    for style in filter(None, (state.script, hidden)):
        content = content.join(map(_encode_text, MARKERS[style]))
    return content


def _apply_word(state: _GroupState, word: bytes, value: int, fonts: dict[int, str]) -> _GroupState:
    if word in _SCRIPT_WORDS:
        return replace(state, script=_SCRIPT_WORDS[word] if value else None)
    if word == b"plain":
        return replace(state, script=None, is_hidden=False, symbol_font="")
    if word == b"v":
        return replace(state, is_hidden=bool(value))
    if word == b"f":
        return replace(state, symbol_font=fonts.get(value, ""))
    if word == b"uc":
        return replace(state, fallback_length=value)
    return replace(state, is_data=True) if word in _DATA_WORDS else state


def _convert_text(content: bytes, state: _GroupState) -> bytes:
    if state.symbol_font and content:
        codes = _ESCAPE.sub(lambda m: m[2] or bytes.fromhex(m[1].decode()), content)
        content = _encode_text(decode_symbols(codes.decode("latin-1"), state.symbol_font))
    return _wrap_text(content, state) if content else b""


def _convert_word(token: re.Match[bytes], state: _GroupState) -> bytes:
    if token["word"] == b"u" and (state.script or state.is_hidden or state.symbol_font):
        character = chr(int(token["value"] or 0) & 0xFFFF)
        if not "\ud800" <= character <= "\udfff":
            return _wrap_text(_encode_text(decode_symbols(character, state.symbol_font)), state)
    if region := _PAGE_REGION.fullmatch(token["word"]):
        return b"[%b] " % region[1].capitalize()  # Without its keyword, the group is body text.
    return b"[Comment] " if token["word"] == b"annotation" else token[0]


def annotate_rtf(data: bytes) -> bytes:
    data = data.replace(b"{\\*\\annotation", b"{\\annotation")
    declared_fonts = ((int(m[1]), m[2].decode("latin-1")) for m in _FONT.finditer(data[:200_000]))
    fonts = {number: name for number, name in declared_fonts if is_symbol_font(name)}
    stack, parts, offset = [_GroupState()], [], 0
    while token := _TOKEN.match(data, offset):
        state, part, offset = stack[-1], token[0], token.end()
        if token["brace"]:
            stack = [*stack, state] if part == b"{" else stack[:-1] or stack
        elif token["word"] == b"bin":
            offset += max(int(token["value"] or 0), 0)
            part = data[token.start() : offset]
        elif token["word"] and not state.is_data:
            stack[-1] = _apply_word(state, token["word"], int(token["value"] or 1), fonts)
            part = _convert_word(token, state)
            if token["word"] == b"u":  # Its fallback characters follow, and must not be converted.
                fallback = re.compile(rb"(?:\\'..|[^\\{}]){0,%d}" % max(state.fallback_length, 0))
                match = fallback.match(data, offset)
                offset = match.end() if match else offset
                part = data[token.start() : offset] if part == token[0] else part
        elif token["text"] and not state.is_data:
            part = _convert_text(part, state)
        parts.append(part)
    return b"".join(parts)
