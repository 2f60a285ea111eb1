"""The structure of one note: properties, headings, links, tags and tasks."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from .fields import iter_inline_fields
from .frontmatter import Frontmatter, find_frontmatter, get_property_values, read_frontmatter
from .links import Link, find_links
from .parser import Block, MarkdownLink, ParsedMarkdown, Span, mask_spans, parse_markdown
from .tags import TAG_PATTERN, iter_frontmatter_tags

_LINE_END = re.compile(r"\r\n|\n|\r")
_HTML_CODE = re.compile(r"<(code|pre)\b[^<>]*+>(?>.*?(?=</?\1\b))</\1>", re.S)
_HTML_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<[^<>]*+>", re.S)
_URL_OR_COMMENT = re.compile(r"https?://[^\s<>()\[\]\"'`]++|%%(?>.*?%%)", re.S)
_TASK = re.compile(r"(?:[-*+]|\d+[.)])[ \t]+\[([^\r\n])\][ \t]+(\S[^\r\n]*)")
_HEADING_MARKS = re.compile(r"\A#{1,6}(?:[ \t]+|\Z)|(?<=[ \t])#+\Z|(?<=[\r\n])[ \t>]*+[=-]+\Z")
_BLOCK_ID = re.compile(r"\^(?<![^\s\]]\^)[\w-]++(?=[ \t]*+(?![^\r\n]))")
_FENCED_CONTENT = re.compile(r"[^\r\n]*+\r?\n?(.*?)(?:[ \t>]*+(?:`{3,}|~{3,})\s*+)?\Z", re.S)


class Heading(NamedTuple):
    level: int
    text: str
    start: int
    end: int


class Task(NamedTuple):
    line: int
    status: str
    text: str


class Tag(NamedTuple):
    name: str
    """Without `#`."""
    start: int
    is_declared: bool
    """Whether it is in the front matter."""


class Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self.header = find_frontmatter(text)

    @cached_property
    def frontmatter(self) -> Frontmatter:
        return read_frontmatter(self.text[self.header.start : self.header.end])

    @cached_property
    def title(self) -> str:
        """The `title` property, or else a level-1 heading that opens the note, or ""."""
        titles = get_property_values(self.frontmatter.properties, "title")
        if self.blocks and self.blocks[0].level == 1:
            titles.append(self.headings[0].text)
        return " ".join(titles[0].split()) if titles else ""

    @property
    def aliases(self) -> list[str]:
        aliases = get_property_values(self.frontmatter.properties, "aliases", "alias")
        if len(aliases) == 1 and "," in aliases[0]:
            aliases += map(str.strip, aliases[0].split(","))
        return aliases

    @cached_property
    def tags(self) -> list[Tag]:
        offset = self.header.start
        declared = iter_frontmatter_tags(self.text[offset : self.header.end])
        tags = [Tag(match[1], offset + match.start(1), True) for match in declared]
        if TAG_PATTERN.search(self.prose, self.header.body):
            wikilink_spans = (link.source for link in self.links if link.is_wikilink)
            matches = TAG_PATTERN.finditer(
                mask_spans(self.prose, wikilink_spans, "`")[self.header.body :]
            )
            tags += [Tag(match[1], self.header.body + match.start(1), False) for match in matches]
        return tags

    @cached_property
    def links(self) -> list[Link]:
        return find_links(self.text, self.prose, self.header.end, self.markdown_links)

    @cached_property
    def markdown_links(self) -> list[MarkdownLink]:
        """Inline links, images and definitions, including those to external URLs."""
        links = [link for link in self._parsed.links if self.prose[link.source.start] != "`"]
        if "](" in self.text[: self.header.end]:
            in_header = parse_markdown(self.text, self.header.start, self.header.end).links
            links += [link for link in in_header if not link.label]
        return links

    @cached_property
    def headings(self) -> list[Heading]:
        def get_heading_text(block: Block) -> str:
            source = self.text[block.start : block.end].strip()
            return " ".join(_HEADING_MARKS.sub("", source).split())

        return [
            Heading(block.level, get_heading_text(block), block.start, block.end)
            for block in self.blocks
            if block.level and not block.depth
        ]

    @cached_property
    def block_ids(self) -> dict[str, int]:
        """The offset of the first occurrence of each lowercase `^id`."""
        matches = list(_BLOCK_ID.finditer(self.prose, self.header.body))
        return {match[0].lower(): match.start() for match in reversed(matches)}

    @cached_property
    def tasks(self) -> list[Task]:
        return [
            Task(self.get_line_number(match.start(1)), match[1], match[2].rstrip())
            for block in self.blocks
            if block.kind == "Item" and (match := _TASK.match(self.text, block.start))
        ]

    def iter_inline_fields(self) -> Iterator[tuple[str, str]]:
        """Yield the note's `key:: value` fields. Those on a task's line belong to the task."""
        offsets = (match.start() for match in re.finditer("::", self.prose))
        lines = {self.get_line_number(offset) for offset in offsets if offset >= self.header.body}
        for line_number in sorted(lines - {task.line for task in self.tasks}):
            start, end = [*self.line_starts[line_number - 1 : line_number + 1], len(self.text)][:2]
            yield from iter_inline_fields(self.text[start:end], self.prose[start:end])

    @cached_property
    def base_blocks(self) -> list[Span]:
        """The content of each fenced code block whose language is `base`."""
        if "base" not in self.text:
            return []
        return [
            Span(*match.span(1))
            for block in self.blocks
            if block.language == "base"
            and (match := _FENCED_CONTENT.match(self.text, block.start, block.end))
        ]

    @cached_property
    def hidden_spans(self) -> list[Span]:
        """Link destinations, URLs, comments and HTML tags, sorted and without overlaps."""
        spans = [link.destination for link in self.markdown_links]
        spans += (Span(*match.span()) for match in _URL_OR_COMMENT.finditer(self.prose))
        for start, end in self._parsed.html_spans:
            spans += (Span(*match.span()) for match in _HTML_MARKUP.finditer(self.text, start, end))
        merged: list[Span] = []
        for span in sorted(spans):
            if merged and span.start <= merged[-1].end:
                merged[-1] = Span(merged[-1].start, max(span.end, merged[-1].end))
            else:
                merged.append(span)
        return merged

    @property
    def blocks(self) -> list[Block]:
        return self._parsed.blocks

    @cached_property
    def prose(self) -> str:
        """The text with its code and HTML masked by backticks, at the same offsets."""
        masked = mask_spans(self.text, self._parsed.code_spans, "`")
        html_code_spans = [Span(*match.span()) for match in _HTML_CODE.finditer(masked)]
        return mask_spans(masked, [*html_code_spans, *self._parsed.html_spans], "`")

    def get_line_number(self, offset: int) -> int:
        """Return the 1-based line number of `offset`."""
        return bisect_right(self.line_starts, offset)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    @cached_property
    def _parsed(self) -> ParsedMarkdown:
        return parse_markdown(self.text, self.header.body)
