"""Insert and replace whole lines in a note, without changing the blocks around them."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from toolcrib_shared import ToolError
from toolcrib_shared.edits import detect_line_ending, preserve_line_endings, replace

from .anchors import AnchorIndex
from .document import Document, Heading
from .frontmatter import find_frontmatter
from .parser import parse_markdown

Position = Literal["append", "prepend", "replace"]
_CONTEXT_CHARS = 200_000
_FIRST_LINES = re.compile(r"(?:[^\r\n]*+(?:\r\n|\n|\r|\Z)){2}")
_CONTINUATION_MARKERS = {
    "List": re.compile(r"[ \t]|(?:[-*+]|\d+[.)])(?!\S)"),
    "BlockQuote": re.compile(r" *>"),
    "Table": re.compile(r"(?>(?>\[\[.*?\]\]|[^|\r\n])*)\|"),
    "HtmlBlock": re.compile(r"\s*<"),
}
"""How a line that is meant to continue a block of each kind starts."""


def iter_outline(document: Document) -> Iterator[str]:
    for heading in document.headings:
        yield f"{document.get_line_number(heading.start)}: {'#' * heading.level} {heading.text}"


def splice_text(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    """Apply `(start, end, new_text)` replacements, which must not overlap."""
    pieces, position = [], 0
    for start, end, new_text in sorted(replacements):
        pieces += [text[position:start], new_text]
        position = end
    return "".join(pieces) + text[position:]


def replace_in_section(text: str, anchor: str, old: str, new: str, *, replace_all: bool) -> str:
    start, end = AnchorIndex(Document(text)).find_span(anchor)
    try:
        section = replace(text[start:end], old, new, replace_all=replace_all)
    except ToolError as error:
        raise ToolError(f"Under {anchor}, counting lines from there: {error}") from None
    return text[:start] + section + text[end:]


def replace_heading_text(text: str, heading: Heading, new_heading: str) -> str:
    """Replace a heading's text, keeping its level, its style and its line ending."""
    source = text[heading.start : heading.end].rstrip()
    if match := re.fullmatch(r"#{1,6}(?![^ \t])[ \t]*(.*?)(?:[ \t]+#+)?", source):
        start, end = match.span(1)
        new_heading = new_heading if source[start - 1] in " \t" else f" {new_heading}"
    else:
        start, end = 0, len(source[: _find_line_start(source, len(source))].rstrip())
    return text[: heading.start + start] + new_heading + text[heading.start + end :]


def insert_under_heading(text: str, anchor: str, new: str, position: Position) -> str:
    """Insert `new` under a heading, preserving the heading and surrounding blank lines."""
    anchors = AnchorIndex(Document(text))
    heading = anchors.find_heading(anchor)
    opening = [first for first in Document(new).headings[:1] if not new[: first.start].strip()]
    if opening and opening[0][:2] == heading[:2]:
        new, opening = new[opening[0].end :], []
    # Plain text goes before any subheading, or it would become part of that.
    level = heading.level if opening or position == "replace" else 6
    section = text[heading.end : anchors.find_section_end(heading.end, level)]
    start = end = heading.end
    if section.strip():
        start += _find_line_start(section, len(section) - len(section.lstrip()))
        trailing_space = section[len(section.rstrip()) :]
        end += len(section) - len(re.sub(r"\A[^\r\n]*(\r\n|\n|\r)?", "", trailing_space))
    start, end = {"append": (end, end), "prepend": (start, start)}.get(position, (start, end))
    return splice_lines(text, start, end, new.lstrip("\r\n") if position == "replace" else new)


def add_heading_if_missing(text: str, anchor: str) -> str:
    """Add the heading `anchor` at the end of the note, or of its parent's section."""
    anchors = AnchorIndex(Document(text))
    if anchors.match_headings(anchor):
        return text
    name = anchor.strip().lstrip("#")
    level, end = len(anchor.strip()) - len(name), len(text)
    if match := re.fullmatch(r"(.*\S)#(\S.*)", name):
        text = add_heading_if_missing(text, match[1])
        anchors, name = AnchorIndex(Document(text)), match[2]
        parent = anchors.find_heading(match[1])
        level, end = parent.level + 1, anchors.find_section_end(parent.end, parent.level)
    heading_line = f"{'#' * min(level or 2, 6)} {' '.join(name.split())}"
    return append_block(text[:end], heading_line) + text[end:]


def append_block(text: str, new: str) -> str:
    """Append `new` after a blank line."""
    body = text[find_frontmatter(text).body :]
    is_separated = not body.strip() or body.replace("\r", "").rstrip(" \t").endswith("\n\n")
    return splice_lines(text, len(text), len(text), new if is_separated or not new else f"\n{new}")


def splice_lines(text: str, start: int, end: int, new: str) -> str:
    """Replace `text[start:end]` with `new` as whole lines, in the note's line ending."""
    before, after, line_ending = text[:start], text[end:], detect_line_ending(text)
    if not new:
        return before + after
    if before and not before.endswith(("\n", "\r")):
        before += line_ending
    new = preserve_line_endings("", new if new.endswith(("\n", "\r")) else f"{new}\n", line_ending)
    before += (line_ending if _needs_blank_line(before, new) else "") + new
    return before + (line_ending if _needs_blank_line(before, after) else "") + after


def _needs_blank_line(before: str, after: str) -> bool:
    """Return whether joining the texts would change a block at the end or start of either."""
    start = max(find_frontmatter(before).body, len(before) - _CONTEXT_CHARS)
    before = before[start:]
    last_line = before[_find_line_start(before, len(before.removesuffix("\n")) - 1) :].strip()
    after = match[0] if (match := _FIRST_LINES.match(after)) else after
    if not last_line or not re.match(r"[ \t]*\S", after):
        return False
    last_block = next((b for b in reversed(parse_markdown(before).blocks) if not b.depth), None)
    if last_block is None or last_block.kind in ("Heading", "CodeBlock"):
        return False
    first_kind = next((block.kind for block in parse_markdown(after).blocks), None)
    joined_blocks = [block for block in parse_markdown(before + after).blocks if not block.depth]
    joined = next((b for b in joined_blocks if b.start < len(before) < b.end), None)
    if joined is None:  # Obsidian renders a table only after a blank line.
        return first_kind == "Table"
    if marker := _CONTINUATION_MARKERS.get(joined.kind):
        return joined.kind != last_block.kind or not marker.match(after)
    has_block_id = re.search(r"(?<!\S)\^[\w-]+\Z", last_line) is not None
    return has_block_id or not joined.kind == first_kind == "Paragraph"


def _find_line_start(text: str, offset: int) -> int:
    return max(text.rfind("\n", 0, max(offset, 0)), text.rfind("\r", 0, max(offset, 0))) + 1
