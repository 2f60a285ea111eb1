"""A Google Doc's Markdown export: its outline, sections and embedded images."""

import base64
import re
from collections.abc import Sequence
from typing import NamedTuple

from toolcrib_shared import ToolError, count, fence, mask_secrets

_IMAGE_DEFINITION = re.compile(r"^\[([^\]\n]{1,100})\]: <data:[^,>\n]*,([^>\n]*)>\s*", re.MULTILINE)
_INLINE_IMAGE = re.compile(r"\]\(<?data:[\w/+.-]+;base64,([\w+/=]*)>?\)")
_HEADING_OR_FENCE = re.compile(r"^(?:(?:\d+\. +)?(#{1,6}) +(.*)|```.*)$", re.MULTILINE)
_HEADING_MARKUP = re.compile(r"\\(.)|\*+|\{#[^{}]*\}$|!\[[^\]]*\]\[\w*\]")
_TAB_LEVEL = 0


class Heading(NamedTuple):
    level: int
    """0 for a tab."""
    title: str
    start: int
    end: int
    """The offsets of the section, which includes its subsections."""


def _normalize_title(title: str) -> str:
    return " ".join(title.casefold().split())


class MarkdownExport:
    def __init__(self, markdown: str) -> None:
        self._images = {match[1]: match[2] for match in _IMAGE_DEFINITION.finditer(markdown)}
        text = _INLINE_IMAGE.sub(self._extract_inline_image, _IMAGE_DEFINITION.sub("", markdown))
        self.text = mask_secrets(text)
        """The text, in which `![][image1]` stands for each image."""
        self.headings: list[Heading] = []

    def _extract_inline_image(self, match: re.Match[str]) -> str:
        number = len(self._images) + 1
        while f"image{number}" in self._images:
            number += 1
        self._images[f"image{number}"] = match[1]
        return f"][image{number}]"

    def get_image(self, number: int) -> bytes:
        if (encoded := self._images.get(f"image{number}")) is None:
            raise ToolError(f"No image{number}: the Doc has {count(len(self._images), 'image')}.")
        return base64.b64decode(encoded)

    def index_headings(self, tab_titles: Sequence[str]) -> None:
        """Find the headings. The export starts each of several tabs with its title as `# Title`."""
        pending_tabs = [_normalize_title(title) for title in tab_titles if len(tab_titles) > 1]
        headings: list[Heading] = []
        open_indexes: list[int] = []
        is_code = False
        for match in _HEADING_OR_FENCE.finditer(self.text):
            is_code ^= not match[1]
            title = _HEADING_MARKUP.sub(lambda markup: markup[1] or "", (match[2] or "").strip())
            if is_code or not title.strip():
                continue
            level = len(match[1])
            if level == 1 and pending_tabs[:1] == [_normalize_title(title)]:
                level, pending_tabs = _TAB_LEVEL, pending_tabs[1:]
            while open_indexes and headings[open_indexes[-1]].level >= level:
                index = open_indexes.pop()
                headings[index] = headings[index]._replace(end=match.start())
            open_indexes.append(len(headings))
            headings.append(Heading(level, title.strip(), match.start(), len(self.text)))
        self.headings = headings

    def find_sections(self, path: str) -> list[Heading]:
        """Return the sections for a title, a unique part of one, `Parent > Title` or `last`."""
        matches = _match_titles(self.headings, path.lstrip("# "))
        if not matches and " > " in path:
            *parent_titles, title = path.split(" > ")
            parents = self.find_sections(" > ".join(parent_titles))
            children = [h for h in self.headings if any(p.start < h.start < p.end for p in parents)]
            matches = _match_titles(children, title)
        is_exact = any(_normalize_title(heading.title) == "last" for heading in matches)
        if _normalize_title(path) == "last" and not is_exact:
            return self.headings[-1:]
        # A match inside another match is already part of its text.
        return [h for h in matches if not any(m.start < h.start < m.end for m in matches)]

    def build_missing_error(self, path: str, max_chars: int) -> ToolError:
        if not self.headings:
            return ToolError("The Doc has no headings. Omit heading.")
        outline = fence(self.format_outline(max_chars))
        return ToolError(f"No single heading matches {path[:100]!r}. The outline is:\n{outline}")

    def format_outline(self, max_chars: int) -> str:
        """List the headings, dropping the deepest levels and then the middle to fit `max_chars`."""
        lines: list[str] = []
        for max_level in sorted({heading.level for heading in self.headings}, reverse=True):
            lines = [
                f"{'#' * level or 'Tab:'} {title[:100]}"
                for level, title, _, _ in self.headings
                if level <= max_level
            ]
            if sum(map(len, lines)) + len(lines) <= max_chars:
                break
        if (length := sum(map(len, lines)) + len(lines)) > max_chars:
            half_count = len(lines) * max_chars // length // 2
            lines = [*lines[:half_count], "…", *lines[len(lines) - half_count :]]
        if omitted_count := len(self.headings) - len(lines) + lines.count("…"):
            lines.append(f"({count(omitted_count, 'more heading')} not listed)")
        return "\n".join(lines)


def _match_titles(headings: Sequence[Heading], title: str) -> list[Heading]:
    title = _normalize_title(title)
    if exact := [heading for heading in headings if _normalize_title(heading.title) == title]:
        return exact
    partial = [heading for heading in headings if title in _normalize_title(heading.title)]
    return partial if len({heading.title for heading in partial}) == 1 else []
