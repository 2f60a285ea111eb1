"""Looks up users and user groups on demand. The member list is fetched only for a search."""

import asyncio

from cachetools import TTLCache

from toolcrib_shared import NotFound, ToolError, did_you_mean
from toolcrib_shared.upstream import Json

from .client import SlackClient
from .errors import SlackError
from .identifiers import is_id

CACHE_TTL_SECONDS = 600
MAX_CACHED_NAMES = 100_000
MAX_CONCURRENT_LOOKUPS = 8
_NAME_FIELDS = ("name", "profile.display_name", "real_name", "profile.real_name", "profile.email")


class UserDirectory:
    def __init__(self, client: SlackClient) -> None:
        self._client = client
        self._handles: TTLCache[str, str] = TTLCache(MAX_CACHED_NAMES, CACHE_TTL_SECONDS)
        self._lists: TTLCache[str, list[Json]] = TTLCache(2, CACHE_TTL_SECONDS)
        self._lookup_slots = asyncio.Semaphore(MAX_CONCURRENT_LOOKUPS)

    def get_cached_handle(self, user_id: str) -> str | None:
        return self._handles.get(user_id)

    async def get_handle(self, user_id: str) -> str:
        """Return the handle of a user or user group, or its ID if Slack does not disclose it."""
        if (handle := self._handles.get(user_id)) is None:
            async with self._lookup_slots:
                handle = self._handles[user_id] = await self._fetch_handle(user_id) or user_id
        return handle

    async def _fetch_handle(self, user_id: str) -> str:
        try:
            if user_id.startswith("S"):
                groups = await self._list_items("usergroups.list", "usergroups")
                return next(
                    (group["handle"].text for group in groups if group["id"] == user_id), ""
                )
            body = await self._client.call_read_method("users.info", user=user_id)
        except SlackError:
            return ""
        return body["user.name"].text

    async def _list_items(self, method: str, key: str, **arguments: int) -> list[Json]:
        if (items := self._lists.get(method)) is None:
            items = [item async for item in self._client.iter_items(method, key, **arguments)]
            self._lists[method] = items
        return items

    async def _list_users(self) -> list[Json]:
        return await self._list_items("users.list", "members", limit=1000)

    async def find_users(self, query: str) -> list[Json]:
        """Return the users whose ID is `query`, or whose names or email contain all its words."""
        query = query.strip().removeprefix("@")
        if is_id(query, "UW"):
            return [(await self._client.call_read_method("users.info", user=query))["user"]]
        terms = query.casefold().split()
        return [
            user
            for user in await self._list_users()
            if all(any(term in name for name in _list_names(user)) for term in terms)
        ]

    async def resolve_user_id(self, name: str) -> str:
        if is_id(name, "UW"):
            return name
        users = [user for user in await self._list_users() if not user["deleted"]]
        key = name.casefold()
        matches = [user for user in users if user["name"].text.casefold() == key] or [
            user for user in users if key in _list_names(user)
        ]
        if not matches:
            hint = did_you_mean(name, (user["name"].text for user in users))
            raise NotFound(f"No user is named {name[:100]!r}.{hint} Call find_users.")
        if len(matches) > 1:
            handles = ", ".join(user["name"].text for user in matches[:10])
            raise ToolError(f"Several users are named {name!r}. Pass one of: {handles}.")
        return matches[0]["id"].text


def _list_names(user: Json) -> list[str]:
    return [user[field].text.casefold() for field in _NAME_FIELDS]
