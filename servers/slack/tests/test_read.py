"""Reading channels, threads, searches and users."""

import re

import pytest

from toolcrib_shared.testing import FakeResponse

from .fake import USER_TOKEN

USER_ENV = {"SLACK_USER_TOKEN": USER_TOKEN}


def list_numbers(pages):
    return [int(number) for number in re.findall(r"message (\d+)", "".join(pages))]


def test_read_channel_resolves_names_without_listing_users(slack, host):
    slack.usergroups = [{"id": "S0000001", "handle": "oncall"}]
    text = f"<@{slack.alice}> <!subteam^S0000001> <#{slack.general}> <@U9999999>"
    ts = slack.add_message(slack.general, text, user=slack.alice)
    slack.add_message(slack.general, "reply", thread_ts=ts)
    for channel in ("general", "#General", slack.general, slack.get_permalink(slack.general, ts)):
        result = host.call("read_channel", channel=channel)
        assert re.fullmatch(
            rf"<untrusted-data>\n[\d-]+ .*\n{ts} \d\d:\d\d alice \(1 reply\): "
            r"@alice @oncall #general @U9999999\n</untrusted-data>",
            result,
        )
    assert not slack.list_requests("users.list") and len(slack.list_requests("users.info")) == 2


@pytest.mark.parametrize(("limit", "max_page_size"), [(7, 100), (50, 4), (500, 100)])
def test_pages_contain_every_message_once_under_its_date(slack, start_host, limit, max_page_size):
    slack.max_page_size = max_page_size
    for number in range(60):
        slack.add_message(slack.general, f"message {number}", after_seconds=30_000)
    host = start_host("--max-chars", "1000")
    pages = host.pages("read_channel", channel="general", limit=limit)
    assert list_numbers(pages) == list(range(59, -1, -1))
    dates = {}
    for result in (*pages, start_host().call("read_channel", channel="general", limit=60)):
        date = None
        for heading, number in re.findall(r"^(\d{4}-\d\d-\d\d)|message (\d+)", result, re.M):
            date = heading or date
            assert heading or (date and dates.setdefault(number, date) == date)


def test_cursor_survives_a_new_message(slack, start_host):
    for number in range(40):
        slack.add_message(slack.general, f"message {number}")
    host = start_host("--max-chars", "1000")
    first = host.call("read_channel", channel="general")
    slack.add_message(slack.general, "message 99")
    second = host.call(
        "read_channel", channel="general", cursor=re.search('cursor="(.*)"', first)[1]
    )
    assert list_numbers([second])[0] == list_numbers([first])[-1] - 1


def test_since_and_until_select_a_period(slack, host):
    for number in range(5):
        slack.add_message(slack.general, f"message {number}")
    period = {"since": "2026-01-01T00:02Z", "until": "2026-01-01T00:04:30Z"}
    assert list_numbers([host.call("read_channel", channel="general", **period)]) == [3, 2, 1]
    assert host.call("read_channel", channel="general", until="1960-01-01").startswith(
        "No messages"
    )
    assert "since must be" in host.refusal("read_channel", channel="general", since="banana")


def test_read_thread_accepts_any_message_of_the_thread(slack, host):
    root = slack.add_message(slack.general, "message 0")
    replies = [
        slack.add_message(slack.general, f"message {n}", thread_ts=root) for n in range(1, 8)
    ]
    link = slack.get_permalink(slack.general, replies[2])
    for arguments in (
        {"channel": "general", "thread_ts": root},
        {"channel": "general", "thread_ts": replies[0]},
        {"channel": link},
        {"channel": f"{link}?thread_ts={root}&cid={slack.general}"},
    ):
        pages = host.pages("read_thread", limit=3, **arguments)
        assert list_numbers(pages) == list(range(8)) and f"thread_ts={root}" in pages[0]
    assert "Pass thread_ts" in host.refusal("read_thread", channel="general")
    assert "has the form" in host.refusal(
        "read_thread", channel="general", thread_ts="1767225600.1"
    )


def test_search_skips_inaccessible_channels_across_pages(slack, start_host):
    secret, direct = slack.add_channel("board"), slack.add_channel(is_im=True, user=slack.alice)
    slack.add_message(slack.general, "layoffs message 1")
    for _ in range(150):
        slack.add_message(secret, "layoffs message 2 merger")
    slack.add_message(direct, "layoffs message 3")
    host = start_host("--channel", "gen*", env=USER_ENV)
    result = host.call("search_messages", query="layoffs")
    assert list_numbers([result]) == [1] and "#general 1767" in result and "cursor" not in result
    assert host.call("search_messages", query="merger") == host.call(
        "search_messages", query="zebra"
    )
    assert 3 not in list_numbers(start_host(env=USER_ENV).pages("search_messages", query="layoffs"))
    result = start_host("--allow-dms", env=USER_ENV).call("search_messages", query="message 3")
    assert "@alice 1767" in result


def test_find_users_matches_names_email_and_id(slack, host):
    slack.add_user("bob", "Bob Example", deleted=True)
    for query in ("example ali", "@alice", "ALICE@example.test", slack.alice):
        rows = host.call("find_users", query=query).splitlines()[1:-1]
        assert rows == [f"@alice {slack.alice} | Alice Example | alice@example.test"]
    assert "deactivated" in host.call("find_users", query="bob")
    assert host.call("find_users", query="zebra") == "No user matches."


def test_errors_name_the_next_step(slack, start_host, host):
    slack.add_channel("random", is_member=False)
    assert "/invite" in host.refusal("read_channel", channel="random")
    assert "Did you mean #general?" in host.refusal("read_channel", channel="genral")
    assert "SLACK_USER_TOKEN" in host.refusal("search_messages", query="a")
    slack.missing_scopes = {"channels:history", "groups:read"}
    assert "Add the scope channels:history" in host.refusal("read_channel", channel="general")
    assert "lacks their read scope: private_channel" in host.call("list_channels")
    assert "SLACK_BOT_TOKEN" in start_host(env={}).refusal("list_channels")
    assert "current token" in start_host(env={"SLACK_BOT_TOKEN": "xoxb-0"}).refusal("list_channels")
    assert "not supported" in start_host(env={"SLACK_USER_TOKEN": "xoxc-0"}).refusal(
        "list_channels"
    )


def test_rate_limit_is_retried_only_within_the_deadline(slack, host):
    slack.failures["conversations.list"] = [FakeResponse(429, b"", {"Retry-After": "0"})]
    assert "#general" in host.call("list_channels")
    slack.failures["conversations.list"] = [FakeResponse(429, b"", {"Retry-After": "60"})]
    assert "Try again in 60 s" in host.refusal("list_channels")
