"""The Streamable HTTP and legacy HTTP+SSE transports."""

import asyncio
import re
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio
import uvicorn
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ...errors import ToolError
from ...settings import Settings
from ..app import build_app, run_connection
from ..runtime import MAX_REQUEST_BYTES, SHUTDOWN_TIMEOUT_SECONDS, Runtime
from .auth import HttpAuthenticator, format_url_host, list_allowed_hosts
from .readiness import ReadinessCheck
from .request_timeout import TimeoutH11Protocol

Routes = dict[str, ASGIApp]
"""Handlers by path. The first path is the endpoint that clients connect to."""
_KEEP_ALIVE_TIMEOUT_SECONDS = 75
"""Above the 60 s of most proxies, which could otherwise send a request on a closing connection."""
_MIN_OPEN_FILE_LIMIT = 10_240


async def serve(runtime: Runtime) -> None:
    settings = runtime.settings
    transport, path = (
        (_open_streamable_http, "/mcp") if settings.transport == "http" else (_open_sse, "/sse")
    )
    _raise_open_file_limit()
    try:
        authenticator = HttpAuthenticator(runtime, path)
        with _open_listener(settings.host, settings.port) as listener:
            url = f"http://{format_url_host(settings.host)}:{listener.getsockname()[1]}{path}"
            async with transport(runtime) as routes:
                router = _build_router(routes, authenticator, ReadinessCheck(runtime))
                await _Server(runtime, _add_cors(router, settings), url).serve([listener])
    finally:
        await runtime.close()


class _Server(uvicorn.Server):
    def __init__(self, runtime: Runtime, app: ASGIApp, url: str) -> None:
        self._runtime, self._url = runtime, url
        proxies = list(runtime.settings.trusted_proxy)
        super().__init__(
            uvicorn.Config(
                app,
                http=TimeoutH11Protocol,
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=bool(proxies),
                forwarded_allow_ips=proxies,
                timeout_keep_alive=_KEEP_ALIVE_TIMEOUT_SECONDS,
                timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS + 1,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Replace uvicorn's handlers, which abort event streams and exit with a failure status."""

        def request_exit(*ignored: object) -> None:
            self.should_exit = True

        signal.signal(signal.SIGTERM, request_exit)
        signal.signal(signal.SIGINT, request_exit)
        print(f"Serving on {self._url}", file=sys.stderr, flush=True)
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(SHUTDOWN_TIMEOUT_SECONDS, self._abort_connections)
        await asyncio.gather(self._runtime.drain_calls(), super().shutdown(sockets))

    def _abort_connections(self) -> None:
        """Abort every connection, which cancels its calls as a client disconnect does."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def _raise_open_file_limit() -> None:
    """Raise the soft descriptor limit, which defaults to 256 on macOS and 1,024 on Linux."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < _MIN_OPEN_FILE_LIMIT:
            target = (
                _MIN_OPEN_FILE_LIMIT
                if hard == resource.RLIM_INFINITY
                else min(_MIN_OPEN_FILE_LIMIT, hard)
            )
            resource.setrlimit(resource.RLIMIT_NOFILE, (target, hard))


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ToolError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    # Accepted sockets inherit this. Without it, each response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def _open_streamable_http(runtime: Runtime) -> AsyncIterator[Routes]:
    manager = StreamableHTTPSessionManager(
        build_app(runtime), stateless=True, max_request_body_size=MAX_REQUEST_BYTES
    )
    async with manager.run():
        yield {"/mcp": manager.handle_request}


@asynccontextmanager
async def _open_sse(runtime: Runtime) -> AsyncIterator[Routes]:
    app = build_app(runtime)
    transport = SseServerTransport("/messages", max_request_body_size=MAX_REQUEST_BYTES)

    async def handle_stream(scope: Scope, receive: Receive, send: Send) -> None:
        async def close_at_shutdown() -> None:
            await runtime.drained.wait()
            tasks.cancel_scope.cancel()

        async with (
            transport.connect_sse(scope, receive, send) as (read, write),
            write,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(close_at_shutdown)
            await run_connection(app, runtime, read, write)
            tasks.cancel_scope.cancel()

    yield {"/sse": handle_stream, "/messages": transport.handle_post_message}


def _add_cors(app: ASGIApp, settings: Settings) -> ASGIApp:
    """Let browsers connect from the origins that the Origin check accepts, and from no others."""
    hosts = "|".join(map(re.escape, list_allowed_hosts(settings)))
    return CORSMiddleware(
        app,
        allow_origin_regex=rf"https?://(?:{hosts})(?::\d+)?",
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["WWW-Authenticate", "Retry-After", "MCP-Protocol-Version"],
    )


def _build_router(
    routes: Routes, authenticator: HttpAuthenticator, readiness: ReadinessCheck
) -> ASGIApp:
    async def route_request(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].rstrip("/")
        handler: ASGIApp
        if path == "/healthz":
            handler = PlainTextResponse("ok")
        elif path == "/readyz":
            handler = await readiness.build_response()
        elif response := await authenticator.intercept_request(Request(scope), path):
            handler = response
        else:
            handler = routes.get(path) or PlainTextResponse(f"Use {next(iter(routes))}.", 404)
        await handler(scope, receive, send)

    return route_request
