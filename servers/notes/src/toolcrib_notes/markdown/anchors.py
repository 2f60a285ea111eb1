"""Resolve `#heading` and `#^block` anchors within a note."""

import re
from collections.abc import Callable, Collection
from functools import cached_property

from toolcrib_shared import NotFound, ToolError, did_you_mean
from toolcrib_shared.files import fold

from .document import Document, Heading
from .parser import Span


def normalize_heading(text: str) -> str:
    """Drop case, punctuation and spaces, which links and web anchors omit or change."""
    return re.sub(r"[\W_]", "", fold(text)) or text.strip()


class AnchorMatcher:
    """The headings and block ids of one note. Headings are identified by their index."""

    def __init__(self, headings: list[Heading], block_ids: Collection[str]) -> None:
        self.headings, self._block_ids = headings, block_ids
        self._indexes_by_text: dict[Callable[[str], str], dict[str, list[int]]] = {}

    @cached_property
    def heading_paths(self) -> list[list[int]]:
        """For each heading, its ancestors from the outermost, then itself."""
        paths: list[list[int]] = []
        for index, heading in enumerate(self.headings):
            previous = paths[-1] if paths else []
            paths.append([*(i for i in previous if self.headings[i].level < heading.level), index])
        return paths

    def match_headings(self, anchor: str) -> list[int]:
        """Match a heading's text or `Parent#Child`: exactly, or else ignoring punctuation."""
        requested = re.sub(r"\A#+ *", "", anchor.strip())
        for normalize in (str.strip, normalize_heading):
            for segments in ([requested], requested.split("#")):
                if matches := self._match_segments(list(map(normalize, segments)), normalize):
                    return matches
        return []

    def resolve_heading(self, anchor: str) -> int | None:
        """Return the heading that a link with `anchor` opens: the first match."""
        return next(iter(self.match_headings(anchor)), None)

    def has_anchor(self, anchor: str) -> bool:
        if anchor.startswith("^"):
            return anchor.lower() in self._block_ids
        return bool(self.match_headings(anchor))

    def _match_segments(self, segments: list[str], normalize: Callable[[str], str]) -> list[int]:
        if normalize not in self._indexes_by_text:
            indexes = self._indexes_by_text[normalize] = {}
            for index, heading in enumerate(self.headings):
                indexes.setdefault(normalize(heading.text), []).append(index)
        *parents, leaf = segments
        matches = self._indexes_by_text[normalize].get(leaf, [])

        def has_parents(index: int) -> bool:
            ancestors = (normalize(self.headings[i].text) for i in self.heading_paths[index][:-1])
            return all(parent in ancestors for parent in parents)

        return list(filter(has_parents, matches)) if parents else matches


class AnchorIndex(AnchorMatcher):
    """Also locates the anchors in the note's text."""

    def __init__(self, document: Document) -> None:
        super().__init__(document.headings, document.block_ids)
        self.document = document

    def find_heading(self, anchor: str) -> Heading:
        """Return the only heading that matches `anchor`, or raise an error."""
        matches = self.match_headings(anchor)
        if not matches:
            requested = anchor.strip().lstrip("# ")
            hint = did_you_mean(requested, (heading.text for heading in self.headings[:1000]))
            raise NotFound(
                f"There is no heading {requested}.{hint} read_note with outline lists them."
            )
        if (level := len(anchor) - len(anchor.lstrip("#"))) > 1:
            matches = [i for i in matches if self.headings[i].level == level] or matches
        if len(matches) > 1:
            candidates = "; ".join(
                f"{'#'.join(self.headings[i].text for i in self.heading_paths[index][-2:])} "
                f"(line {self.document.get_line_number(self.headings[index].start)})"
                for index in matches[:10]
            )
            raise ToolError(f"Several headings match: {candidates}. Name one as Parent#Child.")
        return self.headings[matches[0]]

    def find_span(self, anchor: str, *, first_match: bool = False) -> Span:
        """Return the section or block at `anchor`. `first_match` resolves it as a link does."""
        if anchor.startswith("^"):
            return self._find_block_span(anchor)
        index = self.resolve_heading(anchor) if first_match else None
        heading = self.find_heading(anchor) if index is None else self.headings[index]
        return Span(heading.start, self.find_section_end(heading.end, heading.level))

    def find_section_end(self, start: int, level: int) -> int:
        text = self.document.text
        ends = (h.start for h in self.headings if h.start >= start and h.level <= level)
        end = next(ends, len(text))
        return len(text[:end].rstrip(" ")) if end < len(text) else end

    def _find_block_span(self, anchor: str) -> Span:
        blocks, offset = self.document.blocks, self.document.block_ids.get(anchor.lower(), -1)
        enclosing = [block for block in blocks if block.start <= offset < block.end]
        if enclosing and enclosing[0].start == offset:
            # An id on its own line names the previous block.
            enclosing = [block for block in blocks if not block.depth and block.end <= offset][-1:]
        if not enclosing:
            raise NotFound(f"There is no block {anchor}.")
        items = [block for block in enclosing if block.kind == "Item"]
        block = items[-1] if items else enclosing[0]
        return Span(block.start, block.end)
