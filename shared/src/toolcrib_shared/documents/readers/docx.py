"""Rewrites the parts of a docx that anydoc would drop as text that it keeps."""

from copy import deepcopy
from functools import cache

from ..markup import Style, apply_styles, decode_symbols
from ..package import (
    Element,
    Package,
    create_element,
    get_attribute,
    get_local_name,
    is_enabled,
)
from .docx_numbering import join_list_instances

_SCRIPT_STYLES: dict[str, Style] = {"superscript": "superscript", "subscript": "subscript"}
_TRACKED_CHANGES = ("{*}ins", "{*}del", "{*}moveFrom", "{*}moveTo")


def annotate_docx(package: Package) -> str:
    """Modify `package` in place, and return a notice about the whole document."""
    main_part = package.find_related_part("", "officeDocument", "word/document.xml")
    body = package.parse_part(main_part).find("{*}body")
    if body is None:
        raise ValueError("it has no document body")
    _append_related_parts(package, main_part, body)
    styles_part = package.find_related_part(main_part, "styles", "word/styles.xml")
    numbering_part = package.find_related_part(main_part, "numbering", "word/numbering.xml")
    join_list_instances(body, package.parse_part(numbering_part), package.parse_part(styles_part))
    annotator = _RunAnnotator(package.parse_part(styles_part))
    note_parts = package.iter_relationships(main_part, "footnotes", "endnotes")
    for root in (body, *(package.parse_part(part.target) for part in note_parts)):
        _rewrite_containers(root)
        for run in list(root.iter(create_element(body, "r").tag)):
            annotator.annotate_run(run)
    has_changes = next(body.iter(*_TRACKED_CHANGES), None) is not None
    return "Tracked changes are shown as if accepted." if has_changes else ""


def _create_paragraph(relative: Element, text: str) -> Element:
    run = create_element(relative, "r", create_element(relative, "t", text=text))
    return create_element(relative, "p", run)


def _append_related_parts(package: Package, main_part: str, body: Element) -> None:
    """Move headers, footers and comments to the end of the body, each under a label."""
    main_relationships, seen_texts = package.parse_relationships(main_part), set()
    for part in list(package.iter_relationships(main_part, "header", "footer", "comments")):
        root = package.parse_part(part.target)
        # Relationship ids are local to a part, so links and images need new ones.
        for relationship in package.parse_relationships(part.target):
            main_relationships.append(copy := deepcopy(relationship))
            copy.set("Id", f"{part.id}-{copy.get('Id')}")
        for element in root.iter("{*}*"):
            for key in [key for key in element.attrib if "relationships}" in key]:
                element.set(key, f"{part.id}-{element.get(key)}")
        for container in root.findall("{*}comment") if part.type == "comments" else [root]:
            label, text = part.type.capitalize(), "".join(container.itertext()).strip()
            if part.type == "comments":
                author = get_attribute(container, "author")
                label = f"Comment {get_attribute(container, 'id')}" + (author and f" by {author}")
            if text and (label, text) not in seen_texts:
                seen_texts.add((label, text))
                body.extend([_create_paragraph(body, f"[{label}]"), *container])


def _rewrite_containers(root: Element) -> None:
    for element in list(root.iter("{*}altChunk")):
        marker = _create_paragraph(element, "[Embedded document, not shown]")
        element.getparent().replace(element, marker)
    for merge in root.findall(".//{*}tc/{*}tcPr/{*}vMerge"):
        # anydoc drops the text of a cell that continues a vertical merge.
        cell = merge.getparent().getparent()
        if get_attribute(merge, "val") != "restart" and "".join(cell.itertext()).strip():
            merge.getparent().remove(merge)
    for row in list(root.iter("{*}tr")):
        # anydoc reads only a table's direct rows, not those in a repeating content control.
        wrapper = row
        while (parent := wrapper.getparent()) is not None and get_local_name(parent) != "tbl":
            wrapper = parent
        if wrapper is not row and parent is not None:
            wrapper.addprevious(row)


class _RunAnnotator:
    def __init__(self, styles_root: Element) -> None:
        self._styles = {get_attribute(s, "styleId"): s for s in styles_root.iter("{*}style")}
        self._get_style_properties = cache(self._resolve_style)

    def annotate_run(self, run: Element) -> None:
        properties = self._resolve_properties(run)
        font = get_attribute(properties.get("rFonts"), "ascii")
        script = _SCRIPT_STYLES.get(get_attribute(properties.get("vertAlign"), "val"))
        hidden: Style | None = "hidden" if is_enabled(properties.get("vanish")) else None
        for child in list(run):
            name = get_local_name(child)
            if name == "t":
                child.text = apply_styles(decode_symbols(child.text or "", font), script, hidden)
            elif name == "commentReference":
                text = f"[comment {get_attribute(child, 'id')}]"
                child.addprevious(create_element(run, "t", text=text))
            elif text := _format_special_element(name, child):
                child.addprevious(create_element(run, "t", text=apply_styles(text, script, hidden)))

    def _resolve_properties(self, run: Element) -> dict[str, Element]:
        """Return the run's properties by name: paragraph style, then run style, then direct."""
        direct = {get_local_name(child): child for child in run.iterfind("{*}rPr/*")}
        paragraph = next(run.iterancestors("{*}p"), None)
        paragraph_style = None if paragraph is None else paragraph.find("{*}pPr/{*}pStyle")
        return (
            self._get_style_properties(get_attribute(paragraph_style, "val"))
            | self._get_style_properties(get_attribute(direct.get("rStyle"), "val"))
            | direct
        )

    def _resolve_style(self, style_id: str) -> dict[str, Element]:
        properties: dict[str, Element] = {}
        visited = set()
        while style_id in self._styles and style_id not in visited:
            visited.add(style_id)
            style = self._styles[style_id]
            properties = {get_local_name(c): c for c in style.iterfind("{*}rPr/*")} | properties
            style_id = get_attribute(style.find("{*}basedOn"), "val")
        return properties


def _format_special_element(name: str, element: Element) -> str:
    if name == "sym":
        code = int(get_attribute(element, "char", "3F"), 16)
        return decode_symbols(chr(code), get_attribute(element, "font"))
    if name == "noBreakHyphen":
        return "-"
    if name == "ruby":
        base, reading = (
            "".join(text.text or "" for text in element.iterfind(f"{{*}}{part}//{{*}}t"))
            for part in ("rubyBase", "rt")
        )
        return f"{base}({reading})"
    if name != "fldChar":
        return ""
    if (box := element.find("{*}ffData/{*}checkBox")) is not None:
        state = box.find("{*}checked")
        return "☒" if is_enabled(box.find("{*}default") if state is None else state) else "☐"
    entries = element.findall("{*}ffData/{*}ddList/{*}listEntry")
    index = int(get_attribute(element.find("{*}ffData/{*}ddList/{*}result"), "val", "0"))
    return get_attribute(entries[index], "val") if index < len(entries) else ""
