"""toolcrib-slack beside @modelcontextprotocol/server-slack, both on the tests' fake Slack.

The peer's fixed URL is rewritten to the fake's. The 50 messages are commit subjects of
pallets/flask by five users, a minute apart, with the fields that Slack stores for a typed message.
toolcrib resolves the channel's name and the authors; the peer takes and returns IDs. The workload
has 200 channels, 500 users and 200 messages, or ten times as many.
"""

import itertools
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from servers.slack.tests.fake import USER_TOKEN, FakeSlack

from toolcrib_shared.testing import Wire, command_of, npm_install
from toolcrib_slack import SERVER

from ..harness import (
    Figure,
    Step,
    Workload,
    build_redirected_command,
    call_tool,
    list_commit_subjects,
    measure_medians,
    measure_tools_list,
)

PEER = "server-slack"


def add_typed_message(fake: FakeSlack, channel_id: str, user_id: str, text: str) -> None:
    section = {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}
    blocks = [{"type": "rich_text", "block_id": "a1B2c", "elements": [section]}]
    fake.add_message(channel_id, text, user=user_id, blocks=blocks, client_msg_id=str(uuid.uuid4()))


def iter_figures(directory: Path) -> Iterator[Figure]:
    package = f"@modelcontextprotocol/{PEER}"
    script = npm_install(f"{package}@2025.4.25") / package / "dist" / "index.js"
    with (
        FakeSlack() as fake,
        Wire(command_of(SERVER, *fake.arguments), env=fake.env) as server,
        Wire(
            build_redirected_command(directory, script, "https://slack.com", fake.url),
            env=fake.env | {"SLACK_TEAM_ID": "T0000001"},
        ) as peer,
    ):
        size, peer_size = measure_tools_list(server), measure_tools_list(peer)
        yield Figure("`tools/list`", "bytes", size, "at most 6,000", size <= 6000, peer_size, PEER)

        channel_id, subjects = fake.add_channel("eng"), list_commit_subjects(directory, 50)
        users = [fake.add_user(name) for name in ("alice", "bob", "carol", "david", "elizabeth")]
        for user_id, subject in zip(itertools.cycle(users), subjects):
            add_typed_message(fake, channel_id, user_id, subject)
        read = partial(call_tool, server, "read_channel", channel="eng")
        peer_read = partial(
            call_tool, peer, "slack_get_channel_history", channel_id=channel_id, limit=50
        )
        assert all(subject in read() for subject in subjects) and peer_read().count('"ts"') == 50
        size, peer_size = len(read().encode()), len(peer_read().encode())
        label = f"50 messages with {len(''.join(subjects).encode()):,} bytes of text"
        yield Figure(label, "bytes", size, "under 4,500", size < 4500, peer_size, PEER)
        duration, peer_duration = measure_medians(read, peer_read)
        is_fast = peer_duration >= 2 * duration
        yield Figure("Reading them", "ms", duration, "2×", is_fast, peer_duration, PEER)


@contextmanager
def open_workload(directory: Path, scale: int) -> Iterator[Workload]:
    with FakeSlack() as fake:
        users = [fake.add_user(f"user{n}", f"User {n}") for n in range(500 * scale)]
        channels = [fake.add_channel(f"channel-{n}") for n in range(200 * scale)]
        root = fake.add_message(channels[-1], "Deploy failed", user=users[0])
        for number in range(200 * scale):
            thread = {"thread_ts": root} if number % 2 else {}
            text = f"Deploy {number} of <https://ci.example.test/{number}|the shop> finished"
            fake.add_message(channels[-1], text, user=users[number % 20], **thread)
        file_id = fake.add_file("a.log", b"A line of a log\n" * 5000 * scale, channels[-1:])
        channel, emojis = f"channel-{200 * scale - 1}", (f"e{n}" for n in itertools.count())
        steps = [
            Step("list_channels", {}),
            Step("find_users", {"query": "user 1"}),
            Step("read_channel", {"channel": channel, "limit": 50 * scale}),
            Step("read_thread", {"channel": channel, "thread_ts": root}),
            Step("search_messages", {"query": "deploy", "limit": 20 * scale}),
            Step("read_file", {"file": file_id}),
            Step("post_message", {"channel": channel, "text": "Fixed in `cart.py`. " * 10 * scale}),
            Step("add_reaction", lambda: {"channel": channel, "ts": root, "emoji": next(emojis)}),
        ]
        yield Workload([*fake.arguments, "--post-to", "*"], steps, {"SLACK_USER_TOKEN": USER_TOKEN})
