"""Tools that list channels and users."""

from typing import Annotated

from toolcrib_shared import Call, Effect, Piece, Quoted, clipped, count, one_line, tool
from toolcrib_shared.upstream import Json

from ..api.channels import Channel, ChannelPolicy
from ..formatting.blocks import join_nonempty
from ..formatting.mrkdwn import render_mrkdwn
from ..state import Workspace

MAX_TOPIC_CHARS = 120


@tool(Effect.READ, paged=True)
async def list_channels(
    call: Call[Workspace],
    query: Annotated[str, "Text in the name, topic or purpose."] = "",
    include_archived: bool = False,
) -> str:
    """List the accessible channels, and which of them can be posted to."""
    directory, text = call.state.channels, query.removeprefix("#").casefold()
    channels = [
        channel
        async for channel in directory.iter_channels()
        if (include_archived or not channel.details["is_archived"])
        and text in _get_searchable_text(channel).casefold()
    ]
    channels.sort(key=lambda channel: channel.name)
    pieces: list[Piece] = [Quoted(_format_channel(item, directory.policy)) for item in channels]
    if directory.unlisted_types:
        kinds = ", ".join(sorted(directory.unlisted_types))
        call.page.heading(f"Not listed, because the token lacks their read scope: {kinds}.")
    return call.page.fill(pieces or ["No accessible channel matches."])


def _get_searchable_text(channel: Channel) -> str:
    return f"{channel.name}\n{channel.details['topic.value']}\n{channel.details['purpose.value']}"


def _format_channel(channel: Channel, policy: ChannelPolicy) -> str:
    details = channel.details
    flags = {
        count(int(details["num_members"]), "member"): bool(details["num_members"]),
        "private": bool(details["is_private"]),
        "Slack Connect": channel.is_external,
        "archived": bool(details["is_archived"]),
        "not joined": details["is_member"].value is False,
        "can post": policy.get_post_error(channel) is None,
        "not readable": not policy.can_read(channel),
    }
    description = details["topic.value"].text or details["purpose.value"].text
    topic = clipped(render_mrkdwn(description, str), MAX_TOPIC_CHARS)
    columns = [
        f"{channel.name} {channel.id}",
        ", ".join(flag for flag, is_set in flags.items() if is_set),
        topic if policy.can_read(channel) else "",
    ]
    return one_line(join_nonempty(" | ", columns))


@tool(Effect.READ, paged=True)
async def find_users(
    call: Call[Workspace], query: Annotated[str, "Part of a name or email address, or an ID."]
) -> str:
    """Find users, with their handle, full name, title, email address and time zone."""
    users = await call.state.users.find_users(query)
    return call.page.fill([Quoted(_format_user(user)) for user in users]) or "No user matches."


def _format_user(user: Json) -> str:
    columns = [
        f"@{user['name']} {user['id']}",
        (user["profile.real_name"] or user["real_name"]).text,
        *(user[field].text for field in ("profile.title", "profile.email", "tz")),
        "app" if user["is_bot"] else "",
        "deactivated" if user["deleted"] else "",
    ]
    return one_line(join_nonempty(" | ", columns))


TOOLS = [list_channels, find_users]
