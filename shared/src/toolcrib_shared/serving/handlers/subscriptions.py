"""Resource change notifications, produced by polling the server's `watch` hook."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import anyio
import mcp_types as types
from mcp.server.session import ServerSession
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
)

from ...errors import ToolError
from ..instance import ServerInstance, invoke_hook
from ..request_context import Context
from ..runtime import Runtime

_POLL_SECONDS = 1.0
_log = logging.getLogger(__name__)


class Subscriptions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._listeners = 0
        # Before 2026-07-28 a subscription belongs to a connection: one set of client parameters.
        self._sessions: dict[tuple[int, str], ServerSession] = {}
        self._versions: dict[ServerInstance, Mapping[str, object]] = {}

    async def listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        self._listeners += 1
        try:
            await self._poll_versions()
            return await self._listen(context, params)
        finally:
            self._listeners -= 1

    async def subscribe(
        self, context: Context, params: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        await self._poll_versions()
        self._sessions[id(context.session.client_params), params.uri] = context.session
        return types.EmptyResult()

    async def unsubscribe(
        self, context: Context, params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        self._sessions.pop((id(context.session.client_params), params.uri), None)
        return types.EmptyResult()

    @asynccontextmanager
    async def run_polling(self) -> AsyncIterator[None]:
        async def poll_forever() -> None:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                if self._listeners or self._sessions:
                    await self._poll_versions()

        async def close_at_shutdown() -> None:
            await self._runtime.drained.wait()
            self._listen.close()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(poll_forever)
            tasks.start_soon(close_at_shutdown)
            yield
            tasks.cancel_scope.cancel()

    async def _poll_versions(self) -> None:
        for instance in self._runtime.instances:
            await self._poll_instance(instance)

    async def _poll_instance(self, instance: ServerInstance) -> None:
        if not instance.server.watch:
            return
        try:
            with instance.redactor.activate():
                now = await invoke_hook(instance.server.watch, instance.get_state())
        except (ToolError, OSError) as error:
            _log.debug("cannot watch resources: %s", error)
            return
        before, self._versions[instance] = self._versions.get(instance), now
        if before is None:
            return
        changed = {uri for uri in before.keys() | now.keys() if before.get(uri) != now.get(uri)}
        for uri in changed:
            await self._bus.publish(ResourceUpdated(uri))
        if list_changed := before.keys() != now.keys():
            await self._bus.publish(ResourcesListChanged())
        await self._notify_sessions(changed, list_changed)

    async def _notify_sessions(self, changed: set[str], list_changed: bool) -> None:
        notified = set()
        for (connection, uri), session in list(self._sessions.items()):
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                if uri in changed:
                    await session.send_resource_updated(uri)
                if list_changed and connection not in notified:
                    notified.add(connection)
                    await session.send_resource_list_changed()
