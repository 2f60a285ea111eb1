"""What the server does when it cannot see the user's git settings, and `--check`."""

import os
import subprocess

import pytest

from toolcrib_git import SERVER
from toolcrib_shared.testing import command_of, connect

from .temp_repository import TempRepository


def test_lfs_file_is_not_staged_without_the_filter(repo, host):
    repo.commit("Track", {".gitattributes": "*.bin filter=lfs\n", "model.bin": "pointer\n"})
    repo.write_file("model.bin", "weights\n")
    assert "model.bin needs the filter lfs" in host.refusal("git_add", files=["."])
    assert host.get_error_code("git_stash", action="push") == "missing_git_config"
    assert repo.git("diff", "--cached") == ""


def test_container_needs_the_ignore_file_for_new_files(repo, root, tmp_path):
    repo.write_file("app.py", "edited\n"), repo.write_file("notes.local"), repo.write_file("new")
    with connect(SERVER, root, "--in-container") as host:
        assert "--ignore-file" in host.refusal("git_add", files=["."])
        host.call("git_add", files=["app.py"])
    (tmp_path / "ignore").write_text("*.local\n")
    with connect(SERVER, root, "--in-container", "--ignore-file", tmp_path / "ignore") as host:
        assert host.call("git_add", files=["."]) == "Staged 1 file: new"


def test_container_needs_autocrlf_for_crlf_files(repo, root):
    repo.commit("CRLF", {"always.bat": "a\r\n"})
    repo.write_file("app.py", "one\r\ntwo\r\nthree\r\n"), repo.write_file("always.bat", "b\r\n")
    with connect(SERVER, root, "--in-container") as host:
        assert "app.py would be stored with CRLF" in host.refusal("git_add", files=["."])
        host.call("git_add", files=["always.bat"])
    with connect(SERVER, root, "--in-container", "--git-config", "core.autoCRLF=true") as host:
        host.call("git_add", files=["."])
    assert repo.git("diff", "--cached", "--name-only") == "always.bat"


def test_repository_config_overrides_git_config_argument(repo, root):
    repo.git("config", "user.email", "local@example.com")
    arguments = ["--git-config", "user.name=Default", "--git-config", "user.email=d@example.com"]
    with connect(SERVER, root, *arguments) as host:
        host.call("git_commit", message="Amended", amend=True)
    assert repo.git("log", "-1", "--format=%cn %ce") == "Default local@example.com"


@pytest.mark.linux
def test_worktree_from_a_container_works_at_another_path(repo, root, tmp_path):
    with connect(SERVER, root, "--in-container") as host:
        for name in ("kept", "removed"):
            host.call("git_worktree", repo_path="project", action="add", path=f"../{name}")
        host.call("git_worktree", repo_path="project", action="remove", path="../removed")
    moved = root.rename(tmp_path / "on-the-host")
    TempRepository(moved / "project").git("worktree", "prune")
    assert TempRepository(moved / "kept").commit("On the host", {"new": "text\n"})


def test_check_fails_without_a_repository_an_author_or_a_state_directory(repo, root, home):
    def run_check(*arguments, **env):
        command = command_of(SERVER, *arguments, "--check")
        process = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
        return process.stderr if process.returncode else "ok"

    (root / "empty").mkdir()
    assert "no git repository" in run_check(root / "empty")
    assert "--ignore-file" in run_check(root, "--in-container")
    assert "TOOLCRIB_HOME" in run_check(root, TOOLCRIB_HOME=str(repo.path / "app.py"))
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    assert "no author" in run_check(root)
    assert run_check(root, "--read-only") == "ok"
