"""The options that limit a review to what it needs."""

import re

from toolcrib_git import SERVER
from toolcrib_shared.testing import connect


def test_show_returns_a_line_range(repo, root, host):
    lines = [f"línea {number} {'x' * (number % 90)}\r\n" for number in range(1, 6001)]
    repo.commit("Long", {"long": "".join(lines), "wide": "".join(lines[:9]).encode("utf-16")})
    for start, end in ((1, 1), (1290, 1330), (5990, 7000), (6000, None), (None, 3)):
        result = host.call("git_show", revision="HEAD:long", start_line=start, end_line=end)
        assert result + "\n" == "".join(lines[(start or 1) - 1 : end])
    pages = host.pages("git_show", revision="HEAD:long", start_line=2000, end_line=4000)
    assert "".join(pages) + "\n" == "".join(lines[1999:4000])
    assert host.call("git_show", revision="HEAD:wide", start_line=9).endswith(f"]\n{lines[8][:-1]}")
    assert "has 6,000 lines" in host.refusal("git_show", revision="HEAD:long", start_line=6001)
    assert "REVISION:path" in host.refusal("git_show", revision="HEAD", start_line=1)
    assert "need a file" in host.refusal("git_show", revision="HEAD:", start_line=1)


def test_diff_ignores_whitespace(repo, host):
    repo.commit("Add", {"other": "a\nb\n"})
    repo.write_file("app.py", "  one\r\ntwo \nthree\n")
    for stat in (False, True):
        result = host.call("git_diff_unstaged", ignore_whitespace=True, stat=stat)
        assert result == "No differences apart from whitespace."
    repo.commit("Edit", {"other": " a\nc\n"})
    result = host.call("git_show", revision="HEAD", ignore_whitespace=True)
    assert "app.py" not in result and result.endswith("  a\n-b\n+c")
    result = host.call("git_diff", target="HEAD~1", ignore_whitespace=True, stat=True)
    assert result == "1 file, +1 -1\nM other +1 -1"


def test_diff_summarizes_generated_files_unless_named(repo, host):
    attributes = "dist/** linguist-generated\nyarn.lock -linguist-generated\n"
    repo.commit("Start", {".gitattributes": attributes, "web/package-lock.json": "a\n-- b\n"})
    files = {"web/package-lock.json": "a\n++ c\nd\n", "dist/x.js": "x\n", "yarn.lock": "y\n"}
    repo.commit("Update", files)
    for paths in ([], ["."], ["*.js*", "yarn.lock"]):
        assert host.call("git_diff", target="HEAD~1", paths=paths).splitlines()[:3] == [
            "[A dist/x.js +1 -0: generated; name it in paths for its diff.]",
            "[M web/package-lock.json +2 -1: lock file; name it in paths for its diff.]",
            "diff --git a/yarn.lock b/yarn.lock",
        ]
    assert host.call("git_show", revision="HEAD", paths=["web/package-lock.json"]).endswith("+d")


def test_log_skips_and_follows_first_parent(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("Side", {"side": "s\n"})
    repo.git("switch", "-q", "main")
    repo.git("mv", "app.py", "renamed.py")
    repo.commit("Rename")
    repo.commit("Edit", {"renamed.py": "one\ntwo\nthree\nfour\n"})
    repo.git("merge", "-q", "side", "-m", "Merge")

    def list_subjects(**arguments):
        return [line.split()[-1] for line in host.call("git_log", **arguments).splitlines()]

    assert list_subjects(first_parent=True) == ["Merge", "Edit", "Rename", "Start"]
    assert list_subjects(first_parent=True, skip=1, max_count=2) == ["Edit", "Rename", "skip=3.]"]
    assert list_subjects(paths=["renamed.py"], skip=2) == ["Start"]
    assert host.call("git_log", skip=99) == "No commit matches after skip."


def test_log_pages_are_complete_and_start_few_processes(repo, root, caplog):
    stream = "".join(
        f"commit refs/heads/long\ncommitter A <a@b> {1_700_000_000 + n} +0000\ndata <<E\nN{n}\nE\n"
        for n in range(3000)
    )
    repo.git("fast-import", "--quiet", stdin=stream.encode())
    with connect(SERVER, root, "--max-chars", "2000", "-v") as host:
        for max_count in (2999, 3000):
            pages = host.pages("git_log", revision="long", max_count=max_count)
            numbers = re.findall(r" N(\d+)", "".join(pages))
            assert numbers == [str(n) for n in reversed(range(3000))][:max_count]
            assert pages[-1].endswith("skip=2999.]") is (max_count == 2999)
    assert len(pages) > 40 and 0 < caplog.text.count(": git log") < 12
