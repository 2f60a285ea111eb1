"""One tool, served by toolcrib's library or by the SDK's high-level class alone.

`python echo.py toolcrib|bare --transport http --port N`
"""

import sys


def run_toolcrib() -> None:
    from toolcrib_shared import Effect, Server, Settings, tool

    @tool(Effect.READ)
    async def echo(call, text: str) -> str:
        """Return the text."""
        return text

    Server(
        name="echo",
        summary="Echoes.",
        instructions="Echoes.",
        settings=Settings,
        start=lambda settings: None,
        check=lambda state: [],
        tools=[echo],
    ).main()


def run_bare_sdk() -> None:
    from mcp.server import MCPServer

    server, port = MCPServer("echo", log_level="WARNING"), int(sys.argv[-1])

    @server.tool()
    async def echo(text: str) -> str:
        """Return the text."""
        return text

    print(f"Serving on http://127.0.0.1:{port}/mcp", file=sys.stderr, flush=True)
    server.run("streamable-http", port=port, stateless_http=True)


if __name__ == "__main__":
    {"toolcrib": run_toolcrib, "bare": run_bare_sdk}[sys.argv.pop(1)]()
