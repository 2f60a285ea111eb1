"""Requests to a server through the MCP SDK's client."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TextIO

import httpx2
import mcp_types as types
from anyio import to_thread
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.oauth import BearerAuth, OAuthError
from mcp.client.stdio import get_default_environment, stdio_client

from toolcrib_shared import ToolError, size


def _build_stdio_parameters(
    command: Sequence[str], env: Mapping[str, str], cwd: Path | None = None
) -> Any:
    return StdioServerParameters(command=command[0], args=[*command[1:]], env=dict(env), cwd=cwd)


@asynccontextmanager
async def _connect_client(target: Any, **options: Any) -> AsyncIterator[Client]:
    error: BaseException | None = None
    try:
        async with Client(target, elicitation_callback=_prompt_in_terminal, **options) as client:
            yield client
    except* (MCPError, OAuthError, httpx2.HTTPError) as errors:
        error = errors
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if error:  # Raised inside `except*`, it would be wrapped in a group before Python 3.11.4.
        raise ToolError(str(error) or type(error).__name__)


def build_minimal_env() -> dict[str, str]:
    """Return the environment variables that every host passes to a server."""
    return get_default_environment()


async def count_local_tools(
    command: Sequence[str], env: Mapping[str, str], cwd: Path, log: TextIO
) -> int:
    return await _count_tools(stdio_client(_build_stdio_parameters(command, env, cwd), log))


async def count_remote_tools(url: str, token: str) -> int:
    return await _count_tools(url, auth=BearerAuth(token))


async def _count_tools(target: Any, **options: Any) -> int:
    async with _connect_client(target, **options) as client:
        return len((await client.list_tools()).tools)


async def _prompt_in_terminal(context: Any, params: Any) -> types.ElicitResult:
    try:
        response = await to_thread.run_sync(input, f"{params.message} [y/N] ")
    except EOFError:
        response = ""
    if response.strip().lower() in ("y", "yes"):
        return types.ElicitResult(action="accept", content={"confirm": True})
    return types.ElicitResult(action="decline")


async def list_tools(command: Sequence[str]) -> list[dict[str, Any]]:
    async with _connect_client(_build_stdio_parameters(command, os.environ)) as client:
        tools = (await client.list_tools()).tools
    return [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]


async def call_tool(
    command: Sequence[str], name: str, arguments: dict[str, Any]
) -> tuple[str, bool]:
    """Call the tool `name`. Return the result's text and whether it is an error."""
    async with _connect_client(_build_stdio_parameters(command, os.environ)) as client:
        result = await client.call_tool(name, arguments)
    return "\n".join(map(_format_content, result.content)), result.is_error


def _format_content(content: Any) -> str:
    if isinstance(content, types.TextContent):
        return content.text
    media = getattr(content, "resource", content)
    encoded = getattr(media, "data", None) or getattr(media, "blob", "")
    return f"[{media.mime_type}, {size(len(encoded) * 3 // 4)}]"
