"""Rewrites the parts of an odt or odp that anydoc would drop as text that it keeps."""

from functools import cache

from lxml import etree

from ..markup import SLIDE_MARKER, Style, apply_styles, decode_symbols
from ..package import Element, Package, create_element, get_attribute, get_local_name

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_PRESENTATION_CLASS = "{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}class"
_PAGE_REGIONS = [
    f"{{*}}{region}{variant}"
    for region in ("header", "footer")
    for variant in ("", "-first", "-left")
]


def annotate_odf(package: Package) -> str:
    content, styles = package.parse_part("content.xml"), package.parse_part("styles.xml")
    if (body := content.find("{*}body/{*}text")) is not None:
        for region in list(styles.iter(*_PAGE_REGIONS)):
            if "".join(region.itertext()).strip():
                label = get_local_name(region).partition("-")[0].capitalize()
                body.extend([_create_paragraph(f"[{label}]"), *region])
    for annotation in list(content.iter("{*}annotation")):
        _inline_annotation(annotation)
    annotate_paragraphs(package)
    style_sheet = StyleSheet(content)
    for page in content.iterfind("{*}body/{*}presentation/{*}page"):
        properties = style_sheet.get_properties(get_attribute(page, "style-name"))
        label = SLIDE_MARKER + ("hidden" if properties.get("visibility") == "hidden" else "")
        frame = _create_frame(page, label)
        # anydoc moves titles to the start of a slide, so the marker must be one too.
        frame.set(_PRESENTATION_CLASS, "title")
        page.insert(0, frame)
    has_changes = content.find(f".//{_TEXT}changed-region") is not None
    return "Tracked changes are shown as if accepted." if has_changes else ""


def annotate_paragraphs(package: Package) -> None:
    """Mark superscripts, subscripts and hidden text, and decode symbol fonts."""
    content = package.parse_part("content.xml")
    style_sheet = StyleSheet(package.parse_part("styles.xml"), content)
    for paragraph in content.iter(f"{_TEXT}p", f"{_TEXT}h"):
        _annotate_text(paragraph, style_sheet, {})


def _create_paragraph(text: str) -> Element:
    paragraph = etree.Element(f"{_TEXT}p")
    paragraph.text = text
    return paragraph


def _create_frame(page: Element, text: str) -> Element:
    return create_element(page, "frame", create_element(page, "text-box", _create_paragraph(text)))


def format_annotation(annotation: Element) -> str:
    return " ".join("".join(p.itertext()) for p in annotation.iter(f"{_TEXT}p")).strip()


def _inline_annotation(annotation: Element) -> None:
    parent, author = annotation.getparent(), annotation.findtext("{*}creator")
    text = f"[Comment{f' by {author}' if author else ''}: {format_annotation(annotation)}]"
    if get_local_name(parent) == "page":
        parent.replace(annotation, _create_frame(parent, text))
    else:
        annotation.clear(keep_tail=True)
        annotation.tag, annotation.text = f"{_TEXT}span", text


class StyleSheet:
    def __init__(self, *roots: Element) -> None:
        self._styles = {get_attribute(s, "name"): s for r in roots for s in r.iter("{*}style")}
        self.get_properties = cache(self._resolve_style)

    def _resolve_style(self, name: str) -> dict[str, str]:
        properties: dict[str, str] = {}
        visited = set()
        while name in self._styles and name not in visited:
            visited.add(name)
            style = self._styles[name]
            for group in style.iterchildren("{*}text-properties", "{*}drawing-page-properties"):
                properties = {k.rpartition("}")[2]: v for k, v in group.items()} | properties
            name = get_attribute(style, "parent-style-name")
        return properties


def _parse_text_position(value: str) -> Style | None:
    position = value.partition(" ")[0]
    if position == "sub" or position.startswith("-"):
        return "subscript"
    return "superscript" if position.strip("0.%") else None


def _annotate_text(element: Element, style_sheet: StyleSheet, inherited: dict[str, str]) -> None:
    properties = inherited | style_sheet.get_properties(get_attribute(element, "style-name"))
    script = _parse_text_position(properties.get("text-position", ""))
    hidden: Style | None = "hidden" if properties.get("display") == "none" else None
    font = properties.get("font-name", properties.get("font-family", ""))
    # A font declaration's name gets a numeric suffix if the family is declared twice.
    font = "Symbol" if font.rstrip("0123456789") == "Symbol" else font
    element.text = apply_styles(decode_symbols(element.text or "", font), script, hidden)
    for child in element:
        if get_local_name(child) in ("span", "a"):
            _annotate_text(child, style_sheet, properties)
        child.tail = apply_styles(decode_symbols(child.tail or "", font), script, hidden)
