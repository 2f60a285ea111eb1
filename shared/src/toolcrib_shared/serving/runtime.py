"""The protocol-independent part of a running server: state, concurrency and auditing."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from ..cancellation import CallState, current_call
from ..data_flow import FlowHistory
from ..declaration import ComponentT, GroupMember, ServerDeclaration, ServerGroup, Tool, add_prefix
from ..errors import ToolError
from ..settings import Settings
from .extras import build_missing_module_error
from .instance import ServerInstance, build_redactor
from .telemetry import crash_reports
from .telemetry.audit_log import AuditLog

MAX_CONCURRENT_CALLS = 32
MAX_REQUEST_BYTES = 32 * 2**20
REQUEST_TOO_LARGE_MESSAGE = f"A request must be at most {MAX_REQUEST_BYTES >> 20} MiB. Split it."
SHUTDOWN_TIMEOUT_SECONDS = 8
"""For in-flight calls. Docker sends SIGKILL after 10 s and Kubernetes after 30 s."""
_MIN_IDLE_ITERATIONS = 20
_SURROGATE = re.compile("[\ud800-\udfff]")
_log = logging.getLogger(__name__)


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which would crash the stdio transport."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _index_components(
    entries: Iterable[tuple[ServerInstance, ComponentT]],
) -> dict[str, tuple[ServerInstance, ComponentT]]:
    index: dict[str, tuple[ServerInstance, ComponentT]] = {}
    for instance, component in entries:
        if (other := index.get(component.name)) and other[0] is not instance:
            raise ToolError(
                f"The servers {other[0].name} and {instance.name} both define {component.name}. "
                "Rename one of them."
            )
        index[component.name] = instance, component
    return index


class Runtime:
    def __init__(self, server: ServerDeclaration[Any, Any], settings: Settings) -> None:
        self.server, self.settings = server, settings
        self._all_settings = [settings]
        self._replica_key = settings.replica_key.get()
        self.redactor = build_redactor(settings, self.list_credentials, self._replica_key)
        self.instructions = server.instructions
        started = server.start(settings)
        if isinstance(started, ServerGroup):
            self.instructions = started.instructions
            self._all_settings += [member.settings for member in started.members]
            instances = {member.name: self._start_member(member) for member in started.members}
            tools = started.select_tools(settings)
        else:
            instances = {"": ServerInstance(server, settings, self.redactor, started)}
            tools = [("", tool) for tool in server.select_tools(settings)]
        self.instances = list(instances.values())
        self.tools = _index_components((instances[name], tool) for name, tool in tools)
        self.prompts = _index_components(
            (instance, add_prefix(prompt, instance.name))
            for instance in self.instances
            for prompt in instance.server.prompts
        )
        self.apps = {tool.app.uri: tool.app for _, tool in self.tools.values() if tool.app}
        # An HTTP request does not belong to a connection, and callers must not affect each other.
        self.flow_history = FlowHistory() if settings.transport == "stdio" else None
        self._audit = AuditLog(settings.audit_log) if settings.audit_log else None
        self._slots = asyncio.Semaphore(MAX_CONCURRENT_CALLS)
        self._in_flight = 0
        self.drained = asyncio.Event()
        """Set at shutdown after in-flight calls finish. Open streams then close."""
        self._load_credential_files()

    def _start_member(self, member: GroupMember) -> ServerInstance:
        """Start one server of a group. A failure is reported by its tools."""
        name, server, settings, error = member
        started = None
        try:
            started = None if error else server.start(settings)
        except Exception as cause:
            error = str(self._convert_exception(cause))
        if error:
            error = f"The server {name} is misconfigured: {error}"
            _log.warning("%s", self.sanitize_output(error))
        redactor = build_redactor(settings, self.list_credentials, self._replica_key)
        return ServerInstance(server, settings, redactor, started, name=name, error=error)

    def list_declared_tools(self) -> list[Tool]:
        """List every tool, including those that the settings disable."""
        return [
            add_prefix(tool, item.name) for item in self.instances for tool in item.server.tools
        ]

    def _load_credential_files(self) -> None:
        """Read each `NAME_FILE`, so that its value is masked even before its first use."""
        for settings in self._all_settings:
            for secret in settings.secrets:
                if not secret.has_command:
                    with suppress(ToolError):
                        secret.get()

    def list_credentials(self) -> list[str]:
        return [
            value
            for settings in self._all_settings
            for secret in settings.secrets
            for value in secret.redacted_values
        ]

    def sanitize_output(self, text: str) -> str:
        return replace_surrogates(self.redactor.mask_text(text))

    @asynccontextmanager
    async def track_call(self, call_state: CallState) -> AsyncIterator[None]:
        """Acquire a concurrency slot, and convert any exception from the body to a ToolError."""
        self._in_flight += 1
        token = current_call.set(call_state)
        try:
            async with self._slots:
                yield
        except asyncio.CancelledError:
            call_state.cancelled = True
            raise
        except ToolError:
            raise
        except (Exception, SystemExit) as error:
            raise self._convert_exception(error) from error
        finally:
            current_call.reset(token)
            self._in_flight -= 1

    def _convert_exception(self, error: BaseException) -> ToolError:
        if isinstance(error, ToolError):
            return error
        if isinstance(error, ModuleNotFoundError):
            return build_missing_module_error(error)
        if isinstance(error, OSError) and error.strerror:
            subject = f": {error.filename}" if isinstance(error.filename, str) else ""
            return ToolError(f"{error.strerror}{subject}.")
        _log.error("a call failed", exc_info=error)
        crash_reports.capture_exception(error, self.settings)
        return ToolError(
            f"Internal error ({type(error).__name__}): a bug in {self.server.command}, "
            "not in your call. The server's log has the details.",
            code="internal",
        )

    @contextmanager
    def audit_call(self, caller: str, name: str, target: Mapping[str, Any]) -> Iterator[None]:
        started, outcome = time.monotonic(), "ok"
        try:
            yield
        except BaseException as error:
            interruption = "cancelled" if isinstance(error, asyncio.CancelledError) else "asked"
            outcome = "error" if isinstance(error, Exception) else interruption
            raise
        finally:
            if self._audit:
                sanitized = {
                    key: self.sanitize_output(str(value))[:500] for key, value in target.items()
                }
                try:
                    self._audit.record_call(
                        caller, name, sanitized, outcome, time.monotonic() - started
                    )
                except OSError as error:
                    _log.error("cannot write the audit log: %s", error.strerror)

    async def drain_calls(self) -> None:
        """Wait for in-flight calls to finish, up to SHUTDOWN_TIMEOUT_SECONDS."""
        # A request needs several event loop iterations to reach its handler, and a response
        # needs several to be written.
        idle_iterations = 0
        with suppress(TimeoutError):
            async with asyncio.timeout(SHUTDOWN_TIMEOUT_SECONDS):
                while idle_iterations < _MIN_IDLE_ITERATIONS:
                    await asyncio.sleep(0.001)
                    idle_iterations = 0 if self._in_flight else idle_iterations + 1
        self.drained.set()

    async def close(self) -> None:
        for instance in self.instances:
            try:
                await instance.close()
            except Exception:
                _log.exception("cannot stop %s", instance.server.command)
        if self._audit:
            self._audit.close()
