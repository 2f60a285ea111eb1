"""`toolcrib tools` and `toolcrib call`."""

import asyncio
import json
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from toolcrib_shared import ToolError

from ..discovery import find_command_path, find_script_path, load_server
from ..serve import list_served_tools


def run_tools(name: str, server_arguments: Sequence[str]) -> int:
    from .. import client

    command = _build_command(name, server_arguments)
    for tool in asyncio.run(client.list_tools(command)):
        schema = tool["inputSchema"]
        required = schema.get("required", ())
        arguments = ", ".join(key if key in required else f"{key}?" for key in schema["properties"])
        suffix = "" if tool["annotations"]["readOnlyHint"] else "  [writes]"
        print(f"{tool['name']}({arguments}){suffix}")
        print(textwrap.indent(textwrap.fill(tool["description"], 96), "    "))
    return 0


def run_call(name: str, tool: str, pairs: Sequence[str], server_arguments: Sequence[str]) -> int:
    from .. import client

    command = _build_command(name, server_arguments)
    tools = list_served_tools(server_arguments) if name == "serve" else load_server(name).tools
    properties: dict[str, Any] = next((t.schema["properties"] for t in tools if t.name == tool), {})
    arguments = dict(_parse_argument(pair, properties) for pair in pairs)
    text, is_error = asyncio.run(client.call_tool(command, tool, arguments))
    print(text.removesuffix("\n"), file=sys.stderr if is_error else sys.stdout)
    return int(is_error)


def _build_command(name: str, server_arguments: Sequence[str]) -> list[str]:
    if name == "serve":
        return [find_script_path("toolcrib"), name, *server_arguments]
    return [find_command_path(load_server(name)), *server_arguments]


def _parse_argument(pair: str, properties: dict[str, Any]) -> tuple[str, Any]:
    """Parse `key=value` as JSON, unless the schema expects a string, as in `content=123`."""
    key, equals, text = pair.partition("=")
    if not equals:
        raise ToolError(f"Expected key=value, got {pair}. Pass server arguments after --.")
    json_type = properties.get(key, {}).get("type", "string")
    if json_type == "array" and not text.startswith("["):
        return key, [text]
    try:
        return key, text if json_type == "string" else json.loads(text)
    except ValueError:
        raise ToolError(f"{key} must be a JSON {json_type}, not {text}.") from None
