"""From a new repository to a merged fix, using the git executable."""

import subprocess

from toolcrib_github import SERVER
from toolcrib_shared.testing import spawn


def run_git(directory, *arguments):
    identity = ["-c", "user.name=Developer", "-c", "user.email=developer@example.com"]
    command = ["git", "-c", "http.proxy=", *identity, *arguments]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)


def test_pushed_branch_is_merged(github, tmp_path):
    with spawn(SERVER, *github.arguments, env=github.env) as host:
        created = host.call("create_repository", name="tool")
        assert "developer/tool (private)" in created
        repository = {"owner": "developer", "repo": "tool"}
        assert "developer/tool#1" in host.call("create_issue", **repository, title="No script")

        run_git(tmp_path, "clone", created.partition("Clone: ")[2], ".")
        (tmp_path / "run.py").write_bytes(b"print('hello')\n")
        run_git(tmp_path, "add", ".")
        run_git(tmp_path, "commit", "-m", "Add a script")
        run_git(tmp_path, "push", "origin", "HEAD:refs/heads/fix/script")

        host.call(
            "create_pull_request", **repository, title="Add it", head="fix/script", body="Fixes #1"
        )
        assert "+print('hello')" in host.call("get_pull_request_diff", **repository, pull_number=2)
        assert "Merged" in host.call("merge_pull_request", **repository, pull_number=2)
        assert "print('hello')" in host.call("get_file_contents", **repository, path="run.py")
        assert "#1 closed" in host.call("get_issue", **repository, issue_number=1)
