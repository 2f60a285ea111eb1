"""The configuration test behind `--check` and `/readyz`."""

import asyncio
from collections.abc import AsyncIterator

from ..cancellation import CallState
from ..errors import ToolError
from .instance import ServerInstance, invoke_hook
from .runtime import Runtime


async def iter_check_lines(runtime: Runtime) -> AsyncIterator[str]:
    """Yield what each server can access. Raise ToolError if any check fails."""
    checks = (_check_instance(runtime, instance) for instance in runtime.instances)
    results = await asyncio.gather(*checks, return_exceptions=True)
    failures = []
    for instance, result in zip(runtime.instances, results, strict=True):
        prefix = f"{instance.name}: " if instance.name else ""
        if isinstance(result, BaseException):
            failures.append(instance.error or f"{prefix}{result}")
        else:
            for line in result:
                yield runtime.sanitize_output(prefix + line)
    if failures:
        raise ToolError(runtime.sanitize_output("\n".join(failures)))


async def _check_instance(runtime: Runtime, instance: ServerInstance) -> list[str]:
    if instance.needs_roots:
        return ["No directory is configured, so the client's roots will be used."]
    async with runtime.track_call(CallState(lambda *progress: None)):
        with instance.redactor.activate():
            state = instance.get_state()
            await instance.prefetch_credentials()
            return await asyncio.to_thread(list, await invoke_hook(instance.server.check, state))
