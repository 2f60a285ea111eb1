"""One replica under HTTP load, from clients on the same machine that each keep a connection.

The filesystem server reads a 2 KB file, behind a token and the default rate limit. Half of the
200 clients speak 2025-11-25. Memory is the resident size, averaged over seconds 15 to 25 and
over the last ten. The slow calls are a grep and a first search of 5,000 notes, 94 MB in all, and
a count of 50 million rows; the quick ones, 10 ms apart, go to the same server.
Calls per second compare one `async` echo tool on our library, with auth, and on the SDK's
`MCPServer`, without: the median of 20 alternating rounds of 16 clients.
"""

import asyncio
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import psutil
from servers.postgres.tests.cluster import primary
from tests.http_helpers import LEGACY
from tests.issuer import generate_key, run_issuer, sign_token

from toolcrib_filesystem import SERVER as FILESYSTEM
from toolcrib_notes import SERVER as NOTES
from toolcrib_postgres import SERVER as POSTGRES
from toolcrib_shared import Server
from toolcrib_shared.serving.http.request_timeout import REQUEST_TIMEOUT_SECONDS
from toolcrib_shared.serving.runtime import MAX_REQUEST_BYTES
from toolcrib_shared.testing import STATELESS_PROTOCOL_VERSION, HttpServer, find_free_port
from toolcrib_shared.testing.processes import serve_http

from ..harness import Figure
from ..load import (
    HEALTH_CHECK,
    compute_p99,
    count_failures,
    encode_tool_call,
    open_connection,
    run_client,
    run_clients,
    send_request,
)

TOKEN = "benchmark"
ENV = {"TOOLCRIB_AUTH_TOKEN": TOKEN}
ECHO = [sys.executable, str(Path(__file__).parent.parent / "echo.py")]
DURATION_SECONDS = 60
Call = tuple[str, dict[str, str]]


def iter_figures(directory: Path) -> Iterator[Figure]:
    (directory / "small").write_text("a line of twenty ch\n" * 100)
    for measure in (measure_many_clients, measure_rejections):
        with serve_http(FILESYSTEM, directory, "--trusted-proxy", "127.0.0.1", env=ENV) as running:
            yield from asyncio.run(measure(running))
    yield from measure_slow_call_impact(directory)
    yield from measure_throughput()


def encode_read_call(client: int = 0, revision: str = STATELESS_PROTOCOL_VERSION) -> bytes:
    return encode_tool_call(
        "read_text_file", {"path": "small"}, client, token=TOKEN, revision=revision
    )


def build_limit_figure(label: str, value: float, limit: float, unit: str = "ms") -> Figure:
    return Figure(label, unit, value, f"under {limit:,} {unit}", value < limit)


async def measure_many_clients(running: HttpServer) -> list[Figure]:
    async def sample_memory() -> list[float]:
        process, sizes = psutil.Process(running.process.pid), []
        for _ in range(DURATION_SECONDS):
            await asyncio.sleep(1)
            sizes.append(process.memory_info().rss / 1e6)
        return sizes

    clients = [
        encode_read_call(number, LEGACY if number % 2 else STATELESS_PROTOCOL_VERSION)
        for number in range(200)
    ]
    calls, checks, sizes = await asyncio.gather(
        run_clients(running.url, clients, DURATION_SECONDS),
        run_client(running.url, HEALTH_CHECK, DURATION_SECONDS, pause=0.25),
        sample_memory(),
    )
    failed = count_failures(calls + checks)
    early, late = statistics.mean(sizes[15:25]), statistics.mean(sizes[-10:])
    label = f"200 clients for {DURATION_SECONDS} s"
    return [
        Figure(f"{label}: errors in {len(calls):,} calls", "", failed, "none", not failed),
        build_limit_figure(f"{label}: growth from {early:.0f} MB", late - early, 1, "MB"),
        build_limit_figure(f"{label}: slowest `/healthz`", max(check.ms for check in checks), 1000),
    ]


async def measure_concurrent_latency(
    running: HttpServer, label: str, slow: bytes, quick: bytes
) -> Figure:
    samples = []
    async with (
        open_connection(running.url) as slow_client,
        open_connection(running.url) as quick_client,
    ):
        slow_call = asyncio.create_task(send_request(slow_client, slow))
        while not slow_call.done():
            samples.append(await send_request(quick_client, quick))
            await asyncio.sleep(0.01)
        samples.append(await send_request(quick_client, quick))
    assert slow_call.result().status == 200
    return build_limit_figure(
        f"p99 beside {label} of {slow_call.result().ms / 1000:.1f} s", compute_p99(samples), 100
    )


def measure_slow_call_impact(directory: Path) -> Iterator[Figure]:
    def measure_server(
        server: Server, argument: Path | str, label: str, slow: Call, quick: Call
    ) -> Figure:
        slow_bytes, quick_bytes = (encode_tool_call(*call, token=TOKEN) for call in (slow, quick))
        with serve_http(server, argument, env=ENV) as running:
            asyncio.run(run_client(running.url, quick_bytes, 0.2, pause=0.02))
            if server is NOTES:  # After the warm-up, which would have indexed them.
                write_notes(directory / "notes")
            return asyncio.run(measure_concurrent_latency(running, label, slow_bytes, quick_bytes))

    (directory / "small.md").write_text("A short note.\n")
    search, note = ("search_notes", {"query": "ordinary"}), ("read_note", {"path": "small.md"})
    yield measure_server(NOTES, directory, "an index build", search, note)
    grep = ("grep_files", {"pattern": r"\w+ing \d{9}"})
    yield measure_server(
        FILESYSTEM, directory, "a grep", grep, ("read_text_file", {"path": "small"})
    )
    with primary(18) as cluster:
        slow = ("query", {"sql": "SELECT count(*) FROM (SELECT generate_series(1, 5e7::int)) n"})
        yield measure_server(
            POSTGRES, cluster.url(), "a query", slow, ("query", {"sql": "SELECT 1"})
        )


def write_notes(directory: Path) -> None:
    for number in range(5000):
        path = directory / str(number % 50) / f"{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"some ordinary words that stand in note {number:7}\n" * 400)


async def measure_rejections(running: HttpServer) -> list[Figure]:
    """Measure all three kinds of rejection concurrently with a well-behaved client."""

    async def measure_rejection(message: bytes, status: int) -> float:
        async with open_connection(running.url) as streams:
            sample = await send_request(streams, message)
        assert sample.status == status
        return sample.ms

    async def send_oversized() -> list[float]:
        huge = encode_tool_call("read_text_file", {"path": "x" * MAX_REQUEST_BYTES}, 2, token=TOKEN)
        return [await measure_rejection(huge, 413) for _ in range(10)]

    await run_client(running.url, encode_read_call(), 0.2, pause=0.02)
    normal, too_large, too_fast, *too_slow = await asyncio.gather(
        run_client(running.url, encode_read_call(), REQUEST_TIMEOUT_SECONDS, pause=0.01),
        send_oversized(),
        run_client(running.url, encode_read_call(1), REQUEST_TIMEOUT_SECONDS),
        *(measure_rejection(encode_read_call(3)[: 50 + 2 * number], 408) for number in range(200)),
    )
    limited = [sample.ms for sample in too_fast if sample.status == 429]
    return [
        build_limit_figure("Rejecting a body over 32 MiB", statistics.median(too_large), 100),
        build_limit_figure(
            "Rejecting a caller past the rate limit", statistics.median(limited), 100
        ),
        build_limit_figure(
            "Disconnecting 200 slow senders", max(too_slow) / 1000, REQUEST_TIMEOUT_SECONDS + 1, "s"
        ),
        build_limit_figure("p99 of reads during all three", compute_p99(normal), 100),
    ]


def measure_throughput() -> Iterator[Figure]:
    issuer, key = f"http://127.0.0.1:{find_free_port()}", generate_key("benchmark")
    ours, audience = [*ECHO, "toolcrib", "--rate-limit", "0"], "http://127.0.0.1/mcp"
    with ExitStack() as stack:
        stack.enter_context(run_issuer(issuer, key))
        bare, with_token, with_oauth = (
            stack.enter_context(serve_http(command, env=ENV, port=find_free_port())).url
            for command in (
                [*ECHO, "bare"],
                ours,
                [*ours, "--oauth-issuer", issuer, "--public-url", audience],
            )
        )
        access_token = sign_token(key, iss=issuer, aud=audience)
        servers = [(bare, None), (with_token, TOKEN), (with_oauth, access_token)]
        for revision in (STATELESS_PROTOCOL_VERSION, LEGACY):
            rounds = [
                [measure_call_rate(*server, revision) for server in servers] for _ in range(21)
            ]
            peer, *rates = map(statistics.median, zip(*rounds[1:], strict=True))
            for auth, toolcrib_rate in zip(("a token", "OAuth"), rates, strict=True):
                label = f"Calls per second with {auth}, {revision}"
                yield Figure(
                    label,
                    "",
                    toolcrib_rate,
                    "no fewer",
                    toolcrib_rate >= peer,
                    peer,
                    "bare SDK",
                    True,
                )


def measure_call_rate(url: str, token: str | None, revision: str) -> float:
    message = encode_tool_call("echo", {"text": "hello"}, token=token, revision=revision)
    started = time.perf_counter()
    samples = asyncio.run(run_clients(url, [message] * 16, 0.3))
    assert not count_failures(samples)
    return len(samples) / (time.perf_counter() - started)
