"""A server's command line: parse, then serve, check or run a command."""

import asyncio
import gc
import importlib
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from ..declaration import ServerDeclaration
from ..errors import ToolError
from ..output.formatting import count
from ..settings import Settings
from ..text import escape_unprintable_output
from .check import iter_check_lines
from .extras import build_missing_module_error
from .runtime import MAX_CONCURRENT_CALLS, Runtime
from .telemetry import crash_reports


def main(server: ServerDeclaration[Any, Any], arguments: Sequence[str] | None = None) -> None:
    escape_unprintable_output()
    arguments = sys.argv[1:] if arguments is None else arguments
    command = server.commands.get(arguments[0]) if arguments else None
    formatter = _RedactingFormatter(f"{server.command}: %(message)s")
    try:
        settings = server.settings.parse(
            arguments[1:] if command else arguments, os.environ, server.command, server.summary
        )
        formatter.redact_text = settings.redact
        handler = logging.StreamHandler()
        handler.setFormatter(formatter)
        logging.basicConfig(level=logging.WARNING, handlers=[handler])
        if command:
            command(settings)
        else:
            asyncio.run(_run_server(server, settings, formatter))
    except (ToolError, ModuleNotFoundError) as error:
        cause = error if isinstance(error, ToolError) else build_missing_module_error(error)
        sys.exit(formatter.redact_text(f"{server.command}: {cause}"))
    except KeyboardInterrupt:
        sys.exit(130)


class _RedactingFormatter(logging.Formatter):
    redact_text: Callable[[str], str] = str

    def format(self, record: logging.LogRecord) -> str:
        return self.redact_text(super().format(record))


async def _run_server(
    server: ServerDeclaration[Any, Any], settings: Settings, formatter: _RedactingFormatter
) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * MAX_CONCURRENT_CALLS))
    with _freeze_allocations():
        if not settings.check:
            _import_sdk()
        _init_telemetry(server, settings)
        runtime = Runtime(server, settings)
    formatter.redact_text = runtime.sanitize_output
    if settings.check:
        await _run_check(runtime)
        return
    # A short call releases the GIL at each system call. A small interval lets it resume sooner.
    sys.setswitchinterval(0.0005)
    if settings.transport == "stdio":
        from .stdio import serve
    else:
        from .http.server import serve
    await serve(runtime)


def _init_telemetry(server: ServerDeclaration[Any, Any], settings: Settings) -> None:
    try:
        setting = "TOOLCRIB_SENTRY_DSN"
        crash_reports.init_crash_reports(settings, server)
        if settings.otlp_endpoint:
            setting = "--otlp-endpoint"
            from .telemetry.tracing import export_traces

            export_traces(settings.otlp_endpoint, server.command, server.version)
    except ModuleNotFoundError as error:
        raise ToolError(f"{setting} is set. {build_missing_module_error(error)}") from None


async def _run_check(runtime: Runtime) -> None:
    try:
        async for line in iter_check_lines(runtime):
            print(line)
        if issuer := runtime.settings.oauth_issuer:
            from .http.jwks import JwksClient

            keys = await JwksClient(issuer).fetch_keys()
            print(f"OAuth: {issuer} publishes {count(len(keys), 'signing key')}.")
        print(f"Tools: {', '.join(runtime.tools)}")
    finally:
        await runtime.close()


@contextmanager
def _freeze_allocations() -> Iterator[None]:
    """Exclude the objects created in the block from garbage collection."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_sdk() -> None:
    """Import the SDK, deferring the build of each pydantic model to its first use."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        importlib.import_module("mcp.server")
    finally:
        del BaseModel.model_config["defer_build"]
