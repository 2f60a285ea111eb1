"""Adds slide boundaries, comments and character formatting to a pptx as text that anydoc keeps."""

from lxml import etree

from ..markup import SLIDE_MARKER, Style, apply_styles, decode_symbols, is_symbol_font
from ..package import Element, Package, create_element, get_attribute, get_relationship_id

_DRAWING_NAMESPACE = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def annotate_pptx(package: Package) -> str:
    main_part = package.find_related_part("", "officeDocument", "ppt/presentation.xml")
    slide_parts = {part.id: part.target for part in package.iter_relationships(main_part, "slide")}
    for slide_id in package.parse_part(main_part).iterfind("{*}sldIdLst/{*}sldId"):
        part_name = slide_parts.get(get_relationship_id(slide_id), "")
        slide = package.parse_part(part_name)
        if (shapes := slide.find("{*}cSld/{*}spTree")) is None:
            raise ValueError("a slide is missing")
        notes = package.parse_part(package.find_related_part(part_name, "notesSlide"))
        for run in (*slide.iter("{*}r"), *notes.iter("{*}r")):
            _annotate_run(run)
        visibility = "hidden" if slide.get("show") in ("0", "false") else ""
        shapes.insert(0, _create_shape(shapes, SLIDE_MARKER + visibility))
        for comments_part in package.iter_relationships(part_name, "comments"):
            for comment in package.parse_part(comments_part.target).iter("{*}text", "{*}txBody"):
                shapes.append(_create_shape(shapes, f"[Comment: {''.join(comment.itertext())}]"))
    return ""


def _create_shape(shapes: Element, text: str) -> Element:
    parent = text_body = create_element(shapes, "txBody")
    for name in ("p", "r", "t"):
        parent = etree.SubElement(parent, _DRAWING_NAMESPACE + name)
    parent.text = text
    return create_element(shapes, "sp", text_body)


def _annotate_run(run: Element) -> None:
    properties, text = run.find("{*}rPr"), run.find("{*}t")
    if properties is None or text is None or "math" in run.tag:
        return
    font = get_attribute(properties.find("{*}latin"), "typeface")
    # The `sym` font applies only to private-use characters, and the `latin` font to the others.
    symbol_font = get_attribute(properties.find("{*}sym"), "typeface")
    decoded = (
        "".join(
            decode_symbols(
                character, symbol_font if character >= "\uf020" and symbol_font else font
            )
            for character in text.text or ""
        )
        if symbol_font or is_symbol_font(font)
        else text.text or ""
    )
    baseline = float(properties.get("baseline", "0").rstrip("%"))
    script: Style | None = "superscript" if baseline > 0 else "subscript" if baseline else None
    text.text = apply_styles(decoded, script)
