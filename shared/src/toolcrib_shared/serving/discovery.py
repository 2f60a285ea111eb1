"""Responding to an opening `server/discover` without fixing the protocol generation.

The SDK commits a connection to the generation of its first request. A client whose discovery times
out during a slow start then sends `initialize` on the same connection, which the SDK would reject.
"""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
import mcp_types as types
from mcp.server import Server
from mcp.server.runner import serve_dual_era_loop
from mcp.shared.message import SessionMessage


async def filter_opening_discovery(
    app: Server[Any], lines: AsyncIterable[str], write_line: Callable[[str], Awaitable[None]]
) -> AsyncIterator[str]:
    """Yield `lines`, except discovery requests that precede every other request."""
    is_opening = True
    async for line in lines:
        if is_opening and (request := _parse_request(line)):
            if request.method == "server/discover":
                await write_line(await _serve_single_request(app, request))
                continue
            is_opening = False
        yield line


def _parse_request(line: str) -> types.JSONRPCRequest | None:
    try:
        return types.JSONRPCRequest.model_validate_json(line)
    except ValueError:
        return None


async def _serve_single_request(app: Server[Any], request: types.JSONRPCRequest) -> str:
    requests, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](1)
    outgoing, responses = anyio.create_memory_object_stream[SessionMessage](1)

    async def serve_connection() -> None:
        await serve_dual_era_loop(app, incoming, outgoing, lifespan_state=None)

    async with responses, anyio.create_task_group() as tasks, requests:
        tasks.start_soon(serve_connection)
        await requests.send(SessionMessage(request))
        response = await responses.receive()
    return response.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
