"""`/readyz`: the result of `--check`, for a readiness probe."""

import asyncio
import logging
import time

from starlette.responses import PlainTextResponse, Response

from ...errors import ToolError
from ..check import iter_check_lines
from ..runtime import Runtime

_READY_TTL_SECONDS = 30
_NOT_READY_TTL_SECONDS = 2
_log = logging.getLogger(__name__)


class ReadinessCheck:
    """The endpoint is unauthenticated, so results are cached and the cause is only logged."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._lock = runtime, asyncio.Lock()
        self._error, self._expires_at = "", float("-inf")

    async def build_response(self) -> Response:
        async with self._lock:
            if time.monotonic() >= self._expires_at:
                await self._run_check()
        if self._error:
            return PlainTextResponse("not ready: see the server's log", 503)
        return PlainTextResponse("ok")

    async def _run_check(self) -> None:
        try:
            async for _ in iter_check_lines(self._runtime):
                pass
        except ToolError as error:
            if str(error) != self._error:
                _log.warning("not ready: %s", error)
            self._error, ttl = str(error), _NOT_READY_TTL_SECONDS
        else:
            self._error, ttl = "", _READY_TTL_SECONDS
        self._expires_at = time.monotonic() + ttl
