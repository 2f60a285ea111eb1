"""Moves of folders and attachments, and references outside Markdown."""

import json
import os
import time

import pytest

from toolcrib_notes import SERVER
from toolcrib_shared.testing import Wire, command_of, connect

from .vault_files import build_canvas, get_change_id, read_tree

BASE = """filters:
  and:
    - file.inFolder("{folder}")  # keep
    - '!file.hasLink("{name}")'
    - "file.path != \\"{folder}/{name}.md\\""
    - up == "[[{name}]]" || file.name == '{name}'
    - status == "Old"
"""


def test_move_rewrites_canvases_bases_and_settings(add_file, apply_change):
    def build_files(name):
        canvas = build_canvas(
            {"type": "file", "file": f"Days/{name}.md", "subpath": "#H"},
            {"type": "text", "text": "```\n[[Old]]"},
            {"type": "text", "text": f'é "[[{name}|x]]"\n`[[Old]]`'},
        )
        base = BASE.format(folder="Days", name=name)
        return {
            f"Days/{name}.md": "# H\n",
            "Map.canvas": canvas,
            "View.base": base,
            "Inline.md": f"```base\n{base}```\n"
            f"> [!note]\n> ```base\n> filters: file.hasLink('{name}')\n> ```\n",
            ".obsidian/daily-notes.json": f'{{"folder":"Days",\n  "template": "Days/{name}"}}',
            ".obsidian/bookmarks.json": json.dumps(
                {"items": [{"path": f"Days/{name}.md", "title": "Old"}]}
            ),
        }

    for path, content in build_files("Old").items():
        add_file(path, content)
    result, files = apply_change("move_note", path="Old", new_path="Days/New")
    assert files == build_files("New")
    assert "Rewrote 13 links in 5 files" in result


def test_move_quotes_a_new_name_for_yaml_and_for_the_expression(host, add_file):
    add_file("Old.md"), add_file("a.md", "[[Old]]")
    add_file("View.base", "filters: file.hasLink('Old')\n")
    host.call("move_note", path="Old", new_path="It's a, {b}")
    assert host.call("query_base", path="View") == "View Table, 1 row\na.md"


def test_folder_move_keeps_every_link_and_moves_dot_files(add_file, apply_change):
    add_file("A/One.md", "[[Two]] [t](Sub/Two.md) [h](../Home.md) ![](p.png) ![](./.x/q.png)")
    add_file("A/Sub/Two.md", "[[A/One]]"), add_file("A/p.png", "png"), add_file("A/.x/q.png", "q")
    (
        add_file("Home.md", "[[A/Sub/Two#H|t]] [o](A/One.md) ![[p.png]] [[AB/One]]"),
        add_file("AB/One.md"),
    )
    add_file("V.base", 'filters: file.inFolder("A/Sub") || file.folder == "AB"\n')
    add_file(".obsidian/app.json", '{"attachmentFolderPath": "A", "userIgnoreFilters": ["A/Sub/"]}')
    result, files = apply_change("move_note", path="A", new_path="X/B")
    assert result.startswith("Moved the folder A (3 files) to X/B.")
    assert files == {
        "X/B/One.md": "[[Two]] [t](Sub/Two.md) [h](../../Home.md) ![](p.png) ![](./.x/q.png)",
        "X/B/Sub/Two.md": "[[X/B/One]]",
        "X/B/p.png": "png",
        "X/B/.x/q.png": "q",
        "Home.md": "[[X/B/Sub/Two#H|t]] [o](X/B/One.md) ![[p.png]] [[AB/One]]",
        "AB/One.md": "text\n",
        "V.base": 'filters: file.inFolder("X/B/Sub") || file.folder == "AB"\n',
        ".obsidian/app.json": '{"attachmentFolderPath": "X/B", "userIgnoreFilters": ["X/B/Sub/"]}',
    }


@pytest.mark.parametrize(
    ("path", "new_path", "expected"),
    [
        ("A/", "Archive", "Archive/A/x.md"),
        ("A/", "New/", "New/A/x.md"),
        ("a/", "a", "a/x.md"),
        ("Archive/Old", "/", "Old/y.md"),
        ("A", "B", "B.md"),
    ],
)
def test_folder_move_resolves_its_arguments(host, add_file, vault, path, new_path, expected):
    add_file("A/x.md"), add_file("A.md"), add_file("Archive/Old/y.md")
    host.call("move_note", path=path, new_path=new_path)
    assert expected in read_tree(vault)


@pytest.mark.parametrize("new_path", ["A", "A/Sub/", "A/Sub/B", "Taken/", "../out", ".trash/"])
def test_rejected_folder_move_changes_nothing(host, add_file, vault, new_path):
    add_file("A/x.md"), add_file("A/Sub/y.md"), add_file("Taken/A/x.md")
    before = read_tree(vault)
    host.refusal("move_note", path="A/", new_path=new_path)
    assert read_tree(vault) == before


def test_folder_move_leaves_private_notes_in_place(add_file, vault):
    (
        add_file("Work/a.md"),
        add_file("Work/HR/b.md"),
        add_file("Work/c.md", "---\nprivate: true\n---\n"),
    )
    add_file(".obsidian/daily-notes.json", settings := '{"folder": "Work/HR"}')
    with connect(SERVER, vault, "--private", "Work/HR") as host:
        assert host.call("move_note", path="Work", new_path="Job").startswith(
            "Moved the folder Work (1 file)"
        )
    files = read_tree(vault)
    assert files.pop(".obsidian/daily-notes.json").decode() == settings
    assert set(files) == {"Job/a.md", "Work/HR/b.md", "Work/c.md"}


@pytest.mark.parametrize("path", ["B/a.md", "Source.md"])
def test_undo_rejects_a_change_to_a_note_that_became_private(host, add_file, vault, path):
    add_file("A/a.md"), add_file("Source.md", "[[A/a]]")
    change_id = get_change_id(host.call("move_note", path="A/", new_path="B"))
    add_file(path, "---\nprivate: true\n---\n")
    before = read_tree(vault)
    error = host.refusal("undo_edit", change_id=change_id)
    assert error == host.refusal("undo_edit", change_id="0000").replace("0000", change_id)
    assert read_tree(vault) == before


def test_attachment_move_keeps_its_type_and_embeds(host, add_file, apply_change):
    (
        add_file("img/Pasted 1.png", b"\x89PNG"),
        add_file("a.md", "![[Pasted 1.png|90]] ![x](img/Pasted%201.png)"),
    )
    add_file("c.canvas", build_canvas({"type": "group", "background": "img/Pasted 1.png"}))
    _, files = apply_change("move_note", path="Pasted 1.png", new_path="Media/Chart v1.2")
    assert files["a.md"] == "![[Chart v1.2.png|90]] ![x](Media/Chart%20v1.2.png)"
    assert '"Media/Chart v1.2.png"' in files["c.canvas"]
    assert "keep the file type" in host.refusal("move_note", path="Pasted 1.png", new_path="x.md")
    assert "keep the file type" in host.refusal("move_note", path="a", new_path="a.txt")


def test_move_reports_the_unresolved_links_that_it_captures(add_file, apply_change):
    add_file("Kyoto.md"), add_file("Trip.md", "[[Kyoto]] in [[Japan]]")
    result, files = apply_change("move_note", path="Kyoto", new_path="Japan")
    assert "1 link that had no target will now resolve: Trip.md (Japan)" in result
    assert files["Trip.md"] == "[[Japan]] in [[Japan]]"


def test_move_updates_links_to_a_heading_that_contains_the_moved_link(add_file, apply_change):
    add_file("Old.md"), add_file("a.md", "## About [[Old]]\n"), add_file("b.md", "[[a#About Old]]")
    assert apply_change("move_note", path="Old", new_path="New")[1]["b.md"] == "[[a#About New]]"


def test_folder_move_reports_a_partial_path_in_a_base(add_file, apply_change):
    add_file("Top/Days/a.md"), add_file("V.base", base := 'filters: file.path.contains("/Days")')
    result, files = apply_change("move_note", path="Top/Days", new_path="Top/Journal")
    assert 'Check "/Days" in V.base' in result and files["V.base"] == base


def test_move_reports_a_canvas_that_it_cannot_parse(host, add_file):
    add_file("Old.md"), add_file("bad.canvas", '{"nodes": [')
    assert "bad.canvas was not checked" in host.call("move_note", path="Old", new_path="New")


def test_move_rejects_new_characters_in_a_guessed_encoding(host, add_file, vault):
    add_file("Old.md"), add_file("a.md", "Příliš žluťoučký kůň úpěl ódy [[Old]]".encode("cp1250"))
    before = read_tree(vault)
    assert "a.md would have to change" in host.refusal("move_note", path="Old", new_path="Müller")
    host.call("move_note", path="Old", new_path="New")
    assert (vault / "a.md").read_bytes() == before["a.md"].replace(b"Old", b"New")


def test_undo_by_path_names_the_change_that_involved_other_files(host, add_file):
    add_file("Old.md"), add_file("a.md", "[[Old]]")
    change_id = get_change_id(host.call("move_note", path="Old", new_path="New"))
    assert f'change_id="{change_id}"' in host.refusal("undo_edit", path="a")


@pytest.mark.linux
def test_killed_move_is_recovered_and_reported(add_file, vault):
    add_file("Old.md")
    sources = [add_file(f"n/{number:03}.md", "[[Old]]") for number in range(400)]
    inode = os.stat(sources[0]).st_ino
    with Wire(command_of(SERVER, vault)) as wire:
        wire.send_request(
            "tools/call", name="move_note", arguments={"path": "Old", "new_path": "New"}
        )
        while not os.path.exists(sources[0]) or os.stat(sources[0]).st_ino == inode:
            time.sleep(0.0005)
        wire.process.kill()
        wire.process.wait()
    is_partial = len({source.read_text() for source in sources}) > 1
    with connect(SERVER, vault) as host:
        *notices, result = host.call("get_links").split("\n")
        assert result == "No link is broken." == host.call("get_links")
    assert notices or not is_partial
    assert len(read_tree(vault)) == 401
