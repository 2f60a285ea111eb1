"""docs/hosts.md agrees with the code."""

import re
from pathlib import Path

from toolcrib_cli.hosts.registry import HOSTS
from toolcrib_cli.main import INSTALL_OPTIONS


def test_every_host_and_option_is_documented():
    text = (Path(__file__).parents[2] / "docs" / "hosts.md").read_text("utf-8")
    names = [*(host.name for host in HOSTS), *INSTALL_OPTIONS]
    assert [name for name in names if not re.search(rf"`{name}[`( ]", text)] == []
