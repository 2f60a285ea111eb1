"""Per-request context: the caller, the state, progress reporting and elicitation."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from mcp.server import ServerRequestContext

from ..cancellation import CallState
from ..data_flow import FlowScope, current_flow, record_private_source
from ..declaration import Call, Component, Media, Prompt, Result, Tool, ToolResult
from ..errors import ToolError
from ..output.formatting import clipped
from ..output.pagination import MAX_LINES, Page
from ..redaction.masking import mask_secret_bytes, mask_secrets
from .client_requests import ClientRequester, supports_apps
from .instance import ServerInstance, invoke_hook
from .runtime import Runtime, replace_surrogates

Context = ServerRequestContext[Any]
_PROGRESS_INTERVAL_SECONDS = 0.25


class RequestContext:
    """A request that is routed to one server instance."""

    def __init__(
        self, runtime: Runtime, instance: ServerInstance, context: Context, params: Any
    ) -> None:
        self._runtime, self._instance, self._context = runtime, instance, context
        self._requester = ClientRequester(context, params)
        self.notice = ""
        """Lines from `before_call` to show above a tool's result or error."""
        self._loop = asyncio.get_running_loop()
        self._reported_at, self._reported = time.monotonic(), float("-inf")

    async def run_handler(
        self, component: Component, arguments: Mapping[str, Any], page: Page
    ) -> ToolResult:
        """Run a tool, resource or prompt. Mask its result and truncate it to `--max-chars`."""
        has_app = isinstance(component, Tool) and component.app and supports_apps(self._context)
        async with self._runtime.track_call(CallState(self._report_progress)):
            with self._instance.redactor.activate(), self._track_data_flow():
                call = Call(await self._get_state(), page, self._confirm, bool(has_app))
                await self._instance.prefetch_credentials()
                try:
                    result = await self._invoke_handler(component, call, arguments)
                except ToolError:
                    self._record_private_source()  # An error message can quote data.
                    raise
                self._record_private_source()
                return self._sanitize_result(result, component, call)

    async def _invoke_handler(
        self, component: Component, call: Call[Any], arguments: Mapping[str, Any]
    ) -> Any:
        if not self._instance.server.before_call:
            return await invoke_hook(component.function, call, **arguments)

        def run_in_thread() -> Any:
            self._collect_notices(component, call)
            return component.function(call, **arguments)  # `invoke_hook` awaits a coroutine.

        return await invoke_hook(run_in_thread)

    def _collect_notices(self, component: Component, call: Call[Any]) -> None:
        instance, lines = self._instance, []
        if instance.server.before_call:
            instance.pending_notices.extend(instance.server.before_call(call.state))
        with suppress(IndexError):  # Concurrent calls share the queue.
            while isinstance(component, Tool):
                lines.append(instance.pending_notices.popleft())
        if lines:
            text = clipped(mask_secrets("\n".join(lines)), instance.settings.max_chars // 4)
            self.notice = replace_surrogates(text) + "\n"
            call.page.reserve_text(self.notice)

    async def run_hook(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a hook that takes the state."""
        async with self._runtime.track_call(CallState(self._report_progress)):
            with self._instance.redactor.activate():
                state = await self._get_state()
                await self._instance.prefetch_credentials()
                return await invoke_hook(function, state, *arguments)

    def sanitize_text(self, text: str, page: Page | None = None) -> str:
        """Mask `text`, unless `page` produced it, and truncate it to `--max-chars`."""
        redactor, max_chars = self._instance.redactor, self._instance.settings.max_chars
        if len(text) > max_chars or not (page and page.is_masked(text)):
            text = redactor.mask_text(text)
        if len(text) > max_chars or text.count("\n") >= MAX_LINES + 5:
            with redactor.activate():
                text = Page(max_chars).fill([text], f"the rest of {len(text):,} characters")
        return replace_surrogates(text)

    def _sanitize_result(self, result: object, component: Component, call: Call[Any]) -> ToolResult:
        if isinstance(result, str):
            return self.sanitize_text(result, call.page)
        if isinstance(result, Media) and not isinstance(component, Prompt):
            caption = self.sanitize_text(result.caption)
            return result._replace(data=_mask_text_media(result.data), caption=caption)
        if isinstance(result, Result) and isinstance(component, Tool):
            app_data = _sanitize_json(result.app_data) if call.supports_apps else None
            return Result(self.sanitize_text(result.text, call.page), result.image, app_data)
        raise ToolError(
            f"{component.name} returned {type(result).__name__}, but it must return str. This is "
            f"a bug in {self._instance.server.command}: format the value, as with json.dumps().",
            code="internal",
        )

    @contextmanager
    def _track_data_flow(self) -> Iterator[None]:
        history, allowed = self._runtime.flow_history, self._instance.settings.allow_destination
        token = current_flow.set(FlowScope(history, allowed, self._ask_user) if history else None)
        try:
            yield
        finally:
            current_flow.reset(token)

    def _record_private_source(self) -> None:
        server, name = self._instance.server, self._instance.name
        if server.private_source:
            suffix = "" if name in ("", server.name) else f" ({name})"
            record_private_source(server.private_source + suffix)

    async def _ask_user(self, message: str) -> bool:
        return await self._requester.request_confirmation(self._runtime.sanitize_output(message))

    async def _confirm(self, message: str) -> None:
        # If the client cannot ask, the host's own approval prompt for the tool applies.
        await self._ask_user(message)

    async def _get_state(self) -> Any:
        roots = await self._requester.list_roots() if self._instance.needs_roots else ()
        return self._instance.get_state(roots)

    def _report_progress(self, done: float, total: float | None, message: str | None) -> None:
        now = time.monotonic()
        if now - self._reported_at < _PROGRESS_INTERVAL_SECONDS or done <= self._reported:
            return
        self._reported_at, self._reported = now, done
        message = message and self._runtime.sanitize_output(message)
        sending = self._context.session.report_progress(done, total, message)
        asyncio.run_coroutine_threadsafe(sending, self._loop)


def _mask_text_media(data: bytes) -> bytes:
    """Mask a text file that is returned as a blob. Masking would corrupt a binary format."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return data
    return mask_secret_bytes(data)


def _sanitize_json(value: Any) -> Any:
    if isinstance(value, str):
        return replace_surrogates(mask_secrets(value))
    if isinstance(value, Mapping):
        return {_sanitize_json(key): _sanitize_json(item) for key, item in value.items()}
    return list(map(_sanitize_json, value)) if isinstance(value, list | tuple) else value
