import pytest

from toolcrib_shared.testing import connect
from toolcrib_starter import SERVER


@pytest.fixture
def host(tmp_path):
    """A real MCP client connected to a server whose glossary is `tmp_path`."""
    with connect(SERVER, tmp_path, "--max-chars", "1000") as host:
        yield host
