"""Posts a message exactly once."""

import uuid
from contextlib import suppress

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import UnclearOutcome

from ..api.channels import Channel
from ..formatting.mrkdwn import escape_text
from ..formatting.rich_text import build_paragraphs, list_tokens
from ..state import Workspace

MAX_MESSAGE_CHARS = 12_000


async def send_message(
    workspace: Workspace, channel: Channel, text: str, thread_ts: str | None
) -> str:
    """Post `text` and return the new message's ts."""
    if not text.strip() or len(text) > MAX_MESSAGE_CHARS:
        raise ToolError(
            f"text must have 1 to {MAX_MESSAGE_CHARS:,} characters and not be blank; "
            f"it has {len(text):,}."
        )
    if not workspace.allow_broadcasts and (mentions := list_tokens(text, "broadcast")):
        raise ToolError(
            f"text contains @{mentions[0]}, which would notify the whole channel. Remove it or put "
            "it in backticks. The operator can allow it with --allow-broadcasts.",
            code="broadcast_not_allowed",
        )
    user_ids = {
        name: await workspace.users.resolve_user_id(name) for name in list_tokens(text, "user")
    }
    paragraphs = build_paragraphs(text, user_ids)
    # Slack has no idempotency key, but it stores the block's ID.
    block_id = uuid.uuid4().hex
    try:
        body = await workspace.client.call_write_method(
            "chat.postMessage",
            channel=channel.id,
            thread_ts=thread_ts,
            text=escape_text(text),
            blocks=[{"type": "rich_text", "block_id": block_id, "elements": paragraphs}],
            mrkdwn=False,
            # Unfurling makes Slack fetch a URL, with any data in it, without a click.
            unfurl_links=False,
            unfurl_media=False,
        )
    except UnclearOutcome:
        with suppress(ToolError):
            if ts := await _find_posted_message(workspace, channel, thread_ts, block_id):
                return ts
        raise
    return body["ts"].text


async def _find_posted_message(
    workspace: Workspace, channel: Channel, thread_ts: str | None, block_id: str
) -> str | None:
    method = "conversations.replies" if thread_ts else "conversations.history"
    body = await workspace.client.call_read_method(
        method, channel=channel.id, ts=thread_ts, limit=999 if thread_ts else 100
    )
    for message in body["messages"]:
        if block_id in message["blocks"].collect_texts("block_id"):
            return message["ts"].text
    return None
