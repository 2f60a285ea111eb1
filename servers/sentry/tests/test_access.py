"""Organizations, regions, the project allowlist, URLs and API error messages."""

import re
import subprocess
import threading
import time
from functools import partial

import httpx
import pytest

from toolcrib_sentry import SERVER
from toolcrib_sentry.api import client
from toolcrib_sentry.api.identifiers import IssueReference, parse_issue_reference
from toolcrib_shared.testing import Wire, build_minimal_env, command_of, connect

from .fake import DROP_CONNECTION, TOKEN, FakeSentry, Response
from .samples import TRACE_ID, build_error_event, build_span

EVENT = "e" * 32


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" #123 ", ("123",)),
        ("`my-app-1a`", ("MY-APP-1A",)),
        ("https://acme.sentry.io/issues/7/?project=1", ("7", "", "acme", "acme.sentry.io")),
        ("acme.sentry.io/issues/SHOP-1", ("SHOP-1", "", "acme", "acme.sentry.io")),
        (
            "<https://de.sentry.io/organizations/acme/issues/7/|x>",
            ("7", "", "acme", "de.sentry.io"),
        ),
        (
            f"https://sentry.io/acme/shop/issues/7/events/{EVENT}/",
            ("7", EVENT, "acme", "sentry.io"),
        ),
        ("https://errors.test/acme/issues/7/events/latest", ("7", "latest", "acme", "errors.test")),
        (
            "https://errors.test/x/organizations/acme/issues/7/tags/",
            ("7", "", "acme", "errors.test"),
        ),
    ],
)
def test_parse_issue_reference_accepts_ids_and_urls(value, expected):
    assert parse_issue_reference(value) == IssueReference(*expected)


def test_update_issue_rejects_url_of_another_instance(sentry, host):
    sentry.store.add_event(build_error_event())
    url = "https://acme.sentry.io/issues/1001/"
    assert "is on acme.sentry.io" in host.refusal("update_issue", issue=url, status="resolved")
    assert not sentry.writes


@pytest.fixture
def restricted_host(sentry):
    sentry.store.add_event(build_error_event("ours", release="1.0"))
    sentry.store.add_event(
        build_error_event("withheld", release="withheld-2", event_id=EVENT), "billing"
    )
    sentry.store.add_event(build_error_event("withheld", release="1.0"), "billing")
    with connect(SERVER, "--project", "Shop", env=sentry.env) as host:
        yield host


def test_allowlist_applies_to_ids_and_urls(sentry, restricted_host):
    for name in ("1002", "BILLING-1", f"{sentry.url}/organizations/acme/issues/1002/"):
        for tool, arguments in {
            "get_issue": {},
            "get_event": {"event": EVENT},
            "list_events": {},
            "get_tag_values": {},
            "update_issue": {"status": "resolved"},
            "add_comment": {"text": "hello"},
        }.items():
            assert "--project allows: shop" in restricted_host.refusal(
                tool, issue=name, **arguments
            )
    assert "--project" in restricted_host.refusal("get_event", event=EVENT)
    assert "--project" in restricted_host.refusal("get_release", version="withheld-2")
    assert not sentry.writes


def test_allowlist_applies_to_searches(sentry, restricted_host):
    inner = build_span("db", "ours too", 3)
    other = build_span(
        "http",
        "withheld",
        2,
        inner,
        build_span("db", "withheld", 4, project="billing"),
        project="billing",
    )
    sentry.store.traces[TRACE_ID] = [build_span("http", "ours", 1, other)]
    results = [
        restricted_host.call("list_issues"),
        restricted_host.call("search_events"),
        restricted_host.call("list_projects"),
        restricted_host.call("list_releases"),
        restricted_host.call("get_release", version="1.0"),
        restricted_host.call("get_trace", trace_id=TRACE_ID),
        str(restricted_host.run(restricted_host.client.list_resources)),
    ]
    for result in results:
        assert "shop" in result.lower() and not re.search("(?i)withheld|billing", result)
    assert "  (in a project that is not allowed)\n    db ours too" in results[5]
    assert restricted_host.call("list_issues", query="BILLING-1").startswith("No issue")
    for tool in ("list_issues", "search_events", "list_releases"):
        assert "No project" in restricted_host.refusal(tool, project="2")


def test_a_misspelt_allowlist_allows_nothing(sentry):
    sentry.store.add_event(build_error_event())
    with connect(SERVER, "--project", "shoop", env=sentry.env) as host:
        assert "Check its spelling" in host.refusal("list_issues")


def add_second_organization(fake, region=""):
    fake.regions["globex"] = region
    fake.store.add_project("globex", "store")
    fake.store.add_event(build_error_event("over there"), "store")


def test_several_organizations_require_org_or_url(sentry, host):
    add_second_organization(sentry)
    assert "Pass org: acme, globex" in host.refusal("list_issues")
    assert "over there" in host.call("list_issues", org="globex")
    assert "over there" in host.call("get_issue", issue=f"{sentry.url}/globex/issues/1001")
    assert "org globex (Sentry):\n  store" in host.call("list_projects")


def test_org_flag_excludes_other_organizations(sentry):
    add_second_organization(sentry)
    with connect(SERVER, "--org", "acme", env=sentry.env) as host:
        assert "globex" not in host.call("list_projects")
        assert "--org" in host.refusal("list_issues", org="globex")
        assert "--org" in host.refusal("get_issue", issue=f"{sentry.url}/globex/issues/1001")
        assert "no issue 1001" in host.refusal("get_issue", issue="1001")


@pytest.fixture
def sentry_io(monkeypatch):
    """Return the fake behind a mock transport, so that it can use sentry.io host names."""
    fake = FakeSentry()

    def handle_request(request):
        authorization = request.headers["Authorization"]
        response = fake.handle_request(
            request.method, str(request.url), authorization, request.content
        )
        return httpx.Response(response.status, json=response.body, headers=response.headers)

    offline = partial(client.Upstream, transport=httpx.MockTransport(handle_request))
    monkeypatch.setattr(client, "Upstream", offline)
    fake.url, fake.regions["acme"] = "https://sentry.io", "https://de.sentry.io"
    fake.env = {"SENTRY_HOST": "acme.sentry.io", "SENTRY_AUTH_TOKEN": TOKEN}
    fake.store.add_event(build_error_event())
    return fake


@pytest.mark.parametrize("arguments", [[], ["--org", "acme"]])
def test_requests_go_to_the_organization_region(sentry_io, arguments):
    with connect(SERVER, *arguments, env=sentry_io.env) as host:
        assert "boom" in host.call("get_issue", issue="SHOP-1")
        assert "boom" in host.call("get_issue", issue="https://acme.sentry.io/issues/1001/")
    assert {r.host for r in sentry_io.requests if "/issues/" in r.path} == {"de.sentry.io"}


def test_region_discovery_skips_a_region_that_rejects_the_token(sentry_io):
    sentry_io.regions["acme"] = "https://jp.sentry.io"
    regions = [{"url": "https://de.sentry.io"}, {"url": "https://jp.sentry.io"}]
    sentry_io.faults = {"/regions/": [Response(200, {"regions": regions})]}
    sentry_io.faults["/organizations/"] = [Response(401, {})]
    with connect(SERVER, env=sentry_io.env) as host:
        assert "boom" in host.call("list_issues")
    assert sentry_io.requests[-1].host == "jp.sentry.io"


@pytest.mark.parametrize(
    "region",
    [
        "https://elsewhere.test",
        "https://sentry.io.elsewhere.test",
        "https://elsewhere.test/.sentry.io",
        "https://elsewhere.test#.sentry.io",
        "http://de.sentry.io",
    ],
)
def test_a_region_outside_the_host_never_gets_the_token(sentry_io, region):
    sentry_io.regions["acme"] = region
    with connect(SERVER, "--org", "acme", env=sentry_io.env) as host:
        assert "boom" in host.call("list_issues")
    assert {request.host for request in sentry_io.requests} == {"sentry.io"}


def test_403_error_names_the_required_scope(sentry, host):
    sentry.store.add_event(build_error_event())
    sentry.scopes.remove("event:write")
    assert "scope event:write" in host.refusal("update_issue", issue="SHOP-1", status="resolved")
    sentry.scopes.remove("event:read")
    assert "scope event:read" in host.refusal("get_issue", issue="SHOP-1")


def test_401_error_reports_a_rejected_token(sentry):
    with connect(SERVER, env=sentry.env | {"SENTRY_ACCESS_TOKEN": "revoked-token"}) as host:
        assert "rejected the token" in host.refusal("list_issues")


@pytest.mark.parametrize("code", ["2fa-required", "member-disabled-over-limit"])
def test_account_error_is_not_reported_as_a_rejected_token(sentry, host, code):
    detail = {"code": code, "message": "What the account lacks", "extra": {}}
    sentry.faults["/issues/"] = [Response(401, {"detail": detail})]
    error_message = host.refusal("list_issues")
    assert "What the account lacks." in error_message and "rejected the token" not in error_message


def test_short_rate_limit_is_retried_and_long_one_is_reported(sentry, host):
    def build_rate_limit(seconds):
        return Response(429, {}, {"X-Sentry-Rate-Limit-Reset": str(int(time.time()) + seconds)})

    sentry.faults["/issues/"] = [build_rate_limit(1), None, build_rate_limit(600)]
    assert host.call("list_issues").startswith("No issue")
    assert re.search(r"rate limit.*Try again in \d{3} s", host.refusal("list_issues"))


def test_read_retries_dropped_connection_and_reports_html_response(sentry, host):
    sentry.store.add_event(build_error_event())
    sentry.faults["/organizations/"] = [Response(200, "<html>Sign in</html>"), DROP_CONNECTION]
    assert "URL setting" in host.refusal("get_issue", issue="SHOP-1")
    assert "boom" in host.call("get_issue", issue="SHOP-1")


def test_a_cancelled_call_leaves_the_server_working(sentry):
    sentry.store.add_event(build_error_event())
    received, released = threading.Event(), threading.Event()
    sentry.faults["/organizations/"] = [lambda: (received.set(), released.wait(60))]
    with Wire(command_of(SERVER), env=sentry.env) as wire:
        request_id = wire.send_request("tools/call", name="list_issues", arguments={})
        assert received.wait(60)
        wire.send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
        assert "boom" in wire.call("get_issue", issue="SHOP-1")["content"][0]["text"]
        released.set()


def test_check_lists_projects_and_rejects_unknown_slug(sentry):
    def run_check(*arguments):
        command, env = command_of(SERVER, "--check", *arguments), build_minimal_env(sentry.env)
        return subprocess.run(command, env=env, capture_output=True, text=True)

    assert f"acme (Sentry at {sentry.url}): issues are readable in 2 projects" in run_check().stdout
    assert "No such project: shoop" in run_check("--project", "shop,shoop").stderr
