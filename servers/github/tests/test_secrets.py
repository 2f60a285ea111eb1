"""Masking, the default deny rules and outbound secrets."""

import base64

import pytest
from mcp import MCPError

from toolcrib_shared.testing import SAMPLE_SECRETS, SAMPLE_SECRETS_TEXT, assert_no_secret_leaks

from .fake import Comment, Review, Thread
from .fake.http import Response
from .job_logs import EXIT_LINE, build_job
from .response_parsers import extract_untrusted

TOKEN = SAMPLE_SECRETS["github-token"]
COMMIT = {"branch": "main", "message": "Change"}


def test_no_reading_tool_returns_a_secret(host, github, site):
    text = SAMPLE_SECRETS_TEXT
    key_line = text.splitlines().index(SAMPLE_SECRETS["private-key"].splitlines()[1]) + 1
    site.description, site.labels = TOKEN, {"bug": TOKEN}
    site.git.commit_files("main", {"settings.py": text, "wide.txt": text.encode("utf-16")}, text)
    issue = site.add_issue(TOKEN, body=text, comments=[Comment(text)])
    site.add_issue("Parent", children=[(site, issue)])
    discussion = {
        "reviews": [Review("APPROVED", text)],
        "threads": [Thread("a", 1, [Comment(text)])],
    }
    site.add_pull(
        TOKEN, "fix", {"settings.py": None, "b": f"x\n{text}" * 3}, body=text, **discussion
    )
    github.add_notification(site, issue)
    lines = ["x" * 380 + f" {TOKEN}", *text.splitlines()]
    jobs = [
        build_job(("test", "failure", [*lines, EXIT_LINE]), name=TOKEN),
        build_job(("test", "failure", ["A > b FAILED", *(f" {x}" for x in lines[-9:]), EXIT_LINE])),
    ]
    run = site.add_run(*jobs)
    calls = [
        ("get_file_contents", {"path": "settings.py"}),
        ("get_file_contents", {"path": "wide.txt"}),
        (
            "get_file_contents",
            {"path": "settings.py", "start_line": key_line, "end_line": key_line},
        ),
        ("get_commit", {"sha": "main"}),
        ("compare_commits", {"base": "main", "head": "fix", "patch": True}),
        ("search_code", {"q": "ghp_"}),
        ("search_repositories", {"query": "site"}),
        ("search_issues", {"q": "is:open"}),
        ("get_issue", {"issue_number": 1}),
        ("list_sub_issues", {"issue_number": 2}),
        ("get_pull_request", {"pull_number": 3}),
        ("get_pull_request_diff", {"pull_number": 3}),
        ("get_workflow_run", {"run_id": run.id}),
        ("get_job_logs", {"run_id": run.id}),
        ("get_job_logs", {"job_id": jobs[0].id, "start_line": key_line + 4}),
        ("get_job_logs", {"job_id": jobs[0].id, "search": "a"}),
    ]
    lists = "commits issues labels pull_requests notifications branches tags releases milestones"
    lists += (
        " workflows workflow_runs dependabot_alerts code_scanning_alerts secret_scanning_alerts"
    )
    calls += [(f"list_{name}", {}) for name in lists.split()]
    host.call("create_release", tag="v1", draft=False)
    site.releases[0]["body"] = text
    assert_no_secret_leaks(host, [*calls, ("get_release", {}), ("get_me", {})])
    assert "No such line" in host.call("get_job_logs", job_id=jobs[0].id, search=TOKEN[:12])


def test_denied_file_is_withheld_from_reads_diffs_searches_and_writes(host, connect_server, site):
    site.git.commit_files("main", {"app/.env": "PASSWORD=hunter2\n" * 9, ".env.example": "A=\n"})
    site.add_pull("Rename", "fix", {"app/.env": None, "b.txt": "PASSWORD=hunter2\n" * 9 + "x"})
    reads = [
        ("get_commit", {"sha": "main"}),
        ("get_pull_request_diff", {"pull_number": 1}),
        ("compare_commits", {"base": "main", "head": "fix", "patch": True}),
    ]
    for tool, arguments in reads:
        result = host.call(tool, **arguments)
        assert "app/.env" in result and "withheld" in result and "hunter2" not in result
    assert "--allow" in host.refusal("get_file_contents", path="./app//.ENV")
    with pytest.raises(MCPError, match="--allow"):
        host.run(host.client.read_resource, "repo://acme/site/contents/app/.env")
    edit = {"path": "app/.env", "edits": [{"old_text": "PASSWORD=?", "new_text": ""}]}
    assert "--allow" in host.refusal("push_files", **COMMIT, files=[edit])
    assert "A=" in host.call("get_file_contents", path=".env.example")
    with connect_server() as unrestricted:
        assert unrestricted.call("search_code", q="hunter2") == "No matching files."
    with connect_server("--repo", "acme/site", "--allow", "app/.env") as allowing:
        reads += [("get_file_contents", {"path": "app/.env"}), ("search_code", {"q": "hunter2"})]
        assert all("hunter2" in allowing.call(tool, **arguments) for tool, arguments in reads)


def test_symlink_to_a_denied_file_is_denied(host, github):
    target = {"type": "file", "path": ".env", "encoding": "base64", "content": "QT0x"}
    github.inject_failure("GET /contents/link", Response(200, target))
    assert "--allow" in host.refusal("get_file_contents", path="link")


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_masked_file_is_written_back_without_losing_a_secret(host, connect_server, site, codec):
    original = f"debug = 0\n{SAMPLE_SECRETS_TEXT}"
    site.git.commit_files("main", {"settings.py": original.encode(codec)})
    masked = extract_untrusted(*host.pages("get_file_contents", path="settings.py"))
    mask = next(line for line in masked.splitlines() if "github-token" in line)
    file = {"path": "settings.py", **COMMIT}
    with connect_server("--repo", "acme/site") as restarted:
        assert "no commit" in restarted.call("create_or_update_file", **file, content=masked)
    host.call("create_or_update_file", **file, content=masked.replace("debug = 0", "debug = 1"))
    edits = [{"old_text": mask, "new_text": f"# A token:\n{mask}"}]
    host.call("push_files", **COMMIT, files=[{"path": "settings.py", "edits": edits}])
    expected = original.replace("debug = 0", "debug = 1").replace(TOKEN, f"# A token:\n{TOKEN}")
    assert site.git.read_blob("main:settings.py") == expected.encode(codec)
    elsewhere = {"path": "copy.py", "content": masked, **COMMIT}
    assert host.get_error_code("create_or_update_file", **elsewhere) == "secret_mask"


def test_masked_body_is_written_back_without_losing_a_secret(host, site):
    comment = Comment(TOKEN)
    pull = site.add_pull("A", "fix", {"a": "x"}, body=TOKEN, comments=[comment])
    mask = extract_untrusted(host.call("get_issue", issue_number=1)).splitlines()[-1]
    host.call("update_issue", issue_number=1, body=f"{mask} 1")
    assert pull.body == f"{TOKEN} 1"
    host.call("update_pull_request", pull_number=1, body=f"{mask} 2")
    host.call("update_issue_comment", comment_id=comment.id, body=f"{mask} 3")
    assert (pull.body, comment.body) == (f"{TOKEN} 2", f"{TOKEN} 3")
    assert host.get_error_code("add_issue_comment", issue_number=1, body=mask) == "secret_mask"


def test_write_that_adds_a_secret_is_rejected_with_its_kind_and_line(
    host, connect_server, github, site
):
    text = f"first line\n{TOKEN}\n"
    site.add_issue("A")
    changes = [
        {"path": "a", "content": text},
        {"path": "a", "content": text, "encoding": "utf-16"},
        {
            "path": "a",
            "content": base64.b64encode(b"\0" + text.encode()).decode(),
            "encoding": "base64",
        },
        {"path": "README.md", "edits": [{"old_text": "# Site", "new_text": text}]},
    ]
    calls = [("push_files", {**COMMIT, "files": [change]}) for change in changes]
    calls += [
        ("create_issue", {"title": "A", "body": text}),
        ("update_issue", {"issue_number": 1, "body": text}),
        ("add_issue_comment", {"issue_number": 1, "body": text}),
    ]
    for tool, arguments in calls:
        assert "(github-token) on line 2" in host.refusal(tool, **arguments)
    github.add_repository("acme/empty")
    with connect_server("--repo", "acme/empty") as other:
        assert "on line 2" in other.refusal("create_or_update_file", **COMMIT, **changes[0])
    assert github.list_requests("POST", "PATCH", "PUT") == []
