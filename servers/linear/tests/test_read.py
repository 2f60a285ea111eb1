"""Teams, searches, single tickets, the allowlist and errors."""

import re
import time

import pytest

from toolcrib_linear.api import queries
from toolcrib_shared.testing import FakeResponse

from .fake.execution import load_published_schema, parse_document


def list_identifiers(*pages):
    return re.findall(r"^([A-Z]+-\d+) ", "".join(pages), re.M)


def test_every_document_is_valid_in_the_published_schema(outside_data):
    documents = [value for name, value in vars(queries).items() if re.match("[A-Z]", name)]
    assert load_published_schema() and len(documents) > 10
    assert all(map(parse_document, documents))


def test_default_list_is_one_request_for_open_tickets(linear, host):
    linear.add_ticket(linear.eng, "Old", "Done")
    linear.add_ticket(linear.eng, "Crash", priority=1, assignee=linear.alice, labels=[linear.bug])
    expected = "ENG-2 Crash | Todo | urgent | @alice.example | Bug"
    assert host.call("search_tickets") == f"<untrusted-data>\n{expected}\n</untrusted-data>"
    assert len(linear.requests) == 1
    assert 'state="all"' in host.call("search_tickets", query="old")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"state": "all", "team": "engineering"}, ["ENG-3", "ENG-2", "ENG-1"]),
        ({"state": "done"}, ["HR-1", "ENG-1"]),
        ({"state": "closed", "team": "https://linear.app/acme/team/HR/active"}, ["HR-1"]),
        ({"assignee": "Alice"}, ["ENG-2"]),
        ({"assignee": "me"}, ["ENG-3"]),
        ({"assignee": "none", "state": "all"}, ["HR-1", "ENG-1"]),
        ({"label": "bug", "priority": "high", "query": "login"}, ["ENG-2"]),
        ({"project": "https://linear.app/acme/project/mobile-1a2b/overview"}, ["ENG-3"]),
        ({"since": "2026-01-02T00:00Z"}, ["ENG-3"]),
    ],
)
def test_filters_accept_names(linear, start_host, arguments, expected):
    project = linear.add_project("Mobile", linear.eng)
    linear.add_ticket(linear.eng, "Old login", "Done")
    linear.add_ticket(linear.eng, "Login", priority=2, assignee=linear.alice, labels=[linear.bug])
    recent = "2026-02-01T00:00:00.000Z"
    linear.add_ticket(linear.eng, "App", assignee=linear.viewer, project=project, updatedAt=recent)
    linear.add_ticket(linear.hr, "Hire", "Done")
    assert list_identifiers(start_host().call("search_tickets", **arguments)) == expected


@pytest.mark.parametrize("argument", ["team", "state", "label", "project", "assignee"])
def test_unknown_name_is_an_error_not_an_empty_result(host, argument):
    assert host.get_error_code("search_tickets", **{argument: "zebra"}) == "not_found"


def test_pages_contain_every_ticket_once(linear, start_host):
    for number in range(70):
        linear.add_ticket(linear.eng, f"A ticket with a long title, number {number}")
    pages = start_host("--max-chars", "1000").pages("search_tickets")
    assert list_identifiers(*pages) == [f"ENG-{number}" for number in range(70, 0, -1)]


def test_get_ticket_returns_the_whole_description_and_all_comments(linear, host):
    linear.max_page_size, description = 2, "line\n    indented\n" * 3000
    ticket = linear.add_ticket(linear.eng, "Crash", description=description)
    first = linear.add_comment(ticket, "comment 0", user=linear.alice)
    linear.add_comment(ticket, "comment 1", botActor={"name": "Sentry"}, parent=first)
    linear.add_comment(ticket, "comment 2", externalUser={"name": "Customer"})
    text = "".join(host.pages("get_ticket", ticket=ticket["url"] + "#comment-1"))
    assert description in re.sub("</?untrusted-data>\n", "", text)
    assert re.findall(r"(.*): comment", text) == [
        "@alice.example",
        "Sentry (app)",
        "Customer (external)",
    ]
    assert f"reply to {first['id'][:8]}" in text and "branch dev/eng-1" in text


def test_other_teams_are_hidden_on_every_route(linear, start_host, host):
    hidden = linear.add_ticket(linear.hr, "Layoffs crash", previousIdentifier="ENG-9")
    other = linear.add_ticket(linear.eng, "Visible")
    incoming = [{"id": "1", "type": "blocks", "issue": issue} for issue in (hidden, other)]
    outgoing = [{"id": "2", "type": "related", "relatedIssue": hidden}]
    linear.add_ticket(
        linear.eng,
        "Crash",
        parent=hidden,
        children=[hidden],
        relations=outgoing,
        inverseRelations=incoming,
    )
    linear.add_label("Layoffs", linear.hr)
    linear.add_project("Layoffs", linear.hr)
    results = [
        host.call("get_ticket", ticket="eng-2"),
        host.call("search_tickets", query="crash"),
        host.call("list_teams"),
        host.call("get_team"),
        host.call("assign_ticket", ticket="ENG-2", assignee="me"),
        host.refusal("search_tickets", label="zebra"),
    ]
    assert "blocked by: ENG-1 Visible" in results[0]
    assert not re.search("Layoffs|HR", "".join(results))
    assert start_host().call("get_ticket", ticket="ENG-2").count("HR-1 Layoffs") == 4
    missing = host.refusal("get_ticket", ticket="ENG-8")
    assert host.refusal("get_ticket", ticket="ENG-9") == missing.replace("ENG-8", "ENG-9")
    for tool, arguments in (
        ("add_comment", {"ticket": "HR-1", "body": "a"}),
        ("assign_ticket", {"ticket": hidden["id"], "assignee": "me"}),
        ("update_ticket", {"ticket": "ENG-1", "parent": "HR-1"}),
        ("create_ticket", {"team": "HR", "title": "a"}),
    ):
        assert host.get_error_code(tool, **arguments) == "not_found"


def test_misspelt_team_flag_fails_closed(linear, start_host):
    linear.add_ticket(linear.eng, "Crash")
    assert "--team ENGG matches no team" in start_host("--team", "engg").refusal("search_tickets")


def test_get_team_lists_names_for_other_tools(linear, host):
    linear.max_page_size = 1
    linear.add_label("iOS", parent=linear.add_label("Platform", isGroup=True))
    assert host.call("get_team").splitlines()[1:-1] == [
        "ENG Engineering",
        "States: Todo (unstarted), In Progress (started), Done (completed)",
        "Labels: Bug, Platform/iOS, UI",
        "Members: @dev.example (Dev Example), @alice.example (Alice Example)",
        "Projects: none",
    ]


def test_errors_inside_http_200_and_authentication_errors_are_reported(linear, start_host, host):
    error = {"message": "x", "extensions": {"type": "forbidden", "userPresentableMessage": "No."}}
    partial = {"data": {"teams": {"nodes": []}}, "errors": [error]}
    linear.failures["teams"] = [FakeResponse(200, partial)]
    assert "No. Check the key's permissions" in host.refusal("list_teams")
    for env in ({}, {"LINEAR_API_KEY": "lin_api_expired"}):
        assert "LINEAR_API_KEY" in start_host(env=env).refusal("list_teams")


def test_throttling_as_http_400_is_retried_or_reported(linear, host):
    body = {"errors": [{"message": "x", "extensions": {"code": "RATELIMITED"}}]}
    linear.failures["teams"] = [FakeResponse(400, body, {"Retry-After": "0"})]
    assert "ENG" in host.call("list_teams")
    reset = {"X-RateLimit-Requests-Reset": str(int(time.time() + 950) * 1000)}
    linear.failures["teams"] = [FakeResponse(400, body, reset)] * 4
    assert re.search(r"rate limit .* in \d{3} s", host.refusal("list_teams"))
