"""A timeout for receiving each HTTP request, which uvicorn lacks.

This extends the h11 protocol although httptools is faster. httptools drops the body of a request
with `Upgrade: h2c`, which Java's client sends, and does not limit the header size.
"""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..runtime import MAX_REQUEST_BYTES
from .error_responses import build_error_response

REQUEST_TIMEOUT_SECONDS = 10
_MIN_BYTES_PER_SECOND = 20_000
"""The timeout is extended by one second for this many received bytes."""
_MAX_DISCARDED_BYTES = 4 * MAX_REQUEST_BYTES
"""A rejected body is read and discarded: many clients read nothing until they finish sending."""


class TimeoutH11Protocol(H11Protocol):
    _deadline: asyncio.TimerHandle | None = None
    _started_at = 0.0
    _received_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timeout()

    def data_received(self, data: bytes) -> None:
        self._received_bytes += len(data)
        super().data_received(data)
        if self._received_bytes > _MAX_DISCARDED_BYTES:
            self.transport.abort()
        elif self.conn.their_state in (h11.IDLE, h11.SEND_BODY):
            self._start_timeout()
        else:
            self._cancel_timeout()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.conn.their_state is h11.SEND_BODY:  # A pipelined request has begun.
            self._start_timeout()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_timeout()
        super().connection_lost(exc)

    def _start_timeout(self) -> None:
        if self._deadline is None:
            self._started_at = self.loop.time()
            self._deadline = self.loop.call_later(
                REQUEST_TIMEOUT_SECONDS, self._enforce_request_timeout
            )

    def _cancel_timeout(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline, self._received_bytes = None, 0

    def _enforce_request_timeout(self) -> None:
        due = (
            self._started_at
            + REQUEST_TIMEOUT_SECONDS
            + self._received_bytes / _MIN_BYTES_PER_SECOND
        )
        if due > self.loop.time():
            self._deadline = self.loop.call_at(due, self._enforce_request_timeout)
            return
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            response = build_error_response(
                408, f"The request did not arrive within {REQUEST_TIMEOUT_SECONDS} s."
            )
            headers = [*response.raw_headers, (b"connection", b"close")]
            head = h11.Response(status_code=408, reason="Request Timeout", headers=headers)
            self.transport.write(self.conn.send(head) + response.body)
        self.transport.close()
