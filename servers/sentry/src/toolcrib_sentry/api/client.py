"""HTTP client for the Sentry web API in any region, with error translation."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from toolcrib_shared import NotFound, Secret, ToolError
from toolcrib_shared.addresses import url_path
from toolcrib_shared.upstream import Json, Refused, Reply, Upstream

from ..formatting.values import format_value
from .credentials import TOKEN_HINT, SentryCredentials, load_credentials

T = TypeVar("T")
_RATE_LIMIT_TIMEOUT_SECONDS = 20
_MAX_WINDOW_SECONDS = 6
_ACCOUNT_ERROR_CODES = ("2fa-required", "member-disabled-over-limit")  # 401 with a valid token


class ApiPage(NamedTuple):
    """One page of a list response."""

    items: list[Json]
    next_cursor: str | None = None


class Endpoint(NamedTuple):
    """An API endpoint, with the token scope and subject that its 403 and 404 errors name."""

    origin: str
    segments: tuple[str, ...]
    scope: str
    subject: str
    """Completes "Sentry has no …"."""


class SentryClient:
    def __init__(
        self, url: str | None, secret: Secret, *, read_only: bool, allow_http: bool = False
    ) -> None:
        self._allow_http = allow_http
        self._url, self._secret, self._read_only = url, secret, read_only
        self._upstreams: dict[str, Upstream] = {}

    @cached_property
    def credentials(self) -> SentryCredentials:
        return load_credentials(self._url, self._secret, self._allow_http)

    def resolve_region_url(self, region_url: str) -> str:
        """Return `region_url` if it is a subdomain of the configured host, else that host's URL."""
        base_url, region = urlsplit(self.credentials.url), region_url.rstrip("/")
        label = region.removeprefix(f"{base_url.scheme}://").removesuffix(f".{base_url.netloc}")
        is_subdomain = region == f"{base_url.scheme}://{label}.{base_url.netloc}"
        is_valid_label = label.isascii() and label.replace("-", "").isalnum()
        return region if is_subdomain and is_valid_label else self.credentials.url

    async def fetch_json(self, endpoint: Endpoint, **params: Any) -> Json:
        return Json((await self._send_request("GET", endpoint, params=params)).json())

    async def fetch_page(self, endpoint: Endpoint, **params: Any) -> ApiPage:
        response = await self._send_request("GET", endpoint, params=params)
        body, link = Json(response.json()), response.link("next") or {}
        # Sentry always sends a next link. Only its cursor is used, never its URL.
        cursor = link.get("cursor") if link.get("results") == "true" else None
        return ApiPage(list(body["data"] or body), cursor)

    async def iter_items(self, endpoint: Endpoint, **params: Any) -> AsyncGenerator[Json]:
        """Yield the items of every page."""
        cursor = None
        seen_cursors: set[str | None] = set()
        while cursor not in seen_cursors:
            seen_cursors.add(cursor)
            items, cursor = await self.fetch_page(endpoint, cursor=cursor, **params)
            for item in items:
                yield item

    async def send_write(self, method: str, endpoint: Endpoint, body: Mapping[str, Any]) -> None:
        await self._send_request(method, endpoint._replace(scope="event:write"), json=body)

    async def close(self) -> None:
        for upstream in self._upstreams.values():
            await upstream.close()

    async def _send_request(self, method: str, endpoint: Endpoint, **options: Any) -> Reply:
        if endpoint.origin not in self._upstreams:
            self._upstreams[endpoint.origin] = Upstream(
                "Sentry",
                f"{endpoint.origin}/api/0",
                headers=self._build_headers,
                explain=_format_api_error,
                read_only=self._read_only,
            )
        try:
            path = url_path(*endpoint.segments) + "/"
            upstream = self._upstreams[endpoint.origin]
            return await _retry_rate_limited(partial(upstream.request, method, path, **options))
        except Refused as error:
            if error.reply.status in (404, 405):
                raise NotFound(f"Sentry has no {endpoint.subject}.") from None
            if error.reply.status == 403:
                raise ToolError(
                    f"{error} This call needs a token with the scope {endpoint.scope}, "
                    "from a user with access to the project."
                ) from None
            raise

    async def _build_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._secret.get() or self.credentials.token}"}


async def capture_error(request: Awaitable[T]) -> T | ToolError:
    """Await an optional request, and return its ToolError instead of raising it."""
    try:
        return await request
    except ToolError as error:
        return error


def _get_seconds_until_reset(response: Reply) -> float | None:
    reset = Json(response.headers.get("x-sentry-rate-limit-reset")).integer
    return None if reset is None else reset - time.time()


async def _retry_rate_limited(send_request: Callable[[], Awaitable[Reply]]) -> Reply:
    """Wait out Sentry's windows of 1 to 5 s, so that parallel calls take turns.

    A request that gets HTTP 429 was not processed, so a write can be retried too.
    """
    deadline = time.monotonic() + _RATE_LIMIT_TIMEOUT_SECONDS
    while True:
        try:
            return await send_request()
        except Refused as error:
            seconds = _get_seconds_until_reset(error.reply)
            if error.reply.status != 429 or seconds is None or seconds > _MAX_WINDOW_SECONDS:
                raise
            delay = max(seconds, 0.5) + random.uniform(0, 0.2)
            if time.monotonic() + delay > deadline:
                raise
        await asyncio.sleep(delay)


def _format_api_error(response: Reply) -> str:
    try:
        body = Json(response.json())
    except ToolError:  # An HTML error page has no useful details.
        body = Json()
    if body["detail"]["code"].text in _ACCOUNT_ERROR_CODES:
        return (
            "Sentry denied access to the token's user: "
            f"{format_value(body['detail']['message'])}. "
            "A new token will not help: sign in to Sentry to fix the account."
        )
    if response.status == 401:
        return (
            f"{urlsplit(response.url).netloc} rejected the token: it is mistyped, revoked or for "
            f"another Sentry (see SENTRY_URL). {TOKEN_HINT}"
        )
    if response.status == 429:
        seconds = Json(response.headers.get("retry-after")).integer or _get_seconds_until_reset(
            response
        )
        retry_time = f"in {max(seconds, 1):.0f} s" if seconds else "shortly"
        return f"Sentry's rate limit was exceeded. Try again {retry_time}."
    reason = format_value(body["detail"] or body, 500).rstrip(".")
    return f"Sentry returned HTTP {response.status}{': ' if reason else ''}{reason}."
