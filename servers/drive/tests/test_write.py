import asyncio

import pytest

from toolcrib_drive import SERVER
from toolcrib_shared import ToolError
from toolcrib_shared.testing import connect

from .fake import DROP_AFTER_WRITE, READ_SCOPE, WRITE_SCOPE, ApiError
from .fake.store import DOC, FOLDER, MY_DRIVE
from .samples import extract_content, extract_ids

WRITE_TOOLS = {"create_drive_file", "move_drive_file", "add_drive_comment", "trash_drive_file"}


@pytest.mark.parametrize(
    ("flags", "scope"),
    [
        ([], READ_SCOPE),
        (["--allow-write"], WRITE_SCOPE),
        (["--allow-write", "--read-only"], READ_SCOPE),
    ],
)
def test_tools_and_scope_follow_the_flag(fake, serve, flags, scope):
    host = serve(*flags)
    assert WRITE_TOOLS & set(host.tools()) == (WRITE_TOOLS if scope == WRITE_SCOPE else set())
    host.call("search_drive")
    assert list(fake.tokens.values()) == [scope]


def test_domain_layer_rejects_write_without_the_flag(fake, tmp_path):
    async def trash_file(file_id):
        arguments = map(str, fake.write_login(tmp_path / "login.json"))
        drive = SERVER.start(SERVER.settings.parse(list(arguments), {}))
        try:
            await drive.writer.trash_file(file_id)
        finally:
            await drive.close()

    with pytest.raises(ToolError, match="read-only"):
        asyncio.run(trash_file(fake.add_file("Plan")))
    assert fake.list_requests("files.update") == []


def test_a_read_only_login_says_how_to_write_and_needs_no_restart(fake, tmp_path):
    with connect(
        SERVER, *fake.write_login(tmp_path / "login.json", [READ_SCOPE]), "--allow-write"
    ) as host:
        host.call("search_drive")
        assert "--allow-write" in host.refusal("create_drive_file", name="A", type="doc")
        fake.write_login(tmp_path / "login.json")
        host.call("create_drive_file", name="A", type="doc")


def test_a_doc_is_made_from_markdown_in_a_new_folder_of_a_shared_drive(fake, writer):
    drive = fake.add_shared_drive("Sales")
    (folder,) = extract_ids(
        writer.call("create_drive_file", name="Plans", type="folder", folder=drive)
    )
    new = {"name": "Plan", "type": "doc", "content": "# Größe\n", "folder": folder}
    (doc,) = extract_ids(writer.call("create_drive_file", **new))
    assert (fake.files[folder]["mimeType"], fake.files[folder]["parents"]) == (FOLDER, [drive])
    assert (fake.files[doc]["mimeType"], fake.files[doc]["parents"]) == (DOC, [folder])
    assert extract_content(writer.call("read_drive_file", file=doc)) == "# Größe\n"


@pytest.mark.parametrize(
    ("name", "content", "mime_type"),
    [
        ("a.csv", "a,b\r\nFrom é\r\n\r\n", "text/csv"),
        ("a.json", "\n\n{}\r", "application/json"),
        ("a.pdf", "--====\nnot a PDF", "text/plain"),
        ('it\'s "empty"', "", "text/plain"),
    ],
)
def test_created_file_has_the_exact_content(fake, writer, name, content, mime_type):
    (file_id,) = extract_ids(
        writer.call("create_drive_file", name=name, type="file", content=content)
    )
    assert fake.contents[file_id] == content.encode()
    assert (fake.files[file_id]["name"], fake.files[file_id]["mimeType"]) == (name, mime_type)


@pytest.mark.parametrize(
    ("fault", "message", "created_count"),
    [
        (DROP_AFTER_WRITE, "may or may not have been applied", 1),
        (ApiError(503, "backendError"), "may or may not have been applied", 0),
        (ApiError(403, "userRateLimitExceeded"), "rate limit", 0),
        (ApiError(401, "authError"), "rejected the login", 0),
    ],
)
def test_create_is_never_retried(fake, writer, fault, message, created_count):
    writer.call("search_drive")  # So that the create reuses a connection.
    fake.faults["files.create"] = [fault]
    assert message in writer.refusal("create_drive_file", name="A", type="doc", content="a")
    assert len(fake.list_requests("files.create")) == 1
    assert len(extract_ids(writer.call("search_drive"))) == created_count


def test_move_and_rename_report_previous_values(fake, writer):
    file_id, folder = fake.add_file("Draft"), fake.add_folder("Done")
    result = writer.call("move_drive_file", file=file_id, folder=folder, name="Final")
    assert (fake.files[file_id]["name"], fake.files[file_id]["parents"]) == ("Final", [folder])
    assert f"old name: Draft\nold folder: id={MY_DRIVE}\n" in result
    assert "old" not in writer.call("move_drive_file", file=file_id, folder=folder)
    writer.call("move_drive_file", file=file_id, folder="root")
    assert fake.files[file_id]["parents"] == [MY_DRIVE]


def test_a_renamed_folder_shows_its_new_name_at_once(fake, writer):
    folder = fake.add_folder("Old")
    file_id = fake.add_file("Plan", parent=folder)
    writer.call("get_drive_file_info", file=file_id)
    writer.call("move_drive_file", file=folder, name="New")
    assert "in: My Drive / New" in writer.call("get_drive_file_info", file=file_id)


def test_trashing_a_shortcut_leaves_its_target(fake, writer):
    target = fake.add_file("Plan")
    shortcut = fake.add_shortcut(target)
    assert "Shortcut | shortcut, in the trash" in writer.call("trash_drive_file", file=shortcut)
    assert (fake.files[shortcut]["trashed"], fake.files[target]["trashed"]) == (True, False)


def test_add_comment_creates_thread_and_reply(fake, writer):
    file_id = fake.add_file("Plan")
    result = writer.call("add_drive_comment", file=file_id, text="Why?")
    (thread,) = fake.comments[file_id]
    assert result == f"Added comment {thread['id']}."
    writer.call("add_drive_comment", file=file_id, text="Because.", reply_to=thread["id"])
    assert (thread["content"], thread["replies"][0]["content"]) == ("Why?", "Because.")
    assert "not found" in writer.refusal(
        "add_drive_comment", file=file_id, text="A", reply_to="none"
    )


def test_invalid_writes_are_rejected_before_sending(fake, writer):
    file_id, trashed_folder = fake.add_file("Plan"), fake.add_folder("Old", trashed=True)
    for tool, arguments, message in [
        ("create_drive_file", {"name": " ", "type": "doc"}, "name is empty"),
        ("create_drive_file", {"name": "A", "type": "folder", "content": "a"}, "no content"),
        ("create_drive_file", {"name": "A", "type": "file", "content": "é" * 2_500_001}, "5.0 MB"),
        (
            "create_drive_file",
            {"name": "A", "type": "doc", "folder": trashed_folder},
            "in the trash",
        ),
        ("move_drive_file", {"file": file_id}, "Pass folder"),
        ("move_drive_file", {"file": file_id, "folder": file_id}, "not a folder"),
        ("add_drive_comment", {"file": file_id, "text": "\n"}, "text is empty"),
        ("add_drive_comment", {"file": file_id, "text": "A", "reply_to": ".."}, "id of a comment"),
    ]:
        assert message in writer.refusal(tool, **arguments)
    assert {name for name, _ in fake.requests} == {"files.get"}
