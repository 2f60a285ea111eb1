"""The contract, for every server that the workspace has."""

from pathlib import Path

import pytest

from toolcrib_cli.discovery import load_server
from toolcrib_shared.testing import Contract

SERVERS = Path(__file__).parent.parent / "servers"


class TestContract(Contract):
    @pytest.fixture(params=sorted(path.parent.name for path in SERVERS.glob("*/pyproject.toml")))
    def server(self, request):
        return load_server(request.param)

    @pytest.fixture
    def snapshot(self, server):
        return SERVERS / server.name / "tests" / "tools.json"

    def test_reading_tools_are_tested_for_secret_leaks(self, server):
        """That test needs the server's own data source, so it is among the server's tests."""
        sources = (path.read_text("utf-8") for path in (SERVERS / server.name).glob("tests/*.py"))
        assert any("assert_no_secret_leaks(" in source for source in sources)
