import pytest

from .vault_files import build_canvas, read_tree


@pytest.mark.parametrize(
    "template",
    [
        "#@ #@/sub, x#work #workshop #a/work `#work` [[n #work]] [l](#work)\n```\n#work\n```",
        '<b style="color: #work"> #@</b> https://example.org/#work',
        "---\ntags: [a, @, '@/x', workshop]\ntitle: work\n---\n",
        '---\r\nTags:\r\n  - "#@" # about work\r\n  - home\r\nother:\r\n  - work\r\n---\r\n',
        "---\ntag: a, @\nbad: [\n---\n",
        "---\ntags: #@ #b\n---\n",
        '---\n{"tags": ["@"], "title": "work"}\n---\n',
        "```base\nfilters: file.hasTag('a', '@/x')\n```\n",
    ],
)
def test_rename_tag_changes_only_that_tag(add_file, apply_change, template):
    add_file("a.md", template.replace("@", "Work"))
    _, files = apply_change("rename_tag", tag="#work", new_tag="job/é")
    assert files == {"a.md": template.replace("@", "job/é")}


def test_rename_tag_covers_canvases_and_bases(add_file, apply_change):
    def build_files(tag):
        return {
            "c.canvas": build_canvas({"type": "text", "text": f"a #{tag}"}),
            "v.base": f'filters: file.tags.contains("#{tag}") && title.contains("work")\n',
            "a.md": f"## Plan #{tag}\n",
            "b.md": f"[[a#Plan {tag}]]",
            "private.md": "---\nprivate: true\n---\n#work",
        }

    for path, content in build_files("work").items():
        add_file(path, content)
    assert apply_change("rename_tag", tag="work", new_tag="job")[1] == build_files("job")


def test_rename_tag_into_an_existing_tag_removes_duplicates(add_file, apply_change):
    add_file("a.md", "---\ntags:\n  - job\n  - work\n  - x\n---\n")
    result, files = apply_change("rename_tag", tag="work", new_tag="job")
    assert "tags are merged" in result
    assert files["a.md"] == "---\ntags:\n  - job\n  - x\n---\n"


@pytest.mark.parametrize(
    ("tag", "new_tag", "message"),
    [
        ("wrok", "a", "Did you mean work?"),
        ("work", "two words", "new_tag must be a tag"),
        ("work", "2027", "new_tag must be a tag"),
        ("work", "a//b", "new_tag must be a tag"),
        ("WORK", "work", "already spelled"),
    ],
)
def test_rename_tag_rejects_invalid_arguments(host, add_file, tag, new_tag, message):
    add_file("a.md", "#work")
    assert message in host.refusal("rename_tag", tag=tag, new_tag=new_tag)


def test_rename_heading_rewrites_every_link_to_it(add_file, apply_change):
    add_file("a.md", "# Top\r\n## Old name ##\r\n### Sub\r\n[[#old name]]\r\n## Other\r\n")
    add_file(
        "b.md",
        "---\nup: '[[a#Old name]]'\n---\n"
        "![[a#Old name#Sub|s]] [[a#Sub]] [[a#Other]] [[c#Old name]]\n"
        "[x](a.md#Old%20name) [y](a.md#old-name) `[[a#Old name]]`",
    )
    add_file("c.md", "## Old name\n")
    add_file("d.canvas", build_canvas({"type": "file", "file": "a.md", "subpath": "#Old name"}))
    add_file(".obsidian/bookmarks.json", '{"items":[{"path":"a.md","subpath":"#Old name"}]}')
    _, files = apply_change("rename_heading", path="a", heading="Old name", new_heading="It's: new")
    assert files["a.md"] == "# Top\r\n## It's: new ##\r\n### Sub\r\n[[#It's new]]\r\n## Other\r\n"
    assert files["b.md"] == (
        "---\nup: '[[a#It''s new]]'\n---\n"
        "![[a#It's new#Sub|s]] [[a#Sub]] [[a#Other]] [[c#Old name]]\n"
        "[x](a.md#It%27s%20new) [y](a.md#its-new) `[[a#Old name]]`"
    )
    assert "#It's new" in files["d.canvas"] and "#It's new" in files[".obsidian/bookmarks.json"]


def test_rename_heading_qualifies_links_when_the_name_is_taken(host, add_file, apply_change):
    (
        add_file("a.md", "# A\nOld\n---\n# B\n## Log\n## End\n"),
        add_file("b.md", "[[a#Old]] [[a#Log]] [[a#End]]"),
    )
    _, files = apply_change("rename_heading", path="a", heading="Old", new_heading="Log")
    assert files == {
        "a.md": "# A\nLog\n---\n# B\n## Log\n## End\n",
        "b.md": "[[a#Log]] [[a#B#Log]] [[a#End]]",
    }
    assert "could not tell" in host.refusal(
        "rename_heading", path="a", heading="End", new_heading="Log"
    )
    assert "one non-empty line" in host.refusal(
        "rename_heading", path="a", heading="End", new_heading="a\nb"
    )


def test_edit_reports_links_to_removed_headings_and_blocks(host, add_file):
    (
        add_file("a.md", "## One\ntext ^id\n## Two\n[[#One]]\n"),
        add_file("b.md", "[[a#One]]\n[[a#^id]] [[a#Two]] [[a#Gone]]"),
    )
    result = host.call("edit_note", path="a", old_text="## One\ntext ^id\n", new_text="")
    assert "This broke 3 links" in result
    assert "\na.md:2: #One\nb.md:1: a#One\nb.md:2: a#^id\n" in result
    assert "b.md:2: a#Two" in host.call("write_note", path="a", content="", mode="overwrite")


def test_merge_combines_content_properties_and_links(add_file, apply_change):
    add_file("T.md", "---\ntags: [a]\nstatus: open\nempty:\n---\nTarget[^1] [[S]]\n\n[^1]: t\n")
    add_file(
        "Sub/S.md",
        '---\ntags: b\nStatus: done\nzip: 01234\nempty: x\nby:\n  - "[[Near]]"\n---\n\n'
        "## Part\nSource[^1] ![](p.png) ^id\n\n[^1]: s\n",
    )
    add_file("Sub/p.png"), add_file("L.md", "[[S#Part|x]] ![[S#^id]] [s](Sub/S.md)")
    result, files = apply_change("merge_notes", source="S", target="T")
    assert files == {
        "T.md": '---\ntags: [a, b]\nstatus: open\nempty: x\nzip: 01234\nby:\n  - "[[Near]]"\n---\n'
        "Target[^1] [[T]]\n\n[^1]: t\n\n## Part\nSource[^1-2] ![](Sub/p.png) ^id\n\n[^1-2]: s\n",
        "Sub/p.png": "text\n",
        "L.md": "[[T#Part|x]] ![[T#^id]] [s](T.md)",
    }
    assert "Kept the target's status. The source's was: done" in result


def test_merge_keeps_links_to_a_heading_that_both_notes_have(add_file, apply_change):
    (
        add_file("T.md", "## Log\nt\n"),
        add_file("S.md", "## Log\ns [[#Log]]\n"),
        add_file("L.md", "[[S#Log]] [[T#Log]]"),
    )
    assert apply_change("merge_notes", source="S", target="T")[1] == {
        "T.md": "## Log\nt\n\n# S\n\n## Log\ns [[#S#Log]]\n",
        "L.md": "[[T#S#Log]] [[T#Log]]",
    }


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("a ^id", "b ^id", "Both notes define ^id"),
        ("[r]: https://a.example", "[R]: https://b.example", "Both notes define [r]"),
        ("a", "```\nopen", "ends inside a code block"),
        ("---\na: [\n---\n", "b", "not valid YAML"),
        ("a", "---\nprivate: true\n---\n", "There is no note"),
    ],
)
def test_rejected_merge_changes_nothing(host, add_file, vault, source, target, message):
    add_file("S.md", source), add_file("T.md", target)
    before = read_tree(vault)
    assert message in host.refusal("merge_notes", source="S", target="T")
    assert read_tree(vault) == before


@pytest.mark.parametrize("path", ["Plan.md", "Sub/Plan.md"])
def test_undo_prefers_a_deleted_note_to_an_alias(host, add_file, vault, path):
    add_file(path, "plan"), add_file("Roadmap.md", "---\naliases: [Plan]\n---\nold")
    host.call("edit_note", path="Roadmap", old_text="old", new_text="new")
    before = read_tree(vault)
    host.call("delete_note", path="Plan")
    assert host.call("undo_edit", path="Plan").startswith(f"Restored {path}")
    assert read_tree(vault) == before


def test_undo_lists_a_deleted_and_an_edited_note_of_the_same_name(host, add_file):
    add_file("A/Plan.md"), add_file("B/Plan.md")
    host.call("write_note", path="B/Plan", content="x", mode="append")
    host.call("delete_note", path="A/Plan")
    assert host.refusal("undo_edit", path="Plan").endswith("A/Plan.md\nB/Plan.md")
