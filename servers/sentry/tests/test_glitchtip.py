"""GlitchTip is detected and receives only requests that it supports."""

import json
import re

import pytest

from toolcrib_sentry import SERVER
from toolcrib_shared.testing import connect

from .fake import FakeGlitchTip, ReplayService, Response
from .samples import TRACE_ID, build_error_event


@pytest.fixture
def sentry():
    with FakeGlitchTip() as fake:
        fake.store.add_event(
            build_error_event("old", timestamp=1, release="1.0", tags={"tenant": "a"})
        )
        fake.store.add_event(
            build_error_event("recent", release="2.0", event_id="e" * 32), "billing"
        )
        yield fake


@pytest.fixture(scope="module")
def exchanges(outside_data):
    return json.loads((outside_data / "glitchtip" / "exchanges.json").read_text("utf-8"))


@pytest.fixture
def recorded(exchanges):
    with ReplayService(exchanges) as recording, connect(SERVER, env=recording.env) as host:
        yield host
    assert all(response.status < 300 for _, response in recording.exchanges)


def test_list_tools_parse_recorded_responses(recorded):
    assert recorded.call("list_projects") == "org acme (GlitchTip):\n  shop | python"
    by_count = recorded.call("list_issues", query="", sortBy="count")
    assert "\nSHOP-1 (id 1) ValueError: bad cart | shop.py in total | 5 events, first" in by_count
    assert "shop@1.0.0 | shop | created 2027" in recorded.call("list_releases")
    assert "tenant: a 100%" in recorded.call("get_tag_values", issue="1")
    events = recorded.call("list_events", issue="1")
    assert len(re.findall(r"^\w{32} 2027-\S+ \S+ ValueError", events, re.M)) == 5


def test_paging_sends_recorded_cursor(sentry, host, exchanges):
    first = next(e for e in exchanges if e["path"].endswith("?limit=2"))
    sentry.faults["/issues/"] = [Response(200, first["body"], first["headers"]), Response(200, [])]
    host.pages("list_issues", limit=2)
    assert any(
        e["path"].endswith(f"&cursor={sentry.requests[-1].get_param('cursor')}") for e in exchanges
    )


def test_get_issue_parses_recorded_response(recorded):
    result = recorded.call("get_issue", issue="SHOP-1")
    assert "Root cause: [1] KeyError: 'price'\nat shop.py:4 in price (/srv/shop/shop.py)" in result
    assert "locals: item={sku: 7}" in result and "Looking into it." in result
    assert re.match(r"SHOP-1 \(id 1\) http://\S+/acme/issues/1\n", result)
    assert recorded.call("get_event", event=re.search(r"Event (\w+)", result)[1]) == result


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (3, "… the line above repeats 997 more times"),
        (
            4,
            "[1] TypeError: t\nAlso: [2] OSError: o\n"
            "Then: [3] ExceptionGroup: many (groups [1] [2])",
        ),
        (5, "Message: plain message"),
    ],
)
def test_recorded_events_are_formatted(sentry, host, exchanges, number, expected):
    (recorded,) = (e for e in exchanges if e["path"] == f"/api/0/issues/{number}/events/latest/")
    sentry.list_stored_issues()[0].events.append(recorded["body"])
    result = host.call("get_issue", issue="1001")
    assert expected in result and len(result) < 4000


def test_write_tools_match_recorded_requests(recorded):
    assert recorded.call("add_comment", issue="1", text="hi").startswith("Commented on SHOP-1")
    assert "now: resolved" in recorded.call("update_issue", issue="1", status="resolved")


def test_read_tools_use_glitchtip_endpoints(host):
    assert re.findall(r"^\S+ \(id \d+\)", host.call("list_issues"), re.M) == [
        "BILLING-1 (id 1002)",
        "SHOP-1 (id 1001)",
    ]
    for name in ("shop-1", "1001", "SHOP-1 (id 1001)"):
        assert "Root cause: Error: old" in host.call("get_issue", issue=name)
    assert "Error: recent" in host.call("get_event", event="e" * 32)
    assert "a | 1 event" in host.call("get_tag_values", issue="1001", key="tenant")
    assert "No commits" in host.call("get_release", version="1.0")
    assert "no issue SHOP-9" in host.refusal("get_issue", issue="SHOP-9")


def test_unsupported_filters_are_applied_locally(host):
    assert "old" not in host.call("list_issues", period="24h")
    for arguments in ({"project": "billing"}, {"query": "2."}):
        assert re.findall(r"^\d\.0", host.call("list_releases", **arguments), re.M) == ["2.0"]
    assert "GlitchTip supports only" in host.call("list_issues", query="firstSeen:-24h")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("list_issues", {"sortBy": "userCount"}),
        ("list_events", {"issue": "1001", "query": "tenant:a"}),
        ("get_event", {"issue": "1001", "event": "oldest"}),
        ("get_trace", {"trace_id": TRACE_ID}),
        ("search_events", {}),
        ("update_issue", {"issue": "1001", "status": "resolved", "in_release": "1.0"}),
        ("update_issue", {"issue": "1001", "status": "archived"}),
        ("update_issue", {"issue": "1001", "assignee": "a@example.test"}),
    ],
)
def test_unsupported_features_are_rejected(sentry, host, tool, arguments):
    assert host.refusal(tool, **arguments).startswith("GlitchTip")
    assert not sentry.writes


def test_archive_forever_and_comment_succeed(host):
    result = host.call("update_issue", issue="SHOP-1", status="archived", until="forever")
    assert "now: archived\n" in result and "differs from" not in result
    host.call("add_comment", issue="SHOP-1", text="Known.")
    assert "Known." in host.call("get_issue", issue="SHOP-1")


def test_allowlists_apply_to_paths_without_organization(sentry):
    sentry.regions["globex"] = ""
    sentry.store.add_project("globex", "shop")
    other_org_issue = sentry.store.add_event(build_error_event("withheld"), "3").record["id"]
    with connect(SERVER, "--org", "acme", "--project", "shop", env=sentry.env) as host:
        assert "no issue" in host.refusal("get_issue", issue=other_org_issue)
        assert "no issue" in host.refusal("add_comment", issue=other_org_issue, text="hello")
        assert "--project" in host.refusal("get_issue", issue="1002")
        assert "no event" in host.refusal("get_event", event="e" * 32)
        assert "recent" not in host.call("list_issues")
        assert "2.0" not in host.call("list_releases")
