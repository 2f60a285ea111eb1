import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from toolcrib_git import SERVER
from toolcrib_shared.testing import connect

from .temp_repository import TempRepository

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))
SPECIAL_NAMES = [
    "日本語/ü.txt",
    "with space.txt",
    'quo"te\\.txt',
    "-dash",
    "[id].tsx",
    ":colon",
    "a b/c",
]


def test_status_lists_each_kind_of_change(repo, host):
    repo.commit("More", {"old.md": "long enough to be a rename\n", "gone": "x\n"})
    assert host.call("git_status") == f"On main at {repo.get_commit_id()[:9]}.\nNothing to commit."
    repo.git("mv", "old.md", "新.md")
    repo.write_file("新.md", "long enough to be a rename\nand more\n")
    repo.write_file("new/file")
    (repo.path / "gone").unlink()
    assert host.call("git_status").splitlines()[1:] == [
        *("Staged:", "R old.md -> 新.md"),
        *("Not staged:", "D gone", "M 新.md"),
        *("Untracked:", "new/"),
    ]


def test_diff_compares_working_tree_index_and_ranges(repo, host):
    repo.commit("Second", {"app.py": "one\n2\nthree\n", "other": "o\n"})
    repo.write_file("app.py", "one\n2\n3\n")
    repo.git("add", ".")
    repo.write_file("app.py", "1\n2\n3\n")
    assert host.call("git_diff_unstaged", context_lines=0) == (
        "diff --git a/app.py b/app.py\n--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-one\n+1"
    )
    assert host.call("git_diff_staged").endswith(" 2\n-three\n+3")
    assert host.call("git_diff", target="HEAD~1", stat=True) == (
        "2 files, +4 -3\nM app.py +3 -3\nA other +1 -0"
    )
    for target in ("HEAD~1..HEAD", "HEAD~1...HEAD", "HEAD~1.."):
        assert host.call("git_diff", target=target, paths=["*.py"]).endswith("-two\n+2\n three")
    assert host.call("git_diff", target="HEAD..HEAD") == "No differences."
    assert "not in the working tree or in any commit" in host.refusal(
        "git_diff_unstaged", paths=["ap.py"]
    )
    assert "Did you mean main?" in host.refusal("git_diff", target="mian")


@pytest.mark.linux
def test_special_file_names_round_trip(repo, host):
    repo.commit(
        "Names", {name: f"needle {n}\n" for n, name in enumerate(SPECIAL_NAMES)} | {"i.tsx": ""}
    )
    for n, name in enumerate(SPECIAL_NAMES):
        repo.write_file(name, f"needle {n}\nchanged\n")
        assert f"\nM {name}" in host.call("git_status")
        assert host.call("git_diff_unstaged", paths=[name]).count("+changed") == 1
        assert host.call("git_show", revision=f"HEAD:{name}") == f"needle {n}"
        assert host.call("git_grep", pattern=f"needle {n}") == f"{name}\n1:needle {n}"
        assert host.call("git_grep", pattern=f"e {n}", revision="HEAD") == f"{name}\n1:needle {n}"
        assert f"1:needle {n}" in host.call("git_blame", path=name)
        assert host.call("git_add", files=[name]) == f"Staged 1 file: {name}"


@pytest.mark.linux
def test_names_with_newlines_or_invalid_utf8_round_trip(repo, host):
    for name, output in (("a\nb", "a\\nb"), (os.fsdecode(b"caf\xe9"), "caf\\udce9")):
        repo.commit("Odd", {name: "before\n"})
        repo.write_file(name, "after\n")
        assert f"\nM {output}" in host.call("git_status")
        assert host.call("git_diff_unstaged", paths=[output]).endswith("-before\n+after")
        assert host.call("git_add", files=[output]) == f"Staged 1 file: {output}"


def test_show_decodes_latin_1_and_utf_16_and_reports_binaries(repo, host):
    text = "Le café est très chaud, à côté de la fenêtre.\n"
    files = {"latin": text.encode("latin-1"), "wide": text.encode("utf-16"), "logo.png": PNG}
    repo.commit("Encodings", files)
    output = host.call("git_show", revision="HEAD")
    assert "+Le caf\\xe9 est" in output and "b/logo.png differ" in output
    assert "A logo.png (binary)" in host.call("git_show", revision="HEAD", stat=True)
    for name, label in (("latin", "cp1252, a guess"), ("wide", "utf-16")):
        notice, content = host.call("git_show", revision=f"HEAD:{name}").split("\n")
        assert notice.startswith(f"[Encoding: {label}") and content == text.strip()
    assert "cafй" in host.call("git_show", revision="HEAD:latin", encoding="cp1251")
    assert host.call("git_show", revision="HEAD:logo.png") == "A binary file: image/png, 272 B."
    assert "binary" in host.refusal("git_blame", path="logo.png")


def test_display_config_does_not_change_results(repo, host):
    repo.commit("Second", {"app.py": "one\n\nthree\n", "sub/ü": "x\n"})
    repo.git("tag", "-a", "v1", "-m", "First")
    repo.write_file("app.py", "1\n\nthree\n")
    repo.write_file("untracked")
    calls = [
        ("git_status", {}),
        ("git_diff_unstaged", {}),
        ("git_log", {"full": True}),
        ("git_show", {"revision": "v1"}),
        ("git_blame", {"path": "app.py"}),
        ("git_grep", {"pattern": r"\w"}),
        ("git_branch", {}),
        ("git_reflog", {}),
    ]
    plain = [host.call(tool, **arguments) for tool, arguments in calls]
    settings = """color.ui=always color.diff=always color.grep=always color.status=always
        color.branch=always core.pager=false pager.diff=false diff.external=false diff.noprefix=true
        diff.mnemonicPrefix=true diff.suppressBlankEmpty=true diff.context=0 core.quotePath=true
        status.showUntrackedFiles=no status.short=true format.pretty=raw log.decorate=full
        log.showSignature=true log.date=raw log.showRoot=false grep.column=true column.ui=always
        grep.patternType=fixed blame.ignoreRevsFile=.absent i18n.logOutputEncoding=UTF-16"""
    for setting in settings.split():
        repo.git("config", "--global", *setting.split("="))
    assert [host.call(tool, **arguments) for tool, arguments in calls] == plain


def test_tools_work_in_empty_repository(root, host):
    repo = TempRepository.create(root / "empty")
    repo.write_file("first")
    assert host.call("git_status") == "On main, no commits yet.\nUntracked:\nfirst"
    assert host.call("git_log") == "There are no commits yet."
    assert host.call("git_branch") == "No branches."
    assert host.refusal("git_show", revision="HEAD") == "There are no commits yet."
    host.call("git_add", files=["."])
    assert host.call("git_diff_staged").endswith("+text")
    assert host.call("git_reset") == "Unstaged 1 file: first"
    host.call("git_add", files=["first"])
    assert "A first +1 -0" in host.call("git_commit", message="First")
    assert host.call("git_show", revision="HEAD").endswith("+text")


def test_show_formats_tag_merge_and_directory(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("Side", {"src/a": "a\n", "src/deep/b": "b\n"})
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "side", "-m", "Join\n\nThe body.")
    repo.git("tag", "-a", "v1", "-m", "Release notes")
    output = host.call("git_show", revision="v1", paths=["src/a"])
    assert output.startswith("Tag v1 by Maintainer <maintainer@example.com>\nRelease notes\n")
    assert "Join\n\nThe body.\n\n[Changes are against the first parent.]\ndiff" in output
    assert output.endswith("+a")
    assert host.call("git_show", revision="HEAD:src") == "src/a\nsrc/deep/"
    assert host.call("git_show", revision="HEAD:") == "app.py\nsrc/"
    assert "not in HEAD~1" in host.refusal("git_show", revision="HEAD~1:src/a")


def test_large_diff_starts_with_file_list_and_pages_completely(repo, root):
    files = {f"f{n}": "".join(f"line {n} {i}\n" for i in range(90)) for n in range(12)}
    repo.commit("Large", files | {"long": "é" * 40_000 + "\n", "x" * 150: "x\n"})
    expected = re.sub(r"(?m)^index .*\n", "", repo.git("diff", "HEAD~1"))
    with connect(SERVER, root, "--max-chars", "4000") as host:
        pages = host.pages("git_diff", target="HEAD~1")
        cursor = re.search('cursor="(.*)"', host.call("git_diff", target="HEAD~1"))[1]
        repo.git("rm", "-q", *files)
        assert "stale" in host.refusal("git_diff", target="HEAD~1", cursor=cursor)
    summary, _, patch = "".join(pages).partition("\n\n")
    assert summary.startswith("14 files (stat=true counts their lines):\nA f0\nA f1\n")
    assert patch == expected


def test_blame_returns_every_line_of_long_file(repo, host):
    lines = [f"line {n}" for n in range(1, 3414)]
    first = repo.commit("Write", {"long": "\n".join(lines) + "\n"})
    lines[99] = "fixed"
    when = {"GIT_AUTHOR_DATE": "2024-03-01T00:10:00+0530", "GIT_AUTHOR_NAME": "Réviseur"}
    second = repo.commit("Fix", {"long": "\n".join(lines) + "\n"}, **when)
    lines_returned = "".join(host.pages("git_blame", path="long")).splitlines()
    assert [line for line in lines_returned if line[0] != "#"] == [
        f"{n}:{line}" for n, line in enumerate(lines, 1)
    ]
    assert host.call("git_blame", path="long", start_line=99, end_line=101).splitlines()[1:] == [
        *("99:line 99", f"# {second[:9]} 2024-03-01 Réviseur: Fix"),
        *("100:fixed", f"# {first[:9]}", "101:line 101"),
    ]
    assert host.call("git_blame", path="long", start_line=3413).endswith("\n3413:line 3413")
    assert "has only 3413 lines" in host.refusal("git_blame", path="long", start_line=5000)
    repo.write_file("app.py", "new\n")
    assert host.call("git_blame", path="app.py") == "# not committed\n1:new"


def test_grep_options_select_matches(repo, host):
    repo.commit("More", {"b/c.txt": "Two (2)\r\n\r\nend\r\n"})
    assert host.call("git_grep", pattern="^two", ignore_case=True, files_only=True) == (
        "app.py\nb/c.txt"
    )
    assert host.call("git_grep", pattern="(2", literal=True, context=1) == "b/c.txt\n1:Two (2)\n2-"
    assert host.call("git_grep", pattern=r"\d", revision="HEAD~1").startswith("No matches")
    assert "missing )" in host.refusal("git_grep", pattern="(2")


@pytest.mark.parametrize("revision", [None, "HEAD"])
def test_grep_is_unicode_aware_multiline_and_decodes_files(repo, host, revision):
    text = "Le café est très chaud, à côté de la fenêtre.\r\n"
    files = {name: text.encode(name) for name in ("cp1252", "utf-16", "utf-8")}
    code = "# Привет\ntry:\n    run()\nexcept ValueError:\n    pass\n"
    repo.commit("Add", files | {"code.py": code, "logo.png": PNG + b"caf", "empty": ""})

    def grep(pattern, **arguments):
        return host.call("git_grep", pattern=pattern, revision=revision, **arguments)

    assert grep(r"\bcafé\b.*\w\.$", files_only=True) == "cp1252\nutf-16\nutf-8"
    assert grep(r"LE CAFÉ", ignore_case=True, paths=["cp*"]) == f"cp1252\n1:{text.strip()}"
    assert grep(r"\bcaf\b").startswith("No matches")
    assert grep(r"\bПривет\b") == "code.py\n1:# Привет"
    assert grep(r"except ValueError:\n\s+pass") == "code.py\n4:except ValueError:\n5:    pass"
    assert "no lookaround" in host.refusal("git_grep", pattern="a(?=b)")


def test_grep_pages_are_complete(repo, root):
    files = {f"f{n:02}": "".join(f"needle {n} {i}\n" for i in range(40)) for n in range(30)}
    repo.commit("Add", files)
    with connect(SERVER, root, "--max-chars", "2000") as host:
        for revision in (None, "HEAD"):
            pages = host.pages("git_grep", pattern="needle", revision=revision)
            assert "".join(pages) == repo.git("grep", "-n", "--heading", "needle")


def test_branch_list_shows_upstream_state(repo, origin, host):
    repo.git("branch", "old")
    new = repo.commit("Ahead")
    assert "1 ahead of and 0 behind origin/main" in host.call("git_status")
    assert re.fullmatch(
        r"\* main \w+ [\d-]+ \(origin/main\[ahead 1\]\)", host.call("git_branch", contains=new)
    )
    branch_list = host.call("git_branch", branch_type="all", not_contains=new)
    assert sorted(line.split()[0] for line in branch_list.splitlines()) == ["old", "origin/main"]


def test_prompts_embed_commits_and_diff(repo, host):
    def get_prompt_text(name, **arguments):
        return host.run(host.client.get_prompt, name, arguments).messages[0].content.text

    repo.git("switch", "-qc", "feature")
    repo.commit("Add a feature", {"feature.py": "feature\n"})
    repo.write_file("app.py", "staged\n")
    repo.write_file(".env", "TOKEN=hunter2\n")
    repo.git("add", ".")
    message = get_prompt_text("commit_message")
    assert "Add a feature" in message and "+staged" in message and "hunter2" not in message
    review = get_prompt_text("review_branch")
    assert "against main" in review and "+feature" in review and "+staged" not in review


def test_errors_suggest_the_next_call(repo, host):
    repo.commit("More", {"shop/cart/views.py": "a\n", "shop/admin/views.py": "b\n"})
    for frame in ("/srv/deploy/shop/cart/views.py", "cart/views.py"):
        assert "Did you mean shop/cart/views.py or" in host.refusal("git_blame", path=frame)
    repo.write_file("new.py")
    assert host.call("git_diff_unstaged") == "No differences. Untracked, so not compared: new.py"
    assert "one line" in host.refusal("git_log", message="a\nb")
    assert "A..B" in host.refusal("git_diff", target="HEAD~1 HEAD")
    assert 'action="skip"' in host.refusal("git_cherry_pick", commits=["HEAD"])


def test_revert_of_merge_requires_mainline(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("Side", {"side.py": "a\n"})
    repo.git("switch", "-q", "-")
    repo.git("merge", "-q", "--no-ff", "--no-edit", "side")
    assert "Pass mainline" in host.refusal("git_revert", commits=["HEAD"])
    assert host.call("git_show", revision="HEAD~1", paths=["side.py"]).endswith("No differences.")
    assert "D side.py" in host.call("git_revert", commits=["HEAD"], mainline=1)


@pytest.mark.linux
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=8,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sets(st.text('ab "\\\t\n\r\x1bé日', min_size=1, max_size=6), min_size=5, max_size=20))
def test_diff_applies_deny_rules_to_each_generated_name(repo, host, names):
    repo.git("clean", "-qfd"), repo.git("rm", "-qrf", "--ignore-unmatch", ".")
    for number, name in enumerate(sorted(names)):
        (
            repo.write_file(name, f"open {number}\n"),
            repo.write_file(f"{name}.key", f"secret {number}\n"),
        )
    repo.git("add", ".")
    diff = host.call("git_diff_staged")
    assert diff.count("\n+open") == len(names) and "+secret" not in diff
