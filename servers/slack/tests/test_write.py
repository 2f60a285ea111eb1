"""Posting messages and reactions."""

import pytest

from toolcrib_shared.testing import FakeResponse

TEXT = "List<String> a&b __init__ 2*3*4 a@here.test `<!here>`\n```py\nif a < b:\n    pass\n```\nend"


def test_text_is_posted_literally_without_unfurling(slack, host):
    host.call("post_message", channel="general", text=TEXT)
    (request,) = slack.list_requests("chat.postMessage")
    assert request["unfurl_links"] is request["unfurl_media"] is request["mrkdwn"] is False
    assert "<" not in request["text"] and "broadcast" not in str(request["blocks"])
    assert f"toolcrib: {TEXT}\n" in host.call("read_channel", channel="general")


def test_mentions_and_urls_become_elements(slack, host):
    host.call("post_message", channel="general", text="<@Alice Example> (https://a.test/x_(y)).")
    elements = slack.messages[slack.general][0]["blocks"][0]["elements"][0]["elements"]
    assert elements[0] == {"type": "user", "user_id": slack.alice}
    assert elements[2] == {"type": "link", "url": "https://a.test/x_(y)"}
    assert "Did you mean alice?" in host.refusal("post_message", channel="general", text="<@alic>")


def test_reply_goes_to_the_thread_root(slack, host):
    root = slack.add_message(slack.general, "alert")
    reply = slack.add_message(slack.general, "ack", thread_ts=root)
    result = host.call("post_message", channel=slack.get_permalink(slack.general, reply), text="a")
    assert f"thread_ts={root}" in result and slack.messages[slack.general][-1]["thread_ts"] == root
    unknown = {"channel": "general", "thread_ts": "1000000000.000001", "text": "a"}
    assert host.get_error_code("post_message", **unknown) == "thread_not_found"


@pytest.mark.parametrize("in_thread", [False, True])
def test_lost_response_is_verified_not_resent(slack, host, in_thread):
    root = slack.add_message(slack.general, "hi")
    slack.failures["chat.postMessage"] = ["drop"]
    thread = {"thread_ts": root} if in_thread else {}
    result = host.call("post_message", channel="general", text="hi", **thread)
    assert f"ts={slack.messages[slack.general][1]['ts']}" in result
    assert len(slack.list_requests("chat.postMessage")) == 1


@pytest.mark.parametrize(
    "failure", [FakeResponse(503), FakeResponse(200, {"ok": False, "error": "fatal_error"})]
)
def test_unclear_outcome_is_reported_not_resent(slack, host, failure):
    slack.failures["chat.postMessage"] = [failure]
    assert host.get_error_code("post_message", channel="general", text="hi") == "unclear_outcome"
    assert len(slack.list_requests("chat.postMessage")) == 1


def test_rate_limited_post_is_retried(slack, host):
    slack.failures["chat.postMessage"] = [FakeResponse(429, b"", {"Retry-After": "0"})]
    host.call("post_message", channel="general", text="hi")
    assert len(slack.messages[slack.general]) == 1


@pytest.mark.parametrize("text", [" \n", "a" * 12_001])
def test_blank_or_oversized_text_is_rejected(host, text):
    assert "1 to 12,000 characters" in host.refusal("post_message", channel="general", text=text)


def test_add_reaction_is_idempotent(slack, host):
    link = slack.get_permalink(slack.general, slack.add_message(slack.general, "alert"))
    assert host.call("add_reaction", channel=link, emoji=":eyes:").startswith("Added :eyes:")
    assert "already" in host.call("add_reaction", channel=link, emoji="eyes")
    assert "(:eyes: 1)" in host.call("read_channel", channel="general")
