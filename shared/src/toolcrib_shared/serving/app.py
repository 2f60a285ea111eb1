"""Binding a runtime to the SDK's low-level server."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import CacheHint, NotificationOptions, Server
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity

from ..errors import ToolError
from ..settings import Settings
from .client_requests import APPS_EXTENSION, InputRequired
from .handlers import prompts, resources, tools
from .handlers.subscriptions import Subscriptions
from .principal import get_account
from .request_context import Context
from .runtime import Runtime

# These lists are fixed for the life of the process, but may differ by caller.
_STATIC_LIST_HINT = CacheHint(ttl_ms=300_000, scope="private")
_MIN_REPLICA_KEY_CHARS = 32


def build_app(runtime: Runtime) -> Server[Any]:
    declaration = runtime.server
    subscriptions = Subscriptions(runtime) if _has_watch(runtime) else None

    @asynccontextmanager
    async def lifespan(app: Server[Any]) -> AsyncIterator[None]:
        try:
            async with subscriptions.run_polling() if subscriptions else nullcontext():
                yield
        finally:
            # Over HTTP+SSE the SDK runs a lifespan for each connection.
            if runtime.settings.transport == "stdio":
                with anyio.CancelScope(shield=True):
                    await runtime.close()

    app = Server(
        declaration.command,
        version=declaration.version,
        instructions=runtime.instructions,
        lifespan=lifespan,
        cache_hints={
            "tools/list": _STATIC_LIST_HINT,
            "prompts/list": _STATIC_LIST_HINT,
            "resources/templates/list": _STATIC_LIST_HINT,
        },
        get_tool_input_schema=lambda name: None,  # No argument is mirrored in a header.
        **_build_handlers(runtime, subscriptions),
    )
    if runtime.apps:
        app.extensions[APPS_EXTENSION] = {}
    if not runtime.settings.otlp_endpoint:
        app.middleware.clear()  # The SDK's spans cost time even when nothing exports them.
    security = _build_request_state_security(runtime.settings)
    app.middleware.append(RequestStateBoundary(security, default_audience=declaration.command))
    return app


def _has_watch(runtime: Runtime) -> bool:
    return any(instance.server.watch for instance in runtime.instances)


def _build_request_state_security(settings: Settings) -> RequestStateSecurity:
    """Configure encryption of the state that a client returns with an elicitation response."""
    key = settings.replica_key.get() or secrets.token_hex(_MIN_REPLICA_KEY_CHARS)
    if len(key) < _MIN_REPLICA_KEY_CHARS:
        raise ToolError(
            f"TOOLCRIB_REPLICA_KEY must be at least {_MIN_REPLICA_KEY_CHARS} characters. "
            "Generate one with `openssl rand -hex 32`."
        )
    return RequestStateSecurity(keys=[key], bind_principal=get_account)


async def run_connection(app: Server[Any], runtime: Runtime, read: Any, write: Any) -> None:
    notifications = NotificationOptions(resources_changed=_has_watch(runtime))
    await app.run(read, write, app.create_initialization_options(notifications))


def _build_handlers(runtime: Runtime, subscriptions: Subscriptions | None) -> dict[str, Any]:
    def bind_handler(handler: Callable[[Runtime, Context, Any], Awaitable[Any]]) -> Any:
        async def handle_request(context: Context, params: Any) -> Any:
            try:
                return await handler(runtime, context, params)
            except InputRequired as input_required:
                return input_required.result
            except ToolError as error:
                raise MCPError(types.INVALID_PARAMS, runtime.sanitize_output(str(error))) from None

        return handle_request

    # Some hosts request every list regardless of capabilities, so empty lists are served too.
    handlers = {
        "on_list_tools": bind_handler(tools.list_tools),
        "on_call_tool": bind_handler(tools.call_tool),
        "on_list_resources": bind_handler(resources.list_resources),
        "on_list_resource_templates": bind_handler(resources.list_templates),
        "on_read_resource": bind_handler(resources.read_resource),
        "on_list_prompts": bind_handler(prompts.list_prompts),
        "on_get_prompt": bind_handler(prompts.get_prompt),
        "on_completion": bind_handler(prompts.complete_argument),
    }
    if subscriptions:
        handlers["on_subscriptions_listen"] = subscriptions.listen
        if runtime.settings.transport != "http":  # Stateless HTTP has no connection to notify.
            handlers["on_subscribe_resource"] = subscriptions.subscribe
            handlers["on_unsubscribe_resource"] = subscriptions.unsubscribe
    return handlers
