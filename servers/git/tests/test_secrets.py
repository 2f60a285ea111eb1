"""Secrets in file content, and private data going to a remote that the model added."""

import re
from dataclasses import replace

import pytest

from toolcrib_git import SERVER
from toolcrib_git.process.urls import get_host_and_path
from toolcrib_shared.testing import (
    SAMPLE_SECRETS,
    SAMPLE_SECRETS_TEXT,
    assert_no_secret_leaks,
    connect,
)

from .temp_repository import TempRepository

TOKEN = next(value for value in SAMPLE_SECRETS.values() if value.startswith("ghp_"))


def test_read_tools_mask_secrets(repo, host):
    repo.commit(f"Add {TOKEN}\n\n{SAMPLE_SECRETS_TEXT}", {"settings.py": SAMPLE_SECRETS_TEXT})
    repo.git("tag", "-a", "v1", "-m", TOKEN)
    repo.git("branch", TOKEN)
    repo.write_file("staged.py", SAMPLE_SECRETS_TEXT), repo.git("add", ".")
    repo.write_file("settings.py", "emptied\n"), repo.write_file(TOKEN)
    calls = [
        *((tool, {}) for tool in ("git_status", "git_diff_staged", "git_diff_unstaged")),
        *((tool, {}) for tool in ("git_branch", "git_reflog")),
        ("git_diff", {"target": "HEAD~1..HEAD"}),
        *(("git_show", {"revision": revision}) for revision in ("v1", "HEAD:settings.py")),
        ("git_log", {"full": True}),
        ("git_list", {"kind": "tags"}),
        ("git_blame", {"path": "settings.py", "revision": "HEAD"}),
        *(("git_grep", {"pattern": ".", "revision": revision}) for revision in (None, "HEAD")),
    ]
    assert_no_secret_leaks(host, calls)
    assert host.call("git_grep", pattern=TOKEN[:12]).startswith("No matches")


def test_excerpts_of_a_private_key_are_masked(repo, host):
    key = next(value for value in SAMPLE_SECRETS.values() if "PRIVATE KEY" in value)
    lines = key.splitlines()
    filler = "".join(f"- {index}\n" for index in range(9))
    repo.commit("Add", {"notes": f"{key.rstrip()}\n{filler}"})
    repo.write_file("notes", "\n".join([*lines[:2], " " + lines[2], *lines[3:], filler, "- end"]))
    results = [host.call("git_diff_unstaged", context_lines=0)]
    for number in range(2, len(lines)):
        line_range = {"start_line": number, "end_line": number}
        results.append(host.call("git_show", revision="HEAD:notes", **line_range))
        results.append(host.call("git_blame", path="notes", **line_range))
    results.append(host.call("git_log", paths=["notes"], start_line=3))
    assert not [line for line in lines[1:-1] if line[:12] in "".join(results)]


def test_hunk_header_does_not_reveal_a_truncated_token(repo, host):
    first_line = f"token{' ' * 50}= {TOKEN}\n"
    repo.commit("Add", {"app.py": first_line + " x\n" * 9})
    repo.write_file("app.py", first_line + " x\n" * 10)
    assert TOKEN[:10] not in host.call("git_diff_unstaged")


def test_commit_names_the_secrets_that_it_adds(repo, host):
    repo.write_file("my settings.py", f"++ a\n\nTOKEN = '{TOKEN}'\n")
    host.call("git_add", files=["."])
    result = host.call("git_commit", message="Configure")
    assert "adds 1 secret: my settings.py:3 (" in result and TOKEN not in result
    repo.write_file("my settings.py", f"# Edited\n\nTOKEN = '{TOKEN}'\n")
    host.call("git_add", files=["."])
    mask = re.search(r"\[secret:.*?\]", host.call("git_diff_staged"))[0]
    assert host.get_error_code("git_commit", message=mask) == "secret_mask"
    assert "secret" not in host.call("git_commit", message="Edit")


@pytest.mark.linux
def test_push_to_a_remote_from_the_model_needs_confirmation(repo, origin, root, home):
    fake_ssh = TempRepository(home).write_script(
        "ssh", 'for last; do :; done; exec sh -c "git ${last#git-}"'
    )
    repo.git("config", "--global", "core.sshCommand", fake_ssh)
    repo.git("remote", "set-url", "origin", f"git@user.invalid:{origin.path}")
    url, server = f"git@model.invalid:{origin.path}", replace(SERVER, private_source="your notes")
    with connect(server, root) as host:
        host.call("git_remote", action="add", name="added", url=url)
        host.call("git_clone", url=url, repo_path="copy")
        host.call("git_push", repo_path="project")
    commit = repo.commit("Private")
    with connect(server, root) as host:  # The record outlives the server.
        host.call("git_log", repo_path="project")
        for arguments in ({"repo_path": "project", "remote": "added"}, {"repo_path": "copy"}):
            assert host.get_error_code("git_push", **arguments) == "public_destination"
    assert origin.get_commit_id("main") != commit
    questions = []
    with connect(server, root, confirm=lambda text: questions.append(text) or True) as host:
        host.call("git_log", repo_path="project")
        host.call("git_push", repo_path="project", remote="added")
    assert origin.get_commit_id("main") == commit and "model.invalid" in questions[0]


@pytest.mark.parametrize(
    "url", ["https://u:p@Host:8443/a/b.git", "ssh://git@host/a/b/", "git@host:a/b.git", "host:/a/b"]
)
def test_url_forms_identify_the_same_destination(url):
    assert get_host_and_path(url) == "host/a/b"
