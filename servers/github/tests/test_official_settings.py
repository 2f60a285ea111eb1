"""A restricted configuration of github-mcp-server gains no write tool here."""

import pytest

from toolcrib_github import SERVER
from toolcrib_shared import Effect, ToolError
from toolcrib_shared.testing import connect


def list_tool_names(*, writes_only=False, **environ):
    tools = SERVER.select_tools(SERVER.settings.parse([], environ))
    return {tool.name for tool in tools if not (writes_only and tool.effect is Effect.READ)}


@pytest.mark.parametrize(
    ("name", "removed"),
    [
        ("merge_pull_request", {"merge_pull_request"}),
        ("issue_write", {"create_issue", "update_issue"}),
        ("update_issue_state", {"update_issue"}),
        ("actions_run_trigger", {"run_workflow", "rerun_workflow_run", "cancel_workflow_run"}),
        ("delete_repository", set()),
    ],
)
def test_excluded_tool_removes_its_equivalents(name, removed):
    toolsets = {"GITHUB_TOOLSETS": "default,actions"}
    remaining = list_tool_names(**toolsets, GITHUB_EXCLUDE_TOOLS=name)
    assert list_tool_names(**toolsets) - remaining == removed


@pytest.mark.parametrize("toolsets", ["", "default", "all"])
def test_excluding_every_official_write_tool_leaves_none(toolsets):
    names = """create_repository fork_repository create_branch create_or_update_file push_files
        issue_write add_issue_comment update_issue_comment sub_issue_write create_pull_request
        update_pull_request update_pull_request_branch merge_pull_request pull_request_review_write
        add_reply_to_pull_request_comment"""
    names += " actions_run_trigger dismiss_notification" if toolsets == "all" else ""
    environ = {"GITHUB_TOOLSETS": toolsets, "GITHUB_EXCLUDE_TOOLS": ",".join(names.split())}
    assert not list_tool_names(writes_only=True, **environ)


def test_github_tools_replaces_the_default_and_adds_to_explicit_toolsets():
    tools = {"GITHUB_TOOLS": "issue_read, list_gists"}
    assert list_tool_names(**tools) == {"get_issue", "list_sub_issues"}
    assert list_tool_names(**tools, GITHUB_TOOLSETS="context") == {
        "get_me",
        *list_tool_names(**tools),
    }


def test_toolsets_without_tools_here_are_accepted():
    assert list_tool_names(GITHUB_TOOLSETS="default,governance") == list_tool_names()


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("GITHUB_LOCKDOWN_MODE", "1", "cannot enforce"),
        ("GITHUB_OAUTH_SCOPES", "read:org", "cannot enforce"),
        ("GITHUB_EXCLUDE_TOOLS", "merge_pull_requests", "Did you mean merge_pull_request?"),
        ("GITHUB_TOOLS", "get_*", "unknown tool"),
    ],
)
def test_restriction_that_cannot_be_honored_fails_at_startup(variable, value, message):
    with pytest.raises(ToolError, match=message):
        connect(SERVER, env={variable: value})
    assert list_tool_names(GITHUB_LOCKDOWN_MODE="false")


@pytest.mark.parametrize(
    "env", [{"GITHUB_EXCLUDE_TOOLS": "delete_file"}, {"GITHUB_TOOLS": "push_files"}]
)
def test_push_files_cannot_delete_without_delete_file(github, site, env):
    commit = {"repo": "acme/site", "branch": "main", "message": "Change"}
    with connect(SERVER, *github.arguments, env=github.env | env) as host:
        host.call("push_files", **commit, files=[{"path": "a", "content": "x"}])
        files = [{"path": "a", "delete": True}]
        assert "disables delete_file" in host.refusal("push_files", **commit, files=files)
