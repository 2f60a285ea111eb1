"""Updates, comments, links and assignees."""

import asyncio

import pytest

from toolcrib_sentry.api.links import list_links
from toolcrib_sentry.server import SentrySettings, create_state
from toolcrib_shared import ToolError
from toolcrib_shared.testing import get_text
from toolcrib_shared.upstream import Json

from .fake import DROP_CONNECTION, Response
from .samples import build_commit, build_error_event

ARCHIVED = {"status": "archived"}
RESOLVED = {"status": "resolved"}
SHA = "abcdef0123" * 4


@pytest.fixture(autouse=True)
def issue(sentry):
    first = sentry.store.add_event(build_error_event(release="1.0"))
    sentry.store.add_event(build_error_event("another"))
    sentry.store.repositories = {"acme/shop-old": [], "acme/shop": [SHA]}
    return first


@pytest.mark.parametrize(
    ("arguments", "state"),
    [
        (RESOLVED, "resolved, "),
        (RESOLVED | {"in_release": "1.0"}, "resolved in release 1.0,"),
        (RESOLVED | {"in_release": "next"}, "resolved in the next release,"),
        (RESOLVED | {"in_commit": f"acme/shop@{SHA}"}, f"resolved in commit {SHA},"),
        (RESOLVED | {"in_commit": f"ACME/shop@{SHA[:12].upper()}"}, f"resolved in commit {SHA},"),
        (ARCHIVED, "archived until it escalates,"),
        (ARCHIVED | {"until": "forever"}, "archived forever,"),
        (ARCHIVED | {"for_minutes": 60}, "archived until 20"),
        (ARCHIVED | {"until_users": 5}, "archived until 5 more users,"),
        (
            ARCHIVED | {"until_events": 9, "window_minutes": 60},
            "archived until 9 more events in 60 minutes,",
        ),
        ({"priority": "low"}, "unresolved (new), priority low"),
        ({"assignee": "a@example.test"}, "unresolved (new), priority high, assigned to a@example"),
    ],
)
def test_one_issue_changes_and_is_read_back(sentry, host, arguments, state):
    result = host.call("update_issue", issue="SHOP-1", **arguments)
    assert f"\nnow: {state}" in result and "differs from" not in result
    (write,) = sentry.writes
    assert write.path == "/api/0/organizations/acme/issues/1001/"
    assert sentry.requests[-1].method == "GET"
    assert sentry.list_stored_issues()[1].record["substatus"] == "new"


def test_update_issue_reopens_and_unassigns(host, issue):
    host.call("update_issue", issue="SHOP-1", status="resolved", assignee="a@example.test")
    result = host.call("update_issue", issue="SHOP-1", status="unresolved", assignee="none")
    assert "now: unresolved, priority high\nwas: resolved" in result
    assert issue.record["assignedTo"] is None


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"in_release": "1.0"},
        RESOLVED | {"in_release": "1.0", "in_commit": "a@b"},
        RESOLVED | {"in_commit": "abc"},
        RESOLVED | {"for_minutes": 5},
        ARCHIVED | {"window_minutes": 5},
        ARCHIVED | {"until": "forever", "until_events": 5},
    ],
)
def test_invalid_update_sends_no_request(sentry, host, arguments):
    host.refusal("update_issue", issue="SHOP-1", **arguments)
    assert not sentry.requests


def test_sentry_validation_error_is_returned(host):
    error_message = host.refusal("update_issue", issue="SHOP-1", status="resolved", in_release="9")
    assert "Unable to find a release" in error_message


def test_unapplied_update_adds_a_warning(sentry, host):
    sentry.faults["/issues/1001/"] = [Response(200, {})]
    result = host.call("update_issue", issue="SHOP-1", status="resolved")
    assert "now: unresolved" in result and "status differs from the requested value" in result


def test_update_succeeds_when_read_back_fails(sentry, host):
    sentry.faults["/issues/1001/"] = [None, Response(400, {})]
    assert "was accepted" in host.call("update_issue", issue="SHOP-1", status="resolved")


def test_a_comment_is_kept_exactly_and_shown_with_the_issue(host, issue):
    host.call("add_comment", issue="SHOP-1", text="Fixed in *#2*.\nÀ demain")
    assert issue.record["activity"][0]["data"] == {"text": "Fixed in *#2*.\nÀ demain"}
    assert "Fixed in *#2*." in host.call("get_issue", issue="SHOP-1")
    assert "empty" in host.refusal("add_comment", issue="SHOP-1", text=" ")


def test_a_comment_is_shown_after_a_hundred_later_changes(sentry, host, issue):
    host.call("add_comment", issue="SHOP-1", text="Only on leap days.")
    host.call("get_issue", issue="SHOP-1")
    assert [r.method for r in sentry.requests if r.path.endswith("/notes/")] == ["POST"]
    issue.record["activity"][:0] = [{"type": "set_regression"}] * 100
    assert "Only on leap days." in host.call("get_issue", issue="SHOP-1")


def test_a_comment_is_not_sent_twice_when_the_connection_drops(sentry, host, issue):
    sentry.faults["/notes/"] = [DROP_CONNECTION]
    assert "may or may not" in host.refusal("add_comment", issue="SHOP-1", text="once")
    assert len(issue.record["activity"]) == 1
    assert "once" in host.call("get_issue", issue="SHOP-1")


def test_read_only_is_enforced_in_the_client(sentry):
    async def resolve_issue():
        state = create_state(SentrySettings.parse(["--read-only"], sentry.env))
        try:
            organization, issue_record = await state.get_issue("SHOP-1", None)
            await organization.update_issue(issue_record, RESOLVED)
        finally:
            await state.client.close()

    with pytest.raises(ToolError, match="read-only"):
        asyncio.run(resolve_issue())
    assert not sentry.writes


def test_abbreviated_commit_must_identify_one_known_commit(sentry, host):
    old_commit = build_commit(0xFEDCBA9 << 132)
    sentry.store.commits["1.0"] = [old_commit, build_commit(1), build_commit(2)]
    sentry.store.repositories["acme/shop"] = [old_commit["id"], *(f"1{n:039}" for n in range(600))]
    for commit, message in {
        "acme/shop@0000000": "several commits",
        "acme/shop@1234567": "no commit 1234567",
        "acme/absent@1234567": "no repository",
    }.items():
        assert message in host.refusal("update_issue", issue="SHOP-1", **RESOLVED, in_commit=commit)
    assert not sentry.writes
    result = host.call("update_issue", issue="SHOP-1", **RESOLVED, in_commit="acme/shop@fedcba9")
    assert f"in commit {old_commit['id']}" in result


@pytest.mark.parametrize(
    ("url", "storage"),
    [
        ("https://github.example/acme/shop/issues/1", "through the GitHub integration"),
        ("https://github.example/acme/shop/pull/2/files", "through the GitHub integration"),
        ("https://github.example/acme/unknown/issues/1", "as a comment, because the GitHub"),
        ("https://github.example/acme-other/shop/issues/1", "as a comment, because no"),
        ("https://tracker.example/browse?id=SHOP-7", "as a comment, because no"),
    ],
)
def test_link_is_created_once_and_shown_despite_later_comments(sentry, host, issue, url, storage):
    sentry.store.github_url = "https://github.example/acme"
    results = [
        get_text(r) for r in host.at_once([("link_issue", {"issue": "SHOP-1", "url": url})] * 3)
    ]
    assert sum(storage in result for result in results) == 1
    assert sum("already linked" in result for result in results) == 2
    assert len(issue.notes) + len(issue.record["annotations"]) == 1
    later_comments = [{"type": "note", "data": {"text": str(n)}} for n in range(120)]
    issue.record["activity"][:0] = later_comments
    displayed_url = url.replace("pull/2/files", "issues/2")
    assert f"<untrusted-data>\nLinked: {displayed_url}\nRoot" in host.call(
        "get_issue", issue="SHOP-1"
    )
    issue.events.clear()
    assert f"\nLinked: {displayed_url}\n" in host.call("get_issue", issue="SHOP-1")


def test_html_link_of_an_older_sentry_is_parsed():
    issue = Json({"annotations": ['<a href="https://x.example/?a=1&amp;b=2">X-1</a>']})
    assert list_links(issue, []) == ["https://x.example/?a=1&b=2"]


@pytest.mark.parametrize(
    "url", ["#1", "javascript:x", "https://a:b@x.example", "https://x.example/\nb"]
)
def test_invalid_link_sends_no_request(sentry, host, url):
    assert "http or https URL" in host.refusal("link_issue", issue="SHOP-1", url=url)
    assert not sentry.requests


def test_listed_assignees_are_accepted_by_update_issue(host):
    rows = host.call("list_assignees", project="shop").splitlines()[1:-1]
    assert rows == ["team:3 #backend", "user:5 maintainer@example.test"]
    for row, name in zip(rows, ["team backend", "maintainer@example.test"], strict=True):
        result = host.call("update_issue", issue="SHOP-1", assignee=row.split()[0])
        assert f"assigned to {name}\nwas:" in result
    assert "user:" not in host.call("list_assignees", project="shop", query="BACK")
