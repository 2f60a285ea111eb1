"""Saved versions, and what a crash or a full disk leaves."""

import hashlib
import json
import os
import subprocess
import sys
import time

import pytest

from toolcrib_filesystem import SERVER
from toolcrib_shared.files.changes.undo import history
from toolcrib_shared.testing import Wire, command_of, connect

# The real writer, which exits without cleanup after its Nth disk operation.
CRASHING_WRITER = """
import os, sys
from toolcrib_shared.files import Gate
from toolcrib_shared.files import Writer
from toolcrib_shared.files.changes import atomic_write

root, fatal_step = sys.argv[1], int(sys.argv[2])
steps = 0

def count_step():
    global steps
    steps += 1
    if steps == fatal_step:
        os._exit(9)

def overwrite_in_two_steps(directory, name, content, overwrite=atomic_write.overwrite_in_place):
    os.write(directory.open(name, os.O_WRONLY), content[: len(content) // 2])
    count_step()
    overwrite(directory, name, content)

atomic_write.overwrite_in_place = overwrite_in_two_steps
for name in ("fsync", "replace"):
    setattr(os, name, lambda *a, real=getattr(os, name), **k: (real(*a, **k), count_step()))
gate = Gate([root])
Writer(gate).change(gate.resolve("a", write=True), lambda old: b"new" * 1000)
"""


def test_repeated_undo_reverts_every_change(host, root):
    path = root / "a"
    host.call("write_file", path="a", content="one")
    host.call("write_file", path="a", content="two")
    host.call("edit_file", path="a", edits=[{"oldText": "two", "newText": "three"}])
    host.call("delete_file", path="a")
    for expected in ("three", "two", "one"):
        host.call("undo_edit", path="a")
        assert path.read_text() == expected
    assert "Removed a" in host.call("undo_edit", path="a")
    assert not path.exists()
    assert "no saved version" in host.refusal("undo_edit", path="a")


def test_undo_is_rejected_after_an_external_change(host, create_file):
    path = create_file("a", "one")
    host.call("write_file", path="a", content="two")
    path.write_text("theirs")
    assert "a changed afterwards" in host.refusal("undo_edit", path="a")
    assert path.read_text() == "theirs"


@pytest.mark.linux
def test_versions_are_private_and_restore_the_mode(host, create_file, home):
    path = create_file("a")
    path.chmod(0o750)
    host.call("delete_file", path="a")
    (record,) = home.glob("toolcrib/state/changes/*.change")
    assert (record.stat().st_mode & 0o777, record.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    host.call("undo_edit", path="a")
    assert path.stat().st_mode & 0o777 == 0o750


def test_format_1_still_opens(host, create_file, home):
    path = create_file("a", "new")
    directory = hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).hexdigest()[:32]
    header = {"format": 1, "path": str(path), "existed": True, "mode": 420}
    header["after"] = hashlib.sha256(b"new").hexdigest()
    record = home / "toolcrib/state/history" / directory / "01798911000000000000.version"
    record.parent.mkdir(parents=True)
    record.write_bytes(json.dumps(header).encode() + b"\nold\nlines")
    host.call("undo_edit", path="a")
    assert path.read_bytes() == b"old\nlines"


def test_expired_and_excess_versions_are_evicted(root, create_file, home, monkeypatch):
    monkeypatch.setattr(history, "MAX_TOTAL_BYTES", 5000)
    monkeypatch.setattr(history, "_PRUNE_INTERVAL_BYTES", 0)
    with connect(SERVER, root) as host:
        for letter in "abcdefghij":
            host.call("write_file", path="a", content=letter * 1000)
        records = sorted(home.glob("toolcrib/state/changes/*.change"))
        assert 3000 < sum(record.stat().st_size for record in records) <= 5000
        expired_time = time.time() - history.MAX_AGE_SECONDS - 60
        os.utime(records[-1], (expired_time, expired_time))
        host.call("write_file", path="b", content="")
    assert not records[-1].exists() and records[-2].exists()


@pytest.mark.parametrize("tool", [("write_file", {"content": "new"}), ("delete_file", {})])
def test_write_is_rejected_if_the_undo_record_cannot_be_saved(host, create_file, home, tool):
    (home / "toolcrib/state").mkdir(parents=True)
    (home / "toolcrib/state/changes").touch()
    path = create_file("a", "old")
    assert "TOOLCRIB_HOME" in host.refusal(tool[0], path="a", **tool[1])
    assert path.read_text() == "old"


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("fatal_step", [1, 2, 3, 4])
def test_killed_write_leaves_a_recoverable_version(host, create_file, root, linked, fatal_step):
    old, new = b"old" * 5000, b"new" * 1000
    path = create_file("a", old)
    if linked:
        os.link(path, root / "twin")
    process = subprocess.run([sys.executable, "-c", CRASHING_WRITER, root, str(fatal_step)])
    assert process.returncode == 9
    is_written_in_place = linked or os.name == "nt"
    assert is_written_in_place or path.read_bytes() in (old, new)
    host.result("undo_edit", path="a")  # Either the recovery or the undo restores it.
    assert path.read_bytes() == old
    host.call("write_file", path="a", content="next")
    assert set(os.listdir(root)) <= {"a", "twin"}


@pytest.mark.linux
@pytest.mark.parametrize("method", ["rename", "in place", "append"])
def test_write_over_the_file_size_limit_loses_nothing(root, create_file, method):
    import resource

    path = create_file("a", "old")
    if method == "in place":
        os.link(path, root / "twin")
    # Bytecode truncated by the limit would break every later run.
    with Wire(command_of(SERVER, root), env={"PYTHONDONTWRITEBYTECODE": "1"}) as wire:
        resource.prlimit(wire.process.pid, resource.RLIMIT_FSIZE, (5000, 5000))
        assert wire.call("write_file", path="a", content="x" * 9000, append=method == "append")[
            "isError"
        ]
        assert path.read_text() == "old"
        assert not wire.call("write_file", path="a", content="fits")["isError"]


@pytest.mark.linux
def test_undo_does_not_cross_projects_that_are_mounted_at_the_same_path(root, create_file):
    notes = create_file("a/notes.txt", "from a")
    create_file("b/other.txt"), (root / "data").mkdir()
    script = 'mount --bind "$0" data && exec "$@"'
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    if subprocess.run([*unshare, "a", "true"], cwd=root).returncode:
        pytest.skip("needs a mount namespace")

    def call_in_project(project, tool):
        with Wire([*unshare, project, *command_of(SERVER, "data")], cwd=root) as wire:
            return wire.call(tool, path="notes.txt")

    assert not call_in_project("a", "delete_file")["isError"]
    assert call_in_project("b", "undo_edit")["isError"]
    assert os.listdir(root / "b") == ["other.txt"]
    assert not call_in_project("a", "undo_edit")["isError"]
    assert notes.read_text() == "from a"


@pytest.mark.parametrize("is_directory_modified_since", [True, False])
def test_format_1_deletion_opens_only_where_it_can_have_happened(
    host, root, home, is_directory_modified_since
):
    path = root.resolve() / "a"
    directory = hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()[:32]
    serial = time.time_ns() + (-1 if is_directory_modified_since else 1) * 10**11
    header = {"format": 1, "path": str(path), "existed": True, "mode": 420, "after": None}
    record = home / "toolcrib/state/history" / directory / f"{serial:020}.version"
    record.parent.mkdir(parents=True)
    record.write_bytes(json.dumps(header).encode() + b"\nold")
    host.result("undo_edit", path="a")
    assert path.exists() == is_directory_modified_since != record.exists()
