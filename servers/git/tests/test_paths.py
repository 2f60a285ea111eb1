"""Globs and exclusions in `paths` and `files`."""

import re

import pytest

FILES = [
    *("README.md", "main.go", "main_test.go", "app/[id]/page.tsx", "app/i/page.tsx"),
    *("pkg/a.go", "pkg/a_test.go", "pkg/deep/B.GO", "pkg/tests/data.txt", "tests/unit/x.py"),
]


def list_other_files(*excluded):
    return [name for name in FILES if name not in excluded]


@pytest.fixture
def project(repo):
    repo.commit("Files", dict.fromkeys(FILES, "needle\n") | {"app.py": None})
    repo.git("tag", "base")
    repo.commit("Edit", {name: f"needle {name}\n" for name in FILES})
    return repo


def test_globs_select_the_same_files_in_each_tool(project, host):
    go_files = ["main.go", "main_test.go", "pkg/a.go", "pkg/a_test.go", "pkg/deep/B.GO"]
    cases = [
        *(
            ([f"{prefix}*_test.go"], list_other_files("main_test.go", "pkg/a_test.go"))
            for prefix in ("!", ":!", ":^", ":(exclude)")
        ),
        *(([glob], ["README.md", *go_files]) for glob in ("*.{go,md}", "*.go,*.md")),
        (["pkg/*.go"], ["pkg/a.go", "pkg/a_test.go"]),
        (["pkg/**/*.go", "!*_test.go"], ["pkg/a.go", "pkg/deep/B.GO"]),
        (["pkg", "!tests", "!deep/"], ["pkg/a.go", "pkg/a_test.go"]),
        ([":!tests"], list_other_files("tests/unit/x.py")),
        (["!tests/*"], list_other_files("tests/unit/x.py")),
        (["app/[id]/page.tsx"], ["app/[id]/page.tsx"]),
        (["app/[id]/*.tsx"], ["app/[id]/page.tsx", "app/i/page.tsx"]),
        (["pkg/?.go"], ["pkg/a.go"]),
        (["pkg\\deep\\*.go"], ["pkg/deep/B.GO"]),
        ([f"{project.path}/pkg/deep/*"], ["pkg/deep/B.GO"]),
        (["{main.go,README.md}"], ["README.md", "main.go"]),
    ]
    for paths, expected in cases:
        diff = host.call("git_diff", target="base", paths=paths)
        assert re.findall(r"(?m)^\+needle (.*)", diff) == sorted(expected), paths
        for revision in (None, "base"):
            arguments = {"pattern": "needle", "files_only": True, "revision": revision}
            matches = host.call("git_grep", paths=paths, **arguments)
            assert matches.splitlines() == sorted(expected), paths
        project.git("reset", "-q", "base", "--", ".")
        host.call("git_add", files=paths)
        assert project.git("diff", "--cached", "--name-only", "base").split() == sorted(expected)
        project.git("reset", "-q")


def test_glob_that_selects_no_file_is_reported(project, host):
    for tool in ("git_diff_unstaged", "git_diff_staged", "git_log", "git_restore", "git_reset"):
        assert "No file matches: *.rs" in host.refusal(tool, paths=["*.rs"])
    assert "remove every selected file" in host.refusal("git_log", paths=["*.md", "!README*"])
    result = host.call("git_diff", target="base", paths=["*.md", "*.rs", "!*.lock"])
    assert result.startswith("[No file matches: *.rs, !*.lock]\ndiff --git a/README.md")
    assert host.call("git_diff_unstaged", paths=["*.md"]) == "No differences."
    assert "unsupported pathspec" in host.refusal("git_log", paths=[":(attr:x)a"])
    assert "outside the" in host.refusal("git_log", paths=["!../../*"])


def test_glob_matches_files_that_exist_only_in_history(project, host):
    assert "D app.py" in host.call("git_show", revision="base", paths=["app*.py"], stat=True)
    assert len(host.call("git_log", paths=["app*.py"]).splitlines()) == 2


def test_restore_keeps_excluded_files(project, host):
    for name in FILES:
        project.write_file(name, "edit\n")
    host.call("git_restore", paths=["!*.md"])
    assert project.git("status", "-s") == " M README.md"
