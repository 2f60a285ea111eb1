import random

import pytest


def test_one_file_is_split_into_two_commits(repo, host):
    repo.write_file("app.py", "ONE\ntwo\nthree\nfour\n")
    assert "+four" in host.call("git_diff_unstaged")
    result = host.call("git_add", files=["app.py"], start_line=1, end_line=2)
    assert result == "Staged in app.py: line 1\nNot staged: line 4"
    host.call("git_commit", message="First")
    host.call("git_add", files=["app.py"])
    host.call("git_commit", message="Second")
    assert repo.git("show", "HEAD~1:app.py") == "ONE\ntwo\nthree"
    assert repo.git("status", "-s") == ""


def test_line_range_selects_changes(repo, host):
    cases = [
        ("1\n2\n3\n", 2, 2, "one\n2\nthree\n"),
        ("one\na\nb\nc\ntwo\nthree\n", 3, 3, "one\nb\ntwo\nthree\n"),
        ("one\nthree\nfour\n", 1, 2, "one\nthree\n"),
        ("one\nthree\nfour\n", 2, 3, "one\ntwo\nthree\nfour\n"),
        ("two\n3\n", 1, 1, None),
        ("two\nthree\nfour", 1, 1, "two\nthree\n"),
        ("zero\none\ntwo\n", 3, 99, "one\ntwo\n"),
        ("one\ntwo\nthree\nfour", 4, 4, "one\ntwo\nthree\nfour"),
        ("", 1, 1, ""),
    ]
    for content, start, end, expected in cases:
        repo.git("reset", "-q")
        path = repo.write_file("app.py", content)
        modified_time = path.stat().st_mtime_ns
        host.call("git_add", files=["app.py"], start_line=start, end_line=end)
        expected = "two\nthree\n" if expected is None else expected
        assert repo.read_blob(":app.py") == expected.encode(), content
        assert (path.read_text(), path.stat().st_mtime_ns) == (content, modified_time)


def test_unclear_ranges_and_unsupported_files_are_rejected(repo, host):
    repo.write_file("app.py", "one\na\nb\nthree\n")
    assert "at: lines 2-3" in host.refusal("git_add", files=["app.py"], start_line=4)
    assert "replaces 1 line as a whole" in host.refusal("git_add", files=["app.py"], end_line=2)
    assert "one path" in host.refusal("git_add", files=["app.py", "."], start_line=1)
    repo.write_file(".gitignore", "ignored\n")
    for name, content, reason in [
        ("wide", "a\n".encode("utf-16"), "UTF-16"),
        (".env", "a\n", "denied by default"),
        ("ignored", "a\n", ".gitignore"),
    ]:
        repo.write_file(name, content)
        assert reason in host.refusal("git_add", files=[name], start_line=1)
    assert repo.git("diff", "--cached") == ""


@pytest.mark.linux
def test_new_file_keeps_its_mode_and_bytes_and_follows_autocrlf(repo, host):
    repo.git("config", "core.autocrlf", "input")
    repo.write_file("a,b", b"caf\xe9\r\nsecond\r\n").chmod(0o755)
    host.call("git_add", files=["a,b"], end_line=1)
    assert repo.read_blob(":a,b") == b"caf\xe9\n"
    assert repo.git("ls-files", "-s", "a,b").startswith("100755")


def test_two_complementary_ranges_stage_the_whole_file(repo, host):
    generator = random.Random(0)
    original = [f"line {index}\n" for index in range(20)]
    repo.commit("Lines", {"app.py": "".join(original)})
    for _ in range(6):
        repo.git("reset", "-q")
        halves = [
            [
                generator.choice([line, line, "", f"new {line}", f"{line}added {line}"])
                for line in half
            ]
            for half in (original[:10], original[11:])
        ]
        head = "".join(halves[0]) + original[10]
        repo.write_file("app.py", head + "".join(halves[1]))
        host.call("git_add", files=["app.py"], end_line=head.count("\n"))
        assert repo.read_blob(":app.py").decode() == head + "".join(original[11:])
        host.call("git_add", files=["app.py"], start_line=head.count("\n"))
        assert repo.git("diff") == ""
