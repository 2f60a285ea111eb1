"""Upstream responses, their errors and the ETag cache."""

import json
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache

from ..errors import ToolError

MAX_CACHE_BYTES = 16_000_000
_HEADER_ALLOWANCE_BYTES = 4000


@dataclass(frozen=True)
class Reply:
    """An HTTP response whose body has been read."""

    url: str
    """The final URL, after redirects."""
    status: int
    headers: Mapping[str, str]
    """Case-insensitive."""
    body: bytes

    def json(self) -> Any:
        """Parse the body. Return None if it is empty."""
        try:
            return json.loads(self.body) if self.body else None
        except (ValueError, RecursionError):
            raise ToolError(
                f"The response (HTTP {self.status}) is not JSON. Check the server's URL setting."
            ) from None

    def merge_headers(self, not_modified: "Reply") -> "Reply":
        """Return a copy with the headers of a later 304, such as its date and rate limit."""
        import httpx

        headers = httpx.Headers(self.headers)
        headers.update(not_modified.headers)
        return replace(self, headers=headers)

    def link(self, relation: str) -> dict[str, str] | None:
        """Return the attributes of one link in the Link header, with its target as `url`."""
        # Not httpx's parser: it drops a value that contains "=" and misreads GlitchTip's header.
        for url, parameters in re.findall(r"<([^>]*)>([^<]*)", self.headers.get("link", "")):
            attributes = dict(re.findall(r'(\w+)="([^"]*)"', parameters))
            if relation in attributes.get("rel", "").split():
                return attributes | {"url": url}
        return None


class Refused(ToolError):
    """The service returned an error. Catch it where a status has a specific meaning."""

    code = "upstream_error"

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self.reply = reply


class UnclearOutcome(ToolError):
    """A write was sent and may have been applied. Look up its result; never send it again."""

    code = "unclear_outcome"


class ResponseCache(LRUCache[Hashable, Reply]):
    """The most recent responses that had an ETag. Each use is revalidated with the service."""

    def __init__(self) -> None:
        super().__init__(MAX_CACHE_BYTES, lambda reply: len(reply.body) + _HEADER_ALLOWANCE_BYTES)

    def store_response(self, key: Hashable, reply: Reply) -> None:
        self.pop(key, None)
        with suppress(ValueError):  # The response is larger than the whole cache.
            self[key] = reply

    def discard_response(self, reply: Reply) -> None:
        for key in [key for key, cached in self.items() if cached.body is reply.body]:
            del self[key]
