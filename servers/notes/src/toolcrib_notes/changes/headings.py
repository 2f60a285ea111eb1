"""Rename a heading, and keep links to headings working when their text changes."""

import re
from collections.abc import Collection
from sqlite3 import Connection
from typing import NamedTuple

from toolcrib_shared import ToolError

from ..link_resolver import LinkResolver
from ..markdown.anchors import AnchorIndex
from ..markdown.document import Document
from ..markdown.links import Link
from ..markdown.sections import replace_heading_text
from ..note import Note
from ..note_paths import is_note
from ..operations.link_graph import iter_links_by_name
from .plan import ChangePlan, list_partially_indexed_files
from .references import ReferenceRewriter
from .settings_references import rewrite_bookmarked_anchors

_HEADING_LINE = re.compile(r"^(?: {0,3}#.*|.+\n[=-]+\r?$)", re.M)
_UNLINKABLE_CHARACTERS = re.compile(r"[#|^\\\[\]`]|%%|:")


class HeadingMap(NamedTuple):
    """Heading `i` of `old` is heading `i + offset` of `new`."""

    old: AnchorIndex
    new: AnchorIndex
    offset: int = 0

    def map_anchor(self, anchor: str, *, is_wikilink: bool = True) -> str:
        old_index = None if anchor.startswith("^") else self.old.resolve_heading(anchor)
        if old_index is None:
            return anchor
        index = old_index + self.offset
        old_path = [self.old.headings[i].text for i in self.old.heading_paths[old_index]]
        new_path = [self.new.headings[i].text for i in self.new.heading_paths[index]]
        depth = 1 if anchor == old_path[-1] else anchor.count("#") + 1
        candidates = [anchor] if old_path[-depth:] == new_path[-depth:] else []
        if not is_wikilink and anchor != old_path[-1] and anchor == _to_slug(old_path[-1]):
            candidates.append(_to_slug(new_path[-1]))
        segments = list(map(_to_link_text, new_path))
        candidates += ("#".join(segments[-n:]) for n in range(depth, max(depth, len(segments)) + 1))
        for candidate in candidates:
            if candidate and self.new.resolve_heading(candidate) == index:
                return candidate
        raise ToolError(
            f"Links could not tell the heading {new_path[-1]!r} from another with the same text. "
            "No file was modified. Give one of them a different name with rename_heading."
        )


class _AnchorRewriter(ReferenceRewriter):
    def __init__(
        self, maps: dict[str, HeadingMap], resolver: LinkResolver, new_paths: dict[str, str]
    ) -> None:
        self._maps = {new_paths.get(path, path): heading_map for path, heading_map in maps.items()}
        self._resolver, self._new_paths = resolver, new_paths

    def map_link(self, link: Link, source: str) -> Link:
        path = link.anchor and self._resolver.resolve(link, self._new_paths.get(source, source))
        if heading_map := self._maps.get(path or ""):
            return link._replace(
                anchor=heading_map.map_anchor(link.anchor, is_wikilink=link.is_wikilink)
            )
        return link


def plan_heading_rename(note: Note, heading: str, new_heading: str) -> ChangePlan:
    if note.kind != "note":
        raise ToolError(f"path must be a Markdown note, not {note}.")
    new_text = re.sub(r"\A#{1,6}[ \t]+", "", new_heading.strip())
    if not new_text or re.search(r"[\r\n]", new_text):
        raise ToolError("new_heading must be one non-empty line.")
    plan = ChangePlan(note.vault)
    old = AnchorIndex(Document(plan.get_text(note.path)))
    old_heading = old.find_heading(heading)
    if old_heading.text == new_text:
        raise ToolError(f"The heading is already {new_text!r}.")
    plan.new_texts[note.path] = replace_heading_text(old.document.text, old_heading, new_text)
    new = AnchorIndex(Document(plan.new_texts[note.path]))
    if [h.level for h in new.headings] != [h.level for h in old.headings]:
        raise ToolError(f"new_heading {new_text!r} would not be parsed as a heading there.")
    rewrite_anchors(plan, {note.path: HeadingMap(old, new)})
    return plan


def repair_changed_headings(
    plan: ChangePlan, resolver: LinkResolver | None = None, excluded_paths: Collection[str] = ()
) -> None:
    """Update links to the headings that `plan` changes by rewriting a link or a tag in them."""
    maps = {}
    for path, text in plan.new_texts.items():
        old_text = plan.get_original_text(path)
        is_candidate = is_note(path) and path not in excluded_paths
        if is_candidate and _HEADING_LINE.findall(old_text) != _HEADING_LINE.findall(text):
            old, new = AnchorIndex(Document(old_text)), AnchorIndex(Document(text))
            if len(old.headings) == len(new.headings):
                maps[path] = HeadingMap(old, new)
    if maps:
        rewrite_anchors(plan, maps, resolver)


def rewrite_anchors(
    plan: ChangePlan, maps: dict[str, HeadingMap], resolver: LinkResolver | None = None
) -> None:
    """Rewrite the links into the notes of `maps`. `resolver` is for the vault after any moves."""

    def query_sources(db: Connection) -> tuple[list[str], LinkResolver]:
        old_resolver = plan.vault.get_resolver(db)
        sources = [
            source
            for source, link in iter_links_by_name(db, maps)
            if link.anchor and old_resolver.resolve(link, source) in maps
        ]
        return [*maps, *sources, *list_partially_indexed_files(db)], resolver or old_resolver

    sources, link_resolver = plan.vault.query_index(query_sources)
    plan.rewrite_files(sources, _AnchorRewriter(maps, link_resolver, plan.new_paths).rewrite_file)
    anchor_mappers = {plan.new_paths.get(path, path): m.map_anchor for path, m in maps.items()}
    rewrite_bookmarked_anchors(plan, anchor_mappers)


def _to_link_text(heading: str) -> str:
    """Replace the characters that a link cannot contain with spaces, as Obsidian does."""
    return " ".join(_UNLINKABLE_CHARACTERS.sub(" ", heading).split())


def _to_slug(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
