import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_filesystem import result_cache
from toolcrib_filesystem.search import grep


@pytest.fixture
def project(create_file):
    create_file(".gitignore", "node_modules/\n*.log\n")
    create_file("README.md", "needle\n")
    create_file("src/.gitignore", "generated.py\n!keep.log\n")
    for name in ("main.py", "generated.py", "keep.log", "drop.log", "widgets/[id]/Notes.MD"):
        create_file(f"src/{name}", "needle\n")
    create_file("node_modules/lib/README.md", "needle\n")


def get_result_lines(result):
    return [line for line in result.splitlines() if not line.startswith("[Skipped")]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.md", ["README.md", "src/widgets/[id]/Notes.MD"]),
        ("**/*.md", ["README.md", "src/widgets/[id]/Notes.MD"]),
        ("src/*.{py,log}", ["src/keep.log", "src/main.py"]),
        ("widget", ["src/widgets/"]),
        ("src/main", ["src/main.py"]),
        ("src/widgets/[id]/*", ["src/widgets/[id]/Notes.MD"]),
        ("nothing", ["No matches."]),
    ],
)
def test_search_by_name(host, project, pattern, expected):
    assert get_result_lines(host.call("search_files", path=".", pattern=pattern)) == expected


def test_ignored_paths_are_reported_and_can_be_included(host, project):
    result = host.call("search_files", path=".", pattern="README.md")
    assert "[Skipped node_modules/, src/drop.log, src/generated.py: ignored" in result
    everything = host.call("search_files", path=".", pattern="README.md", include_ignored=True)
    assert everything == "README.md\nnode_modules/lib/README.md"


def test_parent_ignore_rules_stop_at_a_repository_root(host, project, create_file):
    assert get_result_lines(host.call("search_files", path="src", pattern="*.log")) == [
        "src/keep.log"
    ]
    create_file("src/.git/HEAD")
    assert "src/drop.log" in get_result_lines(
        host.call("search_files", path="src", pattern="*.log")
    )


def test_ignored_directory_is_searched_when_passed_as_path(host, project):
    result = host.call("grep_files", path="node_modules", pattern="needle")
    assert result == "node_modules/lib/README.md\n1:needle"


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_ignore_file_saved_on_windows_works(host, create_file, codec):
    create_file(".gitignore", "*.log\r\n".encode(codec)), create_file("a.log")
    assert get_result_lines(host.call("search_files", path=".", pattern="*.log")) == ["No matches."]


def test_tree_has_one_line_per_directory(host, project):
    assert get_result_lines(
        host.call("directory_tree", path=".", excludePatterns=[".*", "**/[id]/**"])
    ) == [
        "./: README.md, src/",
        "src/: keep.log, main.py, widgets/",
    ]


def test_large_tree_shows_its_upper_levels_first(host, create_file):
    for number in range(900):
        create_file(f"a/deep/{number}/{'x' * 30}")
    create_file("z/last.txt")
    pages = host.pages("directory_tree", path=".")
    assert "z/: last.txt" in pages[0] and len(pages) > 1
    assert "".join(pages).count("x" * 30) == 900


def test_listings_and_details(host, create_file):
    (
        create_file("big", bytes(2500)),
        create_file("a.txt", "é\r\n".encode("utf-16")),
        create_file("sub/x"),
    )
    assert host.call("list_directory", path=".") == "a.txt\nbig\nsub/"
    assert host.call("list_directory_with_sizes", path=".", sortBy="size") == (
        "2 files (2.5 KB), 1 directory\nbig\t2.5 KB\na.txt\t8 B\nsub/"
    )
    details = host.call("get_file_info", path="a.txt")
    assert "size: 8 bytes\ncontent: text, utf-16-le with BOM, CRLF\nlines: 1\n" in details
    assert "not a directory" in host.refusal("list_directory", path="a.txt")


def test_grep_options(host, create_file):
    create_file("a.py", "Cost = f(x)\n"), create_file("b.md", "cost\n")
    assert host.call("grep_files", pattern="f(x)", literal=True) == "a.py\n1:Cost = f(x)"
    assert (
        host.call("grep_files", pattern="cost", ignore_case=True, files_only=True) == "a.py\nb.md"
    )
    assert host.call("grep_files", pattern="ost", glob="*.md") == "b.md\n1:cost"
    assert host.call("grep_files", pattern="ost", glob="!*.py") == "b.md\n1:cost"
    assert "literal=true" in host.refusal("grep_files", pattern="f(x")


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("pattern", ["^Un café très chaud$", "^Un caf. tr.s chaud$"])
def test_grep_decodes_other_encodings(host, create_file, codec, pattern):
    create_file("a.txt", "Un café très chaud\r\net un thé à côté\r\n".encode(codec))
    result = host.call("grep_files", pattern=pattern).partition("\n[Searched in a guessed")[0]
    assert result == "a.txt\n1:Un café très chaud"


def test_grep_reports_skipped_files(host, create_file):
    create_file("a.bin", b"needle" + bytes(range(256))), create_file(".env", "needle")
    assert host.call("grep_files", pattern="needle") == (
        "No matches.\n[Skipped .env: denied by default.]\n[Skipped a.bin: binary.]"
    )


def test_grep_shows_only_the_match_in_a_huge_line(host, create_file):
    create_file("a.js", "x" * 1_500_000 + "needle" + "x" * 1_500_000)
    result = host.call("grep_files", pattern="needle")
    assert "xneedlex" in result and len(result) < 400


def test_grep_does_not_backtrack(host, create_file):
    create_file("a.txt", "a" * 5000 + "!")
    assert host.call("grep_files", pattern="(a+)+$") == "No matches."


def test_grep_pages_lose_nothing(host, create_file):
    for name in "abc":
        create_file(name, "hit\n" * 1500)
    create_file("0.bin", bytes(range(256)))
    numbered = "".join(f"{n}:hit\n" for n in range(1, 1501))
    expected = "".join(f"{name}\n{numbered}" for name in "abc")
    assert "".join(host.pages("grep_files", pattern="hit")) == expected + "[Skipped 0.bin: binary.]"


@given(
    st.lists(st.text("ab", max_size=3), min_size=1, max_size=25),
    st.sampled_from(["a", "^$", "^b+$", "b*", "[^a]$"]),
    st.integers(0, 3),
    st.sampled_from([7, 2**20]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_grep_agrees_with_matching_each_line(
    host, create_file, monkeypatch, lines, pattern, context, block, ending
):
    monkeypatch.setattr(grep, "_BLOCK_BYTES", block)
    create_file("f", "".join(line + ending for line in lines))
    hits = {n for n, line in enumerate(lines) if re.search(pattern, line)}
    expected = [
        f"{n + 1}{':' if n in hits else '-'}{line}"
        for n, line in enumerate(lines)
        if any(abs(n - hit) <= context for hit in hits)
    ]
    result = host.call("grep_files", pattern=pattern, context=context)
    assert result.split("\n") == (["f", *expected] if hits else ["No matches."])


def test_grep_is_unicode_aware_and_spans_lines(host, create_file):
    create_file("a.py", "cafés\r\ntry: café\r\nexcept ValueError:\r\n    pass\r\n")
    assert host.call("grep_files", pattern=r"\bcafé\b") == "a.py\n2:try: café"
    assert host.call("grep_files", pattern=r"\bcaf\b") == "No matches."
    result = host.call("grep_files", pattern=r"except ValueError:\n\s+pass")
    assert result == "a.py\n3:except ValueError:\n4:    pass"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"glob": "*.py,*.rst"}, "a.py b.rst sub/c.py"),
        ({"glob": "*.{py,md}, !sub/**"}, "a.py d.md"),
        ({"glob": "sub\\*.py"}, "sub/c.py"),
        ({"exclude": ["sub", "*.md,*.rst"]}, "a.py"),
    ],
)
def test_grep_selects_files_by_glob_and_exclude(host, create_file, arguments, expected):
    for name in ("a.py", "b.rst", "d.md", "sub/c.py"):
        create_file(name)
    result = host.call("grep_files", pattern="text", files_only=True, **arguments)
    assert result.split() == expected.split()


def test_grep_reports_a_glob_that_selects_no_file(host, create_file):
    create_file("a.py")
    assert host.call("grep_files", pattern="text", glob="py").startswith("glob selected 0 files")
    assert host.call("grep_files", pattern="other", glob="*.py") == "No matches."


def test_grep_counts_lines_and_does_not_mention_the_git_directory(host, create_file):
    create_file("a", "x x\nx\ny\n"), create_file("b", "x"), create_file(".git/HEAD", "x")
    result = host.call("grep_files", pattern="x", count=True)
    assert result == "a:2\nb:1\nTotal: 3 matching lines in 2 files."


def test_grep_finds_the_valid_lines_of_damaged_utf_8(host, create_file):
    line = "Привет, как дела?\n".encode()
    create_file("a", line * 1000 + "Привет, ".encode() + b"\xd0\n" + line * 999)
    assert host.call("grep_files", pattern=r"\bПривет\b", count=True).startswith("a:2000\n")


def test_grep_finds_legacy_text_and_reports_the_guess(host, create_file):
    create_file("a.csv", "Jiří Dvořák;Plzeň\n".encode("cp1250"))
    create_file("b.log", b"plain\n" * 200_000 + "Jiří Dvořák;Plzeň\n".encode("cp1250"))
    assert host.call("grep_files", pattern="Dvořák").splitlines() == [
        *("a.csv", "1:Jiří Dvořák;Plzeň", "b.log", "200001:Jiří Dvořák;Plzeň"),
        "[Searched in a guessed encoding, which may be wrong: a.csv, b.log.]",
    ]


def test_listings_sort_by_modification_time(host, create_file):
    for name, day in (("a.png", 10), ("b.png", 45), ("c.png", 20)):
        os.utime(create_file(name), (0, day * 86400 + 43200))
    for tool, arguments in (
        ("list_directory", {}),
        ("list_directory_with_sizes", {}),
        ("search_files", {"pattern": "png"}),
    ):
        result = host.call(tool, path=".", sortBy="modified", **arguments)
        rows = re.findall(r"^(\w)\.png\t.*1970-(\d\d)", result, re.M)
        assert rows == [("b", "02"), ("c", "01"), ("a", "01")]


@pytest.mark.parametrize("max_cached_chars", [0, 30_000, 10**6])
def test_later_pages_are_complete_and_reuse_one_search(
    host, create_file, monkeypatch, max_cached_chars
):
    monkeypatch.setattr(result_cache, "MAX_RESULT_CHARS", max_cached_chars)
    searches, iter_results = [], grep.ContentSearch.iter_results
    monkeypatch.setattr(
        grep.ContentSearch, "iter_results", lambda *a: searches.append(1) or iter_results(*a)
    )
    create_file("a", "hit\n" * 9000)
    text = "".join(host.pages("grep_files", pattern="hit"))
    assert text.splitlines() == ["a", *(f"{number}:hit" for number in range(1, 9001))]
    assert (len(searches) == 2) == (max_cached_chars == 10**6)


def test_cursor_is_stale_after_a_write_changes_the_earlier_results(host, create_file):
    create_file("a", "hit\n" * 9000)
    cursor = host.call("grep_files", pattern="hit").split('"')[-2]
    cursor = host.call("grep_files", pattern="hit", cursor=cursor).split('"')[-2]
    host.call("write_file", path="0", content="hit")
    assert "stale" in host.refusal("grep_files", pattern="hit", cursor=cursor)
