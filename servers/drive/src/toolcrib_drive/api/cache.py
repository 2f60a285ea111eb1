"""A size-bounded cache with expiry, for use on the event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from cachetools import TTLCache

Value = TypeVar("Value")


class TtlCache(Generic[Value]):
    def __init__(
        self, ttl_seconds: float, max_size: int, get_size: Callable[[Value], int] | None = None
    ) -> None:
        self._entries: TTLCache[Hashable, Value] = TTLCache(
            max_size, ttl_seconds, getsizeof=get_size
        )
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def get(self, key: Hashable) -> Value | None:
        return self._entries.get(key)

    def put(self, key: Hashable, value: Value) -> None:
        """Store `value`. Raises ValueError if it alone exceeds `max_size`."""
        self._entries[key] = value

    def invalidate(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    async def get_or_create(self, key: Hashable, create: Callable[[], Awaitable[Value]]) -> Value:
        """Return the cached value or create it. Concurrent callers share one `create` call."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            with suppress(KeyError):
                return self._entries[key]
            self.put(key, value := await create())
            return value
