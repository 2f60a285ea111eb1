"""The HTTP client: reads are retried, a write is sent once, credentials go to one origin."""

from __future__ import annotations

import asyncio
import io
import random
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

from ..addresses import is_loopback
from ..cancellation import progress
from ..credentials import Secret
from ..errors import ReadOnlyError, ToolError
from ..output.formatting import clipped, one_line, size
from ..output.untrusted import fence
from ..redaction.outbound import reject_outbound_body, reject_outbound_secrets
from .json_value import Json
from .responses import Refused, Reply, ResponseCache, UnclearOutcome

if TYPE_CHECKING:
    import httpx

REQUEST_TIMEOUT_SECONDS = 45.0
MAX_RESPONSE_BYTES = 32_000_000
RETRY_DELAYS_SECONDS = (0.2, 0.6, 1.8)
MAX_RETRY_AFTER_SECONDS = 3.0
MAX_RATE_LIMIT_WAIT_SECONDS = 35.0
MAX_REDIRECT_COUNT = 5
MAX_ERROR_BODY_CHARS = 300


def require_secret(secret: Secret) -> str:
    """Return the credential's value, or raise an error that names its environment variables."""
    if value := secret.get():
        return value
    raise ToolError(
        f"No credential is set. Set {' or '.join(secret.names)} in the server's environment.",
        code="missing_credential",
    )


async def _build_no_headers() -> Mapping[str, str]:
    return {}


class Upstream:
    def __init__(
        self,
        service: str,
        base_url: str,
        *,
        headers: Callable[[], Awaitable[Mapping[str, str]]] = _build_no_headers,
        explain: Callable[[Reply], str] | None = None,
        check_redirect: Callable[[str], Awaitable[None]] | None = None,
        is_transient: Callable[[Reply], bool] = lambda reply: False,
        is_rate_limited: Callable[[Reply], bool] = lambda reply: False,
        read_only: bool = False,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """Create a client. `headers` returns the credential, sent only to the origin of `base_url`.

        `explain` returns the message for an error response. `check_redirect` may reject a
        same-origin redirect with a ToolError. `is_transient` selects more responses to retry.
        `is_rate_limited` selects responses to requests that the service did not apply; these are
        sent again, writes too, if Retry-After fits the deadline. `read_only` rejects every write.
        """
        self.service, self.base_url = service, base_url
        self._headers, self._check_redirect = headers, check_redirect
        self._explain = explain or self._describe_error
        self._is_transient, self._transport = is_transient, transport
        self._is_rate_limited, self._read_only = is_rate_limited, read_only
        self._cache = ResponseCache()

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        import httpx

        timeout = httpx.Timeout(REQUEST_TIMEOUT_SECONDS, connect=10)
        # A proxy would receive the token of a plain HTTP loopback service unencrypted.
        use_proxies = not self.base_url.startswith("http://")
        return httpx.AsyncClient(transport=self._transport, timeout=timeout, trust_env=use_proxies)

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()

    def discard_cached(self, reply: Reply) -> None:
        """Remove `reply` from the cache, for a resource whose ETag does not cover every field."""
        self._cache.discard_response(reply)

    def require_writable(self) -> None:
        if self._read_only:
            raise ReadOnlyError

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        json: Any = None,
        content: bytes | str | None = None,
        headers: Mapping[str, str] | None = None,
        is_read: bool | None = None,
        into: IO[bytes] | None = None,
        max_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Reply:
        """Return a successful response, or raise Refused, UnclearOutcome or another ToolError.

        Build `path` with `url_path`. Parameters that are None are omitted. `is_read=True` marks
        a POST that changes nothing. With `into`, the body goes to that file instead of memory.
        """
        is_read = method == "GET" if is_read is None else is_read
        if not is_read:
            self.require_writable()
            reject_outbound_secrets(params)
            reject_outbound_secrets(json)
            reject_outbound_body(content or "")
        query = {name: value for name, value in (params or {}).items() if value is not None}
        all_headers = {**await self._headers(), **(headers or {})}
        if not all(value.isascii() and value.isprintable() for value in all_headers.values()):
            raise ToolError(
                f"The {self.service} token contains a line ending or a non-ASCII character."
            )
        request = self._build_request(
            method, path, params=query or None, json=json, content=content, headers=all_headers
        )
        key = (str(request.url), *all_headers.values())
        is_cacheable = method == "GET" and into is None
        if cached := self._cache.get(key) if is_cacheable else None:
            request.headers["If-None-Match"] = cached.headers["etag"]
        reply = await self._send_request(
            lambda: self._send_following_redirects(request, into, max_bytes), is_read
        )
        if cached and reply.status == 304:
            return cached.merge_headers(reply)
        if reply.status >= 300:
            raise Refused(self._explain(reply), reply)
        if is_cacheable and "etag" in reply.headers:
            self._cache.store_response(key, reply)
        return reply

    def _describe_error(self, reply: Reply) -> str:
        body = clipped(reply.body[:100_000].decode(errors="replace").strip(), MAX_ERROR_BODY_CHARS)
        message = f"{self.service} returned HTTP {reply.status}."
        return f"{message}\n{fence(one_line(body))}" if body else message

    def _build_request(self, method: str, path: str, **parts: Any) -> httpx.Request:
        import httpx

        # Without the slash, `path` could extend the host name that receives the credential.
        url = f"{self.base_url.rstrip('/')}/{path.removeprefix('/')}" if path else self.base_url
        try:
            return self._client.build_request(method, url, **parts)
        except (httpx.InvalidURL, ValueError) as error:
            has_lone_surrogate = isinstance(error, UnicodeError)
            reason = "it contains a lone surrogate" if has_lone_surrogate else str(error)
            raise ToolError(f"The request cannot be sent to {self.service}: {reason}.") from None

    async def _send_request(self, send: Callable[[], Awaitable[Reply]], is_read: bool) -> Reply:
        loop = asyncio.get_running_loop()
        started = loop.time()
        send_once = self._send_read if is_read else self._send_write
        reply = await send_once(send, started + REQUEST_TIMEOUT_SECONDS)
        for default_delay in RETRY_DELAYS_SECONDS:
            if not self._is_rate_limited(reply):
                break
            delay = Json(reply.headers.get("retry-after")).integer or default_delay
            if loop.time() + delay > started + MAX_RATE_LIMIT_WAIT_SECONDS:
                break
            await asyncio.sleep(delay)
            reply = await send_once(send, started + REQUEST_TIMEOUT_SECONDS)
        return reply

    async def _send_read(self, send: Callable[[], Awaitable[Reply]], deadline: float) -> Reply:
        import httpx

        delays = iter(RETRY_DELAYS_SECONDS)
        try:
            async with asyncio.timeout_at(deadline):
                while True:
                    delay = next(delays, None)
                    try:
                        reply = await send()
                    except httpx.HTTPError as error:
                        if delay is None:
                            raise self._build_connection_error(error) from None
                    else:
                        if delay is None or (delay := self._get_retry_delay(reply, delay)) is None:
                            return reply
                    await asyncio.sleep(delay * random.uniform(1, 1.25))
        except TimeoutError:
            raise ToolError(
                f"{self.service} did not respond within {REQUEST_TIMEOUT_SECONDS:.0f} s. "
                "Try again later."
            ) from None

    async def _send_write(self, send: Callable[[], Awaitable[Reply]], deadline: float) -> Reply:
        import httpx

        try:
            async with asyncio.timeout_at(deadline):
                reply = await send()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as error:
            raise self._build_connection_error(error) from None
        except (httpx.HTTPError, TimeoutError):
            cause = "did not respond"
        else:
            if reply.status < 500:
                return reply
            cause = f"failed with HTTP {reply.status}"
        raise UnclearOutcome(
            f"{self.service} {cause} after the change was sent, so it may or may not have been "
            "applied. It was not sent again: check the current state before repeating it."
        )

    def _build_connection_error(self, error: Exception) -> ToolError:
        reason = str(error).rstrip(".") or type(error).__name__
        return ToolError(f"Cannot reach {self.service} at {self.base_url}: {reason}.")

    async def _send_following_redirects(
        self, request: httpx.Request, into: IO[bytes] | None, max_bytes: int
    ) -> Reply:
        for _ in range(MAX_REDIRECT_COUNT):
            response = await self._client.send(request, stream=True)
            try:
                if response.next_request is None:
                    return await self._read_response(response, into, max_bytes)
            finally:
                await response.aclose()
            request = await self._follow_redirect(request, response.next_request)
        raise ToolError(f"{self.service} redirects in a loop. Check the server's URL setting.")

    async def _follow_redirect(
        self, request: httpx.Request, next_request: httpx.Request
    ) -> httpx.Request:
        import httpx

        base_url, target_url = httpx.URL(self.base_url), next_request.url
        if next_request.method == request.method:
            if (target_url.scheme, target_url.netloc) == (base_url.scheme, base_url.netloc):
                if self._check_redirect:
                    await self._check_redirect(str(target_url))
                return next_request
            is_safe = target_url.scheme == "https" or (
                is_loopback(target_url.host) and is_loopback(base_url.host)
            )
            if request.method == "GET" and is_safe:
                # A pre-signed download URL. It receives none of our headers.
                return self._client.build_request("GET", target_url)
        raise ToolError(
            f"{self.service} redirected to {target_url.scheme}://{target_url.host}, which is "
            "not followed for this request. Check the arguments and the server's URL setting.",
            code="redirect",
        )

    async def _read_response(
        self, response: httpx.Response, into: IO[bytes] | None, max_bytes: int
    ) -> Reply:
        buffer = io.BytesIO()
        sink = into if into is not None and response.is_success else buffer
        sink.seek(0)  # A retry starts over.
        sink.truncate()
        content_length = int(Json(response.headers.get("content-length")))
        async for chunk in response.aiter_bytes():
            if max(content_length, sink.tell() + len(chunk)) > max_bytes:
                raise ToolError(
                    f"{self.service}'s response exceeds {size(max_bytes)}. Narrow the request."
                )
            sink.write(chunk)
            progress(sink.tell(), None, "bytes received")
        sink.seek(0)
        return Reply(str(response.url), response.status_code, response.headers, buffer.getvalue())

    def _get_retry_delay(self, reply: Reply, default_delay: float) -> float | None:
        """Return the seconds to wait before a retry, or None if a retry would not help soon."""
        retry_after = reply.headers.get("retry-after", "")
        if retry_after and reply.status in (403, 429, 503):
            return (
                float(retry_after)
                if retry_after.isdecimal() and int(retry_after) <= MAX_RETRY_AFTER_SECONDS
                else None
            )
        return (
            default_delay
            if reply.status in (500, 502, 503, 504) or self._is_transient(reply)
            else None
        )
