"""Canvases, PDFs, images, embeds and templates."""

import base64
import io
import json
from datetime import date

import pytest
from PIL import Image

from .vault_files import build_canvas, build_pdf, read_text, read_tree

CANVAS = build_canvas(
    {"type": "group", "label": "Ideas", "width": 99, "height": 160},
    {"type": "text", "text": "Otters #zoo\n- [ ] feed [[Gone]]\n```"},
    {"type": "file", "file": "Notes/a.md", "subpath": "#H"},
    {"type": "link", "y": "300", "url": "https://example.org"},
    edges=[{"id": "e", "fromNode": "n1", "toNode": "n2", "label": "see"}],
)


def test_canvas_is_read_searched_listed_and_linked(host, add_file, search_paths):
    add_file("Map.canvas", CANVAS), add_file("Notes/a.md", "# H\n![[Map.canvas]]")
    assert host.call("read_note", path="Map") == (
        "Map.canvas\n## Group 1 (Ideas)\n\n## Card 2\nIn Group 1 (Ideas)\n> Otters #zoo\n"
        "> - [ ] feed [[Gone]]\n> ```\n\n## Card 3\n![[/Notes/a.md#H]]\n\n"
        "## Card 4\nhttps://example.org\n\n## Edges\n- Card 2 --> Card 3: see\n"
    )
    assert host.call("read_note", path="Map.canvas", raw=True) == f"Map.canvas\n{CANVAS}"
    assert host.call("search_notes", query="otter") == "Map.canvas\n 5: > Otters #zoo"
    assert host.call("search_notes", query="height") == "No note matches."
    assert host.call("list_notes", tag="zoo") == "1 note\nMap.canvas"
    assert "Map.canvas\n 10: ![[/Notes/a.md#H]]" in host.call("get_links", path="a")
    assert host.call("get_links") == "Map.canvas\n 6: Gone"


def test_pdf_is_read_searched_and_linked(host, add_file):
    add_file("Papers/Rivers.pdf", build_pdf("Beavers build dams", "Otters #hold [[hands]]"))
    add_file("a.md", "![[Rivers.pdf#page=2]]")
    assert (
        host.call("search_notes", query="otter") == "Papers/Rivers.pdf\n 4: Otters #hold [[hands]]"
    )
    assert host.call("read_note", path="[[Rivers.pdf#page=2]]") == (
        "Papers/Rivers.pdf (from line 3)\n[Page 2 of 2]\nOtters #hold [[hands]]\n"
    )
    assert "#page=2" in host.refusal("read_note", path="Rivers.pdf#page=3")
    assert host.call("get_links", path="Rivers.pdf").startswith("Backlinks to Papers/Rivers.pdf: 1")
    assert (host.call("get_links"), host.call("list_tags")) == ("No link is broken.", "No tags.")
    assert "attachment" in host.refusal("edit_note", path="Rivers.pdf", old_text="a", new_text="b")


@pytest.mark.parametrize("path", ["bad.pdf", "bad.canvas"])
def test_unparsable_file_is_reported_in_searches(host, add_file, path):
    add_file(path, "{not valid")
    assert (
        host.call("search_notes", query="bad")
        == f"{path}\n[No text could be extracted from 1 file: {path}]"
    )
    host.refusal("read_note", path=path)


def test_image_is_viewed_and_listed_on_request(host, add_file):
    Image.new("RGB", (3, 2)).save(image := io.BytesIO(), "PNG")
    path, _ = add_file("img/dot.png", image.getvalue()), add_file("song.mp3", b"\0\1")
    block = host.result("read_note", path="![[dot.png]]").content[-1]
    assert Image.open(io.BytesIO(base64.b64decode(block.data))).size == (3, 2)
    assert "song.mp3" in host.refusal("read_note", path="song.mp3")
    assert host.call("list_notes") == "0 notes"
    assert host.call("search_notes", query="file:.png") == "img/dot.png"
    path.write_bytes(b"12345")
    assert host.call("list_notes", type="attachment", sort="size").endswith(
        "mp3 | 2\nimg/dot.png | 5"
    )


def test_embeds_are_expanded_without_cycles_or_private_notes(host, add_file):
    add_file("a.md", "x ![[b#H]] y\n![[Diary]] ![[Gone]] ![[p.png]] `![[b]]`\n"), add_file("p.png")
    add_file("b.md", "skip\n## H\n![[c]]\n## Next\n"), add_file("c.md", "---\nk: v\n---\nc ![[a]]")
    add_file("Diary.md", "---\nprivate: true\n---\nsecret")
    missing = "[Not expanded: there is no such file.]"
    assert host.call("read_note", path="a", expand_embeds=True) == (
        'a.md\nx ![[b#H]]\n<embed path="b.md">\n## H\n![[c]]\n<embed path="c.md">\n'
        "c ![[a]] [Not expanded: it contains this embed.]\n</embed>\n</embed> y\n"
        f"![[Diary]] {missing} ![[Gone]] {missing} ![[p.png]] `![[b]]`\n"
    )


@pytest.fixture
def template(add_file):
    add_file(".obsidian/templates.json", '{"folder": "Meta/T"}')
    add_file(
        "Meta/T/Book.md",
        "---\ntags: [book]\nadded: {{date}}\nrating:\n---\n# {{title}}\n- [ ] otter\n",
    )


def test_templates_are_listed_and_searched_only_on_request(host, add_file, template):
    add_file("a.md", "- [ ] otter")
    notice = '\n[Not included: 1 template. Pass folder="Meta/T" for templates.]'
    assert host.call("search_notes", query="otter") == f"a.md\n 1: - [ ] otter{notice}"
    assert host.call("list_notes") == f"1 note\na.md{notice}"
    assert host.call("list_tasks") == f"a.md\n 1: [ ] otter{notice}"
    assert host.call("list_tags") == f"No tags.{notice}"
    assert host.call("list_tasks", where="stoat") == "No tasks."
    assert host.call("list_notes", folder="meta/t") == "1 note\nMeta/T/Book.md"
    assert host.call("search_notes", query="otter path:Meta").startswith("Meta/T/Book.md")


def test_write_note_expands_a_template(host, add_file, vault, template):
    add_file("Book.md", "not the template")
    host.call("write_note", path="Dune", template="Book", content="---\nrating: 9\n---\nSand.")
    assert read_text(vault / "Dune.md") == (
        f"---\nrating: 9\ntags: [book]\nadded: {date.today()}\n---\n# Dune\n- [ ] otter\n\nSand.\n"
    )
    assert "no note" in host.refusal("write_note", path="Emma", template="Boook")
    assert "content or template" in host.refusal("write_note", path="Dune", mode="overwrite")


def test_write_note_creates_valid_bases_and_canvases_only(host, vault):
    host.call("write_note", path="New.base", content="views: []")
    host.call("write_note", path="New.canvas", content=json.dumps({"nodes": []}))
    host.call("write_note", path="Node.js", content="")
    host.call("write_note", path="New", content="x", mode="append")
    assert "not valid YAML" in host.refusal("write_note", path="Bad.base", content="a: [")
    assert "not valid JSON" in host.refusal(
        "edit_note", path="New.canvas", old_text="]", new_text=""
    )
    assert "Markdown notes only" in host.refusal(
        "set_properties", path="New.base", properties={"a": 1}
    )
    assert "pass data.csv.md" in host.refusal("write_note", path="data.csv", content="a,b")
    assert set(read_tree(vault)) == {"New.base", "New.canvas", "Node.js.md", "New.md"}


def test_write_note_names_the_characters_that_cause_problems(host):
    assert "contains #, so no wikilink" in host.call("write_note", path="Issue #1", content="")
    # An error on Windows, and a warning elsewhere.
    message = host.result("write_note", path="Why: so?", content="").content[0].text
    assert "does not allow '?'" in message or "The name contains : ?" in message
