import os
import unicodedata
from datetime import date

import pytest

from toolcrib_notes import SERVER
from toolcrib_notes.index import indexer
from toolcrib_shared.testing import connect

from .vault_files import read_tree


def test_question_finds_the_note_without_modifying_the_vault(add_file, vault):
    add_file(
        "Ideas/Busy beavers.md", "\n" * 5 + "Of all the Turing machines, one is a busy beaver."
    )
    add_file("Ideas/Birthday.md", "---\nprivate: true\n---\nA busy beaver of plywood.")
    add_file("Ideas/Sourdough.md", "What I have written about bread.")
    add_file("Home.md", "[[Busy beavers]]"), add_file("Meetings/Budget.md", "Busy as beavers.")
    before = read_tree(vault)
    with connect(SERVER, vault, "--private", "Meetings") as host:
        result = host.call("search_notes", query="What have I written about busy beavers?")
    assert result.startswith("Ideas/Busy beavers.md\n 6: Of all the Turing machines")
    assert "Meetings" not in result and "Birthday" not in result and "Sourdough" not in result
    assert read_tree(vault) == before


def test_search_result_has_titles_and_line_numbers(host, add_file):
    add_file("a.md", "# Rivers\r\n\r\nnothing\r\nOtters were swimming.\r\n")
    assert host.call("search_notes", query="swim") == "a.md | Rivers\n 4: Otters were swimming."


@pytest.mark.parametrize(
    "header", ["aliases: [Graph View]", "title: graph view", "alias: x, Graph view"]
)
def test_exact_title_or_alias_ranks_first(search_paths, add_file, header):
    add_file("Graph view tips.md", "graph view " * 30)
    add_file("z.md", f"---\n{header}\n---\n" + "other words " * 300)
    assert search_paths("graph view")[0] == "z.md"
    add_file("Graph view.md", "")
    assert search_paths("graph view")[:2] == ["Graph view.md", "z.md"]


@pytest.mark.parametrize(
    ("query", "hit", "miss"),
    [
        ("running", "she runs daily", "a rung"),
        ("happiness", "a happy day", "it happens"),
        ("cafe", "at the Café", "cafeteria"),
        ("café", unicodedata.normalize("NFD", "at the CAFÉ"), "cafeteria"),
        ("strasse lodz", "Straße in Łódź", "strand"),
        ("οδος", "η ΟΔΌΣ μου", "οδοντίατρος"),
        ("同步", "如何使用同步功能", "相同的步骤"),
        ("如何同步笔记", "同步很重要", "相同的步骤"),
        ("ノート", "新しいﾉｰﾄを作る", "トーノ"),
        ("노트", "노트를 만들다", "트노"),
        ("किताब", "यह किताब है", "कातिब"),
        ("C++", "I like c++17.", "I like C and C#"),
        ("C#", "I like C#.", "I like C and C++"),
        ("OPS-4711", "see ops-4711.", "OPS-1 and 4711"),
        ("e-mail", "send an e-mail", "e"),
        ("beaver's", "a beaver", "it's"),
        ("comput*", "computability", "compile"),
        ('"red fox"', "a red\nfox", "fox red"),
        ("“red fox” dog", "a red fox", "a dog, a fox"),
        ("fox -red", "a fox", "a red fox"),
        ('fox -"red fox"', "a fox, red", "a red fox"),
        ("[[Red fox]]", "[[Red fox]]", "fox"),
        ("to be", "to be or not", "exist"),
        ("🦫", "a 🦫!", "a beaver"),
        ("->", "a -> b", "a b"),
        ("eave", "beaver", "otter"),
    ],
)
def test_search_matches_normalized_terms(host, search_paths, add_file, query, hit, miss):
    add_file("1.md", hit), add_file("2.md", miss)
    assert search_paths(query) == ["1.md"]
    assert f" 1: {hit.splitlines()[0]}" in host.call("search_notes", query=query)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("tag:work", "ab"),
        ("tag:#Work/HR fox", "b"),
        ("#work -tag:work/hr", "a"),
        ("tag:wor", ""),
        ("(tag:work/hr OR [status:inactive])", "bc"),
        ('path:"old things"', "c"),
        ("fox -path:old", "ab"),
        ("file:b", "b"),
        ("[status]", "abc"),
        ("[Status:ACTIVE]", "a"),
        ("[status:null]", "b"),
        ("[rating:7]", "a"),
        ("[rating:>7]", "bc"),
        ("[by:poet]", "a"),
        ("[by:[[The Poet]]]", "a"),
        ('[by:"poet"]', ""),
        ("[day:<=2024-03-01]", "a"),
        ("[day:2024-04]", "b"),
    ],
)
def test_search_applies_filters(search_paths, add_file, query, expected):
    add_file(
        "a.md",
        "---\ntags: [work]\nstatus: active\nrating: 7\nby: [[The Poet]]\nday: 2024-03-01T10:00\n"
        "---\nfox",
    )
    add_file("b.md", "---\nstatus:\nrating: 17\nday: 2024-04-01\n---\nfox #work/hr")
    add_file("Old things/c.md", "---\nstatus: inactive\nrating: 7.5\n---\nfox `#work`")
    assert "".join(sorted(path[-4] for path in search_paths(query))) == expected


def test_exact_search_ignores_query_syntax(search_paths, add_file):
    add_file("a.md", 'x = tag:a -b "c" 100%'), add_file("b.md", "tag a c 1000")
    assert search_paths('TAG:a -b "c', exact=True) == search_paths("100%", exact=True) == ["a.md"]


def test_search_applies_limit_and_folder(host, search_paths, add_file):
    for name in ("A/1.md", "A/2.md", "AB/3.md"):
        add_file(name, "fox")
    assert host.call("search_notes", query="fox", limit=1).startswith("3 notes match; the best 1:")
    assert search_paths("fox", folder="a/") == ["A/1.md", "A/2.md"]


@pytest.mark.parametrize(
    "query",
    ['"', "a AND", "NEAR(a b)", "-", "*", "[", "a:b", "\0", "OR", '""', '-""', "tag:", "'; --"],
)
def test_fts5_syntax_in_a_query_is_escaped(host, add_file, query):
    add_file("a.md")
    assert host.call("search_notes", query=query)


def test_oversized_and_empty_queries_are_rejected(host):
    assert "2,000" in host.refusal("search_notes", query="a " * 2000)
    assert "100 filters" in host.refusal("search_notes", query="-a " * 101)
    assert "list_notes" in host.refusal("search_notes", query=" ")


def test_malformed_and_legacy_files_are_searched(host, search_paths, add_file):
    add_file("invalid.md", "---\ntitle: a: b\ntags: [x\n---\nneedle")
    add_file("bom.md", "\ufeff---\r\na: 1\r\n---\r\nneedle")
    add_file("wide.md", "needle".encode("utf-16"))
    add_file("legacy.md", "Un café très crème à côté du needle".encode("cp1252"))
    add_file("deep.md", "---\na: " + "[" * 50_000 + "\n---\nneedle")
    add_file("huge.md", "filler words here\n" * 100_000 + "x " * 50_000 + "needle" + " y" * 500)
    add_file("binary.md", bytes(range(256)) * 8)
    add_file(".trash/old.md", "needle"), add_file("other.txt", "needle")
    assert len(search_paths("needle")) == 6
    result = host.call("search_notes", query="needle")
    assert " 100001: …x x" in result and "x needle y" in result and len(result) < 1000
    assert "1 file or folder could not be read" in result


def test_partially_indexed_note_is_reported(host, add_file, monkeypatch):
    monkeypatch.setattr(indexer, "MAX_INDEXED_BYTES", 100)
    add_file("big.md", "needle " * 50)
    result = host.call("search_notes", query="needle")
    assert result.startswith("big.md") and "of big.md are covered" in result


@pytest.mark.linux
def test_search_handles_unprintable_names_and_special_files(host, search_paths, add_file, vault):
    add_file(os.fsdecode(b"bad\xff.md"), "needle"), add_file("two\nlines.md", "needle")
    os.mkfifo(vault / "pipe.md")
    (vault / "loop").symlink_to(vault)
    paths = search_paths("needle")
    assert len(paths) == 2
    for path in paths:
        assert host.call("read_note", path=path) == f"{path}\nneedle"


def test_misspelt_word_gets_a_suggestion(host, add_file):
    add_file("Dataview queries.md"), add_file("Datavault.md", "---\nprivate: true\n---\n")
    assert host.call("search_notes", query="dataveiw") == "No note matches. Did you mean dataview?"
    assert "datavault" not in host.call("search_notes", query="datavaulr")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Kyoto AND shrines", "a"),
        ("kyoto AND shrines OR osaka", "ac"),
        ("kyoto -(shrines temples)", "ab"),
        ("kyoto NOT shrines", "b"),
        ("(kyoto AND temples) OR tag:food", "bc"),
        ("/shr.nes?$/", "ac"),
        (r"/^- \[\/\]/ -/\d{4}-99/", "b"),
        ("task-todo:book", "ab"),
        ("task-done:(book OR pay)", "c"),
        ("task:(book -train)", "ac"),
        ("line:(kyoto temples)", "b"),
        ("section:(osaka shrines)", ""),
        ("block:(kyoto shrines)", "a"),
        ("match-case:kyoto", "b"),
        ("content:/OSAKA/ path:/^c\\./", "c"),
        ("file:(a.md OR b.md)", "ab"),
        ("[due:>=today]", "a"),
        ("[due:<2 weeks ago]", "b"),
        ("[due:today]", "a"),
        ("[mood:calm OR busy]", "ab"),
        ("[mood:!=calm]", "b"),
        ("[mood:/^b/]", "b"),
        ("[cost:>9]", "c"),
    ],
)
def test_search_applies_obsidian_operators(search_paths, add_file, query, expected):
    add_file(
        "a.md",
        f"---\ndue: {date.today()}\n---\nKyoto\nshrines\n\n- [ ] book hotel\n\n**mood**:: calm",
    )
    add_file("b.md", "---\ndue: 2020-01-01\n---\nkyoto temples (mood:: busy)\n- [/] book train\n")
    add_file("c.md", "Osaka #food [cost:: 10 EUR] `mood:: calm`\n# Next\nshrines\n- [x] book\n")
    assert "".join(sorted(path[0] for path in search_paths(query))) == expected


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("[due:>banana]", "number or a date"),
        ("[due:<01/02/2026]", "number or a date"),
        ("/(?=a)/", "regular expression"),
        ("line:(tag:a)", "cannot be nested"),
        ("(" * 30 + "a" + ")" * 30, "nest"),
    ],
)
def test_unsupported_syntax_is_an_error(host, query, message):
    assert message in host.refusal("search_notes", query=query)


def test_regex_result_shows_the_matching_line(host, add_file):
    add_file("a.md", "one\nOPS-4711\n")
    assert host.call("search_notes", query=r"/ops-\d+/") == "a.md\n 2: OPS-4711"


def test_near_verbatim_title_outranks_matches_in_urls(host, search_paths, add_file):
    badge = "[![b](https://img.example/release/new/version/plugin)](https://example.org/release) "
    for number in range(20):
        add_file(f"Plugin {number}.md", badge * 5 + "A plugin. %% new version release %%")
        add_file(f"Other {number}.md", "unrelated")
    add_file("Tips.md", "Release a new plugin version. " * 5)
    add_file(title := "How to release new versions of your plugin.md", "Steps. " * 500)
    assert search_paths("release a new version of your plugin")[:2] == [title, "Tips.md"]
    assert host.call("search_notes", query="img.example").startswith("20 notes match")


def test_regex_uses_unicode_word_boundaries(search_paths, add_file):
    add_file("a.md", "un café noir"), add_file("b.md", "cafés")
    assert search_paths(r"/\bcafé\b/") == ["a.md"]
