"""Builders of minimal documents, written at the XML level so that each test controls the markup."""

import io
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import openpyxl

OOXML = "http://schemas.openxmlformats.org"
RELATIONSHIPS = f"{OOXML}/officeDocument/2006/relationships"
WORD = (
    f'xmlns:w="{OOXML}/wordprocessingml/2006/main" xmlns:r="{RELATIONSHIPS}" '
    f'xmlns:m="{OOXML}/officeDocument/2006/math"'
)
SLIDES = (
    f'xmlns:p="{OOXML}/presentationml/2006/main" xmlns:a="{OOXML}/drawingml/2006/main" '
    f'xmlns:r="{RELATIONSHIPS}"'
)
SHEETS = f'xmlns="{OOXML}/spreadsheetml/2006/main" xmlns:r="{RELATIONSHIPS}"'
ODF = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in [
        *((name, name) for name in ("office", "text", "style", "table", "presentation")),
        ("draw", "drawing"),
    ]
)


def build_zip(parts: Mapping[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return output.getvalue()


def read_parts(data: bytes) -> dict[str, str]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def convert_to_strict(data: bytes) -> bytes:
    strict = "http://purl.oclc.org/ooxml"
    parts = read_parts(data)
    for name in ("wordprocessingml", "spreadsheetml", "officeDocument"):
        parts = {k: v.replace(f"{OOXML}/{name}/2006", f"{strict}/{name}") for k, v in parts.items()}
    return build_zip(parts)


def build_relationships(*targets: tuple[str, str]) -> str:
    """Take (type, target) pairs. The ids are r0, r1 and so on."""
    elements = "".join(
        f'<Relationship Id="r{index}" Type="{RELATIONSHIPS}/{type_name}" Target="{target}"'
        + (' TargetMode="External"/>' if "://" in target else "/>")
        for index, (type_name, target) in enumerate(targets)
    )
    return f'<Relationships xmlns="{OOXML}/package/2006/relationships">{elements}</Relationships>'


def build_run(text: str, properties: str = "") -> str:
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def build_paragraph(text: str, properties: str = "") -> str:
    runs = text if text.startswith("<") else build_run(text)
    return f"<w:p><w:pPr>{properties}</w:pPr>{runs}</w:p>"


def build_docx(body: str, main_name: str = "document.xml", **parts: str) -> bytes:
    """Each keyword is a relationship type, and its value is the content of that part's root."""
    roots = {"header": "hdr", "footer": "ftr"}
    links = [("hyperlink", "https://example.com/terms"), *((name, f"{name}.xml") for name in parts)]
    return build_zip(
        {
            "_rels/.rels": build_relationships(("officeDocument", f"word/{main_name}")),
            f"word/{main_name}": f"<w:document {WORD}><w:body>{body}</w:body></w:document>",
            f"word/_rels/{main_name}.rels": build_relationships(*links),
            "word/_rels/header.xml.rels": build_relationships(("hyperlink", "https://a.example")),
        }
        | {
            f"word/{name}.xml": "<w:{0} {1}>{2}</w:{0}>".format(roots.get(name, name), WORD, xml)
            for name, xml in parts.items()
        }
    )


def build_pptx(*slides: tuple[str, str, str]) -> bytes:
    """Take a (runs, speaker notes, attributes) triple for each slide."""

    def build_slide(root: str, runs: str, attributes: str = "") -> str:
        shape = f"<p:sp><p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"
        content = f"<p:cSld><p:spTree>{shape}</p:spTree></p:cSld>"
        return f"<p:{root} {SLIDES} {attributes}>{content}</p:{root}>"

    ids = "".join(f'<p:sldId id="{256 + n}" r:id="r{n}"/>' for n in range(len(slides)))
    parts = {
        "_rels/.rels": build_relationships(("officeDocument", "ppt/presentation.xml")),
        "ppt/presentation.xml": (
            f"<p:presentation {SLIDES}><p:sldIdLst>{ids}</p:sldIdLst></p:presentation>"
        ),
        "ppt/_rels/presentation.xml.rels": build_relationships(
            *(("slide", f"s{n}.xml") for n in range(len(slides)))
        ),
    }
    for n, (runs, notes, attributes) in enumerate(slides):
        parts[f"ppt/s{n}.xml"] = build_slide("sld", runs, attributes)
        parts[f"ppt/n{n}.xml"] = build_slide("notes", f"<a:r><a:t>{notes}</a:t></a:r>")
        parts[f"ppt/_rels/s{n}.xml.rels"] = build_relationships(("notesSlide", f"n{n}.xml"))
    return build_zip(parts)


def build_odf(kind: str, body: str, styles: str = "") -> bytes:
    mime_type = f"application/vnd.oasis.opendocument.{kind}"
    content = (
        f"<office:document-content {ODF}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}>"
        "</office:body></office:document-content>"
    )
    manifest = '<manifest:manifest xmlns:manifest="urn:manifest"></manifest:manifest>'
    return build_zip(
        {"mimetype": mime_type, "content.xml": content, "META-INF/manifest.xml": manifest}
    )


def build_epub(*chapters: str) -> bytes:
    items = "".join(f'<item id="c{n}" href="c{n}.xhtml"/>' for n in range(len(chapters)))
    spine = "".join(f'<itemref idref="c{n}"/>' for n in range(len(chapters)))
    return build_zip(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="b.opf"/></container>',
            "b.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
        }
        | {f"c{n}.xhtml": chapter for n, chapter in enumerate(chapters)}
    )


def build_workbook(
    sheets: Mapping[str, Iterable[Sequence[object]]],
    customize: Callable[[Any], None] = lambda book: None,
) -> bytes:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    customize(book)
    book.save(output := io.BytesIO())
    return output.getvalue()


def build_pdf(*pages: str, field: str = "", trailer: str = "") -> str:
    """Each page is the text of one Tj operator. `field` is a form widget for every page."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    form, annotations = ("/AcroForm<</Fields[3 0 R]>>", "/Annots[3 0 R]") if field else ("", "")
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        f"<</Type/Annot/Subtype/Widget/Rect[60 95 200 115]{field}>>",
    ]
    for text in pages:
        stream = f"BT /F 9 Tf 20 100 Td ({text}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Resources{font}{annotations}"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R/Size {len(objects) + 1}{trailer}>>\n%%EOF"
