"""Documents in grep_files, get_file_info, write_file and edit_file."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_filesystem import documents
from toolcrib_shared.documents import edit_cell_sources
from toolcrib_shared.testing import SAMPLE_SECRETS_TEXT, assert_no_secret_leaks
from toolcrib_shared.testing.document_samples import (
    build_docx,
    build_paragraph,
    build_pdf,
    build_pptx,
    build_workbook,
)


def build_notebook(*sources, **options):
    cells = [
        {"cell_type": "code", "outputs": [{"text": "x = 1"}], "source": source.splitlines(True)}
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": {"source": 1.50}}, **options) + "\n"


def test_grep_gives_the_page_slide_or_sheet_and_a_valid_start_line(host, create_file):
    create_file("a.pdf", build_pdf("other", "the needle"))
    create_file("b.pptx", build_pptx(("", "", ""), ("", "a needle", "")))
    create_file("c.xlsx", build_workbook({"A": [["x"]], "B": [["x", "y"], ["needle", 2]]}))
    create_file("d.docx", build_docx(build_paragraph("needle")))
    create_file("e.log.gz", gzip.compress(b"x\nneedle\n"))
    create_file("server.key.gz", gzip.compress(b"needle\n"))
    assert host.call("grep_files", pattern="needle").splitlines() == [
        *("a.pdf", "[Page 2 of 2]", "4:the needle"),
        *("b.pptx", "[Slide 2 of 2]", "4:> a needle"),
        *("c.xlsx", "[Sheet 2 of 2: B]", "6:needle,2"),
        *("d.docx", "1:needle"),
        *("e.log.gz", "2:needle"),
        "[Skipped server.key.gz: denied by default.]",
    ]
    assert host.call("read_text_file", path="c.xlsx", start_line=6).endswith("y]\nneedle,2\n")


def test_grep_names_the_documents_that_it_did_not_search(host, create_file, monkeypatch):
    create_file("cached.pdf", build_pdf("needle")), create_file("damaged.docx", b"PK")
    assert "damaged.docx: damaged document" in host.call("grep_files", pattern="needle")
    create_file("new.pdf", build_pdf("needle"))
    monkeypatch.setattr(documents, "EXTRACTION_TIMEOUT_SECONDS", 0)
    result = host.call("grep_files", pattern="needle", glob="*.pdf")
    assert result.startswith("cached.pdf\n") and "[Skipped new.pdf: out of time" in result


def test_file_info_lists_sheets_and_pages(host, create_file):
    workbook = create_file("a.xlsx", build_workbook({"A": [[1, 2], [3]], "B": []}))
    info = host.call("get_file_info", path=workbook)
    assert "sheets: 2\n  A: 2 rows, 2 columns\n  B: 0 rows, 0 columns" in info
    assert "pages: 3" in host.call("get_file_info", path=create_file("a.pdf", build_pdf(*"abc")))


def test_text_is_not_written_to_a_binary_document(host, create_file, root):
    docx = build_docx(build_paragraph("keep"))
    for path in (create_file("a.docx", docx), "new.XLSX", "new.pdf"):
        assert host.get_error_code("write_file", path=path, content="a,b") == "binary_document"
    assert [path.read_bytes() for path in root.iterdir()] == [docx]
    host.call("write_file", path=create_file("export.xls", "a\tb\n"), content="c\td\n")


@pytest.mark.parametrize("options", [{"indent": 1, "ensure_ascii": False}, {"indent": 4}, {}])
def test_edit_matches_inside_a_cell_and_keeps_the_rest(host, create_file, options):
    path = create_file("a.ipynb", build_notebook('x = 1\nprint("é")', "y = 2", **options))
    edit = {"oldText": 'x = 1\nprint("é")', "newText": 'x = 3\nz = 4\nprint("é")'}
    host.call("edit_file", path=path, edits=[edit])
    assert path.read_text("utf-8") == build_notebook(edit["newText"], "y = 2", **options)


@given(st.lists(st.text('a"\\]{,é\n', max_size=6), min_size=1, max_size=3))
def test_cell_edit_changes_only_the_sources(sources):
    edited = edit_cell_sources(
        build_notebook(*sources, indent=1), lambda text: text.replace("a", "b")
    )
    assert edited == build_notebook(*(source.replace("a", "b") for source in sources), indent=1)


def test_secrets_in_documents_and_tables_are_masked(host, create_file):
    lines = SAMPLE_SECRETS_TEXT.splitlines()
    create_file("a.docx", build_docx("".join(map(build_paragraph, lines))))
    create_file("a.xlsx", build_workbook({"S": [["text"], [SAMPLE_SECRETS_TEXT]]}))
    calls = [
        *(
            ("read_text_file", {"path": "a.docx", "start_line": n, "end_line": n})
            for n in range(1, len(lines))
        ),
        ("read_text_file", {"path": "a.xlsx", "tail": 4}),
        ("grep_files", {"pattern": "."}),
        ("query_table", {"path": "a.xlsx", "sql": "FROM data"}),
    ]
    assert_no_secret_leaks(host, calls, exempt=host.tools())
