import pytest

from toolcrib_notes import SERVER
from toolcrib_shared import ToolError
from toolcrib_shared.testing import (
    SAMPLE_SECRETS,
    SAMPLE_SECRETS_TEXT,
    assert_no_secret_leaks,
    connect,
)

from .vault_files import build_canvas, build_pdf, read_cache_bytes, read_text, write_file

TOKEN = SAMPLE_SECRETS["github-token"]


def test_reading_tools_and_the_index_contain_no_secret(host, add_file, home):
    line = f"{'otter ' * 30}[[a]] {TOKEN}"
    add_file("a.md", f"---\nkey: {TOKEN}\n---\n# {TOKEN}\n- [ ] {line}\n\n{SAMPLE_SECRETS_TEXT}")
    add_file("b.md", f"![[a]] {line} #{TOKEN}"), add_file("c.pdf", build_pdf(f"otter {TOKEN}"))
    add_file("d.canvas", build_canvas({"type": "text", "text": f"otter\n{SAMPLE_SECRETS_TEXT}"}))
    add_file(
        "e.base", "formulas: {f: 'key.toString().slice(4, 30)'}\nviews: [{order: [key, formula.f]}]"
    )
    calls = [
        *(("search_notes", {"query": query}) for query in ("otter", "/[A-Za-z0-9]{30}/", "key")),
        *(("read_note", {"path": path, "expand_embeds": True}) for path in "abcd"),
        *(("read_note", {"path": "a", "start_line": number}) for number in range(1, 30)),
        ("read_note", {"path": "a", "outline": True}),
        ("read_note", {"path": "d", "raw": True}),
        ("get_links", {"path": "a"}),
        ("list_notes", {"columns": ["key", "title"]}),
        ("list_tags", {}),
        ("list_tasks", {}),
        ("query_base", {"path": "e"}),
    ]
    assert_no_secret_leaks(host, calls)
    assert host.call("search_notes", query=TOKEN[4:20], exact=True) == "No note matches."
    assert TOKEN[4:].lower().encode() not in read_cache_bytes(home)


def test_masks_are_restored_in_their_own_note_only(host, add_file, vault):
    note = add_file("a.md", text := f"token: {TOKEN}\r\n{SAMPLE_SECRETS_TEXT}")
    masked = host.call("read_note", path="a").partition("\n")[2]
    first_line = masked.partition("\r")[0]
    with connect(SERVER, vault) as restarted:
        restarted.call("write_note", path="a", content=masked, mode="overwrite")
    assert read_text(note) == text
    diff = host.call(
        "edit_note", path="a", old_text=f"{first_line}\n", new_text=f"old {first_line}\n"
    )
    assert read_text(note) == f"old {text}" and TOKEN not in diff
    assert host.get_error_code("write_note", path="b", content=first_line) == "secret_mask"
    assert host.get_error_code("move_note", path="a", new_path=first_line) == "secret_mask"


def test_merge_moves_a_secret_intact(add_file, apply_change):
    add_file("a.md", TOKEN), add_file("b.md", "")
    assert apply_change("merge_notes", source="a", target="b")[1] == {"b.md": f"{TOKEN}\n"}


@pytest.mark.parametrize(
    ("encoding", "text", "addition"),
    [
        ("cp1250", "Jiří Dvořák bydlí v Plzni a píše příliš žluťoučké poznámky.\n", "Ťuk"),
        ("cp949", "오늘 회의에서 다음 분기의 계획을 논의했습니다.\n", "감사"),
    ],
)
def test_legacy_note_is_labelled_and_needs_a_confirmed_encoding(
    host, add_file, search_paths, encoding, text, addition
):
    note = add_file("a.md", text.encode(encoding))
    first_line, _, content = host.call("read_note", path="a").partition("\n")
    assert f"[Encoding: {encoding}, a guess" in first_line and content == text
    assert search_paths(text.split()[1]) == ["a.md"]
    append = {"path": "a", "content": addition, "mode": "append"}
    assert host.get_error_code("write_note", **append) == "encoding_guess"
    host.call("write_note", **append, encoding=encoding)
    assert note.read_bytes() == f"{text}{addition}\n".encode(encoding)


def test_check_fails_on_an_unwritable_state_directory_unless_read_only(vault, home):
    def run_check(*flags):
        return SERVER.check(SERVER.start(SERVER.settings.parse([str(vault), *flags], {})))

    write_file(home, "toolcrib/state", "a file")
    assert "0 notes served" in run_check("--read-only")[0]
    with pytest.raises(ToolError, match="state"):
        run_check()
