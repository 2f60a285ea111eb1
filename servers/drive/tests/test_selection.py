"""Reading one part of a file: a range, a section, a slide or an image."""

import base64
import io

import pytest
from PIL import Image

from toolcrib_shared.testing.document_samples import (
    build_pdf,
    build_pptx,
    build_relationships,
    build_workbook,
    build_zip,
    read_parts,
)

from .fake.store import SHEET, SLIDES
from .samples import PNG, build_image, extract_content

FILLER = "Some text of the section.\n" * 400
HANDBOOK = (
    f"# Policy\n\n# **Travel** {{#travel}}\n\n{FILLER}## Costs\n\ntravel costs\n```\n# code\n```\n"
    f"# Notes\n\n## Costs\n\nnote costs\n{FILLER}## 2\\. Appendix\n\nthe end\n"
)


def build_tab(tab_id, title, **heading_titles):
    paragraphs = [
        {"paragraphStyle": {"headingId": f"h.{name}"}, "elements": [{"textRun": {"content": text}}]}
        for name, text in heading_titles.items()
    ]
    body = {"content": [{"paragraph": paragraph} for paragraph in paragraphs]}
    return {"tabProperties": {"tabId": tab_id, "title": title}, "documentTab": {"body": body}}


@pytest.fixture
def read_content(host):
    return lambda file, **arguments: extract_content(
        host.call("read_drive_file", file=file, **arguments)
    )


@pytest.fixture
def handbook(fake):
    file_id = fake.add_file("Handbook", content=HANDBOOK)
    notes = build_tab("t.n", "Notes", costs="Costs\n")
    fake.editor_files[file_id] = {"tabs": [build_tab("t.0", "Policy") | {"childTabs": [notes]}]}
    return file_id


@pytest.fixture
def stock(fake):
    rows = [["Part", "Count"], *([f"Part {n}", n] for n in range(2, 3001))]
    file_id = fake.add_file(
        "Stock", SHEET, content=build_workbook({"Intro": [["a"]], "Q1Q2": rows})
    )
    sheets = [{"title": "Intro"}, {"sheetId": 77, "title": "Q1/Q2"}]
    fake.editor_files[file_id] = {"sheets": [{"properties": sheet} for sheet in sheets]}
    return file_id


def test_range_is_read_in_one_call_by_argument_or_link(read_content, stock):
    expected = (
        "[Sheet 2 of 2: Q1Q2, rows 2500 to 2501 of 3000, columns A to B]\n"
        "[Header, row 1: Part,Count]\nPart 2500,2500\nPart 2501,2501\n"
    )
    link = f"https://docs.google.com/spreadsheets/d/{stock}/edit?gid=77#gid=77&range=A2500:B2501"
    assert read_content(stock, range="'Q1/Q2'!A2500:B2501") == read_content(link) == expected
    assert read_content(link, sheet="Intro") == "[Sheet 1 of 2: Intro, 1 row]\na\n"


def test_link_part_that_cannot_be_resolved_adds_a_notice(fake, read_content, stock, handbook):
    fake.editor_files.clear()
    slides = fake.add_file("Deck", SLIDES, content=build_pptx(("", "", "")))
    for link, notice in [
        (
            f"spreadsheets/d/{stock}/edit#gid=77&range=A5",
            "[The link's gid=77 and range were ignored",
        ),
        (f"document/d/{handbook}/edit?tab=t.n", "[The link's tab or heading was ignored"),
        (f"document/d/{handbook}/edit#heading=h.costs", "[The link's tab or heading was ignored"),
        (f"presentation/d/{slides}/edit#slide=id.p3", "[The link's slide cannot be identified"),
    ]:
        assert read_content(f"https://docs.google.com/{link}").startswith(notice)


def test_first_page_of_a_long_doc_has_its_outline(fake, read_content, handbook):
    fake.comments[handbook] = [{"id": "A"}, {"id": "B", "resolved": True}, {"id": "C"}]
    assert read_content(handbook).startswith(
        f"[Tabs: Policy, Notes]\n[Length: {len(HANDBOOK):,} characters. Open comments: 2.]\n"
        "[Outline; pass heading to read one section:\nTab: Policy\n# Travel\n## Costs\nTab: Notes\n"
        "## Costs\n## 2. Appendix]\n# Policy\n"
    )


def test_outline_of_many_headings_is_bounded_and_keeps_the_last(fake, read_content):
    text = "".join(f"# Chapter {n}\n## Detail {n}\n" for n in range(2000))
    outline = read_content(fake.add_file("Book", content=text)).partition("not listed)]")[0]
    assert len(outline) < 5500 and "# Chapter 1999\n" in outline and "Detail" not in outline


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("2. appendix", "[Last section.]\n## 2\\. Appendix\n\nthe end\n"),
        ("last", "[Last section.]\n## 2\\. Appendix\n\nthe end\n"),
        ("Travel > cost", "[Next section: Notes]\n## Costs\n\ntravel costs\n```\n# code\n```\n"),
        ("Policy", "[Next section: Notes]\n" + HANDBOOK.partition("# Notes")[0]),
    ],
    ids=["title", "last", "path", "tab"],
)
def test_heading_reads_one_section_or_tab(read_content, handbook, heading, expected):
    assert read_content(handbook, heading=heading) == "[Tabs: Policy, Notes]\n" + expected


def test_repeated_heading_returns_each_section_and_unknown_one_the_outline(
    host, read_content, handbook, stock
):
    text = read_content(handbook, heading="Costs")
    assert "travel costs" in text and "note costs" in text
    assert "## 2. Appendix" in host.refusal("read_drive_file", file=handbook, heading="code")
    assert "for Google Docs" in host.refusal("read_drive_file", file=stock, heading="a")


def test_link_to_a_tab_or_heading_reads_that_part(read_content, handbook):
    link = f"https://docs.google.com/document/d/{handbook}/edit?tab=t.n"
    assert read_content(link) == read_content(handbook, heading="Notes")
    assert read_content(f"{link}#heading=h.costs") == read_content(
        handbook, heading="Notes > Costs"
    )


def test_pages_selects_slides_and_an_oversized_deck_falls_back_to_text(fake, read_content):
    deck = fake.add_file("Deck", SLIDES, content=build_pptx(("", "One", ""), ("", "Two", "")))
    assert read_content(deck, pages="2") == "[Slide 2 of 2]\n[Speaker notes]\n> Two\n"
    fake.export_limit = 10
    assert read_content(deck) == "[Too large to export with slide numbers.]\nTitle\none\ntwo\n"


def test_embedded_image_pdf_page_and_photo_are_viewable(fake, host):
    def get_image_size(file, **arguments):
        block = host.result("read_drive_file", file=file, **arguments).content[0]
        return Image.open(io.BytesIO(base64.b64decode(block.data))).size

    definitions = "".join(
        f"[image{n}]: <data:image/png;base64,{base64.b64encode(build_image((n, 9))).decode()}>\n\n"
        for n in (1, 2)
    )
    doc = fake.add_file("Guide", content=f"![][image1] ![][image2]\n\n{definitions}")
    assert get_image_size(doc, image=2) == (2, 9)
    assert "has 2 images" in host.refusal("read_drive_file", file=doc, image=3)
    scan = fake.add_file("Scan", "application/pdf", content=build_pdf(""))
    assert "Pass image=1" in host.call("read_drive_file", file=scan)
    assert get_image_size(scan, image=1) == (1800, 600)
    photo = fake.add_file("a.bmp", "image/bmp", content=build_image((4000, 100), "BMP"))
    assert get_image_size(photo) == (2000, 50)


def test_image_of_a_slide_is_numbered_and_viewable(fake, host, read_content):
    parts = read_parts(build_pptx(("", "", "")))
    picture = '<p:pic><a:blip r:embed="r0"/></p:pic></p:spTree>'
    parts["ppt/s0.xml"] = parts["ppt/s0.xml"].replace("</p:spTree>", picture)
    parts["ppt/_rels/s0.xml.rels"] = build_relationships(("image", "a.png"))
    deck = fake.add_file("Deck", SLIDES, content=build_zip(parts | {"ppt/a.png": PNG}))
    assert read_content(deck) == "[Slide 1 of 1]\n[Image 1]\n"
    assert (
        base64.b64decode(host.result("read_drive_file", file=deck, image=1).content[0].data) == PNG
    )


def test_archive_member_is_read_within_the_deny_rules(fake, host, read_content):
    archive = fake.add_file("a.zip", "application/zip", content=build_zip({"a": "b", ".env": "c"}))
    assert read_content(archive, member="a") == "b\n"
    assert "denied by default" in host.refusal("read_drive_file", file=archive, member=".env")


def test_legacy_encoding_is_labelled_as_a_guess_and_can_be_overridden(fake, read_content):
    csv = fake.add_file("a.csv", "text/csv", content="Jiří Dvořák;Plzeň\n".encode("cp1250"))
    assert "a guess" in read_content(csv)
    assert read_content(csv, encoding="cp1250") == "[Encoding: cp1250]\nJiří Dvořák;Plzeň\n"
