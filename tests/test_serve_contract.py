"""The contract, for `toolcrib serve` with every installed server."""

from dataclasses import replace

import pytest

from toolcrib_cli.discovery import list_server_names, load_server
from toolcrib_cli.serve import SERVER, get_default_config_path
from toolcrib_shared.declaration import add_prefix
from toolcrib_shared.testing import Contract


class TestServeContract(Contract):
    @pytest.fixture
    def server(self, home):
        names, config = list_server_names(), get_default_config_path()
        config.parent.mkdir(parents=True)
        config.write_text("".join(f"[servers.{name}]\n" for name in names))
        tools = [add_prefix(tool, name) for name in names for tool in load_server(name).tools]
        return replace(SERVER, tools=tools)

    test_schemas_match_the_snapshot = None  # Each server has its own snapshot.
