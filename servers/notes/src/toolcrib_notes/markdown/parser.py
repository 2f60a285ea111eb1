"""Locate blocks, code and link destinations with a CommonMark parser."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_BLOCK_KINDS = {
    *("Paragraph", "Item", "List", "BlockQuote", "Table", "CodeBlock", "Heading", "HtmlBlock")
}
_LINK_KINDS = ("Link", "Image")
# The parser starts a tab-indented list item on the previous line.
_ITEM_INDENT = re.compile(r"[\s>]*")
_DESTINATION_INDENT = re.compile(r"[ \t]*+(?:\r?\n[ \t>]*+)?")
_ANGLE_DESTINATION = re.compile(r"<((?>(?:[^<>\\]++|\\.)*))>")
_DESTINATION_TOKEN = re.compile(r"\\[^\s]|[()\s]")
_DEFINITION_LABEL = re.compile(r"\[(?!\^)((?>(?:[^\[\]\\\0]++|\\.)+))\]:", re.S)
_DEFINITION_TITLE = re.compile(
    r""">?[\s>]++(?:"(?>(?:[^"\\\0]|\\.)*)"|'(?>(?:[^'\\\0]|\\.)*)'|"""
    r"\((?>(?:[^()\\\0]|\\.)*)\))",
    re.S,
)


class Span(NamedTuple):
    start: int
    end: int


@dataclass(slots=True)
class Block:
    kind: str
    start: int
    end: int
    depth: int
    level: int = 0
    """The heading level, or 0 for other blocks."""
    language: str = ""
    """The info string of a fenced code block."""


class MarkdownLink(NamedTuple):
    """An inline link, an image or a link reference definition."""

    source: Span
    destination: Span
    """Without angle brackets."""
    is_image: bool = False
    label: str = ""
    """Set for a definition only."""


@dataclass
class ParsedMarkdown:
    blocks: list[Block] = field(default_factory=list)
    code_spans: list[Span] = field(default_factory=list)
    html_spans: list[Span] = field(default_factory=list)
    links: list[MarkdownLink] = field(default_factory=list)


def parse_markdown(text: str, start: int = 0, end: int | None = None) -> ParsedMarkdown:
    """Parse `text[start:end]`. Offsets in the result are relative to `text`."""
    import pyromark

    # The parser reports byte offsets, so replace each non-ASCII character with an inert `%`.
    ascii_text = text[start:end].encode("ascii", "replace").replace(b"?", b"%").decode()
    ascii_text = "\n" * start + re.sub(r"\r(?!\n)", "\n", ascii_text)
    options = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES
    events: Iterable[Any] = pyromark.events_with_range(ascii_text, options=options, merge_text=True)
    if "]:" not in ascii_text:
        return _collect_structure(ascii_text, events)
    events = list(events)
    result = _collect_structure(ascii_text, events)
    result.links += _iter_definitions(text, ascii_text, events)
    return result


def mask_spans(text: str, spans: Iterable[Span], character: str) -> str:
    """Overwrite `spans` with `character`, preserving all offsets. Spans may overlap."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            start = max(start, position)
            pieces += [text[position:start], character * (end - start)]
            position = end
    return "".join(pieces) + text[position:]


def _collect_structure(text: str, events: Iterable[Any]) -> ParsedMarkdown:
    result, depth, link_depth = ParsedMarkdown(), 0, 0
    link_events = []
    for event, span in events:
        if link_depth:
            link_events.append((event, span))
        if "Text" in event:
            continue
        if "End" in event:
            depth -= 1
            link_depth -= event["End"] in _LINK_KINDS
        elif "Code" in event:
            result.code_spans.append(Span(span["start"], span["end"]))
        elif "InlineHtml" in event:
            result.html_spans.append(Span(span["start"], span["end"]))
        elif "Start" in event:
            tag = event["Start"]
            kind = tag if isinstance(tag, str) else next(iter(tag))
            if kind in _BLOCK_KINDS:
                _add_block(result, text, tag, Block(kind, span["start"], span["end"], depth))
            elif kind in _LINK_KINDS:
                link_events += [] if link_depth else [(event, span)]
                link_depth += 1
            depth += 1
    result.links += _iter_inline_links(text, link_events)
    return result


def _add_block(result: ParsedMarkdown, text: str, tag: Any, block: Block) -> None:
    if block.kind == "Heading":
        block.level = int(tag["Heading"]["level"][1])
    elif block.kind == "Item" and (indent := _ITEM_INDENT.match(text, block.start)):
        block.start = indent.end()
    elif block.kind in ("CodeBlock", "HtmlBlock"):
        spans = result.code_spans if block.kind == "CodeBlock" else result.html_spans
        spans.append(Span(block.start, block.end - (text[block.end - 1] == "\n")))
        if block.kind == "CodeBlock" and isinstance(tag["CodeBlock"], dict):
            block.language = tag["CodeBlock"]["Fenced"].strip()
    result.blocks.append(block)


def _iter_inline_links(text: str, events: Iterable[Any]) -> Iterator[MarkdownLink]:
    open_links: list[tuple[bool, bool]] = []
    label_end = 0
    for event, span in events:
        tag = event.get("Start") if isinstance(event, dict) else None
        if isinstance(tag, dict) and (link := tag.get("Link") or tag.get("Image")):
            open_links.append(("Image" in tag, link["link_type"] == "Inline"))
            label_end = span["start"]
        elif open_links and isinstance(event, dict) and event.get("End") in _LINK_KINDS:
            is_image, is_inline = open_links.pop()
            # Inside an image's description, link syntax is only alternative text.
            if is_inline and not any(is_outer_image for is_outer_image, _ in open_links):
                destination = _find_destination(text, text.index("](", label_end) + 2)
                yield MarkdownLink(Span(span["start"], span["end"]), destination, is_image)
            label_end = span["end"]
        elif open_links and tag is None:
            label_end = span["end"]


def _iter_definitions(text: str, ascii_text: str, events: Iterable[Any]) -> Iterator[MarkdownLink]:
    """Find definitions in the text that no event covers: the parser emits none for them."""
    content_spans = [
        Span(span["start"], span["end"])
        for event, span in events
        if "Start" not in event and ("End" not in event or event["End"] in _LINK_KINDS)
    ]
    remainder, position = mask_spans(ascii_text, content_spans, "\0"), 0
    while label := _DEFINITION_LABEL.search(remainder, position):
        destination = _find_destination(ascii_text, label.end())
        title = _DEFINITION_TITLE.match(remainder, destination.end)
        position = title.end() if title else destination.end
        label_text = text[label.start(1) : label.end(1)]
        yield MarkdownLink(Span(label.start(), position), destination, label=label_text)


def _find_destination(text: str, start: int) -> Span:
    if indent := _DESTINATION_INDENT.match(text, start):
        start = indent.end()
    if match := _ANGLE_DESTINATION.match(text, start):
        return Span(*match.span(1))
    depth = 0
    for token in _DESTINATION_TOKEN.finditer(text, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0 or token[0].isspace():
            return Span(start, token.start())
    return Span(start, len(text))
