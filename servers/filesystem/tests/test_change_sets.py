"""Changing many files in one call, and undoing it."""

import os
import random
import re
import subprocess
import sys
import time

import pytest

from toolcrib_filesystem import SERVER
from toolcrib_shared.testing import Wire, command_of, connect

CRASHING_REPLACEMENT = """
import os, sys
from toolcrib_shared.files import ChangeSet, Gate, Writer

gate, changes = Gate([sys.argv[1]]), ChangeSet("Rename")
for name in "ab":
    changes.write(gate.resolve(name, write=True), b"new", expected=b"old")
os.replace = lambda *a, replace=os.replace, **k: (replace(*a, **k), os._exit(9))
Writer(gate).apply(changes)
"""


def read_tree(root):
    paths = root.rglob("*")
    return {
        path.relative_to(root).as_posix(): path.is_file() and path.read_bytes() for path in paths
    }


def extract_change_id(result):
    return re.search(r'change_id="(\w+)"', result)[1]


def test_rename_in_56_files_is_one_short_call_and_one_exact_undo(host, create_file, root):
    for number in range(56):
        text = f"from core import old_name\n\nold_name({number}), old_names, éold_name\n"
        codec = ("utf-8", "utf-8-sig", "utf-16")[number % 3]
        text = text.replace("\n", ("\n", "\r\n")[number % 2])
        create_file(f"package/part_{number % 7}/module_{number}.py", text.encode(codec))
    before = read_tree(root)
    arguments = {"pattern": r"\bold_name\b", "replacement": "new_name"}
    assert host.call("replace_in_files", dryRun=True, **arguments).startswith("Would replace 112")
    assert read_tree(root) == before
    result = host.call("replace_in_files", **arguments)
    assert result.startswith("Replaced 112 matches in 56 files.") and len(result) < 3000
    assert "module_55.py 2" in result and "+from core import new_name" in result
    expected = "from core import new_name\r\n\r\nnew_name(5), old_names, éold_name\r\n"
    assert read_tree(root)["package/part_5/module_5.py"] == expected.encode("utf-16")
    assert extract_change_id(host.call("list_changes")) == extract_change_id(result)
    host.call("undo_edit", change_id=extract_change_id(result))
    assert read_tree(root) == before
    assert host.call("list_changes") == "No change can be undone."


@pytest.mark.parametrize(
    ("before", "pattern", "replacement", "after"),
    [
        ("f(a, é)", r"f\((\w), (?P<b>\w)\)", r"g(${b}, $1, \1, \g<b>)", "g(é, a, a, é)"),
        ("a", "a", r"$$1 ${HOME} $x \d \\n", r"$1 ${HOME} $x \d \n"),
        ("ab", "(x)?b", "[$1]", "a[]"),
        ("a\r\nb\nc\r\n", "$", ";", "a;\r\nb;\nc;\r\n"),
        ("a\r\n\r\nb", "^", "# ", "# a\r\n# \r\n# b"),
        ("a\r\nb\r\nc\r\n", r"a\nb", r"x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\r\nb\r\n", "a", r"x\ny", "x\r\ny\r\nb\r\n"),
        ("a\rb\r", "^b$", r"x\ny", "a\rx\ry\r"),
        ("a\r\nb\r\n", r"\r\n", r"\n", "a\nb\n"),
        ("a \r\nb\t\r\n", r"\s+$", "", "a\r\nb\r\n"),
        ("é\n", ".*", "x", "x\n"),
    ],
)
def test_replacement_expands_groups_and_keeps_line_endings(
    host, create_file, before, pattern, replacement, after
):
    path = create_file("a", before)
    host.call("replace_in_files", pattern=pattern, replacement=replacement)
    assert path.read_bytes() == after.encode()


def test_literal_replacement_is_not_expanded_and_a_missing_group_is_rejected(host, create_file):
    path = create_file("a", "f(x)")
    assert "no such group" in host.refusal("replace_in_files", pattern="x", replacement="$1")
    host.call(
        "replace_in_files", pattern="F(x)", replacement=r"$1\n", literal=True, ignore_case=True
    )
    assert path.read_text() == r"$1\n"


def test_replacement_reports_every_file_that_it_skips(root, create_file):
    create_file(".gitignore", "build/\n")
    for name in ("ok", "build/a", ".env", "vendor/a", "hidden", "a.ipynb"):
        create_file(name, "old")
    create_file("a.bin", b"old" + bytes(range(256)))
    create_file("legacy", "old Jiří Dvořák;Plzeň\n".encode("cp1250"))
    before = read_tree(root)
    with connect(SERVER, root, "--read-only-dir", root / "vendor", "--deny", "hidden") as host:
        result = host.call("replace_in_files", pattern="old", replacement="Žofie")
    assert read_tree(root) == before | {"ok": "Žofie".encode()}
    notices = " ".join(line for line in result.splitlines() if line.startswith("["))
    assert all(
        name in notices for name in ("build/", ".env", "vendor/a", "ipynb", "a.bin", "legacy")
    )
    assert "hidden" not in result


def test_replacement_changes_a_hard_linked_file_once(host, create_file, root):
    os.link(create_file("a", "x"), root / "b")
    host.call("replace_in_files", pattern="x", replacement="xx")
    assert read_tree(root) == {"a": b"xx", "b": b"xx"}


def test_moves_create_parents_and_are_undone_together(host, create_file, root):
    for name in ("1.png", "2.png", "3.png"):
        create_file(name, name)
    before = read_tree(root)
    pairs = [("1.png", "2026/01/1.png"), ("2.png", "2026/02/"), ("3.png", "2.png")]
    moves = [{"source": source, "destination": destination} for source, destination in pairs]
    result = host.call("move_files", moves=moves)
    assert {name: content for name, content in read_tree(root).items() if content} == {
        "2026/01/1.png": b"1.png",
        "2026/02/2.png": b"2.png",
        "2.png": b"3.png",
    }
    host.call("undo_edit", change_id=extract_change_id(result))
    assert read_tree(root) == before


@pytest.mark.parametrize(
    ("source", "destination", "message"),
    [
        ("b", "c", "c already exists"),
        ("b", "new/a", "new/a already exists"),
        ("a", "d", "will not exist"),
        ("missing", "d", "does not exist"),
        ("b", "c/d", "not a directory"),
        ("b", ".env", "denied"),
    ],
)
def test_one_invalid_move_prevents_all(host, create_file, root, source, destination, message):
    create_file("a"), create_file("b"), create_file("c")
    before = read_tree(root)
    moves = [
        {"source": "a", "destination": "new/a"},
        {"source": source, "destination": destination},
    ]
    assert message in host.refusal("move_files", moves=moves)
    assert read_tree(root) == before


def test_undo_requires_exactly_one_known_target(host):
    assert "either path or change_id" in host.refusal("undo_edit")
    assert host.get_error_code("undo_edit", change_id="../x") == "unknown_change"


@pytest.mark.linux
def test_next_call_rolls_back_a_crashed_change_and_says_so(host, create_file, root):
    create_file("a", "old"), create_file("b", "old")
    assert subprocess.run([sys.executable, "-c", CRASHING_REPLACEMENT, root]).returncode == 9
    assert (root / "a").read_text() == "new"
    notice, content = host.call("read_text_file", path="a").split("\n")
    assert "(Rename): it was rolled back" in notice and content == "old"
    assert read_tree(root) == {"a": b"old", "b": b"old"}
    assert host.call("read_text_file", path="a") == "old"


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.timeout(1800)
def test_50_kills_during_a_2000_file_change_leave_all_old_or_all_new(host, create_file, root):
    paths = [create_file(f"{number % 20}/{number}", "version 0\n") for number in range(2000)]
    rng, partial_count = random.Random(0), 0
    for version in range(1, 51):
        old, new = paths[0].read_bytes(), b"version %d\n" % version
        trigger = rng.choice(paths)
        arguments = {"pattern": r"\d+", "replacement": str(version)}
        with Wire(command_of(SERVER, root)) as wire:
            wire.send_request("tools/call", name="replace_in_files", arguments=arguments)
            # Half of the kills come while new content is staged, and half while it is renamed.
            while trigger.read_bytes() == old:
                if version % 2 and any(trigger.parent.glob(".toolcrib-*")):
                    break
                time.sleep(0.001)
            wire.process.kill()
            wire.process.wait()
        partial_count += len({path.read_bytes() for path in paths}) > 1
        host.call("list_allowed_directories")
        contents = [content for content in read_tree(root).values() if content is not False]
        assert contents in ([old] * 2000, [new] * 2000)
    assert partial_count > 5
