"""Error responses, outages and incomplete payloads."""

import asyncio
import random
import threading
import time
from datetime import UTC, datetime

import pytest

from toolcrib_github import SERVER
from toolcrib_github.api.errors import explain_error
from toolcrib_github.pulls.review_threads import RESOLVE_THREAD
from toolcrib_shared import Effect, ToolError
from toolcrib_shared.testing import Wire, command_of, get_text
from toolcrib_shared.upstream import Reply

from .all_tools_scenario import seed_scenario
from .fake import Comment, Response
from .fake.model import Thread

WRITE_TOOLS = {tool.name for tool in SERVER.tools if tool.effect is not Effect.READ}
BAD_GATEWAY = Response(502, b"<html>Bad gateway</html>")


pytestmark = pytest.mark.usefixtures("no_retry_delay")


def is_final_write(request):
    """Return whether `request` is a write other than an intermediate step of a commit."""
    if request.path == "/graphql":
        return "mutation" in request.body["query"]
    return request.method != "GET" and not request.path.endswith(
        ("/blobs", "/trees", "/git/commits")
    )


def test_scenario_calls_every_tool(connect_server, github):
    scenario = seed_scenario(github)
    assert scenario.keys() == {tool.name for tool in SERVER.tools}
    with connect_server() as host:
        for name, arguments in scenario.items():
            before = len(github.exchanges)
            assert "None" not in host.call(name, **arguments()), name
            wrote = any(map(is_final_write, github.exchanges[before:]))
            assert wrote == (name in WRITE_TOOLS), name


@pytest.mark.parametrize("failure", [BAD_GATEWAY, None], ids=["502", "disconnect"])
@pytest.mark.parametrize("was_applied", [True, False])
def test_lost_write_is_verified_and_never_resent(connect_server, github, failure, was_applied):
    def drop_response(request):
        if is_final_write(request):
            github.inject_failure(f"{request.method} {request.path}", failure, after=was_applied)

    with connect_server() as host:
        for name, arguments in seed_scenario(github).items():
            if name in WRITE_TOOLS:
                github.on_request, before = drop_response, len(github.exchanges)
                result = host.result(name, **(call_arguments := arguments()))
                assert sum(map(is_final_write, github.exchanges[before:])) == 1, name
                expected = "verified by a follow-up read" if was_applied else "probably not applied"
                assert expected in get_text(result) and result.is_error != was_applied, name
                if not was_applied:
                    github.on_request = lambda request: None
                    host.call(name, **call_arguments)


def test_identical_comment_is_not_mistaken_for_the_lost_write(host, site, github):
    issue = site.add_issue("A", comments=[Comment("+1", created_at="2026-01-01T00:00:00Z")])
    issue.comments.append(Comment("+1", user="visitor"))
    host.call("add_issue_comment", issue_number=1, body="+1")
    github.inject_failure("POST /comments", BAD_GATEWAY)
    assert "probably not applied" in host.refusal("add_issue_comment", issue_number=1, body="+1")


def test_failed_verification_is_reported(host, github):
    github.inject_failure("POST /issues", BAD_GATEWAY, after=True)
    github.inject_failure("GET /issues", BAD_GATEWAY, times=4)
    message = host.refusal("create_issue", title="A")
    assert "may or may not" in message and "also failed" in message


def test_commit_failure_before_the_ref_update_is_safe_to_retry(host, github):
    github.inject_failure("POST /git/commits", None, after=True)
    file = {"path": "a", "content": "x", "message": "Add", "branch": "main"}
    assert "safe to repeat" in host.refusal("create_or_update_file", **file)
    assert "Committed" in host.call("create_or_update_file", **file)


def test_read_is_retried_and_uses_etags(host, github):
    github.inject_failure("GET /branches", BAD_GATEWAY)
    github.inject_failure("GET /branches", None)
    assert host.call("list_branches") == host.call("list_branches")
    assert "If-None-Match" in github.content_exchanges[-1].headers


@pytest.mark.parametrize("status", [403, 429])
def test_rate_limit_error_includes_the_reset_time(host, github, status):
    reset = int(time.time()) + 1800
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}
    github.inject_failure(
        "GET /issues", Response(status, {"message": "API rate limit exceeded"}, headers)
    )
    assert f"{datetime.fromtimestamp(reset, UTC):%H:%M:%S} UTC" in host.refusal("list_issues")
    slow_down = Response(status, {"message": "A secondary rate limit"}, {"Retry-After": "90"})
    github.inject_failure("POST /issues", slow_down)
    assert "in 90 s" in host.refusal("create_issue", title="A")
    github.inject_failure(
        "POST /graphql", Response(200, {"errors": [{"type": "RATE_LIMITED"}]}, headers)
    )
    assert "rate limit" in host.refusal("resolve_review_thread", thread_id="x")
    assert len(github.content_exchanges) == 3


def test_heavy_load_is_not_reported_as_a_rate_limit(host, github):
    busy = {"message": "The request could not be processed due to heavy server load."}
    github.inject_failure("GET /commits", Response(429, busy, {"X-RateLimit-Remaining": "4000"}))
    message = host.refusal("list_commits")
    assert "heavy server load" in message and "rate limit" not in message


def test_graphql_secondary_rate_limit_is_detected_on_http_200(host, github):
    body = {"errors": [{"message": "You have exceeded a secondary rate limit."}]}
    github.inject_failure("POST /graphql", Response(200, body, {"Retry-After": "90"}))
    assert "in 90 s" in host.refusal("resolve_review_thread", thread_id="x")


def test_graphql_outage_is_not_reported_as_a_permission_error(host, site, github):
    failure = Response(200, {"errors": [{"message": "Something went wrong while executing it."}]})
    github.inject_failure("POST /graphql", failure)
    message = host.refusal("resolve_review_thread", thread_id="x")
    assert "Try again" in message and "permission" not in message
    site.add_pull("A", "fix", {"a": "x"})
    github.inject_failure("POST /graphql", failure, after=True)
    assert "verified by a follow-up read" in host.call(
        "update_pull_request", pull_number=1, draft=True
    )


def test_error_names_the_required_permission(host, site, github):
    assert "permission: Issues" in host.refusal("get_issue", issue_number=9)
    assert "permission: Actions" in host.refusal("get_job_logs", job_id=9)
    headers = {"X-Accepted-GitHub-Permissions": "pull_requests=read", "X-GitHub-SSO": "required"}
    github.inject_failure("GET /pulls", Response(403, {"message": "No"}, headers))
    assert "single sign-on" in host.refusal("list_pull_requests")
    github.inject_failure("GET /pulls", Response(403, {}, dict([*headers.items()][:1])))
    assert "pull_requests=read" in host.refusal("list_pull_requests")
    site.can_push = False
    file = {"path": ".github/workflows/x.yml", "content": "x", "message": "Add", "branch": "main"}
    message = host.refusal("create_or_update_file", **file)
    assert "permission: Contents" in message and "Workflows permission" in message
    github.token = "another"
    assert "expired or revoked" in host.refusal("get_me")


@pytest.mark.parametrize("drop_rate", [0.1, 0.4, 1])
def test_null_and_missing_fields_cause_no_internal_error(connect_server, github, drop_rate):
    generator = random.Random(1)

    def drop_fields(value):
        if isinstance(value, list):
            return [drop_fields(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {
            k: drop_fields(v) if generator.random() > drop_rate else None for k, v in value.items()
        }
        return {k: v for k, v in kept.items() if v is not None or generator.random() > 0.5}

    scenario, github.transform_body = seed_scenario(github), drop_fields
    with connect_server() as host:
        for name, arguments in scenario.items():
            result = get_text(host.result(name, **arguments()))
            assert "Internal error" not in result and "None" not in result, name
    github.exchanges.clear()  # Requests that were built from such replies may be malformed.


def test_link_header_url_is_never_followed(host, github):
    github.inject_failure(
        "GET /tags", Response(200, [], {"Link": '<http://[broken?page=2>; rel="next"'})
    )
    assert host.call("list_tags") == "No tags."
    assert github.content_exchanges[-1].query["page"] == "2"


def test_unreachable_github_returns_a_tool_error(host, github):
    host.call("get_me")
    github.stop()
    assert "Cannot reach GitHub" in host.refusal("list_issues")
    assert "Cannot reach GitHub" in host.refusal("create_issue", title="A")


def test_cancelled_commit_stops_and_releases_the_branch_lock(github, site):
    arrived, cancelled = threading.Event(), threading.Event()
    github.on_request = lambda request: (arrived.set(), cancelled.wait(20))
    file = {"repo": "acme/site", "content": "x", "message": "Add", "branch": "main"}
    with Wire(command_of(SERVER, *github.arguments), env=github.env) as wire:
        call = {"name": "create_or_update_file", "arguments": file | {"path": "first"}}
        request_id = wire.send_request("tools/call", **call)
        arrived.wait(20)
        wire.send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
        wire.request("ping")
        cancelled.set()
        assert not wire.call("create_or_update_file", **file, path="second").get("isError")
    assert {"first", "second"} & {entry.path for entry in site.git.list_entries("main")} == {
        "second"
    }


def test_lone_surrogate_causes_no_internal_error(github, site):
    file = {"repo": "acme/site", "path": "a", "content": "x", "message": "Add", "branch": "main"}
    with Wire(command_of(SERVER, *github.arguments), env=github.env) as wire:
        for name in ("path", "content", "message", "branch"):
            reply = wire.request(
                "tools/call", name="create_or_update_file", arguments=file | {name: "\ud83d"}
            )
            assert "Internal error" not in str(reply), name


def test_read_only_mode_is_enforced_by_the_client(github):
    settings = SERVER.settings.parse(github.arguments, github.env | {"GITHUB_READ_ONLY": "1"})
    api = SERVER.start(settings).api
    for write in (
        api.send_write("POST", "/user/repos"),
        api.execute_graphql(RESOLVE_THREAD, "", {"id": "x"}),
    ):
        with pytest.raises(ToolError, match="read-only"):
            asyncio.run(write)
    assert not WRITE_TOOLS & {tool.name for tool in SERVER.select_tools(settings)}
    assert github.exchanges == []


@pytest.mark.parametrize(
    ("path", "permission"),
    [
        ("pulls/1/update-branch", "Pull requests ("),
        ("pulls/1/merge", "Contents ("),
        ("issues/1/comments", "Issues or Pull requests ("),
        ("issues/1/sub_issues", "Issues ("),
        ("labels", "Issues or Pull requests ("),
        ("tags", "Metadata ("),
        ("forks", "Administration and Contents ("),
        ("contents/repos/a/b/issues", "Contents ("),
    ],
)
def test_permission_hint_follows_githubs_documentation(path, permission):
    response = Reply(f"https://api.example/repos/acme/site/{path}", 403, {}, b"{}")
    assert f"permission: {permission}" in explain_error(response)


def test_graphql_error_names_the_operations_permission_only_if_it_is_relevant(host, site, github):
    thread = Thread("a", 1, [Comment("?")])
    site.add_pull("A", "main", threads=[thread])
    for error_type, has_hint in {"FORBIDDEN": True, "UNPROCESSABLE": False}.items():
        failure = Response(200, {"errors": [{"type": error_type, "message": "No"}]})
        github.on_request = lambda request, failure=failure: (
            is_final_write(request) and github.inject_failure("POST /graphql", failure)
        )
        message = host.refusal("resolve_review_thread", thread_id=thread.node_id)
        assert ("permission: Contents and Pull requests" in message) == has_hint
