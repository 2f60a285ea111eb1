"""Fetches batches of messages from a channel, a thread or a search."""

import asyncio
from collections.abc import Sequence

from toolcrib_shared import Quoted
from toolcrib_shared.upstream import Batch, Json, ListItem

from ..api.channels import Channel
from ..api.client import get_next_cursor
from ..formatting.messages import MessageRenderer, get_message_time
from ..state import Workspace

SEARCH_PAGE_SIZE = 100


async def fetch_messages(
    workspace: Workspace, method: str, channel: Channel, **arguments: str | int | None
) -> Batch:
    body = await workspace.client.call_read_method(method, channel=channel.id, **arguments)
    messages = list(body["messages"])
    if arguments.get("ts") and arguments.get("cursor"):
        # Slack repeats a thread's parent on every page.
        messages = [message for message in messages if message["ts"] != arguments["ts"]]
    items = await _build_items(workspace, [("", message) for message in messages])
    if body["is_limited"] and not get_next_cursor(body):
        items.append(ListItem("limited", "[The workspace's plan hides older messages.]"))
    return Batch(items, get_next_cursor(body))


async def find_thread_root(workspace: Workspace, channel: Channel, ts: str) -> str:
    """Return the ts of the parent of `ts`. Slack returns a reply alone, and cannot nest them."""
    body = await workspace.client.call_read_method(
        "conversations.replies", channel=channel.id, ts=ts, limit=1
    )
    return next(iter(body["messages"].collect_texts("thread_ts")), ts)


async def fetch_search_results(workspace: Workspace, query: str, token: str | None) -> Batch:
    page_number = int(Json(token)) or 1
    body = await workspace.client.call_read_method(
        "search.messages", query=query, count=SEARCH_PAGE_SIZE, page=page_number, sort="timestamp"
    )
    matches = []
    for message in body["messages.matches"]:
        channel = await workspace.channels.parse_channel(message["channel"])
        if channel.id and workspace.channels.policy.can_read(channel):
            matches.append((f"{channel.name} ", message))
    has_more = page_number < int(body["messages.paging.pages"])
    return Batch(await _build_items(workspace, matches), str(page_number + 1) if has_more else None)


async def _build_items(workspace: Workspace, rows: Sequence[tuple[str, Json]]) -> list[ListItem]:
    """Render each (prefix, message), and again if that needed names that were not cached."""
    names: dict[str, str] = {}

    def get_name(object_id: str) -> str:
        return workspace.users.get_cached_handle(object_id) or names.setdefault(
            object_id, object_id
        )

    renderer = MessageRenderer(get_name)
    items = _render_items(renderer, rows)
    if not names:
        return items
    lookups = (_fetch_name(workspace, object_id) for object_id in names)
    names.update(zip(list(names), await asyncio.gather(*lookups), strict=True))
    return _render_items(renderer, rows)


def _render_items(renderer: MessageRenderer, rows: Sequence[tuple[str, Json]]) -> list[ListItem]:
    return [
        ListItem(
            prefix + message["ts"].text,
            Quoted(prefix + renderer.render_message(message)),
            f"{get_message_time(message):%Y-%m-%d %Z}",
        )
        for prefix, message in rows
    ]


async def _fetch_name(workspace: Workspace, object_id: str) -> str:
    if object_id.startswith(("C", "G", "D")):
        return await workspace.channels.get_display_name(object_id)
    return await workspace.users.get_handle(object_id)
