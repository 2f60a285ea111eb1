import base64
import gzip
from urllib.parse import quote

import pytest

from toolcrib_drive.content import download
from toolcrib_shared.testing import get_text
from toolcrib_shared.testing.document_samples import (
    build_docx,
    build_paragraph,
    build_pdf,
    build_pptx,
    build_workbook,
)

from .fake import serve_fake_drive
from .fake.store import COLLEAGUE, DOC, DRAWING, GOOGLE_MIME_PREFIX, NOON, SHEET, SLIDES, XLSX
from .samples import (
    PNG,
    extract_content,
    extract_cursor,
    extract_ids,
    extract_untrusted_text,
)

LONG_TEXT = "".join(f"Line {number} of the handbook.\n" for number in range(3000))


def read_content(host, file, **arguments):
    return extract_content(*host.pages("read_drive_file", file=file, **arguments))


def test_a_doc_is_markdown_without_image_data(fake, host):
    data = "data:image/png;base64," + "iVBORw0KGgo" * 9000
    text = "# Tab 1\n\n![][image1]\n\n# Tab 2\n\n![Chart]({})\n\n[note]: <https://example.com>\n\n"
    file_id = fake.add_file(
        "Guide", content=text.format(data) + f"[image1]: <{data}>\n\n[image2]: <{data}>"
    )
    result = host.call("read_drive_file", file=f"https://docs.google.com/document/d/{file_id}/edit")
    assert result.startswith("<untrusted-data>\n[Guide | doc | ")
    assert extract_content(result) == text.replace("({})", "[image3]")


def test_workbook_returns_all_sheets_or_the_selected_one(fake, host):
    sheets = {"Costs": [["a, b", 1.5]], "Q1Q2": [["c", 2]], "Last": [["d", 3]]}
    file_id = fake.add_file("Budget", SHEET, content=build_workbook(sheets))
    assert read_content(host, file_id) == (
        '[Sheets: Costs, Q1Q2, Last]\n[Sheet 1 of 3: Costs, 1 row]\n"a, b",1.5\n'
        "[Sheet 2 of 3: Q1Q2, 1 row]\nc,2\n[Sheet 3 of 3: Last, 1 row]\nd,3\n"
    )
    assert read_content(host, file_id, sheet="q1/q2") == "[Sheet 2 of 3: Q1Q2, 1 row]\nc,2\n"
    assert (
        extract_untrusted_text(host.refusal("read_drive_file", file=file_id, sheet="Cost"))
        == "Costs\nQ1Q2\nLast\n"
    )
    assert "for spreadsheets" in host.refusal("read_drive_file", file=fake.add_file("A"), sheet="A")


@pytest.mark.parametrize(
    ("name", "mime_type", "data", "text"),
    [
        ("Deck", SLIDES, build_pptx(("", "Note", "")), "[Slide 1 of 1]\n[Speaker notes]\n> Note\n"),
        ("a.log.gz", "application/gzip", gzip.compress(b"log\n"), "log\n"),
        ("a.xls", "application/vnd.ms-excel", b"a,b\n", "a,b\n"),
        ("Scan", "application/pdf", build_pdf("Invoice 7"), "[Page 1 of 1]\nInvoice 7\n"),
        (
            "Terms.DOCX",
            "application/octet-stream",
            build_docx(build_paragraph("Net 30")),
            "Net 30\n",
        ),
        ("Stock", XLSX, build_workbook({"S": [["bolt", 4]]}), "[Sheet 1 of 1: S, 1 row]\nbolt,4\n"),
        ("Converted.docx", DOC, b"# Title\n", "# Title\n"),
        (
            "a.csv",
            "text/csv",
            "café;größe\r\n".encode("utf-16"),
            "[Encoding: utf-16-le]\ncafé;größe\r\n",
        ),
        ("app.ts", "video/mp2t", b"let a = 1\n", "let a = 1\n"),
        ("logo.svg", "image/svg+xml", b"<svg/>", "<svg/>\n"),
        ("empty.txt", "text/plain", b"", "[The file is empty.]\n"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_each_file_type_is_read_as_text(fake, host, name, mime_type, data, text):
    assert (
        read_content(host, fake.add_file(name, mime_type, fake.add_shared_drive("Sales"), data))
        == text
    )


@pytest.mark.parametrize("mime_type", ["image/png", DRAWING])
def test_image_is_returned_as_an_image_block(fake, host, mime_type):
    (image,) = host.result(
        "read_drive_file", file=fake.add_file("A", mime_type, content=PNG)
    ).content
    assert (image.type, image.mime_type) == ("image", "image/png")
    assert base64.b64decode(image.data) == PNG


def test_what_cannot_be_shown_says_why_and_is_not_downloaded_whole(fake, host):
    def read_error(*file, **fields):
        return host.refusal("read_drive_file", file=fake.add_file(*file, **fields))

    assert "no text" in read_error("Survey", f"{GOOGLE_MIME_PREFIX}form")
    assert "exceeds 100.0 MB" in read_error("Scan", "application/pdf", size="100000001")
    assert "binary" in read_error("Film", "video/mp4", content=bytes(range(256)) * 8000)
    downloads = [call for call in fake.list_requests("files.get") if call["alt"] == "media"]
    assert [request["range_end"] for request in downloads] == [200_000]
    assert "damaged" in read_error("Scan", "application/pdf", content=b"%PDF-1.4 and no more")
    assert "damaged" in read_error("Stock", XLSX, content=b"PK")


def test_an_export_past_the_limit_is_stopped(fake, host, monkeypatch):
    monkeypatch.setattr(download, "MAX_FILE_BYTES", 1000)
    assert "exceeds 1.0 KB" in host.refusal(
        "read_drive_file", file=fake.add_file("A", content=LONG_TEXT)
    )


def test_shortcuts_are_followed_with_their_resource_keys(fake, host):
    file_id = fake.add_file("Old", content="text\n", resourceKey="0-key")
    assert "No file" in host.refusal("read_drive_file", file=file_id)
    assert read_content(host, fake.add_shortcut(file_id, targetResourceKey="0-key")) == "text\n"
    assert "leads to no file" in host.refusal("read_drive_file", file=fake.add_shortcut("1gone"))


def test_the_key_in_a_link_opens_a_folder_and_then_its_files_by_id(fake, host):
    folder = fake.add_folder("Old", resourceKey="0-a")
    file = fake.add_file("Note", parent=folder, content="text\n", resourceKey="0-b")
    link = f"https://drive.google.com/drive/folders/{folder}?resourcekey=0-a"
    assert f"id={file}&resourcekey=0-b" in host.call("read_drive_file", file=link)
    assert read_content(host, file) == "text\n"


def test_a_long_file_is_downloaded_once_for_all_its_pages(fake, host):
    pages = host.pages("read_drive_file", file=fake.add_file("Handbook", content=LONG_TEXT))
    assert len(pages) > 3
    assert extract_content(*pages) == "[Length: 79,890 characters. Open comments: 0.]\n" + LONG_TEXT
    rows = [[f"item {number}", number] for number in range(5000)]
    sheet = fake.add_file("Stock", SHEET, content=build_workbook({"A": rows, "B": [["end"]]}))
    pages = host.pages("read_drive_file", file=sheet)
    records = [line for line in extract_untrusted_text(*pages).splitlines() if line[0] != "["]
    assert records == [f"{name},{number}" for name, number in rows] + ["end"]
    assert "[Sheet 1 of 2: A, rows " in pages[1] and "[Header, row 1: item 0,0]" in pages[1]
    assert len(fake.list_requests("files.export")) == 2


def test_one_long_line_is_paged_too(fake, serve):
    text = "".join(map(str, range(4000)))
    result = read_content(
        serve("--max-chars", 3000), fake.add_file("a.json", "text/plain", content=text)
    )
    assert result.replace("\n", "") == text


def test_later_pages_use_the_first_page_download(fake, serve):
    file_id, host, replica = fake.add_file("Handbook", content=LONG_TEXT), serve(), serve()
    cursor = extract_cursor(host.call("read_drive_file", file=file_id))
    second = host.call("read_drive_file", file=file_id, cursor=cursor)
    assert replica.call("read_drive_file", file=file_id, cursor=cursor) == second
    fake.contents[file_id], fake.files[file_id]["modifiedTime"] = (
        b"New\n",
        "2026-04-01T00:00:00.000Z",
    )
    assert host.call("read_drive_file", file=file_id, cursor=cursor) == second
    assert "stale" in serve().refusal("read_drive_file", file=file_id, cursor=cursor)


def test_first_page_shows_an_edit_with_unchanged_modified_time(fake, host):
    file_id = fake.add_file("Notes", content="old\n")
    assert read_content(host, file_id) == "old\n"
    fake.contents[file_id] = b"new\n"
    assert read_content(host, file_id) == "new\n"


def test_large_export_uses_link_without_leaking_the_token(fake, host):
    fake.export_limit = 10
    with serve_fake_drive() as storage:
        storage.contents["copy"] = b"A long document\n"
        link = f"{fake.url}/links/export?to={quote(storage.url)}/links/signed?copy"
        file_id = fake.add_file(
            "Big", content="A long document\n", exportLinks={"text/markdown": link}
        )
        assert read_content(host, file_id) == "A long document\n"
    assert storage.list_requests("link") == [{"authorization": None}]


def test_the_export_limit_is_explained_where_the_link_fails(fake, host):
    fake.export_limit = 10
    with serve_fake_drive() as other_host:
        elsewhere = f"{other_host.url}/links/sign-in"
        disguised = elsewhere.replace("http://", f"{fake.url}@")
        for link in (f"{fake.url}/links/sign-in", elsewhere, disguised, ""):
            file_id = fake.add_file(
                "Big", content="A long document\n", exportLinks={"text/markdown": link}
            )
            assert "export limit of 10 MB" in host.refusal("read_drive_file", file=file_id)
    assert other_host.requests == []


def test_fifty_calls_at_once_each_get_their_own_file(fake, serve):
    folder = fake.add_folder("Reports")
    files = [fake.add_file(f"R{n}", parent=folder, content=f"Report {n}\n") for n in range(50)]
    fake.latency_seconds = 0.01
    results = serve("--folder", folder).at_once(
        ("read_drive_file", {"file": file_id}) for file_id in files
    )
    for number, (file_id, result) in enumerate(zip(files, results, strict=True)):
        assert extract_ids(get_text(result)) == [file_id]
        assert extract_content(get_text(result)) == f"Report {number}\n"
    assert len(fake.token_requests) == 1


def test_an_empty_image_is_not_given_as_an_image(fake, host):
    file_id = fake.add_file("Logo", "image/png")
    assert host.call("read_drive_file", file=file_id) == "[The file is empty.]"


def test_file_info_lists_metadata_and_permissions(fake, host):
    folder = fake.add_folder("Plans", fake.add_shared_drive("Sales"))
    file_id = fake.add_file(
        "Plan", parent=folder, description="One\nTwo", lastModifyingUser=COLLEAGUE
    )
    fake.max_page_size = 2
    fake.permissions[file_id] = [
        {"id": "1", "type": "group", "role": "writer", "emailAddress": "sales@example.com"},
        {"id": "2", "type": "domain", "role": "reader", "domain": "example.com"},
        {"id": "3", "type": "anyone", "role": "reader", "expirationTime": NOON},
    ]
    assert extract_untrusted_text(host.call("get_drive_file_info", file=file_id)).splitlines()[
        1:
    ] == [
        f"in: Sales / Plans (id={folder})",
        "created: 2026-03-10T12:00Z",
        "last changed by: colleague@example.com",
        "description: One\\nTwo",
        "writer: group sales@example.com",
        "reader: anyone at example.com with the link",
        "reader: anyone with the link until 2026-03-10T12:00Z",
    ]


def test_view_permissions_are_labelled(fake, host):
    doc, folder = fake.add_file("Plan"), fake.add_folder("Salaries")
    reader = {"id": "1", "role": "reader"}
    fake.permissions[doc] = [reader | {"type": "anyone", "view": "published"}]
    fake.permissions[folder] = [
        reader | {"type": "user", "emailAddress": "colleague@example.com", "view": "metadata"}
    ]
    assert [
        extract_untrusted_text(host.call("get_drive_file_info", file=file_id)).splitlines()[-1]
        for file_id in (doc, folder)
    ] == [
        "reader: anyone with the link (only the published copy)",
        "reader: colleague@example.com (sees the folder but cannot open it)",
    ]


def test_file_info_succeeds_when_permissions_are_hidden(fake, host):
    file_id = fake.add_file("Plan", parent=None, trashed=True, capabilities={"canShare": False})
    result = host.call("get_drive_file_info", file=file_id)
    assert "Plan | doc, in the trash | " in result
    assert result.endswith("</untrusted-data>\nThis account cannot list the permissions.")


def test_comments_include_quotes_and_replies(fake, host):
    file_id, attribution = (
        fake.add_file("Plan"),
        {"author": {"displayName": "Editor"}, "createdTime": NOON},
    )
    assert host.call("list_drive_comments", file=file_id) == "No comments."
    quoted = {"mimeType": "text/html", "value": "R&amp;D"}
    replies = [attribution | {"content": "Done"}, attribution | {"action": "resolve"}]
    fake.comments[file_id] = [
        attribution
        | {"id": "A", "content": "Why?\nAnd when?", "quotedFileContent": quoted}
        | {"assigneeEmailAddress": "a@example.com"},
        attribution | {"id": "B", "content": "Typo", "resolved": True, "replies": replies},
    ]
    lines = [
        'comment A, open, assigned to a@example.com, on "R&D"',
        "  Editor, 2026-03-10T12:00Z: Why?",
        "    And when?",
        "comment B, resolved",
        "  Editor, 2026-03-10T12:00Z: Typo",
        "  Editor, 2026-03-10T12:00Z: Done",
        "  Editor, 2026-03-10T12:00Z [resolve]",
    ]
    assert (
        extract_untrusted_text(host.call("list_drive_comments", file=file_id)).splitlines() == lines
    )
    only_open = host.call("list_drive_comments", file=file_id, open_only=True)
    assert extract_untrusted_text(only_open).splitlines() == lines[:3]


def test_files_are_resources(fake, host):
    doc, image = (
        fake.add_file("Plan", content="text\n"),
        fake.add_file("Logo", "image/png", content=PNG),
    )
    listed = host.run(host.client.list_resources).resources
    assert [(row.uri, row.name) for row in listed] == [
        (f"gdrive:///{doc}", "Plan"),
        (f"gdrive:///{image}", "Logo"),
    ]
    text, blob = (host.run(host.client.read_resource, row.uri).contents[0] for row in listed)
    assert extract_content(text.text) == "text\n"
    assert base64.b64decode(blob.blob) == PNG
