"""A loopback HTTP server for fakes of upstream services."""

import json
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class FakeRequest:
    method: str
    target: str
    """The path and query string, as sent."""
    headers: Message
    body: bytes

    @property
    def path(self) -> str:
        """The path, still percent-encoded."""
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    def parse_json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class FakeResponse:
    status: int = 200
    body: Any = b""
    """Bytes are sent as they are, an iterator of bytes is streamed, and anything else is JSON."""
    headers: Mapping[str, str] = field(default_factory=dict)


FakeHandler = Callable[[FakeRequest], FakeResponse | None]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler: FakeHandler) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.handler = handler
        self.connections: set[socket.socket] = set()
        self.errors: list[Exception] = []


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError, ssl.SSLError):  # A cancelled call disconnects.
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        request = FakeRequest(self.command, self.path, self.headers, self._read_body())
        try:
            response = self.server.handler(request)
        except Exception as error:
            self.server.errors.append(error)
            response = FakeResponse(400, {"message": repr(error)})
        if response is None:
            self.close_connection = True
        else:
            self._send_response(response)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk_size := int(self.rfile.readline(), 16):
            body += self.rfile.read(chunk_size + 2)[:-2]
        self.rfile.readline()
        return body

    def _send_response(self, response: FakeResponse) -> None:
        body, headers = response.body, {}
        chunks: Iterable[bytes]
        if isinstance(body, Iterator):
            chunks, headers["connection"] = body, "close"
        else:
            if not isinstance(body, bytes):
                body, headers["content-type"] = json.dumps(body).encode(), "application/json"
            chunks, headers["content-length"] = [body], str(len(body))
        headers |= {name.lower(): value for name, value in response.headers.items()}
        self.send_response_only(response.status)
        for name, value in ({"date": self.date_time_string()} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines(chunks)


@contextmanager
def serve_fake(handler: FakeHandler, *, tls: ssl.SSLContext | None = None) -> Iterator[str]:
    """Serve `handler` on a free loopback port and yield the base URL.

    Each connection has its own thread. If `handler` returns None, the connection is dropped without
    a response. Its first exception is raised again on exit, so that a failed assertion is reported.
    """
    with _Server(handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            if server.errors:
                raise server.errors[0]
