import json
from datetime import date, datetime

import pytest

from toolcrib_notes import SERVER
from toolcrib_notes.moment_format import format_moment
from toolcrib_notes.note import Note
from toolcrib_shared import ToolError
from toolcrib_shared.testing import connect

from .vault_files import read_text, read_tree


def test_write_note_rejects_an_existing_note_by_default(host, vault):
    assert host.call("write_note", path="New/Idea", content="one") == "Created New/Idea.md."
    for path in ("New/Idea.md", "new/idea"):
        assert "already exists" in host.refusal("write_note", path=path, content="two")
    host.call("write_note", path="new/Sub/Two", content="")
    assert read_tree(vault) == {"New/Idea.md": b"one", "New/Sub/Two.md": b""}


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("append", "---\r\na: 1\r\n---\r\nold\r\nx\r\ny\r\n"),
        ("prepend", "---\r\na: 1\r\n---\r\nx\r\ny\r\nold"),
        ("overwrite", "x\r\ny"),
    ],
)
def test_write_modes_preserve_bom_and_line_endings(host, add_file, mode, expected):
    note = add_file("a.md", before := "\ufeff---\r\na: 1\r\n---\r\nold")
    host.call("write_note", path="a", content="x\ny", mode=mode)
    assert read_text(note) == f"\ufeff{expected}"
    host.call("undo_edit", path="a")
    assert read_text(note) == before


@pytest.mark.parametrize("path", ["../out", ".obsidian/x.md", ".hidden", "a/", "", "a\0"])
def test_write_note_rejects_invalid_paths(host, tmp_path, path):
    host.refusal("write_note", path=path, content="x")
    assert read_tree(tmp_path) == {}


def test_full_path_never_matches_another_folder(host, add_file):
    add_file("Archive/Inbox.md")
    assert "Did you mean Archive/Inbox.md?" in host.refusal("delete_note", path="Inbox.md")
    assert "Added to Archive/" in host.call("write_note", path="Inbox", content="x", mode="append")


def test_edit_note_replaces_unique_text(host, add_file):
    note = add_file("a.md", "one\r\ntwo\r\none\r\n")
    assert "more than once" in host.refusal("edit_note", path="a", old_text="one", new_text="")
    assert "+$&" in host.call("edit_note", path="a", old_text="one\ntwo", new_text="$&\n\\1")
    assert read_text(note) == "$&\r\n\\1\r\none\r\n"
    assert "old_text or heading" in host.refusal("edit_note", path="a", new_text="x")


TOP, REST = "```\n## Log\n```\n## Log\n\n", "## Énd\nold"
OWN, SUB = "old\n~~~\n## Énd\n~~~\n", "\n### Sub\ndeep\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, f"{OWN}new\n{SUB}\n"),
        ({"mode": "prepend"}, f"new\n{OWN}{SUB}\n"),
        ({"mode": "replace"}, "new\n\n"),
        ({"mode": "replace", "heading": "## Log", "new_text": "## Log\n\nnew\n"}, "new\n\n"),
        ({"new_text": "### More"}, f"{OWN}{SUB}### More\n\n"),
        ({"heading": "log#sub"}, f"{OWN}{SUB}new\n\n"),
        ({"old_text": "old"}, f"{OWN.replace('old', 'new')}{SUB}\n"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_edit_note_inserts_under_a_heading(host, add_file, arguments, expected, ending):
    note = add_file("a.md", f"{TOP}{OWN}{SUB}\n{REST}".replace("\n", ending))
    host.call("edit_note", **{"path": "a", "heading": "Log", "new_text": "new"} | arguments)
    assert read_text(note) == f"{TOP}{expected}{REST}".replace("\n", ending)


def test_edit_note_requires_a_unique_heading(host, add_file):
    note = add_file("a.md", "# A\n## Log\n\n# B\n## Log")
    refusal = host.refusal("edit_note", path="a", heading="Log", new_text="x")
    assert "A#Log (line 2); B#Log (line 5)" in refusal
    host.call("edit_note", path="a", heading="A#Log", new_text="x")
    host.call("edit_note", path="a", heading="B#Log", new_text="y")
    assert read_text(note) == "# A\n## Log\nx\n\n# B\n## Log\ny\n"


def test_concurrent_edits_are_all_applied(host, add_file):
    note = add_file("a.md", "".join(f"old{number}.\n" for number in range(10)))
    edits = [{"path": "a", "old_text": f"old{n}.", "new_text": f"new{n}."} for n in range(10)]
    assert not any(result.is_error for result in host.at_once(("edit_note", e) for e in edits))
    assert read_text(note) == "".join(f"new{number}.\n" for number in range(10))


def test_undo_restores_a_deleted_note(host, add_file, home):
    note, _ = add_file("Sub/a.md", "keep me"), add_file("b.md", "[[a]]")
    assert host.call("delete_note", path="a").endswith("These link to it:\nb.md")
    assert not note.exists() and b"keep me" in read_tree(home / "toolcrib/state/trash").values()
    host.call("undo_edit", path="Sub/a.md")
    assert read_text(note) == "keep me"


def test_read_only_is_enforced_in_the_domain_layer(add_file, vault):
    add_file("a.md")
    notes = SERVER.start(SERVER.settings.parse([str(vault), "--read-only"], {}))
    with pytest.raises(ToolError, match="read-only"):
        Note(notes.get_vaults()[0], "a.md").edit_text(str.upper)


def test_daily_note_uses_defaults_without_settings(host, vault):
    host.call("daily_note", append="one")
    assert read_text(vault / f"{date.today()}.md") == "one\n"


@pytest.mark.parametrize("folder", [".obsidian", ".obsidian-phone"])
def test_daily_note_follows_the_vault_settings(host, add_file, vault, folder):
    settings = {"folder": "/Days/", "format": "YYYY/MMMM/D [of] MMM", "template": "T/Day"}
    add_file(f"{folder}/daily-notes.json", json.dumps(settings))
    add_file(f"{folder}/templates.json", '{"dateFormat": "DD.MM.YY"}')
    add_file("T/Day.md", "{{title}} {{date}} {{ date:dddd }} {{other}}\n## Log\n\n## End\n")
    first = "9 of Mar 09.03.26 Monday {{other}}\n## Log\n\n## End\n"
    path = "Days/2026/March/9 of Mar.md"
    expected = first.replace("Log\n", "Log\n- ran\n")
    result = host.call("daily_note", date="2026-03-09", append="- ran", heading="Log")
    assert result == f"Created {path}\n{expected}"
    assert host.call("daily_note", date="2026-03-09") == f"{path}\n{expected}"
    assert read_text(vault / path) == expected


@pytest.mark.parametrize("settings", ["{", "[]", '{"folder": "../.."}', '{"template": "Gone"}'])
def test_invalid_daily_settings_create_nothing(add_file, vault, settings):
    add_file(".obsidian/daily-notes.json", settings)
    with connect(SERVER, vault) as host:
        assert "daily" in host.refusal("daily_note")
    assert len(read_tree(vault)) == 1


@pytest.mark.parametrize(
    ("when", "pattern", "expected"),
    [
        ("2021-01-01", "gggg-[W]ww GGGG-[W]WW", "2021-W01 2020-W53"),
        ("2024-12-29", "gggg-ww GGGG-WW d E", "2025-01 2024-52 0 7"),
        ("2026-03-22", "Do DDDD Q dd", "22nd 081 1 Su"),
        ("2026-11-11T00:05", "Mo hh:mm A k LL", "11th 12:05 AM 24 November 11, 2026"),
    ],
)
def test_format_moment_expands_tokens(when, pattern, expected):
    assert format_moment(datetime.fromisoformat(when).astimezone(), pattern) == expected


@pytest.mark.parametrize(
    ("old", "addition", "separator"),
    [
        ("text", "---", "\n\n"),
        ("text", "===", "\n\n"),
        ("text", "more", "\n"),
        ("text", "- item", "\n"),
        ("text", "2. item", "\n\n"),
        ("text", "| a |\n|---|", "\n\n"),
        ("text ^id", "more", "\n\n"),
        ("| a |\n|---|", "See [[a|b]].", "\n\n"),
        ("| a |\n|---|", "| b |", "\n"),
        ("- item", "sentence", "\n\n"),
        ("- item", "- [ ] next", "\n"),
        ("- item", "  continued", "\n"),
        ("> quote", "sentence", "\n\n"),
        ("> quote", "> more", "\n"),
        ("<div>", "# Title", "\n\n"),
        ("## Heading", "---", "\n"),
        ("```\ncode\n```", "text", "\n"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_append_adds_a_blank_line_only_where_a_block_would_change(
    host, add_file, old, addition, separator, ending
):
    note = add_file("a.md", f"{old}\n".replace("\n", ending))
    host.call("write_note", path="a", content=addition, mode="append")
    assert read_text(note) == f"{old}{separator}{addition}\n".replace("\n", ending)


def test_prepend_does_not_merge_with_the_following_block(host, add_file):
    note = add_file("a.md", "---\na: 1\n---\nTitle\n===\n")
    host.call("write_note", path="a", content="text", mode="prepend")
    assert read_text(note) == "---\na: 1\n---\ntext\n\nTitle\n===\n"
