import os
import re
import time

import pytest
from mcp import MCPError
from mcp_types import PromptReference, ResourceTemplateReference

from toolcrib_notes import SERVER
from toolcrib_shared import ToolError
from toolcrib_shared.testing import connect, get_text

from .vault_files import read_cache_bytes, read_tree, write_file

MARKER = "zqxjmarker"
SECRET = (
    f"tags: [{MARKER}, shared]\naliases: [Plan, {MARKER}]\nstatus: {MARKER}\n---\n# {MARKER}\n"
    f"beaver beaver {MARKER} [[Plan]] [[{MARKER} lost]] #{MARKER}\n- [ ] {MARKER} ^block\n"
)
PUBLIC = {
    "Plan.md": "---\ntags: [shared]\nstatus: open\n---\nbeaver dam [[Diary]] ![[Agenda]]\n- [ ] go",
    "Notes/Other.md": "dam beaver beaver [[Plan]] ![[chart.png]]",
    "Notes/Third.md": "dam dam",
    "All.base": "views: [{order: [status, file.backlinks, file.tags]}]",
    ".obsidian/daily-notes.json": '{"template": "Notes/Diary"}',
}
PRIVATE = {
    f"Meetings/{MARKER}.md": f"---\n{SECRET}",
    "Meetings/Agenda.md": f"---\n{SECRET}",
    "Meetings/Plan.md": f"---\n{SECRET}",
    "Meetings/chart.png": MARKER,
    "Notes/Diary.md": f"---\nprivate: true\n{SECRET}",
    f"Notes/Plan {MARKER}.md": f"---\nbroken: [\nPrivate: 'Yes'\n{SECRET}",
    f"Only {MARKER}/Plan.md": f"---\nprivate: true\n{SECRET}",
}
GUESSES = [
    *("Plan", "Diary", "Agenda", "Notes/Diary.md", "notes/diary", "[[Diary#^block]]"),
    *("Notes/Diar.md", "Notes/Plan zqxjmarke.md", "Only zqxjmarke", "Notes", "Meetings"),
    *("Meetings/Agenda.md", "Notes/../MEETINGS/Plan", "zqxjmarke"),
]


def iter_tool_calls():
    for query in ("beaver dam", "zqxjmark*", "qxjmarke", "Plan", "tag:shared", "[status]", "-dam"):
        yield from (("search_notes", {"query": query, "exact": exact}) for exact in (False, True))
    for folder in (None, "Meetings", "Notes", "Notes/Diary.md"):
        yield "list_notes", {"folder": folder, "columns": ["status", "tags", "aliases"]}
        yield "list_tags", {"folder": folder}
        yield "list_tasks", {"folder": folder, "status": "all"}
    yield from (("get_links", {}), ("daily_note", {"date": "2026-01-02"}))
    for path in GUESSES:
        yield "read_note", {"path": path}
        yield "read_note", {"path": path, "outline": True}
        yield "get_links", {"path": path}
        yield "edit_note", {"path": path, "old_text": "zqxjmarke", "new_text": ""}
        yield "edit_note", {"path": path, "heading": "zqxjmarke", "new_text": ""}
        yield "set_properties", {"path": path, "properties": {"private": False}}
        yield "undo_edit", {"path": path}
        yield "query_base", {"path": "All.base", "this": path}
        yield "query_base", {"path": path}
        yield "read_note", {"path": path, "expand_embeds": True}
        yield "write_note", {"path": "Made", "template": path, "mode": "overwrite"}
        yield "rename_heading", {"path": path, "heading": "zqxjmarke", "new_heading": "x"}
        yield "merge_notes", {"source": path, "target": "Notes/Third", "dry_run": True}
        yield "move_note", {"path": path, "new_path": "Out.md", "dry_run": True}
        yield "move_note", {"path": path, "new_path": "Out.md"}
        yield "delete_note", {"path": "Out"}
        yield "undo_edit", {"path": "Out"}
        yield "move_note", {"path": "Out", "new_path": "Plan"}
        if path != "Plan":
            yield "delete_note", {"path": path}
    yield "write_note", {"path": "Notes/Diar", "content": "new"}
    yield "rename_tag", {"tag": "zqxjmarke", "new_tag": "x"}
    yield "rename_tag", {"tag": "shared", "new_tag": "common"}
    yield "move_note", {"path": "Notes/", "new_path": "Moved"}
    yield from (
        ("undo_edit", {"path": path}) for path in ("Moved/Third.md", "Notes/Third", "Moved")
    )
    yield "list_notes", {}


def collect_responses(host):
    def capture_response(method, *arguments):
        try:
            return host.run(method, *arguments).model_dump_json()
        except MCPError as error:
            return str(error)

    client = host.client
    responses = [
        capture_response(client.list_resources),
        capture_response(client.list_resource_templates),
    ]
    template = ResourceTemplateReference(uri="note:///{+path}")
    for raw_value in ("", "z", *GUESSES):
        responses.append(capture_response(client.read_resource, f"note:///{raw_value}"))
        for reference in (template, *(PromptReference(name=p.name) for p in SERVER.prompts)):
            responses.append(
                capture_response(client.complete, reference, {"name": "path", "value": raw_value})
            )
        for prompt in SERVER.prompts:
            given = dict.fromkeys(prompt.schema.get("required", ()), raw_value)
            responses.append(capture_response(client.get_prompt, prompt.name, given))
    return responses + [
        get_text(host.result(tool, **arguments)) for tool, arguments in iter_tool_calls()
    ]


def test_results_are_identical_with_and_without_private_notes(tmp_path, home):
    assert {tool for tool, _ in iter_tool_calls()} == {tool.name for tool in SERVER.tools}
    transcripts = []
    for name, files in {"with": PUBLIC | PRIVATE, "without": PUBLIC}.items():
        (tmp_path / name / "Meetings").mkdir(parents=True)
        for path, content in files.items():
            os.utime(write_file(tmp_path / name, path, content), (10**9, 10**9))
        with connect(SERVER, tmp_path / name, "--private", "meetings") as host:
            unique_values = r'change_id="\w+"|the trash \(.*\)'
            transcripts.append(
                [re.sub(unique_values, "", text) for text in collect_responses(host)]
            )
    assert "beaver dam" in str(transcripts[0])
    assert transcripts[0] == transcripts[1]
    assert MARKER not in str(transcripts[0]).lower()
    assert MARKER.encode() not in read_cache_bytes(home)
    after = read_tree(tmp_path / "with")
    assert all(after[path].decode() == content for path, content in PRIVATE.items())


@pytest.mark.parametrize(
    "header",
    [
        *(f"---\n{line}\n---\n" for line in (
            "private: true", "Private: TRUE", "private: 'true'", '"private": "True"',
            "private:true", "private : yes # why", "  private: on", "private:\ttrue",
            "private: [true]", "private:\n  - true", "private:\n  # why\n\n  true",
            "private: !!bool true", "private: “true”", "private：true", "private:\u00a0true",
            '{"a": 1, "private": true}', "title: a: [b\nprivate: true\n\tc",
            "private: false\nprivate: true", "a: &y true\nprivate: *y", "private: 1",
            "a: |\n  ---\nprivate: true", "a: " + "x" * 300_000 + "\nprivate: true",
        )),
        "\ufeff---\r\nprivate: true\r\n---\r\n",
        "---\rprivate: true\r---\r",
        "\n\n--- \nprivate: true\n--- \n",
        "---\nprivate: true\n",
        "---\nprivate: true\n...\n",
        "—\nprivate: true\n—\n",
        "+++\nprivate = true\n+++\n",
        "# Title\n\n---\ntags:\n  - a\nprivate: true\n---\n",
        "title:: x\nprivate:: true\n\n",
    ],
    ids=lambda header: repr(header[:40]),
)  # fmt: skip
def test_private_flag_is_detected_in_any_syntax(host, add_file, header):
    add_file("a.md", header + "secret"), add_file("wide.md", (header + "secret").encode("utf-16"))
    assert host.call("list_notes") == "0 notes"


@pytest.mark.parametrize(
    "content",
    [
        "---\nprivate: false\n---\n",
        "---\nprivate: 'No' # shared now\ntags:\n- a\n---\n",
        "---\nprivate:\ntags: a\n---\n",
        "---\nprivate_key: true\nis-private: true\ntags: [private]\n---\n",
        "---\ntitle: 'Public, private: the difference'\n---\n",
        "---\na: 1\n---\nprivate: true\n",
        "How to hide a note:\n\n```\n---\nprivate: true\n---\n```\n",
    ],
)
def test_note_without_a_true_private_flag_is_public(host, add_file, content):
    add_file("a.md", content)
    assert host.call("list_notes") == "1 note\na.md"


@pytest.mark.parametrize("how", ["marked", "moved", "renamed and marked", "new rule"])
def test_newly_private_note_is_erased_from_the_index_file(add_file, vault, home, how):
    for number in range(60):
        add_file(f"{number}.md", f"word{number} " * 200)
    add_file("Meetings/old.md")
    note = add_file(f"Work/{MARKER}.md", f"earlier{MARKER}")
    with connect(SERVER, vault, "--private", "Meetings") as host:
        host.call("list_notes")
        note.write_text(f"---\n{SECRET}")
        assert MARKER in host.call("search_notes", query=MARKER)
        assert MARKER.encode() in read_cache_bytes(home)
        if "marked" in how:
            note.write_text(f"---\nprivate: true\n{SECRET}")
        if how in ("moved", "renamed and marked"):
            note.rename(vault / ("Meetings" if how == "moved" else "") / note.name)
        host.call("list_tags")
    if how == "new rule":
        with connect(SERVER, vault, "--private", "Work") as host:
            host.call("list_tags")
    assert MARKER[2:-2].encode() not in read_cache_bytes(home)


def test_removing_the_private_flag_reindexes_the_note(search_paths, add_file):
    add_file("a.md", "---\nprivate: true\n---\notter")
    time.sleep(0.1)
    assert search_paths("otter") == []
    add_file("a.md", "otter")
    assert search_paths("otter") == ["a.md"]


def test_shared_index_does_not_leak_to_a_stricter_server(add_file, vault):
    add_file("Meetings/a.md", "otter")
    time.sleep(0.1)
    with connect(SERVER, vault, "--private", "Meetings") as strict, connect(SERVER, vault) as loose:
        for _ in range(2):
            assert strict.call("search_notes", query="otter") == "No note matches."
            assert "Meetings/a.md" in loose.call("search_notes", query="otter")


@pytest.mark.parametrize(
    "rule",
    ["Work/Réunions", "work/RE\u0301UNIONS/", "./Work/Réunions/**", "/Work/Réunions",
     "Work\\Réunions", "Work/Réunions/*", "*/réu*", "**/Réunions", "*-hr.md",
     "{vault}/Work/Réunions"],
)  # fmt: skip
def test_private_rule_accepts_equivalent_paths(add_file, vault, rule):
    add_file("Work/Réunions/a-hr.md"), add_file("Work/b.md")
    with connect(SERVER, vault, "--private", rule.format(vault=vault)) as host:
        assert host.call("list_notes") == "1 note\nWork/b.md"


@pytest.mark.parametrize("rule", ["Meetngs", "Old", "*.secret.md", "../Meetings"])
def test_unmatched_private_rule_rejects_every_call(add_file, vault, rule):
    add_file("Meetings/a.md"), add_file("Work/Old/b.md"), add_file(".trash/c.secret.md")
    with connect(SERVER, vault, "--private", rule) as host:
        for tool, arguments in dict(iter_tool_calls()).items():
            assert f"--private {rule} matches nothing" in host.refusal(tool, **arguments)
        with pytest.raises(MCPError, match="matches nothing"):
            host.run(host.client.list_resources)


def test_blank_private_rule_fails_at_startup(vault):
    with pytest.raises(ToolError, match="--private is blank"):
        connect(SERVER, vault, "--private", "")


def test_renamed_private_folder_rejects_calls_until_restored(add_file, vault, home):
    add_file("Meetings/HR/a.md", MARKER), (vault / "Empty").mkdir()
    rules = ("--private", "Meetings", "--private", "Meetings/HR", "--private", "Empty/*")
    with connect(SERVER, vault, *rules) as host:
        assert host.call("list_notes") == "0 notes"
        (vault / "Meetings").rename(vault / "Calls")
        assert "--private Meetings matches nothing" in host.refusal("list_notes")
        assert MARKER.encode() not in read_cache_bytes(home)
        (vault / "Calls").rename(vault / "MEETINGS")
        assert host.call("list_notes") == "0 notes"


def test_private_folder_rename_is_detected_in_each_vault(tmp_path):
    write_file(tmp_path, "one/Meetings/a.md", ""), write_file(tmp_path, "two/Meetings/a.md", "")
    with connect(SERVER, tmp_path / "one", tmp_path / "two", "--private", "Meetings") as host:
        assert host.call("list_notes") == "0 notes"
        (tmp_path / "two/Meetings").rename(tmp_path / "two/Calls")
        assert "matches nothing" in host.refusal("list_notes")


def test_private_notes_cannot_be_overwritten(add_file, vault):
    (
        add_file("Meetings/a.md"),
        add_file("Diary.md", "---\nprivate: true\n---\n"),
        add_file("Open.md"),
    )
    before = read_tree(vault)
    with connect(SERVER, vault, "--private", "Meetings") as host:
        for path in ("Meetings/a.md", "Meetings/new.md", "Diary.md"):
            errors = {host.refusal("move_note", path="Open", new_path=path)} | {
                host.refusal("write_note", path=path, content="x", mode=mode)
                for mode in ("create", "append", "prepend", "overwrite")
            }
            assert errors == {f"Cannot write to {path}. Choose another path."}
    assert read_tree(vault) == before


def test_undo_cannot_make_a_note_public_again(host, add_file):
    add_file("a.md")
    assert "now private" in host.call("set_properties", path="a", properties={"private": True})
    assert "no saved version" in host.refusal("undo_edit", path="a")


def test_daily_note_error_omits_a_private_folder_name(add_file, vault):
    add_file("Journal/a.md"), add_file(".obsidian/daily-notes.json", '{"folder": "Journal"}')
    with connect(SERVER, vault, "--private", "Journal") as host:
        assert "Journal" not in host.refusal("daily_note")


@pytest.mark.linux
def test_symlinks_and_hard_links_do_not_expose_private_notes(add_file, vault):
    os.link(add_file(f"Meetings/{MARKER}.md", MARKER), vault / "hard.md")
    (vault / "door").symlink_to("Meetings")
    (vault / "soft.md").symlink_to(f"Meetings/{MARKER}.md")
    (vault / "marked.md").symlink_to(add_file(f"{MARKER}.md", f"---\nprivate: true\n---\n{MARKER}"))
    before = read_tree(vault)
    with connect(SERVER, vault, "--private", "Meetings") as host:
        responses = host.call("search_notes", query="zqxjmark*") + host.call("list_notes")
        for path in ("hard.md", "soft.md", "marked.md", "door/new.md", vault / "marked.md"):
            responses += host.refusal("read_note", path=path) + host.refusal("undo_edit", path=path)
            responses += host.refusal("write_note", path=path, content="x", mode="overwrite")
    assert MARKER not in responses and "Meetings" not in responses and read_tree(vault) == before


@pytest.mark.linux
def test_private_symlink_to_a_public_target_rejects_calls(add_file, vault):
    add_file("Real/a.md"), (vault / "Meetings").symlink_to("Real")
    with connect(SERVER, vault, "--private", "Meetings") as host:
        assert "is a symlink" in host.refusal("list_notes")
