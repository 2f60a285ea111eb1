"""The SDK's client with synchronous methods."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import mcp_types as types
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.extension import advertise
from mcp.client.oauth import BearerAuth
from mcp.client.sse import sse_client

from ..server import Server
from ..serving.app import build_app
from ..serving.client_requests import APP_MIME_TYPE, APPS_EXTENSION
from ..serving.runtime import Runtime
from .processes import Argument, build_minimal_env, command_of

T = TypeVar("T")
_FOOTER = re.compile(
    r'(?:\n\[Truncated mid-line|\[Truncated)\. Not shown: [^\n]* cursor="([\w-]+)"\]\Z'
)


def get_text(result: types.CallToolResult) -> str:
    (content,) = result.content
    assert isinstance(content, types.TextContent)
    return content.text


def _get_error_code(result: types.CallToolResult) -> str | None:
    return (result.meta or {}).get("toolcrib/error_code")


class Host:
    """A connected MCP client."""

    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self.portal, self.client = portal, client

    def run(self, method: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any) -> T:
        """Run any method of the client: `host.run(host.client.read_resource, uri)`."""
        return self.portal.call(partial(method, *args, **kwargs))

    def tools(self) -> dict[str, types.Tool]:
        return {tool.name: tool for tool in self.run(self.client.list_tools).tools}

    def result(self, tool: str, /, **arguments: Any) -> types.CallToolResult:
        json_arguments = {k: str(v) if isinstance(v, Path) else v for k, v in arguments.items()}
        return self.run(self.client.call_tool, tool, json_arguments)

    def call(self, tool: str, /, **arguments: Any) -> str:
        """Return the text of a call that must succeed."""
        result = self.result(tool, **arguments)
        assert not result.is_error, get_text(result)
        return get_text(result)

    def refusal(self, tool: str, /, **arguments: Any) -> str:
        """Return the message of a call that must fail with a ToolError."""
        result = self.result(tool, **arguments)
        assert result.is_error, get_text(result)
        assert _get_error_code(result) != "internal", get_text(result)
        return get_text(result)

    def get_error_code(self, tool: str, /, **arguments: Any) -> str | None:
        """Return the `ToolError.code` of a call, or None if it succeeds."""
        return _get_error_code(self.result(tool, **arguments))

    def pages(self, tool: str, /, **arguments: Any) -> list[str]:
        """Return every page, without the footers that contain the cursors."""
        pages = [self.call(tool, **arguments)]
        while footer := _FOOTER.search(pages[-1]):
            pages[-1] = pages[-1][: footer.start()]
            pages.append(self.call(tool, **arguments, cursor=footer[1]))
        return pages

    def at_once(self, calls: Iterable[tuple[str, dict[str, Any]]]) -> list[types.CallToolResult]:
        futures = [self.portal.start_task_soon(self.client.call_tool, *call) for call in calls]
        return [future.result() for future in futures]


@contextmanager
def _open_host(
    target: Any,
    *,
    legacy: bool = False,
    roots: Sequence[Path] | None = None,
    confirm: Callable[[str], bool] | None = None,
    apps: bool = False,
    **client_options: Any,
) -> Iterator[Host]:
    async def list_roots(context: Any) -> types.ListRootsResult:
        offered = [{"uri": root.as_uri()} for root in roots or ()]
        return types.ListRootsResult.model_validate({"roots": offered})

    async def elicit(context: Any, params: Any) -> types.ElicitResult:
        if confirm and confirm(params.message):
            return types.ElicitResult(action="accept", content={"confirm": True})
        return types.ElicitResult(action="decline")

    client = Client(
        target,
        mode="legacy" if legacy else "auto",
        list_roots_callback=None if roots is None else list_roots,
        elicitation_callback=elicit if confirm else None,
        validate_tool_results=False,
        extensions=[advertise(APPS_EXTENSION, {"mimeTypes": [APP_MIME_TYPE]})] if apps else None,
        **client_options,
    )
    with start_blocking_portal() as portal:
        session = portal.wrap_async_context_manager(client)
        session.__enter__()
        try:
            yield Host(portal, client)
        finally:
            # The client would wrap a failed assertion in an exception group.
            session.__exit__(None, None, None)


def connect(
    server: Server[Any, Any],
    *arguments: Argument,
    env: Mapping[str, str] | None = None,
    **options: Any,
) -> AbstractContextManager[Host]:
    """Connect to a server in this process. Settings come only from `arguments` and `env`.

    Options, here and in `spawn` and `connect_url`: `legacy=True` for the handshake generation,
    `roots=[Path]`, `confirm=lambda message: bool`, `apps=True`, and any of the SDK's `Client`.
    """
    settings = server.settings.parse([str(argument) for argument in arguments], env or {})
    return _open_host(build_app(Runtime(server, settings)), **options)


def spawn(
    server: Server[Any, Any],
    *arguments: Argument,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    **options: Any,
) -> AbstractContextManager[Host]:
    """Start the server's command and connect over stdio."""
    command, *rest = command_of(server, *arguments)
    process = StdioServerParameters(command=command, args=rest, env=build_minimal_env(env), cwd=cwd)
    return _open_host(process, **options)


def connect_url(url: str, token: str | None = None, **options: Any) -> AbstractContextManager[Host]:
    """Connect to a server that `serve_http` started."""
    auth = BearerAuth(token) if token else options.pop("auth", None)
    if url.endswith("/sse"):
        return _open_host(sse_client(url, auth=auth), legacy=True, **options)
    return _open_host(url, auth=auth, **options)
