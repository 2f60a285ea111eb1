"""Releases, security alerts, notifications, sub-issues and milestones."""

import pytest

from .fake import Response
from .fake.extras import LEAKED_SECRET
from .response_parsers import extract_numbers, extract_untrusted


def test_release_is_a_draft_by_default(host, site):
    assert "Drafted v1" in host.call("create_release", tag="v1", body="Uses <T>.")
    assert host.call("list_tags") == "No tags."
    assert "Uses <T>." in host.call("get_release", tag="v1")
    sha = site.git.get_branch_sha("main")[:12]
    assert "Published v2" in host.call("create_release", tag="v2", target=sha, draft=False)
    assert extract_untrusted(host.call("list_tags")) == f"v2 {sha}\n"
    assert "\nv2 20" in host.call("get_release")
    assert "\nv1 draft" in host.call("list_releases")


def test_security_alerts_are_listed_without_secrets(host, site):
    site.alerts = 70
    pages = host.pages("list_dependabot_alerts")
    assert extract_numbers(*pages) == list(range(1, 71))
    assert "high parser < 2.1 in requirements.txt, fixed in 2.1" in pages[0]
    assert "high py/sql-injection app.py:3" in host.call("list_code_scanning_alerts")
    leaks = host.call("list_secret_scanning_alerts")
    assert "API key" in leaks and LEAKED_SECRET not in leaks


def test_notifications_are_listed_and_marked_read(host, github, site):
    first, *_ = (github.add_notification(site, site.add_issue("Look")) for _ in range(60))
    assert f"{first} 20" in host.call("list_notifications")
    host.call("mark_notification_read", notification_id=first)
    listed = extract_untrusted(*host.pages("list_notifications"))
    assert listed.count("mention Issue acme/site#") == 59 and str(first) not in listed


def test_sub_issue_is_added_listed_and_removed(host, site):
    site.add_issue("Parent")
    site.add_issue("Child")
    host.call("add_sub_issue", issue_number=1, sub_issue_number=2)
    assert extract_numbers(host.call("list_sub_issues", issue_number=1)) == [2]
    host.call("remove_sub_issue", issue_number=1, sub_issue_number=2)
    assert site.get_issue(1).children == []


def test_milestone_is_created_and_closed(host, site):
    assert "milestone 1" in host.call("create_milestone", title="Beta", due_on="2030-01-31")
    host.call("create_issue", title="A", milestone=1)
    assert (
        extract_untrusted(host.call("list_milestones"))
        == "1 open 0 of 1 done due 2030-01-31 Beta\n"
    )
    assert "Milestone: 1 Beta" in host.call("get_issue", issue_number=1)
    host.call("update_milestone", milestone=1, state="closed")
    assert host.call("list_milestones") == "No milestones."


@pytest.mark.parametrize("due", ["2030-01-31", "2030-01-31T00:00:00Z", "2030-01-31T01:00+09:00"])
def test_milestone_due_date_is_independent_of_time_zone(host, github, due):
    host.call("create_milestone", title="Beta", due_on=due)
    assert "due 2030-01-31" in host.call("list_milestones")
    later = {"milestone": 1, "due_on": due.replace("2030", "2031")}
    github.inject_failure("PATCH /milestones/1", None)
    assert "probably not applied" in host.refusal("update_milestone", **later)
    github.inject_failure("PATCH /milestones/1", None, after=True)
    assert "verified by a follow-up read" in host.call("update_milestone", **later)
    assert "due 2031-01-31" in host.call("list_milestones")


def test_http_304_means_the_notification_was_already_read(host, github, site):
    number = github.add_notification(site, site.add_issue("Look"))
    github.inject_failure(f"PATCH /threads/{number}", Response(304))
    assert host.call("mark_notification_read", notification_id=number) == "It was read already."


@pytest.mark.parametrize("status", [403, 404])
def test_release_error_names_the_workflows_permission(host, github, status):
    github.inject_failure("POST /releases", Response(status, {"message": "No"}))
    assert "Workflows permission" in host.refusal("create_release", tag="v1", target="main")
