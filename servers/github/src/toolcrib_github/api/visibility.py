"""Repository visibility: a private repository is a private source, a public one a destination."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from toolcrib_shared import (
    ToolError,
    confirm_public_destination,
    has_private_sources,
    record_private_source,
)
from toolcrib_shared.upstream import Json, Reply

_VISIBILITY_TTL_SECONDS = 60
_MAX_CACHED_REPOSITORIES = 1000
ISSUE_REPOSITORIES = """
query IssueRepositories($ids: [ID!]!) {
  nodes(ids: $ids) { __typename ... on RepositoryNode { repository { nameWithOwner isPrivate } } }
}"""


class VisibilityTracker:
    def __init__(self, fetch_repository: Callable[[str], Awaitable[Json]]) -> None:
        self._fetch_repository = fetch_repository
        self._cache: dict[str, tuple[bool, float]] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def get_cached(self, full_name: str) -> bool | None:
        """Return whether the repository is private, if that was seen recently."""
        is_private, expires_at = self._cache.get(full_name.lower(), (None, 0.0))
        return is_private if time.monotonic() < expires_at else None

    def record_source(self, full_name: str, is_private: bool) -> None:
        """Record that this call returns data from a repository of known visibility."""
        if self.get_cached(full_name) != is_private:
            self._store_visibility(full_name, is_private)
        if is_private:
            record_private_source(f"the private repository {full_name.lower()}")

    async def track_read(self, full_name: str, request: Awaitable[Reply]) -> Reply:
        """Await a read of a repository, and look up its visibility concurrently."""
        lookup = asyncio.ensure_future(self._try_fetch_visibility(full_name))
        try:
            response, is_private = await request, await lookup
        finally:
            lookup.cancel()
        if is_private is None:
            record_private_source(f"the possibly private repository {full_name.lower()}")
        else:
            self.record_source(full_name, is_private)
        return response

    async def confirm_write(self, full_name: str) -> None:
        """Ask the user before a write to a public repository, once private data has been read."""
        if has_private_sources() and not await self._fetch_visibility(full_name):
            await confirm_public_repository(full_name)

    async def _try_fetch_visibility(self, full_name: str) -> bool | None:
        try:
            return await self._fetch_visibility(full_name)
        except ToolError:
            return None

    async def _fetch_visibility(self, full_name: str) -> bool:
        async with self._locks.setdefault(full_name.lower(), asyncio.Lock()):
            if (is_private := self.get_cached(full_name)) is None:
                is_private = bool((await self._fetch_repository(full_name))["private"])
                self._store_visibility(full_name, is_private)
            return is_private

    def _store_visibility(self, full_name: str, is_private: bool) -> None:
        if len(self._cache) >= _MAX_CACHED_REPOSITORIES:
            self._cache.clear()
        self._cache[full_name.lower()] = is_private, time.monotonic() + _VISIBILITY_TTL_SECONDS


async def confirm_public_repository(full_name: str) -> None:
    await confirm_public_destination(f"github:{full_name}", f"the public repository {full_name}")
