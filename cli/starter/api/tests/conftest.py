import pytest

from toolcrib_shared.testing import connect, serve_fake
from toolcrib_starter import SERVER

from .fake import TOKEN, FakeHelpdesk


@pytest.fixture
def helpdesk():
    """The fake API, on a loopback port."""
    fake = FakeHelpdesk()
    with serve_fake(fake.handle_request) as url:
        fake.url = f"{url}/v1"
        yield fake


@pytest.fixture
def host(helpdesk):
    """A real MCP client, connected to a server that uses the fake."""
    with connect(SERVER, "--api-url", helpdesk.url, env={"HELPDESK_TOKEN": TOKEN}) as host:
        yield host
