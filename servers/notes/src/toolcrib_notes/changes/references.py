"""Rewrite the links, paths and tags in a note, a canvas or a Base."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolcrib_shared import ToolError

from ..formats.base_references import ReferenceKind, rewrite_base_references
from ..formats.json_text import rewrite_json_strings
from ..markdown.document import Document
from ..markdown.frontmatter_editor import remove_duplicate_tags
from ..markdown.links import Link
from ..markdown.sections import splice_text
from ..note_paths import get_file_kind


class ReferenceRewriter:
    """Subclasses override the `map_` methods, each of which takes the referring file's path."""

    def map_link(self, link: Link, source: str) -> Link:
        """Return `link` with its new target and anchor."""
        return link

    def map_tag(self, tag: str, source: str) -> str:
        return tag

    def map_base_path(self, path: str, source: str) -> str:
        """Map a string that a Base compares with `file.path` or `file.folder`."""
        return path

    def map_base_name(self, name: str, source: str) -> str:
        """Map a string that a Base compares with `file.name`."""
        return name

    def rewrite_file(self, path: str, text: str) -> tuple[str, int]:
        """Return the new text and the number of replacements."""
        file = _FileRewrite(self, path)
        rewriters: dict[str, Callable[[str], str]] = {
            "canvas": file.rewrite_canvas,
            "base": file.rewrite_base,
        }
        return rewriters.get(get_file_kind(path), file.rewrite_markdown)(text), file.count


class _FileRewrite:
    def __init__(self, mapper: ReferenceRewriter, path: str) -> None:
        self._mapper, self._path = mapper, path
        self.count = 0

    def rewrite_markdown(self, text: str) -> str:
        document = Document(text)
        links = [self._mapper.map_link(link, self._path) for link in document.links]
        tags = [self._mapper.map_tag(tag.name, self._path) for tag in document.tags]
        replacements = [
            (old.start, old.start + len(old.name), new)
            for old, new in zip(document.tags, tags, strict=True)
            if new != old.name
        ]
        has_new_tags = bool(replacements)
        replacements += [
            (old.start, old.anchor_end, _format_destination(text, old, new))
            for old, new in zip(document.links, links, strict=True)
            if new != old
        ]
        self.count += len(replacements)
        for start, end in document.base_blocks:
            with suppress(ValueError):  # Obsidian cannot evaluate such a block either.
                if (source := self._rewrite_base_block(text[start:end])) != text[start:end]:
                    replacements.append((start, end, source))
        if not replacements:
            return text
        new_text = splice_text(text, replacements)
        self._verify_references(Document(new_text), links, tags if has_new_tags else None)
        return remove_duplicate_tags(new_text, text) if has_new_tags else new_text

    def rewrite_canvas(self, text: str) -> str:
        return rewrite_json_strings(text, self._map_canvas_value) if text.strip() else text

    def rewrite_base(self, text: str) -> str:
        return rewrite_base_references(text, self._map_base_reference)

    def _rewrite_base_block(self, source: str) -> str:
        """Blank out the markers of an enclosing callout, which YAML then reads as indentation."""
        lines = source.split("\n")
        margins = [line[: len(line) - len(line.lstrip("> "))] for line in lines]
        if ">" not in margins[0]:
            return self.rewrite_base(source)
        indented = (" " * len(m) + line[len(m) :] for m, line in zip(margins, lines, strict=True))
        new_lines = self.rewrite_base("\n".join(indented)).split("\n")
        return "\n".join(m + line[len(m) :] for m, line in zip(margins, new_lines, strict=True))

    def _verify_references(
        self, document: Document, links: list[Link], tags: list[str] | None
    ) -> None:
        if [link[:2] for link in document.links] != [link[:2] for link in links]:
            raise ToolError(
                f"A link in {self._path} cannot express the new name. No file was modified. "
                "Choose a name without # | [ ] or `."
            )
        if tags is not None and [tag.name for tag in document.tags] != tags:
            raise ToolError(f"{self._path} cannot contain the new tag. No file was modified.")

    def _map_canvas_value(self, value: str, key: str, node: dict[str, Any]) -> str:
        if key == "text":
            return self.rewrite_markdown(value)
        path = node.get("file") if key == "subpath" else value
        if key not in ("file", "background", "subpath") or not (path and isinstance(path, str)):
            return value
        old = Link(f"/{path.lstrip('/')}", value.removeprefix("#") if key == "subpath" else "")
        new = self._mapper.map_link(old, self._path)
        if (new.anchor == old.anchor) if key == "subpath" else (new.target == old.target):
            return value
        self.count += 1
        return f"#{new.anchor}" if key == "subpath" else new.target.lstrip("/")

    def _map_base_reference(self, kind: ReferenceKind, value: str) -> str:
        if kind == "link" and "[[" in value:
            return self.rewrite_markdown(value)
        if kind == "link":
            target, _, anchor = value.partition("#")
            link = self._mapper.map_link(Link(target, anchor), self._path)
            new_value = link.target + (f"#{link.anchor}" if "#" in value else "")
        elif kind == "tag":
            tag = value.removeprefix("#")
            new_value = value.removesuffix(tag) + self._mapper.map_tag(tag, self._path)
        else:
            map_value = self._mapper.map_base_path if kind == "path" else self._mapper.map_base_name
            new_value = map_value(value, self._path)
        self.count += new_value != value
        return new_value


def _format_destination(text: str, old: Link, new: Link) -> str:
    """Keep the source text of whichever of the target and the anchor is unchanged."""
    target, anchor = text[old.start : old.end], text[old.end : old.anchor_end]
    if new.target != old.target:
        target = old.encode_text(new.target)
    if new.anchor != old.anchor:
        anchor = "".join(f"#{old.encode_text(segment)}" for segment in new.anchor.split("#"))
    return target + anchor
