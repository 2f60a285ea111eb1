"""A loopback HTTP service with request recording, latency and fault injection."""

import gzip
import json
import threading
import time
from contextlib import ExitStack
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from toolcrib_shared.testing import FakeResponse, serve_fake

TOKEN = "sntryu_0123456789abcdef"
DROP_CONNECTION = object()
"""A fault that processes the request, then closes the connection without a response."""


class Request(NamedTuple):
    method: str
    host: str
    path: str
    query: dict
    body: bytes
    token: str

    def get_param(self, name, default=None):
        return self.query.get(name, [default])[0]

    def parse_json(self):
        return json.loads(self.body)


class Response(NamedTuple):
    status: int
    body: Any = None
    headers: dict | None = None


def paginate(request, items, size_param="per_page", wrap=lambda page: page):
    size = int(request.get_param(size_param, 100))
    start = int(request.get_param("cursor", "0:0:0").split(":")[1])
    has_more = str(start + size < len(items)).lower()
    link = (
        '<http://unused.invalid/>; rel="previous"; results="false"; cursor="0:0:1", '
        f'<http://unused.invalid/>; rel="next"; results="{has_more}"; cursor="0:{start + size}:0"'
    )
    return Response(200, wrap(items[start : start + size]), {"Link": link})


class FakeService:
    def __init__(self):
        self.exchanges = []
        self.faults = {}
        """Maps a path substring to the faults for its next requests: a Response, DROP_CONNECTION,
        a function to call first, or None."""
        self.latency_seconds = 0
        self._lock = threading.Lock()

    def build_response(self, request):
        raise NotImplementedError

    @property
    def requests(self):
        return [request for request, _ in self.exchanges]

    @property
    def writes(self):
        return [r for r in self.requests if r.method != "GET" and r.path.startswith("/api/0/")]

    def handle_request(self, method, url, authorization, body):
        parts = urlsplit(url)
        query = parse_qs(parts.query, keep_blank_values=True)
        token = authorization.removeprefix("Bearer ")
        request = Request(method, parts.netloc, parts.path, query, body, token)
        time.sleep(self.latency_seconds)
        queues = [queue for part, queue in self.faults.items() if part in request.path and queue]
        fault = queues[0].pop(0) if queues else None
        if callable(fault):
            fault()
        with self._lock:
            response = None if isinstance(fault, Response) else self.build_response(request)
            self.exchanges.append((request, response))
        return DROP_CONNECTION if fault is DROP_CONNECTION else response or fault

    def _handle_http(self, request):
        is_gzip = request.headers.get("Content-Encoding") == "gzip"
        body = gzip.decompress(request.body) if is_gzip else request.body
        authorization = request.headers.get("Authorization", "")
        url = self.url + request.target
        response = self.handle_request(request.method, url, authorization, body)
        if response is DROP_CONNECTION:
            return None
        if isinstance(response.body, str):
            html = response.body.encode()
            return FakeResponse(response.status, html, {"content-type": "text/html"})
        return FakeResponse(response.status, response.body, response.headers or {})

    def __enter__(self):
        self._stack = ExitStack()
        self.url = self._stack.enter_context(serve_fake(self._handle_http))
        self.env = {"SENTRY_URL": self.url, "SENTRY_ACCESS_TOKEN": TOKEN}
        return self

    def __exit__(self, *exception):
        self._stack.close()
