"""Masking, outbound secrets, deny rules and the private source."""

import re

import pytest

from toolcrib_drive import SERVER
from toolcrib_shared.testing import SAMPLE_SECRETS, SAMPLE_SECRETS_TEXT, assert_no_secret_leaks
from toolcrib_shared.testing.document_samples import build_workbook

from .fake.store import NOON, SHEET
from .samples import extract_content, extract_ids

TOKEN = next(text for text in SAMPLE_SECRETS.values() if text.startswith("gh"))


def test_no_reading_tool_leaks_a_secret(fake, serve):
    doc = fake.add_file(
        TOKEN, content=f"# {TOKEN}\n{SAMPLE_SECRETS_TEXT}", description=SAMPLE_SECRETS_TEXT
    )
    text = fake.add_file("a.txt", "text/plain", content=SAMPLE_SECRETS_TEXT)
    rows = [[SAMPLE_SECRETS_TEXT], *([line] for line in SAMPLE_SECRETS_TEXT.splitlines())]
    sheet = fake.add_file("Keys", SHEET, content=build_workbook({"S": rows}))
    comment = {"id": "A", "content": SAMPLE_SECRETS_TEXT, "createdTime": NOON}
    fake.comments[doc] = [comment | {"quotedFileContent": {"value": SAMPLE_SECRETS_TEXT}}]
    calls = [
        ("search_drive", {}),
        ("list_drive_folder", {"folder": "root"}),
        *(("read_drive_file", {"file": file}) for file in (doc, text, sheet)),
        *(("read_drive_file", {"file": sheet, "range": f"A{n}"}) for n in range(1, len(rows) + 1)),
        ("get_drive_file_info", {"file": doc}),
        ("list_drive_comments", {"file": doc}),
    ]
    assert_no_secret_leaks(serve("--max-chars", 1500), calls)


def test_write_of_a_secret_or_a_mask_is_rejected(fake, writer):
    file_id = fake.add_file("Notes", content=TOKEN)
    mask = re.search(r"\[secret:\S+\]", writer.call("read_drive_file", file=file_id))[0]
    for text, code in [(TOKEN, "outbound_secret"), (mask, "secret_mask")]:
        for tool, arguments in [
            ("create_drive_file", {"name": "A", "type": "doc", "content": f"a\n{text}"}),
            ("create_drive_file", {"name": text, "type": "folder"}),
            ("move_drive_file", {"file": file_id, "name": text}),
            ("add_drive_comment", {"file": file_id, "text": text}),
        ]:
            assert writer.get_error_code(tool, **arguments) == code
    assert {name for name, _ in fake.requests} == {"files.get", "files.export"}


@pytest.mark.parametrize(("folder_name", "name"), [("App", ".env"), (".ssh", "config")])
def test_default_deny_rules_apply_until_allow_overrides_them(
    fake, serve, writer, folder_name, name
):
    folder = fake.add_folder(folder_name)
    file_id = fake.add_file(name, "text/plain", folder, "value\n")
    for tool, arguments in [
        ("read_drive_file", {"file": file_id}),
        ("read_drive_file", {"file": fake.add_shortcut(file_id)}),
        ("move_drive_file", {"file": file_id, "name": "a.txt", "folder": "root"}),
        ("create_drive_file", {"name": name, "type": "file", "folder": folder}),
    ]:
        assert "denied by default" in writer.refusal(tool, **arguments)
    assert extract_ids(writer.call("search_drive", query="value")) == []
    permissive = serve("--allow", f"**/{folder_name}/{name}")
    assert extract_content(permissive.call("read_drive_file", file=file_id)) == "value\n"


def test_deny_hides_a_folder_and_its_files(fake, serve):
    folder = fake.add_folder("Salaries")
    hidden, visible = fake.add_file("Plan", parent=folder), fake.add_file("Plan")
    host = serve("--deny", "Salaries")
    assert extract_ids(host.call("search_drive")) == [visible]
    assert extract_ids(host.call("list_drive_folder", folder="root")) == [visible]
    assert "No file" in host.refusal("read_drive_file", file=hidden)


def test_drive_is_declared_as_a_private_source():
    assert SERVER.private_source == "your Google Drive"


@pytest.mark.parametrize(("folder_name", "is_rejected"), [(".kube", True), ("Reports", False)])
def test_folder_is_not_renamed_if_that_could_expose_a_denied_file(
    fake, writer, folder_name, is_rejected
):
    folder = fake.add_folder(folder_name)
    fake.add_file("config", "text/plain", folder, "value\n")
    assert writer.result("move_drive_file", file=folder, name="Other").is_error is is_rejected
