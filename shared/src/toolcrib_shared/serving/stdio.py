"""The stdio transport."""

import asyncio
import json
import os
import re
import signal
import stat
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp.server.stdio import stdio_server

from .app import build_app, run_connection
from .discovery import filter_opening_discovery
from .roots import normalize_roots
from .runtime import MAX_REQUEST_BYTES, REQUEST_TOO_LARGE_MESSAGE, Runtime

_ENVELOPE_BYTES = 500
_REQUEST_ID = re.compile(rb'"id" *: *(0|[1-9]\d{0,17}|"[\w-]{1,99}")')
_BATCH_START = re.compile(rb"\s*\[")
_BATCH_MESSAGE = "JSON-RPC batches are not supported. Send each message on its own line."
_ROOTS_ARRAY = re.compile(r'"roots"\s*:\s*\[')


async def serve(runtime: Runtime) -> None:
    app = build_app(runtime)
    streams: Any = _StdioStreams(runtime)
    await streams.redirect_streams()
    lines: Any = filter_opening_discovery(app, streams, streams.write)
    async with stdio_server(stdin=lines, stdout=streams) as (read, write):
        await run_connection(app, runtime, read, write)


def _normalize_line(line: str) -> str:
    if _ROOTS_ARRAY.search(line):
        with suppress(ValueError, RecursionError):
            normalize_roots(message := json.loads(line))
            return json.dumps(message)
    return line


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


class _StdioStreams(asyncio.Protocol):
    """stdin and stdout, served on the event loop when both are pipes.

    The SDK's streams need three thread switches per call and drop in-flight calls at EOF.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._loop = runtime, asyncio.get_running_loop()
        self._incoming = asyncio.StreamReader(limit=MAX_REQUEST_BYTES)
        self._has_ended = False
        self._is_writable = asyncio.Event()
        self._is_writable.set()
        self._outgoing: asyncio.WriteTransport | None = None
        self._write_lock = threading.Lock()
        self._source, self._sink = os.dup(0), os.dup(1)

    async def redirect_streams(self) -> None:
        # After this, a stray print or a child process cannot corrupt the protocol stream.
        os.dup2(2, 1)
        devnull = os.open(os.devnull, os.O_RDONLY)
        os.dup2(devnull, 0)
        os.close(devnull)
        if _is_pipe(self._source) and _is_pipe(self._sink):
            source, sink = os.fdopen(self._source, "rb", 0), os.fdopen(self._sink, "wb", 0)
            reader = asyncio.StreamReaderProtocol(self._incoming)
            reading, _ = await self._loop.connect_read_pipe(lambda: reader, source)
            self._outgoing, _ = await self._loop.connect_write_pipe(lambda: self, sink)
            self._outgoing.set_write_buffer_limits(0)  # `flush` then waits for an empty buffer.
            self._loop.add_signal_handler(signal.SIGTERM, reading.close)
            return
        threading.Thread(target=self._read_in_thread, daemon=True).start()
        if sys.platform != "win32":
            self._loop.add_signal_handler(signal.SIGTERM, self._feed_input, b"")

    def _read_in_thread(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError):
                while data := os.read(self._source, 2**16):
                    self._loop.call_soon_threadsafe(self._feed_input, data)
            self._loop.call_soon_threadsafe(self._feed_input, b"")

    def _feed_input(self, data: bytes) -> None:
        if not data:
            self._has_ended = True
            self._incoming.feed_eof()
        elif not self._has_ended:
            self._incoming.feed_data(data)

    async def __aiter__(self) -> AsyncIterator[str]:
        while True:
            try:
                line = await self._incoming.readuntil()
            except asyncio.IncompleteReadError as end:
                if not (line := end.partial):
                    break
            except asyncio.LimitOverrunError:
                await self._reject_long_line()
                continue
            if _BATCH_START.match(line):
                await self._reject_batch(line)
            else:
                yield _normalize_line(line.decode(errors="replace"))
        await self._runtime.drain_calls()

    async def _reject_batch(self, line: bytes) -> None:
        """Send an error for each request in a JSON-RPC batch, which the SDK would ignore."""
        try:
            messages = json.loads(line)
        except (ValueError, RecursionError):
            messages = []
        error = {"code": types.INVALID_REQUEST, "message": _BATCH_MESSAGE}
        responses = [
            {"jsonrpc": "2.0", "id": message["id"], "error": error}
            for message in messages
            if isinstance(message, dict) and {"id", "method"} <= message.keys()
        ]
        await self.write(
            json.dumps(responses or {"jsonrpc": "2.0", "id": None, "error": error}) + "\n"
        )

    async def _reject_long_line(self) -> None:
        """Skip an oversized line and send an error with its id, which clients put first or last."""
        head = tail = await self._incoming.read(_ENVELOPE_BYTES)
        while not tail.endswith(b"\n") and not self._incoming.at_eof():
            try:
                tail = tail[-_ENVELOPE_BYTES:] + await self._incoming.readuntil()
            except asyncio.LimitOverrunError as overrun:
                tail = await self._incoming.read(overrun.consumed)
            except asyncio.IncompleteReadError:
                return
        match = _REQUEST_ID.search(head.partition(b'"params"')[0]) or _REQUEST_ID.search(
            tail.rpartition(b"},")[2]
        )
        error = types.ErrorData(code=types.INVALID_REQUEST, message=REQUEST_TOO_LARGE_MESSAGE)
        response = types.JSONRPCError(jsonrpc="2.0", id=match and json.loads(match[1]), error=error)
        await self.write(response.model_dump_json(exclude_unset=True) + "\n")

    async def write(self, text: str) -> None:
        if self._outgoing:
            self._outgoing.write(text.encode())
        else:
            await asyncio.to_thread(self._write_in_thread, text.encode())

    def _write_in_thread(self, data: bytes) -> None:
        with self._write_lock, suppress(OSError), open(self._sink, "wb", closefd=False) as sink:
            sink.write(data)

    async def flush(self) -> None:
        await self._is_writable.wait()

    def pause_writing(self) -> None:
        self._is_writable.clear()

    def resume_writing(self) -> None:
        self._is_writable.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_writable.set()
