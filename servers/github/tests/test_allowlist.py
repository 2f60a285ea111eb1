"""No repository outside --repo can be read or modified."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import MCPError

from toolcrib_github import SERVER
from toolcrib_github.api.allowlist import Allowlist
from toolcrib_shared import ToolError
from toolcrib_shared.testing import build_sample_value

from .fake import Comment, Response, Thread
from .response_parsers import extract_numbers

OUTSIDE = "outside the repositories"
NOT_FOUND = Response(404, {"message": "Not Found"})


@pytest.fixture
def hidden(github):
    repo = github.add_repository("acme/hidden", {"plan.txt": "classified site\n"})
    repo.add_issue("classified site")
    return repo


def test_every_tool_rejects_another_repository_before_any_request(host, github, hidden):
    for tool in SERVER.tools:
        if "repo" in tool.schema["properties"]:
            arguments = build_sample_value(tool.schema) | {"owner": "acme", "repo": "hidden"}
            assert OUTSIDE in host.refusal(tool.name, **arguments), tool.name
    with pytest.raises(MCPError, match=OUTSIDE):
        host.run(host.client.read_resource, "repo://acme/hidden/contents/plan.txt")
    assert github.exchanges == []


@pytest.mark.parametrize("payload", ["..", "../../../hidden/issues", "%2e%2e/x?y#z", "a/../..\\b"])
def test_path_traversal_in_arguments_stays_in_the_repository(host, site, github, payload):
    site.add_pull("A", "main")
    for tool in SERVER.tools:
        properties = tool.schema["properties"]
        for name, schema in properties.items() if "repo" in properties else ():
            if "enum" not in schema and "string" in (
                schema["type"],
                schema.get("items", {}).get("type"),
            ):
                value = payload if schema["type"] == "string" else [payload]
                github.on_request = lambda request: github.inject_failure(
                    f"{request.method} {request.path}", NOT_FOUND
                )
                host.result(tool.name, **build_sample_value(tool.schema) | {name: value})
    for request in github.exchanges:
        assert f"{request.path}/".startswith("/repos/acme/site/") or request.path in (
            "/user",
            "/graphql",
        )
        assert not {"..", "%2e%2e"} & set(request.path.lower().split("/"))


def test_allowlist_globs_are_case_insensitive(connect_server, github, site, hidden):
    with connect_server("--repo", "ACME/s*") as host:
        assert "README" in host.call("get_file_contents", owner="Acme", repo="SITE")
        assert "README" in host.call("get_file_contents", repo="acme/site.git")
        assert OUTSIDE in host.refusal("get_file_contents", repo="acme/hidden")
        assert "Pass owner and repo" in host.refusal("get_file_contents")


@given(st.text("ab/.%?\n@", max_size=6), st.text("ab/.%?\n@", max_size=8))
def test_resolve_name_returns_only_valid_allowed_names(owner, repo):
    try:
        name = Allowlist(["a/*"]).resolve_name(owner, repo)
    except ToolError:
        return
    assert name.startswith("a/") and set(name[2:]) <= set("ab.") and name[2:] not in ("", ".", "..")


@pytest.mark.parametrize(
    ("globs", "query", "sent"),
    [
        (["a/b", "c/*"], "x", "repo:a/b user:c x"),
        (["a/b", "a/c"], "x repo:A/B", "repo:a/b x"),
        (["a/b", "c/d"], "org:a x", "repo:a/b x"),
        (["*/docs"], "x user:a", "repo:a/docs x"),
        (["*/docs"], "x", "x"),
        (["a/b"], '"see repo:c/d" -repo:e/f', 'repo:a/b "see repo:c/d" -repo:e/f'),
        ([], "x repo:c/d", "x repo:c/d"),
    ],
)
def test_scope_query_restricts_to_the_allowlist(globs, query, sent):
    assert Allowlist(globs).scope_query(query) == sent


@pytest.mark.parametrize("glob", ["acme/site", "acme/s*", "*/site"])
def test_search_reveals_nothing_about_other_repositories(connect_server, site, hidden, glob):
    with connect_server("--repo", glob) as host:
        assert host.call("search_issues", q="classified") == "No results."
        assert host.call("search_code", q="classified org:acme") == "No matching files."
        assert "hidden" not in host.call("search_repositories", query="user:acme")
        assert OUTSIDE in host.refusal("search_code", q="x repo:acme/hidden")


def test_rename_is_followed_only_to_an_allowed_name(connect_server, github, site):
    site.add_pull("A", "fix", {"a": "x"})
    github.rename_repository("acme/site", "other/classified")
    with connect_server("--repo", "acme/site") as host:
        for tool, arguments in [
            ("create_issue", {"title": "B"}),
            ("get_pull_request", {"pull_number": 1}),
        ]:
            message = host.refusal(tool, **arguments)
            assert "has moved" in message and "classified" not in message
    assert len(site.issues) == 1
    with connect_server("--repo", "acme/site", "--repo", "other/*") as host:
        host.call("create_issue", repo="acme/site", title="B")
        assert extract_numbers(host.call("list_issues", repo="acme/site")) == [2]


def test_new_repositories_and_forks_must_be_allowed(host, connect_server, github, site):
    assert OUTSIDE in host.refusal("create_repository", name="site")
    assert OUTSIDE in host.refusal("fork_repository")
    assert OUTSIDE in host.refusal("fork_repository", organization="other")
    assert github.list_requests("POST") == []
    with connect_server("--repo", "*/site") as wider:
        assert "to developer/site" in wider.call("fork_repository", repo="acme/site")
        github.get_repository("developer/site").git.commit_files("fix", {"a": "x"})
        wider.call("create_pull_request", repo="acme/site", title="A", head="developer:fix")
        assert "developer:fix → main" in wider.call(
            "get_pull_request", repo="acme/site", pull_number=1
        )


def test_disallowed_fork_is_not_accessible_through_its_parent(host, connect_server, github, site):
    fork = github.add_repository("other/classified", parent=site)
    site.add_pull("From a fork", "fix", {"a": "x"}, head_repo=fork)
    assert OUTSIDE in host.refusal("compare_commits", base="main", head="other:fix")
    assert OUTSIDE in host.refusal("create_pull_request", title="A", head="other:fix")
    assert OUTSIDE in host.refusal("update_pull_request_branch", pull_number=1)
    assert "not the name" in host.refusal(
        "compare_commits", base="main", head="other:classified:fix"
    )
    assert "not the name" in host.refusal("get_commit", sha="other:fix")
    assert "not the name" in host.refusal("get_file_contents", branch="other:fix")
    github.add_repository("other/site", {"unrelated": "x"})
    with connect_server("--repo", "*/site") as wider:
        message = wider.refusal("compare_commits", repo="acme/site", base="main", head="other:fix")
        assert "not forks of one repository" in message


def test_thread_id_of_another_repository_is_rejected(host, github, hidden):
    thread = Thread("plan.txt", 1, [Comment("classified")])
    hidden.add_pull("A", "main", threads=[thread])
    for message in (
        host.refusal("resolve_review_thread", thread_id=thread.node_id),
        host.refusal("reply_to_review_thread", thread_id=thread.node_id, body="x"),
    ):
        assert OUTSIDE in message and "hidden" not in message
    assert not thread.is_resolved and len(thread.comments) == 1


def test_notifications_and_sub_issues_are_filtered_by_the_allowlist(host, github, site, hidden):
    site.add_issue("Parent", children=[(hidden, hidden.get_issue(1))])
    number = github.add_notification(hidden, hidden.get_issue(1))
    assert host.call("list_notifications") == "No notifications."
    assert OUTSIDE in host.refusal("mark_notification_read", notification_id=number)
    assert host.call("list_sub_issues", issue_number=1) == "No sub-issues."
    link = {"issue_number": 1, "sub_issue_number": 1, "sub_issue_repo": "acme/hidden"}
    assert OUTSIDE in host.refusal("remove_sub_issue", **link)
    assert github.list_requests("PATCH", "DELETE") == []
