"""Files that the deny rules cover."""

import os

import pytest

from toolcrib_git import SERVER
from toolcrib_shared.testing import connect, get_text

from .temp_repository import find_backup_ref

SECRET = "hunter2"
DENIED = [".env", ".ssh/config", "Keys/Server.PEM", "private plans/budget"]


@pytest.fixture
def host(root):
    with connect(SERVER, root, "--deny", "private plans") as host:
        yield host


@pytest.fixture
def secrets(repo):
    """Each denied file is committed, then changed in the index and again on disk."""
    for step in ("committed", "staged", "unstaged"):
        for name in [*DENIED, "zebra"]:
            repo.write_file(name, f"{step} {'open' if name == 'zebra' else f'{SECRET} {name}'}\n")
        if step == "committed":
            repo.commit("Add them")
        elif step == "staged":
            repo.git("add", ".")


def test_read_tools_omit_denied_content(repo, secrets, host):
    repo.git("tag", "blob", "HEAD:.env")
    repo.git("tag", "-a", "-m", "Wrapped", "wrapped", "HEAD:.env")
    blob, tree = repo.get_commit_id("HEAD:.env"), repo.get_commit_id("HEAD:.ssh")
    revisions = [
        *("HEAD", "HEAD:", "blob", "wrapped", blob, blob[:8], tree, f"{tree}:config"),
        *(f"{at}:{name}" for at in ("HEAD", "", ":0") for name in [*DENIED, "x/../.env"]),
    ]
    calls = [
        *(("git_show", {"revision": revision}) for revision in revisions),
        *(("git_diff", {"target": t}) for t in ("HEAD~1", "HEAD~1..HEAD", f"{blob}..HEAD:app.py")),
        *((tool, {}) for tool in ("git_diff_staged", "git_diff_unstaged", "git_status")),
        ("git_diff_staged", {"stat": True}),
        ("git_diff_staged", {"paths": ["*"]}),
        *(
            ("git_blame", {"path": name, "revision": at})
            for name in DENIED
            for at in (None, "HEAD")
        ),
        *(("git_grep", {"pattern": ".", "revision": at}) for at in (None, "HEAD", tree)),
        ("git_log", {"full": True}),
        ("git_log", {"paths": [".env"], "start_line": 1}),
    ]
    for tool, arguments in calls:
        result = get_text(host.result(tool, **arguments))
        assert SECRET not in result and "Internal" not in result, (tool, arguments)
        assert "private" in str(arguments) or "private" not in result, (tool, arguments)
    diff = host.call("git_diff_unstaged")
    assert "[M .env: content withheld" in diff and diff.endswith("+unstaged open")
    assert "M .env (withheld)" in host.call("git_status")
    assert "--allow" in host.refusal("git_show", revision="HEAD:.env")


def test_search_result_is_independent_of_denied_content(secrets, host):
    for tool, argument in (("git_grep", "pattern"), ("git_log", "changed_text")):
        assert host.call(tool, **{argument: SECRET}) == host.call(tool, **{argument: "wrong"})
    assert "Not searched" in host.call("git_grep", pattern="open")


def test_hidden_file_is_reported_as_missing(secrets, host):
    hidden, missing = (
        host.refusal("git_log", paths=[name]).replace(name, "X")
        for name in ("private plans/budget", "absent/budget")
    )
    assert hidden == missing
    for glob in ("{}*", "{}/*"):
        hidden, missing = (
            host.refusal("git_log", paths=[glob.format(name)]).replace(name, "X")
            for name in ("private plans", "absent")
        )
        assert hidden == missing


def test_rename_of_denied_file_withholds_content(repo, host):
    lines = "".join(f"line {n}\n" for n in range(30))
    repo.commit("Add", {".env": f"{lines}{SECRET}\n", "private plans/a": f"{SECRET}\n{lines * 3}"})
    repo.commit("Move", {".env": None, "env.txt": lines, "private plans/a": None, "a": lines * 3})
    output = host.call("git_show", revision="HEAD")
    assert "[R .env -> env.txt: content withheld" in output and "[A a: " in output
    assert SECRET not in output and "private" not in output


def test_diff_header_in_file_content_does_not_end_withholding(repo, host):
    repo.commit("Add", {".env": f"x\ndiff --git a/zebra b/zebra\n{SECRET}\n", "zebra": "z\n"})
    assert SECRET not in host.call("git_show", revision="HEAD")


def test_add_skips_and_reports_denied_files(repo, host):
    for name in [*DENIED, ".env.example"]:
        repo.write_file(name)
    added = host.call("git_add", files=["."])
    committed = host.call("git_commit", message="Configure")
    assert repo.git("ls-files") == ".env.example\napp.py"
    for result in (added, committed):
        assert result.endswith("--allow): .env, .ssh/config, Keys/Server.PEM")
    assert "denied by default" in host.refusal("git_add", files=[".env"])


def test_allow_overrides_default_rule(repo, root):
    repo.write_file("test.pem", "fixture\n")
    with connect(SERVER, root, "--allow", "test.pem") as host:
        host.call("git_add", files=["."])
        assert host.call("git_diff_staged").endswith("+fixture")


@pytest.mark.linux
def test_hard_link_to_denied_file_is_denied(repo, host):
    (repo.path / "app.py").unlink()
    os.link(repo.write_file(".env", f"{SECRET}\n"), repo.path / "app.py")
    assert SECRET not in host.call("git_diff_unstaged") + host.call("git_grep", pattern=".")
    assert SECRET not in host.refusal("git_blame", path="app.py")
    assert "app.py" in host.refusal("git_add", files=["app.py"])


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("git_restore", {"paths": ["."]}),
        ("git_reset", {"mode": "hard"}),
        ("git_stash", {"action": "push"}),
        ("git_stash", {"action": "push", "include_untracked": True}),
    ],
)
def test_denied_edits_are_neither_discarded_nor_backed_up(repo, secrets, host, tool, arguments):
    repo.write_file("new.key", f"unstaged {SECRET}\n")
    result = host.call(tool, **arguments)
    assert ".env" in result and "private" not in result
    assert all(repo.read_file(name).startswith("unstaged") for name in [*DENIED, "new.key"])
    assert not repo.read_file("zebra").startswith("unstaged")
    backup_ref = "stash" if tool == "git_stash" else find_backup_ref(result)
    assert repo.git("show", f"{backup_ref}:zebra") == "unstaged open"
    assert f"unstaged {SECRET}" not in repo.git("cat-file", "--batch-all-objects", "--batch")


def test_git_messages_omit_hidden_paths(repo, secrets, host):
    error_message = host.refusal("git_checkout", branch_name="HEAD~1")
    assert "zebra" in error_message and "budget" not in error_message


def test_absolute_deny_rule_covers_worktrees_and_clones(repo, root):
    repo.commit("Plan", {"plan": SECRET})
    repo.git("worktree", "add", "-q", root / "linked")
    with connect(SERVER, root, "--deny", repo.path / "plan") as host:
        assert SECRET not in host.call("git_show", repo_path="linked", revision="HEAD")
        assert "no copy" in host.refusal("git_clone", url="project", repo_path="copy")
        assert "no copy" in host.refusal(
            "git_worktree", repo_path="project", action="add", path="../w"
        )
