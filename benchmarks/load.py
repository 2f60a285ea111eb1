"""Low-overhead HTTP clients, so that the measurements reflect the server."""

import asyncio
import re
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tests.http_helpers import build_request

HEALTH_CHECK = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Sample(NamedTuple):
    status: int
    """0 for a tool's or the protocol's error, which arrives with 200."""
    ms: float


def encode_tool_call(
    tool: str, arguments: dict[str, Any], client: int = 0, **options: Any
) -> bytes:
    """Encode a tool call as a proxy would forward it from client number `client`."""
    headers, body = build_request("tools/call", {"name": tool, "arguments": arguments}, **options)
    headers |= {"Host": "localhost:80", "Content-Length": len(body)}
    headers["X-Forwarded-For"] = f"192.0.2.{client}"
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /mcp HTTP/1.1\r\n{lines}\r\n".encode() + body


@asynccontextmanager
async def open_connection(url: str) -> AsyncIterator[Streams]:
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port, limit=2**20)
    with closing(writer):
        yield reader, writer


async def send_request(streams: Streams, message: bytes) -> Sample:
    (reader, writer), started = streams, time.perf_counter()
    writer.write(message)
    head = await reader.readuntil(b"\r\n\r\n")
    if length := re.search(rb"content-length: (\d+)", head, re.IGNORECASE):
        body = await reader.readexactly(int(length[1]))
    else:
        body = await reader.readuntil(b"\r\n0\r\n\r\n")
    status = int(head.split()[1])
    if status == 200 and message != HEALTH_CHECK and b'"isError":false' not in body:
        status = 0
    return Sample(status, (time.perf_counter() - started) * 1000)


async def run_client(url: str, message: bytes, seconds: float, pause: float = 0) -> list[Sample]:
    """Send `message` repeatedly on one connection. A connection error fails the benchmark."""
    samples, end = [], time.monotonic() + seconds
    async with asyncio.timeout(seconds + 60), open_connection(url) as streams:
        while time.monotonic() < end:
            samples.append(await send_request(streams, message))
            await asyncio.sleep(pause)
    return samples


async def run_clients(url: str, messages: list[bytes], seconds: float) -> list[Sample]:
    samples_by_client = await asyncio.gather(
        *(run_client(url, message, seconds) for message in messages)
    )
    return [sample for samples in samples_by_client for sample in samples]


def count_failures(samples: list[Sample]) -> int:
    return sum(sample.status != 200 for sample in samples)


def compute_p99(samples: list[Sample]) -> float:
    assert not count_failures(samples)
    return statistics.quantiles((sample.ms for sample in samples), n=100, method="inclusive")[-1]
