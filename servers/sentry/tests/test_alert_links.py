"""Links from alerts, environments, and event lookups within Sentry's limits."""

import pytest

from toolcrib_sentry import SERVER
from toolcrib_sentry.api.identifiers import parse_issue_reference
from toolcrib_shared.testing import connect, get_text

from .fake import FakeGlitchTip, FakeSentry
from .samples import build_error_event


def add_events(fake, *environments):
    issues = [fake.store.add_event(build_error_event(environment=name)) for name in environments]
    return f"{fake.url}/organizations/acme/issues/{issues[0].record['id']}/"


@pytest.mark.parametrize("fake_class", [FakeSentry, FakeGlitchTip])
def test_event_comes_from_the_environment_of_the_link_or_argument(fake_class):
    with fake_class() as fake, connect(SERVER, env=fake.env) as host:
        url = add_events(fake, "staging", "production", "development")
        link = f"<{url}?referrer=slack&amp;environment=production|Error: boom>"
        assert "Environment: development" in host.call("get_issue", issue=url)
        assert "Environment: production" in host.call("get_issue", issue=link)
        assert "Environment: production" in host.call("get_event", event=link)
        assert "Environment: staging" in host.call("get_issue", issue=link, environment="staging")


def test_counts_events_and_tags_follow_the_links_environments(sentry, host):
    url = add_events(sentry, "staging", "production", "development")
    link = f"{url}?environment=production&environment=staging"
    assert "in production, staging: 2 events" in host.call("get_issue", issue=link)
    assert host.call("list_events", issue=link).count("Error: boom") == 2
    for arguments in ({}, {"key": "environment"}):
        result = host.call("get_tag_values", issue=link, **arguments)
        assert result.count("staging") == 2 and "development" not in result


def test_environment_without_events_is_not_reported_as_expiry(sentry, host):
    url = add_events(sentry, "production")
    sentry.store.add_event(build_error_event("another", environment="staging"))
    assert "no event in that environment" in host.call(
        "get_issue", issue=url, environment="staging"
    )
    assert "no environment prod" in host.refusal("get_issue", issue=url, environment="prod")


@pytest.mark.parametrize(
    "url",
    [
        "https://acme.sentry.io/issues/feedback/?feedbackSlug=shop:1",
        "https://acme.sentry.io/feedback/?project=2&feedbackSlug=shop%3A1",
        "https://errors.example.test/organizations/acme/issues/feedback/?feedbackSlug=shop:1",
    ],
)
def test_feedback_link_identifies_its_issue(url):
    reference = parse_issue_reference(url)
    assert (reference.issue, reference.org) == ("1", "acme")


def test_parallel_event_lookups_wait_for_the_rate_limit(sentry, host):
    sentry.limits_event_lookups = True
    ids = [sentry.store.add_event(build_error_event(str(n))).events[0]["id"] for n in range(5)]
    results = host.at_once(("get_event", {"event": event_id}) for event_id in ids)
    assert all(f"Error: {n}" in get_text(result) for n, result in enumerate(results))


def test_transaction_is_found_by_its_event_id(sentry, host):
    for number in range(25):
        sentry.store.add_project("acme", f"service-{number}")
    early, late = (
        sentry.store.add_event(build_error_event(type="transaction"), project).events[0]["id"]
        for project in ("billing", "service-24")
    )
    assert early in host.call("get_event", event=early)
    assert "Pass project" in host.refusal("get_event", event=late)
    assert late in host.call("get_event", event=late, project="service-24")


def test_search_events_accepts_fifty_fields(host):
    fields = ["timestamp", *(f"tag{n}" for n in range(49))]
    assert "No errors" in host.call("search_events", fields=fields)
    assert "at most 50" in host.refusal("search_events", fields=[*fields, "title"])
