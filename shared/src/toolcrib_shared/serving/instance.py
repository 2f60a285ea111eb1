"""One started server: its settings, its state and its redactor."""

import asyncio
import hashlib
import inspect
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from ..declaration import FromRoots, ServerDeclaration
from ..errors import ToolError
from ..redaction.masking import Redactor
from ..settings import Settings

_MAX_CACHED_STATES = 8


async def invoke_hook(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run `def` in a thread and `async def` on the loop. A returned awaitable is awaited."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await asyncio.to_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result


def build_redactor(
    settings: Settings, list_credentials: Callable[[], Collection[str]], replica_key: str | None
) -> Redactor:
    """Replicas derive the mask key from their shared key, so each restores the others' masks."""
    key = hashlib.sha256(b"redaction" + replica_key.encode()).digest() if replica_key else None
    return Redactor(list_credentials, show_secrets=settings.show_secrets, key=key)


class ServerInstance:
    def __init__(
        self,
        server: ServerDeclaration[Any, Any],
        settings: Settings,
        redactor: Redactor,
        started: Any,
        *,
        name: str = "",
        error: str | None = None,
    ) -> None:
        """Wrap `started`, the value of `server.start`. `name` is set only in a group."""
        self.server, self.settings, self.redactor = server, settings, redactor
        self.name, self.error, self._started = name, error, started
        self.pending_notices: deque[str] = deque()
        """From `before_call`, until a tool result shows them."""
        self._states: dict[tuple[str, ...], Any] = {}

    @property
    def needs_roots(self) -> bool:
        # Roots would let a remote client choose which local directories to read.
        return isinstance(self._started, FromRoots) and self.settings.transport == "stdio"

    def get_state(self, roots: tuple[str, ...] = ()) -> Any:
        if self.error:
            raise ToolError(self.error, code="misconfigured")
        if not isinstance(self._started, FromRoots):
            return self._started
        if roots not in self._states:
            if len(self._states) >= _MAX_CACHED_STATES:
                del self._states[next(iter(self._states))]
            self._states[roots] = self._started.make(roots)
        return self._states[roots]

    async def prefetch_credentials(self) -> None:
        """Run `NAME_COMMAND` in a thread, so that `Secret.get` does not block the event loop."""
        common = (self.settings.auth_token, self.settings.replica_key, self.settings.crash_dsn)
        for secret in self.settings.secrets:
            if secret.will_block and secret not in common:
                with suppress(ToolError):  # The tool gets the cached error if it needs the value.
                    await asyncio.to_thread(secret.get)

    async def close(self) -> None:
        if self.server.stop and not self.error:
            from_roots = isinstance(self._started, FromRoots)
            for state in list(self._states.values()) if from_roots else [self._started]:
                await invoke_hook(self.server.stop, state)
