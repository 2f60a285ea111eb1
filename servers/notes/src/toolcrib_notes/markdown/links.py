"""Find links and the offsets of their targets."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from .frontmatter import FrontmatterError, parse_properties
from .parser import MarkdownLink, Span

# The bound is on brackets, each of which costs memory; a pasted JSON array has millions.
WIKILINK_PATTERN = re.compile(
    r"\[\[(?<!\\\[\[)(?!\[)((?>(?:[^\[\]\r\n]++|\[(?!\[)|\](?!\])){,999}))\]\]"
)
_EXTERNAL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//|\[\[")
_QUOTED = re.compile(r"""(?<![^\s\[,])(?:"(?>(?:[^"\\\r\n]++|\\.)*)"|'(?>(?:[^'\r\n]++|'')*)')""")
_NEEDS_ENCODING = re.compile(r"""[\s%#?()<>\[\]|\\"'`:&]""")
_ESCAPE_OR_ENTITY = re.compile(r"\\([!-/:-@\[-`{-~])|&#?\w{1,32};")
_ANCHOR_START = re.compile(r"\\?(?<!&)#|#(?!\w+;)")


class Link(NamedTuple):
    target: str
    """The file's name or path, decoded. Empty for a link within the note."""
    anchor: str = ""
    """What follows `#`."""
    is_wikilink: bool = True
    is_embed: bool = False
    start: int = 0
    end: int = 0
    """The offsets of the target in the source."""
    anchor_end: int = 0
    source: Span = Span(0, 0)
    """The whole link, with its brackets."""
    quote: str = ""
    """The quotation mark of the enclosing property value."""

    def encode_text(self, text: str) -> str:
        """Escape a target or a heading for this link's syntax and context."""
        if not self.is_wikilink:
            return _NEEDS_ENCODING.sub(lambda match: quote(match[0], safe=""), text)
        if self.quote == '"':
            return text.replace("\\", "\\\\").replace('"', '\\"')
        return text.replace("'", "''") if self.quote else text


def split_wikilink(content: str) -> tuple[str, str]:
    """Return the unstripped target and the anchor."""
    target, _, anchor = _strip_display_text(content).partition("#")
    return target, anchor.strip()


def find_links(
    text: str, prose: str, header_end: int, markdown_links: Sequence[MarkdownLink]
) -> list[Link]:
    """Find the links to files of the vault. `prose` is `text` with its code and HTML masked."""
    destinations = sorted(link.destination for link in markdown_links)
    wikilinks = [
        link for link in _iter_wikilinks(text, prose) if not _has_overlap(link, destinations)
    ]
    # In `[[Note]](remark)`, the wikilink takes precedence.
    wikilink_ends = {link.source.start: link.source.end for link in wikilinks}
    candidates = wikilinks + [
        _decode_markdown_link(text, link)
        for link in markdown_links
        if not _EXTERNAL.match(text, *link.destination)
        and not text.startswith("(", wikilink_ends.get(link.source.start, len(text)))
    ]
    quoted_spans = [match.span() for match in _QUOTED.finditer(text, 0, header_end)][::-1]
    links = []
    for link in sorted(candidates, key=lambda link: link.start):
        while quoted_spans and quoted_spans[-1][1] <= link.start:
            quoted_spans.pop()
        if quoted_spans and quoted_spans[-1][0] < link.start:
            link = _unescape_yaml(link, text[quoted_spans[-1][0]])
        if link.target or link.anchor:
            links.append(link)
    return links


def _strip_display_text(content: str) -> str:
    destination, separator, _ = content.partition("|")
    return destination.rstrip("\\") if separator else destination


def _iter_wikilinks(text: str, prose: str) -> Iterator[Link]:
    for match in WIKILINK_PATTERN.finditer(prose):
        destination = _strip_display_text(text[match.start(1) : match.end(1)])
        target, _, anchor = destination.partition("#")
        start = match.start(1) + len(target) - len(target.lstrip())
        is_embed = text[match.start() - 1 : match.start()] == "!"
        yield Link(
            target.strip(),
            anchor.strip(),
            is_embed=is_embed,
            start=start,
            end=start + len(target.strip()),
            anchor_end=max(start, match.start(1) + len(destination.rstrip())),
            source=Span(match.start() - is_embed, match.end()),
        )


def _has_overlap(link: Link, destinations: Sequence[Span]) -> bool:
    index = bisect_left(destinations, (link.anchor_end, 0))
    return index > 0 and destinations[index - 1].end > link.start


def _decode_markdown_link(text: str, link: MarkdownLink) -> Link:
    start, anchor_end = link.destination
    separator = _ANCHOR_START.search(text, start, anchor_end)
    end, anchor_start = separator.span() if separator else (anchor_end, anchor_end)
    return Link(
        _decode_destination(text[start:end]),
        _decode_destination(text[anchor_start:anchor_end]),
        is_wikilink=False,
        is_embed=link.is_image,
        start=start,
        end=end,
        anchor_end=anchor_end,
        source=link.source,
    )


def _decode_destination(raw_text: str) -> str:
    return unquote(_ESCAPE_OR_ENTITY.sub(lambda m: m[1] or html.unescape(m[0]), raw_text))


def _unescape_yaml(link: Link, quote_mark: str) -> Link:
    destination = f"{link.target}#{link.anchor}"
    if link.is_wikilink and ("\\" in destination or "'" in destination):
        try:
            (destination,) = parse_properties(f"link: {quote_mark}{destination}{quote_mark}")[
                "link"
            ]
        except FrontmatterError:
            return link
        target, _, anchor = destination.partition("#")
        link = link._replace(target=target, anchor=anchor)
    return link._replace(quote=quote_mark)
