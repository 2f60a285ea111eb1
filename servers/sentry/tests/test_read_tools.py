"""Lists, single events, tags, releases, traces, search, resources and the prompt."""

import re

import pytest
from mcp_types import PromptReference

from . import samples
from .samples import TRACE_ID, build_error_event, build_span


def extract_short_ids(*results):
    return re.findall(r"^[A-Z]+-\d+", "\n".join(results), re.M)


@pytest.fixture
def sample_issues(sentry):
    """SHOP-1 has most events, SHOP-2 most users, BILLING-1 is the newest."""
    for second in (1, 2, 9):
        sentry.store.add_event(
            build_error_event("often", timestamp=second, user={"id": "1"}, release="1.0")
        )
    for user in "12":
        sentry.store.add_event(
            build_error_event("wide", timestamp=3, user={"id": user}, environment="staging")
        )
    sentry.store.add_event(build_error_event("new", timestamp=4, release="bill/2"), "billing")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "SHOP-1 BILLING-1 SHOP-2"),
        ({"sortBy": "first_seen"}, "BILLING-1 SHOP-2 SHOP-1"),
        ({"sortBy": "count"}, "SHOP-1 SHOP-2 BILLING-1"),
        ({"sortBy": "userCount"}, "SHOP-2 SHOP-1 BILLING-1"),
        ({"project": "Billing", "period": "24h"}, "BILLING-1"),
        ({"environment": "staging"}, "SHOP-2"),
        ({"query": "is:unresolved release:1.0 often"}, "SHOP-1"),
        ({"query": "SHOP-2"}, "SHOP-2"),
    ],
)
def test_list_issues_sorts_and_filters(sample_issues, host, arguments, expected):
    assert extract_short_ids(host.call("list_issues", **arguments)) == expected.split()


def test_an_empty_query_includes_resolved_issues(sentry, host):
    sentry.store.add_event(build_error_event()).record["status"] = "resolved"
    assert host.call("list_issues") == "No issue matches 'is:unresolved'."
    assert extract_short_ids(host.call("list_issues", query="")) == ["SHOP-1"]


def test_list_issues_pages_return_each_issue_once(sentry, host):
    for number in range(230):
        sentry.store.add_event(build_error_event(f"{number} " + "x" * 180, timestamp=1000 - number))
    pages = host.pages("list_issues", limit=100)
    assert len(pages) > 3  # Our pages end in the middle of Sentry's.
    assert extract_short_ids(*pages) == [f"SHOP-{number}" for number in range(1, 231)]


def test_cursor_stays_valid_when_earlier_counts_change(sentry, host):
    for number in range(100):
        sentry.store.add_event(build_error_event(f"{number} " + "x" * 180, timestamp=1000 - number))
    first = host.call("list_issues", limit=100)
    sentry.store.add_event(build_error_event("0 " + "x" * 180))
    rest = host.call("list_issues", limit=100, cursor=re.search('cursor="(.*)"', first)[1])
    assert extract_short_ids(first, rest) == [f"SHOP-{number}" for number in range(1, 101)]


def test_invalid_arguments_return_specific_errors(sample_issues, host):
    assert "Did you mean billing?" in host.refusal("list_issues", project="biling")
    assert "such as 24h" in host.refusal("list_issues", period="yesterday")
    assert "no issue SHOP-99 in acme" in host.refusal("get_issue", issue="shop-99")
    assert "Use get_event" in host.refusal("get_issue", issue="e" * 32)
    assert "Invalid issue 'the cart bug'" in host.refusal("get_issue", issue="the cart bug")
    assert "requires issue" in host.refusal("get_event", event="oldest")
    assert "no event" in host.refusal("get_event", event="e" * 32, issue="SHOP-1")
    assert "32 hexadecimal" in host.refusal("get_trace", trace_id="../x")
    assert "no tag colour" in host.refusal("get_tag_values", issue="SHOP-1", key="colour")
    assert "at most 50" in host.refusal("search_events", fields=[f"f{n}" for n in range(50)])


@pytest.mark.parametrize("tool", ["list_issues", "search_events"])
def test_error_names_unknown_environment(sample_issues, host, tool):
    assert host.refusal(tool, environment="prod").startswith("Sentry has no environment prod")


def test_list_issues_shows_lifetime_first_seen_with_period(sentry, host):
    record = sentry.store.add_event(build_error_event()).record
    in_period = {"firstSeen": "2026-03-06T17:00:00Z", "count": "2"}
    record |= in_period | {"lifetime": {"firstSeen": "2025-01-02T03:04:00Z", "count": "900"}}
    assert "| 2 events, first 2025-01-02 03:04Z, " in host.call("list_issues", period="24h")


def test_project_created_after_caching_is_found(sentry, host):
    host.call("list_issues", project="shop")
    sentry.store.add_project("acme", "mobile")
    sentry.store.add_event(build_error_event(), "mobile")
    assert extract_short_ids(host.call("list_issues", project="mobile")) == ["MOBILE-1"]


def test_get_event_accepts_id_url_and_alias(sentry, host):
    for user in "123":
        sentry.store.add_event(build_error_event(user={"id": user}))
    ids = re.findall(
        r"^[0-9a-f]{32}", "\n".join(host.pages("list_events", issue="1001", limit=2)), re.M
    )
    assert len(ids) == 3
    url = f"{sentry.url}/organizations/acme/issues/1001/events/{ids[1]}/"
    for result in (
        host.call("get_event", event=ids[1]),
        host.call("get_event", event=ids[1].upper(), issue="SHOP-1"),
        host.call("get_event", event=url),
        host.call("get_issue", issue=url),
    ):
        assert result.startswith("SHOP-1 ") and "User: id=2" in result
    assert "User: id=1" in host.call("get_event", event="oldest", issue="SHOP-1")
    assert host.call("list_events", issue="SHOP-1", query="user:id:3").count("boom") == 1


def test_get_tag_values_returns_shares_and_counts(sentry, host):
    for browser in ("Firefox", "Firefox", "Firefox", "Safari"):
        sentry.store.add_event(build_error_event(tags={"browser": browser}))
    assert "browser: Firefox 75%, Safari 25%\n" in host.call("get_tag_values", issue="SHOP-1")
    values = host.call("get_tag_values", issue="SHOP-1", key="browser")
    assert "Firefox | 3 events\nSafari | 1 event\n" in values


@pytest.mark.parametrize(("number", "is_capped"), [(999, False), (1001, True)])
def test_last_tag_values_page_reports_sentry_limit(sentry, host, number, is_capped):
    issue = sentry.store.add_event(build_error_event())
    issue.events += [{"tags": [{"key": "cart", "value": str(n)}]} for n in range(number)]
    *earlier, last = pages = host.pages("get_tag_values", issue="SHOP-1", key="cart")
    assert "".join(pages).count(" | 1 event\n") == min(number, 1000)
    assert ("at most 1,000 values" in last) is is_capped
    assert "at most" not in "".join(earlier)


def test_list_projects_follows_pagination(sentry, host):
    for number in range(120):
        sentry.store.add_project("acme", f"service-{number:03}")
    lines = host.call("list_projects").splitlines()
    assert lines[:2] == ["org acme (Sentry):", "  billing"] and len(lines) == 123


def test_releases_are_listed_and_include_commits(sample_issues, sentry, host):
    sentry.store.commits["bill/2"] = [samples.build_commit(number) for number in range(150)]
    assert re.findall(r"^(\S+) \| (\w+)", host.call("list_releases"), re.M) == [
        ("bill/2", "billing"),
        ("1.0", "shop"),
    ]
    assert "bill/2" not in host.call("list_releases", project="shop")
    text = "".join(host.pages("get_release", version="bill/2"))
    assert re.findall(r"Change number (\d+)", text) == [str(number) for number in range(150)]
    assert text.count("bill/2") == 1
    assert "No commits" in host.call("get_release", version="1.0")
    assert "no release 9" in host.refusal("get_release", version="9")


def test_get_trace_renders_a_tree(sentry, host):
    failure = {"event_type": "error", "issue_id": 1001, "event_id": "e" * 32}
    failure |= {"description": "Error: boom", "project_slug": "billing"}
    queries = [build_span("db", "SELECT item", 2 + n / 100) for n in range(30)]
    charge = build_span("http.server", "POST /charge", 3, project="billing", errors=[failure])
    sentry.store.traces[TRACE_ID] = [
        build_span("http.server", "GET /", 1, charge, *queries, duration=950)
    ]
    assert host.call("get_trace", trace_id=TRACE_ID).splitlines()[1:-1] == [
        "http.server GET / | 950 ms [shop]",
        "  db SELECT item | 60 ms in 30 calls",
        "  http.server POST /charge | 2.0 ms [billing]",
        f"    ! Error: boom | issue 1001, event {'e' * 32}",
    ]
    assert "No span" in host.call("get_trace", trace_id="b" * 32)


def test_search_counts_errors(sample_issues, host):
    assert host.call("search_events", fields=["issue", "count()"]).splitlines() == [
        "issue | count()",
        "<untrusted-data>",
        "SHOP-1 | 3",
        "SHOP-2 | 2",
        "BILLING-1 | 1",
        "</untrusted-data>",
    ]


def test_search_events_supports_spans_and_logs(sentry, host):
    common_fields = {"timestamp": "2026-03-06T17:00:00+00:00", "project": "shop"}
    sentry.store.rows["logs"] = [common_fields | {"severity": "warn", "message": "low\nstock"}]
    sentry.store.rows["spans"] = [
        common_fields | {"span.op": "db", "span.duration": ms} for ms in (0, 9.5)
    ]
    assert "| shop | warn | low\\nstock |" in host.call("search_events", dataset="logs")
    pages = host.pages(
        "search_events", dataset="spans", fields=["span.op"], sort="-span.duration", limit=1
    )
    assert [page.splitlines()[0::2] for page in pages] == [
        ["span.op | span.duration", "db | 9.5"],
        ["span.op | span.duration", "db | 0"],
    ]
    assert host.call("search_events", dataset="logs", query="x").startswith("No logs match")


def test_issue_resource_matches_get_issue(sample_issues, host):
    first = host.run(host.client.list_resources).resources[0]
    assert first.name.startswith("SHOP-1: 3 events")
    (content,) = host.run(host.client.read_resource, str(first.uri)).contents
    assert content.text == host.call("get_issue", issue="SHOP-1")


def test_the_prompt_names_the_issue_and_completes_it(sample_issues, host):
    (message,) = host.run(host.client.get_prompt, "fix_issue", {"issue": "SHOP-2"}).messages
    assert "get_issue for SHOP-2" in message.content.text
    reference = PromptReference(name="fix_issue")
    completed = host.run(host.client.complete, reference, {"name": "issue", "value": "sh"})
    assert completed.completion.values == ["SHOP-1", "SHOP-2"]
