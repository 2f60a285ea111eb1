"""A loopback TCP proxy that simulates network latency and counts round trips."""

import asyncio
import threading
from contextlib import contextmanager, suppress


class DelayProxy:
    def __init__(self, target_port, delay_seconds):
        self.target_port, self.delay_seconds = target_port, delay_seconds
        self.port = None
        self.round_trip_count = 0
        """The requests that followed a response. Latency can overcount, but never undercount."""

    async def serve_client(self, client_reader, client_writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self.target_port)
        loop, responses, has_response = asyncio.get_running_loop(), asyncio.Queue(), True

        async def forward_requests():
            nonlocal has_response
            while data := await client_reader.read(2**16):
                self.round_trip_count += has_response
                has_response = False
                server_writer.write(data)

        async def read_responses():
            with suppress(ConnectionError):
                while data := await server_reader.read(2**16):
                    responses.put_nowait((loop.time() + self.delay_seconds, data))
            responses.put_nowait(None)

        async def forward_responses():
            nonlocal has_response
            while response := await responses.get():
                await asyncio.sleep(response[0] - loop.time())
                has_response = True
                client_writer.write(response[1])

        reader_task = asyncio.create_task(read_responses())
        tasks = [asyncio.create_task(forward_requests()), asyncio.create_task(forward_responses())]
        try:
            with suppress(asyncio.CancelledError):
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (reader_task, *tasks):
                task.cancel()
            client_writer.close()
            server_writer.close()
            await asyncio.gather(reader_task, *tasks, return_exceptions=True)


@contextmanager
def run_delay_proxy(target_port, delay_seconds):
    """Yield a proxy to `target_port` that adds `delay_seconds` to each round trip."""
    proxy, is_listening, is_stopped = (
        DelayProxy(target_port, delay_seconds),
        *(threading.Event() for _ in range(2)),
    )

    async def serve_until_stopped():
        server = await asyncio.start_server(proxy.serve_client, "127.0.0.1", 0)
        proxy.port = server.sockets[0].getsockname()[1]
        is_listening.set()
        await asyncio.to_thread(is_stopped.wait)
        server.close()

    thread = threading.Thread(target=lambda: asyncio.run(serve_until_stopped()))
    thread.start()
    try:
        assert is_listening.wait(60)
        yield proxy
    finally:
        is_stopped.set()
        thread.join()
