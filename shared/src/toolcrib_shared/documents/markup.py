"""Character formatting that changes the meaning of text, expressed as plain text.

The parsing libraries drop superscripts, symbol fonts and hidden text. Readers therefore wrap such
runs in Unicode noncharacters before parsing, and `resolve_markers` converts these afterwards.
"""

import re
from typing import Literal

Style = Literal["superscript", "subscript", "hidden", "struck"]
MARKERS: dict[Style, tuple[str, str]] = {
    "superscript": ("\ufdd0", "\ufdd1"),
    "subscript": ("\ufdd2", "\ufdd3"),
    "hidden": ("\ufdd4", "\ufdd5"),
    "struck": ("\ufdd6", "\ufdd7"),
}
SLIDE_MARKER = "\ufdd8"
_ANY_MARKER = re.compile("[\ufdd0-\ufdd7]")
_ADJACENT_MARKERS = re.compile("|".join(end + start for start, end in MARKERS.values()))
_SCRIPT = re.compile("([\ufdd0\ufdd2])([^\ufdd0-\ufdd3]*)[\ufdd1\ufdd3]")
_BRACKETS = str.maketrans(
    dict.fromkeys("\ufdd0\ufdd1\ufdd2\ufdd3", "")
    | {"\ufdd4": "[hidden: ", "\ufdd5": "]", "\ufdd6": "~~", "\ufdd7": "~~"}
)
# The Adobe Symbol encoding from 0x20 and from 0xA0. 0xF0 is unassigned.
_SYMBOL_FONT = dict(
    enumerate(
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
        "‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼",
        0x20,
    )
) | dict(
    enumerate(
        "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"
        "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\ufffd⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
        0xA0,
    )
)
_FONT_TABLES = {
    "symbol": _SYMBOL_FONT,
    "wingdings": dict(
        zip(b" JKLlnopqx\xa7\xa8\xdf\xe0\xe8\xfb\xfc\xfd\xfe", " ☺😐☹●■☐☐☐☒▪☐←→→✗✓☒☑", strict=True)
    ),
    "wingdings 2": dict(zip(b" OPQRST\xa3", " ✗✓☒☑☒☒☐", strict=True)),
    "wingdings 3": {0x20: " "},
    "webdings": {0x20: " "},
}


def apply_styles(text: str, *styles: Style | None) -> str:
    """Wrap `text` in the markers of `styles`, the first of which is innermost."""
    for style in filter(None, styles if text else ()):
        text = text.join(MARKERS[style])
    return text


def is_symbol_font(font: str) -> bool:
    return font.strip("'\" ").lower() in _FONT_TABLES


def decode_symbols(text: str, font: str) -> str:
    """Convert text in a symbol font, whose codes may be offset by 0xF000, to Unicode."""
    font = font.strip("'\" ")
    table = _FONT_TABLES.get(font.lower())

    def decode_character(character: str) -> str:
        code = ord(character)
        if 0xF020 <= code <= 0xF0FF or (table and 0x20 <= code <= 0xFF):
            return (table or {}).get(code & 0xFF) or f"[{font or 'symbol'} 0x{code & 0xFF:02X}]"
        return character

    return "".join(map(decode_character, text)) if table or not text.isascii() else text


def _format_script(match: re.Match[str]) -> str:
    content = match[2].strip()
    if not content or content in "®™©°":
        return match[2]
    following = "" if match[2][-1].isspace() else match.string[match.end() : match.end() + 1]
    is_simple = re.fullmatch(r"[-−+]?\w+|\W", content) and not following.isalnum()
    operator = "^" if match[1] == MARKERS["superscript"][0] else "_"
    return match[2].replace(content, operator + (content if is_simple else f"({content})"), 1)


def resolve_markers(text: str) -> str:
    """Convert the markers to `10^6`, `H_(2)O`, `[hidden: text]` and `~~struck~~`."""
    if text.isascii() or not _ANY_MARKER.search(text):
        return text
    for pattern, replacement in ((_ADJACENT_MARKERS, ""), (_SCRIPT, _format_script)):
        replacement_count = 1
        while replacement_count:
            text, replacement_count = pattern.subn(replacement, text)
    return text.translate(_BRACKETS)
