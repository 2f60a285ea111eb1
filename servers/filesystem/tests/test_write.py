import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from toolcrib_filesystem import SERVER
from toolcrib_shared.testing import Wire, command_of, connect


def build_edits(*pairs):
    return [{"oldText": old, "newText": new} for old, new in pairs]


def test_edit_returns_a_short_diff(host, create_file):
    path = create_file("a.py", "".join(f"line {n}\n" for n in range(1, 100)))
    diff = "a.py:\n@@ -50,1 +50,1 @@\n line 49\n-line 50\n+fifty\n line 51"
    change = build_edits(("line 50", "fifty"))
    assert host.call("edit_file", path=path, edits=change, dryRun=True) == f"Would edit {diff}"
    assert host.call("edit_file", path=path, edits=change) == f"Edited {diff}"
    assert "fifty" in path.read_text()


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_writes_keep_encoding_bom_and_endings(host, create_file, codec, ending):
    def encode_text(text):
        bom = "\ufeff" if codec == "utf-16-be" else ""
        return (bom + text).replace("\n", ending).encode(codec)

    path = create_file("a.txt", encode_text("Un café très chaud\nà côté\nfin\n"))
    host.call("edit_file", path=path, edits=build_edits(("chaud\nà côté", "froid\nà l'été")))
    host.call("write_file", path=path, content="après\n", append=True)
    assert path.read_bytes() == encode_text("Un café très froid\nà l'été\nfin\naprès\n")
    host.call("write_file", path=path, content="déjà\nvu\n")
    assert path.read_bytes() == encode_text("déjà\nvu\n")


def test_unencodable_character_is_rejected(host, create_file):
    before = "Un café très chaud à côté\n".encode("cp1252")
    path = create_file("a.txt", before)
    assert "cannot encode '🙂'" in host.refusal(
        "edit_file", path=path, edits=build_edits(("Un", "🙂"))
    )
    assert path.read_bytes() == before
    host.call("write_file", path=path, content="🙂", encoding="utf-8")
    assert path.read_bytes() == "🙂".encode()


@pytest.mark.parametrize(
    "before", [b"one" + bytes(range(256)), "one é\n".encode() + b"x\n" * 150_000 + b"\xe9"], ids=len
)
def test_file_that_does_not_round_trip_is_not_edited(host, create_file, before):
    path = create_file("a", before)
    message = host.refusal("edit_file", path=path, edits=build_edits(("one", "two")))
    assert ("binary" if b"\0" in before else "not valid utf-8") in message
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("return", "matches more than once, at lines 2, 4"),
        ("", "empty"),
        (
            "def two():\n    return 2",
            "line 3, which differs only in tabs or spaces:\ndef two():\n\t",
        ),
        ("def tow():", "nearest text starts at line 3:\ndef two():"),
    ],
)
def test_failed_edit_changes_nothing_and_reports_the_cause(host, create_file, old, message):
    before = "def one():\n\treturn 1\ndef two():\n\treturn 2\n"
    path = create_file("a.py", before)
    message = host.refusal("edit_file", path=path, edits=build_edits(("one", "uno"), (old, "x")))
    assert "Edit 2" in message and message in message
    assert path.read_text() == before


def test_replace_all(host, create_file):
    path = create_file("a", "x x x")
    host.call(
        "edit_file", path=path, edits=[{"oldText": "x", "newText": "xy", "replace_all": True}]
    )
    assert path.read_text() == "xy xy xy"


def test_concurrent_edits_are_all_applied(host, create_file):
    path = create_file("a", "".join(f"<{n}>\n" for n in range(12)))
    host.at_once(
        ("edit_file", {"path": "a", "edits": build_edits((f"<{n}>", "done"))}) for n in range(12)
    )
    assert path.read_text() == "done\n" * 12


def test_edits_from_several_processes_are_all_applied(root, create_file):
    path = create_file("a", "".join(f"<{n}>\n" for n in range(90)))

    def edit_partition(start):
        with Wire(command_of(SERVER, root)) as wire:
            for n in range(start, 90, 3):
                wire.call("edit_file", path="a", edits=build_edits((f"<{n}>", "done")))

    with ThreadPoolExecutor() as pool:
        list(pool.map(edit_partition, range(3)))
    assert path.read_text() == "done\n" * 90


@pytest.mark.linux
@pytest.mark.parametrize("linked", [False, True])
def test_mode_owner_and_links_survive(host, create_file, root, linked):
    path = create_file("a.sh", "old")
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    path.chmod(0o751)
    if linked:
        os.link(path, root / "twin")
    (root / "link").symlink_to("a.sh")
    before = path.stat()
    host.call("edit_file", path="link", edits=build_edits(("old", "newer")))
    after = path.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )
    assert (root / "link").is_symlink()
    assert (root / ("twin" if linked else "a.sh")).read_text() == "newer"


def test_append_keeps_the_inode_that_a_logger_has_open(host, create_file):
    path = create_file("a.log", "")
    with path.open("a") as logger:
        host.call("write_file", path=path, content="ours ", append=True)
        logger.write("theirs")
    assert path.read_text() == "ours theirs"


def test_missing_parents_are_created(host, root):
    assert host.call("write_file", path="a/b/c.txt", content="x") == "Created a/b/c.txt (1 B)."
    host.call("create_directory", path="d/e")
    assert (root / "a/b/c.txt").read_text() == "x" and (root / "d/e").is_dir()
    assert "not a directory" in host.refusal("create_directory", path="a/b/c.txt/d")


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_overwrite_requires_the_flag_and_can_be_undone(host, create_file, tool):
    source, destination = create_file("a", "new"), create_file("b", "old")
    assert "already exists" in host.refusal(tool, source="a", destination="b")
    host.call(tool, source="a", destination="b", overwrite=True)
    assert destination.read_text() == "new" and source.exists() is (tool == "copy_file")
    host.call("undo_edit", path="b")
    assert destination.read_text() == "old"


@pytest.mark.linux
@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_directory_is_transferred_with_modes_and_symlinks(host, create_file, root, tool):
    create_file("a/sub/run.sh").chmod(0o755)
    (root / "a/link").symlink_to("sub/run.sh")
    assert "inside it" in host.refusal(tool, source="a", destination="a/sub/b")
    host.call(tool, source="a", destination="new/b")
    assert (root / "new/b/link").readlink().as_posix() == "sub/run.sh"
    assert (root / "new/b/sub/run.sh").stat().st_mode & 0o777 == 0o755
    assert os.listdir(root / "new") == ["b"]


def test_directory_deletion_requires_recursive_and_uses_the_trash(host, create_file, root, home):
    create_file("a/b.txt", "kept")
    assert "recursive=true" in host.refusal("delete_file", path="a")
    host.call("delete_file", path="a", recursive=True)
    assert not (root / "a").exists()
    assert [path.read_text() for path in home.glob("toolcrib/state/trash/*/a/b.txt")] == ["kept"]
    assert "cannot be removed" in host.refusal("delete_file", path=".", recursive=True)


@pytest.mark.linux
def test_system_trash_is_the_default(root, create_file, home):
    create_file("a.txt", "kept")
    with Wire(command_of(SERVER, root), env={"TOOLCRIB_HOME": ""}) as wire:
        result = wire.call("delete_file", path="a.txt")
    assert "/.local/share/Trash/files/a.txt" in result["content"][0]["text"]
    assert (home / ".local/share/Trash/files/a.txt").read_text() == "kept"


@pytest.mark.linux
def test_deleting_a_symlink_leaves_its_target(host, create_file, root):
    (root / "link").symlink_to(create_file("a"))
    host.call("delete_file", path="link")
    assert os.listdir(root) == ["a"]


@pytest.mark.parametrize("append", [False, True])
def test_new_characters_under_a_guessed_encoding_require_confirmation(host, create_file, append):
    before = "Jiří Dvořák;Plzeň\n".encode("cp1250")
    path = create_file("a.csv", before)
    arguments = {"path": "a.csv", "content": "Žofie\n", "append": append}
    assert host.get_error_code("write_file", **arguments) == "encoding_guess"
    assert path.read_bytes() == before
    host.call("write_file", encoding="cp1250", **arguments)
    assert path.read_bytes() == (before if append else b"") + "Žofie\n".encode("cp1250")


def test_append_uses_the_encoding_of_text_that_follows_a_long_ascii_prefix(host, create_file):
    before = b"plain\n" * 100_000 + "Jiří Dvořák;Plzeň\n".encode("cp1250")
    path = create_file("a.log", before)
    host.call("write_file", path="a.log", content="Jiří\n", append=True)
    assert path.read_bytes() == before + "Jiří\n".encode("cp1250")


def test_edit_keeps_utf_8_whose_first_character_spans_the_sample_boundary(host, create_file):
    text = "x" * 199_999 + "ü old\n"
    path = create_file("a", text)
    host.call("edit_file", path="a", edits=build_edits(("old", "für")))
    assert path.read_bytes() == text.replace("old", "für").encode()


@pytest.mark.linux
def test_overwriting_move_keeps_the_mode_of_a_source_of_any_size(host, create_file):
    source, destination = create_file("a"), create_file("b")
    os.truncate(source, 101_000_000)
    source.chmod(0o700)
    host.call("move_file", source="a", destination="b", overwrite=True)
    assert (destination.stat().st_mode & 0o777, destination.stat().st_size) == (0o700, 101_000_000)


def test_deletion_returns_the_location_in_the_trash(host, create_file):
    create_file("a/b.txt", "kept"), create_file("a/.toolcrib-0badc0de.tmp")
    location = re.search(r"\((.*)\)", host.call("delete_file", path="a", recursive=True))[1]
    assert Path(location, "b.txt").read_text() == "kept"


def test_trash_error_of_any_type_leaves_the_file_and_no_undo_record(root, create_file, monkeypatch):
    def raise_com_error(path):
        raise RuntimeError("OLE error 0x80270027")

    monkeypatch.delenv("TOOLCRIB_HOME")
    monkeypatch.setattr("send2trash.send2trash", raise_com_error)
    path = create_file("a")
    with connect(SERVER, root) as host:
        assert "Nothing was deleted" in host.refusal("delete_file", path="a")
        assert path.exists() and host.call("list_changes") == "No change can be undone."


def test_check_fails_on_an_unwritable_state_directory_unless_read_only(root, home):
    (home / "toolcrib").mkdir(exist_ok=True)
    (home / "toolcrib/state").touch()
    command = command_of(SERVER, root, "--check")
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1 and "TOOLCRIB_HOME" in process.stdout + process.stderr
    assert subprocess.run([*command, "--read-only"], capture_output=True).returncode == 0
