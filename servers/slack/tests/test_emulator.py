"""A workflow on the third-party `emulate`, which has no search and ignores date bounds."""

import json
import re
from pathlib import Path

from toolcrib_shared.testing import connect, serve_emulator
from toolcrib_slack import SERVER

MANIFEST = json.loads((Path(__file__).parent.parent / "manifest.json").read_text("utf-8"))
TOKEN = "xoxb-emulator-token"
SEED = {
    "slack": {
        "users": [{"name": "alice", "real_name": "Alice Example"}],
        "channels": [{"name": "alerts", "topic": "Production alerts"}],
        "tokens": [
            {"token": TOKEN, "user": "alice", "scopes": MANIFEST["oauth_config"]["scopes"]["bot"]}
        ],
        "strict_scopes": True,
    }
}
TEXT = "List<String> & <@alice>\n```\nif a < b:\n    pass\n```"


def test_post_reply_react_and_read_with_the_manifest_scopes():
    with serve_emulator("slack", SEED) as url:
        arguments = ["--api-url", f"{url}/api", "--post-to", "alerts"]
        with connect(SERVER, *arguments, env={"SLACK_BOT_TOKEN": TOKEN}) as host:
            assert re.search("#alerts .*can post.*Production alerts", host.call("list_channels"))
            assert "Alice Example" in host.call("find_users", query="alice")
            ts = host.call("post_message", channel="alerts", text=TEXT).partition("ts=")[2]
            host.call("post_message", channel="alerts", text="On it", thread_ts=ts)
            host.call("add_reaction", channel="alerts", ts=ts, emoji="eyes")
            for number in range(5):
                host.call("post_message", channel="alerts", text=f"message {number}")
            history = "".join(host.pages("read_channel", channel="alerts", limit=2))
            assert re.findall(r"message (\d)", history) == list("43210")
            assert "alice (1 reply, :eyes: 1): " + TEXT.replace("<@alice>", "@alice") in history
            assert "alice: On it" in host.call("read_thread", channel="alerts", thread_ts=ts)


def test_manifest_has_a_scope_for_every_method(outside_data):
    source = "".join(p.read_text("utf-8") for p in Path(__file__).parents[1].glob("src/**/*.py"))
    paths = [p for p in outside_data.glob("slack-api/methods/*.json") if f'"{p.stem}"' in source]
    assert len(paths) >= 12
    for path in paths:
        for kind, scopes in json.loads(path.read_text("utf-8"))["scope"].items():
            assert set(scopes) & set(MANIFEST["oauth_config"]["scopes"][kind]), path.stem
