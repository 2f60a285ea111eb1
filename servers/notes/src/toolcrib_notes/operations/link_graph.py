"""Report backlinks, outgoing links and broken links."""

import json
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cache
from sqlite3 import Connection

from toolcrib_shared import around, checkpoint, count

from ..index.queries import query_text
from ..markdown.anchors import AnchorIndex, AnchorMatcher
from ..markdown.document import Document, Heading
from ..markdown.links import Link
from ..note import Note
from ..note_paths import get_note_name, is_note, normalize_key
from ..vault import Vault

_MAX_REPORTED_LINKS = 30


def iter_links_by_name(db: Connection, paths: Iterable[str]) -> Iterator[tuple[str, Link]]:
    """Yield the indexed links that name any file called as one of `paths`, with their sources."""
    keys = {normalize_key(get_note_name(path)) for path in paths}
    sql = (
        "SELECT path, metadata.links FROM notes JOIN metadata ON id = metadata.note WHERE id IN "
        "(SELECT note FROM links WHERE key IN (SELECT value FROM json_each(?))) ORDER BY path"
    )
    for source, rows in db.execute(sql, (json.dumps(list(keys)),)).fetchall():
        checkpoint()
        for row in json.loads(rows):
            if normalize_key(get_note_name(row[0])) in keys:
                yield source, Link(*row)


class LinkGraph:
    """The links of a vault, as of one index query."""

    def __init__(self, db: Connection, vault: Vault) -> None:
        self._db, self._prefix, self._resolver = db, vault.display_prefix, vault.get_resolver(db)
        self._get_anchors = cache(self._load_anchors)

    def iter_incoming_links(self, path: str) -> Iterator[tuple[str, Document, Link]]:
        """Yield each link to `path` from another file, with that file's path and document."""
        targets: dict[str, set[tuple[str, bool]]] = {}
        for source, link in iter_links_by_name(self._db, [path]):
            if source != path and self._resolver.resolve(link, source) == path:
                targets.setdefault(source, set()).add((link.target, link.is_wikilink))
        for source, source_targets in targets.items():
            document = self._load_document(source)
            for link in document.links:
                if (link.target, link.is_wikilink) in source_targets:
                    yield source, document, link

    def find_backlinks(self, path: str) -> dict[str, dict[int, str]]:
        """Map the display path of each file that links to `path` to its linking lines."""
        backlinks: dict[str, dict[int, str]] = {}
        for source, document, link in self.iter_incoming_links(path):
            number = document.get_line_number(link.start)
            start = document.line_starts[number - 1]
            end = document.text.find("\n", start)
            line = document.text[start : end if end >= 0 else None]
            lines = backlinks.setdefault(self._prefix + source, {})
            lines.setdefault(number, around(line, link.start - start).strip())
        return backlinks

    def describe_links(self, path: str) -> Iterator[str]:
        backlinks = self.find_backlinks(path)
        yield f"Backlinks to {self._prefix}{path}: {len(backlinks)}"
        for source, lines in backlinks.items():
            yield source
            yield from (f" {number}: {line}" for number, line in lines.items())
        links = self._load_document(path).links
        targets = dict.fromkeys(self._resolver.resolve(link, path) for link in links)
        outgoing = [self._prefix + target for target in targets if target and target != path]
        broken = self._list_broken_links(path)
        yield from (f"Outgoing: {len(outgoing)}", *outgoing, f"Broken: {len(broken)}", *broken)

    def iter_broken_links(self, start: str) -> Generator[tuple[str, list[str]], None, None]:
        """Yield each file from the path `start` on that has broken links, with those links."""
        sql = "SELECT path, links FROM notes JOIN metadata ON id = note WHERE path >= ? ORDER BY 1"
        with closing(self._db.execute(sql, (start,))) as rows:
            for path, links in rows:
                checkpoint()
                if any(
                    self._find_problem(Link(*row), path) is not None for row in json.loads(links)
                ):
                    yield path, self._list_broken_links(path)

    def _list_broken_links(self, path: str) -> list[str]:
        document = self._load_document(path)
        return [
            f" {_format_link(document, link)}{problem}"
            for link in document.links
            if (problem := self._find_problem(link, path)) is not None
        ]

    def _find_problem(self, link: Link, source: str) -> str | None:
        """Return None for a working link, and otherwise the remark to show after it."""
        if not (target := self._resolver.resolve(link, source)):
            return ""
        if (
            link.anchor
            and is_note(target)
            and not self._get_anchors(target).has_anchor(link.anchor)
        ):
            return " (no such heading or block)"
        return None

    def _load_document(self, path: str) -> Document:
        checkpoint()
        return Document(query_text(self._db, path))

    def _load_anchors(self, path: str) -> AnchorMatcher:
        sql = "SELECT anchors FROM metadata JOIN notes ON id = note WHERE path = ?"
        headings, block_ids = json.loads(self._db.execute(sql, (path,)).fetchone()[0])
        return AnchorMatcher(list(map(Heading._make, headings)), set(block_ids))


def report_links_broken_by_edit(note: Note, old_text: str, new_text: str) -> list[str]:
    """List the links to headings and blocks that an edit of `note` removed."""
    if note.kind != "note" or new_text.startswith(old_text):
        return []
    old, new = AnchorIndex(Document(old_text)), AnchorIndex(Document(new_text))
    if _list_anchor_names(old) <= _list_anchor_names(new):
        return []

    def query_broken_links(db: Connection) -> list[str]:
        resolver = note.vault.get_resolver(db)
        own_links = [
            (note.path, new.document, link)
            for link in new.document.links
            if resolver.resolve(link, note.path) == note.path
        ]
        incoming_links = LinkGraph(db, note.vault).iter_incoming_links(note.path)
        return [
            f"{note.vault.display_prefix}{source}:{_format_link(document, link)}"
            for source, document, link in (*own_links, *incoming_links)
            if link.anchor and old.has_anchor(link.anchor) and not new.has_anchor(link.anchor)
        ]

    if not (lines := note.vault.query_index(query_broken_links)):
        return []
    omitted_count = len(lines) - _MAX_REPORTED_LINKS
    return [
        f"This broke {count(len(lines), 'link')}. To keep them, undo_edit and use rename_heading:",
        *lines[:_MAX_REPORTED_LINKS],
        *([f"[{omitted_count:,} more; get_links lists all.]"] if omitted_count > 0 else []),
    ]


def _list_anchor_names(anchors: AnchorIndex) -> set[object]:
    paths = (tuple(anchors.headings[i].text for i in path) for path in anchors.heading_paths)
    return {*paths, *anchors.document.block_ids}


def _format_link(document: Document, link: Link) -> str:
    anchor = f"#{link.anchor}" if link.anchor else ""
    return f"{document.get_line_number(link.start)}: {around(link.target + anchor)}"
