import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from toolcrib_shared.testing import connect
from toolcrib_slack import SERVER

from .fake import FakeSlack


@pytest.fixture
def slack(no_retry_delay):
    """The fake. Its traffic is then checked against Slack's method descriptions, if present."""
    with FakeSlack() as fake:
        fake.alice = fake.add_user("alice", "Alice Example")
        fake.general = fake.add_channel("general")
        yield fake
    directory = Path(os.environ.get("TOOLCRIB_TEST_DATA", ""), "slack-api", "methods")
    if directory.is_dir():
        check_traffic(fake, directory)


def check_traffic(fake, directory):
    def load_method(name):
        return json.loads((directory / f"{name}.json").read_text("utf-8"))

    for method, arguments in fake.requests:
        schema = load_method(method)["args"]
        assert (
            set(schema["required"]) - {"token"} <= arguments.keys() <= schema["properties"].keys()
        )
    for method, error in fake.errors:
        # The descriptions omit the errors that every method can return.
        common = ("invalid_auth", "missing_scope", "not_allowed_token_type")
        assert error in (*load_method(method).get("errors", ()), *common), method


@pytest.fixture
def start_host(slack):
    with ExitStack() as stack:
        yield lambda *arguments, env=slack.env, **options: stack.enter_context(
            connect(SERVER, *slack.arguments, *arguments, env=env, **options)
        )


@pytest.fixture
def host(start_host):
    return start_host("--post-to", "general")
