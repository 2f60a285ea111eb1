"""From an alert in Slack to a ticket, a pull request and a reply, through six server processes.

Each tool call takes its identifiers from earlier results.
"""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from servers.github.tests.fake import FakeGitHub
from servers.linear.tests.fake import FakeLinear
from servers.sentry.tests.fake import FakeSentry
from servers.slack.tests.fake import FakeSlack

from toolcrib_cli.discovery import load_server
from toolcrib_shared.testing import spawn

from .shop_project import extract_groups, push_program, run_git, run_program


@pytest.fixture
def fakes():
    with (
        FakeSlack() as slack,
        FakeLinear() as linear,
        FakeSentry() as sentry,
        FakeGitHub() as github,
    ):
        linear.add_team("ENG", "Engineering")
        linear.add_label("Bug")
        linear.add_user("Alice Example")
        yield SimpleNamespace(slack=slack, linear=linear, sentry=sentry, github=github)


@pytest.fixture
def hosts(fakes, tmp_path, home):
    (home / ".gitconfig").write_text("[user]\nname = Developer\nemail = developer@example.test\n")
    (code := tmp_path / "code").mkdir()
    configs = {
        "slack": ([*fakes.slack.arguments, "--post-to", "alerts"], fakes.slack.env),
        "linear": ([*fakes.linear.arguments, "--team", "ENG"], fakes.linear.env),
        "sentry": ([], fakes.sentry.env),
        "github": (fakes.github.arguments, fakes.github.env),
        "git": ([code], {}),
        "filesystem": ([code], {}),
    }
    with ExitStack() as stack:
        yield SimpleNamespace(
            **{
                name: stack.enter_context(spawn(load_server(name), *arguments, env=env))
                for name, (arguments, env) in configs.items()
            }
        )


def post_alert(slack, url):
    """Post in the form of Sentry's integration, whose fallback text has no link."""
    link = {"type": "link", "url": url, "text": "ValueError", "style": {"bold": True}}
    blocks = [
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [link]}]}
    ]
    channel_id = slack.add_channel("alerts")
    slack.add_message(
        channel_id, "[shop] ValueError", blocks=blocks, bot_id="B1", username="Sentry"
    )
    return slack.messages[channel_id]


def open_pull_request(hosts, repo, report, ticket, branch):
    key, name = extract_groups(r"^Root cause: .*KeyError: '(\w+)'\nat (\S+):", report)
    path = extract_groups(
        rf"^(\S*{name})$", hosts.filesystem.call("search_files", path=".", pattern=name)
    )
    edit = {"oldText": f'["{key}"]', "newText": f'.get("{key}", 0)'}
    hosts.filesystem.call("edit_file", path=path, edits=[edit])
    hosts.git.call("git_create_branch", branch_name=branch, checkout=True)
    hosts.git.call("git_add", files=[name])
    hosts.git.call("git_commit", message=f"Default {key} to 0\n\nFixes {ticket}")
    hosts.git.call("git_push")
    result = hosts.github.call("create_pull_request", repo=repo, title=f"Fix {ticket}", head=branch)
    return extract_groups(r"(http\S+/pull/\d+)", result)


def handle_alert(hosts, repo):
    alerts = hosts.slack.call("read_channel", channel="alerts")
    ts, issue_url = extract_groups(r"^([\d.]+) .*Sentry \(app\).*\]\((http\S+?)\)", alerts)
    report = hosts.sentry.call("get_issue", issue=issue_url)
    title = extract_groups(r"^Root cause: (?:\[\d+\] )?(.*)", report)
    created = hosts.linear.call("create_ticket", title=title, labels=["Bug"], link=issue_url)
    ticket, branch = extract_groups(r"(?s)(ENG-\d+).*branch (\S+)", created)
    if "/pull/" in hosts.linear.call("get_ticket", ticket=ticket):
        return ticket
    hosts.linear.call("assign_ticket", ticket=ticket, assignee="Alice")
    pull_url = open_pull_request(hosts, repo, report, ticket, branch)
    hosts.linear.call("update_ticket", ticket=ticket, state="In Progress", link=pull_url)
    hosts.slack.call("post_message", channel="alerts", thread_ts=ts, text=f"{ticket}: {pull_url}")
    return ticket


def test_handling_an_alert_twice_makes_one_ticket(fakes, hosts, tmp_path):
    created = hosts.github.call("create_repository", name="shop")
    repo, clone_url = extract_groups(r"^Created (\S+) .* Clone: (\S+)", created)
    push_program(clone_url, tmp_path / "code" / "shop")
    dsn = fakes.sentry.dsn("shop")
    assert run_program(tmp_path / "code" / "shop", dsn).returncode == 1
    issue_url = extract_groups(r"^SHOP-1 (\S+)", hosts.sentry.call("get_issue", issue="SHOP-1"))
    messages = post_alert(fakes.slack, issue_url)

    assert handle_alert(hosts, repo) == handle_alert(hosts, repo) == "ENG-1"

    (ticket,) = fakes.linear.tickets
    sentry_link, pull_link = (attachment["url"] for attachment in ticket["attachments"])
    assert (ticket["assignee"]["name"], sentry_link) == ("Alice Example", issue_url)
    alert, reply = messages
    assert (reply["thread_ts"], reply["text"]) == (alert["ts"], f"ENG-1: {pull_link}")
    run_git(tmp_path, "clone", "-q", "--branch", ticket["branchName"], clone_url, "deployed")
    assert run_program(tmp_path / "deployed", dsn).stdout == "650\n"
