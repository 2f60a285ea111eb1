"""Read-only calls that you can run against the real GitHub:

    TOOLCRIB_TEST_GITHUB_TOKEN=… TOOLCRIB_TEST_GITHUB_REPO=owner/name pytest -s test_smoke.py

Add TOOLCRIB_TEST_GITHUB_HOST for an Enterprise Server. Without them it runs on the fake alone.
"""

import os
import re

import pytest

from toolcrib_github import SERVER
from toolcrib_shared.testing import connect

from .all_tools_scenario import seed_scenario

# Each list tool, its filters, a pattern that finds an item, and the tools that read that item.
CALL_PLAN = [
    ("list_branches", {}, r"(?m)^(\S+) [0-9a-f]{12}", [("get_file_contents", "branch")]),
    ("list_commits", {}, r"(?m)^([0-9a-f]{12}) ", [("get_commit", "sha")]),
    ("list_issues", {"state": "all"}, r"#(\d+) ", [("get_issue", "issue_number")]),
    (
        "list_pull_requests",
        {"state": "all"},
        r"#(\d+) ",
        [("get_pull_request", "pull_number"), ("get_pull_request_diff", "pull_number")],
    ),
    (
        "list_workflow_runs",
        {"status": "failure"},
        r"run (\d+) ",
        [("get_workflow_run", "run_id"), ("get_job_logs", "run_id")],
    ),
    ("search_issues", {"q": "is:issue"}, r"#(\d+) ", []),
]


def run_read_calls(repository, *arguments, env):
    """Return the result of each tool."""
    with connect(SERVER, "--read-only", "--repo", repository, *arguments, env=env) as host:
        results = {"get_me": host.call("get_me")}
        for list_tool, filters, pattern, readers in CALL_PLAN:
            results[list_tool] = host.call(list_tool, **filters)
            for reader, name in readers if (item := re.search(pattern, results[list_tool])) else ():
                value = item[1] if name in ("branch", "sha") else int(item[1])
                results[reader] = host.call(reader, **{name: value})
    assert not re.search(r"(?m)^[\w ]+: unknown\. .*", results.get("get_pull_request", ""))
    return results


def test_read_calls_succeed_on_the_fake(github):
    seed_scenario(github)
    assert len(run_read_calls("acme/site", *github.arguments, env=github.env)) == 14


@pytest.mark.skipif("TOOLCRIB_TEST_GITHUB_REPO" not in os.environ, reason="needs a real token")
def test_read_calls_succeed_on_github():
    env = {
        "GITHUB_TOKEN": os.environ["TOOLCRIB_TEST_GITHUB_TOKEN"],
        "GITHUB_HOST": os.environ.get("TOOLCRIB_TEST_GITHUB_HOST", ""),
    }
    for tool, result in run_read_calls(os.environ["TOOLCRIB_TEST_GITHUB_REPO"], env=env).items():
        print(f"\n== {tool}\n{result[:1000]}")
