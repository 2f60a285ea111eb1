"""The HTTP layer: routing, authentication, ETags, pagination, redirects and injected failures."""

import hashlib
import json
import re
import threading
import time
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import unquote, urlencode

from toolcrib_shared.testing import FakeResponse, serve_fake

from .storage import serve_storage


class HttpError(Exception):
    def __init__(self, status, message="Not Found", **more):
        self.response = Response(status, {"message": message, "documentation_url": "", **more})


@dataclass
class Response:
    status: int = 200
    body: Any = None
    """Bytes are sent unchanged; any other value is sent as JSON."""
    headers: dict = field(default_factory=dict)


@dataclass
class Exchange:
    method: str
    path: str
    """Still percent-encoded, and without the prefix."""
    query: dict
    headers: Any
    body: Any
    url: str
    started_at: float = field(default_factory=time.monotonic)
    ended_at: float = 0.0
    template: str | None = None
    response: Response | None = None
    """None if a failure was injected or no route matched."""

    def paginate_items(
        self, items, wrap=lambda page_items: page_items, serialize=lambda item: item, max_size=100
    ):
        size, page = (
            min(int(self.query.get("per_page", 30)), max_size),
            int(self.query.get("page", 1)),
        )
        links = (
            {"next": page + 1, "last": -(-len(items) // size)} if page * size < len(items) else {}
        )
        header = ", ".join(
            f'<{self.url}?{urlencode(self.query | {"page": number})}>; rel="{relation}"'
            for relation, number in links.items()
        )
        page_items = [serialize(item) for item in items[(page - 1) * size : page * size]]
        return Response(200, wrap(page_items), {"Link": header} if header else {})


class Router(list):
    """`@route("GET ~/issues/{issue_number}")`, where `~` is a repository's path."""

    def __call__(self, line):
        method, template = line.replace("~", "/repos/{owner}/{repo}").split()
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)
        pattern = re.sub(r"/\{\+(\w+)\}", r"(?:/|$)(?P<\1>.*)", pattern)

        def add_route(handler):
            self.append((method, template.replace("+", ""), re.compile(pattern), handler))
            return handler

        return add_route


class FakeHttpServer:
    def __init__(self, routes, prefix):
        self._routes, self._prefix, self._failures = routes, prefix, []
        self._write_lock = threading.Lock()
        self.exchanges = []
        self.downloads = []
        """The headers of each request for a log, which is on another origin."""
        self.delay = 0.0
        self.on_request = lambda exchange: None
        self.transform_body = lambda body: body

    def start(self):
        self._servers = ExitStack()
        self.url = self._servers.enter_context(serve_fake(self._serve_api)) + self._prefix
        self.web_url = self._servers.enter_context(serve_fake(partial(serve_storage, self)))

    def stop(self):
        self._servers.close()

    def inject_failure(self, line, response=None, *, after=False, times=1):
        """Respond to `METHOD path-suffix` with `response`, or disconnect if it is None.

        With `after`, the request is processed first.
        """
        self._failures += [(*line.split(), response, after)] * times

    @property
    def content_exchanges(self):
        """The exchanges without the concurrent lookups of a repository's visibility."""
        return [e for e in self.exchanges if not re.fullmatch("/repos/[^/]+/[^/]+", e.path)]

    def list_requests(self, *methods):
        """List the requests received, as `METHOD path`."""
        return [f"{e.method} {e.path}" for e in self.exchanges if e.method in (methods or e.method)]

    def _serve_api(self, request):
        exchange = Exchange(
            request.method,
            self._strip_prefix(request.path),
            request.query,
            request.headers,
            request.parse_json() if request.body else None,
            f"http://{request.headers['Host']}{request.path}",
        )
        self.exchanges.append(exchange)
        self.on_request(exchange)
        time.sleep(self.delay)
        response = self._apply_failures(exchange)
        exchange.ended_at = time.monotonic()
        return response and self._encode_response(exchange, response)

    def _strip_prefix(self, path):
        if path == self._prefix.removesuffix("/v3") + "/graphql":
            return "/graphql"
        is_rest = path.startswith(self._prefix) and not path.endswith("/graphql")
        return path.removeprefix(self._prefix) if is_rest else f"/misplaced{path}"

    def _apply_failures(self, exchange):
        for failure in self._failures:
            method, path_suffix, response, after = failure
            if method == exchange.method and exchange.path.endswith(path_suffix):
                self._failures.remove(failure)
                if after:
                    self._route_request(exchange)
                return response
        return self._route_request(exchange)

    def _route_request(self, exchange):
        token = exchange.headers.get("Authorization", "").partition(" ")[2]
        if token != self.token and not exchange.path.startswith("/app/"):
            return HttpError(401, "Bad credentials").response
        path = exchange.path
        if redirect := self._build_redirect(exchange):
            return redirect
        if id_match := re.match(r"/repositories/(\d+)", path):
            (repo,) = (r for r in self.repositories.values() if r.id == int(id_match[1]))
            path = f"/repos/{repo.full_name}{path[id_match.end() :]}"
        for method, template, pattern, handler in self._routes:
            if method == exchange.method and (match := pattern.fullmatch(path)):
                exchange.template = template
                exchange.response = self._call_handler(handler, exchange, match.groupdict())
                return exchange.response
        return HttpError(404).response

    def _build_redirect(self, exchange):
        match = re.match(r"/repos/([^/]+/[^/]+)", exchange.path)
        if repo := match and self.renamed_repositories.get(match[1].lower()):
            rest = f"{exchange.path[match.end() :]}?{urlencode(exchange.query)}".rstrip("?")
            location = {"Location": f"{self.url}/repositories/{repo.id}{rest}"}
            return Response(301 if exchange.method == "GET" else 307, {}, location)
        match = re.fullmatch(r"/repos/([^/]+/[^/]+)/issues/(\d+)", exchange.path)
        repo = match and self.repositories.get(match[1].lower())
        if moved := repo and repo.transferred.get(int(match[2])):  # Paths below it get 404.
            location = {"Location": f"{moved[0].url}/issues/{moved[1].number}"}
            return Response(301 if exchange.method == "GET" else 307, {}, location)
        return None

    def _call_handler(self, handler, exchange, variables):
        values = {name: unquote(value) for name, value in variables.items()}
        try:
            subject = self
            if "repo" in values:
                subject = self.get_repository(f"{values.pop('owner')}/{values.pop('repo')}")
            with nullcontext() if exchange.method == "GET" else self._write_lock:
                result = handler(subject, exchange, *values.values())
        except HttpError as refusal:
            return refusal.response
        return result if isinstance(result, Response) else Response(200, result)

    def _encode_response(self, exchange, response):
        body, headers = response.body, dict(response.headers)
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(self.transform_body(body)).encode()
            headers["Content-Type"] = "application/json; charset=utf-8"
        if exchange.method == "GET" and response.status == 200:
            headers["ETag"] = f'W/"{hashlib.sha256(body).hexdigest()}"'
            if exchange.headers.get("If-None-Match") == headers["ETag"]:
                return FakeResponse(304, b"", {"ETag": headers["ETag"]})
        return FakeResponse(response.status, body, headers)
