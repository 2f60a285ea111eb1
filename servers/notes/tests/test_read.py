import os
import re
import time
import unicodedata
from datetime import datetime

import pytest
from mcp_types import ResourceTemplateReference

from toolcrib_notes import SERVER
from toolcrib_shared.testing import Wire, command_of, connect

NOTE = """---
title: Dam building
aliases:
  - Lodges
---
Intro ^intro

## Wood: kinds

```md
## Fake
text ^fake
```

### Birch
- one
- two ^item
  - nested

Mud
---
| a |
|---|

^table
"""


@pytest.mark.parametrize(
    "path",
    ["Zoo/Beavers.md", "zoo/beavers", "Beavers", "beavers.md", "/Zoo/Beavers", "Dam building",
     "lodges", "[[Beavers|shown]]", "![[Zoo/Beavers]]", "note:///Zoo/Beavers.md",
     "{}/Zoo/Beavers.md"],
)  # fmt: skip
def test_read_note_accepts_path_title_alias_and_link(host, add_file, vault, path):
    add_file("Zoo/Beavers.md", NOTE)
    assert host.call("read_note", path=path.format(vault)) == f"Zoo/Beavers.md\n{NOTE}"


@pytest.mark.parametrize(
    ("anchor", "line", "expected"),
    [
        ("Birch", 15, "### Birch\n- one\n- two ^item\n  - nested\n\n"),
        ("wood kinds#birch", 15, "### Birch\n- one\n- two ^item\n  - nested\n\n"),
        ("Wood: kinds", 8, NOTE[NOTE.index("## Wood") : NOTE.index("Mud")]),
        ("Mud", 20, NOTE[NOTE.index("Mud") :]),
        ("^intro", 6, "Intro ^intro\n"),
        ("^item", 17, "- two ^item\n  - nested\n\n"),
        ("^table", 22, "| a |\n|---|\n"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_read_note_returns_the_anchored_section(host, add_file, anchor, line, expected, ending):
    add_file("a.md", NOTE.replace("\n", ending))
    result = host.call("read_note", path=f"a#{anchor}")
    assert result == f"a.md (from line {line})\n" + expected.replace("\n", ending)


def test_read_note_lists_outline_and_rejects_missing_anchors(host, add_file):
    add_file("a.md", NOTE)
    outline = "a.md (25 lines)\n8: ## Wood: kinds\n15: ### Birch\n20: ## Mud"
    assert host.call("read_note", path="a", outline=True) == outline
    assert "no heading Fake" in host.refusal("read_note", path="a#Fake")
    assert "no block ^fake" in host.refusal("read_note", path="a#^fake")
    assert "Did you mean Birch?" in host.refusal("read_note", path="a#Brich")
    assert host.call("read_note", path="a", start_line=25) == "a.md (from line 25)\n^table\n"
    assert "ends at line 25" in host.refusal("read_note", path="a", start_line=26)


def test_ambiguous_name_lists_the_candidates(host, add_file):
    (
        add_file("Index.md", "top"),
        add_file("A/Index.md"),
        add_file("B.md", "---\naliases: [Index]\n---\n"),
    )
    assert host.refusal("read_note", path="Index").endswith("paths:\nA/Index.md\nIndex.md")
    assert host.call("read_note", path="Index.md") == "Index.md\ntop"


def test_read_note_handles_special_characters_in_names(host, add_file, tmp_path):
    (
        add_file("C# tips.md", "## One\n"),
        add_file("v1.2 plan.md"),
        add_file(".obsidian/x.md"),
        add_file("../out.md"),
    )
    add_file(unicodedata.normalize("NFD", "Café.md"), "black")
    assert host.call("read_note", path="C# tips#One") == "C# tips.md\n## One\n"
    assert host.call("read_note", path="v1.2 plan").startswith("v1.2 plan.md")
    assert host.call("read_note", path="Café").endswith("black")
    assert "Did you mean v1.2 plan.md?" in host.refusal("read_note", path="v1.2 plam")
    for path in (".obsidian/x.md", "../out.md", tmp_path / "out.md", "", "\0"):
        assert "There is no note" in host.refusal("read_note", path=path)


def test_read_note_paginates_a_long_note(host, add_file):
    content = "".join(f"line {number}\n" for number in range(6000))
    add_file("a.md", content)
    pages = host.pages("read_note", path="a")
    assert len(pages) > 2 and "".join(pages) == f"a.md\n{content}"


def test_get_links_lists_backlinks_outgoing_and_broken(host, add_file):
    add_file(
        "A.md",
        "[[B]] [[B#Nope]] ![[pic.png|9]]\n[[Gone]] [w](https://example.org) `[[C]]` [[#H]]\n# H",
    )
    add_file("Sub/B.md", "---\nup: '[[a]]'\n---\nsee [it](../A.md#H)")
    add_file("Far/A.md"), add_file("Far/C.md", "[[Far/A]]"), add_file("img/pic.png")
    assert host.call("get_links", path="A.md") == (
        "Backlinks to A.md: 1\nSub/B.md\n 2: up: '[[a]]'\n 4: see [it](../A.md#H)\n"
        "Outgoing: 2\nSub/B.md\nimg/pic.png\n"
        "Broken: 2\n 1: B#Nope (no such heading or block)\n 2: Gone"
    )
    assert host.call("get_links") == "A.md\n 1: B#Nope (no such heading or block)\n 2: Gone"


def test_get_links_paginates_broken_links(add_file, vault):
    for number in range(100, 200):
        add_file(f"{number}.md", f"[[Gone {number}]]")
    with connect(SERVER, vault, "--max-chars", "1000") as host:
        pages = host.pages("get_links")
    assert len(pages) > 2
    assert "".join(pages) == "\n".join(f"{n}.md\n 1: Gone {n}" for n in range(100, 200))


def test_list_notes_filters_sorts_and_selects_columns(host, add_file):
    add_file("Books/a.md", "---\nrating: 10\nid: 01234\nby: [x, 'y|z']\n---\n#read")
    (
        add_file("Books/b.md", "---\nRating: 9\n---\n"),
        add_file("Books/c.md"),
        add_file("Bookshelf.md"),
    )
    noon = datetime(2020, 5, 6, 12).timestamp()
    os.utime(add_file("old.md"), (noon, noon))
    assert host.call("list_notes", folder="books", sort="-rating", columns=["id", "by"]) == (
        "3 notes: path | id | by | rating\nBooks/a.md | 01234 | x, y\\|z | 10\n"
        "Books/b.md |  |  | 9\nBooks/c.md |  |  | "
    )
    assert host.call("list_notes", tag="#read") == "1 note\nBooks/a.md"
    assert host.call("list_notes", where="[rating:<10]") == "1 note\nBooks/b.md"
    assert host.call("list_notes", since="2020-05-06", until="2020-05-06") == "1 note\nold.md"
    assert host.call("list_notes", sort="modified", limit=1).endswith("old.md | 2020-05-06 12:00")
    assert "Did you mean Books?" in host.refusal("list_notes", folder="Boks")
    assert host.call("list_notes", sort="ratng").endswith("[None of these notes has ratng.]")
    assert "since must be a date" in host.refusal("list_notes", since="01/02/2020")
    assert "[status:done]" in host.refusal("list_notes", where="status=done")


@pytest.mark.parametrize(
    "header",
    ["tags: [a, b/c]", "tags:\n- a\n- b/c", "Tags: a, b/c", "tags: a b/c", "tag: '#a #b/c'",
     "tags: #a #b/c", "tags: [#a, #b/c]", "tags:\n  - #a\n  - #b/c", "tags:\n\t- a\n\t- b/c",
     "title: x: y\ntags:\n  - a\n  - b/c", "made: {{date}}\ntags: [a, b/c] # why", "tags:a, b/c",
     '{"tags": ["a", "b/c"]}'],
)  # fmt: skip
@pytest.mark.parametrize("form", ["---\n{}\n---\n", "\ufeff\n--- \n{}\n---"])
def test_list_tags_parses_front_matter_variants(host, add_file, header, form):
    (
        add_file("a.md", form.format(header)),
        add_file("b.md", form.format(header).replace("\n", "\r\n")),
    )
    assert host.call("list_tags") == "#a 2\n#b/c 2"


def test_list_tags_finds_inline_tags_outside_code(host, add_file):
    add_file(
        "a.md", "#Idea, #2024 #y2024 #日本語。 x#no [[a#no]] `#no` [a](#no)\n# no\n```\n#no\n```"
    )
    add_file("b.md", "#idea #idea")
    assert host.call("list_tags") == "#idea 2\n#y2024 1\n#日本語 1"


def test_list_tasks_filters_by_status_and_due_date(host, add_file):
    add_file(
        "a.md",
        "- [ ] one 📅 2026-01-05\n\t* [x] two\n\n> 1. [ ] three due:2026-02-01\n\n- [-] four\n"
        "- [ ]\n- [a](b)\n\n```\n- [ ] code\n```\n",
    )
    add_file("b.md", "- [ ] other")
    assert host.call("list_tasks", folder="a") == (
        "a.md\n 1: [ ] one 📅 2026-01-05\n 4: [ ] three due:2026-02-01"
    )
    assert host.call("list_tasks", status="done") == "a.md\n 2: [x] two\n 6: [-] four"
    assert host.call("list_tasks", due_by="2026-01-05") == "a.md\n 1: [ ] one 📅 2026-01-05"


@pytest.mark.parametrize("margin", ["", "> "])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_list_tasks_finds_tab_indented_tasks(host, add_file, margin, ending):
    lines = ["- [ ] a", "\t- [ ] b", "\t\t1. [ ] c", "\t\t\t- [ ] d", "\t- [ ] e"]
    add_file("a.md", "".join(margin + line + ending for line in lines))
    expected = "".join(f"\n {n}: [ ] {name}" for n, name in enumerate("abcde", 1))
    assert host.call("list_tasks") == f"a.md{expected}"


def test_notes_are_listed_read_and_completed_as_resources(host, add_file):
    for number in range(250):
        add_file(f"n{number}.md")
    add_file("A b/100% C#?.md", "odd")
    assert host.call("list_notes").startswith("251 notes\nBy folder: A b (1)\n")
    first = host.run(host.client.list_resources)
    second = host.run(host.client.list_resources, cursor=first.next_cursor)
    assert len({resource.uri for resource in first.resources + second.resources}) == 251
    (content,) = host.run(host.client.read_resource, first.resources[0].uri).contents
    assert (content.text, content.mime_type) == ("odd", "text/markdown")
    template = ResourceTemplateReference(uri="note:///{+path}")
    completed = host.run(host.client.complete, template, {"name": "path", "value": "N249"})
    assert completed.completion.values == ["n249.md"]


def test_subscriber_is_notified_of_a_change(add_file, vault):
    add_file("a b.md")
    with Wire(command_of(SERVER, vault)) as wire:
        wire.request("resources/subscribe", uri="note:///a%20b.md")
        add_file("a b.md", "changed")
        while not wire.notifications:
            time.sleep(0.1)
            wire.request("ping")
        assert wire.notifications[0]["params"]["uri"] == "note:///a%20b.md"


def test_weekly_review_prompt_contains_the_date_range(host):
    prompt = host.run(host.client.get_prompt, "weekly_review", {"until": "2026-03-01"})
    assert 'since="2026-02-23", until="2026-03-01"' in prompt.messages[0].content.text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "abcf"),
        ({"status": "done"}, "de"),
        ({"where": "#errand"}, "a"),
        ({"where": "-tag:errand tag:home"}, "bc"),
        ({"where": "PAINT OR /mil+k/"}, "ab"),
        ({"where": "[priority:high]"}, "a"),
        ({"where": "[priority:high OR highest]"}, "ac"),
        ({"where": "[scheduled:<=2026-02-01]"}, "b"),
        ({"where": "[scheduled:>2026-02-01]"}, "c"),
        ({"where": "[completion:>=2026-01-01]", "status": "all"}, "d"),
        ({"where": "[area:house] path:Home"}, "abc"),
        ({"where": "[area:garden]"}, ""),
    ],
)
def test_list_tasks_filters_on_the_tasks_own_fields(host, add_file, arguments, expected):
    add_file(
        "Home.md",
        "---\ntags: [home]\narea: house\n---\n- [ ] a milk #errand/shop ⏫\n"
        "- [/] b Paint hall ⏳ 2026-02-01\n- [?] c [scheduled:: 2026-03-01] [priority:: highest]\n"
        "- [x] d ✅ 2026-01-09 [area:: garden]\n- [-] e\n",
    )
    add_file("Work.md", "#errand\n- [ ] f")
    assert "".join(re.findall(r"\] (\w)\b", host.call("list_tasks", **arguments))) == expected


def test_vault_wide_broken_links_include_missing_headings(host, add_file):
    add_file("A.md", "## G\n"), add_file("B.md", "[[A#H]] [[A#G]] [[#^gone]]")
    suffix = "(no such heading or block)"
    assert host.call("get_links") == f"B.md\n 1: A#H {suffix}\n 1: #^gone {suffix}"


def test_later_list_page_omits_a_note_that_became_private(add_file, vault):
    for number in range(100, 300):
        add_file(f"{number}.md")
    time.sleep(0.1)
    with connect(SERVER, vault, "--max-chars", "1000") as host:
        assert re.findall(r"(\d+)\.md", "".join(host.pages("list_notes"))) == list(
            map(str, range(100, 300))
        )
        first_page = host.call("list_notes")
        next_number = int(re.findall(r"(\d+)\.md", first_page)[-1]) + 2
        add_file(f"{next_number}.md", "---\nprivate: true\n---\n")
        second_page = host.call("list_notes", cursor=re.search('cursor="(.*)"', first_page)[1])
    assert f"{next_number - 1}.md\n{next_number + 1}.md" in second_page
