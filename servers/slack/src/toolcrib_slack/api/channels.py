"""Resolves channels and enforces which of them can be read and posted to."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from toolcrib_shared import NotFound, ToolError, did_you_mean
from toolcrib_shared.upstream import Json

from .client import SlackClient
from .errors import SlackError
from .identifiers import is_id
from .users import UserDirectory


@dataclass(frozen=True)
class Channel:
    id: str
    name: str
    """`#general`, or `@handle` for a direct message."""
    is_direct: bool
    details: Json

    @property
    def is_external(self) -> bool:
        """Whether it is a Slack Connect channel, which people in other organizations read."""
        return bool(self.details["is_ext_shared"] or self.details["is_pending_ext_shared"])

    def matches_any(self, globs: Sequence[str]) -> bool:
        name = self.name.removeprefix("#").casefold()
        return any(
            glob == self.id or fnmatchcase(name, glob.removeprefix("#").casefold())
            for glob in globs
        )


@dataclass(frozen=True)
class ChannelPolicy:
    read_globs: Sequence[str]
    post_globs: Sequence[str]
    allow_direct: bool
    allow_external: bool

    def can_read(self, channel: Channel) -> bool:
        return self._is_type_allowed(channel) and channel.matches_any(self.read_globs or ["*"])

    def is_visible(self, channel: Channel) -> bool:
        is_post_target = self._is_type_allowed(channel) and channel.matches_any(self.post_globs)
        return is_post_target or self.can_read(channel)

    def _is_type_allowed(self, channel: Channel) -> bool:
        return self.allow_direct or not channel.is_direct

    def get_post_error(self, channel: Channel) -> str | None:
        if not channel.matches_any(self.post_globs):
            return (
                f"Posting to {channel.name} is not allowed. The operator can add it to --post-to."
            )
        if channel.is_external and not self.allow_external:
            return (
                f"{channel.name} is shared with another organization through Slack Connect. "
                "The operator can allow posting there with --allow-slack-connect."
            )
        return None


class ChannelDirectory:
    def __init__(self, client: SlackClient, users: UserDirectory, policy: ChannelPolicy) -> None:
        self._client, self._users, self.policy = client, users, policy
        self._ids_by_name: dict[str, str] = {}
        self.unlisted_types: set[str] = set()
        """The conversation types that the token has no scope to list."""

    async def parse_channel(self, details: Json) -> Channel:
        channel_id = details["id"].text
        if not (details["is_im"] or channel_id.startswith("D")):
            return Channel(channel_id, f"#{details['name']}", bool(details["is_mpim"]), details)
        # In a search result, a direct message has the other user's ID as its name.
        user_id = details["user"].text or details["name"].text
        handle = await self._users.get_handle(user_id) if self.policy.allow_direct else user_id
        return Channel(channel_id, f"@{handle}", True, details)

    async def iter_channels(self) -> AsyncIterator[Channel]:
        """Yield the visible channels, including archived ones."""
        direct_types = ["mpim", "im"] if self.policy.allow_direct else []
        for kind in ("public_channel", "private_channel", *direct_types):
            try:
                async for details in self._iter_conversations(kind):
                    channel = await self.parse_channel(details)
                    if self.policy.is_visible(channel):
                        self._ids_by_name[channel.name.casefold()] = channel.id
                        yield channel
            except SlackError as error:
                if error.code != "missing_scope" or kind == "public_channel":
                    raise
                self.unlisted_types.add(kind)

    def _iter_conversations(self, kind: str) -> AsyncIterator[Json]:
        return self._client.iter_items("conversations.list", "channels", types=kind, limit=999)

    async def fetch_visible_channel(self, channel_id: str) -> Channel | None:
        """Fetch current details: a channel can be renamed or shared externally at any time."""
        try:
            body = await self._client.call_read_method("conversations.info", channel=channel_id)
        except SlackError as error:
            if error.code != "channel_not_found":
                raise
            return None
        channel = await self.parse_channel(body["channel"])
        return channel if self.policy.is_visible(channel) else None

    async def get_display_name(self, channel_id: str) -> str:
        with suppress(SlackError):
            if channel := await self.fetch_visible_channel(channel_id):
                return channel.name.removeprefix("#")
        return channel_id

    async def resolve_readable(self, reference: str) -> Channel:
        channel = await self._resolve_channel(reference)
        if not self.policy.can_read(channel):
            raise ToolError(
                f"{channel.name} is not readable. The operator can add it to --channel."
            )
        if channel.is_direct and is_id(channel.id, "UW"):
            raise NotFound(f"There is no direct message conversation with {channel.name}.")
        return channel

    async def resolve_writable(self, reference: str) -> Channel:
        channel = await self._resolve_channel(reference)
        if error := self.policy.get_post_error(channel):
            raise ToolError(error, code="posting_not_allowed")
        return channel

    async def _resolve_channel(self, reference: str) -> Channel:
        is_user = reference.startswith("@") or is_id(reference, "UW")
        if (is_user or is_id(reference, "D")) and not self.policy.allow_direct:
            raise ToolError("Direct messages are disabled. The operator can pass --allow-dms.")
        if is_user:
            channel = await self._find_direct_message(reference.removeprefix("@"))
        elif is_id(reference, "CGD"):
            channel = await self.fetch_visible_channel(reference)
        else:
            channel = await self._find_by_name("#" + reference.removeprefix("#").casefold())
        if channel is None:
            hint = did_you_mean(reference, self._ids_by_name)
            raise NotFound(
                f"No accessible channel is {reference[:100]!r}.{hint} Call list_channels."
            )
        return channel

    async def _find_by_name(self, name: str) -> Channel | None:
        if channel_id := self._ids_by_name.pop(name, None):
            cached = await self.fetch_visible_channel(channel_id)
            if cached and cached.name.casefold() == name:
                self._ids_by_name[name] = channel_id
                return cached
        async for channel in self.iter_channels():
            if channel.name.casefold() == name:
                return channel
        return None

    async def _find_direct_message(self, user_name: str) -> Channel | None:
        user_id = await self._users.resolve_user_id(user_name)
        # Posting to a user's ID opens the conversation if there is none yet.
        details = Json({"id": user_id, "user": user_id, "is_im": True})
        async for conversation in self._iter_conversations("im"):
            if conversation["user"] == user_id:
                details = conversation
                break
        channel = await self.parse_channel(details)
        return channel if self.policy.is_visible(channel) else None
