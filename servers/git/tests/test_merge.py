import pytest

from .temp_repository import find_backup_ref

CONFLICTING_CALLS = [
    ("git_merge", {"branch": "side"}),
    ("git_rebase", {"upstream": "side"}),
    ("git_cherry_pick", {"commits": ["side"]}),
    ("git_revert", {"commits": ["HEAD~1"]}),
]


@pytest.fixture
def diverged(repo):
    repo.commit("Base", {"app.py": "base\n"})
    repo.git("switch", "-qc", "side")
    repo.commit("Theirs", {"app.py": "theirs\n"})
    repo.git("switch", "-q", "main")
    return repo.commit("Ours", {"app.py": "ours\n"})


@pytest.mark.parametrize(("tool", "arguments"), CONFLICTING_CALLS)
def test_conflict_is_listed_then_continued(repo, diverged, host, tool, arguments):
    for result in (
        host.refusal(tool, **arguments),
        host.call("git_status"),
        host.refusal("git_commit", message="Too soon"),
        host.refusal(tool, action="continue"),
    ):
        assert "Conflicts:\napp.py (both modified)\n" in result
        assert f'{tool}(action="continue")' in result and f'{tool}(action="abort")' in result
    assert "+<<<<<<< " in host.call("git_diff_unstaged")
    assert host.call("git_diff_staged") == "In conflict: app.py"
    assert host.call("git_show", revision=":2:app.py") in ("ours", "theirs")
    assert "markers are still in: app.py" in host.call("git_add", files=["app.py"])
    repo.write_file("app.py", "resolved\n")
    host.call("git_add", files=["app.py"])
    assert host.call(tool, action="continue").startswith("main is now at")
    assert repo.git("show", "main:app.py") == "resolved"
    assert "#" not in repo.git("log", "-1", "--format=%B")
    assert host.call("git_status").endswith("Nothing to commit.")


@pytest.mark.parametrize(("tool", "arguments"), CONFLICTING_CALLS)
def test_abort_backs_up_partial_resolution(repo, diverged, host, tool, arguments):
    assert "is in progress" in host.refusal(tool, action="abort")
    host.refusal(tool, **arguments)
    repo.write_file("app.py", "half resolved\n")
    ref = find_backup_ref(host.call(tool, action="abort"))
    assert (repo.get_commit_id(), repo.read_file("app.py")) == (diverged, "ours\n")
    assert repo.git("show", f"{ref}:app.py") == "half resolved"


def test_operations_without_conflicts_complete(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("A", {"a": "a\n"}), repo.commit("B", {"b": "b\n"})
    repo.git("switch", "-q", "main")
    start = repo.commit("C", {"c": "c\n"})
    assert "2 files, +2 -0" in host.call("git_cherry_pick", commits=["main..side"])
    host.call("git_revert", commits=["HEAD~2..HEAD"])
    subjects = repo.git("log", "-4", "--format=%s").splitlines()
    assert subjects == ['Revert "A"', 'Revert "B"', "B", "A"]
    repo.git("reset", "-q", "--hard", start)
    assert "fast-forward" in host.refusal("git_merge", branch="side", mode="ff-only")
    assert "A a +1 -0" in host.call("git_merge", branch="side", mode="squash")
    repo.git("reset", "-q", "--hard", start)
    host.call("git_merge", branch="side", message="#7 Join")
    assert repo.git("log", "-1", "--format=%s") == "#7 Join"
    assert host.call("git_merge", branch="side").startswith("Nothing new")
    repo.git("reset", "-q", "--hard", start)
    assert repo.get_commit_id(find_backup_ref(host.call("git_rebase", upstream="side"))) == start
    assert repo.get_commit_id("HEAD~1") == repo.get_commit_id("side")


def test_failing_hook_is_not_reported_as_conflict(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("Side", {"a": "a\n"})
    repo.git("switch", "-q", "main")
    repo.write_script(".git/hooks/pre-merge-commit", "echo tests failed; exit 1")
    error_message = host.refusal("git_merge", branch="side", mode="no-ff")
    assert "tests failed" in error_message and "Conflicts" not in error_message
    assert 'git_merge(action="abort")' in error_message


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("git_merge", {"branch": "main", "message": "#12 Fix\n\n# Why\nBecause."}),
        ("git_rebase", {"upstream": "main"}),
        ("git_cherry_pick", {"commits": ["fix"]}),
    ],
)
def test_continue_keeps_message_lines_starting_with_hash(repo, diverged, host, tool, arguments):
    repo.git("switch", "-qc", "fix", "main~1")
    repo.commit("#12 Fix\n\n# Why\nBecause.", {"app.py": "fix\n"}, GIT_AUTHOR_NAME="Contributor")
    repo.git("switch", "-q", "main" if tool == "git_cherry_pick" else "fix")
    host.refusal(tool, **arguments)
    repo.write_file("app.py", "resolved\n")
    host.call("git_add", files=["."])
    host.call(tool, action="continue")
    author = "Maintainer" if tool == "git_merge" else "Contributor"
    assert (
        repo.git("log", "-1", "--format=%an %B").strip() == f"{author} #12 Fix\n\n# Why\nBecause."
    )
    assert host.call("git_status").endswith("Nothing to commit.")


def test_abort_is_rejected_when_denied_file_was_edited(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("Theirs", {".env": "theirs\n"})
    repo.git("switch", "-q", "main")
    repo.commit("Ours", {".env": "ours\n"})
    host.refusal("git_merge", branch="side")
    host.call("git_merge", action="abort")
    host.refusal("git_merge", branch="side")
    repo.write_file(".env", "resolved by the user\n")
    assert ".env" in host.refusal("git_merge", action="abort")
    assert repo.read_file(".env") == "resolved by the user\n"


@pytest.mark.parametrize(("tool", "arguments"), CONFLICTING_CALLS)
def test_staged_conflict_markers_are_not_committed(repo, diverged, host, tool, arguments):
    host.refusal(tool, **arguments)
    host.call("git_add", files=["app.py"])
    assert "markers are staged in app.py" in host.refusal(tool, action="continue")
    assert host.get_error_code("git_commit", message="Too soon") == "conflict_markers"


def test_markers_that_a_side_contains_are_committed(repo, diverged, host):
    repo.git("switch", "-q", "side")
    repo.write_file("fixture", "<<<<<<< ours\n=======\n>>>>>>> theirs\n")
    host.call("git_add", files=["."])
    host.call("git_commit", message="Add a fixture")
    repo.git("switch", "-q", "main")
    host.refusal("git_merge", branch="side")
    repo.write_file("app.py", "resolved\n")
    host.call("git_add", files=["."])
    host.call("git_merge", action="continue")
