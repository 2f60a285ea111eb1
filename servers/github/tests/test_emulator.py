"""Workflows on the third-party `emulate`, which has no GraphQL, job logs or pull request diffs."""

import re

import pytest

from toolcrib_github import SERVER
from toolcrib_shared.testing import connect, serve_emulator

from .response_parsers import extract_numbers, extract_untrusted

TOKEN = "emulator-token"
SEED = {
    "tokens": {TOKEN: {"login": "developer", "scopes": ["repo", "user"]}},
    "github": {
        "users": [{"login": "developer"}],
        "orgs": [{"login": "acme", "members": [{"login": "developer", "role": "admin"}]}],
    },
}


@pytest.fixture(scope="module")
def emulator():
    with serve_emulator("github", SEED) as url:
        yield url


@pytest.fixture
def host(emulator, request):
    name = request.node.name
    arguments = ["--api-url", emulator, "--toolsets", "all", "--repo", f"developer/{name}"]
    with connect(SERVER, *arguments, env={"GITHUB_TOKEN": TOKEN}) as host:
        assert "(private)" in host.call("create_repository", name=name)
        yield host


def test_issues_are_created_updated_and_searched(host):
    for n in range(35):
        host.call("create_issue", title=f"Issue {n}", body="In <module>", labels=["bug"])
    assert sorted(extract_numbers(*host.pages("list_issues"))) == list(range(1, 36))
    host.call("add_issue_comment", issue_number=1, body="List<String>")
    change = {"add_labels": ["ui"], "remove_labels": ["bug"], "add_assignees": ["developer"]}
    result = host.call("update_issue", issue_number=1, state="closed", **change)
    assert result.endswith("closed; labels: ui; assignees: developer.")
    assert extract_untrusted(host.call("get_issue", issue_number=1)).endswith(
        "In <module>\nList<String>\n"
    )
    assert extract_numbers(host.call("search_issues", q="is:closed")) == [1]


def test_branch_is_committed_reviewed_and_merged(host):
    host.call("create_branch", branch="fix/one")
    commit = {"branch": "fix/one", "message": "Change"}
    host.call("create_or_update_file", path="src/a.py", content="one = 1\n", **commit)
    edit = {"path": "src/a.py", "edits": [{"old_text": "1", "new_text": "2"}]}
    binary = {"path": "b.bin", "content": "AAEC", "encoding": "base64"}
    host.call("push_files", files=[edit, binary, {"path": "README.md", "delete": True}], **commit)
    assert extract_untrusted(host.call("get_file_contents", branch="fix/one")) == "b.bin\nsrc/\n"
    assert len(extract_untrusted(host.call("list_commits", sha="fix/one")).splitlines()) == 3
    assert "+one = 2" in host.call("compare_commits", base="main", head="fix/one", patch=True)

    host.call("create_pull_request", title="Two", head="fix/one")
    host.call("update_pull_request", pull_number=1, body="Because.")
    host.call("create_pull_request_review", pull_number=1, event="COMMENT", body="Fine.")
    overview = host.call("get_pull_request", pull_number=1)
    assert "Because." in overview and "Fine." in overview and "Threads: unknown." in overview
    assert extract_numbers(host.call("list_pull_requests")) == [1]
    assert "Merged" in host.call("merge_pull_request", pull_number=1)
    assert extract_untrusted(host.call("get_file_contents", path="src/a.py")) == "one = 2\n"


def test_releases_and_milestones_are_created(host):
    host.call("create_release", tag="v1", body="Notes", draft=False)
    assert "Notes" in host.call("get_release") and "v1" in host.call("list_releases")
    number = int(re.search(r"\d+", host.call("create_milestone", title="Beta"))[0])
    assert "But" not in host.call("create_issue", title="A", milestone=number)
    assert "0 of 1 done Beta" in host.call("list_milestones")
