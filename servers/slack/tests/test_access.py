"""--channel, --post-to and the flags for direct messages, Slack Connect and broadcasts."""

import subprocess

import pytest

from toolcrib_shared.testing import build_minimal_env, command_of
from toolcrib_slack import SERVER


def test_channel_outside_the_allowlist_looks_nonexistent(slack, start_host):
    board = slack.add_channel("board", is_private=True)
    ts = slack.add_message(board, "confidential")
    slack.add_message(slack.general, f"see <#{board}>")
    host = start_host("--channel", "#GEN*")
    for reference, missing in ((board, "C9999999"), ("board", "aaaaa")):
        error = host.refusal("read_channel", channel=reference).replace(reference, missing)
        assert error == host.refusal("read_channel", channel=missing)
    assert host.get_error_code("read_thread", channel=slack.get_permalink(board, ts)) == "not_found"
    assert "board" not in host.call("list_channels") + host.call("read_channel", channel="general")
    assert "#board" not in host.refusal("read_channel", channel="boar")
    assert {r["channel"] for r in slack.list_requests("conversations.history")} == {slack.general}


def test_renamed_channel_is_checked_by_its_current_name(slack, start_host):
    host = start_host("--channel", "general")
    host.call("read_channel", channel="general")
    slack.channels[slack.general]["name"] = "board"
    assert host.get_error_code("read_channel", channel="general") == "not_found"


def test_posting_needs_post_to(slack, start_host):
    ts = slack.add_message(slack.general, "hello")
    host = start_host("--post-to", "alerts")
    assert "--post-to" in host.refusal("post_message", channel="general", text="hi")
    assert "--post-to" in host.refusal("add_reaction", channel="general", ts=ts, emoji="eyes")
    assert "--post-to" in start_host().refusal("post_message", channel="general", text="hi")
    assert not slack.list_requests("chat.postMessage") + slack.list_requests("reactions.add")


def test_post_to_does_not_grant_reading(start_host):
    host = start_host("--channel", "alerts", "--post-to", "general")
    assert host.call("post_message", channel="general", text="hi").startswith("Posted")
    assert "--channel" in host.refusal("read_channel", channel="general")


def test_direct_messages_need_their_flag(slack, start_host):
    direct = slack.add_channel(is_im=True, user=slack.alice)
    group = slack.add_channel("mpdm-alice--bob-1", is_mpim=True)
    slack.add_message(direct, "personal")
    host = start_host("--post-to", "*")
    for reference in ("@alice", slack.alice, direct):
        assert "--allow-dms" in host.refusal("read_channel", channel=reference)
        assert "--allow-dms" in host.refusal("post_message", channel=reference, text="hi")
    assert host.get_error_code("read_channel", channel=group) == "not_found"
    assert "alice" not in host.call("list_channels")

    slack.add_user("bob")
    host = start_host("--allow-dms", "--post-to", "@bob")
    assert "personal" in host.call("read_channel", channel="@Alice Example")
    assert "no direct message conversation" in host.refusal("read_channel", channel="@bob")
    assert host.call("post_message", channel="@bob", text="hi").startswith("Posted to @bob")
    assert "--post-to" in host.refusal("post_message", channel="@alice", text="hi")


@pytest.mark.parametrize("field", ["is_ext_shared", "is_pending_ext_shared"])
def test_channel_that_becomes_external_needs_its_flag(slack, start_host, host, field):
    host.call("post_message", channel="general", text="hi")
    slack.channels[slack.general][field] = True
    assert "--allow-slack-connect" in host.refusal("post_message", channel="general", text="hi")
    start_host("--post-to", "*", "--allow-slack-connect").call(
        "post_message", channel="general", text="hi"
    )
    assert len(slack.messages[slack.general]) == 2


@pytest.mark.parametrize("text", ["<!channel> down", "hey @here.", "(@everyone)"])
def test_broadcast_needs_its_flag(slack, start_host, host, text):
    assert "--allow-broadcasts" in host.refusal("post_message", channel="general", text=text)
    start_host("--post-to", "*", "--allow-broadcasts").call(
        "post_message", channel="general", text=text
    )
    (message,) = slack.messages[slack.general]
    assert "'type': 'broadcast'" in str(message["blocks"])


@pytest.mark.parametrize(("glob", "exit_code"), [("general", 0), ("genral", 1)])
def test_check_fails_for_a_glob_that_matches_nothing(slack, glob, exit_code):
    command = command_of(SERVER, *slack.arguments, "--post-to", glob, "--check")
    result = subprocess.run(
        command, env=build_minimal_env(slack.env), capture_output=True, text=True
    )
    assert min(result.returncode, 1) == exit_code
    assert (
        "matches no channel" if exit_code else "@toolcrib in Acme"
    ) in result.stdout + result.stderr
