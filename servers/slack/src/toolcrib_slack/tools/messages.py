"""Tools that read messages."""

from typing import Annotated

from toolcrib_shared import Call, Effect, Range, ToolError, tool
from toolcrib_shared.dates import parse_datetime
from toolcrib_shared.upstream import Batch, fill_from_batches

from ..api.identifiers import parse_message_reference
from ..operations.history import fetch_messages, fetch_search_results, find_thread_root
from ..state import Workspace
from .arguments import ChannelArgument, MessageChannelArgument, TimestampArgument

Limit = Annotated[int, Range(1, 500)]


@tool(Effect.READ, paged=True)
async def read_channel(
    call: Call[Workspace],
    channel: ChannelArgument,
    since: Annotated[str | None, "A date or time, such as 2026-01-31 or 2 hours ago."] = None,
    until: str | None = None,
    limit: Limit = 50,
) -> str:
    """Read a channel's message history, newest first. Each message starts with its ts."""
    oldest, latest = _parse_bound(since, "since"), _parse_bound(until, "until")
    target = await call.state.channels.resolve_readable(parse_message_reference(channel).channel)

    async def fetch_batch(cursor: str | None) -> Batch:
        return await fetch_messages(
            call.state,
            "conversations.history",
            target,
            oldest=oldest,
            latest=latest,
            inclusive="true",
            limit=limit,
            cursor=cursor,
        )

    result = await fill_from_batches(call.page, fetch_batch, limit, "older messages")
    return result or f"No messages in {target.name}{' in that period' if since or until else ''}."


def _parse_bound(value: str | None, argument: str) -> str | None:
    if not value:
        return None
    bound = parse_datetime(value, argument=argument, end_of_day=argument == "until")
    # Slack reads 0 as "no bound".
    return f"{max(bound.timestamp(), 1):.6f}"


@tool(Effect.READ, paged=True)
async def read_thread(
    call: Call[Workspace],
    channel: MessageChannelArgument,
    thread_ts: TimestampArgument = None,
    limit: Limit = 200,
) -> str:
    """Read a message and all replies in its thread, oldest first."""
    reference = parse_message_reference(channel, thread_ts)
    if not reference.ts:
        raise ToolError("Pass thread_ts, or a message permalink as channel.")
    target = await call.state.channels.resolve_readable(reference.channel)
    root_ts = reference.thread_ts or await find_thread_root(call.state, target, reference.ts)
    call.page.heading(f"{target.name} thread_ts={root_ts}")

    async def fetch_batch(cursor: str | None) -> Batch:
        return await fetch_messages(
            call.state, "conversations.replies", target, ts=root_ts, limit=limit, cursor=cursor
        )

    return await fill_from_batches(call.page, fetch_batch, limit, "later replies")


@tool(Effect.READ, paged=True)
async def search_messages(
    call: Call[Workspace],
    query: Annotated[str, "Slack's search syntax: words, in:#channel, from:@user, after:DATE."],
    limit: Limit = 20,
) -> str:
    """Search messages in the accessible channels, newest first. Needs a user token."""
    if not query.strip():
        raise ToolError("query is empty. Pass the words to search for.")
    result = await fill_from_batches(
        call.page,
        lambda token: fetch_search_results(call.state, query, token),
        limit,
        "older matches",
    )
    return result or "No messages match in the accessible channels."


TOOLS = [read_channel, read_thread, search_messages]
