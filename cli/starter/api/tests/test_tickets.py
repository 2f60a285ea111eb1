import re

from toolcrib_shared.testing import connect
from toolcrib_starter import SERVER


def test_created_ticket_is_listed_as_untrusted(host):
    assert host.call("create_ticket", title="Cannot log in") == "Created #1."
    expected = "<untrusted-data>\n#1 Cannot log in | open\n</untrusted-data>"
    assert host.call("list_tickets") == expected
    assert host.call("list_tickets", status="closed") == "No ticket is closed."


def test_pages_contain_every_ticket_once(host, helpdesk):
    for number in range(25):
        helpdesk.add_ticket(f"Ticket {number}")
    pages = host.pages("list_tickets", limit=10)
    assert len(pages) == 3
    assert re.findall(r"#(\d+)", "".join(pages)) == [str(number) for number in range(1, 26)]


def test_api_error_names_the_cause(host):
    assert "title is required" in host.refusal("create_ticket", title="")


def test_missing_or_invalid_token_names_the_environment_variable(helpdesk):
    for env in ({}, {"HELPDESK_TOKEN": "expired-token"}):
        with connect(SERVER, "--api-url", helpdesk.url, env=env) as host:
            assert "HELPDESK_TOKEN" in host.refusal("list_tickets")
