"""Label text: wrapping, and the installed fonts that cover its characters."""

import textwrap
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_DEFAULT_FAMILY = "DejaVu Sans"


class LabelFormatter:
    def __init__(self, texts: Iterable[str]) -> None:
        characters = {character for text in texts for character in _normalize_text(text)}
        families = {c: _find_font_family(c) for c in sorted(characters) if not c.isascii()}
        self.font_families = list(
            dict.fromkeys([_DEFAULT_FAMILY, *filter(None, families.values())])
        )
        self._missing = {character for character, family in families.items() if not family}
        self.placeholders: dict[str, str] = {}
        """The substitute for each label that has a character without a glyph."""

    def format_label(self, text: str, width: int, max_lines: int = 2) -> str:
        """Wrap `text` to `width` columns. Text beyond `max_lines` is removed from the middle."""
        text = _normalize_text(text)
        if not self._missing.isdisjoint(text):
            return self.placeholders.setdefault(text, f"[{len(self.placeholders) + 1}]")
        width = max(width * len(text) // max(measure_columns(text), 1), 4)
        lines = textwrap.wrap(text, width)
        if len(lines) > max_lines:  # Similar long labels tend to differ at their ends.
            head = lines[: max_lines - 1] if max_lines > 1 else []
            prefix = "" if head else text[: width // 2]
            lines = [*head, f"{prefix}…{text[-(width - len(prefix) - 1) :]}"]
        return "\n".join(lines)


def measure_columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _normalize_text(text: str) -> str:
    """Collapse whitespace, and remove the control and direction characters."""
    kept = (c for c in " ".join(text.split()) if c.isprintable() or c in "\u200c\u200d")
    return unicodedata.normalize("NFC", "".join(kept))


@cache
def _find_font_family(character: str) -> str | None:
    family = _search_fonts(character)
    return family or (_search_fonts(character) if _register_new_fonts() else None)


def _search_fonts(character: str) -> str | None:
    for family, path in _list_fonts():
        with suppress(OSError, RuntimeError):  # Removed or damaged since Matplotlib indexed it.
            if _load_font(path).get_char_index(ord(character)):
                return family
    return None


@cache
def _register_new_fonts() -> bool:
    """Add the fonts installed since Matplotlib cached its list. Return whether there are any."""
    known_paths = {font.fname for font in font_manager.fontManager.ttflist}
    new_paths = set(font_manager.findSystemFonts()) - known_paths
    for path in new_paths:
        with suppress(OSError, RuntimeError, NotImplementedError):  # Such as a bitmap font.
            font_manager.fontManager.addfont(path)
    _list_fonts.cache_clear()
    return bool(new_paths)


@cache
def _load_font(path: str) -> FT2Font:
    return FT2Font(path)


@cache
def _list_fonts() -> list[tuple[str, str]]:
    """List one regular font file for each family, the default and other sans-serif ones first."""
    paths = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight, font.stretch) == ("normal", 400, "normal")
        and "lastresort" not in font.name.lower().replace(" ", "")
    }
    return sorted(
        paths.items(), key=lambda item: (item[0] != _DEFAULT_FAMILY, "Sans" not in item[0], item[0])
    )
