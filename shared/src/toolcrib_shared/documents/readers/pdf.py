"""PDF text, form values and comments, through PDFium."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import pypdfium2
from PIL.Image import Image
from pypdfium2 import raw as pdfium

from ...errors import ToolError
from ...output.formatting import count, one_line
from ..content import Outline, Reader, Section
from ..package import build_encrypted_error

_NUMBER = re.compile(r"\d+[-−–+]?\d+")
_MAX_RENDER_SCALE = 3


def _open_document(data: bytes) -> Any:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise build_encrypted_error() from None
        raise
    document.init_forms()
    return document


def open_pdf(data: bytes) -> Reader:
    document = _open_document(data)
    is_xfa = document.get_formtype() == pdfium.FORMTYPE_XFA_FULL
    notices = ["This is an XFA form, whose content cannot be read."] if is_xfa else []
    if attachment_count := document.count_attachments():
        notices.append(f"Not shown: {count(attachment_count, 'attached file')}.")
    outline = Outline("page", [""] * len(document), " ".join(notices))
    return Reader(outline, partial(_read_page, document))


def render_pdf_page(data: bytes, page_number: int, max_edge_pixels: int) -> tuple[Image, int]:
    """Return the image of one page, and the page count."""
    with closing(_open_document(data)) as document:
        if page_number > len(document):
            page_count = count(len(document), "page")
            raise ToolError(f"page={page_number} is past the end: the PDF has {page_count}.")
        page = document[page_number - 1]
        scale = min((max_edge_pixels - 1) / max(page.get_size()), _MAX_RENDER_SCALE)
        return page.render(scale=scale).to_pil().copy(), len(document)


def _read_page(document: Any, index: int) -> Section:
    with closing(document[index]) as page:
        text_page = page.get_textpage()
        if page.get_rotation() and pdfium.FPDFText_GetCharAngle(text_page, 0) == 0:
            page.set_rotation(0)  # PDFium would order upright text by its rotated position.
            text_page = page.get_textpage()
        text = _mark_exponents(text_page, text_page.get_text_range())
        # PDFium returns U+FFFE or U+0002 for a hyphen that ends a line.
        text = text.replace("\r\n", "\n").replace("\ufffe", "-").replace("\x02", "-")
        lines = text.split("\n") if text.strip() else []
        annotations = list(dict.fromkeys(_iter_annotations(document, page, text)))
        image_count = sum(1 for _ in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    attributes = [count(image_count, "image")] if image_count and lines else []
    return Section(lines, attributes, annotations, is_image_only=not lines)


def _mark_exponents(text_page: Any, text: str) -> str:
    """Insert `^` where a number continues in raised digits, so that 10^6 does not read as 106."""
    x, y = ctypes.c_double(), ctypes.c_double()

    def get_origin(index: int) -> tuple[float, float]:
        pdfium.FPDFText_GetCharOrigin(text_page, index, x, y)
        return x.value, y.value

    def mark_exponent(match: re.Match[str]) -> str:
        start = pdfium.FPDFText_GetCharIndexFromTextIndex(text_page, match.start())
        baseline = get_origin(start)[1]
        if abs(get_origin(start + len(match[0]) - 1)[1] - baseline) < 0.5:
            return match[0]
        is_rotated = 0.01 < pdfium.FPDFText_GetCharAngle(text_page, start) < 6.27
        if is_rotated or pdfium.FPDFText_GetUnicode(text_page, start) != ord(match[0][0]):
            return match[0]
        _, bottom, _, top = text_page.get_charbox(start)
        for offset in range(1, len(match[0])):
            if 0.25 * (top - bottom) < get_origin(start + offset)[1] - baseline < top - bottom:
                return f"{match[0][:offset]}^{match[0][offset:]}"
        return match[0]

    return _NUMBER.sub(mark_exponent, text)


def _read_string(function: Callable[..., int], *arguments: Any) -> str:
    """Call a PDFium function that fills a UTF-16 buffer."""
    buffer = ctypes.create_string_buffer(max(function(*arguments, None, 0), 2))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), len(buffer))
    return one_line(buffer.raw[:-2].decode("utf-16-le", "replace").strip())


def _iter_annotations(document: Any, page: Any, text: str) -> Iterator[str]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        subtype = pdfium.FPDFAnnot_GetSubtype(annotation)
        if subtype == pdfium.FPDF_ANNOT_WIDGET:
            yield from _iter_form_field(document.formenv, annotation)
        elif subtype == pdfium.FPDF_ANNOT_LINK:
            if (url := _read_link_url(document, annotation)) and url not in text:
                yield f"[Link: {url}]"
        elif subtype != pdfium.FPDF_ANNOT_POPUP:
            if subtype == pdfium.FPDF_ANNOT_STRIKEOUT:
                pdfium.FPDFAnnot_GetRect(annotation, box := pdfium.FS_RECTF())
                struck = page.get_textpage().get_text_bounded(
                    box.left, box.bottom, box.right, box.top
                )
                yield f"[Struck out: {one_line(struck.strip())}]"
            if comment := _read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents"):
                yield f"[Comment: {comment}]"
        pdfium.FPDFPage_CloseAnnot(annotation)


def _read_link_url(document: Any, annotation: Any) -> str:
    action = pdfium.FPDFLink_GetAction(pdfium.FPDFAnnot_GetLink(annotation))
    buffer = ctypes.create_string_buffer(
        pdfium.FPDFAction_GetURIPath(document, action, None, 0) + 1
    )
    pdfium.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return one_line(buffer.value.decode(errors="replace"))


def _iter_form_field(form: Any, annotation: Any) -> Iterator[str]:
    field_type = pdfium.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    if field_type == pdfium.FPDF_FORMFIELD_PUSHBUTTON:
        return
    if field_type < 0:  # A widget that the form's field list omits, as after merging PDFs.
        name = _read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"T")
        value = _read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
    else:
        name = _read_string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
        name = name or _read_string(pdfium.FPDFAnnot_GetFormFieldName, form, annotation)
        value = _read_string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)
    if field_type == pdfium.FPDF_FORMFIELD_CHECKBOX and value in ("", "Off", "Yes", "On"):
        value = "checked" if value in ("Yes", "On") else "not checked"
    elif field_type == pdfium.FPDF_FORMFIELD_LISTBOX:
        selected = (
            _read_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, index)
            for index in range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
            if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, index)
        )
        value = ", ".join(selected) or value
    if name or value:
        yield f"[Form field {name.removesuffix(':')}: {value or '(empty)'}]"
