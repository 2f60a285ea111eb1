"""PDFs, text documents, slides, notebooks and archives."""

import gzip
import io
import json
import re
import tarfile

import pytest

from toolcrib_shared import Page, ToolError
from toolcrib_shared.documents import document, document_lines, worker_pool
from toolcrib_shared.testing.document_samples import (
    build_docx,
    build_epub,
    build_odf,
    build_paragraph,
    build_pdf,
    build_pptx,
    build_run,
    build_zip,
    convert_to_strict,
)

SUPERSCRIPT = '<w:vertAlign w:val="superscript"/>'


@pytest.fixture
def read_file(host, create_file):
    """Return a function that creates a file and returns all pages of its text."""
    return lambda name, content, **arguments: "".join(
        host.pages("read_text_file", path=create_file(name, content), **arguments)
    )


def test_pdf_is_read_page_by_page(host, create_file):
    path = create_file("a.pdf", build_pdf(*(f"Text of page {n}" for n in range(1, 1201)), ""))
    pages = host.pages("read_text_file", path=path)
    expected = "".join(f"[Page {n} of 1201]\nText of page {n}\n" for n in range(1, 1201))
    assert len(pages) > 1
    assert "".join(pages) == expected + (
        "[Page 1201 of 1201]\n[No text: this page is blank or a scanned image. "
        "read_media_file with page=1201 shows it.]\n"
    )
    assert host.call("read_text_file", path=path, head=2) == "[Page 1 of 1201]\nText of page 1\n"


@pytest.mark.parametrize(
    ("pages", "expected"), [("2", "b"), ("2-3", "bc"), ("4, 1", "ad"), ("3-", "cd"), ("4-99", "d")]
)
def test_pages_selects_pdf_pages(read_file, pages, expected):
    text = read_file("a.pdf", build_pdf(*"abcd"), pages=pages)
    assert "".join(text.splitlines()[1::2]) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("a.pdf", {"pages": "3"}, "the file has 2 pages"),
        ("a.pdf", {"pages": "2-1"}, "pages must look like"),
        ("a.pdf", {"sheet": "A"}, "sheet is for spreadsheets"),
        ("a.pdf", {"member": "a"}, "member applies to zip"),
        ("a.pdf", {"start_line": 5}, "has 4 lines"),
        ("a.docx", {"pages": "1"}, "this file has none"),
        ("a.csv", {"range": "A1:B2"}, "range is for workbooks"),
    ],
)
def test_inapplicable_selection_is_rejected(host, create_file, name, arguments, message):
    contents = {"a.pdf": build_pdf("a", "b"), "a.docx": build_docx(""), "a.csv": "a,b\n"}
    path = create_file(name, contents[name])
    assert message in host.refusal("read_text_file", path=path, **arguments)


def test_line_ranges_of_a_document_agree_with_its_full_text(read_file):
    pdf = build_pdf("a", "b", "c")
    lines = read_file("a.pdf", pdf, line_numbers=True).splitlines(keepends=True)
    assert read_file("a.pdf", pdf, tail=3, line_numbers=True) == "".join(lines[-3:])
    assert read_file("a.pdf", pdf, start_line=2, end_line=3, line_numbers=True) == "".join(
        lines[1:3]
    )
    assert read_file("a.pdf", pdf, tail=1) == "c\n"


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("/FT/Tx/T(City)/V(Lisbon)", "City: Lisbon"),
        ("/FT/Tx/T(f1)/TU(Postal code)", "Postal code: (empty)"),
        ("/FT/Btn/T(Agree)/V/Yes/AS/Yes/AP<</N<</Yes 1>>>>", "Agree: checked"),
        ("/FT/Btn/T(Agree)/V/Off/AS/Off", "Agree: not checked"),
    ],
)
def test_pdf_form_values_are_shown(read_file, field, expected):
    assert read_file("a.pdf", build_pdf("Form", field=field)).endswith(f"[Form field {expected}]\n")


def test_pdf_page_rotation_does_not_reverse_the_words(read_file):
    pdf = build_pdf("one ) Tj 40 0 Td (two").replace("/MediaBox", "/Rotate 180/MediaBox")
    assert read_file("a.pdf", pdf) == "[Page 1 of 1]\none two\n"


def test_pdf_exponent_is_not_joined_to_its_base(read_file):
    text = read_file("a.pdf", build_pdf("106 and 10) Tj /F 6 Tf 3 Ts (6"))
    assert text == "[Page 1 of 1]\n106 and 10^6\n"


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (build_run("10") + build_run("6", SUPERSCRIPT), "10^6"),
        (build_run("10") + build_run("-", SUPERSCRIPT) + build_run("12", SUPERSCRIPT), "10^-12"),
        (build_run("2") + build_run("n+1", '<w:rStyle w:val="Exponent"/>'), "2^(n+1)"),
        (
            build_run("H") + build_run("2", '<w:vertAlign w:val="subscript"/>') + build_run("O"),
            "H_(2)O",
        ),
        (build_run("5 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t></w:r>', "5 µg"),
        (build_run("5 ") + build_run("m", '<w:rFonts w:ascii="Symbol"/>') + build_run("g"), "5 µg"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "☑"),
        ('<w:r><w:sym w:font="Webdings" w:char="F061"/></w:r>', "[Webdings 0x61]"),
        (build_run("3", "<w:strike/>") + build_run("5 days"), "~~3~~5 days"),
        (build_run("Pay ") + build_run("late", "<w:vanish/>"), "Pay [hidden: late]"),
        (build_run("shown", '<w:vanish w:val="0"/>'), "shown"),
        ("<w:r><w:t>10</w:t><w:noBreakHyphen/><w:t>20</w:t></w:r>", "10-20"),
        (build_run("a_b * [c] $5"), "a_b * [c] $5"),
        (
            f'<w:hyperlink r:id="r0">{build_run("terms")}</w:hyperlink>',
            "[terms](https://example.com/terms)",
        ),
        (
            "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num>"
            "<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
            "$\\frac{1}{2}$",
        ),
        (
            '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:checked/></w:checkBox>'
            '</w:ffData></w:fldChar><w:fldChar w:fldCharType="end"/><w:t> Agreed</w:t></w:r>',
            "☒ Agreed",
        ),
        (
            f"<w:r><w:ruby><w:rt>{build_run('かん')}</w:rt>"
            f"<w:rubyBase>{build_run('漢')}</w:rubyBase></w:ruby></w:r>",
            "漢(かん)",
        ),
    ],
)
def test_docx_character_formatting_keeps_its_meaning(read_file, runs, expected):
    styles = (
        f'<w:style w:styleId="Raised"><w:rPr>{SUPERSCRIPT}</w:rPr></w:style>'
        '<w:style w:styleId="Exponent"><w:basedOn w:val="Raised"/></w:style>'
    )
    assert read_file("a.docx", build_docx(build_paragraph(runs), styles=styles)) == expected + "\n"


def test_docx_keeps_headings_numbering_and_table_columns(read_file):
    def build_cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{build_paragraph(text)}</w:tc>"

    numbered = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>'
    total_cell = build_cell("Total", '<w:gridSpan w:val="2"/>')
    body = (
        build_paragraph("Plan", '<w:outlineLvl w:val="1"/>')
        + build_paragraph("Scope", numbered)
        + build_paragraph("Body text")
        + build_paragraph("Payment", numbered.replace('"1"', '"2"'))
        + build_paragraph("Restart", numbered.replace('"1"', '"3"'))
        + build_paragraph("Next", numbered)
        + f"<w:tbl><w:tr>{build_cell('a|b')}{build_cell('2')}{build_cell('45')}</w:tr>"
        + f"<w:sdt><w:sdtContent><w:tr>{total_cell}{build_cell('90')}</w:tr></w:sdtContent></w:sdt>"
        + "</w:tbl>"
    )
    numbering = (
        '<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="1"/>'
        '<w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl></w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
        '<w:num w:numId="2"><w:abstractNumId w:val="0"/></w:num>'
        '<w:num w:numId="3"><w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="0">'
        '<w:startOverride w:val="7"/></w:lvlOverride></w:num>'
    )
    assert read_file("a.docx", build_docx(body, numbering=numbering)) == (
        "## Plan\n1. Scope\nBody text\n2. Payment\n7. Restart\n8. Next\n"
        "| a\\|b | 2 | 45 |\n| Total |  | 90 |\n"
    )


def test_docx_includes_notes_headers_and_comments_but_not_deleted_text(read_file):
    body = build_paragraph(
        f"<w:del><w:r><w:delText>old</w:delText></w:r></w:del><w:ins>{build_run('new')}</w:ins>"
        '<w:r><w:footnoteReference w:id="2"/><w:commentReference w:id="7"/></w:r>'
    )
    docx = build_docx(
        body,
        footnotes=f'<w:footnote w:id="2">{build_paragraph("note")}</w:footnote>',
        header=build_paragraph(f'<w:hyperlink r:id="r0">{build_run("Draft")}</w:hyperlink>'),
        comments=f'<w:comment w:id="7" w:author="Editor">{build_paragraph("Why?")}</w:comment>',
    )
    assert read_file("a.docx", docx).splitlines() == [
        "[Tracked changes are shown as if accepted.]",
        "new[^1][comment 7]",
        "[Header]",
        "[Draft](https://a.example)",
        "[Comment 7 by Editor]",
        "Why?",
        "[^1]: note",
    ]


def test_docx_from_word_online_or_in_strict_ooxml_is_read(read_file):
    body = build_paragraph(build_run("10") + build_run("6", SUPERSCRIPT))
    assert read_file("a.docx", build_docx(body, "document2.xml")) == "10^6\n"
    assert read_file("b.docx", convert_to_strict(build_docx(body))) == "10^6\n"


def test_pptx_slides_are_numbered_and_include_speaker_notes(read_file):
    exponent = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>'
    pptx = build_pptx((exponent, "Pause here", ""), ("", "", ""), (exponent, "", 'show="0"'))
    assert read_file("a.pptx", pptx) == (
        "[Slide 1 of 3]\n10^6\n[Speaker notes]\n> Pause here\n[Slide 2 of 3]\n"
        "[Slide 3 of 3, hidden]\n10^6\n"
    )
    assert read_file("a.pptx", pptx, pages="2") == "[Slide 2 of 3]\n"


def test_odt_and_odp_keep_superscripts_comments_and_slides(read_file):
    styles = (
        '<style:style style:name="T1" style:family="text">'
        '<style:text-properties style:text-position="super 58%"/></style:style>'
    )
    comment = "<office:annotation><text:p>Sure?</text:p></office:annotation>"
    text = f'<text:p>10<text:span text:style-name="T1">6</text:span> m{comment}.</text:p>'
    assert read_file("a.odt", build_odf("text", text, styles)) == "10^6 m[Comment: Sure?].\n"
    slide = f"<draw:page><draw:frame><draw:text-box>{text}</draw:text-box></draw:frame></draw:page>"
    odp = build_odf("presentation", slide * 2, styles)
    assert read_file("a.odp", odp, pages="2") == "[Slide 2 of 2]\n10^6 m[Comment: Sure?].\n"


def test_rtf_keeps_superscripts_symbols_hidden_text_and_headers(read_file):
    rtf = (
        rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}{\header Draft\par}"
        rb"10{\super 6} and 10\super \u8722?3\nosupersub , 5 {\f1 m}g {\v late} caf\'e9\par}"
    )
    assert read_file("a.rtf", rtf) == "[Header] Draft\n10^6 and 10^−3, 5 µg [hidden: late] café\n"
    assert read_file("a.rtf", rtf, raw=True) == rtf.decode()


def test_epub_keeps_superscripts_and_reports_a_damaged_chapter(read_file):
    epub = build_epub("<html><body><p>10<sup class='x'>6</sup>&nbsp;m</p></body></html>", "\x01")
    notice, text = read_file("a.epub", epub).splitlines()
    assert notice == "[Damaged or encrypted, and not shown: c1.xhtml.]"
    assert text.split() == ["10^6", "m"]


def test_notebook_reads_as_cells_with_text_outputs(read_file):
    image = {
        "output_type": "display_data",
        "data": {"image/png": "A" * 9000, "text/plain": "<Fig>"},
    }
    stream = {"output_type": "stream", "name": "stdout", "text": ["10%\r100%\n", "done\n"]}
    error = {"output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m: 'a'"]}
    cells = [
        {"cell_type": "markdown", "source": ["# Title\n", "text"]},
        {"cell_type": "code", "source": "plot()", "outputs": [stream, image, error]},
    ]
    notebook = json.dumps({"cells": cells})
    assert read_file("a.ipynb", notebook) == (
        "[Cell 1 of 2, markdown]\n# Title\ntext\n[Cell 2 of 2, code]\nplot()\n[Output]\n100%\n"
        "done\n[Output; not shown: image/png]\n<Fig>\n[Error]\nKeyError: 'a'\n"
    )
    assert read_file("a.ipynb", notebook, raw=True) == notebook


def test_zip_lists_and_reads_members(host, read_file):
    archive = build_zip(
        {"d/a.txt": "é\n", "b.pdf": build_pdf("x", "y"), ".env": "A=1", "c": "\0\1"}
    )
    assert read_file("a.zip", archive).startswith(
        "[Archive of 4 files. Pass member to read one.]\nd/a.txt (3 B)\n"
    )
    assert read_file("a.zip", archive, member="d/a.txt") == "é\n"
    assert read_file("a.zip", archive, member="b.pdf", pages="2") == "[Page 2 of 2]\ny\n"
    for member, message in [(".env", "deny rule"), ("c", "binary"), ("d/a.tx", "mean d/a.txt")]:
        assert message in host.refusal("read_text_file", path="a.zip", member=member)


def test_gzip_and_tar_are_decompressed_within_the_deny_rules(host, create_file, read_file):
    assert read_file("a.log.gz", gzip.compress(b"one\ntwo\n"), tail=1) == "two\n"
    path = create_file("server.key.gz", gzip.compress(b"key"))
    assert "deny rule" in host.refusal("read_text_file", path=path)
    with tarfile.open(fileobj=(output := io.BytesIO()), mode="w:gz") as archive:
        archive.add(create_file("a.txt", "text\n"), "a.txt")
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "a.txt"
        archive.addfile(link)
    assert read_file("a.tar.gz", output.getvalue(), member="a.txt") == "text\n"
    assert "is a link" in host.refusal("read_text_file", path="a.tar.gz", member="link")


def test_text_under_a_document_extension_is_read_as_text(read_file):
    assert read_file("export.xls", "a\tb\n1\t2\n") == "a\tb\n1\t2\n"


@pytest.mark.parametrize("extension", ["pdf", "docx", "xlsx", "pptx", "ods", "epub", "zip", "gz"])
def test_damaged_document_is_reported(host, create_file, extension):
    path = create_file(f"a.{extension}", b"PK\3\4" + bytes(99))
    assert "damaged" in host.refusal("read_text_file", path=path)


def test_encrypted_document_is_reported(host, create_file):
    ole = b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")
    encryption = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>"
    odt = build_zip({"META-INF/manifest.xml": "<manifest><encryption-data/></manifest>"})
    samples = {"docx": ole, "xlsx": ole, "odt": odt, "pdf": build_pdf("a", trailer=encryption)}
    for extension, content in samples.items():
        path = create_file(f"a.{extension}", content)
        assert host.get_error_code("read_text_file", path=path) == "encrypted"


def test_oversized_document_is_rejected(host, create_file, monkeypatch):
    monkeypatch.setattr(document, "MAX_DOCUMENT_BYTES", 100)
    path = create_file("a.pdf", build_pdf("a"))
    assert "exceeds the limit of 100 B" in host.refusal("read_text_file", path=path)


@pytest.mark.parametrize(
    ("source", "timeout_seconds", "message"),
    [
        ("import time; time.sleep(60)", 0.1, "timed out"),
        ("import time; data = b'a' * 300_000_000; time.sleep(60)", 60, "of memory"),
        ("import os; os._exit(1)", 60, "crashed"),
    ],
)
def test_worker_failure_is_an_error_and_the_next_read_works(
    read_file, monkeypatch, source, timeout_seconds, message
):
    with monkeypatch.context() as patch, pytest.raises(ToolError, match=message):
        patch.setattr(worker_pool, "MAX_MEMORY_BYTES", 290_000_000)
        worker_pool.run_in_worker(exec, source, name="a.pdf", timeout_seconds=timeout_seconds)
    assert read_file("a.pdf", build_pdf("a")) == "[Page 1 of 1]\na\n"


def test_document_is_extracted_once_and_again_after_a_change(host, create_file, monkeypatch):
    calls = []

    def record_call(*arguments, **options):
        calls.append(arguments)
        return worker_pool.run_in_worker(*arguments, **options)

    monkeypatch.setattr(document, "run_in_worker", record_call)
    path = create_file("a.docx", build_docx(build_paragraph("word " * 50) * 400))
    assert len(host.pages("read_text_file", path=path)) > 4 and len(calls) == 1
    cursor = re.search('cursor="(.*)"', host.call("read_text_file", path=path))[1]
    create_file("a.docx", build_docx(build_paragraph("new")))
    assert host.call("read_text_file", path=path) == "new\n"
    assert "stale" in host.refusal("read_text_file", path=path, cursor=cursor)


def test_read_multiple_files_includes_documents(host, create_file):
    create_file("a.pdf", build_pdf("a")), create_file("b.docx", b"PK"), create_file("c", "text")
    result = host.call("read_multiple_files", paths=["a.pdf", "b.docx", "c"])
    assert re.fullmatch(
        r"==> a.pdf <==\n\[Page 1 of 1]\na\n==> b.docx <==\n\[Error.*\n.*\ntext", result
    )


def test_document_lines_fills_a_page_from_a_stream():
    pieces = document_lines(io.BytesIO(build_pdf("a", "b").encode()), "a.pdf")
    assert Page(1000).fill(pieces) == "[Page 1 of 2]\na\n[Page 2 of 2]\nb"
