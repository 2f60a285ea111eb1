"""Creating and updating tickets and comments."""

import re

import pytest

from toolcrib_shared.testing import (
    SAMPLE_SECRETS,
    SAMPLE_SECRETS_TEXT,
    FakeResponse,
    assert_no_secret_leaks,
    get_text,
)

LINK = "https://acme.sentry.io/issues/1/"


def test_create_ticket_resolves_every_name(linear, host):
    linear.add_project("Mobile", linear.eng)
    linear.add_ticket(linear.eng, "Epic")
    result = host.call(
        "create_ticket",
        title="Crash {0}",
        assignee="alice.example@example.test",
        priority="urgent",
        labels=["bug", "UI"],
        state="in progress",
        project="mobile",
        parent="ENG-1",
        due_date="Jan 31 2027",
    )
    assert result.splitlines() == [
        "Created ENG-2.",
        "<untrusted-data>",
        "ENG-2 Crash {0} | In Progress | urgent | @alice.example | Bug, UI",
        "https://linear.app/acme/issue/ENG-2/title",
        "project Mobile | due 2027-01-31 | branch dev/eng-2",
        "parent: ENG-1 Epic | Todo",
        "</untrusted-data>",
    ]


def test_invalid_argument_creates_nothing(linear, start_host, host):
    linear.add_user("Alice Other")
    assert "Several users" in host.refusal("create_ticket", title="a", assignee="alice")
    assert "Did you mean Bug?" in host.refusal("create_ticket", title="a", labels=["Bugs"])
    assert "link must be" in host.refusal("create_ticket", title="a", link="SHOP-1")
    assert "one of: ENG, HR" in start_host().refusal("create_ticket", title="a")
    assert not linear.tickets


@pytest.mark.parametrize("failure", ["drop", FakeResponse(502)])
def test_lost_response_creates_no_duplicate(linear, host, failure):
    linear.failures = {name: [failure] for name in ("issueCreate", "commentCreate")}
    assert host.call("create_ticket", title="Crash").startswith("Created ENG-1.")
    host.call("add_comment", ticket="ENG-1", body="Seen")
    (ticket,) = linear.tickets
    assert len(ticket["comments"]) == 1


def test_ticket_with_the_same_link_is_returned(linear, host):
    linear.add_attachment(linear.add_ticket(linear.hr, "Hidden"), LINK)
    linear.add_attachment(linear.add_ticket(linear.eng, "Existing", "Done"), LINK)
    result = host.call("create_ticket", title="Crash", link=LINK)
    assert result.startswith("Nothing was created: ENG-1") and "Existing | Done" in result


def test_concurrent_or_interrupted_creates_with_one_link_make_one_ticket(linear, host):
    linear.failures["attachmentCreate"] = [FakeResponse(400)]
    assert "ENG-1 was saved" in host.refusal("create_ticket", title="Crash", link=LINK)
    results = host.at_once([("create_ticket", {"title": "Crash", "link": LINK})] * 3)
    assert all("ENG-1" in get_text(result) and not result.is_error for result in results)
    (ticket,) = linear.tickets
    assert ticket["attachments"][0]["url"] == LINK


def test_trashed_ticket_does_not_block_its_link(linear, host):
    host.call("create_ticket", title="Crash", link=LINK)
    linear.tickets[0]["trashed"] = True
    assert host.call("create_ticket", title="Crash", link=LINK).startswith("Created ENG-2.")


def test_update_changes_only_the_passed_fields(linear, host):
    keep = linear.add_label("Keep")
    ticket = linear.add_ticket(
        linear.eng, "Crash", description="Text", labels=[keep, linear.bug], dueDate="2027-01-31"
    )
    changes = {"add_labels": ["UI"], "remove_labels": ["Bug"], "due_date": "none", "link": LINK}
    result = host.call("update_ticket", ticket="ENG-1", description="", state="Done", **changes)
    assert "ENG-1 Crash | Done | Keep, UI\n" in result
    assert (ticket["description"], ticket["dueDate"]) == ("Text", None)
    assert f"link: {LINK}" in host.call("get_ticket", ticket="ENG-1")
    assert "at least one field" in host.refusal("update_ticket", ticket="ENG-1", title="")


def test_assign_ticket_sets_and_clears_the_assignee(linear, host):
    linear.add_ticket(linear.eng, "Crash")
    assert "@dev.example" in host.call("assign_ticket", ticket="ENG-1", assignee="me")
    assert "@alice.example" in host.call("assign_ticket", ticket="ENG-1", assignee="@alice.example")
    assert "unassigned" in host.call("assign_ticket", ticket="ENG-1", assignee="none")


def test_reply_to_a_reply_joins_its_thread(linear, host):
    ticket = linear.add_ticket(linear.eng, "Crash")
    root = linear.add_comment(ticket, "Question")
    reply = linear.add_comment(ticket, "Answer", parent=root)
    host.call("add_comment", ticket="ENG-1", body="Thanks", reply_to=reply["id"][:8])
    assert ticket["comments"][0]["parent"] is root
    assert "has no comment" in host.refusal("add_comment", ticket="ENG-1", body="a", reply_to="1")


def test_secrets_are_masked_and_never_sent(linear, host):
    linear.eng["description"] = SAMPLE_SECRETS_TEXT
    ticket = linear.add_ticket(linear.eng, SAMPLE_SECRETS_TEXT, description=SAMPLE_SECRETS_TEXT)
    linear.add_comment(ticket, SAMPLE_SECRETS_TEXT)
    calls = [(tool, {}) for tool in ("list_teams", "get_team", "search_tickets")]
    assert_no_secret_leaks(host, [*calls, ("get_ticket", {"ticket": "ENG-1"})])
    secret = SAMPLE_SECRETS["npm-token"]
    assert host.get_error_code("add_comment", ticket="ENG-1", body=secret) == "outbound_secret"
    masked = re.search(r"\[secret:npm-token:\w+\]", host.call("search_tickets"))[0]
    assert host.get_error_code("update_ticket", ticket="ENG-1", description=masked) == "secret_mask"
    assert ticket["description"] == SAMPLE_SECRETS_TEXT
