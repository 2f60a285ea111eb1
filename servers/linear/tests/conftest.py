from contextlib import ExitStack

import pytest

from toolcrib_linear import SERVER
from toolcrib_shared.testing import connect

from .fake import FakeLinear


@pytest.fixture
def linear(no_retry_delay):
    with FakeLinear() as fake:
        fake.eng, fake.hr = fake.add_team("ENG", "Engineering"), fake.add_team("HR", "People")
        fake.alice = fake.add_user("Alice Example")
        fake.bug, fake.ui = fake.add_label("Bug"), fake.add_label("UI", fake.eng)
        yield fake


@pytest.fixture
def start_host(linear):
    with ExitStack() as stack:
        yield lambda *arguments, env=linear.env: stack.enter_context(
            connect(SERVER, *linear.arguments, *arguments, env=env)
        )


@pytest.fixture
def host(start_host):
    return start_host("--team", "eng")
