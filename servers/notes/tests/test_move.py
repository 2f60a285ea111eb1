import errno
import shutil

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from toolcrib_notes import SERVER
from toolcrib_notes.changes.link_targets import MoveRewriter
from toolcrib_notes.link_resolver import LinkResolver
from toolcrib_notes.markdown.document import Document
from toolcrib_shared.files import DirectoryHandle
from toolcrib_shared.testing import connect

from .vault_files import read_text, read_tree

CODE = (
    "`[[Old]]` ``a ` [[Old]]``\n\n```\n[[Old]]\n```\n\n    [[Old]]\n\n> ~~~\n> [x](Old.md)\n> ~~~\n"
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[[Old]] é [[old|shown]] ![[Old#H#I]]",
         "[[It's new]] é [[It's new|shown]] ![[It's new#H#I]]"),
        ("[[ Old.md #^b|`x`]]", "[[ It's new.md #^b|`x`]]"),
        ("[[A/Old]] [[./Old]]", "[[B/It's new]] [[../B/It's new]]"),
        ("|a|\n|-|\n|[[Old\\|y]]|", "|a|\n|-|\n|[[It's new\\|y]]|"),
        ('[a](Old.md#H "t")', '[a](../B/It%27s%20new.md#H "t")'),
        ("![a](<A/Old.md>) [b](/A/Old)", "![a](<B/It%27s%20new.md>) [b](/B/It%27s%20new)"),
        ("[a][r]\n\n[r]: ./Old.md", "[a][r]\n\n[r]: ../B/It%27s%20new.md"),
        ("---\r\nup: \"[[Old]]\"\r\n---\r\n", "---\r\nup: \"[[It's new]]\"\r\n---\r\n"),
        ("---\nup:\n  - '[[Old]]'\nbad: [\n---\n", "---\nup:\n  - '[[It''s new]]'\nbad: [\n---\n"),
        ("- a\n\n    [[Old]]", "- a\n\n    [[It's new]]"),
        (CODE + "\n[[Old]]", CODE + "\n[[It's new]]"),
        (*["[[Older]] \\[[Old]] [a](https://example.org/Old.md) <code>[[Old]]</code> Old"] * 2,),
    ],
)  # fmt: skip
def test_move_rewrites_every_link_syntax(host, add_file, vault, old, new):
    add_file("A/Old.md", "moved")
    source = add_file("A/Source.md", old)
    assert "Private notes are never" in host.call("move_note", path="Old", new_path="B/It's new")
    assert read_tree(vault) == {"A/Source.md": new.encode(), "B/It's new.md": b"moved"}
    host.call("move_note", path="It's new", new_path="A/Old.md")
    assert read_text(source) == old.replace("[[old|", "[[Old|").replace(": ./", ": ")


def test_move_preserves_outgoing_links(host, add_file, vault):
    add_file("A/Old.md", "[[Old#H]] [[#H]] ![p](p.png) [[Near]] [o](../../out.md) [[Lost]]")
    add_file("A/p.png"), add_file("A/Near.md"), add_file("B/Near.md")
    host.call("move_note", path="Old", new_path="B/C/New")
    assert read_text(vault / "B/C/New.md") == (
        "[[New#H]] [[#H]] ![p](../../A/p.png) [[A/Near]] [o](../../../out.md) [[Lost]]"
    )


def test_move_does_not_capture_links_to_another_note(host, add_file):
    add_file("Far/Plan.md"), add_file("Draft.md")
    source = add_file("Source.md", "[[Plan]] [[Draft]]")
    host.call("move_note", path="Draft", new_path="Plan")
    assert read_text(source) == "[[Far/Plan]] [[Plan]]"


@pytest.mark.parametrize("folder", ["Archive", "Archive/"])
def test_move_into_folder_keeps_short_links(host, add_file, vault, folder):
    add_file("a.md"), add_file("Archive/b.md", "[[A]]")
    assert "No link needed" in host.call("move_note", path="a", new_path=folder)
    assert (vault / "Archive/a.md").exists()


def test_move_can_change_only_the_case(host, add_file, vault):
    add_file("plan.md", ""), add_file("b.md", "[[plan]]")
    host.call("move_note", path="plan", new_path="Plan")
    assert read_tree(vault) == {"Plan.md": b"", "b.md": b"[[Plan]]"}


@pytest.mark.parametrize(
    "new_path", ["B", "a", "x#y", "x|y", "x]]", "../out", ".trash/a", "b.md/c"]
)
def test_rejected_move_changes_nothing(host, add_file, vault, new_path):
    add_file("a.md"), add_file("b.md", "[[a]]")
    before = read_tree(vault)
    host.refusal("move_note", path="a", new_path=new_path)
    assert read_tree(vault) == before


@pytest.mark.linux  # Windows writes in place, so the failing rename is never called.
@pytest.mark.parametrize("failing", ["b.md", "c.md", "New.md"])
def test_failed_move_is_rolled_back(host, add_file, vault, monkeypatch, failing):
    add_file("a.md", "[[a]]"), add_file("b.md", "[[a]]"), add_file("c.md", "[[a]]")
    before, rename, failures = read_tree(vault), DirectoryHandle.rename, []

    def fail_once_with_enospc(directory, name, destination, new_name, *arguments, **options):
        if new_name == failing and not failures:
            failures.append(new_name)
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(directory, name, destination, new_name, *arguments, **options)

    monkeypatch.setattr(DirectoryHandle, "rename", fail_once_with_enospc)
    assert "No space left on device" in host.refusal("move_note", path="a", new_path="New")
    assert read_tree(vault) == before


PATHS = st.builds(
    "{}{}.md".format, st.sampled_from(["", "a/", "b/", "a/b/"]), st.sampled_from(["x", "y", "z 1"])
)
LINKS = st.builds(
    lambda form, start, path: form.format(start + path),
    st.sampled_from(["[[{}]]", "[t](<{}>)"]),
    st.sampled_from(["", "", "./", "../", "/"]),
    PATHS | PATHS.map(lambda path: path[:-3]),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(PATHS, min_size=1, unique=True), PATHS, st.lists(LINKS, min_size=4, max_size=8))
def test_rewritten_links_resolve_to_the_same_files(files, new, links):
    assume(new not in files)
    moved, content = {path: path for path in files} | {files[0]: new}, " ".join(links)
    before, after = LinkResolver(files), LinkResolver(moved.values())
    for source in files:
        rewritten, _ = MoveRewriter(files, {files[0]: new}).rewrite_file(source, content)
        for was, now in zip(Document(content).links, Document(rewritten).links, strict=True):
            if target := before.resolve(was, source):
                assert after.resolve(now, moved[source]) == moved[target]


def test_move_round_trip_preserves_a_real_vault(outside_data, tmp_path):
    vault = shutil.copytree(outside_data / "kepano-vault", tmp_path / "real")
    before = read_tree(vault)
    with connect(SERVER, vault) as host:
        broken = host.call("get_links")
        assert "Rewrote" in host.call("move_note", path="Categories/People.md", new_path="Folk")
        assert host.call("get_links") == broken
        host.call("move_note", path="Folk", new_path="Categories/People")
    assert read_tree(vault) == before
