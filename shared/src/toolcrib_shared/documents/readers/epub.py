"""Marks the superscripts and subscripts of an EPUB, which anydoc would drop."""

import re

from ..markup import MARKERS
from ..package import Package, resolve_part_name

_SCRIPT_TAG = re.compile(rb"<(/?)(sup|sub)(?:\s[^<>]*)?(?<!/)>", re.IGNORECASE)
_HIDDEN_STYLE = re.compile(rb"display\s*:\s*none")


def list_chapters(package: Package) -> list[str]:
    """Return the part names of the book's content documents, in reading order."""
    root_file = package.parse_part("META-INF/container.xml").find(".//{*}rootfile")
    manifest_part = "" if root_file is None else root_file.get("full-path", "")
    manifest = package.parse_part(manifest_part)
    targets = {item.get("id"): item.get("href", "") for item in manifest.iter("{*}item")}
    references = (reference.get("idref") for reference in manifest.iter("{*}itemref"))
    return [resolve_part_name(manifest_part, targets[id]) for id in references if id in targets]


def _add_marker(tag: re.Match[bytes]) -> bytes:
    start, end = MARKERS["superscript" if tag[2].lower() == b"sup" else "subscript"]
    return b"&#%d;%b" % (ord(end), tag[0]) if tag[1] else b"%b&#%d;" % (tag[0], ord(start))


def annotate_epub(package: Package) -> str:
    # Chapters use HTML entities that an XML parser rejects without the DTD, so edit the bytes.
    for chapter in list_chapters(package):
        package.replace_part(chapter, _SCRIPT_TAG.sub(_add_marker, package.read_part(chapter)))
    names = (name for name in package.part_names if name.endswith(("html", ".htm", ".css")))
    has_hidden_text = any(_HIDDEN_STYLE.search(package.read_part(name)) for name in names)
    return "Text that a style sheet hides is omitted." if has_hidden_text else ""
