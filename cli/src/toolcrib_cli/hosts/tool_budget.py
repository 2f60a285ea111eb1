"""The number and size of an entry's tools, computed from declarations without starting a server."""

import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stderr
from typing import Any

from toolcrib_shared import Tool, ToolError, count, size

from ..discovery import load_server
from ..serve import list_served_tools
from . import entries
from .docker.entry import get_server_env
from .registry import HostSpec


def list_offered_tools(
    server_name: str, argv: Sequence[str], env: Mapping[str, str]
) -> list[Tool] | None:
    """Return the tools that a server offers with these settings, or None if they are invalid."""
    try:
        with redirect_stderr(io.StringIO()):  # argparse prints its usage before it exits.
            if server_name == entries.SERVE:
                return list_served_tools(list(argv))
            server = load_server(server_name)
            return server.select_tools(server.settings.parse(argv, env))
    except (ToolError, SystemExit):
        return None


def list_entry_tools(host: HostSpec, entry: Any) -> list[Tool] | None:
    """Return the tools of a local toolcrib entry, or None if they cannot be determined."""
    launch = entries.parse_launch_command(host, entry)
    if not (launch and launch.server):
        return None

    def replace_variables(text: str) -> str:
        return re.sub(host.variable_pattern, "0", text) if host.variable_pattern else text

    env = {k: v for k, v in get_server_env(launch).items() if not host.contains_variable(v)}
    return list_offered_tools(
        launch.server, [*map(replace_variables, launch.server_arguments)], env
    )


def describe_tools(tools: Sequence[Tool]) -> str:
    definitions = [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.schema}
        for tool in tools
    ]
    byte_count = len(json.dumps(definitions, separators=(",", ":"), ensure_ascii=False).encode())
    return f"{count(len(tools), 'tool')}, {size(byte_count)} of definitions"


def check_tool_limit(host: HostSpec, config_entries: Iterable[Any]) -> str | None:
    """Return a warning if toolcrib's enabled entries alone exceed the host's tool limit."""
    if host.max_tools is None:
        return None
    tool_count = sum(
        len(list_entry_tools(host, entry) or ())
        for entry in config_entries
        if isinstance(entry, dict) and not entries.is_disabled(entry)
    )
    if tool_count <= host.max_tools:
        return None
    return (
        f"toolcrib's entries offer {tool_count} tools, but {host.name} allows {host.max_tools} in "
        "total. Install again with --read-only, or select tools with --tools GLOB."
    )
