"""Fetching and caching the signing keys of an OAuth authorization server."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
import jwt

from ...addresses import secure_url
from ...errors import ToolError

# Asymmetric algorithms only: with a shared secret, any verifier can forge a token.
_ALGORITHMS = {
    "EdDSA",
    *(kind + bits for kind in ("RS", "PS", "ES") for bits in ("256", "384", "512")),
}
_KEY_TTL_SECONDS = 300
_MIN_FETCH_INTERVAL_SECONDS = 1
"""Bounds the fetches that tokens with unknown key ids can trigger."""
_FETCH_TIMEOUT_SECONDS = 5
_log = logging.getLogger(__name__)


class JwksClient:
    def __init__(self, url: str) -> None:
        self.url = url
        self._keys: list[jwt.PyJWK] = []
        self._last_error: str | None = None
        self._fetched_at = float("-inf")
        self._fetch_lock = asyncio.Lock()

    async def get_key(self, key_id: str | None) -> jwt.PyJWK | None:
        """Return the key, or None if it does not exist. Raise ToolError if the fetch failed."""
        requested_at = time.monotonic()
        if self._should_refresh(key_id, requested_at):
            async with self._fetch_lock:  # Concurrent requests share one fetch.
                if self._should_refresh(key_id, requested_at):
                    await self._refresh_keys()
        if (key := self._find_cached_key(key_id)) is None and self._last_error:
            raise ToolError(self._last_error)
        return key

    def _should_refresh(self, key_id: str | None, requested_at: float) -> bool:
        age = requested_at - self._fetched_at
        return age > _KEY_TTL_SECONDS or (age >= 0 and self._find_cached_key(key_id) is None)

    def _find_cached_key(self, key_id: str | None) -> jwt.PyJWK | None:
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    async def _refresh_keys(self) -> None:
        """Fetch the keys. On failure, keep the cached ones."""
        await asyncio.sleep(
            max(0, self._fetched_at + _MIN_FETCH_INTERVAL_SECONDS - time.monotonic())
        )
        self._fetched_at = time.monotonic()
        try:
            self._keys, self._last_error = await self.fetch_keys(), None
        except ToolError as error:
            self._last_error = str(error)
            _log.warning("%s", error)

    async def fetch_keys(self) -> list[jwt.PyJWK]:
        try:
            # Creating a client loads the trust store, which would block the event loop.
            client = await asyncio.to_thread(httpx2.AsyncClient)
            async with client, asyncio.timeout(_FETCH_TIMEOUT_SECONDS):
                response = await client.get(await self._fetch_jwks_url(client))
            return _parse_signing_keys(response.raise_for_status().json())
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, ValueError) as error:
            reason = str(error).partition("\n")[0] or "the request timed out"
            raise ToolError(f"Cannot get the keys of {self.url}: {reason}") from None

    async def _fetch_jwks_url(self, client: httpx2.AsyncClient) -> str:
        metadata = await self._fetch_metadata(client)
        if (issuer := metadata.get("issuer")) != self.url:
            raise ValueError(f"its issuer value is {issuer}. Pass exactly that as --oauth-issuer.")
        url = str(metadata.get("jwks_uri"))
        secure_url(url.partition("?")[0], "The issuer's jwks_uri")
        return url

    async def _fetch_metadata(self, client: httpx2.AsyncClient) -> dict[str, Any]:
        """Try the RFC 8414 and OpenID Connect locations, in the order that MCP specifies."""
        parts = urlsplit(self.url.rstrip("/"))
        for path in (
            f"/.well-known/oauth-authorization-server{parts.path}",
            f"/.well-known/openid-configuration{parts.path}",
            f"{parts.path}/.well-known/openid-configuration",
        ):
            response = await client.get(parts._replace(path=path).geturl())
            is_json = response.is_success and "json" in response.headers.get("content-type", "")
            if is_json and isinstance(metadata := response.json(), dict) and "jwks_uri" in metadata:
                return metadata
        raise ValueError("it publishes no metadata with a jwks_uri.")


def _parse_signing_keys(document: Any) -> list[jwt.PyJWK]:
    published = document.get("keys") if isinstance(document, dict) else None
    keys = []
    for fields in published if isinstance(published, list) else ():
        # Skip a malformed key and keep the others. PyJWT raises many exception types.
        with suppress(Exception):
            key = jwt.PyJWK(fields)
            if key.algorithm_name in _ALGORITHMS and key.public_key_use in ("sig", None):
                keys.append(key)
    if not keys:
        raise ValueError("it publishes no RSA, ECDSA or EdDSA signing key.")
    return keys
